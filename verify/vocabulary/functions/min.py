from functools import partial, reduce
from typing import Any

from verify.vocabulary.functions import Builtin
from verify.vocabulary.types import Expr, Lowering, Poly, Simulator, Tracer


class Min(Builtin):
    repeats, takes_infinity, sympy = True, True, "Min"

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        return reduce(partial(tracer.graph.extreme, "min"), args)

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return min(args)

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return terms.extreme("min", args)
