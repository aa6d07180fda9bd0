"""The plainest rational function that lies in an interval at each sample."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import log2
from typing import Any

import numpy as np
from flint import fmpq
lazy from scipy.optimize import linprog

from verify.algebra.ratios import Ratio
from verify.rationals import simplest_between
from verify.tactics.runs.program import Point

_FACTORS = 22
_FACTOR_TERMS = 4
_DEGREE = 8
_MONOMIALS = 30_000
_SUMMANDS = 4
# The cost of one bit of a coefficient, where one factor costs 1.
_BIT = 0.35
Fit = tuple[float, Ratio]


def complexity(value: Ratio) -> float:
    return sum(n * min(len(f), 6) ** 0.5 for poly in (value.above, value.below) for f, n in poly.factor()[1])


def _plainest(low: float, high: float) -> Fraction:
    """Away from the ends, if there is room: the samples do not show the whole region."""
    if low <= 0 <= high:
        return Fraction(0)
    if high < 0:
        return -_plainest(-high, -low)
    if low > 0 and high > 1.3 * low:
        margin = min((high / low) ** 0.3, 2)
        low, high = low * margin, high / margin
    return simplest_between(Fraction(low), Fraction(high))


def _cost(number: Fraction) -> float:
    return _BIT * log2(max(1, abs(number.numerator)) * number.denominator)


class Monomials:
    """Products of powers of some positive polynomials. Those that are `poles` may have negative powers."""

    def __init__(
        self,
        one: Ratio,
        factors: Sequence[Any],
        poles: Sequence[bool],
        centres: Iterable[Ratio],
        points: Sequence[Point],
    ) -> None:
        kept = [n for n, factor in enumerate(factors) if len(factor) <= _FACTOR_TERMS or poles[n]][:_FACTORS]
        self.one, self.factors, size = one, [factors[n] for n in kept], len(kept)
        may_divide = np.array([poles[n] for n in kept], dtype=bool)
        steps = np.vstack([np.eye(size, dtype=np.int8), -np.eye(size, dtype=np.int8)[may_divide]])
        levels, last = [np.zeros((1, size), np.int8)], np.zeros(1, int)
        while size and len(levels) <= _DEGREE and len(levels[-1]) * len(steps) < _MONOMIALS * len(levels):
            grows = [(last <= n) & (levels[-1] @ step >= 0) for n, step in enumerate(steps)]
            last = np.concatenate([np.full(mask.sum(), n) for n, mask in enumerate(grows)])
            levels.append(
                np.vstack([levels[-1][mask] + step for mask, step in zip(grows, steps, strict=True)])
            )
        near = np.vstack(levels[:3])
        shifted = [near + np.array(powers, np.int8) for powers in dict.fromkeys(map(self._powers, centres))]
        powers = np.vstack([*levels, *shifted])
        powers = powers[(powers[:, ~may_divide] >= 0).all(1)]
        self.sizes = np.abs(powers).sum(1)
        order = np.argsort(self.sizes, kind="stable")
        self.powers, self.sizes = powers[order], self.sizes[order]
        logs = np.log([[abs(float(factor(*point))) + 1e-300 for point in points] for factor in self.factors])
        self.reciprocals = np.exp(-self.powers.astype(float) @ logs.reshape(size, len(points)))

    def _powers(self, value: Ratio) -> tuple[int, ...]:
        found = {
            str(f): side * int(n)
            for poly, side in ((value.above, 1), (value.below, -1))
            for f, n in poly.factor()[1]
        }
        return tuple([found.get(str(factor), found.get(str(-factor), 0)) for factor in self.factors])

    def _term(self, position: int, number: Fraction) -> Ratio:
        term = self.one * fmpq(number.numerator, number.denominator)
        for factor, n in zip(self.factors, self.powers[position], strict=True):
            term = term * Ratio(factor) ** int(n) if n else term
        return term

    def single(self, low: Any, high: Any) -> list[Fit]:
        """The cheapest few."""
        least, most = (low * self.reciprocals).max(1), (high * self.reciprocals).min(1)
        numbers = {
            n: _plainest(least[n], most[n])
            for n in np.flatnonzero((least <= most) & np.isfinite(most - least))[:300]
        }
        costs = sorted((self.sizes[n] + _cost(number), n) for n, number in numbers.items())
        return [(cost, self._term(n, numbers[n])) for cost, n in costs[:2]]

    def several(self, low: Any, high: Any) -> list[Fit]:
        """Short sums of the monomials near one that follows the middle of the intervals."""
        scale = np.maximum(
            np.abs(np.where(low * high > 0, np.sqrt(np.abs(low * high)), (low + high) / 2)), 1e-300
        )
        spread = np.log(scale * self.reciprocals).std(1) + 0.06 * self.sizes
        fits = []
        for centre in np.argsort(spread)[:6]:
            near = np.flatnonzero(np.abs(self.powers - self.powers[centre]).sum(1) <= 2)
            near = near[np.sort(np.unique(self.powers[near], axis=0, return_index=True)[1])][:400]
            fits += self._sum(near, (1 / self.reciprocals[near] / scale).T, low / scale, high / scale)
        return sorted(fits, key=lambda fit: fit[0])[:2]

    def _sum(self, near: Any, table: Any, low: Any, high: Any) -> list[Fit]:
        norms = np.abs(table).max(0)
        table, base = table / norms, 1 + 0.3 * self.sizes[near]
        weights = base
        for _ in range(4):
            # Reweighted ℓ1, for a sum with few terms.
            found = linprog(
                np.r_[weights, weights], np.block([[table, -table], [-table, table]]), np.r_[high, -low]
            )
            if found.status:
                return []
            solution = found.x[: len(base)] - found.x[len(base) :]
            weights = base / (np.abs(solution) + 1e-2)

        def least(terms: list[int], cost: Any) -> float | None:
            found = linprog(
                cost, np.vstack([table[:, terms], -table[:, terms]]), np.r_[high, -low], bounds=(None, None)
            )
            return None if found.status else found.fun

        terms = [n for n in np.argsort(np.abs(solution)) if abs(solution[n]) > 1e-9]
        for term in list(terms):
            if (rest := [n for n in terms if n != term]) and least(rest, np.zeros(len(rest))) is not None:
                terms = rest
        total, cost = self.one * 0, 0.0
        while terms:
            last = np.eye(len(terms))[-1]
            bottom, top = least(terms, last), least(terms, -last)
            if bottom is None or top is None or len(terms) > _SUMMANDS:
                return []
            term = terms.pop()
            number = _plainest(*sorted((bottom / norms[term], -top / norms[term])))
            part = table[:, term] * norms[term] * float(number)
            total, low, high = total + self._term(near[term], number), low - part, high - part
            cost += self.sizes[near[term]] + _cost(number)
        return [(cost, total)]
