from typing import Any

from verify.vocabulary.laws import Law, Outcomes
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Drawing, Drawn, Entry, Expr, Lowering, Poly, Printer, Scope, Simulator


class Table(Law):
    """Written `{value: probability, …}`."""

    takes, gives, verb, repeats, is_call = (None, Kind.NUMBER), None, "draw", True, False
    chances = slice(1, None, 2)
    isotropic = is_choice = sums_to_one = True

    def trace(self, drawing: Drawing, tree: Expr, scope: Scope) -> Any:
        return drawing.choice(drawing.outcomes(tree, scope), tree.place)

    def simulate(self, simulator: Simulator, args: list[Any], noise: Any) -> Outcomes:
        outcomes: dict[Any, Any] = {}
        for value, p in zip(args[::2], args[1::2], strict=True):
            outcomes[value] = outcomes.get(value, 0) + p
        return list(outcomes.items())

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        pairs = zip(map(write.formula, args[::2]), map(write.formula, args[1::2]), strict=True)
        return write.cases((value, write.words("with probability ") + p) for value, p in pairs)

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        build, chances = terms.build, args[self.chances]
        terms.need(
            "value", build.both(*map(build.ge, chances), build.eq(build.add(chances), 1)), "{} is a law", tree
        )

    def lower(self, terms: Lowering, drawn: Drawn, args: list[Poly]) -> Poly:
        return drawn.value(whole=_is_whole(args))

    def facts(self, entry: Entry) -> list[Any]:
        build, value = entry.build, entry.drawn.value(whole=_is_whole(entry.args))
        gaps = [value - listed for listed in entry.args[::2]]
        return [build.either(*[build.eq(build.dot(g, g) if g.is_vector else g) for g in gaps])]

    def average(self, entry: Entry, term: Poly, reads: list[Poly]) -> Poly:
        pairs = zip(entry.args[::2], entry.args[1::2], strict=True)
        return entry.build.add(p * entry.at(term, reads, [value]) for value, p in pairs)


def _is_whole(args: list[Poly]) -> bool:
    return all(value.is_whole for value in args[::2]) and any(value.terms for value in args[::2])
