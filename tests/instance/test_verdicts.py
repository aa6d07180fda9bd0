"""Verdicts on single instances, with the traps of the libraries underneath."""

from fractions import Fraction
from textwrap import dedent

import pytest
from support import judged

from verify.errors import InputError
from verify.instance.evidence import evidence

WALK = """
index t < 4, i < 3
draw Z[t] ~ {1: 1/2, -1: 1/2}
draw B[t] ~ subset(3, 2)
draw P ~ permutation(3)
draw J ~ uniform(4)
let X[0] = 0
let X[t+1] = X[t] + Z[t]
"""


def verdict(claim, preamble=WALK):
    return judged(f"{preamble}\nclaim c: {claim}").verdict


@pytest.mark.parametrize(
    "claim",
    [
        "0 <= 0",
        "0^0 == 1",
        "1/3 + 1/3 + 1/3 == 1 and 0.1 + 0.2 == 0.3",
        "(8/27)^(2/3)/24 == 1/54",
        "((2/3)^(2/3))^3 == 4/9",
        "sqrt(2)*sqrt(3) == sqrt(6)",
        "sqrt(2) + sqrt(3) == sqrt(5 + 2*sqrt(6))",
        "floor(sqrt(2)*sqrt(8)) == 4",
        "exp(2^(-40)) > 1 + 2^(-40)",
        "exp(2^(-400)) > 1 + 2^(-400)",
        "exp(log(3)) == 3 and log(1) == 0 and cosh(0) == 1",
        "10^10^10 > 10^10^9",
        "(-2)^3 == -8 and mod(-1, 3) == 2",
        "sum(1 for s in 5..2) == 0 and prod(7 for s in 1..0) == 1",
        "t > 9 implies 1/0 > 0",
        "not (0 > 0 and 1/0 > 0)",
        "(if 1 > 0 then 1 else log(0)) == 1",
        "min(inf, 2) == 2 and max(-inf, 2) == 2 and min(3, if 1 > 0 then inf else 1) == 3",
        "top([1, -2, 2], 1) == [0, -2, 0]",
        "norm([1, 1])^2 == 2",
        "E(X[t]^2) == t",
        "E(X[t+1] given t) == X[t]",
        "E(X[4]^2 given t) == X[t]^2 + 4 - t",
        "E((X[3] - E(X[3]))^2) == 3",
        "abs(X[t]) <= t",
        "E(X[J]^2) == 3/2",
        "E(sum(1 for s in 0..J)) == 5/2",
        "E(min(i for i in B[0])) == 1/3",
        "E(mean(i for i in B[t])) == 1",
        "E(P[0]*P[1]) == 2/3 and sum(P[i] for i) == 3",
        "X[2] != 0 implies 1/abs(X[2]) == 1/2",
        "E(if X[2] == 0 then 0 else 1/X[2]^2) == 1/8",
        "E(sqrt(2)*X[3]) == 0",
        "E(X[40]^4) == 3*40^2 - 2*40",
    ],
)
def test_proved(claim):
    assert verdict(claim) == "proved"


@pytest.mark.parametrize(
    "claim",
    [
        "0 < 0",
        "exp(2^(-40)) <= 1 + 2^(-40)",
        "sqrt(2)*sqrt(3) < sqrt(6)",
        "sqrt(2)*sqrt(3) != sqrt(6)",
        "X[t] <= 2",
        "E(X[t+1] given t) == 0",
        "0 in B[t]",
        "1 <= 2 <= 1",
        "1/(t - 1) < 1/2",  # undefined at t = 1, but false at t = 2
    ],
)
def test_refuted(claim):
    assert verdict(claim) == "refuted"


