"""A fixed function on ℝ^d, and what can be proved about it."""

from verify.errors import Undecided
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

    def gradient(self) -> tuple[Value, ...] | Fault:
        """The gradient in terms of `inputs`, right at every point."""
        raise Undecided

    def smooth(self, constant: Value) -> bool | Fault:
        raise Undecided

    def convex(self, modulus: Value) -> bool | Fault:
        raise Undecided

    def quadratic(self) -> bool | Fault:
        raise Undecided

    def minimizer(self, point: tuple[Value, ...]) -> bool | Fault:
        raise Undecided

    def lower_bound(self, bound: Value) -> bool | Fault:
        raise Undecided

    def minimiser(self) -> tuple[Value, ...]:
        """The one minimiser: exact, or opaque constants that enclose it. `minimizer` knows it again."""
        raise Undecided
