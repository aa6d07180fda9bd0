"""Conversions between `Fraction`, `mpq`, `fmpq`, balls and floats, and rounding to short rationals."""

import math
from fractions import Fraction
from numbers import Rational

from flint import arb, fmpq
from gmpy2 import c_div, f_div, mpq, mpz


def as_fraction(x: mpq | Rational) -> Fraction:
    """`Fraction(x)` would keep gmpy2's integers inside."""
    return Fraction(int(x.numerator), int(x.denominator))


def as_fmpq(x: mpq | Rational) -> fmpq:
    return fmpq(int(x.numerator), int(x.denominator))


def as_mpq(x: fmpq) -> mpq:
    return mpq(int(x.p), int(x.q))


def dyadic(x: arb) -> mpq:
    """The value of a ball of radius 0, such as a ball's `lower()`, `mid()` or `upper()`."""
    mantissa, exponent = x.man_exp()
    return mpq(int(mantissa)) * mpq(2) ** int(exponent)


def to_float(x: mpq | arb) -> float:
    """The float nearest to a rational or to the middle of a ball. No library's settings affect it."""
    if isinstance(x, arb):
        return float(x)
    try:
        return int(x.numerator) / int(x.denominator)
    except OverflowError:
        return math.inf if x > 0 else -math.inf


def nearest_whole(x: mpq) -> mpq:
    """Ties go to the even one. `round` would follow the rounding mode of gmpy2's context."""
    whole, rest = divmod(2 * x.numerator + x.denominator, 2 * x.denominator)
    return mpq(whole if rest else whole - whole % 2)


def nearest_rational(x: arb, bits: int) -> mpq:
    """The rational nearest to the middle of `x` whose denominator is at most 2^bits."""
    return mpq(as_fraction(dyadic(x.mid())).limit_denominator(2**bits))


def rational_within(x: float, radius: float) -> mpq:
    """A rational within `radius` of `x`, with about the least denominator."""
    exact, limit = Fraction(x), 1
    while abs((near := exact.limit_denominator(limit)) - exact) > radius:
        limit *= 2
    return mpq(near)


def readable_within(x: float, radius: float) -> Fraction:
    """The number within `radius` of `x` that is easiest to read."""
    if abs(x) <= radius:
        return Fraction(0)
    # In floats the ends could round to the same number, or cross.
    low, high = Fraction(abs(x)) - Fraction(max(radius, 0)), Fraction(abs(x)) + Fraction(max(radius, 0))
    rounded = [Fraction(f"{abs(x):.{digits}e}") for digits in range(17)]
    rounded += [1 / Fraction(f"{1 / abs(x):.{digits}e}") for digits in range(3) if abs(x) > 1e-300]
    best = min((c for c in (simplest_between(low, high), *rounded) if low <= c <= high), key=reading_cost)
    return best if x > 0 else -best


def reading_cost(x: Fraction) -> tuple[float, int]:
    """How hard a number is to read. Zeros are easy."""
    x = abs(x)
    digits = f"{x.numerator}{x.denominator if x.denominator > 1 else ''}"
    return len(digits) - 0.8 * digits.count("0"), x.numerator + x.denominator


def simplest_between(low: Fraction, high: Fraction) -> Fraction:
    if math.ceil(low) <= high:
        return Fraction(math.ceil(low))
    whole = math.floor(low)
    return whole + 1 / simplest_between(1 / (high - whole), 1 / (low - whole))


def decimal(value: mpq | Fraction, places: int, *, up: bool, power: int = 0) -> str:
    """`value`·10^power rounded up or down to this many significant digits."""
    if not value:
        return "0"
    shift = magnitude(abs(mpq(value))) - places + 1
    scaled = mpq(value) / mpq(10) ** shift
    whole = (c_div if up else f_div)(scaled.numerator, scaled.denominator)
    figures = str(abs(whole))
    exponent, figures = shift + len(figures) - 1 + power, figures.rstrip("0")
    if 0 <= exponent < 12:
        head, tail = figures[: exponent + 1].ljust(exponent + 1, "0"), figures[exponent + 1 :]
        body = f"{head}.{tail}".rstrip(".")
    elif -5 < exponent < 0:
        body = f"0.{'0' * (-exponent - 1)}{figures}"
    else:
        body = f"{figures[0]}.{figures[1:]}".rstrip(".") + f"e{mpz(exponent)}"
    return f"-{body}" if value < 0 else body


def magnitude(x: mpq) -> int:
    """⌊log10 x⌋ for x > 0."""
    guess = x.numerator.num_digits(10) - x.denominator.num_digits(10) + 1
    while mpq(10) ** guess > x:
        guess -= 1
    return int(guess)
