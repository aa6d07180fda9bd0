"""Separating what changes with the round from what does not.

Many coefficients change with a step size γ_t, but all are fixed combinations of a few cores, such as γ_t and γ_t².
"""

from typing import NamedTuple

from gmpy2 import mpq

from verify.engines.moments.clock import Clock
from verify.graph.builder import Graph
from verify.graph.node import FREE, ONE, ZERO, Node, Value, dependencies

_MOST_CORES = 48


class Core(NamedTuple):
    """The product of `signals` in the rounds where each condition has the truth value given, and else 0."""

    guards: tuple[tuple[Node, bool], ...] = ()
    signals: tuple[Node, ...] = ()

    def value(self, graph: Graph) -> Value:
        result: Value = ONE
        for signal in self.signals:
            result = graph.mul(result, signal)
        for condition, truth in reversed(self.guards):
            result = graph.select(condition, *((result, ZERO) if truth else (ZERO, result)))
        return result


type _Terms = list[tuple[Core, Value]]


class Separation:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.graph = clock.graph
        self._known: dict[Node, _Terms] = {}

    def terms(self, value: Value) -> _Terms:
        """Cores and constant weights whose products add up to `value`, wherever that is defined."""
        if not self.clock.varies(value):
            return [(Core(), value)] if value != 0 else []
        for node in dependencies([value], lambda node: self.clock.varies(node) and node not in self._known):
            terms = self._expanded(node)
            self._known[node] = [(Core((), (node,)), ONE)] if terms is None else terms
        return self._known[value]

    def geometric(self, value: Value) -> list[tuple[Value, Value, Node | None]] | None:
        """`value` as a sum of scale·ratio^now·source, if it is one."""
        graph, clock, result = self.graph, self.clock, []
        for (guards, signals), scale in self.terms(value):
            ratio, sources = ONE, [signal for signal in signals if signal in clock.sources]
            if guards or len(sources) > 1:
                return None
            for signal in (signal for signal in signals if signal not in sources):
                line = clock.line(signal.args[1]) if signal.op == "power" else None
                if line is None or not self._is_base(signal.args[0]):
                    return None
                ratio = graph.mul(ratio, graph.pow(signal.args[0], mpq(line[0])))
                scale = graph.mul(scale, graph.pow(signal.args[0], mpq(line[1])))
            result.append((scale, ratio, sources[0] if sources else None))
        return result

    def _is_base(self, base: Value) -> bool:
        """Whether all its whole powers are defined. Where it reads a free parameter, only floats ever ask."""
        if type(base) is not Node:
            return bool(base)
        if base.flags & FREE:
            return not self.clock.varies(base)
        return not getattr(self.graph.pow(base, -ONE), "flags", 0)

    def _expanded(self, node: Node) -> _Terms | None:
        """A term whose weight cancels is kept, since its core may be undefined."""
        graph, args = self.graph, node.args
        if node.op == "linear":
            parts = [(node.data[0], ONE), *zip(node.data[1], args, strict=True)][not node.data[0] :]
            return self._merged([(c, graph.mul(w, x)) for w, arg in parts for c, x in self.terms(arg)])
        if node.op == "mul" or (node.op == "pow" and node.data == 2):
            return self._product(self.terms(args[0]), self.terms(args[-1]))
        is_branch = node.op == "pick" and len(args) == 3 and self.clock.varies(args[0])
        if not is_branch or any(type(arg) is Node and arg.op in ("fault", "inf") for arg in args):
            return None
        return self._merged(
            [
                (joined, weight)
                for truth in (False, True)
                for core, weight in self.terms(args[1 + truth])
                if (joined := _joined(Core(((args[0], truth),)), core)) is not None
            ]
        )

    def _product(self, left: _Terms, right: _Terms) -> _Terms | None:
        if len(left) * len(right) > 4 * _MOST_CORES:
            return None
        pairs = [(_joined(a, b), x, y) for a, x in left for b, y in right]
        return self._merged([(core, self.graph.mul(x, y)) for core, x, y in pairs if core is not None])

    def _merged(self, terms: _Terms) -> _Terms | None:
        self.graph.effort.spend(5 * len(terms))
        parts: dict[Core, list[Value]] = {}
        for core, weight in terms:
            parts.setdefault(core, []).append(weight)
        if not 0 < len(parts) <= _MOST_CORES:
            return None
        return [(core, self.graph.sum(weights)) for core, weights in parts.items()]


def _joined(left: Core, right: Core) -> Core | None:
    """Their product, or None if their guards exclude each other."""
    guards = dict(left.guards)
    if any(guards.setdefault(condition, truth) != truth for condition, truth in right.guards):
        return None
    return Core(tuple(guards.items()), tuple(sorted(left.signals + right.signals, key=lambda n: n.serial)))
