from pathlib import Path

import pytest
import sympy

from verify.language.load import load, loads

ROOT = Path(__file__).parents[2]
HEAD = "integer n\nindex i < n\nreal x, y, a[i]\nvector u, v\nfunction f[i]\ndraw B ~ subset(n, 1)\n"
x, y, n = sympy.symbols("x y n")


def claim(text):
    return loads(f"{HEAD}claim c: {text}").claims["c"].expr


@pytest.mark.parametrize("text", ["x/x", "0*(1/x)", "sqrt(x)^2", "x - x", "exp(log(x))"])
def test_nothing_cancels(text):
    side = claim(f"{text} <= 1").lhs
    assert side.has(x)
    assert side != x


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("sum(1 for r in 5..n)", 0),
        ("sum(r^2 for r in 0..n)", 5),
        ("prod(r for r in 5..n)", 1),
        ("mean(i for i)", sympy.Rational(1, 2)),
        ("mod(-x, 2) + ceil(x/2) + abs(-x) + sign(-x)", 5),
        ("if x > 1 and n < 1 then 1 else min(x, inf)", 3),
        ("max(x, 1)^(-1) - 1/3", 0),
    ],
)
def test_values_are_the_languages(text, value):
    assert claim(f"({text}) == y").lhs.subs({n: 2, x: 3}).doit() == value


def test_guards_keep_their_order():
    first, second = claim("y > 0 and x/y < 1").args
    assert first == (y > 0)
    assert second.has(x)
    assert claim("x/y < 1 and y > 0").args == (second, first)


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("smooth(f[i], x) and not quadratic(f[i])", "smooth(f[i], x)"),
        ("all(norm(grad(f[0], w)) <= dot(u, v) for vector w)", "grad(f[0], w)"),
        ("E(sum(a[i] for i in B)) <= x", "E(sum("),
        ("if 0 in B then top(u, 1)[0] > 0 else [x, y] == 0", "member(0, B)"),
        ("min(a[i] for i) <= O(x)", "least(Lambda(i, a[i])"),
    ],
)
def test_other_operations_are_named(text, part):
    assert part in str(claim(text))


@pytest.mark.parametrize("path", sorted((ROOT / "statements").rglob("*.thm")), ids=lambda path: path.stem)
def test_bundled_statements_convert(path):
    statement = load(path)
    rules = [rule for group in statement.rules.values() for rule in group]
    for part in (*statement.hypotheses.values(), *statement.claims.values(), *rules):
        assert isinstance(part.expr, sympy.logic.boolalg.Boolean)
    assert all(rule.name in str(rule.expr) for rule in rules)
