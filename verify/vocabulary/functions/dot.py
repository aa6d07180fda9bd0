from typing import Any

from verify.vocabulary.functions import Builtin
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Lowering, Poly, Simulator, Tracer


class Dot(Builtin):
    takes, isotropic, fences = (Kind.VECTOR, Kind.VECTOR), True, (r"\langle", r"\rangle")

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        return tracer.dot(args[0], args[1], tree.place)

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return simulator.mp.fdot(zip(*args, strict=True))

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return terms.dot(*args)
