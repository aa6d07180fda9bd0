"""Tracing a statement whose functions, vectors and noise are free.

A vector is a tuple of one node, which stands for all of it, and so is a set.
These ops join those of `verify.graph.node`:

| op | args | data | value |
| --- | --- | --- | --- |
| input | | (sort, name, indices) | a free symbol; `ARGUMENT` is any function's argument |
| value, image | a free function or operator, a point | | its value there |
| gradient, subgradient | a formula in `ARGUMENT`, a point | the function, for `subgradient` | its gradient there |
| argmin | a formula, its variable, a set or 0 | the noun | a minimiser |
| resolvent | a formula, its variable, a step, a point | the operator | its resolvent there |
| inside | a set, a point | | whether it is in it |
| noun | its meaning, a formula or 0, its other arguments | a noun and its subject | whether it holds |
| dot | two vectors | | their inner product |
| noise | an input, a variance | a `Draw` | the error of an oracle |
| average | x | a stamp | the expectation of x, given all before the stamp |
| property | a formula in `ARGUMENT`, a parameter | one of `PROPERTIES` | whether it holds |
| every | two sides, inputs | a comparison and the inputs' sets | whether it holds at all values of the inputs |
"""

import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from gmpy2 import mpq

from verify.effort import Effort
from verify.engines import laws
from verify.engines.formulas import FormulaTracer, Indices, Scope
from verify.engines.values import Vector, entrywise, scalars
from verify.errors import Place, TooMuchWork, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import (
    FREE,
    ONE,
    PENDING,
    ZERO,
    Draw,
    Node,
    Sign,
    Value,
    dependencies,
    has_flag,
    is_random,
)
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.tree import COMPARISONS, SPACES, Expr, Kind, as_written, branches, free_variables
from verify.vocabulary import FUNCTIONS, LAWS, MINIMISERS, NOUNS
from verify.vocabulary.laws import Arrangement

ARGUMENT = ("argument", "", ())


class FreeGraph(Graph):
    def free(
        self, op: str, args: tuple[Value, ...], data: Hashable = None, sign: Sign = Sign.UNKNOWN
    ) -> Node:
        return self._node(op, args, data, sign, FREE)

    def average(self, value: Value, stamp: tuple[int, ...]) -> Value:
        if type(value) is not Node or not is_random(value) or value.stamp < stamp:
            return value
        node = self._node("average", (value,), stamp, value.sign, PENDING)
        parts = dependencies([value], is_random) if stamp else []
        node.stamp = max([part.stamp for part in parts if part.stamp < stamp], default=())
        if any(part.op in ("noise", "average") for part in parts):
            # The law of the noise may read all that is given, so the result is as late as can be.
            node.stamp = (*stamp[:-1], stamp[-1] - 1, sys.maxsize)
        return node


