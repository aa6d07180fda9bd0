"""Writing certified values. Every rounding here is outward."""

from fractions import Fraction

import gmpy2
from gmpy2 import mpq

from verify.instance.evidence import Interval
from verify.language.text import fraction

_SHORT = 60


def bounds(value: Interval | None, other: Interval | None, digits: int | None) -> list[str] | None:
    """`[lower, upper]` as `Fraction` reads them, fine enough to stay apart from `other`. None is for exact."""
    if value is None:
        return None
    low, high = value
    if low == high and (
        digits is None or low.numerator.bit_length() + low.denominator.bit_length() <= 3 * _SHORT
    ):
        return [fraction(low)] * 2
    places = (digits or 30) + 3
    gap = max(other[0] - high, low - other[1]) if other else 0
    if gap > 0:
        places = max(places, _exponent(mpq(max(-low, high, gap))) - _exponent(mpq(gap)) + 3)
    elif low == high and other == value:
        return [fraction(low)] * 2
    return [decimal(low, places, up=False), decimal(high, places, up=True)]


def decimal(value: Fraction, places: int, *, up: bool) -> str:
    """`value` rounded up or down to this many significant digits."""
    if not value:
        return "0"
    shift = _exponent(abs(mpq(value))) - places + 1
    scaled = mpq(value) / mpq(10) ** shift
    whole = (gmpy2.c_div if up else gmpy2.f_div)(scaled.numerator, scaled.denominator)
    figures = str(abs(whole))
    exponent, figures = shift + len(figures) - 1, figures.rstrip("0")
    if 0 <= exponent < 12:
        head, tail = figures[: exponent + 1].ljust(exponent + 1, "0"), figures[exponent + 1 :]
        body = f"{head}.{tail}".rstrip(".")
    elif -5 < exponent < 0:
        body = f"0.{'0' * (-exponent - 1)}{figures}"
    else:
        body = f"{figures[0]}.{figures[1:]}".rstrip(".") + f"e{exponent}"
    return f"-{body}" if value < 0 else body


def readable(value: Interval, other: Interval | None = None, digits: int | None = 9) -> str:
    """One value for people: "= 1/4608" where that is exact and short, and else "≈ 0.0459140645"."""
    low, high = value
    if low == high and (digits is None or len(fraction(low)) <= 16):
        return f"= {fraction(low)}"
    if low <= 0 <= high:
        return f"∈ [{decimal(low, 2, up=False)}, {decimal(high, 2, up=True)}]"
    places = digits or 30
    gap = max(other[0] - high, low - other[1]) if other else 0
    if gap > 0:
        places = max(places, _exponent(abs(mpq(high))) - _exponent(mpq(gap)) + 2)
    if low < high:
        places = max(min(places, _exponent(abs(mpq(high))) - _exponent(mpq(high - low))), 1)
    middle = (low + high) / 2
    half = Fraction(10) ** (_exponent(abs(mpq(middle))) - places + 1) / 2
    return f"≈ {decimal(middle + half, places, up=False)}"


def _exponent(x: mpq) -> int:
    """⌊log10 x⌋ for x > 0."""
    guess = x.numerator.num_digits(10) - x.denominator.num_digits(10) + 1
    while mpq(10) ** guess > x:
        guess -= 1
    return int(guess)
