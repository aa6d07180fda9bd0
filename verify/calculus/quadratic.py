"""Quadratic functions and their symmetric matrices, exactly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from verify.calculus.polynomial import Polynomial
from verify.calculus.scalars import INF, Point, Scalar, dot, sign
from verify.effort import Effort
from verify.graph.node import ONE, ZERO, Node

Matrix = list[list[Scalar]]


def unit(dimension: int, axis: int) -> Point:
    return tuple([ONE if j == axis else ZERO for j in range(dimension)])


def updated(side: int, matrix: Matrix, shift: Scalar, outer: Iterable[tuple[Scalar, Point]] = ()) -> Matrix:
    """side·matrix + shift·I + Σ weight·aaᵀ."""
    result = [list(row) if side > 0 else [-x for x in row] for row in matrix]
    for i, row in enumerate(result):
        row[i] += shift
    for weight, vector in outer:
        entries = [(i, x) for i, x in enumerate(vector) if x]
        for i, x in entries:
            for j, y in entries:
                result[i][j] += weight * x * y
    return result


class Factors:
    """LDLᵀ of a symmetric matrix. `descent` is None if it is positive semidefinite, else v with vᵀAv < 0."""

    def __init__(self, matrix: Matrix, effort: Effort) -> None:
        # Only the upper triangle is kept up to date. Row k ends as D[k] times row k of Lᵀ.
        self._rows = rows = [list(row) for row in matrix]
        self._pivots: list[int] = []
        self.descent: Point | None = None
        size = len(rows)
        for k, row in enumerate(rows):
            others = [j for j in range(k + 1, size) if row[j]]
            effort.spend(size + len(others) ** 2, "factoring a matrix")
            side = sign(row[k])
            if side < 0 or (side == 0 and others):
                start = list(unit(size, k))
                if side == 0:
                    j = others[0]
                    start[k], start[j] = -(rows[j][j] + 1) / (2 * row[j]), ONE
                self.descent = self._back_substituted(start, [ZERO] * size)
                return
            if side:
                self._pivots.append(k)
            for position, i in enumerate(others):
                factor, target = row[i] / row[k], rows[i]
                for j in others[position:]:
                    target[j] -= factor * row[j]

    @property
    def definite(self) -> bool:
        return len(self._pivots) == len(self._rows)

    def solve(self, right: Sequence[Scalar]) -> Point | None:
        """Some x with Ax = right, for a positive semidefinite matrix."""
        right = list(right)
        for k, row in enumerate(self._rows):
            if not right[k]:
                continue
            if not row[k]:
                return None
            factor = right[k] / row[k]
            for j in range(k + 1, len(row)):
                right[j] -= factor * row[j]
        return self._back_substituted([ZERO] * len(right), right)

    def _back_substituted(self, x: list[Scalar], right: Sequence[Scalar]) -> Point:
        for k in reversed(self._pivots):
            row = self._rows[k]
            x[k] = (right[k] - dot(row[k + 1 :], x[k + 1 :])) / row[k]
        return tuple(x)


@dataclass
class Quadratic:
    """offset + slope·x + xᵀ·hessian·x/2."""

    offset: Scalar
    slope: list[Scalar]
    hessian: Matrix
    effort: Effort

    @classmethod
    def of(cls, polynomial: Polynomial, inputs: Sequence[Node], effort: Effort) -> Quadratic:
        effort.spend(len(inputs) ** 2 // 8, "writing out a Hessian")
        position = {node: j for j, node in enumerate(inputs)}
        slope = [polynomial.get((node,), ZERO) for node in inputs]
        hessian: Matrix = [[ZERO] * len(inputs) for _ in inputs]
        for monomial, coefficient in polynomial.items():
            if len(monomial) == 2:
                i, j = position[monomial[0]], position[monomial[1]]
                hessian[i][j] += coefficient
                hessian[j][i] += coefficient
        return cls(polynomial.get((), ZERO), slope, hessian, effort)

    @cached_property
    def factors(self) -> Factors:
        return Factors(self.hessian, self.effort)

    @cached_property
    def minimiser(self) -> Point | None:
        """Some global minimiser. Without one the function is unbounded below."""
        return self.factors.solve([-x for x in self.slope]) if self.factors.descent is None else None

    @property
    def minimum(self) -> Scalar:
        return -INF if self.minimiser is None else self.offset + dot(self.slope, self.minimiser) / 2

    def gradient(self, point: Point) -> Point:
        return tuple([b + dot(row, point) for row, b in zip(self.hessian, self.slope, strict=True)])
