from dataclasses import replace
from fractions import Fraction

import pytest
from report.reports import FALSE, SGD, TRUE, VALUES, judged

from verify.language.load import loads
from verify.report import curves, markdown, slices, worked


def working(source):
    found = judged(source)
    assert found.verdict == "refuted"
    return markdown.write(worked.run(loads(found.source), found)).replace("\\", "").splitlines()


def test_a_small_run_is_worked_out_path_by_path():
    # X[t+1] = (X[t] + I[t])/2, so X[2] = I[0]/4 + I[1]/2.
    lines = working(SGD + FALSE + VALUES)
    for line in (
        "| Path | 1 | 2 | 3 | 4 |",
        "| probability | 1/9 | 2/9 | 2/9 | 4/9 |",
        "| `I[0]` | 0 | 0 | 1 | 1 |",
        "| `grad(f[I[0]], X[0])` | [0] | [0] | [−1] | [−1] |",
        "| `X[2]` | [0] | [1/2] | [1/4] | [3/4] |",
        "| `norm(X[T])^2` | 0 | 1/4 | 1/16 | 9/16 |",
        "| × probability | 0 | 1/18 | 1/72 | 1/4 |",
        "`E(norm(X[T])^2)` = 23/72",
        "So LHS = 23/72, RHS = 1/4, and the claim fails.",
    ):
        assert line in lines


def test_a_claim_about_every_path_names_the_path_that_fails():
    lines = working(SGD + VALUES + "claim bound: E(X[t+1][0] given t) <= 1/2")
    assert "| `E(X[1+1][0] given 1)` | 1/3 | 1/3 | 7/12 | 7/12 |" in lines
    assert "So LHS = 7/12, RHS = 1/2 on paths 3, 4, and the claim fails." in lines


def test_an_irrational_value_is_not_passed_off_as_a_fraction():
    lines = working("let a = sqrt(2)\nlet b = a^2/3\nclaim bound: a < b")
    assert "`a` ≈ 1.41421356; `b` = 2/3" in lines


@pytest.mark.parametrize(
    "source",
    [SGD + FALSE + VALUES.replace("T = 2", "T = 9"), "let a = 1/10^70\nclaim bound: a <= 0"],
    ids=["many paths", "tiny gap"],
)
def test_what_a_pencil_cannot_check_is_left_out(source):
    assert working(source) == [""]


def test_a_run_that_misses_the_certified_sides_is_left_out():
    found = judged(SGD + FALSE + VALUES)
    assert worked.run(loads(found.source), replace(found, lhs=(Fraction(1), Fraction(1)))) == []


def test_sweeps_show_true_values_within_the_hypotheses():
    original = SGD + TRUE + "assume short: T <= 5\n"
    found = judged(original + VALUES)
    (figure,) = curves.sweeps(loads(found.source), found, loads(original))
    horizon, constant = figure.plots
    # The mean of X[T] is (2/3)(1 - 2^-T), and its variance is (2/27)(1 - 4^-T).
    expected = {T: 4 / 9 * (1 - 2**-T) ** 2 + 2 / 27 * (1 - 4**-T) for T in range(1, 6)}
    assert dict(horizon.series[0].points) == pytest.approx(expected, rel=1e-3)
    assert (constant.x_label, constant.mark) == ("gamma", 0.5)
    ratios = dict(constant.series[0].points)
    assert max(ratios) == 0.5
    assert ratios[0.25] == pytest.approx((2 / 3 * 7 / 16) ** 2 + 2 / 9 * (1 / 16 + 9 / 256), rel=1e-3)


def test_the_horizon_is_found_without_a_declared_index():
    source = "integer n, T\nlet n = 1\nlet T = 2\nlet a[0] = n\nlet a[t+1] = a[t]/2\nclaim bound: a[T] < 0"
    assert curves.horizon(loads(source)) == "T"
    assert curves.horizon(loads("integer n\nlet n = 1\nclaim bound: n < 0")) is None


def test_functions_are_drawn_with_their_gradients():
    (figure,) = slices.functions(loads(SGD + FALSE + VALUES))
    values, slopes = (plot.series[1].points for plot in figure.plots)
    assert values[0][0] < 0 < 0.5 < values[-1][0]
    assert [y for _, y in values] == pytest.approx([(x - 1) ** 2 / 2 for x, _ in values])
    assert [y for _, y in slopes] == pytest.approx([x - 1 for x, _ in slopes])


def test_a_function_of_several_variables_is_drawn_along_a_line():
    source = "vector u\nfunction f\nlet u = [3, 4]\nlet f(x) = norm(x)^2\nclaim bound: f(u) < f([0, 0])"
    (figure,) = slices.functions(loads(source))
    points = figure.plots[0].series[0].points
    assert [y for _, y in points] == pytest.approx([(5 - s) ** 2 for s, _ in points], abs=1e-9)
