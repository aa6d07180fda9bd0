"""Running z3 in a process that can be killed, since it may overrun its own limits."""

import gc
import os
import signal
import threading
import time
from dataclasses import dataclass, field
from fractions import Fraction
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Literal, NoReturn, Self

from verify.effort import Effort, OutOfTime

# The backstop is meant never to fire before `rlimit` does, because results should not depend on the clock.
_BACKSTOP_SECONDS = 10.0
_RLIMIT_PER_SECOND = 200_000
_MEGABYTES = 2048
_DIGITS = 40


@dataclass(frozen=True)
class Answer:
    """`model` has the numeric constants, algebraic ones rounded. `core` has names of `:named` assertions."""

    status: Literal["sat", "unsat", "unknown"]
    model: dict[str, Fraction] = field(default_factory=dict)
    core: tuple[str, ...] = ()


class Solver:
    """One worker, started on the first query and ended with the `with` block."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self._worker: tuple[int, Connection] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def check(self, smt2_text: str, rlimit: int) -> Answer:
        """Whether the assertions can all hold. Queries share nothing. Malformed text is a `ValueError`."""
        seconds = _BACKSTOP_SECONDS + rlimit / _RLIMIT_PER_SECOND
        deadline = self.effort.deadline
        if deadline is not None:
            seconds = min(seconds, deadline - time.monotonic())
        reply = None
        try:
            if seconds > 0:
                connection = self._connection()
                connection.send((smt2_text, max(rlimit, 1)))
                reply = connection.recv() if connection.poll(seconds) else None
        except (EOFError, ConnectionError):
            pass  # z3 crashed or ran out of memory
        finally:
            if reply is None:
                self.close()
        if isinstance(reply, ValueError):
            raise reply
        if reply is None and deadline is not None and time.monotonic() >= deadline:
            raise OutOfTime
        return reply or Answer("unknown")

    def close(self) -> None:
        if self._worker is not None:
            (pid, connection), self._worker = self._worker, None
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            connection.close()

    def _connection(self) -> Connection:
        if self._worker is None:
            # Imported before the fork, so that only the first worker waits for it.
            import z3  # noqa: F401

            ours, theirs = Pipe()
            parent = os.getpid()
            # `multiprocessing.Process` refuses to start inside a daemonic worker.
            pid = os.fork()
            if pid == 0:
                _serve(theirs, parent)
            self._worker = pid, ours
            theirs.close()
        return self._worker[1]


def _serve(connection: Connection, parent: int) -> NoReturn:
    try:
        import z3

        gc.freeze()  # the parent's objects must not be finalised here
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threading.Thread(target=_watch, args=(parent,), daemon=True).start()
        z3.set_param("memory_max_size", _MEGABYTES)
        context = z3.Context()  # costs ten times what a small query does
        while True:
            connection.send(_solve(z3, context, *connection.recv()))
    finally:
        os._exit(0)


def _watch(parent: int) -> NoReturn:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(0)


def _solve(z3: Any, context: Any, text: str, rlimit: int) -> Answer | ValueError:
    solver = z3.Solver(ctx=context)
    solver.set(rlimit=rlimit, ctrl_c=False)
    try:
        solver.from_string("(set-option :produce-unsat-cores true)" * (":named" in text) + text)
    except z3.Z3Exception as error:
        return ValueError(f"z3 cannot read the query: {error}")
    status = solver.check()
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
