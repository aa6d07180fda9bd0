"""The tracer of an instance: its functions are fixed, so the calculus answers what is asked of them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from typing import Any

from gmpy2 import mpq

from verify.calculus import interpolant
from verify.calculus.function import Function
from verify.calculus.quantifiers import counterexample, is_valid
from verify.engines.entries import Indices, Scope
from verify.engines.formulas import FormulaTracer
from verify.engines.values import Undefined, Unfixed, Vector, entrywise, label, scalars, shaped
from verify.errors import Place, Undecided
from verify.graph.builder import Graph
from verify.graph.node import FREE, ONE, ZERO, Fault, Node, Value, has_flag, is_random
from verify.graph.rewrite import conditional, substitute
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind, conjuncts, free_variables
from verify.vocabulary import CLASSES, MINIMISERS


class Tracer(FormulaTracer):
    def __init__(self, statement: Statement, graph: Graph) -> None:
        super().__init__(statement, graph)
        self._functions: dict[Value, Function] = {}
        self._fresh = count()
        self._handlers["interpolant"] = self._interpolant

    def unfixed(self, name: str, indices: Indices, arguments: Any) -> Any:
        """A free entry of a symbol. Only a minimiser can be worked out."""
        for function in _minimised(self, name, indices):
            with suppress(Undecided):
                return function.minimiser()
        raise Unfixed(name, indices)

    def function(self, ref: Expr, scope: Scope) -> Function:
        return self.function_at(ref.name, self._constant_indices(ref, scope), ref.place)

    def function_at(self, name: str, indices: Indices, place: Place | None = None) -> Function:
        """A function on ℝ^d, traced at a free point. Equal functions are the same object."""
        inputs = tuple([self.graph.input(("x", j)) for j in range(self.dimension)])
        value = self.lookup(name, indices, (inputs,), place)
        if value not in self._functions:
            self._functions[value] = interpolant.function_of(self.graph, inputs, value)
        return self._functions[value]

    def gradient(self, name: str, indices: Indices, point: Vector, place: Place | None) -> Vector:
        function = self.function_at(name, indices, place)
        gradient = function.gradient()
        if isinstance(gradient, Fault):
            raise Undefined(
                replace(
                    gradient,
                    cause=f"the gradient of {label(name, indices)}, which {gradient.cause}",
                    place=place,
                    is_kink=function.is_defined,
                )
            )
        values = substitute(
            self.graph, gradient, dict(zip(function.inputs, self.point(point, place), strict=True))
        )
        # A constant gradient is still undefined where its point is.
        return self.graph.needing(values, point)

    def _expect(self, tree: Expr, scope: Scope) -> Any:
        """In a function, `E` does not average over the argument: a random one is put in afterwards."""
        inner = dict(scope)
        drawn: dict[Node, Value] = {}
        for name in sorted(free_variables(tree)):
            if any(map(is_random, entries := scalars(scope[name]))):
                inputs = [self.graph.input(("argument", next(self._fresh))) for _ in entries]
                inner[name] = shaped(inputs, scope[name])
                drawn.update(zip(inputs, entries, strict=True))
        value = self.expectation(tree, inner)
        return shaped(substitute(self.graph, scalars(value), drawn), value) if drawn else value

    def expectation(self, tree: Expr, scope: Scope) -> Any:
        value = self.trace(tree.args[0], scope)
        stamp = self._stamp(tree, scope)

        # Inside a function or a quantifier, the draws are summed out so that the point can still be replaced.
        bound = chain(*map(scalars, scope.values()))
        summed = bool(stamp) or any(has_flag(entry, FREE) for entry in bound)

        def expect(entry: Value) -> Value:
            return conditional(self.graph, entry, stamp) if summed else self.graph.expect(entry)

        return entrywise(expect, (value,), tree.place)

    def _interpolant(self, tree: Expr, scope: Scope) -> Value:
        value = interpolant.traced(self.graph, [self.trace(arg, scope) for arg in tree.args])
        if isinstance(value, Fault):
            raise Undefined(replace(value, place=tree.place))
        return value

    def _quantified(self, tree: Expr, scope: Scope) -> tuple[Expr, dict[str, Any], list[str]]:
        """The body of like quantifiers over reals or vectors, its scope with fresh inputs, and the names bound."""
        op, inner, bound = tree.op, dict(scope), []
        while tree.op == op and tree.args[1].op in ("vectors", "reals"):
            is_vector, mark = tree.args[1].op == "vectors", next(self._fresh)
            inputs = [
                self.graph.input((tree.name, mark, j)) for j in range(self.dimension if is_vector else 1)
            ]
            inner[tree.name] = tuple(inputs) if is_vector else inputs[0]
            bound.append(tree.name)
            tree = tree.args[0]
        return tree, inner, list(dict.fromkeys(bound))

    def _quantify(self, tree: Expr, scope: Scope) -> Value:
        op, (body, inner, bound) = tree.op, self._quantified(tree, scope)
        own = [entry for name in bound for entry in scalars(inner[name])]
        condition = self.trace(body, inner)
        valid = is_valid(self.graph, condition if op == "all" else self.graph.negation(condition), own)
        if isinstance(valid, Fault):
            raise Undefined(valid)
        return ONE if valid == (op == "all") else ZERO

    def counterexample(self, quantifier: Expr, scope: Scope, wanted: bool) -> tuple[Expr, Scope] | None:
        body, inner, bound = self._quantified(quantifier, scope)
        holds = self.trace(body, inner)
        point = counterexample(self.graph, holds if wanted else self.graph.negation(holds))
        if point is None:
            return None
        for name in bound:
            inner[name] = shaped([point.get(x, ZERO) for x in scalars(inner[name])], inner[name])
        return body, inner

    def _property(self, tree: Expr, scope: Scope) -> Value:
        ref = next(arg for arg in tree.args if arg.kind is Kind.FUNCTION)
        function = self.function(ref, scope)
        args = [self.trace(arg, scope) for arg in tree.args if arg is not ref]
        for arg in args:
            if type(arg) is tuple:
                self.point(arg, tree.place)
        holds = CLASSES[tree.op].decide(function, args)
        if isinstance(holds, Fault):
            raise Undefined(Fault(f"`{ref.name}` {holds.cause}", holds.place or tree.place))
        return ONE if holds else ZERO


def _minimised(tracer: Tracer, name: str, indices: Indices) -> Iterator[Function]:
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


def _scope(tracer: Tracer, binders: tuple[Expr, ...], wanted: dict[str, int]) -> Scope | None:
    """Values in range for the bound indices: those wanted, and otherwise the first."""
    scope: dict[str, mpq] = {}
    for binder in binders:
        items = tracer.trace(binder.args[1], scope).items
        item = wanted.get(binder.name, next(iter(items), None))
        if item is None or items.get(item) != ONE:
            return None
        scope[binder.name] = mpq(item)
    return scope
