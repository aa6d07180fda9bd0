"""Proving a bound on how a function or its gradient changes between two points, from the growth of its curvature."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from flint import arb
from gmpy2 import mpq

from verify.algebra.sparse import combine
from verify.calculus import polynomial as poly
from verify.calculus.curve import Curve
from verify.calculus.derivative import inputs_of
from verify.calculus.evaluation import BITS, balls_at, variable
from verify.calculus.function import Function
from verify.calculus.growth import grows_within, spread
from verify.calculus.guards import guarded
from verify.calculus.pieces import Cutter
from verify.calculus.scalars import HALF, Scalar, as_value, nearby
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import (
    FREE,
    ONE,
    PARTIAL,
    PENDING,
    ZERO,
    Node,
    Value,
    dependencies,
    has_flag,
    is_random,
)

_HALVINGS = 10
# A lesser rate leaves room for a greater base.
_SHARES = [mpq(n, 8) for n in (8, 7, 6, 4, 2, 1, 0)]
_DISTANCES = [mpq(2) ** n for n in range(-8, 12, 2)]


class Jet(NamedTuple):
    value: Value
    gradient: tuple[Value, ...]


class Pair:
    """Two points, with free stand-ins for the value and the gradient of a function at each."""

    def __init__(self, graph: Graph, size: int) -> None:
        self.graph, mark = graph, object()
        x, step, slope, change = [tuple([graph.input((mark, n, j)) for j in range(size)]) for n in range(4)]
        height, self._remainder, self._slope, self._change = [graph.input((mark, n)) for n in range(4)]
        # The inputs that stand for the lengths of vectors.
        self._lengths = {variable(graph): step, self._slope: slope, self._change: change}
        there = Jet(
            graph.sum([height, graph.dot(slope, step), self._remainder]),
            tuple(map(graph.add, slope, change, strict=True)),
        )
        self.jets = {x: Jet(height, slope), tuple(map(graph.add, x, step, strict=True)): there}

    def proves(self, function: Function, condition: Value) -> bool:
        """Whether a condition on the stand-ins is shown to hold of the function at all points. False shows nothing.

        It must bound the change of the gradient, or the error of the tangent at x, by a(r) + b(r)·‖∇f(x)‖ where a
        condition on r = ‖y - x‖ holds.
        """
        graph = self.graph
        if has_flag(condition, PARTIAL) or (found := guarded(graph, self._in_lengths(condition))) is None:
            return False
        guard, gap = found
        terms = self._reduced(gap)
        # What may be bounded, each with the order of its `spread`.
        changes = {self._change: 1, self._remainder: 2, graph.apply("abs", self._remainder): 2}
        if len(read := [node for node in changes if (node,) in terms]) != 1:
            return False
        # The spread bounds its size, so the sign of its weight does not matter.
        weight, order = abs(terms.pop((read[0],))), changes[read[0]]
        a = {m: -c / weight for m, c in terms.items() if self._slope not in m}
        b = {poly.without(m, self._slope): -c / weight for m, c in terms.items() if self._slope in m}
        values = [guard, poly.collapse(graph, a), poly.collapse(graph, b)]
        if not all(_reads_only(value, variable(graph)) for value in values):
            return False
        return _follows(function, order, *[_Allowance(graph, guard, value) for value in values[1:]])

    def _in_lengths(self, condition: Value) -> Value:
        """An equal condition, where the stand-ins for lengths are those lengths."""
        graph = self.graph
        new: dict[Value, Value] = {}
        for node in dependencies([condition], lambda node: node.flags & FREE):
            args = [new.get(arg, arg) for arg in node.args]
            if node.op == "abs":
                result = graph.pow(poly.collapse(graph, self._reduced(graph.mul(args[0], args[0]))), HALF)
            elif node.op == "pick" or poly.is_arithmetic(node):
                result = graph.rebuild(node, args)
            else:
                result = graph.rebuild(node, [poly.collapse(graph, self._reduced(arg)) for arg in args])
            is_length = type(result) is Node and result.op == "abs" and result.args[0] in self._lengths
            new[node] = result.args[0] if is_length else result
        return new.get(condition, condition)

    def _reduced(self, value: Value) -> poly.Polynomial:
        """Multiplied out, with the square of each vector's first entry as its length² less the other squares."""
        terms = poly.Expander(self.graph)(value)
        for length, (head, *tail) in self._lengths.items():
            square: poly.Polynomial = {(length, length): ONE, **{(u, u): -ONE for u in tail}}
            while found := [m for m in terms if m.count(head) > 1]:
                self.graph.effort.spend(len(found) * len(square))
                lower = {poly.without(poly.without(m, head), head): terms[m] for m in found}
                kept = {m: c for m, c in terms.items() if m.count(head) < 2}
                terms = combine([(ONE, kept), (ONE, poly.product(lower, square))])
        return terms


def _reads_only(value: Value, x: Node) -> bool:
    """Whether it is a fixed function of x, defined everywhere."""
    return set(inputs_of(value)) <= {x} and not is_random(value) and not has_flag(value, PARTIAL | PENDING)


class _Allowance:
    """A function of the distance `variable`, at the distances where a guard holds."""

    def __init__(self, graph: Graph, guard: Value, value: Value) -> None:
        self.graph, self.value, self._cut = graph, value, Cutter(graph)
        self._guard = graph.every([graph.compare("ge", variable(graph), ZERO), guard])
        # The far ends of the guard are where it is hardest to cover a bound.
        ends = [nearby(knot) * (1 - mpq(1, 2**20)) for knot in self._cut(self._guard).knots]
        self._samples = [r for r in (*reversed(ends), *_DISTANCES) if self._at(self._guard, r) > 0]

    def _at(self, value: Value, r: mpq) -> arb:
        return balls_at(self.graph, [value], {variable(self.graph): r}, BITS)[0]

    def _curve(self, value: Value) -> Curve:
        return Curve(self._cut, [(ONE, self.graph.select(self._guard, value, ZERO))])

    def covers(self, bound: Value) -> bool:
        return self._curve(self.graph.sub(self.value, bound)).at_least(ZERO)

    def likely_most(self, bound: Callable[[Scalar], Value], order: int) -> Scalar:
        """A guess at the greatest c ≥ 0 for which it covers bound(c), which is near c·r^order/order! at 0."""
        formula = next(formula for formula, span in self._curve(self.value).parts if span.high > 0)
        top = max((formula.derivative if order == 1 else formula.curvature).at(ZERO), ZERO)

        def fits(share: mpq) -> bool:
            room = self.graph.sub(self.value, bound(share * top))
            return not any(self._at(room, r) < 0 for r in self._samples)

        share = ONE if fits(ONE) else ZERO
        for n in range(1, 0 if share else _HALVINGS + 1):
            share += HALF**n * fits(share + HALF**n)
        return share * top


def _follows(function: Function, order: int, a: _Allowance, b: _Allowance) -> bool:
    """Whether a base and a rate are found that bound the function's curvature, and whose `spread` is allowed."""
    graph = function.graph

    def bound(rate: Scalar, factor: Scalar) -> Value:
        return graph.mul(as_value(graph, factor), spread(graph, rate, order))

    most = b.likely_most(lambda rate: bound(rate, rate), order)
    for rate in [share * most for share in _SHARES] if most else [ZERO]:
        with suppress(Undecided):
            base = a.likely_most(partial(bound, rate), order)
            if (
                grows_within(function, base, rate)
                and a.covers(bound(rate, base))
                and b.covers(bound(rate, rate))
            ):
                return True
    return False
