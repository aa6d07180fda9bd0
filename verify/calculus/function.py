"""A fixed function on ℝ^d, and what can be proved about it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product

from gmpy2 import mpq

from verify.calculus import polynomial as poly
from verify.calculus.attempts import every, first
from verify.calculus.coupled import Coupled
from verify.calculus.curve import Curve
from verify.calculus.derivative import dependents, derivative
from verify.calculus.encoding import decide
from verify.calculus.evaluation import is_enclosed, values_at
from verify.calculus.form import Decomposition, along, normal_form
from verify.calculus.gradient import gradient_of, shown, where
from verify.calculus.parts import Parts
from verify.calculus.quadratic import unit, updated
from verify.calculus.roots import least_eigenvalue
from verify.calculus.scalars import (
    HALF,
    INF,
    Point,
    Scalar,
    as_scalar,
    as_value,
    dot,
    is_constant,
    is_infinite,
    least,
    power,
    rational_below,
)
from verify.calculus.separable import Paraboloid, Separable
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, ZERO, Fault, Node, Value, has_flag, is_closed
from verify.graph.rewrite import substitute

_AXES = 3


class Function:
    """`value` as a function of `inputs`. Every method raises `Undecided` unless it has a proof.

    A `Fault` answer says that the question is undefined. Its cause reads on from the function's name, as in
    "is not differentiable at x = [0]".
    """

    first = staticmethod(first)

    def __init__(self, graph: Graph, inputs: tuple[Node, ...], value: Value) -> None:
        self.graph = graph
        self.inputs = inputs
        self.value = value
        self._minimiser: tuple[Value, ...] | None = None
        self._curvatures: dict[tuple[int, Value], bool] = {}

    def gradient(self) -> tuple[Value, ...] | Fault:
        """The gradient in terms of `inputs`, right at every point."""
        return self._gradient

    def curved(self, sides: Sequence[int], bound: Value) -> bool:
        """Whether side·f - bound·‖x‖²/2 is convex for each side. Ask `fault` first."""
        return every(lambda side: self._curved(side, bound), sides)

    def best_curvature(self, sides: Sequence[int]) -> Scalar:
        """The greatest bound for which it is `curved`. It may be infinite. Ask `fault` first."""
        graph = self.graph
        if not self.inputs:
            return INF
        if curves := self.axes:
            return least(graph, [curve.best_curvature(side) for curve in curves for side in sides])
        if isinstance(self._shape, Paraboloid):
            hessian = self.form.quadratic.hessian
            return least(graph, [least_eigenvalue(graph, updated(side, hessian, ZERO)) for side in sides])
        return self.best_on_lines(
            lambda curve, v: least(graph, [curve.best_curvature(side) for side in sides]) * (1 / dot(v, v)),
            lambda bound: self.curved(sides, bound),
        )

    def infimum(self) -> Scalar:
        """It may be -INF. Ask `fault` first."""
        return first(
            lambda: self._shape.lowest.value,
            lambda: self.best_on_lines(
                lambda curve, _: curve.lowest.value, lambda bound: self.lower_bound(bound) is True
            ),
        )

    def at_most(self, value: Value, limit: Scalar) -> Value:
        """The condition value ≤ limit, where the limit may be infinite."""
        if is_infinite(limit):
            return self.graph.given(value, ONE if limit > 0 else ZERO)
        return self.graph.compare("le", value, as_value(self.graph, limit))

    def quadratic(self) -> bool | Fault:
        def by_expansion() -> bool | None:
            expanded = poly.Expander(self.graph)(self.value)
            return poly.degree(expanded) <= 2 if poly.variables(expanded) <= set(self.inputs) else None

        def by_terms() -> bool | None:
            if not self.form.rest and every(Curve.quadratic, self.form.curves):
                return True
            return False if not self.form.rest and len(self.form.curves) == 1 else None

        return self.fault() or first(
            by_terms, by_expansion, lambda: self.on_lines(lambda curve, _: curve.quadratic())
        )

    def minimizer(self, point: tuple[Value, ...]) -> bool | Fault:
        if point == self._minimiser:
            return True
        if fault := self.fault(*point):
            return fault
        x = tuple([as_scalar(self.graph, entry) for entry in point])
        return first(
            lambda: self._shape.is_minimiser(x),
            lambda: self.on_lines(lambda curve, _: curve.is_minimiser(ZERO), starts=[x]),
            lambda: self._above(
                values_at(self.graph, [self.value], dict(zip(self.inputs, x, strict=True)))[0]
            ),
        )

    def lower_bound(self, bound: Value) -> bool | Fault:
        if fault := self.fault(bound):
            return fault
        level = as_scalar(self.graph, bound)
        return first(
            lambda: self._shape.at_least(level),
            lambda: self.on_lines(lambda curve, _: curve.at_least(level)),
            lambda: self._above(level),
        )

    def minimiser(self) -> tuple[Value, ...]:
        """The one minimiser: exact, or opaque constants that enclose it. `minimizer` knows it again."""
        point = self._lowest_point()
        if not self._shape.lowest.unique:
            raise Undecided("the function is not known to have only one minimiser")
        return point

    def some_minimiser(self) -> tuple[Value, ...]:
        """A global minimiser with a formula: it reads no opaque constant."""
        point = self._lowest_point()
        if any(map(is_enclosed, point)):
            raise Undecided("no formula for a minimiser of the function was found")
        return point

    def floor(self) -> Value:
        """A lower bound with a formula: the infimum or a short rational just below it, where that is known."""
        if self.fault() or is_infinite(floor := self._shape.floor()):
            raise Undecided("no lower bound on the function was found")
        value = as_value(self.graph, floor)
        return self.graph.rational(rational_below(floor)) if is_enclosed(value) else value

    @property
    def axes(self) -> Sequence[Curve] | None:
        """The curves gⱼ, if it is Σ gⱼ(x[j]) and has at least one term."""
        separable = Separable.of(self.form) if self.inputs else None
        return separable.curves if separable else None

    @property
    def affine_slopes(self) -> list[list[Value]]:
        """The gradients of the pieces, if it is the greatest of affine functions."""
        pieces = Parts(self.graph, self.inputs).affine_pieces(self.value)
        return [[piece.get((x,), ZERO) for x in self.inputs] for piece in pieces]

    def scalar(self, value: Value) -> Scalar:
        return as_scalar(self.graph, value)

    def length(self, vector: Sequence[Scalar]) -> Scalar:
        return INF if any(map(is_infinite, vector)) else power(self.graph, dot(vector, vector), HALF)

    def at(self, point: Sequence[Value]) -> Value:
        return substitute(self.graph, [self.value], dict(zip(self.inputs, point, strict=True)))[0]

    def _lowest_point(self) -> tuple[Value, ...]:
        if self.fault() or (point := self._shape.lowest.point) is None:
            raise Undecided("no minimiser of the function was found")
        self._minimiser = tuple([as_value(self.graph, x) for x in point])
        return self._minimiser

    @cached_property
    def parameters(self) -> list[Node]:
        """The largest parts that do not read the point and yet are not constants."""
        nodes = dependents(self.value, self.inputs)
        varying = set(nodes)
        parts = dict.fromkeys([self.value, *(arg for node in nodes for arg in node.args)])
        return [part for part in parts if part not in varying and not is_closed(part)]

    @cached_property
    def form(self) -> Decomposition:
        return normal_form(self.graph, self.inputs, self.value)

    @cached_property
    def _shape(self) -> Paraboloid | Separable | Coupled:
        """For a function that is defined everywhere. Each answers the same questions, or raises `Undecided`."""
        form = self.form
        if not self.inputs and form.rest:
            raise Undecided("a constant in the function may be undefined")
        if not form.curves and not form.rest:
            return Paraboloid(form.quadratic)
        return Separable.of(form) or Coupled(form, self.value, self.gradient)

    @cached_property
    def _undefined(self) -> Fault | None:
        if not has_flag(self.value, PARTIAL):
            return None
        form, graph = self.form, self.graph
        for term in form.terms:
            if found := term.curve.undefined:
                return Fault(f"is undefined {where(term, found[0])}: {found[1].cause}", found[1].place)
        needed = graph.linear([(ZERO, term) for _, term in form.rest])
        defined = True if needed == ZERO else decide(graph, graph.compare("eq", needed, ZERO))
        return (
            Fault(f"is undefined somewhere: {defined.cause}", defined.place)
            if isinstance(defined, Fault)
            else None
        )

    @property
    def is_defined(self) -> bool:
        return self._undefined is None

    def fault(self, *arguments: Value) -> Fault | None:
        """Why a question with these arguments is undefined, if it is."""
        if self.parameters:
            raise Undecided("the function reads a value that is not a constant")
        for argument in arguments:
            if type(argument) is Node and argument.op == "fault" and argument.data.certain:
                return Fault(f"is given an undefined argument: {argument.data.cause}", argument.data.place)
            if not is_constant(argument):
                raise Undecided("a property of a function is asked with a value that is not a constant")
        return self._undefined

    @cached_property
    def _gradient(self) -> tuple[Value, ...] | Fault:
        if self.parameters:
            return first(self._gradient_by_form, self._joint_gradient)
        return self._undefined or first(lambda: gradient_of(self.form), self._kink_on_a_line)

    def _gradient_by_form(self) -> tuple[Value, ...]:
        # A parameter may be undefined, and then so is the gradient.
        return self.graph.needing(derivative(self.graph, self.value, self.inputs), [self.value])

    def _joint_gradient(self) -> tuple[Value, ...] | None:
        """From that of the function of both the point and the parameters, as for huber(x - c)."""
        graph = self.graph
        free = {part: graph.input(("parameter", n)) for n, part in enumerate(self.parameters)}
        (value,) = substitute(graph, [self.value], free)
        joint = Function(graph, (*self.inputs, *free.values()), value).gradient()
        if isinstance(joint, Fault):
            return None
        entries = substitute(graph, joint[: len(self.inputs)], {x: part for part, x in free.items()})
        return graph.needing(entries, [self.value])

    def _kink_on_a_line(self) -> Fault | None:
        for start, direction, curve in self._lines():
            with suppress(Undecided):
                if (kink := curve.kink) is not None:
                    point = tuple([p + kink * v for p, v in zip(start, direction, strict=True)])
                    return Fault(f"is not differentiable at x = {shown(point)}")
        return None

    def _curved(self, side: int, bound: Value) -> bool:
        """Whether side·f - bound·‖x‖²/2 is convex."""
        if (side, bound) not in self._curvatures:
            level = as_scalar(self.graph, bound)
            self._curvatures[side, bound] = first(
                lambda: self._shape.curved(side, level),
                lambda: self.on_lines(
                    lambda curve, v: curve.curved(side, level * dot(v, v)), self._suspects(side, level)
                ),
                lambda: self._midpoint_convex(side, bound),
            )
        return self._curvatures[side, bound]

    def _suspects(self, side: int, bound: Scalar) -> list[Point]:
        with suppress(Undecided):
            if isinstance(self._shape, Coupled) and (direction := self._shape.descent(side, bound)):
                return [direction]
        return []

    def _lines(
        self, directions: Sequence[Point] = (), starts: Sequence[Point] = ()
    ) -> Iterator[tuple[Point, Point, Curve]]:
        """The function on a few lines, where a counterexample is likely to lie."""
        size, form = len(self.inputs), self.form
        if size < 2:
            return
        skew = tuple([mpq((-1) ** j * (2 * j + 3), j + 5) for j in range(size)])
        starts = starts or [*(radial.centre for radial in form.radials[:_AXES]), (ZERO,) * size, skew[::-1]]
        axes = [unit(size, j) for j in range(min(size, _AXES))]
        for direction, start in product([*directions, skew, (ONE,) * size, *axes], starts):
            terms = [(w, along(self.graph, self.inputs, term, start, direction)) for w, term in form.summands]
            yield start, direction, Curve(form.cut, terms)

    def on_lines(
        self,
        holds: Callable[[Curve, Point], bool],
        directions: Sequence[Point] = (),
        starts: Sequence[Point] = (),
    ) -> bool | None:
        """False if a property fails on some line."""
        return every(lambda line: holds(line[2], line[1]), self._lines(directions, starts)) and None

    def best_on_lines(self, best: Callable[[Curve, Point], Scalar], holds: Callable[[Value], bool]) -> Scalar:
        """The greatest constant with which a property `holds`, if it is the `best` on some line.

        The property must pass to every line, and to every lesser constant.
        """
        limits = []
        for _, direction, curve in self._lines([ridge.direction for ridge in self.form.ridges[:_AXES]]):
            with suppress(Undecided):
                limits.append(best(curve, direction))
        limit = least(self.graph, limits)
        if limit < 0 if is_infinite(limit) else holds(as_value(self.graph, limit)):
            return limit
        raise Undecided("the best constant of the function was not found")

    def by_z3(self, condition: Value) -> bool | None:
        """Whether a condition holds at all values of its inputs."""
        holds = decide(self.graph, condition)
        return None if isinstance(holds, Fault) else holds

    def _above(self, level: Scalar) -> bool | None:
        return self.by_z3(self.graph.compare("ge", self.value, as_value(self.graph, level)))

    def _midpoint_convex(self, side: int, bound: Value) -> bool | None:
        """For a measurable function that is the same as convex."""
        graph = self.graph
        steps = [graph.input(("step", j)) for j in range(len(self.inputs))]
        ends = [self.at(list(map(move, self.inputs, steps, strict=True))) for move in (graph.add, graph.sub)]
        bend = graph.linear([(ONE * side, ends[0]), (ONE * side, ends[1]), (-2 * ONE * side, self.value)])
        return self.by_z3(graph.compare("ge", bend, graph.mul(bound, graph.dot(steps, steps))))
