"""Values that change from round to round, but not from path to path."""

from collections.abc import Hashable, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Protocol

from gmpy2 import mpq

from verify.graph.builder import Graph
from verify.graph.node import FREE, PARTIAL, Node, Value, dependencies
from verify.graph.numbers import Number
from verify.graph.valuation import Valuation

if TYPE_CHECKING:
    from verify.graph.floats import Array, Floats


class RoundValues(Protocol):
    """A value for each round that no formula in the round's number gives."""

    def values(self, rounds: range, valuation: Valuation) -> Sequence[Number]: ...

    def estimates(self, rounds: range, floats: Floats) -> Array: ...


class Clock:
    """`now` is the number of the round: any whole number from 0 on."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.now = graph.input((self, "now"))
        self.sources: dict[Node, RoundValues] = {}
        self._after: dict[int, Value] = {}
        self._varies: dict[Node, bool] = {self.now: True}
        self._plans: dict[Hashable, tuple[list[Node], list[Node]]] = {}

    def source(self, source: RoundValues) -> Node:
        node = self.graph.input((self, len(self.sources)))
        node.flags |= PARTIAL
        self.sources[node], self._varies[node] = source, True
        return node

    def after(self, rounds: int) -> Value:
        if rounds not in self._after:
            self._after[rounds] = self.graph.add(self.now, mpq(rounds))
        return self._after[rounds]

    def line(self, value: Value) -> tuple[int, int] | None:
        """Whole numbers a and b such that `value` is a·now + b."""
        if value is self.now:
            return 1, 0
        if type(value) is Node and value.op == "linear" and value.args == (self.now,):
            offset, (slope,) = value.data
            if offset.denominator == slope.denominator == 1:
                return int(slope), int(offset)
        return None

    def varies(self, value: Value) -> bool:
        if type(value) is not Node or not value.flags & FREE:
            return False
        known = self._varies
        if value not in known:
            for node in dependencies([value], lambda node: node.flags & FREE and node not in known):
                known[node] = any(known.get(arg) for arg in node.args if type(arg) is Node)
        return known[value]

    def plan(self, roots: Sequence[Value]) -> tuple[list[Node], list[Node]]:
        """The varying nodes that `roots` read, arguments first, and the constant nodes that those need."""
        key = tuple(roots)
        if key not in self._plans:
            nodes = dependencies(roots, self.varies)
            read = dict.fromkeys([*roots, *(arg for node in nodes for arg in node.args)])
            self._plans[key] = nodes, [arg for arg in read if type(arg) is Node and not self.varies(arg)]
        return self._plans[key]

    def columns(self, roots: Sequence[Value], rounds: range, valuation: Valuation) -> list[Sequence[Number]]:
        """The value of each root in each of `rounds`."""
        nodes, constants = self.plan(roots)
        numbers, count = valuation.numbers, max(rounds.stop - rounds.start, 0)  # `len` stops at 2^63
        work = sum(2 + len(node.args) for node in nodes)
        valuation.effort.spend(count * work * numbers.cost, f"evaluating {count:,} rounds")
        if constants:
            valuation.values(constants)
        columns: dict[Value, Sequence[Number]] = {}

        def column(value: Value) -> Sequence[Number]:
            return columns[value] if value in columns else [valuation.value(value)] * count

        for node in nodes:
            if node is self.now:
                columns[node] = list(map(mpq, rounds))
            elif node in self.sources:
                columns[node] = self.sources[node].values(rounds, valuation)
            else:
                rows = zip(*map(column, node.args), strict=True)
                columns[node] = list(map(numbers.apply, repeat(node), rows))
        return [column(root) for root in roots]
