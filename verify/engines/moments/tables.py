"""Deterministic sequences that are listed or recursive, and so are traced anew for each round."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gmpy2 import mpq
lazy import numpy as np

from verify.engines.moments.clock import Clock
from verify.engines.trace import Tracer
from verify.engines.values import Undefined
from verify.errors import Unsupported
from verify.graph.node import Node, Value
from verify.graph.numbers import Number
from verify.graph.rewrite import substitute
from verify.graph.valuation import Valuation
from verify.language.tree import Kind

if TYPE_CHECKING:
    from verify.graph.floats import Array, Floats


def tabled(tracer: Tracer, clock: Clock, name: str, indices: tuple[Any, ...]) -> Any:
    """`name[indices]` as sources of `clock`, which some of the indices read."""
    values = [index if type(index) is Node else mpq(index) for index in indices]
    if any(node in clock.sources for node in clock.plan(values)[0]):
        raise Unsupported(f"an index of `{name}` is itself looked up")
    symbol, rules = tracer.statement.symbols.get(name), tracer.statement.rules
    if symbol.sort == "vector" if symbol else rules[name][0].body.kind is Kind.VECTOR:
        return tuple([clock.source(_Table(tracer, clock, name, values, n)) for n in range(tracer.dimension)])
    return clock.source(_Table(tracer, clock, name, values, None))


class _Table:
    """One coordinate of a sequence of points, or a sequence of numbers if `position` is None."""

    def __init__(
        self, tracer: Tracer, clock: Clock, name: str, indices: list[Value], position: int | None
    ) -> None:
        self.tracer, self.clock, self.name, self.indices, self.position = (
            tracer,
            clock,
            name,
            indices,
            position,
        )
        self._known: dict[int, Value] = {}

    def values(self, rounds: range, valuation: Valuation) -> Sequence[Number]:
        return valuation.values(self._entries(rounds))

    def estimates(self, rounds: range, floats: Floats) -> Array:
        floats.work += 20 * len(rounds)
        return np.stack(floats.values(self._entries(rounds)))

    def _entries(self, rounds: range) -> list[Value]:
        for now in rounds:
            if now not in self._known:
                self._known[now] = self._entry(now)
        return [self._known[now] for now in rounds]

    def _entry(self, now: int) -> Value:
        tracer = self.tracer
        indices = substitute(tracer.graph, self.indices, {self.clock.now: mpq(now)})
        try:
            value = tracer.lookup(self.name, tuple([tracer.whole(index, None) for index in indices]))
            if self.position is not None:
                return tracer.point(value, None)[self.position]
        except Undefined as error:
            return tracer.graph.fault(error.fault)
        if type(value) is not Node and type(value) is not mpq:
            raise Unsupported(f"`{self.name}` is not a sequence of numbers or points")
        return value
