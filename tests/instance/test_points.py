"""Projections, proximal points, subgradients, resolvents and the general laws, against the mpmath simulator."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import judged

import verify

NUMBERS = st.sampled_from(["-3", "-1", "-1/2", "0", "1/3", "1", "2"])
POSITIVE = st.sampled_from(["1/3", "1", "2"])
POINTS = st.builds("[{}, {}]".format, NUMBERS, NUMBERS)
BOUNDED = st.one_of(
    st.builds("ball({}, {})".format, POINTS, POSITIVE),
    st.builds("box({0}, {0} + [{1}, {2}])".format, POINTS, POSITIVE, POSITIVE | st.just("0")),
    st.builds("hull({})".format, st.lists(POINTS, min_size=1, max_size=4).map(", ".join)),
    st.just("simplex"),
)
SETS = BOUNDED | st.builds("halfspace([{}, {}], {})".format, POSITIVE, NUMBERS, NUMBERS)
CONVEX = st.one_of(
    st.builds("{}*(abs(x[0]) + abs(x[1]))".format, POSITIVE),
    st.builds("{}*norm(x - {})^2 + dot({}, x)".format, POSITIVE, POINTS, POINTS),
    st.builds("max(x[0], {}*x[0] + {}) + abs(x[1] - {})".format, NUMBERS, NUMBERS, NUMBERS),
    st.builds("{}*max(x[0] - {}, 0)^2 + x[1]^2".format, POSITIVE, NUMBERS),
)
CHOICES = st.sampled_from(["least", "greatest"])
WEIGHTS = "[1, 7/3]"


def agree(lines, formula):
    theorem = verify.parse("let d = 2\n" + lines)
    assert abs(theorem.evaluate(formula, digits=30) - theorem.simulate(formula, digits=25)) < 1e-18


@given(SETS, POINTS)
def test_a_projection(region, x):
    agree(f"set C\nlet C = {region}", f"dot({WEIGHTS}, project(C, {x}))")


@given(BOUNDED, POINTS, CHOICES)
def test_a_linear_minimiser(region, v, end):
    agree(f"set C\nlet C = {region}\nchoose {end}", f"dot({WEIGHTS}, lmo(C, {v}))")


@settings(max_examples=12)
@given(CONVEX, POSITIVE, POINTS)
def test_a_proximal_point(g, gamma, x):
    agree(f"function g\nlet g(x) = {g}", f"dot({WEIGHTS}, prox(g, {gamma}, {x}))")


@given(CONVEX, POINTS, CHOICES)
def test_a_subgradient(g, x, end):
    agree(f"function g\nlet g(x) = {g}\nchoose {end}", f"dot({WEIGHTS}, subgrad(g, {x}))")


@settings(max_examples=15)
@given(POSITIVE | st.just("0"), NUMBERS, POINTS, POSITIVE, POINTS)
def test_a_resolvent(mu, turn, shift, gamma, x):
    operator = f"operator A\nlet A(x) = {mu}*x + {turn}*[-x[1], x[0]] + {shift}"
    agree(operator, f"dot({WEIGHTS}, resolvent(A, {gamma}, {x}))")


@pytest.mark.parametrize(
    ("lines", "formula", "value"),
    [
        ("draw Z ~ normal(1, 2)", "E(Z^4)", 73),
        ("draw Z ~ normal([1, 0], 3)", "E(norm(Z)^2)", 19),
        ("draw Z ~ normal([0, 0], 1)", "E(norm(Z)^4)", 8),
        ("index i < 3\ndraw J ~ weighted((i + 1)/6 for i)", "Pr(J >= 1)", Fraction(5, 6)),
        ("draw G ~ near([1, 1], 4)\nnoise G = {[2, 0]: 1/2, [0, 0]: 1/2}", "E(G[0])", 2),
        ("let v = [3, -4]", "entrywise(v/(abs(v) + 1))[1]", Fraction(-4, 5)),
        ("let v[s] = [s, 2*s]", "entrywise(sqrt(sum(v[s]^2 for s in 3..4)))[1]", 10),
        ("draw G ~ {[1, 2]: 1/2, [3, 0]: 1/2}", "entrywise(E(G^2) + E(norm(G)^2))[0]", 12),
        ("let v = [1, 2]", "argmin(norm([3, 1] - s*v)^2 for real s)", 1),
    ],
)
def test_known_values(lines, formula, value):
    theorem = verify.parse("let d = 2\n" + lines)
    assert theorem.evaluate(formula) == value
    assert abs(theorem.simulate(formula) - float(value)) < 1e-14


KINK = "let d = 1\nfunction f\nlet f(x) = abs(x[0])\n"


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        (KINK + "claim c: norm(subgrad(f, [0])) <= 2", "proved"),
        (KINK + "choose least\nclaim c: subgrad(f, [0])[0] >= 0", "refuted"),
        (KINK + "claim c: norm(grad(f, [0])) <= 2", "undefined"),
        (KINK + "claim c: prox(f, 0, [1])[0] == 1", "undefined"),
        (KINK.replace("abs", "-abs") + "claim c: norm(subgrad(f, [0])) >= 0", "undefined"),
        ("let d = 1\nclaim c: norm(lmo(halfspace([1], 0), [1])) >= 0", "undefined"),
        ("let d = 1\nclaim c: norm(project(ball([0], -1), [1])) >= 0", "undefined"),
        ("let d = 1\nclaim c: norm(project(box([1], [0]), [1])) >= 0", "undefined"),
        ("index i < 2\ndraw J ~ weighted(1/3 for i)\nclaim c: E(J) >= 0", "undefined"),
        ("draw Z ~ normal(0, 1)\nclaim c: E(Z^6) <= 10", "open"),
        ("draw Z ~ normal(0, 1)\nclaim c: Z <= 100", "open"),
        ("draw Z ~ normal(0, 1)\nclaim c: Pr(Z > 100) == 0", "open"),
        ("draw Z ~ normal(0, 1)\nclaim c: Z != 1", "open"),
        ("draw Z ~ normal(0, 1)\nclaim c: 1/(Z - 1)^2 >= 0", "open"),
        ("draw Z ~ normal(0, 1)\nclaim c: Z^2 <= 1/2", "refuted"),
        ("draw Z ~ normal(0, 1)\nlet g(x) = E(x^3)\nclaim c: E(g(Z)^2) <= 2", "open"),
        ("draw Z ~ normal(0, 1)\nlet g(x) = E(x^2)\nclaim c: E(g(Z)^2) == 3", "proved"),
    ],
)
def test_where_a_point_or_a_moment_is_in_doubt(source, verdict):
    assert judged(source).verdict == verdict


def test_a_proximal_point_over_a_set():
    assert judged(KINK + "claim c: prox(f, 1, [5], box([0], [2])) == [2]").verdict == "proved"


@pytest.mark.parametrize("unread", ["T(x) = x/2 + [1]", "T(a, x) = argmin(norm(z - a*x)^2 for vector z)"])
def test_the_body_of_an_unread_function_settles_its_parameters(unread):
    assert judged(f"let {unread}\nclaim c: 1 < 2").verdict == "proved"


def test_a_claim_that_holds_for_one_choice_only_is_not_proved():
    assert judged(KINK + "claim c: subgrad(f, [0])[0] >= 0").verdict != "proved"
