"""Tracing a draw: every law becomes a subset, a permutation or a choice among listed values."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from gmpy2 import mpq

from verify import limits
from verify.engines.values import Members, Undefined, Unfixed, entrywise, scalars, shaped, within
from verify.errors import InputError, Place
from verify.graph.node import ONE, ZERO, Draw, Fault, Node, Value
from verify.language.rules import Rule, Slot
from verify.language.tree import Expr, Kind
from verify.vocabulary import LAWS, ORACLES
from verify.vocabulary.laws import Arrangement, Law, Outcomes

if TYPE_CHECKING:
    from verify.engines.formulas import FormulaTracer, Scope

# No engine can list the orders of nearly this many items, so it is not worth tracing more.
_PERMUTED = 10_000


def draw(
    tracer: FormulaTracer, rule: Rule, indices: tuple[int, ...], stamp: tuple[int, ...], scope: Scope
) -> Any:
    limits = tracer.admitted.get((rule.name, rule.pattern))
    admitted = limits is not None and all(scope[index] < limit for index, limit in limits.items())
    if not admitted and rule.name in tracer.statement.noise:
        tracer.unadmitted.append((rule, scope))
    return Drawing(tracer, Draw(rule.name, indices, stamp, "choice", 0), admitted).law(rule.body, scope)


def noise_condition(tracer: FormulaTracer, rule: Rule, scope: Scope, *, exists: bool) -> Value:
    """That the noise of a draw meets its oracle's terms.

    Where the variance is negative the draw is undefined, and nothing is asked. `exists` asks that it never is.
    An index in `scope` may be a node, if no law of the noise singles out some of its values.
    """
    indices: Any = tuple([tracer.trace(slot.tree, scope) for slot in rule.pattern])
    drawing = Drawing(tracer, Draw(rule.name, indices, (), "choice", 0))

    def condition(law: Expr) -> Value:
        if law.op == "if":
            test = tracer.trace(law.args[0], scope)
            return tracer.select(
                test, lambda: condition(law.args[1]), lambda: condition(law.args[2]), law.args[0]
            )
        if law.op not in ORACLES:
            return ONE
        variance = tracer.trace(law.args[1], scope)

        def admits() -> Value:
            errors = drawing.errors()
            return ONE if errors is None else drawing.admits(LAWS[law.op], errors, variance)

        is_law = tracer.graph.compare("ge", variance, ZERO)
        return tracer.select(is_law, admits, lambda: ZERO if exists else ONE, law.args[1])

    return condition(rule.body)


class Drawing:
    """Traces one draw. It is what a law's `trace` is handed."""

    def __init__(self, tracer: FormulaTracer, draw: Draw, admitted: bool = False) -> None:
        self.admitted = admitted
        self.tracer = tracer
        self.graph = tracer.graph
        self.draw = draw

    def law(self, tree: Expr, scope: Scope) -> Any:
        tracer, place = self.tracer, tree.place
        if tree.op == "if":
            test = self.earlier(tracer.trace(tree.args[0], scope), place)
            return tracer.select(
                test, lambda: self.law(tree.args[1], scope), lambda: self.law(tree.args[2], scope), tree
            )
        return LAWS[tree.op].trace(self, tree, scope)

    def degree(self) -> float:
        return self.tracer.degrees.needed()

    def arguments(self, tree: Expr, scope: Scope) -> list[Any]:
        return [self.earlier(self.tracer.trace(arg, scope), tree.place) for arg in tree.args]

    def arranged(self, law: Arrangement, tree: Expr, args: list[Value], sizes: tuple[int, ...] = ()) -> Any:
        """`sizes` are the values of the first arguments. The others may be random."""
        graph, place = self.graph, tree.place
        if len(sizes) < len(args):
            return self.tracer.cases(
                args[len(sizes)], lambda n: self.arranged(law, tree, args, (*sizes, n)), tree.kind, place
            )
        sort, n, size = law.selection(sizes)
        if not 0 <= size <= n:
            written = f"{law.name}({', '.join(map(str, sizes))})"
            raise Undefined(Fault(f"the law {written}, which does not exist", place))
        within(n, limits.RANGE, f"the number of items that {self.draw.name} draws from")
        if sort == "permutation":
            within(n, _PERMUTED, f"the number of items that {self.draw.name} permutes")
        graph.effort.spend(n)
        value = law.value(graph, graph.draw(self.draw._replace(law=sort, n=n, size=size)))
        return Members(value, mpq(size)) if tree.kind is Kind.SET else value

    def outcomes(self, tree: Expr, scope: Scope) -> Outcomes:
        """A table's values and probabilities. A branch between tables lists both, one with probability 0."""
        tracer, graph = self.tracer, self.graph
        if tree.op == "table":
            traced = [tracer.guarded(partial(tracer.trace, arg, scope), arg.kind) for arg in tree.args[::2]]
            values = [self.earlier(value, tree.place) for value in traced]
            chances = [self.earlier(tracer.trace(arg, scope), tree.place) for arg in tree.args[1::2]]
            return list(zip(values, chances, strict=True))
        test = self.earlier(tracer.defined(tracer.trace(tree.args[0], scope)), tree.place)
        if type(test) is not Node:
            return self.outcomes(tree.args[1 if test else 2], scope)
        listed: Outcomes = []
        for taken, branch in ((test, tree.args[1]), (graph.negation(test), tree.args[2])):
            try:
                outcomes = self.outcomes(branch, scope)
            except Undefined as error:
                outcomes = [(tracer.faulty(error.fault, tree.kind), ONE)]
            listed += [(value, graph.select(taken, chance, ZERO)) for value, chance in outcomes]
        return listed

    def is_law(self, outcomes: Outcomes) -> Value:
        graph, chances = self.graph, [chance for _, chance in outcomes]
        return graph.every(
            [*(graph.compare("ge", p, ZERO) for p in chances), graph.compare("eq", graph.sum(chances), ONE)]
        )

    def choice(self, outcomes: Outcomes, place: Place | None) -> Any:
        graph, valid = self.graph, self.is_law(outcomes)
        fault = graph.fault(Fault("a law whose probabilities are negative or do not sum to 1", place))
        self.tracer.defined(graph.select(valid, ONE, fault))
        outcomes = [
            (value, chance) for value, chance in outcomes if type(chance) is Node or chance
        ] or outcomes
        # Engines only ever see proper laws; where this one is not, its value is undefined anyway.
        chances = [graph.select(valid, chance, mpq(1, len(outcomes))) for _, chance in outcomes]
        index = graph.entry(graph.draw(self.draw._replace(n=len(outcomes)), chances), 0)
        chosen = self.tracer.pick(index, [value for value, _ in outcomes], place)
        return entrywise(lambda entry: graph.select(valid, entry, fault), (chosen,), place)

    def errors(self) -> Outcomes | None:
        for rule in self.tracer.statement.noise.get(self.draw.name, ()):
            pairs: list[tuple[Slot, Any]] = list(zip(rule.pattern, self.draw.indices, strict=True))
            if all(type(index) is Node or slot.covers(Slot(None, int(index))) for slot, index in pairs):
                return self.outcomes(
                    rule.body, {v: self.graph.sub(n, mpq(offset)) for (v, offset), n in pairs if v}
                )
        return None

    def admits(self, law: Law, errors: Outcomes, variance: Value) -> Value:
        graph, place = self.graph, None

        def mean(values: Sequence[Value]) -> Value:
            return graph.sum([graph.select(graph.compare("eq", p, ZERO), ZERO, graph.mul(p, value))
                              for value, (_, p) in zip(values, errors, strict=True)])  # fmt: skip

        vectors = [scalars(error) for error, _ in errors]
        bias = entrywise(lambda *entries: graph.compare("eq", mean(entries), ZERO), vectors, place)
        spread = mean([self.tracer.dot(vector, vector, place) for vector in vectors])
        return graph.every(
            [self.is_law(errors), *bias * (not law.is_biased), graph.compare("le", spread, variance)]
        )

    def noisy(self, law: Law, mean: Any, variance: Value, place: Place | None) -> Any:
        graph = self.graph
        is_law = graph.compare("ge", variance, ZERO)
        negative = graph.fault(Fault("an oracle with a negative variance", place))
        self.tracer.defined(graph.select(is_law, ONE, negative))
        if (errors := self.errors()) is None:
            if graph.compare("eq", variance, ZERO) == ONE or mean == ():
                return mean
            raise Unfixed(self.draw.name, self.draw.indices)
        value = entrywise(graph.add, (mean, self.choice(errors, place)), place)
        if self.admitted:
            # The proof took the state to be defined.
            return shaped(graph.needing(scalars(value), [variance]), value)
        # No engine can then rest a verdict on a draw whose noise breaks the oracle's terms.
        broken = graph.fault(Fault(f"the noise of {self.draw.label} is not admissible", place, certain=False))
        admissible = self.admits(law, errors, variance)
        return entrywise(
            lambda entry: graph.select(is_law, graph.select(admissible, entry, broken), negative),
            (value,),
            place,
        )

    def earlier(self, value: Any, place: Place | None) -> Any:
        parts = scalars(value)
        if self.draw.stamp and any(type(part) is Node and part.stamp >= self.draw.stamp for part in parts):
            raise InputError(f"the law of `{self.draw.label}` may read only strictly earlier steps", place)
        return value
