"""The order of the methods, and case splits."""

from collections.abc import Callable, Sequence

from verify.algebra.build import either, negation
from verify.algebra.terms import Condition, comparisons
from verify.effort import Effort
from verify.tactics.signs.linear import atom_signs, clash, linear
from verify.tactics.signs.propagation import is_comparison, propagated
from verify.tactics.signs.steps import Step, assumed, denied, follows, sides

Core = Callable[[Sequence[Condition]], list[Condition] | None]


class Search:
    def __init__(self, effort: Effort, core: Core) -> None:
        self.effort, self.core = effort, core

    def refute(self, conditions: Sequence[Condition]) -> Step | None:
        steps = self._settled([assumed(condition) for condition in conditions])
        if isinstance(steps, Step):
            return steps
        core = self.core([step.condition for step in steps])
        return self._cases([step for step in steps if step.condition in core]) if core else None

    def _settled(self, given: list[Step]) -> Step | list[Step]:
        """A refutation with no case split, or else what is known once signs have been propagated."""
        while not isinstance(steps := propagated(given, self.effort), Step):
            units = [step for step in steps if step.op != "or"]
            signs = atom_signs(units, self.effort)
            if found := next(filter(None, (clash(step, signs) for step in units)), None):
                return found
            parts = {p: None for step in steps if step.op == "or" for p in comparisons(step.condition)}
            self.effort.spend(10 * len(parts), "the proof")
            known = {negation(step.condition) for step in units}
            cases = [part for part in parts if part not in known and is_comparison(part)]
            new = [denied(part, found) for part in cases if (found := clash(assumed(part), signs))]
            if not new:
                return linear(units, signs, self.effort) or steps
            given = [*steps, *new]
        return steps

    def _cases(self, given: list[Step]) -> Step | None:
        steps = self._settled(given)
        if isinstance(steps, Step):
            return steps
        if clause := next((step for step in steps if step.op == "or"), None):
            case = clause.condition.args[0]
            found = self._cases([*[step for step in steps if step is not clause], assumed(case)])
            if not found or case not in found.assumptions:
                return found
            rest = follows(either(*clause.condition.args[1:]), clause, denial := denied(case, found))
            return self._cases([*[step for step in steps if step is not clause], rest, denial])
        if unequal := next((step for step in steps if step.op == "ne"), None):
            return self._cases([sides(step) if step is unequal else step for step in steps])
        return None
