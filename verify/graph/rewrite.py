"""New graphs from old: substitution, summing draws out, and the values that an index can take."""

from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from itertools import product
from math import prod

from gmpy2 import mpq

from verify.graph.builder import Graph
from verify.graph.node import FREE, ONE, PARTIAL, ZERO, Node, Value, dependencies, has_flag
from verify.vocabulary import UNARY

_SUPPORT = 10_000
# The operations that take only a few values, whatever their arguments are.
_FEW: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("member", "lt", "le", "eq"), (0, 1)),
    **{op: function.values for op, function in UNARY.items() if function.values},
    "fault": (),
}


def substitute(graph: Graph, roots: Sequence[Value], values: Mapping[Node, Value]) -> list[Value]:
    """`roots` with inputs, or any nodes that read inputs, replaced by `values`."""
    first = min([node.serial for node in values], default=0)
    nodes = dependencies(roots, lambda node: node.flags & FREE and node.serial > first and node not in values)
    return _rebuilt(graph, roots, nodes, dict(values))


def with_outcome(graph: Graph, roots: Sequence[Value], draw: Node, outcome: tuple[int, ...]) -> list[Value]:
    """`roots` on the paths where `draw` has this outcome."""
    nodes = dependencies(roots, lambda node: node.stamp >= draw.stamp and node is not draw)
    new: dict[Node, Value] = {}
    for node in nodes:
        if node.op in ("entry", "member") and node.args[0] is draw:
            new[node] = mpq(outcome[node.data] if node.op == "entry" else int(node.data in outcome))
    return _rebuilt(graph, roots, [node for node in nodes if node not in new], new)


def _rebuilt(graph: Graph, roots: Sequence[Value], nodes: list[Node], new: dict[Node, Value]) -> list[Value]:
    graph.effort.spend(len(nodes))
    for node in nodes:
        args = tuple([new.get(arg, arg) if type(arg) is Node else arg for arg in node.args])
        if args != node.args:
            new[node] = graph.rebuild(node, args)
    return [new.get(root, root) if type(root) is Node else root for root in roots]


def summands(total: Value) -> dict[Value, mpq]:
    """The terms of a sum with their coefficients, inner sums opened. One of weight 0 stays: it may be undefined."""
    opened: dict[Value, dict[Value, mpq]] = {}
    for node in dependencies([total], lambda node: node.op == "linear"):
        terms = opened[node] = {ONE: node.data[0]}
        for coefficient, arg in zip(node.data[1], node.args, strict=True):
            for term, inner in opened.get(arg, {arg: ONE}).items():
                terms[term] = terms.get(term, 0) + coefficient * inner
    return opened.get(total, {total: ONE})


def conditional(graph: Graph, value: Value, stamp: tuple[int, ...]) -> Value:
    """The expectation of `value` given every draw before `stamp`. The latest draw is summed out first."""
    done: list[tuple[mpq, Value]] = []
    weights: dict[Node, mpq] = {}
    waiting: list[tuple[int, Node]] = []

    def add(weight: mpq, term: Value) -> None:
        if type(term) is not Node or not term.stamp or term.stamp < stamp:
            done.append((weight, term))
        elif term in weights:
            weights[term] += weight
        else:
            weights[term] = weight
            heappush(waiting, (-term.serial, term))

    add(ONE, value)
    while waiting:
        node = heappop(waiting)[1]
        weight = weights.pop(node)
        if node.op == "linear":
            add(weight, node.data[0])
            for coefficient, arg in zip(node.data[1], node.args, strict=True):
                add(weight * coefficient, arg)
            continue
        latest = dependencies([node], lambda part, node=node: part.stamp == node.stamp)  # type: ignore[misc]
        draw = next(part for part in reversed(latest) if part.op == "draw")
        count = draw.data.outcome_count
        graph.effort.spend(count, f"summing over {draw.data.label}")
        for position, outcome in enumerate(draw.data.outcomes()):
            chance = draw.args[position] if draw.args else mpq(1, count)
            (term,) = with_outcome(graph, [node], draw, outcome)
            if type(chance) is Node and has_flag(term, PARTIAL):
                term = graph.select(graph.compare("gt", chance, ZERO), term, ZERO)
            if type(chance) is Node:
                add(weight, graph.mul(chance, term))
            elif chance:
                add(weight * chance, term)
    return graph.linear(done)


def support(graph: Graph, value: Value) -> set[mpq] | None:
    """A small set of rationals that holds every value that `value` takes, if its form shows one."""
    sets: dict[Node, set[mpq] | None] = {}
    for node in dependencies([value], lambda node: node.op != "entry" and node.op not in _FEW):
        parts = [_support(arg, sets) for arg in node.args[node.op == "pick" :]]
        if node.op == "linear":
            parts = [part if weight else {ZERO} for weight, part in zip(node.data[1], parts, strict=True)]
        known = [part for part in parts if part is not None]
        sets[node] = None
        if not parts or len(known) < len(parts) or node.op in ("draw", "expect"):
            continue
        if node.op == "pick":
            sets[node] = set().union(*known)
        elif node.op == "linear":
            total = {node.data[0]}
            for coefficient, part in zip(node.data[1], known, strict=True):
                if len(total) * len(part) > _SUPPORT:
                    break
                total = {a + coefficient * b for a in total for b in part}
            else:
                sets[node] = total
        elif prod(map(len, known)) <= _SUPPORT:
            results = {graph.rebuild(node, args) for args in product(*known)}
            if all(type(result) is not Node or _is_undefined(result) for result in results):
                sets[node] = {result for result in results if type(result) is not Node}
    return _support(value, sets)


def _is_undefined(node: Node) -> bool:
    return node.op == "fault" and node.data.certain


def _support(value: Value, sets: Mapping[Node, set[mpq] | None]) -> set[mpq] | None:
    if type(value) is not Node:
        return {value}
    if value.op == "entry":
        return {mpq(j) for j in range(value.args[0].data.n)}
    return set(map(mpq, _FEW[value.op])) if value.op in _FEW else sets[value]
