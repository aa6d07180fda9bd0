"""From a point of a landscape to a certified instance, with the least sizes and the plainest numbers in reach."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from verify.effort import Effort, OutOfTime
from verify.engines.values import Undefined
from verify.errors import Undecided
from verify.instance.evidence import Evidence, certify
from verify.language.statement import Statement
from verify.search.constraints import Outgrown
from verify.search.explore import Cost, Lead
from verify.search.landscape import BROKEN, CLEARLY_BROKEN, Landscape
from verify.search.optimise import Climb
from verify.search.plain import Rounder
from verify.search.structure import Structure, StructureChoices

_ATTEMPT = 300_000
_ATTEMPTS = 6
# Sampling is used where exact moments are dear, so there a smaller and plainer instance is worth much more.
_SIZES, _SAMPLED_SIZES = 1_800_000, 6_000_000
_NUMBERS, _SAMPLED_NUMBERS = 1_500_000, 4_000_000
_GLANCE, _CERTIFY = 1_000_000, 16_000_000
_SHORT_RUN = 10
_QUICK = 500_000
_SLACKS = (2, 30)
# Scores that are always enough to keep: while sizes shrink, and while numbers are rounded.
_SIZES_FLOOR = 5e-3
_NUMBERS_FLOOR = 1e-4
# Among many sizes, one has a lucky sample.
_SAMPLED_FLOOR = 0.1
# The share of its ratio that an instance may lose for rounder numbers.
_RATIO_LOSS = 1e-3


@np.errstate(all="ignore")
def witness(statement: Statement, lead: Lead, effort: Effort) -> Evidence | None:
    """The smallest certified instance near a lead that seems to break the claim."""
    if lead.work < _QUICK and not lead.structure.is_sampled:
        # Most that only seem to are small, and are not worth shrinking.
        found = _certified(statement, lead, None, effort, _GLANCE)
        for slack in _SLACKS if StructureChoices(statement).is_probed else ():
            if (
                found
                and found.verdict in ("vacuous", "open")
                and (
                    roomy := _climbed(
                        statement, lead, replace(lead.structure, slack=slack), effort.allowance(_ATTEMPT)
                    )
                )
            ):
                lead, found = roomy, _certified(statement, roomy, None, effort, _GLANCE)
        if found is None or found.verdict in ("proved", "vacuous"):
            return found
    smaller = _smaller(
        statement,
        lead,
        effort.allowance(
            _SAMPLED_SIZES if lead.structure.is_sampled else max(_SIZES, 2 * lead.work), share=0.3
        ),
    )
    # A violation that is barely there would need long numbers.
    found = _certified(statement, smaller, max(BROKEN, min(smaller.score / 20, _NUMBERS_FLOOR)), effort)
    fallbacks: list[tuple[Lead, float | None]] = [(smaller, None)]
    fallbacks += [(lead, None)] * (smaller is not lead)
    if lead.structure.is_sampled:
        # Then the sample misled, and not the rounding. Long numbers would only take long.
        fallbacks = [(lead, lead.score / 2)] * (smaller is not lead)
    for fallback, floor in fallbacks:
        if found is None or found.verdict != "refuted":
            found = _certified(statement, fallback, floor, effort)
    return found


@np.errstate(all="ignore")
def instance_at(statement: Statement, lead: Lead, effort: Effort) -> Evidence | None:
    """The instance at a lead that does not break the claim, with numbers as plain as keep its ratio."""
    found = _certified(statement, lead, lead.score - _RATIO_LOSS * (1 + lead.score), effort)
    return found if found and found.verdict != "vacuous" else _certified(statement, lead, None, effort)


def _certified(
    statement: Statement, lead: Lead, floor: float | None, effort: Effort, work: int = _CERTIFY
) -> Evidence | None:
    """With `floor`, the numbers are made as plain as keep the score above it."""
    with suppress(Undecided, Undefined, Outgrown):
        rounding = (_SAMPLED_NUMBERS if lead.structure.is_sampled else _NUMBERS) + lead.work
        landscape = Landscape(statement, lead.structure, effort.allowance(rounding, share=0.5))
        rounder = Rounder(landscape, np.nan_to_num(lead.coordinates(landscape)))
        if floor is not None:
            with suppress(OutOfTime):
                rounder.simplify(floor)
        landscape.effort.limit += landscape.effort.spent
        landscape.effort.deadline = effort.deadline
        values = rounder.values(floor)
        found = certify(landscape.template.instance(values), effort.allowance(work + 4 * lead.work))
        if found.verdict == "vacuous":
            rounder.withdraw()
            if (other := rounder.values(None)) != values:
                return certify(landscape.template.instance(other), effort.allowance(work + 4 * lead.work))
        return found
    return None


def _climbed(statement: Statement, lead: Lead, structure: Structure, effort: Effort) -> Lead | None:
    """A point near `lead` in another structure, if one still breaks the claim by a fair margin."""
    least = _SAMPLED_FLOOR if structure.is_sampled else max(BROKEN, min(lead.score / 10, _SIZES_FLOOR))
    try:
        landscape = Landscape(statement, structure, effort)
        population = min(Cost.of(landscape).points(effort.limit - effort.spent), 96)
        climb = Climb(landscape, np.random.default_rng(0), is_tied=True)
        climb.run(
            lead.coordinates(landscape), 30, population, enough=max(least, min(lead.score, CLEARLY_BROKEN))
        )
    except Undecided, Undefined, Outgrown, OutOfTime:
        return None
    return Lead.of(climb) if climb.score > least else None


def _smaller(statement: Statement, lead: Lead, effort: Effort) -> Lead:
    each = effort.limit // _ATTEMPTS

    def attempt(structure: Structure) -> bool:
        nonlocal lead
        if structure == lead.structure or effort.spent > effort.limit:
            return False
        own = effort.allowance(each)
        found = _climbed(statement, lead, structure, own)
        effort.spent += min(own.spent, each)
        lead = found or lead
        return found is not None

    # One leap to something small saves many steps, and often lands.
    small = Structure(
        tuple((name, int(name == "d" or offset != 0)) for name, offset in lead.structure.offsets),
        tails=lead.structure.tails,
    )
    sizes = [name for name, offset in small.offsets if offset and name != "d"]
    least = replace(small, offsets=tuple((name, int(name == "d")) for name, _ in small.offsets))
    if max((offset for _, offset in lead.structure.offsets), default=0) < _SHORT_RUN:
        any(map(attempt, dict.fromkeys((least, *(small.with_offset(name, 0) for name in sizes), small))))
    for change in _plainer_choices(lead.structure) if each == _ATTEMPT else ():
        attempt(replace(lead.structure, **change))
    for name, offset in sorted(lead.structure.offsets, key=lambda item: item[1]):
        low, high = int(name == "d"), offset
        if attempt(lead.structure.with_offset(name, low)):
            continue
        while high - low > max(1, high // 16):
            middle = (low + high) // 2 if high < 16 else int(((low + 1) * high) ** 0.5)
            low, high = (low, middle) if attempt(lead.structure.with_offset(name, middle)) else (middle, high)
    for change in _plainer_choices(lead.structure):
        attempt(replace(lead.structure, **change))
    return lead


def _plainer_choices(structure: Structure) -> Iterator[dict[str, Any]]:
    yield {"centred": True}
    yield {"noise": "none"}
    yield {"family": "quadratic"}
    yield {"period": 0}
    yield from [{"corner": ""}, {"region": "box"}]
    if structure.noise not in ("none", "symmetric"):
        yield {"noise": "symmetric"}
    if structure.family not in ("quadratic", "rotated quadratic", "one kink"):
        yield {"family": "Huber" if "kink" not in structure.family else "two kinks"}
        yield {"family": "one kink"}
