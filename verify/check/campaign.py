"""The search over structures: which to climb next, and saving the best so that it can be resumed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from verify import files
from verify.check.tasks import Plan, Task
from verify.errors import InputError
from verify.instance.evidence import Evidence
from verify.language import text
from verify.language.statement import Statement
from verify.options import Options
from verify.results import Search
from verify.search.coverage import coverage
from verify.search.explore import Lead, explore
from verify.search.landscape import BROKEN, ratio
from verify.search.leap import leap, leaps
from verify.search.regimes import Ray, Regimes
from verify.search.shrink import instance_at, witness
from verify.search.structure import Structure, StructureChoices

FORMAT = 1
# What this format calls the offsets of a structure.
_OFFSETS_KEY = "wishes"
# The work of a campaign on a claim about a run or about draws of any size, on another that has sizes, and on any other.
RUN_WORK = 36_000_000
SIZED_WORK = 12_000_000
FACT_WORK = 1_500_000
_START = 200_000
# Rounds are smaller at the start and the end of the work, where they are more likely to be the last.
_SMALL_ROUNDS = 4_000_000
_ROUND = 4
_KEPT = 200
_FAILED_WITNESS = 200_000
_LEAPS = 2
_FINALISTS = 6
# Ratios above this share of the highest are as good, and the least degenerate instance among them is shown.
ABOUT = 0.997
_SMALL = 100


@dataclass
class Campaign:
    statement: Statement
    options: Options
    # Where it is saved after each round.
    path: Path | None = None
    leads: list[Lead] = field(default_factory=list)
    rounds: int = 0
    # Whether to begin with the structures that every search tries, and not only around `leads`.
    opens: bool = True

    def __post_init__(self) -> None:
        self.choices = StructureChoices(self.statement)
        self.regimes = Regimes(self.choices, self.options.effort, self.opens)
        self._leapt: set[Structure] = set()
        self.tried: list[Lead] = []

    @staticmethod
    def of(statement: Statement, options: Options) -> Campaign:
        """The campaign on a focused statement, as it was saved if `options` say to resume."""
        if options.out is None:
            return Campaign(statement, options)
        (claim,) = statement.claims
        name = f"{files.slug(Path(statement.name).name)}.{files.slug(claim)}.{files.digest(text.statement(statement))}"
        campaign = Campaign(statement, options, options.out / "campaigns" / f"{name}.json")
        assert campaign.path
        if options.resume and (saved := files.own(campaign.path)).exists():
            campaign._restore(saved)
        return campaign

    @property
    def work(self) -> int:
        choices = self.choices
        return int(
            self.options.effort
            * (
                RUN_WORK
                if choices.horizons or (choices.sizes and choices.random)
                else SIZED_WORK
                if choices.sizes
                else FACT_WORK
            )
        )

    def hunt(self, work: int, starts: Sequence[Lead] = ()) -> Plan[Lead | None]:
        """Climb until a point seems to break the claim, and return it, or until `work` is spent."""
        spent, queue = 0, [Ray("follow", start, (), _START) for start in starts]
        while (
            spent < work
            and not self._broken()
            and not (self.tried and all(lead.too_large for lead in self.tried))
        ):
            random = Random(f"{self.options.seed} {self.rounds}")
            count = _ROUND if spent < _SMALL_ROUNDS or work - spent < _SMALL_ROUNDS else 2 * _ROUND
            queue += self.regimes.rays(random, self.leads, count - len(queue), work - spent)
            # The longest first, so that the cores end together.
            rays, queue = sorted(queue, key=lambda ray: -ray.work), []
            tasks = [
                Task(
                    explore,
                    (self.statement, ray.start, ray.growth, random.getrandbits(32)),
                    ray.work,
                    "searching",
                    0.2 + 0.7 * spent / work,
                    0.8,
                )
                for ray in rays
            ]
            outcomes = yield tasks
            self.rounds += 1
            for ray, leads in zip(rays, outcomes, strict=True):
                self.regimes.learn(ray, leads or ())
            found = [lead for leads in outcomes for lead in leads or ()]
            self._keep(found)
            spent += work if None in outcomes else sum(lead.work for lead in found)
        return self._broken()

    def _broken(self) -> Lead | None:
        """Of the leads that seem to break the claim, the smallest."""
        broken = [lead for lead in self.leads if lead.score > BROKEN]
        return min(broken, key=lambda lead: (lead.score < 1e-4, lead.size), default=None)

    def refute(self, starts: Sequence[Lead] = (), work: int | None = None) -> Plan[Evidence | None]:
        """A certified witness, or else the certified instance with the highest ratio."""
        work, begun, wasted = work or self.work, len(self.tried), 0
        while (left := work - wasted - sum(lead.work for lead in self.tried[begun:])) > 0 or self._broken():
            lead = yield from self.hunt(left, starts)
            if lead is None or wasted > work:
                break
            (found,) = yield [Task(witness, (self.statement, lead), 0, "shrinking a witness", 0.9, 0.7)]
            if found and found.verdict == "refuted":
                return found
            self.leads, starts = [other for other in self.leads if other is not lead], ()
            self.regimes.misleading[lead.structure.family] += 1
            wasted += _FAILED_WITNESS + lead.work
        return (yield from self._leap(work // 4)) or (yield from self._tightest())

    def _tightest(self) -> Plan[Evidence | None]:
        best = None
        for lead in self._finalists():
            (found,) = yield [Task(instance_at, (self.statement, lead), 0, "certifying", 0.9)]
            if found and found.verdict == "refuted":
                return found
            if found and found.verdict == "proved":
                best = max(best or found, found, key=lambda own: own.ratio or 0)
                # Else the floats were mostly rounding error.
                if found.ratio is None or found.ratio > ratio(lead.score) / 2:
                    break
        return best

    def _leap(self, work: int) -> Plan[Evidence | None]:
        """A witness beyond the sizes that were climbed, where the ratio was still rising."""
        fresh = [pair for pair in leaps(self.tried) if pair[1] not in self._leapt][:_LEAPS]
        self._leapt.update(structure for _, structure in fresh)
        tasks = [
            Task(leap, (self.statement, *pair), work, "following a rising ratio", 0.9, 0.8, optional=True)
            for pair in fresh
        ]
        found = (yield tasks) if tasks else ()
        return next((own for own in found if own and own.verdict == "refuted"), None)

    def summary(self) -> Search | None:
        return coverage(self.choices, self.tried)

    def _finalists(self) -> Iterator[Lead]:
        """Of the leads that are about as high as any, the smallest that leaves least out. Then ever smaller ones."""
        leads = [lead for lead in self.leads if -1 < lead.score <= BROKEN and not lead.structure.is_sampled]
        for _ in range(_FINALISTS):
            if not leads:
                return
            highest = ratio(leads[0].score)
            chosen = min(
                (lead for lead in leads if ratio(lead.score) >= ABOUT * highest),
                key=lambda lead: (self._degeneracy(lead), lead.size),
            )
            yield chosen
            leads = [
                lead for lead in leads if lead is not chosen and lead.size <= max(chosen.size / 3, _SMALL)
            ]

    def _degeneracy(self, lead: Lead) -> int:
        """How many sizes are at their least, and whether chance has no part."""
        least = [name for name, offset in lead.structure.offsets if offset == 0 and name != "d"]
        return len(least) + (self.choices.random and not lead.is_random)

    def _keep(self, found: list[Lead]) -> None:
        self.tried += found
        best: dict[object, Lead] = {}
        for lead in sorted((*self.leads, *found), key=lambda lead: -lead.score):
            if lead.sizes or lead.point:
                kind = lead.structure.family, lead.structure.settled, lead.structure.period, lead.is_random
                best.setdefault((*lead.sizes.items(), *kind), lead)
        self.leads = list(best.values())[:_KEPT]
        if self.path:
            saved = {"format": FORMAT, "rounds": self.rounds, "leads": list(map(_as_saved, self.leads))}
            files.save(self.path, json.dumps(saved))

    def _restore(self, path: Path) -> None:
        saved = json.loads(path.read_text(encoding="utf-8"))
        if saved["format"] != FORMAT:
            raise InputError(f"{path} was saved by a later release; run without --resume to start again")
        self.rounds = saved["rounds"]
        self.leads += map(_from_saved, saved["leads"])


def _as_saved(lead: Lead) -> dict[str, Any]:
    saved = asdict(lead)
    saved["structure"][_OFFSETS_KEY] = saved["structure"].pop("offsets")
    return saved


def _from_saved(saved: Any) -> Lead:
    offsets = tuple(map(tuple, saved["structure"].pop(_OFFSETS_KEY)))
    return Lead(**saved | {"structure": Structure(offsets, **saved["structure"])})
