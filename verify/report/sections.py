"""What a report says, and in which order."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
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
    Figure,
    Fold,
    Heading,
    Paragraph,
    Verbatim,
    counted,
)
from verify.report.terminal import tally
from verify.results import Checked, Report, Result
lazy from verify.report import (
    curves,
    slices,
    worked,  # a proof should not wait for the simulator
)

# With more claims than this, the statements and the longer tables are folded away.
_FEW = 12
# How many claims get figures, their run worked out, the values of their witness or of their tightest
# instance, and every row of their tables. The worst verdicts go first.
_DRAWN = 6
_WORKED = 24
_WITNESSES = 60
_TIGHTEST = 12
_TABLED = 60
# An instance with a longer text is left to its file.
_SOURCE = 30_000


def title(report: Report) -> str:
    if len(report.statements) != 1:
        return report.name
    statement = report.statements[0].statement
    return statement.title or statement.name


class Sections:
    """The blocks of one report. With a reason for being `plain`, it evaluates and draws nothing."""

    def __init__(self, report: Report, plain: str = "") -> None:
        self.report = report
        self.plain = plain
        self.out = report.options.out
        self.groups = entries(report)
        self.entries = [entry for group in self.groups for entry in group]
        self.is_large = len(self.entries) > _FEW
        ranked = worst_first(self.entries)
        witnessed = [entry for entry in ranked if entry.result.witness][:_WITNESSES]
        tightest = [entry for entry in ranked if entry.result.verdict == "open" and entry.result.best]
        self.instances = {
            entry: instance
            for entry in witnessed + tightest[:_TIGHTEST]
            if (instance := _parsed(entry.result))
        }
        drawable = [entry for entry in self.instances if _is_drawable(entry.statement)][: 2 * _DRAWN]
        drawn = (
            (entry, figures) for entry in drawable if (figures := _figures(entry, self.instances[entry]))
        )
        self.figures = dict(islice(drawn, 0 if plain else _DRAWN))
        refuted = [entry for entry in self.instances if entry.result.verdict == "refuted"]
        self.worked = refuted[: 0 if plain else _WORKED]
        self.tabled = set(
            [entry for entry in ranked if entry.result.corners or entry.result.side_facts][:_TABLED]
        )

    def document(self) -> Iterator[Block]:
        yield Heading(1, title(self.report))
        where = f" in {len(self.groups)} statements" * (len(self.groups) > 1)
        yield Paragraph(
            f"{counted(len(self.entries), 'claim')}{where}: {tally(self.report.results)}", "subtitle"
        )
        yield from self.opening()
        for checked, group in zip(self.report.statements, self.groups, strict=True):
            yield from self.statement(checked, group)
        if self.plain and self.instances:
            yield Paragraph(f"Figures and worked runs are left out: {self.plain}.", "aside")
        seed = self.report.options.seed
        yield Paragraph(f"Checked by boundcheck {__version__} with seed {seed}.", "colophon")

    def opening(self) -> Iterator[Block]:
        if any(entry.notes for entry in self.entries):
            yield from overview.findings(self.entries, self.instances, self.out)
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
        place = f" · {notes['place']}" if "place" in notes else ""
        yield Heading(3, ("Claim ", Code(result.claim), f"{place} ", Badge(result.verdict)), entry.anchor)
        yield Display([("", readback.assertion("claim", entry.statement.claims[result.claim]))])
        yield Paragraph(wording.account(result))
        if "repair" in notes:
            yield Paragraph(("Repair: ", overview.repair(entry, self.entries)))
        for topic in ("consequence", "remark"):
            if topic in notes:
                yield Paragraph(f"{topic.capitalize()}: {notes[topic]}")
        if result.witness and result.evidence:
            yield from self.instance(entry, result.evidence)
        tried = list(self.tried(entry))
        # Once there is a witness, what else was tried matters less.
        is_folded = self.is_large or result.verdict == "refuted"
        yield from [Fold("What was checked", tried)] if tried and is_folded else tried
        yield from tables.probes(entry.probes, self.out)
        yield from tables.worst_cases(result)
        yield from self.replay("certificate", result.files.get("certificate"))
        yield from self.replay("instance that meets the hypotheses", result.files.get("example"))

    def tried(self, entry: Entry) -> Iterator[Block]:
        result = entry.result
        if result.verdict == "open" and result.best:
            yield from self.instance(entry, result.best)
        yield from tables.growth(result, self.out)
        yield from tables.side_facts(result, in_full=entry in self.tabled)
        yield from tables.corners(result, in_full=entry in self.tabled)
        yield from tables.search(result)

    def instance(self, entry: Entry, found: Evidence) -> Iterator[Block]:
        """A witness, or the instance of an open claim that came nearest to breaking it."""
        result = entry.result
        is_witness = found is result.evidence
        yield Heading(4, "Witness" if is_witness else "The tightest instance found")
        instance = self.instances.get(entry)
        yield from readback.fixed_values(instance) if instance else ()
        if said := wording.at_instance(result, found):
            yield Paragraph(said)
        path = result.files.get("witness" if is_witness else "best")
        yield from self.replay("witness" if is_witness else "instance", path)
        if instance and is_witness and not path:
            yield Fold("The witness as a file", [Verbatim(found.source)])
        yield from self.figures.get(entry, ())
        if instance and entry in self.worked:
            yield from worked.run(instance, found)

    def replay(self, what: str, path: Path | None) -> Iterator[Block]:
        if path:
            link = file_link(f"the {what}", path, self.out)
            yield Paragraph(("To replay ", link, ", run this in the report's folder:"))
            yield Verbatim(shlex.join(["verify", "check", relative(path, self.out)]))


def _is_drawable(statement: Statement) -> bool:
    """Whether it has a run or a function. Plots of a fact about numbers are not worth their time."""
    return bool(statement.timeline.loops) or any(s.sort == "function" for s in statement.symbols.values())


def _figures(entry: Entry, instance: Statement) -> list[Figure]:
    result = entry.result
    if result.witness and result.evidence:
        return [*slices.functions(instance), *curves.sweeps(instance, result.evidence)]
    assert result.best is not None
    return [*curves.sweeps(instance, result.best, entry.statement), *curves.corner_ratios(result.corners)]


def _parsed(result: Result) -> Statement | None:
    found = result.evidence if result.witness else result.best
    with suppress(InputError):
        if found and 0 < len(found.source) <= _SOURCE:
            instance = loads(found.source, name="instance")
            return instance.focused(next(iter(instance.claims)))
    return None
