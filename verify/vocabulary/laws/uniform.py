from collections.abc import Iterable
from typing import Any

from verify.vocabulary.laws import Arrangement, Selection
from verify.vocabulary.types import Drawn, Entry, Expr, Graph, Lowering, Node, Poly


class Uniform(Arrangement):
    usage, is_choice, is_uniform = "n", True, True

    def selection(self, sizes: tuple[int, ...]) -> Selection:
        return "subset", sizes[0], 1

    def value(self, graph: Graph, draw: Node) -> Any:
        return graph.entry(draw, 0)

    def listed(self, mp: Any, sizes: list[int]) -> Iterable[Any]:
        return map(mp.mpf, range(sizes[0]))

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        terms.need("value", terms.build.ge(terms.limit(args[0], tree.args[0]), 1), "{} >= 1", *tree.args)

    def lower(self, terms: Lowering, drawn: Drawn, args: list[Poly]) -> Poly:
        return drawn.value(whole=True)

    def facts(self, entry: Entry) -> list[Any]:
        return [entry.build.between(0, entry.drawn.value(whole=True), entry.args[0] - 1)]

    def average(self, entry: Entry, term: Poly, reads: list[Poly]) -> Poly:
        (n,) = entry.args
        return entry.summed(n, lambda j: entry.at(term, reads, [j])) * entry.build.inverse(n)
