from typing import Any

from gmpy2 import mpq

from verify.vocabulary.functions import CONTRACTING, MONOTONE, SIGNED, Entire
from verify.vocabulary.types import Enclosure, Enclosures, Expr, Graph, Lowering, Poly, Value


class Tanh(Entire):
    at_zero, low, high = 0, -1, 1
    is_odd = rises = True
    lemmas = "(< (- 1) {y} 1) (<= (* {y} {y}) (* {x} {x})) " + SIGNED
    pair_lemmas = f"{MONOTONE} {CONTRACTING}"

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.rounded(np.tanh(x.mid), x.rad)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return graph.sub(mpq(1), graph.mul(y, y))

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return 1 - 2 * terms.build.inverse(terms.build.exp(2 * args[0]) + 1)
