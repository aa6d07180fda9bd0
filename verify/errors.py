"""The ways in which reading or evaluating a statement can stop short."""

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
