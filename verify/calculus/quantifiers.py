"""Whether a condition holds for all real values of its inputs."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial

from gmpy2 import mpq

from verify.algebra.sparse import difference
from verify.calculus import polynomial as poly
from verify.calculus import ranges
from verify.calculus.attempts import every, first
from verify.calculus.derivative import inputs_of
from verify.calculus.encoding import decide, examine, replay
from verify.calculus.function import Function
from verify.calculus.guards import failing_pair
from verify.calculus.quadratic import Quadratic
from verify.calculus.scalars import Span, is_constant
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import (
    FREE,
    ONE,
    PARTIAL,
    PENDING,
    ZERO,
    Fault,
    Node,
    Value,
    dependencies,
    has_flag,
    is_random,
)

_QUADRATIC_VARIABLES = 400
_STEPS = [mpq(n, 7) * mpq(2) ** e for e in sorted(range(-12, 13), key=abs) for n in (2, -2, 3, -3)]


def is_valid(
    graph: Graph,
    condition: Value,
    inputs: Collection[Node],
    pair: Sequence[Sequence[Node]] = (),
    is_proved: Callable[[], bool] = bool,
) -> bool | Fault:
    """False if it fails at some point, else a fault if it is undefined at one, else True.

    `pair` has the inputs as two points, if they are. `is_proved` is the caller's own attempt at a proof.
    """
    if is_random(condition) or has_flag(condition, PENDING) or not set(inputs_of(condition)) <= set(inputs):
        raise Undecided("a condition under a quantifier reads the run, or a symbol that is free")
    written, condition = condition, _simplified(graph, condition)
    free = inputs_of(condition)
    results = [replay(graph, condition, point) for point in _probes(free)]
    if False in results:
        return False
    if not free:
        return first(lambda: results[0])
    is_total = not has_flag(condition, PARTIAL)
    return first(
        lambda: is_proved() or None,
        lambda: False if pair and failing_pair(graph, written, *pair) else None,
        lambda: (
            every(partial(_holds, graph), _conjuncts(condition)) if is_total else decide(graph, condition)
        ),
        lambda: next((r for r in results if isinstance(r, Fault)), None),
    )


def counterexample(
    graph: Graph, condition: Value, pair: Sequence[Sequence[Node]] = ()
) -> dict[Node, Value] | None:
    """A point at which the condition certainly fails, if a short search finds one."""
    free = inputs_of(condition)

    def among(points: list[dict[Node, Value]]) -> dict[Node, Value] | None:
        return next((point for point in points if replay(graph, condition, point) is False), None)

    def on_an_axis() -> dict[Node, Value] | None:
        return failing_pair(graph, condition, *pair) if pair else None

    def by_z3() -> dict[Node, Value] | None:
        holds, point = examine(graph, condition)
        return point if holds is False else None

    def on_a_line() -> dict[Node, Value] | None:
        return among([{x: step * entry for x, entry in _probes(free)[1].items()} for step in _STEPS])

    with suppress(Undecided):
        return first(lambda: among(_probes(free)), on_an_axis, by_z3, on_a_line)
    return None


def _probes(free: Sequence[Node]) -> list[dict[Node, Value]]:
    skew = {x: mpq((-1) ** j * (3 * j + 7), j + 2) for j, x in enumerate(free)}
    return [dict.fromkeys(free, ZERO), skew]


def _conjuncts(condition: Value) -> list[Value]:
    parts, waiting = [], [condition]
    while waiting:
        part = waiting.pop()
        if type(part) is Node and part.op == "pick" and len(part.args) == 3 and part.args[1] == ZERO:
            waiting += [part.args[2], part.args[0]]
        else:
            parts.append(part)
    return parts


def _holds(graph: Graph, condition: Value) -> bool:
    """For a condition that is defined everywhere."""
    if type(condition) is not Node:
        return bool(condition)

    def by_z3() -> bool:
        return decide(graph, condition) is True

    if condition.op not in ("le", "lt", "eq"):
        return by_z3()
    gap = _without_roots(graph, condition.args[0])
    if (span := _quadratic_range(graph, poly.Expander(graph)(gap), exact=True)) is not None:
        return _verdict(condition.op, span) == ONE

    room = Function(graph, inputs_of(gap), graph.neg(gap))

    def by_calculus() -> bool | None:
        sides = (room, Function(graph, room.inputs, gap)) if condition.op == "eq" else (room,)
        if not every(lambda side: side.lower_bound(ZERO) is True, sides):
            return False
        return True if condition.op != "lt" or room.infimum() > 0 else None

    # The infimum of a sum over the axes is found one axis at a time, where z3 would try every cell.
    return first(
        lambda: by_calculus() if room.axes else None, by_z3, lambda: None if room.axes else by_calculus()
    )


def _simplified(graph: Graph, condition: Value) -> Value:
    """With 0 or 1 for each comparison that an identity, a quadratic form or a range settles everywhere."""
    expand = poly.Expander(graph)
    new: dict[Value, Value] = {}
    for node in dependencies([condition], lambda node: node.flags & FREE):
        result = graph.rebuild(node, [new.get(arg, arg) for arg in node.args])
        if type(result) is Node and result.op in ("lt", "le", "eq") and not result.flags & PARTIAL:
            gap = _without_roots(graph, result.args[0])
            with suppress(Undecided):
                # Collapsing a product of square roots brings out their arguments.
                span = _quadratic_range(graph, expand(poly.collapse(graph, expand(gap))), exact=False)
                verdict = _verdict(result.op, span or Span())
                if verdict is None:
                    verdict = _verdict(result.op, ranges.bounds(graph, gap, {}))
                result = result if verdict is None else verdict
        new[node] = result
    return new.get(condition, condition)


def _without_roots(graph: Graph, gap: Value) -> Value:
    """A value of the same sign: u² - v² for u - v, where u, v ≥ 0 and one is a square root."""
    if type(gap) is not Node or gap.op != "linear":
        return gap
    parts = list(zip(gap.data[1], gap.args, strict=True))
    terms = [(w, x) for w, x in parts if w and not is_constant(x)]
    nodes = dependencies([x for _, x in terms], lambda node: node.op in ("mul", "pow", "abs"))
    rooted = any(node.op == "abs" or (node.op == "pow" and node.data.denominator == 2) for node in nodes)
    if not rooted or not all(x.sign for _, x in terms):
        return gap
    level = graph.linear([(w, x) for w, x in parts if is_constant(x)], gap.data[0])
    try:
        terms += [(side, graph.mul(side, level))] if (side := ONE * graph.sign(level)) else []
    except Undecided:
        return gap
    if len(terms) != 2 or terms[0][0] * terms[1][0] > 0:
        return gap
    return graph.linear([(w * abs(w), graph.mul(x, x)) for w, x in terms])


def _quadratic_range(graph: Graph, p: poly.Polynomial, *, exact: bool) -> Span | None:
    """The range of a quadratic in its variables. If those are inputs it is `exact`, and finite ends are attained."""
    variables = sorted(poly.variables(p), key=lambda node: node.serial)
    if poly.degree(p) > 2 or len(variables) > _QUADRATIC_VARIABLES:
        return None
    if exact and any(node.op != "input" for node in variables):
        return None
    low, high = [Quadratic.of(q, variables, graph.effort).minimum for q in (p, difference({}, p))]
    return Span(low, -high)


def _verdict(op: str, span: Span) -> mpq | None:
    """The comparison with 0 of every value in a closed range, if they agree."""
    low, high = span
    if op == "eq":
        return ZERO if low > 0 or high < 0 else ONE if low == 0 and high == 0 else None
    if op == "le":
        return ONE if high <= 0 else ZERO if low > 0 else None
    return ONE if high < 0 else ZERO if low >= 0 else None
