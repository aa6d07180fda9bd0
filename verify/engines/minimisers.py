"""The functions that the hypotheses say a free entry of a symbol minimises."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gmpy2 import mpq

from verify.calculus.function import Function
from verify.graph.node import ONE
from verify.language.tree import Expr, conjuncts
from verify.vocabulary import MINIMISERS

if TYPE_CHECKING:
    from verify.engines.trace import Scope, Tracer


def minimised(tracer: "Tracer", name: str, indices: tuple[int, ...]) -> Iterator[Function]:
    """Each f for which a hypothesis certainly asks `minimizer(name[indices], f)`."""
    for hypothesis in tracer.statement.hypotheses.values():
        for binders, (point, function) in _minimizers(hypothesis.tree, ()):
            if point.op != "ref" or point.name != name:
                continue
            wanted = {arg.name: n for arg, n in zip(point.args, indices, strict=True) if arg.op == "var"}
            scope = _scope(tracer, binders, wanted)
            if scope is not None and tuple(tracer.trace(arg, scope) for arg in point.args) == indices:
                yield tracer.function(function, scope)


def _minimizers(tree: Expr, binders: tuple[Expr, ...]) -> Iterator[tuple[tuple[Expr, ...], tuple[Expr, ...]]]:
    """The arguments of each `minimizer` that has no condition on it, with the `all`s around it."""
    for part in conjuncts(tree):
        if part.op in MINIMISERS:
            yield binders, part.args
        elif part.op == "all" and part.args[1].op == "range":
            yield from _minimizers(part.args[0], (*binders, part))


def _scope(tracer: "Tracer", binders: tuple[Expr, ...], wanted: dict[str, int]) -> "Scope | None":
    """Values in range for the bound indices: those wanted, and otherwise the first."""
    scope: dict[str, mpq] = {}
    for binder in binders:
        items = tracer.trace(binder.args[1], scope).items
        item = wanted.get(binder.name, next(iter(items), None))
        if item is None or items.get(item) != ONE:
            return None
        scope[binder.name] = mpq(item)
    return scope
