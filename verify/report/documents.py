"""The report as documents."""

from verify.report import markdown, page, sections
from verify.results import Report


def render(report: Report) -> dict[str, str]:
    """The text of each document, by the suffix of its file."""
    blocks = list(sections.Sections(report).document())
    return {".html": page.write(sections.title(report), blocks), ".md": markdown.write(blocks)}
