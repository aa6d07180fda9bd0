"""The values of formulas at points: exactly, and as balls."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flint import arb

from verify.calculus.polynomial import Polynomial
from verify.calculus.scalars import Closed, Scalar, applied, as_scalar, as_value, flat_sum, is_constant
from verify.graph.builder import Graph
from verify.graph.node import ONE, Fault, Node, Value, dependencies
from verify.graph.numbers import UNRESOLVED, Balls, Number, Real, ball
from verify.graph.valuation import Valuation
from verify.vocabulary import UNARY

ENTIRE = frozenset(
    op for op, function in UNARY.items() if function.is_analytic and function.domain == "reals"
)
BITS = 128


def variable(graph: Graph) -> Node:
    """The one variable of every function on the line."""
    return graph.input("position on a line")


def values_at(graph: Graph, values: Sequence[Value], point: Mapping[Node, Scalar]) -> list[Scalar]:
    """The exact values of formulas. Raises `Undecided` unless they are defined at `point`."""
    known: dict[Value, Value] = {node: as_value(graph, x) for node, x in point.items()}
    for node in dependencies(values, lambda node: node not in point and not is_constant(node)):
        graph.effort.spend(1 + len(node.args))
        args = [known.get(arg, arg) for arg in node.args]
        if node.op == "linear" and all(map(is_constant, args)):
            terms = [(c, as_scalar(graph, arg)) for c, arg in zip(node.data[1], args, strict=True)]
            known[node] = as_value(graph, flat_sum(graph, terms) + node.data[0])
        elif node.op in ENTIRE and is_constant(args[0]):
            known[node] = as_value(graph, applied(graph, node.op, as_scalar(graph, args[0])))
        else:
            known[node] = graph.rebuild(node, args)
    return [as_scalar(graph, known.get(value, value)) for value in values]


def piece_at(graph: Graph, piece: Polynomial, x: Scalar) -> Scalar:
    t, terms = variable(graph), []
    for monomial, term in piece.items():
        for node in monomial:
            term = term * (x if node is t else values_at(graph, [node], {t: x})[0])
        terms.append((ONE, term))
    return flat_sum(graph, terms)


def balls_at(graph: Graph, values: Sequence[Value], point: Mapping[Node, Real], bits: int) -> list[arb]:
    """Enclosures over a box. One that cannot be had is NaN, for which no comparison holds."""
    valuation = Valuation(Balls(bits, bits), graph.effort)
    valuation.known.update(point)
    with valuation.numbers.precision():
        return [arb.nan() if isinstance(x, Fault) else ball(x) for x in valuation.values(values)]


class _Enclosed:
    def __init__(self, enclose: Callable[[int], arb]) -> None:
        self._enclose = enclose
        self._known: dict[int, arb] = {}

    def _at(self, bits: int) -> arb:
        if bits not in self._known:
            with Balls(bits, bits).precision():
                self._known[bits] = self._enclose(bits)
        return self._known[bits]

    def __call__(self, valuation: Valuation) -> Number:
        x = self._at(valuation.numbers.bits)
        return x if x.is_finite() else UNRESOLVED

    def estimate(self, floats: Any) -> float:
        return float(self._at(BITS))


def enclosed(graph: Graph, enclose: Callable[[int], arb]) -> Closed:
    """The constant that `enclose` encloses, given a precision in bits."""
    return Closed(graph, graph.opaque(_Enclosed(enclose)))


def is_enclosed(value: Value) -> bool:
    """Whether it reads a constant that has no formula."""
    return any(node.op == "opaque" for node in dependencies([value]))
