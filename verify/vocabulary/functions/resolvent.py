from typing import Any

from verify.errors import Unsupported
from verify.vocabulary.functions import Builtin
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Lowering, Poly, Printer, Simulator, Tracer


class Resolvent(Builtin):
    """The y with y + γA(y) = x."""

    takes, gives, usage = (Kind.OPERATOR, Kind.NUMBER, Kind.VECTOR), Kind.VECTOR, "A, gamma, x"
    isotropic = True

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        (name, indices), gamma, point = args
        return tracer.resolvent(name, indices, gamma, point, tree.place)

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        operator, gamma, x = args

        def residual(*y: Any) -> list[Any]:
            return [a + gamma * b - c for a, b, c in zip(y, operator(y), x, strict=True)]

        root = simulator.root(residual, x) if x else ()
        if any(simulator.order(entry, 0) for entry in residual(*root)):
            raise Unsupported("the simulator did not find the resolvent")
        return root

    def lower(self, terms: Lowering, tree: Expr, args: list[Any]) -> Poly:
        return terms.solutions.resolvent(tree, *args)

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.subscripted(
            "J", rf"{write.formula(args[1], 'fraction')}\,{write.formula(args[0])}", args[2:]
        )
