"""Curvature that grows with the slope, ‖∇²f‖ ≤ A + B‖∇f‖, and what it says of two points."""

from itertools import groupby, product

from verify.algebra.sparse import combine
from verify.calculus import polynomial as poly
from verify.calculus.attempts import every, first
from verify.calculus.evaluation import variable
from verify.calculus.formula import AnalyticPiece
from verify.calculus.function import Function
from verify.calculus.scalars import HALF, Scalar, Span, as_value
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Value


def grows_within(function: Function, base: Scalar, rate: Scalar) -> bool:
    """Whether each term g of a sum over the axes is differentiable, with |g″| ≤ base + rate·|g′|.

    For base, rate ≥ 0 that gives ‖∇²f‖ ≤ base + rate·‖∇f‖ between the seams, since the Hessian is diagonal.
    """
    if function.fault() or not (curves := function.axes):
        raise Undecided("the function is not a sum over the coordinates")
    parts = [part for curve in curves for part in curve.parts]
    return all(curve.kink is None for curve in curves) and every(
        lambda case: _bounded(case[0], case[1], base, rate), product(parts, (1, -1))
    )


def spread(graph: Graph, rate: Scalar, order: int) -> Value:
    """φ(t) = (exp(rate·t) - 1)/rate at order 1, and its integral from 0 at order 2.

    By Grönwall's inequality along the segment, (base + rate·‖∇f(x)‖)·φ(‖y - x‖) bounds ‖∇f(y) - ∇f(x)‖ at order 1,
    and |f(y) - f(x) - ⟨∇f(x), y - x⟩| at order 2.
    """
    t = variable(graph)
    if not rate:
        return t if order == 1 else graph.mul(HALF, graph.mul(t, t))
    inverse = as_value(graph, ONE / rate)
    rise = graph.mul(inverse, graph.sub(graph.apply("exp", graph.mul(as_value(graph, rate), t)), ONE))
    return rise if order == 1 else graph.mul(inverse, graph.sub(rise, t))


def _bounded(part: tuple[AnalyticPiece, Span], side: int, base: Scalar, rate: Scalar) -> bool:
    """Whether side·g″ ≤ base + rate·|g′| on the span."""
    formula, span = part
    slope, room = formula.derivative, formula.curvature.affine(-ONE * side, base)

    def holds(stretch: tuple[Span, int]) -> bool:
        terms = combine([(ONE, room.terms), (rate * stretch[1], slope.terms)])
        return AnalyticPiece(formula.graph, _exponential(formula.graph, terms)).nonnegative(stretch[0])

    def by_signs() -> bool:
        ordered = sorted(slope.stretches(span), key=lambda stretch: stretch[0].low)
        runs = [(list(run), sign) for sign, run in groupby(ordered, key=lambda stretch: stretch[1])]
        return every(holds, [(Span(run[0][0].low, run[-1][0].high), sign) for run, sign in runs])

    if not rate:
        return room.nonnegative(span)
    return first(lambda: room.bounds(span).low >= 0 or None, by_signs)


def _exponential(graph: Graph, terms: poly.Polynomial) -> poly.Polynomial:
    """With cosh and sinh written out where they stand alone, so that their growth can cancel."""
    parts = []
    for monomial, weight in terms.items():
        if len(monomial) == 1 and (node := monomial[0]).op in ("cosh", "sinh"):
            up, down = [graph.apply("exp", u) for u in (node.args[0], graph.neg(node.args[0]))]
            value = graph.linear([(HALF, up), (HALF if node.op == "cosh" else -HALF, down)], ZERO)
            parts.append((weight, poly.Expander(graph)(value)))
        else:
            parts.append((weight, {monomial: ONE}))
    return combine(parts)
