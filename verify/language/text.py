"""Writing formulas and statements in the language, so that they read back the same."""

import re
from dataclasses import replace
from fractions import Fraction
from itertools import groupby

import gmpy2

from verify.language.quantify import unbind
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.timeline import Loop
from verify.language.tree import (
    COMPARISONS,
    REDUCTIONS,
    SPACES,
    Expr,
    as_written,
    free_variables,
    is_declared_range,
)

# How tightly each op binds. Every other op is an atom. Only typeset formulas have BIG operators and FRACTIONs.
IF, IMPLIES, OR, AND, NOT, COMPARE, ADD, BIG, MUL, FRACTION, NEG, POW, ATOM = range(13)
LEVELS = {
    "if": IF,
    "implies": IMPLIES,
    "or": OR,
    "and": AND,
    "not": NOT,
    "range": COMPARE,
    **dict.fromkeys((*COMPARISONS, "chain", "member"), COMPARE),
    "add": ADD,
    "mul": MUL,
    "div": MUL,
    "neg": NEG,
    "pow": POW,
}


def printable(words: str) -> str:
    """A title or a note as one line, with nothing that a terminal or an editor would act on."""
    words = re.sub(r"[\t-\r\x85\u2028\u2029]", " ", words)
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", "\ufffd", words
    )


def fraction(value: Fraction) -> str:
    """`str` of a Python integer refuses more than 4,300 digits, and exact values get that long."""
    return str(gmpy2.mpq(value))


def formula(tree: Expr, level: int = IF) -> str:
    own = LEVELS.get(tree.op, ATOM)
    if tree.op == "number":
        own = MUL if tree.value.denominator > 1 else NEG if tree.value < 0 else ATOM
    text = _bare(tree)
    return f"({text})" if own < level else text


def _bare(tree: Expr) -> str:
    op, args = tree.op, tree.args
    match op:
        case "number":
            return fraction(tree.value)
        case "zero":
            return "0"
        case "inf":
            return "inf"
        case "var" | "ref":
            return tree.name + (f"[{','.join(_index(arg) for arg in args)}]" if args else "")
        case "call":
            return f"{formula(args[0])}({_list(args[1:])})"
        case "add":
            rest = [
                f" - {formula(a.args[0], MUL)}" if a.op == "neg" else f" + {formula(a, MUL)}"
                for a in args[1:]
            ]
            return formula(args[0], MUL) + "".join(rest)
        case "neg":
            return f"-{formula(args[0], POW)}"
        case "mul" | "div":
            return f"{formula(args[0], MUL)}{'*' if op == 'mul' else '/'}{formula(args[1], POW)}"
        case "pow":
            return f"{formula(args[0], ATOM)}^{formula(args[1], ATOM)}"
        case "defined":
            return f"{tree.name}({_list(args[:-1])})"
        case "matrix":
            return tree.name
        case "component" | "item":
            return f"{formula(args[0], ATOM)}[{_index(args[1])}]"
        case "vector":
            return f"[{_list(args)}]"
        case "chain":
            return formula(args[0]) + "".join(
                f" {COMPARISONS[a.op]} {formula(a.args[1], ADD)}" for a in args[1:]
            )
        case "and" | "or":
            return f" {op} ".join([formula(arg, LEVELS[op] + 1) for arg in args])
        case "not":
            return f"not {formula(args[0], NOT)}"
        case "implies":
            return f"{formula(args[0], OR)} implies {formula(args[1], IMPLIES)}"
        case "if":
            return f"if {formula(args[0], IMPLIES)} then {formula(args[1], IMPLIES)} else {formula(args[2])}"
        case "member":
            return f"{formula(args[0], ADD)} in {_domain(args[1])}"
        case "range":
            return f"{formula(args[0], ADD)}..{formula(args[1], ADD)}"
        case "expect":
            averaged = args[0].args[0] if tree.name else args[0]
            return f"{tree.name or 'E'}({formula(averaged)}{f' given {_list(args[1:])}' if args[1:] else ''})"
        case "table":
            return (
                "{"
                + ", ".join(f"{formula(a)}: {formula(p)}" for a, p in zip(args[::2], args[1::2], strict=True))
                + "}"
            )
    if op in COMPARISONS:
        return f"{formula(args[0], ADD)} {COMPARISONS[op]} {formula(args[1], ADD)}"
    if op not in REDUCTIONS:
        return f"{op}({_list(args)})" if args else op
    body, domain = as_written(tree)
    if domain.op == "families":
        binder = f"{domain.name} {tree.name}[{domain.args[0].name}]"
    elif domain.op in SPACES:
        binder = f"{domain.op[:-1]} {tree.name}"
    else:
        binder = tree.name if is_declared_range(tree) else f"{tree.name} in {_domain(domain)}"
    inside = f"{formula(body)} for {binder}"
    return {"collect": f"[{inside}]", "listed": inside}.get(op) or f"{REDUCTIONS[op]}({inside})"


