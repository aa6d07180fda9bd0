"""The worst case over all functions at a lead's constants, from the least sizes on for as long as it rises."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from verify.check.methods import worst_case
from verify.effort import Effort
from verify.engines.values import Undefined
from verify.errors import Undecided
from verify.graph.floats import Floats
from verify.language.statement import Statement
from verify.results import Result
from verify.search.admissible import admissible
from verify.search.corners import corner_at
from verify.search.explore import Lead
from verify.search.structure import StructureChoices

_LONGEST = 32
_RISE = 1.01


@np.errstate(all="ignore")
def continued(statement: Statement, lead: Lead, effort: Effort) -> tuple[Statement, Result] | None:
    """The constants and the result with the highest ratio. The horizon doubles, and the other sizes stay small."""
    choices = StructureChoices(statement)
    offsets = tuple((name, min(offset, 1)) for name, offset in lead.structure.offsets)
    structure, last = replace(lead.structure, offsets=offsets, is_sampled=False), None
    with suppress(Undecided, Undefined):
        while True:
            landscape = admissible(statement, structure, effort, Floats)
            at = corner_at(
                statement, landscape, choices, np.nan_to_num(lead.coordinates(landscape))
            ).constants
            found = worst_case(at, effort)
            if found and found.verdict == "refuted":
                return at, found
            if (
                not found
                or found.ceiling is None
                or (last and found.ceiling < _RISE * (last[1].ceiling or 0))
            ):
                break
            last = at, found
            if not choices.horizons or landscape.sizes[choices.horizons[0]] >= _LONGEST:
                break
            structure = landscape.structure.grown(((choices.horizons[0], 2),))
    return last
