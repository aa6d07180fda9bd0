"""The values of nodes that are not random, in one number system."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from verify.effort import Effort
from verify.errors import Unsupported
from verify.graph.algebraic import Algebraic
from verify.graph.node import Node, Value, dependencies, prerequisites
from verify.graph.numbers import Balls, Number

# Rationals up to this many bits are what `--exact` keeps exact.
EXACT_BITS = 1 << 25

# Computes the expectations of random nodes whose own inner expectations the valuation can already give.
Engine = Callable[[Sequence[Node], "Valuation"], Sequence[Number]]


def ladder(bits: int = 128, exact: bool = False) -> Iterator[Balls]:
    """Number systems to try in turn until a question is settled."""
    yield Balls(bits, EXACT_BITS if exact else 16 * bits)
    yield Algebraic(4 * bits, EXACT_BITS if exact else 1 << 16)
    yield Algebraic(32 * bits, EXACT_BITS)
    yield Balls(256 * bits, 256 * bits)


class Valuation:
    def __init__(self, numbers: Balls, effort: Effort, engine: Engine | None = None) -> None:
        self.numbers = numbers
        numbers.spend = effort.spend
        self.effort = effort
        self.engine = engine
        self.known: dict[Node, Any] = {}

    def value(self, value: Value) -> Number:
        if type(value) is not Node:
            return value
        return self.known[value] if value in self.known else self.values([value])[0]

    def values(self, values: Sequence[Value]) -> list[Number]:
        """Ask for many at once: expectations that are asked for together share one pass."""
        known = self.known
        nodes = dependencies(values, lambda node: node not in known, prerequisites)
        # Level n needs n passes of the engine.
        levels: dict[Node, int] = {}
        by_level: dict[int, list[Node]] = {}
        for node in nodes:
            below = max([levels.get(arg, 0) for arg in prerequisites(node) if type(arg) is Node], default=0)
            levels[node] = level = below + (node.op == "expect")
            if not node.stamp:
                by_level.setdefault(level, []).append(node)
        with self.numbers.precision():
            for level in sorted(by_level):
                self._evaluate(by_level[level])
        return [known[value] if type(value) is Node else value for value in values]

    def _evaluate(self, nodes: list[Node]) -> None:
        known, apply = self.known, self.numbers.apply
        self.effort.spend(len(nodes) * self.numbers.cost)
        if pending := [node for node in nodes if node.op == "expect"]:
            if self.engine is None:
                raise Unsupported("an expectation is needed where only constants can be evaluated")
            known.update(zip(pending, self.engine([node.args[0] for node in pending], self), strict=True))
        for node in nodes:
            if node in known:
                continue
            if node.op == "input":
                raise Unsupported("a value is needed where a symbol is still free")
            if node.op == "opaque":
                known[node] = node.data(self)
            else:
                known[node] = apply(node, [known[arg] if type(arg) is Node else arg for arg in node.args])
