"""Writing a graph's value as a formula of the language."""

from collections.abc import Mapping
from fractions import Fraction

from gmpy2 import mpq

from verify import limits
from verify.errors import TooMuchWork, Unsupported
from verify.graph.node import Node, Value, dependencies
from verify.graph.rewrite import summands
from verify.language.tree import Expr, Kind, number
from verify.rationals import as_fraction
from verify.vocabulary import UNARY

_LARGEST = 30_000


def as_tree(value: Value, leaves: Mapping[Node, Expr]) -> Expr:
    """An input that is not among `leaves` stays an input."""
    # Shared nodes are written out each time, so a small graph can come to an enormous formula.
    sizes: dict[Value, int] = {}
    for node in dependencies([value]):
        sizes[node] = 1 + sum(sizes.get(arg, 1) for arg in node.args)
    if sizes.get(value, 1) > _LARGEST:
        raise TooMuchWork(f"a formula would have more than {_LARGEST:,} parts")
    return _tree(value, leaves)


def _tree(value: Value, leaves: Mapping[Node, Expr], depth: int = 0) -> Expr:
    if type(value) is not Node:
        return number(as_fraction(value))
    if value in leaves:
        return leaves[value]
    if depth > limits.NESTING:
        raise Unsupported("a value is nested too deeply to be written as a formula")
    op = value.op
    if op in ("input", "constant"):
        return Expr("input", name=value.data) if op == "input" else number(as_fraction(value.data))
    if op == "linear":
        # Higher powers first, as polynomials are written.
        terms = [(as_fraction(c), _tree(term, leaves, depth + 1)) for term, c in summands(value).items() if c]
        terms.sort(key=lambda term: _rank(term[1]))
        parts = [
            _scaled(c, tree) if c > 0 or not n else Expr("neg", (_scaled(-c, tree),))
            for n, (c, tree) in enumerate(terms)
        ]
        return Expr("add", tuple(parts)) if len(parts) > 1 else parts[0] if parts else number(0)
    args = tuple([_tree(arg, leaves, depth + 1) for arg in value.args])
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
    return {"component": 1, "number": 3}.get(tree.op, 2)


def _scaled(coefficient: Fraction, tree: Expr) -> Expr:
    if tree.op == "number":
        return number(coefficient * tree.value)
    if coefficient.numerator != 1:
        tree = (
            Expr("neg", (tree,))
            if coefficient.numerator == -1
            else Expr("mul", (number(coefficient.numerator), tree))
        )
    return Expr("div", (tree, number(coefficient.denominator))) if coefficient.denominator > 1 else tree
