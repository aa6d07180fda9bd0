from collections.abc import Iterable
from itertools import combinations
from typing import Any

from verify.vocabulary.laws import Arrangement, Selection
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Graph, Lowering, Node, Poly


class Subset(Arrangement):
    takes, gives, usage, is_sample = (Kind.NUMBER, Kind.NUMBER), Kind.SET, "N, S", True

    def selection(self, sizes: tuple[int, ...]) -> Selection:
        return "subset", sizes[0], sizes[1]

    def value(self, graph: Graph, draw: Node) -> Any:
        return {item: graph.member(draw, item) for item in range(draw.data.n)}

    def listed(self, mp: Any, sizes: list[int]) -> Iterable[Any]:
        return map(list, combinations(range(sizes[0]), sizes[1]))

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        items, size = map(terms.limit, args, tree.args)
        terms.need("value", terms.build.between(0, size, items), "0 <= {1} <= {0}", *tree.args)
