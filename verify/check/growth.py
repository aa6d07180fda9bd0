"""The search on a claim with `O` about a run. No finite set of instances refutes it, but they can show a trend."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR, Context
from math import log

from verify.check.campaign import Campaign
from verify.check.hypotheses import with_claim_of
from verify.check.methods import rate_refuted
from verify.check.tasks import Plan, Task
from verify.effort import Effort
from verify.instance.evidence import Evidence
from verify.kernel.rates import at_one_point, is_rate, with_constant
from verify.language.statement import Statement
from verify.language.tree import Expr, transform, walk
from verify.options import Options
from verify.results import Growth, Result
from verify.search.explore import Lead
from verify.search.shrink import instance_at

# The search looks at the bound with this power of 2 for its constant, so that it goes on far past a ratio of 1.
_BITS = 20
_SHARE = 0.5
_CERTIFYING = 8_000_000
# How many instances are shown, and by what factor at least their sizes differ.
_SHOWN, _APART = 4, 3
# The least power of the size at which the ratio counts as growing.
_POWER = 0.1


def trend(statement: Statement, options: Options, proof: Result) -> Plan[Result]:
    """`proof` is open. The result is too, unless some instance has a positive side under a rate that is not."""
    (claim,) = statement.claims.values()
    loose = statement.claiming(with_constant(claim.tree, _BITS, 0))
    plain = statement.claiming(with_constant(transform(claim.tree, _only_rates), 0, 0))
    campaign = Campaign(loose, options)
    beyond = yield from campaign.refute(work=int(campaign.work * _SHARE))
    result = replace(proof, search=campaign.summary(), gap=proof.gap or proof.reason)
    if beyond and beyond.verdict == "refuted":
        claims = statement.claiming(at_one_point(claim.tree)), plain
        pointwise, found = yield [
            Task(with_claim_of, (own, beyond), _CERTIFYING, "certifying") for own in claims
        ]
        if pointwise and pointwise.verdict == "refuted":
            return replace(rate_refuted(statement, pointwise), search=result.search, method="search")
        if found and (found.least_ratio or 0) > 0:
            return _with_growth(result, [Growth({}, found)], claim.tree)
    leads = _ladder(campaign.leads)
    tasks = [Task(_certified, (loose, plain, lead), _CERTIFYING, "certifying", 0.95) for lead in leads]
    pairs = zip(leads, (yield tasks) if tasks else (), strict=True)
    growth = [
        Growth(lead.sizes, found)
        for lead, found in pairs
        if found and found.is_admissible and (found.least_ratio or 0) > 0
    ]
    return _with_growth(result, growth, claim.tree) if growth else result


def _only_rates(part: Expr) -> Expr:
    """The ratio of any other comparison says nothing of the constant."""
    if part.op not in ("and", "chain") or not is_rate(part):
        return part
    kept = tuple(filter(is_rate, part.args))
    return replace(part, op="and", args=kept) if kept[1:] else kept[0]


def _with_growth(result: Result, growth: Sequence[Growth], claim: Expr) -> Result:
    least = growth[-1].instance.least_ratio
    assert least is not None
    shown = Context(prec=3, rounding=ROUND_FLOOR).divide(int(least.numerator), int(least.denominator))
    bare = "with no logarithm " * any(part.op == "Otilde" for part in walk(claim))
    reason = f"not proved; {bare}its constant would have to be at least {float(shown):g}"
    if grown := _growing(growth[-2:][0], growth[-1]):
        reason += f", and at certified instances the ratio still grows with {' and '.join(grown)}"
    return replace(result, reason=reason, growth=tuple(growth), satisfiable=True)


def _ladder(leads: Sequence[Lead]) -> list[Lead]:
    """The highest lead, and below it the highest at each of a few smaller sizes."""
    found: list[Lead] = []
    for lead in leads:
        if (
            -1 < lead.score < 0
            and not lead.structure.is_sampled
            and (not found or lead.size * _APART <= found[0].size)
        ):
            found.insert(0, lead)
    return found[-_SHOWN:]


def _certified(loose: Statement, plain: Statement, lead: Lead, effort: Effort) -> Evidence | None:
    found = instance_at(loose, lead, effort)
    return found and with_claim_of(plain, found, effort)


def _growing(before: Growth, last: Growth) -> list[str]:
    """The sizes with which the ratio rose."""
    grown = [name for name, size in last.sizes.items() if size > max(before.sizes.get(name, 0), 1)]
    stride = sum(log(last.sizes[name] / max(before.sizes.get(name, 0), 1)) for name in grown)
    return grown if log(last.ratio / before.ratio) > _POWER * stride else []
