from typing import Any

from verify.vocabulary.functions import Entire
from verify.vocabulary.types import Enclosure, Enclosures, Graph, Poly, Value


class Sin(Entire):
    at_zero, low, high, is_odd = 0, -1, 1, True

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.wave(np.sin(x.mid), x)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return graph.apply("cos", x)

    def term(self, build: Any, x: Poly) -> Poly:
        return build.wave("sin", x)
