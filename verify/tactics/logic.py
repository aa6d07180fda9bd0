"""Derived rules of logic, and proofs that are put off until they are known to be needed."""

from collections.abc import Callable, Iterable
from typing import Any

from verify.algebra.build import FALSE, negation
from verify.algebra.sorts import Invalid
from verify.algebra.terms import Condition
from verify.kernel.rules import Theorem, assume, consequences, discharge, propagate


class Proof:
    """`function(*arguments)`, run once, when first asked for. Arguments that are proofs become their theorems.

    A search tries far more than it keeps, and only what it keeps goes through the kernel.
    """

    def __init__(self, function: Callable[..., Theorem], *arguments: Any) -> None:
        self._function, self._arguments = function, arguments
        self._theorem: Theorem | None = None

    @property
    def theorem(self) -> Theorem:
        if self._theorem is None:
            self._theorem = self._function(
                *[a.theorem if isinstance(a, Proof) else a for a in self._arguments]
            )
        return self._theorem

    def under(self, *conditions: Condition) -> Proof:
        """With these assumptions made premises."""
        return Proof(under, conditions, self)


def logic(goal: Condition, *premises: Theorem) -> Theorem:
    """A goal that follows by the meaning of `and`, `or` and `not` alone."""
    if same := next((premise for premise in premises if premise.conclusion == goal), None):
        return same
    known = consequences([negation(goal), *(premise.conclusion for premise in premises)])
    if known is None:
        return propagate(goal, premises)
    clauses = (clause.args for clause in known if clause.op == "or" and known.keys().isdisjoint(clause.args))
    case = next((part for clause in clauses for part in clause if negation(part) not in known), None)
    if case is None:
        raise Invalid("a step does not follow by logic alone")
    return logic(goal, *premises, discharge(case, logic(goal, *premises, assume(case))))


def under(conditions: Iterable[Condition], theorem: Theorem) -> Theorem:
    """That those of the conditions which the theorem assumes imply its conclusion."""
    for condition in conditions:
        if condition in theorem.hypotheses:
            theorem = discharge(condition, theorem)
    return theorem


def by_contradiction(goal: Condition, absurdity: Theorem) -> Theorem:
    assert absurdity.conclusion == FALSE
    return logic(goal, under([negation(goal)], absurdity))
