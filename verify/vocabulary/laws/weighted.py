from typing import Any

from gmpy2 import mpq

from verify.vocabulary.laws import Law, Outcomes
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Drawing, Drawn, Entry, Expr, Lowering, Poly, Scope, Simulator


class Weighted(Law):
    """Written `weighted(q[i] for i)`. In the kernel its arguments are the two limits, and q at `ITEM`."""

    takes, usage = (Kind.NUMBERS,), "q[i] for i"
    isotropic = is_choice = True

    def trace(self, drawing: Drawing, tree: Expr, scope: Scope) -> Any:
        (chances,), items = (
            drawing.arguments(tree, scope),
            drawing.tracer.trace(tree.args[0].args[1], scope).items,
        )
        return drawing.choice(list(zip(map(mpq, items), chances, strict=True)), tree.place)

    def simulate(self, simulator: Simulator, args: list[Any], noise: Any) -> Outcomes:
        return list(args[0])

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        build, (low, high, chance) = terms.build, args
        signs = build.quantified("all", terms.ITEM, build.ge(chance), low, high)
        total = build.eq(build.series("sum", terms.ITEM, chance, low, high), 1)
        terms.need("value", build.both(signs, total), "{} is a law", tree)

    def lower(self, terms: Lowering, drawn: Drawn, args: list[Poly]) -> Poly:
        return drawn.value(whole=True)

    def facts(self, entry: Entry) -> list[Any]:
        return [entry.build.between(entry.args[0], entry.drawn.value(whole=True), entry.args[1])]

    def average(self, entry: Entry, term: Poly, reads: list[Poly]) -> Poly:
        build, (low, high, chance) = entry.build, entry.args

        def summand(n: Poly) -> Poly:
            return build.substitute(chance, {entry.run.lowering.ITEM: low + n}) * entry.at(
                term, reads, [low + n]
            )

        return entry.summed(high + 1 - low, summand)
