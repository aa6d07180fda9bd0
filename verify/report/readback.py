"""A statement as the tool understood it, set as mathematics."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

from verify.language import text
from verify.language.rules import Rule
from verify.language.statement import Formula, Statement
from verify.language.timeline import Loop
from verify.language.tree import Expr, number, walk
from verify.report import latex
from verify.report.model import Block, Display, Math, Paragraph, Text, counted, joined, shown
from verify.vocabulary import LAWS, ORACLES

# A formula with more parts is not typeset, and one with more characters is cut short.
_PARTS = 400
_CHARACTERS = 2000
# How many rules of one name, and how many lines of one kind, are shown.
_ENTRIES = 8
_LINES = 200
_SORTS = {
    "integer": r"\in \mathbb{Z}",
    "real": r"\in \mathbb{R}",
    "vector": r"\in \mathbb{R}^{d}",
    "set": r"\subseteq \mathbb{R}^{d}" + latex.words(", closed, convex and not empty"),
    "function": r"\,:\,\mathbb{R}^{d}\to \mathbb{R}",
    "operator": r"\,:\,\mathbb{R}^{d}\to \mathbb{R}^{d}",
}


def math(tree: Expr, source: str | None = None) -> Math:
    source = text.formula(tree) if source is None else source
    return _cut(source) or Math(latex.formula(tree) if _is_small(tree) else None, source)


def assertion(keyword: str, formula: Formula) -> Math:
    return math(formula.tree, f"{keyword} {formula.name}: {text.assertion(formula.tree)}")


def rule(rule: Rule, *, is_noise: bool = False) -> Math:
    source = f"noise {text.binding(rule)}" if is_noise else text.rule(rule)
    if cut := _cut(source):
        return cut
    head = latex.formula(rule.head)
    if is_noise:
        is_bare = "[" not in source.partition("=")[0]
        head = latex.words("error of ") + (latex.name(rule.name) if is_bare else head)
    sign, body = r"\;∼\;" if rule.is_draw else "=", rule.body
    if body.op == "table" and body.args[1:] == (number(1),):
        sign, body = "=", body.args[0]
    return Math(f"{head} {sign} {latex.formula(body)}" if _is_small(body) else None, source)


def _is_small(tree: Expr) -> bool:
    return next(islice(walk(tree), _PARTS, None), None) is None


def _cut(source: str) -> Math | None:
    """The formula as text, if it or a number in it is too long to typeset."""
    short = shown(source)
    if len(short) > _CHARACTERS:
        return Math(None, short[:_CHARACTERS] + " …")
    return Math(None, short) if short != source else None


def statement(statement: Statement) -> Iterator[Block]:
    """All but the claims."""
    yield from _symbols(statement)
    yield from _titled("Fixed values", fixed_values(statement))
    defined = [
        rules for name, rules in statement.rules.items() if name not in statement.symbols or rules[0].is_draw
    ]
    yield from _titled("Definitions", _rules(defined))
    if order := _order(statement.timeline.run):
        yield Paragraph(("Order of the draws: ", order, "."))
    parts = [part for tree in statement.trees for part in walk(tree)]
    for law in (LAWS[op] for op in sorted(ORACLES & {part.op for part in parts})):
        spelled = Math(latex.words(law.name) + "(m,v)", f"{law.name}(m, v)")
        yield Paragraph(
            ("Here ", spelled, f" is any law with {law.terms}, independent of the other draws of its step.")
        )
    if statement.choice:
        yield Paragraph(f"Where several points qualify, the lexicographically {statement.choice} is chosen.")
    yield from _titled("Hypotheses", _assertions("assume", statement.hypotheses.values()))


def claims(statement: Statement) -> Iterator[Block]:
    return _titled("Claims", _assertions("claim", statement.claims.values()))


def fixed_values(statement: Statement) -> list[Block]:
    given = [
        rules for name in statement.symbols if (rules := statement.rules.get(name)) and not rules[0].is_draw
    ]
    return [*_rules(given, inline=True), *_rules(list(statement.noise.values()), inline=True, is_noise=True)]


def _rules(groups: Sequence[Sequence[Rule]], *, inline: bool = False, is_noise: bool = False) -> list[Block]:
    kept = [item for rules in groups for item in rules[:_ENTRIES]][:_LINES]
    rows = [("", rule(item, is_noise=is_noise)) for item in kept]
    return _displayed(Display(rows, inline), sum(map(len, groups)))


def _assertions(keyword: str, formulas: Iterable[Formula]) -> list[Block]:
    every = list(formulas)
    return _displayed(Display([(f.name, assertion(keyword, f)) for f in every[:_LINES]]), len(every))


def _displayed(display: Display, total: int) -> list[Block]:
    blocks: list[Block] = [display] if display.rows else []
    if left_out := total - len(display.rows):
        blocks.append(Paragraph(f"The file has {counted(left_out, 'more line')} of this kind.", "aside"))
    return blocks


def _titled(title: str, blocks: list[Block]) -> Iterator[Block]:
    if blocks:
        yield Paragraph(title, "label")
        yield from blocks


def _symbols(statement: Statement) -> Iterator[Block]:
    declared = [symbol for symbol in statement.symbols.values() if symbol.name != "d"]
    declared.sort(key=lambda symbol: list(_SORTS).index(symbol.sort))
    parts: list[Text] = []
    for sort, group in groupby(declared[:_LINES], key=lambda symbol: symbol.sort):
        refs = [Expr("ref", tuple(Expr("var", name=i) for i in s.indices), s.name) for s in group]
        source = f"{sort} {', '.join(map(text.formula, refs))}"
        parts.append(Math(",".join(map(latex.formula, refs)) + _SORTS[sort], source))
    ranges = [
        math(Expr("lt", (Expr("var", name=index), bound))) for index, bound in statement.indices.items()
    ]
    if parts:
        counting = (" Indices count from 0: ", joined(ranges), ".") if ranges else ""
        yield Paragraph(("Symbols: ", joined(parts, "; "), ".", counting, _freedom(statement)))


def _freedom(statement: Statement) -> Text:
    free: list[Text] = [math(Expr("ref", name=name)) for name in statement.free_symbols[:_LINES]]
    is_spatial = statement.is_spatial
    if is_spatial and "d" not in statement.rules:
        free.append(("the dimension ", math(Expr("ref", name="d"))))
    oracles = dict.fromkeys(oracle.name for oracle in statement.oracles)
    free += [
        ("the noise of ", math(Expr("ref", name=name))) for name in oracles if name not in statement.noise
    ]
    if statement.rules.keys().isdisjoint(statement.symbols) and not statement.noise:
        return " The claims are for all values" + " and in every dimension" * is_spatial + "."
    return (" The claims are for all values of ", joined(free), ".") if free else ""


def _order(loop: Loop) -> Text:
    parts: list[Text] = []
    for item in loop.items:
        if isinstance(item, Rule):
            parts.append(math(item.head))
        elif inside := _order(item):
            parts.append(("for each ", math(Expr("var", name=item.index)), " (", inside, ")"))
    return joined(parts, ", then ")
