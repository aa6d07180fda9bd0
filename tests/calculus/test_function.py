"""Known constants of known functions: each is decided at its boundary, and on both sides of it."""

import pytest
from gmpy2 import mpq
from support import convex, smooth

from verify.calculus.formula import AnalyticPiece
from verify.calculus.function import Function
from verify.errors import Undecided
from verify.graph.node import PARTIAL, Fault, dependencies, has_flag
from verify.graph.rewrite import substitute

HAIR = mpq(1, 10**12)

# The function, its dimension, its least L, its greatest mu and its infimum. None: there is no such constant.
CONSTANTS = [
    ("3", 1, "0", "0", "3"),
    ("2*u", 1, "0", "0", None),
    ("(u - 1)^2 + 2", 1, "2", "2", "2"),
    ("sqrt(2)*u^2 - u", 1, "sqrt(8)", "sqrt(8)", "-sqrt(2)/8"),
    ("u^2 + u*v + v^2 - u", 2, "3", "1", "-1/3"),
    ("u^2 + u*v + v^2/2", 2, "(3 + sqrt(5))/2", "(3 - sqrt(5))/2", "0"),
    ("u*v", 2, "1", None, None),
    ("(u + v - 1)^2", 3, "4", "0", "0"),
    ("(u + v)^2 + u", 2, "4", "0", None),
    ("huber(u - 3)", 1, "1", "0", "0"),
    ("huber(sqrt(2)*u - 1) + u/2", 1, "2", "0", "sqrt(2)/4 - 1/16"),
    ("huber(u) - u", 1, "1", "0", "-1/2"),
    ("huber(u) + huber(u - 2)", 1, "1", "0", "1"),
    ("u^2 - 3*huber(u)", 1, "2", None, "-3/4"),
    ("abs(u)*u", 1, "2", None, None),
    ("sign(u)*u^2 + 2*u^2", 1, "6", "2", "0"),
    ("max(u, 0) + min(u, 0)", 1, "0", "0", None),
    ("max(u, 0)^2 + 3*min(u, 0)^2", 1, "6", "2", "0"),
    ("abs(u) + u^2", 1, None, "2", "0"),
    ("max(u^2, 2)", 1, None, "0", "2"),
    ("min((u - 1)^2, (u + 1)^2 - 1)", 1, None, None, "-1"),
    ("if u == 0 then 1 else u^2", 1, None, None, "0"),
    ("logcosh(u)", 1, "1", "0", "0"),
    ("logcosh(2*u - 1)/3 + (u - 1/2)^2", 1, "10/3", "2", "0"),
    ("logcosh(u) - u", 1, "1", "0", "-log(2)"),
    ("u^2/2 - logcosh(u)", 1, "1", "0", "0"),
    ("softplus(-u)", 1, "1/4", "0", "0"),
    ("softplus(u) - u", 1, "1/4", "0", "0"),
    ("softplus(u) + softplus(-u)", 1, "1/2", "0", "2*log(2)"),
    ("-log(1/(1 + exp(-u)))", 1, "1/4", "0", "0"),
    ("log(exp(u) + exp(-u))", 1, "1", "0", "log(2)"),
    ("log((exp(u) + exp(-u))/2)", 1, "1", "0", "0"),
    ("log(2 + 3*exp(2*u))", 1, "1", "0", "log(2)"),
    ("sin(u)", 1, "1", None, "-1"),
    ("sin(u) + cos(u)", 1, "sqrt(2)", None, "-sqrt(2)"),
    ("u^2 - cos(u)", 1, "3", "1", "-1"),
    ("u^2/2 + cos(u)", 1, "2", "0", "1"),
    ("u^2 + 3*sin(u)^2", 1, "8", None, "0"),
    ("sin(3*u + 1) + u", 1, "9", None, None),
    ("sqrt(1 + (u - 2)^2)", 1, "1", "0", "1"),
    ("sqrt(1 + u^2) - u", 1, "1", "0", "0"),
    ("u^2/(1 + u^2)", 1, "2", None, "0"),
    ("u^2/(1 + u^2) + u^2/4", 1, "5/2", "0", "0"),
    ("log(1 + u^2)", 1, "2", None, "0"),
    ("1 - exp(-u^2)", 1, "2", None, "0"),
    ("u^4 - 2*u^2", 1, None, None, "-1"),
    ("u^4 + u^2", 1, None, "2", "0"),
    ("abs(u)^(3/2)", 1, None, "0", "0"),
    ("exp(u)", 1, None, "0", "0"),
    ("cosh(u)", 1, None, "1", "1"),
    ("huber(u) + logcosh(2*v) + w^2", 3, "4", "0", "0"),
    ("sin(u) + (v - 1)^2", 2, "2", None, "-1"),
    ("softplus(u + v) - u - v", 2, "1/2", "0", "0"),
    ("logcosh(u + v) + u", 2, "2", "0", None),
    ("logcosh(u + v)", 2, "2", "0", "0"),
    ("softplus(u + 2*v) + softplus(2*u - v + 1)", 2, "5/4", "0", "0"),
    ("logcosh(u + v) + logcosh(u - v) + logcosh(u) + norm(x)^2/2", 2, "4", "1", "0"),
    ("huber(u + v) + u^2 + v^2", 2, "4", "2", "0"),
    ("max(u, 0)^2 + max(v, 0)^2 + max(-u - v - 1, 0)^2", 2, "3 + sqrt(5)", "0", "0"),
    ("max(u, 0)^2 + min(u, 0)^2 + (u - v)^2", 2, "3 + sqrt(5)", "3 - sqrt(5)", "0"),
    ("abs(u - v) + norm(x)^2", 2, None, "2", "0"),
    ("norm(x)", 2, None, "0", "0"),
    ("norm(x)^3", 2, None, "0", "0"),
    ("huber(norm(x - [1, 2]))", 2, "1", "0", "0"),
    ("huber(norm(x)) + norm(x)^2", 3, "3", "2", "0"),
    ("sqrt(1 + norm(x)^2)", 2, "1", "0", "1"),
    ("logcosh(norm(x))", 2, "1", "0", "0"),
    ("norm(x)^2/(1 + norm(x)^2)", 2, "2", None, "0"),
    ("max(u, v)", 2, None, "0", None),
    ("log(exp(u) + exp(v))", 2, "1/2", "0", None),
    ("(u*v)^2", 2, None, None, "0"),
]


