from typing import Any

from verify.errors import Unsupported
from verify.vocabulary.laws import Law, Outcomes
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Drawing, Drawn, Entry, Expr, Lowering, Poly, Scope, Simulator


class Oracle(Law):
    takes, gives, verb, usage = (None, Kind.NUMBER), None, "add noise to", "mean, variance"
    isotropic = is_oracle = True
    terms = "conditional mean m and conditional variance at most v"

    def trace(self, drawing: Drawing, tree: Expr, scope: Scope) -> Any:
        mean, variance = drawing.arguments(tree, scope)
        return drawing.noisy(self, mean, variance, tree.place)

    def simulate(self, simulator: Simulator, args: list[Any], noise: Any) -> Outcomes:
        mean, variance = args
        if variance < 0:
            raise ArithmeticError("an oracle with a negative variance")
        if (errors := noise()) is not None:
            return [(simulator.operation("add", [mean, error]), p) for error, p in errors]
        if variance != 0 and mean != ():
            raise Unsupported("the noise of an oracle is not fixed")
        return [(mean, simulator.mp.one)]

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        terms.need("value", terms.build.ge(args[1]), "{} >= 0", tree.args[1])

    def lower(self, terms: Lowering, drawn: Drawn, args: list[Poly]) -> Poly:
        """The atom is the error."""
        return args[0] + drawn.value()

    def facts(self, entry: Entry) -> list[Any]:
        build, error = entry.build, entry.drawn.value()
        return [
            build.ge(entry.args[1], entry.expected(build.dot(error, error) if error.is_vector else error**2))
        ]

    def average(self, entry: Entry, term: Poly, reads: list[Poly]) -> Poly | None:
        return term * 0 if entry.build.is_linear(term, reads[0].atoms[0]) else None
