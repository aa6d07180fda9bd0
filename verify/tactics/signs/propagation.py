"""Unit propagation that remembers why each condition holds, and that sees the signs of monomials."""

from collections.abc import Iterable

from verify.algebra.build import FALSE, conjuncts, either, negation
from verify.algebra.terms import RELATIONS, Condition
from verify.tactics.signs.branch import Branch
from verify.tactics.signs.steps import Factor, Step, contradiction, follows


def propagated(steps: Iterable[Step], branch: Branch) -> Step | list[Step]:
    """A conflict, or else comparisons of numbers and then what is left of the clauses. The branch learns them."""
    known, waiting = branch.known, list(steps)
    units: dict[Condition, Step] = {}
    clauses: dict[Condition, Step] = {}
    while waiting:
        for step in waiting:
            if step.op == "and":
                waiting += [follows(part, step) for part in step.condition.args]
            elif step.op == "or":
                clauses.setdefault(step.condition, step)
            elif against := _against(step.condition, branch):
                return follows(FALSE, step, *against)
            else:
                step = known.setdefault(step.condition, step)
                if _is_comparison(step.condition):
                    units[step.condition] = step
        branch.learn_signs(list(units.values()))
        waiting, undecided, clauses = [], clauses, {}
        for clause in undecided.values():
            parts = clause.condition.args
            if true := next((part for part in parts if all(c in known for c in conjuncts(part))), None):
                waiting += [known[c] for c in conjuncts(true) if c not in units]
                continue
            reasons = {part: _against(part, branch) for part in parts}
            left = [part for part, against in reasons.items() if not against]
            if len(left) < len(parts):
                clause = follows(either(*left), clause, *[s for steps in reasons.values() for s in steps])
            if not left:
                return clause
            if len(left) == 1:
                waiting.append(clause)
            else:
                clauses[clause.condition] = clause
    return [*units.values(), *clauses.values()]


def _is_comparison(condition: Condition) -> bool:
    return condition.op in RELATIONS and not condition.args[0].is_vector


def _against(condition: Condition, branch: Branch) -> list[Step]:
    """Steps that rule out the condition, if there are any."""
    branch.spend(15)
    if condition.op in ("and", "or"):
        reasons = [_against(part, branch) for part in condition.args]
        if condition.op == "and":
            return next(filter(None, reasons), [])
        return [step for steps in reasons for step in steps] if all(reasons) else []
    if opposite := branch.known.get(negation(condition)):
        return [opposite]
    products = _is_comparison(condition) and branch.clash(Factor(condition.op, condition.args[0]))
    return [contradiction(products, negation(condition))] if products else []
