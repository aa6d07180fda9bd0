"""Explicit functions of a class that pass near given points. They are in the class whatever the rounding."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import add, sub
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from verify.algebra.sparse import combine
from verify.calculus.interpolant import Interpolant, Knot
from verify.calculus.nearest import Point
from verify.calculus.scalars import dot
from verify.graph.node import ONE, ZERO
from verify.rationals import nearest_whole
from verify.worstcase.model import Array


class Samples(NamedTuple):
    """One row for each point."""

    points: Array
    gradients: Array
    values: Array
    # The same in rationals, from the rounded unknowns, so that every linear relation between them holds.
    exact: Sequence[Knot] = ()


def on_grid(value: float, grid: mpq) -> mpq:
    return nearest_whole(mpq(float(value)) / grid) * grid


def vector_text(entries: Iterable[mpq]) -> str:
    return f"[{', '.join(map(str, entries))}]"


def sum_text(terms: Iterable[tuple[mpq, str]]) -> str:
    """Σ weight·term, where an empty term is 1."""
    parts = [
        f"{'-' if weight < 0 else '+'} "
        + (term if term and abs(weight) == 1 else f"{abs(weight)}*{term}" if term else str(abs(weight)))
        for weight, term in terms
        if weight
    ]
    return " ".join(parts).removeprefix("+ ") or "0"


@dataclass(frozen=True)
class Spline:
    """level + slope·t + curvature·t²/2 + Σ kinks[k]·max(t − k, 0)²/2 in t = x[0], and `rest`·x[j]²/2 for j > 0."""

    dimension: int
    curvature: mpq
    rest: mpq
    kinks: Mapping[mpq, mpq]
    slope: mpq = ZERO
    level: mpq = ZERO

    def at(self, x: Point) -> Knot:
        t, *others = x
        bends = [(jump, t - kink) for kink, jump in self.kinks.items() if t > kink]
        slope = self.slope + self.curvature * t + sum(jump * gap for jump, gap in bends)
        squares = (
            self.curvature * t * t + self.rest * dot(others, others) + sum(j * gap**2 for j, gap in bends)
        )
        return Knot(x, (slope, *(self.rest * a for a in others)), self.level + self.slope * t + squares / 2)

    def tilted(self, slope: Point, level: mpq) -> Spline:
        return replace(self, slope=self.slope + slope[0], level=self.level + level)

    def floor(self) -> mpq:
        """The least value at a kink or a stationary point: the infimum, if there is one."""
        padding = (ZERO,) * (self.dimension - 1)
        places = sorted(self.kinks) or [ZERO]
        knots = [self.at((t, *padding)) for t in (places[0] - 1, *places, places[-1] + 1)]
        for ((s, *_), (a, *_), _), ((t, *_), (b, *_), _) in list(pairwise(knots)):
            if a != b:
                knots.append(self.at((s - a * (t - s) / (b - a), *padding)))
        return min(knot.value for knot in knots)

    def text(self) -> str:
        terms = [(self.curvature / 2, "x[0]^2"), (self.slope, "x[0]")]
        for kink, jump in sorted(self.kinks.items()):
            terms.append((jump / 2, f"max({sum_text([(ONE, 'x[0]'), (-kink, '')])}, 0)^2"))
        terms += [(self.rest / 2, f"x[{j}]^2") for j in range(1, self.dimension)]
        return sum_text([*terms, (self.level, "")])


@dataclass(frozen=True)
class Through:
    """An interpolant or, with no upper bound on its curvature, the greatest of the knots' lower paraboloids."""

    lower: mpq
    upper: mpq | None
    knots: tuple[Knot, ...]

    @cached_property
    def _interpolant(self) -> Interpolant:
        return Interpolant(self.lower, self.upper, self.knots)

    @cached_property
    def _planes(self) -> list[tuple[Point, mpq]]:
        """The slope and the level of each piece, less lower·‖x‖²/2."""
        return list(
            dict.fromkeys(
                (
                    tuple([b - self.lower * a for a, b in zip(x, g, strict=True)]),
                    value - dot(g, x) + self.lower * dot(x, x) / 2,
                )
                for x, g, value in self.knots
            )
        )

    def at(self, x: Point) -> Knot:
        if self.upper is not None:
            return self._interpolant.at(x)
        value, slope = max((dot(slope, x) + level, slope) for slope, level in self._planes)
        gradient = tuple([b + self.lower * a for a, b in zip(x, slope, strict=True)])
        return Knot(x, gradient, value + self.lower * dot(x, x) / 2)

    def tilted(self, slope: Point, level: mpq) -> Through:
        knots = [
            Knot(x, tuple(map(add, g, slope, strict=True)), v + dot(slope, x) + level)
            for x, g, v in self.knots
        ]
        return replace(self, knots=tuple(knots))

    def floor(self) -> mpq:
        return (
            min(knot.value for knot in self.knots)
            if self.upper is None
            else self._interpolant.floor() or ZERO
        )

    def text(self) -> str:
        if self.upper is None:
            planes = [
                sum_text([*[(a, f"x[{j}]") for j, a in enumerate(slope)], (level, "")])
                for slope, level in self._planes
            ]
            return sum_text([(self.lower / 2, "norm(x)^2"), (ONE, "max(" + ",\n    ".join(planes) + ")")])
        knots = [f"\n    {vector_text(x)}, {vector_text(g)}, {value}" for x, g, value in self.knots]
        return f"interpolant(x, {self.lower}, {self.upper},{','.join(knots)})"


