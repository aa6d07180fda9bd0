"""A function on the line, and its properties piece by piece."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from verify.algebra.sparse import combine
from verify.calculus import polynomial as poly
from verify.calculus.attempts import every, first
from verify.calculus.derivative import derivative
from verify.calculus.evaluation import variable
from verify.calculus.formula import AnalyticPiece, Valley
from verify.calculus.pieces import Cutter, Pieces
from verify.calculus.scalars import INF, Closed, Point, Scalar, Span, as_value, is_infinite, least, sign
from verify.errors import Undecided, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, ZERO, Fault, Value, has_flag
from verify.graph.rewrite import substitute

Terms = Sequence[tuple[Scalar, Value]]


class Lowest(NamedTuple):
    """The exact infimum, perhaps -INF. `point` attains it, if one is known; `unique` is set only if proved."""

    value: Scalar
    point: Point | None = None
    unique: bool = False


class Curve:
    """Σ weight·term, in `variable`. Everything but `undefined` takes it to be defined everywhere."""

    def __init__(self, cut: Cutter, terms: Terms) -> None:
        self.graph = cut.graph
        self.terms = terms
        self._t = variable(cut.graph)
        self._cut = cut

    @cached_property
    def undefined(self) -> tuple[Scalar, Fault] | None:
        """A point where it is undefined, and why."""
        for _, term in self.terms:
            if not has_flag(term, PARTIAL):
                continue
            pieces = self._cut(term)
            for n, cell in enumerate(pieces.cells):
                if isinstance(cell, Fault):
                    if not cell.certain:
                        raise Undecided(str(cell))
                    return pieces.knots[n // 2] if n % 2 else pieces.spans[n // 2].inner, cell
        return None

    @cached_property
    def _pieces(self) -> Pieces:
        return self._cut.total([(weight, self._cut(term)) for weight, term in self.terms])

    @cached_property
    def parts(self) -> list[tuple[AnalyticPiece, Span]]:
        formulas = [AnalyticPiece(self.graph, cell) for cell in self._pieces.cells[::2]]
        return list(zip(formulas, self._pieces.spans, strict=True))

    def _seams(self) -> Iterator[tuple[Scalar, Scalar, AnalyticPiece, AnalyticPiece]]:
        """Each knot, the value there, and the formulas on its two sides."""
        for n, knot in enumerate(self._pieces.knots):
            yield knot, self._pieces.cells[2 * n + 1].get((), ZERO), self.parts[n][0], self.parts[n + 1][0]

    @cached_property
    def _bends(self) -> list[tuple[Scalar, int | None]]:
        """The knots where it is not differentiable, each with the sign of the slope's jump or None at a break."""
        bends: list[tuple[Scalar, int | None]] = []
        for knot, value, left, right in self._seams():
            if left.limit(knot) != value or right.limit(knot) != value:
                bends.append((knot, None))
                continue
            before, after = left.derivative.limit(knot), right.derivative.limit(knot)
            if is_infinite(before) and before == after:
                bends.append((knot, None))  # a vertical tangent is neither convex nor concave
            elif before != after:
                bends.append((knot, sign(after - before)))
        return bends

    @property
    def kink(self) -> Scalar | None:
        """A point where it is not differentiable."""
        return self._bends[0][0] if self._bends else None

    @property
    def has_break(self) -> bool:
        """Whether it has a jump or a vertical tangent."""
        return any(jump is None for _, jump in self._bends)

    def bends_only(self, side: int) -> bool:
        """Whether it is continuous, and every jump of its slope has this sign."""
        return all(jump == side for _, jump in self._bends)

    @cached_property
    def slope(self) -> Value | None:
        """The derivative, or None if there is a `kink`."""
        graph, plain, branching = self.graph, [], []
        for weight, term in self.terms:
            try:
                plain.append(graph.mul(as_value(graph, weight), derivative(graph, term, [self._t])[0]))
            except Unsupported:
                branching.append((weight, term))
        rest = self if len(branching) == len(self.terms) else Curve(self._cut, branching)
        if rest.kink is not None:
            return None
        return graph.sum([*plain, glued(graph, [(f.derivative, span) for f, span in rest.parts], self._t)])

    def curved(self, side: int, bound: Scalar) -> bool:
        """Whether side·f - bound·t²/2 is convex."""

        def holds(part: tuple[AnalyticPiece, Span] | None) -> bool:
            if part is None:
                return self.bends_only(side)
            return part[0].curvature.affine(ONE * side, -bound).nonnegative(part[1])

        return every(holds, [None, *self.parts])

    def curvature_floor(self, side: int, within: Span) -> Scalar:
        """A lower bound on side·f″ between the knots."""
        lows = []
        for formula, span in self.parts:
            if span.low < within.high and within.low < span.high:
                overlap = Span(max(span.low, within.low), min(span.high, within.high))
                low, high = formula.curvature.bounds(overlap)
                lows.append(low if side > 0 else -high)
        return least(self.graph, lows)

    def least_slope(self, side: int) -> Scalar:
        """The infimum of side·f′ between the knots."""
        return least(self.graph, [f.derivative.affine(ONE * side).infimum(span) for f, span in self.parts])

    @cached_property
    def steepest(self) -> Scalar:
        """Its least Lipschitz constant, or INF."""
        return INF if self.has_break else max(-self.least_slope(1), -self.least_slope(-1))

    def least_curvature(self, side: int) -> Scalar:
        """The infimum of side·f″ between the knots."""
        return least(self.graph, [f.curvature.affine(ONE * side).infimum(span) for f, span in self.parts])

    def best_curvature(self, side: int) -> Scalar:
        """The greatest bound for which it is `curved`, or -INF."""
        return self.least_curvature(side) if self.bends_only(side) else -INF

    def likely_curvature(self, side: int) -> Scalar:
        """A guess at a lower bound on side·f″, with some room. Only `curved` can confirm it."""
        return least(
            self.graph, [f.curvature.affine(ONE * side).likely_floor(span) for f, span in self.parts]
        )

    def quadratic(self) -> bool:
        if all(formula.parabola for formula, _ in self.parts):
            return not self._pieces.knots

        def third_derivative_vanishes(part: tuple[AnalyticPiece, Span]) -> bool:
            third = part[0].curvature.derivative
            if third.terms and every(lambda x: not third.at(x), part[1].samples):
                raise Undecided("the function may be a quadratic in disguise")
            return not third.terms

        return (
            every(third_derivative_vanishes, self.parts)
            and not self._bends
            and all(a.curvature.at(knot) == b.curvature.at(knot) for knot, _, a, b in self._seams())
        )

    @cached_property
    def _rough_floor(self) -> Scalar:
        lows = [formula.bounds(span).low for formula, span in self.parts]
        return least(self.graph, lows + [value for _, value, _, _ in self._seams()])

    @cached_property
    def lowest(self) -> Lowest:
        valleys = [Valley(value, knot) for knot, value, _, _ in self._seams()]
        valleys += [valley for formula, span in self.parts for valley in formula.valleys(span)]
        value = least(self.graph, [valley.value for valley in valleys])
        with suppress(Undecided):
            if best := [valley for valley in valleys if valley.point is not None and valley.value == value]:
                simplest = min(best, key=lambda valley: isinstance(valley.point, Closed))
                return Lowest(value, (simplest.point,), len(best) == 1 and best[0].isolated)
        return Lowest(value)

    def floor(self) -> Scalar:
        return first(lambda: self.lowest.value, lambda: self._rough_floor)

    def at_least(self, bound: Scalar, anchors: Sequence[Scalar] = ()) -> bool:
        return first(
            lambda: self._rough_floor >= bound or None,
            lambda: self.lowest.value >= bound,
            lambda: (
                all(value >= bound for _, value, _, _ in self._seams())
                and every(lambda part: part[0].affine(ONE, -bound).nonnegative(part[1], anchors), self.parts)
            ),
        )

    def is_minimiser(self, x: Scalar) -> bool:
        knots = self._pieces.knots
        n = bisect_left(knots, x)
        if n < len(knots) and knots[n] == x:
            return self.at_least(self._pieces.cells[2 * n + 1].get((), ZERO))
        formula = self.parts[n][0]
        if formula.derivative.at(x):
            return False
        return first(
            lambda: (self.bends_only(1) and self.curvature_floor(1, Span()) >= 0) or None,
            lambda: self.at_least(formula.at(x), [x]),
        )

    def slope_over_position(self, r: Value) -> Value:
        """f′(r)/r for r > 0, and something finite at r = 0. The function must be differentiable."""
        graph, t = self.graph, self._t
        parts = [
            (f.derivative, Span(max(span.low, ZERO), span.high)) for f, span in self.parts if span.high > 0
        ]
        quotients = []
        for slope, span in parts:
            divided = {poly.without(m, t): c for m, c in slope.terms.items() if t in m}
            divisor = t if span.low else graph.select(graph.compare("eq", t, ZERO), ONE, t)
            others = poly.product(
                {m: c for m, c in slope.terms.items() if t not in m}, {(graph.pow(divisor, -ONE),): ONE}
            )
            quotients.append((AnalyticPiece(graph, combine(((ONE, divided), (ONE, others)))), span))
        quotients[0] = quotients[0][0], Span(high=quotients[0][1].high)
        return glued(graph, quotients, r)


def glued(graph: Graph, parts: Sequence[tuple[AnalyticPiece, Span]], x: Value) -> Value:
    """A continuous piecewise function at `x`, as a sum of its pieces at clipped points.

    It has no branches, so a ball across a knot stays tight.
    """
    terms: list[Value] = []
    for formula, span in parts:
        low, high = [None if is_infinite(end) else as_value(graph, end) for end in span]
        clipped = x
        if poly.degree(formula.terms) and low is not None and high is not None:
            clipped = graph.extreme("min", graph.extreme("max", x, low), high)
        elif poly.degree(formula.terms) and low is not None:
            # Written so that its form shows the sign of the distance to the knot.
            clipped = graph.add(low, graph.extreme("max", graph.sub(x, low), ZERO))
        elif poly.degree(formula.terms) and high is not None:
            clipped = graph.sub(high, graph.extreme("max", graph.sub(high, x), ZERO))
        terms += substitute(graph, [formula.value], {formula.t: clipped})
        if low is not None:
            terms.append(as_value(graph, -formula.at(span.low)))
    return graph.sum(terms)
