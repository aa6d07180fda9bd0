from typing import Any

from gmpy2 import mpq

from verify.vocabulary.functions import Links, Unary
from verify.vocabulary.types import (
    Balls,
    Enclosure,
    Enclosures,
    Graph,
    Node,
    Poly,
    Real,
    Simulator,
    Value,
)

_HALF = mpq(1, 2)


class Log(Unary):
    domain, inverse, sympy = "positive", "exp", "log"
    is_analytic = rises = True

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        if simulator.order(args[0], 0) <= 0:
            raise ArithmeticError("a log out of range")
        return simulator.mp.log(*args)

    def enclose(self, numbers: Balls, x: Real, side: int | None) -> Real:
        return mpq(0) if type(x) is mpq and x == 1 else numbers.ball(x).log()

    def floats(self, np: Any) -> Any:
        return np.log

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.rounded(np.log(x.mid), arrays.drift(x.mid, x.rad))

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return graph.pow(x, mpq(-1))

    def links(self, graph: Graph, node: Node, is_inside: bool) -> Links | None:
        """Those of log cosh and of the logistic loss are written with tanh, whose range is exact."""
        x = node.args[0]
        if x.op == "cosh":
            return [(graph.apply("tanh", x.args[0]), x.args[0])]
        if len(exponents := log_sum_exp(graph, node)) != 2:
            return super().links(graph, node, is_inside)
        (u, a), (v, b) = exponents
        tilt = graph.apply("tanh", graph.linear(((_HALF, u), (_HALF, a), (-_HALF, v), (-_HALF, b))))
        return [(graph.linear(((_HALF, tilt),), _HALF), u), (graph.linear(((-_HALF, tilt),), _HALF), v)]

    def term(self, build: Any, x: Poly) -> Poly:
        return build.log(x)


def log_sum_exp(graph: Graph, node: Node) -> Links:
    """The pairs (uⱼ, cⱼ), if `node` is log Σ exp(uⱼ + cⱼ) with constants cⱼ."""
    if node.op != "log" or type(total := node.args[0]) is mpq or total.op != "linear":
        return []
    offset, weights = total.data
    if offset < 0 or min(weights) <= 0 or any(arg.op != "exp" for arg in total.args):
        return []
    terms = [(weight, arg.args[0]) for weight, arg in zip(weights, total.args, strict=True)]
    return [(u, graph.apply("log", weight)) for weight, u in [*terms, (offset, mpq(0))] if weight]
