from typing import Any

from verify.vocabulary.classes import Property
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Candidate, Expr, Facts, Fault, Function, Printer


class Quadratic(Property):
    takes, is_quadratic = (Kind.FUNCTION,), True

    def decide(self, function: Function, args: list[Any]) -> bool | Fault:
        return function.quadratic()

    def assume(self, facts: Facts, args: list[Any]) -> None:
        facts.smooth()
        facts.known.quadratic = True

    def constrain(self, candidate: Candidate, args: list[Any]) -> None:
        """Its family is enough."""

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.formula(args[0]) + write.words(" is quadratic")
