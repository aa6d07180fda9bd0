from typing import Any

from verify.vocabulary.classes import Facts, Property
from verify.vocabulary.types import Candidate, Expr, Fault, Function, Printer, Value


class Smooth(Property):
    """The gradient is L-Lipschitz: that is, both f + L‖x‖²/2 and -f + L‖x‖²/2 are convex."""

    usage, bounds_shape, is_smooth = "f, L", True, True

    def decide(self, function: Function, args: list[Any]) -> bool | Fault:
        bound = function.graph.neg(*args)
        return function.fault(*args) or function.curved((-1, 1), bound)

    def condition(self, function: Function, constant: Value) -> Value:
        return function.at_most(function.graph.neg(constant), function.best_curvature((-1, 1)))

    def facts(self, args: list[Any], zero: Any) -> Facts:
        return Facts(lowers=(-args[0],), uppers=(args[0],), is_smooth=True)

    def constrain(self, candidate: Candidate, args: list[Any]) -> None:
        for low in candidate.curvatures("flattest"):
            candidate.require(candidate.graph.neg(*args), "le", low, tight=candidate.is_free)
        for high in candidate.curvatures("steepest"):
            candidate.require(high, "le", args[0], tight=candidate.is_free)

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.is_a(args[0], args[1], "smooth")
