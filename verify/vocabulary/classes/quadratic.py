from typing import Any

from verify.vocabulary.classes import Facts, Property
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Candidate, Expr, Fault, Function, Printer


class Quadratic(Property):
    takes, is_smooth, is_quadratic = (Kind.FUNCTION,), True, True

    def decide(self, function: Function, args: list[Any]) -> bool | Fault:
        return function.quadratic()

    def facts(self, args: list[Any], zero: Any) -> Facts:
        return Facts(is_smooth=True, is_quadratic=True)

    def constrain(self, candidate: Candidate, args: list[Any]) -> None:
        """Its family is enough."""

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.formula(args[0]) + write.words(" is quadratic")
