"""That a point minimises a convex function, perhaps over a set, from the first-order condition."""

from collections.abc import Iterator
from contextlib import suppress

from gmpy2 import mpq

from verify.calculus.argmin import minimisers
from verify.calculus.derivative import dependents, derivative
from verify.calculus.function import Function
from verify.calculus.interpolant import is_interpolant
from verify.calculus.parts import Parts
from verify.calculus.regions import Region
from verify.calculus.scalars import HALF
from verify.calculus.subgradient import subgradient
from verify.errors import Undecided, Unsupported
from verify.graph.node import ONE, ZERO, Value, is_closed
from verify.graph.rewrite import substitute
from verify.vocabulary.sets import Vector

_LEAST_MODULUS = mpq(1, 10**15)


def is_optimal(function: Function, x: Vector, region: Region | None) -> bool | None:
    """None if that is not shown either way. The function is defined everywhere, and x is a constant in the set."""
    is_convex = False
    with suppress(Undecided):
        is_convex = function.curved((1,), ZERO)
    if is_convex and any(_is_stationary(function, x, region, side) for side in (1, -1)):
        return True
    with suppress(Undecided):
        step = _step(function, x, region)
        if step is not None and (is_convex or not step):
            return step
    return None


def _is_same(function: Function, x: Vector, y: Vector) -> Value:
    return function.graph.every([function.graph.compare("eq", a, b) for a, b in zip(x, y, strict=True)])


def _is_stationary(function: Function, x: Vector, region: Region | None, side: int) -> bool:
    """By its first or its last subgradient."""
    graph, inputs = function.graph, function.inputs
    with suppress(Undecided):
        formula = subgradient(graph, inputs, function.value, [(j, side) for j in range(len(x))])
        step = tuple(
            map(graph.sub, x, substitute(graph, formula, dict(zip(inputs, x, strict=True))), strict=True)
        )
        return bool(_is_same(function, region.nearest(step) if region else step, x) == ONE)
    return False


def _step(function: Function, x: Vector, region: Region | None) -> bool | None:
    """Whether a proximal gradient step stays at x. At any minimiser it does."""
    graph, inputs = function.graph, function.inputs
    at, smooth, rough = dict(zip(inputs, x, strict=True)), [ZERO] * len(x), []
    for key, weight in Parts(graph, inputs).of(function.value).items():
        term = graph.mul(weight, graph.mul(*key) if key[1:] else key[0] if key else ONE)
        try:
            smooth = list(
                map(graph.add, smooth, substitute(graph, derivative(graph, term, inputs), at), strict=True)
            )
        except Unsupported:
            rough.append(term)
    gaps = list(map(graph.sub, inputs, x, strict=True))
    model = graph.sum([*rough, graph.dot(smooth, inputs), graph.mul(HALF, graph.dot(gaps, gaps))])
    stays = _is_same(
        function, minimisers(graph, inputs, model, region, False)([(j, 1) for j in range(len(x))]), x
    )
    return bool(stays) if type(stays) is mpq else None


def only_minimiser(function: Function, region: Region | None) -> Vector:
    """For an objective with no closed form and no random data: one of its own points, or an enclosure."""
    if function.fault():
        raise Unsupported("the objective is not defined everywhere")
    for x in _points(function, region):
        is_inside = region is None or region.has(x) == ONE
        if is_inside and _is_stationary(function, x, region, 1) and function.curved((1,), _LEAST_MODULUS):
            return x
    point = function.minimiser()
    if region and region.has(point) != ONE:
        raise Unsupported("no formula is known for a minimiser of this objective over this set")
    return point


def _points(function: Function, region: Region | None) -> Iterator[Vector]:
    for node in filter(is_interpolant, dependents(function.value, function.inputs)):
        yield from (knot.point for knot in node.data[0].knots)
    yield from (x for x in (region.noun.vertices(region) if region else ()) if all(map(is_closed, x)))
