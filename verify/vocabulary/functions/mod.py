from typing import Any

from gmpy2 import mpq

from verify.vocabulary.functions import Builtin
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Lowering, Poly, Printer, Simulator, Tracer


class Mod(Builtin):
    takes, sympy, binds = (Kind.NUMBER, Kind.NUMBER), "Mod", "sum"

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        graph, (x, y) = tracer.graph, args
        if type(x) is mpq and type(y) is mpq and y and x.denominator == y.denominator == 1:
            return mpq(int(x) % int(y))
        return graph.sub(x, graph.mul(y, graph.apply("floor", tracer.defined(graph.div(x, y, tree.place)))))

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return args[0] - args[1] * simulator.operation("floor", [simulator.operation("div", args)])

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.words(" mod ").join(write.formula(arg, "fraction") for arg in args)

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return args[0] - args[1] * terms.build.floor(terms.quotient(tree, *args))
