"""A statement as facts, a goal, and the conditions for being defined."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from verify.algebra import build
from verify.algebra.build import TRUE, both, ge, gt, implies, quantified
from verify.algebra.terms import Condition, Poly
from verify.effort import Effort
from verify.errors import Undecided, Unsupported
from verify.language.statement import Statement
from verify.language.tree import PROPERTIES, Expr, Kind, conjuncts, free_variables
from verify.tactics.definitions import Definitions
from verify.tactics.instances import DIMENSION
from verify.tactics.lower import Note, Scope


class Fact(NamedTuple):
    condition: Condition
    # The hypotheses that it rests on.
    sources: frozenset[str] = frozenset()


@dataclass
class Hypothesis:
    """`condition` is None if the prover cannot say it. Its `notes` may then be incomplete."""

    name: str
    condition: Condition | None
    notes: list[Note]
    # What its properties of functions imply, with those before it, or else the parts that the prover can say.
    consequences: list[Fact] = field(default_factory=list)

    @property
    def facts(self) -> list[Fact]:
        hints = [Fact(note.condition) for note in self.notes if note.role == "hint"]
        own = [] if self.condition is None else [Fact(self.condition, frozenset([self.name])), *hints]
        return own + self.consequences


class _Property(NamedTuple):
    source: str
    tree: Expr
    # The `all`s around it.
    binders: tuple[Expr, ...]

    @property
    def subject(self) -> tuple[Expr, tuple[tuple[str, Expr], ...]]:
        """The function, with the ranges of the indices that the property reads."""
        function = next(arg for arg in self.tree.args if arg.kind is Kind.FUNCTION)
        read = free_variables(self.tree)
        return function, tuple((b.name, b.args[1]) for b in self.binders if b.name in read)


class Problem:
    """With `pointwise`, properties of functions also give their inequalities between points."""

    def __init__(
        self, statement: Statement, effort: Effort, *, pointwise: bool = False, coordinates: bool = False
    ) -> None:
        self.statement = statement
        self.lowering = Definitions(statement, effort, coordinates)
        self.pointwise = pointwise
        self.hypotheses: list[Hypothesis] = []
        # Why the definedness of some hypothesis cannot be stated.
        self.gap: str | None = None
        self._properties: list[_Property] = []
        for name, formula in statement.hypotheses.items():
            self.hypotheses.append(self._hypothesis(name, formula.tree))

    def read(self, tree: Expr) -> tuple[Any, list[Note]]:
        """A formula as a condition, with its notes. Afterwards `lowering.opaque` is about this formula."""
        self.lowering.notes, self.lowering.opaque = [], False
        try:
            condition = self.lowering.lower(tree, {})
        except RecursionError:
            raise Unsupported("the definitions nest too deeply for the prover") from None
        return condition, list(dict.fromkeys(self.lowering.notes))

    def facts(self, before: int | None = None) -> list[Fact]:
        """What the hypotheses say, or those before a position, with what is always true."""
        given = [fact for hypothesis in self.hypotheses[:before] for fact in hypothesis.facts]
        always, dimension = [*self.lowering.equations], self.lowering.dimension()
        if "d" not in self.statement.rules:
            always.append(ge(dimension))
        if self.lowering.has_units:
            always.append(build.eq(DIMENSION.poly, dimension))
        return given + [Fact(condition) for condition in always]

    def dimension_notes(self) -> list[Note]:
        """What makes `d` a dimension. A rule that gives it may fail to."""
        dimension, notes = self.read(Expr("ref", name="d"))
        return [*notes, Note("form", ge(dimension), "d >= 0")]

    def _hypothesis(self, name: str, tree: Expr) -> Hypothesis:
        try:
            condition, notes = self.read(tree)
        except Undecided as error:
            self.gap = self.gap or f"the hypothesis `{name}` is out of reach: {error}"
            return Hypothesis(name, None, [])
        hypothesis = Hypothesis(name, None if self.lowering.opaque else condition, notes)
        for part in conjuncts(tree) if hypothesis.condition is None else ():
            with suppress(Undecided):
                condition, _ = self.read(part)
                if not self.lowering.opaque:
                    hypothesis.consequences.append(Fact(condition, frozenset([name])))
        for found in _properties(name, tree, ()) if hypothesis.condition else ():
            earlier = [other for other in self._properties if other.subject == found.subject]
            self._properties.append(found)
            for group in ([found], *([other, found] for other in earlier)):
                with suppress(Undecided):
                    implied = implies(self._inhabited(group), self._implied(group, found.subject[1], {}))
                    hypothesis.consequences.append(Fact(implied, frozenset(p.source for p in group)))
        return hypothesis

    def _inhabited(self, group: list[_Property]) -> Condition:
        """That no range around these properties is empty."""
        return both(*[gt(self.lowering.lower(b.args[1], {}).size) for found in group for b in found.binders])

    def _implied(
        self, group: list[_Property], binders: tuple[tuple[str, Expr], ...], scope: Scope
    ) -> Condition:
        """What one property of a function gives, or two together."""
        lowering = self.lowering
        if binders:
            members, index = lowering.lower(binders[0][1], scope), lowering.variable("integer")
            inner = self._implied(group, binders[1:], {**scope, binders[0][0]: index.poly})
            return quantified("all", index, inner, members.low, members.high)
        ref = group[0].subject[0]
        function = lowering.function(ref, lowering.indices(ref, scope))
        given: dict[str, Poly] = {}
        for found in group:
            others = [lowering.lower(arg, scope) for arg in found.tree.args if arg.kind is not Kind.FUNCTION]
            given[found.tree.op] = others[0] if others else function.value
        modulus, smoothness = given.get("convex"), given.get("smooth")
        if len(given) < len(group):
            return TRUE
        parts = []
        if given.keys() <= {"convex", "smooth"}:
            parts.append(function.constants(modulus, smoothness))
        if given.keys() in ({"smooth"}, {"quadratic"}):
            parts.append(function.differentiable())
        with suppress(Unsupported):
            if not self.pointwise:
                return both(*parts)
            if given.keys() <= {"convex", "smooth"} or given.keys() == {"quadratic"}:
                parts.append(function.inequalities(modulus, smoothness, "quadratic" in given))
            elif given.keys() == {"minimizer"}:
                parts.append(function.stationary(given["minimizer"]))
            elif smoothness is not None and "quadratic" not in given:
                bound = function.at(given["minimizer"]) if "minimizer" in given else given["lower_bound"]
                parts.append(function.gap(bound, smoothness))
        return both(*parts)


def _properties(source: str, tree: Expr, binders: tuple[Expr, ...]) -> Iterator[_Property]:
    for part in conjuncts(tree):
        if part.op in PROPERTIES:
            yield _Property(source, part, binders)
        elif part.op == "all" and part.args[1].op == "range" and not free_variables(part.args[1]):
            yield from _properties(source, part.args[0], (*binders, part))


def split(facts: list[Fact]) -> list[Fact]:
    """One fact for each conjunct, without repeats, and without the cases that an earlier fact plainly excludes."""
    parts: dict[Condition, Fact] = {}
    waiting = facts[::-1]
    while waiting:
        condition, sources = waiting.pop()
        cases = condition.args if condition.op == "or" else ()
        excluded = {case: parts[denial] for case in cases if (denial := build.negation(case)) in parts}
        if condition.op == "and":
            waiting += [Fact(part, sources) for part in reversed(condition.args)]
        elif excluded:
            rest = build.either(*[case for case in cases if case not in excluded])
            waiting.append(Fact(rest, sources.union(*[fact.sources for fact in excluded.values()])))
        else:
            parts.setdefault(condition, Fact(condition, sources))
    return list(parts.values())
