"""Curvature bounds from the rules of composition, for terms that are neither ridges nor radial."""

from collections.abc import Sequence
from itertools import combinations

from verify.calculus import polynomial as poly
from verify.calculus.quadratic import Quadratic
from verify.calculus.scalars import HALF, Point, Scalar, as_scalar, is_constant, sign
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ZERO, Node, Value, dependencies
from verify.vocabulary import UNARY
from verify.vocabulary.functions.log import log_sum_exp

_AFFINE = frozenset((1, -1))
_Sides = frozenset[int]


def hessian_floor(
    graph: Graph, inputs: Sequence[Node], weight: Scalar, term: Node
) -> list[tuple[Scalar, Point]]:
    """Pairs (w, a) for which weight·term - Σ w·(a·x)²/2 is convex."""
    rules = _Rules(graph, inputs, term)
    if not weight or sign(weight) in rules.sides(term):
        return []
    exponents = log_sum_exp(graph, term)
    quadratics = [q for u, _ in exponents if (q := rules.quadratic(u)) and not any(map(any, q.hessian))]
    if not exponents or len(quadratics) < len(exponents):
        raise Undecided("a term of the function is neither a ridge nor radial, and its curvature is unknown")
    # Böhning's bound: the Hessian of log Σ exp(uⱼ) in u is at most (I - 11ᵀ/n)/2.
    gaps = [
        tuple([x - y for x, y in zip(p.slope, q.slope, strict=True)]) for p, q in combinations(quadratics, 2)
    ]
    return [(weight / (2 * len(exponents)), gap) for gap in gaps]


class _Rules:
    """For each node, the sides s for which s·node is known to be convex."""

    def __init__(self, graph: Graph, inputs: Sequence[Node], root: Node) -> None:
        self.graph = graph
        self.inputs = inputs
        self._expand = poly.Expander(graph)
        self._known: dict[Value, _Sides] = {}
        for node in dependencies([root], lambda node: not is_constant(node)):
            self._known[node] = self._rule(node)

    def sides(self, value: Value) -> _Sides:
        return self._known.get(value, _AFFINE)

    def quadratic(self, value: Value) -> Quadratic | None:
        p = self._expand(value)
        if poly.degree(p) > 2 or not poly.variables(p) <= set(self.inputs):
            return None
        return Quadratic.of(p, self.inputs, self.graph.effort)

    def _scaled(self, factor: Scalar, value: Value) -> _Sides:
        return frozenset(side * sign(factor) for side in self.sides(value)) if factor else _AFFINE

    def _rule(self, node: Node) -> _Sides:
        if node.op == "input":
            return _AFFINE
        if node.op == "linear":
            sides = _AFFINE.intersection(*map(self._scaled, node.data[1], node.args, strict=True))
            q = None if sides else self.quadratic(node)
            return frozenset((1,)) if q and q.factors.descent is None else sides
        if node.op == "mul" and any(map(is_constant, node.args)):
            other, factor = sorted(node.args, key=is_constant)
            return self._scaled(as_scalar(self.graph, factor), other)
        if node.op in ("min", "max"):
            return self.sides(node.args[0]) & self.sides(node.args[1]) & {1 if node.op == "max" else -1}
        return frozenset((1,) if node.args and self._is_convex(node) else ())

    def _is_convex(self, node: Node) -> bool:
        x = node.args[0]
        # Then any convex function that is least at 0 keeps convexity.
        outward = self.sides(x) == _AFFINE or (1 in self.sides(x) and bool(getattr(x, "sign", 0)))
        if node.op == "pow" and node.data >= 1:
            return outward and (node.data % 2 == 0 or bool(x.sign))
        if node.op == "pow" and node.data >= HALF:
            # The root of a quadratic that is never negative is the norm of an affine map.
            return bool((q := self.quadratic(x)) and q.minimum >= ZERO)
        if log_sum_exp(self.graph, node):
            return all(1 in self.sides(arg.args[0]) for arg in x.args)
        function = UNARY.get(node.op)
        if not function or not function.is_convex or function.domain != "reals":
            return False
        return outward if function.is_even else function.rises and 1 in self.sides(x)
