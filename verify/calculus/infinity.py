"""The two infinities, as ends of intervals and as limits.

A float would not do: gmpy2 rounds a rational that meets one, by the rules of the caller's context.
"""

from typing import Any


class Infinity:
    """`side` is 1 or -1, or 0 for what is indeterminate, as ∞ - ∞ is. No comparison with that holds."""

    __slots__ = ("side",)

    def __init__(self, side: int) -> None:
        self.side = side

    def __neg__(self) -> Infinity:
        return Infinity(-self.side)

    def __abs__(self) -> Infinity:
        return Infinity(abs(self.side))

    def __add__(self, other: Any) -> Infinity:
        return Infinity(0) if type(other) is Infinity and other.side != self.side else self

    def __sub__(self, other: Any) -> Infinity:
        return self + -other if type(other) is Infinity else self

    def __rsub__(self, other: Any) -> Infinity:
        return -self

    def __mul__(self, other: Any) -> Infinity:
        return Infinity(self.side * (int(other > 0) - int(other < 0)))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Infinity:
        return Infinity(0) if type(other) is Infinity else self * other

    def __eq__(self, other: object) -> bool:
        return type(other) is Infinity and self.side == other.side != 0

    def __hash__(self) -> int:
        return self.side

    def __lt__(self, other: Any) -> bool:
        return self.side < 0 and (type(other) is not Infinity or other.side > 0)

    def __gt__(self, other: Any) -> bool:
        return self.side > 0 and (type(other) is not Infinity or other.side < 0)

    def __le__(self, other: Any) -> bool:
        return self < other or self == other

    def __ge__(self, other: Any) -> bool:
        return self > other or self == other

    def __repr__(self) -> str:
        return ("nan", "inf", "-inf")[self.side]
