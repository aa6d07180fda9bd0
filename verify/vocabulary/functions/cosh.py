from typing import Any

from verify.vocabulary.functions import Entire
from verify.vocabulary.types import Enclosure, Enclosures, Expr, Graph, Lowering, Poly, Value


class Cosh(Entire):
    at_zero = low = 1
    is_positive = is_even = is_convex = rises = True
    lemmas = "(>= (* 2 {y}) (+ 2 (* {x} {x})))"

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.growing(np.cosh(x.mid), x)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return graph.apply("sinh", x)

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return (terms.build.exp(*args) + terms.build.exp(-args[0])) / 2
