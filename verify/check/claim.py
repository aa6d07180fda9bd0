"""The plan for one claim: judge it if it is an instance, else try to prove it, then try to break it."""

from dataclasses import replace
from typing import Any

from verify import limits
from verify.check import hypotheses, methods
from verify.check.chain import Chain
from verify.check.tasks import Plan, Task
from verify.graph.numbers import UNRESOLVED
from verify.instance.evidence import Evidence
from verify.language.statement import Statement
from verify.language.tree import CHOICES, walk
from verify.options import Options
from verify.results import Result
lazy from verify.check.growth import trend
lazy from verify.check.hunt import Hunt

_INSTANCE_WORK = 60_000_000
_WORST_CASE_WORK = 60_000_000
_SIMULATOR_WORK = 1_000_000
_RECHECK_WORK = 3_000_000
# Of the search, before a proof that would take long to fail.
_EARLY_SHARE = 0.1
_CUT_SHORT = "no method ran to its end"
_NO_INSTANCE = "but no instance that meets the hypotheses was found, so they may contradict each other"


def decide(
    statement: Statement, options: Options, *, thorough: bool = True, chain: Chain | None = None
) -> Plan[Result]:
    """`statement` is focused on one claim. If not `thorough`, only the verdict is wanted, and no tables.

    `chain` has the other claims, which a proof may cite.
    """
    options = replace(options, effort=options.effort * statement.effort)
    chain = chain or Chain(statement, options)
    result = _with_best((yield from _decide(statement, options, thorough, chain)))
    instances = filter(None, (result.evidence, result.best))
    if result.verdict == "refuted" or result.corners or any(found.is_admissible for found in instances):
        result = replace(
            result, satisfiable=True, example=result.best if result.verdict == "proved" else None
        )
    if not result.satisfiable and result.verdict in ("proved", "open"):
        result = yield from hypotheses.examine(statement, options, result)
    if result.verdict == "open" and thorough and statement.free_symbols:
        result = yield from chain.explained(result)
    if result.verdict in ("proved", "vacuous") and result.certificate and not _is_about_a_run(result):
        result = yield from _recheck(statement, options, result)
    if not result.satisfiable and result.verdict == "proved":
        result = replace(result, reason=f"{result.reason}; {_NO_INSTANCE}")
    if result.verdict != "refuted" or result.evidence is None:
        return result
    task = Task(
        methods.simulated, (result.evidence,), _SIMULATOR_WORK, "confirming the witness", 0.99, local=True
    )
    (opinion,) = yield [task]
    confirmed, dispute = opinion or (False, None)
    if dispute:
        return replace(result, verdict="open", reason=dispute, evidence=None, best=result.evidence)
    return replace(result, confirmed=confirmed)


def _with_best(result: Result) -> Result:
    """The lower end of the worst case is the highest ratio that any method has certified."""
    instances = [found for found in (result.evidence, result.best) if found and found.is_admissible]
    ratios = [found.least_ratio for found in instances if found.least_ratio is not None]
    if result.ceiling is None or not ratios:
        return result
    lower = max([*ratios, *(result.worst or ())[:1]])
    is_short = result.verdict != "proved" or result.ceiling - lower > limits.GAP * abs(result.ceiling)
    return replace(result, worst=(lower, result.ceiling), shortfall=result.shortfall if is_short else None)


def _is_about_a_run(result: Result) -> bool:
    """sympy cannot follow such a proof, and takes long to import."""
    return '{"run":true}' in (result.certificate or "")


def _recheck(statement: Statement, options: Options, result: Result) -> Plan[Result]:
    arguments, work = (statement, result.certificate), options.work(_RECHECK_WORK)
    (opinion,) = yield [
        Task(methods.rechecked, arguments, work, "confirming the proof", 0.99, local=True, optional=True)
    ]
    confirmed, dispute = opinion or (False, None)
    if dispute:
        return replace(
            result, verdict="open", reason=dispute, certificate=None, used=(), uses=(), constant=None
        )
    return replace(result, confirmed=confirmed)


