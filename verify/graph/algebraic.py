"""Balls that also know their exact value when it is algebraic, so that equalities are decided."""

from collections.abc import Hashable, Sequence
from fractions import Fraction
from math import prod
from typing import Any

from flint import arb, fmpz
from flint.types._gr import gr_real_algebraic_ca_ctx
from gmpy2 import mpq

from verify.graph.node import ZERO, Sign, bit_size
from verify.graph.numbers import Balls, Number, Real, dyadic

# Calcium cannot be interrupted, so it only gets numbers of bounded degree and height.
_DEGREE = 256
_HEIGHT = 200_000


class Surd(arb):
    """A ball with the exact number inside it, the radicals that built it, and a bound on its length."""

    exact: Any
    radicals: frozenset[tuple[Hashable, int]]
    height: int


class Algebraic(Balls):
    """Every algebraic zero comes out as the rational 0. Other signs are left to the balls."""

    def __init__(self, bits: int, exact_bits: int) -> None:
        super().__init__(bits, exact_bits)
        self.field = gr_real_algebraic_ca_ctx.new()

    @property
    def cost(self) -> int:
        return 10

    def key(self, x: Any) -> Hashable:
        # Equal balls may hold different exact numbers.
        return ("surd", id(x)) if type(x) is Surd else super().key(x)

    def linear(self, constant: mpq, coefficients: Sequence[mpq], xs: Sequence[Real]) -> Real:
        result = super().linear(constant, coefficients, xs)
        if type(result) is mpq or not self._tracked(constant, *coefficients, *xs):
            return result
        terms = [self._exact(c) * self._exact(x) for c, x in zip(coefficients, xs, strict=True)]
        height = max(map(_height, xs)) + sum(map(bit_size, coefficients))
        return self._surd(result, sum(terms, self._exact(constant)), xs, height)

    def mul(self, x: Real, y: Real) -> Real:
        result = super().mul(x, y)
        if type(result) is mpq or not self._tracked(x, y):
            return result
        return self._surd(result, self._exact(x) * self._exact(y), (x, y), _height(x) + _height(y))

    def pow(self, x: Real, exponent: mpq, known: Sign = Sign.UNKNOWN) -> Number:
        result = super().pow(x, exponent, known)
        root, height = int(exponent.denominator), _height(x) * int(abs(exponent.numerator))
        if not isinstance(result, arb) or not self._tracked(x) or root > _DEGREE or height > _HEIGHT:
            return result
        radical = {(x if type(x) is mpq else object(), root)} if root > 1 else set()
        return self._surd(result, self._exact(x) ** self._exact(exponent), (x,), height, radical)

    def floor(self, x: Real) -> Real:
        if type(x) is Surd and x.contains_integer():
            nearest = mpq(round(dyadic(x.mid())))
            if self.sub(x, nearest) is ZERO:
                return nearest
        return super().floor(x)

    def simplest(self, x: Number) -> Number:
        """`x` as a rational, if it is one of moderate length."""
        if type(x) is not Surd:
            return x
        middle = dyadic(x.mid())
        guess = mpq(
            Fraction(int(middle.numerator), int(middle.denominator)).limit_denominator(2 ** (self.bits // 3))
        )
        return guess if self.sub(x, guess) is ZERO else x

    def _tracked(self, *xs: Real) -> bool:
        return all(type(x) in (mpq, Surd) and _height(x) <= _HEIGHT for x in xs)

    def _exact(self, x: Any) -> Any:
        if isinstance(x, Surd):
            return x.exact
        return self.field(str(fmpz(int(x.numerator)))) / self.field(str(fmpz(int(x.denominator))))

    def _surd(self, enclosure: arb, exact: Any, parts: Sequence[Real], height: int, new: Any = ()) -> Real:
        radicals = frozenset(new).union(*(part.radicals for part in parts if isinstance(part, Surd)))
        if prod(root for _, root in radicals) > _DEGREE:
            return enclosure
        if enclosure.contains(0) and exact.is_zero() is True:
            return ZERO
        surd = Surd(enclosure)
        surd.exact, surd.radicals, surd.height = exact, radicals, height
        return surd


def _height(x: Real) -> int:
    return bit_size(x) if type(x) is mpq else getattr(x, "height", 0)