@pytest.mark.parametrize(
    "claim",
    [
        "0/0 == 1",
        "0*(1/0) == 0",
        "sqrt(-1)^2 == -1",
        "(-8)^(1/3) == -2",
        "0^(-1) > 0",
        "log(0) < 0",
        "1/(sqrt(2)*sqrt(3) - sqrt(6)) != 0",
        "mean(s for s in 1..0) == 0",
        "min(s for s in 1..0) >= 0",
        "sum(1 for s in 0..1/2) >= 0",
        "X[-1] == 0",
        "X[1/2] == 0",
        "[1, 2][2] == 0",
        "X[2]/X[2] == 1",
        "0*log(X[1]) == 0",
        "E(1/X[2] - 1/X[2]) == 0",
        "E(sqrt(X[1])^2) <= 1",
        "E(exp(log(X[1]))) <= 1",
        "E(X[J-1]) == 0",
        "inf - inf == 0",
        "[1, 1/X[2]][0] == 1",
        "[1/(s + X[2]) for s in 0..1][1] < 2",
        "all([1, 1/y][0] == 1 for real y)",
    ],
)
def test_undefined(claim):
    assert verdict(claim) == "undefined"


def test_a_transcendental_tie_is_not_guessed():
    assert verdict("sin(1)^2 + cos(1)^2 < 1") == "open"


def test_a_let_is_evaluated_only_where_used():
    assert verdict("1 > 0", "let a = 1/0") == "proved"


def test_an_unused_argument_must_be_defined():
    assert verdict("g([1/X[2]]) == 1", WALK + "let g(x) = 1") == "undefined"


def test_a_vector_with_no_entries_hides_nothing():
    run = WALK + "vector z\nlet d = 0\nlet z = 0"
    assert verdict("z/2 == 0", run) == "proved"
    for vector in ("z/X[2]", "mean(z for s in 1..J)", "(if J > 0 then z else z/0)"):
        assert verdict(f"{vector} == 0", run) == "open"


def test_an_undefined_vector_has_no_length():
    assert verdict("(if X[1]^2 == 1 then [i for i] else [i for i]/0)[2] == 2", WALK + "let d = 1") == "proved"


def test_a_random_integer_must_be_whole():
    assert verdict("n <= 3", WALK + "integer n\nlet n = J") == "proved"
    assert verdict("n <= 3", WALK + "integer n\nlet n = J/2") == "undefined"


@pytest.mark.parametrize(
    "claim",
    [
        "F([X[2]]) == (X[2] - 3/2)^2 + 5/4",
        "E(F([J])) == 5/2",
        "E(H[t]([X[t]])) == 2*t",
        "E(F([X[t]])^2) == E(((X[t] - 3/2)^2 + 5/4)^2)",
    ],
)
def test_an_expectation_in_a_function_leaves_the_argument_alone(claim):
    assert verdict(claim, WALK + "let F(x) = E((x[0] - J)^2)\nlet H[t](x) = E((x[0] - X[t])^2)") == "proved"


@pytest.mark.parametrize(
    ("hypothesis", "expected"),
    [
        ("minimizer(z[i, j], f[i])", "proved"),
        ("minimizer(z[1, 0], f[1])", "proved"),
        ("1 > 0 and all(minimizer(z[i, 0], f[i]) for i in 1..1)", "proved"),
        ("all(minimizer(z[i, 0], f[i]) for i in 0..0)", "open"),
        ("all(minimizer(z[1, 0], f[1]) for i in 1..0)", "open"),
        ("minimizer(z[i, i], f[1])", "open"),
    ],
)
def test_only_what_a_hypothesis_covers_is_a_minimiser(hypothesis, expected):
    run = f"index i < 2, j < 2\nvector z[i, j]\nlet d = 1\nlet f[i](x) = (x[0] - i)^2\nassume m: {hypothesis}"
    assert verdict("z[1, 0] == [1]", run) == expected


def test_an_outcome_of_probability_zero_does_not_count():
    assert verdict("1/Z == 1", "draw Z ~ {0: 0, 1: 1}") == "proved"
    assert verdict("Z == A", "draw A ~ coin(1/2)\ndraw Z ~ coin(A)") == "proved"


@pytest.mark.parametrize("law", ["coin(p)", "subset(p, 3)", "{0: p, 1: 1 - p*2/2}"])
def test_a_law_that_does_not_exist(law):
    claim = "0 in Z" if "subset" in law else "E(Z) >= 0"
    assert verdict(claim, f"real p\nlet p = sqrt(4)\ndraw Z ~ {law}") == "undefined"


