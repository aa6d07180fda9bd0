from collections.abc import Callable
from typing import Any

from gmpy2 import mpq

from verify.vocabulary.sets import ConvexSet, Vector
from verify.vocabulary.types import Expr, Lowering, Poly, Printer, Region, Simulator, Value


class Simplex(ConvexSet):
    """The points whose entries are at least 0 and add up to 1."""

    takes, is_call = (), False

    def exists(self, region: Region) -> Value:
        return mpq(region.dimension > 0)

    def vertices(self, region: Region) -> list[Vector]:
        axes = range(region.dimension)
        return [tuple([mpq(j == k) for k in axes]) for j in axes]

    def limits(self, region: Region, x: Vector) -> list[tuple[Value, str, Value]]:
        return [*[(mpq(0), "le", entry) for entry in x], (region.graph.sum(x), "eq", mpq(1))]

    def nearest(self, region: Region, x: Vector) -> Vector:
        graph, ordered = region.graph, region.ordered(x)[::-1]
        levels = [graph.div(graph.sum([*ordered[: n + 1], mpq(-1)]), mpq(n + 1)) for n in range(len(x))]
        return tuple([graph.extreme("max", graph.sub(entry, region.greatest(levels)), mpq(0)) for entry in x])

    def simulate_nearest(self, simulator: Simulator, args: list[Any], x: Any) -> Any:
        """By dropping the entries that would fall below 0, until none does."""
        kept = list(x)
        while min(kept, default=0) < (level := (simulator.mp.fsum(kept) - 1) / len(kept)):
            kept = [entry for entry in kept if entry >= level]
        return tuple([max(entry - level, simulator.mp.zero) for entry in x])

    def simulate_corners(self, simulator: Simulator, args: list[Any], v: Any) -> list[Any]:
        return [tuple([simulator.mp.mpf(j == k) for k in range(len(v))]) for j in range(len(v))]

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Callable[[Poly], Any]:
        build, axis, last = terms.build, terms.variable("integer"), terms.dimension() - 1
        terms.need("value", build.ge(last), "d >= 1")

        def has(x: Poly) -> Any:
            entry, limits = terms.entry_of(x, axis.poly), (last * 0, last)
            total = build.eq(build.series("sum", axis, entry, *limits), 1)
            return build.both(build.quantified("all", axis, build.ge(entry), *limits), total)

        return has

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return r"{\Delta}_{d}"
