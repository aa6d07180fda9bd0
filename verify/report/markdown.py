"""A document as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterable, Sequence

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

# Markup, and what would make a link of a bare address. An underscore inside a word is harmless.
_SPECIAL = re.compile(r"[\\`*\[\]<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|!$", re.IGNORECASE)
# What would begin a list or a rule at the start of a line.
_OPENING = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


def write(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(level, words, anchor):
            return f"{'#' * level} " + (f'<a id="{anchor}"></a>' if anchor else "") + _text(words)
        case Paragraph(words):
            return _line(words)
        case Items(items, inline=True):
            return "; ".join(map(_line, items))
        case Items(items):
            return "\n".join(f"- {_line(item)}" for item in items)
        case Table(head, rows, numbers_from):
            words_only = len(head) if numbers_from is None else numbers_from
            rule = "|" + " --- |" * words_only + " ---: |" * (len(head) - words_only)
            return "\n".join([_row(head), rule, *map(_row, rows)])
        case Display(rows):
            return _fenced("\n".join(shown(formula.source) for _, formula in rows))
        case Verbatim(words):
            return _fenced(plain(words).rstrip("\n"))
        case Figure(_, caption):
            return f"*Plotted in the HTML report.* {_text(caption)}"
        case Fold(summary, blocks):
            return f"<details><summary>{html.escape(shown(summary))}</summary>\n\n{write(blocks)}\n</details>"


def _row(cells: Sequence[Text]) -> str:
    # A table is cut into cells before anything else is read, so a bar in code needs its backslash too.
    return "| " + " | ".join(_text(cell, bar="\\|") for cell in cells) + " |"


def _line(words: Text) -> str:
    return _OPENING.sub(r"\1\\", _text(words).lstrip())


def _text(words: Text, bar: str = "|") -> str:
    match words:
        case str():
            return _SPECIAL.sub(r"\\\g<0>", shown(words))
        case Code(source) | Math(_, source):
            ticks, code = _ticks(source, 1), shown(source).replace("|", bar) or " "
            return f"{ticks} {code} {ticks}" if "`" in code else f"{ticks}{code}{ticks}"
        case Link(label, target):
            return f"[{_text(label)}]({target})"
        case Badge(verdict):
            return f"**{verdict}**"
        case _:
            return "".join(_text(part, bar) for part in words)


def _fenced(code: str) -> str:
    fence = _ticks(code, 3)
    return f"{fence}text\n{code}\n{fence}"


def _ticks(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])
