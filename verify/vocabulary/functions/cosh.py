from typing import Any

from verify.vocabulary.functions import Entire
from verify.vocabulary.types import Enclosure, Enclosures, Graph, Poly, Value


class Cosh(Entire):
    at_zero = low = 1
    is_positive = is_even = is_convex = rises = True

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.growing(np.cosh(x.mid), x)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return graph.apply("sinh", x)

    def term(self, build: Any, x: Poly) -> Poly:
        return (build.exp(x) + build.exp(-x)) / 2

    def bounds(self, build: Any, x: Poly, y: Poly) -> list[Any]:
        return [build.ge(2 * y, 2 + x**2)]
