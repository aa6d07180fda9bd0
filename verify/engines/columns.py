"""One operation on a whole column of states. Columns of rationals skip the dispatch on each entry."""

from collections.abc import Sequence
from itertools import repeat
from operator import add, attrgetter, eq, le, lt, mul, sub
from typing import Any

import gmpy2
from gmpy2 import mpq

from verify.graph.node import ONE, ZERO, Node
from verify.graph.numbers import Balls
from verify.vocabulary import UNARY

type Column = list[Any]

_TESTS = {"lt": lt, "le": le, "eq": eq}
_TRUTHS = (ZERO, ONE)


def is_rational(column: Column) -> bool:
    return set(map(type, column)) == {mpq}


def apply(numbers: Balls, node: Node, args: Sequence[Column]) -> Column:
    if node.op == "pick" and is_rational(args[0]):
        if len(args) == 3:
            return [then if test else otherwise for test, otherwise, then in zip(*args, strict=True)]
        return [args[1 + int(index)][row] for row, index in enumerate(args[0])]
    if all(map(is_rational, args)) and (column := _rational(numbers, node, args)) is not None:
        return column
    return list(map(numbers.apply, repeat(node), zip(*args, strict=True)))


def product(numbers: Balls, xs: Column, ys: Column) -> Column:
    if is_rational(xs) and is_rational(ys):
        return list(map(mul, xs, ys, strict=True))
    return list(map(numbers.mul, xs, ys, strict=True))


def short(numbers: Balls, column: Column) -> Column:
    """`column`, with balls for the rationals that have grown too long."""
    if is_rational(column):
        parts = (map(attrgetter(part), column) for part in ("numerator", "denominator"))
        if sum(max(map(gmpy2.bit_length, part)) for part in parts) <= numbers.exact_bits:
            return column
    return [numbers.short(x) if type(x) is mpq else x for x in column]


def _rational(numbers: Balls, node: Node, args: Sequence[Column]) -> Column | None:
    xs = args[0]
    match node.op:
        case "linear":
            return _linear(node.data[0], node.data[1], args)
        case "mul":
            return short(numbers, list(map(mul, *args, strict=True)))
        case "pow" if node.data == 2:
            return short(numbers, list(map(mul, xs, xs, strict=True)))
        case "lt" | "le" | "eq":
            return list(map(_TRUTHS.__getitem__, map(_TESTS[node.op], xs, repeat(ZERO))))
        case "min" | "max":
            return list(map(min if node.op == "min" else max, *args, strict=True))
    return UNARY[node.op].column(xs) if node.op in UNARY else None


def _linear(constant: mpq, coefficients: Sequence[mpq], args: Sequence[Column]) -> Column:
    total = [constant] * len(args[0]) if constant else None
    for coefficient, xs in zip(coefficients, args, strict=True):
        if total is None:
            total = xs if coefficient == 1 else list(map(mul, xs, repeat(coefficient)))
        elif abs(coefficient) == 1:
            total = list(map(add if coefficient > 0 else sub, total, xs, strict=True))
        else:
            total = list(map(add, total, map(mul, xs, repeat(coefficient)), strict=False))
    assert total is not None
    return total
