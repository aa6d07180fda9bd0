"""Which spellings are one name. `μ` is `mu`, but look-alikes such as `L` and `ℒ` are never merged in silence."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from verify.errors import InputError, Place
from verify.keys import identity
from verify.language.parse import Line
from verify.language.tree import Expr, transform, walk
from verify.vocabulary.noun import KINDS

_DECLARATIONS = (*KINDS, "index")
_RULES = ("let", "draw", "noise")
_LABELLED = ("assume", "claim", "drop", "expect", "note")
# Letters that a paper uses beside the plain ones, for something else.
_OTHER_ALPHABETS = re.compile(r"\bSCRIPT|FRAKTUR|BLACK-LETTER|DOUBLE-STRUCK")
_GREEK_VARIANTS = "ςϐϑϕϖϰϱϲϴϵϹϒ"
_GREEK = re.compile(f"[Α-ΡΣ-Ωα-ω{_GREEK_VARIANTS}]")


def plain_name(text: str) -> str:
    """`η_l` is `eta_l` and `x₀` is `x0`. Look-alikes have the same plain name."""
    return _spelled_out(unicodedata.normalize("NFKC", text))


def name_among(key: str, names: Collection[str]) -> str:
    """Which of a statement's `names` is meant by `key`. It is `key` itself if none is."""
    if key in names:
        return key
    found = [name for name in names if _is_same(key, name)]
    return found[0] if len(found) == 1 else key


def from_keywords(keywords: dict[str, object], names: Collection[str]) -> dict[str, object]:
    """Keyword arguments by the names that they mean. Python itself reads the keyword `ℒ` as `L`."""
    found = {}
    for keyword, value in keywords.items():
        alike = [name for name in names if unicodedata.normalize("NFKC", name) == keyword]
        if len(alike) > 1:
            raise InputError(
                f"Python reads `{alike[0]}` and `{alike[1]}` as one keyword; give them as keys of a dict"
            )
        found[alike[0] if alike else keyword] = value
    return found


def with_names(layers: Sequence[list[Line]]) -> list[list[Line]]:
    """The lines with one spelling for each name of a symbol, rule or variable."""
    lines = [
        line
        for layer in layers
        for line in layer
        if line.keyword in (*_DECLARATIONS, *_RULES, "assume", "claim")
    ]
    spellings = list(_spellings(lines))
    if all(spelling.isascii() for spelling, _ in spellings):
        return list(layers)
    declared = [line.name for line in lines if line.keyword in _DECLARATIONS]
    names = _names(spellings, declared, ["d", *_introduced(lines)])
    _refuse_captures(lines, names)

    def renamed(part: Expr) -> Expr:
        return replace(part, name=names[part.name]) if part.op in ("name", "binder") else part

    def respelled(line: Line) -> Line:
        return replace(
            line,
            name=line.name if line.keyword in _LABELLED else names[line.name],
            indices=tuple(transform(part, renamed) for part in line.indices),
            parameters=tuple(transform(part, renamed) for part in line.parameters),
            body=transform(line.body, renamed),
        )

    own = set(map(identity, lines))
    return [[respelled(line) if identity(line) in own else line for line in layer] for layer in layers]


def with_labels(layers: Sequence[list[Line]]) -> list[list[Line]]:
    """The lines with one spelling for each name of a hypothesis or claim."""
    lines = [line for layer in layers for line in layer if line.keyword in _LABELLED]
    if all(line.name.isascii() for line in lines):
        return list(layers)
    stated = [line.name for line in lines if line.keyword in ("assume", "claim")]
    names = _names([(line.name, line.place) for line in lines], [], stated)
    return [
        [replace(line, name=names[line.name]) if line.keyword in _LABELLED else line for line in layer]
        for layer in layers
    ]


def _refuse_captures(lines: Sequence[Line], names: Mapping[str, str]) -> None:
    """Refuse a spelling that could mean a bound variable, which is spelled otherwise, or what that hides."""
    indices = {names[line.name] for line in lines if line.keyword == "index"}
    defined = {names[line.name] for line in lines if line.keyword not in (*_LABELLED, "index")} | {"inf"}
    stated = defined | indices

    def visit(tree: Expr, bound: tuple[str, ...], outer: set[str]) -> None:
        if tree.op == "name":
            own = [spelling for spelling in bound if names[spelling] == names[tree.name]]
            if own and own[-1] != tree.name and (own[1:] or names[tree.name] in outer):
                cause = f"`{tree.name}` could be the bound `{own[-1]}` or the name that it hides"
                raise InputError(
                    f"{cause}; give the bound one another letter, or use one spelling", tree.place
                )
        for n, arg in enumerate(tree.args):
            is_body = tree.args[-1].op == "binder" and n == len(tree.args) - 2
            visit(arg, (*bound, tree.args[-1].name) if is_body else bound, outer)

    for line in lines:
        head = [part for tree in (*line.indices, *line.parameters) for part in walk(tree)]
        bound = tuple(part.name for part in head if part.op == "name")
        visit(line.body, bound, stated if line.keyword in _LABELLED else defined)


