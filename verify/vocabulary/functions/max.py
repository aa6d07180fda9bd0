from functools import partial, reduce
from typing import Any

from verify.vocabulary.functions import Builtin
from verify.vocabulary.types import Expr, Simulator, Tracer


class Max(Builtin):
    repeats, sympy = True, "Max"

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        return reduce(partial(tracer.graph.extreme, "max"), args)

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return max(args)
