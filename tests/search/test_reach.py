"""The regimes that the search reaches with no hint, and what it says of those that it did not."""

from textwrap import dedent

import pytest
from support import CASES, command, results

import verify
from verify.check.survey import survey
from verify.effort import Effort
from verify.search.coverage import coverage
from verify.search.explore import Lead, explore
from verify.search.landscape import ratio
from verify.search.structure import Structure, StructureChoices

RUN = "integer T\nindex t < T\nassume sizes: T > 0\n"
WALK = RUN + "real g[t]\nassume steps: abs(g[t]) <= 1\nlet X[0] = 0\nlet X[t+1] = X[t] + g[t]\n"
REGIMES = {
    "two sizes large together": """
        integer T
        index t < T
        assume sizes: T > 0
        integer n
        assume clients: n > 0
        let X[0] = 0
        let X[t+1] = (1 - 1/n)*X[t] + 1
        claim c: X[T] <= 40 + n/2
    """,
    "an integer that is tied to a real": """
        integer m
        real h
        assume epoch: 0 < h <= 1/50 and m > 0 and 1/(h*m) + 4*h < 1
        let X[0] = 1
        let X[t+1] = (1 - h)*X[t]
        claim c: X[m] <= 1/4
    """,
    "a family of delays": """
        integer T
        index t < T
        assume sizes: T > 0
        integer tau, delay[t]
        assume delays: tau >= 0 and 0 <= delay[t] <= min(t, tau)
        let X[0] = 1
        let X[t+1] = X[t] - X[t - delay[t]]/8
        claim c: X[T]^2 <= 4
    """,
    "an alternating family": """
        integer T
        index t < T
        assume sizes: T > 0
        real g[t]
        assume steps: abs(g[t]) <= 1
        let X[0] = 0
        let X[t+1] = g[t] - X[t]
        claim c: X[T] <= 60
    """,
    "rare large noise": """
        real s
        assume size: s > 0
        draw G ~ oracle(0, s^2)
        claim c: E(G^4) <= 1000*s^4
    """,
    "noise that is partly fixed": """
        real s
        index t < 2
        assume size: s > 0
        draw G[t] ~ oracle(0, s^2)
        noise G[0] = {0: 1}
        claim c: E((G[0] + G[1])^2) <= s^2/2
    """,
    "a class that is written out": """
        real L, mu
        vector y, x_star
        function f
        assume constants: L > 0 and mu > 0 and smooth(f, L) and minimizer(x_star, f)
        assume growth: all(f(x) - f(x_star) >= mu/2*norm(x - x_star)^2 for vector x)
        claim c: dot(grad(f, y), y - x_star) >= mu*norm(y - x_star)^2
    """,
    "a claim that a constant exists": """
        real a
        assume size: a > 0
        let f(x) = a*log(cosh(x[0]))
        let d = 1
        claim c: any(mu > 0 and convex(f, mu) for real mu)
    """,
}


@pytest.mark.parametrize("regime", REGIMES)
def test_a_regime_is_reached_and_its_witness_replays(regime):
    result = verify.parse(dedent(REGIMES[regime])).check()["c"]
    assert result.verdict == "refuted"
    assert verify.parse(result.witness).check()["c"].verdict == "refuted"


def test_a_descent_is_scored_by_its_changes_and_not_by_the_tie_at_a_short_step():
    statement = verify.parse("""
        real h
        vector x
        function f
        assume step: 0 < h <= 1 and smooth(f, 1)
        claim c: f(x - h*grad(f, x)) <= f(x) - h/4*norm(grad(f, x))^2
    """).statement
    (lead,) = explore(statement, Lead(Structure((("d", 1),))), (), 0, Effort(300_000))
    # At worst f falls by twice what is claimed.
    assert lead.score == pytest.approx(-1 / 3, abs=0.01)


def test_a_bound_by_a_gap_is_no_descent():
    statement = verify.parse("""
        vector x, x_star
        function f
        assume shape: smooth(f, 1) and minimizer(x_star, f)
        claim c: norm(grad(f, x))^2/4 <= f(x) - f(x_star)
    """).statement
    (lead,) = explore(statement, Lead(Structure((("d", 1),))), (), 0, Effort(300_000))
    assert ratio(lead.score) == pytest.approx(1 / 2, abs=0.01)