@pytest.mark.parametrize(("body", "d", "constant"), [(*row[:2], row[2]) for row in CONSTANTS])
def test_smoothness(written, body, d, constant):
    f = written(body, d)
    if constant is None:
        assert smooth(f.function, mpq(1000)) is False
        return
    at = f.value(constant)
    assert smooth(f.function, at) is True
    assert smooth(f.function, f.graph.add(at, HAIR)) is True
    assert smooth(f.function, f.graph.sub(at, HAIR)) is False


@pytest.mark.parametrize(("body", "d", "modulus"), [(*row[:2], row[3]) for row in CONSTANTS])
def test_convexity(written, body, d, modulus):
    f = written(body, d)
    assert convex(f.function, -HAIR) is False
    if modulus is None:
        assert convex(f.function, mpq(0)) is False
        return
    at = f.value(modulus)
    assert convex(f.function, at) is True
    assert convex(f.function, f.graph.add(at, HAIR)) is False


@pytest.mark.parametrize(("body", "d", "infimum"), [(*row[:2], row[4]) for row in CONSTANTS])
def test_infimum(written, body, d, infimum):
    f = written(body, d)
    if infimum is None:
        assert f.function.lower_bound(mpq(-(10**9))) is False
        with pytest.raises(Undecided):
            f.function.floor()
        return
    at = f.value(infimum)
    assert f.function.lower_bound(at) is True
    assert f.function.lower_bound(f.graph.add(at, HAIR)) is False
    assert f.graph.sign(f.graph.sub(f.function.floor(), f.graph.sub(at, HAIR))) == 1


@pytest.mark.parametrize(
    ("body", "d", "point", "slope"),
    [
        ("max(u, 0) + min(u, 0)", 1, "[0]", "[1]"),
        ("if u == 0 then 0 else u", 1, "[0]", "[1]"),
        ("abs(u)*u", 1, "[0]", "[0]"),
        ("abs(u)*u", 1, "[-2]", "[4]"),
        ("huber(u)", 1, "[-1]", "[-1]"),
        ("if u > 0 then u^(3/2) else (-u)^(5/2)", 1, "[-4]", "[-20]"),
        ("norm(x)^3", 2, "[0, 0]", "[0, 0]"),
        ("norm(x)^3", 2, "[3, 4]", "[45, 60]"),
        ("huber(norm(x))", 2, "[0, 0]", "[0, 0]"),
        ("huber(norm(x))", 2, "[3/5, 4/5]", "[3/5, 4/5]"),
        ("huber(norm(x - [1, 1]))", 2, "[4, 5]", "[3/5, 4/5]"),
        ("max(u, v) + min(u, v)", 2, "[1, 1]", "[1, 1]"),
        ("softplus(u - v)", 2, "[1, 1]", "[1/2, -1/2]"),
    ],
)
def test_gradient_at_seams(written, body, d, point, slope):
    f = written(body, d)
    gradient = f.function.gradient()
    assert not any(has_flag(entry, PARTIAL) for entry in gradient)
    at = dict(zip(f.function.inputs, f.value(point), strict=True))
    assert tuple(substitute(f.graph, gradient, at)) == f.value(slope)


