"""Changing a structure so that the hypotheses leave room in it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from verify.effort import Effort
from verify.engines.values import Undefined
from verify.errors import Unsupported
from verify.graph.floats import Floats
from verify.language.statement import Statement
from verify.search.constraints import Outgrown
from verify.search.landscape import Landscape
from verify.search.structure import LARGEST_SIZE, Structure
from verify.search.template import Role

_POINTS = 256
_FACTOR = 3


def admissible(statement: Statement, structure: Structure, effort: Effort, floats: type[Floats]) -> Landscape:
    """With tails that a bound at all points allows, and sizes at which the constants have some values."""
    while True:
        try:
            landscape = Landscape(statement, structure, effort, floats)
            break
        except Outgrown:
            structure = replace(structure, tails="flat" if structure.tails else "shared")
    misfit = _misfit(landscape)
    for name in landscape.sizes:
        larger = structure
        # A size that the hypotheses tie to reals, as the length of an epoch to its rate, grows while that helps.
        with suppress(Unsupported, Undefined, Outgrown):
            while misfit and name != "d" and 0 <= dict(larger.offsets)[name] < LARGEST_SIZE:
                larger = larger.grown(((name, _FACTOR),))
                other = Landscape(statement, larger, effort, floats)
                if (less := _misfit(other)) >= misfit:
                    break
                structure, landscape, misfit = larger, other, less
    return landscape


def _misfit(landscape: Landscape) -> float:
    """By how much the best of many choices of the constants breaks the constraints on them alone."""
    space, random = landscape.space, np.random.default_rng(0)
    constants = [n for n, variable in enumerate(landscape.variables) if variable.role is Role.CONSTANT]
    if not constants:
        return 0
    z = random.uniform(-0.5, 0.5, (_POINTS, len(space.variables)))
    floats = space.decode(np.where(random.random(z.shape) < 0.3, np.sign(z), z))
    misfit = space.violation(floats, lenient=True, at=range(len(constants))).min()
    landscape.charge(floats)
    return float(misfit)


def lifts(asked: Structure, found: Structure) -> dict[str, int]:
    """The offsets that had to be raised."""
    return dict(set(found.offsets) - set(asked.offsets))


def lifted(structure: Structure, floors: Mapping[str, int]) -> Structure:
    offsets = tuple((name, max(own, floors.get(name, own))) for name, own in structure.offsets)
    return replace(structure, offsets=offsets)
