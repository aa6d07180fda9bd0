"""The report as documents."""

from verify.results import Report
lazy from verify.report import markdown, page, sections


def render(report: Report, plain: str = "") -> dict[str, str]:
    """The text of each document, by the suffix of its file. `plain` is a reason to leave out the figures."""
    # A process that only hands this function to another should not wait for the typesetting.
    blocks = list(sections.Sections(report, plain).document())
    return {".html": page.write(sections.title(report), blocks), ".md": markdown.write(blocks)}
