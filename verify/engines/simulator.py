"""The reference simulator: it reads the statement directly and walks every outcome of every draw in mpmath.

It shares no arithmetic with the other engines, because they are tested against it. No verdict rests on it.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import mpmath

from verify.effort import Effort
from verify.engines.degrees import Degrees
from verify.engines.descents import SimulatedSet, minimiser
from verify.engines.precise import precise
from verify.errors import TooMuchWork, Unsupported
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.tree import CHOICES, COMPARISONS, REDUCTIONS, SPACES, Expr, Kind, walk
from verify.vocabulary import CLASSES, FUNCTIONS, LAWS, MINIMISERS, NOUNS, SETS

Key = tuple[str, tuple[int, ...]]


class Drawn(NamedTuple):
    stamp: tuple[int, ...]
    value: Any


class SamplePath(NamedTuple):
    """The draws made so far, and the values that they have settled."""

    draws: dict[Key, Drawn]
    memo: dict[Any, Any]


class _Needs(Exception):
    """Evaluation has reached a draw that the path has not made yet."""

    def __init__(self, key: Key, stamp: tuple[int, ...], outcomes: list[tuple[Any, Any]]) -> None:
        self.key, self.stamp, self.outcomes = key, stamp, outcomes


class Simulator:
    """Numbers are `mpf`, vectors are tuples, sets are lists. What is undefined raises `ArithmeticError`."""

    def __init__(self, statement: Statement, digits: int = 50, effort: Effort | None = None) -> None:
        self.statement = statement
        self.digits = digits
        self.effort = effort or Effort(10**9)
        self.mp = mpmath.MPContext()
        self.degree = Degrees(statement).needed
        # Gradients are central differences, which cost half of the digits.
        self.mp.dps = 2 * digits + 40
        self.step = self.mp.mpf(10) ** -(digits + 20)
        self.tie = self.mp.mpf(10) ** -(digits + 10)

    def value(self, tree: Expr, scope: Mapping[str, Any] | None = None) -> Any:
        """The value of a formula that is the same on every path; for a condition, whether it holds on all."""
        if tree.kind is Kind.REGION:
            raise Unsupported("a convex set has no value to give")
        value = self.working_value(tree, scope)
        if tree.kind is Kind.VECTOR:
            return tuple([precise(self.mp.mpf(entry)._mpf_, self.digits) for entry in value])
        return precise(self.mp.mpf(value)._mpf_, self.digits) if tree.kind is Kind.NUMBER else value

    def working_value(self, tree: Expr, scope: Mapping[str, Any] | None = None) -> Any:
        """As `value`, in numbers of the context `mp`."""
        try:
            values = [value for _, _, value in self.paths(tree, scope)]
        except RecursionError:
            raise TooMuchWork("the definitions nest too deeply for the simulator") from None
        if tree.kind is not Kind.TRUTH and len(values) > 1:
            raise Unsupported("this value is random; put it inside E(…)")
        return all(values) if tree.kind is Kind.TRUTH else values[0]

    def paths(
        self,
        tree: Expr,
        scope: Mapping[str, Any] | None = None,
        start: SamplePath | None = None,
        since: tuple[int, ...] = (),
    ) -> Iterator[tuple[Any, SamplePath, Any]]:
        """Each way that the draws from `since` on can go: its probability, the path and the value of `tree`."""
        waiting = [(self.mp.one, start or SamplePath({}, {}))]
        while waiting:
            chance, path = waiting.pop()
            try:
                yield chance, path, self.evaluate(tree, scope or {}, path)
            except _Needs as need:
                if need.stamp < since:
                    raise
                for value, p in reversed(need.outcomes):
                    self.effort.spend(len(path.memo) // 16 + 1, "the simulator")
                    draws = {**path.draws, need.key: Drawn(need.stamp, value)}
                    waiting.append((chance * p, SamplePath(draws, dict(path.memo))))

    def evaluate(self, tree: Expr, scope: Mapping[str, Any], path: SamplePath) -> Any:
        self.effort.spend(4, "the simulator")
        mp, op = self.mp, tree.op

        def arg(position: int) -> Any:
            return self.evaluate(tree.args[position], scope, path)

        match op:
            case "number":
                return mp.mpf(tree.value.numerator) / tree.value.denominator
            case "var":
                return scope[tree.name]
            case "if":
                return arg(1) if arg(0) else arg(2)
            case "and" | "chain" | "or":
                return (any if op == "or" else all)(map(arg, range(len(tree.args))))
            case "implies":
                return not arg(0) or arg(1)
            case "zero":
                return (mp.zero,) * self.whole(self.entry("d", (), (), path))
            case "expect":
                return self.expectation(tree, scope, path)
            case "defined":
                return arg(-1)
            case "argmin":
                return self.argmin(tree, scope, path)
            case "listed":
                return [
                    (n, self.evaluate(tree.args[0], {**scope, tree.name: n}, path))
                    for n in map(mp.mpf, arg(1))
                ]
            case "ref" | "call" | "grad":
                ref = tree if op == "ref" else tree.args[0]
                indices = tuple([self.whole(self.evaluate(index, scope, path)) for index in ref.args])
                if op == "grad":
                    return self.gradient(ref.name, indices, arg(1), path)
                arguments = () if op == "ref" else tuple([arg(n) for n in range(1, len(tree.args))])
                return self.entry(ref.name, indices, arguments, path)
        if op in CLASSES:
            raise NOUNS[op].lacks("value in the simulator")
        if op in FUNCTIONS and tree.args[0].kind is Kind.FUNCTION:
            indices = tuple([self.whole(self.evaluate(index, scope, path)) for index in tree.args[0].args])
            function = self.function(tree.args[0].name, indices, path)
            return FUNCTIONS[op].simulate(self, [function, *map(arg, range(1, len(tree.args)))])
        if op in SPACES:
            raise Unsupported("the simulator cannot decide a statement about all points")
        if op in REDUCTIONS:
            terms = (self.evaluate(tree.args[0], {**scope, tree.name: mp.mpf(item)}, path) for item in arg(1))
            return self.reduction(tree, terms, path)
        return self.operation(op, [arg(n) for n in range(len(tree.args))])

    def operation(self, op: str, args: list[Any]) -> Any:
        mp = self.mp
        if op in COMPARISONS:
            pairs = zip(*args, strict=True) if type(args[0]) is tuple else [args]
            return getattr(operator, op)(next(filter(None, (self.order(x, y) for x, y in pairs)), 0), 0)
        if op in FUNCTIONS:
            return FUNCTIONS[op].simulate(self, args)
        if op in SETS:
            return SimulatedSet(SETS[op], args)
        shape: Any = (op, *args)
        match shape:
            case "member", x, SimulatedSet() as region:
                return self.operation("eq", [x, region.nearest(self, x)])
            case ("inf",):
                return mp.inf
            case "not", x:
                return not x
            case "add", *terms:
                return reduce(_add, terms)
            case "neg", x:
                return _scale(-1, x)
            case "mul", x, y:
                return _scale(y, x) if type(x) is tuple else _scale(x, y)
            case "div", x, y:
                return _scale(self.operation("pow", [y, -mp.one]), x)
            case "pow", x, y:
                whole, side = self.order(y, mp.nint(y)) == 0, self.order(x, 0)
                if (side == 0 and self.order(y, 0) < 0) or (side < 0 and not whole):
                    raise ArithmeticError("a power out of range")
                return x ** mp.nint(y) if whole else abs(x) ** y
            case "vector", *entries:
                return tuple(entries)
            case "component", v, j:
                return v[self.whole(j, len(v))]
            case "range", low, high:
                return range(self.integer(low), self.integer(high) + 1)
            case "member", item, items:
                return self.integer(item) in items
        raise Unsupported(f"the simulator does not evaluate `{op}`")

    def reduction(self, tree: Expr, lazy: Iterator[Any], path: SamplePath) -> Any:
        if tree.op in ("all", "any"):
            return (all if tree.op == "all" else any)(lazy)
        terms = list(lazy)
        if tree.op in ("collect", "prod"):
            return tuple(terms) if tree.op == "collect" else self.mp.fprod(terms)
        if not terms and tree.op == "sum":
            return self.evaluate(Expr("zero" if tree.kind is Kind.VECTOR else "number"), {}, path)
        if not terms:
            raise ArithmeticError(f"the {REDUCTIONS[tree.op]} of nothing")
        if tree.op in ("least", "greatest"):
            return self.operation(REDUCTIONS[tree.op], terms)
        return _scale(self.mp.one / (len(terms) if tree.op == "mean" else 1), reduce(_add, terms))

    def expectation(self, tree: Expr, scope: Mapping[str, Any], path: SamplePath) -> Any:
        steps = [self.integer(self.evaluate(step, scope, path)) for step in tree.args[1:]]
        since = sum(zip(self.statement.timeline.positions(tree), steps, strict=True), ())
        past = {key: drawn for key, drawn in path.draws.items() if drawn.stamp < since}
        # What was worked out before any draw holds on every path.
        start = SamplePath(past, {} if path.draws else path.memo)
        return reduce(
            _add, (_scale(p, value) for p, _, value in self.paths(tree.args[0], scope, start, since))
        )

    def entry(self, name: str, indices: tuple[int, ...], arguments: tuple[Any, ...], path: SamplePath) -> Any:
        if (name, indices, arguments) in path.memo:
            return path.memo[name, indices, arguments]
        if (name, indices) in path.draws:
            return path.draws[name, indices].value
        rule, variables = self.rule(self.statement.rules, name, indices)
        if rule is None:
            return self.minimiser(name, path)
        for position, slot in enumerate(rule.pattern):
            # Going up a long recurrence from below keeps Python's stack shallow.
            steps = (
                range(4, indices[position] - 3, 4) if slot.variable in self.statement.timeline.loops else ()
            )
            before, after = indices[:position], indices[position + 1 :]
            if steps and (name, (*before, steps[-1], *after), arguments) not in path.memo:
                with suppress(ArithmeticError):
                    for n in steps:
                        self.entry(name, (*before, n, *after), arguments, path)
        scope = {variable: self.mp.mpf(value) for variable, value in variables.items()}
        scope.update(zip([parameter.name for parameter in rule.parameters], arguments, strict=True))
        if rule.is_draw:
            outcomes = [
                (value, p)
                for value, p in self.law(rule.body, (name, indices), scope, path)
                if self.order(p, 0)
            ]
            if any(p < 0 for _, p in outcomes) or self.order(self.mp.fsum(p for _, p in outcomes), 1):
                raise ArithmeticError("not a law")
            if len(outcomes) > 1:
                raise _Needs((name, indices), self.statement.timeline.stamp(rule, variables), outcomes)
        path.memo[name, indices, arguments] = (
            outcomes[0][0] if rule.is_draw else self.evaluate(rule.body, scope, path)
        )
        return path.memo[name, indices, arguments]

    def rule(
        self, table: Mapping[str, tuple[Rule, ...]], name: str, indices: tuple[int, ...]
    ) -> tuple[Rule | None, dict[str, int]]:
        matches = ((rule, rule.match(indices)) for rule in table.get(name, ()))
        return next(((rule, variables) for rule, variables in matches if variables is not None), (None, {}))

    def law(self, tree: Expr, key: Key, scope: Mapping[str, Any], path: SamplePath) -> list[tuple[Any, Any]]:
        if tree.op == "if":
            return self.law(tree.args[1 if self.evaluate(tree.args[0], scope, path) else 2], key, scope, path)

        def noise() -> list[tuple[Any, Any]] | None:
            rule, variables = self.rule(self.statement.noise, *key)
            indices = {name: self.mp.mpf(n) for name, n in variables.items()}
            return self.law(rule.body, key, indices, path) if rule else None

        return LAWS[tree.op].simulate(self, [self.evaluate(arg, scope, path) for arg in tree.args], noise)

    def gradient(
        self, name: str, indices: tuple[int, ...], point: tuple[Any, ...], path: SamplePath
    ) -> tuple[Any, ...]:
        if ("grad", name, indices, point) not in path.memo:
            path.memo["grad", name, indices, point] = self.slopes(self.function(name, indices, path), point)
        return path.memo["grad", name, indices, point]

    def function(self, name: str, indices: tuple[int, ...], path: SamplePath) -> Callable[[Any], Any]:
        """Its values are not kept with the path."""
        own = SamplePath(path.draws, dict(path.memo))
        return lambda point: self.entry(name, indices, (point,), own)

    def slopes(self, function: Callable[[Any], Any], point: tuple[Any, ...]) -> tuple[Any, ...]:
        def moved(j: int, by: Any) -> Any:
            return function((*point[:j], point[j] + by, *point[j + 1 :]))

        return tuple(
            [(moved(j, self.step) - moved(j, -self.step)) / (2 * self.step) for j in range(len(point))]
        )

    def argmin(self, tree: Expr, scope: Mapping[str, Any], path: SamplePath) -> Any:
        (body, domain), is_vector = tree.args, tree.kind is Kind.VECTOR
        region = None if domain.op in SPACES else self.evaluate(domain, scope, path)

        def objective(y: tuple[Any, ...]) -> Any:
            return self.evaluate(body, {**scope, tree.name: y if is_vector else y[0]}, path)

        size = len(self.evaluate(Expr("zero"), {}, path)) if is_vector else 1
        found = minimiser(self, objective, size, region)
        return found if is_vector else found[0]

    def chosen(self, points: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
        """The end of their order that the statement asks for."""
        end, best = CHOICES.get(self.statement.choice), points[0]
        for point in points[1:]:
            if self.operation("ne", [point, best]) and not end:
                raise Unsupported("several points qualify; write `choose least` or `choose greatest`")
            best = point if self.operation("gt" if end == 1 else "lt", [point, best]) else best
        return best

    def root(self, residual: Callable[..., Any], start: tuple[Any, ...]) -> tuple[Any, ...]:
        """By Newton's method, which may stop elsewhere."""
        return tuple(
            self.mp.findroot(residual, start, verify=False, solver="mdnewton", tol=self.tie, maxsteps=200)
        )

    def minimiser(self, name: str, path: SamplePath) -> tuple[Any, ...]:
        if name not in self.statement.symbols:
            raise ArithmeticError(f"an index of {name} is out of range")
        for part in (
            part for hypothesis in self.statement.hypotheses.values() for part in walk(hypothesis.tree)
        ):
            if part.op in MINIMISERS and part.args[0].name == name and not any(ref.args for ref in part.args):
                function, start = part.args[1].name, self.evaluate(Expr("zero"), {}, path)
                root = self.root(lambda *x, f=function: self.gradient(f, (), x, path), start)
                return path.memo.setdefault((name, (), ()), root)
        raise Unsupported(f"{name} is not fixed")

    def order(self, x: Any, y: Any) -> int:
        """-1, 0 or 1. Values that differ by no more than rounding are equal."""
        return 0 if x == y or abs(x - y) <= self.tie else 1 if x > y else -1

    def integer(self, x: Any) -> int:
        if self.order(x, self.mp.nint(x)):
            raise ArithmeticError("not a whole number")
        return int(self.mp.nint(x))

    def whole(self, x: Any, limit: float = float("inf")) -> int:
        if not 0 <= self.integer(x) < limit:
            raise ArithmeticError("out of range")
        return self.integer(x)


def _add(x: Any, y: Any) -> Any:
    return tuple([a + b for a, b in zip(x, y, strict=True)]) if type(x) is tuple else x + y


def _scale(factor: Any, x: Any) -> Any:
    return tuple([factor * entry for entry in x]) if type(x) is tuple else factor * x
