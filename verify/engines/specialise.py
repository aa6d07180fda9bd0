"""Rewriting the random part of a graph for enumeration. The new nodes belong to no `Graph`."""

from collections.abc import Iterator, Sequence
from typing import Any

from gmpy2 import mpq

from verify.graph.node import ONE, PARTIAL, ZERO, Node, Value, has_flag
from verify.graph.numbers import Balls

type Stamp = tuple[int, ...]

_FOLDED_BITS = 1024
_LONG_SUM = 6
_INDICATORS = ("entry", "member", "lt", "le", "eq")
# In a set of draws held as bits, the mark of a value that those draws alone do not fix.
_OTHER = 1


def by_need(roots: Sequence[Value], start: Stamp = ()) -> list[Node]:
    """The random nodes from `start` on that `roots` read, depth first, arguments first."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Any, Iterator[Value]]] = [(None, iter(roots))]
    while stack:
        for arg in stack[-1][1]:
            if type(arg) is Node and arg not in seen and arg.stamp and arg.stamp >= start:
                seen.add(arg)
                stack.append((arg, iter(arg.args)))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def accumulated(groups: Sequence[Sequence[Value]]) -> Sequence[Sequence[Value]]:
    """The same values with long sums as running totals, so that a state holds one total and not every term."""
    new: dict[Value, Any] = {}
    for node in by_need([value for group in groups for value in group]):
        args = [new.get(arg, arg) if type(arg) is Node else arg for arg in node.args] if new else node.args
        if node.op == "linear" and len(args) > _LONG_SUM:
            new[node] = _running_total(node, args)
        elif tuple(args) != node.args:
            new[node] = _like(node, args, node.data)
    return [[new.get(value, value) for value in group] for group in groups] if new else groups


def _running_total(node: Node, args: Sequence[Any]) -> Node:
    terms = sorted(zip(node.data[1], args, strict=True), key=lambda term: term[1].stamp)
    fixed = sum(not arg.stamp for _, arg in terms)
    constant, waiting = node.data[0], terms[:fixed]
    for term in terms[fixed:]:
        coefficients, parts = zip(*waiting, term, strict=True)
        total = _like(node, parts, (constant, coefficients))
        total.stamp = term[1].stamp
        constant, waiting = ZERO, [(ONE, total)]
    return total


def control(nodes: Sequence[Node], most: int) -> Node | None:
    """A draw of at most `most` outcomes that decides whether some other draw among `nodes` is read."""
    draws: dict[int, Node] = {}
    reads: dict[Node, int] = {}
    for node in nodes:
        masks = [reads.get(arg, _OTHER) if type(arg) is Node else 0 for arg in node.args]
        mask = 0
        for part in masks:
            mask |= part
        if node.op == "draw":
            bit = 2 << len(draws)
            draws[bit] = node
            mask |= bit | _OTHER * any(type(arg) is Node and bool(arg.stamp) for arg in node.args)
        reads[node] = mask
        if (gate := _gate(node, masks)) and not gate & _OTHER:
            draw = draws[gate & -gate]
            if draw.data.outcome_count <= most:
                return draw
    return None


def _gate(node: Node, masks: list[int]) -> int:
    """The draws of the argument, if there is one, whose value decides which other draws `node` reads."""
    if node.op == "pick":
        return masks[0] if len({mask | masks[0] | _OTHER for mask in masks[1:]}) > 1 else 0
    if node.op == "mul":
        for arg, own, other in zip(node.args, masks, masks[::-1], strict=True):
            if type(arg) is Node and arg.op in _INDICATORS and other & ~(own | _OTHER):
                return own
    return 0


def specialised(
    roots: Sequence[Value], nodes: Sequence[Node], draw: Node
) -> Iterator[tuple[tuple[int, ...], list[Value]]]:
    """Each outcome of `draw`, with what `roots` then come to. `nodes` lists what they read, arguments first."""
    affected = {draw: None}
    for node in nodes:
        if not affected.keys().isdisjoint(node.args):
            affected[node] = None
    del affected[draw]
    numbers = Balls(64, _FOLDED_BITS)
    for outcome in draw.data.outcomes():
        new: dict[Node, Any] = {draw: outcome}
        for node in affected:
            args = [new.get(arg, arg) if type(arg) is Node else arg for arg in node.args]
            new[node] = _simplified(node, args, numbers)
        yield outcome, [new.get(root, root) if type(root) is Node else root for root in roots]


def _simplified(node: Node, args: list[Any], numbers: Balls) -> Value:
    if node.op == "pick" and type(args[0]) is mpq:
        return args[1 + int(args[0])]
    if node.op == "linear":
        constant, terms = node.data[0], []
        for coefficient, arg in zip(node.data[1], args, strict=True):
            if type(arg) is Node:
                terms.append((coefficient, arg))
            else:
                constant += coefficient * arg
        return _linear(node, constant, terms)
    if node.op == "mul" and ZERO in args and not any(has_flag(arg, PARTIAL) for arg in args):
        return ZERO
    if node.op != "draw" and Node not in map(type, args) and type(value := numbers.apply(node, args)) is mpq:
        return value
    return _like(node, args, node.data)


def _linear(model: Node, constant: mpq, terms: Sequence[tuple[mpq, Node]]) -> Value:
    if not terms:
        return constant
    coefficients, args = zip(*terms, strict=True)
    return (
        args[0] if coefficients == (ONE,) and not constant else _like(model, args, (constant, coefficients))
    )


def _like(model: Node, args: Sequence[Value], data: Any) -> Node:
    node = Node(model.op, tuple(args), data, model.serial)
    node.flags, node.sign, node.stamp, node.place = model.flags, model.sign, model.stamp, model.place
    return node
