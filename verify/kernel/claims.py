"""What theorems establish about a statement. Each function raises `Invalid` unless they do."""

from collections.abc import Iterable, Sequence

from gmpy2 import mpq

from verify.algebra.build import FALSE, TRUE, conjuncts
from verify.algebra.terms import Condition
from verify.effort import Effort
from verify.kernel.problem import Given, Problem
from verify.kernel.rules import Theorem, about
from verify.kernel.sorts import Invalid, require
from verify.language.statement import Statement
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


def proved(
    statement: Statement, claim: Expr, defined: Expr, theorems: Sequence[Theorem], effort: Effort
) -> set[str]:
    """`claim` holds, and `defined` and the hypotheses are defined. Returns the hypotheses that the claim needs."""
    problem = Problem(statement, effort, pointwise=True)
    goal, _ = problem.read_claim(claim)
    for before, notes in problem.definedness(problem.read_claim(defined)[1]):
        for note in notes:
            if note.is_needed:
                shown(note.condition, problem.givens(before), theorems, f"`{note.text}`")
    require(problem.gap is None, str(problem.gap))
    return shown(goal, problem.givens(), theorems, "the claim")


def vacuous(statement: Statement, theorems: Sequence[Theorem], effort: Effort) -> set[str]:
    """Returns the hypotheses that contradict each other."""
    conflict = shown(FALSE, Problem(statement, effort, pointwise=True).givens(), theorems, "a contradiction")
    require(conflict, "the contradiction is in no hypothesis")
    return conflict


def worst_case(source: str, theorem: Theorem) -> tuple[bool, bool, "mpq | None"]:
    """Whether the claim holds where it is defined, whether it is defined, and an upper bound on LHS/RHS."""
    require(
        theorem.rule == "worst_case" and theorem.arguments[0] == source, "no theorem is about this worst case"
    )
    known, parts = about(source), conjuncts(theorem.conclusion)
    gaps = [part.args[0] for part in parts if part not in (known.holds, known.is_defined)]
    return known.holds in parts, known.is_defined in parts, gaps[0].offset if gaps else None
