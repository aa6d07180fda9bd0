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
