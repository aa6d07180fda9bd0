"""From formulas to terms, noting what each needs in order to be defined before anything can cancel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import count
from typing import Any, Literal, NamedTuple

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import TRUE, between, both, choice, eq, ge, gt, implies, ne, negation, quantified
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly, add, as_poly, multiply
from verify.effort import Effort
from verify.errors import Unsupported
from verify.kernel import families, schemas, series
from verify.language import text
from verify.language.statement import Statement
from verify.language.tree import COMPARISONS, PROPERTIES, REDUCTIONS, SPACES, Expr, Kind, noun_of, number
from verify.vocabulary import FUNCTIONS, SETS

type Scope = Mapping[str, Any]
INFINITY = Atom("real", name="#inf")


@dataclass(frozen=True)
class Note:
    """A condition met on the way. A `hint` is a lemma that may help, and the others suffice for being defined.

    `value` is for denominators, roots, logarithms, laws and means; `form` is for indices, limits and gradients.
    A `given` note is what a hypothesis says by reading a gradient: it is assumed, and not shown.
    A `run` note says that the name in its text is not read. It need not hold if the rules of that run are defined.
    """

    role: Literal["value", "form", "given", "hint", "run"]
    condition: Condition
    text: str = ""
    # For a hint: the lemma, its arguments, and the variables with limits that are bound around it.
    origin: tuple[Any, ...] = field(default=(), compare=False)

    @property
    def is_needed(self) -> bool:
        return self.role in ("value", "form")

    def for_all(self, variable: Atom, *limits: Poly) -> Note:
        condition = quantified("all", variable, self.condition, *limits)
        return replace(self, condition=condition, origin=(*self.origin, (variable, limits)))


class Members(NamedTuple):
    """The items from `low` to `high`, or those of them that a draw called `name` picks."""

    low: Poly
    high: Poly
    size: Poly
    name: str = ""
    indices: tuple[Poly, ...] = ()

    def has(self, item: Poly) -> Condition:
        return ge(Atom("integer", (*self.indices, item), self.name).poly, 1) if self.name else TRUE


class Region(NamedTuple):
    """A closed convex set that is not empty: the condition that it has a point, and one that makes it bounded."""

    has: Callable[[Poly], Condition]
    is_bounded: Condition


class Order(NamedTuple):
    """A draw that lists whole numbers. Only its entries can be read."""

    drawn: Drawn
    size: Poly


class Drawn(NamedTuple):
    """One entry of a draw. Its indices are an outcome and the variables of its rule."""

    name: str
    indices: tuple[Poly, ...]
    kind: Kind

    def value(self, *item: Poly, whole: bool = False) -> Poly:
        sort = "integer" if whole else "vector" if self.kind is Kind.VECTOR else "real"
        return Atom(sort, (*self.indices, *item), self.name).poly

    def sample(self, items: Poly, size: Poly) -> Members:
        return Members(ZERO, items - 1, size, self.name, self.indices)

    def order(self, size: Poly) -> Order:
        return Order(self, size)


def unit(position: Poly) -> Poly:
    return Atom("unit", (position,)).poly


class Lowering:
    """The built-in operations. `Definitions` adds the names, and the vocabulary the built-in functions."""

    # For the vocabulary, which lies below this package.
    build = build
    # The variable of a list, as in `weighted(q[i] for i)`.
    ITEM = Atom("integer", name="%@item")

    def __init__(self, statement: Statement, effort: Effort) -> None:
        self.statement = statement
        self.effort = effort
        self.notes: list[Note] = []
        # Set once a term reads a run, or has no formula. Facts about numbers are proved without such terms.
        self.opaque = False
        # Set once a vector is written out entry by entry.
        self.has_units = False
        # The path that is being read. Each `E` has its own, so a guard outside says nothing of a draw inside.
        self.outcome = ZERO
        # The gradients that the hypothesis being read asserts to exist.
        self.assumed: Sequence[Expr] = ()
        # The conditions for all families, by their flags.
        self.families: dict[Condition, Condition] = {}
        self._in_family = False
        self._serial = count()
        self._measured: dict[Poly, None] = {}

    def reference(self, tree: Expr, scope: Scope) -> Any:
        raise NotImplementedError

    def property(self, tree: Expr, scope: Scope) -> Condition:
        raise NotImplementedError

    def argmin(self, tree: Expr, scope: Scope, noun: str) -> Poly:
        raise NotImplementedError

    def indices(self, ref: Expr, scope: Scope) -> tuple[Poly, ...]:
        return tuple([self.limit(self.lower(arg, scope), arg) for arg in ref.args])

    def arguments(self, law: Expr, scope: Scope) -> list[Poly]:
        """A list counts as its two limits and its body at `ITEM`."""
        args = []
        for arg in law.args:
            if arg.op != "listed":
                args.append(self.lower(arg, scope))
                continue
            if (members := self.lower(arg.args[1], scope)).name:
                raise Unsupported("the prover cannot list a random set")
            with self.binding(variable := self.variable("integer"), members.low, members.high):
                body = self.lower(arg.args[0], {**scope, arg.name: variable.poly})
            args += [members.low, members.high, build.substitute(body, {variable: self.ITEM.poly})]
        return args

    def entry_of(self, vector: Poly, position: Poly) -> Poly:
        return build.dot(vector, unit(position))

    def dimension(self) -> Poly:
        return self.lower(Expr("ref", name="d"), {})

    def variable(self, sort: str) -> Atom:
        return Atom(sort, name=f"%@{next(self._serial)}")

    def need(self, role: Any, condition: Condition, template: str = "", *trees: Expr) -> None:
        if condition != TRUE:
            self.notes.append(Note(role, condition, template.format(*map(text.formula, trees))))

    def hint(self, lemma: Callable[..., Iterator[Condition]], *arguments: Any) -> None:
        if not self._in_family and (condition := next(lemma(*arguments))) != TRUE:
            self.notes.append(Note("hint", condition, origin=(lemma, arguments)))

    @contextmanager
    def guarded(self, guard: Condition) -> Iterator[None]:
        start = len(self.notes)
        yield
        self.notes[start:] = [
            note if note.role == "hint" else replace(note, condition=implies(guard, note.condition))
            for note in dict.fromkeys(self.notes[start:])
        ]

    @contextmanager
    def binding(self, variable: Atom, *limits: Poly) -> Iterator[None]:
        start = len(self.notes)
        yield
        self.notes[start:] = [
            note.for_all(variable, *limits)
            for note in dict.fromkeys(self.notes[start:])
            if limits or note.role != "hint" or variable not in note.condition.free
        ]

    @contextmanager
    def on_path(self, outcome: Poly) -> Iterator[None]:
        outer, self.outcome = self.outcome, outcome
        try:
            yield
        finally:
            self.outcome = outer

    @contextmanager
    def on_every_path(self) -> Iterator[Atom]:
        path = self.variable("outcome")
        with self.binding(path), self.on_path(path.poly):
            yield path

    def lower(self, tree: Expr, scope: Scope) -> Any:
        """A polynomial, a condition or `Members`, according to the kind of `tree`."""
        value = self.extended(tree, scope)
        if isinstance(value, Poly) and INFINITY in value.free:
            raise Unsupported("`inf` stands where a number is needed")
        return value

    def extended(self, tree: Expr, scope: Scope) -> Any:
        """As `lower`, but it may come to `inf`."""
        self.effort.spend(30, "reading the statement")
        op = tree.op
        if op == "argmin" or (op == "defined" and tree.args[-1].op == "argmin"):
            return self.argmin(tree if op == "argmin" else tree.args[-1], scope, noun_of(tree))
        if op in REDUCTIONS:
            return self._reduction(tree, scope)
        if op in SETS:
            has = SETS[op].lower(self, tree, [self.lower(arg, scope) for arg in tree.args])  # type: ignore[arg-type]
            return Region(has, TRUE if SETS[op].is_bounded else build.FALSE)
        if op in PROPERTIES:
            return self.property(tree, scope)
        if op in FUNCTIONS:
            read = self.extended if FUNCTIONS[op].takes_infinity else self.lower
            args = [(self.indices if arg.kind is Kind.FUNCTION else read)(arg, scope) for arg in tree.args]
            return FUNCTIONS[op].lower(self, tree, args)  # type: ignore[arg-type]
        if op in COMPARISONS:
            return _compared(op, *[self.extended(arg, scope) for arg in tree.args])
        match op:
            case "number":
                return as_poly(mpq(tree.value))
            case "zero":
                return ZERO
            case "inf":
                return INFINITY.poly
            case "var":
                return scope[tree.name]
            case "ref" | "call" | "grad":
                if isinstance(value := self.reference(tree, scope), Order):
                    raise Unsupported("the prover reads a permutation only entry by entry")
                return value
            case "defined":
                return self.lower(tree.args[-1], scope)
            case "item":
                position = self.limit(self.lower(tree.args[1], scope), tree.args[1])
                self.need("form", between(0, position, scope[tree.args[0].name].high), "{} exists", tree)
                return families.member("vector" if tree.kind is Kind.VECTOR else "real", position)
            case "component":
                return self._component(tree, scope)
            case "neg":
                return -self.extended(tree.args[0], scope)
            case "and" | "chain" | "or" | "implies":
                return self._connective(tree, scope)
            case "if":
                return self._branch(tree, scope)
            case "expect":
                return self._expectation(tree, scope)
            case "pow" if tree.args[0].op == "norm" and tree.args[1] == number(2):
                return self.square(self.lower(tree.args[0].args[0], scope))
        return self._apply(tree, scope, [self.lower(arg, scope) for arg in tree.args])

    def square(self, vector: Poly) -> Poly:
        self.hint(schemas.square, vector)
        return build.dot(vector, vector)

    def length(self, vector: Poly) -> Poly:
        length = build.root(self.square(vector), 2)
        for other in list(self._measured)[-3:]:
            self.hint(schemas.lengths, vector, other)
        if not any(variable.name.startswith("%@") for variable in vector.free):
            self._measured[vector] = None
        return length

    def dot(self, u: Poly, v: Poly) -> Poly:
        self.hint(schemas.cauchy_schwarz, u, v)
        return build.dot(u, v)

    def quotient(self, tree: Expr, above: Poly, below: Poly) -> Poly:
        self.need("value", ne(below), "{} != 0", tree.args[1])
        return above * build.inverse(below)

    def extreme(self, op: str, values: list[Poly]) -> Poly:
        return reduce(partial(_extreme, op), values)

    def limit(self, value: Poly, tree: Expr) -> Poly:
        self.need("form", build.whole(value), "{} is whole", tree)
        return build.floor(value)

    def unknown(self, name: str, kind: Kind, indices: tuple[Poly, ...]) -> Poly:
        """A value of which nothing is known but that it is a function of these."""
        self.opaque = True
        return Atom("vector" if kind is Kind.VECTOR else "real", indices, name).poly

    def _expectation(self, tree: Expr, scope: Scope) -> Poly:
        steps = [self.limit(self.lower(step, scope), step) for step in tree.args[1:]]
        with self.on_every_path() as path:
            body = self.lower(tree.args[0], scope)
        if path not in body.free:
            return body
        pairs = zip(map(as_poly, self.statement.timeline.positions(tree)), steps, strict=True)
        time = [part for pair in pairs for part in pair]
        return build.expectation(path, body, *([self.outcome, *time] if time else []))

    def _component(self, tree: Expr, scope: Scope) -> Poly:
        vector = (self.reference if tree.args[0].op == "ref" else self.lower)(tree.args[0], scope)
        position = self.limit(self.lower(tree.args[1], scope), tree.args[1])
        size = vector.size if isinstance(vector, Order) else self.dimension()
        self.need("form", between(0, position, size - 1), "{} exists", tree)
        if isinstance(vector, Order):
            return vector.drawn.value(position, whole=True)
        return self.entry_of(vector, position)

    def _apply(self, tree: Expr, scope: Scope, args: list[Any]) -> Any:
        x, y = (args or [ZERO])[0], (args or [ZERO])[-1]
        match tree.op:
            case "add":
                return add(args)
            case "mul":
                return multiply(args)
            case "not":
                return negation(x)
            case "div":
                return self.quotient(tree, x, y)
            case "pow":
                return self._power(tree, x, y)
            case "vector":
                self.has_units = True
                self.need("form", eq(self.dimension(), len(args)), "{} has d entries", tree)
                return add(entry * unit(as_poly(n)) for n, entry in enumerate(args))
            case "range":
                low, high = self.limit(x, tree.args[0]), self.limit(y, tree.args[1])
                return Members(low, high, high + 1 - low)
            case "member" if isinstance(y, Region):
                return y.has(x)
            case "member":
                item = self.limit(x, tree.args[0])
                return both(between(y.low, item, y.high), y.has(item))
        raise Unsupported(f"the kernel cannot use `{tree.op}` here")

    def _power(self, tree: Expr, base: Poly, exponent: Poly) -> Poly:
        if exponent.value is None:
            allowed = build.either(
                gt(base), both(eq(base), ge(exponent)), both(gt(-base), build.whole(exponent))
            )
            self.need("value", allowed, "{} is defined", tree)
        elif exponent.value.denominator > 1:
            positive = exponent.value > 0
            self.need("value", (ge if positive else gt)(base), f"{{}} >{'=' * positive} 0", tree.args[0])
        elif exponent.value < 0:
            self.need("value", ne(base), "{} != 0", tree.args[0])
        return build.power(base, exponent)

    def _connective(self, tree: Expr, scope: Scope) -> Condition:
        is_and = tree.op in ("and", "chain")
        result = self.lower(tree.args[0], scope)
        result = negation(result) if tree.op == "implies" else result
        for arg in tree.args[1:]:
            if (guard := result if is_and else negation(result)) != build.FALSE:
                with self.guarded(guard):
                    result = (both if is_and else build.either)(result, self.lower(arg, scope))
        return result

    def _branch(self, tree: Expr, scope: Scope) -> Any:
        test = self.lower(tree.args[0], scope)
        if test in (TRUE, build.FALSE):
            return self.extended(tree.args[1 if test == TRUE else 2], scope)
        with self.guarded(test):
            then = self.extended(tree.args[1], scope)
        with self.guarded(negation(test)):
            return selected(test, then, self.extended(tree.args[2], scope))

    def _reduction(self, tree: Expr, scope: Scope) -> Any:
        op, (body, domain) = tree.op, tree.args
        if domain.op == "families":
            return self._for_families(tree, scope)
        if domain.op in SPACES:
            variable = self.variable(domain.op[:-1])
            with self.binding(variable):
                return quantified(op, variable, self.lower(body, {**scope, tree.name: variable.poly}))
        members = self.lower(domain, scope)
        limits = members.low, members.high
        if op in ("mean", "least", "greatest"):
            self.need("value", gt(members.size), f"the {REDUCTIONS[op]} over {{}} is not of nothing", domain)
        if op == "collect":
            self.need("form", eq(members.size, self.dimension()), "{} has d entries", tree)

        def term(item: Poly) -> Any:
            with self.guarded(inside := members.has(item)):
                value = self.lower(body, {**scope, tree.name: item})
            if op in ("all", "any"):
                return implies(inside, value) if op == "all" else both(inside, value)
            if op == "collect":
                return value * unit(item - members.low)
            return choice(inside, value, ONE if op == "prod" else ZERO)

        variable = self.variable("integer")
        if members.name and op in ("least", "greatest", "collect"):
            raise Unsupported("the prover cannot list a random set")
        if (items := build.listed(*limits)) is not None:
            return _folded(op, [term(item) for item in items], members.size)
        with self.binding(variable, *limits):
            value = term(variable.poly)
        if op in ("all", "any"):
            return quantified(op, variable, value, *limits)
        total = build.series("sum" if op in ("mean", "collect") else op, variable, value, *limits)
        if value.is_vector and op != "collect" and not self.opaque:
            self.hint(series.mean_square, (variable, *limits), value)
        return total * build.inverse(members.size) if op == "mean" else total

    def _for_families(self, tree: Expr, scope: Scope) -> Condition:
        if self._in_family:
            raise Unsupported("the prover cannot nest quantifiers over families")
        self._in_family, is_all = True, tree.op == "all"
        try:
            body = self.lower(tree.args[0], {**scope, tree.name: self.lower(tree.args[1].args[0], scope)})
        finally:
            self._in_family = False
        body = body if is_all else negation(body)
        self.families[flag := families.always(body)] = body
        return flag if is_all else negation(flag)


def selected(test: Condition, then: Any, otherwise: Any) -> Any:
    if isinstance(then, Region):
        return Region(
            lambda x: selected(test, then.has(x), otherwise.has(x)),
            selected(test, then.is_bounded, otherwise.is_bounded),
        )
    if isinstance(then, Members | Order) or isinstance(otherwise, Members | Order):
        raise Unsupported("the prover cannot branch between sets or permutations")
    if isinstance(then, Atom):
        return both(implies(test, then), build.either(test, otherwise))
    return choice(test, then, otherwise)


def _folded(op: str, values: list[Any], size: Poly) -> Any:
    if op in ("least", "greatest"):
        return reduce(partial(_extreme, "min" if op == "least" else "max"), values or [ZERO])
    if op in ("all", "any"):
        return both(*values) if op == "all" else build.either(*values)
    return multiply(values) if op == "prod" else add(values) * (build.inverse(size) if op == "mean" else ONE)


def _arms(value: Poly) -> tuple[Condition, Poly, Poly] | None:
    """The test and the arms of a branch that may come to `inf`."""
    if INFINITY not in value.free or value.atoms == [INFINITY]:
        return None
    ((((atom, _),), side),) = value.terms.items()
    return atom.args[0], atom.args[1] * side, atom.args[2] * side


def _side(value: Poly) -> mpq:
    return value.ordered[0][1] if INFINITY in value.free else mpq(0)


def _extreme(op: str, x: Poly, y: Poly) -> Poly:
    for a, b in ((x, y), (y, x)):
        if arms := _arms(a):
            return choice(arms[0], _extreme(op, arms[1], b), _extreme(op, arms[2], b))
    if _side(x) or _side(y):
        return (min if op == "min" else max)(x, y, key=_side)
    return build.smaller(x, y) if op == "min" else build.larger(x, y)


def _compared(op: str, x: Poly, y: Poly) -> Condition:
    if arms := _arms(x):
        return selected(arms[0], _compared(op, arms[1], y), _compared(op, arms[2], y))
    if arms := _arms(y):
        return selected(arms[0], _compared(op, x, arms[1]), _compared(op, x, arms[2]))
    gap = as_poly(_side(x) - _side(y)) if _side(x) or _side(y) else x - y
    if gap.is_vector:
        gap = build.dot(gap, gap)
    return build.compare({"le": "ge", "lt": "gt"}.get(op, op), -gap if op in ("le", "lt") else gap)
