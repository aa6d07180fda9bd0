from collections.abc import Callable
from typing import Any

from gmpy2 import mpq

from verify.vocabulary.sets import ConvexSet, Order, Parameter, Vector
from verify.vocabulary.types import Expr, Lowering, Poly, Region, Simulator, Value


class Box(ConvexSet):
    """Its two corners are vectors, or numbers that stand for every entry."""

    takes, usage, verb = (None, None), "low, high", "make a box of"

    def sides(self, region: Region) -> list[Any]:
        corners = [end if type(end) is tuple else (end,) * region.dimension for end in region.args]
        return list(zip(*corners, strict=True))

    def exists(self, region: Region) -> Value:
        return region.graph.every([region.graph.compare("le", low, high) for low, high in self.sides(region)])

    def limits(self, region: Region, x: Vector) -> list[tuple[Value, str, Value]]:
        ends = zip(x, self.sides(region), strict=True)
        return [limit for a, (low, high) in ends for limit in ((low, "le", a), (a, "le", high))]

    def nearest(self, region: Region, x: Vector) -> Vector:
        graph, ends = region.graph, zip(x, self.sides(region), strict=True)
        return tuple([graph.extreme("min", graph.extreme("max", a, low), high) for a, (low, high) in ends])

    def lowest(self, region: Region, v: Vector, order: Order) -> Vector:
        graph, signs = region.graph, dict(order)
        falls = [graph.compare("le" if signs[j] > 0 else "lt", a, mpq(0)) for j, a in enumerate(v)]
        return tuple(
            [graph.select(up, high, low) for up, (low, high) in zip(falls, self.sides(region), strict=True)]
        )

    def squared_diameter(self, region: Region) -> Value:
        widths = [region.graph.sub(high, low) for low, high in self.sides(region)]
        return region.graph.dot(widths, widths)

    def simulate_nearest(self, simulator: Simulator, args: list[Any], x: Any) -> Any:
        corners = [end if type(end) is tuple else (end,) * len(x) for end in args]
        if any(simulator.order(low, high) > 0 for low, high in zip(*corners, strict=True)):
            raise ArithmeticError("an empty box")
        return tuple([min(max(a, low), high) for a, low, high in zip(x, *corners, strict=True)])

    def simulate_corners(self, simulator: Simulator, args: list[Any], v: Any) -> list[Any]:
        far = [[-(simulator.order(a, 0) or tie) * simulator.mp.inf for a in v] for tie in (1, -1)]
        return [self.simulate_nearest(simulator, args, x) for x in far]

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Callable[[Poly], Any]:
        build, axis, last = terms.build, terms.variable("integer"), terms.dimension() - 1

        def ordered(*values: Poly) -> Any:
            low, *entries, high = [terms.entry_of(x, axis.poly) if x.is_vector else x for x in values]
            holds = build.between(low, entries[0], high) if entries else build.ge(high, low)
            return build.quantified("all", axis, holds, last * 0, last)

        terms.need("value", ordered(*args), "{} is not empty", tree)
        return lambda x: ordered(args[0], x, args[1])

    def around(self, graph: Any, origin: Vector, parameter: Parameter, is_edge: bool) -> list[Any]:
        low = [
            x if is_edge and not j else graph.sub(x, parameter(f"below {j}", "nonnegative"))
            for j, x in enumerate(origin)
        ]
        return [low, [graph.add(x, parameter(f"above {j}", "nonnegative")) for j, x in enumerate(origin)]]
