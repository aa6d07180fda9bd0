"""Making the numbers of a point plain, one variable at a time."""

import math
from contextlib import suppress
from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from verify.errors import TooMuchWork, Undecided
from verify.graph.floats import Array
from verify.graph.node import Node, Value
from verify.rationals import readable_within, reading_cost, to_float
from verify.search.landscape import Landscape
from verify.search.optimise import Climb
from verify.search.rounding import CLOSE, exact_point
from verify.search.space import pins
from verify.search.template import Role

_TOLERANCES = (0.9, 0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9)
_ROUNDINGS, _FINEST = (0.2, 1e-2, 1e-4), 1e-10
_HAIR = 1e-7
# A bound with a longer denominator is worth stepping away from.
_SHORT = 10**4
# A score that leaves room to round.
_MARGIN = 0.15
# Climbing may take this share of the effort. The rest is kept for trying values as they are.
_CLIMBING = 0.5


class Rounder:
    """A point with some variables pinned to rationals. The others keep their place between their bounds."""

    def __init__(self, landscape: Landscape, point: Array) -> None:
        self.landscape = landscape
        self.point = point
        self.pinned: dict[int, Fraction] = {}
        # The coordinates of the variables that are left exactly on a bound.
        self.frozen: dict[int, float] = {}
        self.random = np.random.default_rng(0)

    def simplify(self, floor: float) -> None:
        """Pin each variable to the plainest value that keeps the score at `floor` or above, while effort lasts."""
        if floor > 0:
            self._climb({}, floor, _MARGIN)
        with suppress(TooMuchWork):
            for n, interval in enumerate(self.landscape.space.intervals):
                if interval.forced is None:
                    self._settle(n, self._least(floor))

    def values(self, floor: float | None) -> dict[Node, Value]:
        """The exact point. What is not pinned is rounded as coarsely as keeps the score at `floor` or above."""
        space = self.landscape.space
        for tolerance in _ROUNDINGS if floor is not None and len(self.pinned) < len(space.variables) else ():
            with suppress(Undecided):
                values = exact_point(space, self.point, tolerance, self.pinned)
                plain = {
                    n: to_float(values[node])
                    for n, node in enumerate(space.variables)
                    if type(values[node]) is mpq
                }
                if self.landscape.scores(self.point[None], pins(plain, 1))[0] >= floor:
                    return values
        return exact_point(space, self.point, _FINEST, self.pinned)

    def withdraw(self) -> None:
        """Pin the slopes just short of their values. One on its bound may leave the next no room, unseen by floats."""
        space = self.landscape.space
        known = space.decode(self.point[None], pins(self.pinned, 1)).known
        for n, variable in enumerate(self.landscape.variables):
            if variable.role is Role.SLOPE and space.intervals[n].forced is None:
                x = float(known[variable.node][0])
                self.pinned[n] = readable_within(x * (1 - 2 * _HAIR), abs(x) * _HAIR)

    def _least(self, floor: float) -> float:
        """A violation keeps part of its margin for the variables still to come."""
        if floor <= 0:
            return floor
        return max(floor, min(self.landscape.scores(self.point[None], pins(self.pinned, 1))[0], _MARGIN) / 3)

    def _settle(self, n: int, floor: float) -> None:
        landscape, variable = self.landscape, self.landscape.variables[n]
        floats = landscape.space.decode(self.point[None], pins(self.pinned, 1))
        span = landscape.space.span(n, floats)
        x, low, high = float(floats.known[variable.node][0]), float(span.low[0]), float(span.high[0])
        if not math.isfinite(x):
            return
        if x in (low, high):
            self.frozen[n] = self.point[n]
            if readable_within(x, abs(x) * CLOSE).denominator < _SHORT:
                return
        options = [value for value in _candidates(x, low, high) if low <= value <= high]
        if not options:
            return
        trial = pins(self.pinned, len(options)) | {n: np.array(options, dtype=float)}
        works = landscape.scores(np.tile(self.point, (len(options), 1)), trial) >= floor
        first = int(np.argmax(works)) if works.any() else len(options)
        # The other variables may be able to make up for a plainer value of this one.
        plainer = [option for option in options[:first] if option] if variable.role is not Role.SHAPE else []
        if (
            not any(self._climb({n: value}, floor, max(floor, 2 * floor)) for value in plainer[:2])
            and works.any()
        ):
            self.pinned[n] = options[first]

    def _climb(self, more: dict[int, Fraction], floor: float, enough: float) -> bool:
        """Climb with `more` pinned too, and keep the result if it reaches `floor`."""
        effort, pinned = self.landscape.effort, self.pinned | more
        climb = Climb(self.landscape, self.random, None, pinned, self.frozen)
        with suppress(TooMuchWork), effort.limited_to(int(effort.limit * _CLIMBING)):
            if effort.spent < effort.limit:
                climb.run(self.point, 14, 32, enough)
        if climb.score >= floor:
            self.pinned, self.point = pinned, climb.point
        return climb.score >= floor


def _candidates(x: float, low: float, high: float) -> list[Fraction]:
    """Values to try in place of `x`, the plainest first."""
    sizes = [size**power for size in map(Fraction, (2, 4, 10, 100)) for power in (1, -1)]
    values = {Fraction(0), Fraction(1), Fraction(-1), *(size if x > 0 else -size for size in sizes)}
    for tolerance in _TOLERANCES:
        radius = min(abs(x), high - low) * tolerance
        # To each side too, for the plainest value near `x` may be a bound that is not allowed.
        values |= {
            readable_within(x + side * radius * 0.6, radius * (0.4 if side else 1)) for side in (0, -1, 1)
        }
    return sorted(values, key=lambda value: (reading_cost(value), abs(value - x), value))
