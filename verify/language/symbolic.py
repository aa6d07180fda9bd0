"""Formulas as sympy expressions, unevaluated, so that `x/x` stays `x/x`.

Vectors are ordinary symbols here. An operation that sympy lacks is an undefined `Function` with the language's
name; a condition of that sort is a `Predicate`.
"""

from collections.abc import Callable
from typing import Any

import sympy
from sympy.logic.boolalg import BooleanFunction

from verify.language.tree import COMPARISONS, LAWS, REDUCTIONS, Expr, Kind, as_written, branches
from verify.vocabulary import NOUNS

_BUILT_IN: dict[str, Callable[..., Any]] = {
    **{name: getattr(sympy, noun.sympy) for name, noun in NOUNS.items() if noun.sympy},
    "add": sympy.Add,
    "mul": sympy.Mul,
    "pow": sympy.Pow,
    "not": sympy.Not,
    "implies": sympy.Implies,
}


class Predicate(BooleanFunction):
    """A named condition, as `smooth(f, L)`. Its first argument is a symbol that holds the name."""

    def __new__(cls, *args: sympy.Basic, **options: Any) -> Predicate:
        return sympy.Basic.__new__(cls, *args)

    def _sympystr(self, printer: Any) -> str:
        return f"{self.args[0]}({', '.join(map(printer.doprint, self.args[1:]))})"

    def _latex(self, printer: Any) -> str:
        return printer.doprint(sympy.Function(self.args[0].name)(*self.args[1:]))


class Conjunction(sympy.And):
    """An `And` that keeps its order, since each part guards the next."""

    def __new__(cls, *args: sympy.Basic, **options: Any) -> Conjunction:
        return _in_order(cls, args)


class Disjunction(sympy.Or):
    """An `Or` that keeps its order."""

    def __new__(cls, *args: sympy.Basic, **options: Any) -> Disjunction:
        return _in_order(cls, args)


def _in_order(cls: type, args: tuple[sympy.Basic, ...]) -> Any:
    result = sympy.Basic.__new__(cls, *args)
    result._argset = frozenset(args)
    result.__dict__["args"] = args
    return result


def as_sympy(tree: Expr) -> sympy.Basic:
    op = tree.op
    if op in REDUCTIONS:
        return _reduction(tree)
    if op == "call":
        function = tree.args[0]
        return _named(function.name, tree.kind, *map(as_sympy, (*function.args, *tree.args[1:])))
    if op == "defined":
        return _named(tree.name, tree.kind, *map(as_sympy, tree.args[:-1]))
    if op == "matrix":
        return sympy.Symbol(tree.name)
    args = [as_sympy(arg) for arg in tree.args]
    if op in _BUILT_IN:
        return _BUILT_IN[op](*args, evaluate=False)
    if op in COMPARISONS:
        return sympy.Rel(*args, COMPARISONS[op], evaluate=False)
    match op:
        case "number" | "zero":
            return sympy.Rational(tree.value.numerator, tree.value.denominator)
        case "inf":
            return sympy.oo
        case "var" | "ref" if not args:
            return sympy.Symbol(tree.name)
        case "ref":
            return (
                _named(tree.name, tree.kind, *args)
                if tree.kind is Kind.TRUTH
                else sympy.Indexed(tree.name, *args)
            )
        case "neg":
            return sympy.Mul(-1, args[0], evaluate=False)
        case "div":
            return sympy.Mul(args[0], sympy.Pow(args[1], -1, evaluate=False), evaluate=False)
        case "and" | "chain" | "or":
            return (Disjunction if op == "or" else Conjunction)(*args)
        case "if" if tree.kind is Kind.TRUTH:
            return sympy.ITE(*args, evaluate=False)
        case "if":
            return sympy.Piecewise((args[1], args[0]), (args[2], True), evaluate=False)
    return _named("E" if op == "expect" else op, tree.kind, *args)


def _named(name: str, kind: Kind, *args: sympy.Basic) -> sympy.Basic:
    return Predicate(sympy.Symbol(name), *args) if kind is Kind.TRUTH else sympy.Function(name)(*args)


def _reduction(tree: Expr) -> sympy.Basic:
    body, domain = as_written(tree)
    variable, term = sympy.Symbol(tree.name), as_sympy(body)
    if tree.op not in ("sum", "mean", "prod") or domain.op != "range":
        return _named(tree.op, tree.kind, sympy.Lambda(variable, term), as_sympy(domain))
    low, high = map(as_sympy, domain.args)
    # sympy runs a reversed range backwards, where the language leaves it empty.
    high = sympy.Max(high, sympy.Add(low, -1, evaluate=False), evaluate=False)
    total = (sympy.Product if tree.op == "prod" else sympy.Sum)(term, (variable, low, high))
    if tree.op != "mean":
        return total
    size = sympy.Add(high, 1, sympy.Mul(-1, low, evaluate=False), evaluate=False)
    return sympy.Mul(total, sympy.Pow(size, -1, evaluate=False), evaluate=False)


def rule_as_sympy(head: Expr, body: Expr) -> sympy.Basic:
    """`Eq(head, body)` for a `let`, and `draw(head, law)` for a draw."""
    if branches(body)[0].op in LAWS:
        return _named("draw", Kind.TRUTH, as_sympy(head), as_sympy(body))
    if body.kind is Kind.TRUTH:
        return sympy.Equivalent(as_sympy(head), as_sympy(body), evaluate=False)
    return sympy.Eq(as_sympy(head), as_sympy(body), evaluate=False)
