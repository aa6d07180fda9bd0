"""Plain float arrays over a batch of inputs. They propose; no verdict rests on them.

What is undefined comes out as NaN.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gmpy2 import mpfr, mpq
from numpy.typing import NDArray

from verify.graph.node import UNARY, Node, Value, cone

Array = NDArray[np.float64]
FloatEngine = Callable[[Sequence[Node], "Floats"], Sequence[Array]]

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{op: getattr(np, op) for op in (*UNARY, "power")},
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def to_float(x: mpq) -> float:
    """`float(x)` raises where this overflows to infinity."""
    return float(mpfr(x))


def apply(node: Node, args: Sequence[Any]) -> Any:
    """The value of an arithmetic node. Arguments broadcast against each other."""
    match node.op:
        case "linear":
            total = to_float(node.data[0]) if node.data[0] else None
            for coefficient, arg in zip(node.data[1], args, strict=True):
                term = arg if coefficient == 1 else to_float(coefficient) * arg
                total = term if total is None else total + term
            return total
        case "pow":
            return np.power(args[0], to_float(node.data)) if node.data != -1 else np.divide(1.0, args[0])
        case "lt" | "le" | "eq":
            test = {"lt": np.less, "le": np.less_equal, "eq": np.equal}[node.op]
            return test(args[0], 0.0) + 0.0 * args[0]
        case "pick":
            result = np.where(args[0] == 0, args[1], np.nan)
            for position, option in enumerate(args[2:], 1):
                result = np.where(args[0] == position, option, result)
            return result
        case "constant":
            return to_float(node.data)
        case "fault" | "inf":
            return np.nan
    return _FUNCTIONS[node.op](*args)


class Floats:
    """The float twin of `Valuation`. Every value is an array that broadcasts to the batch, of shape (size,).

    An opaque node's `data.estimate(floats)` gives its value.
    """

    def __init__(self, inputs: Mapping[Node, Array], engine: FloatEngine | None = None) -> None:
        self.known: dict[Node, Any] = dict(inputs)
        self.size = max(map(np.size, inputs.values()), default=1)
        self.engine = engine
        # Engines add the effort that they spend here.
        self.work = 0

    def values(self, values: Sequence[Value]) -> list[Array]:
        known = self.known
        nodes = cone(values, lambda node: node not in known)
        with np.errstate(all="ignore"):
            for node in nodes:
                if node in known or node.stamp:
                    continue
                if node.op == "expect":
                    self._expect(node, nodes)
                elif node.op == "opaque":
                    known[node] = node.data.estimate(self)
                else:
                    known[node] = apply(
                        node, [known[a] if type(a) is Node else to_float(a) for a in node.args]
                    )
        return [np.broadcast_to(known[v] if type(v) is Node else to_float(v), self.size) for v in values]

    def _expect(self, first: Node, nodes: list[Node]) -> None:
        """Compute `first` together with every other expectation that waits for none."""
        waiting: set[Node] = set()
        ready = []
        for node in nodes:
            if not waiting.isdisjoint(node.args):
                waiting.add(node)
            elif node.op == "expect" and node not in self.known:
                waiting.add(node)
                ready.append(node)
        assert self.engine and first in ready
        self.known.update(zip(ready, self.engine([node.args[0] for node in ready], self), strict=True))
