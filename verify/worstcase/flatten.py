"""Pressing a solution of the program into few dimensions, by local optimisation of its coordinates."""

import numpy as np
from scipy.optimize import minimize

from verify.effort import Effort
from verify.kernel.programs.forms import UNIT
from verify.worstcase.model import Array, Model

# The most that one step may cost: the number of facts times the square of the number of unknowns.
_STEP_COST = 1_500_000
_STEPS = 100
_STARTS = 4


def flattened(
    model: Model, factor: Array, variables: Array, dimension: int, effort: Effort
) -> tuple[Array, Array] | None:
    """The best of a few local optima, as a factor with `dimension` columns and its variables."""
    kept, count = model.kept, len(model.kept) * dimension
    cost = len(model.rows) * (count + len(variables)) ** 2
    # With more equations than unknowns, SLSQP writes past its workspace.
    if cost > _STEP_COST or model.equality.sum() - 1 > count + len(variables):
        return None
    # The unknowns are in units of the given solution's size.
    size = float(np.linalg.norm(factor))
    norms = model.rows.norms()
    rows = model.rows.scaled(1 / np.where(norms > 0, norms, 1))
    equal = np.flatnonzero(model.equality)[2:]
    unequal = np.flatnonzero(~model.equality)

    def unpacked(x: Array) -> tuple[Array, Array]:
        coordinates = np.zeros((model.size, dimension))
        coordinates[kept] = x[:count].reshape(-1, dimension)
        return coordinates, x[count:]

    def values(x: Array) -> Array:
        coordinates, linear = unpacked(x)
        result = rows.apply(coordinates @ coordinates.T) + rows.linear @ linear
        if not norms[1]:
            result[1] = x[:count] @ x[:count]
        return result

    def slopes(x: Array) -> Array:
        images = np.stack([2 * rows.images(column)[:, kept] for column in unpacked(x)[0].T], axis=2)
        result = np.concatenate([images.reshape(len(rows), count), rows.linear], axis=1)
        if not norms[1]:
            result[1, :count] = 2 * x[:count]
        return result

    level = (rows.apply(factor @ factor.T) + rows.linear @ variables)[1] / size**2 if norms[1] else 1
    targets = np.concatenate([[level], np.zeros(len(equal))])
    equal = np.concatenate([[1], equal])
    constraints = [
        {"type": "eq", "fun": lambda x: values(x)[equal] - targets, "jac": lambda x: slopes(x)[equal]},
        {"type": "ineq", "fun": lambda x: values(x)[unequal], "jac": lambda x: slopes(x)[unequal]},
    ]
    random, optima = np.random.default_rng(dimension), []
    for attempt in range(_STARTS):
        axes = random.normal(size=(factor.shape[1], dimension))
        if not attempt:
            axes = np.linalg.svd(factor[UNIT + 1 :])[2][:dimension].T
        start = factor @ axes
        start[UNIT] = np.linalg.norm(factor[UNIT]) * np.eye(1, dimension)
        with np.errstate(all="ignore"):
            found = minimize(
                lambda x: -values(x)[0],
                np.concatenate([start[kept].ravel() / size, variables / size**2]),
                jac=lambda x: -slopes(x)[0],
                constraints=constraints,
                method="SLSQP",
                options={"maxiter": _STEPS, "ftol": 1e-13},
            )
            feasible = values(found.x)[unequal].min(initial=0) > -1e-8 and abs(found.x).max() < 1e9
        effort.spend(found.nit * (300 + cost // 500), "the worst-case instance")
        if feasible:
            optima.append(found)
    return unpacked(min(optima, key=lambda found: found.fun).x) if optima else None
