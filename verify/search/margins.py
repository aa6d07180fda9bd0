"""How near a comparison, or any condition, comes to failing. A margin lies in [-1, 1], and is positive if it fails."""

from functools import partial

from gmpy2 import mpq

from verify.graph.builder import Graph
from verify.graph.node import ONE, Node, Value, dependencies

_TINY = mpq(1, 10**150)
_COMPARISONS = ("lt", "le", "eq")


def relative(graph: Graph, gap: Value, sides: tuple[Value, ...], depth: int) -> Value:
    """`gap` as a share of what the sides would come to, were nothing to cancel in their top sums and products."""
    return graph.div(gap, graph.sum([*(_size(graph, side, depth) for side in sides), _TINY]))


def of_condition(graph: Graph, condition: Value) -> Value:
    """`or` takes the least margin of its parts and `and` the greatest, so that a climb has a slope to follow."""
    margins: dict[Value, Value] = {}
    least, greatest = partial(graph.extreme, "min"), partial(graph.extreme, "max")

    def margin(part: Value) -> Value:
        if part in margins:
            return margins[part]
        if type(part) is not Node or part.op not in _COMPARISONS:
            return graph.linear([(-2 * ONE, part)], ONE)
        gap = graph.apply("abs", part.args[0]) if part.op == "eq" else part.args[0]
        return relative(graph, gap, part.args, 1)

    for node in dependencies([condition], lambda node: node.op == "pick" and len(node.args) == 3):
        test, otherwise, then = map(margin, node.args)
        margins[node] = least(greatest(test, then), greatest(graph.neg(test), otherwise))
    return margin(condition)


def _size(graph: Graph, value: Value, depth: int) -> Value:
    if not depth or type(value) is not Node or value.op not in ("linear", "mul"):
        return graph.apply("abs", value)
    parts = [_size(graph, arg, depth - 1) for arg in value.args]
    if value.op == "mul":
        return graph.mul(*parts)
    return graph.linear(zip(map(abs, value.data[1]), parts, strict=True), abs(value.data[0]))
