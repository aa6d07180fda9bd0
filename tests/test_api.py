"""The Python API and the pytest plugin."""

import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from support import CASES

import verify

pytest_plugins = ["pytester"]

SYMBOLS = verify.parse("""
    integer n
    real a, w[i]
    index i < n
    vector v, c[i]
    function f[i]
""")
QUADRATIC = verify.load(CASES / "instances" / "quadratic.thm")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (3, 3),
        (Fraction(-2, 3), Fraction(-2, 3)),
        ("1/(81*2)", Fraction(1, 162)),
        (0.1, Fraction(1, 10)),
        (1e-20, Fraction(1, 10**20)),
        (np.int64(4), 4),
        (np.float32(0.5), Fraction(1, 2)),
        (sympy.Rational(1, 3) + sympy.sqrt(4), Fraction(7, 3)),
        (10**5000, 10**5000),
    ],
    ids=lambda value: type(value).__name__,
)
def test_fixing_a_number(value, expected):
    assert SYMBOLS.fix(a=value).evaluate("a") == expected


def test_fixing_arrays_and_functions():
    x, i = sympy.IndexedBase("x"), sympy.Symbol("i")
    bowl = sympy.Piecewise((x[0] ** 2, x[0] > 0), (sympy.Max(x[0], 0), True)) * (i + 1)
    fixed = SYMBOLS.fix(n=2, v=np.array([3, 4]), c=np.eye(2), w=[1, "1/2"], f=bowl)
    assert fixed.evaluate("sum(w[i]*c[i] for i) + v") == (4, Fraction(9, 2))
    assert fixed.evaluate("grad(f[1], v)") == (12, 0)
    assert fixed.fix({"f[0](y)": "y[1]"}).evaluate("f[0](v) == 4 and f[1](v) == 18") is True
    assert fixed.fix(c=[1, 2]).evaluate("c[1]") == (1, 2)


@pytest.mark.parametrize(
    "values", [{"b": 1}, {"a": float("nan")}, {"a": None}, {"n": 0.5}, {"a": "1\nlet n = 2"}, {"a": [1]}]
)
def test_bad_values(values):
    with pytest.raises(verify.InputError):
        SYMBOLS.fix(values)


def test_evaluate():
    assert QUADRATIC.evaluate("gap") == Fraction(391089429960148691590385, 167721986452862870805888)
    assert str(QUADRATIC.fix(T=10).evaluate("gap", digits=25)) == "2.202734204361549588128051"
    assert str(QUADRATIC.evaluate("sqrt(2)", digits=5)) == "1.4142"
    with pytest.raises(verify.InputError, match="random"):
        QUADRATIC.evaluate("X[1]")
    with pytest.raises(ArithmeticError, match="division by zero"):
        QUADRATIC.evaluate("1/(N - 3)")
    with pytest.raises(verify.Undecided, match="not fixed"):
        verify.load("scaffold/convex").evaluate("gap")


def test_numbers_come_out_as_mpmath_numbers_that_keep_their_digits():
    theorem = verify.parse("draw c ~ coin(1/2)")
    with mpmath.workdps(5):
        values = [
            theorem.evaluate("sqrt(2)"),
            theorem.evaluate("[1/3, sqrt(2)]", digits=40)[1],
            theorem.simulate("sqrt(2)"),
            theorem.simulate("[E(c), sqrt(2)]", digits=35)[1],
            theorem.run(c=1)("[sqrt(1 + c)]", digits=60)[0],
        ]
        copies = pickle.loads(pickle.dumps(values))
    for value, copy, digits in zip(values, copies, (30, 40, 50, 35, 60), strict=True):
        assert isinstance(value, mpmath.mpf)
        assert (copy, str(copy)) == (value, str(value))
        with mpmath.workdps(100):
            assert str(value) == mpmath.nstr(mpmath.sqrt(2), digits)
            assert abs(value * value - 2) < mpmath.mpf(10) ** -digits


