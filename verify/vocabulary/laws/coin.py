from typing import Any

from gmpy2 import mpq

from verify.vocabulary.laws import Law, Outcomes
from verify.vocabulary.types import Drawing, Drawn, Entry, Expr, Lowering, Poly, Printer, Scope, Simulator


class Coin(Law):
    is_choice, chances = True, slice(1)

    def trace(self, drawing: Drawing, tree: Expr, scope: Scope) -> Any:
        (p,) = drawing.arguments(tree, scope)
        return drawing.choice([(mpq(0), drawing.graph.sub(mpq(1), p)), (mpq(1), p)], tree.place)

    def simulate(self, simulator: Simulator, args: list[Any], noise: Any) -> Outcomes:
        return [(simulator.mp.zero, 1 - args[0]), (simulator.mp.one, args[0])]

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.call("Bernoulli", args)

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        terms.need("value", terms.build.between(0, args[0], 1), "0 <= {} <= 1", *tree.args)

    def lower(self, terms: Lowering, drawn: Drawn, args: list[Poly]) -> Poly:
        return drawn.value(whole=True)

    def facts(self, entry: Entry) -> list[Any]:
        return [entry.build.between(0, entry.drawn.value(whole=True), 1)]

    def average(self, entry: Entry, term: Poly, reads: list[Poly]) -> Poly:
        (p,) = entry.args
        return p * entry.at(term, reads, [1]) + (1 - p) * entry.at(term, reads, [0])
