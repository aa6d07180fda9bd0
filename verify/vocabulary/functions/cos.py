from typing import Any

from verify.vocabulary.functions import Entire
from verify.vocabulary.types import Enclosure, Enclosures, Graph, Poly, Value


class Cos(Entire):
    at_zero, low, high, is_even = 1, -1, 1, True

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.wave(np.cos(x.mid), x)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return graph.neg(graph.apply("sin", x))

    def term(self, build: Any, x: Poly) -> Poly:
        return build.wave("cos", x)
