from typing import Any

from verify.errors import Unsupported
from verify.vocabulary.laws import Law, Outcomes
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Drawing, Expr, Lowering, Poly, Scope, Simulator


class Oracle(Law):
    takes, gives, verb, usage = (None, Kind.NUMBER), None, "add noise to", "mean, variance"
    isotropic = is_oracle = True

    def trace(self, drawing: Drawing, tree: Expr, scope: Scope) -> Any:
        mean, variance = drawing.arguments(tree, scope)
        return drawing.noisy(mean, variance, tree.place)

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
