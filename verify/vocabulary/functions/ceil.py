from typing import Any

from verify.vocabulary.functions import Builtin
from verify.vocabulary.types import Expr, Lowering, Poly, Simulator, Tracer


class Ceil(Builtin):
    sympy, fences = "ceiling", (r"\lceil", r"\rceil")

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        return tracer.graph.neg(tracer.graph.apply("floor", tracer.graph.neg(*args)))

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return -simulator.operation("floor", [-args[0]])

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return -terms.build.floor(-args[0])
