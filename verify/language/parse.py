"""From text to lines. Names are not looked up yet: every one is an `Expr` with op `name`."""

import re
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from importlib.resources import files
from typing import Any

import gmpy2
import lark

from verify import limits
from verify.errors import InputError, Place
from verify.keys import identity
from verify.language import hints
from verify.language.tree import CHOICES, COMPARISONS, Expr
from verify.rationals import (
    as_fraction,
)

_RELATIONS = {spelling: op for op, spelling in COMPARISONS.items()} | {
    "=": "eq",
    "≠": "ne",
    "≤": "le",
    "⩽": "le",
    "≥": "ge",
    "⩾": "ge",
    "≦": "le",
    "≧": "ge",
}
_NOTHING = Expr("number")


@dataclass(frozen=True)
class Line:
    """One thing that a file says. A line that lists several things gives several of these."""

    keyword: str
    name: str
    place: Place
    indices: tuple[Expr, ...] = ()
    parameters: tuple[Expr, ...] = ()
    body: Expr = _NOTHING


def parse(text: str, file: str) -> list[Line]:
    try:
        return _Builder(file).lines(_parser().parse(text))
    except (lark.UnexpectedToken, lark.UnexpectedCharacters) as error:
        raise hints.syntax_error(error, text, file) from None


def tokens(text: str) -> int:
    """About how many names, numbers and signs `text` has. Counting is far quicker than parsing."""
    return sum(piece[0] != "#" for piece in re.findall(r'#.*|"[^"\n]*"|\w+|\S', text))


@cache
def _parser() -> lark.Lark:
    return lark.Lark(files(__package__).joinpath("grammar.lark").read_text("utf-8"), parser="lalr")


