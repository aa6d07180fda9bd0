"""One piece of a function on the line: a formula that is analytic on the span where it is used."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from math import gcd, lcm
from typing import NamedTuple

from gmpy2 import mpq

from verify.algebra.sparse import combine, difference
from verify.calculus import polynomial as poly
from verify.calculus import ranges
from verify.calculus.bisection import bisect
from verify.calculus.derivative import derivative
from verify.calculus.encoding import decide
from verify.calculus.evaluation import BITS, balls_at, piece_at, variable
from verify.calculus.polynomial import Polynomial
from verify.calculus.roots import Ratio, as_ratio, quadratic_roots, rational_coefficients, real_roots
from verify.calculus.scalars import (
    HALF,
    INF,
    Scalar,
    Span,
    applied,
    as_value,
    is_infinite,
    least,
    nearby,
    power,
    sign,
)
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Node, Sign, Value, dependencies
from verify.vocabulary.functions.log import log_sum_exp

_OVER_TWO_PI = mpq(62832, 10000)
_CENTRES = 6
_HIGHEST = 2**64
# Distances from a centre at which to look for an extreme: 1/64 to 56, each at most a quarter above the last.
_OFFSETS = [ZERO, *(mpq(n << shift, 256) for n in (4, 5, 6, 7, -4, -5, -6, -7) for shift in range(12))]


class Valley(NamedTuple):
    """A candidate for the infimum. It has no `point` if it is only a limit."""

    value: Scalar
    point: Scalar | None = None
    isolated: bool = True


def _side_of(values: Span) -> int:
    return 1 if values.low >= 0 else -1 if values.high <= 0 else 0


class AnalyticPiece:
    def __init__(self, graph: Graph, terms: Polynomial) -> None:
        self.graph = graph
        self.terms = terms
        self.t = variable(graph)
        # The three coefficients, if it is a quadratic.
        self.parabola = poly.parabola(terms, self.t)

    @cached_property
    def value(self) -> Value:
        return poly.collapse(self.graph, self.terms)

    def at(self, x: Scalar) -> Scalar:
        return piece_at(self.graph, self.terms, x)

    def affine(self, scale: Scalar, offset: Scalar = ZERO) -> AnalyticPiece:
        """scale·formula + offset."""
        return AnalyticPiece(self.graph, combine(((scale, self.terms), (offset, {(): ONE}))))

    @cached_property
    def derivative(self) -> AnalyticPiece:
        expand, parts = poly.Expander(self.graph), []
        for monomial, coefficient in self.terms.items():
            for n, node in enumerate(monomial):
                part: Polynomial = {monomial[:n] + monomial[n + 1 :]: ONE}
                if node is not self.t:
                    part = poly.product(part, expand(derivative(self.graph, node, [self.t], inside=True)[0]))
                parts.append((coefficient, part))
        return AnalyticPiece(self.graph, self._reduced(combine(parts)))

    @property
    def curvature(self) -> AnalyticPiece:
        return self.derivative.derivative

    def _reduced(self, terms: Polynomial) -> Polynomial:
        """With t²·wᵖ rewritten by w = c + bt + at². Then √w has a curvature of one term, whose range is exact."""
        t, parts = self.t, []
        for monomial, weight in terms.items():
            others = [node for node in monomial if node is not t]
            if len(monomial) == 3 and len(others) == 1 and (found := self._base(others[0])) and found[2]:
                (c, b, a), node = found, others[0]
                higher = poly.Expander(self.graph)(self.graph.pow(node.args[0], node.data + 1))
                parts += [(weight / a, higher), (-weight / a, poly.product({(): c, (t,): b}, {(node,): ONE}))]
            else:
                parts.append((weight, {monomial: ONE}))
        return combine(parts)

    def bounds(self, span: Span) -> Span:
        if self.parabola:
            return ranges.quadratic_bounds(*self.parabola, span)
        return ranges.bounds(self.graph, self.value, {self.t: span})

    def limit(self, end: Scalar) -> Scalar:
        """The limit at an end of its span. It may be infinite."""
        if not is_infinite(end):
            with suppress(Undecided):
                return self.at(end)
        elif not self.parabola and self._ratio:
            top, bottom = map(rational_coefficients, self._ratio)
            excess = len(top) - len(bottom)
            if excess > 0:
                return INF * sign(top[-1] / bottom[-1]) * sign(end) ** excess
            return ZERO if excess else top[-1] / bottom[-1]
        low, high = (self._asymptote(sign(end)) if is_infinite(end) else self).bounds(Span(end, end))
        if low != high:
            raise Undecided("a limit was not found")
        return low

    def zeros(self, span: Span) -> list[Scalar]:
        """Every zero in the span, unless the formula is 0 throughout."""
        if self.parabola or self._ratio:
            return [root for root in self._roots if span.holds(root)]
        low, high = self.bounds(span)
        if low > 0 or high < 0:
            return []
        raise Undecided("the seams of the function, or the edge of its domain, were not found")

    def side(self, span: Span) -> int:
        """A sign such that side·formula ≥ 0 on the span, if one is plain to see, and otherwise 0."""
        if side := _side_of(self.bounds(span)):
            return side
        if self._core.parabola or self._core._ratio:
            return 0 if self._core.zeros(span) else sign(self._core.at(span.inner))
        return (self._leading_side(span) or self._split_side(span)) if len(span.ends) == 1 else 0

    def _split_side(self, tail: Span) -> int:
        """From the exact range of the rational terms, where they are monotone, and a bound on the others."""
        rational, others = self._split
        if not rational._ratio or rational.derivative.zeros(tail):
            return 0
        return _side_of(ranges.total([Span(*sorted(map(rational.limit, tail))), others.bounds(tail)]))

    @cached_property
    def _split(self) -> tuple[AnalyticPiece, AnalyticPiece]:
        allowed = {node for node in poly.variables(self.terms) if as_ratio(self.graph, node)}
        terms = {m: c for m, c in self.terms.items() if allowed.issuperset(m) and type(c) is mpq}
        return AnalyticPiece(self.graph, terms), AnalyticPiece(self.graph, difference(self.terms, terms))

    def _leading_side(self, span: Span) -> int:
        """Far out, the terms with the highest power of t win."""
        top = max(monomial.count(self.t) for monomial in self.terms)
        if not top or span.low <= 0 <= span.high:
            return 0
        parts = []
        for monomial, weight in self.terms.items():
            factor = poly.Expander(self.graph)(self.graph.pow(self.t, ONE * (monomial.count(self.t) - top)))
            parts.append(
                (weight, poly.product({tuple([x for x in monomial if x is not self.t]): ONE}, factor))
            )
        return sign(span.inner) ** top * _side_of(AnalyticPiece(self.graph, combine(parts)).bounds(span))

    @cached_property
    def _core(self) -> AnalyticPiece:
        """Without the positive factors that all terms share."""
        terms = self.terms
        for node in next(iter(terms), ()):
            if node.sign is Sign.POSITIVE and all(node in monomial for monomial in terms):
                terms = {poly.without(m, node): c for m, c in terms.items()}
        return self if terms is self.terms else AnalyticPiece(self.graph, terms)

    def stretches(self, span: Span, anchors: Sequence[Scalar] = ()) -> Iterator[tuple[Span, int]]:
        """Parts that cover the span, in any order, each with a sign such that side·formula ≥ 0 on it."""
        core = self._core
        if core.parabola or core._ratio:
            return ((part, sign(core.at(part.inner))) for part in span.cut(core.zeros(span)))
        return bisect(self, span, [*anchors, *self.centres])

    def nonnegative(self, span: Span, anchors: Sequence[Scalar] = ()) -> bool:
        """`anchors` are points at which the formula may be exactly 0."""
        if self.parabola:
            return bool(self.bounds(span).low >= 0)
        with suppress(Undecided):
            if self.bounds(span).low >= 0:
                return True
            if any(self.at(x) < 0 for x in self.centres if span.holds(x)):
                return False
        try:
            window = self._window(span)
            inside = [x for x in anchors if window.holds(x)]
            return all(side >= 0 for _, side in self.stretches(window, inside))
        except Undecided:
            graph = self.graph
            ends = [(op, end) for op, end in zip(("gt", "lt"), span, strict=True) if not is_infinite(end)]
            within = graph.every([graph.compare(op, self.t, as_value(graph, end)) for op, end in ends])
            holds = decide(graph, graph.select(within, graph.compare("ge", self.value, ZERO), ONE))
            if not isinstance(holds, bool):
                raise
            return holds

    def infimum(self, span: Span) -> Scalar:
        with suppress(Undecided):
            low = self.bounds(span).low
            if any(self.at(x) == low for x in self.centres if span.holds(x)) or low in map(self.limit, span):
                return low
        return least(self.graph, [valley.value for valley in self.valleys(span)])

    def likely_floor(self, span: Span) -> Scalar:
        """A little less than the least of some samples. It proves nothing."""
        if self.parabola:
            return self.bounds(span).low
        centres = dict.fromkeys(map(nearby, [span.inner, *self.centres]))
        points = [x for centre in centres for offset in _OFFSETS if span.holds(x := centre + offset)]
        balls = [balls_at(self.graph, [self.value], {self.t: x}, BITS)[0] for x in points]
        heights = [mpq(float(height)) for height in balls if -_HIGHEST < height < _HIGHEST] or [ZERO]
        return min(heights) - max(map(abs, heights)) / 32

    def valleys(self, span: Span) -> list[Valley]:
        """The least of these is the infimum over the span, and every point that attains it is accounted for."""
        if not poly.degree(self.terms):
            return [Valley(self.at(ZERO), span.inner, isolated=False)]
        slope, window = self.derivative, self._window(span)
        if not slope.parabola and not any(slope.at(x) for x in span.samples):
            raise Undecided("a formula may be constant in disguise")
        for end in filter(is_infinite, span):
            with suppress(Undecided):
                # A convex function that stays bounded towards an end falls all the way there.
                limit = self.limit(end)
                if limit == -INF or (limit < INF and self.curvature.bounds(span).low >= 0):
                    return [Valley(limit)]
        parts = sorted(slope.stretches(window), key=lambda part: part[0].low)
        points = [b.low for (_, down), (b, up) in pairwise(parts) if down < 0 < up]
        if window is not span:
            # The range of a single wave is exact, where its value at an enclosed point is not.
            waves = [ranges.wave(self.graph, node) for monomial in self.terms for node in monomial]
            single = poly.degree(self.terms) == 1 and len({abs(w[0]) for w in waves if w}) == 1
            single = single and (len(waves) == 1 or all(type(c) is mpq for m, c in self.terms.items() if m))
            return [Valley(self.bounds(span).low if single else self.at(x), x, False) for x in points]
        ends = [span.low] * (parts[0][1] > 0) + [span.high] * (parts[-1][1] < 0)
        return [Valley(self.at(x), x) for x in points] + [Valley(self.limit(end)) for end in ends]

    @cached_property
    def centres(self) -> list[Scalar]:
        """Where the arguments of its functions vanish or turn. Extremes tend to lie there."""
        expand = poly.Expander(self.graph)
        found: list[Scalar] = []
        for node in dependencies([self.value]):
            if node.args and not poly.is_arithmetic(node) and len(found) < _CENTRES:
                c, b, a = poly.parabola(expand(node.args[0]), self.t) or (ZERO, ZERO, ZERO)
                found += [-b / (2 * a)] if a else [-c / b] if b else []
        return found

    @cached_property
    def _ratio(self) -> Ratio | None:
        return as_ratio(self.graph, self.value)

    @cached_property
    def _roots(self) -> list[Scalar]:
        if self.parabola:
            return quadratic_roots(self.graph, *self.parabola)
        assert self._ratio
        return real_roots(self.graph, self._ratio[0])

    def _window(self, span: Span) -> Span:
        """For a periodic formula on an unbounded span, a little over one period. Otherwise the span."""
        waves = [ranges.wave(self.graph, node) for node in poly.variables(self.terms)]
        frequencies = [wave[0] for wave in waves if wave and wave[0]]
        if len(span.ends) == 2 or not waves or len(frequencies) < len(waves):
            return span
        common = mpq(gcd(*(f.numerator for f in frequencies)), lcm(*(f.denominator for f in frequencies)))
        period = _OVER_TWO_PI / common
        start = span.inner - period * (mpq(3, 7) if not span.ends else is_infinite(span.low))
        return Span(start, start + period)

    def _base(self, node: Node) -> poly.Parabola | None:
        """The coefficients of w, if `node` is a power of a quadratic w."""
        return poly.parabola(poly.Expander(self.graph)(node.args[0]), self.t) if node.op == "pow" else None

    def _asymptote(self, side: int) -> AnalyticPiece:
        """A formula that differs by o(1) far out on this side, with lines for the terms that approach one."""
        parts = []
        for monomial, weight in self.terms.items():
            line = self._line(monomial[0], side) if len(monomial) == 1 else None
            parts.append((weight, {monomial: ONE} if line is None else {(): line[0], (self.t,): line[1]}))
        return AnalyticPiece(self.graph, combine(parts))

    def _line(self, node: Node, side: int) -> tuple[Scalar, Scalar] | None:
        graph = self.graph
        if (found := self._base(node)) and node.data == HALF and found[2] > 0:
            slope = side * power(graph, found[2], HALF)
            return slope * found[1] / (2 * found[2]), slope
        exponents, shift = [graph.add(u, c) for u, c in log_sum_exp(graph, node)], ZERO
        if node.op == "log" and node.args[0].op == "cosh":
            u = node.args[0].args[0]
            exponents, shift = [u, graph.neg(u)], applied(graph, "log", 2 * ONE)
        parabolas = [poly.parabola(poly.Expander(graph)(u), self.t) for u in exponents]
        lines = sorted((p for p in parabolas if p and not p[2]), key=lambda line: side * line[1])
        if len(lines) < max(len(exponents), 2) or lines[-1][1] == lines[-2][1]:
            return None
        return lines[-1][0] - shift, lines[-1][1]
