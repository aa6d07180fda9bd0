"""The nodes of a scalar expression graph. `Graph` builds them.

| op | args | data | value |
| --- | --- | --- | --- |
| constant | | a rational too long to fold | |
| input | | a label | any real number |
| opaque | | a function of the valuation | a constant that only its maker can enclose |
| fault | | a `Fault` | undefined |
| inf | | +1 or -1 | undefined, unless `min`, `max` or a comparison removes it |
| linear | x | (c, coefficients) | c + Σ coefficient·x |
| mul, min, max | x, y | | |
| pow | x | a rational exponent | |
| power | x, y | | x^y |
| those in `vocabulary.UNARY` | x | | |
| routine | a point's entries | (routine, j) | what `routine.enclose(point, j)` gives, as for an interpolant |
| lt, le, eq | x | | 1 if x < 0, x ≤ 0, x = 0, else 0 |
| pick | j, options | | option j; the others may be undefined |
| draw | probabilities, for a `choice` | a `Draw` | an outcome: a tuple of whole numbers |
| entry, member | a draw | k | outcome[k]; 1 if k is in the outcome, else 0 |
| expect | x | | the expectation of x |
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations, permutations
from operator import attrgetter
from typing import Any, Literal, NamedTuple, final

from gmpy2 import comb, fac, mpq

from verify.errors import Place

ZERO, ONE = mpq(0), mpq(1)

# A node's flags. It inherits each from its arguments.
FREE = 1  # reads an input
PENDING = 2  # reads an expectation, which no engine has computed yet
PARTIAL = 4  # may be undefined


class Sign(IntEnum):
    """What a node's form shows about its sign, wherever it is defined."""

    UNKNOWN = 0
    NONNEGATIVE = 1
    POSITIVE = 2


@dataclass(frozen=True)
class Fault:
    """The value of something undefined or, if not `certain`, of something that could not be evaluated."""

    cause: str
    place: Place | None = None
    certain: bool = True
    # Whether it is the gradient of a function that is not differentiable.
    is_kink: bool = False

    def __str__(self) -> str:
        return f"{self.cause} at {self.place}" if self.place else self.cause


class Draw(NamedTuple):
    """One random draw. A `subset` has `size` of 0..n-1; a `choice` takes one of them with given probabilities."""

    name: str
    indices: tuple[int, ...]
    stamp: tuple[int, ...]
    law: Literal["subset", "permutation", "choice"]
    n: int
    size: int = 1

    @property
    def label(self) -> str:
        return self.name + (f"[{','.join(map(str, self.indices))}]" if self.indices else "")

    @property
    def outcome_count(self) -> int:
        return int(fac(self.n) if self.law == "permutation" else comb(self.n, self.size))

    def outcomes(self) -> Iterator[tuple[int, ...]]:
        return (
            permutations(range(self.n))
            if self.law == "permutation"
            else combinations(range(self.n), self.size)
        )


@final
class Node:
    """Equal nodes of one graph are the same object. `serial` rises from arguments to results.

    `stamp` is that of the latest draw that the node reads, and empty if it is not random.
    """

    __slots__ = ("args", "data", "flags", "op", "place", "serial", "sign", "stamp")

    def __init__(self, op: str, args: tuple[Value, ...], data: Any, serial: int) -> None:
        self.op = op
        self.args = args
        self.data = data
        self.serial = serial
        self.flags = 0
        self.sign = Sign.UNKNOWN
        self.stamp: tuple[int, ...] = ()
        self.place: Place | None = None

    def __repr__(self) -> str:
        return f"<{self.op} #{self.serial}>"


# A condition is a value that is 0 or 1.
type Value = Node | mpq


def is_closed(value: Value) -> bool:
    """Whether it is one real number that can be evaluated now."""
    return type(value) is not Node or not (value.stamp or value.flags & (FREE | PENDING))


def is_random(value: Value) -> bool:
    return type(value) is Node and bool(value.stamp)


def has_flag(value: Value, flag: int) -> bool:
    return type(value) is Node and bool(value.flags & flag)


def bit_size(value: mpq) -> int:
    return value.numerator.bit_length() + value.denominator.bit_length()


def prerequisites(node: Node) -> Sequence[Value]:
    """What is evaluated before it: its arguments, or what an opaque constant says that it reads."""
    return getattr(node.data, "reads", ()) if node.op == "opaque" else node.args


def dependencies(
    roots: Iterable[Value],
    within: Callable[[Node], object] = lambda node: True,
    reads: Callable[[Node], Iterable[Value]] = attrgetter("args"),
) -> list[Node]:
    """The nodes that `roots` read through nodes that are `within`, arguments first."""
    found: set[Node] = set()
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if type(node) is Node and node not in found and within(node):
            found.add(node)
            waiting.extend(reads(node))
    return sorted(found, key=attrgetter("serial"))