def _spellings(lines: Iterable[Line]) -> Iterator[tuple[str, Place | None]]:
    for line in lines:
        if line.keyword not in _LABELLED:
            yield line.name, line.place
        for tree in (*line.indices, *line.parameters, line.body):
            yield from ((part.name, part.place) for part in walk(tree) if part.op in ("name", "binder"))


def _introduced(lines: Iterable[Line]) -> Iterator[str]:
    """The spellings on left sides and after `for`."""
    for line in lines:
        if line.keyword in _RULES:
            yield line.name
            for tree in (*line.indices, *line.parameters):
                yield from (part.name for part in walk(tree) if part.op == "name")
        yield from (part.name for part in walk(line.body) if part.op == "binder")


def _names(
    spellings: Iterable[tuple[str, Place | None]], declared: Iterable[str], introduced: Iterable[str]
) -> dict[str, str]:
    """The name that each spelling means.

    Each declared spelling is a name. So is each introduced one, unless it is another way to write a name.
    """
    families: dict[str, list[str]] = {}
    for spelling in dict.fromkeys(declared):
        families.setdefault(plain_name(spelling), []).append(spelling)
    # `epsilon` comes last, as it may be either of `ε` and `ϵ`.
    for spelling in sorted(set(introduced), key=lambda spelling: (spelling.isascii(), spelling)):
        family = families.setdefault(plain_name(spelling), [])
        if not any(_is_same(spelling, other) for other in family):
            family.append(spelling)
    names: dict[str, str] = {}
    aliases: dict[str, list[str]] = {}
    for spelling, place in spellings:
        if spelling in names:
            continue
        family = families.get(plain_name(spelling), [])
        owner = _owner(spelling, family, place)
        names[spelling] = plain_name(spelling) if owner is None else _written(owner, family)
        if owner and _is_same(spelling, owner):
            for other in aliases.setdefault(owner, []):
                if not _is_same(spelling, other):
                    cause = f"`{other}` and `{spelling}` would both mean `{owner}`; declare each, or use one"
                    raise InputError(cause, place)
            aliases[owner].append(spelling)
    return names


def _owner(spelling: str, family: Sequence[str], place: Place | None) -> str | None:
    """Which of the look-alike names in `family` is meant. None is a built-in name, or an unknown one."""
    if spelling in family:
        return spelling
    found = [name for name in family if _upright(name) == _upright(spelling)]
    found = found or [name for name in family if _is_same(spelling, name)]
    if len(found) > 1:
        raise InputError(f"`{spelling}` could be `{found[0]}` or `{found[1]}`; write one of those", place)
    if found or not family or _upright(spelling).isascii() or spelling == "𝔼":
        return next(iter(found), None)
    if len(family) == 1 and not any(map(_is_other_letter, spelling + family[0])):
        return family[0]  # in bold type, or with a ligature
    raise InputError(f"unknown name `{spelling}`; it looks like `{family[0]}`, which is another name", place)


def _written(name: str, family: Sequence[str]) -> str:
    """The plainest spelling that still tells `name` from the rest of its family."""
    if len(family) == 1:
        return _spelled_out(_upright(name))
    return _upright(name) if len(set(map(_upright, family))) == len(family) else name


def _is_same(one: str, other: str) -> bool:
    """Whether they differ only as `μ`, `𝜇` and `mu` do. Both `ε` and `ϵ` are `epsilon`, but not each other."""
    one, other = _upright(one), _upright(other)
    if _spelled_out(one) != _spelled_out(other):
        return False
    mine, theirs = _greek(one), _greek(other)
    return all(mine[start] == theirs[start] for start in mine.keys() & theirs.keys())


def _greek(name: str) -> dict[int, str]:
    """The Greek letters of a name, by where each starts once the name is spelled out."""
    starts = accumulate((len(_spelled_out(letter)) for letter in name), initial=0)
    return {start: letter for start, letter in zip(starts, name, strict=False) if _GREEK.match(letter)}


def _is_other_letter(letter: str) -> bool:
    is_variant = letter in _GREEK_VARIANTS or _decomposed(letter) in _GREEK_VARIANTS
    return is_variant or bool(_OTHER_ALPHABETS.search(unicodedata.name(letter, "")))


def _upright(text: str) -> str:
    """Without italics and subscripts, and with the micro sign as a Greek letter."""

    def upright(letter: str) -> str:
        is_italic = unicodedata.name(letter, "").startswith("MATHEMATICAL ITALIC") or letter in "ℎµ"
        is_lowered = unicodedata.decomposition(letter).startswith("<sub>")
        return _decomposed(letter) if is_italic or is_lowered else letter

    return text if text.isascii() else "".join(map(upright, unicodedata.normalize("NFC", text)))


def _decomposed(letter: str) -> str:
    """One step towards the plain letter: an italic `ϵ` is `ϵ`, and not yet `ε`."""
    codes = [code for code in unicodedata.decomposition(letter).split() if not code.startswith("<")]
    return "".join(chr(int(code, 16)) for code in codes) or letter


def _spelled_out(text: str) -> str:
    def spell(match: re.Match[str]) -> str:
        letter = unicodedata.normalize("NFKC", match[0])
        word = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        return word.capitalize() if letter.isupper() else word

    return _GREEK.sub(spell, text)
