"""What to tell someone whose text does not parse, or who uses a name that the language lacks."""

import re
import unicodedata
from collections.abc import Collection
from difflib import get_close_matches

import lark

from verify.errors import InputError, Place

_KEYWORDS = (
    "title use integer real vector set function operator index let draw noise choose "
    "assume claim drop expect note effort"
)
_WORDS = ("and", "or", "not", "implies", "in", "if", "then", "else", "for", "given")
_POWER = "write a power with `^`, as in `q^T`"
_STAR = "a name has no star; write `x_star`"
_CHARACTERS = {
    "∑": "write `sum(a[i] for i)`",
    "∏": "write `prod(a[i] for i)`",
    "∀": "a free index already means “for all”; or write `all(P for vector x)`",
    "∃": "write `any(P for vector x)`",
    "⌊": "write `floor(x)`",
    "⌈": "write `ceil(x)`",
    "%": "write `mod(a, b)`; a comment starts with `#`",
    "&": "write `and`",
    ";": "give each thing a line of its own, or join conditions with `and`",
    "≲": "write `a <= O(b)`",
    "⊤": "write an inner product as `dot(u, v)`",
    **dict.fromkeys("\\$", "LaTeX is not read; write `gamma/2` for `\\frac{\\gamma}{2}`"),
    **dict.fromkeys("⋆★☆", _STAR),
    **dict.fromkeys("₊₋", "write indices in brackets, as in `x[t+1]`"),
    **dict.fromkeys("⁺⁻⁽", _POWER),
    **dict.fromkeys("'′’", "a name has no prime; write `x_prime`"),
    **dict.fromkeys("\u0302\u0303\u0304\u0305", "write an accent as a word, as in `x_bar`"),
}
# Slips that show in the text before the unexpected token and from it on: (before, from it on, advice).
_SLIPS = (
    (r"\d$", r",\d", "write a number with a decimal point and no commas, as `0.5` or `1000`"),
    (r"\w$", r"[*∗]", _STAR),
    (r"\w[*∗][‖|]*\s*$", r"[),\]<>=≤≥²^]", _STAR),
    (r"\w\^$", r"[*∗]", _STAR),
    (r"\w_$", r"\{", "write indices in brackets, as in `x[t+1]`"),
    (r"^(let|real|integer)\b[^=]*$", r"[²³^]", "a name has no power; write `sigma2`"),
    (r"^(assume|claim)\b[^:]*$", r"", "give it a one-word name and a colon, as in `claim bound: …`"),
    (r"^(assume|claim)\b", r",", "join conditions with `and`"),
    (r"^index\b", r"in\b|[∈≤=]|<=", "write `index i < N`, which means 0..N−1"),
    (r"^draw\b", r"=", "write `draw NAME ~ LAW`"),
    (r"[E𝔼][(\[]", r"\|", "write a conditional expectation as `E(e given t)`"),
    (r"", r"if\b", "write a branch as `if … then … else …`"),
    (r"[-+*(=:]\s*$", r"<", "write an inner product as `dot(u, v)`"),
)
_FACTORS = ("ROOT", "NABLA", "OPEN_ANGLE")
_JOINTS = ("for", "then", "else", "if", "given")
_CLOSERS = {
    "RPAR": ")",
    "RSQB": "]",
    "RBRACE": "}",
    "BARS": "‖",
    "BAR": "|",
    "_THEN": "then",
    "_ELSE": "else",
    "COLON": ":",
}
# Other people's names for what the language has, in lower case.
_SYNONYMS = {
    "ln": "write `log(x)`",
    "e": "write `exp(1)` for the number, and `E(…)` for an expectation",
    "bernoulli": "write `coin(p)`",
    "strongly_convex": "write `convex(f, mu)`",
    "inner": "write `dot(u, v)`",
    "nabla": "write `grad(f, x)`",
    "var": "write `E((Z - E(Z))^2)`",
    "clip": "define it with `let`, as in `let clip(v) = v/max(1, norm(v))`",
    "proj": "write `project(C, x)`",
    "gaussian": "write `normal(mean, deviation)`",
    "prob": "write `Pr(condition)`",
}
# Comparing names takes time quadratic in their length.
_LONGEST_NAME = 100


def suggestion(name: str, known: Collection[str]) -> str:
    near = [other for other in known if _folded(other) == _folded(name)]
    near = near or get_close_matches(name[:_LONGEST_NAME], known, 1)
    return f"; did you mean `{near[0]}`?" if near else ""


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower()


