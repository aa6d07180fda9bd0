from functools import partial, reduce
from typing import Any

from gmpy2 import mpq

from verify.vocabulary.classes import Facts, OfOperators
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Candidate, Expr, Fault, Function, Graph, Printer, Value


class Lipschitz(OfOperators):
    """|f(x) - f(y)| ≤ G‖x - y‖ at all x and y, and likewise of an operator."""

    takes, usage, bounds_shape, shows = (Kind.FUNCTION, Kind.NUMBER), "f, G", True, {"Lipschitz": ""}
    meanings = {
        "operator A, real L": "(L >= 0 or d == 0) and all(norm(A(x) - A(y))^2 <= L^2*norm(x - y)^2 for vector x, y)"
    }

    def decide(self, function: Function, args: list[Any]) -> bool | Fault:
        if fault := function.fault(*args):
            return fault
        if not function.inputs or function.graph.sign(*args) < 0:
            return not function.inputs
        tests = (_by_pieces, _by_axes, _by_terms, _on_lines, _by_gradient, _by_definition)
        return function.first(*(partial(test, function, args[0]) for test in tests))

    def condition(self, function: Function, constant: Value) -> Value:
        graph = function.graph
        if not function.inputs:
            return graph.given(constant, mpq(1))
        # In terms of -G, since a lesser constant must ask less.
        if curves := function.axes:
            limit = -function.length([curve.steepest for curve in curves])
        else:
            limit = function.best_on_lines(
                lambda curve, v: -curve.steepest * (1 / function.length(v)),
                lambda bound: self.decide(function, [graph.neg(bound)]) is True,
            )
        return function.at_most(graph.neg(constant), limit)

    def facts(self, args: list[Any], zero: Any) -> Facts:
        return Facts(slopes=(args[0],))

    def constrain(self, candidate: Candidate, args: list[Any]) -> None:
        graph, origin = candidate.graph, candidate.origin
        candidate.require(mpq(0), "le", args[0])
        for curvature in candidate.tails():
            candidate.require(curvature, "eq", mpq(0))
        # The families are sums over the axes, so each entry of the gradient can be at its greatest at once.
        sizes = [[graph.apply("abs", s) for _, s in candidate.slopes(origin, j)] for j in range(len(origin))]
        steepest = [reduce(partial(graph.extreme, "max"), along) for along in sizes]
        candidate.require(graph.pow(graph.dot(steepest, steepest), mpq(1, 2)), "le", args[0], tight=True)

    def sides(self, graph: Graph, constant: Value, inner: Value, square: Value) -> tuple[Value, Value]:
        return square, graph.mul(constant, constant)

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.is_a(args[0], args[1], "Lipschitz")


def _by_pieces(f: Function, bound: Value) -> bool | None:
    """For the greatest of affine functions."""
    slopes, limit = f.affine_slopes, f.graph.mul(bound, bound)
    return (
        bool(slopes) and all(f.graph.compare("le", f.graph.dot(g, g), limit) == 1 for g in slopes)
    ) or None


def _by_axes(f: Function, bound: Value) -> bool | None:
    if (curves := f.axes) is None:
        return None
    if any(curve.has_break for curve in curves):
        return False
    return bool(sum(c.steepest * c.steepest for c in curves) <= f.scalar(f.graph.mul(bound, bound)))


def _by_terms(f: Function, bound: Value) -> bool | None:
    """By the triangle inequality."""
    form = f.form
    if form.rest or any(map(any, form.quadratic.hessian)) or any(c.has_break for c in form.curves):
        return None
    parts = [curve.steepest * f.length(direction) for direction, curve in form.ridges]
    parts += [curve.steepest for _, curve in form.radials]
    return sum(parts, f.length(form.quadratic.slope)) <= f.scalar(bound) or None


def _on_lines(f: Function, bound: Value) -> bool | None:
    return f.on_lines(
        lambda curve, v: curve.steepest <= f.scalar(bound) * f.length(v),
        [ridge.direction for ridge in f.form.ridges],
    )


def _by_gradient(f: Function, bound: Value) -> bool | None:
    graph, gradient = f.graph, f.gradient()
    if not isinstance(gradient, tuple):
        return None
    return f.by_z3(graph.compare("le", graph.dot(gradient, gradient), graph.mul(bound, bound)))


def _by_definition(f: Function, bound: Value) -> bool | None:
    graph = f.graph
    steps = [graph.input(("step", j)) for j in range(len(f.inputs))]
    rise = graph.sub(f.at(list(map(graph.add, f.inputs, steps, strict=True))), f.value)
    allowed = graph.mul(graph.mul(bound, bound), graph.dot(steps, steps))
    return f.by_z3(graph.compare("le", graph.mul(rise, rise), allowed))
