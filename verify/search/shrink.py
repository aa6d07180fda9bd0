"""From a point that seems to break a claim to the smallest, plainest certified witness within reach."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from verify.effort import Effort
from verify.engines.values import Undefined
from verify.errors import Undecided
from verify.instance.evidence import Evidence, certify
from verify.language.statement import Statement
from verify.search.explore import Lead
from verify.search.landscape import BROKEN, Landscape
from verify.search.optimise import Climb
from verify.search.rounding import exact_point, simplest
from verify.search.space import EDGE
from verify.search.structure import Structure
from verify.search.template import Role

_ATTEMPT = 400_000
_SIZES = 2_500_000
_NUMBERS = 1_500_000
_CERTIFY = 10_000_000
_TOLERANCES = (0.9, 0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9)


def witness(statement: Statement, lead: Lead, effort: Effort) -> Evidence | None:
    """The certified instance at `lead`, shrunk if it refutes the claim."""
    first = instance_at(statement, lead, effort)
    if lead.score <= BROKEN:
        return first
    if first is None or first.verdict != "refuted":
        # A smaller instance may still be certified where this one took too long.
        if first is not None and first.verdict != "open":
            return first
    lead = _smaller(statement, lead, effort.allowance(_SIZES))
    with suppress(Undecided, Undefined):
        landscape = Landscape(statement, lead.structure, effort.allowance(_NUMBERS + _ATTEMPT))
        point, pinned = _plainer(landscape, lead)
        landscape.effort.limit += _ATTEMPT
        values = exact_point(landscape.space, point, _TOLERANCES[-1], pinned)
        plain = certify(landscape.template.instance(values), effort.allowance(_CERTIFY))
        if plain.verdict == "refuted":
            return plain
    smaller = instance_at(statement, lead, effort)
    return smaller if smaller and smaller.verdict == "refuted" else first


def from_corner(statement: Statement, corner: Lead, effort: Effort) -> Evidence | None:
    """A witness shrunk from a corner case, if floats see the violation there too."""
    with suppress(Undecided, Undefined):
        landscape = Landscape(statement, corner.structure, effort.allowance(_ATTEMPT))
        climb = Climb(landscape, np.random.default_rng(0)).run(corner.coordinates(landscape), 0)
        return witness(statement, Lead.of(climb), effort) if climb.score > BROKEN else None
    return None


def instance_at(statement: Statement, lead: Lead, effort: Effort) -> Evidence | None:
    """The instance at `lead`, with the coarsest numbers that keep its score."""
    with suppress(Undecided, Undefined):
        landscape = Landscape(statement, lead.structure, effort.allowance(_CERTIFY))
        point = np.nan_to_num(lead.coordinates(landscape))
        for tolerance in _TOLERANCES[2:]:
            values = exact_point(landscape.space, point, tolerance)
            floats = landscape.space.at(values)
            if (
                landscape.scores(floats)[0]
                >= lead.score - 0.002 * min(abs(lead.score), 1 + lead.score) - 1e-13
            ):
                break
        return certify(landscape.template.instance(values), effort.allowance(_CERTIFY))
    return None


def _smaller(statement: Statement, lead: Lead, effort: Effort) -> Lead:
    random = np.random.default_rng(0)

    def attempt(structure: Structure) -> bool:
        nonlocal lead
        if structure == lead.structure or effort.spent > effort.limit:
            return False
        own = effort.allowance(_ATTEMPT)
        try:
            landscape = Landscape(statement, structure, own)
            climb = Climb(landscape, random).run(
                lead.coordinates(landscape), 30, 48, enough=min(lead.score, 0.02)
            )
        except (Undecided, Undefined):
            return False
        finally:
            effort.spent += own.spent
        # A violation that is barely there would need long numbers.
        if climb.score > max(BROKEN, min(lead.score / 10, 1e-3)):
            lead = Lead.of(climb)
            return True
        return False

    for structure in _plainer_structures(lead.structure):
        attempt(replace(lead.structure, **structure))
    for name, _ in sorted(lead.structure.wishes, key=lambda wish: wish[1]):
        low = int(name == "d") - 1
        high = dict(lead.structure.wishes)[name]
        if attempt(lead.structure.wishing(name, low + 1)):
            continue
        low += 1
        while high - low > max(1, high // 16):
            middle = (low + high) // 2 if high < 16 else int(((low + 1) * high) ** 0.5)
            low, high = (low, middle) if attempt(lead.structure.wishing(name, middle)) else (middle, high)
    for structure in _plainer_structures(lead.structure):
        attempt(replace(lead.structure, **structure))
    return lead


def _plainer_structures(structure: Structure) -> Iterator[dict]:
    yield {"centred": True}
    yield {"noise": "none"}
    yield {"family": "quadratic"}
    if structure.noise not in ("none", "symmetric"):
        yield {"noise": "symmetric"}
    if structure.family not in ("quadratic", "rotated quadratic", "one kink"):
        yield {"family": "Huber" if "kink" not in structure.family else "two kinks"}
        yield {"family": "one kink"}


def _plainer(landscape: Landscape, lead: Lead) -> tuple[np.ndarray, dict[int, Fraction]]:
    """Pin each variable in turn to the simplest value at which the claim stays broken."""
    space, random = landscape.space, np.random.default_rng(0)
    point = np.nan_to_num(lead.coordinates(landscape))
    pinned: dict[int, Fraction] = {}
    frozen: dict[int, float] = {}
    enough = max(BROKEN, min(lead.score / 4, 2e-3))
    with suppress(Undecided):
        for n, variable in enumerate(landscape.variables):
            if space.intervals[n].forced is not None:
                continue
            pins = {k: float(value) for k, value in pinned.items()}
            floats = space.decode(point[None], {k: np.array([value]) for k, value in pins.items()})
            x, span = float(floats.known[variable.node][0]), space.span(n, floats)
            low, high = float(span.low[0]), float(span.high[0])
            if abs(point[n]) > EDGE and x in (low, high):
                frozen[n] = point[n]
                if simplest(x, abs(x) * 1e-12).denominator < 10**4:
                    continue
            plainest = [Fraction(value) for value in (0, 1, -1) if low <= value <= high]
            near = [simplest(x, abs(x) * tolerance) for tolerance in _TOLERANCES]
            inside = [
                simplest(
                    x + (high - x if x == low else low - x if x == high else 0) * t / 2,
                    min(abs(x), high - low) * t / 2,
                )
                for t in _TOLERANCES[3:6]
                if high - low < np.inf
            ]
            options = [value for value in dict.fromkeys((*plainest, *near, *inside)) if low <= value <= high]
            trial = {k: np.full(len(options), value) for k, value in pins.items()} | {
                n: np.array(options, dtype=float)
            }
            scores = landscape.steady(np.tile(point, (len(options), 1)), trial) if options else []
            works = [value for value, score in zip(options, scores, strict=True) if score >= enough]
            choice = works[0] if works else None
            # The others may be able to make up for a plain value of this one.
            if (
                choice not in plainest
                and variable.role is not Role.SHAPE
                and landscape.effort.spent < _NUMBERS * 0.7
            ):
                for value in [v for v in (*plainest[1:2], *near[:2]) if v in options and v != choice][:2]:
                    climb = Climb(landscape, random, None, pins | {n: float(value)}, frozen).run(
                        point, 14, 48, 2 * enough
                    )
                    if climb.score >= enough:
                        choice, point = value, climb.point
                        break
            if choice is not None:
                pinned[n] = choice
    return point, pinned
