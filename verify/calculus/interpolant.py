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
from operator import mul
from typing import NamedTuple, TypeAlias

from flint import arb, fmpq, fmpq_mat
from gmpy2 import mpq

from verify.graph.node import ONE, ZERO
from verify.graph.numbers import Real, ball, dyadic

Point: TypeAlias = tuple[mpq, ...]


class Knot(NamedTuple):
    point: Point
    gradient: Point
    value: mpq


def dot(u: Sequence[mpq], v: Sequence[mpq]) -> mpq:
    return sum(map(mul, u, v), ZERO)


@dataclass(frozen=True, eq=False)
class Interpolant:
    """`lower` must be less than `upper`, and there must be a knot."""

    lower: mpq
    upper: mpq
    knots: tuple[Knot, ...]

    @cached_property
    def pieces(self) -> list[tuple[Point, mpq]]:
        """Each z_j with its c_j."""
        width, pieces = self.upper - self.lower, []
        for x, g, value in self.knots:
            z = tuple([(self.upper * a - b) / width for a, b in zip(x, g, strict=True)])
            pieces.append((z, value - dot(g, x) + (self.upper * dot(x, x) - width * dot(z, z)) / 2))
        return pieces

    def floor(self) -> "mpq | None":
        """The infimum, unless the function is strongly convex: then a bound below it. None if there is none."""
        if self.upper <= 0:
            return None
        # Asking for less convexity only lowers the function, and a convex hull keeps the infimum.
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
        return fmpq_mat([[fmpq(int(x.numerator), int(x.denominator)) for x in row] for row in rows])

    solution = converted(matrix).solve(converted([[x] for x in right]))
    return [mpq(int(x.p), int(x.q)) for x in solution.entries()]
