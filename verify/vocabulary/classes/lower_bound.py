from typing import Any

from verify.vocabulary.classes import Facts, Property
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Candidate, Expr, Fault, Function, Printer, Value


class LowerBound(Property):
    takes, usage, names_floor = (Kind.NUMBER, Kind.FUNCTION), "c, f", True

    def decide(self, function: Function, args: list[Any]) -> bool | Fault:
        return function.lower_bound(*args)

    def condition(self, function: Function, constant: Value) -> Value:
        return function.at_most(constant, function.infimum())

    def facts(self, args: list[Any], zero: Any) -> Facts:
        return Facts(floors=(args[0],))

    def constrain(self, candidate: Candidate, args: list[Any]) -> None:
        if candidate.is_free:
            candidate.least_at(candidate.origin)
        floor = candidate.value(candidate.origin) if candidate.is_free else candidate.fixed.floor()
        candidate.require(args[0], "le", floor, tight=True)

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.formula(args[0], "sum") + write.words(" is a lower bound of ") + write.formula(args[1])
