"""The value of a traced node on one path of the discrete draws: a constant, or a form."""

from collections.abc import Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gmpy2 import mpq

from verify.algebra.sparse import combine
from verify.errors import Unsupported
from verify.graph.node import FREE, ONE, PENDING, ZERO, Node, Value, dependencies, is_closed
from verify.kernel.programs.forms import (
    ARGUMENT,
    CONSTANT,
    UNIT,
    Extreme,
    Form,
    Named,
    Noise,
    Objective,
    Query,
    Stamp,
    key_of,
)
from verify.kernel.programs.solutions import Solutions


class Scenario(NamedTuple):
    """Outcomes of discrete draws. Noise from `cut` on is averaged over; earlier noise has some one value."""

    outcomes: Mapping[Node, tuple[int, ...]]
    cut: Stamp | None = None


class Paths:
    """With `has_extremes`, a `min`, a `max` or an `abs` of values that are not fixed is a variable."""

    def __init__(self, solutions: Solutions, roots: Sequence[Value], has_extremes: bool) -> None:
        self.solutions, self.has_extremes = solutions, has_extremes
        self.space = solutions.space
        self.constants = solutions.given.constants
        self.graph = self.constants.graph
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
        known, bound, self._known, self._bound = self._known, self._bound, {}, {**self._bound, **points}
        try:
            return self.form(value, path)
        finally:
            self._known, self._bound = known, bound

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
            return {self.space.atom(Named(sort, indices or None), frozenset([ARGUMENT])): ONE}
        if sort == "length":
            return self.space.variable(Named(sort, (frozenset([ARGUMENT]), indices)))
        if sort == "real":
            return self.space.variable(Named(sort, (name, indices)))
        if sort == "scalar":
            return self._along_unit({self.space.atom(Named(sort, (name, indices))): ONE})
        return {self.space.atom(Named(sort, (name, indices))): ONE} if sort in ("vector", "bound") else {}

    def _apply(self, node: Node, args: list[Any], path: Scenario) -> Any:
        space = self.space
        if not any(isinstance(arg, dict) for arg in args) and node.op not in (
            "dot",
            "gradient",
            "subgradient",
            "property",
        ):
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
            case "image":
                return {space.atom(Query(_label(node.args[0])[1:], space.number(forms[1]))): ONE}
            case "subgradient":
                return self.solutions.subgradient(Objective(space, forms[0]), forms[1], node.data)
            case "argmin" if _label(node.args[1])[0] == "length":
                return self.solutions.length(forms[0], _label(node.args[1])[2])
            case "argmin":
                region = _label(self._region(node.args[2], path))[1:] or None
                return self.solutions.minimiser(Objective(space, forms[0], *forms[1]), region, node.data)
            case "resolvent":
                gamma, (formula, argument) = self.constants.coefficient(_constant(args[2])), node.args[:2]
                return self.solutions.resolvent(
                    node.data, gamma, forms[3], lambda y: self.form_at(formula, path, {argument: y})
                )
            case "min" | "max" | "abs" if self.has_extremes:
                options = [forms[0], combine([(-ONE, forms[0])])] if node.op == "abs" else forms
                return self._extreme(-1 if node.op == "min" else 1, options)
            case "noise":
                noise = self._noise(node, forms[1], path)
                space.scalars.update(
                    noise if (is_scalar := _label(node.args[0])[0] == "scalar noise") else ()
                )
                return self._along_unit(noise) if is_scalar else noise
            case "pow" if node.data == 2 and _label(node.args[0])[:1] == ("real",):
                return space.variable(Named("square", _label(node.args[0])[1:]))
        is_product = node.op == "mul" or (node.op, node.data) == ("pow", 2)
        if is_product and (product := self._product(node, forms[0], forms[-1])) is not None:
            return product
        if node.op == "mul":
            raise Unsupported("two values that are not fixed are multiplied")
        raise Unsupported("the statement is not linear in function values and inner products")

    def _region(self, value: Value, path: Scenario) -> Value:
        while type(value) is Node and value.op == "pick":
            value = value.args[1 + int(self.constant(value.args[0], path))]  # type: ignore[arg-type]
        return value

    def _along_unit(self, vector: Form) -> Form:
        """A number that may be multiplied by others is a multiple of the unit vector."""
        return self.space.dot({UNIT: ONE}, vector)

    def _product(self, node: Node, left: Form, right: Form) -> Form | None:
        space = self.space
        if not left or not right:
            return {}
        for scalar, vector in ((left, right), (right, left)):
            if all(type(key) is int for key in vector) and not any(type(key) is int for key in scalar):
                ((key, weight), *others) = scalar.items()
                label: Any = space.variables[key[0]] if len(key) == 1 and not others else ("",)
                if label[0] == "length" and label[1][0] == {ARGUMENT}:
                    return combine([(weight, self.solutions.line(vector, label[1][1]))])
                return self.solutions.stride(scalar, vector)
        # The form of an expectation is that of what it averages, which would give the mean of the product.
        if any(arg in self.noisy and arg.flags & PENDING for arg in node.args):
            return None
        if not all(type(key) is tuple and key[1:] and key[0] == UNIT for key in (*left, *right)):
            return None
        return space.dot(
            *[combine((w, space.vectors[key[1]]) for key, w in own.items()) for own in (left, right)]
        )

    def _extreme(self, side: int, forms: list[Form]) -> Form:
        space = self.space
        options: dict[Hashable, Form] = {}
        for form in forms:
            key: Any = next(iter(form), ())
            inner = space.extremes.get(key[0]) if form == {key: ONE} and len(key) == 1 else None
            options |= {
                key_of(own): own for own in (inner.options if inner and inner.side == side else [form])
            }
        variable = space.variable(Named("extreme", (side, frozenset(options))))
        key = next(iter(variable))
        space.extremes[key[0]] = Extreme(side, list(options.values()))
        return variable

    def _noise(self, node: Node, variance: Form, path: Scenario) -> Form:
        if variance.keys() <= {CONSTANT} and (side := self.constants.sign(variance.get(CONSTANT, ZERO))) <= 0:
            if side:
                raise Unsupported(f"the variance of `{node.data.label}` is negative")
            return {}
        entry = node.data.name, node.data.indices
        history = frozenset((draw, path.outcomes[draw]) for draw in self._draws[node])
        if path.cut is None or node.stamp < path.cut:
            return {self.space.atom(Named("outcome", (entry, history))): ONE}
        atom = self.space.atom(Noise(entry, node.stamp, history, path.cut, *_label(node.args[0])[2]))
        self.space.variances[atom] = variance
        return {atom: ONE}

    def _average(self, terms: list[tuple[Value, Any]], node: Node) -> Any:
        if not node.flags & FREE:
            return self.graph.sum([self.graph.mul(weight, term) for weight, term in terms])
        total = combine((self.constants.coefficient(weight), self._as_form(term)) for weight, term in terms)
        # A scalar form already stands for its expectation. A vector must lose its noise.
        space = self.space
        for key in [key for key in total if type(key) is tuple]:
            # The slope of a function is a vector too, and it would keep the noise.
            sources = space.behind({key: ONE})
            if ARGUMENT in sources and self._is_averaged(sources, node.data):
                raise Unsupported("a function is defined by an expectation over an oracle")
        for atom in [key for key in total if type(key) is int]:
            if self._is_averaged(space.sources[atom], node.data):
                if not isinstance(space.atoms[atom], Noise):
                    raise Unsupported("the expectation of a vector reads a gradient at a noisy point")
                if space.atoms[atom].is_biased:
                    raise Unsupported("the expectation of a vector reads a biased oracle")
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