def _decide(statement: Statement, options: Options, thorough: bool, chain: Chain) -> Plan[Result]:
    (claim,) = statement.claims.values()
    free, work = bool(statement.free_symbols), options.work(_INSTANCE_WORK)
    (judged,) = yield [
        Task(
            methods.as_instance,
            (statement, options),
            work,
            "evaluating",
            share=0.5 if free else 1,
            local=True,
        )
    ]
    direct = _from_instance(statement, judged[0]) if judged else methods.result(statement, "open", _CUT_SHORT)
    is_rate = any(part.op in ("O", "Otilde") for part in walk(claim.tree))
    free = free or bool(judged and judged[1])
    if direct.verdict == "proved" and free:
        if (worst := (yield from _worst_case(statement, options))) and worst.verdict == "proved":
            return worst
        # Evaluation leaves nothing to replay.
        proof = yield from chain.alone(claim.name)
        if proof and proof.verdict == "proved":
            return replace(direct, certificate=proof.certificate)
    if direct.verdict in ("proved", "vacuous") or not (free or direct.verdict == "open"):
        return direct
    if not free and not statement.choice and statement.has_choices:
        for choice in CHOICES:
            arguments = replace(statement, choice=choice), options
            (other,) = yield [Task(methods.as_instance, arguments, work, "evaluating", share=0.5, local=True)]
            if other and other[0].verdict in ("refuted", "undefined"):
                return _from_instance(statement, replace(other[0], values=(f"choose {choice}",)))
        if UNRESOLVED.cause in direct.reason:
            hint = "if several points qualify there, a `choose` line picks one"
            direct = replace(direct, reason=f"{direct.reason}; {hint}")
    if not free and statement.is_random(claim.tree) and not is_rate:
        return direct

    hunt = None
    if free and not is_rate and chain.is_long(claim.name):
        hunt = Hunt(statement, options)
        yield from hunt.search(1 if statement.expected.get(claim.name) == "refuted" else _EARLY_SHARE)
    if hunt and hunt.is_refuted:
        proof = methods.result(statement, "open", "")
    else:
        proof = yield from _prove(statement, options, chain)
    if is_rate and proof.verdict == "open" and (statement.timeline.loops or statement.draws):
        return (yield from _rate_of_a_run(statement, options, proof))
    if proof.verdict in ("proved", "refuted", "vacuous") or is_rate:
        return proof
    if not free:
        return direct
    result = yield from (hunt or Hunt(statement, options)).verdict(proof, thorough)
    return direct if result.verdict == "open" and direct.verdict != "open" else result


def _rate_of_a_run(statement: Statement, options: Options, proof: Result) -> Plan[Result]:
    if statement.free_symbols:
        return (yield from trend(statement, options, proof))
    (found,) = yield [
        Task(methods.rate_at_an_instance, (statement,), options.work(_INSTANCE_WORK), "evaluating")
    ]
    return found or proof


def _worst_case(statement: Statement, options: Options) -> Plan[Result | None]:
    if not statement.has_worst_case:
        return None
    work = options.work(_WORST_CASE_WORK)
    (worst,) = yield [
        Task(methods.worst_case_or_why, (statement,), work, "finding the worst case", 0.01, 0.6)
    ]
    if worst and worst.verdict == "proved" and worst.ceiling is not None and worst.shortfall:
        # The search has families that are not fitted to a solution.
        return replace(worst, best=(yield from Hunt(statement, options).steepest(worst.best)))
    return worst


def _prove(statement: Statement, options: Options, chain: Chain) -> Plan[Result]:
    """By the worst case over all functions where that applies, and else by the prover."""
    worst = yield from _worst_case(statement, options)
    if worst and worst.verdict != "open":
        return worst
    proof = yield from chain.proof(*statement.claims)
    proof = proof or methods.result(statement, "open", _CUT_SHORT)
    if not worst:
        return proof
    details: dict[str, Any] = {
        "worst": worst.worst,
        "ceiling": worst.ceiling,
        "shortfall": worst.shortfall,
        "best": worst.best,
    }
    return replace(proof, certificate=proof.certificate or worst.certificate, **details)


def _from_instance(statement: Statement, found: Evidence) -> Result:
    method = " and ".join(found.engines) or "exact evaluation"
    used = (found.hypothesis,) if found.hypothesis else ()
    kept = None if found.verdict in ("open", "vacuous") else found
    details = {"method": method, "used": used, "evidence": kept, "satisfiable": found.is_admissible or None}
    return methods.result(statement, found.verdict, found.reason, **details)
