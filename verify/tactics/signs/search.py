"""The order of the methods, and case splits."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from verify.algebra.build import either
from verify.algebra.terms import Condition
from verify.effort import Effort
from verify.errors import TooMuchWork
from verify.tactics.signs.branch import Branch
from verify.tactics.signs.elimination import Strategy, eliminated
from verify.tactics.signs.factoring import simplified
from verify.tactics.signs.linear import linear
from verify.tactics.signs.propagation import propagated
from verify.tactics.signs.steps import Step, assumed, denied, follows, trichotomy

Core = Callable[[Sequence[Condition]], list[Condition] | None]
# What is done with the comparisons of one case.
Method = Callable[[list[Step], Branch], Step | None]

# The work allowed without the clauses, with them, on z3's core, and where z3 finds none.
_UNITS, _CLAUSES, _GUIDED, _UNGUIDED = 12_000, 20_000, 300_000, 60_000
# The work allowed for each order of elimination in one case.
_ATTEMPTS = (80_000, 40_000, 40_000, 40_000, 40_000)


def refuted(conditions: Sequence[Condition], effort: Effort, core: Core) -> Step | None:
    branch = Branch(effort)
    steps = _settled([assumed(condition) for condition in conditions], branch)
    if isinstance(steps, Step):
        return steps
    # A core costs dozens of queries, and most conditions that do not matter are no obstacle.
    plain = partial(_by_elimination, Strategy())
    units = [step for step in steps if step.op in ("ge", "gt", "eq")]
    if found := _limited(_UNITS, plain, units, branch):
        return found
    if units != steps and (found := _limited(_CLAUSES, partial(_all_cases, plain), steps, branch)):
        return found
    if needed := core([step.condition for step in steps]):
        steps, branch = [step for step in steps if step.condition in needed], Branch(effort)
    return _limited(_GUIDED if needed else _UNGUIDED, partial(_all_cases, _attempts), steps, branch)


def _settled(given: Sequence[Step], branch: Branch) -> Step | list[Step]:
    """A refutation with no case split, or else what is left to work on."""
    steps = propagated(given, branch)
    if isinstance(steps, Step):
        return steps
    return linear([step for step in steps if step.op != "or"], branch) or steps


def _cases(method: Method, given: list[Step], parent: Branch) -> Step | None:
    """Split until only comparisons are left. A case that is not used settles the others too."""
    branch = Branch(parent.effort, parent)
    steps = _settled(given, branch)
    if isinstance(steps, Step):
        return steps
    split = next((step for step in steps if step.op == "or"), None)
    if split is None:
        return method(steps, branch)
    others = [step for step in steps if step is not split]
    case, *later = split.condition.args
    found = _cases(method, [*others, assumed(case)], branch)
    if not found or case not in found.assumptions:
        return found
    denial = denied(case, found)
    branch.known[denial.condition] = denial
    # Any other denial would bring cases of its own.
    others += [denial] if denial.op in ("ge", "gt") else []
    return _cases(method, [*others, follows(either(*later), split, denial)], branch)


def _all_cases(method: Method, steps: list[Step], branch: Branch) -> Step | None:
    """Split also on the side of whatever is not 0."""

    def by_sides(steps: list[Step], branch: Branch) -> Step | None:
        unequal = next((step for step in steps if step.op == "ne"), None)
        if unequal is None:
            return method(steps, branch)
        return _cases(by_sides, [trichotomy(s.poly) if s is unequal else s for s in steps], branch)

    return _cases(by_sides, steps, branch)


def _limited(limit: int, method: Method, steps: list[Step], parent: Branch) -> Step | None:
    effort = parent.effort.allowance(min(limit, parent.effort.limit - parent.effort.spent))
    try:
        return method(steps, Branch(effort, parent))
    except TooMuchWork, RecursionError:
        return None
    finally:
        parent.spend(effort.spent)


def _attempts(steps: list[Step], branch: Branch) -> Step | None:
    """Elimination in several orders, since a bad one may lose too much or take too long."""
    for n, limit in enumerate(_ATTEMPTS):
        strategy = Strategy(tangents=n % 2 == 1, random=Random(n) if n > 1 else None)
        if found := _limited(limit, partial(_by_elimination, strategy), steps, branch):
            return found
    return None


def _by_elimination(strategy: Strategy, given: list[Step], branch: Branch) -> Step | None:
    steps = simplified([step for step in given if step.op != "ne"], branch)
    if not steps:
        return None
    if {step.condition for step in steps} <= {step.condition for step in given}:
        steps = eliminated(steps, branch, strategy)
    return _cases(partial(_by_elimination, strategy), steps, branch)
