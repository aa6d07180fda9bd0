"""Tracing and certified arithmetic against the mpmath simulator, on random formulas and the reference values."""

from fractions import Fraction

import mpmath
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import CASES

import verify

RUN = verify.parse("""
    index i < 3, t < 2
    draw Z[t] ~ {2: 1/3, -1: 2/3}
    draw B[t] ~ subset(3, 2)
    draw J[t] ~ uniform(3)
    draw A[t] ~ coin(if Z[t] > 0 then 1/4 else 1)
    let X[0] = 1/2
    let X[t+1] = X[t]*A[t] + Z[t]
    let a[i] = i - 1/2*i^2
""")
LEAVES = [
    "0",
    "1",
    "2",
    "1/3",
    "sqrt(2)",
    "X[1]",
    "X[2]",
    "Z[0]",
    "J[1]",
    "A[0]",
    "a[J[0]]",
    "sum(a[i] for i in B[0])",
]
ONE_PLACE = [
    *(f"{name}({{}})" for name in ("sqrt", "abs", "sign", "floor", "ceil", "log", "sin", "tanh", "E", "-")),
    *(f"({{}})^({power})" for power in ("2", "3", "-1", "-2", "0", "2/3", "J[0] - 1")),
    "E({} given 1)",
    "exp(log({}))",
    "mean(i*({}) for i in B[1])",
    "max(a[i] + {} for i in 1..J[0])",
]
TWO_PLACES = [
    *(f"({{}}) {op} ({{}})" for op in "+-*/"),
    *(f"{name}({{}}, {{}})" for name in ("min", "max", "mod")),
    "norm([{}, {}])",
    "top([{}, {}], 1)[0]",
    "(if Z[1] > 0 then {} else {})",
    "(if {} <= {} then 1 else 2)",
    "(if {0} != 0 and 1/({0}) > {1} then 1 else 0)",
    "min({}, if A[1] == 1 then inf else {})",
]
FORMULAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.builds(str.format, st.sampled_from(ONE_PLACE), inner)
        | st.builds(str.format, st.sampled_from(TWO_PLACES), inner, inner)
    ),
    max_leaves=5,
)


def exact(value):
    if isinstance(value, Fraction):
        return value
    sign, mantissa, exponent, _ = value._mpf_
    return (-1) ** sign * int(mantissa) * Fraction(2) ** exponent


@settings(max_examples=300)
@given(FORMULAS)
@example("((X[1])^(2))^(1/2)")
@example("(sqrt(Z[0]))^(0)")
def test_random_formulas(formula):
    formula = f"E({formula}) + 100"
    try:
        simulated = exact(RUN.simulate(formula))
    except ArithmeticError:
        with pytest.raises((ArithmeticError, verify.Undecided)):
            RUN.evaluate(formula)
        return
    try:
        value = exact(RUN.evaluate(formula))
    except verify.Undecided:
        assert any(name in formula for name in ("log", "sin", "tanh")), (
            "only transcendental ties may stay open"
        )
        return
    assert abs(value - simulated) <= abs(simulated) / 10**25


@pytest.mark.parametrize(
    ("name", "left", "lhs", "rhs"),
    [
        (
            "quadratic",
            "gap",
            "391089429960148691590385/167721986452862870805888",
            "23967705849223/125266135257",
        ),
        ("huber", "stationarity", "337314120538512302619726113/7346640384000000000000000000", "56581/1080"),
        ("plane", "stationarity", "2130583213415711072886613/8599633920000000000000000", "2457/2"),
    ],
)
def test_reference_values(name, left, lhs, rhs):
    theorem = verify.load(CASES / "instances" / name)
    result = theorem.check("bound", exact=True)["bound"]
    assert (result.verdict, result.lhs, result.rhs) == ("proved", (Fraction(lhs),) * 2, (Fraction(rhs),) * 2)
    for formula, value in ((left, lhs), ("bias + variance", rhs)):
        assert abs(exact(theorem.simulate(formula)) / Fraction(value) - 1) < Fraction(1, 10**45)


def test_no_global_precision_is_changed():
    import flint

    before = flint.ctx.prec, mpmath.mp.prec
    assert RUN.evaluate("sqrt(2)", digits=200) == pytest.approx(RUN.simulate("sqrt(2)"))
    assert (flint.ctx.prec, mpmath.mp.prec) == before
