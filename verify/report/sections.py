"""What a report says, and in which order."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from verify import __version__
from verify.errors import InputError
from verify.instance.evidence import Evidence
from verify.language.load import loads
from verify.language.statement import Statement
from verify.report import overview, readback, tables, wording
from verify.report.entries import Entry, entries, file_link, relative, worst_first
from verify.report.model import (
    Badge,
    Block,
    Code,
    Display,
    Fold,
    Heading,
    Paragraph,
    Verbatim,
    counted,
)
from verify.results import Checked, Report, Result

# With more claims than this, the statements and the longer tables are folded away.
_FEW = 12
# How many claims get figures, and how many get their run worked out. The worst verdicts go first.
_DRAWN = 6
_WORKED = 24
# An instance with a longer text is left to its file.
_SOURCE = 30_000


def title(report: Report) -> str:
    if len(report.statements) != 1:
        return report.name
    statement = report.statements[0].statement
    return statement.title or statement.name


class Sections:
    """The blocks of one report."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.out = report.options.out
        self.groups = entries(report)
        self.entries = [entry for group in self.groups for entry in group]
        self.is_large = len(self.entries) > _FEW
        with_instance = [entry for entry in worst_first(self.entries) if _instance(entry.result)]
        self.drawn = [entry for entry in with_instance if _is_drawable(entry.statement)][:_DRAWN]
        self.worked = [entry for entry in with_instance if entry.result.verdict == "refuted"][:_WORKED]

    def document(self) -> Iterator[Block]:
        yield Heading(1, title(self.report))
        where = f" in {len(self.groups)} statements" * (len(self.groups) > 1)
        yield Paragraph(
            f"{counted(len(self.entries), 'claim')}{where}: {overview.tally(self.entries)}", "subtitle"
        )
        yield from self.opening()
        for checked, group in zip(self.report.statements, self.groups, strict=True):
            yield from self.statement(checked, group)
        seed = self.report.options.seed
        yield Paragraph(f"Checked by boundcheck {__version__} with seed {seed}.", "colophon")

    def opening(self) -> Iterator[Block]:
        if any(entry.notes for entry in self.entries):
            yield from overview.findings(self.entries, self.out)
        yield from overview.verdicts(self.entries)

    def statement(self, checked: Checked, group: list[Entry]) -> Iterator[Block]:
        statement = checked.statement
        yield Heading(2, "The statement" if len(self.groups) == 1 else statement.title or statement.name)
        if statement.title:
            yield Paragraph(Code(statement.name), "aside")
        yield from wording.warnings(checked)
        read = list(readback.statement(statement))
        yield from [Fold("Symbols, definitions and hypotheses", read)] if self.is_large and read else read
        for entry in worst_first(group):
            yield from self.claim(entry)

    def claim(self, entry: Entry) -> Iterator[Block]:
        result, notes = entry.result, entry.notes
        place = f" ({notes['place']})" if "place" in notes else ""
        yield Heading(3, ("Claim ", Code(result.claim), f"{place} ", Badge(result.verdict)), entry.anchor)
        yield Display([("", readback.assertion("claim", entry.statement.claims[result.claim]))])
        yield Paragraph(wording.account(result))
        if "repair" in notes:
            yield Paragraph(("Repair: ", overview.repair(entry, self.entries)))
        for topic in ("consequence", "remark"):
            if topic in notes:
                yield Paragraph(f"{topic.capitalize()}: {notes[topic]}")
        if found := _instance(result):
            yield from self.instance(entry, found)
        # Once there is a witness, what else was tried matters less.
        folded = self.is_large or result.verdict == "refuted"
        yield from tables.side_facts(result, folded=folded)
        yield from tables.corners(result, folded=folded)
        if entry in self.drawn and result.verdict == "open":
            from verify.report import curves

            yield from curves.corner_ratios(result.corners)
        yield from () if result.verdict == "refuted" else tables.search(result)
        yield from tables.probes(entry.probes, self.out)
        yield from tables.worst_cases(result)
        yield from self.replay("certificate", result.files.get("certificate"))

    def instance(self, entry: Entry, found: Evidence) -> Iterator[Block]:
        """A witness, or the instance of an open claim that came nearest to breaking it."""
        result = entry.result
        is_witness = found is result.evidence
        yield Heading(4, "Witness" if is_witness else "The tightest instance found")
        instance = _parsed(found)
        values = readback.fixed_values(instance) if instance else []
        yield from [Fold("Its values", values)] if values and self.is_large and not is_witness else values
        if said := wording.at_instance(result, found):
            yield Paragraph(said)
        path = result.files.get("witness" if is_witness else "best")
        yield from self.replay("witness" if is_witness else "instance", path)
        if instance and is_witness and not path:
            yield Fold("The witness as a file", [Verbatim(found.source)])
        if instance and entry in self.drawn:
            from verify.report import curves  # the simulator and the plots are not needed for a proof

            yield from curves.functions(instance) if is_witness else ()
            yield from curves.sweeps(entry.statement, instance, found, constants=not is_witness)
        if instance and entry in self.worked:
            from verify.report import worked

            yield from worked.run(instance, found)

    def replay(self, what: str, path: Path | None) -> Iterator[Block]:
        if path:
            link = file_link(f"the {what}", path, self.out)
            yield Paragraph(("To replay ", link, ", run this in the report's folder:"))
            yield Verbatim(shlex.join(["verify", "check", relative(path, self.out)]))


def _instance(result: Result) -> Evidence | None:
    return result.evidence if result.witness else result.best if result.verdict == "open" else None


def _is_drawable(statement: Statement) -> bool:
    """Whether it has a run or a function. Plots of a fact about numbers are not worth their time."""
    return bool(statement.timeline.loops) or any(s.sort == "function" for s in statement.symbols.values())


def _parsed(found: Evidence) -> Statement | None:
    with suppress(InputError):
        if 0 < len(found.source) <= _SOURCE:
            instance = loads(found.source, name="instance")
            return instance.focused(next(iter(instance.claims)))
    return None
