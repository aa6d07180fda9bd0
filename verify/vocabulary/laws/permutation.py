from collections.abc import Iterable
from itertools import permutations
from typing import Any

from verify.vocabulary.laws import Arrangement, Selection
from verify.vocabulary.noun import Kind
from verify.vocabulary.types import Expr, Graph, Lowering, Node, Poly


class Permutation(Arrangement):
    gives = Kind.VECTOR

    def selection(self, sizes: tuple[int, ...]) -> Selection:
        return "permutation", sizes[0], sizes[0]

    def value(self, graph: Graph, draw: Node) -> Any:
        return tuple([graph.entry(draw, position) for position in range(draw.data.n)])

    def listed(self, mp: Any, sizes: list[int]) -> Iterable[Any]:
        return permutations(map(mp.mpf, range(sizes[0])))

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        terms.need("value", terms.build.ge(terms.limit(args[0], tree.args[0])), "{} >= 0", *tree.args)