@dataclass(frozen=True)
class Bowl:
    """A quadratic with this Hessian, through a knot."""

    hessian: tuple[Point, ...]
    knot: Knot

    def at(self, x: Point) -> Knot:
        start, slope, level = self.knot
        gap = list(map(sub, x, start, strict=True))
        change = [dot(row, gap) for row in self.hessian]
        return Knot(
            x, tuple(map(add, slope, change, strict=True)), level + dot(slope, gap) + dot(change, gap) / 2
        )

    def tilted(self, slope: Point, level: mpq) -> Bowl:
        x, g, value = self.knot
        return replace(
            self, knot=Knot(x, tuple(map(add, g, slope, strict=True)), value + dot(slope, x) + level)
        )

    def floor(self) -> mpq:
        return self.knot.value

    def text(self) -> str:
        size = len(self.hessian)
        _, slope, level = self.at((ZERO,) * size)
        squares = [
            (self.hessian[i][j] / (1 + (i == j)), f"x[{i}]^2" if i == j else f"x[{i}]*x[{j}]")
            for i in range(size)
            for j in range(i, size)
        ]
        return sum_text([*squares, *[(a, f"x[{j}]") for j, a in enumerate(slope)], (level, "")])


@dataclass(frozen=True)
class Blend:
    """A sum of fits with weights."""

    terms: tuple[tuple[mpq, Fit], ...]

    def at(self, x: Point) -> Knot:
        weights, knots = [weight for weight, _ in self.terms], [term.at(x) for _, term in self.terms]
        gradient = [dot(weights, column) for column in zip(*(knot.gradient for knot in knots), strict=True)]
        return Knot(x, tuple(gradient), dot(weights, [knot.value for knot in knots]))

    def tilted(self, slope: Point, level: mpq) -> Blend:
        (weight, first), *others = self.terms
        return Blend(((weight, first.tilted(tuple([a / weight for a in slope]), level / weight)), *others))

    def floor(self) -> mpq:
        return sum((weight * term.floor() for weight, term in self.terms), ZERO)

    def text(self) -> str:
        return sum_text(
            (weight, term.text() if weight == 1 else f"({term.text()})") for weight, term in self.terms
        )


Fit = Spline | Through | Bowl | Blend


def mixed(terms: Sequence[tuple[mpq, Fit]]) -> Fit:
    """Σ weight·fit."""
    splines = [(weight, fit) for weight, fit in terms if isinstance(fit, Spline)]
    if len(splines) < len(terms):
        return Blend(tuple(terms))
    totals = {
        part: sum(weight * getattr(fit, part) for weight, fit in splines)
        for part in ("curvature", "rest", "slope", "level")
    }
    return replace(
        splines[0][1], kinks=combine((weight, dict(fit.kinks)) for weight, fit in splines), **totals
    )


def parabola(samples: Samples, lower: mpq, upper: mpq, grid: mpq, curvature: mpq | None = None) -> Spline:
    """A quadratic through the first sample. Its curvature, unless given, is fitted by least squares."""
    x, g = (samples.points - samples.points[0])[:, 0], (samples.gradients - samples.gradients[0])[:, 0]
    if curvature is None:
        fitted = (
            on_grid(x @ g / (x @ x), grid / max(abs(mpq(float(np.abs(x).max()))), grid)) if x.any() else upper
        )
        curvature = min(max(fitted, lower), upper)
    return _anchored(Spline(samples.points.shape[1], curvature, _flattest(lower, upper), {}), samples, grid)


