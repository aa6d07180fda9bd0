"""One unit of search: climb one structure, and then ever larger ones along a ray, each from where the last ended."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import log, prod
from typing import NamedTuple

import numpy as np

from verify.effort import Effort, OutOfTime
from verify.engines.values import Undefined
from verify.errors import TooMuchWork, Undecided
from verify.graph.floats import Array
from verify.language.statement import Statement
from verify.search.admissible import admissible
from verify.search.landscape import BROKEN, Landscape, ratio
from verify.search.optimise import Climb
from verify.search.structure import Growth, Structure, StructureChoices
from verify.search.tape import CompiledFloats

UNREACHED = -9.0
# Above this score a bound that holds is tight.
TIGHT = -2e-3
# The first population always keeps to the same moderate values, so that its scores compare across structures.
_REACHES = {1: (1.0,), 2: (0.5, 1.0), 4: (0.5, 0.3, 0.7, 1.0)}
_FEWEST_POINTS, _MOST_POINTS = 12, 256
_FEWEST_GENERATIONS, _GENERATIONS, _MOST_GENERATIONS = 6, 30, 200
# The work of a climb that is only a step to a larger one, and of a structure that fails at once.
_STEP = 70_000
_FAILURE = 10_000
# The work of climbing afresh, as a share of that of tracing.
_RESTARTS = 0.6
# The power of the horizon with which the work on moments grows.
_CARRIED = 0.3
# Moments that take more work than this to trace may give way to a sample.
_DEAR_MOMENTS = 150_000
# A ray is given up if its ratio gains less than this share over this many steps.
_GAIN, _PATIENCE = 0.01, 3
# After a step that gains less than this share: the generations from the last point, and the climbs from scratch.
_LEVEL, _GLANCE, _FRESH = 0.12, 3, 2


@dataclass(frozen=True)
class Lead:
    """The best point found in one structure."""

    structure: Structure
    # Coordinates by the names of their variables, so that they carry over to other structures.
    point: dict[str, float] = field(default_factory=dict)
    score: float = UNREACHED
    sizes: dict[str, int] = field(default_factory=dict)
    work: int = 0
    too_large: bool = False
    # The best score and point that owe nothing to a limit in which the bound is tight.
    promise: float = UNREACHED
    promising: dict[str, float] = field(default_factory=dict)
    # Whether some draw has more than one outcome.
    is_random: bool = False

    @staticmethod
    def of(climb: Climb) -> Lead:
        landscape = climb.landscape
        promise, promising = climb.leaders[0] if TIGHT < climb.score <= BROKEN else (climb.score, climb.point)
        names = [variable.name for variable in landscape.variables]
        best, moderate = (dict(zip(names, map(float, z), strict=True)) for z in (climb.point, promising))
        details = (
            landscape.sizes,
            landscape.effort.spent,
            False,
            promise,
            moderate,
            landscape.graph.has_chance,
        )
        return Lead(landscape.structure, best, climb.score, *details)

    @property
    def size(self) -> int:
        return prod(max(abs(size), 1) for size in self.sizes.values())

    @property
    def height(self) -> float | None:
        """The logarithm of the ratio that it promises, if that says anything."""
        return log(ratio(self.promise)) if -1 < self.promise < TIGHT / 100 else None

    def coordinates(self, landscape: Landscape) -> Array:
        return _coordinates(self.point, landscape)


def _coordinates(point: dict[str, float], landscape: Landscape) -> Array:
    """A point in another landscape. A new member of a family copies the one before; NaN is for the rest."""
    latest: dict[str, float] = {}
    for name, z in point.items():
        latest.setdefault(_family(name), z)
    found = []
    for variable in landscape.variables:
        family = _family(variable.name)
        found.append(
            latest.setdefault(family, np.nan) if variable.name not in point else point[variable.name]
        )
        latest[family] = found[-1]
    return np.array(found)


def _family(name: str) -> str:
    symbol, _, part = name.partition(" ")
    return f"{symbol.partition('[')[0]} {part}"


class Cost(NamedTuple):
    """The work of tracing a landscape, of one batch, and of each point in it."""

    setup: int
    batch: int
    point: float

    @staticmethod
    def of(landscape: Landscape) -> Cost:
        effort, spent = landscape.effort, []
        for points in (1, 1, 5):
            landscape.scores(np.full((points, len(landscape.variables)), 0.3))
            spent.append(effort.spent)
        batch = spent[1] - spent[0]
        return Cost(spent[2], batch, max(spent[2] - spent[1] - batch, 1) / 4)

    @property
    def least(self) -> float:
        """Of tracing, and the shortest climb that is worth it."""
        return self.setup + 2 * _FEWEST_GENERATIONS * (self.batch + 2 * _FEWEST_POINTS * self.point)

    def points(self, work: float) -> int:
        """The size of a batch that this work can carry through some generations."""
        if work < _FEWEST_GENERATIONS * (self.batch + _FEWEST_POINTS * self.point):
            raise TooMuchWork("this structure is too large to search")
        affordable = max(work / _GENERATIONS - self.batch, self.batch / 2) / self.point
        return int(min(max(affordable, _FEWEST_POINTS), _MOST_POINTS))


@np.errstate(all="ignore")
def explore(statement: Statement, start: Lead, growth: Growth, seed: int, effort: Effort) -> list[Lead]:
    """The first climb begins where `start` was, if it has a point. Each step multiplies the sizes by `growth`."""
    ray = _Ray(statement, growth, np.random.default_rng(seed), effort, [start] * bool(start.point))
    leads: list[Lead] = []
    try:
        for lead in ray.leads(start.structure):
            leads.append(lead)
            if lead.score > BROKEN or _has_stalled(leads):
                break
    except OutOfTime:
        if not leads:
            raise
    return leads


def _has_stalled(leads: Sequence[Lead]) -> bool:
    """A bound that is tight at each size gives no sign of where it breaks, so its ray goes on."""
    scores = [lead.score for lead in leads[-_PATIENCE - 1 :]]
    if len(scores) >= _PATIENCE and max(scores[-_PATIENCE:]) <= -1:
        return True
    if len(scores) <= _PATIENCE or not -1 < scores[0] < TIGHT:
        return False
    return ratio(max(scores[1:])) < (1 + _GAIN) * ratio(scores[0])


@dataclass
class _Ray:
    statement: Statement
    growth: Growth
    random: np.random.Generator
    effort: Effort
    behind: list[Lead]
    # The least work of the last structure.
    weight: float = 0.0

    def leads(self, structure: Structure | None) -> Iterator[Lead]:
        effort = self.effort
        while structure and effort.spent < effort.limit:
            left = effort.limit - effort.spent
            own = effort.allowance(left)
            try:
                lead, following = self._climb(structure, own)
            except (Undecided, Undefined) as error:
                work, too_large = min(own.spent, own.limit) + _FAILURE, isinstance(error, TooMuchWork)
                lead, following = Lead(structure, work=work, too_large=too_large), None
                if too_large and own.spent > own.limit and self.statement.draws:
                    # The formula of its moments may be what is too long. That is worth one more allowance.
                    following = structure.sampled(left)
                    effort.limit += left * bool(following)
                elif too_large and 2 * work < left:
                    # Paths are what is most often too many, and a plainer run has fewer, or needs only moments.
                    following = structure.plainer() or self._halfway(structure)
                self.weight = 0
            effort.spent, structure = effort.spent + lead.work, following
            yield lead

    def _halfway(self, refused: Structure) -> Structure | None:
        """A shorter step from the last structure that was climbed."""
        if not self.weight or (last := self.behind[-1].structure).grown(self.growth) != refused:
            return None
        return None if (half := last.grown(self.growth, 0.5)) in (last, refused) else half

    def _climb(self, structure: Structure, effort: Effort) -> tuple[Lead, Structure | None]:
        landscape = admissible(self.statement, structure, effort, CompiledFloats)
        cost, left = Cost.of(landscape), effort.limit - effort.spent
        step = max(cost.least, _STEP * (1 if self.behind else 2))
        is_stuck = self.weight and self.behind[-1].sizes == landscape.sizes
        following = None if is_stuck else self._following(landscape, cost, left - step)
        work = min(step, left) if following else left
        effort.limit, points = effort.spent + int(work), cost.points(work)
        count = 4 if points >= 96 else 2 if points >= 24 else 1
        climbs: list[Climb] = []
        # Tracing is paid for, so a climb that ends early is followed by others from scratch.
        enough = effort.spent + min(cost.setup * _RESTARTS, work / 2)
        # A ratio that levels off says what its own hill has to give, so that is only glanced at.
        least = 1 + _FRESH * self._is_level()
        with suppress(TooMuchWork):
            while not climbs or (
                (effort.spent < enough or len(climbs) < least) and climbs[-1].score <= BROKEN
            ):
                focus = _focus(landscape, self.random)
                climb = Climb(landscape, self.random, focus, reaches=_REACHES[count], is_tied=True)
                generations = _GLANCE if least > 1 and not climbs else _MOST_GENERATIONS
                climbs.append(
                    climb.run(None if climbs else self._starts(landscape), generations, points // count)
                )
        if not climbs:
            raise TooMuchWork("this structure is too large to search")
        lead = Lead.of(
            max(
                climbs,
                key=lambda climb: (
                    climb.score if climb.score > BROKEN else min(climb.score, TIGHT),
                    climb.leaders[0][0],
                ),
            )
        )
        self.behind.append(lead)
        self.weight = cost.least
        return lead, following

    def _is_level(self) -> bool:
        before, last = [None, None, *(lead.height for lead in self.behind)][-2:]
        return before is not None and last is not None and 0 <= last - before < _LEVEL

    def _following(self, landscape: Landscape, cost: Cost, left: float) -> Structure | None:
        """The next structure. If a whole step would take more work than is left, a sampled one or a shorter step."""
        structure, is_carried = landscape.structure, "moments" in landscape.engines.used
        # Moments are carried from round to round by one formula, however long the run is.
        cheap = StructureChoices(self.statement).horizons[:1] * is_carried
        growth = [(name, factor) for name, factor in self.growth if dict(structure.offsets)[name] >= 0]
        volume = prod(factor ** (_CARRIED if name in cheap else 1) for name, factor in growth)
        # What the last step added is the part of the work that grows.
        growing = max(cost.least - self.weight, cost.least / 20) * volume / max(volume - 1, 1)
        # It grows faster than the sizes if the last step showed so.
        factor = max(volume, min(cost.least / self.weight, volume**2) if self.weight else 0)
        for power in (1, 0.7, 0.45) if self.growth else ():
            if (larger := structure.grown(self.growth, power)) == structure:
                break
            if cost.least + min(growing, cost.least) * (factor**power - 1) * 1.2 < left:
                return larger
            is_dear = is_carried and landscape.graph.has_chance and cost.setup > _DEAR_MOMENTS
            if is_dear and (other := larger.sampled(left)):
                return other
        return None

    def _starts(self, landscape: Landscape) -> Array | None:
        """The last points, and where they would be if each variable went on scaling as it did."""
        if not self.behind:
            return None
        last, before = self.behind[-1], self.behind[-2:][0]
        rows = []
        for now, then in ((last.promising, before.promising), (last.point, before.point)):
            here, there = (
                _coordinates(now or last.point, landscape),
                _coordinates(then or before.point, landscape),
            )
            rows += [here, np.where(np.abs(here - there) < 0.4, 2 * here - there, here)]
        return np.array(rows)


def _focus(landscape: Landscape, random: np.random.Generator) -> list[int] | None:
    """One link of the claim, and often just its last step, so that a tight part cannot hide a false one."""
    found = landscape.obligations
    if len(found) < 2 or random.random() < 0.3:
        return None
    link = found[random.integers(len(found))].tree
    same = [n for n, obligation in enumerate(found) if obligation.tree is link]
    return same[-1:] if random.random() < 0.6 else same
