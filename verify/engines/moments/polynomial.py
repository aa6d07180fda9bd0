"""Polynomials in one round's draws and in the state, and the joint moments of the draws.

A coefficient is any graph value that is the same on every path.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import comb, perm
from typing import Any

from gmpy2 import mpq

from verify.errors import Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Node, Value

# A draw's number and an item: the indicator that the draw takes the item, or one item of its noise.
type Factor = tuple[int, int]
# A sorted product of at most two atoms. An atom is an entry of the state, or stands for a long sum.
type Moment = tuple[int, ...]
type Term = tuple[tuple[Factor, ...], Moment]
type Poly = dict[Term, Value]

UNIT: Term = ((), ())
_MOST_TERMS = 400_000


class Sum:
    """Coefficients under keys, added up once all their parts are known."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._rational: dict[Any, mpq] = {}
        self._nodes: dict[Any, list[tuple[mpq, Value]]] = {}

    def add(self, key: Hashable, x: Value, y: Value = ONE) -> None:
        """Add x·y under `key`."""
        if type(x) is Node:
            part = (ONE, self.graph.mul(x, y)) if type(y) is Node else (y, x)
        elif type(y) is Node:
            part = (x, y)
        else:
            self._rational[key] = self._rational.get(key, ZERO) + x * y
            return
        self._nodes.setdefault(key, []).append(part)

    def extend(self, poly: Poly, scale: Value = ONE) -> None:
        self.graph.effort.spend(len(poly))
        for term, coefficient in poly.items():
            self.add(term, coefficient, scale)

    def result(self) -> dict[Any, Value]:
        totals: dict[Any, Value] = self._rational
        for key, parts in self._nodes.items():
            self.graph.effort.spend(10 + 5 * len(parts))
            totals[key] = self.graph.linear(parts, totals.get(key, ZERO))
        return {key: total for key, total in totals.items() if type(total) is Node or total}


@dataclass
class Law:
    """A draw that takes `size` of `count` items: all equally likely, or one with the given `chances`.

    A draw may instead be read as `noise`. Each item then has a value for each outcome, and conditional mean 0.
    """

    draw: Node
    count: int
    size: int
    chances: tuple[Value, ...] = ()
    noise: list[Sequence[Value]] | None = None
    # Not a draw of the run: it picks the weights of the clients that stand for a group.
    is_weight: bool = False
    _inclusion: dict[int, mpq] = field(default_factory=dict)

    def inclusion(self, items: int) -> mpq:
        """The probability that a subset holds this many given items."""
        if items not in self._inclusion:
            possible = items <= self.size
            self._inclusion[items] = (
                mpq(perm(self.size, items), perm(self.count, items)) if possible else ZERO
            )
        return self._inclusion[items]

    def channels(self, graph: Graph, items: tuple[int, ...], depth: int | None) -> list[tuple[Any, Value]]:
        """Weights such that E[f·g] is the sum, over channels, of f's left weight times g's right weight.

        Here f and g are products of this draw's items. The channel None holds the mean, and is the only one
        of the empty product. On the right `depth` is None; on the left it is the most items that g has.
        """
        if self.noise is not None:
            return [(items, ONE)]
        if self.chances:
            chance = self.chances[items[0]]
            if depth is None:
                return [(None, chance), ((), chance), (items, ONE)]
            return [(None, chance), ((), graph.neg(chance)), (items, chance)]
        own = len(items)
        result: list[tuple[Any, Value]] = [(None, self.inclusion(own))]
        for common in range(own + 1):
            for part in combinations(items, common):
                if depth is None:
                    result.append(((own, part), ONE))
                    continue
                for other in range(max(common, 1), depth + 1):
                    if weight := self._covariance_part(own, other, common):
                        result.append(((other, part), weight))
        return result

    def _covariance_part(self, own: int, other: int, common: int) -> mpq:
        """The covariance depends only on the overlap; Möbius inversion spreads it over the overlap's subsets."""
        product = self.inclusion(own) * self.inclusion(other)
        return sum(
            (-1) ** (common - n) * comb(common, n) * (self.inclusion(own + other - n) - product)
            for n in range(common + 1)
        )


class Ring:
    """The laws of the draws, and the arithmetic of polynomials that they imply."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.laws: list[Law] = []

    def combination(self, parts: Iterable[tuple[Value, Poly]]) -> Poly:
        total = Sum(self.graph)
        for scale, poly in parts:
            total.extend(poly, scale)
        return total.result()

    def product(self, left: Poly, right: Poly) -> Poly:
        total = Sum(self.graph)
        self.add_product(total, left, right)
        return total.result()

    def add_product(self, total: Sum, left: Poly, right: Poly) -> None:
        self.reserve(len(left) * len(right))
        add = total.add
        for (draws, atoms), x in left.items():
            for (others, more), y in right.items():
                factors = self._joined(draws, others) if draws and others else draws or others
                if factors is None:
                    continue
                moment = atoms + more
                if len(moment) > 2:
                    raise Unsupported("a formula is more than quadratic in the state")
                add((factors, moment[::-1] if atoms and more and more < atoms else moment), x, y)

    def reserve(self, terms: int) -> None:
        if terms > _MOST_TERMS:
            raise Unsupported("one round expands to too many terms")
        self.graph.effort.spend(terms, "expanding a round")

    def is_indicator(self, poly: Poly) -> bool:
        """Whether it reads neither the state nor any noise."""
        return not any(atoms or self.noise_in(draws) for draws, atoms in poly)

    def has_weights(self, poly: Poly) -> bool:
        return any(self._weight_in(draws) for draws, _ in poly)

    def _weight_in(self, factors: tuple[Factor, ...]) -> bool:
        return any(self.laws[draw].is_weight for draw, _ in factors)

    def noise_in(self, factors: tuple[Factor, ...]) -> Factor | None:
        for factor in factors:
            if self.laws[factor[0]].noise is not None:
                return factor
        return None

    def _joined(self, left: tuple[Factor, ...], right: tuple[Factor, ...]) -> tuple[Factor, ...] | None:
        """The product of two products of factors, or None if it is zero on every path."""
        if self.noise_in(left) and self.noise_in(right):
            raise Unsupported("a product of noises is needed, of which only the mean is known")
        if self._weight_in(left) and self._weight_in(right):
            raise Unsupported("two sums over a group of clients are multiplied")
        factors = tuple(sorted({*left, *right}))
        for position, (draw, _) in enumerate(factors):
            beyond = position + self.laws[draw].size
            if beyond < len(factors) and factors[beyond][0] == draw:
                return None
        return factors
