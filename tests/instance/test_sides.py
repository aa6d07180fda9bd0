"""A refuted claim shows the two sides of a comparison that fails."""

import json

import pytest

import verify
from verify.options import Options
from verify.report import data, digits, terminal, wording

PRELUDE = """
index t < 3
draw c[t] ~ coin(1/2)
draw B ~ subset(4, 2)
let early[t] = t < 2
let small(s) = s > -1 and s < 1
"""


@pytest.mark.parametrize(
    ("claim", "shown"),
    [
        ("5 <= 1 or 2 <= 1", "LHS = 2, RHS = 1 in `2 <= 1`"),
        ("not 1 <= 2", "LHS = 1, RHS = 2 in `1 > 2`"),
        ("not (1 < 2 implies 2 < 3)", "LHS = 2, RHS = 3 in `2 >= 3`"),
        ("any(i > 5 for i in 0..3)", "LHS = 3, RHS = 5 in `i > 5` at i = 3"),
        ("not any(i == 300 for i in 0..400)", "LHS = 300, RHS = 300 in `i != 300` at i = 300"),
        ("not any(i == 3 for i in B)", "LHS = 3, RHS = 3 in `i != 3` at i = 3"),
        ("[1, 2] == [1, 3]", "LHS = 2, RHS = 3 in `[1, 2][1] == [1, 3][1]`"),
        ("c[0] == 1 or c[1] > -1 and c[2] + 2 == 3", "LHS = 0, RHS = 1 in `c[0] == 1`"),
        ("if c[0] == 1 then 1 < 2 else exp(1) < 2", "LHS ≈ 2.71828183, RHS = 2 in `exp(1) < 2`"),
        ("(2 < 1 and 1/0 < 1) or 4 < 1", "LHS = 2, RHS = 1 in `2 < 1`"),
        ("early[t]", "LHS = 2, RHS = 2 in `t < 2` at t = 2"),
        ("small(3/2)", "LHS = 3/2, RHS = 1 in `s < 1` at s = 3/2"),
        ("all(s^2 > 0 for real s)", "LHS = 0, RHS = 0 in `s^2 > 0` at s = 0"),
        ("any(s^2 < -1 for real s)", "LHS = 0, RHS = -1 in `s^2 < -1` at s = 0"),
        ("1 + 10^-70 <= 1 or 2 <= 1", f"LHS ≈ 1.{'0' * 69}1, RHS = 1 in `1 + 10^(-70) <= 1`"),
        ("10^10^10 <= 1", "LHS ≈ 1e10000000000, RHS = 1"),
        ("exp(-10^10) <= 0", "LHS ≈ 9.27858442e-4342944820, RHS = 0"),
        ("10^10^10*(1 + 10^-12) <= 10^10^10", "LHS ≈ 1.000000000001e10000000000, RHS ≈ 1e10000000000"),
        ("1 <= -inf", "LHS = 1, RHS = -inf"),
        ("(if c[0] == 1 then inf else 0) <= 2", "LHS = inf, RHS = 2"),
    ],
)
def test_the_sides_are_shown(claim, shown):
    checked = verify.parse(f"{PRELUDE}claim a: {claim}").check()
    result = checked["a"]
    assert result.verdict == "refuted"
    assert wording.sides(result.evidence) == shown
    assert any(line.startswith(shown) for line in terminal.details(result, Options()))
    (written,) = json.loads(data.dumps([checked], Options()))["results"]
    assert written["link"]
    assert all(written[side] or written["far"][side] for side in ("lhs", "rhs"))


def test_the_ratio_is_that_of_the_sides_shown():
    assert verify.parse("claim a: 1 <= 2 and 1 <= -1").check()["a"].ratio is None


def test_wide_sides_that_are_barely_apart_are_written_as_intervals():
    assert digits.readable((1001, 1999), (1000, 1000)) == "∈ [1001, 1999]"
