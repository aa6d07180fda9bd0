"""The structures at which a ray may start, and the sizes that it may grow. All come from the statement."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from random import Random
from typing import Any

from verify.search.shapes import KINKED
from verify.search.structure import BURST, CYCLING, GREATEST, Growth, Structure, StructureChoices

# Sizes that grow together.
Direction = tuple[str, ...]

# The families with which every search begins.
OPENING = ("quadratic", "two kinks", "rotated quadratic", "three kinks")
_PATTERN = ("groups", "lone", "period")
# Each pattern, with its weight along clients and along time.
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
# The weights of a main direction, of another, and of whatever seldom matters.
_MAIN, _OTHER, _RARE = 2.0, 1.0, 0.3


class Proposals:
    def __init__(self, choices: StructureChoices) -> None:
        self.choices = choices
        self.run = tuple(choices.horizons[:1])
        self.growing = [name for name in choices.sizes if name not in choices.listed]
        self.directions = dict(self._directions())
        self.main = [direction for direction, weight in self.directions.items() if weight == _MAIN]

    def _directions(self) -> Iterator[tuple[Direction, float]]:
        """Most effects need a long run to build up. Dimensions matter little unless entries of vectors do."""
        choices, run = self.choices, self.run
        others = [name for name in self.growing if name not in run and (name != "d" or choices.entrywise)]
        yield from (((name,), _MAIN) for name in choices.horizons if name in (*run, *others))
        capped = [name for name in others if name in choices.capped]
        others = [name for name in others if name not in capped]
        yield from (((*run, name), _MAIN) for name in others)
        yield from [((*run, *others), _MAIN)] * (len(others) > 1)
        yield from [((*run, *others, *capped), _OTHER), ((*others, *capped), _OTHER)] * bool(capped)
        caps = [(choices.capped[name], name) for name in capped]
        yield from (((*run, cap, name), _MAIN) for cap, name in caps if cap in others and cap != "d")
        yield from (((name,), _OTHER) for name in others if run and name not in choices.horizons)
        yield from (((*run, *pair), _OTHER) for pair in combinations(others[:5], 2) if len(others) > 2)
        yield from ((pair, _RARE) for pair in combinations(others[:5], 2) if run)
        yield from [((*run, "d"), _RARE / 2)] * ("d" in self.growing and not choices.entrywise)

    def direction(self, random: Random) -> Direction:
        return _pick(random, self.directions) if self.directions else ()

    def growth(self, direction: Sequence[str], power: float = 1) -> Growth:
        """The run grows as this power of the other sizes."""
        other = 2 if "d" in direction else 3
        longer = 4 if len(direction) == 1 else other**power
        return tuple(
            (name, longer if name in self.run else 2 if name == "d" else other) for name in direction
        )

    def plain(self, random: Random, direction: Direction) -> Structure:
        """Quadratics in two groups, and most sizes one above their least."""
        choices = self.choices
        offsets = dict.fromkeys(choices.sizes, 1)
        offsets |= {name: GREATEST if name in direction else 0 for name in choices.capped}
        offsets |= dict.fromkeys(choices.listed, GREATEST) | {
            name: 5 * (name in direction) for name in self.run
        }
        offsets |= {"d": 2} if "d" in offsets and choices.entrywise else {}
        structure = Structure(tuple(offsets.items()), noise=choices.noises[:2][-1], groups=2)
        if "d" in direction and choices.couplings:
            structure = replace(structure, coupling=choices.couplings[0], groups=4)
        return choices.dressed(structure, random)

    def opening(self, random: Random, family: str) -> Structure:
        choices = self.choices
        structure = replace(self.plain(random, ()), groups=4, family=family, noise=choices.noises[-2:][0])
        others = [name for name in self.growing if name not in (*self.run, "d")]
        if family == "rotated quadratic":
            # Two Hessians still have much in common, and three are in general position.
            return structure.grown(tuple((name, 1.5) for name in others)).with_offset("d", 2)
        if family == "three kinks":
            # What is owed to the shape of one function shows on a line, where it has few variables.
            least = dict.fromkeys(others, 0) | {"d": 1}
            offsets = tuple((name, least.get(name, own)) for name, own in structure.offsets)
            return replace(structure, offsets=offsets, convex=choices.convex, noise=choices.noises[0])
        return structure

    def drawn(self, random: Random, direction: Direction, is_long: bool) -> Structure:
        """A long ray leans to the choices that stay cheap as it grows."""
        choices = self.choices
        structure = choices.fresh(random, (0, 1, 1, 1, 2) if is_long else (0, 0, 1, 1, 1, 2, 3))
        changes: dict[str, Any] = {"settled": choices.drifts and random.random() < 0.25}
        if is_long or random.random() < 0.5:
            # Where entries matter, so does how a function lies to the axes.
            weights = _FAMILIES | ({"rotated quadratic": 8} if choices.entrywise else {})
            changes["family"] = _pick(random, {name: weights.get(name, _RARE) for name in choices.families})
            changes["noise"] = _pick(random, {name: _NOISES[name] ** is_long for name in choices.noises})
            changes["convex"] = structure.convex or changes["family"] not in KINKED
            needs_two = changes["family"] == "rotated quadratic" or choices.entrywise or choices.rotates
            is_wide = random.random() < (0.85 if needs_two else 0.1)
            structure = structure.with_offset(
                "d", random.choice((2, 2, 2 if is_long else 3)) if is_wide else 1
            )
        if (is_long or random.random() < 0.3) and (choices.indexed or "d" in direction):
            pattern = _pick(random, {key: weights[choices.is_timed] for key, weights in _PATTERNS.items()})
            changes |= zip(_PATTERN, pattern, strict=True)
        offsets = [
            (name, self._offset(random, name, own, name in direction, is_long))
            for name, own in structure.offsets
        ]
        structure = replace(structure, offsets=tuple(offsets), **changes)
        return self.coupled(random, structure) if dict(offsets).get("d", 1) > 1 else structure

    def _offset(self, random: Random, name: str, drawn: int, grows: bool, is_long: bool) -> int:
        if name in self.choices.listed:
            return random.choice((GREATEST, GREATEST, CYCLING, BURST, BURST, 1))
        if name in self.run:
            return random.choice(((0, 0, 1, 7, 20), (1, 3, 7))[grows] if is_long else (0, 0, 1, 2))
        if grows:
            return max(drawn, is_long + (name == "d"))
        return random.choice((0, 0, 0, 1, GREATEST)) if name in self.choices.capped else drawn

    def coupled(self, random: Random, structure: Structure) -> Structure:
        if structure.family != "quadratic" or structure.coupling:
            return structure
        return replace(structure, coupling=random.choice(("", *self.choices.couplings)))

    def varied(self, random: Random, structure: Structure) -> Structure:
        """At the same sizes, with other functions, noise, patterns or sets."""
        other = self.drawn(random, (), is_long=random.random() < 0.5)
        parts = ("family", "convex"), ("noise", "settled"), (*_PATTERN, "alike"), tuple(self.choices.extras)
        changes = {name: getattr(other, name) for name in random.choice(parts)}
        structure = replace(structure, is_sampled=False, **changes)
        is_rotated = structure.family == "rotated quadratic" and dict(structure.offsets).get("d") == 1
        return structure.with_offset("d", 2) if is_rotated else structure


def _pick[T](random: Random, weights: Mapping[T, float]) -> T:
    return random.choices(list(weights), list(weights.values()))[0]
