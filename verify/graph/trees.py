"""Writing a graph's value as a formula of the language."""

from collections.abc import Mapping
from fractions import Fraction

from gmpy2 import mpq

from verify.errors import Unsupported
from verify.graph.node import UNARY, Node, Value
from verify.language.tree import Expr, Kind, number


def as_fraction(value: mpq) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))


def as_tree(value: Value, leaves: Mapping[Node, Expr]) -> Expr:
    """An input that is not among `leaves` stays an input. Shared nodes are written out each time."""
    if type(value) is not Node:
        return number(as_fraction(value))
    if value in leaves:
        return leaves[value]
    op = value.op
    if op in ("input", "constant"):
        return Expr("input", name=value.data) if op == "input" else number(as_fraction(value.data))
    args = tuple([as_tree(arg, leaves) for arg in value.args])
    if op == "linear":
        # Higher powers first, as polynomials are written.
        terms = sorted(zip(value.data[1], args, strict=True), key=lambda term: _rank(term[1]))
        parts = [_scaled(as_fraction(c), tree) for c, tree in terms]
        parts += [_scaled(as_fraction(value.data[0]), number(1))] if value.data[0] else []
        return parts[0] if len(parts) == 1 else Expr("add", tuple(parts))
    if op == "pow" and value.data == mpq(1, 2):
        return Expr("sqrt", args)
    if op == "pow" and value.data == -1:
        return Expr("div", (number(1), args[0]))
    if op in ("pow", "power"):
        return Expr("pow", (args[0], args[1] if op == "power" else number(as_fraction(value.data))))
    if op in (*UNARY, "mul", "min", "max"):
        return Expr(op, args)
    if op == "pick" and len(args) == 3:
        return Expr("if", (Expr("eq", (args[0], number(1)), kind=Kind.TRUTH), args[2], args[1]))
    if op in ("lt", "le", "eq"):
        return Expr("if", (Expr(op, (args[0], number(0)), kind=Kind.TRUTH), number(1), number(0)))
    raise Unsupported(f"a value with `{op}` cannot be written as a formula")


def _rank(tree: Expr) -> int:
    if tree.op == "mul" or (tree.op == "pow" and tree.args[0].op in ("component", "add")):
        return 0
    return 1 if tree.op == "component" else 2


def _scaled(coefficient: Fraction, tree: Expr) -> Expr:
    size = abs(coefficient)
    if tree.op == "number":
        tree = number(size * tree.value)
    else:
        if size.numerator != 1:
            tree = Expr("mul", (number(size.numerator), tree))
        if size.denominator != 1:
            tree = Expr("div", (tree, number(size.denominator)))
    return Expr("neg", (tree,)) if coefficient < 0 else tree
