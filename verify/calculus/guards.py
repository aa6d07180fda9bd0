"""Conditions of the form `guard implies gap <= 0` on two points, and a search for a pair at which one fails."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from math import inf

from gmpy2 import mpq

from verify.calculus.encoding import replay
from verify.calculus.evaluation import BITS, balls_at, variable
from verify.calculus.pieces import Cutter
from verify.calculus.scalars import nearby
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Node, Value
from verify.graph.rewrite import substitute

_AXES = 3
_HALVINGS = 10
_STARTS = [ZERO, *(side * mpq(2) ** n for n in range(-3, 8) for side in (1, -1))]
_STEPS = [side * mpq(2) ** n for n in (0, 3, -16) for side in (1, -1)]


def guarded(graph: Graph, condition: Value) -> tuple[Value, Value] | None:
    """The guard and the gap, if it has that form."""
    guards = []
    while type(condition) is Node and condition.op == "pick" and len(condition.args) == 3:
        test, otherwise, then = condition.args
        if ONE not in (otherwise, then):
            return None
        guards.append(test if otherwise == ONE else graph.negation(test))
        condition = then if otherwise == ONE else otherwise
    return (
        (graph.every(guards), condition.args[0]) if type(condition) is Node and condition.op == "le" else None
    )


def failing_pair(
    graph: Graph, condition: Value, x: Sequence[Node], y: Sequence[Node]
) -> dict[Node, Value] | None:
    """Two points on an axis at which it certainly fails. Floats only choose what is replayed."""
    if (found := guarded(graph, condition)) is None:
        return None
    origin: dict[Node, Value] = dict.fromkeys([*x, *y], ZERO)
    for u, v in zip(x[:_AXES], y, strict=False):
        guard, gap = substitute(graph, found, {z: ZERO for z in origin if z not in (u, v)})
        for step in [*_STEPS, *_edges(graph, guard, u, v)]:
            height = cache(partial(_height, graph, (guard, gap), u, v, step))
            start = next((s for s in _STARTS if height(s) > 0), max(_STARTS, key=height))
            for n in range(1, _HALVINGS):
                if height(start) > 0:
                    break
                move = max(abs(start), _STARTS[1]) / 2**n
                start = max((start, start - move, start + move), key=height)
            point = {**origin, u: start, v: start + step}
            if height(start) > 0 and replay(graph, condition, point) is False:
                return point
    return None


def _height(graph: Graph, form: Sequence[Value], u: Node, v: Node, step: mpq, start: mpq) -> float:
    guard, gap = balls_at(graph, form, {u: start, v: start + step}, BITS)
    return float(gap) if guard > 0 and gap.is_finite() else -inf


def _edges(graph: Graph, guard: Value, u: Node, v: Node) -> list[mpq]:
    """Steps just short of those at which the guard changes."""
    with suppress(Undecided):
        knots = Cutter(graph)(substitute(graph, [guard], {u: ZERO, v: variable(graph)})[0]).knots
        return [nearby(knot) * (1 - mpq(1, 2**16)) for knot in knots if knot]
    return []
