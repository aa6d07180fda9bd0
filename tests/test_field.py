"""Sets, operators, subgradients, networks and general noise, from a file to its verdict and its report."""

from inspect import cleandoc

import pytest
import sympy
from support import CASES, command, proof, statement

import verify
from verify.language import text
from verify.language.load import load, loads

FIELD = CASES / "field"
THEOREMS, FALSE = (sorted((FIELD / folder).glob("*.thm")) for folder in ("theorems", "false"))


@pytest.mark.parametrize("path", THEOREMS, ids=lambda path: path.stem)
def test_a_theorem_is_proved(path):
    result = proof(load(path), "bound")
    assert result.verdict == "proved", result.gap


@pytest.mark.parametrize(
    "source",
    [
        """operator A
        vector x, b
        real s
        assume h: linear(A)
        claim c: A(x - s*b) == A(x) - s*A(b)""",
        """integer T
        index t < T
        vector g[t]
        let S[0] = 1
        let S[t+1] = S[t] + norm(g[t])^2
        claim c: S[t] > 0""",
    ],
)
def test_a_lemma_is_proved(source):
    assert proof(statement(cleandoc(source)), "c").verdict == "proved"


@pytest.mark.parametrize("path", FALSE, ids=lambda path: path.stem)
def test_a_false_variant_is_refuted_and_its_witness_replays(path):
    result = verify.load(path).check("bound", effort=0.3)["bound"]
    assert result.verdict == "refuted"
    assert verify.parse(result.evidence.source).check()["bound"].verdict == "refuted"


@pytest.mark.parametrize("path", THEOREMS, ids=lambda path: path.stem)
def test_a_statement_is_printed_as_it_is_read_and_has_a_sympy_form(path):
    theorem = verify.load(path)
    printed = text.statement(theorem.statement)
    assert text.statement(loads(printed)) == printed
    for name in (*theorem.statement.hypotheses, *theorem.statement.claims):
        assert isinstance(theorem.sympy(name), sympy.Basic)


def test_a_square_of_noise_against_a_vector_is_no_weighted_square():
    source = """integer T
        index t < T
        vector x0
        draw Z[t] ~ normal(0*x0, 1)
        let X[0] = x0
        let X[t+1] = X[t] + Z[t]
        claim c: E(dot(Z[t], X[t])^2 given t+1) == norm(X[t])^2"""
    assert proof(statement(cleandoc(source)), "c").verdict == "open"


def test_a_linear_run_of_free_vectors_has_a_worst_case():
    source = "vector x0\nlet X[0] = x0\nlet X[t+1] = X[t]/2\nclaim c: norm(X[2])^2 <= norm(x0)^2/8"
    assert verify.parse(source).check()["c"].worst == pytest.approx((1 / 2, 1 / 2), rel=1e-5)


def test_the_search_raises_a_lower_end_that_the_fitting_leaves_short():
    result = verify.load(FIELD / "gaussian_steps.thm").check()["bound"]
    assert result.worst == pytest.approx((4 / 5, 4 / 5), rel=1e-5)
    assert result.shortfall is None


def test_show_reads_the_nouns_back(tmp_path):
    done = command("show", FIELD / "theorems" / "frank_wolfe.thm", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "convex" in done.stdout and "lmo(C" in done.stdout


@pytest.mark.parametrize(
    "source",
    [
        "let prox(v) = v/2\nclaim c: prox(4) == 2",
        "let project(a, b) = a*b\nclaim c: project(2, 3) == 6",
        "real set, operator, choose\nlet set = 1\nlet operator = 2\nlet choose = 3\nclaim c: set + operator == choose",
        "let near(a) = a + 1\nlet normal = 2\nclaim c: near(normal) == 3",
        "let ball[t] = t\nlet simplex = 2\nlet Pr(p) = p\nclaim c: ball[simplex] == Pr(2)",
        "let argmin(a) = a\nlet entrywise(a) = 2*a\nclaim c: argmin(2) == entrywise(1)",
    ],
)
def test_a_name_of_the_user_wins(source):
    assert verify.parse(source).check()["c"].verdict == "proved"


@pytest.mark.parametrize(
    "source",
    [
        # With d = 0, a half-space is one point.
        """real a
        vector c
        let C = if a > 0 then ball(c, 1) else halfspace(c, 1)
        assume h: diameter(C, 5)
        claim c: a > 0""",
        # With f = |x| and x = 0, the choice may lean on G.
        """function f
        vector x
        assume h: convex(f, 0) and lipschitz(f, 1)
        draw G ~ oracle(0*x, 1)
        let F(z) = f(z) + dot(G, z)
        claim c: E(dot(G, subgrad(F, x))) >= 0""",
    ],
)
def test_what_is_false_is_not_proved(source):
    assert verify.parse(cleandoc(source)).check(effort=0.05)["c"].verdict != "proved"
