"""Closed convex sets. A hook on an instance is handed the `Region`, which has the graph and the traced arguments."""

from collections.abc import Callable, Sequence
from typing import Any

from gmpy2 import mpq

from verify.vocabulary.noun import Kind, Noun
from verify.vocabulary.types import Expr, Lowering, Poly, Region, Simulator, Value

Vector = tuple[Value, ...]
# Axes, each with a sign. Of several points, the one that is furthest along the first is taken, and so on.
Order = Sequence[tuple[int, int]]
# What the search may vary: a number with a name, in "real", "nonnegative", "positive" or "fraction".
Parameter = Callable[[str, str], Value]


class ConvexSet(Noun):
    gives, is_bounded = Kind.REGION, True

    def exists(self, region: Region) -> Value:
        """That it is not empty."""
        raise self.lacks("value on an instance")

    def limits(self, region: Region, x: Vector) -> list[tuple[Value, str, Value]]:
        """Comparisons, by `le` or `eq`, that all hold just at its points."""
        return [(a, "eq", b) for a, b in zip(self.nearest(region, x), x, strict=True)]

    def nearest(self, region: Region, x: Vector) -> Vector:
        raise self.lacks("projection on an instance")

    def vertices(self, region: Region) -> list[Vector]:
        """If it is the hull of few points."""
        return []

    def lowest(self, region: Region, v: Vector, order: Order) -> Vector:
        """A point of it at which ⟨v, ·⟩ is least."""
        if not (vertices := self.vertices(region)):
            raise self.lacks("linear minimiser on an instance")
        return region.first(vertices, v, order)

    def squared_diameter(self, region: Region) -> Value | None:
        """None if it is not bounded."""
        if not (points := self.vertices(region)):
            raise self.lacks("diameter on an instance")
        gaps = [region.minus(a, b) for n, a in enumerate(points) for b in points[:n]]
        return region.greatest([mpq(0), *[region.graph.dot(gap, gap) for gap in gaps]])

    def sides(self, region: Region) -> list[tuple[Value | None, Value | None]] | None:
        """If it is a product of intervals, their ends. None is no end."""
        if region.dimension != 1:
            return None
        low, high = (self.lowest(region, (mpq(side),), [(0, 1)])[0] for side in (1, -1))
        return [(low, high)]

    def simulate_nearest(self, simulator: Simulator, args: list[Any], x: Any) -> Any:
        """In mpmath, by a route of its own. If the set is empty, raise `ArithmeticError`."""
        raise self.lacks("projection in the simulator")

    def simulate_corners(self, simulator: Simulator, args: list[Any], v: Any) -> list[Any]:
        """Points of it, among which are the first and the last at which ⟨v, ·⟩ is least."""
        raise self.lacks("linear minimiser in the simulator")

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Callable[[Poly], Any]:
        """The kernel's condition that a point is in it, with a `need` for what makes it not empty."""
        raise self.lacks("term in the kernel")

    def around(self, graph: Any, origin: Vector, parameter: Parameter, is_edge: bool) -> list[Any] | None:
        """For the search: the arguments of one that has this point. If `is_edge`, none of it has a lesser x[0]."""
        return None