def spline(samples: Samples, lower: mpq, upper: mpq, grid: mpq) -> Spline:
    """The interpolant along the first axis. Its curvature is `lower` on some intervals, and else `upper`."""
    width = float(upper - lower)
    x, g = samples.points[:, 0], samples.gradients[:, 0]
    z = (float(upper) * x - g) / width
    c = samples.values - g * x + (float(upper) * x**2 - width * z**2) / 2
    hull: list[tuple[float, float]] = []
    for point in sorted(zip(z, c, strict=True)):
        if hull and point[0] == hull[-1][0]:
            continue
        while len(hull) > 1 and _slope(hull[-2], hull[-1]) >= _slope(hull[-1], point):
            hull.pop()
        hull.append(point)
    curvature, jumps = upper, []
    first, last = on_grid(x.min(), grid), on_grid(x.max(), grid)
    for left, right in pairwise(hull):
        shift = _slope(left, right) / width
        for end, jump in ((left[0] + shift, lower - upper), (right[0] + shift, upper - lower)):
            kink = on_grid(end, grid)
            # Outside the samples only a function that must turn upwards needs its kinks.
            if kink <= first and lower >= 0:
                curvature += jump
            elif kink < last or lower < 0:
                jumps.append((jump, {kink: ONE}))
    fit = Spline(samples.points.shape[1], curvature, _flattest(lower, upper), combine(jumps))
    return _anchored(fit, samples, grid)


def interpolant(samples: Samples, lower: mpq, upper: mpq | None, grid: mpq) -> Through:
    fine = grid * max(abs(lower), ONE if upper is None else abs(upper))
    knots = {}
    for x, g, value in zip(*samples[:3], strict=True):
        point, gradient = tuple(on_grid(a, grid) for a in x), tuple(on_grid(a, fine) for a in g)
        # Rounding the point moves the value at first order.
        moved = value + g @ (np.array(point, dtype=float) - x)
        knots[point, gradient * (upper is None)] = Knot(point, gradient, on_grid(moved, grid * fine))
    return Through(lower, upper, tuple(knots.values()))


def exactly(samples: Samples, lower: mpq, upper: mpq | None, grid: mpq) -> Through:
    """If the solution meets every inequality with room to spare, the run on this function is the solution's own."""
    return (
        Through(lower, upper, tuple(samples.exact))
        if samples.exact
        else interpolant(samples, lower, upper, grid)
    )


def bowl(samples: Samples, lower: mpq, upper: mpq, grid: mpq) -> Bowl:
    """By least squares. Its eigenvalues are kept so far inside the bounds that rounding cannot take them out."""
    x, g = samples.points - samples.points[0], samples.gradients - samples.gradients[0]
    matrix = np.linalg.lstsq(x, g, rcond=1e-6)[0]
    values, axes = np.linalg.eigh((matrix + matrix.T) / 2)
    scale = mpq(10) ** round(float(np.log10(np.abs(values).max() or 1)))
    fine = grid * scale / mpq(10) ** round(float(np.log10(np.abs(x).max() or 1)))
    room = float(fine) * len(values)
    rounded = [
        [on_grid(a, fine) for a in row]
        for row in axes * values.clip(float(lower) + room, float(upper) - room) @ axes.T
    ]
    hessian = [[rounded[min(i, j)][max(i, j)] for j in range(len(values))] for i in range(len(values))]
    return Bowl(tuple(map(tuple, hessian)), interpolant(samples, ZERO, scale, grid).knots[0])


def _flattest(lower: mpq, upper: mpq) -> mpq:
    return min(max(ZERO, lower), upper)


def _slope(left: tuple[float, float], right: tuple[float, float]) -> float:
    return (right[1] - left[1]) / (right[0] - left[0])


def _anchored(fit: Spline, samples: Samples, grid: mpq) -> Spline:
    """`fit` plus the affine term that gives it about the first sample's gradient and value."""
    fine = grid * (max(map(abs, (fit.curvature, *fit.kinks.values()))) or 1)
    x, gradient, value = fit.at(tuple(on_grid(a, grid) for a in samples.points[0]))
    slope = on_grid(samples.gradients[0, 0], fine) - gradient[0]
    return fit.tilted((slope,), on_grid(samples.values[0], fine) - value - slope * x[0])
