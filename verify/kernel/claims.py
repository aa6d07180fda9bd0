"""What theorems establish about a statement. Each function raises `Invalid` unless they do."""

from collections.abc import Iterable, Sequence

from gmpy2 import mpq

from verify.algebra.build import FALSE, TRUE, conjuncts
from verify.algebra.sorts import Invalid, require
from verify.algebra.terms import Condition
from verify.effort import Effort
from verify.kernel.problem import Given, Problem
from verify.kernel.rules import Theorem, about
from verify.kernel.run import Run
from verify.kernel.runs.past import Past
from verify.language.tree import Expr


def shown(goal: Condition, givens: Iterable[Given], theorems: Sequence[Theorem], what: str) -> set[str]:
    """The hypotheses from which one of the theorems has the goal."""
    sources: dict[Condition, frozenset[str]] = {}
    for given in givens:
        sources.setdefault(given.condition, given.sources)
    for theorem in theorems:
        if theorem.conclusion == goal and theorem.hypotheses <= sources.keys():
            return set().union(*[sources[hypothesis] for hypothesis in theorem.hypotheses])
    if goal != TRUE:
        raise Invalid(f"no theorem shows {what}")
    return set()


def _givens(run: Run, problem: Problem, before: int | None = None) -> list[Given]:
    return [*problem.givens(before), *problem.on_run(before), *map(Given, (run.flag, *run.laws, *run.axioms))]


def _exists(run: Run, problem: Problem, theorems: Sequence[Theorem], is_read: bool = False) -> None:
    """What is said of a run holds only if no law reads ahead, so that must be shown without it."""
    assumed = frozenset().union(*[theorem.hypotheses for theorem in theorems])
    if is_read or not assumed.isdisjoint((run.flag, *run.laws)):
        for note in Past(run).hindsight():
            shown(note.condition, problem.givens(), theorems, f"`{note.text}`")


def proved(run: Run, claim: Expr, defined: Expr, theorems: Sequence[Theorem], effort: Effort) -> set[str]:
    """`claim` holds, and `defined` and the hypotheses are defined. Returns the hypotheses that the claim needs."""
    problem = Problem(run.statement, effort, pointwise=True)
    goal, _ = problem.read(claim)
    groups = problem.definedness(problem.read(defined)[1])
    problem.read_sequences()
    for before, notes in groups:
        givens = _givens(run, problem, before)
        for note in (note for note in notes if note.is_needed):
            shown(note.condition, givens, theorems, f"`{note.text}`")
    _exists(run, problem, theorems, run.statement.is_random(claim))
    require(problem.gap is None, str(problem.gap))
    return shown(goal, [*_givens(run, problem), *problem.interpolations()], theorems, "the claim")


def vacuous(run: Run, theorems: Sequence[Theorem], effort: Effort) -> set[str]:
    """Returns the hypotheses that contradict each other."""
    problem = Problem(run.statement, effort, pointwise=True)
    problem.read_sequences()
    _exists(run, problem, theorems)
    conflict = shown(FALSE, [*_givens(run, problem), *problem.interpolations()], theorems, "a contradiction")
    require(conflict, "the contradiction is in no hypothesis")
    return conflict


def worst_case(source: str, theorem: Theorem) -> tuple[bool, bool, mpq | None]:
    """Whether the claim holds where it is defined, whether it is defined, and an upper bound on LHS/RHS."""
    require(
        theorem.rule == "worst_case" and theorem.arguments[0] == source, "no theorem is about this worst case"
    )
    known, parts = about(source), conjuncts(theorem.conclusion)
    gaps = [part.args[0] for part in parts if part not in (known.holds, known.is_defined)]
    return known.holds in parts, known.is_defined in parts, gaps[0].offset if gaps else None
