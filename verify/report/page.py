"""A document as HTML that needs no script and no other file."""

import html
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from verify.report.mathml import mathml
from verify.report.model import (
    Badge,
    Block,
    Code,
    Display,
    Figure,
    Fold,
    Heading,
    Items,
    Link,
    Math,
    Paragraph,
    Table,
    Text,
    Verbatim,
    shown,
)
from verify.streams import plain
lazy from verify.report.svg import draw  # matplotlib is slow to import

# A line should not break beside one.
_RELATION = re.compile(" ([=≈≤≥]) ")
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
</head>
<body style="margin: 0">
{body}
</body>
</html>
"""


def write(title: str, blocks: Iterable[Block]) -> str:
    return _PAGE.format(title=_escaped(title), body=fragment(blocks, "boundcheck paper"))


def fragment(blocks: Iterable[Block], classes: str = "boundcheck") -> str:
    """Every rule of the style sheet is scoped, so that it leaves a notebook around it alone."""
    style = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    return f'<style>\n{style}</style>\n<div class="{classes}">\n{_Writer().blocks(blocks)}\n</div>'


class _Writer:
    def __init__(self) -> None:
        # The statements of one folder repeat the formulas that they share.
        self.mathml = cache(mathml)
        self.plots = 0

    def blocks(self, blocks: Iterable[Block]) -> str:
        return "\n".join(map(self.block, blocks))

    def block(self, block: Block) -> str:
        match block:
            case Heading(level, words, anchor):
                return _element(f"h{level}", self.text(words), id=anchor)
            case Paragraph(words, style):
                return _element("p", self.text(words), style)
            case Items(items, inline):
                return _element(
                    "ul", "\n".join(_element("li", self.text(i)) for i in items), "run-on" * inline
                )
            case Table(head, rows, numbers_from):
                lines = [self.row("th", head, numbers_from), *(self.row("td", r, numbers_from) for r in rows)]
                return _element(
                    "div", _element("table", "\n".join(lines), "" if numbers_from else "wordy"), "wide"
                )
            case Display(rows, inline):
                is_named = any(name for name, _ in rows)
                lines = [
                    _element("dt", _escaped(name)) * is_named + _element("dd", self.text(formula))
                    for name, formula in rows
                ]
                return _element("dl", "\n".join(lines), "named" if is_named else "run-on" * inline)
            case Verbatim(words):
                return _element("pre", html.escape(plain(words), quote=False))
            case Figure():
                return self.figure(block)
            case Fold(summary, blocks):
                return _element("details", _element("summary", _escaped(summary)) + self.blocks(blocks))

    def row(self, tag: str, cells: Sequence[Text], numbers_from: int | None) -> str:
        first = len(cells) if numbers_from is None else numbers_from
        return _element(
            "tr", "".join(_element(tag, self.text(cell), "n" * (n >= first)) for n, cell in enumerate(cells))
        )

    def figure(self, figure: Figure) -> str:
        drawn = [draw(plot, f"plot{n}") for n, plot in enumerate(figure.plots, self.plots)]
        self.plots += len(drawn)
        return _element(
            "figure", _element("div", "\n".join(drawn)) + _element("figcaption", self.text(figure.caption))
        )

    def text(self, words: Text) -> str:
        match words:
            case str():
                return _RELATION.sub("\xa0\\1\xa0", _escaped(words))
            case Code(source):
                return _element("code", _escaped(source))
            case Math(latex, source):
                return self.mathml(latex) if latex else self.text(Code(source))
            case Link(label, target):
                return _element("a", _escaped(label).replace("_", "_<wbr>"), href=target)
            case Badge(verdict):
                return _element("b", _escaped(verdict), verdict)
            case _:
                return "".join(map(self.text, words))


def _element(tag: str, inside: str, classes: str = "", **attributes: str) -> str:
    given = {"class": classes, **attributes}
    written = "".join(f' {name}="{html.escape(value)}"' for name, value in given.items() if value)
    return f"<{tag}{written}>{inside}</{tag}>"


def _escaped(words: str) -> str:
    return html.escape(shown(words), quote=False)
