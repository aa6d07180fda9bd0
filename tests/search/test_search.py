"""What the corner cases cover, and what the search can discover."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES

import verify
from verify.check.chain import Chain
from verify.check.survey import PARTS, merged, survey
from verify.effort import Effort
from verify.engines.trace import Tracer
from verify.engines.vectorised.estimate import Estimator
from verify.graph.builder import Graph
from verify.graph.floats import Floats
from verify.instance.judge import judge
from verify.language import text
from verify.language.rules import Rule
from verify.language.tree import Expr
from verify.options import Options
from verify.rationals import readable_within
from verify.search.landscape import Landscape, ratio
from verify.search.rounding import exact_point
from verify.search.shapes import FAMILIES, NOISES
from verify.search.structure import Structure

SHARED = {"S = N", "d = 0", "sigma = 0", "eta_g = 1", "x0 at the optimum", "`smoothness` is tight"}
SHARED |= {f"{size} at its least" for size in "NSKT"}


def without_lemmas(target):
    """A theorem's text leaves them out."""
    return verify.parse(str(verify.load(target)))


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("convex", {"mu = 0", "mu = beta", "h = 1/(81*beta)", "mu*h = S/(15*N)", "`convexity` is tight"}),
        ("nonconvex", {"h = (S/N)^(2/3)/(24*beta)", "`floor` is tight"}),
    ],
)
def test_corner_cases_of_scaffold(name, features):
    statement = verify.load(f"scaffold/{name}").statement.focused("bound")
    cases = merged([survey(statement, 105, 0, part, Effort(10**8)) for part in range(PARTS)]).cases.values()
    assert len(cases) >= 200
    assert {case.verdict for case in cases} == {"proved"}
    assert {feature for case in cases for feature in case.features} >= SHARED | features
    assert {case.family for case in cases} == {*FAMILIES, None}
    assert {case.noise for case in cases} == set(NOISES)


@pytest.mark.parametrize("path", sorted((CASES / "false").glob("*.thm")), ids=lambda path: path.stem)
def test_false_claims_are_refuted_and_their_witnesses_replay(path):
    result = verify.load(path).check("bound")["bound"]
    assert result.verdict == "refuted"
    assert result.lhs[0] > result.rhs[1]
    assert "use " not in result.witness
    replayed = verify.parse(result.witness).check()["bound"]
    assert (replayed.verdict, replayed.search, replayed.corners) == ("refuted", None, ())
    if path.stem in ("no_lag_term", "cold_start"):
        assert result.confirmed
        assert result.method == "corner case"


@pytest.mark.parametrize(
    ("name", "least"),
    [(CASES / "gradient_descent.thm", 0.99), ("catalogue/saga", 0.9), ("scaffold/convex", 0.1)],
)
def test_true_claims_with_no_lemmas_stay_open_with_a_high_ratio(name, least):
    result = without_lemmas(name).check("bound", effort=0.1)["bound"]
    assert result.verdict == "open"
    assert least <= result.ratio <= 1
    assert verify.parse(result.best.source).check()["bound"].verdict == "proved"


