"""Functions whose properties come down to those of one matrix, or of curves."""

from collections.abc import Sequence
from functools import cached_property

from verify.calculus.attempts import every
from verify.calculus.curve import Curve, Lowest
from verify.calculus.evaluation import variable
from verify.calculus.form import Decomposition
from verify.calculus.quadratic import Factors, Quadratic, updated
from verify.calculus.scalars import INF, Point, Scalar
from verify.graph.node import ONE, ZERO


class Paraboloid:
    """A quadratic."""

    def __init__(self, quadratic: Quadratic) -> None:
        self.quadratic = quadratic

    def curved(self, side: int, bound: Scalar) -> bool:
        return Factors(updated(side, self.quadratic.hessian, -bound), self.quadratic.effort).descent is None

    @property
    def lowest(self) -> Lowest:
        q = self.quadratic
        return Lowest(-INF) if q.minimiser is None else Lowest(q.minimum, q.minimiser, q.factors.definite)

    def floor(self) -> Scalar:
        return self.lowest.value

    def at_least(self, bound: Scalar) -> bool:
        return bool(self.floor() >= bound)

    def is_minimiser(self, point: Point) -> bool:
        return self.quadratic.factors.descent is None and not any(self.quadratic.gradient(point))


class Separable:
    """Σ gⱼ(x[j])."""

    def __init__(self, curves: Sequence[Curve]) -> None:
        self.curves = curves

    @classmethod
    def of(cls, form: Decomposition) -> Separable | None:
        graph, q, t = form.graph, form.quadratic, variable(form.graph)
        if form.radials or form.rest or any(any(row[:j]) for j, row in enumerate(q.hessian)):
            return None
        terms = [[(q.slope[j], t), (row[j] / 2, graph.mul(t, t))] for j, row in enumerate(q.hessian)]
        terms[0].append((q.offset, ONE))
        for direction, curve in form.ridges:
            axis, *others = [j for j, entry in enumerate(direction) if entry]
            if others:
                return None
            terms[axis] += curve.terms
        return cls([Curve(form.cut, own) for own in terms])

    def curved(self, side: int, bound: Scalar) -> bool:
        return every(lambda curve: curve.curved(side, bound), self.curves)

    @cached_property
    def lowest(self) -> Lowest:
        parts = [curve.lowest for curve in self.curves]
        point = tuple([part.point[0] for part in parts if part.point])
        value = sum((part.value for part in parts), ZERO)
        return (
            Lowest(value, point, all(p.unique for p in parts)) if len(point) == len(parts) else Lowest(value)
        )

    def floor(self) -> Scalar:
        return sum((curve.floor() for curve in self.curves), ZERO)

    def at_least(self, bound: Scalar) -> bool:
        if len(self.curves) == 1:
            return self.curves[0].at_least(bound)
        return bool(self.floor() >= bound or self.lowest.value >= bound)

    def is_minimiser(self, point: Point) -> bool:
        return every(lambda j: self.curves[j].is_minimiser(point[j]), range(len(point)))
