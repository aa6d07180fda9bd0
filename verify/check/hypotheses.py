"""Whether the hypotheses can all hold: an instance that meets them, or a proof that none does.

Both come from the methods that serve any claim, set on the claim `1 <= 0`. What refutes it meets the hypotheses,
and what proves it shows them contradictory.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from verify.check import methods
from verify.check.tasks import Plan, Task
from verify.effort import Effort
from verify.errors import Undecided
from verify.instance.evidence import Evidence, certify
from verify.instance.judge import cannot_hold
from verify.language.load import loads
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind, conjuncts, number
from verify.options import Options
from verify.results import Result
lazy from verify.check.campaign import Campaign
lazy from verify.search.corners import corners

_FALSE = Expr("le", (number(1), number(0)), kind=Kind.TRUTH)
_OPPOSITES = {"le": ["gt"], "lt": ["ge"], "ge": ["lt"], "gt": ["le"], "eq": ["lt", "gt"]}
_CORNERS = 8
_CORNER_WORK = 300_000
_INSTANCE_WORK = 1_000_000
_PROOF_WORK = 10_000_000
_SEARCH_WORK = 1_500_000


def examine(statement: Statement, options: Options, result: Result) -> Plan[Result]:
    """`result` is `proved` or `open`, and no instance is known yet. An open claim has had its search."""
    is_proved, absurd = result.verdict == "proved", statement.claiming(_FALSE)
    if is_proved:
        (example,) = yield [Task(at_a_corner, (statement,), _CORNER_WORK, "meeting the hypotheses", 0.9, 0.5)]
        if example:
            return _with_example(result, example)
    work = options.work(_PROOF_WORK)
    for method in (methods.by_conflict, by_worst_case):
        (found,) = yield [Task(method, (absurd,), work, "testing the hypotheses", 0.95, 0.5)]
        if found and found.verdict == "vacuous":
            return found
        if found and found.verdict == "refuted":
            return (yield from _from_witness(statement, result, found.evidence))
    if not is_proved:
        return result
    witness = yield from Campaign(absurd, options).refute(work=options.work(_SEARCH_WORK))
    return (yield from _from_witness(statement, result, witness))


def at_a_corner(statement: Statement, effort: Effort) -> Evidence | None:
    absurd = statement.claiming(_FALSE)
    with suppress(Undecided):
        for corner in islice(corners(absurd, effort, "example", each=1), _CORNERS):
            found = certify(replace(corner.instance, claims=statement.claims), effort.allowance(_CORNER_WORK))
            if found.is_admissible:
                return found
    return None


def by_worst_case(absurd: Statement, effort: Effort) -> Result | None:
    """Hypotheses on a run are beyond the prover, and at fixed constants they are a semidefinite program."""

    def decided(statement: Statement, without: Collection[str] = ()) -> Result | None:
        hypotheses = {name: h for name, h in statement.hypotheses.items() if name not in without}
        with suppress(Undecided):
            return methods.worst_case(replace(statement, hypotheses=hypotheses), effort)
        return None

    for denied, statement in [(None, absurd), *_denials(absurd)]:
        found, spared = decided(statement), set[str]()
        if found and found.verdict == "refuted" and denied is None:
            return found
        if found and found.verdict == "proved":
            for name in reversed(list(statement.hypotheses)):
                if name != denied and (shorter := decided(statement, {*spared, name})):
                    spared |= {name} if shorter.verdict == "proved" else set()
            names = [name for name in absurd.hypotheses if name not in spared]
            return methods.result(
                absurd, "vacuous", cannot_hold(names), method=found.method, used=tuple(names)
            )
    return None


def _denials(absurd: Statement) -> Iterator[tuple[str, Statement]]:
    """For each inequality among the hypotheses, the statement that the others give its opposite."""
    for name, hypothesis in reversed(list(absurd.hypotheses.items())):
        parts = conjuncts(hypothesis.tree)
        # Vectors that differ are in no order.
        for part in (part for part in parts if all(arg.kind is Kind.NUMBER for arg in part.args)):
            rest = [other for other in parts if other is not part] or [replace(_FALSE, op="ge")]
            tree = rest[0] if len(rest) == 1 else Expr("and", tuple(rest), kind=Kind.TRUTH)
            weaker = replace(absurd, hypotheses={**absurd.hypotheses, name: replace(hypothesis, tree=tree)})
            yield from ((name, weaker.claiming(replace(part, op=op))) for op in _OPPOSITES.get(part.op, ()))


def with_claim_of(statement: Statement, witness: Evidence, effort: Effort) -> Evidence:
    return certify(replace(loads(witness.source), claims=statement.claims), effort)


def _from_witness(statement: Statement, result: Result, witness: Evidence | None) -> Plan[Result]:
    if witness is None or witness.verdict != "refuted":
        return result
    (example,) = yield [Task(with_claim_of, (statement, witness), _INSTANCE_WORK, "certifying", 0.99)]
    return _with_example(result, example) if example and example.is_admissible else result


def _with_example(result: Result, example: Evidence) -> Result:
    if example.verdict in ("proved", "open"):
        return replace(result, example=example, satisfiable=True)
    if result.verdict == "open":
        return replace(
            result, verdict=example.verdict, reason=example.reason, evidence=example, satisfiable=True
        )
    reason = f"a proof was found, but certified arithmetic gives `{example.verdict}` at an instance"
    return replace(result, verdict="open", reason=reason, certificate=None, best=example, satisfiable=True)
