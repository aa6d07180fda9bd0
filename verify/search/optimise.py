"""Climbing a landscape: differential evolution, and an eigenvector where both sides are quadratic forms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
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
_CROSSOVERS = np.array([0.3, 0.9, 1.0])
_JUMP_CHANCE = 0.25
# How many times larger than a population the sample is from which it is chosen.
_FIRST_BATCH = 4
# The generations between migrations, and between eigenvectors.
_MIGRATION = 12
# How many coordinates are bred for one unit of effort.
_COORDINATES = 40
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
    # For each population: how near a bounded variable may come to a bound without lying on it, as a coordinate.
    # The last one is sent the best points of the others.
    reaches: Sequence[float] = (1.0,)
    # Whether the entries of a chained family share their coordinates in groups.
    is_tied: bool = False
    # Whether every point is tested for rounding error, and not only the last.
    wary: bool = False
    score: float = -np.inf
    point: Array = field(default_factory=lambda: np.zeros(0))
    # The best score and point of each population.
    leaders: list[tuple[float, Array]] = field(default_factory=list)

    def run(
        self, start: Array | None, generations: int, population: int = 64, enough: float = CLEARLY_BROKEN
    ) -> Climb:
        """Stop at a score of `enough`, when progress stalls, or when the effort is spent. `start` may have rows."""
        before = self.score, self.point
        try:
            self._evolve(start, generations, population, enough)
        except TooMuchWork:
            if self.score == -np.inf:
                raise
        if self.score > before[0] and -1 < self.score <= BROKEN:
            # Where both sides all but vanish, rounding error can pass for a high ratio.
            highest, is_noise = self.score, self._is_noise(np.array([point for _, point in self.leaders]))
            self.leaders = [
                (min(s, -1.0) if bad else s, z) for (s, z), bad in zip(self.leaders, is_noise, strict=True)
            ]
            self.score, self.point = max([before, *self.leaders], key=lambda pair: pair[0])
            if self.score < highest and not self.wary and (self.score <= -1 or len(self.leaders) == 1):
                self.wary = True
                self.run(start, generations, population, enough)
        return self

    def _is_noise(self, z: Array) -> Sequence[bool]:
        effort = self.landscape.effort
        try:
            # This is asked even when the effort is spent.
            with effort.limited_to(2 * max(effort.limit, effort.spent)):
                return list(self.landscape.is_noise(z, pins(self.pinned, len(z)), MANY_NUDGES[::2]))
        except TooMuchWork:
            return [False] * len(z)  # nudged points may have more states; the score is certified later anyway

    def _evolve(self, start: Array | None, generations: int, size: int, enough: float) -> None:
        """Arrays run by population, member and variable."""
        random, shape = self.random, (len(self.reaches), size, len(self.landscape.variables))
        z = self._sample((shape[0], size * (_FIRST_BATCH if size >= 48 or shape[0] > 1 else 1), shape[2]))
        if start is not None:
            starts = np.atleast_2d(start)[:size]
            near = starts[np.arange(size) % len(starts)]
            near = np.where(np.isnan(near), z[:, :size], near)
            spread = np.geomspace(1e-3, 0.3, size)[:, None]
            near += random.normal(size=shape) * spread * (random.random(shape) < 0.5)
            near[:, : len(starts)] = np.nan_to_num(starts)
            # The populations between the first and the last start afresh.
            z[[0, -1], : 3 * size // 4] = near[[0, -1], : 3 * size // 4]
        scores = self._scores(z)
        rows, keep = np.arange(len(z))[:, None], np.argsort(-scores, axis=1, kind="stable")[:, :size]
        z, scores, history = z[rows, keep], scores[rows, keep], []
        for generation in range(generations + 1):
            leaders = self._note(z, scores)
            history.append(scores.max(axis=1))
            if self.score >= enough or _is_stalled(history) or not shape[2] or generation == generations:
                return
            trial = self._trials(z, scores)
            worst = scores.argmin(axis=1)
            if generation % _MIGRATION == _MIGRATION - 1:
                trial[-1, np.argsort(scores[-1], kind="stable")[: len(z)]] = leaders
            if generation % _MIGRATION == 1:
                for n in dict.fromkeys([0, int(history[-1].argmax())]):
                    if history[-1][n] >= -1 and (better := self._eigenvector(leaders[n])) is not None:
                        trial[n, worst[n]] = better
            fresh = self._scores(trial)
            z, scores = np.where((fresh >= scores)[..., None], trial, z), np.maximum(fresh, scores)

    @cached_property
    def _ends(self) -> Array:
        """For each variable, two coordinates at which it lies on a bound, or else at 0."""
        return (
            np.array([(ends[0], ends[-1]) if ends else (0, 0) for ends in self.landscape.space.ends])
            .reshape(-1, 2)
            .T
        )

    def _sample(self, shape: tuple[int, ...]) -> Array:
        """Points inside, with many coordinates on a bound or at 0."""
        z, luck = self.random.uniform(-0.8, 0.8, shape), self.random.random(shape)
        share = self.random.uniform(0, 0.7, (*shape[:-1], 1))
        return np.where(luck < share, np.where(2 * luck < share, *self._ends), z)

    def _trials(self, z: Array, scores: Array) -> Array:
        random, (count, size, width) = self.random, z.shape
        rows, each = np.arange(count)[:, None], (count, size, 1)
        leaders = np.argsort(-scores, axis=1, kind="stable")[
            rows, random.integers(0, max(size // 6, 1), size)
        ]
        a, b = random.integers(0, size, (2, size))
        mutant = z + random.uniform(*_WEIGHTS, each) * (z[rows, leaders] - z + z[:, a] - z[:, b])
        rates = _CROSSOVERS[random.integers(0, len(_CROSSOVERS), each)]
        trial = np.where(random.random(z.shape) < rates, mutant, z)
        # A jump in one coordinate frees it from a dead zone that the whole population shares.
        jumpers = np.flatnonzero(random.random(count * size) < _JUMP_CHANCE)
        columns = random.integers(0, width, len(jumpers))
        values = self._sample((len(jumpers), width))[np.arange(len(jumpers)), columns]
        trial.reshape(-1, width)[jumpers, columns] = values
        return trial

    @cached_property
    def _limits(self) -> Array:
        """The reach of each population in each variable."""
        is_bounded = [bool(own.low or own.high) for own in self.landscape.space.intervals]
        return np.where(is_bounded, np.array(self.reaches)[:, None, None], 1.0)

    def _scores(self, z: Array) -> Array:
        """It moves the points into their reach."""
        limits = np.where(
            (np.abs(z) > EDGE) & ((z * self._ends[0] > 0) | (z * self._ends[1] > 0)), 1.0, self._limits
        )
        np.clip(z, -limits, limits, out=z)
        if self.is_tied:
            z[...] = z[..., self.landscape.ties]
        for n, at in self.frozen.items():
            z[..., n] = at
        points = z.reshape(z.shape[0] * z.shape[1], -1)
        self.landscape.effort.spend(points.size // _COORDINATES)
        scores = self.landscape.scores(points, pins(self.pinned, len(points)), self.focus)
        if self.wary:
            noise = self.landscape.is_noise(points, pins(self.pinned, len(points)), FEW_NUDGES)
            scores = np.where(noise & (scores <= BROKEN), scores.clip(max=-1.0), scores)
        return scores.reshape(z.shape[:2])

    def _note(self, z: Array, scores: Array) -> Array:
        """The best point of each population."""
        leaders, highest = z[np.arange(len(z)), scores.argmax(axis=1)], scores.max(axis=1)
        if highest.max() > self.score:
            self.score, self.point = float(highest.max()), leaders[highest.argmax()]
        self.leaders = list(zip(map(float, highest), leaders, strict=True))
        return leaders

    def _eigenvector(self, point: Array) -> Array | None:
        """The best point with the same constants and curvatures, if both sides are quadratic in the rest."""
        landscape, space = self.landscape, self.landscape.space
        targets = [landscape.obligations[n] for n in self.focus or range(len(landscape.obligations))]
        if "quadratic" not in landscape.structure.family or not targets:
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
            floats = space.decode(np.tile(point, (len(rows), 1)), pinned)
            values = floats.matrix(sides)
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
        point = point.copy()
        for n, value in zip(columns, direction, strict=True):
            point[n] = space.coordinate(n, value)
        return point


def _is_stalled(history: list[Array]) -> bool:
    """The distance to a violation, and to the floor, must keep changing by a fair share in some population."""
    now = history[-1]
    gain = now - history[-1 - _PATIENCE] if len(history) > _PATIENCE + 1 else np.inf
    is_slow = gain <= _LEAST_GAIN * np.minimum(np.abs(now), np.abs(1 + now))
    return bool((is_slow | ((now > _AT_BOUND) & (now < 0))).all())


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
