"""Where to search next. The sizes and patterns come from the statement, and from how its ratio has scaled so far."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from math import log
from random import Random
from typing import Any, NamedTuple, TypeVar

import numpy as np

from verify.search.admissible import lifted, lifts
from verify.search.explore import Lead
from verify.search.shapes import KINKED
from verify.search.structure import BURST, CYCLING, GREATEST, Growth, Structure, StructureChoices

_T = TypeVar("_T")
# How the work is shared: small structures of every kind, quadratics in each main direction until all are tried, long
# rays of every kind, and going on from the best leads.
_SHARES = {"short": 0.25, "plain": 1.0, "long": 0.45, "follow": 0.3}
_RUNLESS_SHARES = {"short": 0.5, "plain": 0.5, "long": 0.25, "follow": 0.25}
_NEARBY_SHARES = {"follow": 0.7, "short": 0.3}
# The work of a short ray, and the least and most of a long one. Between those it is a share of all work so far.
_SHORT, _LONG, _LONGEST, _DEEPENING = 250_000, 700_000, 5_000_000, 0.2
# Of this many structures drawn, the one with the most new pairs of choices is taken.
_DRAWN = 3
_REDRAWN = 8
# The fields `groups`, `lone` and `period` of each pattern, with its weight along clients and along time.
_PATTERNS = {
    (1, False, 0): (2, 2),  # constant
    (2, False, 0): (4, 2),  # two halves
    (2, True, 0): (2, 1),  # one spike
    (4, False, 0): (1, 2),
    (8, False, 0): (0.7, 2),
    (2, False, 2): (1, 2),  # alternating
    (3, False, 3): (0.5, 3),
    (5, False, 5): (0, 1),
    (2, True, 9): (0, 1),  # a spike that repeats
}
_FAMILIES = {"quadratic": 8, "rotated quadratic": 2, "Huber": 3, **dict.fromkeys(KINKED, 1)}
_NOISES = {"none": 4, "symmetric": 4, "skewed": 1, "state-dependent": 0.5}
# Of a family, a pattern or a direction that has no weight of its own.
_RARE = 0.3
# A power of a size that counts as growth, and the most that one step counts for in the fit.
_SLIGHT, _STEEPEST = 0.02, 2.0


class Ray(NamedTuple):
    kind: str
    start: Lead
    growth: Growth
    work: int


class Regimes:
    def __init__(self, choices: StructureChoices, effort: float, opens: bool) -> None:
        self.choices, self.scale = choices, max(effort, 1) ** 0.5
        self.shares = (_SHARES if choices.horizons else _RUNLESS_SHARES) if opens else _NEARBY_SHARES
        self.spent: Counter[str] = Counter()
        self.turns: Counter[str] = Counter()
        # The work that each structure has been allowed.
        self.given: Counter[Structure] = Counter()
        self.seen: Counter[tuple[Any, ...]] = Counter()
        # For each step along a ray: the change in the logarithm of each size, and in that of the ratio.
        self.steps: list[tuple[list[float], float]] = []
        # By structure: the growth that led to it, and by how much that raised the logarithm of the ratio.
        self.rises: dict[Structure, tuple[Growth, float]] = {}
        # The least offsets at which the constants have had room, and the families that have misled.
        self.floors: dict[str, int] = {}
        self.misleading: Counter[str] = Counter()
        # The work that even a small structure has needed.
        self.least = 0.0
        self.growing = [name for name in choices.sizes if name not in choices.listed]
        self.directions = dict(self._directions())
        self.plain = [direction for direction, weight in self.directions.items() if weight > 1]

    def _directions(self) -> Iterator[tuple[tuple[str, ...], float]]:
        """Which sizes grow together, and how likely that is to matter. Most effects need a long run to build up."""
        choices = self.choices
        run = tuple(choices.horizons[:1])
        others = [name for name in self.growing if name not in run and (name != "d" or choices.entrywise)]
        yield from [(run, 3.0)] * bool(run)
        yield from (((name,), 2.0) for name in choices.horizons[1:] if name in others)
        capped = [name for name in others if name in choices.capped]
        others = [name for name in others if name not in capped]
        yield from (((*run, name), 2.0) for name in others)
        yield from [((*run, *others, *capped), 1.0), ((*others, *capped), 1.0)] * bool(capped)
        yield from [((*run, *others), 2.0)] * (len(others) > 1)
        yield from (((name,), 1.0) for name in others if run and name not in choices.horizons)
        yield from (((*run, *pair), 1.0) for pair in combinations(others[:5], 2) if len(others) > 2)
        yield from ((pair, _RARE) for pair in combinations(others[:5], 2) if run)
        yield from [((*run, "d"), _RARE / 2)] * ("d" in self.growing and "d" not in others)

    def rays(self, random: Random, leads: Sequence[Lead], count: int, left: int) -> list[Ray]:
        """Each is of the kind that is furthest behind its share."""
        booked, found, parents = self.spent.copy(), [], self._parents(leads)
        level = min(max(_LONG * self.scale, self.spent.total() * _DEEPENING), _LONGEST * self.scale)
        works = {"short": max(_SHORT, self.least), "plain": max(_LONG, 3 * self.least)}
        for _ in range(count):
            is_open = {
                "plain": self.turns["plain"] < len(self.plain),
                "long": self.directions,
                "follow": parents,
            }
            kind = min(
                (k for k in self.shares if is_open.get(k, True)), key=lambda k: booked[k] / self.shares[k]
            )
            work = int(min(works.get(kind, max(level, works["plain"])), max(left // 2, _LONG)))
            for _ in range(_REDRAWN):
                start, growth = (
                    self._follow(random, parents) if kind == "follow" else self._fresh(random, kind)
                )
                if kind != "follow" or self.given[start.structure] < work / 2:
                    break
            self.given[start.structure] = work
            found.append(Ray(kind, start, growth, work))
            booked[kind] += work // 2
            self.turns[kind] += 1
        return found

    def learn(self, ray: Ray, leads: Sequence[Lead]) -> None:
        for lead in leads:
            self.given[lead.structure] = max(self.given[lead.structure], ray.work)
        self.spent[ray.kind] += sum(lead.work for lead in leads)
        for lead in leads[:1]:
            self.floors = lifts(ray.start.structure, lead.structure) | self.floors
            if ray.kind == "short":
                is_starved = lead.too_large and lead.work >= ray.work
                self.least = min(1.6 * ray.work, _LONGEST / 3) if is_starved else self.least * 0.9
        for before, after in pairwise([ray.start, *leads]):
            if before.height is not None and after.height is not None and before.sizes != after.sizes:
                change = [
                    log((abs(after.sizes.get(n, 0)) + 1) / (abs(before.sizes.get(n, 0)) + 1))
                    for n in self.growing
                ]
                self.steps.append((change, after.height - before.height))
                self.rises[after.structure] = ray.growth, after.height - before.height

    def powers(self) -> dict[str, float]:
        """How the ratio scales with each size, by a fit to all steps so far."""
        if not self.steps:
            return {}
        changes, rises = zip(*self.steps, strict=True)
        fitted = np.linalg.lstsq(np.array(changes), np.clip(rises, -_STEEPEST, _STEEPEST))[0]
        return dict(zip(self.growing, map(float, fitted), strict=True))

    def _fresh(self, random: Random, kind: str) -> tuple[Lead, Growth]:
        turn = self.turns[kind]
        if kind == "plain":
            drawn = [(self._plain(random, self.plain[turn]), self.plain[turn])]
        elif kind == "short" and turn < 2:
            family = "two kinks" if turn and "two kinks" in self.choices.families else "quadratic"
            structure = replace(self._plain(random, ()), groups=4, family=family)
            drawn = [
                (replace(structure, noise=self.choices.noises[-2:][0]), tuple(self.choices.horizons[:1]))
            ]
        else:
            drawn = [self._drawn(random, kind == "long") for _ in range(_DRAWN)]
        structure, direction = min(
            drawn,
            key=lambda pair: (
                self.misleading[pair[0].family] // 2,
                sum(self.seen[p] for p in _pairs(kind, *pair)),
            ),
        )
        self.seen.update(_pairs(kind, structure, direction))
        return Lead(lifted(structure, self.floors)), self._growth(random, direction, is_plain=len(drawn) == 1)

    def _plain(self, random: Random, direction: tuple[str, ...]) -> Structure:
        """Quadratics in two groups, each size one above its least, and the run a little longer."""
        choices = self.choices
        offsets = (
            dict.fromkeys(choices.sizes, 1)
            | dict.fromkeys(choices.capped, 0)
            | dict.fromkeys(choices.listed, GREATEST)
        )
        offsets |= {name: 5 * (name in direction) for name in choices.horizons[:1]}
        offsets |= {"d": 2} if "d" in offsets and choices.entrywise else {}
        structure = Structure(tuple(offsets.items()), noise=choices.noises[:2][-1], groups=2)
        if "d" in direction and choices.couplings:
            structure = replace(structure, coupling=choices.couplings[0], groups=4)
        return choices.dressed(structure, random)

    def _drawn(self, random: Random, is_long: bool) -> tuple[Structure, tuple[str, ...]]:
        choices = self.choices
        direction = _pick(random, self.directions) if self.directions else ()
        structure = choices.fresh(random, (0, 1, 1, 1, 2) if is_long else (0, 0, 1, 1, 1, 2, 3))
        changes: dict[str, Any] = {"settled": choices.minimised and choices.random and random.random() < 0.25}
        if is_long or random.random() < 0.5:
            # Where entries matter, so does how a function lies to the axes.
            weights = _FAMILIES | ({"rotated quadratic": 8} if choices.entrywise else {})
            changes["family"] = _pick(random, {name: weights.get(name, _RARE) for name in choices.families})
            changes["noise"] = _pick(random, {name: _NOISES[name] ** is_long for name in choices.noises})
            changes["convex"] = structure.convex or "kink" not in changes["family"]
        if (is_long or random.random() < 0.3) and (choices.indexed or "d" in direction):
            pattern = _pick(random, {key: weights[choices.is_timed] for key, weights in _PATTERNS.items()})
            changes |= zip(("groups", "lone", "period"), pattern, strict=True)
        structure = replace(structure, **changes)
        for name in choices.sizes:
            if name in choices.listed:
                structure = structure.with_offset(
                    name, random.choice((GREATEST, GREATEST, CYCLING, BURST, BURST, 1))
                )
            elif name in choices.horizons[:1]:
                structure = structure.with_offset(
                    name, random.choice((1, 3, 7) if is_long and name in direction else (0, 0, 1, 2))
                )
            elif name in direction:
                structure = structure.with_offset(
                    name, max(dict(structure.offsets)[name], is_long + (name == "d"))
                )
            elif name in choices.capped:
                structure = structure.with_offset(name, random.choice((0, 0, 0, 1, GREATEST)))
            elif name == "d" and (is_long or "family" in changes):
                structure = structure.with_offset(
                    name, 1 + choices.is_planar(structure, random) * random.choice((1, 1, 2 - is_long))
                )
            elif name != "d" and random.random() < 0.15:
                structure = structure.with_offset(name, GREATEST)
        if structure.family == "quadratic" and dict(structure.offsets).get("d", 1) > 1:
            structure = replace(structure, coupling=random.choice(("", *choices.couplings)))
        return structure, direction

    def _growth(self, random: Random, direction: Sequence[str], is_plain: bool = False) -> Growth:
        """A run often has to outgrow the other sizes, up to their square."""
        run = self.choices.horizons[:1]
        other = 2 if "d" in direction else 3
        longer = (
            4 if len(direction) == 1 else other if is_plain else random.choice((other, other + 1, other**2))
        )
        return tuple((name, longer if name in run else 2 if name == "d" else other) for name in direction)

    def _parents(self, leads: Sequence[Lead]) -> list[list[Lead]]:
        """By the ratio that one more step promises. Kinds compete apart, so that the strongest starves no other."""
        kinds: dict[tuple[bool, bool], list[Lead]] = {}
        heights = [(lead.height, lead) for lead in leads if lead.height is not None]
        for _, lead in sorted(heights, key=lambda p: -p[0] - self.rises.get(p[1].structure, ((), 0))[1]):
            kinds.setdefault((lead.structure.affine, lead.structure.settled), []).append(lead)
        return list(kinds.values())

    def _follow(self, random: Random, parents: list[list[Lead]]) -> tuple[Lead, Growth]:
        (leads,) = random.choices(parents, [1 + 2 * (n == 0) for n in range(len(parents))])
        parent = leads[min(int(random.expovariate(0.5)), len(leads) - 1)]
        structure, roll = parent.structure, random.random()
        growth, rise = self.rises.get(structure, ((), 0))
        if rise > 0.05 and roll < 0.4:
            return replace(parent, structure=structure.grown(growth)), growth
        if roll < 0.7 and self.directions:
            powers = self.powers() if roll < 0.55 else {}
            rising = [name for name, power in powers.items() if power > _SLIGHT]
            direction = tuple(rising) or _pick(random, self.directions)
            growth = self._growth(
                random, [name for name in direction if name != "d" or self.choices.entrywise]
            )
            for name in (
                name for name, power in powers.items() if rising and power < -5 * _SLIGHT and name != "d"
            ):
                structure = structure.with_offset(name, self.floors.get(name, 0))
        else:
            other, _ = self._drawn(random, is_long=random.random() < 0.5)
            parts = random.choice(
                (("family", "convex"), ("noise", "settled"), _LAYOUT, tuple(self.choices.extras))
            )
            structure = replace(structure, is_sampled=False, **{name: getattr(other, name) for name in parts})
            is_rotated = structure.family == "rotated quadratic" and dict(structure.offsets).get("d") == 1
            return replace(parent, structure=structure.with_offset("d", 2) if is_rotated else structure), ()
        if "d" in dict(growth) and not structure.coupling and structure.family == "quadratic":
            structure = replace(structure, coupling=random.choice(("", *self.choices.couplings)))
        return replace(parent, structure=structure.grown(growth)), growth


_LAYOUT = ("groups", "lone", "period", "alike")


def _pick(random: Random, weights: Mapping[_T, float]) -> _T:
    return random.choices(list(weights), list(weights.values()))[0]


def _pairs(kind: str, structure: Structure, direction: tuple[str, ...]) -> Iterator[tuple[Any, ...]]:
    layout = structure.groups, structure.lone, structure.period
    shape = structure.family, structure.coupling
    choices = (
        direction,
        layout,
        shape,
        structure.noise,
        (structure.corner, structure.region, structure.network),
    )
    return ((kind, *pair) for pair in combinations(enumerate(choices), 2))