@pytest.mark.parametrize(
    "source",
    [
        # An equation among vectors.
        "integer n\nindex i < n\nvector h[i]\nassume a: n > 2 and sum(h[i] for i) == 0\n"
        "let X[0] = 0*h[0]\nlet X[i+1] = X[i] + h[i]\nclaim c: norm(X[2]) <= norm(h[0])",
        # A constant that is tied to the functions, and a condition on all points.
        "integer n\nindex i < n\nreal L, z\nvector y\nfunction f[i]\nlet F(x) = mean(f[i](x) for i)\n"
        "assume a: n > 0 and smooth(f[i], L) and z >= 0\n"
        "assume b: all(mean(norm(grad(f[i], x) - grad(F, x))^2 for i) <= z^2 for vector x)\n"
        "claim c: norm(grad(f[0], y) - grad(F, y))^2 <= 2*z^2",
        # Skewed noise.
        "real s\nassume a: s > 0\ndraw G ~ oracle(1, s^2)\nclaim c: E(sign(G)) >= -1/2",
        # A size that must be even, and a step cap that is quadratic in the step.
        "integer T\nreal g, L\nassume a: T > 0 and mod(T, 2) == 0 and L > 0 and g > 0 and g*L + (g*L)^2 <= 6\n"
        "let X[0] = 1\nlet X[t+1] = (1 - g*L)*X[t]\ndraw Z ~ coin(1/2)\nclaim c: E(Z*X[T]) < 1/2",
        # Far more paths than can be listed, which keep meeting.
        "integer T\nindex t < T\nreal p\nassume a: T > 0 and 0 <= p <= 1\ndraw Z[t] ~ coin(p)\n"
        "let X[0] = 0\nlet X[t+1] = max(X[t] + 2*Z[t] - 1, 0)\nclaim c: E(X[T])*(1 - p) <= 4",
        # Every path, not the mean.
        "integer T\nindex t < T\nreal s\nassume a: T > 0 and s >= 0\ndraw G[t] ~ oracle(0, s^2)\n"
        "let X[0] = 0\nlet X[t+1] = X[t] + G[t]\nclaim c: X[t]^2 <= 9*t*s^2",
    ],
)
def test_what_the_search_can_discover(source):
    assert verify.parse(source).check()["c"].verdict == "refuted"


def test_an_undefined_corner_of_a_run():
    result = (
        verify.load(CASES / "sgd.thm")
        .extend("assume constants: mu >= 0 and L > 0")
        .check(effort=0.05)["bound"]
    )
    assert result.verdict == "undefined"
    assert verify.parse(result.witness).evaluate("mu") == 0


@settings(max_examples=20)
@given(
    st.sampled_from(FAMILIES),
    st.sampled_from(NOISES),
    st.sampled_from(["convex", "nonconvex"]),
    st.integers(0, 999),
)
def test_floats_agree_with_the_certified_ratio_and_points_are_admissible(family, noise, name, seed):
    random = np.random.default_rng(seed)
    offsets = tuple((size, int(random.integers(0, 2)) + (size == "d")) for size in "dNSKT")
    statement = verify.load(f"scaffold/{name}").statement.focused("bound")
    landscape = Landscape(statement, Structure(offsets, family, noise), Effort(10**8))
    z = random.uniform(-0.7, 0.7, (64, len(landscape.variables)))
    scores = landscape.scores(z)
    values = exact_point(landscape.space, z[np.argmax(scores)], 1e-9)
    judgement = judge(landscape.template.instance(values), Effort(10**8))
    assert judgement.verdict != "refuted"
    if judgement.verdict == "proved":
        assert judgement.ratio == pytest.approx(ratio(scores.max()), rel=1e-4)
    else:
        assert family not in ("quadratic", "rotated quadratic"), judgement.reason


@pytest.mark.parametrize(
    ("x", "radius", "expected"),
    [
        (0.334, 0.01, "1/3"),
        (-1.02e-4, 5e-5, "-1/10000"),
        (97.0, 10, "100"),
        (0.3, 0.4, "0"),
        (3.14159, 2e-3, "22/7"),
    ],
)
def test_readable_within(x, radius, expected):
    assert readable_within(x, radius) == Fraction(expected)


def test_probe():
    theorem = verify.parse("""
        real L, step, unused
        assume positive: L > 0 and step > 0
        assume cap: step <= 1/(4*L)
        assume spare: unused >= 0
        claim c: step*L <= 1/2
    """)
    rows = {probe.subject: probe for probe in theorem.probe().probes}
    assert (rows["cap"].verdict, rows["spare"].verdict) == ("refuted", "proved")
    assert verify.parse(rows["cap"].evidence.source).check()["c"].verdict == "refuted"
    assert 1.8 < rows["cap: step <= 1/(«4»*L)"].breaks_at < 2
    assert 0.225 < rows["c: step*L <= «1/2»"].breaks_at < 0.25


