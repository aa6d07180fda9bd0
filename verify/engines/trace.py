"""The tracer of an instance: its functions are fixed, so the calculus answers what is asked of them."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from typing import Any

from gmpy2 import mpq

from verify.calculus import interpolant
from verify.calculus.argmin import minimisers, zero_of
from verify.calculus.function import Function
from verify.calculus.optimality import is_optimal, only_minimiser
from verify.calculus.order import chosen
from verify.calculus.pairs import Pair
from verify.calculus.quadratic import Factors
from verify.calculus.quantifiers import counterexample, is_valid
from verify.calculus.regions import Region
from verify.calculus.scalars import as_scalar
from verify.calculus.subgradient import subgradient
from verify.engines.entries import Indices, Scope
from verify.engines.formulas import FormulaTracer
from verify.engines.values import Picked, Undefined, Unfixed, Vector, entrywise, label, scalars, shaped
from verify.errors import Place, Undecided, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import (
    FREE,
    ONE,
    ZERO,
    Fault,
    Node,
    Value,
    dependencies,
    has_flag,
    is_closed,
    is_random,
)
from verify.graph.rewrite import conditional, substitute
from verify.language.statement import Statement
from verify.language.tree import SPACES, Expr, Kind, conjuncts, free_variables
from verify.vocabulary import CLASSES, MINIMISERS, NOUNS, SETS
from verify.vocabulary.sets import Order

_TRIALS = [ZERO, *(side * mpq(2) ** n for n in (0, 20, -20) for side in (1, -1))]


class Tracer(FormulaTracer):
    def __init__(self, statement: Statement, graph: Graph) -> None:
        super().__init__(statement, graph)
        self._functions: dict[Value, Function] = {}
        self._gradients: dict[tuple[Value, Vector], Vector] = {}
        self._subgradients: dict[Hashable, Vector] = {}
        self._validity: dict[Value, bool | Fault] = {}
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
        if (key := (function.value, self.point(point, place))) not in self._gradients:
            values = substitute(self.graph, gradient, dict(zip(function.inputs, point, strict=True)))
            # A constant gradient is still undefined where its point is.
            self._gradients[key] = self.graph.needing(values, point)
        return self._gradients[key]

    def subgradient(self, name: str, indices: Indices, point: Vector, place: Place | None) -> Vector:
        graph, function = self.graph, self.function_at(name, indices, place)
        if not graph.is_sketch and (is_convex := function.fault() or function.curved((1,), ZERO)) is not True:
            cause = is_convex.cause if isinstance(is_convex, Fault) else "is not convex"
            raise Undefined(Fault(f"a subgradient of {label(name, indices)}, which {cause}", place))
        at = dict(zip(function.inputs, self.point(point, place), strict=True))

        def first(order: Order) -> Vector:
            if (key := (function.value, *order)) not in self._subgradients:
                self._subgradients[key] = subgradient(graph, function.inputs, function.value, order)
            return tuple(substitute(graph, self._subgradients[key], at))

        try:
            return graph.needing(chosen(graph, self.choice, first, len(point), function.value, point), point)
        except Unsupported:
            if isinstance(function.gradient(), Fault):
                raise
            return self.gradient(name, indices, point, place)

    def resolvent(
        self, name: str, indices: Indices, gamma: Value, point: Vector, place: Place | None
    ) -> Vector:
        graph, y = self.graph, self._unknowns(self.dimension)
        image = self.point(self.lookup(name, indices, (y,), place), place)
        parts = zip(y, image, self.point(point, place), strict=True)
        gaps = tuple([graph.sum([a, graph.mul(gamma, b), graph.neg(x)]) for a, b, x in parts])
        at_zero = substitute(graph, gaps, dict.fromkeys(y, ZERO))
        return self._found(graph.needing(zero_of(graph, y, gaps), at_zero), place)

    def _unknowns(self, size: int) -> tuple[Node, ...]:
        """Other tracers share the graph, so no count of this one's would keep them apart."""
        mark = object()
        return tuple([self.graph.input((mark, j)) for j in range(size)])

    def _found(self, point: Vector, place: Place | None) -> Vector:
        for entry in point:
            if type(entry) is Node and entry.op == "fault":
                if entry.data.certain:
                    raise Undefined(replace(entry.data, place=entry.data.place or place))
                return (entry,) * len(point)
        return self.vector(point)

    def _argmin(self, tree: Expr, scope: Scope) -> Any:
        graph, (body, domain), is_vector = self.graph, tree.args, tree.kind is Kind.VECTOR
        y = self._unknowns(self.dimension if is_vector else 1)
        value = self.defined(self.trace(body, {**scope, tree.name: y if is_vector else y[0]}))

        def within(region: Region | None) -> Any:
            reads = [
                *Function(graph, y, value).parameters,
                *chain(*map(scalars, region.args if region else ())),
            ]
            try:
                first = minimisers(graph, y, value, region, bool(self.choice))
                point = chosen(graph, self.choice, first, len(y), (value, region), reads)
            except Unsupported:
                if not all(map(is_closed, reads)):
                    raise
                point = only_minimiser(interpolant.function_of(graph, y, value), region)
            point = self._found(
                graph.needing(point, substitute(graph, [value], dict.fromkeys(y, ZERO))), tree.place
            )
            return self._carrying(point, value) if is_vector else point[0]

        return (
            within(None)
            if domain.op in SPACES
            else self.over(self.trace(domain, scope), within, tree.kind, tree.place)
        )

    def _set(self, tree: Expr, scope: Scope) -> Region | Picked:
        graph, args = self.graph, [self.trace(arg, scope) for arg in tree.args]
        points = [self.point(arg, tree.place) if type(arg) is tuple else arg for arg in args]
        region = Region(graph, SETS[tree.op], tuple(points), self.dimension)
        exists = ONE if graph.is_sketch else self.called(region.noun.exists(region), tuple(args))
        empty = Picked(graph.fault(Fault("a set that is empty", tree.place)), ())
        if self.defined(exists) == ZERO:
            raise Undefined(empty.index.data)
        return region if exists == ONE else Picked(exists, (empty, region))

    def _contains(self, region: Region, point: Vector) -> Value:
        return region.has(point)

    def _meaning(self, tree: Expr, scope: Scope) -> Any:
        found = NOUNS[tree.name].test(self, tree.args[:-1], scope)
        return super()._meaning(tree, scope) if found is None else found

    def is_least(self, point: Vector, ref: Expr, within: Expr, scope: Scope) -> Value | None:
        """Whether a point minimises a function over a set, if first-order conditions show it."""
        region, function = self.trace(within, scope), self.function(ref, scope)
        if not isinstance(region, Region) or (inside := region.has(self.point(point, within.place))) == ZERO:
            return ZERO if isinstance(region, Region) else None
        with suppress(Undecided):
            if inside == ONE and not function.fault(*point):
                if (found := is_optimal(function, point, region)) is not None:
                    return ONE if found else ZERO
                return ONE if function.minimizer(point) is True else None
        return None

    def is_semidefinite(self, matrix: list[list[Value]]) -> Value:
        rows = [[as_scalar(self.graph, entry) for entry in row] for row in matrix]
        return ONE if Factors(rows, self.graph.effort).descent is None else ZERO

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
        while tree.op == op and (domain := tree.args[1]).op in SPACES:
            size = len(self.trace(domain.args[0], inner).items) if domain.args else 1
            inputs = self._unknowns(
                size * (self.dimension if "vector" in (domain.op[:-1], domain.name) else 1)
            )
            if domain.op == "families":
                inner[tree.name] = (mpq(size), *inputs)
            else:
                inner[tree.name] = inputs if domain.op == "vectors" else inputs[0]
            if domain.op == "integers":
                inner[tree.name] = self.graph.apply("floor", inputs[0])
            bound.append(tree.name)
            tree = tree.args[0]
        return tree, inner, list(dict.fromkeys(bound))

    def _quantify(self, tree: Expr, scope: Scope) -> Value:
        op, (body, inner, bound) = tree.op, self._quantified(tree, scope)
        own = [x for x in dependencies(chain(*[scalars(inner[name]) for name in bound])) if x.op == "input"]
        try:
            condition = self.trace(body, inner)
        except Undecided:
            # What cannot be put as a condition on a real may still be settled by one value of it.
            settling = ZERO if op == "all" else ONE
            for value in _TRIALS if body is tree.args[0] and tree.args[1].op == "reals" else ():
                with suppress(Undecided, Undefined):
                    if self.trace(body, {**scope, tree.name: value}) == settling:
                        return settling
            raise
        graph, pair = self.graph, _two_points(tree, body, inner)
        condition = condition if op == "all" else graph.negation(condition)
        # The members of a family often give one condition, but for the names of its inputs.
        (key,) = substitute(graph, [condition], {x: graph.input(("bound", n)) for n, x in enumerate(own)})
        if key not in self._validity:
            self._validity[key] = is_valid(
                graph,
                condition,
                own,
                pair,
                lambda: op == "all" and bool(pair) and self._holds_of_pairs(body, scope, bound),
            )
        if isinstance(valid := self._validity[key], Fault):
            raise Undefined(valid)
        return ONE if valid == (op == "all") else ZERO

    def _holds_of_pairs(self, body: Expr, scope: Scope, bound: list[str]) -> bool:
        """Whether it is proved from the curvature of the function whose gradient it reads, from either point."""
        pair = Pair(self.graph, self.dimension)
        for names in (bound, bound[::-1]):
            inner = {**scope, **dict(zip(names, pair.jets, strict=True))}
            scout = _AtPair(self, pair, None)
            scout.trace(body, inner)
            if scout.seen is None:
                return False
            if pair.proves(self.function_at(*scout.seen), _AtPair(self, pair, scout.seen).trace(body, inner)):
                return True
        return False

    def counterexample(self, quantifier: Expr, scope: Scope, wanted: bool) -> tuple[Expr, Scope] | None:
        body, inner, bound = self._quantified(quantifier, scope)
        holds = self.trace(body, inner)
        point = counterexample(
            self.graph, holds if wanted else self.graph.negation(holds), _two_points(quantifier, body, inner)
        )
        if point is None:
            return None
        for name in bound:
            values = {x: point.get(x, ZERO) for x in dependencies(scalars(inner[name])) if x.op == "input"}
            inner[name] = shaped(substitute(self.graph, scalars(inner[name]), values), inner[name])
        return body, inner

    def _property(self, tree: Expr, scope: Scope) -> Value:
        ref = next(arg for arg in tree.args if arg.kind is Kind.FUNCTION)
        function = self.function(ref, scope)
        args = [self.trace(arg, scope) for arg in tree.args if arg is not ref]
        for arg in args:
            if type(arg) is tuple:
                self.point(arg, tree.place)
        noun = CLASSES[tree.op]
        is_bound = any(has_flag(arg, FREE) and not self.graph.is_infinite(arg) for arg in args)
        if is_bound and not function.fault():
            return noun.condition(function, *args)
        try:
            holds = function.fault() if is_bound else noun.decide(function, args)
        except Undecided:
            if (
                not noun.names_minimiser
                or function.fault(*args[0])
                or not is_optimal(function, args[0], None)
            ):
                raise
            holds = True
        if isinstance(holds, Fault):
            raise Undefined(Fault(f"`{ref.name}` {holds.cause}", holds.place or tree.place))
        return ONE if holds else ZERO


