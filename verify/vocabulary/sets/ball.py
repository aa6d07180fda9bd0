from collections.abc import Callable
from typing import Any

from gmpy2 import mpq

from verify.vocabulary.noun import Kind
from verify.vocabulary.sets import ConvexSet, Order, Parameter, Vector
from verify.vocabulary.types import Expr, Lowering, Poly, Region, Simulator, Value


class Ball(ConvexSet):
    takes, usage, isotropic = (Kind.VECTOR, Kind.NUMBER), "centre, radius", True

    def exists(self, region: Region) -> Value:
        return region.graph.compare("ge", region.args[1], mpq(0))

    def limits(self, region: Region, x: Vector) -> list[tuple[Value, str, Value]]:
        graph, (centre, radius) = region.graph, region.args
        gap = region.minus(x, centre)
        return [(graph.dot(gap, gap), "le", graph.mul(radius, radius))]

    def nearest(self, region: Region, x: Vector) -> Vector:
        graph, (centre, radius) = region.graph, region.args
        gap = region.minus(x, centre)
        ((square, _, limit),) = self.limits(region, x)
        share = graph.select(
            graph.compare("le", square, limit), mpq(1), graph.div(radius, region.length(gap))
        )
        return region.moved(centre, share, gap)

    def lowest(self, region: Region, v: Vector, order: Order) -> Vector:
        graph, (centre, radius) = region.graph, region.args
        is_flat, first = graph.compare("eq", graph.dot(v, v), mpq(0)), dict(order[:1])
        way = tuple([graph.select(is_flat, mpq(first.get(j, 0)), graph.neg(a)) for j, a in enumerate(v)])
        return region.moved(centre, graph.div(radius, region.length(way)), way)

    def squared_diameter(self, region: Region) -> Value:
        return region.graph.mul(mpq(4 * bool(region.dimension)), region.graph.mul(*[region.args[1]] * 2))

    def simulate_nearest(self, simulator: Simulator, args: list[Any], x: Any) -> Any:
        centre, radius = args
        if simulator.order(radius, 0) < 0:
            raise ArithmeticError("a ball with a negative radius")
        distance = simulator.mp.norm([a - c for a, c in zip(x, centre, strict=True)])
        share = 1 if distance <= abs(radius) else radius / distance
        return tuple([c + share * (a - c) for a, c in zip(x, centre, strict=True)])

    def simulate_corners(self, simulator: Simulator, args: list[Any], v: Any) -> list[Any]:
        (centre, radius), length = args, simulator.mp.norm(v)
        if simulator.order(length, 0):
            return [tuple([c - radius * a / length for c, a in zip(centre, v, strict=True)])]
        return [(centre[0] + side * radius, *centre[1:]) for side in (1, -1)]

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Callable[[Poly], Any]:
        build, (centre, radius) = terms.build, args
        terms.need("value", build.ge(radius), "{} >= 0", tree.args[1])
        return lambda x: build.ge(radius**2, build.dot(x - centre, x - centre))

    def around(self, graph: Any, origin: Vector, parameter: Parameter, is_edge: bool) -> list[Any]:
        radius = parameter("radius", "positive")
        shift = radius if is_edge else graph.mul(radius, parameter("offset", "fraction"))
        return [[graph.add(x, shift) if not j else x for j, x in enumerate(origin)], radius]