class FreeTracer(FormulaTracer):
    graph: FreeGraph

    def __init__(self, statement: Statement, effort: Effort, gradient_limit: int) -> None:
        super().__init__(statement, FreeGraph(effort))
        self.gradient_limit = gradient_limit
        self.gradients: dict[Value, None] = {}
        # The oracles' variances whose form does not show that they are at least 0.
        self.variances: dict[Value, None] = {}
        # The minimisers, subgradients and resolvents. Each must exist, even if it cancels.
        self.solved: dict[Value, None] = {}
        # The gradients that the hypothesis being read asserts to exist, and the free functions that so have one.
        self.asserted: Sequence[Expr] = ()
        self.differentiable: dict[tuple[str, Indices], None] = {}
        self._bound = self._nested = 0
        # Beside a scalar oracle, reals are multiplied as the vectors of a line are.
        laws = [law for law in statement.parts() if law.op in LAWS and LAWS[law.op].has_error]
        is_scalar = any(law.kind is Kind.NUMBER for law in laws)
        self._real = "scalar" if is_scalar else "real"
        self._handlers.update(
            {
                **dict.fromkeys(("vector", "collect", "interpolant"), _refuse_entries),
                **{name: _refuse_entries for name, noun in FUNCTIONS.items() if noun.needs_entries},
                "component": self._shuffled_index,
                "ref": self._whole_reference,
                "grad": self._gradient,
            }
        )

    @property
    def dimension(self) -> int:
        return 1

    def unfixed(self, name: str, indices: Indices, arguments: Any) -> Any:
        sort = self.statement.symbols[name].sort
        if sort == "integer":
            raise Unsupported(f"the integer `{name}` is not fixed")
        node = self.graph.input((self._real if sort == "real" else sort, name, indices))
        if sort == "function":
            return self.graph.free("value", (node, *arguments[0]))
        if sort == "operator":
            return (self.graph.free("image", (node, *arguments[0])),)
        return node if sort == "real" else (node,)

    def evaluate(
        self, rule: Rule, variables: Mapping[str, int], name: str, indices: Indices, arguments: Any
    ) -> Any:
        has_error = rule.is_draw and any(LAWS[law.op].has_error for law in branches(rule.body))
        if has_error and name not in self.statement.noise:
            draw = Draw(name, indices, self.statement.timeline.stamp(rule, variables), "choice", 0)
            return self._oracle(rule, draw, {key: mpq(value) for key, value in variables.items()})
        if name in self.statement.symbols and rule.body.op == "vector":
            # What holds for every vector holds for this one.
            entries = [self.trace(arg, {k: mpq(v) for k, v in variables.items()}) for arg in rule.body.args]
            if any(type(e) is Node and (e.flags or e.stamp) for e in entries):
                _refuse_entries(rule.body, {})
            if len(entries) != self.lookup("d", ()):
                _refuse_entries(rule.body, {})
            return self.unfixed(name, indices, arguments) if any(entries) else (ZERO,)
        return super().evaluate(rule, variables, name, indices, arguments)

    def _oracle(self, rule: Rule, draw: Draw, scope: Scope) -> Any:
        law = rule.body
        if law.op == "if":
            (test,) = self._earlier(draw, self.trace(law.args[0], scope))
            then, otherwise = [replace(rule, body=branch) for branch in law.args[1:]]
            return self.select(
                test,
                lambda: self._oracle(then, draw, scope),
                lambda: self._oracle(otherwise, draw, scope),
                law,
            )
        noun, graph, is_vector = LAWS[law.op], self.graph, law.kind is Kind.VECTOR
        if not noun.has_error:
            return laws.draw(self, rule, draw.indices, draw.stamp, scope)
        mean, variance = self._earlier(
            draw, *scalars(self.trace(law.args[0], scope)), self.trace(law.args[1], scope)
        )
        if noun.is_normal:  # it is one of the oracles with its variance
            variance = graph.mul(graph.pow(variance, mpq(2)), self.lookup("d", ()) if is_vector else ONE)
        if variance != ZERO:
            if graph.compare("ge", variance, ZERO) != ONE and not noun.is_normal:
                self.variances[variance] = None
            source = graph.input(("noise" if is_vector else "scalar noise", draw.name, (noun.is_biased,)))
            noise = graph.free("noise", (source, variance), draw)
            noise.stamp = draw.stamp
            mean = graph.add(mean, noise)
        return (mean,) if is_vector else mean

    def _earlier(self, draw: Draw, *values: Value) -> tuple[Value, ...]:
        if any(type(value) is Node and value.stamp >= draw.stamp for value in values):
            raise Unsupported(f"the law of `{draw.label}` reads a step that is not earlier")
        return values

    def gradient(self, name: str, indices: Indices, point: Vector, place: Place | None) -> Vector:
        node = self.graph.free("gradient", (self._formula(name, indices, place), *point))
        self.gradients[node] = None
        if len(self.gradients) > self.gradient_limit:
            raise TooMuchWork(f"the run takes more than {self.gradient_limit} gradients")
        return (node,)

    def _gradient(self, tree: Expr, scope: Scope) -> Any:
        gradient = self._reference(tree, scope)
        if any(tree is own for own in self.asserted) and getattr(node := gradient[0], "op", "") == "gradient":
            formula = node.args[0]
            if formula.op == "value" and formula.args[1] is self.graph.input(ARGUMENT):
                self.differentiable[formula.args[0].data[1:]] = None
        return gradient

    def _solved(self, op: str, args: tuple[Value, ...], data: Hashable) -> Node:
        self.solved[node := self.graph.free(op, args, data)] = None
        if len(self.solved) > self.gradient_limit:
            raise TooMuchWork(f"the run takes more than {self.gradient_limit} minimisers and subgradients")
        return node

    def subgradient(self, name: str, indices: Indices, point: Vector, place: Place | None) -> Vector:
        if is_random(formula := self._formula(name, indices, place)):
            # Each path would have a choice of its own.
            raise Unsupported(f"a subgradient is taken of `{name}`, which is random")
        return (self._solved("subgradient", (formula, *point), (name, indices)),)

    def resolvent(
        self, name: str, indices: Indices, gamma: Value, point: Vector, place: Place | None
    ) -> Vector:
        argument = self.graph.input(ARGUMENT)
        (formula,) = self.lookup(name, indices, ((argument,),), place)
        if is_random(formula):
            raise Unsupported(f"the operator `{name}` is random")
        return (self._solved("resolvent", (formula, argument, gamma, *point), (name, indices)),)

    def _argmin(self, tree: Expr, scope: Scope, noun: Hashable = None) -> Any:
        (body, domain), is_vector = tree.args, tree.kind is Kind.VECTOR
        self._nested += 1
        try:
            y = self.graph.input(("argument" if is_vector else "length", "", (self._nested,)))
            formula = self.trace(body, {**scope, tree.name: (y,) if is_vector else y})
        finally:
            self._nested -= 1
        (region,) = (ZERO,) if domain.op in SPACES else self.trace(domain, scope)
        node = self._solved("argmin", (formula, y, region), noun)
        return (node,) if is_vector else node

    def _set(self, tree: Expr, scope: Scope) -> NoReturn:
        raise Unsupported("a set is fixed")

    def _contains(self, region: Vector, point: Vector) -> Value:
        return self.graph.free("inside", (*region, *point))

    def _meaning(self, tree: Expr, scope: Scope) -> Any:
        noun, (*args, meaning) = NOUNS[tree.name], tree.args
        if meaning.op == "argmin":
            # Other arguments may get another choice, even where the objective is the same.
            written = [self.trace(arg, scope) for arg in args if arg.kind is Kind.NUMBER]
            return self._argmin(meaning, scope, (noun.name, *written))
        if meaning.kind is not Kind.TRUTH:
            return self.trace(meaning, scope)
        subject = next((arg for arg in args if arg.kind is Kind.FUNCTION), args[0])
        name = subject.name, self._constant_indices(subject, scope) if subject.op == "ref" else ()
        values = [
            x
            for arg in args
            if arg.kind not in (Kind.FUNCTION, Kind.MATRIX)
            for x in scalars(self.trace(arg, scope))
        ]
        formula = self._formula(*name, tree.place) if noun.name in MINIMISERS else ZERO
        whole = self.trace(meaning, scope)
        return (
            self.graph.free("noun", (whole, formula, *values), (noun.name, name))
            if has_flag(whole, FREE)
            else whole
        )

    def _formula(self, name: str, indices: Indices, place: Place | None) -> Value:
        formula = self.lookup(name, indices, ((self.graph.input(ARGUMENT),),), place)
        if not has_flag(formula, FREE):
            raise Unsupported(f"the function `{name}` is fixed")
        return formula

    def dot(self, u: Vector, v: Vector, place: Place | None) -> Value:
        if u == (ZERO,) or v == (ZERO,):
            return self.graph.linear([(ZERO, u[0]), (ZERO, v[0])])
        return self.graph.free("dot", (*u, *v), None, Sign.NONNEGATIVE if u == v else Sign.UNKNOWN)

    def _expect(self, tree: Expr, scope: Scope) -> Any:
        if any(is_random(entry) for name in free_variables(tree) for entry in scalars(scope[name])):
            raise Unsupported("a function that takes an expectation is given a random argument")
        value = self.trace(tree.args[0], scope)
        stamp = self._stamp(tree, scope)
        return entrywise(lambda entry: self.graph.average(entry, stamp), (value,), tree.place)

    def _quantify(self, tree: Expr, scope: Scope) -> Value:
        inner, points, sets = dict(scope), [], []
        while tree.op == "all" and tree.args[1].op == "vectors":
            body, domain = as_written(tree)
            sets.append(self.trace(domain, inner)[0] if domain.kind is Kind.REGION else None)
            points.append(self._variable("bound", tree.name))
            inner[tree.name], tree = (points[-1],), body
        if not points:  # it is left out, so it need only be defined
            domain = tree.args[1]
            size = len(self.trace(domain.args[0], scope).items) if domain.args else 1
            is_vector = "vector" in (domain.op[:-1], domain.name)
            members = tuple(
                [self._variable("bound" if is_vector else "real", tree.name) for _ in range(size)]
            )
            inner[tree.name] = (mpq(size), *members) if domain.args else members if is_vector else members[0]
            tree = tree.args[0]
        if not points or tree.op not in COMPARISONS or tree.args[0].kind is not Kind.NUMBER:
            return self.graph.free("every", (self.trace(tree, inner), ONE, *points), (None, ()))
        sides = [self.trace(side, inner) for side in tree.args]
        return self.graph.free("every", (*sides, *points), (tree.op, tuple(sets)))

    def _variable(self, sort: str, name: str) -> Node:
        self._bound += 1
        return self.graph.input((sort, name + "#" * (sort != "bound"), (self._bound,)))

    def _property(self, tree: Expr, scope: Scope) -> Value:
        ref = next(arg for arg in tree.args if arg.kind is Kind.FUNCTION)
        indices = self._constant_indices(ref, scope)
        parameters = [x for arg in tree.args if arg is not ref for x in scalars(self.trace(arg, scope))]
        return self.graph.free(
            "property", (self._formula(ref.name, indices, ref.place), *parameters), tree.op
        )

    def _is_listed(self, tree: Expr) -> bool:
        rules = self.statement.rules.get(tree.name, ()) if tree.op == "ref" else ()
        return bool(rules) and all(isinstance(LAWS.get(rule.body.op), Arrangement) for rule in rules)

    def _whole_reference(self, tree: Expr, scope: Scope) -> Any:
        value = self._reference(tree, scope)
        # A permutation is a tuple too, but not a point.
        if tree.name in self.statement.draws:
            rules = self.statement.rules[tree.name]
            if any(
                LAWS[law.op].needs_entries for rule in rules if rule.is_draw for law in branches(rule.body)
            ):
                _refuse_entries(tree, scope)
        return value

    def _shuffled_index(self, tree: Expr, scope: Scope) -> Value:
        if not self._is_listed(tree.args[0]):
            _refuse_entries(tree, scope)
        listed = replace(tree, args=(Expr("var", name="", kind=Kind.VECTOR), tree.args[1]))
        return self._component(listed, {**scope, "": self._reference(tree.args[0], scope)})


def _refuse_entries(tree: Expr, scope: Scope) -> NoReturn:
    raise Unsupported("the statement works with the entries of a vector")
