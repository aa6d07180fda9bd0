"""Tracing what runs over many values: sums and their kin over a set that may be random."""

from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from gmpy2 import mpq

from verify.engines.values import entrywise
from verify.errors import Unsupported
from verify.graph.node import ONE, ZERO, Fault, Node
from verify.language.tree import REDUCTIONS, Expr, Kind

if TYPE_CHECKING:
    from verify.engines.formulas import FormulaTracer, Scope


def reduced(tracer: FormulaTracer, tree: Expr, scope: Scope) -> Any:
    graph, op, (body, domain) = tracer.graph, tree.op, tree.args
    members = tracer.trace(domain, scope)
    neutral = {"prod": ONE, "all": ONE, "least": 1, "greatest": -1}.get(op, ZERO)

    def skipped() -> Any:
        if op in ("least", "greatest"):
            return graph.inf(int(neutral), tree.place)
        return (ZERO,) * tracer.dimension if body.kind is Kind.VECTOR else neutral

    def term(item: int) -> Any:
        inside, inner = members.items[item], {**scope, tree.name: mpq(item)}
        if inside is ONE:
            return tracer.trace(body, inner)
        return tracer.select(inside, lambda: tracer.trace(body, inner), skipped, body)

    if op in ("all", "any"):
        start = graph.given(members.size, neutral)
        return tracer.connect(op == "any", start, [partial(term, item) for item in members.items], tree)
    is_list = op in ("collect", "listed")
    if is_list and any(type(inside) is Node for inside in members.items.values()):
        raise Unsupported(f"the list at {tree.place} runs over a random set")
    terms = [term(item) for item in members.items] or [skipped()] * (not is_list)
    if is_list:
        return tracer.vector(terms)
    if op in ("sum", "mean"):
        total = entrywise(lambda *entries: graph.sum(entries), terms, tree.place)
    else:
        extreme = "min" if op == "least" else "max"
        total = reduce(graph.mul if op == "prod" else lambda x, y: graph.extreme(extreme, x, y), terms)
    if op in ("sum", "prod"):
        return entrywise(lambda entry: graph.given(members.size, entry), (total,), tree.place)
    nothing = graph.fault(Fault(f"the {REDUCTIONS[op]} of nothing", tree.place))
    empty = graph.compare("eq", members.size, ZERO)
    scale = tracer.defined(
        graph.select(empty, nothing, graph.div(ONE, members.size) if op == "mean" else ONE)
    )
    return tracer.scaled_by(scale, total)
