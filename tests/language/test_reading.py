"""What files mean: spellings, `use`, and the order of draws."""

import pytest
from support import CASES, ROOT, judged, statement

from verify.language import text
from verify.language.load import load, loads

FILES = sorted(
    {*CASES.rglob("*.thm"), *(ROOT / "statements").rglob("*.thm")} - {CASES / "faults" / "trailing_comma.thm"}
)
SYMBOLS = "real mu, eta_l, x, lambda, x0\nvector u, v\nindex i < 2\nfunction f, g[i]\n"


def claim(formula):
    return loads(f"{SYMBOLS}claim c: {formula}").claims["c"].tree


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("μ·η_l ≤ x² − 1", "mu*eta_l <= x^2 - 1"),
        ("µ × λ ≥ x**2", "mu*lambda >= x^2"),
        ("x = 0.5", "x == 5e-1"),
        ("x₀ ≠ x⁻¹", "x0 != x^(-1)"),
        ("‖u − v‖² ⩽ ⟨u, v⟩", "norm(u - v)^2 <= dot(u, v)"),
        ("x\u00a0<\t1\n\t+ mu  # why\n\n  + 2", "x < 1 + mu + 2"),
        (
            "‖∇f(u) − ∇g[i](v)‖² ≦ |x|·|μ − |x| |",
            "norm(grad(f, u) - grad(g[i], v))^2 <= abs(x)*abs(mu - abs(x))",
        ),
        ("||u|| < ∣x∣", "norm(u) < abs(x)"),
        ("𝔼[𝑥] < 𝔼(𝜇) + E[𝜂_𝑙]", "E(x) < E(mu) + E(eta_l)"),
        ("min(x, ∞) < 1", "min(x, inf) < 1"),
        ("-x^2 < 2^-x", "-(x^2) < 2^(-x)"),
        ("x/2*mu < 2^3^x", "(x/2)*mu < 2^(3^x)"),
        (
            "not x < 1 and mu < 1 or x > 2 implies x > 3",
            "(((not (x < 1)) and mu < 1) or x > 2) implies x > 3",
        ),
    ],
)
def test_spellings(typed, plain):
    assert claim(typed) == claim(plain)


def test_byte_order_mark_and_windows_line_ends(tmp_path):
    source = (CASES / "sgd.thm").read_text()
    (tmp_path / "thé orème.thm").write_bytes(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    assert text.statement(load(tmp_path / "thé orème.thm")) == text.statement(loads(source))


@pytest.mark.parametrize("quoted", ["“A b”", "”A b”", "„A b“", "‘A b’"])
def test_smart_quotes(quoted):
    assert loads(f"title {quoted}").title == "A b"


def test_a_function_may_call_itself_behind_any_if():
    assert judged("let g(n) = 1 + (if n > 0 then g(n - 1) else 0)\nclaim c: g(3) == 4").verdict == "proved"


def test_every_name_but_d_is_the_users():
    source = """
        real S, N, I, E, Q, noise, given, index, min, inf
        draw Z ~ coin(1/2)
        let S = 1
        let E = 4
        let min = 3
        claim floor: E*E(Z) + min(min, S) == 3
    """
    assert judged(source).verdict == "proved"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_printing_reads_back_the_same(path):
    original = load(path)
    again = loads(text.statement(original))
    assert text.statement(again) == text.statement(original)
    assert text.order(again.timeline.run) == text.order(original.timeline.run)
    for name, rules in original.rules.items():
        assert {rule.body for rule in again.rules[name]} == {rule.body for rule in rules}


def test_a_replacement_stands_in_the_place_of_the_original():
    variant = statement('use "scaffold/convex"\nassume smoothness: smooth(f[i], 2*beta)\ndrop step')
    original = statement('use "scaffold/convex"')
    assert list(variant.hypotheses) == [name for name in original.hypotheses if name != "step"]
    assert text.assertion(variant.hypotheses["smoothness"].tree) == "smooth(f[i], 2*beta)"


def test_a_replacement_may_call_its_indices_anything():
    variant = statement(
        'use "scaffold/convex"\nlet Y[a,b+1,j] = Y[a,b,j] - eta_l*(G[a,b,j] + mean(C[a,i] - C[a,j] for i))'
    )
    assert variant.timeline.loops == {"r", "k"}
    assert "Y[r,k,i] - eta_l*(G[r,k,i] + mean(C[r,i_] - C[r,i] for i_ in 0..N - 1))" in text.statement(
        variant
    )


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("let a[i,j] = 1", "let a[1,j] = 2", [[1, 1, 1], [2, 2, 2], [1, 1, 1]]),
        ("let a[0,j] = 1\nlet a[i+1,0] = 3", "let a[i,j] = 2", [[2, 2, 2]] * 3),
        ("let a[i,0] = 1\nlet a[i+1,j+1] = 3", "let a[0,j] = j + 5", [[5, 6, 7], [1, 3, 3], [1, 3, 3]]),
        ("let a[i,j] = i", "let a[i+2,j+1] = i + j + 7", [[0, 0, 0], [1, 1, 1], [2, 7, 8]]),
    ],
)
def test_a_later_file_wins_where_rules_overlap(tmp_path, first, second, expected):
    (tmp_path / "base.thm").write_text(first)
    wanted = " and ".join(f"a[{i},{j}] == {expected[i][j]}" for i in range(3) for j in range(3))
    (tmp_path / "top.thm").write_text(f'use "base"\n{second}\nclaim c: {wanted}')
    assert judged(text.statement(load(tmp_path / "top.thm"))).verdict == "proved"


