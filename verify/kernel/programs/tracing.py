"""Tracing a statement whose functions, vectors and noise are free.

A vector is a tuple of one node, which stands for all of it. These ops join those of `verify.graph.node`:

| op | args | data | value |
| --- | --- | --- | --- |
| input | | (sort, name, indices) | a free real, vector or function; `ARGUMENT` is any function's argument |
| value | a free function, a point | | its value there |
| gradient | a formula in `ARGUMENT`, a point | | its gradient there |
| dot | two vectors | | their inner product |
| noise | an input, a variance | a `Draw` | the error of an oracle |
| average | x | a stamp | the expectation of x, given all before the stamp |
| property | a formula in `ARGUMENT`, a parameter | one of `PROPERTIES` | whether it holds |
| every | two sides, vector inputs | a comparison | whether it holds at all values of the inputs |
"""

import sys
from collections.abc import Hashable, Mapping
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
from verify.language.tree import COMPARISONS, Expr, Kind, branches, free_variables
from verify.vocabulary import FUNCTIONS, LAWS, ORACLES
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

    def mul(self, x: Value, y: Value) -> Value:
        if has_flag(x, FREE) and has_flag(y, FREE) and x is not y:
            raise Unsupported("two values that are not fixed are multiplied")
        return super().mul(x, y)


class FreeTracer(FormulaTracer):
    graph: FreeGraph

    def __init__(self, statement: Statement, effort: Effort, gradient_limit: int) -> None:
        super().__init__(statement, FreeGraph(effort))
        self.gradient_limit = gradient_limit
        self.gradients: dict[Value, None] = {}
        # The oracles' variances whose form does not show that they are at least 0.
        self.variances: dict[Value, None] = {}
        self._bound = 0
        self._handlers.update(
            {
                **dict.fromkeys(("vector", "collect", "interpolant"), _refuse_entries),
                **{name: _refuse_entries for name, noun in FUNCTIONS.items() if noun.needs_entries},
                "component": self._shuffled_index,
                "ref": self._whole_reference,
            }
        )

    @property
    def dimension(self) -> int:
        return 1

    def unfixed(self, name: str, indices: Indices, arguments: Any) -> Any:
        sort = self.statement.symbols[name].sort
        if sort == "integer":
            raise Unsupported(f"the integer `{name}` is not fixed")
        node = self.graph.input((sort, name, indices))
        if sort == "function":
            return self.graph.free("value", (node, *arguments[0]))
        return (node,) if sort == "vector" else node

    def evaluate(
        self, rule: Rule, variables: Mapping[str, int], name: str, indices: Indices, arguments: Any
    ) -> Any:
        if rule.is_oracle and name not in self.statement.noise:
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
        if law.kind is not Kind.VECTOR:
            raise Unsupported(f"the oracle `{draw.name}` gives a number, not a vector")
        if law.op not in ORACLES:
            return laws.draw(self, rule, draw.indices, draw.stamp, scope)
        mean, variance = self._earlier(draw, *self.trace(law.args[0], scope), self.trace(law.args[1], scope))
        if variance == ZERO:
            return (mean,)
        if self.graph.compare("ge", variance, ZERO) != ONE:
            self.variances[variance] = None
        noise = self.graph.free("noise", (self.graph.input(("noise", draw.name, ())), variance), draw)
        noise.stamp = draw.stamp
        return (self.graph.add(mean, noise),)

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
        inner, points = dict(scope), []
        while tree.op == "all" and tree.args[1].op == "vectors":
            self._bound += 1
            points.append(self.graph.input(("bound", tree.name, (self._bound,))))
            inner[tree.name], tree = (points[-1],), tree.args[0]
        if not points:
            raise Unsupported(f"the quantifier at {tree.place} is not an `all` over vectors")
        if tree.op not in COMPARISONS or tree.args[0].kind is not Kind.NUMBER:
            return self.graph.free("every", (self.trace(tree, inner), ONE, *points))
        return self.graph.free("every", (*[self.trace(side, inner) for side in tree.args], *points), tree.op)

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
