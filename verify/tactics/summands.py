"""A stronger claim that compares two sums summand by summand, in the order in which they are written."""

from dataclasses import replace

from verify.language.statement import Statement
from verify.language.tree import Expr, Kind


def by_summands(statement: Statement, tree: Expr) -> Expr:
    """A condition that implies `tree`. It is `tree` itself if no two sums of equal length are compared."""
    if tree.op in ("and", "chain"):
        return replace(tree, args=tuple(by_summands(statement, part) for part in tree.args))
    if tree.op == "implies":
        return replace(tree, args=(tree.args[0], by_summands(statement, tree.args[1])))
    if tree.op in ("le", "ge"):
        left, right = (_summands(statement, side) for side in tree.args)
        if len(left) == len(right) > 1:
            pairs = [replace(tree, args=pair) for pair in zip(left, right, strict=True)]
            return Expr("and", tuple(pairs), kind=Kind.TRUTH)
    return tree


def _summands(statement: Statement, tree: Expr) -> list[Expr]:
    is_name = tree.op == "ref" and not tree.args and tree.name not in statement.symbols
    if is_name and len(rules := statement.rules.get(tree.name, ())) == 1 and rules[0].body.op == "add":
        tree = rules[0].body
    if tree.op != "add":
        return [tree]
    return [summand for part in tree.args for summand in _summands(statement, part)]
