"""Going on along a ray beyond what the search can trace. An instance is far cheaper, since its numbers are fixed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from math import inf, log, prod

import numpy as np
from gmpy2 import mpq

from verify.effort import Effort
from verify.engines.values import Undefined
from verify.errors import Undecided
from verify.graph.floats import Floats
from verify.instance.evidence import Evidence, certify
from verify.language.statement import Statement
from verify.rationals import as_fraction
from verify.search.constraints import Outgrown
from verify.search.explore import Lead
from verify.search.landscape import Landscape, ratio
from verify.search.rounding import exact_point
from verify.search.space import pins
from verify.search.structure import Structure

# The ratio to aim for, and by how much at most the sizes may grow together: to get there, and in one step.
_AIM = 1.15
_FURTHEST, _STEP = 24, 12
_LEAST_POWER = 0.25
# Beyond a structure that took less work than this, the search can go by itself.
_DEAR = 300_000
# Short numbers keep the arithmetic quick.
_COARSE = 0.1


def leaps(leads: Sequence[Lead]) -> list[tuple[Lead, Structure]]:
    """Leads whose ratio rises steadily, each with the structure at which it should pass 1. The nearest come first."""
    kinds: dict[Structure, list[Lead]] = {}
    for lead in leads:
        if lead.height is not None and lead.promise == lead.score:
            kinds.setdefault(replace(lead.structure, offsets=()), []).append(lead)
    found = [leap for own in kinds.values() for leap in _leaps(sorted(own, key=lambda lead: -lead.score))]
    return [leap[1:] for leap in sorted(found, key=lambda leap: leap[0])]


def _leaps(leads: Sequence[Lead]) -> Iterator[tuple[float, Lead, Structure]]:
    for high, low in combinations(leads[:6], 2):
        factors = {name: size / max(low.sizes[name], 1) for name, size in high.sizes.items() if size > 1}
        growth = tuple((name, factor) for name, factor in factors.items() if factor > 1)
        volume, top, bottom = prod(factors.values()), ratio(high.score), ratio(low.score)
        if high is not leads[0] or high.work < _DEAR or not growth or min(factors.values()) < 1:
            continue
        if (needed := _needed(bottom, top, volume)) < _FURTHEST:
            yield needed, high, high.structure.grown(growth, log(min(needed, _STEP)) / log(volume))


def _needed(bottom: float, top: float, volume: float) -> float:
    """By what factor the sizes must grow, if growing them by `volume` took the ratio from `bottom` to `top`."""
    if (
        not 0 < bottom < top < _AIM
        or volume <= 1
        or (power := log(top / bottom) / log(volume)) <= _LEAST_POWER
    ):
        return inf
    # As a power of the sizes, or as a line, whichever gets there sooner.
    return min((_AIM / top) ** (1 / power), 1 + (_AIM - top) / (top - bottom) * (1 - 1 / volume))


@np.errstate(all="ignore")
def leap(statement: Statement, lead: Lead, structure: Structure, effort: Effort) -> Evidence | None:
    """The instance with the lead's numbers in the larger structure, and further on while its ratio keeps rising."""
    before, height, found = lead.structure, ratio(lead.score), None
    with suppress(Undecided, Undefined, Outgrown):
        while found := _instance(statement, lead, structure, effort):
            pairs = zip(before.offsets, structure.offsets, strict=True)
            growth = tuple((name, (new + 1) / (old + 1)) for (name, old), (_, new) in pairs if new > old >= 0)
            volume = prod(factor for _, factor in growth)
            if (
                found.verdict != "proved"
                or (needed := _needed(height, found.ratio or 0, volume)) >= _FURTHEST
            ):
                break
            before, height = structure, found.ratio or 0
            structure = structure.grown(growth, log(min(needed, _STEP)) / log(volume))
    return found


def _instance(statement: Statement, lead: Lead, structure: Structure, effort: Effort) -> Evidence | None:
    """It keeps the lead's numbers as far as the hypotheses allow them."""
    here, there = (Landscape(statement, own, effort, Floats) for own in (lead.structure, structure))
    values = exact_point(here.space, np.nan_to_num(lead.coordinates(here)), _COARSE)
    known = {node.data: as_fraction(value) for node, value in values.items() if type(value) is mpq}
    z = np.nan_to_num(lead.coordinates(there))
    for pinned in ({n: known[v.name] for n, v in enumerate(there.variables) if v.name in known}, {}):
        if not there.space.violation(there.space.decode(z[None], pins(pinned, 1)))[0]:
            return certify(there.template.instance(exact_point(there.space, z, _COARSE, pinned)), effort)
    return None
