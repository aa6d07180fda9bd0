"""The order of the methods, and case splits."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from verify.algebra.build import either
from verify.algebra.terms import Condition
from verify.effort import Effort
from verify.errors import TooMuchWork
from verify.tactics.signs.branch import Branch
from verify.tactics.signs.elimination import eliminated
from verify.tactics.signs.factoring import simplified
from verify.tactics.signs.linear import linear
from verify.tactics.signs.propagation import propagated
from verify.tactics.signs.steps import Step, assumed, denied, follows, trichotomy

Core = Callable[[Sequence[Condition]], list[Condition] | None]
# Refutes equations and inequalities.
Method = Callable[[list[Step], Branch], Step | None]

_QUICK = 8_000
_ATTEMPTS = (30_000, 30_000, 30_000, 100_000)


def refuted(conditions: Sequence[Condition], effort: Effort, core: Core) -> Step | None:
    branch = Branch(effort)
    steps = _settled([assumed(condition) for condition in conditions], branch)
    if isinstance(steps, Step):
        return steps
    if found := _attempt([step for step in steps if step.op not in ("or", "ne")], branch, _QUICK, None):
        return found
    needed = core([step.condition for step in steps])
    if needed is None:
        return None
    return _cases([step for step in steps if step.condition in needed], branch, partial(_attempts, core))


def _settled(given: Sequence[Step], branch: Branch) -> Step | list[Step]:
    """A refutation with no case split, or else what is left to work on."""
    steps = propagated(given, branch)
    if isinstance(steps, Step):
        return steps
    return linear([step for step in steps if step.op != "or"], branch) or steps


def _cases(given: Sequence[Step], parent: Branch, method: Method, *denials: Step) -> Step | None:
    """Split until only equations and inequalities are left."""
    branch = Branch(parent.effort, parent)
    branch.learn(denials)
    steps = _settled(given, branch)
    if isinstance(steps, Step):
        return steps
    if clause := next((step for step in steps if step.op == "or"), None):
        others = [step for step in steps if step is not clause]
        case, *later = clause.condition.args
        found = _cases([*others, assumed(case)], branch, method)
        if not found or case not in found.assumptions:
            return found
        denial = denied(case, found)
        return _cases([*others, follows(either(*later), clause, denial)], branch, method, denial)
    return method(steps, branch)


def _attempts(core: Core, steps: list[Step], branch: Branch) -> Step | None:
    if unequal := next((step for step in steps if step.op == "ne"), None):
        sides = trichotomy(unequal.poly)
        return _cases(
            [sides if step is unequal else step for step in steps], branch, partial(_attempts, core)
        )
    for n, limit in enumerate(_ATTEMPTS):
        if found := _attempt(steps, branch, limit, Random(n) if n else None):
            return found
    return None


def _attempt(steps: list[Step], parent: Branch, limit: int, random: Random | None) -> Step | None:
    branch = Branch(parent.effort.allowance(min(limit, parent.effort.limit - parent.effort.spent)), parent)
    try:
        return _by_elimination(random, steps, branch)
    except (TooMuchWork, RecursionError):
        return None
    finally:
        parent.spend(branch.effort.spent)


def _by_elimination(random: Random | None, given: list[Step], branch: Branch) -> Step | None:
    given = [step for step in given if step.op != "ne"]
    steps = simplified(given, branch)
    if not steps:
        return None
    if {step.condition for step in steps} <= {step.condition for step in given}:
        steps = eliminated(steps, branch, random)
    return _cases(steps, branch, partial(_by_elimination, random))
