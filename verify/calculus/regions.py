"""A fixed convex set on an instance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from gmpy2 import mpq

from verify.calculus.nearest import nearest
from verify.calculus.order import leads, ordered
from verify.graph.builder import Graph
from verify.graph.node import ZERO, Fault, Value
from verify.vocabulary.sets import ConvexSet, Order, Vector

NO_MINIMISER = Fault("a minimiser that does not exist")
NO_END = Fault("the minimisers are many, and have no end", certain=False)


@dataclass(frozen=True)
class Region:
    """Each answer is for a set that is not empty. The last methods are for the set's own file."""

    graph: Graph
    noun: ConvexSet
    args: tuple[Any, ...]
    dimension: int

    def has(self, x: Vector) -> Value:
        holds = self.graph.every([self.graph.compare(op, a, b) for a, op, b in self.noun.limits(self, x)])
        return reduce(lambda value, entry: self.graph.given(entry, value), x, holds)

    def nearest(self, x: Vector) -> Vector:
        return self.noun.nearest(self, x) if x else ()

    def diameter(self) -> Value | None:
        square = self.noun.squared_diameter(self)
        return None if square is None else self.graph.pow(square, mpq(1, 2))

    def minus(self, u: Vector, v: Vector) -> Vector:
        return tuple(map(self.graph.sub, u, v, strict=True))

    def moved(self, start: Vector, share: Value, way: Vector) -> Vector:
        return tuple([self.graph.add(x, self.graph.mul(share, v)) for x, v in zip(start, way, strict=True)])

    def length(self, v: Vector) -> Value:
        return self.graph.pow(self.graph.dot(v, v), mpq(1, 2))

    def greatest(self, values: Sequence[Value]) -> Value:
        return reduce(partial(self.graph.extreme, "max"), values)

    def ordered(self, values: Sequence[Value]) -> list[Value]:
        return ordered(self.graph, values)

    def nearest_in_hull(self, points: Sequence[Vector], x: Vector) -> Vector:
        return nearest(self.graph, points, [ZERO] * len(points), x)

    def first(self, points: Sequence[Vector], v: Vector, order: Order) -> Vector:
        """Of the points at which ⟨v, ·⟩ is least."""
        graph, best = self.graph, points[0]
        for point in points[1:]:
            gap = self.minus(point, best)
            wins = leads(
                graph, [graph.neg(graph.dot(v, gap)), *[graph.mul(mpq(side), gap[j]) for j, side in order]]
            )
            best = tuple([graph.select(wins, a, b) for a, b in zip(point, best, strict=True)])
        return best

    def unbounded(self, has_minimisers: Value) -> Vector:
        faults = [self.graph.fault(fault) for fault in (NO_END, NO_MINIMISER)]
        return (self.graph.select(has_minimisers, *faults),) * self.dimension
