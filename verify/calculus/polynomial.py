"""Polynomials with exact constant coefficients. Their variables are nodes: inputs, or anything not polynomial."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter

from verify.algebra import sparse
from verify.calculus.scalars import Scalar, as_scalar, as_value, is_constant
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Node, Value, dependencies

# Its variables in the order of their serials, each as often as its exponent. No coefficient is zero.
type Monomial = tuple[Node, ...]
type Polynomial = dict[Monomial, Scalar]
type Parabola = tuple[Scalar, Scalar, Scalar]

# A higher power, or a product with more terms, stays a variable.
_EXPONENT = 16
_TERMS = 20_000

product = partial(sparse.product, order=attrgetter("serial"))


def constant(x: Scalar) -> Polynomial:
    return {(): x} if x else {}


def without(monomial: Monomial, node: Node) -> Monomial:
    """Divided by one of its variables."""
    position = monomial.index(node)
    return monomial[:position] + monomial[position + 1 :]


def degree(p: Polynomial) -> int:
    return max(map(len, p), default=0)


def variables(p: Polynomial) -> set[Node]:
    return {node for monomial in p for node in monomial}


def parabola(p: Polynomial, t: Node) -> Parabola | None:
    """(c, b, a), if `p` is c + bt + at²."""
    if any(monomial not in ((), (t,), (t, t)) for monomial in p):
        return None
    return p.get((), ZERO), p.get((t,), ZERO), p.get((t, t), ZERO)


def is_arithmetic(node: Node) -> bool:
    if node.op == "pow":
        return bool(node.data.denominator == 1 and 0 < node.data <= _EXPONENT)
    return node.op in ("linear", "mul")


def arithmetic(graph: Graph, node: Node, args: Sequence[Polynomial]) -> Polynomial | None:
    """The value of a node that `is_arithmetic`, unless it would be too long."""
    if node.op == "linear":
        graph.effort.spend(sum(map(len, args)))
        return sparse.combine([(node.data[0], {(): ONE}), *zip(node.data[1], args, strict=True)])
    result, *factors = args if node.op == "mul" else [args[0]] * int(node.data)
    for factor in factors:
        if len(result) * len(factor) > _TERMS:
            return None
        graph.effort.spend(len(result) * len(factor))
        result = product(result, factor)
    return result


class Expander:
    """Multiplies values out. The result is equal wherever the value is defined."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._known: dict[Node, Polynomial] = {}

    def __call__(self, value: Value) -> Polynomial:
        known = self._known
        if value in known:
            return known[value]
        for node in dependencies(
            [value], lambda n: n not in known and is_arithmetic(n) and not is_constant(n)
        ):
            result = arithmetic(self.graph, node, [self._leaf(arg) for arg in node.args])
            known[node] = {(node,): ONE} if result is None else result
        return self._leaf(value)

    def _leaf(self, value: Value) -> Polynomial:
        if value in self._known:
            return self._known[value]
        return constant(as_scalar(self.graph, value)) if is_constant(value) else {(value,): ONE}


def collapse(graph: Graph, p: Polynomial) -> Value:
    """The polynomial as a value of the graph."""
    terms = []
    for monomial, coefficient in p.items():
        term = as_value(graph, coefficient)
        for node in dict.fromkeys(monomial):
            term = graph.mul(term, graph.pow(node, ONE * monomial.count(node)))
        terms.append(term)
    return graph.sum(terms)
