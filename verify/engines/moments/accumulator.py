"""A sum over rounds inside an expectation, such as a weighted average of the iterates."""

from collections.abc import Hashable
from typing import Any

from verify.engines.moments.run import Recurrence
from verify.engines.moments.shapes import is_concrete, scalars
from verify.engines.moments.state import StateTracer
from verify.engines.trace import Scope
from verify.engines.values import entrywise, shaped
from verify.errors import Unsupported
from verify.graph.node import ONE, ZERO, Node, Value, is_random
from verify.keys import identity
from verify.language.tree import Expr


def sum_over_rounds(tracer: StateTracer, tree: Expr, scope: Scope) -> Any:
    """The state accumulates the terms before the current round, and the rest are added to it."""
    graph, (body, domain) = tracer.graph, tree.args
    low, high = [tracer.trace(limit, scope) for limit in domain.args]
    count = graph.add(graph.sub(high, low), ONE)
    if type(count) is not Node and count <= 0:
        raise Unsupported("a sum over rounds is empty")

    def term(offset: int) -> Any:
        with tracer.pinned(None):
            return tracer.trace(body, {**scope, tree.name: tracer.clock.after(offset)})

    last = tracer.offset(high)
    if type(low) is Node:
        terms = [term(offset) for offset in range(tracer.offset(low), last + 1)]
    else:
        start = tracer.whole(low, tree.place)
        others = [name for name in tracer.roles.free(body) if name != tree.name]
        if start < 0 or last < -1 or not is_concrete(others, scope):
            raise Unsupported("a sum over rounds cannot be accumulated")
        key = (identity(body), (start, *(scope[name] for name in others)))
        if key not in tracer.state:
            tracer.state[key] = _accumulated(tracer, key, start, term(0))
        terms = [tracer.state[key], *(tracer.only_from(start - n, term(n), ZERO) for n in range(last + 1))]
    total = entrywise(lambda *entries: graph.sum(entries), terms, tree.place)
    if tree.op == "sum":
        return total
    scale = graph.select(graph.compare("gt", count, ZERO), graph.div(ONE, count), tracer.outside)
    return entrywise(lambda entry: graph.mul(scale, entry), (total,), tree.place)


def _accumulated(tracer: StateTracer, key: tuple[Hashable, tuple[Any, ...]], start: int, term: Any) -> Any:
    """The sum of `term` over the rounds from `start` to the last one before now.

    With weights ρ^t the state holds the sum divided by ρ^now, so that every round is the same.
    """
    graph = tracer.graph
    if term == ():
        return term
    ratios, rests = zip(*[_discounted(tracer.run, entry) for entry in scalars(term)], strict=True)
    zeros = (ZERO,) * len(ratios)

    def following() -> Any:
        sums = map(graph.add, held, tracer.only_from(start, rests, ZERO), strict=True)
        return tuple(map(graph.div, sums, ratios, strict=True))

    held = tracer.cut(*key, zeros, lambda: zeros, following)
    growth = [graph.pow(ratio, tracer.clock.now) if ratio != 1 else ONE for ratio in ratios]
    return shaped(list(map(graph.mul, growth, held, strict=True)), term)


def _discounted(run: Recurrence, term: Value) -> tuple[Value, Value]:
    """A ratio ρ and a value whose product with ρ^now is `term`."""
    graph = run.graph
    weight, rest = ONE, term
    while is_random(rest):
        if rest.op == "linear" and len(rest.args) == 1 and not rest.data[0]:
            factor, rest = rest.data[1][0], rest.args[0]
        elif rest.op == "mul" and not all(map(is_random, rest.args)):
            factor, rest = sorted(rest.args, key=is_random)
        else:
            break
        weight = graph.mul(weight, factor)
    parts = run.separation.geometric(weight) or []
    if len(parts) != 1 or parts[0][2] is not None:
        return ONE, term
    scale, ratio, _ = parts[0]
    return ratio, graph.mul(scale, rest)
