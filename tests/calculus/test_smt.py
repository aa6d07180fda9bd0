import os
import signal
import subprocess
import sys
import time
from fractions import Fraction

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


def test_a_worker_that_overruns_is_replaced(monkeypatch):
    real = smt._solve
    monkeypatch.setattr(smt, "_solve", lambda *query: real(*query) if query[-2] else time.sleep(600))
    with Solver(Effort(1)) as solver:
        assert solver.check(THIRD, 1000).status == "sat"
        pid = solver._worker[0]
        with monkeypatch.context() as patch:
            patch.setattr(smt, "_BACKSTOP_SECONDS", 0.05)
            assert solver.check("", 1).status == "unknown"
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
        assert solver.check(THIRD, 1000).status == "sat"
        solver.effort.deadline = time.monotonic() + 0.05
        with pytest.raises(OutOfTime):
            solver.check("", 1)


def test_inside_a_daemonic_process():
    script = f"""
import multiprocessing
from verify.effort import Effort
from verify.smt import Solver

def status(text):
    with Solver(Effort(1)) as solver:
        return solver.check(text, 1000).status

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(status, ({THIRD!r},)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "sat\n"


def test_the_worker_ends_when_its_parent_is_killed():
    script = """
import os, signal, time
from verify import smt
from verify.effort import Effort

smt._solve = lambda *query: (os.kill(os.getppid(), signal.SIGKILL), time.sleep(600))
smt.Solver(Effort(1)).check("", 1)
"""
    # The worker holds the pipe open for as long as it lives.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60, check=False)
    assert done.returncode == -signal.SIGKILL