def test_an_mpmath_number_goes_in_by_its_own_digits():
    tenth, root = mpmath.mpf("0.1"), SYMBOLS.evaluate("sqrt(2)", digits=25)
    for dps in (3, 80):
        with mpmath.workdps(dps):
            assert SYMBOLS.fix(a=tenth).evaluate("a") == Fraction(1, 10)
            assert SYMBOLS.fix(a=root).evaluate("a") == Fraction("1.414213562373095048801689")


def test_sympy():
    theorem = verify.load("scaffold/convex")
    left, right = theorem.sides("step")
    assert str(left) == "h"
    assert right.subs(dict.fromkeys(right.free_symbols, 2)).doit() == sympy.Rational(1, 162)
    assert theorem.sympy("step").rel_op == "<="


def test_a_run_follows_the_chosen_draws():
    one_client = QUADRATIC.fix(K=1).run(B=[[0, 2]], G=np.full((1, 1, 3, 1), 0.5))
    gradients = [Fraction(i + 1, 3) * (3 - (i - 1)) + Fraction(1, 2) for i in range(3)]
    assert one_client("X[1]") == (3 - (gradients[0] + gradients[2]) / (2 * 81),)
    assert one_client("[C[1,i][0] for i]") == (gradients[0], 0, gradients[2])
    assert one_client("B[0]") == {0, 2}
    with pytest.raises(verify.InputError, match=r"no outcome is given for [BG]\[1"):
        one_client("X[2]")
    with pytest.raises(verify.InputError, match="2 different numbers"):
        QUADRATIC.run(B=[[0, 0]], G=None)("X[1]")


def test_check_writes_nothing_unless_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    theorem = verify.parse("claim c: 2 < 1")
    result = theorem.check()["c"]
    assert verify.parse(result.witness).check()["c"].verdict == result.verdict == "refuted"
    assert not list(tmp_path.iterdir())
    assert theorem.check(out="found")["c"].files["witness"].read_text().startswith(result.witness)


def test_results_display_in_a_notebook():
    theorem = verify.parse('title "<b>"\nclaim c: 2 < 1')
    checked = theorem.check()
    assert all("refuted" in item._repr_html_().lower() for item in (checked, checked["c"]))
    assert "<math" in theorem._repr_html_()
    assert "<b>" not in theorem._repr_html_()


def test_results_pickle_and_still_display():
    checked = verify.parse("claim c: 2 < 1").check()
    copy = pickle.loads(pickle.dumps(checked))
    assert (type(copy), type(copy["c"])) == (verify.Checked, verify.Result)
    assert copy.results == checked.results
    assert copy["c"]._repr_html_() == checked["c"]._repr_html_()


def test_the_plugin_leaves_a_users_own_verify_module_alone(pytester):
    pytester.makepyfile(
        verify="ANSWER = 42", test_own="import verify\ndef test(): assert verify.ANSWER == 42"
    )
    pytester.makefile(".thm", a="claim c: 1 < 2")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
    pytester.runpytest_subprocess("--thm").stdout.fnmatch_lines(["*verify.py hides boundcheck's package*"])


def test_the_plugin_is_off_until_asked_for(pytester):
    pytester.makefile(
        ".thm",
        part="let a = b",
        claims="claim yes: 1 < 2\nclaim no: 2 < 1\nclaim known: 2 < 1\nexpect known refuted",
    )
    pytester.runpytest_subprocess().assert_outcomes()
    outcome = pytester.runpytest_subprocess("--thm")
    outcome.assert_outcomes(passed=2, failed=1)
    outcome.stdout.fnmatch_lines(["*no is refuted*"])


def test_a_number_too_long_to_write_out_is_rounded():
    assert float(mpmath.log10(verify.parse("").evaluate("10^10^10"))) == pytest.approx(1e10, abs=1e-3)


def test_long_names_in_any_script_get_files_of_their_own(tmp_path):
    for end in "ab":
        verify.parse(f"claim {'定' * 90}: 1 > 2", name="理" * 90 + end).check(out=tmp_path)
    assert len(list(tmp_path.glob("*.html"))) == len(list(tmp_path.glob("witnesses/*.thm"))) == 2


def test_an_array_of_thousands_of_entries_can_be_fixed():
    assert SYMBOLS.fix(n=2000, w=np.arange(2000)).evaluate("sum(w[i] for i)") == 1999 * 1000
