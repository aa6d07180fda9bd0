"""The comparisons of numbers behind a condition that fails. They explain a verdict, and never decide one."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from gmpy2 import mpq

from verify.engines.formulas import FormulaTracer, Scope
from verify.engines.values import Undefined, Unfixed
from verify.errors import InputError, Unsupported
from verify.graph.node import ZERO, Value
from verify.language.tree import COMPARISONS, SPACES, Expr, Kind, number

_OPPOSITES = {"lt": "ge", "le": "gt", "eq": "ne", "ne": "eq", "ge": "lt", "gt": "le"}


class Part(NamedTuple):
    """Where `guard` is 1 the whole condition fails, and this part is a cause unless it comes to `wanted`."""

    tree: Expr
    scope: Scope
    guard: Value
    wanted: bool = True


def causes(tracer: FormulaTracer, whole: Part) -> Iterator[tuple[Part, Value, Value]]:
    """Comparisons of numbers that are wanted to hold, each with its two sides."""
    graph, waiting = tracer.graph, [whole]
    while waiting:
        tree, scope, guard, wanted = waiting.pop()
        # A part that the verdict did not need may have no value.
        with suppress(Undefined, Unfixed, Unsupported, InputError):
            holds = tracer.trace(tree, scope)
            guard = graph.every((guard, graph.negation(holds) if wanted else holds))
            if guard == ZERO:
                continue
            if tree.op in COMPARISONS and tree.args[0].kind is Kind.NUMBER:
                left, right = [tracer.trace(side, scope) for side in tree.args]
                asked = tree if wanted else replace(tree, op=_OPPOSITES[tree.op])
                yield Part(asked, scope, guard), left, right
            else:
                waiting += reversed(_parts(tracer, Part(tree, scope, guard, wanted)))


def _parts(tracer: FormulaTracer, part: Part) -> list[Part]:
    graph, (tree, scope, guard, wanted) = tracer.graph, part
    if tree.op in ("and", "chain", "or"):
        return [part._replace(tree=arg) for arg in tree.args]
    if tree.op == "not":
        return [Part(tree.args[0], scope, guard, not wanted)]
    if tree.op == "implies":
        conclusion = part._replace(tree=tree.args[1])
        return [conclusion, Part(tree.args[0], scope, guard, not wanted)]
    if tree.op == "if":
        test = tracer.trace(tree.args[0], scope)
        branches = zip(tree.args[1:], (test, graph.negation(test)), strict=True)
        return [Part(branch, scope, graph.every((guard, taken)), wanted) for branch, taken in branches]
    if tree.op in ("all", "any") and tree.args[1].op in SPACES:
        found = tracer.counterexample(tree, scope, wanted)
        return [Part(*found, guard, wanted)] if found else []
    if tree.op in ("all", "any"):
        return [
            Part(tree.args[0], {**scope, tree.name: mpq(item)}, graph.every((guard, inside)), wanted)
            for item, inside in tracer.trace(tree.args[1], scope).items.items()
        ]
    if tree.op in COMPARISONS and tree.args[0].kind is Kind.VECTOR:
        return [
            part._replace(
                tree=replace(tree, args=tuple(Expr("component", (v, number(j))) for v in tree.args))
            )
            for j in range(len(tracer.trace(tree.args[0], scope)))
        ]
    return _definition(tracer, part) if tree.op in ("ref", "call") else []


def _definition(tracer: FormulaTracer, part: Part) -> list[Part]:
    tree = part.tree
    ref, arguments = (tree, ()) if tree.op == "ref" else (tree.args[0], tree.args[1:])
    indices = tuple([tracer.whole(tracer.trace(index, part.scope), index.place) for index in ref.args])
    rule, variables = tracer.rule_for(ref.name, indices, ref.place)
    if rule is None or rule.is_draw:
        return []
    scope = {variable: mpq(value) for variable, value in variables.items()}
    for parameter, argument in zip(rule.parameters, arguments, strict=True):
        scope[parameter.name] = tracer.trace(argument, part.scope)
    return [part._replace(tree=rule.body, scope=scope)]
