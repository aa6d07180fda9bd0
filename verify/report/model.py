"""A document, apart from its format. Every `str` in it is plain text, which the writers escape."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from verify.streams import plain


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Math:
    """A formula, both typeset and as the statement language spells it. With no `latex` it is not typeset."""

    latex: str | None
    source: str


@dataclass(frozen=True)
class Link:
    """`target` is a URL that the report made: an anchor, or a quoted relative path."""

    text: str
    target: str


@dataclass(frozen=True)
class Badge:
    verdict: str


type Inline = str | Code | Math | Link | Badge
type Text = Inline | tuple[Text, ...]


@dataclass(frozen=True)
class Heading:
    level: int
    text: Text
    anchor: str = ""


@dataclass(frozen=True)
class Paragraph:
    text: Text
    # A class of the style sheet.
    style: str = ""


@dataclass(frozen=True)
class Items:
    items: Sequence[Text]
    # Whether the items are short, and run on in a line.
    inline: bool = False


@dataclass(frozen=True)
class Table:
    head: Sequence[Text]
    rows: Sequence[Sequence[Text]]
    # The position of the first column of numbers; all after it are numbers too.
    numbers_from: int | None = None


@dataclass(frozen=True)
class Display:
    """Displayed formulas, each with its name or with none."""

    rows: Sequence[tuple[str, Math]]
    # Whether the formulas are short, and run on in a line.
    inline: bool = False


@dataclass(frozen=True)
class Verbatim:
    """A command or a file, to be copied."""

    text: str


@dataclass(frozen=True)
class Series:
    label: str
    points: Sequence[tuple[float, float]]
    line: bool = True
    dots: bool = False


@dataclass(frozen=True)
class Plot:
    x_label: str
    y_label: str
    series: Sequence[Series]
    # Whether an axis may be logarithmic, where its values are positive and far apart.
    logarithmic: bool = False
    # Where to draw a horizontal and a vertical guide.
    level: float | None = None
    mark: float | None = None


@dataclass(frozen=True)
class Figure:
    plots: Sequence[Plot]
    caption: Text


@dataclass(frozen=True)
class Fold:
    """Blocks that the reader opens if they want them."""

    summary: str
    blocks: Sequence[Block]


type Block = Heading | Paragraph | Items | Table | Display | Verbatim | Figure | Fold

_LONG_NUMBER = re.compile(r"\d{61,}")


def shown(words: str) -> str:
    """Text on one line, with no control characters, and with the middle of very long numbers left out."""
    line = plain(words.replace("\n", " ").replace("\t", " "))
    return _LONG_NUMBER.sub(lambda run: f"{run[0][:12]}…{run[0][-6:]} ({len(run[0]):,} digits)", line)


def prose(words: str) -> Text:
    """One of the tool's own messages, in which backticks mark code."""
    parts = words.split("`")
    if len(parts) % 2 == 0:
        return words
    return tuple(Code(part) if n % 2 else part for n, part in enumerate(parts) if part)


def sentence(words: str) -> Text:
    first = words.split(" ", 1)[0]
    # A message may begin with a symbol's name, whose case matters.
    is_word = first == "a" or (first.isascii() and first.isalpha() and first.islower() and len(first) > 1)
    return prose((words[0].upper() + words[1:] if is_word else words).rstrip(".") + ".") if words else ""


def joined(parts: Iterable[Text], separator: str = ", ") -> Text:
    return tuple(piece for part in parts for piece in (separator, part))[1:]


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
