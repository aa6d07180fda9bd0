from typing import Any

from verify.vocabulary.functions import MONOTONE, Entire
from verify.vocabulary.types import Enclosure, Enclosures, Expr, Graph, Lowering, Poly, Value


class Exp(Entire):
    at_zero, low, inverse = 1, 0, "log"
    is_positive = is_convex = rises = True
    lemmas, pair_lemmas = "(> {y} 0) (>= {y} (+ 1 {x})) (<= (* {y} (- 1 {x})) 1)", MONOTONE

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.growing(np.exp(x.mid), x)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return y

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return terms.build.exp(*args)
