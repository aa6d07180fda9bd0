"""The interpolant is in its class for any data, and passes through data that a function of the class fits."""

from itertools import permutations

import pytest
from flint import arb
from gmpy2 import mpq
from hypothesis import given
from hypothesis import strategies as st
from support import judged, statement

from verify.calculus.interpolant import Interpolant, Knot
from verify.calculus.scalars import dot
from verify.effort import Effort
from verify.errors import InputError
from verify.graph.numbers import ball
from verify.language import text
from verify.worstcase import analyse

NUMBERS = st.integers(-4, 4).map(lambda n: mpq(n, 2))
POINTS = st.tuples(NUMBERS, NUMBERS)
KNOTS = st.lists(st.builds(Knot, POINTS, POINTS, NUMBERS), min_size=1, max_size=7).map(tuple)
LOWER = st.sampled_from([mpq(-2), mpq(0), mpq(1, 3)])


@given(KNOTS, LOWER, st.lists(POINTS, min_size=2, max_size=5))
def test_any_data_give_a_function_of_the_class_which_its_own_samples_give_back(knots, lower, points):
    function = Interpolant(lower, mpq(2), knots)
    samples = tuple(map(function.at, points))
    for (x, g, u), (y, h, v) in permutations(samples, 2):
        step = [a - b for a, b in zip(x, y, strict=True)]
        rest = [a - b - lower * s for a, b, s in zip(g, h, step, strict=True)]
        assert u - v - dot(h, step) - lower * dot(step, step) / 2 >= dot(rest, rest) / (2 * (2 - lower))
    assert tuple(map(Interpolant(lower, mpq(2), samples).at, points)) == samples
    assert function.floor() is None or all(sample.value >= function.floor() for sample in samples)


@given(KNOTS, LOWER, POINTS, st.sampled_from([None, 0, 1]))
def test_an_enclosure_holds_the_corners_of_its_box(knots, lower, point, entry):
    function = Interpolant(lower, mpq(2), knots)
    enclosure = function.enclose([ball(a) + arb(0, 0.25) for a in point], entry)
    for a, b in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        corner = (point[0] + mpq(a, 4), point[1] + mpq(b, 4))
        assert enclosure.contains(ball(function.enclose(corner, entry)))


HUBER = """
function f
vector x_star
let d = 2
let x_star = [0, 0]
let f(x) = interpolant(x, 0, 1, [0, 0], [0, 0], 0, [3, 0], [1, 0], 5/2)
"""


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("smooth(f, 1) and convex(f, 0) and minimizer(x_star, f) and lower_bound(0, f)", "proved"),
        ("f([3, 0]) == 5/2 and grad(f, [2, 1]) == [1, 1]", "proved"),
        ("abs(f([sqrt(2), 0]) - sqrt(2) + 1/2) < 1e-20", "proved"),
        ("minimizer([1, 0], f)", "refuted"),
        ("smooth(f, 1/2)", "open"),
        ("convex(f, 1/2)", "open"),
        ("lower_bound(1, f)", "open"),
        ("interpolant(x_star, 1, 1, [0, 0], [0, 0], 0) == 0", "undefined"),
        ("interpolant(x_star, 0, 1, [0], [0], 0) == 0", "undefined"),
    ],
)
def test_in_a_statement(claim, verdict):
    assert judged(f"{HUBER}claim a: {claim}").verdict == verdict


def test_it_reads_back_and_counts_its_arguments():
    assert (
        statement(text.statement(statement(HUBER))).rules["f"][0].body == statement(HUBER).rules["f"][0].body
    )
    with pytest.raises(InputError, match="point, gradient, value"):
        statement("let f(x) = interpolant(x, 0, 1, [0], [0])")


def test_a_claim_that_holds_on_every_line_is_refuted_in_the_plane():
    # On a line the two differences are parallel, so the left side is at least sqrt(1/5).
    source = """
    function f
    vector x, y
    assume class: smooth(f, 1) and convex(f, 0)
    assume apart: norm(x - y)^2 >= 1
    assume steep: norm(grad(f, x) - grad(f, y))^2 >= 1/5
    claim a: dot(grad(f, x) - grad(f, y), x - y) >= 2/5
    """
    case = analyse(statement(source).focused("a"), Effort(10**8))
    assert case.verdict == "refuted"
    written = text.statement(case.witness)
    assert "let d = 2" in written
    assert "interpolant" in written
    assert judged(written).verdict == "refuted"
