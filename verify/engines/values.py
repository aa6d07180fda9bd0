"""What a traced formula can come to besides a scalar, and how tracing can stop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from verify.errors import Place, TooMuchWork, Undecided
from verify.graph.node import Fault, Value

type Vector = tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Members:
    """A set of whole numbers: for each one that it may hold, the condition that it does.

    `size` is undefined wherever the set is.
    """

    items: Mapping[int, Value]
    size: Value


@dataclass(frozen=True)
class Picked:
    """One of several convex sets, by an index that is random. With no options, the index is a fault."""

    index: Value
    options: tuple[Any, ...]


class Undefined(Exception):
    """A formula is certainly undefined."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault


class Unfixed(Undecided):
    """An entry of a symbol, or an oracle's noise, is free: the statement is not an instance."""

    def __init__(self, name: str, indices: tuple[int, ...]) -> None:
        super().__init__(name, indices)
        self.name = name
        self.indices = indices

    def __str__(self) -> str:
        return f"{label(self.name, self.indices)} is not fixed"


def label(name: str, indices: Sequence[int]) -> str:
    return name + (f"[{','.join(map(str, indices))}]" if indices else "")


def within(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise TooMuchWork(f"{what} is past the limit of {limit:,}")


def scalars(value: Any) -> Vector:
    """The entries of a vector, or a scalar alone."""
    return value if type(value) is tuple else (value,)


def shaped(entries: Sequence[Any], like: Any) -> Any:
    """The inverse of `scalars`."""
    return tuple(entries) if type(like) is tuple else entries[0]


def entrywise(operation: Callable[..., Value], args: Sequence[Any], place: Place | None) -> Any:
    """`operation` on scalars, or on each entry of vectors."""
    if type(args[0]) is not tuple:
        return operation(*args)
    if any(len(arg) != len(args[0]) for arg in args):
        raise Undefined(Fault("vectors of different lengths are combined", place))
    return tuple([operation(*entries) for entries in zip(*args, strict=True)])