def test_piecewise_linear_gradients_have_no_branches(written):
    gradient = written("huber(u - 1) + 2*huber(u + v)", 2).function.gradient()
    assert {node.op for node in dependencies(gradient)} == {"input", "linear", "min", "max"}


@pytest.mark.parametrize(
    ("body", "d", "cause"),
    [
        ("abs(u - 2)", 1, "is not differentiable at x = [2]"),
        ("if u == 1 then 0 else u", 1, "is not differentiable at x = [1]"),
        ("sqrt(abs(u))", 1, "is not differentiable at x = [0]"),
        ("sqrt(u^2 - 2*u + 1)", 1, "is not differentiable at x = [1]"),
        ("norm(x)", 2, "is not differentiable where norm(x - [0, 0]) = 0"),
        ("max(u, v)", 2, "is not differentiable where dot([1, -1], x) = 0"),
        ("max(u, v, w)", 3, "is not differentiable"),
        ("log(u)", 1, "is undefined"),
        ("u/u", 1, "is undefined at x = [0]"),
        ("u^2 + 0/(u^2 - 2)", 1, "is undefined at x = [-1.41421356"),
        ("1/(u*v - 1)", 2, "is undefined"),
    ],
)
def test_gradient_faults(written, body, d, cause):
    function = written(body, d).function
    assert function.gradient().cause.startswith(cause)
    if "undefined" in cause:
        assert isinstance(convex(function, mpq(0)), Fault)
        assert isinstance(function.lower_bound(mpq(0)), Fault)


@pytest.mark.parametrize(
    ("body", "d", "answer"),
    [
        ("u*v + 1", 2, True),
        ("max(u, 0)^2 + min(u, 0)^2", 1, True),
        ("(u + v)^3 - u^3 - v^3 - 3*u*v*(u + v)", 2, True),
        ("u^3", 1, False),
        ("u*v*w", 3, False),
        ("huber(u/1000000)", 1, False),
        ("if u == 7 then 0 else u", 1, False),
        ("logcosh(u) + sin(u + v)", 2, False),
    ],
)
def test_quadratic(written, body, d, answer):
    assert written(body, d).function.quadratic() is answer


@pytest.mark.parametrize(
    ("body", "d", "point"),
    [
        ("u^2 + u*v + v^2 - u", 2, "[2/3, -1/3]"),
        ("huber(u) + 2*huber(u - 5)", 1, "[9/2]"),
        ("min((u - 1)^2, (u + 1)^2 - 1)", 1, "[-1]"),
        ("abs(u - 1) + u^2/4", 1, "[1]"),
        ("logcosh(u - 1) + logcosh(u + 3)", 1, "[-1]"),
        ("softplus(u - 1) + softplus(1 - u)", 1, "[1]"),
        ("u^2 + 3*sin(u)^2", 1, "[0]"),
        ("u^2/2 - logcosh(u)", 1, "[0]"),
        ("u^3*(u - 4)", 1, "[3]"),
        ("u^2/(1 + u^2) + huber(v - 1)", 2, "[0, 1]"),
        ("logcosh(u + v - 3) + logcosh(u - v - 1)", 2, "[2, 1]"),
        ("huber(u + v - 9) + norm(x)^2", 2, "[1/2, 1/2]"),
        ("norm(x - [1, 2])", 2, "[1, 2]"),
        ("huber(norm(x - [3, 4])) + norm(x)^2/2", 2, "[3/5, 4/5]"),
    ],
)
def test_exact_minimisers(written, body, d, point):
    f = written(body, d)
    best = f.value(point)
    assert f.function.minimizer(best) is True
    assert f.function.minimizer((best[0] + HAIR, *best[1:])) is False
    assert f.function.minimiser() == f.function.some_minimiser() == best


