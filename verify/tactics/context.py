"""What is known at one place in a proof, with a quick test of what follows from it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, TypeVar

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import FALSE, TRUE, between, ge, gt, implies, negation
from verify.algebra.factors import factored
from verify.algebra.terms import SERIES, Atom, Condition, Poly, Term, fresh, subatoms
from verify.tactics import lemmas
from verify.tactics.instances import instances, is_quantified
from verify.tactics.problem import Fact, split
from verify.tactics.session import Session, Step

_RLIMIT = 15_000
# A quick test reads a fact with such an atom only if the question has the atom too.
_HARD = ("exp", "log", "power", "dot", "sin", "cos", *SERIES)
T = TypeVar("T")


class Context:
    def __init__(self, session: Session, facts: Iterable[Fact], parent: "Context | None" = None) -> None:
        self.session = session
        self.facts = split(list(facts))
        session.effort.spend(20 + 4 * len(self.facts), "the proof")
        self._parent = parent
        self._known: dict[Condition, list[Step] | None] = {}
        self._results: dict[Hashable, tuple[Any, list[Step]]] = {}
        self._children: dict[tuple[Condition, ...], Context] = {}

    def given(self, *conditions: Condition) -> "Context":
        if all(condition == TRUE for condition in conditions):
            return self
        if conditions not in self._children:
            self._children[conditions] = Context(self.session, [*self.facts, *map(Fact, conditions)], self)
        return self._children[conditions]

    def remembered(self, key: Hashable, work: Callable[[], T]) -> T:
        """The result of `work`, which is done once. The steps that it took join the session's each time."""
        steps = self.session.steps
        if key in self._results:
            steps += self._results[key][1]
        else:
            start, result = len(steps), work()
            self._results[key] = result, steps[start:]
        return self._results[key][0]

    def fresh(self, sort: str, *terms: Term) -> Atom:
        return fresh(sort, *terms, *[fact.condition for fact in self.facts])

    def inside(self, low: Poly, high: Poly, *terms: Term) -> tuple[Atom, "Context"]:
        """A new index, and the context in which it lies in a range."""
        index = self.fresh("integer", low, high, *terms)
        return index, self.given(between(low, index.poly, high))

    def holds(self, condition: Condition) -> bool:
        """Whether it is quickly shown. The steps join the session's."""
        if condition in (TRUE, FALSE) or condition.op == "and":
            return condition != FALSE and self.session.attempt(lambda: all(map(self.holds, condition.args)))
        steps = self.session.steps
        if (inherited := self._recalled(condition)) is not None:
            steps += inherited
            return True
        if condition not in self._known:
            start, self._known[condition] = len(steps), None
            if self.session.attempt(lambda: self.is_evident(condition) or self._decide(condition)):
                self._known[condition] = steps[start:]
        return self._known[condition] is not None

    def sign(self, poly: Poly, *, strict: bool = True) -> int:
        """1 or -1 if it is known to be positive or negative, and else 0. Unless `strict`, 0 counts as either."""
        test = gt if strict else ge
        return 1 if self.holds(test(poly)) else -1 if self.holds(test(-poly)) else 0

    def _recalled(self, condition: Condition) -> list[Step] | None:
        known = self._known.get(condition)
        return self._parent._recalled(condition) if known is None and self._parent else known

    @cached_property
    def _bounds(self) -> dict[Poly, list[Fact]]:
        bounds: dict[Poly, list[Fact]] = {}
        for fact in self.facts:
            if fact.condition.op in ("ge", "gt"):
                bounds.setdefault(fact.condition.args[0] - fact.condition.args[0].offset, []).append(fact)
        return bounds

    def is_evident(self, condition: Condition) -> bool:
        """Whether it is a fact, a weaker bound than a fact, or a sum of products of positive atoms."""
        if condition in (TRUE, FALSE):
            return condition == TRUE
        if condition.op == "or":
            return any(self.session.attempt(lambda p=part: self.is_evident(p)) for part in condition.args)  # type: ignore[misc]
        if condition.op == "ne":
            return self.is_evident(build.either(gt(condition.args[0]), gt(-condition.args[0])))
        if condition.op not in ("ge", "gt"):
            return False
        poly, strict = condition.args[0], condition.op == "gt"
        for fact in self._bounds.get(poly - poly.offset, ()):
            slack = poly.offset - fact.condition.args[0].offset
            if slack > 0 or (slack == 0 and (fact.condition.op == "gt" or not strict)):
                self.session.steps.append(Step(sources=fact.sources))
                return True
        if atom := poly.atom:
            if atom.op == "if":
                return all(self.is_evident(build.compare(condition.op, arm)) for arm in atom.args[1:])
            if atom.op in ("inverse", "root"):
                return (atom.op == "root" and not strict) or self.is_evident(
                    build.compare(condition.op, atom.args[0])
                )
            return atom.op == "exp" or (atom.op == "dot" and atom.args[0] == atom.args[1] and not strict)
        if any(factor < 0 for factor in poly.terms.values()):
            return False

        def signed(monomial: tuple[tuple[Atom, int], ...], test: Callable[[Poly], Condition]) -> bool:
            factors = [test(atom.poly) for atom, n in monomial if n % 2 or test is gt]
            return self.session.attempt(lambda: all(c != condition and self.is_evident(c) for c in factors))

        monomials = [monomial for monomial, _ in poly.ordered]
        return all(signed(m, ge) for m in monomials) and (not strict or any(signed(m, gt) for m in monomials))

    def _decide(self, condition: Condition) -> bool:
        if condition.op == "or" and is_quantified(condition.args[-1]):
            return self.given(*map(negation, condition.args[:-1])).holds(condition.args[-1])
        if condition.op == "all":
            variable = self.fresh(condition.args[0].op, condition)
            limits = (
                [between(condition.args[2], variable.poly, condition.args[3])] if condition.args[2:] else []
            )
            return self.given(*limits).holds(build.at(condition, variable.poly))
        factors = factored(condition.args[0])[1] if condition.op == "ne" else []
        if factors[1:] or (factors and factors[0][1] > 1):
            return all(self.holds(build.ne(factor)) for factor, _ in factors)
        own = subatoms(condition, bound=False)
        ground = [fact for fact in self.facts if not is_quantified(fact.condition)]
        if any(atom.is_entry for atom in own):
            ground += self.instances(list(own), vectors=False)
        usable = [fact for fact in ground if _is_light(fact.condition, own)]
        facts = [Fact(negation(condition)), *connected(usable, condition)]
        atoms = list(subatoms(*[fact.condition for fact in facts], bound=False))
        known = [lemma for atom in atoms for lemma in (*lemmas.definition(atom), *self.series_sign(atom))]
        pairs = combinations([lemmas.ORIGIN, *lemmas.points(atoms)[:3]], 2)
        known += [lemma for a, b in pairs for lemma in lemmas.convexity(a, b, 0)]
        return self.session.check([*facts, *map(Fact, known)], _RLIMIT).status == "unsat"

    def instances(self, atoms: Sequence[Atom], vectors: bool = True) -> list[Fact]:
        found = []
        for fact in self.facts:
            if is_quantified(fact.condition) and (
                vectors or not any(a.is_vector for a in fact.condition.inside)
            ):
                found += [
                    Fact(instance, fact.sources)
                    for instance in instances(fact.condition, atoms, self.session.effort)
                ]

        return split(found)

    def series_sign(self, atom: Atom) -> list[Condition]:
        """The sign of a series whose terms have one."""
        if atom.op not in SERIES or atom.is_vector:
            return []
        index, inner = self.inside(*atom.args[2:], atom)
        term, inhabited = build.at(atom, index.poly), ge(atom.args[3], atom.args[2])
        empty = {"sum": build.eq(atom.poly), "prod": build.eq(atom.poly, 1)}.get(atom.op, TRUE)
        found = [build.either(inhabited, empty)]
        if atom.op == "sum" and len(term.atoms) == 1 and any(part.is_vector for part in subatoms(term)):
            return (
                [*found, ge(atom.poly)]
                if inner.session.attempt(lambda: inner.is_evident(ge(term)))
                else found
            )
        for side in (mpq(1),) if atom.op == "prod" else (mpq(1), mpq(-1)):
            for test in (gt, ge):
                if inner.holds(test(term * side)):
                    return [*found, implies(inhabited, test(atom.poly * side))]
        return found


def _is_light(condition: Condition, own: dict[Atom, None]) -> bool:
    """Whether it brings in nothing hard, and other entries only if it ties them to an entry in question."""
    others = [atom for atom in condition.inside if atom not in own]
    if any(atom.op in _HARD or atom.is_vector for atom in others):
        return False
    return not any(atom.is_entry for atom in others) or any(a.is_entry and a in own for a in condition.inside)


def symbols(term: Term) -> set[str]:
    return {variable.name for variable in term.free} | {a.name for a in subatoms(term) if a.is_entry}


def connected(facts: Sequence[Fact], seed: Term) -> list[Fact]:
    """The facts that share symbols with `seed`, directly or through others. `FALSE` is connected with all."""
    if seed == FALSE:
        return list(facts)
    reached, reads = symbols(seed), [symbols(fact.condition) for fact in facts]
    size = -1
    while size < (size := len(reached)):
        reached = reached.union(*[names for names in reads if names & reached])
    return [fact for fact, names in zip(facts, reads, strict=True) if names <= reached]
