from collections.abc import Callable
from contextlib import suppress
from itertools import combinations
from typing import Any

from gmpy2 import mpq

from verify.errors import Unsupported
from verify.vocabulary.noun import Kind
from verify.vocabulary.sets import ConvexSet, Parameter, Vector
from verify.vocabulary.types import Expr, Lowering, Poly, Region, Simulator, Value


class Hull(ConvexSet):
    takes, usage, repeats, isotropic = (Kind.VECTOR,), "u, v, w", True, True

    def exists(self, region: Region) -> Value:
        return mpq(1)

    def vertices(self, region: Region) -> list[Vector]:
        return list(region.args)

    def limits(self, region: Region, x: Vector) -> list[tuple[Value, str, Value]]:
        if x in region.args:
            return []
        sides = self.sides(region)
        return [(sides[0][0], "le", x[0]), (x[0], "le", sides[0][1])] if sides else super().limits(region, x)

    def sides(self, region: Region) -> list[Any] | None:
        ends = [point[0] for point in region.args] if region.dimension == 1 else None
        return ends and [
            (region.graph.neg(region.greatest(list(map(region.graph.neg, ends)))), region.greatest(ends))
        ]

    def nearest(self, region: Region, x: Vector) -> Vector:
        graph, points = region.graph, list(dict.fromkeys(region.args))
        if sides := self.sides(region):
            return (graph.extreme("min", graph.extreme("max", x[0], sides[0][0]), sides[0][1]),)
        if len(points) > 2:
            return region.nearest_in_hull(points, x)
        way = region.minus(points[-1], points[0])
        square, along = graph.dot(way, way), graph.dot(region.minus(x, points[0]), way)
        share = graph.select(graph.compare("eq", square, mpq(0)), mpq(0), graph.div(along, square))
        return region.moved(points[0], graph.extreme("min", graph.extreme("max", share, mpq(0)), mpq(1)), way)

    def simulate_nearest(self, simulator: Simulator, args: list[Any], x: Any) -> Any:
        """By trying each face."""
        mp, target = simulator.mp, simulator.mp.matrix(x)
        points = list(map(mp.matrix, args))
        for first, *others in (face for n in range(len(x) + 1) for face in combinations(points, n + 1)):
            simulator.effort.spend(10 * len(x) * (len(points) + len(others) ** 2), "the simulator")
            with suppress(ZeroDivisionError):
                ways = [other - first for other in others]
                gram = [[mp.fdot(u, v) for v in ways] for u in ways]
                shares = list(mp.lu_solve(gram, [mp.fdot(u, target - first) for u in ways])) if ways else []
                found = sum((share * way for share, way in zip(shares, ways, strict=True)), first)
                is_inside = all(simulator.order(share, 0) >= 0 for share in (*shares, 1 - mp.fsum(shares)))
                if is_inside and all(
                    simulator.order(mp.fdot(target - found, u - found), 0) <= 0 for u in points
                ):
                    return tuple(found)
        raise Unsupported("the simulator did not find the projection")

    def simulate_corners(self, simulator: Simulator, args: list[Any], v: Any) -> list[Any]:
        return args

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Callable[[Poly], Any]:
        build, shares = terms.build, [terms.variable("real") for _ in args]

        def has(x: Poly) -> Any:
            gap = x - build.add(share.poly * point for share, point in zip(shares, args, strict=True))
            total = build.eq(build.add(share.poly for share in shares), 1)
            condition = build.both(
                *[build.ge(share.poly) for share in shares], total, build.eq(build.dot(gap, gap))
            )
            for share in shares:
                condition = build.quantified("any", share, condition)
            return build.TRUE if x in args else condition

        return has

    def around(self, graph: Any, origin: Vector, parameter: Parameter, is_edge: bool) -> list[Any]:
        """A segment through the point, or from it."""
        way = [parameter(f"way {j}", "real" if j else "nonnegative") for j in range(len(origin))]
        back = mpq(0) if is_edge else graph.neg(parameter("back", "nonnegative"))
        return [
            [graph.add(x, graph.mul(share, v)) for x, v in zip(origin, way, strict=True)]
            for share in (back, mpq(1))
        ]