def unknown_name(name: str, own: Collection[str], built_in: Collection[str]) -> str:
    """The likeliest cause: a missing `*`, an index run into its name, another word for it, or a typo."""
    cause = f"unknown name `{name}`"
    for cut in range(1, min(len(name), _LONGEST_NAME)):
        if name[:cut] in own and name[cut:] in own:
            return f"{cause}; to multiply, write `{name[:cut]}*{name[cut:]}`"
    if name.lower() in _WORDS and name.lower() not in map(str.lower, own) and not name.islower():
        return _lower_case(name)
    if name in built_in:
        return f"`{name}` takes its arguments in round brackets, as in `{name}(…)`"
    if name.lower() in _SYNONYMS and name.lower() not in map(str.lower, own):
        return f"{cause}; {_SYNONYMS[name.lower()]}"
    return cause + suggestion(name, [*own, *built_in])


def odd_character(character: str, place: Place) -> InputError:
    plain = unicodedata.normalize("NFKC", character)
    advice = _CHARACTERS.get(character) or (_POWER if is_raised(character) else "")
    if "⁄" in plain:
        advice = f"write `{plain.replace('⁄', '/')}`"
    if character in '"“„‘':
        advice = "text in quotes ends on the same line, and goes after `title`, `use` or `note`"
    code = "" if character.isascii() else f" (U+{ord(character):04X})"
    return InputError(f"unexpected character {character!r}{code}" + (f": {advice}" if advice else ""), place)


def is_raised(character: str) -> bool:
    return unicodedata.decomposition(character).startswith("<super>")


def _lower_case(word: str) -> str:
    return f"keywords are in lower case; write `{word.lower()}` for `{word}`"


def _miscased(before: str, token: lark.Token) -> tuple[str, int] | None:
    """A keyword in capitals, with its column. `NOT`, `IF` and `IN` may pass for names, so they show one token later."""
    if token.lower() in _WORDS and not token.islower():
        return str(token), len(before) + 1
    found = re.search(r"\b(not|if|in)\s*(\(.*\)\s*)?$", before, re.IGNORECASE)
    return (found[1], found.start() + 1) if found and not found[1].islower() else None


def _trailing_comma(token: lark.Token, text: str, file: str) -> Place | None:
    """The comma at the end of a line, if that is why `token` is unexpected."""
    lines = text.split("\n")
    code = [line.partition("#")[0].rstrip() for line in lines]
    end = len(lines) if token.type == "$END" else token.line or 1
    # Where no line may end, the lexer skips the break and takes the next line's keyword for a name.
    if token.type not in ("$END", "_NEWLINE") and (token != "," or len(code[end - 1]) != token.column):
        if lines[end - 1].partition(" ")[0] not in _KEYWORDS.split():
            return None
        end -= 1
    last = next((n for n in reversed(range(end)) if code[n]), None)
    return Place(file, last + 1, len(code[last])) if last is not None and code[last].endswith(",") else None


def syntax_error(error: lark.UnexpectedToken | lark.UnexpectedCharacters, text: str, file: str) -> InputError:
    place = Place(file, error.line, error.column)
    if isinstance(error, lark.UnexpectedCharacters):
        return odd_character(error.char, place)
    token, expected = error.token, error.accepts or error.expected
    if comma := _trailing_comma(token, text, file):
        return InputError(
            "nothing follows this comma; remove it, or indent the line that continues it", comma
        )
    if token.type in ("$END", "_NEWLINE"):
        if token.type == "$END":
            place = Place(file, token.end_line or 1, token.end_column or 1)
        # Where an operand is still due, a bar would open something.
        closers = {} if "NAME" in expected else _CLOSERS
        missing = next((f": `{hint}` is missing" for name, hint in closers.items() if name in expected), "")
        return InputError(
            f"the line ends too early{missing} (to continue a line, indent the next one)", place
        )
    if "LET" in expected:
        if token.lower() in _WORDS:
            return InputError(
                f"a line cannot start with `{token}`; indent it to continue the line above", place
            )
        hint = suggestion(token, _KEYWORDS.split()) or f"; it starts with one of: {_KEYWORDS}"
        return InputError(f"a line cannot start with `{token}`{hint}", place)
    line = text.split("\n")[error.line - 1]
    before, rest = line[: error.column - 1], line[error.column - 1 :]
    if before.isspace() and token in _KEYWORDS.split():
        return InputError(f"an indented line continues the line above; move `{token}` to the margin", place)
    if miscased := _miscased(before, token):
        word, column = miscased
        return InputError(_lower_case(word), place._replace(column=column))
    if (is_raised(token[0]) and token.type != "SUPERSCRIPT") or token[0] in "¼½¾":
        return odd_character(token[0], place)
    is_factor = token.type in _FACTORS or (
        token[0].isalnum() and token not in _JOINTS and token.type != "SUPERSCRIPT"
    )
    if ("TIMES" in expected and is_factor) or (token.type == "BARS" and "NAME" not in expected):
        return InputError(f"write `*` before `{token}` to multiply", place)
    for earlier, later, advice in _SLIPS:
        if re.match(later, rest) and re.search(earlier, before):
            return InputError(f"unexpected `{token}`: {advice}", place)
    return InputError(f"unexpected `{token}`", place)
