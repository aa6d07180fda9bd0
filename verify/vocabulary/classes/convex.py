from typing import Any

from gmpy2 import mpq

from verify.vocabulary.classes import Facts, Property
from verify.vocabulary.types import Candidate, Expr, Fault, Function, Printer, Value


class Convex(Property):
    """μ ≥ 0, and f - μ‖x‖²/2 is convex."""

    usage, bounds_shape, is_convex = "f, 0", True, True

    def decide(self, function: Function, args: list[Any]) -> bool | Fault:
        return function.fault(*args) or (function.graph.sign(*args) >= 0 and function.curved((1,), *args))

    def condition(self, function: Function, constant: Value) -> Value:
        graph = function.graph
        return graph.every(
            [graph.compare("ge", constant, mpq(0)), function.at_most(constant, function.best_curvature((1,)))]
        )

    def facts(self, args: list[Any], zero: Any) -> Facts:
        return Facts(lowers=(args[0], zero), nonnegative=(args[0],))

    def constrain(self, candidate: Candidate, args: list[Any]) -> None:
        candidate.require(mpq(0), "le", args[0])
        for low in candidate.curvatures("flattest"):
            candidate.require(args[0], "le", low, tight=candidate.is_free)

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        if args[1].op == "number" and not args[1].value:
            return write.formula(args[0]) + write.words(" is convex")
        return write.is_a(args[0], args[1], "strongly convex")
