from typing import Any

from gmpy2 import mpq

from verify.vocabulary.functions import Builtin
from verify.vocabulary.types import Expr, Lowering, Poly, Printer, Simulator, Tracer


class Sqrt(Builtin):
    sympy, binds = "sqrt", "power"

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        return tracer.defined(tracer.graph.pow(args[0], mpq(1, 2), tree.place))

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return simulator.operation("pow", [args[0], simulator.mp.one / 2])

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return rf"\sqrt{{{write.formula(args[0])}}}"

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        terms.need("value", terms.build.ge(*args), "{} >= 0", *tree.args)
        return terms.build.root(args[0], 2)
