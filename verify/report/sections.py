"""What a report says, and in which order."""

import shlex
from collections.abc import Iterator

from verify import __version__
from verify.report import overview, readback, tables
from verify.report.entries import Entry, entries, relative, sides, worst_first
from verify.report.model import (
    Badge,
    Block,
    Code,
    Display,
    Heading,
    Paragraph,
    Verbatim,
    counted,
    sentence,
)
from verify.results import Checked, Report

# With more claims than this, the statements and the longer tables are folded away.
_FEW = 12


def document(report: Report) -> list[Block]:
    return list(Sections(report).document())


def title(report: Report) -> str:
    if len(report.statements) != 1:
        return report.name
    statement = report.statements[0].statement
    return statement.title or statement.name


class Sections:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.out = report.options.out
        self.groups = entries(report)
        self.entries = [entry for group in self.groups for entry in group]
        self.is_large = len(self.entries) > _FEW

    def document(self) -> Iterator[Block]:
        yield Heading(1, title(self.report))
        yield Paragraph(f"{counted(len(self.entries), 'claim')}: {overview.tally(self.entries)}.", "subtitle")
        if any(entry.notes for entry in self.entries):
            yield from overview.findings(self.entries, self.out)
        yield from overview.verdicts(self.entries)
        for checked, group in zip(self.report.statements, self.groups, strict=True):
            yield from self.statement(checked, group)
        yield Paragraph(
            f"Checked by boundcheck {__version__} with seed {self.report.options.seed}.", "colophon"
        )

    def statement(self, checked: Checked, group: list[Entry]) -> Iterator[Block]:
        statement = checked.statement
        yield Heading(2, statement.title or statement.name)
        for warning in checked.warnings:
            yield Paragraph(("Warning. ", sentence(warning)), "warning")
        yield from readback.statement(statement)
        for entry in worst_first(group):
            yield from self.claim(entry)

    def claim(self, entry: Entry) -> Iterator[Block]:
        result = entry.result
        yield Heading(3, ("Claim ", Code(result.claim), " ", Badge(result.verdict)), entry.anchor)
        yield Display([("", readback.assertion("claim", entry.statement.claims[result.claim]))])
        yield Paragraph((sentence(result.reason), " ", sides(result.evidence)))
        if "witness" in result.files:
            yield Verbatim(shlex.join(["verify", "check", relative(result.files["witness"], self.out)]))
        yield from tables.side_facts(result, folded=self.is_large)
        yield from tables.corners(result, folded=self.is_large)
        yield from tables.search(result)
        yield from tables.probes(entry.probes, self.out)
        yield from tables.worst_cases(result)
