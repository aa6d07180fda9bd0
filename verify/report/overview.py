"""How a report opens: the findings, and the verdicts with what each does and does not establish."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from verify.language import text
from verify.language.statement import Statement
from verify.language.tree import Expr
from verify.report.entries import Entry, file_link, worst_first
from verify.report.model import (
    Badge,
    Block,
    Code,
    Fold,
    Heading,
    Items,
    Paragraph,
    Table,
    Text,
    counted,
    joined,
    sentence,
)
from verify.report.readback import math
from verify.report.wording import MEANINGS, sides, standing, surprise
from verify.results import SEVERITY

_FAULTS = SEVERITY[:3]
# A longer list of claims that are not at fault is folded away.
_LISTED = 12
_CELL = 70


def verdicts(found: list[Entry]) -> Iterator[Block]:
    yield Heading(2, "Verdicts")
    for key, words in MEANINGS.items():
        group = [entry for entry in found if standing(entry.result, entry.statement) == key]
        if not group:
            continue
        verdict = group[0].result.verdict
        yield Paragraph((Badge(verdict), " ", words), "verdict")
        items = Items([(entry.link(), " — ", _gist(entry), surprise(entry.result)) for entry in group])
        is_quiet = verdict not in _FAULTS and not any(surprise(entry.result) for entry in group)
        yield Fold(counted(len(group), "claim"), [items]) if is_quiet and len(group) > _LISTED else items


def _gist(entry: Entry) -> Text:
    result = entry.result
    if result.verdict in ("refuted", "proved") and (values := sides(result.evidence)):
        return f"{values}{' at the witness' if result.witness else ''}."
    return sentence(result.reason)


def findings(found: list[Entry], witnesses: Mapping[Entry, Statement], out: Path | None) -> Iterator[Block]:
    yield Heading(2, "Findings")
    rows = [
        (
            entry.link(entry.notes.get("place")),
            Badge(entry.result.verdict),
            _witness(entry, witnesses.get(entry), out),
            repair(entry, found),
            entry.notes.get("consequence", "–"),
        )
        for entry in worst_first(found)
        if entry.result.verdict in _FAULTS
    ]
    if rows:
        yield Paragraph(
            "The verdicts and witnesses are the tool's. The places, the choice of repairs and the "
            "consequences are notes written in the statements, and the tool does not check them."
        )
        yield Table(("Place", "Verdict", "Witness", "Repair", "Consequence"), rows)
    else:
        yield Paragraph("No claim was found to be false, undefined or vacuous.")


def _witness(entry: Entry, witness: Statement | None, out: Path | None) -> Text:
    result = entry.result
    parts = [
        _point(entry, witness),
        sides(result.evidence),
        file_link("file", result.files.get("witness"), out),
    ]
    return joined(filter(None, parts), "; ") or "–"


def _point(entry: Entry, witness: Statement | None) -> Text:
    """The values that the claim reads, if they are few and short enough for a cell."""
    if witness is None:
        return ""
    read = witness.reach(witness.claims[entry.result.claim].tree) - entry.statement.rules.keys()
    rules = [rule for name in witness.symbols if name in read for rule in witness.rules.get(name, ())]
    if sum(len(text.binding(rule)) for rule in rules) > _CELL:
        return ""
    return joined(math(Expr("eq", (rule.head, rule.body)), text.binding(rule)) for rule in rules)


def repair(entry: Entry, found: list[Entry]) -> Text:
    """The claim that the notes name as this one's repair, with its own verdict."""
    written = entry.notes.get("repair")
    if not written:
        return "–"
    file, _, claim = (part.strip() for part in written.rpartition(":"))
    named = [
        other
        for other in found
        if other is not entry and other.result.claim == claim and _is_called(other.statement.name, file)
    ]
    own = [other for other in named if other.statement is entry.statement]
    if own or len(named) == 1:
        other = (own or named)[0]
        return other.link(claim if own else None), " ", Badge(other.result.verdict)
    # Guessing could show the verdict of the wrong claim.
    return Code(written), " (several claims have this name)" if named else " (not checked in this report)"


def _is_called(name: str, file: str) -> bool:
    wanted = PurePosixPath(file.removesuffix(".thm")).parts
    return not wanted or PurePosixPath(name.removesuffix(".thm")).parts[-len(wanted) :] == wanted
