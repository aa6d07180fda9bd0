"""The plan for a claim that was not proved: corner cases, the search, then certified worst cases."""

from dataclasses import replace
from math import prod

from verify.check import methods
from verify.check.campaign import ABOUT, Campaign
from verify.check.continued import continued
from verify.check.survey import PARTS, Survey, merged
from verify.check.survey import survey as corner_survey
from verify.check.tasks import Plan, Task
from verify.instance.evidence import Evidence
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.tree import number
from verify.options import Options
from verify.results import CertifiedCase, Result
from verify.search.explore import Lead
from verify.search.shrink import witness

# How many admissible corner cases are wanted of a claim about a run, before the search and after it.
_FIRST_CORNERS = 72
_LATER_CORNERS = 156
_FIRST_STRUCTURES = 12
# And of any other claim.
_FACT_CORNERS = 48
_FEWEST_CORNERS = 24
_WORK_PER_CORNER = 50_000
_SIDE_WORK = 5_000_000
_SMALL_CASE_WORK = 1_000_000
_SMALL_CASES = 4
_CONTINUED_WORK = 4_000_000
# The score that a corner which breaks the claim is taken to have.
_CLEARLY = 0.1
_LEAD_SHARE = 0.1


class Hunt:
    """It may start before the attempts at a proof, and go on after them."""

    def __init__(self, statement: Statement, options: Options) -> None:
        self.statement, self.options = statement, options
        self.campaign = Campaign.of(statement, options)
        self._survey: Survey | None = None
        self._found: Evidence | None = None

    @property
    def is_refuted(self) -> bool:
        return bool(self._survey and self._survey.refuted) or bool(
            self._found and self._found.verdict == "refuted"
        )

    def search(self, share: float) -> Plan[Survey]:
        """With a share of the search's work. The plainest corners come first, and the rest wait for its end."""
        options, campaign, starts = self.options, self.campaign, []
        if self._survey is None:
            wanted = (_FIRST_CORNERS if campaign.choices.horizons else _FACT_CORNERS) * min(options.effort, 1)
            parts = yield _surveys(self.statement, options, max(int(wanted), _FEWEST_CORNERS), 0, 0.1)
            self._survey = merged([part for part in parts if part])
            starts = [self._survey.lead] if self._survey.lead else []
        if not self.is_refuted:
            self._found = (yield from campaign.refute(starts, int(campaign.work * share))) or self._found
        return self._survey

    def steepest(self, known: Evidence | None) -> Plan[Evidence | None]:
        """For a claim that holds: the instance with the highest ratio, after a short search."""
        found = yield from self.campaign.refute(work=int(self.campaign.work * _LEAD_SHARE))
        return _highest([known, found if found and found.verdict == "proved" else None])

    def verdict(self, proof: Result, thorough: bool) -> Plan[Result]:
        """`proof` is what the attempts at a proof came to."""
        survey = yield from self.search(1)
        result = replace(proof, method=None, used=(), evidence=None, follows_from=())
        if not survey.refuted:
            result = replace(result, search=self.campaign.summary(), corners=tuple(survey.cases.values()))
            if self._found and self.is_refuted:
                return _witnessed(result, self._found, "search")
            tightest = _tightest(self._found, [survey.best, result.best])
            result = replace(result, best=tightest)
            if found := (yield from _where_the_proof_failed(self.statement, self.options, proof)):
                return _witnessed(result, found, "search at the constants where the proof failed")
        return (yield from self._after_the_search(proof, result, survey, thorough))

    def _after_the_search(
        self, proof: Result, result: Result, survey: Survey, thorough: bool
    ) -> Plan[Result]:
        """The other corners, the side facts and the worst cases at small sizes."""
        statement, options = self.statement, self.options
        undefined = None
        if thorough and not survey.refuted:
            rest = _surveys(
                statement, options, int(_LATER_CORNERS * min(options.effort, 1)), _FIRST_STRUCTURES, 0.95
            ) * bool(self.campaign.choices.horizons)
            sides, *parts = yield [
                Task(methods.side_facts, (statement,), _SIDE_WORK, "side facts", 0.95, 0.5),
                *rest,
            ]
            survey = merged([survey, *filter(None, parts)])
            facts, undefined = sides or ((), None)
            result = replace(result, side_facts=facts)
        result = replace(result, corners=tuple(survey.cases.values()))
        if survey.refuted and survey.lead:
            lead = replace(survey.lead, score=_CLEARLY)
            (shrunk,) = yield [Task(witness, (statement, lead), 0, "shrinking a witness", 0.97)]
            shorter = (
                shrunk and shrunk.verdict == "refuted" and len(shrunk.source) < len(survey.refuted.source)
            )
            return _witnessed(result, shrunk if shorter else survey.refuted, "corner case")

        leads = [*self.campaign.leads[:1], *filter(None, [survey.lead])] if thorough else []
        cases, instances = yield from _small_worst_cases(
            statement, options, survey if thorough else Survey(), leads
        )
        result = replace(result, certified=cases)
        candidates = [
            *((instance, "performance estimation") for instance in instances),
            (proof.evidence, "side facts"),
            (survey.undefined, "corner case"),
            (undefined, "side facts"),
        ]
        for verdict in ("refuted", "undefined"):
            for instance, method in candidates:
                if instance and instance.verdict == verdict:
                    return _witnessed(result, instance, method)
        result = replace(result, best=_tightest(result.best, [survey.best, *instances]))
        return replace(result, verdict="open", reason=_what_was_tried(result, proof, survey))


