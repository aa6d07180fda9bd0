from typing import Any

from verify.vocabulary.functions import MONOTONE, SIGNED, Entire
from verify.vocabulary.types import Enclosure, Enclosures, Expr, Graph, Lowering, Poly, Value


class Sinh(Entire):
    at_zero = 0
    is_odd = rises = True
    lemmas, pair_lemmas = "(>= (* {y} {y}) (* {x} {x})) " + SIGNED, MONOTONE

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.growing(np.sinh(x.mid), x, excess=1.0)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return graph.apply("cosh", x)

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return (terms.build.exp(*args) - terms.build.exp(-args[0])) / 2
