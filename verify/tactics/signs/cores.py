"""Asking z3 which conditions matter. The answer only guides the search."""

from collections.abc import Sequence

from verify.algebra.terms import Atom, Condition
from verify.effort import Effort
from verify.smt import Solver
from verify.tactics.session import _condition

_RLIMIT = 100_000
_QUERY_COST = 3000


def core(solver: Solver, effort: Effort, conditions: Sequence[Condition]) -> list[Condition] | None:
    """Some of the conditions that cannot all hold, or None if z3 finds none."""
    names: dict[Atom, str] = {}
    assertions = [f"(assert (! {_condition(c, names)} :named c{n}))" for n, c in enumerate(conditions)]
    declarations = [f"(declare-const {name} Real)" for name in names.values()]
    text = "".join(
        [
            "(set-option :smt.arith.nl.nra true)(set-option :smt.arith.nl.grobner false)",
            *declarations,
            *assertions,
        ]
    )
    effort.spend(_QUERY_COST + len(text), "the proof")
    answer = solver.check(text, _RLIMIT)
    if answer.status != "unsat":
        return None
    return [condition for n, condition in enumerate(conditions) if f"c{n}" in answer.core]
