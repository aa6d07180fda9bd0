"""Which ray comes next, and with how much work: by what has been tried, and by how the ratio has scaled."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from math import log
from random import Random
from typing import Any, NamedTuple

import numpy as np

from verify.search.admissible import lifted, lifts
from verify.search.explore import Lead
from verify.search.proposals import OPENING, Direction, Proposals
from verify.search.structure import Growth, Structure, StructureChoices

# How the work is shared among the kinds of ray. `short` and `long` ones are drawn; `plain` ones take quadratics once in
# each main direction, `settled` ones from the optimum, and `square` ones with a far longer run. The last kind goes on
# from the best leads.
_SHARES = {"short": 0.25, "plain": 1.0, "long": 0.45, "settled": 0.25, "square": 0.25, "follow": 0.3}
_RUNLESS_SHARES = {"short": 0.5, "plain": 0.5, "long": 0.25, "follow": 0.25}
_NEARBY_SHARES = {"follow": 0.7, "short": 0.3}
# The work of a short ray, and the least and most of a long one. Between those it is a share of all work so far.
_SHORT, _LONG, _LONGEST, _DEEPENING = 250_000, 700_000, 5_000_000, 0.2
# Of this many structures drawn, the one with the most new pairs of choices is taken.
_DRAWN = 3
_REDRAWN = 8
# A power of a size that counts as growth, and the most that one step counts for in the fit.
_SLIGHT, _STEEPEST = 0.02, 2.0


class Ray(NamedTuple):
    kind: str
    start: Lead
    growth: Growth
    work: int


class Regimes:
    def __init__(self, choices: StructureChoices, effort: float, opens: bool) -> None:
        self.proposals, self.scale = Proposals(choices), max(effort, 1) ** 0.5
        self.shares = (_SHARES if choices.horizons else _RUNLESS_SHARES) if opens else _NEARBY_SHARES
        main, run = self.proposals.main, self.proposals.run
        self.waiting = {"plain": list(main), "square": [own for own in main if own[1:] and own[:1] == run]}
        inner = [own for own in main if own[:1] != run and own[0] in choices.horizons]
        self.waiting["settled"] = [
            *inner,
            *(own for own in reversed(main) if own[:1] == run),
        ] * choices.drifts
        self.opening = [name for name in OPENING if name in choices.families]
        self.spent: Counter[str] = Counter()
        # The work that each structure has been allowed, and how often each pair of choices has been tried.
        self.given: Counter[Structure] = Counter()
        self.pairs: Counter[tuple[Any, ...]] = Counter()
        # For each step along a ray: the change in the logarithm of each size, and in that of the ratio.
        self.steps: dict[bool, list[tuple[list[float], float]]] = {False: [], True: []}
        # By structure: the growth that led to it, and by how much that raised the logarithm of the ratio.
        self.rises: dict[Structure, tuple[Growth, float]] = {}
        # The least offsets at which the constants have had room, and the work that even a small structure has needed.
        self.floors: dict[str, int] = {}
        self.least = 0.0
        # Whether even the plainest run has moments whose formula takes most of a ray's work.
        self.samples = False
        # How often a point in each family has only seemed to break the claim.
        self.misleading: Counter[str] = Counter()

    def rays(self, random: Random, leads: Sequence[Lead], count: int, left: int) -> Iterator[Ray]:
        """Each is of the kind that is furthest behind its share."""
        booked, parents = self.spent.copy(), self._parents(leads)
        plain = max(_LONG, 3 * self.least)
        level = max(plain, min(max(_LONG * self.scale, booked.total() * _DEEPENING), _LONGEST * self.scale))
        works = {
            "short": max(_SHORT, self.least),
            "plain": plain,
            "settled": plain,
            "square": max(3 * _LONG, level),
        }
        # A square ray is dear, so it waits until it has earned its work.
        booked["square"] += int(works["square"]) // 2
        for _ in range(count):
            sources = {**self.waiting, "short": True, "long": self.proposals.directions, "follow": parents}
            dues = {k: booked[k] / share for k, share in self.shares.items() if sources[k]}
            kind = min(dues, key=dues.__getitem__)
            work = int(min(works.get(kind, level), max(left // 2, _SHORT)))
            start, growth = (
                self._follow(random, parents, work) if kind == "follow" else self._fresh(random, kind)
            )
            if self.samples and not start.point:
                start = Lead(start.structure.sampled(work) or start.structure)
            self.given[start.structure] = work
            booked[kind] += work // 2
            yield Ray(kind, start, growth, work)

    def learn(self, ray: Ray, leads: Sequence[Lead]) -> None:
        self.spent[ray.kind] += sum(lead.work for lead in leads)
        self.given |= Counter({lead.structure: ray.work for lead in leads})
        if ray.kind == "settled" and all(lead.score == -1 for lead in leads):
            self.waiting["settled"].clear()
        if ray.kind == "plain" and len(leads) > 1:
            self.samples |= leads[0].too_large and leads[1].structure.is_sampled and not leads[1].too_large
        for first in leads[:1]:
            self.floors = lifts(ray.start.structure, first.structure) | self.floors
            if ray.kind == "short":
                is_starved = first.too_large and first.work >= ray.work
                self.least = min(1.6 * ray.work, _LONGEST / 3) if is_starved else self.least * 0.9
        for before, after in pairwise([ray.start, *leads]):
            if before.height is not None and after.height is not None and before.sizes != after.sizes:
                old, new = (
                    [abs(own.sizes.get(n, 0)) + 1 for n in self.proposals.growing] for own in (before, after)
                )
                self.steps[after.structure.settled].append(
                    ([log(b / a) for a, b in zip(old, new, strict=True)], after.height - before.height)
                )
                self.rises[after.structure] = ray.growth, after.height - before.height

    def _powers(self, settled: bool) -> dict[str, float]:
        """How the ratio scales with each size, by a fit to the rays that start at the optimum, or to the others."""
        if not self.steps[settled]:
            return {}
        changes, rises = zip(*self.steps[settled], strict=True)
        fitted = np.linalg.lstsq(np.array(changes), np.clip(rises, -_STEEPEST, _STEEPEST))[0]
        return dict(zip(self.proposals.growing, map(float, fitted), strict=True))

    def _fresh(self, random: Random, kind: str) -> tuple[Lead, Growth]:
        proposals, power = self.proposals, 2.0 if kind == "square" else 1.0
        if kind in self.waiting:
            direction = self.waiting[kind].pop(0)
            structure = replace(proposals.plain(random, direction), settled=kind == "settled")
        elif kind == "short" and self.opening:
            direction, structure = proposals.run, proposals.opening(random, self.opening.pop(0))
        else:
            directions = [proposals.direction(random) for _ in range(_DRAWN)]
            drawn = [(proposals.drawn(random, own, kind == "long"), own) for own in directions]
            structure, direction = min(drawn, key=lambda pair: self._staleness(kind, *pair))
            power = random.choice((1, 1.3, 2))
        self.pairs.update(_pairs(kind, structure, direction))
        return Lead(lifted(structure, self.floors)), proposals.growth(direction, power)

    def _staleness(self, kind: str, structure: Structure, direction: Direction) -> tuple[int, int]:
        repeats = sum(self.pairs[pair] for pair in _pairs(kind, structure, direction))
        return self.misleading[structure.family] // 2, repeats

    def _parents(self, leads: Sequence[Lead]) -> list[list[Lead]]:
        """By the ratio that two more steps promise. Kinds compete apart, so that the strongest starves no other."""
        kinds: dict[tuple[bool, bool], list[Lead]] = {}
        heights = [(lead.height, lead) for lead in leads if lead.height is not None]
        for _, lead in sorted(heights, key=lambda p: -p[0] - 2 * self.rises.get(p[1].structure, ((), 0))[1]):
            kinds.setdefault((lead.structure.affine, lead.structure.settled), []).append(lead)
        return list(kinds.values())

    def _follow(self, random: Random, parents: list[list[Lead]], work: int) -> tuple[Lead, Growth]:
        for _ in range(_REDRAWN):
            (leads,) = random.choices(parents, [1 + 2 * (n == 0) for n in range(len(parents))])
            parent = leads[min(int(random.expovariate(0.5)), len(leads) - 1)]
            structure, growth = self._onward(random, parent.structure)
            if self.given[structure] < work / 2:
                break
        return replace(parent, structure=structure), growth

    def _onward(self, random: Random, structure: Structure) -> tuple[Structure, Growth]:
        """Further along its own ray, or the way that the fit points, or some other way, or varied where it is."""
        proposals, roll = self.proposals, random.random()
        growth, rise = self.rises.get(structure, ((), 0))
        if rise > _SLIGHT and roll < 0.4:
            return structure.grown(growth), growth
        if roll > 0.75 or not proposals.directions:
            return proposals.varied(random, structure), ()
        if len(growth) > 1 and roll > 0.5:
            # The rise may be owed to one of the sizes that grew together, and the others only cost work.
            (owed,) = random.sample([name for name, _ in growth], 1)
            rest = tuple((name, 1 / factor) for name, factor in growth if name != owed)
            return structure.grown(rest), proposals.growth([owed])
        powers = self._powers(structure.settled) if roll < 0.6 else {}
        direction = tuple(name for name, power in powers.items() if power > _SLIGHT)
        for name, power in powers.items():
            if direction and power < -5 * _SLIGHT and name != "d":
                structure = structure.with_offset(name, self.floors.get(name, 0))
        names = [
            n for n in direction or proposals.direction(random) if n != "d" or proposals.choices.entrywise
        ]
        growth = proposals.growth(names, random.choice((1, 1.3, 2)))
        return (proposals.coupled(random, structure) if "d" in names else structure).grown(growth), growth


def _pairs(kind: str, structure: Structure, direction: Direction) -> Iterator[tuple[Any, ...]]:
    pattern, shape = (
        (structure.groups, structure.lone, structure.period),
        (structure.family, structure.coupling),
    )
    choices = (
        direction,
        pattern,
        shape,
        structure.noise,
        (structure.corner, structure.region, structure.network),
    )
    return ((kind, *pair) for pair in combinations(enumerate(choices), 2))
