"""The plan for a claim that was not proved: corner cases, certified worst cases, then the search."""

from dataclasses import replace
from math import prod

from verify.check import methods
from verify.check.campaign import Campaign
from verify.check.survey import PARTS, Survey, merged
from verify.check.survey import survey as corner_survey
from verify.check.workers import Plan, Task
from verify.instance.evidence import Evidence
from verify.language.statement import Statement
from verify.options import Options
from verify.results import CertifiedCase, Result
from verify.search.shrink import witness

# How many admissible corner cases are wanted of a claim about a run, and of any other.
_RUN_CORNERS = 230
_FACT_CORNERS = 48
_WORK_PER_CORNER = 50_000
_SIDE_WORK = 5_000_000
_SMALL_CASE_WORK = 1_000_000
_SMALL_CASES = 4
# The score that a corner which breaks the claim is taken to have.
_CLEARLY = 0.1


def hunt(statement: Statement, options: Options, proof: Result, thorough: bool) -> Plan[Result]:
    """`proof` is what the attempts at a proof came to."""
    campaign = Campaign.of(statement, options)
    wanted = _RUN_CORNERS if campaign.choices.horizons and thorough else _FACT_CORNERS
    wanted = max(int(wanted * min(options.effort, 1)), 12)
    each = wanted // PARTS
    tasks = [
        Task(
            corner_survey,
            (statement, each, options.seed, part),
            each * _WORK_PER_CORNER,
            "corner cases",
            0.1,
            0.3,
        )
        for part in range(PARTS)
    ]
    done = yield tasks + [Task(methods.side_facts, (statement,), _SIDE_WORK, share=0.3)] * thorough
    survey = merged([part for part in done[:PARTS] if part])
    facts, undefined = done[-1] if thorough and done[-1] else ((), None)
    result = replace(proof, method=None, used=(), evidence=None)
    result = replace(result, side_facts=facts, corners=tuple(survey.cases.values()))

    if survey.refuted and survey.lead:
        (shrunk,) = yield [
            Task(witness, (statement, replace(survey.lead, score=_CLEARLY)), 0, "shrinking a witness", 0.9)
        ]
        shorter = shrunk and shrunk.verdict == "refuted" and len(shrunk.source) < len(survey.refuted.source)
        return _witnessed(result, shrunk if shorter else survey.refuted, "corner case")
    if undefined and undefined.verdict == "refuted":
        return _witnessed(result, undefined, "corner case")

    found = yield from campaign.refute([survey.lead] if survey.lead else [])
    result = replace(result, search=campaign.summary())
    if found and found.verdict == "refuted":
        return _witnessed(result, found, "search")

    cases, instances = yield from _small_worst_cases(statement, survey if thorough else Survey())
    result = replace(result, certified=cases)
    if refuting := next((instance for instance in instances if instance.verdict == "refuted"), None):
        return _witnessed(result, refuting, "performance estimation")
    seen = [instance for instance in (found, survey.best, result.best, *instances) if instance]
    result = replace(result, best=max(seen, key=lambda instance: instance.ratio or 0, default=None))
    for point in (proof.evidence, survey.undefined, undefined):
        if point and point.verdict == "undefined":
            return _witnessed(result, point, "corner case" if point is survey.undefined else "side facts")
    return replace(result, verdict="open", reason=_what_was_tried(result, proof, survey))


def _witnessed(result: Result, found: Evidence, method: str) -> Result:
    return replace(result, verdict=found.verdict, reason=found.reason, evidence=found, method=method)


def _small_worst_cases(
    statement: Statement, survey: Survey
) -> Plan[tuple[tuple[CertifiedCase, ...], list[Evidence]]]:
    """Over all functions and dimensions, at the constants of a few small corners."""
    if not any(
        symbol.sort == "function" and name not in statement.rules
        for name, symbol in statement.symbols.items()
    ):
        return (), []
    small = sorted(
        (sizes for sizes in survey.constants if prod(sizes) <= 8), key=lambda sizes: (prod(sizes), sizes)
    )
    # The smallest, and the largest that stay quick.
    chosen = [survey.constants[sizes][1] for sizes in dict.fromkeys(small[:1] + small[1 - _SMALL_CASES :])]
    tasks = [
        Task(methods.worst_case, (at,), _SMALL_CASE_WORK, "worst cases at small sizes", 0.99) for at in chosen
    ]
    pairs = [(at, found) for at, found in zip(chosen, (yield tasks) if tasks else (), strict=True) if found]
    cases = tuple(methods.certified_case(statement, at, found) for at, found in pairs)
    return cases, [instance for _, found in pairs if (instance := found.evidence or found.best)]


def _what_was_tried(result: Result, proof: Result, survey: Survey) -> str:
    tried = [f"{len(result.corners)} admissible corner cases"] if result.corners else []
    if result.search:
        sizes = ", ".join(f"{name} ≤ {high}" for name, (_, high) in result.search.sizes.items())
        tried.append(f"a search of {result.search.structures} structures" + (f" ({sizes})" if sizes else ""))
    if not result.corners and not result.best:
        obstacle = max(survey.obstacles, key=survey.obstacles.__getitem__, default=proof.reason)
        return f"not proved, and no admissible instance could be checked: {obstacle}"
    reason = f"not proved, and not refuted by {' or '.join(tried)}"
    ratio = result.ratio
    if ratio is None or ratio <= 0:
        return reason
    reason += f"; the highest LHS/RHS is {ratio:.4g}"
    return reason + (
        f", so a bound {1 / ratio:.3g} times smaller would have passed too" if ratio < 0.99 else ""
    )
