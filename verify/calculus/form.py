"""The normal form: a quadratic, ridge terms g(a·x), radial terms g(‖x - c‖), and the rest."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from verify.algebra.sparse import combine
from verify.calculus import polynomial as poly
from verify.calculus.curve import Curve
from verify.calculus.evaluation import variable
from verify.calculus.pieces import Cutter
from verify.calculus.polynomial import Polynomial
from verify.calculus.quadratic import Quadratic, unit
from verify.calculus.scalars import Closed, Point, Scalar, as_scalar, as_value, is_constant
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Node, Value, dependencies
from verify.graph.rewrite import substitute

# The degree of what is not a polynomial of degree 2 or less.
_HIGH = 3


class Ridge(NamedTuple):
    """The first entry of `direction` that is not 0 is 1, and no two ridges of a form are parallel."""

    direction: Point
    curve: Curve


class Radial(NamedTuple):
    """`curve` is even. No two radial terms of a form have the same centre."""

    centre: Point
    curve: Curve


@dataclass
class Decomposition:
    graph: Graph
    cut: Cutter
    inputs: tuple[Node, ...]
    summands: list[tuple[Scalar, Value]]
    quadratic: Quadratic
    ridges: list[Ridge]
    radials: list[Radial]
    rest: list[tuple[Scalar, Node]]

    @property
    def terms(self) -> list[Ridge | Radial]:
        return [*self.ridges, *self.radials]

    @property
    def curves(self) -> list[Curve]:
        return [term.curve for term in self.terms]


def normal_form(graph: Graph, inputs: tuple[Node, ...], value: Value) -> Decomposition:
    """`value` reads nothing but `inputs` and constants."""
    reader = _Reader(graph, inputs, value)
    parts: list[tuple[Scalar, Polynomial]] = []
    ridges, radials = _Groups(), _Groups()
    rest = []
    summands = list(reader.summands())
    for weight, term in summands:
        if reader.degree(term) < _HIGH:
            parts.append((weight, reader.expand(term)))
        elif (direction := reader.direction(term)) is not None:
            axis = unit(len(inputs), direction.index(ONE))
            ridges.add(direction, weight, along(graph, inputs, term, (ZERO,) * len(inputs), axis))
        elif (centre := reader.centre(term)) is not None:
            radials.add(centre, weight, along(graph, inputs, term, centre, unit(len(inputs), 0)))
        else:
            rest.append((weight, term))
    cut = Cutter(graph)
    return Decomposition(
        graph,
        cut,
        inputs,
        summands,
        Quadratic.of(combine(parts), inputs, graph.effort),
        [Ridge(direction, Curve(cut, terms)) for direction, terms in ridges.items],
        [Radial(centre, Curve(cut, terms)) for centre, terms in radials.items],
        rest,
    )


def along(graph: Graph, inputs: Sequence[Node], value: Value, start: Point, direction: Point) -> Value:
    """`value` on the line start + t·direction."""
    t = variable(graph)
    line = {
        x: graph.add(as_value(graph, p), graph.mul(as_value(graph, v), t)) if v else as_value(graph, p)
        for x, p, v in zip(inputs, start, direction, strict=True)
    }
    return substitute(graph, [value], line)[0]


class _Groups:
    """Terms by an exact point. Irrational points cannot be hashed, since equal ones may be written differently."""

    def __init__(self) -> None:
        self.items: list[tuple[Point, list[tuple[Scalar, Value]]]] = []
        self._rational: dict[Point, list[tuple[Scalar, Value]]] | None = {}

    def add(self, point: Point, weight: Scalar, term: Value) -> None:
        if any(isinstance(x, Closed) for x in point):
            self._rational = None
        if self._rational is None:
            terms = next((terms for other, terms in self.items if other == point), [])
        else:
            terms = self._rational.setdefault(point, [])
        if not terms:
            self.items.append((point, terms))
        terms.append((weight, term))


class _Reader:
    def __init__(self, graph: Graph, inputs: tuple[Node, ...], value: Value) -> None:
        self.graph = graph
        self.inputs = inputs
        self.value = value
        self.expand = poly.Expander(graph)
        self._degrees: dict[Value, int] = {}
        self._measure(value)

    def _measure(self, value: Value) -> None:
        for node in dependencies([value], lambda node: node not in self._degrees and not is_constant(node)):
            degrees = [self.degree(arg) for arg in node.args]
            if not poly.is_arithmetic(node):
                degree = 1 if node.op == "input" else _HIGH
            else:
                degree = max(degrees) if node.op == "linear" else sum(degrees) * int(node.data or 1)
            self._degrees[node] = min(degree, _HIGH)

    def degree(self, value: Value) -> int:
        return self._degrees.get(value, 0)

    def summands(self) -> Iterator[tuple[Scalar, Value]]:
        """Sums and constant multiples opened. A term of weight 0 stays, because it may be undefined."""
        weights: dict[Value, Scalar] = {self.value: ONE}
        for node in reversed(list(self._degrees)):
            if node not in weights or self.degree(node) < _HIGH:
                continue
            if node.op == "linear":
                parts = [(node.data[0], ONE), *zip(node.data[1], node.args, strict=True)]
            elif node.op == "mul" and any(map(is_constant, node.args)):
                factor, other = sorted(node.args, key=self.degree)
                parts = [(as_scalar(self.graph, factor), other)]
            elif node.op in ("min", "max") and all(self.degree(arg) == 1 for arg in node.args):
                # max(u, v) = v + max(u - v, 0), which is a ridge.
                ridge = self.graph.extreme(node.op, self.graph.sub(*node.args), ZERO)
                self._measure(ridge)
                parts = [(ONE, node.args[1]), (ONE, ridge)]
            else:
                continue
            weight = weights.pop(node)
            for factor, part in parts:
                weights[part] = weights.get(part, ZERO) + weight * factor
        return ((weight, term) for term, weight in weights.items())

    def _arguments(self, term: Value, degree: int) -> Iterator[Polynomial]:
        """The largest parts of at most this degree through which `term` reads the point, less their constants."""
        for node in dependencies([term], lambda node: self.degree(node) > degree):
            weights = node.data[1] if node.op == "linear" else [ONE] * len(node.args)
            parts = [
                (weight, {m: c for m, c in self.expand(arg).items() if m})
                for weight, arg in zip(weights, node.args, strict=True)
                if 0 < self.degree(arg) <= degree
            ]
            found = [combine(parts)] if node.op == "linear" else [part for _, part in parts]
            yield from filter(None, found)

    def _common(self, term: Value, degree: int) -> Polynomial | None:
        """The polynomial, with leading coefficient 1, of which every argument is a multiple."""
        common = None
        for argument in self._arguments(term, degree):
            lead = argument[min(argument, key=lambda m: (-len(m), [self.inputs.index(x) for x in m]))]
            scaled = {monomial: coefficient / lead for monomial, coefficient in argument.items()}
            if common is not None and scaled != common:
                return None
            common = scaled
        return common or {(self.inputs[0],): ONE}

    def direction(self, term: Value) -> Point | None:
        if len(self.inputs) <= 1:
            return (ONE,) if self.inputs else None
        with suppress(Undecided):
            if (common := self._common(term, 1)) is not None:
                return tuple([common.get((x,), ZERO) for x in self.inputs])
        return None

    def centre(self, term: Value) -> Point | None:
        with suppress(Undecided):
            common = (self._common(term, 2) if self.inputs else None) or {}
            if common and {m: c for m, c in common.items() if len(m) == 2} == {
                (x, x): ONE for x in self.inputs
            }:
                return tuple([-common.get((x,), ZERO) / 2 for x in self.inputs])
        return None
