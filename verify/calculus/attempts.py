"""Combining arguments of which any may fail to decide."""

from collections.abc import Callable, Iterable

from verify.errors import Undecided


def first[T](*attempts: Callable[[], T | None]) -> T:
    """The first answer. An attempt that has none returns None or raises `Undecided`."""
    doubt = None
    for attempt in attempts:
        try:
            if (answer := attempt()) is not None:
                return answer
        except Undecided as error:
            doubt = doubt or error
    raise doubt or Undecided("no method applies to this function")


def every[T](test: Callable[[T], bool], items: Iterable[T]) -> bool:
    """Like `all`, but one certain failure outweighs any doubt."""
    doubt = None
    for item in items:
        try:
            if not test(item):
                return False
        except Undecided as error:
            doubt = doubt or error
    if doubt:
        raise doubt
    return True
