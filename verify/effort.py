"""Counting work, so that results do not depend on the speed of the machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from verify.errors import TooMuchWork


class OutOfTime(Exception):
    """The user's `--budget` is spent. Unlike `TooMuchWork`, it ends every method, not one attempt."""


@dataclass
class Effort:
    """An allowance of work. One unit is about one scalar operation, near a microsecond."""

    limit: int
    deadline: float | None = None
    # Told what is being done and what fraction of it is finished.
    progress: Callable[[str, float], None] = lambda task, done: None
    spent: int = 0

    def spend(self, units: int, task: str = "the evaluation") -> None:
        self.spent += units
        if self.spent > self.limit:
            raise TooMuchWork(f"{task} needs more than the limit of {self.limit:,} operations")
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise OutOfTime

    def allowance(self, limit: int, share: float = 1.0) -> "Effort":
        """A separate allowance for one attempt, with this share of the time that is left."""
        if self.deadline is None:
            return Effort(limit, None, self.progress)
        return Effort(limit, self.deadline - (1 - share) * (self.deadline - time.monotonic()), self.progress)
