"""Functions whose terms share coordinates: bounds on the Hessian, and on each term."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from gmpy2 import mpq

from verify.calculus import ranges
from verify.calculus.attempts import every, first
from verify.calculus.cells import curved_in_every_cell
from verify.calculus.composition import hessian_floor
from verify.calculus.curve import Curve, Lowest
from verify.calculus.evaluation import values_at, variable
from verify.calculus.form import Decomposition, Radial, Ridge
from verify.calculus.newton import RADIUS, convex_minimiser
from verify.calculus.quadratic import Factors, Quadratic, unit, updated
from verify.calculus.scalars import Point, Scalar, Span, dot, is_infinite, rational_below
from verify.effort import Effort
from verify.errors import Undecided
from verify.graph.node import ONE, ZERO, Fault, Value


class Coupled:
    def __init__(
        self, form: Decomposition, value: Value, gradient: Callable[[], tuple[Value, ...] | Fault]
    ) -> None:
        self.form = _with_tilted_ridges(_with_curved_radial(form))
        self.graph = form.graph
        self.value = value
        self._gradient = gradient

    def _factors(self, side: int, bound: Scalar, floors: Sequence[Scalar]) -> Factors:
        """Of a matrix below side·Hessian - bound·I, given a floor on side·g″ for each curve."""
        form = self.form
        if any(map(is_infinite, floors)):
            raise Undecided("no bound on the curvature of a term was found")
        outer = [(floor, ridge.direction) for floor, ridge in zip(floors, form.ridges, strict=False)]
        for weight, term in form.rest:
            outer += hessian_floor(self.graph, form.inputs, side * weight, term)
        # The eigenvalues of a radial term are g″(r) and g′(r)/r, which is a mean of g″.
        shift = sum(floors[len(form.ridges) :], -bound)
        return Factors(updated(side, form.quadratic.hessian, shift, outer), self.graph.effort)

    @cached_property
    def _independent(self) -> bool:
        """Whether there are only ridges, and their arguments can take any values together."""
        form, directions = self.form, [ridge.direction for ridge in self.form.ridges]
        if form.rest or form.radials or len(directions) > len(form.inputs):
            return False
        return _gram(directions, self.graph.effort).definite

    def curved(self, side: int, bound: Scalar) -> bool:
        form = self.form
        if not all(curve.bends_only(side) for curve in form.curves):
            # Other ridges and radial terms are analytic at most points of a ridge's seam, and cannot mend it.
            if not form.rest and not all(curve.bends_only(side) for _, curve in form.ridges):
                return False
            raise Undecided("the seams of the function were not analysed")
        if (
            len(form.curves) == len(form.radials) == 1
            and not form.rest
            and not any(map(any, form.quadratic.hessian))
        ):
            return form.curves[0].curved(side, bound)

        def by_exact_floors() -> bool | None:
            floors = [curve.least_curvature(side) for curve in form.curves]
            if not any(map(is_infinite, floors)) and self._factors(side, bound, floors).descent is None:
                return True
            return False if self._independent else None

        def by_likely_floors() -> bool | None:
            floors = [curve.likely_curvature(side) for curve in form.curves]
            enough = self._factors(side, bound, floors).descent is None
            pairs = zip(form.curves, floors, strict=True)
            return (enough and all(curve.curved(side, floor) for curve, floor in pairs)) or None

        return first(
            lambda: self.descent(side, bound) is None or None,
            by_likely_floors,
            by_exact_floors,
            lambda: curved_in_every_cell(form, side, bound),
        )

    def descent(self, side: int, bound: Scalar) -> Point | None:
        """A direction in which the rough bound on the Hessian falls short."""
        return self._factors(side, bound, [c.curvature_floor(side, Span()) for c in self.form.curves]).descent

    def _meeting_point(self, positions: Sequence[Scalar]) -> Point | None:
        """The point that comes nearest to giving each ridge its position, by least squares."""
        directions = [ridge.direction for ridge in self.form.ridges]
        size = len(self.form.inputs)
        gram = updated(1, [[ZERO] * size] * size, ZERO, [(ONE, a) for a in directions])
        right = [dot([a[j] for a in directions], positions) for j in range(size)]
        return Factors(gram, self.graph.effort).solve(right)

    def _at(self, values: Sequence[Value], point: Point) -> list[Scalar]:
        return values_at(self.graph, values, dict(zip(self.form.inputs, point, strict=True)))

    @cached_property
    def _termwise_floor(self) -> Scalar:
        floors = [curve.floor() for curve in self.form.curves]
        for weight, term in self.form.rest:
            floors.append(
                ranges.quadratic_bounds(ZERO, weight, ZERO, ranges.bounds(self.graph, term, {})).low
            )
        return sum(floors, self.form.quadratic.minimum)

    def _termwise_lowest(self) -> Lowest | None:
        """The infimum, if all terms can be at their lowest together."""
        form, q = self.form, self.form.quadratic
        if form.rest or q.minimiser is None:
            return None
        parts = [curve.lowest for curve in form.curves]
        value = sum((part.value for part in parts), q.minimum)
        free = not any(map(any, q.hessian)) and (self._independent or len(parts) == 1)
        positions = [part.point[0] for part in parts if part.point]
        if len(positions) < len(parts):
            return Lowest(value) if free else None
        if form.radials:
            centre = form.radials[0].centre
            point: Point | None = (centre[0] + positions[len(form.ridges)], *centre[1:])
        else:
            point = q.minimiser if q.factors.definite else self._meeting_point(positions)
        if point is None or not (free or self._at([self.value], point)[0] == value):
            return None
        pinned = [(ONE, a) for (a, _), part in zip(form.ridges, parts, strict=False) if part.unique]
        centred = sum(part.unique for part in parts[len(form.ridges) :])
        return Lowest(
            value, point, Factors(updated(1, q.hessian, ONE * centred, pinned), self.graph.effort).definite
        )

    def _modulus(self, point: Point) -> mpq:
        spans = []
        for a, _ in self.form.ridges:
            middle, reach = dot(a, point), RADIUS * sum(map(abs, a))
            spans.append(Span(middle - reach, middle + reach))
        for centre, _ in self.form.radials:
            reach = sum((abs(x - c) for x, c in zip(point, centre, strict=True)), RADIUS)
            spans.append(Span(-reach, reach))
        floors = [c.curvature_floor(1, span) for c, span in zip(self.form.curves, spans, strict=True)]
        factors = self._factors(1, ZERO, [rational_below(floor, 30) for floor in floors])
        if factors.descent is not None or not factors.definite:
            return ZERO
        # The least eigenvalue is at least 1/trace(A⁻¹).
        columns = [factors.solve(unit(len(point), j)) or () for j in range(len(point))]
        return max(rational_below(1 / sum(column[j] for j, column in enumerate(columns)), 30), ZERO)

    def _convex_lowest(self) -> Lowest | None:
        gradient = self._gradient()
        if isinstance(gradient, Fault) or not self.curved(1, ZERO):
            return None
        point, unique = convex_minimiser(self.graph, self.form.inputs, self.value, gradient, self._modulus)
        return Lowest(self._at([self.value], point)[0], point, unique)

    @cached_property
    def lowest(self) -> Lowest:
        return first(self._termwise_lowest, self._convex_lowest)

    def floor(self) -> Scalar:
        return first(lambda: self.lowest.value, lambda: self._termwise_floor)

    def at_least(self, bound: Scalar) -> bool:
        return first(lambda: self._termwise_floor >= bound or None, lambda: self.lowest.value >= bound)

    def is_minimiser(self, point: Point) -> bool:
        def by_gradient() -> bool | None:
            gradient = self._gradient()
            if isinstance(gradient, Fault):
                return None
            if not every(lambda entry: not entry, self._at(gradient, point)):
                return False
            return self.curved(1, ZERO) or None

        return first(by_gradient, lambda: self.at_least(self._at([self.value], point)[0]))


def _with_tilted_ridges(form: Decomposition) -> Decomposition:
    """With a linear term shared out among the ridges, as in softplus(a·x) - a·x, if it lies in their span."""
    q, directions = form.quadratic, [ridge.direction for ridge in form.ridges]
    if not any(q.slope) or any(map(any, q.hessian)) or not 0 < len(directions) <= len(form.inputs):
        return form
    shares = _gram(directions, q.effort).solve([dot(a, q.slope) for a in directions])
    if shares is None or [dot(shares, column) for column in zip(*directions, strict=True)] != q.slope:
        return form
    ridges = [
        Ridge(direction, Curve(form.cut, [*curve.terms, (share, variable(form.graph))]))
        for (direction, curve), share in zip(form.ridges, shares, strict=True)
    ]
    return replace(form, quadratic=replace(q, slope=[ZERO] * len(q.slope)), ridges=ridges)


def _gram(vectors: Sequence[Point], effort: Effort) -> Factors:
    return Factors([[dot(a, b) for b in vectors] for a in vectors], effort)


def _with_curved_radial(form: Decomposition) -> Decomposition:
    """With a Hessian κI moved into a lone radial term, so that their extremes are found together."""
    q, graph = form.quadratic, form.graph
    if form.ridges or form.rest or len(form.radials) != 1:
        return form
    ((centre, curve),), kappa = form.radials, q.hessian[0][0]
    flat = updated(1, q.hessian, -kappa)
    if any(map(any, flat)):
        return form
    t = variable(graph)
    remainder = Quadratic(
        q.offset - kappa * dot(centre, centre) / 2, list(q.gradient(centre)), flat, q.effort
    )
    radial = Radial(centre, Curve(form.cut, [*curve.terms, (kappa / 2, graph.mul(t, t))]))
    return replace(form, quadratic=remainder, radials=[radial])
