from typing import Any

from gmpy2 import mpq

from verify.vocabulary.functions import Builtin
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Lowering, Poly, Simulator, Tracer


class Norm(Builtin):
    takes, isotropic, fences = (Kind.VECTOR,), True, (r"\|", r"\|")

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        return tracer.graph.pow(tracer.dot(args[0], args[0], tree.place), mpq(1, 2), tree.place)

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return simulator.mp.sqrt(simulator.mp.fdot(args[0], args[0]))

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return terms.length(*args)
