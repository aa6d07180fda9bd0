"""Interval arithmetic with exact ends, which may be infinite.

A box that is one point, finite or not, gives the possible limits on approaching that point.
"""

from collections.abc import Mapping, Sequence

from gmpy2 import mpq

from verify.calculus.evaluation import variable
from verify.calculus.polynomial import Expander, parabola
from verify.calculus.scalars import (
    HALF,
    INF,
    Scalar,
    Span,
    applied,
    as_scalar,
    is_constant,
    is_infinite,
    power,
    sign,
)
from verify.graph.builder import Graph
from verify.graph.node import ZERO, Node, Value, dependencies
from verify.vocabulary import UNARY
from verify.vocabulary.functions import Unary


def bounds(graph: Graph, value: Value, boxes: Mapping[Node, Span]) -> Span:
    """A range that holds `value` wherever it is defined. An input with no box is free."""
    known: dict[Value, Span] = dict(boxes.items())
    for node in dependencies([value], lambda node: node not in boxes and not is_constant(node)):
        graph.effort.spend(10 + 5 * len(node.args))
        args = [known.get(arg) or _exactly(as_scalar(graph, arg)) for arg in node.args]
        known[node] = _linear(graph, node, args) if node.op == "linear" else _other(graph, node, args)
    return known.get(value) or _exactly(as_scalar(graph, value))


def quadratic_bounds(c: Scalar, b: Scalar, a: Scalar, span: Span) -> Span:
    """The exact range of c + bt + at²."""
    if not a and not b:
        return _exactly(c)
    points = [*span, -b / (2 * a)] if a and span.holds(-b / (2 * a)) else span
    return _hull([(a * x if a else b) * x if is_infinite(x) else c + (b + a * x) * x for x in points])


def total(spans: Sequence[Span]) -> Span:
    low, high = sum((span.low for span in spans), ZERO), sum((span.high for span in spans), ZERO)
    return Span(-INF if _is_nan(low) else low, INF if _is_nan(high) else high)


def wave(graph: Graph, node: Node) -> tuple[mpq, Scalar] | None:
    """(ω, φ), if `node` is the sine or cosine of ωt + φ with a rational ω."""
    found = parabola(Expander(graph)(node.args[0]), variable(graph)) if node.op in ("sin", "cos") else None
    return (found[1], found[0]) if found and not found[2] and type(found[1]) is mpq else None


def _is_nan(x: Scalar) -> bool:
    return is_infinite(x) and not sign(x)


def _exactly(x: Scalar) -> Span:
    return Span(x, x)


def _hull(xs: Sequence[Scalar]) -> Span:
    return Span(min(xs), max(xs))


def _linear(graph: Graph, node: Node, args: Sequence[Span]) -> Span:
    """Terms that move together are bounded together: u with u², and waves of one frequency."""
    weights = dict(zip(node.args, node.data[1], strict=True))
    ranges = dict(zip(node.args, args, strict=True))
    parts = [_exactly(node.data[0])]
    waves: dict[mpq, list[Node]] = {}
    for arg in node.args:
        if arg.op == "pow" and arg.data == 2 and arg in weights and (base := arg.args[0]) in weights:
            parts.append(quadratic_bounds(ZERO, weights.pop(base), weights.pop(arg), ranges[base]))
    for arg in weights:
        if (found := wave(graph, arg)) and found[0]:
            waves.setdefault(abs(found[0]), []).append(arg)
    for group in waves.values():
        if len(group) > 1:
            amplitude = _amplitude(graph, {arg: weights.pop(arg) for arg in group})
            parts.append(Span(-amplitude, amplitude))
    return total(parts + [quadratic_bounds(ZERO, w, ZERO, ranges[arg]) for arg, w in weights.items()])


def _amplitude(graph: Graph, weights: Mapping[Node, mpq]) -> Scalar:
    sine = cosine = ZERO
    for node, weight in weights.items():
        frequency, phase = wave(graph, node) or (ZERO, ZERO)
        s, c = weight * applied(graph, "sin", phase), weight * applied(graph, "cos", phase)
        sine += sign(frequency) * (c if node.op == "sin" else -s)
        cosine += s if node.op == "sin" else c
    return power(graph, sine * sine + cosine * cosine, HALF)


def _magnitude(x: Span) -> Span:
    return Span(max(x.low, -x.high, ZERO), max(-x.low, x.high))


def _product(x: Span, y: Span) -> Span:
    corners = [a * b for a in x for b in y]
    if any(map(_is_nan, corners)) and (x.low == x.high or y.low == y.high):
        return Span()  # as a limit, 0·∞ can be anything
    return _hull([ZERO if _is_nan(corner) else corner for corner in corners])


def _power(graph: Graph, x: Span, exponent: mpq, nonnegative: bool) -> Span:
    odd = exponent.denominator == 1 and exponent % 2 == 1 and not nonnegative
    if not exponent or (odd and exponent < 0 and x.low <= 0 <= x.high):
        return Span()

    def at(end: Scalar) -> Scalar:
        if is_infinite(end):
            return end if exponent > 0 else ZERO
        return INF if exponent < 0 and not end else power(graph, end, exponent)

    return _hull([at(end) for end in (x if odd else _magnitude(x))])


def _image(graph: Graph, function: Unary, x: Span) -> Span:
    low = -INF if function.low is None else mpq(function.low)
    high = INF if function.high is None else mpq(function.high)

    def at(end: Scalar) -> Scalar:
        if function.domain == "positive" and end <= 0:
            return low
        if is_infinite(end):
            return high if end > 0 else low
        return end if function.is_identity else applied(graph, function.name, end)

    return Span(*map(at, _magnitude(x) if function.is_even else x)) if function.rises else Span(low, high)


def _other(graph: Graph, node: Node, args: Sequence[Span]) -> Span:
    match node.op:
        case "mul":
            return _product(*args)
        case "pow":
            return _power(graph, args[0], node.data, bool(node.sign))
        case "min" | "max":
            return Span(*map(min if node.op == "min" else max, *args, strict=True))
        case "pick":
            return _hull([end for option in args[1:] for end in option])
    if node.op in UNARY:
        return _image(graph, UNARY[node.op], args[0])
    return Span(ZERO, INF) if node.sign else Span()