def test_rows_of_a_probe_never_share_the_result_of_a_task():
    # Each chain is made in the memory that the last one left, as the rows of a probe are.
    statements = [verify.parse(f"real x\nclaim c: x^2 >= {n}").statement for n in range(20)]
    keys = {next(Chain(statement, Options()).alone("c"))[0].key for statement in statements}
    assert len(keys) == 20


def test_probing_a_constant_by_search():
    theorem = verify.parse("real s\ndraw G ~ oracle(0, s^2)\nclaim c: E(abs(G))^2 <= 3*s^2")
    checked = theorem.probe(effort=0.3)
    (row,) = checked.probes
    assert checked["c"].verdict == "open"
    assert 0.95 < row.breaks_at < 1


def test_probing_a_constant_of_a_proved_claim_about_a_run():
    theorem = verify.parse("real s\ndraw G ~ oracle(0, s^2)\nclaim c: E(G^2) <= 3*s^2")
    checked = theorem.probe(effort=0.3)
    (row,) = checked.probes
    assert (checked["c"].verdict, row.verdict) == ("proved", "refuted")
    assert 0.95 < row.breaks_at < 1


@settings(max_examples=10)
@given(st.integers(1, 4), st.fractions(0, 1, max_denominator=9))
def test_merged_estimates_agree_with_the_simulator(horizon, chance):
    theorem = verify.parse(f"""
        real p
        index i < 3
        draw B[t] ~ subset(3, 2)
        draw Z[t] ~ coin(if X[t] > 1 then p/2 else p)
        draw J ~ uniform(2)
        let X[0] = J
        let X[t+1] = max(X[t] + (if 0 in B[t] then Z[t] else -1/3), 0)
        claim c: E(X[{horizon}]^2) + E(X[{horizon // 2}]) <= 0
    """)
    graph, side = Graph(Effort(10**7)), theorem.statement.claims["c"].tree.args[0]
    value = Tracer(theorem.statement.fixed([Rule("p", (), Expr("input", name="p"))]), graph).trace(side, {})
    engine = Estimator(graph.effort, max_paths=0)
    (estimate,) = Floats({graph.input("p"): np.array([0.5, float(chance)])}, engine).values([value])
    assert estimate[1] == pytest.approx(float(theorem.fix(p=chance).simulate(text.formula(side))))


def test_noise_is_not_made_up_without_a_dimension():
    result = verify.parse("draw G ~ oracle([1, 2], 1)\nclaim c: E(norm(G)^2) <= 100").check(effort=0.05)["c"]
    assert result.verdict == "open"
    assert "needs a dimension" in result.reason


def test_a_witness_keeps_the_left_side_of_its_noise():
    source = "draw G[_t+1] ~ oracle(0, 1)\ndraw G[0] ~ oracle(0, 2)\nclaim c: E(G[0]^2) <= 1"
    assert verify.parse(source).check(effort=0.05)["c"].verdict == "refuted"


def test_a_refuted_instance_too_deep_to_read_back():
    base = verify.parse("index i < 120\nreal a[i]\nlet a[i] = 0\nclaim c: sum(a[i] for i) <= 5")
    assert base.extend("\n".join(f"let a[{n}] = 1" for n in range(110))).check()["c"].verdict == "refuted"


def test_probing_constants_that_are_sizes_or_past_floats():
    theorem = verify.parse("""
        integer n
        let M = 2*n
        draw Z ~ coin(1/2)
        assume h: n >= 1
        claim c: E(sum(Z for k in 1..M)) <= n + 1e-200
    """)
    _, row = theorem.probe(effort=0.3).probes
    assert (row.value, row.verdict) == (2, "refuted")
