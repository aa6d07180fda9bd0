"""The point Σ aⱼzⱼ of a hull at which ‖x - Σ aⱼzⱼ‖²/2 + Σ aⱼcⱼ is least. It moves no further than x does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite, nan

from flint import arb, fmpq_mat
from gmpy2 import mpq

from verify.calculus.scalars import dot
from verify.errors import Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Value
from verify.graph.numbers import Real, ball
from verify.rationals import as_fmpq, as_mpq, dyadic, to_float

type Point = tuple[mpq, ...]


class Routine:
    """Exact at rational points. Equal ones share a node, and so the points at which they have been evaluated."""

    def enclose(self, x: Sequence[Real], entry: int | None) -> Real:
        raise NotImplementedError

    def estimate(self, entry: int | None, *x: float) -> float:
        if not all(map(isfinite, x)):
            return nan
        return to_float(self.enclose([mpq(float(a)) for a in x], entry))


def centred(x: Sequence[Real]) -> tuple[Point, mpq]:
    """The middle of a box, and at least its radius."""
    radius = sum((dyadic(a.rad()) for a in x if type(a) is not mpq), ZERO)
    return tuple([a if type(a) is mpq else dyadic(a.mid()) for a in x]), radius


def nearest(
    graph: Graph, points: Sequence[Sequence[Value]], levels: Sequence[Value], x: Sequence[Value]
) -> tuple[Value, ...]:
    if any(type(number) is not mpq for row in (*points, levels) for number in row):
        raise Unsupported("the corners of a hull, and the pieces of a maximum, must be rational constants")
    shared = graph.input(Nearest(tuple(map(tuple, points)), tuple(levels))).data
    return tuple([graph.routine(shared, j, x) for j in range(len(x))])


@dataclass(frozen=True)
class Nearest(Routine):
    points: tuple[Point, ...]
    levels: Point

    def __hash__(self) -> int:
        return hash((len(self.points), self.points[-1]))

    def at(self, x: Point) -> tuple[Point, mpq]:
        """Σ aⱼzⱼ and Σ aⱼcⱼ."""
        if x not in self._seen:
            weights = self._weights(x).items()
            point = tuple([sum((a * self.points[j][k] for j, a in weights), ZERO) for k in range(len(x))])
            self._seen[x] = point, sum((a * self.levels[j] for j, a in weights), ZERO)
        return self._seen[x]

    def enclose(self, x: Sequence[Real], entry: int | None) -> Real:
        middle, radius = centred(x)
        exact = self.at(middle)[0][entry or 0]
        return ball(exact) + ball(radius) * arb(0, 1) if radius else exact

    @cached_property
    def _seen(self) -> dict[Point, tuple[Point, mpq]]:
        return {}

    @cached_property
    def _gram(self) -> list[list[mpq]]:
        return [[dot(u, v) for v in self.points] for u in self.points]

    def _weights(self, x: Point) -> dict[int, mpq]:
        """Minimise aᵀ·gram·a/2 + costs·a by an active-set method. It ends only where no slope is negative."""
        gram = self._gram
        costs = [level - dot(x, z) for z, level in zip(self.points, self.levels, strict=True)]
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
