"""A statement as facts, a goal, and the conditions for being defined."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import permutations, product
from typing import Any, NamedTuple

from verify.algebra import build
from verify.algebra.build import TRUE, both, ge, gt, implies, quantified
from verify.algebra.terms import DIMENSION, ZERO, Atom, Condition, Poly
from verify.effort import Effort
from verify.errors import Undecided, Unsupported
from verify.kernel.classes import Stated, stated
from verify.kernel.definitions import Definitions
from verify.kernel.functions import Function, flag
from verify.kernel.lower import Note, Scope
from verify.kernel.solutions import convexity
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind, asserted_gradients, conjuncts, noun_of
from verify.vocabulary import CLASSES
from verify.vocabulary.classes import Facts


class Given(NamedTuple):
    condition: Condition
    # The hypotheses that it rests on.
    sources: frozenset[str] = frozenset()


@dataclass
class Hypothesis:
    """`condition` is None if it reads a run, or cannot be said. In the latter case its `notes` are incomplete."""

    name: str
    condition: Condition | None
    notes: list[Note]
    # What its properties of functions imply, with those before it, and the parts that read no run.
    consequences: list[Given] = field(default_factory=list)
    on_run: list[Given] = field(default_factory=list)

    @property
    def givens(self) -> list[Given]:
        own = [] if self.condition is None else [Given(self.condition, frozenset([self.name]))]
        return own + self.consequences


def needs(notes: Iterable[Note]) -> Condition:
    return both(*[note.condition for note in notes if note.is_needed])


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
        self._properties: list[Stated] = []
        # Those, and the nouns that have a meaning.
        self._stated: list[Stated] = []
        for name, formula in statement.hypotheses.items():
            self.hypotheses.append(self._hypothesis(name, formula.tree))

    def read(self, tree: Expr) -> tuple[Any, list[Note]]:
        """A formula as a condition, with its notes. Afterwards `lowering.opaque` is about this formula."""
        self.lowering.notes, self.lowering.opaque = [], False
        try:
            with self.lowering.on_every_path() as path:
                condition = self.lowering.lower(tree, {})
        except RecursionError:
            raise Unsupported("the definitions nest too deeply for the prover") from None
        if tree.kind is Kind.TRUTH and path in condition.free:
            condition = quantified("all", path, condition)
        return condition, list(dict.fromkeys(self.lowering.notes))

    def read_claim(self, tree: Expr) -> tuple[Any, list[Note]]:
        """As `read`, for a formula that must be about numbers, vectors and functions alone."""
        if self.statement.is_random(tree):
            raise Unsupported("the claim is about a random run")
        found = self.read(tree)
        if self.lowering.opaque:
            raise Unsupported("the claim reads iterates, `top`, or a gradient with no simple formula")
        return found

    def givens(self, before: int | None = None) -> list[Given]:
        """What the hypotheses say, or those before a position, with what the definitions say."""
        given = [given for hypothesis in self.hypotheses[:before] for given in hypothesis.givens]
        dimension = self.lowering.dimension()
        own = build.eq(DIMENSION.poly, dimension) if "d" in self.statement.rules else ge(dimension)
        return given + [Given(condition) for condition in (*self.lowering.equations, own)]

    def on_run(self, before: int | None = None) -> list[Given]:
        """What they say about the run."""
        return [given for hypothesis in self.hypotheses[:before] for given in hypothesis.on_run]

    def read_sequences(self) -> None:
        """Record the equations of every sequence of numbers, since a lemma may read one that the claim does not."""
        index = self.lowering.variable("integer").poly
        for name, rules in self.statement.rules.items():
            if self.lowering.is_sequence(name) and self.lowering.is_iterate(name):
                with suppress(Undecided, RecursionError), self.lowering.on_every_path():
                    self.lowering.entry(Expr("ref", name=name), rules[0].body.kind, (index,))

    def definedness(self, notes: list[Note]) -> list[tuple[int | None, list[Note]]]:
        """The notes of each hypothesis, a claim and `d`, each with how many hypotheses it may rest on."""
        groups = [*enumerate(h.notes for h in self.hypotheses), (None, notes), (None, self.dimension_notes())]
        return [(before, [*own, *self._of_runs(own)]) for before, own in groups]

    def _of_runs(self, notes: list[Note]) -> list[Note]:
        """That the runs behind these notes are defined, wherever one of them is read."""
        runs = [note for note in notes if note.role == "run"]
        unread = both(*[note.condition for note in runs])
        followed = self.lowering.follow_run(note.text for note in runs)
        return [replace(note, condition=build.either(unread, note.condition)) for note in followed]

    def dimension_notes(self) -> list[Note]:
        """What makes `d` a dimension. A rule that gives it may fail to."""
        dimension, notes = self.read(Expr("ref", name="d"))
        return [*notes, Note("form", ge(dimension), "d >= 0")]

    def _hypothesis(self, name: str, tree: Expr) -> Hypothesis:
        self.lowering.assumed = list(asserted_gradients(tree))
        try:
            condition, notes = self.read(tree)
        except Undecided as error:
            self.gap = self.gap or f"the hypothesis `{name}` is out of reach: {error}"
            return Hypothesis(name, None, [])
        finally:
            self.lowering.assumed = ()
        given = [Given(note.condition, frozenset([name])) for note in notes if note.role == "given"]
        hypothesis = Hypothesis(name, condition, notes, given)
        if self.lowering.opaque:
            hypothesis.condition, hypothesis.on_run = None, [Given(condition, frozenset([name]))]
        for part in conjuncts(tree) if hypothesis.condition is None else ():
            with suppress(Undecided):
                condition, _ = self.read(part)
                if not self.lowering.opaque:
                    hypothesis.consequences.append(Given(condition, frozenset([name])))
        plain = [part for part in conjuncts(tree) if not self.statement.is_random(part)]
        for found in (found for part in plain for found in stated(name, part)):
            self._stated.append(found)
            if found.tree.op == "defined":
                hypothesis.consequences += self._about(found, self._shown)
                continue
            self._properties.append(found)
            kinds = (Function.constants, Function.inequalities)[: 1 + self.pointwise]
            hypothesis.consequences += self._consequences(found, *kinds)
        return hypothesis

    def curvatures(self) -> list[tuple[Poly, Poly]]:
        """Pairs of a lower and an upper bound on curvature, for functions that are made of the same ones."""
        pairs, functions = [], {name for name, s in self.statement.symbols.items() if s.sort == "function"}
        for one, other in permutations(self._properties, 2):
            with suppress(Undecided, KeyError):
                below, above = (self._facts(found, {}) for found in (one, other))
                bases = [self.statement.reach(p.subject[0]) & functions for p in (one, other)]
                is_new = one.subject != other.subject and bases[0] == bases[1] and not below.uppers
                pairs += [pair for pair in product(below.lowers, above.uppers) if is_new and pair[0].terms]
        return list(dict.fromkeys(pairs))

    def _facts(self, found: Stated, scope: Scope) -> Facts:
        args = [self.lowering.lower(arg, scope) for arg in found.tree.args if arg.kind is not Kind.FUNCTION]
        return CLASSES[found.tree.op].facts(args, ZERO)

    def interpolations(self) -> list[Given]:
        """What the properties of functions say between points, in the form that suits multipliers."""
        given: list[Given] = []
        for found in self._properties:
            is_convex = any(
                CLASSES[p.tree.op].is_convex for p in self._properties if p.subject == found.subject
            )
            given += self._consequences(found, partial(Function.inequalities, is_convex=is_convex))
        for found in self._stated:
            given += self._about(found, self._without_gradients)
        for name, symbol in self.statement.symbols.items():
            if symbol.sort == "set":
                indices = [self.lowering.variable("integer") for _ in symbol.indices]
                condition = convexity(name, [index.poly for index in indices])
                for index, letter in reversed(list(zip(indices, symbol.indices, strict=True))):
                    condition = quantified("all", index, condition, ZERO, self.lowering.size(letter) - 1)
                given.append(Given(condition, frozenset()))
        return given

    def _about(self, found: Stated, kind: Callable[[Stated, Scope], Condition]) -> Iterator[Given]:
        with suppress(Undecided):
            if (implied := self._for_all(found.subject[1], {}, partial(kind, found))) != TRUE:
                yield Given(implies(self._inhabited([found]), implied), frozenset([found.source]))

    def _shown(self, found: Stated, scope: Scope) -> Condition:
        """The flags for the qualities that a noun shows."""
        lowering, (subject, *others, _), parts = self.lowering, found.tree.args, []
        for quality, op in CLASSES[found.tree.name].shows.items():
            if subject.kind is Kind.REGION:
                own = lowering.lower(subject, scope).is_bounded
                # Anything but the flag of one free set is only enough for being bounded.
                atom = own.args[0].atom if own.op == "gt" else None
                parts.append(own if atom and atom.name.startswith("?bounded ") else TRUE)
            else:
                premise = build.compare(op, lowering.lower(others[-1], scope)) if op else TRUE
                parts.append(implies(premise, flag(quality, subject.name, *lowering.indices(subject, scope))))
        return both(*parts)

    def _without_gradients(self, found: Stated, scope: Scope) -> Condition:
        """What a property says where a function need not have a gradient, or a minimiser is over a set."""
        lowering, noun, ref = self.lowering, CLASSES[noun_of(found.tree)], found.subject[0]
        if not (noun.names_minimiser or (noun.is_convex and found.tree.op != "defined")):
            return TRUE
        solutions, indices = lowering.solutions, lowering.indices(ref, scope)
        function = lowering.function(ref, indices)
        if noun.names_minimiser:
            region = lowering.lower(found.tree.args[2], scope) if found.tree.op == "defined" else None
            point = lowering.lower(found.tree.args[0], scope)
            return (
                both(*solutions.optimality(function, region, point))
                if region or solutions.is_rough(function)
                else TRUE
            )
        is_symbol = function.value == Atom("real", (*indices, function.point.poly), ref.name).poly
        is_rough = is_symbol and not solutions.classes.is_differentiable(ref.name, indices)
        return convexity(ref.name, indices, self._facts(found, scope).lowers[0]) if is_rough else TRUE

    def _consequences(self, found: Stated, *kinds: Callable[..., Condition]) -> Iterator[Given]:
        """Of a property alone, and with each earlier one of the same function."""
        earlier = self._properties[: self._properties.index(found)]
        for group in ([found], *([other, found] for other in earlier if other.subject == found.subject)):
            for kind in kinds:
                with suppress(Undecided):
                    implied = self._for_all(found.subject[1], {}, partial(self._implied, group, kind))
                    yield Given(implies(self._inhabited(group), implied), frozenset(p.source for p in group))

    def _inhabited(self, group: list[Stated]) -> Condition:
        """That no range around these properties is empty."""
        return both(*[gt(self.lowering.lower(b.args[1], {}).size) for found in group for b in found.binders])

    def _for_all(
        self, binders: tuple[tuple[str, Expr], ...], scope: Scope, condition: Callable[[Scope], Condition]
    ) -> Condition:
        if not binders:
            return condition(scope)
        members, index = self.lowering.lower(binders[0][1], scope), self.lowering.variable("integer")
        inner = self._for_all(binders[1:], {**scope, binders[0][0]: index.poly}, condition)
        return quantified("all", index, inner, members.low, members.high)

    def _implied(self, group: list[Stated], kind: Callable[..., Condition], scope: Scope) -> Condition:
        """What one property of a function gives, or two together: about its constants, or between points."""
        lowering = self.lowering
        ref = group[0].subject[0]
        function = lowering.function(ref, lowering.indices(ref, scope))
        facts = [self._facts(found, scope) for found in group]
        return kind(function, facts[-1], facts[0] if facts[1:] else None)
