"""What a check or a probe finds. All of it is plain data."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Literal

from verify import limits
from verify.effort import Limit
from verify.instance.evidence import Evidence, Interval
from verify.instance.judge import Verdict
from verify.language.statement import Statement
from verify.options import Options

# From the worst news for an author to the best.
SEVERITY: tuple[Verdict, ...] = ("refuted", "undefined", "vacuous", "open", "proved")


@dataclass(frozen=True)
class SideFact:
    """Something that must hold for the claim to be defined, as "h*W != 0"."""

    condition: str
    verdict: Verdict
    method: str
    used: tuple[str, ...] = ()


@dataclass(frozen=True)
class CornerCase:
    """One admissible instance on the boundary of the hypotheses."""

    sizes: dict[str, int]
    family: str | None
    noise: str | None
    features: tuple[str, ...]
    verdict: Verdict
    ratio: float | None


@dataclass(frozen=True)
class CertifiedCase:
    """The claim at fixed constants, over all functions and dimensions."""

    values: dict[str, str]
    verdict: Verdict
    worst: Interval | None


@dataclass(frozen=True)
class Search:
    """The region that the optimiser went through."""

    structures: int
    # The least and the greatest value tried of each size.
    sizes: dict[str, tuple[int, int]]
    families: tuple[str, ...]
    noises: tuple[str, ...]
    # What was never tried, each in a few words.
    not_reached: tuple[str, ...] = ()


@dataclass(frozen=True)
class Growth:
    """A certified instance of a claim with a rate, judged with 1 for the rate's constant."""

    sizes: dict[str, int]
    instance: Evidence

    @property
    def ratio(self) -> float:
        return self.instance.ratio or 0.0


@dataclass(frozen=True)
class Setback:
    """A method that did not run to its end."""

    doing: str
    cause: Limit | Literal["failure"]
    # For a failure, the internal error.
    error: str | None = None


@dataclass(frozen=True)
class Result:
    statement: str
    claim: str
    verdict: Verdict
    reason: str
    expected: str | None = None
    method: str | None = None
    # The hypotheses that a proof needs or, for `vacuous`, those that cannot hold.
    used: tuple[str, ...] = ()
    # The claims that a proof cites and, for an open claim, the unproved claims that would prove it.
    uses: tuple[str, ...] = ()
    follows_from: tuple[str, ...] = ()
    # For an open claim: where the search for a proof stopped.
    gap: str | None = None
    # Values of constants at which a step had no certificate, for the search to start from.
    leads: tuple[dict[str, Fraction], ...] = field(default=(), repr=False)
    # The constant of a proved rate.
    constant: str | None = None
    # The instance that was checked, or the witness of `refuted` or `undefined`.
    evidence: Evidence | None = None
    # Whether a second checker agreed: the mpmath simulator on a witness, or sympy on a proof.
    confirmed: bool = False
    # For an open claim: the certified instance with the highest ratio.
    best: Evidence | None = None
    # For a proved claim with free symbols: a certified instance that meets the hypotheses.
    example: Evidence | None = field(default=None, repr=False)
    # True if some instance was certified to meet every hypothesis. It is never known to be False.
    satisfiable: bool | None = None
    setbacks: tuple[Setback, ...] = ()
    worst: Interval | None = None
    # The upper end of `worst`, which may be known without a lower one.
    ceiling: Fraction | None = None
    # At fixed sizes: why the worst case was declined, or leaves a gap.
    shortfall: str | None = None
    certificate: str | None = field(default=None, repr=False)
    side_facts: tuple[SideFact, ...] = field(default=(), repr=False)
    corners: tuple[CornerCase, ...] = field(default=(), repr=False)
    certified: tuple[CertifiedCase, ...] = field(default=(), repr=False)
    search: Search | None = None
    # For an open rate: the highest ratios found, at ever larger sizes.
    growth: tuple[Growth, ...] = field(default=(), repr=False)
    # Where the `witness`, the `best` instance, the `example`, the `certificate` and each `growth N` were saved.
    files: dict[str, Path] = field(default_factory=dict)

    @property
    def lhs(self) -> Interval | None:
        return self.evidence.lhs if self.evidence else None

    @property
    def rhs(self) -> Interval | None:
        return self.evidence.rhs if self.evidence else None

    @property
    def ratio(self) -> float | None:
        """The highest LHS/RHS at a certified instance; for a refuted claim, that of its witness."""
        if self.verdict == "refuted":
            return self.evidence.ratio if self.evidence else None
        seen = [found.ratio for found in (self.evidence, self.best, *self.corners) if found]
        seen += [step.ratio for step in self.growth]
        seen.append(float(self.worst[0]) if self.worst else None)
        return max((ratio for ratio in seen if ratio is not None), default=None)

    @property
    def witness(self) -> str | None:
        """The text of a `.thm` file that gives the same verdict with no search."""
        return self.evidence.source if self.evidence and self.verdict in ("refuted", "undefined") else None

    @property
    def complete(self) -> bool:
        """Whether every method ran to its end."""
        return not self.setbacks

    def fails(self, strict: bool = False) -> bool:
        """Whether this result makes the command exit with status 1."""
        if self.expected:
            return self.verdict != self.expected
        return self.verdict in SEVERITY[: 4 if strict else 3]


@dataclass(frozen=True)
class Probe:
    """What happens to a claim without one hypothesis, or with one constant moved."""

    claim: str
    # A hypothesis's name, or the formula around a constant with the constant marked as «9».
    subject: str
    # `refuted` or `undefined` if a witness was found, `proved` if the claim holds anyway, else `open`.
    verdict: Verdict
    # For a constant: its value, and the nearest value at which a witness was found.
    value: Fraction | None = None
    breaks_at: Fraction | None = None
    evidence: Evidence | None = None
    ratio: float | None = None
    witness_file: Path | None = None
    setbacks: tuple[Setback, ...] = ()


def is_broken_off(found: Result | Probe) -> bool:
    """Whether an internal error may be why there is no verdict."""
    return found.verdict == "open" and any(setback.cause == "failure" for setback in found.setbacks)


@dataclass(frozen=True)
class Checked:
    """One statement, with all that was found about it."""

    statement: Statement = field(repr=False)
    results: tuple[Result, ...] = ()
    warnings: tuple[str, ...] = ()
    probes: tuple[Probe, ...] = ()

    def __getitem__(self, claim: str) -> Result:
        return {result.claim: result for result in self.results}[claim]


@dataclass(frozen=True)
class Report:
    """What was found about one target: a file or a folder. `name` is the stem of the report's files."""

    name: str
    statements: tuple[Checked, ...]
    options: Options
    # What the checks have left of their time, for drawing figures.
    spare_seconds: float = limits.SECONDS

    @property
    def results(self) -> list[Result]:
        return [result for checked in self.statements for result in checked.results]
