"""Random sums of terms against dense sampling in mpmath, which shares no code with the calculus."""

from fractions import Fraction
from functools import partial

import mpmath as mp
import pytest
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st
from support import convex, smooth

from verify.errors import Undecided
from verify.graph.numbers import ball
from verify.graph.rewrite import substitute

SHAPES = {
    "huber({0})": lambda t: t * t / 2 if abs(t) <= 1 else abs(t) - 0.5,
    "max({0}, 0)^2": lambda t: max(t, 0) ** 2,
    "abs({0})*({0})": lambda t: abs(t) * t,
    "({0})^2": lambda t: t * t,
    "logcosh({0})": lambda t: mp.log(mp.cosh(t)),
    "softplus({0})": lambda t: mp.log(1 + mp.exp(t)),
    "log(3*exp({0}) + exp(-({0}))/2)": lambda t: mp.log(3 * mp.exp(t) + mp.exp(-t) / 2),
    "sin({0})": mp.sin,
    "cos({0})": mp.cos,
    "sqrt(1 + ({0})^2)": lambda t: mp.sqrt(1 + t * t),
    "({0})^2/(1 + ({0})^2)": lambda t: t * t / (1 + t * t),
}
GRID = [k / 16 for k in range(-160, 161)] + [s * (10 + 1.37 * k) for k in range(60) for s in (-1, 1)]
STEP = 2.0**-20

halves = st.integers(-4, 4).map(lambda n: Fraction(n, 2))
nonzero = halves.filter(bool)


def terms(d):
    term = st.tuples(nonzero, st.sampled_from(list(SHAPES)), st.tuples(nonzero, *[halves] * (d - 1)), halves)
    return st.lists(term, min_size=1, max_size=3)


@pytest.fixture(autouse=True)
def digits():
    with mp.workdps(40):
        yield


def build(written, parts, pull=0):
    d = len(parts[0][2])
    texts = [
        f"({c})*" + shape.format(" + ".join([*(f"({x})*x[{j}]" for j, x in enumerate(a)), f"({b})"]))
        for c, shape, a, b in parts
    ]

    def reference(*x):
        x = [mp.mpf(entry) for entry in x]
        ridges = [float(c) * SHAPES[shape](mp.fdot(map(float, a), x) + float(b)) for c, shape, a, b in parts]
        return mp.fsum(ridges) + pull * mp.fdot(x, x)

    return written(" + ".join([*texts, f"{pull}*norm(x)^2"]), d), reference


def bend(reference, x, v):
    ends = [
        reference(*[mp.mpf(p) + s * STEP * mp.mpf(q) for p, q in zip(x, v, strict=True)]) for s in (-1, 1)
    ]
    return float((sum(ends) - 2 * reference(*x)) / STEP**2 / mp.fdot(v, v))


def number(f, value):
    return float(ball(f.graph.enclosure(value)))


def answer(question, argument):
    try:
        return question(mpq(argument))
    except Undecided:
        return None


@settings(max_examples=20)
@given(parts=terms(2), point=st.tuples(halves, halves))
def test_gradient(written, parts, point):
    f, reference = build(written, parts)
    at = dict(zip(f.function.inputs, map(mpq, point), strict=True))
    for j, entry in enumerate(substitute(f.graph, f.function.gradient(), at)):
        moved = [float(x) + 2.0**-40 * (i == j) for i, x in enumerate(point)]
        slope = (reference(*moved) - reference(*map(float, point))) * 2**40
        assert number(f, entry) == pytest.approx(float(slope), abs=1e-9)


@settings(max_examples=20)
@given(parts=terms(1), pull=st.integers(0, 4))
def test_curvature_on_the_line(written, parts, pull):
    f, reference = build(written, parts, pull)
    bends = [bend(reference, [x + 1e-3], [1]) for x in GRID]
    largest, least = max(map(abs, bends)), min(bends)
    assert smooth(f.function, mpq(largest - 1e-6)) is False
    assert answer(partial(smooth, f.function), 1.1 * largest + 0.1) in (True, None)
    assert convex(f.function, mpq(least + 1e-6)) is False
    if least > 1:
        assert convex(f.function, mpq(least - 0.5)) is True


@settings(max_examples=20)
@given(parts=terms(1))
def test_minimum_on_the_line(written, parts):
    f, reference = build(written, parts, 30)
    lowest = float(min(reference(x / 4) for x in GRID))
    floor = f.function.floor()
    assert lowest - 0.01 < number(f, floor) <= lowest + 1e-12
    assert f.function.lower_bound(floor) is True
    assert f.function.lower_bound(mpq(lowest + 1e-9)) is False
    assert reference(number(f, f.function.minimiser()[0])) <= lowest + 1e-12


@settings(max_examples=20)
@given(parts=terms(2), pull=st.integers(0, 4))
def test_curvature_in_the_plane(written, parts, pull):
    f, reference = build(written, parts, pull)
    points = [(i + 0.01, j + 0.003) for i in (-5, -1, 0, 1, 4) for j in (-4, -1, 0, 1, 5)]
    bends = [bend(reference, x, v) for x in points for v in ((1, 0), (0, 1), (1, 1), (1, -1))]
    assert answer(partial(smooth, f.function), max(map(abs, bends)) / 2 - 1e-6) in (False, None)
    assert answer(partial(convex, f.function), min(bends) + 1) in (False, None)
    # No shape bends by more than 2.
    ceiling = sum(2 * abs(c) * sum(x * x for x in a) for c, _, a, _ in parts)
    assert smooth(f.function, mpq(ceiling + 2 * pull)) is True
