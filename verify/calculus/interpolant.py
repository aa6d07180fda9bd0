"""The function `interpolant(x, mu, L, [x_1], [g_1], v_1, …)`.

Let q_j(x) = v_j + <g_j, x − x_j> + L|x − x_j|²/2. The interpolant is the greatest function below every q_j
that stays convex when mu|x|²/2 is taken away. Writing q_j(x) = mu|x|²/2 + (L − mu)|x − z_j|²/2 + c_j, it is

    mu|x|²/2 + the least, over weights a in the simplex, of (L − mu)|x − Σ a_j z_j|²/2 + Σ a_j c_j.

The second term is a Moreau envelope, so the curvature lies between mu and L whatever the data. The value is
v_j and the gradient g_j at every x_j exactly when the data meet the interpolation inequalities.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from flint import arb
from gmpy2 import mpq

from verify.calculus.derivative import dependents
from verify.calculus.function import Function
from verify.calculus.nearest import Nearest, Point, Routine, centred
from verify.calculus.scalars import dot
from verify.errors import Undecided, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ZERO, Fault, Node, Value
from verify.graph.numbers import Real, ball
from verify.graph.rewrite import substitute, summands


class Knot(NamedTuple):
    point: Point
    gradient: Point
    value: mpq


@dataclass(frozen=True)
class Interpolant(Routine):
    """`lower` must be less than `upper`, and there must be a knot."""

    lower: mpq
    upper: mpq
    knots: tuple[Knot, ...]

    def __hash__(self) -> int:
        return hash((len(self.knots), self.knots[-1]))

    @cached_property
    def pieces(self) -> list[tuple[Point, mpq]]:
        """Each z_j with its c_j."""
        width, pieces = self.upper - self.lower, []
        for x, g, value in self.knots:
            z = tuple([(self.upper * a - b) / width for a, b in zip(x, g, strict=True)])
            pieces.append((z, value - dot(g, x) + (self.upper * dot(x, x) - width * dot(z, z)) / 2))
        return pieces

    def floor(self) -> mpq | None:
        """The infimum, where `lower` ≤ 0 < `upper`: it is the least value of any q_j."""
        if not self.lower <= 0 < self.upper:
            return None
        return min(value - dot(g, g) / (2 * self.upper) for _, g, value in self.knots)

    def at(self, x: Point) -> Knot:
        """The exact value and gradient."""
        (near, level), width = self._nearest.at(x), self.upper - self.lower
        gap = [a - b for a, b in zip(x, near, strict=True)]
        gradient = tuple([self.lower * a + width * b for a, b in zip(x, gap, strict=True)])
        return Knot(x, gradient, (self.lower * dot(x, x) + width * dot(gap, gap)) / 2 + width * level)

    def enclose(self, x: Sequence[Real], entry: int | None) -> Real:
        """The value, or one entry of the gradient, over a box of points."""
        middle, radius = centred(x)
        _, gradient, value = self.at(middle)
        exact = value if entry is None else gradient[entry]
        if not radius:
            return exact
        drift = max(abs(self.lower), abs(self.upper)) * radius
        error = radius * (sum(map(abs, gradient)) + drift) if entry is None else drift
        return ball(exact) + ball(error) * arb(0, 1)

    @cached_property
    def _nearest(self) -> Nearest:
        points, levels = zip(*self.pieces, strict=True)
        return Nearest(points, tuple([level / (self.upper - self.lower) for level in levels]))


def traced(graph: Graph, args: Sequence[Any]) -> Value | Fault:
    """The node for `interpolant(*args)`, where each vector is a tuple."""
    x, lower, upper, *data = args
    knots = tuple([Knot(*data[n : n + 3]) for n in range(0, len(data), 3)])
    if any(len(vector) != len(x) for knot in knots for vector in knot[:2]):
        return Fault("an interpolant whose vectors have different lengths")
    numbers = [lower, upper, *(a for point, gradient, value in knots for a in (*point, *gradient, value))]
    if any(type(number) is not mpq for number in numbers):
        raise Unsupported("the data of an interpolant must be rational constants")
    if lower >= upper:
        return Fault("an interpolant whose least curvature is not below its greatest")
    shared = graph.input(Interpolant(lower, upper, knots)).data
    return graph.routine(shared, None, x) if x else shared.at(()).value


def is_interpolant(value: Value) -> bool:
    """Whether it is the value of one."""
    return type(value) is Node and value.op == "routine" and value.data[1] is None


def function_of(graph: Graph, inputs: tuple[Node, ...], value: Value) -> Function:
    if any(node.op == "routine" for node in dependents(value, inputs)):
        return InterpolantSum(graph, inputs, value)
    return Function(graph, inputs, value)


class InterpolantSum(Function):
    """Σ weight·interpolant(x) + rest(x). Each property is proved term by term, so a failure decides nothing."""

    def __init__(self, graph: Graph, inputs: tuple[Node, ...], value: Value) -> None:
        super().__init__(graph, inputs, value)
        self.terms: dict[Interpolant, mpq] = {}
        others = []
        for part, weight in summands(value).items():
            if is_interpolant(part) and part.args == inputs:
                self.terms[part.data[0]] = weight
            else:
                others.append((weight, part))
        self.rest = Function(graph, inputs, graph.linear(others))
        if any(node.op == "routine" for node in dependents(self.rest.value, inputs)):
            raise Unsupported("an interpolant must be taken at the function's argument, times a rational")

    def gradient(self) -> tuple[Value, ...] | Fault:
        rest, graph = self.rest.gradient(), self.graph
        if isinstance(rest, Fault):
            return rest
        own = [
            graph.linear([(w, graph.routine(term, j, self.inputs)) for term, w in self.terms.items()])
            for j in range(len(self.inputs))
        ]
        return tuple(map(graph.add, own, rest, strict=True))

    def fault(self, *arguments: Value) -> Fault | None:
        return self.rest.fault(*arguments)

    def curved(self, sides: Sequence[int], bound: Value) -> bool:
        return _proved(all(self._curved(side, bound) for side in reversed(sides)))

    def quadratic(self) -> bool | Fault:
        return _proved(all(len(term.knots) == 1 for term in self.terms) and self.rest.quadratic() is True)

    def minimizer(self, point: tuple[Value, ...]) -> bool | Fault:
        gradient, graph = self.gradient(), self.graph
        if fault := self.fault(*point):
            return fault
        if isinstance(gradient, Fault):
            return _proved(False)
        value, *slopes = substitute(
            graph, [self.value, *gradient], dict(zip(self.inputs, point, strict=True))
        )
        return not any(map(graph.sign, slopes)) and (self._curved(1, ZERO) or self.lower_bound(value))

    def lower_bound(self, bound: Value) -> bool | Fault:
        return self.fault(bound) or _proved(
            self.rest.lower_bound(self.graph.sub(bound, self._own_floor())) is True
        )

    def floor(self) -> Value:
        return self.graph.add(self._own_floor(), self.rest.floor())

    def _own_floor(self) -> mpq:
        floors = [term.floor() for term in self.terms]
        _proved(all(floor is not None for floor in floors) and min(self.terms.values()) >= 0)
        return dot(self.terms.values(), floors)

    def _lowest_point(self) -> tuple[Value, ...]:
        raise Undecided("the minimiser of an interpolant must be given")

    def _curved(self, side: int, bound: Value) -> bool:
        own = sum(min(side * w * term.lower, side * w * term.upper) for term, w in self.terms.items())
        return self.rest._curved(side, self.graph.sub(bound, own))


def _proved(holds: bool) -> bool:
    if not holds:
        raise Undecided("it does not follow from the constants of the interpolants")
    return True
