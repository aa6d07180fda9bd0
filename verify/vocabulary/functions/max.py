from functools import partial, reduce
from typing import Any

from verify.vocabulary.functions import Builtin
from verify.vocabulary.types import Expr, Lowering, Poly, Simulator, Tracer


class Max(Builtin):
    repeats, takes_infinity, sympy = True, True, "Max"

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        return reduce(partial(tracer.graph.extreme, "max"), args)

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return max(args)

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return terms.extreme("max", args)
