from typing import Any

from verify.vocabulary.classes import Facts, Property
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Candidate, Expr, Fault, Function, Printer


class Minimizer(Property):
    takes, usage, names_minimiser = (Kind.VECTOR, Kind.FUNCTION), "x, f", True

    def decide(self, function: Function, args: list[Any]) -> bool | Fault:
        return function.minimizer(*args)

    def facts(self, args: list[Any], zero: Any) -> Facts:
        return Facts(minimisers=(args[0],))

    def constrain(self, candidate: Candidate, args: list[Any]) -> None:
        candidate.least_at(*args)

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.formula(args[0], "sum") + write.words(" minimises ") + write.formula(args[1])
