"""Exact real constants with Python's operators: rationals, and closed nodes such as √2."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import pairwise
from operator import mul
from typing import Any, NamedTuple

from flint import ctx
from gmpy2 import mpq

from verify.calculus.infinity import Infinity
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, ZERO, Fault, Node, Value, has_flag, is_closed
from verify.graph.numbers import ball
from verify.rationals import dyadic, to_float
from verify.vocabulary import UNARY

HALF = mpq(1, 2)
INF: Any = Infinity(1)
_LARGEST = 2**4096

type Scalar = mpq | Closed
type Point = tuple[Scalar, ...]


class Closed:
    """A closed node. A comparison is exact or raises `Undecided`."""

    __slots__ = ("graph", "node")

    def __init__(self, graph: Graph, node: Node) -> None:
        self.graph = graph
        self.node = node

    def _combined(self, *terms: tuple[mpq, Any]) -> Scalar:
        return flat_sum(self.graph, terms)

    def __add__(self, other: Any) -> Scalar:
        return other if is_infinite(other) else self._combined((ONE, self), (ONE, other))

    def __sub__(self, other: Any) -> Scalar:
        return -other if is_infinite(other) else self._combined((ONE, self), (-ONE, other))

    def __rsub__(self, other: Any) -> Scalar:
        return other if is_infinite(other) else self._combined((-ONE, self), (ONE, other))

    def __neg__(self) -> Scalar:
        return self._combined((-ONE, self))

    def __mul__(self, other: Any) -> Scalar:
        if is_infinite(other):
            return other * sign(self)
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
        return f"{to_float(nearby(self)):.9g}…"


class Span(NamedTuple):
    """An interval: open as a set of points, closed as a range of values."""

    low: Scalar = -INF
    high: Scalar = INF

    @property
    def ends(self) -> list[Scalar]:
        return [end for end in self if not is_infinite(end)]

    @property
    def inner(self) -> Scalar:
        if is_infinite(self.low):
            return ZERO if is_infinite(self.high) else self.high - 1
        return self.low + 1 if is_infinite(self.high) else (self.low + self.high) / 2

    @property
    def samples(self) -> list[Scalar]:
        """A few unevenly spaced points inside."""
        middle = self.inner
        low, high = [middle + 3 * sign(end) if is_infinite(end) else end for end in self]
        return [middle, (2 * low + 5 * middle) / 7, (3 * middle + 8 * high) / 11, (middle + 12 * low) / 13]

    def holds(self, x: Scalar) -> bool:
        return bool(self.low < x < self.high)

    def cut(self, points: Sequence[Scalar]) -> list[Span]:
        return [Span(*ends) for ends in pairwise([self.low, *points, self.high])]


def is_infinite(x: Scalar) -> bool:
    return type(x) is Infinity


def distinct(points: Iterable[Scalar]) -> list[Scalar]:
    ordered = sorted(points)
    return ordered[:1] + [y for x, y in pairwise(ordered) if x != y]


def least(graph: Graph, xs: Sequence[Scalar]) -> Scalar:
    """The minimum, even of values that are too close to order."""
    try:
        return min(xs, default=INF)
    except Undecided:
        if any(is_infinite(x) and x < 0 for x in xs):
            return -INF
        values = [as_value(graph, x) for x in xs if not is_infinite(x)]
        return as_scalar(graph, reduce(lambda x, y: graph.extreme("min", x, y), values))


def is_constant(value: Value) -> bool:
    return is_closed(value) and not has_flag(value, PARTIAL)


def as_scalar(graph: Graph, value: Value) -> Scalar:
    if type(value) is not Node:
        return value
    if not is_constant(value):
        raise Undecided("a value is not a known constant")
    return value.data if value.op == "constant" else Closed(graph, value)


def as_value(graph: Graph, x: Scalar | int) -> Value:
    return x.node if isinstance(x, Closed) else graph.rational(mpq(x))


def flat_sum(graph: Graph, terms: Iterable[tuple[mpq, Scalar]]) -> Scalar:
    """Σ weight·x with inner sums opened, so that equal transcendental terms cancel."""
    offset, flat, waiting = ZERO, [], list(terms)
    while waiting:
        weight, x = waiting.pop()
        if not isinstance(x, Closed):
            offset += weight * x
        elif x.node.op == "linear":
            offset += weight * x.node.data[0]
            inner = zip(x.node.data[1], x.node.args, strict=True)
            waiting += [(weight * c, as_scalar(graph, arg)) for c, arg in inner]
        else:
            flat.append((weight, x.node))
    return as_scalar(graph, graph.linear(flat, offset)) if flat else offset


def sign(x: Scalar) -> int:
    return x.graph.sign(x.node) if isinstance(x, Closed) else int(x > 0) - int(x < 0)


def power(graph: Graph, x: Scalar, exponent: mpq) -> Scalar:
    return as_scalar(graph, graph.pow(as_value(graph, x), exponent))


def applied(graph: Graph, op: str, x: Scalar) -> Scalar:
    """One of the smooth functions, written so that tanh(1) + tanh(-1) and the like cancel."""
    if UNARY[op].is_odd and x < 0:
        return -applied(graph, op, -x)
    return as_scalar(graph, graph.apply(op, as_value(graph, abs(x) if UNARY[op].is_even else x)))


def dot(u: Iterable[Scalar], v: Iterable[Scalar]) -> Scalar:
    return sum(map(mul, u, v, strict=True), ZERO)


def nearby(x: Scalar) -> mpq:
    """A rational close to `x`."""
    if not isinstance(x, Closed):
        return x
    number = x.graph.enclosure(x.node)
    if isinstance(number, Fault):
        raise Undecided(str(number))
    with ctx.workprec(128):
        middle = ball(number).mid()
        if abs(middle) > _LARGEST:
            raise Undecided("a constant is too large")
        return dyadic(middle) if abs(middle) * _LARGEST > 1 else ZERO


def rational_below(x: Scalar, digits: int = 9) -> mpq:
    """`x` if it is rational, and otherwise a short decimal just below it."""
    if not isinstance(x, Closed):
        return x
    middle = nearby(x)
    step = mpq(10) ** (len(str(abs(middle) // 1)) - digits)
    below = (middle // step - 1) * step
    if not below < x:
        raise Undecided("a constant could not be enclosed closely")
    return below
