"""Values that change from round to round, but not from path to path."""

from collections.abc import Callable, Hashable, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any, Protocol

from gmpy2 import mpq

from verify.graph.builder import Graph
from verify.graph.node import FREE, ONE, PARTIAL, ZERO, Node, Value, cone
from verify.graph.numbers import Number
from verify.graph.valuation import Valuation

if TYPE_CHECKING:
    from verify.graph.floats import Array, Floats


class Source(Protocol):
    """A value for each round that no formula in the round's number gives."""

    def values(self, rounds: range, valuation: Valuation) -> Sequence[Number]: ...

    def estimates(self, rounds: range, floats: "Floats") -> "Array": ...


class Table:
    """A source that traces its value anew for each round."""

    def __init__(self, trace: Callable[[int], Value]) -> None:
        self._trace = trace
        self._known: dict[int, Value] = {}

    def values(self, rounds: range, valuation: Valuation) -> Sequence[Number]:
        return valuation.values(self._entries(rounds))

    def estimates(self, rounds: range, floats: "Floats") -> "Array":
        import numpy as np

        return np.stack(floats.values(self._entries(rounds)))

    def _entries(self, rounds: range) -> list[Value]:
        for now in rounds:
            if now not in self._known:
                self._known[now] = self._trace(now)
        return [self._known[now] for now in rounds]


class Clock:
    """`now` is the number of the round: any whole number from 0 on."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.now = graph.input((self, "now"))
        self.sources: dict[Node, Source] = {}
        self._varies: dict[Node, bool] = {self.now: True}
        self._plans: dict[Hashable, tuple[list[Node], list[Node]]] = {}

    def source(self, source: Source) -> Node:
        node = self.graph.input((self, len(self.sources)))
        node.flags |= PARTIAL
        self.sources[node], self._varies[node] = source, True
        return node

    def after(self, rounds: int) -> Value:
        return self.graph.add(self.now, mpq(rounds)) if rounds else self.now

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
            for node in cone([value], lambda node: node.flags & FREE and node not in known):
                known[node] = any(known.get(arg) for arg in node.args if type(arg) is Node)
        return known[value]

    def plan(self, roots: Sequence[Value], given: Sequence[Node] = ()) -> tuple[list[Node], list[Node]]:
        """The varying nodes between `given` and `roots`, arguments first, and the constant nodes needed."""
        key = (tuple(roots), tuple(given))
        if key not in self._plans:
            stop = set(given)
            nodes = cone(roots, lambda node: self.varies(node) and node not in stop)
            read = dict.fromkeys([*roots, *(arg for node in nodes for arg in node.args)])
            self._plans[key] = nodes, [arg for arg in read if type(arg) is Node and not self.varies(arg)]
        return self._plans[key]

    def columns(self, roots: Sequence[Value], rounds: range, valuation: Valuation) -> list[Sequence[Number]]:
        """The value of each root in each of `rounds`."""
        return self._columns(roots, {}, rounds, valuation)

    def ticks(
        self, roots: Sequence[Value], rounds: range, valuation: Valuation
    ) -> tuple[list[tuple[Number, ...]], list[int]]:
        """The distinct rows of `columns`, and which one each round has. A periodic schedule has few."""
        arithmetic = cone(roots, lambda node: self.varies(node) and _is_arithmetic(node))
        read = dict.fromkeys([*roots, *(arg for node in arithmetic for arg in node.args)])
        signals = [node for node in read if self.varies(node) and not _is_arithmetic(node)]
        positions: dict[Hashable, int] = {}
        rows, order = [], []
        for row in zip(*self.columns(signals, rounds, valuation), strict=True):
            order.append(positions.setdefault(tuple(map(valuation.numbers.key, row)), len(rows)))
            if order[-1] == len(rows):
                rows.append(row)
        given = {signal: [row[n] for row in rows] for n, signal in enumerate(signals)}
        return list(zip(*self._columns(roots, given, range(len(rows)), valuation), strict=True)), order

    def geometric(self, value: Value) -> "dict[tuple[Value, Node | None], Value] | None":
        """`value` as a sum of scale·ratio^now·source, if it is one: the scale for each ratio and source."""
        graph = self.graph
        terms: dict[Value, dict[tuple[Value, Node | None], Value]] = {}

        def of(arg: Value) -> dict[tuple[Value, Node | None], Value]:
            return terms[arg] if self.varies(arg) else {(ONE, None): arg}

        for node in cone([value], lambda node: self.varies(node) and not self.line(node)):
            parts: list[tuple[Value, Node | None, Value]] = []
            if node in self.sources:
                parts = [(ONE, node, ONE)]
            elif node.op == "power" and self._is_base(node.args[0]) and (line := self.line(node.args[1])):
                ratio, scale = [graph.pow(node.args[0], mpq(exponent)) for exponent in line]
                parts = [(ratio, None, scale)]
            elif any(self.varies(arg) and arg not in terms for arg in node.args):
                return None
            elif node.op == "linear":
                for weight, arg in [(node.data[0], ONE), *zip(node.data[1], node.args, strict=True)]:
                    parts += [(*key, graph.mul(weight, scale)) for key, scale in of(arg).items()]
            elif node.op == "mul" or (node.op == "pow" and node.data == 2):
                for (ratio, source), scale in of(node.args[0]).items():
                    for (other, second), factor in of(node.args[-1]).items():
                        if source and second:
                            return None
                        parts.append((graph.mul(ratio, other), source or second, graph.mul(scale, factor)))
            if not 0 < len(parts) <= 64:
                return None
            terms[node] = {}
            for ratio, source, scale in parts:
                terms[node][ratio, source] = graph.add(terms[node].get((ratio, source), ZERO), scale)
            terms[node] = {
                key: scale for key, scale in terms[node].items() if key != (ONE, None) or scale != 0
            }
            terms[node] = terms[node] or {(ONE, None): ZERO}
        return None if self.line(value) else of(value)

    def _is_base(self, base: Value) -> bool:
        """Whether all its whole powers are defined. Where it is a free parameter, only floats ever ask."""
        if type(base) is not Node:
            return bool(base)
        if base.flags & FREE:
            return not self.varies(base)
        return not base.flags and not self.graph.pow(base, -ONE).flags

    def _columns(
        self, roots: Sequence[Value], given: dict[Node, Any], rounds: range, valuation: Valuation
    ) -> list[Sequence[Number]]:
        nodes, constants = self.plan(roots, list(given))
        numbers, count, columns = valuation.numbers, len(rounds), dict(given)
        work = sum(3 + 2 * len(node.args) for node in nodes)
        valuation.effort.spend(count * work * numbers.cost, f"evaluating {count:,} rounds")
        if constants:
            valuation.values(constants)

        def column(value: Value) -> Sequence[Number]:
            return columns[value] if value in columns else [valuation.value(value)] * count

        for node in nodes:
            if node is self.now:
                columns[node] = list(map(mpq, rounds))
            elif node in self.sources:
                columns[node] = self.sources[node].values(rounds, valuation)
            else:
                columns[node] = list(
                    map(numbers.apply, repeat(node), zip(*map(column, node.args), strict=True))
                )
        return [column(root) for root in roots]


def _is_arithmetic(node: Node) -> bool:
    return node.op in ("linear", "mul", "pick", "pow")
