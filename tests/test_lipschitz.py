"""`lipschitz(f, G)` on every route."""

import pytest
from support import judged, statement

import verify
from verify.effort import Effort
from verify.kernel.certificate import replay
from verify.language import text
from verify.language.symbolic import as_sympy
from verify.report import latex
from verify.worstcase import analyse

HUBER = "let huber(t) = if abs(t) <= 1 then t^2/2 else abs(t) - 1/2\n"
# The function, its dimension, and its least constant if it has one.
CONSTANTS = [
    ("7", 1, "0"),
    ("1 - 3*x[0]", 1, "3"),
    ("x[0] + x[1]", 2, "sqrt(2)"),
    ("abs(x[0])", 1, "1"),
    ("max(x[0], -2*x[0])", 1, "2"),
    ("abs(x[0]) + abs(x[1])", 2, "sqrt(2)"),
    ("huber(2*x[0] - 1)", 1, "2"),
    ("huber(x[0]) + x[0]/2", 1, "3/2"),
    ("huber(x[0] + 2*x[1])", 2, "sqrt(5)"),
    ("huber(norm(x))", 3, "1"),
    ("norm(x - [1, 2])", 2, "1"),
    ("log(cosh(x[0]))", 1, "1"),
    ("log(cosh(x[0] - x[1]))", 2, "sqrt(2)"),
    ("log(1 + exp(x[0]))", 1, "1"),
    ("sqrt(1 + x[0]^2)", 1, "1"),
    ("sin(3*x[0])", 1, "3"),
    ("max(x[0], x[1])", 2, "1"),
    ("x[0]^2/1000000", 1, None),
    ("x[0]*x[1]", 2, None),
    ("exp(x[0])", 1, None),
    ("sign(x[0])", 1, None),
    ("if x[0] == 0 then 1 else 0", 1, None),
    ("sqrt(abs(x[0]))", 1, None),
    ("sign(x[0] + x[1])", 2, None),
]
STEP = """
    real gamma
    function f
    vector x0
    let gamma = 1/2
    assume f_class: smooth(f, 1) and convex(f, 0)
    assume slope: lipschitz(f, 3)
    let x1 = x0 - gamma*grad(f, x0)
"""


def verdict(body, d, bound):
    return judged(
        f"{HUBER}function f\nlet d = {d}\nlet f(x) = {body}\nclaim c: lipschitz(f, {bound})"
    ).verdict


def checked(source, **options):
    return verify.parse(text.statement(statement(source))).check(**options)["c"]


@pytest.mark.parametrize(("body", "d", "least"), CONSTANTS)
def test_the_constant_is_decided_at_its_boundary(body, d, least):
    if least is None:
        assert verdict(body, d, 10**9) == "refuted"
    else:
        assert verdict(body, d, least) == "proved"
        assert verdict(body, d, f"{least} - 1e-12") == "refuted"


def test_edge_cases():
    assert verdict("5", 0, -1) == "proved"
    assert verdict("0*log(x[0])", 1, 1) == verdict("x[0]", 1, "1/0") == "undefined"
    assert verdict("floor(x[0])", 1, 1) != "proved"
    assert verdict("interpolant(x, 0, 1, [0], [0], 0, [1], [1], 1/2)", 1, "1/2") != "proved"


def test_the_worst_case_bounds_the_gradient():
    case = analyse(statement(STEP + "    claim c: f(x0) - f(x1) <= 5"), Effort(10**7))
    assert case.verdict == "proved"
    assert float(case.worst[1]) == pytest.approx(9 / 10, rel=1e-5)
    assert "holds for every function" in replay(case.certificate).sentence


def test_the_worst_case_bounds_a_subgradient_where_there_may_be_no_gradient():
    source = """
        function f
        vector x0, x_star
        assume f_class: convex(f, 0) and minimizer(x_star, f)
        assume slope: lipschitz(f, 1)
        assume near: norm(x0 - x_star)^2 <= 4
        claim c: f(x0) - f(x_star) <= 4
    """
    assert analyse(statement(source), Effort(10**7)).worst == pytest.approx((1 / 2, 1 / 2), rel=1e-5)


@pytest.mark.parametrize("claim", ["f(x0) - f(x1) <= 4", "norm(x1 - x0)^2 <= 2"])
def test_a_bound_that_is_too_small_is_refuted(claim):
    assert checked(STEP + f"    claim c: {claim}").verdict == "refuted"


def test_the_search_keeps_to_the_class_and_reaches_its_edge():
    source = """
        real G
        function f
        vector x0, x_star
        assume f_class: G > 0 and lipschitz(f, G) and convex(f, 0) and minimizer(x_star, f)
        claim c: f(x0) - f(x_star) <= 0.9*G*norm(x0 - x_star)
    """
    assert checked(source).verdict == "refuted"


def test_it_does_not_make_a_function_differentiable():
    source = "function f\nvector x\nassume h: lipschitz(f, 1)\nclaim c: norm(grad(f, x)) >= 0"
    assert checked(source, effort=0.05).verdict != "proved"


def test_it_prints():
    tree = statement("real G\nfunction f\nclaim c: lipschitz(f, G)").claims["c"].tree
    assert text.formula(tree) == str(as_sympy(tree)) == "lipschitz(f, G)"
    assert latex.formula(tree) == r"f\text{ is }G\text{-Lipschitz}"


def test_a_name_of_the_users_own_wins():
    assert judged("let lipschitz(a, b) = a + b\nclaim c: lipschitz(1, 2) == 3").verdict == "proved"
    assert judged("real lipschitz\nlet lipschitz = 2\nclaim c: lipschitz > 1").verdict == "proved"
