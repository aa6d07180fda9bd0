"""Unit propagation that remembers why each condition holds."""

from collections.abc import Iterable

from verify.algebra.build import FALSE, either, negation
from verify.algebra.terms import RELATIONS, Condition
from verify.effort import Effort
from verify.tactics.signs.steps import Step, follows


def propagated(steps: Iterable[Step], effort: Effort) -> Step | list[Step]:
    """A conflict, or else the comparisons of numbers that hold and what is left of the clauses."""
    known: dict[Condition, Step] = {}
    waiting = list(steps)
    clauses: list[Step] = []
    while waiting:
        for step in waiting:
            if step.op == "and":
                waiting += [follows(part, step) for part in step.condition.args]
            elif step.op == "or":
                clauses.append(step)
            else:
                known.setdefault(step.condition, step)
                if opposite := known.get(negation(step.condition)):
                    return follows(FALSE, step, opposite)
        effort.spend(10 * (len(waiting) + len(clauses)), "the proof")
        waiting, undecided = [], []
        for clause in clauses:
            if any(_holds(part, known) for part in clause.condition.args):
                continue
            reasons = {part: _against(part, known) for part in clause.condition.args}
            left = [part for part, against in reasons.items() if against is None]
            if len(left) < len(reasons):
                clause = follows(either(*left), clause, *[s for r in reasons.values() for s in r or ()])
            if not left:
                return clause
            (waiting if len(left) == 1 else undecided).append(clause)
        clauses = undecided
    comparisons = [step for step in known.values() if is_comparison(step.condition)]
    return [*comparisons, *{clause.condition: clause for clause in clauses}.values()]


def is_comparison(condition: Condition) -> bool:
    return condition.op in RELATIONS and not condition.args[0].is_vector


def _holds(part: Condition, known: dict[Condition, Step]) -> bool:
    return all(inner in known for inner in part.args) if part.op == "and" else part in known


def _against(part: Condition, known: dict[Condition, Step]) -> list[Step] | None:
    """Steps that rule out a part of a clause."""
    if part.op in ("and", "or"):
        reasons = [_against(inner, known) for inner in part.args]
        if part.op == "and":
            return next(filter(None, reasons), None)
        return None if None in reasons else [step for reason in reasons for step in reason or ()]
    return [known[negation(part)]] if negation(part) in known else None