class _Builder:
    """Has a method for each rule of the grammar. Lark's own transformers take twice as long."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.digits = 0
        # The height and size of each formula.
        self.measures: dict[Hashable, tuple[int, int]] = {}

    def lines(self, tree: lark.ParseTree) -> list[Line]:
        # No recursion, since the limit on nesting is only checked on the way up.
        waiting, parents_first = [tree], []
        while waiting:
            parents_first.append(top := waiting.pop())
            waiting += [child for child in top.children if type(child) is lark.Tree]
        built: list[Any] = []
        for top in reversed(parents_first):
            args = [built.pop() if type(child) is lark.Tree else child for child in reversed(top.children)]
            built.append(getattr(self, top.data)(*reversed(args)))
        return list(built[0])

    def at(self, item: lark.Token | Expr) -> Place:
        if isinstance(item, Expr):
            assert item.place
            return item.place
        return Place(self.file, item.line or 1, item.column or 1)

    def node(self, op: str, where: lark.Token | Expr, *args: Expr, name: str = "") -> Expr:
        expr = Expr(op, args, name, place=self.at(where))
        parts = [self.measures.get(identity(arg), (1, 1)) for arg in args]
        height = 1 + max((height for height, _ in parts), default=0)
        # A chain reads its middle terms twice, so nested chains double in size.
        size = 1 + sum(size for _, size in parts)
        if size > 2 * limits.TOKENS:
            raise InputError("this formula is too large; name a part with `let`", expr.place)
        if height > limits.NESTING:
            raise InputError(
                f"formulas nest at most {limits.NESTING} deep; name a part with `let`", expr.place
            )
        self.measures[identity(expr)] = height, size
        return expr

    def spelled(self, name: lark.Token) -> str:
        """A name as it is written. A raised letter is a power, and must not melt into the name."""
        if name.isascii():
            return str(name)
        for offset, character in enumerate(name):
            if hints.is_raised(character) or not re.fullmatch(
                r"\w+", unicodedata.normalize("NFKC", character)
            ):
                place = self.at(name)
                raise hints.odd_character(character, place._replace(column=place.column + offset))
        return str(name)

    def start(self, *groups: list[Line]) -> list[Line]:
        return [line for group in groups for line in group]

    def title(self, text: lark.Token) -> list[Line]:
        return [Line("title", text[1:-1], self.at(text))]

    def use(self, text: lark.Token) -> list[Line]:
        return [Line("use", text[1:-1], self.at(text))]

    def lemmas(self, word: lark.Token) -> list[Line]:
        return [Line("lemmas", "", self.at(word))]

    def choose(self, end: lark.Token) -> list[Line]:
        if end not in CHOICES:
            raise InputError("write `choose least` or `choose greatest`", self.at(end))
        return [Line("choose", str(end), self.at(end))]

    def declare(self, sort: lark.Token, *heads: Line) -> list[Line]:
        return [replace(head, keyword=str(sort)) for head in heads]

    def index(self, *bounds: Line) -> list[Line]:
        return list(bounds)

    def bounded(self, name: lark.Token, bound: Expr) -> Line:
        return Line("index", self.spelled(name), self.at(name), body=bound)

    def rule(self, keyword: lark.Token, head: Line, body: Expr) -> list[Line]:
        return [replace(head, keyword=str(keyword), body=body)]

    def assertion(self, keyword: lark.Token, label: lark.Token, body: Expr) -> list[Line]:
        return [Line(str(keyword), self.spelled(label), self.at(label), body=body)]

    def drop(self, *labels: lark.Token) -> list[Line]:
        return [Line("drop", self.spelled(label), self.at(label)) for label in labels]

    def expect(self, label: lark.Token, verdict: lark.Token) -> list[Line]:
        return [Line("expect", self.spelled(label), self.at(label), body=self.word(verdict))]

    def note(self, label: lark.Token, topic: lark.Token | None, *pieces: lark.Token) -> list[Line]:
        words = Expr("text", name=" ".join(piece[1:-1] for piece in pieces))
        about = self.word(topic) if topic else Expr("name", name="remark")
        return [Line("note", self.spelled(label), self.at(label), (about,), body=words)]

    def effort(self, top: lark.Token, _over: lark.Token | None, bottom: lark.Token | None) -> list[Line]:
        share, whole = self.number(top).value, self.number(bottom).value if bottom else 1
        if not whole or not Fraction(1, limits.EFFORT) <= share / whole <= limits.EFFORT:
            raise InputError(f"`effort` lies between 1/{limits.EFFORT} and {limits.EFFORT}", self.at(top))
        return [Line("effort", "", self.at(top), body=Expr("number", value=share / whole))]

    def head(self, name: lark.Token, indices: Any, parameters: Any = None) -> Line:
        if len(indices or ()) > limits.INDICES:
            raise InputError(f"a name takes at most {limits.INDICES} indices", self.at(name))
        return Line("", self.spelled(name), self.at(name), indices or (), parameters or ())

    declared = head

    def indices(self, *items: Any) -> tuple[Any, ...]:
        return items

    parameters = outcome = indices

    def implies(self, left: Expr, word: lark.Token, right: Expr) -> Expr:
        return self.node("implies", word, left, right)

    def either(self, *parts: Expr) -> Expr:
        return self.node("or", parts[0], *parts)

    def both(self, *parts: Expr) -> Expr:
        return self.node("and", parts[0], *parts)

    def negate(self, word: lark.Token, part: Expr) -> Expr:
        return self.node("not", word, part)

    def relation(self, token: lark.Token) -> lark.Token:
        return token

    def comparison(self, *items: Any) -> Expr:
        links = [
            self.node(_RELATIONS[items[n]], items[n], items[n - 1], items[n + 1])
            for n in range(1, len(items), 2)
        ]
        return links[0] if len(links) == 1 else self.node("chain", links[0], *links)

    def member(self, item: Expr, word: lark.Token, domain: Expr) -> Expr:
        return self.node("member", word, item, domain)

    def not_member(self, item: Expr, negation: lark.Token, word: lark.Token, domain: Expr) -> Expr:
        return self.negate(negation, self.member(item, word, domain))

    def sum(self, first: Expr, *rest: Any) -> Expr:
        terms = [self.unary(sign, term) for sign, term in zip(rest[::2], rest[1::2], strict=True)]
        return self.node("add", rest[0], first, *terms)

    def binary(self, left: Expr, operator: lark.Token, right: Expr) -> Expr:
        return self.node(
            {"TIMES": "mul", "OVER": "div", "POWER": "pow"}[operator.type], operator, left, right
        )

    def unary(self, operator: lark.Token, operand: Expr) -> Expr:
        if operator.type == "PLUS":
            return operand
        return self.node("neg" if operator.type == "MINUS" else "sqrt", operator, operand)

    def subscript(self, base: Expr, indices: tuple[Expr, ...]) -> Expr:
        return self.node("subscript", base, base, *indices)

    def superscript(self, base: Expr, digits: lark.Token) -> Expr:
        exponent = self.number(digits.update(value=unicodedata.normalize("NFKC", digits.lstrip("⁻"))))
        return self.node(
            "pow", digits, base, self.node("neg", digits, exponent) if "⁻" in digits else exponent
        )

    def call(self, function: Expr, arguments: tuple[Expr, ...]) -> Expr:
        return self.node("call", function, function, *arguments)

    def reduce(self, function: Expr, body: Expr, *binders: list[Expr]) -> Expr:
        for binder in reversed([binder for group in binders for binder in group]):
            body = self.node("reduce", function, function, body, binder)
        return body

    def given(self, function: Expr, body: Expr, *steps: Expr) -> Expr:
        return self.node("given", function, function, body, *steps)

    def over_indices(self, *names: lark.Token) -> list[Expr]:
        return [self.node("binder", name, name=self.spelled(name)) for name in names]

    def over_domain(self, name: lark.Token, _word: lark.Token, domain: Expr) -> list[Expr]:
        return [self.node("binder", name, domain, name=self.spelled(name))]

    def over_space(self, sort: lark.Token, *heads: Line) -> list[Expr]:
        if sort not in ("vector", "real", "integer"):
            raise InputError(
                "write `for i`, `for i in a..b`, `for vector x`, `for real x` or `for integer n`",
                self.at(sort),
            )
        spaces = [
            self.node("families", sort, *head.indices, name=str(sort))
            if head.indices
            else self.node(f"{sort}s", sort)
            for head in heads
        ]
        return [
            replace(self.node("binder", sort, space, name=head.name), place=head.place)
            for head, space in zip(heads, spaces, strict=True)
        ]

    def span(self, low: Expr, high: Expr) -> Expr:
        return self.node("range", low, low, high)

    def number(self, token: lark.Token) -> Expr:
        digits, _, exponent = token.lower().replace("−", "-").partition("e")
        if len(exponent) > 6 or len(digits) + abs(int(exponent or 0)) > limits.NUMBER_DIGITS:
            raise InputError(f"a number has at most {limits.NUMBER_DIGITS} digits", self.at(token))
        whole, _, decimals = digits.partition(".")
        # `int` refuses more than 4,300 digits, and `mpz` does not.
        value = gmpy2.mpz(whole + decimals, 10) * gmpy2.mpq(10) ** (int(exponent or 0) - len(decimals))
        self.digits += value.numerator.num_digits() + value.denominator.num_digits()
        if self.digits > 2 * limits.FILE_BYTES:
            raise InputError("written out, these numbers would not fit in a file", self.at(token))
        return Expr("number", value=as_fraction(value), place=self.at(token))

    def name(self, token: lark.Token) -> Expr:
        if token == "∞":
            return Expr("inf", place=self.at(token))
        return Expr("name", name=self.spelled(token), place=self.at(token))

    def word(self, token: lark.Token) -> Expr:
        """A verdict or a topic, which is no name of the user's."""
        return Expr("name", name=unicodedata.normalize("NFKC", token), place=self.at(token))

    def vector(self, bracket: lark.Token, *items: Expr | None) -> Expr:
        return self.node("vector", bracket, *filter(None, items))

    def collect(self, bracket: lark.Token, body: Expr, binders: list[Expr]) -> Expr:
        if len(binders) > 1:
            raise InputError("a vector is built over one index", binders[1].place)
        return self.node("collect", bracket, body, binders[0])

    def table(self, brace: lark.Token, *outcomes: tuple[Expr, Expr]) -> Expr:
        return self.node("table", brace, *(part for outcome in outcomes for part in outcome))

    def norm(self, bars: lark.Token, vector: Expr, _bars: lark.Token) -> Expr:
        return self.node("norm", bars, vector)

    def absolute(self, bar: lark.Token, number: Expr, _bar: lark.Token) -> Expr:
        return self.node("abs", bar, number)

    def gradient(self, nabla: lark.Token, name: lark.Token, indices: Any, point: Expr) -> Expr:
        function = self.subscript(self.name(name), indices) if indices else self.name(name)
        return self.call(self.node("name", nabla, name="grad"), (function, point))

    def dot(self, bracket: lark.Token, left: Expr, right: Expr) -> Expr:
        return self.node("dot", bracket, left, right)

    def branch(self, word: lark.Token, *parts: Expr) -> Expr:
        return self.node("if", word, *parts)
