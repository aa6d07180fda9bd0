from typing import Any

from verify.vocabulary.functions import Entire
from verify.vocabulary.types import Enclosure, Enclosures, Graph, Poly, Value


class Exp(Entire):
    at_zero, low, inverse = 1, 0, "log"
    is_positive = is_convex = rises = True

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.growing(np.exp(x.mid), x)

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        return y

    def term(self, build: Any, x: Poly) -> Poly:
        return build.exp(x)
