from typing import Any

from verify.vocabulary.functions import CONTRACTING, Entire
from verify.vocabulary.types import Enclosure, Enclosures, Expr, Graph, Lowering, Poly, Value


class Cos(Entire):
    at_zero, low, high, is_even = 1, -1, 1, True
    lemmas, pair_lemmas = "(<= (- 1) {y} 1) (>= (* 2 {y}) (- 2 (* {x} {x})))", CONTRACTING

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.wave(np.cos(x.mid), x)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return graph.neg(graph.apply("sin", x))

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return terms.build.wave("cos", *args)
