"""Which draws the body of a `given` may read, and on which side of its moment they fall."""

from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import TYPE_CHECKING

from verify.effort import Effort
from verify.language.rules import Rule
from verify.language.timeline import StampPattern
from verify.language.tree import REDUCTIONS, Expr, free_variables

if TYPE_CHECKING:
    from verify.language.statement import Statement

# For each index of a name, how far past a step it may lie.
Leads = tuple[float, ...]
# An index that has grown this often may go on for ever.
_RISES = 30


class Sight:
    """How far the body of one `given` may see past each of its steps."""

    def __init__(self, statement: Statement, tree: Expr, effort: Effort) -> None:
        self._leads = [_Leads(statement, step, effort).of(tree.args[0]) for step in tree.args[1:]]

    def may_read(self, draw: Rule, letters: Sequence[str]) -> bool:
        """Whether it may read `draw` with these of its variables at the first steps, or later."""
        return draw.name in self._leads[0] and all(
            leads[draw.name][n] >= slot.offset
            for leads, letter in zip(self._leads, letters, strict=False)
            for n, slot in enumerate(draw.pattern)
            if slot.variable == letter
        )

    def side(self, draw: Rule, route: StampPattern, positions: Sequence[int]) -> tuple[str, ...]:
        """The variables of `draw` that are compared with the steps, and what holds where they are equal."""
        letters: list[str] = []
        for level, position in enumerate(positions):
            if route[2 * level] != position:
                return (*letters, "<" if int(route[2 * level]) < position else ">")
            if not self.may_read(draw, [*letters, letter := str(route[2 * level + 1])]):
                return (*letters, "<")
            letters.append(letter)
        return (*letters, ">")


class _Leads:
    def __init__(self, statement: Statement, step: Expr, effort: Effort) -> None:
        self.statement, self.effort = statement, effort
        self.base, self.offset = _split(step)

    def of(self, body: Expr) -> dict[str, Leads]:
        # The key "" holds the lead of the number 0. No draw has a negative index, so it is at most 0.
        start: dict[str, float] = {"": 0 if self.base else -self.offset}
        if self.base and self.base.op == "var":
            start[self.base.name] = -self.offset
        found: dict[str, Leads] = {}
        rises: dict[str, int] = {}
        waiting = list(self._references(body, start))
        while waiting:
            name, leads = waiting.pop()
            if name in found:
                pairs = list(zip(found[name], leads, strict=True))
                if all(new <= old for old, new in pairs):
                    continue
                rises[name] = rises.get(name, 0) + 1
                leads = tuple(
                    old if new <= old else new if rises[name] < _RISES else inf for old, new in pairs
                )
            found[name] = leads
            for rule in (*self.statement.rules.get(name, ()), *self.statement.noise.get(name, ())):
                self.effort.spend(1 + rule.size // 4)
                own = [(v, lead - offset) for (v, offset), lead in zip(rule.pattern, leads, strict=True)]
                zero = min([start[""], *(lead for _, lead in own)])
                waiting += self._references(rule.body, {"": zero} | {v: lead for v, lead in own if v})
        return found

    def _references(self, tree: Expr, scope: Mapping[str, float]) -> Iterator[tuple[str, Leads]]:
        args = tree.args
        if tree.op == "ref":
            yield tree.name, tuple(self._lead(index, scope) for index in args)
        elif tree.op in REDUCTIONS:
            last = self._lead(args[1].args[1], scope) if args[1].op == "range" else inf
            yield from self._references(args[0], {**scope, tree.name: last})
            args = args[1:]
        for arg in args:
            yield from self._references(arg, scope)

    def _lead(self, index: Expr, scope: Mapping[str, float]) -> float:
        base, offset = _split(index)
        if base is None or base.op == "var":
            return scope.get(base.name if base else "", inf) + offset
        return offset - self.offset if base == self.base and not free_variables(base) else inf


def _split(index: Expr) -> tuple[Expr | None, int]:
    """As `base + offset`. A huge number counts as a base, so that leads can be compared with `inf`."""
    if index.op == "number" and index.value.denominator == 1 and abs(index.value) < 2**53:
        return None, int(index.value)
    parts = [_split(arg) for arg in index.args] if index.op in ("add", "neg") else []
    bases = [base for base, _ in parts if base]
    if not parts or len(bases) > (index.op == "add"):
        return index, 0
    return next(iter(bases), None), sum(offset for _, offset in parts) * (1 if index.op == "add" else -1)
