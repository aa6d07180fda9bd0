"""A primal-dual interior-point method (Nesterov–Todd directions, Mehrotra's corrector).

It maximises row 0 of a model where row 1 equals 1. It starts with few of the facts, and takes in others as
the iterates break them. Nothing here is trusted.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.linalg import lapack

from verify.effort import Effort
from verify.worstcase.model import Array, Indices, Model, Rows

_ITERATIONS = 70
_TOLERANCE = 3e-7
_ROW_LIMIT = 1600
# Rows have norm 1, and multipliers of this size suit them.
_START = 0.02
# A broken fact is taken in if mending it could move the value by this part of the duality gap.
_MATTERS = 1e-3
_FLOPS_PER_UNIT = 20_000


@dataclass(frozen=True)
class Iterate:
    """`value`·(row 1) − (row 0) − Σ multipliers·rows is nearly semidefinite, and `factor`·factorᵀ nearly feasible."""

    value: float
    # The duality gap and the dual residual, relative to the value.
    gap: float
    residual: float
    rows: Indices
    multipliers: Array
    # Which of `rows` hold with equality in the limit.
    binding: NDArray[np.bool_]
    factor: Array
    variables: Array

    @property
    def error(self) -> float:
        return max(self.gap, self.residual)


def solve(model: Model, effort: Effort, *, by_trace: bool = False) -> list[Iterate]:
    """The iterates in order. With `by_trace`, the trace of the Gram matrix stands in for row 1."""
    with np.errstate(all="ignore"):
        method = _Method(model, by_trace)
        iterates: list[Iterate] = []
        for _ in range(_ITERATIONS):
            count, size = len(method.active), len(model.kept)
            flops = count**2 * (count + 12 * size) + 4 * len(method.all) * size**2 + 60 * size**3
            effort.spend(500 + flops // _FLOPS_PER_UNIT, "the worst-case program")
            try:
                added = method.take_in_broken()
                iterates.append(method.iterate())
                if method.is_finished(iterates, added):
                    break
                method.step()
            except np.linalg.LinAlgError:
                break
        return iterates


class _Method:
    """X = G·diag(scale)·Gᵀ and Z = G⁻ᵀ·diag(scale)·G⁻¹. Only G and `scale` are kept, which is more accurate."""

    def __init__(self, model: Model, by_trace: bool) -> None:
        self.model = model
        size = len(model.kept)
        rows = model.rows.transformed(np.eye(model.size)[:, model.kept])
        rows.linear = np.concatenate([rows.linear, model.crossed], axis=1)
        if by_trace:
            rows.dense[1], rows.linear[1] = np.eye(size), 0
        norms = rows.norms()
        self.usable = norms > 1e-14
        self.usable[:2] = False, True
        self.norms = np.where(norms > 1e-14, norms, 1)
        self.all = rows.scaled(1 / self.norms)
        self.columns = _independent(self.all.linear[1:])
        self.all.linear = self.all.linear[:, self.columns]
        self.cost, self.linear_cost = -self.all.dense[0], -self.all.linear[0]
        self.all.dense[1] *= -1
        self.all.linear[1] *= -1
        self.active = np.flatnonzero(self.usable & model.first)[:_ROW_LIMIT]
        self.rows = self.all.take(self.active)
        self.signed = ~model.equality[self.active]
        self.basis, self.scale = np.eye(size) / _START**0.25, np.full(size, _START**0.5)
        self.y, self.slack = _START * self.signed, self.signed.astype(float)
        self.variables = np.zeros(len(self.columns))
        self.infeasibility = np.inf
        # What the multipliers leave of the cost. `iterate` brings it up to date.
        self.dual = self.cost

    @property
    def complementarity(self) -> float:
        return float(self.scale @ self.scale + self.y @ self.slack)

    @property
    def mu(self) -> float:
        return self.complementarity / max(len(self.scale) + int(self.signed.sum()), 1)

    def iterate(self) -> Iterate:
        model = self.model
        factor = np.zeros((model.size, len(self.scale)))
        factor[model.kept] = self.basis * np.sqrt(self.scale / self.norms[1])
        variables = np.zeros(model.rows.linear.shape[1] + model.crossed.shape[1])
        variables[self.columns] = self.variables / self.norms[1]
        multipliers = self.y * self.norms[0] / self.norms[self.active]
        self.dual = self.cost - self.rows.adjoint(self.y)
        linear = self.linear_cost - self.rows.linear.T @ self.y
        residual = max(-np.linalg.eigvalsh(self.dual).min(initial=0), np.abs(linear).max(initial=0))
        if not np.isfinite(residual + self.complementarity) or np.abs(factor).max(initial=0) > 1e60:
            raise np.linalg.LinAlgError
        gap = self.complementarity / max(abs(self.y[0]), 1e-3)
        binding = ~self.signed | (self.y > self.slack)
        return Iterate(
            multipliers[0], gap, residual, self.active[1:], multipliers[1:], binding[1:], factor, variables
        )

    def is_finished(self, iterates: list[Iterate], added: bool) -> bool:
        errors = [iterate.error for iterate in iterates]
        stalled = len(errors) > 12 and min(errors) < 1e-5 and min(errors) > 0.7 * min(errors[:-8])
        unbounded = np.abs(self.basis).max(initial=0) ** 2 * self.scale.max(initial=0) > 1e18
        # Rounding needs a feasible dual, if there is one to be had.
        feasible = iterates[-1].residual < 1e-11 or iterates[-1].gap < 1e-3 * _TOLERANCE
        return (errors[-1] < _TOLERANCE and feasible and not added) or stalled or bool(unbounded)

    def take_in_broken(self) -> bool:
        waiting = self.usable.copy()
        waiting[self.active] = False
        room = min(_ROW_LIMIT - len(self.active), max(len(self.scale), 20))
        if not waiting.any() or room <= 0:
            return False
        gram = (self.basis * self.scale) @ self.basis.T
        values = self.all.apply(gram) + self.all.linear @ self.variables
        values = np.where(self.model.equality, -np.abs(values), values)
        negligible = _MATTERS * self.complementarity / max(np.abs(self.y).max(), 1e-300)
        broken = np.flatnonzero(waiting & (values < -max(self.infeasibility, negligible)))
        if not len(broken):
            return False
        new = broken[np.argsort(values[broken], kind="stable")[:room]]
        signed = ~self.model.equality[new]
        slack = -values[new]
        self.y = np.concatenate([self.y, signed * self.mu / slack])
        self.slack = np.concatenate([self.slack, signed * slack])
        self.active, self.signed = np.concatenate([self.active, new]), np.concatenate([self.signed, signed])
        self.rows = self.all.take(self.active)
        return True

    def step(self) -> None:
        rows, scale, y, slack, signed = self.rows, self.scale, self.y, self.slack, self.signed
        scaled, diagonal = rows.transformed(self.basis), np.diag(scale)
        primal = slack - scaled.apply(diagonal) - rows.linear @ self.variables
        primal[0] -= 1
        dual = self.basis.T @ self.dual @ self.basis - diagonal
        linear = self.linear_cost - rows.linear.T @ y
        reciprocal = np.where(signed, 1 / y, 0)
        newton = _factored(scaled, slack * reciprocal)

        def direction(centre: Array, products: Array) -> tuple[Array, ...]:
            right = primal - scaled.apply(centre - dual) + products * reciprocal
            dy, du = np.split(newton(np.concatenate([right, linear])), [len(y)])
            dz = dual - scaled.adjoint(dy)
            return centre - dz, dz, (products - slack * dy) * reciprocal, dy, du

        dx, dz, ds, dy, du = direction(-diagonal, -y * slack)
        a, b = min(self._reach(dx, slack, ds), 1), min(self._reach(dz, y, dy), 1)
        predicted = np.vdot(diagonal + a * dx, diagonal + b * dz) + (slack + a * ds) @ (y + b * dy)
        target = self.mu * np.clip(predicted / self.complementarity, 0, 1) ** max(1, 2 * min(a, b) ** 2)
        second = dx @ dz
        centre = (2 * np.diag(target - scale**2) - second - second.T) / np.add.outer(scale, scale)
        dx, dz, ds, dy, du = direction(centre, target - y * slack - ds * dy)
        caution = 0.85 + 0.12 * min(a, b)
        a, b = min(caution * self._reach(dx, slack, ds), 1), min(caution * self._reach(dz, y, dy), 1)

        left, right = np.linalg.cholesky(diagonal + a * dx), np.linalg.cholesky(diagonal + b * dz)
        _, self.scale, last = np.linalg.svd(right.T @ left)
        root = np.sqrt(self.scale)
        self.basis = self.basis @ (left @ last.T / root)
        self.y, self.slack, self.variables = y + b * dy, slack + a * ds, self.variables + a * du
        self.infeasibility = (1 - a) * np.abs(primal).max()

    def _reach(self, change: Array, values: Array, changes: Array) -> float:
        """The longest step that stays in the cone."""
        root = np.sqrt(self.scale)
        lowest = np.linalg.eigvalsh(change / np.outer(root, root)).min(initial=0)
        lowest = min(lowest, (changes[self.signed] / values[self.signed]).min(initial=0))
        return -1 / lowest if lowest < 0 else np.inf


def _factored(rows: Rows, diagonal: Array) -> Callable[[Array], Array]:
    """Solves the Newton system [[Gram + diagonal, linear], [linearᵀ, 0]]."""
    count, width = rows.linear.shape
    system = np.zeros((count + width, count + width))
    system[:count, :count] = rows.gram()
    system[range(count), range(count)] += diagonal
    system[:count, count:], system[count:, :count] = rows.linear, rows.linear.T
    sizes = system.diagonal()[:count]
    balance = 1 / np.sqrt(np.where(sizes > 0, sizes, sizes.max() or 1))
    sizes = np.linalg.norm(rows.linear * balance[:, None], axis=0)
    balance = np.concatenate([balance, 1 / np.where(sizes > 0, sizes, 1)])
    system *= balance
    system *= balance[:, None]
    # Redundant equalities would make it singular.
    system[range(count), range(count)] += np.where(diagonal > 0, 0, 1e-14)
    factors, pivots, failed = lapack.dgetrf(system.T, overwrite_a=True)
    if failed or not np.isfinite(balance).all():
        raise np.linalg.LinAlgError

    def solution(right: Array) -> Array:
        guess = lapack.dgetrs(factors, pivots, right * balance)[0] * balance
        # Forming the system squared its rounding errors, so refine against the rows themselves.
        dy, du = guess[:count], guess[count:]
        upper = rows.apply(rows.adjoint(dy)) + diagonal * dy + rows.linear @ du
        error = right - np.concatenate([upper, rows.linear.T @ dy])
        return guess + lapack.dgetrs(factors, pivots, error * balance)[0] * balance

    return solution


def _independent(matrix: Array) -> Indices:
    """Columns that span the rest. Adding a constant to a function changes nothing, so some always go."""
    if not matrix.size:
        return np.arange(0)
    triangle, order = scipy.linalg.qr(matrix.T @ matrix, mode="r", pivoting=True)
    sizes = np.abs(triangle.diagonal())
    return np.sort(order[sizes > 1e-12 * sizes[0]])
