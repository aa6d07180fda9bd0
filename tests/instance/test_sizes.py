"""Instances that are deep, wide, or hard for exact arithmetic."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CASES, judged, statement

import verify
from verify.effort import Effort
from verify.engines.choose import Engines
from verify.instance.judge import judge

LONG_CHAIN = "".join(f"let a{n + 1} = a{n} + 1\n" for n in range(300))
DEEP = [
    "draw B ~ subset(2000, 1)\nclaim c: abs(E(max(i for i in B)) - 1999/2) < 1/10^6",
    "draw B ~ subset(30, 2)\nclaim c: E(min(i for i in B)) == 28/3",
    "draw U ~ uniform(1100)\nclaim c: E(min(if U == i then i else inf for i in 0..1099)) > 549",
    "index t < 1100\ndraw U ~ uniform(2)\nlet M[0] = inf\nlet M[t+1] = if U == t then t else M[t]\n"
    "claim c: -M[1100] == -U",
    "claim c: prod(sqrt(i) for i in 2..1100)^2 == prod(i for i in 2..1100)",
    "index t < 1100\ndraw c ~ coin(1/2)\nlet X[0] = c - 1/2\nlet X[t+1] = abs(X[t])*(2*c - 1)\n"
    "claim a: E(X[1100]^2) == 1/4",
    "index k < 400, t < 30\nlet w[0] = 0\nlet w[t+1] = w[t]\nlet a[0] = 1\n"
    "let a[k+1] = mean(sin(a[k] + t) for t in 0..29)\nclaim c: a[400] < 1",
    "index t < 30, k < 400\nlet X[0] = 1\nlet Y[t,0] = X[t]\ndraw G[t,k] ~ oracle(0, Y[t,k]^2)\n"
    "noise G[t,k] = {Y[t,k]: 1/2, -Y[t,k]: 1/2}\nlet Y[t,k+1] = G[t,k]\nlet X[t+1] = Y[t,400]\n"
    "claim c: E(X[30]^2) == 1",
    "index t < 30, i < 9\nlet X[0] = 0\ndraw G[t,i] ~ coin(1/2)\nlet X[t+1] = X[t]/2 + mean(G[t,i] for i)\n"
    f"let a0 = X[30]\n{LONG_CHAIN}claim c: E(a300) > 300",
]


@pytest.mark.parametrize("source", DEEP, ids=range(len(DEEP)))
def test_depth_does_not_grow_with_size(source):
    assert judged(source).verdict == "proved"


@given(
    terms=st.lists(st.sampled_from(["inf", "-inf", "1", "-2", "c[2]", "1/c[1]"]), min_size=6, max_size=6),
    outer=st.sampled_from(["min", "max"]),
    test=st.sampled_from(["<", "<=", "=="]),
)
def test_branches_to_inf_agree_with_the_simulator(terms, outer, test):
    value = "(if c[0] == 1 then {} else -(if c[1] == 1 then {} else {}))"
    left = f"{outer}({value.format(*terms[:3])}, if c[2] == 1 then -1 else {terms[3]})"
    formula = f"E(if {left} {test} {value.format(*terms[3:])} then 1 + c[0] + 2*c[1] + 4*c[2] else 0)"
    theorem = verify.parse("index t < 3\ndraw c[t] ~ coin(1/2)")
    try:
        expected = Fraction(float(theorem.simulate(formula)))
    except ArithmeticError:
        with pytest.raises(ArithmeticError):
            theorem.evaluate(formula)
    else:
        assert theorem.evaluate(formula) == expected


def test_the_simulator_says_when_it_is_out_of_its_depth():
    with pytest.raises(verify.Undecided, match="too deeply"):
        verify.parse("let g(n) = if n == 0 then 0 else g(n - 1)").simulate("g(3000)")


@pytest.mark.parametrize(
    ("name", "digits", "verdict"),
    [
        ("max_over_sample", 9, "proved"),
        ("nearly_a_square_root", 9, "refuted"),
        ("budget_roots", None, "proved"),
        ("budget_paths", 9, "undefined"),
        ("budget_permutation", 9, "open"),
    ],
)
def test_inputs_that_went_wrong(name, digits, verdict):
    whole = statement((CASES / "faults" / f"{name}.thm").read_text("utf-8"))
    assert judge(whole.focused("bound"), Effort(10**7), Engines(digits)).verdict == verdict


def test_one_undefined_path_among_many_is_found():
    judgement = judged("""
        index t < 14
        let X[0] = 0
        draw c[t] ~ coin(1/2)
        let X[t+1] = X[t] + c[t]*2^t
        claim a: E(sin(1/(X[14] - 7771))) < 2
        """)
    assert judgement.verdict == "undefined"


@pytest.mark.parametrize(
    "claim",
    [
        "sqrt(2 + 10^-400)*sqrt(3) == sqrt(6 + 3*10^-400)",
        "sum(sqrt(k + 10^-400) for k in 1..100) > sum(sqrt(k) for k in 1..100)",
        "sqrt(10^3000 + 1) > 10^1500",
        "floor((2^(1/3) + 3^(1/5) + 5^(1/7))^9*10^300) > 1",
        "(sqrt(2) + 3^(1/3) + 5^(1/5) + 7^(1/7))*(1 + 10^-400) == (sqrt(2) + 3^(1/3) + 5^(1/5) + 7^(1/7))"
        "*(sqrt(1 + 10^-400)^2)",
    ],
)
def test_roots_of_long_numbers_are_decided(claim):
    assert judged(f"claim c: {claim}").verdict == "proved"
