"""Exact real constants with Python's operators: rationals, and closed nodes such as √2."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from gmpy2 import mpq

from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, ZERO, Fault, Node, Value, has_flag, is_closed
from verify.graph.numbers import ball, dyadic

HALF = mpq(1, 2)

Scalar: TypeAlias = "mpq | Closed"
Point: TypeAlias = "tuple[Scalar, ...]"


class Closed:
    """A closed node. A comparison is exact or raises `Undecided`."""

    __slots__ = ("graph", "node")

    def __init__(self, graph: Graph, node: Node) -> None:
        self.graph = graph
        self.node = node

    def _combined(self, *terms: tuple[mpq, Any]) -> Scalar:
        # Sums are kept flat, so that equal transcendental terms cancel.
        flat: list[tuple[mpq, Value]] = []
        waiting = [(weight, as_value(self.graph, x)) for weight, x in terms]
        while waiting:
            weight, value = waiting.pop()
            if type(value) is Node and value.op == "linear":
                flat.append((weight, value.data[0]))
                waiting.extend((weight * c, arg) for c, arg in zip(value.data[1], value.args, strict=True))
            else:
                flat.append((weight, value))
        return as_scalar(self.graph, self.graph.linear(flat))

    def __add__(self, other: Any) -> Scalar:
        return self._combined((ONE, self), (ONE, other))

    def __sub__(self, other: Any) -> Scalar:
        return self._combined((ONE, self), (-ONE, other))

    def __rsub__(self, other: Any) -> Scalar:
        return self._combined((-ONE, self), (ONE, other))

    def __neg__(self) -> Scalar:
        return self._combined((-ONE, self))

    def __mul__(self, other: Any) -> Scalar:
        if type(other) is not Closed:
            return self._combined((mpq(other), self))
        return as_scalar(self.graph, self.graph.mul(self.node, other.node))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Scalar:
        return ONE if type(other) is Closed and other.node is self.node else self * (ONE / other)

    def __rtruediv__(self, other: Any) -> Scalar:
        return other * power(self.graph, self, -ONE)

    def __abs__(self) -> Scalar:
        return self * sign(self)

    def __bool__(self) -> bool:
        return sign(self) != 0

    def __eq__(self, other: Any) -> bool:
        return sign(self - other) == 0

    def __lt__(self, other: Any) -> bool:
        return sign(self - other) < 0

    def __le__(self, other: Any) -> bool:
        return sign(self - other) <= 0

    def __gt__(self, other: Any) -> bool:
        return sign(self - other) > 0

    def __ge__(self, other: Any) -> bool:
        return sign(self - other) >= 0

    def __str__(self) -> str:
        return f"{float(nearby(self)):.9g}…"


def is_constant(value: Value) -> bool:
    return is_closed(value) and not has_flag(value, PARTIAL)


def as_scalar(graph: Graph, value: Value) -> Scalar:
    if type(value) is not Node:
        return value
    if not is_constant(value):
        raise Undecided("a value is not a known constant")
    return value.data if value.op == "constant" else Closed(graph, value)


def as_value(graph: Graph, x: "Scalar | int") -> Value:
    return x.node if isinstance(x, Closed) else graph.rational(mpq(x))


def sign(x: Scalar) -> int:
    return x.graph.sign(x.node) if isinstance(x, Closed) else (x > 0) - (x < 0)


def power(graph: Graph, x: Scalar, exponent: mpq) -> Scalar:
    return as_scalar(graph, graph.pow(as_value(graph, x), exponent))


def applied(graph: Graph, op: str, x: Scalar) -> Scalar:
    """One of the smooth functions, written so that tanh(1) + tanh(-1) and the like cancel."""
    if op in ("sin", "sinh", "tanh") and x < 0:
        return -applied(graph, op, -x)
    return as_scalar(graph, graph.apply(op, as_value(graph, abs(x) if op in ("cos", "cosh") else x)))


def dot(u: Iterable[Scalar], v: Iterable[Scalar]) -> Scalar:
    return sum((x * y for x, y in zip(u, v, strict=True)), ZERO)


def nearby(x: Scalar) -> mpq:
    """A rational close to `x`."""
    if not isinstance(x, Closed):
        return x
    number = x.graph.enclosure(x.node)
    if isinstance(number, Fault):
        raise Undecided(str(number))
    return dyadic(ball(number).mid())
