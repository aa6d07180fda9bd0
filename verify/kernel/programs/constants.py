"""Exact coefficients: rationals, and polynomials in the statement's irrational constants."""

from functools import reduce
from math import prod

import flint
from flint import arb
from gmpy2 import mpq

from verify.algebra.sparse import combine, product
from verify.errors import Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, ZERO, Node, Value, dependencies
from verify.graph.numbers import ball
from verify.rationals import dyadic

# The numbers of the constants that are multiplied, in rising order.
type Monomial = tuple[int, ...]
type Coefficient = mpq | Polynomial

_BITS = 192
_TERMS = 400


class Polynomial:
    """Never a constant polynomial: arithmetic gives an `mpq` for those."""

    def __init__(self, terms: dict[Monomial, mpq]) -> None:
        self.terms = terms

    def __add__(self, other: Coefficient) -> Coefficient:
        return polynomial(combine([(ONE, self.terms), (ONE, terms(other))]))

    def __mul__(self, other: Coefficient) -> Coefficient:
        if isinstance(other, Polynomial):
            return polynomial(product(self.terms, other.terms))
        return polynomial(combine([(other, self.terms)]))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Coefficient:
        return self * -ONE

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))


def terms(coefficient: Coefficient) -> dict[Monomial, mpq]:
    return coefficient.terms if isinstance(coefficient, Polynomial) else {(): coefficient}


def polynomial(total: dict[Monomial, mpq]) -> Coefficient:
    """No weight may be zero."""
    if len(total) > _TERMS:
        raise Unsupported("too many irrational constants are multiplied together")
    return Polynomial(total) if any(total) else total.get((), ZERO)


class Constants:
    """Converts between closed values of a graph and coefficients."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes: list[Node] = []
        self._balls: list[arb] = []
        self._known: dict[Node, Coefficient] = {}

    def coefficient(self, value: Value) -> Coefficient:
        if type(value) is not Node:
            return value
        known = self._known
        for node in dependencies([value], lambda node: node not in known and node.op in ("linear", "mul")):
            args = [self.coefficient(arg) for arg in node.args]
            if node.op == "mul":
                known[node] = args[0] * args[1]
            else:
                known[node] = sum((c * arg for c, arg in zip(node.data[1], args, strict=True)), node.data[0])
        if value not in known:
            known[value] = self._named(value)
        return known[value]

    def _named(self, node: Node) -> Coefficient:
        if node.op == "constant":
            return node.data
        if node.flags & PARTIAL:
            raise Unsupported(f"a value may be undefined: {node.data if node.op == 'fault' else node.place}")
        number = self.graph.enclosure(node)
        if type(number) is mpq:
            return number
        if not isinstance(number, arb):
            raise Unsupported(str(number))
        self.nodes.append(node)
        self._balls.append(number)
        return Polynomial({(len(self.nodes) - 1,): ONE})

    def value(self, coefficient: Coefficient) -> Value:
        return self.graph.linear(
            (weight, reduce(self.graph.mul, [self.nodes[n] for n in monomial], ONE))
            for monomial, weight in terms(coefficient).items()
        )

    def sign(self, coefficient: Coefficient) -> int:
        middle, radius = self.enclose(coefficient)
        if radius and abs(middle) <= radius:
            return self.graph.sign(self.value(coefficient))
        return (middle > 0) - (middle < 0)

    def extreme(self, side: int, x: Coefficient | None, y: Coefficient | None) -> Coefficient | None:
        """The greater (side 1) or the lesser (side -1) of those that are given."""
        if x is None or y is None:
            return y if x is None else x
        return x if self.sign(x + -y) == side else y

    def inverse(self, coefficient: Coefficient) -> Coefficient:
        return self.coefficient(self.graph.div(ONE, self.value(coefficient)))

    def enclose(self, coefficient: Coefficient) -> tuple[mpq, mpq]:
        """A midpoint and a radius."""
        if not isinstance(coefficient, Polynomial):
            return coefficient, ZERO
        with flint.ctx.workprec(_BITS):
            total = arb(0)
            for monomial, weight in coefficient.terms.items():
                total += ball(weight) * prod(self._balls[n] for n in monomial)
            return dyadic(total.mid()), dyadic(total.rad())
