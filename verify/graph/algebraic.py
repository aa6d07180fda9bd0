"""Balls that also know their exact value when it is algebraic, so that equalities are decided."""

from collections.abc import Callable, Hashable, Sequence
from math import prod
from typing import Any

from flint import arb, fmpz
from flint.types._gr import gr_real_algebraic_ca_ctx, gr_real_arb_ctx
from gmpy2 import mpq

from verify.graph.node import ZERO, Sign, bit_size
from verify.graph.numbers import Balls, Number, Real
from verify.keys import identity
from verify.rationals import dyadic, nearest_rational, nearest_whole

# Calcium cannot be interrupted, so it only gets numbers of bounded degree and height.
_DEGREE = 256
_HEIGHT = 200_000
# It factors a rational to take its square root, which past this many bits can take minutes.
_FACTORED = 128
# Where digits do not show a sign it takes minimal polynomials, at about degree²·height/4 units of effort.
_SLIGHT = 20_000
_HEAVY = 4_000_000
_TASK = "exact arithmetic with roots"

# Each radicand, or a token for it, with the degree of its root.
type Radicals = frozenset[tuple[Hashable, int]]


class Surd(arb):
    """A ball with the exact number inside it, the radicals that built it, and a bound on its length."""

    exact: Any
    radicals: Radicals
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
        return ("surd", identity(x)) if type(x) is Surd else super().key(x)

    def linear(self, constant: mpq, coefficients: Sequence[mpq], xs: Sequence[Real]) -> Real:
        result = super().linear(constant, coefficients, xs)
        if type(result) is mpq or not self._tracked(constant, *coefficients, *xs):
            return result

        def exact() -> Any:
            terms = [self._exact(c) * self._exact(x) for c, x in zip(coefficients, xs, strict=True)]
            return sum(terms, self._exact(constant))

        height = max(bit_size(constant), *map(_height, xs)) + sum(map(bit_size, coefficients))
        return self._surd(result, exact, xs, height)

    def mul(self, x: Real, y: Real) -> Real:
        result = super().mul(x, y)
        if type(result) is mpq or not self._tracked(x, y):
            return result
        return self._surd(result, lambda: self._exact(x) * self._exact(y), (x, y), _height(x) + _height(y))

    def pow(self, x: Real, exponent: mpq, known: Sign = Sign.UNKNOWN) -> Number:
        result = super().pow(x, exponent, known)
        root, height = int(exponent.denominator), _height(x) * int(abs(exponent.numerator))
        if not isinstance(result, arb) or not self._tracked(x) or root > _DEGREE or height > _HEIGHT:
            return result
        # Calcium first asks for the sign of the base, which is costly where its terms nearly cancel.
        if type(x) is Surd and x.rel_accuracy_bits() < self.bits - 48 and (root > 1 or exponent < 0):
            if (work := _elimination(x.radicals, x.height)) > _HEAVY:
                return result
            self.spend(work, _TASK)
        radical = {(x if type(x) is mpq else object(), root)} if root > 1 else set()
        return self._surd(result, lambda: self._raised(x, exponent), (x,), height, radical)

    def floor(self, x: Real) -> Real:
        if type(x) is Surd and x.contains_integer():
            nearest = nearest_whole(dyadic(x.mid()))
            if self.sub(x, nearest) is ZERO:
                return nearest
        return super().floor(x)

    def as_rational(self, x: Number) -> Number:
        """`x` as a rational, if it is one of moderate length."""
        if type(x) is not Surd:
            return x
        guess = nearest_rational(x, self.bits // 3)
        return guess if self.sub(x, guess) is ZERO else x

    def _tracked(self, *xs: Real) -> bool:
        return all(type(x) in (mpq, Surd) and _height(x) <= _HEIGHT for x in xs)

    def _exact(self, x: Any) -> Any:
        if isinstance(x, Surd):
            return x.exact
        return self.field(str(fmpz(int(x.numerator)))) / self.field(str(fmpz(int(x.denominator))))

    def _raised(self, x: Real, exponent: mpq) -> Any:
        base, height = self._exact(x), _height(x)
        if exponent.denominator > 1:
            self.spend(50 + min(height, _FACTORED) ** 2 // 16, _TASK)
        if exponent.denominator == 2 and height > _FACTORED:
            # A fourth root is taken without factoring. The base is not negative.
            base, exponent = base * base, exponent / 2
        return base ** self._exact(exponent)

    def _surd(
        self, enclosure: arb, compute: Callable[[], Any], parts: Sequence[Real], height: int, new: Any = ()
    ) -> Real:
        radicals = frozenset(new).union(*(part.radicals for part in parts if isinstance(part, Surd)))
        degree = _degree(radicals)
        if degree > _DEGREE:
            return enclosure
        self.spend(degree * (height // 512), _TASK)
        try:
            exact = compute()
            if enclosure.contains(0) and self._is_zero(exact, radicals, height):
                return ZERO
        except AssertionError:  # how python-flint says that Calcium gave up
            return enclosure
        surd = Surd(enclosure)
        surd.exact, surd.radicals, surd.height = exact, radicals, height
        return surd

    def _is_zero(self, exact: Any, radicals: Radicals, height: int) -> bool:
        """False says nothing."""
        work = _elimination(radicals, height)
        if work > _SLIGHT:
            self.spend(_degree(radicals) * (10 + height // 64), _TASK)
            # This ball is exactly 0 if the terms cancel as they stand.
            shown = gr_real_arb_ctx.new(self.bits + 2 * height)(exact).is_zero()
            if shown is not None or work > _HEAVY:
                return shown is True
            self.spend(work, _TASK)
        return exact.is_zero() is True


def _degree(radicals: Radicals) -> int:
    return prod(root for _, root in radicals)


def _elimination(radicals: Radicals, height: int) -> int:
    return _degree(radicals) ** 2 * height // 4


def _height(x: Real) -> int:
    return bit_size(x) if type(x) is mpq else getattr(x, "height", 0)
