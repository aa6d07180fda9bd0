"""A fixed function on ℝ^d, and what can be proved about it."""

from functools import cached_property

from verify.calculus import polynomial as poly
from verify.calculus.derivative import derivative
from verify.calculus.pieces import Cutter, quadratic_roots, variable
from verify.calculus.quadratic import Factors, Quadratic, updated
from verify.calculus.scalars import as_scalar, as_value
from verify.graph.rewrite import substitute
from verify.errors import Undecided, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import Fault, Node, Value


class Function:
    """`value` as a function of `inputs`. Every method raises `Undecided` unless it has a proof.

    A `Fault` answer says that the question is undefined. Its cause reads on from the function's name, as in
    "is not differentiable at x = [0]".
    """

    def __init__(self, graph: Graph, inputs: tuple[Node, ...], value: Value) -> None:
        self.graph = graph
        self.inputs = inputs
        self.value = value

    @cached_property
    def _form(self):
        p = poly.Expander(self.graph)(self.value)
        if poly.degree(p) > 2 or not poly.variables(p) <= set(self.inputs):
            raise Undecided("the function is not quadratic")
        return Quadratic.of(p, self.inputs, self.graph.effort)

    def gradient(self):
        return self._gradient

    @cached_property
    def _gradient(self):
        g = self.graph
        try:
            return tuple(derivative(g, self.value, self.inputs))
        except Unsupported:
            if len(self.inputs) != 1:
                raise
        t, x = variable(g), self.inputs[0]

        def three(p):
            c = poly.coefficients(p, t) if not isinstance(p, Fault) else None
            if c is None or len(c) > 3:
                raise Undecided("the function is not piecewise quadratic")
            return c

        cut = Cutter(g, lambda p, span: [r for r in quadratic_roots(g, *three(p)) if span.holds(r)])
        knots, cells = cut(substitute(g, [self.value], {x: t})[0])
        cs = [three(c) for c in cells]
        total = g.add(as_value(g, cs[0][1]), g.mul(as_value(g, 2 * cs[0][2]), x))
        for n, k in enumerate(knots):
            a, m, b = cs[2 * n : 2 * n + 3]
            if any(c[0] + c[1] * k + c[2] * k * k != m[0] for c in (a, b)) or a[1] + 2 * a[2] * k != b[1] + 2 * b[2] * k:
                return Fault(f"is not differentiable at x = [{k}]")
            total = g.add(total, g.mul(as_value(g, 2 * (b[2] - a[2])), g.extreme("max", g.sub(x, as_value(g, k)), as_value(g, 0))))
        return (total,)

    def _curved(self, side, bound):
        matrix = [[side * x for x in row] for row in self._form.hessian]
        return Factors(updated(matrix, -bound), self.graph.effort).descent is None

    def smooth(self, constant):
        bound = -as_scalar(self.graph, constant)
        return self._curved(1, bound) and self._curved(-1, bound)

    def convex(self, modulus):
        bound = as_scalar(self.graph, modulus)
        return bound >= 0 and self._curved(1, bound)

    def quadratic(self):
        return bool(self._form)

    def minimizer(self, point):
        point = tuple(as_scalar(self.graph, x) for x in point)
        return self._form.minimiser is not None and not any(self._form.gradient(point))

    def lower_bound(self, bound):
        return self._form.minimum is not None and self._form.minimum >= as_scalar(self.graph, bound)

    def minimiser(self):
        if not self._form.factors.definite:
            raise Undecided("the function has no unique minimiser")
        return self.some_minimiser()

    def some_minimiser(self):
        if self._form.minimiser is None:
            raise Undecided("the function has no minimiser")
        return tuple(as_value(self.graph, x) for x in self._form.minimiser)

    def floor(self):
        self.some_minimiser()
        return as_value(self.graph, self._form.minimum)
