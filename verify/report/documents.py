"""The report as documents."""

from verify.report import markdown, sections
from verify.results import Report


def render(report: Report) -> dict[str, str]:
    """The text of each document, by the suffix of its file."""
    return {".md": markdown.write(sections.document(report))}
