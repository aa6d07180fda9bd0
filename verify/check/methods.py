"""The methods that a claim goes through. Each is a task: a pure function from plain data to plain data."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from gmpy2 import mpq

from verify.effort import Effort
from verify.engines.choose import Engines
from verify.errors import InputError, Undecided
from verify.instance.evidence import Evidence, certify, evidence
from verify.instance.judge import Judgement, cannot_hold, judge
from verify.language import text
from verify.language.load import loads
from verify.language.statement import Statement
from verify.options import Options
from verify.results import CertifiedCase, Result, SideFact
lazy from verify import worstcase
lazy from verify.check.spotcheck import broken_hypothesis
lazy from verify.engines.simulator import Simulator
lazy from verify.kernel.certificate import replay
lazy from verify.kernel.rates import at_one_point, is_rate
lazy from verify.recheck.opinion import recheck
lazy from verify.search.corners import corners
lazy from verify.tactics.decide import decide
lazy from verify.tactics.definedness import side_conditions
lazy from verify.tactics.runs.derive import derive

# The work allowed for judging one small instance.
_SMALL = 250_000
_CANDIDATE = 5_000_000
_COMPLETIONS = 12
_MOST_DIGITS = 5_000


def result(statement: Statement, verdict: str, reason: str, **details: object) -> Result:
    (claim,) = statement.claims
    return Result(statement.name, claim, verdict, reason, **details)  # type: ignore[arg-type]


def as_instance(statement: Statement, options: Options, effort: Effort) -> tuple[Evidence, bool]:
    """The statement judged as it stands, and whether that met something that is not fixed."""
    engines = Engines(None if options.exact else options.digits, options.jobs, options.max_paths)
    judgement = judge(statement, effort, engines)
    if judgement.obstacle:
        effort.note(judgement.obstacle)
    return replace(evidence(judgement), source=text.statement(statement)), judgement.unfixed is not None


def by_conflict(absurd: Statement, effort: Effort) -> Result:
    return by_proof(absurd, 0, effort, absurd=True)


def by_proof(statement: Statement, seed: int, effort: Effort, *, absurd: bool = False) -> Result:
    """The tactics only propose. The verdict is the kernel's on a certificate, or the judge's on a witness."""
    finding = decide(statement, effort, partial(_completed, effort=effort), seed, absurd=absurd)
    found = result(statement, "open", finding.reason, method=finding.method or None)
    if finding.certificate:
        established = replay(finding.certificate)
        reason = cannot_hold(established.used) if established.verdict == "vacuous" else finding.reason
        curve = (
            Evidence(text.statement(finding.witness), established.verdict, reason)
            if finding.witness
            else None
        )
        constant = None if finding.constant is None else str(finding.constant)
        details: dict[str, Any] = {
            "used": established.used,
            "certificate": finding.certificate,
            "constant": constant,
        }
        return replace(found, verdict=established.verdict, reason=reason, evidence=curve, **details)
    if finding.witness is None:
        return found
    (claim,) = finding.witness.claims.values()
    evidence = certify(finding.witness.claiming(at_one_point(claim.tree)), effort.allowance(4 * _CANDIDATE))
    if evidence.verdict != finding.verdict:
        return result(statement, "open", f"a witness did not replay: {evidence.reason}")
    if is_rate(claim.tree):
        evidence = Evidence(text.statement(finding.witness), evidence.verdict, finding.reason)
    return replace(found, verdict=evidence.verdict, reason=evidence.reason, evidence=evidence)


def rate_refuted(statement: Statement, found: Evidence) -> Result:
    """`found` breaks what a rate says of one point. The witness gets the claim as it was written."""
    reason = "every hypothesis holds at an instance where the claim fails whatever the constant of its rate"
    source = text.statement(replace(loads(found.source), claims=statement.claims))
    witness = Evidence(source, "refuted", reason, values=found.values, is_admissible=True)
    return result(statement, "refuted", reason, evidence=witness, method="exact evaluation")


def rate_at_an_instance(statement: Statement, effort: Effort) -> Result | None:
    (claim,) = statement.claims.values()
    found = certify(statement.claiming(at_one_point(claim.tree)), effort)
    return rate_refuted(statement, found) if found.verdict == "refuted" else None


def by_derivation(
    statement: Statement, lemmas: Mapping[str, tuple[Statement, str | None]], is_shown: bool, effort: Effort
) -> Result:
    """A proof about a run, or one that cites other claims. Each lemma comes with its certificate, if it is proved.

    A claim that is not shown is only cited, and its steps are replayed with the proof that cites it.
    """
    found = derive(statement, lemmas, effort)
    if found.certificate is None:
        return result(
            statement, "open", found.reason, follows_from=found.uses, gap=found.reason, leads=found.leads
        )
    details = {"method": found.method, "uses": found.uses, "certificate": found.certificate}
    if not is_shown:
        return result(statement, "proved", found.reason, **details)
    try:
        established = replay(found.certificate)
    except InputError as error:
        # A lemma was proved about its own run, whose draws may come in another order.
        gap = f"the kernel refused a step: {error.cause}"
        return result(statement, "open", gap, gap=gap)
    return result(statement, established.verdict, found.reason, used=established.used, **details)


def _completed(candidate: Statement, effort: Effort) -> tuple[Statement, Judgement]:
    """`candidate` with its remaining symbols filled in, so as to break the claim if a few tries can."""
    best = candidate, judge(candidate, effort.allowance(_CANDIDATE))
    if best[1].verdict == "vacuous" or not (best[1].unfixed or candidate.unset):
        return best
    rank = {"refuted": 3, "undefined": 2, "proved": 1}
    tried = []
    with suppress(Undecided):
        for corner in islice(
            corners(candidate, effort.allowance(_SMALL), "completion", each=3), _COMPLETIONS
        ):
            tried.append((corner.instance, judge(corner.instance, effort.allowance(_CANDIDATE // 10))))
            if tried[-1][1].verdict == "refuted" or (
                tried[-1][1].verdict != "vacuous" and best[1].verdict != "open"
            ):
                break
    return max(tried, key=lambda pair: rank.get(pair[1].verdict, 0), default=best)


def side_facts(statement: Statement, effort: Effort) -> tuple[tuple[SideFact, ...], Evidence | None]:
    """The conditions under which the claim is defined, and a point where one of them fails."""
    facts, undefined = [], None
    for fact in side_conditions(statement, effort):
        verdict = fact.verdict
        for candidate in fact.candidates if undefined is None else ():
            instance, judgement = _completed(candidate, effort)
            if judgement.verdict in ("undefined", "refuted"):
                undefined = certify(instance, effort.allowance(_CANDIDATE))
                break
        facts.append(SideFact(fact.condition, verdict, fact.method, tuple(fact.used)))
    return tuple(facts), undefined


def warnings(statement: Statement, effort: Effort) -> tuple[str, ...]:
    from verify.tactics.warnings import warnings

    return tuple(warnings(statement, effort))


def worst_case(statement: Statement, effort: Effort) -> Result | None:
    """The claim over all functions and dimensions, if its constants are fixed and its run is linear."""
    case = worstcase.analyse(statement, effort)
    instance = case.witness if case.verdict == "refuted" else case.extremal
    found = None if instance is None else certify(instance, effort.allowance(_CANDIDATE))
    if case.verdict == "refuted" and not (found and found.verdict == "refuted"):
        return None
    details: dict[str, Any] = {
        "method": "performance estimation",
        "worst": case.worst,
        "certificate": case.certificate,
    }
    details |= {"ceiling": case.upper, "shortfall": case.shortfall}
    if found and case.verdict == "refuted":
        if case.upper is not None and case.upper <= 1:
            # It fails where RHS is not positive, and a bound on the ratio would read as safety.
            details = {"method": details["method"]}
        return result(statement, "refuted", found.reason, evidence=found, **details)
    best = found if found and found.verdict == "proved" else None
    return result(statement, case.verdict, case.reason, best=best, **details)


def worst_case_or_why(statement: Statement, effort: Effort) -> Result | None:
    """Only a statement whose sizes are fixed is told why it was declined."""
    try:
        return worst_case(statement, effort)
    except Undecided as error:
        if any(statement.symbols[name].sort == "integer" for name in statement.unset):
            raise
        effort.note(error)
        return result(statement, "open", str(error), shortfall=f"it was declined: {error}")


def small_worst_case(statement: Statement, effort: Effort) -> Result | None:
    """It is tried only in case it is small, so one that is not has not been cut short."""
    with suppress(Undecided):
        return worst_case(statement, effort)
    return None


def certified_case(statement: Statement, constants: Statement, found: Result) -> CertifiedCase:
    added = [rule for name, rules in constants.rules.items() if name not in statement.rules for rule in rules]
    return CertifiedCase(
        {text.formula(rule.head): text.formula(rule.body) for rule in added}, found.verdict, found.worst
    )


def rechecked(statement: Statement, certificate: str, effort: Effort) -> tuple[bool, str | None]:
    """Whether sympy confirms the proof, and on what it disagrees with the kernel, if on anything."""
    answer, reason = recheck(certificate, statement, effort)
    dispute = f"the kernel accepts a proof that sympy does not: {reason}" if answer == "disagrees" else None
    return answer == "confirmed", dispute


def simulated(witness: Evidence, effort: Effort) -> tuple[bool, str | None]:
    """Whether the mpmath simulator breaks the claim too, and on what it clearly disagrees, if on anything."""
    try:
        statement = loads(witness.source)
    except InputError:
        return False, None
    breaks = _simulator_breaks(statement, witness, effort)
    if breaks is False:
        return (
            False,
            "certified arithmetic breaks the claim at an instance where the mpmath simulator does not",
        )
    if broken := broken_hypothesis(statement, effort):
        return (
            False,
            f"certified arithmetic admits a witness at which the mpmath simulator finds {broken} false",
        )
    return bool(breaks), None


def _simulator_breaks(statement: Statement, witness: Evidence, effort: Effort) -> bool | None:
    """None if it cannot reach the witness, or cannot tell."""
    with suppress(Undecided, InputError, ArithmeticError, RecursionError):
        (claim,) = statement.claims.values()
        # It takes a tiny probability or gap for 0, so it is asked again with more digits before it is believed.
        if any(not Simulator(statement, digits, effort).value(claim.tree) for digits in (50, _MOST_DIGITS)):
            return True
        # It reads sides within 1e-60 of each other as equal, so only a clear gap is a disagreement.
        if witness.lhs and witness.rhs:
            gap = abs(mpq(witness.lhs[0]) - mpq(witness.rhs[0]))
            return False if gap > mpq(1, 10**30) * (1 + abs(mpq(witness.lhs[0]))) else None
    return None
