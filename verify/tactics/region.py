"""The points that the hypotheses allow, in coordinates that reach their boundary.

The unknowns are placed in turn, each between the bounds that earlier ones give it. Its coordinate w runs from 0 at
one bound to infinity at the other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from verify.algebra.build import both, inverse
from verify.algebra.terms import Atom, Condition, Poly, Term, subatoms
from verify.effort import Effort
from verify.tactics.floats import Floats

# A bound this near to a whole number is that number.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Bound:
    """slope * unknown + rest compares with 0 by `op`."""

    op: str
    slope: Poly
    rest: Poly

    @cached_property
    def edge(self) -> Poly:
        return -self.rest * inverse(self.slope)


def unknowns(*terms: Term) -> list[Atom]:
    return [atom for atom in subatoms(*terms, bound=False) if atom.op in ("integer", "real")]


class Region:
    def __init__(self, hypotheses: Sequence[Condition], others: Sequence[Term], effort: Effort) -> None:
        self.effort = effort
        self.allowed = both(*hypotheses)
        self.bounds: dict[Atom, list[Bound]] = {}
        waiting = unknowns(self.allowed, *others)
        left = {h: set(unknowns(h)) for h in hypotheses if h.op in ("ge", "gt", "eq")}
        while waiting:
            last = min(reversed(waiting), key=lambda x: _awkwardness(x, left))
            waiting.remove(last)
            own = [h for h in left if last in left[h]]
            lines = [(h.op, line) for h in own if (line := h.args[0].linear_in(last))]
            self.bounds = {last: [Bound(op, *line) for op, line in lines], **self.bounds}
            left = {h: reads for h, reads in left.items() if h not in own}

    def place(self, w: Any, signs: Any, reach: float) -> Floats:
        """The points with these coordinates, one row for each unknown. `signs` is for those with no bound."""
        floats = Floats({}, self.effort)
        for (unknown, bounds), step, sign in zip(self.bounds.items(), w, signs, strict=True):
            low, high = self.ends(unknown, bounds, floats)
            inward = np.where(np.isinf(step), 1.0, np.minimum(step, reach))
            inward = np.floor(inward) if unknown.op == "integer" else inward
            both_ends = low + (high - low) * (1 - 1 / (1 + step))
            one_end = np.where(
                np.isfinite(low), low + inward, np.where(np.isfinite(high), high - inward, sign * inward)
            )
            value = np.where(np.isfinite(high - low), both_ends, one_end)
            floats.values[unknown] = np.round(value) if unknown.op == "integer" else value
        return floats

    def ends(self, unknown: Atom, bounds: Sequence[Bound], floats: Floats) -> tuple[Any, Any]:
        low: Any = -np.inf
        high: Any = np.inf
        for bound in bounds:
            slope = floats.poly(bound.slope)
            edge, is_equation = -floats.poly(bound.rest) / slope, bound.op == "eq"
            lower = upper = edge
            if unknown.op == "integer":
                nudge = _ROUNDING if bound.op == "gt" else -_ROUNDING
                lower, upper = np.ceil(edge + nudge), np.floor(edge - nudge)
            low = np.where((slope > 0) | is_equation & (slope != 0), np.maximum(low, lower), low)
            high = np.where((slope < 0) | is_equation & (slope != 0), np.minimum(high, upper), high)
        return low, high

    def draw(self, random: np.random.Generator, size: int) -> tuple[Any, Any]:
        """Coordinates on several scales, many of them at a bound or at a small whole number."""
        shape = len(self.bounds), size
        w = np.exp(random.normal(size=shape) * random.choice([0.7, 1.5, 4.0], size=size))
        kind = random.random(shape) / random.choice([0.1, 1.0, 2.0], size=size)
        w = np.where(kind < 0.45, random.choice([1.0, 1.0, 2.0, 3.0, 0.5], size=shape), w)
        return np.where(kind < 0.15, 0.0, np.where(kind < 0.3, np.inf, w)), random.choice(
            [-1.0, 1.0], size=shape
        )


def _awkwardness(unknown: Atom, left: Mapping[Condition, set[Atom]]) -> tuple[int, bool, bool, int]:
    """How badly an unknown would do as the last to be placed."""
    own = [h for h, reads in left.items() if unknown in reads]
    bent = sum(h.args[0].linear_in(unknown) is None for h in own)
    solved = any(h.op == "eq" and (line := h.args[0].linear_in(unknown)) and line[0].value for h in own)
    slopes = sum(len(line[0].atoms) for h in own if (line := h.args[0].linear_in(unknown)))
    return bent, not solved, unknown.op == "integer", slopes - len(own)
