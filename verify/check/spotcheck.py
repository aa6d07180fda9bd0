"""Looking for a hypothesis that a witness clearly breaks, with the mpmath simulator. It can never show that one holds.

A condition comes to True, to False, or to None if it is too close to call or out of the simulator's reach.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import combinations, product
from typing import Any

from verify.effort import Effort
from verify.engines.simulator import Key, SamplePath, Simulator
from verify.errors import InputError, Undecided, Unsupported
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.tree import COMPARISONS, SPACES, Expr, Kind
from verify.vocabulary import CLASSES, LAWS, ORACLES

Truth = bool | None
Scope = Mapping[str, Any]
Point = tuple[Any, ...]

# A violation counts only if it shows at both precisions, so that no rounding error passes for one.
_DIGITS, _MORE_DIGITS = 50, 1000
# Past this binary exponent, cancellation could defeat both.
_EXPONENT = 2000
# Sides that differ by less than this share of their size, or of 1, are too close to call.
_CLEAR = 1e-30
# The work for finding the witness's points, for one hypothesis, and for all of them.
_POINTS_WORK, _EACH_WORK, _TOTAL_WORK = 4_000, 20_000, 100_000
_OWN_POINTS = 4
_OUT_OF_REACH = (Undecided, InputError, ArithmeticError, RecursionError)


def broken_hypothesis(witness: Statement, effort: Effort) -> str | None:
    """What `witness` clearly breaks, as "the hypothesis `step`". None says nothing."""
    questions: list[tuple[str, Expr | Rule]] = [
        *((f"the hypothesis `{h.name}`", h.tree) for h in witness.hypotheses.values()),
        *(
            (f"the condition on the noise of `{r.name}`", r)
            for r in witness.oracles
            if r.name in witness.noise
        ),
    ]
    if not questions:
        return None
    rough = _SpotCheck(witness, _DIGITS, effort)
    work = min(_EACH_WORK, _TOTAL_WORK // len(questions))
    for subject, question in questions:
        if rough.fails(question, work) and _SpotCheck(witness, _MORE_DIGITS, effort).fails(question, work):
            return subject
    return None


class _SpotCheck(Simulator):
    def __init__(self, witness: Statement, digits: int, effort: Effort) -> None:
        super().__init__(witness, digits, effort.allowance(_POINTS_WORK))
        self._ask: Callable[[SamplePath], Truth] = lambda path: None
        self._differentiating = False
        self._named: dict[Point, None] = {}
        self.points: list[Point] = []
        with suppress(*_OUT_OF_REACH):
            self.points = self._points()

    def fails(self, question: Expr | Rule, work: int) -> bool:
        """Whether a hypothesis, or the condition on an oracle's noise, is clearly false on some path."""
        self.effort = self.effort.allowance(work)
        with suppress(*_OUT_OF_REACH):
            for part in self._parts(question):
                self._ask = part
                if any(truth is False for _, _, truth in self.paths(Expr("asked"))):
                    return True
        return False

    def evaluate(self, tree: Expr, scope: Scope, path: SamplePath) -> Any:
        if tree.op == "asked":  # so that `paths` makes the draws that the question needs
            return self._ask(path)
        value = super().evaluate(tree, scope, path)
        if type(value) is tuple:
            self.effort.spend(len(value), "the simulator")
            if tree.op == "ref":
                self._named[value] = None
        elif self.digits == _DIGITS and type(value) is self.mp.mpf and abs(value.exp + value.bc) > _EXPONENT:
            raise Unsupported("a number is too far from 1")
        return value

    def gradient(self, name: str, indices: tuple[int, ...], point: Point, path: SamplePath) -> Point:
        if self._differentiating:
            raise Unsupported("differences of differences keep no digits")
        self._differentiating = True
        try:
            return super().gradient(name, indices, point, path)
        finally:
            self._differentiating = False

    def minimiser(self, name: str, path: SamplePath) -> Point:
        raise Unsupported("Newton's method may stop at a point that is no minimiser")

    def _points(self) -> list[Point]:
        """The first vectors that the claim reads, the origin, and two points with unlike entries."""
        origin = self.working_value(Expr("zero"))
        (claim,) = self.statement.claims.values()
        with suppress(*_OUT_OF_REACH):
            self.working_value(claim.tree)
        own = [point for point in self._named if len(point) == len(origin)][:_OWN_POINTS]
        others = [tuple(size * self.mp.cos(j + size) for j in range(len(origin))) for size in (1, 3)]
        return list(dict.fromkeys([*own, origin, *others]))

    def _parts(self, question: Expr | Rule) -> Iterator[Callable[[SamplePath], Truth]]:
        if isinstance(question, Expr):
            yield lambda path: self._truth(question, {}, path)
            return
        names = [slot.variable for slot in question.pattern if slot.variable]
        bounds = self.statement.indices
        sizes = [self.whole(self.working_value(bounds[name])) if name in bounds else 1 for name in names]
        for values in product(*(range(min(size, self.effort.limit)) for size in sizes)):
            at = dict(zip(names, values, strict=True))
            key = question.name, tuple(at.get(name or "", 0) + offset for name, offset in question.pattern)
            yield partial(self._noise, question.body, key, self._scope(at))

    def _truth(self, tree: Expr, scope: Scope, path: SamplePath) -> Truth:
        def part(arg: Expr) -> Truth:
            return self._truth(arg, scope, path)

        self.effort.spend(4, "the simulator")
        with suppress(Unsupported, ArithmeticError):
            match tree.op, tree.args:
                case "and" | "chain", parts:
                    return _all(map(part, parts))
                case "or", parts:
                    return _not(_all(_not(part(arg)) for arg in parts))
                case "not", (inner,):
                    return _not(part(inner))
                case "implies", (premise, conclusion):
                    return part(Expr("or", (Expr("not", (premise,)), conclusion)))
                case "if", (test, yes, no):
                    return None if (taken := part(test)) is None else part(yes if taken else no)
                case "all", _:
                    return _all(self._instances(tree, scope, path))
                case "any", _:
                    return _not(_all(map(_not, self._instances(tree, scope, path))))
                case "defined", _:
                    return part(tree.args[-1])
                case "member", _:
                    return self.evaluate(tree, scope, path)
                case "ref", _:
                    rule, at = self.rule(self.statement.rules, tree.name, self._indices(tree, scope, path))
                    return self._truth(rule.body, self._scope(at), path) if rule else None
                case op, (left, right) if op in COMPARISONS:
                    if None not in (exact := (self._literal(left), self._literal(right))):
                        return getattr(operator, op)(*exact)
                    return _compare(op, self.evaluate(left, scope, path), self.evaluate(right, scope, path))
            return False if False in self._consequences(tree, scope, path) else None
        return None

    def _instances(self, tree: Expr, scope: Scope, path: SamplePath) -> Iterator[Truth]:
        body, domain = tree.args
        values: Iterable[Any]
        if domain.op in SPACES:
            yield None  # for all the points that are not tried
            reals = dict.fromkeys([*map(self.mp.mpf, (0, 1, -1)), *(x[0] for x in self.points if x)])
            whole = map(self.mp.mpf, (0, 1, -1))
            values = {"vectors": self.points, "reals": reals, "integers": whole}.get(domain.op, ())
        else:
            values = map(self.mp.mpf, self.evaluate(domain, scope, path))
        for value in values:
            yield self._truth(body, {**scope, tree.name: value}, path)

    def _consequences(self, tree: Expr, scope: Scope, path: SamplePath) -> Iterator[Truth]:
        """What a property of a function implies of its values at `points`. Of any other condition, nothing."""

        def at(ref: Expr, x: Point) -> Any:
            return self.entry(ref.name, self._indices(ref, scope, path), (x,), path)

        def along(ref: Expr, x: Point, y: Point, steps: int) -> list[Any]:
            inner = [
                tuple(a + (b - a) * n / steps for a, b in zip(x, y, strict=True)) for n in range(1, steps)
            ]
            return [at(ref, z) for z in (x, *inner, y)]

        if tree.op not in CLASSES:
            return
        f = next(arg for arg in tree.args if arg.kind is Kind.FUNCTION)
        args = [self.evaluate(arg, scope, path) for arg in tree.args if arg is not f]
        facts = CLASSES[tree.op].facts(args, self.mp.zero)
        yield from (_compare("ge", constant, 0) for constant in facts.nonnegative)
        for x, y in combinations(self.points, 2) if facts.lowers or facts.uppers or facts.slopes else ():
            first, middle, last = along(f, x, y, 2)
            distance = self.mp.fsum((a - b) ** 2 for a, b in zip(x, y, strict=True))
            # Against the second difference of bound·‖x‖²/2.
            for op, bounds in (("ge", facts.lowers), ("le", facts.uppers)):
                yield from (_compare(op, first + last, 2 * middle + bound * distance / 4) for bound in bounds)
            yield from (
                _compare("le", abs(last - first), slope * self.mp.sqrt(distance)) for slope in facts.slopes
            )
        for x, y in combinations(self.points, 2) if facts.is_quadratic else ():
            a, b, c, d = along(f, x, y, 3)
            yield _compare("eq", a + 3 * c, 3 * b + d)
        yield from (_compare("le", floor, at(f, x)) for floor, x in product(facts.floors, self.points))
        for best, x, share in product(facts.minimisers, self.points, (1, 1e-9, -1e-9)):
            near = tuple(a + (b - a) * share for a, b in zip(best, x, strict=True))
            yield _compare("le", at(f, best), at(f, near))

    def _noise(self, law: Expr, key: Key, scope: Scope, path: SamplePath) -> Truth:
        """That the errors of one draw are a law with mean zero and no more than the variance allowed."""
        self.effort.spend(4, "the simulator")
        if law.op == "if":
            taken = self._truth(law.args[0], scope, path)
            return None if taken is None else self._noise(law.args[1 if taken else 2], key, scope, path)
        rule, at = self.rule(self.statement.noise, *key)
        # Nothing is asked of the noise of an oracle whose variance is negative.
        if law.op not in ORACLES or rule is None or (variance := self.evaluate(law.args[1], scope, path)) < 0:
            return None
        errors, chances = zip(*self.law(rule.body, key, self._scope(at), path), strict=True)
        vectors = list(map(_entries, errors))
        mean = tuple(self.mp.fdot(chances, column) for column in zip(*vectors, strict=True))
        spread = self.mp.fdot(chances, [self.mp.fdot(v, v) for v in vectors])
        is_centred = LAWS[law.op].is_biased or _compare("eq", mean, (0,) * len(mean))
        is_law = [_compare("ge", min(chances), 0), _compare("eq", self.mp.fsum(chances), 1)]
        return _all([*is_law, is_centred, _compare("le", spread, variance)])

    def _literal(self, tree: Expr) -> Fraction | None:
        """A number as written, or a name for one. Only these are known to tie, as in `mu > 0` at mu = 0."""
        rule = (
            self.rule(self.statement.rules, tree.name, ())[0] if tree.op == "ref" and not tree.args else None
        )
        written = rule.body if rule else tree
        return written.value if written.op == "number" else None

    def _indices(self, ref: Expr, scope: Scope, path: SamplePath) -> tuple[int, ...]:
        return tuple(self.whole(self.evaluate(index, scope, path)) for index in ref.args)

    def _scope(self, indices: Mapping[str, int]) -> Scope:
        return {name: self.mp.mpf(n) for name, n in indices.items()}


def _compare(op: str, left: Any, right: Any) -> Truth:
    pairs = list(zip(_entries(left), _entries(right), strict=True))
    size = 1 + sum(abs(x) + abs(y) for x, y in pairs)
    return next((getattr(operator, op)(x, y) for x, y in pairs if abs(x - y) > _CLEAR * size), None)


def _entries(value: Any) -> Point:
    return value if type(value) is tuple else (value,)


def _all(truths: Iterable[Truth]) -> Truth:
    result: Truth = True
    for truth in truths:
        if truth is False:
            return False
        result = result and truth
    return result


def _not(truth: Truth) -> Truth:
    return None if truth is None else not truth
