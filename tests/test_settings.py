"""No result depends on a library's global settings, and none of them is changed."""

import decimal
import random
import sys
import warnings
from contextlib import contextmanager
from functools import cache

import flint
import gmpy2
import mpmath
import numpy as np
import pytest
from support import CASES

import verify
from verify.report import data, terminal

WALK = """
    index t < 15
    draw c[t] ~ coin(1/3)
    let X[0] = 1/7
    let X[t+1] = X[t]/sqrt(5) + c[t]/(t + 3)
    """
FUNCTION = "function f\nlet d = 1\nlet f(x) = "
DESCENT = """
    vector x, y
    function f
    assume h: smooth(f, sqrt(2)) and convex(f, 1/10) and minimizer(y, f)
    claim c: f(x - grad(f, x)/2) - f(y) <= {}*norm(x - y)^2
    """
STATEMENTS = {
    "arrays": WALK + "claim a: E(sin(X[15])^(1/3)) <= 1/3",
    "arrays on every path": WALK + "claim a: sin(X[15]) + 1/3 > exp(-9)",
    "a constant on arrays": WALK + "claim a: E(abs(X[15]*10^-9 + 1/3)) <= 1/3 + 2/10^9",
    "scalars": WALK + "claim a: E(floor(X[3]*9)/exp(X[2])) < 1",
    "moments": WALK.replace("15", "3000") + "claim a: E(X[3000]^2)*10^60 > 1",
    "algebraic": "claim a: floor(sqrt(2)*sqrt(8) - 1/10^400) + floor(sqrt(3)*sqrt(12)) == 9",
    "far sides": "claim a: exp(10^10) <= 10^700 or 10^700 < 10^700 - 1",
    "huber": FUNCTION + "if abs(x[0]) <= 1 then x[0]^2/2 else abs(x[0]) - 1/2\nclaim a: smooth(f, 1)",
    "tiny slope": FUNCTION + "exp(x[0])/10^60 - x[0]/10^70\nclaim a: lower_bound(0, f) and smooth(f, 10^60)",
    "minimiser": FUNCTION + "x[0]^4 + x[0]^2 + x[0]\nvector y\nassume h: minimizer(y, f)\nclaim a: f(y) > 0",
    "z3": "claim a: all(s^2 + u^2 + exp(1) > 2*s*u + 1.718 + sin(s*u)^2 for real s for real u)",
    "fact": "real s\nassume h: s > log(3)\nclaim a: s + exp(1) > 3.8168",
    "false fact": "real s\nassume h: s > 1/3\nclaim a: exp(s) > 3*s",
    "worst case": DESCENT.format("1/2"),
    "tight worst case": "vector x, y\nfunction f\nassume h: smooth(f, 1) and convex(f, 0) and minimizer(y, f)\n"
    "claim c: f(x - grad(f, x)) - f(y) <= norm(x - y)^2/6",
    "false worst case": DESCENT.format("1/100"),
}


def outcome(name):
    if name == "values":
        theorem = verify.load(CASES / "instances" / "quadratic.thm").fix(K=1, T=2)
        return [
            theorem.evaluate("gap"),
            repr(theorem.fix(T=300).evaluate("gap*exp(100)", digits=40)),
            repr(verify.parse(WALK.replace("15", "99")).evaluate("E((10^40*X[99])^2)", digits=40)),
            repr(theorem.simulate("[gap, sin(1)*log(3)^(1/3)]")),
            repr(theorem.run(B=[[0, 2]], G=np.full((1, 1, 3, 1), 0.1))("X[1]*sqrt(2)")),
        ]
    checked = verify.parse(STATEMENTS[name]).check()
    (result,) = checked.results
    assert result.verdict in ("proved", "refuted")
    options = verify.options.Options()
    return result, data.dumps([checked], options), list(terminal.details(result, options))


usual = cache(outcome)


@contextmanager
def settings(strict):
    """Short and trapped, or long and rounded upward."""
    context = gmpy2.ieee(32) if strict else gmpy2.context(precision=300, rational_division=True)
    context.round = gmpy2.RoundDown if strict else gmpy2.RoundUp
    for trap in ("underflow", "overflow", "inexact", "invalid", "erange", "divzero"):
        setattr(context, f"trap_{trap}", strict)
    decimals = decimal.Context(prec=2, Emax=3, Emin=-3, capitals=0, traps=[decimal.Inexact] * strict)
    digits, cap = sys.get_int_max_str_digits(), flint.ctx.cap
    with (
        context,
        flint.ctx.workprec(2 if strict else 999),
        mpmath.workdps(2 if strict else 99),
        decimal.localcontext(decimals),
        np.errstate(all="raise" if strict else "warn"),
        warnings.catch_warnings(action="error"),
    ):
        sys.set_int_max_str_digits(640)
        flint.ctx.cap = 1
        try:
            yield
        finally:
            sys.set_int_max_str_digits(digits)
            flint.ctx.cap = cap


def state():
    libraries = gmpy2.get_context(), flint.ctx, mpmath.mp.prec, decimal.getcontext(), np.geterr()
    return repr(libraries), sys.get_int_max_str_digits(), random.getstate(), np.random.get_state()[1].tolist()


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("name", [*STATEMENTS, "values"])
def test_settings_are_neither_read_nor_changed(name, strict):
    expected = usual(name)
    with settings(strict):
        before = state()
        found = outcome(name)
        assert state() == before
    assert found == expected
