from typing import Any

from verify.vocabulary.functions import Entire
from verify.vocabulary.types import Enclosure, Enclosures, Graph, Poly, Value


class Sinh(Entire):
    at_zero = 0
    is_odd = rises = True

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.growing(np.sinh(x.mid), x, excess=1.0)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return graph.apply("cosh", x)

    def term(self, build: Any, x: Poly) -> Poly:
        return (build.exp(x) - build.exp(-x)) / 2

    def bounds(self, build: Any, x: Poly, y: Poly) -> list[Any]:
        return [build.ge(y**2, x**2), build.either(build.gt(x * y), build.both(build.eq(x), build.eq(y)))]
