"""Each result with its place in a report, and links to its files."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from verify.language.statement import Statement
from verify.report.model import Link, Text
from verify.results import SEVERITY, Probe, Report, Result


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

    def link(self, words: str | None = None) -> Link:
        return Link(words or self.label, f"#{self.anchor}")


def entries(report: Report) -> list[list[Entry]]:
    """For each statement, its results."""
    names = [checked.statement.name for checked in report.statements]
    folders = {name.rpartition("/")[0] for name in names}
    folder = f"{folders.pop()}/" if len(folders) == 1 else ""
    return [
        [
            Entry(
                checked.statement,
                result,
                tuple(probe for probe in checked.probes if probe.claim == result.claim),
                f"claim-{s}-{c}",
                f"{names[s - 1].removeprefix(folder)}: " * (len(names) > 1) + result.claim,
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
