"""Lowering formulas of a statement to a scalar graph, without the calculus.

Only what a formula reads is traced, so the graph holds just the draws that matter. Subclasses say what a
gradient, a property, a quantifier or an expectation becomes.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any

from gmpy2 import mpq

from verify import limits
from verify.engines import laws, reductions
from verify.engines.degrees import Degrees
from verify.engines.entries import Entries, Indices, Scope
from verify.engines.values import Members, Picked, Undefined, Vector, entrywise, scalars, shaped, within
from verify.errors import Place, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, ZERO, Fault, Node, Value, has_flag
from verify.graph.rewrite import support
from verify.language.rules import Rule, Slot
from verify.language.statement import Statement
from verify.language.tree import CHOICES, COMPARISONS, REDUCTIONS, SPACES, Expr, Kind
from verify.vocabulary import CLASSES, FUNCTIONS, SETS


class FormulaTracer(Entries):
    def __init__(self, statement: Statement, graph: Graph) -> None:
        super().__init__(statement, graph)
        # The oracles whose noise is proved admissible in every state, while the listed indices are below a limit.
        self.admitted: dict[tuple[str, tuple[Slot, ...]], dict[str, int]] = {}
        # The other entries of oracles that were drawn, with their rules' variables.
        self.unadmitted: list[tuple[Rule, Scope]] = []
        self._handlers: dict[str, Callable[[Expr, Scope], Any]] = {
            **dict.fromkeys(FUNCTIONS, self._builtin),
            **dict.fromkeys(COMPARISONS, self._compare),
            **dict.fromkeys(REDUCTIONS, self.reduce),
            **dict.fromkeys(CLASSES, self._property),
            **dict.fromkeys(SETS, self._set),
            **dict.fromkeys(("and", "chain", "or", "not", "implies"), self._logic),
            **dict.fromkeys(("add", "neg", "mul", "div", "pow"), self._arithmetic),
            **dict.fromkeys(("ref", "call", "grad"), self._reference),
            "number": lambda tree, scope: graph.rational(mpq(tree.value)),
            "var": lambda tree, scope: scope[tree.name],
            "input": lambda tree, scope: graph.input(tree.name),
            "inf": lambda tree, scope: graph.inf(1, tree.place),
            "zero": lambda tree, scope: (ZERO,) * self.dimension,
            "vector": lambda tree, scope: self.vector([self.trace(arg, scope) for arg in tree.args]),
            "if": self._if,
            "component": self._component,
            "range": self._range,
            "member": self._member,
            "expect": self._expect,
            "defined": self._meaning,
            "item": self._item,
        }

    def trace(self, tree: Expr, scope: Scope) -> Any:
        if tree.op not in self._handlers:
            raise Unsupported("a rate says nothing about one instance")
        return self._handlers[tree.op](tree, scope)

    @abstractmethod
    def gradient(self, name: str, indices: Indices, point: Vector, place: Place | None) -> Vector: ...

    @abstractmethod
    def _property(self, tree: Expr, scope: Scope) -> Value: ...

    @abstractmethod
    def _quantify(self, tree: Expr, scope: Scope) -> Value:
        """A quantifier over one of `SPACES`."""

    @abstractmethod
    def _argmin(self, tree: Expr, scope: Scope) -> Any: ...

    @abstractmethod
    def _set(self, tree: Expr, scope: Scope) -> Any: ...

    @abstractmethod
    def _contains(self, region: Any, point: Vector) -> Value: ...

    def _meaning(self, tree: Expr, scope: Scope) -> Any:
        return self.trace(tree.args[-1], scope)

    @cached_property
    def degrees(self) -> Degrees:
        return Degrees(self.statement)

    @property
    def choice(self) -> int:
        """Which end of the order is chosen where several points qualify. 0 is any."""
        return CHOICES.get(self.statement.choice, 0)

    @abstractmethod
    def _expect(self, tree: Expr, scope: Scope) -> Any: ...

    def counterexample(self, quantifier: Expr, scope: Scope, wanted: bool) -> tuple[Expr, Scope] | None:
        """The body of a quantifier over all reals or vectors, and a scope in which it is not as wanted."""
        return None

    def guarded(self, trace: Callable[[], Any], kind: Kind = Kind.NUMBER) -> Any:
        """The result of `trace`, or a fault in its place, for a branch that may not be taken."""
        try:
            return trace()
        except Undefined as error:
            return self.faulty(error.fault, kind)

    def faulty(self, fault: Fault, kind: Kind) -> Any:
        node = self.graph.fault(fault)
        if kind is Kind.SET:
            return Members({}, node)
        if kind is Kind.REGION:
            return Picked(node, ())
        return self._carrying((node,) * self.dimension, node) if kind is Kind.VECTOR else node

    def _carrying(self, vector: Any, scalar: Value) -> Any:
        """`vector`, whose entries are to be undefined wherever `scalar` is."""
        if vector == () and has_flag(scalar, PARTIAL):
            raise Unsupported("a vector with no entries may be undefined on some paths")
        return vector

    def evaluate(
        self, rule: Rule, variables: Mapping[str, int], name: str, indices: Indices, arguments: Any
    ) -> Any:
        scope = {variable: mpq(value) for variable, value in variables.items()}
        scope.update(zip([parameter.name for parameter in rule.parameters], arguments, strict=True))
        if rule.is_draw:
            value = laws.draw(self, rule, indices, self.statement.timeline.stamp(rule, variables), scope)
        else:
            value = self.called(self.trace(rule.body, scope), arguments)
        symbol = self.statement.symbols.get(name)
        if symbol and symbol.sort in ("vector", "operator"):
            self.point(value, rule.place)
        if not symbol or symbol.sort != "integer":
            return value
        graph, what = self.graph, f"a value of the integer `{name}`"
        if type(value) is Node and (value.stamp or value.flags):
            fault = graph.fault(Fault(f"{what} that is not a whole number", rule.place))
            return graph.select(graph.compare("eq", value, graph.apply("floor", value)), value, fault)
        return mpq(self.whole(value, rule.place, what))

    def called(self, value: Any, arguments: tuple[Any, ...]) -> Any:
        """`value`, but undefined wherever an argument is, even one that the body ignores."""
        if not arguments or type(value) not in (tuple, Node, mpq):
            return value
        return shaped(self.graph.needing(scalars(value), chain(*map(scalars, arguments))), value)

    def point(self, vector: Vector, place: Place | None) -> Vector:
        if len(vector) != self.dimension:
            raise Undefined(Fault(f"a vector of length {len(vector)} in dimension {self.dimension}", place))
        return vector

    def dot(self, u: Vector, v: Vector, place: Place | None) -> Value:
        return self.graph.sum(entrywise(self.graph.mul, (u, v), place))

    def _stamp(self, expectation: Expr, scope: Scope) -> tuple[int, ...]:
        """The draws before it are given."""
        steps = [self.whole(self.trace(step, scope), step.place, "a step") for step in expectation.args[1:]]
        pairs = zip(self.statement.timeline.positions(expectation), steps, strict=True)
        return tuple(part for pair in pairs for part in pair)

    def cases(self, index: Value, case: Callable[[int], Any], kind: Kind, place: Place | None) -> Any:
        """`case(index)`, for an index that may be random."""
        if type(index) is not Node or not (index.stamp or index.flags):
            return case(self.whole(index, place))
        graph, values = self.graph, self.possible(index, place)
        results = [self.guarded(lambda v=value: case(self.whole(v, place)), kind) for value in values]  # type: ignore[misc]
        if values != list(range(len(values))):
            index = graph.linear(
                [(mpq(n), graph.compare("eq", index, value)) for n, value in enumerate(values)]
            )
        return self.pick(index, results, place)

    def possible(self, index: Value, place: Place | None) -> list[mpq]:
        values = support(self.graph, index)
        if not values:
            raise Unsupported(f"the index or limit at {place} takes values that cannot be listed")
        return sorted(values)

    def pick(self, index: Value, options: Sequence[Any], place: Place | None) -> Any:
        if type(options[0]) not in (tuple, Node, mpq, Members):
            return Picked(index, tuple(options))
        if type(options[0]) is tuple:
            # An undefined vector has no length of its own.
            length = len(next((option for option in options if not _is_faulty(option)), options[0]))
            options = [option[:1] * length if _is_faulty(option) else option for option in options]
        if not isinstance(options[0], Members):
            picked = entrywise(lambda *entries: self.graph.pick(index, entries), options, place)
            return self._carrying(picked, index)
        items = sorted({item for option in options for item in option.items})
        inside = {
            item: self.graph.pick(index, [option.items.get(item, ZERO) for option in options])
            for item in items
        }
        return Members(inside, self.graph.pick(index, [option.size for option in options]))

    def over(self, region: Any, answer: Callable[[Any], Any], kind: Kind, place: Place | None) -> Any:
        """The answer for a convex set that may be random."""
        if not isinstance(region, Picked):
            return answer(region)
        options = [self.guarded(partial(self.over, own, answer, kind, place), kind) for own in region.options]
        return self.pick(region.index, options, place) if options else self.faulty(region.index.data, kind)

    def at_indices(self, ref: Expr, scope: Scope, answer: Callable[[Indices], Any], kind: Kind) -> Any:
        """The answer at the indices of a name, which may be random."""
        values = [self.trace(index, scope) for index in ref.args]

        def at(indices: Indices) -> Any:
            for value in values[len(indices) :]:
                if type(value) is Node or value.denominator != 1:
                    return self.cases(value, lambda n, known=indices: at((*known, n)), kind, ref.place)  # type: ignore[misc]
                indices = (*indices, int(value))
            return answer(indices)

        return at(())

    def select(
        self, condition: Value, then: Callable[[], Any], otherwise: Callable[[], Any], tree: Expr
    ) -> Any:
        """A branch. One that is certainly not taken is not traced."""
        if type(self.defined(condition)) is not Node:
            return then() if condition else otherwise()
        return self.pick(
            condition, [self.guarded(otherwise, tree.kind), self.guarded(then, tree.kind)], tree.place
        )

    def _constant_indices(self, ref: Expr, scope: Scope) -> Indices:
        return tuple([self.whole(self.trace(index, scope), index.place) for index in ref.args])

    def _reference(self, tree: Expr, scope: Scope) -> Any:
        ref = tree if tree.op == "ref" else tree.args[0]
        arguments = () if tree is ref else tuple([self.trace(argument, scope) for argument in tree.args[1:]])
        if tree.op == "call" and ref.name in self.statement.symbols:
            self.point(arguments[0], tree.place)

        def at(indices: Indices) -> Any:
            if tree.op == "grad":
                return self.gradient(ref.name, indices, arguments[0], tree.place)
            return self.lookup(ref.name, indices, arguments, ref.place)

        return self.at_indices(ref, scope, at, tree.kind) if ref.args else at(())

    def _item(self, tree: Expr, scope: Scope) -> Any:
        """A family is its size, and then all the entries of its members."""
        size, *entries = scope[tree.args[0].name]
        width = len(entries) // max(int(size), 1)

        def at(position: int) -> Any:
            if not 0 <= position < size:
                raise Undefined(Fault(f"member {position} of a family of {size}", tree.place))
            return (
                tuple(entries[position * width :][:width]) if tree.kind is Kind.VECTOR else entries[position]
            )

        return self.cases(self.trace(tree.args[1], scope), at, tree.kind, tree.place)

    def _component(self, tree: Expr, scope: Scope) -> Value:
        vector = self.trace(tree.args[0], scope)

        def at(position: int) -> Value:
            if not 0 <= position < len(vector):
                raise Undefined(Fault(f"entry {position} of a vector of length {len(vector)}", tree.place))
            return vector[position]

        return self.cases(self.trace(tree.args[1], scope), at, Kind.NUMBER, tree.place)

    def _arithmetic(self, tree: Expr, scope: Scope) -> Any:
        graph, op = self.graph, tree.op
        args = [self.trace(arg, scope) for arg in tree.args]
        if op == "add":
            return entrywise(lambda *terms: graph.sum(terms), args, tree.place)
        if op == "neg":
            return entrywise(graph.neg, args, tree.place)
        x, y = args
        if op == "pow":
            return self.defined(graph.pow(x, y, tree.place))
        if op == "div":
            if tree.kind is not Kind.VECTOR:
                return self.defined(graph.div(x, y, tree.place))
            y = self.defined(graph.div(ONE, y, tree.place))
        if type(y) is tuple:
            x, y = y, x
        return self.scaled_by(y, x)

    def scaled_by(self, factor: Value, value: Any) -> Any:
        return entrywise(lambda entry: self.graph.mul(entry, factor), (self._carrying(value, factor),), None)

    def vector(self, entries: Sequence[Value]) -> Vector:
        """Each entry is undefined wherever another is, so that reading one entry loses nothing."""
        return self.graph.needing(entries, entries) if len(entries) > 1 else tuple(entries)

    def _builtin(self, tree: Expr, scope: Scope) -> Any:
        noun, (first, *_) = FUNCTIONS[tree.op], tree.args
        args = [self.trace(arg, scope) for arg in tree.args[first.kind is Kind.FUNCTION :]]
        tracer: Any = self
        if first.kind is not Kind.FUNCTION:
            return noun.trace(tracer, tree, args)
        return self.at_indices(
            first, scope, lambda n: noun.trace(tracer, tree, [(first.name, n), *args]), tree.kind
        )

    def _compare(self, tree: Expr, scope: Scope) -> Value:
        x, y = [self.trace(arg, scope) for arg in tree.args]
        if type(x) is not tuple:
            return self.graph.compare(tree.op, x, y)
        gaps = entrywise(self.graph.sub, (x, y), tree.place)
        return self.graph.compare(tree.op, self.dot(gaps, gaps, tree.place), ZERO)

    def _logic(self, tree: Expr, scope: Scope) -> Value:
        first = self.trace(tree.args[0], scope)
        if tree.op == "not":
            return self.graph.negation(first)
        if tree.op == "implies":
            return self.select(first, lambda: self.trace(tree.args[1], scope), lambda: ONE, tree)
        rest = [partial(self.trace, arg, scope) for arg in tree.args[1:]]
        return self.connect(tree.op == "or", first, rest, tree)

    def connect(self, is_or: bool, result: Value, parts: Iterable[Callable[[], Value]], tree: Expr) -> Value:
        for part in parts:
            then, otherwise = (lambda: ONE, part) if is_or else (part, lambda: ZERO)
            result = self.select(result, then, otherwise, tree)
        return result

    def _if(self, tree: Expr, scope: Scope) -> Any:
        test, then, otherwise = tree.args
        condition = self.trace(test, scope)
        if type(condition) is not Node:
            return self.trace(then if condition else otherwise, scope)
        return self.select(
            condition, lambda: self.trace(then, scope), lambda: self.trace(otherwise, scope), tree
        )

    def _range(self, tree: Expr, scope: Scope) -> Members:
        def span(low: int, high: int) -> Members:
            within(high + 1 - low, limits.RANGE, f"the length of the range at {tree.place}")
            self.graph.effort.spend(max(high - low, 0))
            return Members(dict.fromkeys(range(low, high + 1), ONE), mpq(max(high + 1 - low, 0)))

        low, high = [self.trace(arg, scope) for arg in tree.args]
        return self.cases(
            low, lambda a: self.cases(high, lambda b: span(a, b), Kind.SET, tree.place), Kind.SET, tree.place
        )

    def _member(self, tree: Expr, scope: Scope) -> Value:
        item, members = [self.trace(arg, scope) for arg in tree.args]
        if tree.args[1].kind is Kind.REGION:
            return self.over(
                members, partial(self._contains, point=self.point(item, tree.place)), Kind.TRUTH, tree.place
            )
        inside = self.cases(item, lambda n: members.items.get(n, ZERO), Kind.TRUTH, tree.place)
        return self.graph.given(members.size, inside)

    def reduce(self, tree: Expr, scope: Scope) -> Any:
        if tree.op == "argmin":
            return self._argmin(tree, scope)
        if tree.args[1].op in SPACES:
            return self._quantify(tree, scope)
        return reductions.reduced(self, tree, scope)


def _is_faulty(vector: Vector) -> bool:
    return bool(vector) and type(vector[0]) is Node and vector[0].op == "fault"