def _where_the_proof_failed(statement: Statement, options: Options, proof: Result) -> Plan[Evidence | None]:
    """A witness at constants for which a step has no certificate."""
    for lead in proof.leads[:1]:
        rules = [Rule(name, (), number(value)) for name, value in lead.items() if name not in statement.rules]
        campaign = Campaign(statement.fixed(rules), options)
        found = yield from campaign.refute(work=int(campaign.work * _LEAD_SHARE))
        if found and found.verdict == "refuted":
            return found
    return None


def _surveys(statement: Statement, options: Options, wanted: int, skipped: int, done: float) -> list[Task]:
    each = max(wanted // PARTS, 1)
    return [
        Task(
            corner_survey,
            (statement, each, options.seed, skipped + part),
            each * _WORK_PER_CORNER,
            "corner cases",
            done,
            0.3,
        )
        for part in range(PARTS)
    ]


def _highest(instances: list[Evidence | None]) -> Evidence | None:
    return max(filter(None, instances), key=lambda instance: instance.ratio or 0, default=None)


def _tightest(searched: Evidence | None, others: list[Evidence | None]) -> Evidence | None:
    """The search's instance wins a near tie, since a corner is degenerate by design."""
    best = _highest([searched, *others])
    return searched if searched and best and (searched.ratio or 0) >= ABOUT * (best.ratio or 0) else best


def _witnessed(result: Result, found: Evidence, method: str) -> Result:
    return replace(
        result, verdict=found.verdict, reason=found.reason, evidence=found, method=method, gap=None
    )


def _small_worst_cases(
    statement: Statement, options: Options, survey: Survey, leads: list[Lead]
) -> Plan[tuple[tuple[CertifiedCase, ...], list[Evidence]]]:
    """Over all functions and dimensions, at the constants of a few small corners, and from the leads onwards."""
    if not statement.has_worst_case:
        return (), []
    small = sorted(
        (sizes for sizes in survey.constants if prod(sizes) <= 8), key=lambda sizes: (prod(sizes), sizes)
    )
    # The smallest, and the largest that stay quick.
    chosen = [survey.constants[sizes][1] for sizes in dict.fromkeys(small[:1] + small[1 - _SMALL_CASES :])]
    tasks = [
        Task(methods.small_worst_case, (at,), _SMALL_CASE_WORK, "worst cases at small sizes", 0.99)
        for at in chosen
    ]
    work = int(_CONTINUED_WORK * min(options.effort, 1))
    tasks += [
        Task(continued, (statement, lead), work, "worst cases at growing sizes", 0.99, optional=True)
        for lead in leads
    ]
    outcomes = (yield tasks) if tasks else []
    pairs = [(at, found) for at, found in zip(chosen, outcomes, strict=False) if found]
    pairs += [last for last in outcomes[len(chosen) :] if last and last[0] not in chosen]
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
    return f"{reason}; the highest LHS/RHS found is {ratio:.4g}"
