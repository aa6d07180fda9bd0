"""Judging corner cases, in parts that can run side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from verify.effort import Effort, OutOfTime
from verify.errors import Undecided
from verify.instance.evidence import Evidence, certify
from verify.instance.judge import Judgement, judge
from verify.language import text
from verify.language.statement import Statement
from verify.results import CornerCase
from verify.search.corners import Corner, corners
from verify.search.explore import Lead
from verify.search.structure import StructureChoices

PARTS = 2
# The work allowed for judging one corner, and what writing it out costs.
_JUDGING = 400_000
_WRITING = 4_000
# How many corners may fail to be judged before the first succeeds.
_HOPELESS = 12


@dataclass
class Survey:
    """What the corner cases show."""

    # The admissible ones, by their text.
    cases: dict[str, CornerCase] = field(default_factory=dict)
    refuted: Evidence | None = None
    undefined: Evidence | None = None
    best: Evidence | None = None
    # The corner to shrink, if one refutes the claim, or else to climb from.
    lead: Lead | None = None
    # For each choice of sizes but d: the highest ratio, and the statement at that corner's constants.
    constants: dict[tuple[int, ...], tuple[float, Statement]] = field(default_factory=dict)
    # Why corners could not be judged.
    obstacles: Counter[str] = field(default_factory=Counter)

    def note_constants(self, sizes: tuple[int, ...], ratio: float, statement: Statement) -> None:
        if ratio > self.constants.get(sizes, (0.0,))[0]:
            self.constants[sizes] = ratio, statement


def survey(statement: Statement, wanted: int, seed: int, first: int, effort: Effort) -> Survey:
    """Go on until `wanted` corners were admissible, one refutes the claim, or the effort is spent.

    It takes every other structure, from number `first` on.
    """
    found, choices, seen = Survey(), StructureChoices(statement), set()
    highest, best = -float("inf"), None
    try:
        for corner in corners(statement, effort, str(seed), slice(first, None, PARTS)):
            if (source := text.statement(corner.instance)) in seen:
                continue
            seen.add(source)
            own = effort.allowance(_JUDGING)
            judgement = judge(corner.instance, own)
            _record(found, source, corner, judgement, choices, effort)
            higher = (
                judgement.verdict == "proved" and judgement.ratio is not None and judgement.ratio > highest
            )
            if found.refuted or higher:
                highest, best = judgement.ratio or 0.0, corner.instance
                found.lead = Lead(corner.structure, corner.point, sizes=corner.sizes)
            if (
                found.refuted
                or len(found.cases) >= wanted
                or (found.obstacles.total() >= _HOPELESS and not found.cases)
            ):
                break
            effort.spend(min(own.spent, _JUDGING) + _WRITING)
    except Undecided as error:
        found.obstacles[str(error)] += 1
    except OutOfTime:
        found.obstacles["the budget ran out"] += 1
    if best and not found.refuted:
        found.best = certify(best, Effort(2 * _JUDGING))
    return found


def _record(
    found: Survey,
    source: str,
    corner: Corner,
    judgement: Judgement,
    choices: StructureChoices,
    effort: Effort,
) -> None:
    verdict = judgement.verdict
    if verdict == "open":
        found.obstacles[judgement.reason] += 1
    elif judgement.hypothesis is None:
        family = corner.family if len(choices.families) > 1 else None
        noise = corner.noise if len(choices.noises) > 1 else None
        found.cases[source] = CornerCase(
            corner.sizes, family, noise, corner.features, verdict, judgement.ratio
        )
    if verdict in ("refuted", "undefined") and getattr(found, verdict) is None:
        replayed = certify(corner.instance, effort.allowance(2 * _JUDGING))
        setattr(found, verdict, replayed if replayed.verdict == verdict else None)
    if verdict == "proved" and judgement.ratio:
        sizes = tuple(size for name, size in corner.sizes.items() if name != "d")
        found.note_constants(sizes, judgement.ratio, corner.constants)


def merged(parts: Sequence[Survey]) -> Survey:
    """The parts as one, with the shortest witnesses and the highest ratio among them."""
    whole = Survey()
    for part in parts:
        whole.cases |= part.cases
        whole.obstacles += part.obstacles
        for sizes, (ratio, statement) in part.constants.items():
            whole.note_constants(sizes, ratio, statement)
    whole.undefined = min(filter(None, (part.undefined for part in parts)), key=_length, default=None)
    refuting = {_length(part.refuted): part for part in parts if part.refuted}
    bounding = {part.best.ratio or 0.0: part for part in parts if part.best}
    if leading := refuting[min(refuting)] if refuting else bounding.get(max(bounding, default=0.0)):
        whole.refuted, whole.best, whole.lead = leading.refuted, leading.best, leading.lead
    return whole


def _length(evidence: Evidence) -> int:
    return len(evidence.source)