class _AtPair(Tracer):
    """Reads one function and its gradient at the points of a pair as their stand-ins."""

    def __init__(self, tracer: Tracer, pair: Pair, target: tuple[str, Indices] | None) -> None:
        super().__init__(tracer.statement, tracer.graph)
        self._functions, self._jets, self._target = tracer._functions, pair.jets, target
        # The last function whose gradient was read at one of the points.
        self.seen: tuple[str, Indices] | None = None

    def lookup(
        self, name: str, indices: Indices, arguments: tuple[Any, ...] = (), place: Place | None = None
    ) -> Any:
        if (name, indices) == self._target and arguments[0] in self._jets:
            return self._jets[arguments[0]].value
        return super().lookup(name, indices, arguments, place)

    def gradient(self, name: str, indices: Indices, point: Vector, place: Place | None) -> Vector:
        if point in self._jets:
            self.seen = name, indices
            if self.seen == self._target:
                return self._jets[point].gradient
        return super().gradient(name, indices, point, place)


def _two_points(quantifier: Expr, body: Expr, scope: Scope) -> list[tuple[Node, ...]]:
    """The inputs of what is bound around the body, if that is two vectors with entries."""
    inner = quantifier.args[0]
    if inner is body or inner.args[0] is not body or inner.name == quantifier.name:
        return []
    points = [scope[binder.name] for binder in (quantifier, inner) if binder.args[1].op == "vectors"]
    return points if len(points) == 2 and all(points) else []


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
