from collections.abc import Callable, Iterable
from itertools import combinations
from typing import Any

from verify.vocabulary.laws import Arrangement, Selection
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Drawn, Entry, Expr, Graph, Lowering, Node, Poly


class Subset(Arrangement):
    takes, gives, usage, is_sample = (Kind.NUMBER, Kind.NUMBER), Kind.SET, "N, S", True
    has_items = is_binary = True

    def selection(self, sizes: tuple[int, ...]) -> Selection:
        return "subset", sizes[0], sizes[1]

    def value(self, graph: Graph, draw: Node) -> Any:
        return {item: graph.member(draw, item) for item in range(draw.data.n)}

    def listed(self, mp: Any, sizes: list[int]) -> Iterable[Any]:
        return map(list, combinations(range(sizes[0]), sizes[1]))

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        items, size = map(terms.limit, args, tree.args, strict=True)
        terms.need("value", terms.build.between(0, size, items), "0 <= {1} <= {0}", *tree.args)

    def lower(self, terms: Lowering, drawn: Drawn, args: list[Poly]) -> Any:
        return drawn.sample(terms.build.floor(args[0]), args[1])

    def facts(self, entry: Entry) -> list[Any]:
        return [entry.for_items(entry.args[0], lambda member: entry.build.between(0, member, 1))]

    def average(self, entry: Entry, term: Poly, reads: list[Poly]) -> Poly | None:
        build, (n, size), items = entry.build, entry.args, entry.items(reads, entry.args[0])
        rest = entry.at(term, reads, [1] * len(reads))
        if items is None or rest * build.multiply(reads) != term:
            return None
        share = size * build.inverse(n)
        if len(items) == 2:
            # The correction for a finite population. With one item, the two are the same and it is not used.
            correction = build.choice(build.eq(n, 1), n**0, (n - size) * build.inverse(n - 1))
            return (
                rest * share * (share + correction * (build.indicator(build.eq(*items)) - build.inverse(n)))
            )
        if not all(entry.holds(build.ne(a, b)) for a, b in combinations(items, 2)):
            return None
        return rest * build.multiply((size - k) * build.inverse(n - k) for k in range(len(items)))

    def total(self, entry: Entry, summand: Callable[[Poly], Poly], count: Poly) -> Poly | None:
        n, size = entry.args
        return size * summand(n**0) + (n - size) * summand(n * 0) if count == n else None
