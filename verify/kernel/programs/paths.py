"""The value of a traced node on one path of the discrete draws: a constant, or a form."""

from collections.abc import Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gmpy2 import mpq

from verify.algebra.sparse import combine
from verify.errors import Unsupported
from verify.graph.node import FREE, ONE, ZERO, Node, Value, dependencies, is_closed
from verify.kernel.programs.constants import Constants
from verify.kernel.programs.forms import (
    ARGUMENT,
    CONSTANT,
    Basis,
    Form,
    Named,
    Noise,
    Objective,
    Query,
    Stamp,
)


class Scenario(NamedTuple):
    """Outcomes of discrete draws. Noise from `cut` on is averaged over; earlier noise has some one value."""

    outcomes: Mapping[Node, tuple[int, ...]]
    cut: Stamp | None = None


class Paths:
    def __init__(self, space: Basis, constants: Constants, roots: Sequence[Value]) -> None:
        self.space = space
        self.constants = constants
        self.graph = constants.graph
        self._known: dict[Hashable, Any] = {}
        self._bound: Mapping[Value, Form] = {}
        # The discrete draws that each node depends on, in the order in which they happen.
        self._draws: dict[Value, tuple[Node, ...]] = {}
        self.noisy: set[Node] = set()
        nodes = dependencies(roots)
        draws = sorted((node for node in nodes if node.op == "draw"), key=lambda node: node.stamp)
        self._order = {draw: position for position, draw in enumerate(draws)}
        for node in nodes:
            read = {draw for arg in node.args for draw in self._draws.get(arg, ())}
            if node.op == "draw":
                read.add(node)
            elif node.op == "noise":  # its law may depend on every earlier draw
                read.update(draw for draw in draws if draw.stamp < node.stamp)
            elif node.op == "average":
                read = {draw for draw in read if draw.stamp < node.data}
            self.graph.effort.spend(len(read) // 4)
            self._draws[node] = tuple(sorted(read, key=self._order.__getitem__))
            if node.op == "noise" or not self.noisy.isdisjoint(node.args):
                self.noisy.add(node)

    def branches(
        self, values: Iterable[Value], start: Scenario, stamp: Stamp = ()
    ) -> list[tuple[Value, Scenario]]:
        """The possible outcomes of the draws from `stamp` on that `values` read, with their probabilities."""
        read = {draw for value in values for draw in self._draws.get(value, ()) if draw.stamp >= stamp}
        found = [(ONE, start)]
        for draw in sorted(read, key=self._order.__getitem__):
            self.graph.effort.spend(8 * len(found) * draw.data.outcome_count, "the tree of draws")
            found = [
                (self.graph.mul(weight, chance), Scenario({**path.outcomes, draw: outcome}, path.cut))
                for weight, path in found
                for outcome, chance in self._law(draw, path)
            ]
        return found

    def _law(self, draw: Node, path: Scenario) -> Iterator[tuple[tuple[int, ...], Value]]:
        for position, outcome in enumerate(draw.data.outcomes()):
            chance = (
                self.constant(draw.args[position], path) if draw.args else mpq(1, draw.data.outcome_count)
            )
            if self.constants.sign(self.constants.coefficient(chance)):
                yield outcome, chance

    def grant(self, condition: Value, path: Scenario) -> None:
        """From now on `condition` counts as true, where it guards a later part of an `and`."""
        if type(condition) is Node:
            self._known[self._key(condition, path)] = ONE

    def form(self, value: Value, path: Scenario) -> Form:
        return self._as_form(self.evaluate(value, path))

    def form_at(self, value: Value, path: Scenario, points: Mapping[Value, Form]) -> Form:
        """`form`, with these points for the variables of a quantifier."""
        known, self._known, self._bound = self._known, {}, points
        try:
            return self.form(value, path)
        finally:
            self._known, self._bound = known, {}

    def constant(self, value: Value, path: Scenario) -> Value:
        return _constant(self.evaluate(value, path))

    def evaluate(self, value: Value, path: Scenario) -> Any:
        """Each step is a generator that asks for its arguments, since runs are deeper than Python's stack."""
        stack: list[tuple[Hashable, Generator[tuple[Value, Scenario], Any, Any]]] = []
        while True:
            if type(value) is not Node or is_closed(value):
                result = value
            elif (result := self._known.get(key := self._key(value, path))) is None:
                self.graph.effort.spend(4 + len(value.args), "the tree of draws")
                stack.append((key, self._step(value, path)))
            while stack:
                try:
                    value, path = stack[-1][1].send(result)
                    break
                except StopIteration as finished:
                    result = self._known[stack.pop()[0]] = finished.value
            else:
                return result

    def _key(self, node: Node, path: Scenario) -> Hashable:
        outcomes = [path.outcomes[draw] for draw in self._draws.get(node, ())]
        return node, path.cut if node in self.noisy else None, *outcomes

    def _step(self, node: Node, path: Scenario) -> Generator[tuple[Value, Scenario], Any, Any]:
        if node.op == "input":
            return self._bound[node] if node in self._bound else self._input(*node.data)
        if node.op in ("entry", "member"):
            outcome = path.outcomes[node.args[0]]
            return mpq(outcome[node.data] if node.op == "entry" else int(node.data in outcome))
        if node.op == "pick":
            index = _constant((yield node.args[0], path))
            if type(index) is Node:
                raise Unsupported("a condition is undefined or too close to call")
            return (yield node.args[1 + int(index)], path)
        if node.op == "average":
            inner = path._replace(cut=node.data if path.cut is None else min(path.cut, node.data))
            terms = []
            for weight, branch in self.branches(node.args, inner, node.data):
                terms.append((weight, (yield node.args[0], branch)))
            return self._average(terms, node)
        args = []
        for arg in node.args:
            args.append((yield arg, path))
        return self._apply(node, args, path)

    def _input(self, sort: str, name: str, indices: tuple[int, ...]) -> Form:
        if sort == "argument":
            return {ARGUMENT: ONE}
        if sort == "real":
            return self.space.variable(Named(sort, (name, indices)))
        return {self.space.atom(Named(sort, (name, indices))): ONE} if sort in ("vector", "bound") else {}

    def _apply(self, node: Node, args: list[Any], path: Scenario) -> Any:
        space = self.space
        if not any(isinstance(arg, dict) for arg in args) and node.op not in ("dot", "gradient", "property"):
            return self.graph.rebuild(node, args)
        forms = [self._as_form(arg) for arg in args]
        match node.op:
            case "linear":
                return combine([(node.data[0], {CONSTANT: ONE}), *zip(node.data[1], forms, strict=True)])
            case "mul" if not all(isinstance(arg, dict) for arg in args):
                scale, form = forms[:: -1 if isinstance(args[0], dict) else 1]
                return combine([(scale.get(CONSTANT, ZERO), form)])
            case "dot":
                return space.dot(*forms)
            case "value":
                return space.variable(Query(_label(node.args[0])[1:], space.number(forms[1])))
            case "gradient":
                return Objective(space, forms[0]).gradient(forms[1])
            case "noise":
                return self._noise(node, forms[1], path)
            case "pow" if node.data == 2 and _label(node.args[0])[:1] == ("real",):
                return space.variable(Named("square", _label(node.args[0])[1:]))
        raise Unsupported("the statement is not linear in function values and inner products")

    def _noise(self, node: Node, variance: Form, path: Scenario) -> Form:
        if variance.keys() <= {CONSTANT} and (side := self.constants.sign(variance.get(CONSTANT, ZERO))) <= 0:
            if side:
                raise Unsupported(f"the variance of `{node.data.label}` is negative")
            return {}
        entry = node.data.name, node.data.indices
        history = frozenset((draw, path.outcomes[draw]) for draw in self._draws[node])
        if path.cut is None or node.stamp < path.cut:
            return {self.space.atom(Named("outcome", (entry, history))): ONE}
        atom = self.space.atom(Noise(entry, node.stamp, history, path.cut))
        self.space.variances[atom] = variance
        return {atom: ONE}

    def _average(self, terms: list[tuple[Value, Any]], node: Node) -> Any:
        if not node.flags & FREE:
            return self.graph.sum([self.graph.mul(weight, term) for weight, term in terms])
        total = combine((self.constants.coefficient(weight), self._as_form(term)) for weight, term in terms)
        # A scalar form already stands for its expectation. A vector must lose its noise.
        space = self.space
        for key in [key for key in total if type(key) is tuple and len(key) == 2]:
            # The slope of a function is a vector too, and it would keep the noise.
            sources = space.reads(space.vectors[key[0]]) | space.reads(space.vectors[key[1]])
            if ARGUMENT in sources and self._is_averaged(sources, node.data):
                raise Unsupported("a function is defined by an expectation over an oracle")
        for atom in [key for key in total if type(key) is int]:
            if self._is_averaged(space.sources[atom], node.data):
                if not isinstance(space.atoms[atom], Noise):
                    raise Unsupported("the expectation of a vector reads a gradient at a noisy point")
                del total[atom]
        return total

    def _is_averaged(self, sources: frozenset[int], stamp: Stamp) -> bool:
        return any(self.space.atoms[source].stamp >= stamp for source in sources - {ARGUMENT})

    def _as_form(self, result: Any) -> Form:
        if isinstance(result, dict):
            return result
        coefficient = self.constants.coefficient(result)
        return {CONSTANT: coefficient} if coefficient else {}


def _constant(result: Any) -> Value:
    if isinstance(result, dict):
        raise Unsupported("a branch or a law depends on a value that is not fixed")
    return result


def _label(value: Value) -> tuple[Any, ...]:
    return value.data if type(value) is Node and value.op == "input" else ()