def test_an_overriding_function_keeps_its_own_names(tmp_path):
    (tmp_path / "base.thm").write_text("let x = 10\nlet g[i](x) = x")
    (tmp_path / "top.thm").write_text(
        'use "base"\nlet g[0](y) = y + x\nclaim c: g[0](1) == 11 and g[1](1) == 1'
    )
    assert judged(text.statement(load(tmp_path / "top.thm"))).verdict == "proved"


def test_expectations_are_not_passed_on_and_settings_void_them():
    assert load(CASES / "false" / "any_step.thm").expected == {"bound": "refuted"}
    assert load(CASES / "false" / "any_step.thm", settings=["N=2"]).expected == {}
    assert loads(f'use "{(CASES / "false" / "any_step").as_posix()}"').expected == {}


@pytest.mark.parametrize(
    ("source", "order"),
    [
        ('use "scaffold/nonconvex"', "for each k: U[k,i], then for each r (for each k: G[r,k,i], then B[r])"),
        (
            'use "scaffold/convex"\ndraw G[r,k,i] ~ oracle(if i in B[r] then x0 else 0, 1)',
            "for each r (B[r], then for each k: G[r,k,i])",
        ),
        (
            "draw R ~ uniform(3)\ndraw A[t] ~ coin(1/2)\ndraw Z ~ coin(1/2)\nlet X[0] = Z\nlet X[t+1] = X[t] + A[t]",
            "Z, then for each t: A[t], then R",
        ),
        (
            "draw G[k,r] ~ coin(1/2)\nlet Y[0,r] = X[r]\nlet Y[k+1,r] = Y[k,r] + G[k,r]\n"
            "let X[0] = 0\nlet X[r+1] = Y[2,r]",
            "for each r: for each k: G[k,r]",
        ),
        (
            'use "scaffold/convex"\nlet A[0,k,i] = x0\nlet A[r+1,k,i] = if i in B[r] then Y[r,k,i] else A[r,k,i]\n'
            "let Z[r,0] = 0\nlet Z[r,k+1] = Z[r,k] + sum(i for i in B[r])",
            "for each r (for each k: G[r,k,i], then B[r])",
        ),
        (
            "let X[0] = 1\ndraw G[t] ~ oracle(X[t], 1)\nlet M[0] = G[0]\nlet M[t+1] = M[t]/2 + G[t+1]\n"
            "let X[t+1] = X[t] - M[t]/4",
            "for each t: G[t]",
        ),
        ("draw A[t] ~ coin(1/2)\nlet X[t] = if t == 0 then 0 else X[t-1] + A[t]", "for each t: A[t]"),
    ],
)
def test_order_of_draws(source, order):
    assert text.order(loads(source).timeline.run) == order


def test_a_written_out_vector_fixes_the_dimension():
    assert judged("vector x\nlet x = [3, 4]\nclaim c: norm(x) == 5 and d == 2").verdict == "proved"
