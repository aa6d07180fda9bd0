"""Each result with its place in a report, and the phrases that several sections share."""

import os
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from urllib.parse import quote

from verify.instance.evidence import Evidence, Interval
from verify.language.statement import Statement
from verify.report import digits
from verify.report.model import Code, Link, Text, joined
from verify.results import SEVERITY, Probe, Report, Result

# Arithmetic on a fraction with more bits than this is slow, and a report shows only its first digits.
_BITS = 2000
_KEPT_DIGITS = 60


@dataclass(frozen=True, eq=False)
class Entry:
    statement: Statement
    result: Result
    probes: tuple[Probe, ...]
    anchor: str
    # The claim's name, after its statement's if the report has several.
    label: str

    @property
    def notes(self) -> dict[str, str]:
        return dict(self.statement.notes.get(self.result.claim, {}))

    @property
    def link(self) -> Link:
        return Link(self.label, f"#{self.anchor}")


def entries(report: Report) -> list[list[Entry]]:
    """For each statement, its results."""
    names = [checked.statement.name for checked in report.statements]
    folder = os.path.commonprefix(names).rpartition("/")[0]
    return [
        [
            Entry(
                checked.statement,
                result,
                tuple(probe for probe in checked.probes if probe.claim == result.claim),
                f"claim-{s}-{c}",
                f"{names[s - 1].removeprefix(folder + '/')}: " * (len(names) > 1) + result.claim,
            )
            for c, result in enumerate(checked.results, 1)
        ]
        for s, checked in enumerate(report.statements, 1)
    ]


def worst_first(found: list[Entry]) -> list[Entry]:
    return sorted(found, key=lambda entry: SEVERITY.index(entry.result.verdict))


def relative(path: Path, out: Path | None) -> str:
    return (path.relative_to(out) if out and path.is_relative_to(out) else path).as_posix()


def file_link(words: str, path: Path | None, out: Path | None) -> Text:
    return Link(words, quote(relative(path, out), errors="replace")) if path else ""


def names(found: tuple[str, ...]) -> Text:
    return joined(map(Code, found))


def ratio(value: float | None) -> str:
    """Four digits, and more where four would hide on which side of 1 it lies."""
    if value is None:
        return "–"
    return next(short for n in (4, 8, 12, 17) if (float(short := f"{value:.{n}g}") == 1) == (value == 1))


def sides(evidence: Evidence | None) -> str:
    """As "LHS = 1/2, RHS ≈ 0.707106781", or nothing if there are no sides."""
    if not (evidence and evidence.lhs and evidence.rhs):
        return ""
    lhs, rhs = _shortened(evidence.lhs), _shortened(evidence.rhs)
    return f"LHS {digits.readable(lhs, rhs)}, RHS {digits.readable(rhs, lhs)}"


def _shortened(value: Interval) -> Interval:
    low, high = value
    if all(end.numerator.bit_length() + end.denominator.bit_length() <= _BITS for end in value):
        return value
    return (
        Fraction(digits.decimal(low, _KEPT_DIGITS, up=False)),
        Fraction(digits.decimal(high, _KEPT_DIGITS, up=True)),
    )
