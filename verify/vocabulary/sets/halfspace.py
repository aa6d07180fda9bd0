from collections.abc import Callable
from typing import Any

from gmpy2 import mpq

from verify.vocabulary.noun import Kind
from verify.vocabulary.sets import ConvexSet, Order, Parameter, Vector
from verify.vocabulary.types import Expr, Lowering, Poly, Region, Simulator, Value

_ZERO = mpq(0)


class Halfspace(ConvexSet):
    """The x with ⟨a, x⟩ ≤ b."""

    takes, usage, isotropic, is_bounded = (Kind.VECTOR, Kind.NUMBER), "a, b", True, False

    def exists(self, region: Region) -> Value:
        graph, (a, b) = region.graph, region.args
        return graph.select(
            graph.compare("eq", graph.dot(a, a), _ZERO), graph.compare("ge", b, _ZERO), mpq(1)
        )

    def limits(self, region: Region, x: Vector) -> list[tuple[Value, str, Value]]:
        return [(region.graph.dot(region.args[0], x), "le", region.args[1])]

    def nearest(self, region: Region, x: Vector) -> Vector:
        graph, (a, b) = region.graph, region.args
        room = graph.sub(b, graph.dot(a, x))
        return region.moved(
            x, graph.select(graph.compare("ge", room, _ZERO), mpq(0), graph.div(room, graph.dot(a, a))), a
        )

    def lowest(self, region: Region, v: Vector, order: Order) -> Vector:
        """There are minimisers only if v points along -a, and then mostly no first one."""
        graph, (a, _) = region.graph, region.args
        along, squares = graph.dot(a, v), graph.mul(graph.dot(a, a), graph.dot(v, v))
        is_flat = graph.compare("eq", graph.dot(v, v), _ZERO)
        is_normal = graph.every(
            [graph.compare("lt", along, _ZERO), graph.compare("eq", graph.mul(along, along), squares)]
        )
        return region.unbounded(graph.select(is_flat, mpq(1), is_normal))

    def squared_diameter(self, region: Region) -> Value | None:
        return None if region.dimension else mpq(0)

    def sides(self, region: Region) -> list[tuple[Value | None, Value | None]] | None:
        graph, (a, b) = region.graph, region.args
        axes = [j for j, entry in enumerate(a) if entry != 0]
        if len(axes) != 1 or type(rises := graph.compare("gt", a[axes[0]], _ZERO)) is not mpq:
            return None
        if graph.compare("eq", a[axes[0]], _ZERO) != 0:
            return None
        end = graph.div(b, a[axes[0]])
        return [((None, end) if rises else (end, None)) if j in axes else (None, None) for j in range(len(a))]

    def simulate_nearest(self, simulator: Simulator, args: list[Any], x: Any) -> Any:
        (a, b), mp = args, simulator.mp
        if simulator.order(excess := mp.fdot(a, x) - b, 0) <= 0:
            return x
        return tuple([entry - excess * n / mp.fdot(a, a) for entry, n in zip(x, a, strict=True)])

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Callable[[Poly], Any]:
        build, (a, b) = terms.build, args
        terms.need("value", build.either(build.gt(build.dot(a, a)), build.ge(b)), "{} is not empty", tree)
        return lambda x: build.ge(b, build.dot(a, x))

    def around(self, graph: Any, origin: Vector, parameter: Parameter, is_edge: bool) -> list[Any] | None:
        room = mpq(0) if is_edge else parameter("below", "nonnegative")
        tilts = [mpq(0) if is_edge else parameter(f"tilt {j}", "real") for j in range(1, len(origin))]
        normal = [mpq(-1), *tilts]
        return [normal, graph.add(room, graph.dot(normal, origin))] if origin else None
