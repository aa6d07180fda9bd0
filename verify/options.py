"""What a user can choose about a check."""

import math
from dataclasses import dataclass
from pathlib import Path

from verify import limits
from verify.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Options:
    # Whether rational values are kept exact, and otherwise how many significant digits are certified.
    exact: bool = False
    digits: int = 9
    # Seconds for each claim.
    budget: float | None = None
    # Multiplies the work that each method may do.
    effort: float = 1.0
    max_paths: int = limits.PATHS
    # Gigabytes for each process.
    memory: float = limits.MEMORY
    seed: int = 0
    jobs: int = 1
    # The address of a Dask scheduler.
    scheduler: str | None = None
    # Where campaigns are saved as they run, and whether to go on from what is there.
    out: Path | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.digits <= limits.DIGITS:
            raise InputError(f"the number of digits lies between 1 and {limits.DIGITS:,}")
        if not 1 <= self.jobs <= limits.JOBS:
            raise InputError(f"the number of jobs lies between 1 and {limits.JOBS}")
        for name in ("budget", "effort", "max_paths", "memory"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name.replace('_', '-')} must be a positive number")
        if self.resume and self.out is None:
            raise InputError("resuming needs the folder where the campaign was saved")

    def seconds(self, effort: float = 1) -> float:
        """The time for one claim of a statement whose own `effort` line says this."""
        return self.budget or limits.SECONDS * max(self.effort * effort, self.max_paths / limits.PATHS, 1)

    def work(self, units: int) -> int:
        """The work allowed to a method that stops as soon as it has an answer. Effort can only raise it."""
        return int(units * max(self.effort, 1))
