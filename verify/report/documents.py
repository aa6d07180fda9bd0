"""The report as documents."""

from verify.report import markdown, page, sections
from verify.results import Report


def render(report: Report, plain: str = "") -> dict[str, str]:
    """The text of each document, by the suffix of its file. `plain` is a reason to leave out the figures."""
    blocks = list(sections.Sections(report, plain).document())
    return {".html": page.write(sections.title(report), blocks), ".md": markdown.write(blocks)}
