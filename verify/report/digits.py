"""Writing certified values. Every rounding here is outward."""

from fractions import Fraction

from gmpy2 import mpq

from verify.instance.evidence import Evidence, Interval, Scaled
from verify.language.text import fraction
from verify.rationals import decimal, magnitude

_SHORT = 60
# Scaled values whose powers of ten differ by more than this are far apart.
_NEAR = 100_000


def bounds(
    value: Interval | None, other: Interval | None, digits: int | None, power: int = 0
) -> list[str] | None:
    """`[lower, upper]` as `Fraction` reads them, fine enough to stay apart from `other`. None is for exact."""
    if value is None:
        return None
    low, high = value
    exact = low == high and not power
    if exact and (digits is None or low.numerator.bit_length() + low.denominator.bit_length() <= 3 * _SHORT):
        return [fraction(low)] * 2
    places = (digits or 30) + 3
    gap = max(other[0] - high, low - other[1]) if other else 0
    if gap > 0:
        places = max(places, magnitude(mpq(max(-low, high, gap))) - magnitude(mpq(gap)) + 3)
    elif exact and other == value:
        return [fraction(low)] * 2
    return [decimal(low, places, up=False, power=power), decimal(high, places, up=True, power=power)]


def readable(value: Interval, other: Interval | None = None, digits: int | None = 9, power: int = 0) -> str:
    """One value for people: "= 1/4608" where that is exact and short, and else "≈ 0.0459140645"."""
    low, high = value
    if low == high and not power and (digits is None or len(fraction(low)) <= 16):
        return f"= {fraction(low)}"
    if low <= 0 <= high:
        return f"∈ [{decimal(low, 2, up=False, power=power)}, {decimal(high, 2, up=True, power=power)}]"
    places = digits or 30
    gap = max(other[0] - high, low - other[1]) if other else 0
    if gap > 0:
        places = max(places, magnitude(abs(mpq(high))) - magnitude(mpq(gap)) + 2)
    if low < high and gap > 0 and magnitude(mpq(gap)) <= magnitude(mpq(high - low)):
        # The digits that are certain would not tell it from `other`.
        return f"∈ [{', '.join(bounds(value, other, 1, power) or ())}]"
    if low < high:
        places = max(min(places, magnitude(abs(mpq(high))) - magnitude(mpq(high - low))), 1)
    middle = (low + high) / 2
    half = Fraction(10) ** (magnitude(abs(mpq(middle))) - places + 1) / 2
    return f"≈ {decimal(middle + half, places, up=False, power=power)}"


def both_sides(evidence: Evidence, digits: int | None = 9) -> str:
    """As "LHS = 1/2, RHS ≈ 0.707106781", or nothing if there are no sides."""
    lhs, rhs = evidence.lhs, evidence.rhs
    if evidence.far:
        left, right = _far_readable(*evidence.far, digits), _far_readable(*evidence.far[::-1], digits)
    elif lhs and rhs:
        left, right = readable(lhs, rhs, digits), readable(rhs, lhs, digits)
    else:
        return ""
    return f"LHS {left}, RHS {right}" + (f" in {evidence.part}" if evidence.part else "")


def far_bounds(value: Scaled, other: Scaled, digits: int | None) -> list[str] | None:
    """As `bounds`, but an end may be `inf`, or have an exponent too large for `Fraction`."""
    if value.power is None:
        return ["inf" if value.enclosure[0] > 0 else "-inf"] * 2
    return bounds(value.enclosure, _beside(other, value.power), digits, value.power)


def _far_readable(value: Scaled, other: Scaled, digits: int | None) -> str:
    if value.power is None:
        return "= inf" if value.enclosure[0] > 0 else "= -inf"
    return readable(value.enclosure, _beside(other, value.power), digits, value.power)


def _beside(value: Scaled, power: int) -> Interval | None:
    """In units of 10^power, if it is of a like size."""
    if value.power is None or abs(value.power - power) > _NEAR:
        return None
    scale = Fraction(10) ** (value.power - power)
    return value.enclosure[0] * scale, value.enclosure[1] * scale
