"""Where several points qualify: an end of their lexicographic order, or else an enclosure of them all."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from verify.calculus.nearest import Routine
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Node, Value
from verify.graph.numbers import Real, hull
from verify.vocabulary.sets import Order, Vector


@dataclass(frozen=True)
class _Share(Routine):
    """Some number from 0 to 1, which may be another for each label, entry and point."""

    label: Hashable

    def enclose(self, x: Sequence[Real], entry: int | None) -> Real:
        return hull((ZERO, ONE))


def chosen(
    graph: Graph,
    end: int,
    first: Callable[[Order], Vector],
    size: int,
    label: Hashable,
    reads: Sequence[Value],
) -> Vector:
    """`first(order)` is the first of the points in an order. With an `end` of 0, the result stands for any of them.

    The label and `reads` must settle which points they are.
    """

    def led_by(axis: int, side: int) -> Vector:
        return first([(axis, side), *[(j, side) for j in range(size) if j != axis]][:size])

    least = led_by(0, end or -1)
    if end or least == led_by(0, 1):
        return least
    entries = []
    for j in range(size):
        low, high = led_by(j, -1)[j], led_by(j, 1)[j]
        between = graph.add(low, graph.mul(graph.routine(_Share(label), j, reads), graph.sub(high, low)))
        entries.append(graph.select(graph.compare("eq", low, high), low, between))
    return tuple(entries)


def leads(graph: Graph, values: Iterable[Value], otherwise: Value = ONE) -> Value:
    """Whether the first of them that is not 0 is positive."""
    tests = []
    for value in values:
        tests.append((graph.compare("eq", value, ZERO), graph.compare("gt", value, ZERO)))
        if type(tests[-1][0]) is not Node and not tests[-1][0]:
            break
    for is_zero, is_positive in reversed(tests):
        otherwise = graph.select(is_zero, otherwise, is_positive)
    return otherwise


def ordered(graph: Graph, values: Iterable[Value]) -> list[Value]:
    """Rising."""
    found: list[Value] = []
    for value in values:
        graph.effort.spend(len(found))
        for n, other in enumerate(found):
            found[n], value = graph.extreme("min", other, value), graph.extreme("max", other, value)
        found.append(value)
    return found