@pytest.mark.parametrize(
    ("body", "d"),
    [
        ("logcosh(u - 1) + u^2", 1),
        ("u^2/10 + sin(u)", 1),
        ("u^4 + u^2 + u", 1),
        ("softplus(u) + u^2 + logcosh(v - 1) + 2*logcosh(v)", 2),
        ("softplus(u + v) + softplus(1 - u + 2*v) + norm(x)^2/100", 2),
        ("logcosh(u + v - 9) + logcosh(u - v) + logcosh(u)", 2),
    ],
)
def test_enclosed_minimisers(written, body, d):
    f = written(body, d)
    point = f.function.minimiser()
    assert f.function.minimizer(point) is True
    slopes = substitute(f.graph, f.function.gradient(), dict(zip(f.function.inputs, point, strict=True)))
    for valuation, bits in zip(f.graph.valuations(), (100, 400), strict=False):
        assert all(x.contains(0) and x.rad() < 2.0**-bits for x in valuation.values(slopes))
    floor = f.function.floor()
    assert f.function.lower_bound(floor) is True
    assert f.function.lower_bound(floor + mpq(1, 10**6)) is False
    with pytest.raises(Undecided):
        f.function.some_minimiser()


@pytest.mark.parametrize(
    ("body", "d"),
    [
        ("(u + v - 1)^2", 2),
        ("max(abs(u) - 1, 0)^2", 1),
        ("(u^2 - 2)^2", 1),
        ("1 - cos(u)", 1),
        ("huber(u)", 2),
        ("logcosh(u + v - 1)", 2),
        ("(norm(x) - 1)^2", 2),
    ],
)
def test_many_minimisers(written, body, d):
    with pytest.raises(Undecided):
        written(body, d).function.minimiser()
    point = written(body, d).function
    fresh = Function(point.graph, point.inputs, point.value)
    assert fresh.minimizer(point.some_minimiser()) is True


def test_a_local_minimiser_is_not_a_minimiser(written):
    assert written("min((u - 1)^2, (u + 1)^2 - 1)").function.minimizer((mpq(1),)) is False
    assert written("u^2/10 + cos(u)").function.minimizer((mpq(0),)) is False
    assert written("abs(u - v) + (u - 1)^2 + v^2", 2).function.minimizer((mpq(0), mpq(0))) is False


def test_log_sum_exp(written):
    function = written("log(exp(u) + exp(v) + 2*exp(w))", 3).function
    assert smooth(function, mpq(1, 2)) is convex(function, mpq(0)) is True
    assert smooth(function, mpq(1, 4)) is False


def test_dimension_zero(written):
    function = written("norm(x)^2 + 5", 0).function
    assert function.gradient() == function.minimiser() == ()
    assert smooth(function, mpq(-1)) is convex(function, mpq(9)) is function.minimizer(()) is True
    assert function.floor() == 5


@pytest.mark.parametrize("body", ["huber(u - v)", "v*max(u - v, 0)^2", "logcosh(u*v)", "sqrt(1 + (u - v)^2)"])
def test_parameters(written, body):
    f = written(body, 2)
    x, parameter = f.function.inputs
    template = Function(f.graph, (x,), f.function.value)
    (fixed,) = substitute(f.graph, [f.function.value], {parameter: mpq(2)})
    for position in (0, 2, 3, 5):
        point = {x: mpq(position), parameter: mpq(2)}
        found, wanted = [
            substitute(f.graph, g.gradient(), point)[0] for g in (template, Function(f.graph, (x,), fixed))
        ]
        assert f.graph.sign(f.graph.sub(found, wanted)) == 0
    with pytest.raises(Undecided):
        smooth(template, mpq(1))


def test_many_clients_and_many_dimensions(written):
    clients = written("mean(huber(u - i/100) for i in 0..999)").function
    assert smooth(clients, mpq(1, 5)) is True
    assert clients.minimiser() == (mpq(999, 200),)
    wide = written("sum((x[j] - x[j + 1])^2 for j in 0..48) + norm(x)^2", 50).function
    assert convex(wide, mpq(2)) is smooth(wide, mpq(10)) is True
    assert smooth(wide, mpq(999, 100)) is False


@pytest.mark.parametrize(
    ("body", "enough"),
    [("softplus(-u - v) + softplus(u) + u^2/(1 + u^2)", 3), ("(tanh(u + v) - 1/2)^2 + tanh(u - 2*v)^2", 20)],
)
def test_ridges_whose_extreme_curvature_has_no_formula(written, body, enough):
    function = written(body, 2).function
    assert smooth(function, mpq(enough)) is True


def test_a_guess_at_the_curvature_is_not_trusted(written, monkeypatch):
    monkeypatch.setattr(AnalyticPiece, "likely_floor", lambda self, span: mpq(0))
    assert smooth(written("logcosh(u + v) + logcosh(u - v)", 2).function, mpq(1)) is False
