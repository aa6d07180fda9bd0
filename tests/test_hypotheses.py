"""A proved claim comes with an instance that meets its hypotheses, and contradictory ones are vacuous."""

import pytest
from support import command, results

import verify
from verify.check.hypotheses import _denials
from verify.language import text
from verify.language.load import loads

SYMBOLS = """
integer n, k, T
index i < n, t < T
real a, b, L, mu, G, p[i]
vector x, y, x_star, v[i]
function f, g[i]
"""
RUN = "let T = 2\nlet X[0] = x\nlet X[t+1] = X[t] - grad(f, X[t])\n"
CLASS = "smooth(f, 1) and convex(f, 0) and minimizer(x_star, f)"


def checked(hypothesis, claim="a^2 >= 0", lines=""):
    return verify.parse(f"{SYMBOLS}{lines}assume h: {hypothesis}\nclaim c: {claim}").check(effort=0.1)["c"]


@pytest.mark.parametrize(
    "hypothesis",
    [
        "0 < 3*k < 3",
        "a*b > 1 and a^2 + b^2 < 2",
        "n >= 1 and p[i] >= 2/n and sum(p[i] for i) == 1",
        "n >= 1 and p[i] > 0 and p[i] < 0",
        "n >= 2 and p[i] == i and p[i] <= 1/2",
        "n >= 1 and norm(v[i]) <= 1 and norm(mean(v[i] for i)) > 1",
        "norm(x) <= 1 and norm(y) <= 1 and dot(x, y) > 1",
        "d == 0 and x != y",
        "0 < L < mu and smooth(f, L) and convex(f, mu) and x != y",
        "d >= 1 and smooth(f, L) and L < 0",
        "minimizer(x_star, f) and f(x) < f(x_star)",
        "lower_bound(1, f) and f(x) <= 0",
        "smooth(f, L) and convex(f, 1) and minimizer(x, f) and minimizer(y, f) and x != y",
        "smooth(f, 1) and norm(grad(f, x) - grad(f, y)) > 2*norm(x - y)",
        "n >= 1 and d >= 1 and smooth(g[i], 1) and convex(g[i], 2)",
        "all(f(z) >= 1 for vector z) and all(f(z) <= 0 for vector z)",
        "d >= 1 and all(norm(z) <= G for vector z)",
        "a > 0 and all(e > 0 implies a <= e for real e)",
    ],
)
def test_contradictions(hypothesis):
    result = checked(hypothesis)
    assert (result.verdict, result.used, result.satisfiable) == ("vacuous", ("h",), None)


def test_a_strongly_convex_function_has_no_bounded_gradient():
    source = """real a, L, mu, G
function f
assume h: d >= 1 and mu > 0 and smooth(f, L) and convex(f, mu) and all(norm(grad(f, z))^2 <= G^2 for vector z)
claim c: a^2 >= 0"""
    assert verify.parse(source).check()["c"].verdict == "vacuous"


def test_an_equation_of_vectors_is_not_denied_by_an_order():
    theorem = verify.parse(f"{SYMBOLS}assume h: x == y and a <= 1\nclaim c: a^2 >= 0")
    denials = [text.statement(denial) for _, denial in _denials(theorem.statement)]
    assert [text.formula(loads(source).claims["c"].tree) for source in denials] == ["a > 1"]


def test_a_mean_is_no_more_convex_than_its_terms_are_smooth():
    lines = "let n = 2\nlet F(z) = mean(g[i](z) for i)\n"
    assert checked("d > 0 and smooth(g[i], 1) and convex(F, 2)", lines=lines).verdict == "vacuous"


def test_a_contradiction_about_a_run():
    lines = RUN + f"assume class: {CLASS}\nassume spare: b > 0\n"
    result = checked("f(X[T]) >= f(x) + 1", "f(X[T]) - f(x_star) <= norm(x - x_star)^2", lines)
    assert (result.verdict, result.used) == ("vacuous", ("class", "h"))


@pytest.mark.parametrize(
    "hypothesis",
    [
        "a^2 == 2",
        "k^2 == 49 and k < 0",
        "n >= 3 and p[i] > 0 and sum(p[i] for i) == 1",
        "0 < L < mu and smooth(f, L) and convex(f, mu)",
        "mu > 0 and smooth(f, L) and convex(f, mu) and all(norm(grad(f, z)) <= G for vector z)",
        f"{CLASS} and f(x) >= f(x_star) + 1",
    ],
)
def test_a_proved_claim_has_an_instance(hypothesis):
    result = checked(hypothesis)
    assert (result.verdict, result.satisfiable) == ("proved", True)
    assert verify.parse(result.example.source).check()["c"].reason.startswith("every hypothesis holds")


def test_without_an_instance_the_verdict_line_says_so(tmp_path):
    source = "real a\nassume h: exp(a) == 3*a + sin(a)\nclaim c: a^2 >= 0"
    (result,) = results(command("check", "-", "--json", "--effort", "0.1", cwd=tmp_path, stdin=source))
    assert (result["verdict"], result["satisfiable"], result["example"]) == ("proved", None, None)
    assert "no instance that meets the hypotheses was found" in result["reason"]


ORACLE = "vector x\nreal s\nfunction f\nassume h: smooth(f, 1)\n"


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        ("draw G ~ oracle(x, s)", "undefined"),
        ("draw G ~ oracle(x, s)\nlet s = -1", "undefined"),
        ("draw G ~ oracle(x, s)\nlet s = -1\nlet x = [1]\nlet f(y) = 0\nnoise G = {[0]: 1}", "undefined"),
        ("draw G ~ oracle(x, s)\nlet d = 0", "undefined"),
        ("draw G ~ oracle(x, s)\nassume small: E(norm(G - x)^2) <= 1", "undefined"),
        ("draw Z ~ coin(1/2)\ndraw G ~ oracle(x, s - Z)\nassume sign: s >= 1/2", "undefined"),
        ("draw G ~ oracle(x, s)\nassume sign: s >= 0", "proved"),
        ("draw G ~ oracle(x, f(x))\nassume sign: lower_bound(0, f) and s >= f(x)", "proved"),
    ],
)
def test_a_variance_that_may_be_negative(lines, verdict):
    theorem = verify.parse(f"{ORACLE}{lines}\nclaim c: E(norm(G - x)^2) <= s + 0*f(x)")
    assert theorem.check(effort=0.02)["c"].verdict == verdict


def test_a_draw_that_nothing_reads_may_have_any_variance():
    assert (
        verify.parse("let d = 1\ndraw G ~ oracle([1], -1)\nclaim c: 1 < 2").check()["c"].verdict == "proved"
    )


def test_the_simulator_has_no_oracle_with_a_negative_variance():
    theorem = verify.parse("draw G ~ oracle(1, -1)\nnoise G = {0: 1}")
    for evaluate in (theorem.simulate, theorem.evaluate):
        with pytest.raises(ArithmeticError, match="negative variance"):
            evaluate("E(G)")
