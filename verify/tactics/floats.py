"""Terms in floats, over a batch of points. They only propose."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from verify.algebra.build import root_degree
from verify.algebra.terms import BINDERS, RELATIONS, Atom, Condition, Poly
from verify.effort import Effort
from verify.errors import Unsupported
from verify.rationals import to_float

# A series is evaluated over at most this many terms, counting every point of the batch.
_CELLS = 250_000
_NOISE = 1e-11


class Floats:
    """A `margin` is positive where a condition holds with room, negative where it fails, and at most 1 in size."""

    def __init__(self, values: Mapping[Atom, Any], effort: Effort) -> None:
        self.values = dict(values)
        self.effort = effort

    def poly(self, poly: Poly) -> Any:
        return sum(self._terms(poly), np.float64(0))

    def _terms(self, poly: Poly) -> list[Any]:
        terms = []
        for monomial, factor in poly.ordered:
            term = np.float64(to_float(factor))
            for atom, n in monomial:
                term = term * self.atom(atom) ** n
            terms.append(term)
        self.effort.spend(sum(3 + np.size(term) // 100 for term in terms), "the search")
        return terms

    def atom(self, atom: Atom) -> Any:
        if atom not in self.values:
            self.values[atom] = self._computed(atom)
        return self.values[atom]

    def _computed(self, atom: Atom) -> Any:
        op, args = atom.op, atom.args
        if op in BINDERS:
            return self._series(atom)
        match op:
            case "if":
                return np.where(self.margin(args[0]) >= 0, self.poly(args[1]), self.poly(args[2]))
            case "inverse":
                below = self.poly(args[0])
                return np.where(below == 0, 0.0, 1 / below)
            case "root":
                return np.abs(self.poly(args[0])) ** (1 / root_degree(atom))
            case "floor":
                return np.floor(self.poly(args[0]) + _NOISE)
            case "exp" | "log" | "sin" | "cos" | "power":
                return getattr(np, op)(*map(self.poly, args))
        raise Unsupported("a value is not known")

    def _series(self, atom: Atom) -> Any:
        if len(atom.args) < 4:
            raise Unsupported("a quantifier ranges over infinitely many values")
        index, body, low, high = atom.args
        outer = {
            variable: value for variable, value in self.values.items() if variable.op in ("integer", "real")
        }
        start, stop, *_ = np.broadcast_arrays(self.poly(low), self.poly(high), *outer.values())
        sizes = np.nan_to_num(np.maximum(stop + 1 - start, 0)).ravel()
        # The longest ranges are left out if there would be too many terms.
        order = np.argsort(sizes, kind="stable")
        skipped = np.zeros(sizes.size, bool)
        skipped[order[np.cumsum(sizes[order]) > _CELLS]] = True
        counts = np.where(skipped, 0, sizes).astype(int)
        owner, firsts = np.repeat(np.arange(counts.size), counts), np.cumsum(counts) - counts
        inner = {
            v: np.broadcast_to(x, start.shape).ravel()[owner]
            for v, x in outer.items()
            if v in body.free or v.args
        }
        inner[index] = start.ravel()[owner] + np.arange(owner.size) - firsts[owner]
        floats = Floats(inner, self.effort)
        terms = np.broadcast_to(
            floats.poly(body) if isinstance(body, Poly) else floats.margin(body), owner.shape
        )
        combine, empty = _REDUCTIONS[atom.op]
        result = np.full(counts.size, empty)
        if owner.size:
            result[counts > 0] = combine.reduceat(terms, firsts[counts > 0])
        return np.where(skipped, np.nan, result).reshape(start.shape)

    def margin(self, condition: Condition) -> Any:
        op = condition.op
        if op in RELATIONS:
            terms = self._terms(condition.args[0])
            share = sum(terms) / np.maximum(sum(map(np.abs, terms)), 1e-300)
            tie = np.abs(share) < _NOISE
            share = {"eq": -np.abs(share), "ne": np.abs(share)}.get(op, share)
            return np.where(tie, 0.0 if op in ("ge", "eq") else -_NOISE / 2, share)
        if op in ("all", "any"):
            return self.atom(condition)
        margins = np.broadcast_arrays(
            *[self.margin(part) for part in condition.args] or [1.0 if op == "and" else -1.0]
        )
        # A part that could not be evaluated matters only if no other part decides.
        if op == "and":
            return np.where((least := np.fmin.reduce(margins)) < 0, least, np.minimum.reduce(margins))
        return np.where((best := np.fmax.reduce(margins)) >= 0, best, np.maximum.reduce(margins))


_REDUCTIONS: dict[str, tuple[Any, float]] = {
    "sum": (np.add, 0.0),
    "prod": (np.multiply, 1.0),
    "least": (np.minimum, np.nan),
    "greatest": (np.maximum, np.nan),
    "all": (np.minimum, 1.0),
    "any": (np.maximum, -1.0),
}