def _domain(tree: Expr) -> str:
    return formula(tree, COMPARE if tree.op == "range" else ADD)


def _index(tree: Expr) -> str:
    text = formula(tree)
    return text.replace(" + ", "+").replace(" - ", "-")


def _list(trees: tuple[Expr, ...]) -> str:
    return ", ".join([formula(tree) for tree in trees])


def assertion(tree: Expr) -> str:
    """A hypothesis or a claim, with the `all` over its declared indices left implicit."""
    return formula(unbind(tree))


def rule(rule: Rule) -> str:
    return f"draw {formula(rule.head)} ~ {formula(rule.body)}" if rule.is_draw else f"let {binding(rule)}"


def binding(rule: Rule) -> str:
    """`left = right`. Noise that is the same at every index is written without indices."""
    blank = all(slot.variable and slot.variable.startswith("_") and not slot.offset for slot in rule.pattern)
    head = (
        replace(rule, pattern=()).head
        if rule.is_draw and blank and not free_variables(rule.body)
        else rule.head
    )
    return f"{formula(head)} = {formula(rule.body)}"


def order(loop: Loop) -> str:
    """The order of the draws, in words."""
    parts = []
    for item in loop.items:
        if isinstance(item, Rule):
            parts.append(formula(item.head))
        elif inside := order(item):
            parts.append(
                f"for each {item.index} ({inside})"
                if ", then" in inside
                else f"for each {item.index}: {inside}"
            )
    return ", then ".join(parts)


def statement(statement: Statement) -> str:
    """A self-contained file: the declarations, the fixed values, the rules, the hypotheses and the claims."""
    title = statement.title.replace('"', "”")
    declared = [symbol for symbol in statement.symbols.values() if symbol.name != "d"]
    declarations = [
        f"{sort} " + ", ".join(s.name + (f"[{','.join(s.indices)}]" if s.indices else "") for s in group)
        for sort, group in groupby(declared, key=lambda symbol: symbol.sort)
    ]
    if statement.indices:
        declarations.append(
            "index " + ", ".join(f"{i} < {formula(n, ADD)}" for i, n in statement.indices.items())
        )
    values = [rule(r) for name in statement.symbols for r in statement.rules.get(name, ()) if not r.is_draw]
    values += [f"noise {binding(law)}" for laws in statement.noise.values() for law in laws]
    values += [f"choose {statement.choice}"] * bool(statement.choice)
    rules = [
        r
        for name, group in statement.rules.items()
        for r in group
        if r.is_draw or name not in statement.symbols
    ]
    # Where the data flow leaves it open, draws happen in the order of their lines.
    in_order = iter(statement.draw_lines)
    blocks = [
        [f'title "{title}"'] if title else [],
        declarations,
        values,
        [rule(next(in_order) if r.is_draw else r) for r in rules],
        [f"assume {name}: {assertion(h.tree)}" for name, h in statement.hypotheses.items()],
        [f"claim {name}: {assertion(c.tree)}" for name, c in statement.claims.items()],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
