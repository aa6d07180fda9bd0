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
from math import isfinite, nan
from typing import Any, NamedTuple, TypeAlias

from flint import arb, fmpq_mat
from gmpy2 import mpq

from verify.calculus.derivative import dependents
from verify.calculus.function import Function
from verify.calculus.scalars import dot
from verify.errors import Undecided, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Fault, Node, Value
from verify.graph.numbers import Real, ball
from verify.graph.rewrite import substitute, summands
from verify.rationals import as_fmpq, as_mpq, dyadic, to_float

Point: TypeAlias = tuple[mpq, ...]


class Knot(NamedTuple):
    point: Point
    gradient: Point
    value: mpq


@dataclass(frozen=True)
class Interpolant:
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

    def floor(self) -> "mpq | None":
        """The infimum, where `lower` ≤ 0 < `upper`: it is the least value of any q_j."""
        if not self.lower <= 0 < self.upper:
            return None
        return min(value - dot(g, g) / (2 * self.upper) for _, g, value in self.knots)

    def at(self, x: Point) -> Knot:
        """The exact value and gradient."""
        if x not in self._seen:
            weights, width = self._weights(x), self.upper - self.lower
            gap = [
                entry - sum(a * self.pieces[j][0][k] for j, a in weights.items()) for k, entry in enumerate(x)
            ]
            level = sum(a * self.pieces[j][1] for j, a in weights.items())
            gradient = tuple([self.lower * a + width * b for a, b in zip(x, gap, strict=True)])
            self._seen[x] = Knot(x, gradient, (self.lower * dot(x, x) + width * dot(gap, gap)) / 2 + level)
        return self._seen[x]

    def enclose(self, x: Sequence[Real], entry: int | None) -> Real:
        """The value, or one entry of the gradient, over a box of points."""
        _, gradient, value = self.at(tuple([a if type(a) is mpq else dyadic(a.mid()) for a in x]))
        exact = value if entry is None else gradient[entry]
        radius = sum((dyadic(a.rad()) for a in x if type(a) is not mpq), ZERO)
        if not radius:
            return exact
        drift = max(abs(self.lower), abs(self.upper)) * radius
        error = radius * (sum(map(abs, gradient)) + drift) if entry is None else drift
        return ball(exact) + ball(error) * arb(0, 1)

    def estimate(self, entry: int | None, *x: float) -> float:
        if not all(map(isfinite, x)):
            return nan
        return to_float(self.enclose([mpq(float(a)) for a in x], entry))

    @cached_property
    def _seen(self) -> dict[Point, Knot]:
        return {}

    @cached_property
    def _gram(self) -> list[list[mpq]]:
        return [[(self.upper - self.lower) * dot(u, v) for v, _ in self.pieces] for u, _ in self.pieces]

    def _weights(self, x: Point) -> dict[int, mpq]:
        """Minimise aᵀ·gram·a/2 + costs·a by an active-set method. It ends only where no slope is negative."""
        gram = self._gram
        costs = [level - (self.upper - self.lower) * dot(x, z) for z, level in self.pieces]
        weights = {min(range(len(costs)), key=lambda j: costs[j] + gram[j][j] / 2): ONE}
        while True:
            slopes = [
                cost + sum(a * row[j] for j, a in weights.items())
                for cost, row in zip(costs, gram, strict=True)
            ]
            entering = min(range(len(costs)), key=slopes.__getitem__)
            slope = slopes[entering] - sum(a * slopes[j] for j, a in weights.items())
            if slope >= 0:
                return weights
            weights = self._entered(weights, entering, slope)

    def _entered(self, weights: dict[int, mpq], entering: int, slope: mpq) -> dict[int, mpq]:
        """Raise one weight as far as pays, keeping the others optimal and dropping those that reach zero."""
        gram = self._gram
        while others := [j for j in weights if j != entering]:
            system = [[*(gram[i][j] for j in others), ONE] for i in others] + [[*(ONE for _ in others), ZERO]]
            *moves, shift = _solve(system, [*(-gram[i][entering] for i in others), -ONE])
            direction = dict(zip(others, moves, strict=True)) | {entering: ONE}
            curvature = sum(gram[entering][j] * move for j, move in direction.items()) + shift
            step = min(-weights[j] / move for j, move in direction.items() if move < 0)
            if curvature:
                step = min(step, -slope / curvature)
            moved = {j: weights.get(j, ZERO) + step * move for j, move in direction.items()}
            weights, slope = {j: a for j, a in moved.items() if a}, slope + step * curvature
            if not slope:
                break
        return weights


def _solve(matrix: list[list[mpq]], right: list[mpq]) -> list[mpq]:
    def converted(rows: list[list[mpq]]) -> fmpq_mat:
        return fmpq_mat([[as_fmpq(x) for x in row] for row in rows])

    solution = converted(matrix).solve(converted([[x] for x in right]))
    return [as_mpq(x) for x in solution.entries()]


def traced(graph: Graph, args: Sequence[Any]) -> "Value | Fault":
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
    # Equal interpolants share one object, and so the points at which it has been evaluated.
    shared = graph.input(Interpolant(lower, upper, knots)).data
    return graph.interpolant(shared, None, x) if x else shared.at(()).value


def function_of(graph: Graph, inputs: tuple[Node, ...], value: Value) -> Function:
    if any(node.op == "interpolant" for node in dependents(value, inputs)):
        return InterpolantSum(graph, inputs, value)
    return Function(graph, inputs, value)


class InterpolantSum(Function):
    """Σ weight·interpolant(x) + rest(x). Each property is proved term by term, so a failure decides nothing."""

    def __init__(self, graph: Graph, inputs: tuple[Node, ...], value: Value) -> None:
        super().__init__(graph, inputs, value)
        self.terms: dict[Interpolant, mpq] = {}
        others = []
        for part, weight in summands(value).items():
            if (
                type(part) is Node
                and part.op == "interpolant"
                and (part.args, part.data[1]) == (inputs, None)
            ):
                self.terms[part.data[0]] = weight
            else:
                others.append((weight, part))
        self.rest = Function(graph, inputs, graph.linear(others))
        if any(node.op == "interpolant" for node in dependents(self.rest.value, inputs)):
            raise Unsupported("an interpolant must be taken at the function's argument, times a rational")

    def gradient(self) -> tuple[Value, ...] | Fault:
        rest, graph = self.rest.gradient(), self.graph
        if isinstance(rest, Fault):
            return rest
        own = [
            graph.linear([(w, graph.interpolant(term, j, self.inputs)) for term, w in self.terms.items()])
            for j in range(len(self.inputs))
        ]
        return tuple(map(graph.add, own, rest))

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
