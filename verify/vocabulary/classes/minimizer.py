from typing import Any

from verify.vocabulary.classes import Facts, Property
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Candidate, Expr, Fault, Function, Printer, Recorder, Scope, Tracer, Value


class Minimizer(Property):
    takes, usage, names_minimiser = (Kind.VECTOR, Kind.FUNCTION), "x, f", True
    meanings = {"vector x, function f, set C": "x in C and all(f(x) <= f(y) for y in C)"}

    def decide(self, function: Function, args: list[Any]) -> bool | Fault:
        return function.minimizer(*args)

    def test(self, tracer: Tracer, args: tuple[Expr, ...], scope: Scope) -> Value | None:
        return tracer.is_least(tracer.trace(args[0], scope), args[1], args[2], scope)

    def steer(self, recorder: Recorder, args: tuple[Expr, ...], scope: Scope) -> bool:
        region = recorder.plain(recorder.trace(args[2], scope))
        recorder.candidate(args[1], scope).least_in(recorder.trace(args[0], scope), region)
        return True

    def facts(self, args: list[Any], zero: Any) -> Facts:
        return Facts(minimisers=(args[0],))

    def constrain(self, candidate: Candidate, args: list[Any]) -> None:
        candidate.least_at(*args)

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        over = write.words(" over ") + write.formula(args[2]) if args[2:] else ""
        return write.formula(args[0], "sum") + write.words(" minimises ") + write.formula(args[1]) + over