def test_a_declared_family_ends_with_its_index():
    assert verdict("a[3] == 1", "index t < 3\nreal a[t]\nlet a[t] = 1") == "undefined"


def test_a_long_recurrence():
    assert verdict("X[5000] < 15", "let X[0] = 1\nlet X[t+1] = 9/10*X[t] + sqrt(2)") == "proved"
    assert verdict("X[5000] < 15", "let X[0] = 1/0\nlet X[t+1] = X[t]") == "undefined"


def test_a_circle_that_shows_only_at_run_time():
    with pytest.raises(InputError, match="circular"):
        verdict("a[2] > 0", "let a[t] = a[2*t - 2]")


def test_a_law_that_reads_ahead_only_at_run_time():
    with pytest.raises(InputError, match="strictly earlier"):
        verdict("E(A[0] + X[1]) > 0", WALK + "draw A[t] ~ coin(1/2 + Z[2*t+1]/4)")


@pytest.mark.parametrize(
    ("hypotheses", "expected", "named"),
    [
        ("assume a: 1 > 0\nassume b: 1 < 0", "vacuous", "b"),
        ("assume a: X[t] <= 2", "vacuous", "a"),
        ("assume a: 1/0 > 0\nassume b: 1 < 0", "undefined", "a"),
        ("assume a: 1 < 0\nassume b: 1/0 > 0", "vacuous", "a"),
        ("assume a: 0 < 0 <= 1/0", "vacuous", "a"),
        ("assume a: sin(1)^2 + cos(1)^2 == 1", "open", "a"),
    ],
)
def test_hypotheses_come_before_the_claim(hypotheses, expected, named):
    judgement = judged(f"{WALK}{hypotheses}\nclaim c: 1 < 0")
    assert (judgement.verdict, judgement.hypothesis) == (expected, named)


def test_a_claims_own_hypotheses():
    assert verdict("1 < 0 implies 1 < 0") == "vacuous"
    assert verdict("1 < 0 implies X[t] < 0") == "vacuous"
    assert verdict("all(1/0 > 0 implies s >= 0 for s in 1..0)") == "proved"
    assert verdict("all(1 < 0 implies s >= 0 for s in 0..1/0)") == "undefined"


@pytest.mark.parametrize(
    ("variance", "noise", "expected"),
    [
        ("1", "G = {1: 1/2, -1: 1/2}", "proved"),
        ("3", "G = {3: 1/4, -1: 3/4}", "proved"),
        ("1", "G = {1: 1/3, -1: 2/3}", "vacuous"),
        ("999/1000", "G = {1: 1/2, -1: 1/2}", "vacuous"),
        ("4", "G[t] = {t: 1/2, -t: 1/2}", "proved"),
        ("3", "G[t] = {t: 1/2, -t: 1/2}", "vacuous"),
        ("1 + Y[t]^2", "G[t] = {sqrt(1 + Y[t]^2): 1/2, -sqrt(1 + Y[t]^2): 1/2}", "proved"),
        ("1", "G[t] = {Y[t]: 1/2, -Y[t]: 1/2}", "vacuous"),
        ("16", "G[t] = {Y[t]: 1/2, -Y[t]: 1/2}", "proved"),
        ("E(Y[t]^2)", "G[t] = {Y[t]: 1/2, -Y[t]: 1/2}", "vacuous"),
        ("E(Y[t]^2)", "G = {1: 1/2, -1: 1/2}", "proved"),
        ("1", "G[t] = if Y[t] > 1 then {1: 1} else {1: 1/2, -1: 1/2}", "vacuous"),
    ],
)
def test_noise_must_meet_the_oracles_terms(variance, noise, expected):
    run = f"index t < 3\nlet Y[0] = 1\nlet Y[t+1] = Y[t] + G[t]\ndraw G[t] ~ oracle(0, {variance})\nnoise {noise}"
    assert verdict("E(Y[3]) == 1", run) == expected


