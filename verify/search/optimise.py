"""Climbing a landscape: differential evolution, and an eigenvector where both sides are quadratic forms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

from verify.errors import TooMuchWork
from verify.graph.floats import Array
from verify.graph.node import is_random
from verify.search.constraints import oriented
from verify.search.landscape import BROKEN, CLEARLY_BROKEN, FEW_NUDGES, MANY_NUDGES, Landscape
from verify.search.space import EDGE, pins
from verify.search.template import Role

_EIGEN_VARIABLES = 24
# A climb has stalled if this many generations close less than this share of the distance that is left.
_PATIENCE = 12
_LEAST_GAIN = 0.01
# A score this near below 0 is a tight bound, which climbing only makes tighter.
_AT_BOUND = -1e-6
# Differential evolution: the range of the differential weight, and the crossover rates to choose from.
_WEIGHTS = (0.3, 1.0)
_CROSSOVERS = (0.3, 0.9, 1.0)
_JUMP_CHANCE = 0.25
# In an eigenproblem: the share of the largest scale below which a variable is left out, and what counts as 0.
_NEGLIGIBLE = 1e-6
_SINGULAR = 1e-9


@dataclass
class Climb:
    landscape: Landscape
    random: np.random.Generator
    # The obligations to steer by; by default all.
    focus: Sequence[int] | None = None
    pinned: Mapping[int, Fraction] = field(default_factory=dict)
    # Coordinates that stay as they are.
    frozen: Mapping[int, float] = field(default_factory=dict)
    # How near a bounded variable may come to a bound without lying on it, as a coordinate.
    reach: float = 1.0
    # Whether every point is tested for rounding error, and not only the last.
    wary: bool = False
    score: float = -np.inf
    point: Array = field(default_factory=lambda: np.zeros(0))

    def run(
        self, start: Array | None, generations: int, population: int = 64, enough: float = CLEARLY_BROKEN
    ) -> "Climb":
        """Stop at a score of `enough`, when progress stalls, or when the effort is spent."""
        before = self.score, self.point
        try:
            self._evolve(start, generations, population, enough)
        except TooMuchWork:
            if self.score == -np.inf:
                raise
        if self.score > before[0] and self._ended_on_noise():
            # Where both sides all but vanish, rounding error can pass for a high ratio.
            self.score, self.point = (-1.0, self.point) if before[0] == -np.inf else before
            if not self.wary:
                self.wary = True
                self.run(start, generations, population, enough)
        return self

    def _ended_on_noise(self) -> bool:
        if not -1 < self.score <= BROKEN:
            return False
        effort = self.landscape.effort
        try:
            # This is asked even when the effort is spent.
            with effort.limited_to(2 * max(effort.limit, effort.spent)):
                return self.landscape.is_noise(self.point[None], pins(self.pinned, 1), MANY_NUDGES)[0]
        except TooMuchWork:
            return False  # nudged points may have more states; the score is certified later anyway

    def _evolve(self, start: Array | None, generations: int, size: int, enough: float) -> None:
        random, width = self.random, len(self.landscape.variables)
        z = self._sample(size if start is not None or size < 48 else 4 * size, width)
        if start is not None:
            near = np.where(np.isnan(start), z, start)
            near += (
                random.normal(size=z.shape)
                * np.geomspace(1e-3, 0.3, size)[:, None]
                * (random.random(z.shape) < 0.5)
            )
            near[0] = np.nan_to_num(start)
            z[: 3 * size // 4] = near[: 3 * size // 4]
        scores = self._scores(z)
        keep = np.argsort(-scores, kind="stable")[:size]
        z, scores = z[keep], scores[keep]
        history = []
        for generation in range(generations + 1):
            self._note(z, scores)
            if generation % 12 == 1 and (better := self._eigenvector()) is not None:
                z[np.argmin(scores)], scores[np.argmin(scores)] = better, self._scores(better[None])[0]
                self._note(z, scores)
            history.append(self.score)
            # The distance to a violation, and to the floor, must keep changing by a fair share.
            gain = self.score - history[-1 - _PATIENCE] if generation > _PATIENCE else np.inf
            stalled = (
                gain <= _LEAST_GAIN * min(abs(self.score), abs(1 + self.score)) or _AT_BOUND < self.score < 0
            )
            if self.score >= enough or stalled or not width or generation == generations:
                return
            trial = self._trials(z, scores)
            fresh = self._scores(trial)
            z, scores = np.where((fresh >= scores)[:, None], trial, z), np.maximum(fresh, scores)

    def _sample(self, size: int, width: int) -> Array:
        """Points inside, with many coordinates on a bound or at 0."""
        z = self.random.uniform(-0.8, 0.8, (size, width))
        share = self.random.uniform(0, 0.7, (size, 1))
        ends = np.zeros((size, width))
        for n, closed in enumerate(self.landscape.space.ends):
            ends[:, n] = self.random.choice(closed or [0], size)
        return np.where(self.random.random((size, width)) < share, ends, z)

    def _trials(self, z: Array, scores: Array) -> Array:
        random, (size, width) = self.random, z.shape
        leaders = np.argsort(-scores, kind="stable")[random.integers(0, max(size // 6, 1), size)]
        a, b = random.integers(0, size, (2, size))
        mutant = z + random.uniform(*_WEIGHTS, (size, 1)) * (z[leaders] - z + z[a] - z[b])
        trial = np.where(random.random(z.shape) < random.choice(_CROSSOVERS, (size, 1)), mutant, z)
        # A jump in one coordinate frees it from a dead zone that the whole population shares.
        jump = (random.random((size, 1)) < _JUMP_CHANCE) & (
            np.arange(width) == random.integers(0, width, (size, 1))
        )
        return np.clip(np.where(jump, self._sample(size, width), trial), -1, 1)

    def _scores(self, z: Array) -> Array:
        np.clip(z, -1, 1, out=z)
        space = self.landscape.space
        for n, (interval, ends) in enumerate(zip(space.intervals, space.ends, strict=True)):
            if self.reach < 1 and (interval.low or interval.high):
                on_bound = ((z[:, n] > EDGE) & (1 in ends)) | ((z[:, n] < -EDGE) & (-1 in ends))
                z[:, n] = np.where(on_bound, z[:, n], z[:, n].clip(-self.reach, self.reach))
        for n, at in self.frozen.items():
            z[:, n] = at
        scores = self.landscape.scores(z, pins(self.pinned, len(z)), self.focus)
        if self.wary:
            noise = self.landscape.is_noise(z, pins(self.pinned, len(z)), FEW_NUDGES)
            scores = np.where(noise & (scores <= BROKEN), scores.clip(max=-1.0), scores)
        return scores

    def _note(self, z: Array, scores: Array) -> None:
        best = np.argmax(scores)
        if scores[best] > self.score:
            self.score, self.point = float(scores[best]), z[best].copy()

    def _eigenvector(self) -> Array | None:
        """The best point with the same constants and curvatures, if both sides are quadratic in the rest."""
        landscape, space = self.landscape, self.landscape.space
        targets = [landscape.obligations[n] for n in self.focus or range(len(landscape.obligations))]
        if "quadratic" not in landscape.structure.family or not targets or self.score < -1:
            return None
        sides = oriented(targets[-1])
        loose = [
            n
            for n, span in enumerate(space.intervals)
            if span.forced is None and not span.high and n not in self.pinned
        ]
        linear = [
            n
            for n in loose
            if landscape.variables[n].role in (Role.SLOPE, Role.POINT) and not space.intervals[n].low
        ]
        if not sides or any(map(is_random, sides)) or not 0 < len(linear) <= _EIGEN_VARIABLES:
            return None

        def forms(columns: list[int], rows: Array) -> Array:
            pinned = pins(self.pinned, len(rows)) | {n: rows[:, k] for k, n in enumerate(columns)}
            floats = space.decode(np.tile(self.point, (len(rows), 1)), pinned)
            values = np.array(floats.values(sides))
            landscape.charge(floats)
            return values

        # A constant such as a noise level belongs with them if the sides are then homogeneous of degree 2.
        levels = [
            n
            for n in loose
            if landscape.variables[n].role is Role.CONSTANT and space.intervals[n].low == [(0, False)]
        ]
        for extra in (levels, *([n] for n in levels if len(levels) > 1), *([[]] if levels else [])):
            columns = linear + extra
            probe = self.random.uniform(0.5, 1.5, len(columns))
            once, twice = forms(columns, np.array([probe, 2 * probe])).T
            if np.allclose(twice, 4 * once, rtol=1e-7, atol=0):
                break
        else:
            return None
        unit = np.eye(len(columns))
        pairs = list(combinations_with_replacement(range(len(columns)), 2))
        matrices = np.zeros((2, len(columns), len(columns)))
        i, j = np.array(pairs).T
        matrices[:, i, j] = matrices[:, j, i] = forms(columns, unit[i] + unit[j])
        squares = np.einsum("kii->ki", matrices) / 4
        direction = _worst_direction(*(matrices - squares[:, :, None] - squares[:, None, :]) / 2)
        if direction is None:
            return None
        direction[len(linear) :] = np.abs(direction[len(linear) :])
        point = self.point.copy()
        for n, value in zip(columns, direction, strict=True):
            point[n] = space.coordinate(n, value)
        return point


def _worst_direction(lesser: Array, greater: Array) -> Array | None:
    """The v that maximises v'·lesser·v / v'·greater·v, with its largest entry 4."""
    if not np.isfinite(lesser + greater).all() or not np.abs(lesser).max() > 0:
        return None
    scale = np.sqrt(np.abs(np.diag(greater)) + np.abs(np.diag(lesser)))
    scale = np.where(scale > _NEGLIGIBLE * scale.max(), scale, np.inf)
    lesser, greater = (matrix / np.outer(scale, scale) for matrix in (lesser, greater))
    sizes, axes = np.linalg.eigh(greater)
    whiten = axes / np.sqrt(np.abs(sizes) + _SINGULAR)
    # A direction in which both sides vanish has the ratio 0, but the best difference.
    form = lesser if sizes[0] > -_SINGULAR else lesser - greater
    direction = whiten @ np.linalg.eigh(whiten.T @ form @ whiten)[1][:, -1] / scale
    return 4 * direction / np.abs(direction).max() if np.abs(direction).max() > 0 else None
