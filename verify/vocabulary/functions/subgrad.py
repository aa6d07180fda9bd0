from typing import Any

from verify.errors import Unsupported
from verify.vocabulary.functions import Builtin
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Lowering, Poly, Printer, Simulator, Tracer


class Subgrad(Builtin):
    """A subgradient of a convex function."""

    takes, gives, usage = (Kind.FUNCTION, Kind.VECTOR), Kind.VECTOR, "f, x"
    isotropic = is_choice = True

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        (name, indices), point = args
        return tracer.subgradient(name, indices, point, tree.place)

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        """From the gradients just beside the point."""
        function, x = args
        gap, size = simulator.tie * 10**5, len(x)

        def beside(direction: list[Any]) -> tuple[Any, ...]:
            near, far = (
                simulator.slopes(
                    function, tuple([a + n * gap * v for a, v in zip(x, direction, strict=True)])
                )
                for n in (1, 2)
            )
            return tuple([2 * a - b for a, b in zip(near, far, strict=True)])

        skew = [simulator.mp.sqrt(j + 2) for j in range(size)]
        ends = {side: beside([side * v for v in skew]) for side in (-1, 1)}
        chosen = simulator.chosen(list(ends.values()))
        if simulator.operation("ne", list(ends.values())):
            # It is an end of the order if each entry is as far out as it can be.
            side = 1 if chosen is ends[1] else -1
            for j in range(size):
                if simulator.order(beside([side * (k == j) for k in range(size)])[j], chosen[j]):
                    raise Unsupported("the simulator cannot order these subgradients")
        return chosen

    def lower(self, terms: Lowering, tree: Expr, args: list[Any]) -> Poly:
        return terms.solutions.subgradient(tree, *args)

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return r"\tilde{\nabla }" + write.formula(args[0]) + write.fenced(args[1:], "(", ")")
