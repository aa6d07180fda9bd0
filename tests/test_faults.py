"""Inputs that are easy to get wrong, to crash on or to spend minutes on."""

import pytest
from support import CASES

import verify

FAULTS = CASES / "faults"
# The verdicts of the files that have no `expect` line. None is an input error.
VERDICTS = {
    "budget_paths": {"undefined"},
    "budget_permutation": {"proved", "open"},
    "budget_roots": {"proved"},
    "given_binds_other_loop": {"proved"},
    "line_search": {"proved", "open"},
    "no_draws": {"proved", "open"},
    "polyak_lojasiewicz": {"proved", "open"},
    "trailing_comma": None,
}


@pytest.mark.parametrize("path", sorted(FAULTS.glob("*.thm")), ids=lambda path: path.stem)
def test_each_gets_its_right_result(path):
    verdicts = VERDICTS.get(path.stem, ())
    if verdicts is None:
        with pytest.raises(verify.InputError, match="comma"):
            verify.load(path)
        return
    result = verify.load(path).check(effort=0.1, exact=path.stem == "budget_roots")["bound"]
    assert result.verdict in (verdicts or {result.expected})
    assert {setback.cause for setback in result.setbacks} <= {"work"}


@pytest.mark.parametrize(
    ("source", "verdicts"),
    [
        # The range is longer than Python's `len` can say.
        (
            "index t < 10^19\ndraw G[t] ~ {1: 1/2, -1: 1/2}\nlet X[0] = 0\nlet X[t+1] = X[t] + G[t]\n"
            "claim c: E(X[10^19]^2) <= 1",
            {"refuted", "open"},
        ),
        # The rare outcome is below the simulator's usual precision.
        ("draw G ~ {10^80: 10^-79, 0: 1 - 10^-79}\nclaim c: E(G) <= 1", {"refuted"}),
        (
            "real a\nfunction f\nvector x\nassume h: a^0 == 1 and smooth(f, 1)\nlet y = x - grad(f, x)\n"
            "claim c: f(y) <= f(x) - a",
            {"refuted"},
        ),
    ],
)
def test_extreme_numbers_break_no_method(source, verdicts):
    result = verify.parse(source).check(effort=0.1)["c"]
    assert result.verdict in verdicts
    assert not [setback for setback in result.setbacks if setback.error]
