"""One method on one claim, run in a process of its own so that it can be stopped and can fail alone."""

import time
from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass
from typing import Any

from verify import processes
from verify.effort import Effort, Limit, OutOfTime
from verify.errors import InputError, Undecided

# What a new process imports while its first task is being prepared.
METHODS = "verify.check.methods"
# A task that is past its time gets these seconds, and this share of what its claim has left, to hand in what it has.
GRACE_SECONDS = 0.4
_GRACE_SHARE = 0.25
_ATTEMPTS = 3
_PROGRESS_SECONDS = 0.1
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Task:
    """`function(*arguments, effort)`. Its result is None if it is cut short, gives up or fails."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    work: int
    # What to show while it runs, and how far along the plan then is.
    doing: str = ""
    done: float = 0.0
    # The share of the remaining time that it may take.
    share: float = 1.0
    # Whether it stays on this machine, being quick or using the cores itself.
    local: bool = False
    # Whether the result is as complete without it.
    optional: bool = False
    # Tasks with one key are the same, and run once, whichever plans ask for them.
    key: Hashable = None


# A plan yields lists of tasks and is sent their results, in order.
type Plan[T] = Generator[list[Task], list[Any], T]


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    cuts: frozenset[Limit] = frozenset()
    # What went wrong in the tool itself.
    failure: str | None = None
    # A fault of the input that only running it shows.
    refusal: InputError | None = None


OUT_OF_TIME = Outcome(cuts=frozenset(["time"]))


def supervise(
    task: Task,
    seconds: float,
    memory: float,
    progress: Progress = lambda doing, done: None,
    cancelled: Callable[[], bool] = bool,
) -> Outcome:
    """Run a task of a claim that has `seconds` left. It is pure, so if its process dies it is simply run again."""
    end = time.monotonic() + seconds
    for _ in range(_ATTEMPTS):
        left = end - time.monotonic()
        if left <= 0:
            return OUT_OF_TIME
        own = left * task.share
        limit = own + GRACE_SECONDS + _GRACE_SHARE * (left - own)
        try:
            with processes.borrowed(METHODS) as child:
                return child.call(
                    perform, task, own, seconds=limit, memory=memory, listen=progress, cancelled=cancelled
                )
        except processes.Failed as error:
            return Outcome(failure=str(error))
        except processes.Stopped as stop:
            if stop.cause != "died":
                return Outcome(cuts=frozenset(["memory"])) if stop.cause == "memory" else OUT_OF_TIME
    return Outcome(failure=f"its process died {_ATTEMPTS} times")


def perform(task: Task, seconds: float, progress: Progress) -> Outcome:
    due = 0.0

    def now_and_then(doing: str, done: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _PROGRESS_SECONDS
            progress(doing, done)

    effort, value = Effort(task.work, time.monotonic() + seconds, now_and_then), None
    try:
        value = task.function(*task.arguments, effort)
    except InputError as error:
        return Outcome(refusal=error)
    except OutOfTime:
        effort.cuts.add("time")
    except Undecided as error:
        effort.note(error)
    return Outcome(value, frozenset(effort.cuts))
