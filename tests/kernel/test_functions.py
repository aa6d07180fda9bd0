"""What the properties of a function are said to give holds of functions that have them."""

from itertools import combinations

import pytest
from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.terms import DIMENSION, ZERO, as_poly
from verify.kernel.functions import Function
from verify.vocabulary import CLASSES

from .draws import Draw, T, W, entry, n, raw, t, u, v, w, x
from .evaluator import Point, Truth, dot

F = Function(W, raw("real", w, name="f").poly, DIMENSION.poly)
# (a, b): on each axis, a z²/2 + b huber(z). The curvature is a + b near 0 and a elsewhere.
FAMILIES = [(0, 0), (0, 2), (1, 0), (1, 3), (-2, 0), (-2, 3), (-1, 4)]


def with_function(a, b):
    class Concrete(Point):
        def symbol(self, sort, name, args):
            if name not in ("f", "∇f"):
                return mpq(1) if name == "?differentiable f" else super().symbol(sort, name, args)
            at = args[-1] or {}
            clipped = {place: max(mpq(-1), min(mpq(1), z)) for place, z in at.items()}
            if name == "∇f":
                return {place: a * at[place] + b * clipped[place] for place in at}
            return a * dot(at, at) / 2 + b * (dot(clipped, at) - dot(clipped, clipped) / 2)

    return Concrete


def properties(a, b, dimension):
    """Each with its best constant, but that of `lipschitz` past one dimension."""
    found = {"smooth": [max(abs(a), abs(a + b))]}
    found |= {"convex": [a], "minimizer": [0], "lower_bound": [0]} if a >= 0 else {}
    found |= {} if a else {"lipschitz": [b * min(dimension, 2)]}
    return found | ({} if b else {"quadratic": []})


def truths(family, seed, named):
    points = [Point(seed).value(vector) for vector in (u, v)]
    point = with_function(*family)(seed, witnesses=points)
    facts = [CLASSES[name].facts(list(map(as_poly, args)), ZERO) for name, args in named.items()]
    for own, other in [*[(own, None) for own in facts], *combinations(facts, 2)]:
        yield from (point.truth(given(own, other)) for given in (F.constants, F.inequalities))


def test_every_property_is_tried():
    """The others are defined in the language itself."""
    assert properties(0, 0, 1).keys() == {name for name, noun in CLASSES.items() if noun.takes}


@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_the_inequalities_hold_of_a_function_with_the_properties(family):
    for seed in range(4):
        assert set(truths(family, seed, properties(*family, Point(seed).dimension))) == {Truth.TRUE}


@pytest.mark.parametrize(
    ("family", "named"),
    [
        ((1, 3), {"smooth": [3]}),
        ((1, 3), {"convex": [2]}),
        ((1, 3), {"quadratic": []}),
        ((0, 2), {"lipschitz": [1]}),
        ((1, 0), {"smooth": [1], "lower_bound": [1]}),
        ((-2, 0), {"smooth": [2], "minimizer": [0]}),
    ],
    ids=str,
)
def test_they_fail_of_a_function_without_them(family, named):
    assert any(Truth.FALSE in truths(family, seed, named) for seed in range(8))


@pytest.mark.parametrize(
    "value",
    [
        build.dot(w, w) ** 2 * x + build.dot(w, u) * build.dot(w, v),
        F.value**2 * build.dot(w, u),
        build.series("sum", T, t * build.dot(w, entry(t, sort="vector")) ** 2, ZERO, n),
        build.choice(build.gt(x), build.dot(w, w), F.value),
    ],
    ids=["polynomial", "symbol", "sum", "if"],
)
def test_a_gradient_is_the_limit_of_differences(value):
    function, step = Function(W, value, DIMENSION.poly), mpq(1, 10**20)
    quotient = (function.at(u + v * step) - function.at(u)) / step
    error = quotient - build.dot(function.gradient(u)[0], v)
    for point in Draw(0).points(20):
        assert abs(with_function(1, 3)(point.seed).value(error)) < 1e-10
