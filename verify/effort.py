"""Counting work, so that results do not depend on the speed of the machine."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

from verify.errors import TooMuchWork, Undecided

# The kinds of limit that can cut a method short.
Limit = Literal["time", "work", "memory"]


class OutOfTime(Exception):
    """The claim's time is spent. Unlike `TooMuchWork`, it ends every method, not one attempt."""


@dataclass
class Effort:
    """An allowance of work. One unit is about one scalar operation, near a microsecond."""

    limit: int
    deadline: float | None = None
    # Told what is being done and what fraction of it is finished.
    progress: Callable[[str, float], None] = lambda task, done: None
    spent: int = 0
    # The limits that have cut the method short. All of its allowances share this set.
    cuts: set[Limit] = field(default_factory=set)

    def spend(self, units: int, task: str = "the evaluation") -> None:
        self.spent += units
        if self.spent > self.limit:
            raise TooMuchWork(f"{task} needs more than the limit of {self.limit:,} operations")
        if self.deadline is not None and time.monotonic() >= self.deadline:
            self.cuts.add("time")
            raise OutOfTime

    def note(self, error: Undecided) -> None:
        """Record why a whole method gave up."""
        if isinstance(error, TooMuchWork):
            self.cuts.add("work")

    @contextmanager
    def limited_to(self, limit: int) -> Iterator[None]:
        """Another limit for a while. What is spent meanwhile still counts."""
        before, self.limit = self.limit, limit
        try:
            yield
        finally:
            self.limit = before

    def allowance(self, limit: int, share: float = 1.0) -> Effort:
        """A separate allowance for one attempt, with this share of the time that is left."""
        deadline = self.deadline and self.deadline - (1 - share) * (self.deadline - time.monotonic())
        return replace(self, limit=limit, deadline=deadline, spent=0)
