"""Splitting a hypothesis or a claim into the comparisons that it asks for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from gmpy2 import mpq

from verify.engines.formulas import FormulaTracer, Scope
from verify.engines.values import Undefined
from verify.graph.node import ONE, ZERO, Node, Value
from verify.instance.causes import Part, causes
from verify.language.tree import COMPARISONS, SPACES, Expr, Kind


@dataclass(frozen=True)
class Obligation:
    """`holds` must be 1 wherever `guard` is. For a comparison of numbers, `sides` has its sides as written.

    `premise` is the part of the guard that comes from `implies` and from sets, not from earlier obligations.
    For any other condition, `inner` gives comparisons inside it. Where one of them fails, so does it.
    """

    tree: Expr
    scope: Scope
    guard: Value
    holds: Value
    sides: tuple[Value, ...] = ()
    premise: Value = ONE
    inner: Callable[[], Iterator[Obligation]] | None = field(default=None, compare=False, repr=False)

    @property
    def indices(self) -> tuple[tuple[str, int], ...]:
        return tuple(
            (name, int(value))
            for name, value in self.scope.items()
            if type(value) is mpq and value.denominator == 1
        )


def obligations(
    tracer: FormulaTracer, tree: Expr, scope: Scope | None = None, *, is_hypothesis: bool = False
) -> Iterator[Obligation]:
    """One for each value of the indices and each part of an `and` or a chain.

    A part is guarded by those before it. The links of a claim's chain stand on their own.
    """
    graph = tracer.graph

    def split(tree: Expr, scope: Scope, guard: Value, premise: Value) -> Iterator[Obligation]:
        def under(condition: Value, tree: Expr, scope: Scope) -> Iterator[Obligation]:
            return split(tree, scope, graph.every((guard, condition)), graph.every((premise, condition)))

        def asking(holds: Value, *sides: Value) -> Obligation:
            return Obligation(tree, scope, guard, holds, sides, premise)

        if type(guard) is not Node and not guard:
            return
        try:
            if tree.op == "all" and tree.args[1].op not in SPACES:
                members = tracer.trace(tree.args[1], scope)
                if type(defined := graph.given(members.size, ONE)) is Node:
                    yield asking(defined)
                for item, inside in members.items.items():
                    yield from under(inside, tree.args[0], {**scope, tree.name: mpq(item)})
            elif tree.op == "implies":
                yield from under(tracer.defined(tracer.trace(tree.args[0], scope)), tree.args[1], scope)
            elif tree.op in ("and", "chain"):
                for part in tree.args:
                    found = list(split(part, scope, guard, premise))
                    yield from found
                    if part is not tree.args[-1] and (is_hypothesis or tree.op != "chain"):
                        guard = graph.every([guard, *(graph.select(o.guard, o.holds, ONE) for o in found)])
            elif tree.op in COMPARISONS and tree.args[0].kind is Kind.NUMBER:
                left, right = [tracer.trace(side, scope) for side in tree.args]
                yield asking(graph.compare(tree.op, left, right), left, right)
            else:
                inner = partial(_inner, tracer, Part(tree, scope, guard))
                yield replace(asking(tracer.trace(tree, scope)), inner=inner)
        except Undefined as error:
            # A hypothesis about the gradient at every vector says that there is one.
            is_denied = (
                is_hypothesis and error.fault.is_kink and tree.op == "all" and tree.args[1].op == "vectors"
            )
            yield asking(ZERO if is_denied else graph.fault(error.fault))

    return split(tree, scope or {}, ONE, ONE)


def _inner(tracer: FormulaTracer, whole: Part) -> Iterator[Obligation]:
    for (tree, scope, guard, _), left, right in causes(tracer, whole):
        yield Obligation(tree, scope, guard, tracer.graph.compare(tree.op, left, right), (left, right))
