"""Plain float arrays over a batch of inputs. They propose; no verdict rests on them.

What is undefined comes out as NaN.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import lcm
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verify.graph.node import Node, Value, dependencies, prerequisites
from verify.rationals import to_float
from verify.vocabulary import UNARY

Array = NDArray[np.float64]
FloatEngine = Callable[[Sequence[Node], "Floats"], Sequence[Array]]
Routine = Callable[..., Any]
# For each list of values asked for, how to work them out.
Recipes = dict[tuple[Value, ...], Any]

# The denominators that a period or a size may have.
_SMALL = 1 << 24
_FUNCTIONS: dict[str, Routine] = {
    "power": np.power,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "lt": lambda x: np.less(x, 0.0) + 0.0 * x,
    "le": lambda x: np.less_equal(x, 0.0) + 0.0 * x,
    "eq": lambda x: np.equal(x, 0.0) + 0.0 * x,
    "fault": lambda: np.nan,
    "inf": lambda: np.nan,
}


def apply(node: Node, args: Sequence[Any]) -> Any:
    """The value of an arithmetic node. Arguments broadcast against each other."""
    if node.op == "linear" and len(args) == 1:
        # A round's number must give whole results exactly: 5*(1/3) + 1/3 is below 2, and its floor is off by one.
        constant, (weight,) = node.data
        below = lcm(constant.denominator, weight.denominator)
        if below.bit_count() > 1 and below < _SMALL:
            return _linear(to_float(constant * below), [to_float(weight * below)], *args) / below
    return kernel(node)(*args)


def kernel(node: Node) -> Routine:
    match node.op:
        case "linear":
            return partial(_linear, to_float(node.data[0]), [*map(to_float, node.data[1])])
        case "pow" if node.data in (2, -1):
            return np.square if node.data == 2 else partial(np.divide, 1.0)
        case "pow":
            exponent = to_float(node.data)
            return lambda x: np.power(x, exponent)
        case "pick":
            return _pick
        case "routine":
            return np.vectorize(partial(node.data[0].estimate, node.data[1]), otypes=[float])
        case "constant":
            return partial(to_float, node.data)
    return _FUNCTIONS.get(node.op) or UNARY[node.op].floats(np)


def _linear(constant: float, coefficients: list[float], *args: Any) -> Any:
    total = constant or None
    for coefficient, arg in zip(coefficients, args, strict=True):
        if total is None:
            total = arg if coefficient == 1 else coefficient * arg
        else:
            total = (
                total + arg
                if coefficient == 1
                else total - arg
                if coefficient == -1
                else total + coefficient * arg
            )
    return total


def _pick(index: Any, *options: Any) -> Any:
    result: Any = np.nan
    for position, option in enumerate(options):
        result = np.where(index == position, option, result)
    return result


class Floats:
    """The float twin of `Valuation`. Every value is an array that broadcasts to the batch, of shape (size,).

    An opaque node's `data.estimate(floats)` gives its value. Batches that ask the same things can share `recipes`.
    """

    def __init__(
        self, inputs: Mapping[Node, Array], engine: FloatEngine | None = None, recipes: Recipes | None = None
    ) -> None:
        self.known: dict[Node, Any] = dict(inputs)
        self.size = max(map(np.size, inputs.values()), default=1)
        self.engine = engine
        self.recipes = {} if recipes is None else recipes
        # The effort spent so far. Engines add theirs.
        self.work = 0

    def values(self, values: Sequence[Value]) -> list[Array]:
        known, asked = self.known, tuple(values)
        if asked not in self.recipes:
            self.recipes[asked] = [
                _step(node) for node in dependencies(values, reads=prerequisites) if not node.stamp
            ]
        before = len(known)
        with np.errstate(all="ignore"):
            for node, routine, args in self.recipes[asked]:
                if node in known:
                    continue
                if routine:
                    known[node] = routine(*[known[arg] if type(arg) is Node else arg for arg in args])
                elif node.op == "expect":
                    self.expect(_ready(dependencies(values, lambda node: node not in known, prerequisites)))
                else:
                    known[node] = node.data.estimate(self)
        self.work += 10 + 2 * len(values) + (len(known) - before) * (3 + self.size // 128)
        results: list[Any] = [known[value] if type(value) is Node else to_float(value) for value in values]
        return [x if np.shape(x) == (self.size,) else np.full(self.size, x) for x in results]

    def matrix(self, values: Sequence[Value]) -> Array:
        """By value and entry of the batch."""
        return np.array(self.values(values)).reshape(-1, self.size)

    def rounded(self, table: Array) -> Array:
        """Numbers by row and entry of the batch, as an engine that does its own arithmetic should take them."""
        return table

    def expect(self, nodes: list[Node]) -> None:
        assert self.engine
        self.known.update(zip(nodes, self.engine([node.args[0] for node in nodes], self), strict=True))


def _ready(nodes: list[Node]) -> list[Node]:
    """The expectations among `nodes` that wait for no other."""
    waiting: set[Node] = set()
    ready = []
    for node in nodes:
        if not waiting.isdisjoint(prerequisites(node)):
            waiting.add(node)
        elif node.op == "expect":
            waiting.add(node)
            ready.append(node)
    return ready


def _step(node: Node) -> tuple[Node, Routine | None, list[Any]]:
    routine = None if node.op in ("expect", "opaque", "input") else kernel(node)
    return node, routine, [arg if type(arg) is Node else to_float(arg) for arg in node.args]
