"""Solving an inequality for one variable.

Signs are read off at one point where every variable is positive, so the bounds are proposals. A point that
they get wrong is caught when the hypotheses themselves are checked.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal

import numpy as np
from gmpy2 import mpq

from verify.graph.builder import Graph
from verify.graph.floats import FloatEngine, Floats
from verify.graph.node import ONE, ZERO, Node, Value, dependencies, is_random
from verify.graph.rewrite import substitute
from verify.vocabulary import UNARY

# A bound on the variable, or "rest": something else that must be at most 0, and does not read the variable.
Piece = tuple[Literal["low", "high", "rest"], Value]
_NOT_POLYNOMIAL = 99
# A variable under more operations than this, as at the start of a long run, is not solved for.
_DEPTH = 100


class Sample:
    """Values at one point where every variable is positive."""

    def __init__(self, graph: Graph, variables: Sequence[Node], engine: FloatEngine) -> None:
        self.effort = graph.effort
        self.floats = Floats({node: np.array([1 + n / 97]) for n, node in enumerate(variables)}, engine)

    def __call__(self, value: Value) -> float:
        found = float(self.floats.values([value])[0][0])
        work, self.floats.work = self.floats.work, 0
        self.effort.spend(work + sum(map(len, self.floats.recipes.values())), "the search")
        self.floats.recipes.clear()
        return found


class Isolation:
    def __init__(
        self, graph: Graph, x: Node, reads: Callable[[Value], bool], sign: Callable[[Value], int]
    ) -> None:
        self.graph = graph
        self.x = x
        self.reads = reads
        self.sign = sign

    def root(self, gap: Value) -> Value | None:
        """The value of the variable at which `gap` is 0."""
        return next((value for kind, value in self.solve(gap, ZERO, 1) if kind != "rest"), None)

    def solve(self, node: Value, target: Value, side: int, depth: int = 0) -> Iterator[Piece]:
        """Conditions under which `node` is at most `target` if `side` is 1, and at least `target` if it is -1."""
        graph, solve = self.graph, partial(self.solve, depth=depth + 1)
        if (
            type(node) is not Node
            or not side
            or depth > _DEPTH
            or (type(target) is Node and target.op == "fault")
        ):
            return
        if node is self.x:
            yield "high" if side > 0 else "low", target
            return
        inside = [arg for arg in node.args if self.reads(arg)]
        outside = [arg for arg in node.args if not self.reads(arg)]
        if any(map(is_random, inside)):
            return  # the variable shapes the run itself
        if node.op in ("min", "max"):
            for arg in inside:
                yield from solve(arg, target, side)
            if outside and (node.op == "max") == (side > 0):
                yield "rest", graph.mul(mpq(side), graph.sub(outside[0], target))
        elif len(inside) > 1:
            yield from self._polynomial(node, target, side)
        elif node.op == "linear":
            scale = node.data[1][node.args.index(inside[0])]
            rest = graph.linear(
                [(c, arg) for c, arg in zip(node.data[1], node.args, strict=True) if arg is not inside[0]],
                node.data[0],
            )
            yield from solve(inside[0], graph.div(graph.sub(target, rest), scale), side * self.sign(scale))
        elif node.op == "mul":
            yield from solve(inside[0], graph.div(target, outside[0]), side * self.sign(outside[0]))
        elif node.op == "abs" or (node.op == "pow" and node.data):
            exponent = node.data if node.op == "pow" else ONE
            root = graph.pow(target, 1 / exponent)
            if node.op == "abs" or exponent % 2 == 0:
                root = graph.extreme("max", root, ZERO) if side < 0 else root
                if side > 0 and exponent > 0:
                    yield "rest", graph.neg(target)
                    yield from solve(inside[0], graph.neg(root), -1)
            yield from solve(inside[0], root, side * self.sign(exponent))
        elif node.op in UNARY and UNARY[node.op].inverse:
            yield from solve(inside[0], graph.apply(UNARY[node.op].inverse, target), side)

    def _polynomial(self, node: Node, target: Value, side: int) -> Iterator[Piece]:
        graph, degree = self.graph, self._degree(node)
        if degree > 2:
            return
        below, c, above = (
            graph.sub(substitute(graph, [node], {self.x: at})[0], target) for at in (-ONE, ZERO, ONE)
        )
        b = graph.mul(mpq(1, 2), graph.sub(above, below))
        if degree == 1:
            yield from self.solve(self.x, graph.div(graph.neg(c), b), side * self.sign(b))
            return
        a = graph.sub(graph.sub(above, b), c)
        discriminant = graph.sub(graph.mul(b, b), graph.mul(mpq(4), graph.mul(a, c)))
        # The root at which the inequality stops holding as the variable grows. This form allows a = 0.
        denominator = graph.add(b, graph.mul(mpq(side), graph.pow(discriminant, mpq(1, 2))))
        yield "high", graph.div(graph.mul(mpq(-2), c), denominator)

    def _degree(self, node: Node) -> int:
        degrees: dict[Value, int] = {self.x: 1}
        for part in dependencies([node], lambda part: self.reads(part) and part is not self.x):
            self.graph.effort.spend(4)
            inner = [degrees.get(arg, 0) for arg in part.args]
            if part.op in ("linear", "mul"):
                degrees[part] = max(inner) if part.op == "linear" else sum(inner)
            else:
                degrees[part] = 2 * inner[0] if part.op == "pow" and part.data == 2 else _NOT_POLYNOMIAL
        return degrees[node]
