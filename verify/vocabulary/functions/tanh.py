from typing import Any

from gmpy2 import mpq

from verify.vocabulary.functions import Entire
from verify.vocabulary.types import Enclosure, Enclosures, Graph, Poly, Value


class Tanh(Entire):
    at_zero, low, high = 0, -1, 1
    is_odd = rises = contracts = True

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.rounded(np.tanh(x.mid), x.rad)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return graph.sub(mpq(1), graph.mul(y, y))

    def term(self, build: Any, x: Poly) -> Poly:
        return 1 - 2 * build.inverse(build.exp(2 * x) + 1)

    def bounds(self, build: Any, x: Poly, y: Poly) -> list[Any]:
        return [
            build.gt(1, y**2),
            build.ge(x**2, y**2),
            build.either(build.gt(x * y), build.both(build.eq(x), build.eq(y))),
        ]
