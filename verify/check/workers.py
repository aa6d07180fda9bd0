"""Running plans in this process, on local cores or on a Dask cluster, through one code path.

A plan is a generator: it yields lists of tasks and is sent their results, in order. What it does next never
depends on where the tasks ran or which finished first.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass, field
from typing import Any, TypeVar

from verify.effort import Effort, OutOfTime
from verify.errors import InputError, Undecided
from verify.options import Options

_T = TypeVar("_T")
_RESTARTS = 5
# Arb's precision is shared by the threads of a process, and a Dask worker may have several.
_ONE_AT_A_TIME = threading.RLock()
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Task:
    """`function(*arguments, effort)`. Its result is None if the budget runs out, or if it gives up."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    work: int
    # What to show while it runs, and how far along the plan then is.
    doing: str = ""
    done: float = 0.0
    # The share of the remaining budget that it may take.
    share: float = 1.0
    # Whether it runs in this process, being quick or using the cores itself.
    local: bool = False


Plan = Generator[list[Task], list[Any], _T]


def perform(task: Task, deadline: float | None, progress: Progress | None = None) -> Any:
    """`deadline` is by the calendar clock, which machines share."""
    effort = Effort(0, deadline and time.monotonic() + deadline - time.time()).allowance(
        task.work, task.share
    )
    effort.progress = progress or effort.progress
    try:
        with _ONE_AT_A_TIME:
            effort.spend(0)
            return task.function(*task.arguments, effort)
    except (OutOfTime, Undecided):
        return None


@dataclass
class _Running:
    position: int
    name: str
    plan: Plan[Any]
    deadline: float | None
    tasks: list[Task] = field(default_factory=list)
    futures: list[Future[Any]] = field(default_factory=list)
    done: float = 0.0


class Workers:
    """Use it in a `with` block. Processes are started only when a task needs one."""

    def __init__(self, options: Options, progress: Progress | None = None) -> None:
        self.options = options
        self.progress = progress or (lambda doing, done: None)
        self.width = options.jobs
        self._executor: Executor | None = None
        self._client: Any = None
        self._restarts = 0

    def __enter__(self) -> "Workers":
        if self.options.scheduler:
            self._connect(self.options.scheduler)
        return self

    def __exit__(self, *error: object) -> None:
        if self._client:
            self._client.close()
        elif self._executor:
            processes = list(self._executor._processes.values())  # type: ignore[attr-defined]
            for process in processes:
                process.kill()
            self._executor.shutdown(cancel_futures=True)

    def run(self, plans: Iterable[tuple[str, Plan[_T]]], finished: Callable[[int, _T], None]) -> None:
        """Run the named plans, a few at a time. `finished` is told the position and result of each."""
        waiting = list(enumerate(plans))[::-1]
        total = len(waiting)
        active: list[_Running] = []
        while waiting or active:
            if waiting and len(active) < self.width:
                position, (name, plan) = waiting.pop()
                budget = self.options.budget
                active.append(_Running(position, name, plan, budget and time.time() + budget))
            else:
                wait(
                    [f for running in active for f in running.futures if not f.done()],
                    return_when=FIRST_COMPLETED,
                )
            for running in list(active):
                base = total - len(waiting) - len(active)

                def show(doing: str, done: float, running: _Running = running, base: int = base) -> None:
                    running.done = done
                    self.progress(f"{running.name}: {doing}", (base + sum(r.done for r in active)) / total)

                try:
                    while all(future.done() for future in running.futures):
                        self._advance(running, show)
                except StopIteration as stop:
                    active.remove(running)
                    finished(running.position, stop.value)

    def _advance(self, running: _Running, show: Progress) -> None:
        lost = [
            n for n, future in enumerate(running.futures) if isinstance(future.exception(), BrokenExecutor)
        ]
        for n in lost:
            running.futures[n] = self._submit(running.tasks[n], running.deadline, show)
        if not lost:
            results: Any = [future.result() for future in running.futures] if running.tasks else None
            running.tasks = running.plan.send(results)
            show(running.tasks[0].doing, running.tasks[0].done)
            running.futures = [self._submit(task, running.deadline, show) for task in running.tasks]

    def _submit(self, task: Task, deadline: float | None, show: Progress) -> Future[Any]:
        if task.local or (self.width == 1 and not self._client):
            future: Future[Any] = Future()
            future.set_result(perform(task, deadline, show if task.local else None))
            return future
        while True:
            self._executor = self._executor or _processes(self.width)
            try:
                return self._executor.submit(perform, task, deadline)
            except BrokenExecutor:
                # A worker has died. Its tasks are pure, so they are simply run again.
                self._executor.shutdown()
                self._executor, self._restarts = None, self._restarts + 1
                if self._restarts > _RESTARTS:
                    raise InputError(
                        "worker processes keep dying, perhaps for lack of memory; try --jobs 1"
                    ) from None

    def _connect(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs the `cluster` extra: install boundcheck[cluster]") from None
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach the scheduler at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        self.width = max(sum(self._client.nthreads().values()), 1)


def _processes(count: int) -> Executor:
    from concurrent.futures import ProcessPoolExecutor

    return ProcessPoolExecutor(count, initializer=_serve_parent)


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
