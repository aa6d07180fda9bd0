"""Running plans on local cores or on a Dask cluster, through one code path.

What a plan does next never depends on where its tasks ran or which finished first. Only plans run in this process.
"""

import time
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from verify import limits
from verify.check.tasks import GRACE_SECONDS, OUT_OF_TIME, Outcome, Plan, Progress, Task, supervise
from verify.errors import InputError, described
from verify.options import Options
from verify.results import Setback
lazy from verify.check.cluster import Cluster

_POLL_SECONDS = 0.1
# How long past its claim's time a task is waited for, where a cluster is slow to answer.
_PATIENCE_SECONDS = GRACE_SECONDS + 0.6
# About what a process takes to start. Work that ends sooner on one core would only wait for a second.
_ONE_CORE_SECONDS = 0.2


@dataclass(frozen=True)
class Job[T]:
    name: str
    plan: Plan[T]
    seconds: float


@dataclass
class _Running:
    position: int
    job: Job[Any]
    deadline: float
    tasks: list[Task] = field(default_factory=list)
    # One for each task that has been started.
    futures: list[Future[Outcome]] = field(default_factory=list)
    setbacks: dict[Setback, None] = field(default_factory=dict)
    doing: str = ""
    done: float = 0.0

    @property
    def busy(self) -> int:
        return sum(not future.done() for future in self.futures)

    def note(self, doing: str, done: float) -> None:
        self.doing, self.done = doing, done


class Workers:
    """Use it in a `with` block."""

    def __init__(self, options: Options, progress: Progress | None = None) -> None:
        self.options = options
        self.progress = progress or (lambda doing, done: None)
        self._since = time.monotonic()
        # Each thread only waits for a process.
        self._threads = ThreadPoolExecutor(limits.JOBS)
        self._cancelled = Event()
        self._cluster: Cluster | None = None
        self._shared: dict[Hashable, Future[Outcome]] = {}

    def __enter__(self) -> Workers:
        if self.options.scheduler:
            self._cluster = Cluster(self.options.scheduler)
        return self

    def __exit__(self, *error: object) -> None:
        self._cancelled.set()
        self._threads.shutdown()
        if self._cluster:
            self._cluster.close()

    @property
    def width(self) -> int:
        """How many tasks may run at once."""
        if self._cluster:
            return min(self._cluster.width, limits.JOBS)
        return self.options.jobs if time.monotonic() > self._since + _ONE_CORE_SECONDS else 1

    def run[T](
        self, jobs: Iterable[Job[T]], finished: Callable[[int, T | None, tuple[Setback, ...]], None]
    ) -> None:
        """Run the plans, a few at a time. `finished` is told the position, the result and the setbacks of each.

        The result is None if the plan itself failed.
        """
        waiting = list(enumerate(jobs))[::-1]
        total = len(waiting)
        active: list[_Running] = []
        while waiting or active:
            while waiting and len(active) < self.width:
                position, job = waiting.pop()
                active.append(_Running(position, job, time.monotonic() + job.seconds))
            for running in list(active):
                try:
                    self._advance(running)
                except StopIteration as stop:
                    active.remove(running)
                    finished(running.position, stop.value, tuple(running.setbacks))
            if active and not (waiting and len(active) < self.width):
                self._start(active)
                share = (total - len(waiting) - sum(1 - running.done for running in active)) / total
                self.progress(f"{active[0].job.name}: {active[0].doing}", share)
                self._wait(active)

    def _start(self, active: list[_Running]) -> None:
        """Each plan has one core that is its own, so that a task that is stuck takes no other claim's time."""
        for running in active:
            for task in running.tasks[len(running.futures) :]:
                if running.busy and sum(max(other.busy, 1) for other in active) >= self.width:
                    break
                running.futures.append(self._submit(task, running))

    def _wait(self, active: list[_Running]) -> None:
        busy = [[future for future in running.futures if not future.done()] for running in active]
        if all(busy):
            wait([future for own in busy for future in own], _POLL_SECONDS, FIRST_COMPLETED)

    def _submit(self, task: Task, running: _Running) -> Future[Outcome]:
        if task.key is None:
            return self._started(task, running)
        shared = self._shared.get(task.key)
        # Another claim's lack of time is not this one's.
        if shared is None or (
            shared.done() and (shared.cancelled() or shared.exception() or "time" in shared.result().cuts)
        ):
            self._shared[task.key] = self._started(task, running)
        return self._shared[task.key]

    def _started(self, task: Task, running: _Running) -> Future[Outcome]:
        seconds, memory = running.deadline - time.monotonic(), self.options.memory * 1e9
        if task.local or not self._cluster or seconds <= 0:
            return self._threads.submit(
                supervise, task, seconds, memory, running.note, self._cancelled.is_set
            )
        return Future() if self._cluster.lost else self._cluster.submit(task, seconds, memory)

    def _advance(self, running: _Running) -> None:
        """Send the plan its results once they are all in. Raises `StopIteration` at its end."""
        outcomes = [
            self._outcome(*pair, running) for pair in zip(running.tasks, running.futures, strict=False)
        ]
        if len(outcomes) < len(running.tasks) or None in outcomes:
            return
        values = [
            self._value(*pair, running) for pair in zip(running.tasks, filter(None, outcomes), strict=True)
        ]
        try:
            running.tasks, running.futures = running.job.plan.send(values or None), []  # type: ignore[arg-type]
        except InputError, StopIteration:
            raise
        except Exception as error:
            running.setbacks[Setback("planning", "failure", described(error))] = None
            raise StopIteration from None
        running.note(running.tasks[0].doing, running.tasks[0].done)

    def _outcome(self, task: Task, future: Future[Outcome], running: _Running) -> Outcome | None:
        """None while it may still come."""
        is_late = time.monotonic() > running.deadline + _PATIENCE_SECONDS
        if self._cluster and not (task.local or future.done()) and (is_late or self._cluster.lost):
            future.cancel()
        if not future.done():
            # A task that is shared may belong to a claim with more time.
            return OUT_OF_TIME if is_late and task.key is not None else None
        try:
            return future.result()
        except CancelledError:
            lost = self._cluster.lost if self._cluster else None
            return (
                OUT_OF_TIME
                if is_late and not lost
                else Outcome(failure=lost or "the scheduler dropped the task")
            )
        except Exception as error:
            return Outcome(failure=described(error))

    def _value(self, task: Task, outcome: Outcome, running: _Running) -> Any:
        if outcome.refusal:
            raise outcome.refusal
        setbacks = [] if task.optional else [Setback(task.doing, cut) for cut in sorted(outcome.cuts)]
        setbacks += [Setback(task.doing, "failure", outcome.failure)] if outcome.failure else []
        running.setbacks |= dict.fromkeys(setbacks)
        return outcome.value
