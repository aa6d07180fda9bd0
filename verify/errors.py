"""The ways in which reading or evaluating a statement can stop short."""

import traceback
from pathlib import Path
from typing import NamedTuple


class Place(NamedTuple):
    """Where something was written. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class InputError(Exception):
    """The user's input is malformed or past a stated limit. The command exits with status 2."""

    def __init__(self, cause: str, place: Place | None = None) -> None:
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


class Undecided(Exception):
    """A question was not settled. It can only ever lead to the verdict `open`."""


class Unsupported(Undecided):
    """This method does not apply; another may."""


class TooMuchWork(Undecided):
    """The work would pass a stated limit."""


def described(error: BaseException) -> str:
    """An internal error in one line, with the last place in this package that it came through."""
    package = Path(__file__).parent
    places = [
        f" (at {Path(frame.f_code.co_filename).relative_to(package).as_posix()}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if Path(frame.f_code.co_filename).is_relative_to(package)
    ]
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}{''.join(places[-1:])}"
