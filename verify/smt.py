"""Running z3 in a process that can be stopped, since it may overrun its own limits."""

import math
import os
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal, Self

lazy import z3

from verify import processes
from verify.effort import Effort

# The backstop is meant never to fire before `rlimit` does, because results should not depend on the clock.
_BACKSTOP_SECONDS = 10.0
_RLIMIT_PER_SECOND = 200_000
_MEMORY = 10**9
_DIGITS = 40


@dataclass(frozen=True)
class Answer:
    """`model` has the numeric constants, algebraic ones rounded. `core` has names of `:named` assertions."""

    status: Literal["sat", "unsat", "unknown"]
    model: dict[str, Fraction] = field(default_factory=dict)
    core: tuple[str, ...] = ()


class Solver:
    """Holds one process from the first query to the end of the `with` block."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self._session = os.urandom(16)
        self._held = ExitStack()
        self._child: processes.Child | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()
        self._child = None

    def check(self, smt2_text: str, rlimit: int) -> Answer:
        """Whether the assertions can all hold. Queries share nothing. Malformed text is a `ValueError`."""
        self.effort.spend(0)
        left = (self.effort.deadline or math.inf) - time.monotonic()
        seconds = min(_BACKSTOP_SECONDS + rlimit / _RLIMIT_PER_SECOND, left)
        if self._child is None or not self._child.is_alive:
            self._child = self._held.enter_context(processes.borrowed("z3"))
        try:
            reply = self._child.call(
                _solve, self._session, smt2_text, max(rlimit, 1), seconds=seconds, memory=_MEMORY
            )
        except processes.Stopped as stop:
            self.effort.spend(0)
            self.effort.cuts.add("memory" if stop.cause == "memory" else "work")
            return Answer("unknown")
        if isinstance(reply, ValueError):
            raise reply
        return reply


@lru_cache(maxsize=1)
def _context(session: bytes) -> Any:
    """A context costs ten times what a small query does. A new session's answers owe nothing to an earlier one."""
    z3.reset_params()
    return z3.Context()


def _solve(session: bytes, text: str, rlimit: int) -> Answer | ValueError:
    solver = z3.Solver(ctx=_context(session))
    solver.set(rlimit=rlimit, ctrl_c=False)
    try:
        solver.from_string("(set-option :produce-unsat-cores true)" * (":named" in text) + text)
    except z3.Z3Exception as error:
        return ValueError(f"z3 cannot read the query: {error}")
    try:
        status = solver.check()
    except z3.Z3Exception:  # it gives up on some queries in this way
        return Answer("unknown")
    if status == z3.unsat:
        return Answer("unsat", core=tuple(sorted(name.decl().name() for name in solver.unsat_core())))
    if status != z3.sat:
        return Answer("unknown")
    model, values = solver.model(), {}
    for name in model.decls():
        value = model[name]
        if z3.is_algebraic_value(value):
            value = value.approx(_DIGITS)
        if z3.is_int_value(value) or z3.is_rational_value(value):
            values[name.name()] = Fraction(value.as_string())
    return Answer("sat", dict(sorted(values.items())))
