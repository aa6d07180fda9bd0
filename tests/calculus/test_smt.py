import time
from fractions import Fraction

import mishaps
import pytest

from verify import smt
from verify.effort import Effort, OutOfTime
from verify.smt import Solver

X = "(declare-const x Real)"
THIRD = X + "(assert (= (* 3 x) 1))"


def solve(text):
    with Solver(Effort(1)) as solver:
        return solver.check(text, 100_000)


def test_models_and_cores():
    assert solve(THIRD).model == {"x": Fraction(1, 3)}
    assert abs(solve(X + "(assert (= (* x x) 2))").model["x"] ** 2 - 2) < 1e-30
    named = "(assert (! (> x 1) :named a)) (assert (! (< x 9) :named b)) (assert (! (< x 0) :named c))"
    assert solve(X + named) == smt.Answer("unsat", core=("a", "c"))
    with pytest.raises(ValueError, match="cannot read"):
        solve("(assert y)")


def test_a_query_that_overruns_is_unknown_and_the_next_is_answered(monkeypatch):
    with Solver(Effort(1)) as solver:
        with monkeypatch.context() as patch:
            patch.setattr(smt, "_solve", mishaps.hang)
            patch.setattr(smt, "_BACKSTOP_SECONDS", 0.05)
            assert solver.check(THIRD, 1).status == "unknown"
        assert solver.effort.cuts == {"work"}
        assert solver.check(THIRD, 1000).status == "sat"
        monkeypatch.setattr(smt, "_solve", mishaps.hang)
        solver.effort.deadline = time.monotonic() + 0.05
        with pytest.raises(OutOfTime):
            solver.check(THIRD, 1)


def test_one_session_sets_no_option_for_the_next():
    divided = X + "(assert (> (/ 1.0 x) x))(assert (> x 0))"
    assert solve("(set-option :tactic.default_tactic fail)" + divided).status == "unknown"
    assert solve(divided).status == "sat"
