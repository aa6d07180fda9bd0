"""HTML fragments for Jupyter. They evaluate nothing and draw nothing, so they appear at once."""

from collections.abc import Iterator

from verify.language.load import loads
from verify.language.statement import Statement
from verify.report import page, readback, tables, wording
from verify.report.model import Badge, Block, Code, Fold, Heading, Paragraph, Verbatim
from verify.results import SEVERITY, Checked, Result


def statement_html(statement: Statement) -> str:
    return page.fragment([_title(statement), *readback.statement(statement), *readback.claims(statement)])


def checked_html(checked: Checked) -> str:
    statement = checked.statement
    blocks = [_title(statement), *wording.warnings(checked)]
    for result in sorted(checked.results, key=lambda result: SEVERITY.index(result.verdict)):
        blocks += _result(result, wording.standing(result, statement))
        blocks += tables.probes([probe for probe in checked.probes if probe.claim == result.claim], None)
    return page.fragment(blocks)


def result_html(result: Result) -> str:
    # A result does not hold its statement, but one that was judged directly has its text.
    judged = result.evidence if result.verdict == "proved" else None
    standing = wording.standing(result, loads(judged.source)) if judged else result.verdict
    return page.fragment(_result(result, standing))


def _title(statement: Statement) -> Block:
    return Heading(4, statement.title or statement.name)


def _result(result: Result, standing: str) -> Iterator[Block]:
    yield Paragraph((Badge(result.verdict), " ", Code(result.claim), ": ", wording.account(result)))
    yield Paragraph(wording.MEANINGS[standing], "aside")
    if result.evidence and result.witness:
        said = Paragraph(wording.at_instance(result, result.evidence))
        yield from (said, Fold("The witness as a file", [Verbatim(result.witness)]))
    if tried := [*tables.side_facts(result), *tables.corners(result), *tables.search(result)]:
        yield Fold("What was checked", tried)
    yield from tables.worst_cases(result)
