from collections.abc import Callable, Iterable
from itertools import permutations
from typing import Any

from verify.vocabulary.laws import Arrangement, Selection
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Drawn, Entry, Expr, Graph, Lowering, Node, Poly


class Permutation(Arrangement):
    gives, has_items = Kind.VECTOR, True

    def selection(self, sizes: tuple[int, ...]) -> Selection:
        return "permutation", sizes[0], sizes[0]

    def value(self, graph: Graph, draw: Node) -> Any:
        return tuple([graph.entry(draw, position) for position in range(draw.data.n)])

    def listed(self, mp: Any, sizes: list[int]) -> Iterable[Any]:
        return permutations(map(mp.mpf, range(sizes[0])))

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        terms.need("value", terms.build.ge(terms.limit(args[0], tree.args[0])), "{} >= 0", *tree.args)

    def lower(self, terms: Lowering, drawn: Drawn, args: list[Poly]) -> Any:
        return drawn.order(args[0])

    def facts(self, entry: Entry) -> list[Any]:
        (n,) = entry.args
        return [entry.for_items(n, lambda value: entry.build.between(0, value, n - 1))]

    def average(self, entry: Entry, term: Poly, reads: list[Poly]) -> Poly | None:
        build, (n,), places = entry.build, entry.args, entry.items(reads, entry.args[0])
        if places is None or len(places) > 2:
            return None
        same = entry.summed(n, lambda j: entry.at(term, reads, [j] * len(reads)))
        if len(places) == 1:
            return same * build.inverse(n)
        pairs = entry.summed(n, lambda i: entry.summed(n, lambda j: entry.at(term, reads, [i, j])))
        apart = (pairs - same) * build.inverse(n * (n - 1))
        return apart + build.indicator(build.eq(*places)) * (same * build.inverse(n) - apart)

    def total(self, entry: Entry, summand: Callable[[Poly], Poly], count: Poly) -> Poly | None:
        return entry.summed(count, summand) if [count] == entry.args else None