def test_noise_that_shrinks_with_the_step_is_admitted_without_a_run():
    run = """
    index t < 200
    let Y[0] = 1
    let Y[t+1] = Y[t] + G[t]
    draw G[t] ~ oracle(0, Y[t]^2)
    noise G[t] = {Y[t]/sqrt(t + 1): 1/2, -Y[t]/sqrt(t + 1): 1/2}
    """
    assert verdict("200 < E(Y[200]^2) < 202", dedent(run)) == "proved"


@pytest.mark.parametrize("variance", ["1 + Y[t-1]^2", "1 + Z[t]^2"])
def test_an_oracles_variance_must_be_defined(variance):
    run = f"""
    index t < 30
    draw C ~ coin(1/2)
    let Z[0] = 1/C
    let Z[t+1] = Z[t]
    let Y[0] = 1
    let Y[t+1] = Y[t] + G[t]
    draw G[t] ~ oracle(0, {variance})
    noise G = {{1: 1/2, -1: 1/2}}
    """
    assert verdict("E(Y[30]^2) == 31", dedent(run)) == "undefined"


def test_noise_is_checked_past_the_declared_range_too():
    run = "index t < 2\nlet Y[0] = 0\nlet Y[t+1] = Y[t] + G[t]\ndraw G[t] ~ oracle(0, 1)"
    assert verdict("E(Y[3]^2) <= 3", run + "\nnoise G[t] = {t: 1/2, -t: 1/2}") == "vacuous"


@pytest.mark.parametrize(
    ("drawn", "stepped", "last"), [("t", "t", 2), ("s", "t", 2), ("s", "s", 3), ("s", "s", 300)]
)
def test_bad_noise_is_vacuous_whatever_the_letters(drawn, stepped, last):
    run = f"""index t < 3
draw G[{drawn}] ~ oracle(0, 1)
noise G[u] = if u == 2 then {{2: 1/2, -2: 1/2}} else {{1: 1/2, -1: 1/2}}
let Y[0] = 0
let Y[{stepped}+1] = Y[{stepped}] + G[{stepped}]"""
    assert verdict(f"E(Y[{last}]^2) <= 900", run) == "vacuous"


def test_an_oracle_with_no_room_for_noise():
    assert verdict("G == 5", "draw G ~ oracle(5, 0)") == "proved"
    assert verdict("E(G) == 5", "draw G ~ oracle(5, -1)") == "undefined"
    assert verdict("1 > 0", "draw G ~ oracle(5, -1)") == "proved"
    assert judged("draw G ~ oracle(5, 1)\nclaim c: E(G^2) <= 25").unfixed


def test_a_chain_names_the_link_that_fails():
    found = evidence(judged("claim c: 1/3 <= 1/2 <= 2/5 <= 1"))
    assert (found.link, found.lhs, found.rhs) == ("1/2 <= 2/5", (Fraction(1, 2),) * 2, (Fraction(2, 5),) * 2)


def test_no_ratio_unless_the_bound_is_positive():
    assert judged("claim c: -2 <= -1").ratio is None
    assert judged("claim c: 4 >= 1").ratio == 0.25


@pytest.mark.parametrize(
    "source",
    [
        "claim c: sum(s for s in 1..10^9) > 0",
        "let g(x) = if x > 0 then g(x + 1) else 0\nclaim c: g(1) > 0",
        "integer N\nlet N = 10^10^10\nclaim c: sum(s for s in 1..N) > 0",
        "let X[0] = 1\nlet X[t+1] = abs(X[t] - 1)\nclaim c: X[10^9] >= 0",
        "vector x\nlet d = 10^9\nlet x = 0\nclaim c: norm(x) == 0",
        "draw P ~ permutation(40)\nclaim c: E(abs(sum(s*P[s] for s in 0..39) - 9)) > 0",
    ],
)
def test_past_the_limits_the_verdict_is_open(source):
    judgement = judged(source)
    assert judgement.verdict == "open"
    assert "limit" in judgement.reason or "too large" in judgement.reason
