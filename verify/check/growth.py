"""The search on a claim with `O` about a run. No finite set of instances refutes it, but they can show a trend."""

from collections.abc import Sequence
from dataclasses import replace
from math import log

from verify.check.campaign import Campaign
from verify.check.hypotheses import with_claim_of
from verify.check.methods import rate_refuted
from verify.check.tasks import Plan, Task
from verify.effort import Effort
from verify.instance.evidence import Evidence
from verify.kernel.rates import at_one_point, with_constant
from verify.language.statement import Statement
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
    loose, plain = (statement.claiming(with_constant(claim.tree, bits, 0)) for bits in (_BITS, 0))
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
        if found and found.ratio:
            reason = f"not proved; its constant would have to be at least {found.ratio:.3g}"
            return replace(result, reason=reason, growth=(Growth({}, found),), satisfiable=True)
    leads = _ladder(campaign.leads)
    tasks = [Task(_certified, (loose, plain, lead), _CERTIFYING, "certifying", 0.95) for lead in leads]
    pairs = zip(leads, (yield tasks) if tasks else (), strict=True)
    growth = tuple(
        Growth(lead.sizes, found)
        for lead, found in pairs
        if found and found.is_admissible and (found.ratio or 0) > 0
    )
    return replace(result, reason=_reason(growth), growth=growth, satisfiable=True) if growth else result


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


def _reason(growth: Sequence[Growth]) -> str:
    last, before = growth[-1], growth[-2:][0]
    grown = [name for name, size in last.sizes.items() if size > max(before.sizes.get(name, 0), 1)]
    least = f"not proved; its constant would have to be at least {last.ratio:.3g}"
    if not grown:
        return least
    power = log(last.ratio / before.ratio) / sum(log(last.sizes[n] / max(before.sizes[n], 1)) for n in grown)
    return (
        f"{least}, and at certified instances the ratio still grows with {' and '.join(grown)}"
        if power > _POWER
        else least
    )