def test_a_false_rate_about_a_run_gets_instances_whose_ratio_grows(tmp_path):
    (tmp_path / "walk.thm").write_text(WALK + "claim c: X[T] <= O(sqrt(T))")
    (result,) = results(command("check", "walk.thm", "--effort", "0.1", "--json", cwd=tmp_path))
    ratios = [row["ratio"] for row in result["growth"]]
    assert (result["verdict"], len(ratios)) == ("open", 4)
    assert ratios == sorted(ratios)
    assert "still grows with T" in result["reason"]
    for row in result["growth"]:
        instance = verify.load(tmp_path / row["instance"])
        assert float(instance.simulate("X[T]/sqrt(T)")) == pytest.approx(row["ratio"])
        assert instance.evaluate("T") == row["sizes"]["T"]


def test_a_true_rate_about_a_run_is_not_said_to_grow():
    result = verify.parse(WALK + "claim c: 5000000*X[T] <= O(T)").check(effort=0.1)["c"]
    assert result.verdict == "open"
    assert "grows" not in result.reason


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        ("E(X[T]) <= O(3*T/2)", "; its constant would have to be at least 0.666"),
        ("E(X[T]) <= O(1000*T) and T <= T", "at least 0.001"),
        ("E(X[T]) <= 2*T <= O(1000*T)", "at least 0.002"),
        ("E(X[T]) <= Otilde(T, T)", "; with no logarithm its constant would have to be at least 1"),
    ],
)
def test_the_least_constant_of_a_rate_is_no_more_than_one_that_suffices(claim, said):
    source = f"{RUN}draw B[t] ~ coin(1/2)\nlet X[0] = 0\nlet X[t+1] = X[t] + 2*B[t]\nclaim c: {claim}"
    assert verify.parse(source).check(effort=0.01)["c"].reason.endswith(said)


def test_noise_that_is_fixed_far_along_costs_only_the_search():
    source = "index t < 200\ndraw G[t] ~ oracle(0, 1)\nnoise G[150] = {0: 1}\nclaim c: E(G[0]^2) <= 1/2"
    result = verify.parse(source).check(effort=0.01)["c"]
    assert result.verdict == "open"
    assert "leaves too many entries before it" in result.reason


def test_no_constant_saves_a_rate_that_is_zero():
    result = verify.parse(WALK + "claim c: X[T] <= O(T - 1)").check(effort=0.1)["c"]
    assert result.verdict == "refuted"
    assert verify.parse(result.witness).check()["c"].verdict == "refuted"


def lead(n, horizon, is_random=True, family="quadratic", score=-0.5):
    return Lead(Structure(family=family), {}, score, {"n": n, "T": horizon}, is_random=is_random)


@pytest.mark.parametrize(
    ("leads", "omissions"),
    [
        ([lead(1, 1), lead(9, 9, family="Huber")], ()),
        ([lead(1, 1), lead(1, 9, family="Huber"), lead(5, 9, score=-2)], ("n other than 1",)),
        ([lead(1, 90, family="Huber"), lead(90, 2, family="Huber")], ("n and T both above 2",)),
        ([lead(1, 1, False), lead(9, 9, False)], ("any randomness", "any functions that are not quadratic")),
        ([lead(9, 2), lead(1, 1), lead(9, 90, False, "Huber")], ("randomness with T > 2",)),
    ],
)
def test_what_was_never_tried(leads, omissions):
    choices = StructureChoices(verify.load(CASES / "sgd.thm").statement)
    assert coverage(choices, leads).not_reached == omissions


def test_an_open_result_names_a_size_that_never_varied(tmp_path):
    (tmp_path / "lag.thm").write_text(
        RUN + "integer lag\nassume none: 0 <= lag < 1\nlet X[0] = 1\nlet X[t+1] = sin(X[max(t - lag, 0)])\n"
        "claim c: X[T]^2*(T + 3) <= 3"
    )
    printed = command("check", "lag.thm", "--effort", "0.02", cwd=tmp_path).stdout
    assert "never tried: lag other than 0" in printed
    assert "smaller" not in printed


def test_a_corner_counts_as_noisy_only_if_it_is():
    statement = verify.load("scaffold/convex").statement.focused("bound")
    cases = survey(statement, 40, 0, 0, Effort(10**8)).cases.values()
    assert {case.noise for case in cases if "sigma = 0" in case.features} == {"none"}
    assert {case.noise for case in cases} > {"none"}
