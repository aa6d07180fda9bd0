"""What is known at one place in a proof, with a quick test of what follows from it."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod
from typing import Any

from gmpy2 import mpq

from verify.algebra import build, lemmas
from verify.algebra.build import FALSE, TRUE, between, compare, gt, negation
from verify.algebra.factors import factored
from verify.algebra.terms import (
    ONE,
    RELATIONS,
    SERIES,
    Atom,
    Condition,
    Monomial,
    Poly,
    Term,
    fresh,
    subatoms,
)
from verify.kernel import rules, schemas, series
from verify.kernel.rules import Product
from verify.tactics.facts import (
    Equal,
    Fact,
    assumed,
    cite,
    follows,
    for_all,
    instances_of,
    nonzero,
    split,
    sum_of_products,
)
from verify.tactics.instances import instances, is_quantified, matching
from verify.tactics.logic import Proof
from verify.tactics.session import Session

_RLIMIT = 15_000
_MODELS = 12
# A quick test reads a fact with such an atom only if the question has the atom too.
_HARD = ("exp", "log", "power", "dot", "sin", "cos", *SERIES)
Test = Callable[[Poly], Condition]


class Context:
    def __init__(self, session: Session, facts: Iterable[Fact], parent: Context | None = None) -> None:
        self.session = session
        self.facts = split(facts)
        session.effort.spend(20 + 4 * len(self.facts), "the proof")
        self._parent = parent
        self._known: dict[Condition, Fact | None] = {}
        # Points that meet the facts. Most questions fail at one of them, which spares z3.
        self._models: deque[dict[Atom, mpq]] = deque(maxlen=_MODELS)
        self._results: dict[Hashable, Any] = {}
        self._children: dict[tuple[Condition, ...], Context] = {}

    def given(self, *conditions: Condition) -> Context:
        """What is proved there may assume the conditions. `Proof.under` brings it back."""
        if all(condition == TRUE for condition in conditions):
            return self
        if conditions not in self._children:
            self._children[conditions] = Context(self.session, [*self.facts, *map(assumed, conditions)], self)
        return self._children[conditions]

    def remembered[T](self, key: Hashable, work: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = work()
        return self._results[key]

    def fresh(self, sort: str, *terms: Term) -> Atom:
        return fresh(sort, *terms, *[fact.condition for fact in self.facts])

    def inside(self, low: Poly, high: Poly, *terms: Term) -> Range:
        """With a new index, which none of `terms` reads."""
        index = self.fresh("integer", low, high, *terms)
        return Range(index, low, high, self.given(between(low, index.poly, high)))

    def generally(self, goal: Condition, prove: Callable[[Context, Condition], Fact | None]) -> Fact | None:
        """An `all`, from its body at a new variable."""
        variable = self.fresh(goal.args[0].op, goal)
        body = prove(self.given(schemas.within(goal, variable.poly)), build.at(goal, variable.poly))
        return body and Fact(
            goal, Proof(rules.generalise, variable, goal.args[2:], Proof(self.session.closed, body))
        )

    def last_case(self, goal: Condition, prove: Callable[[Context, Condition], Fact | None]) -> Fact | None:
        """An `or`, from its last case where the others fail."""
        denied = [negation(case) for case in goal.args[:-1]]
        last = prove(self.given(*denied), goal.args[-1])
        return last and follows(goal, last.under(*denied))

    def holds(self, condition: Condition) -> Fact | None:
        """If it is quickly shown."""
        if condition.op == "and" or condition == FALSE:
            return each(condition, map(self.holds, condition.args)) if condition != FALSE else None
        if known := self._recalled(condition):
            return known
        if condition not in self._known:
            self._known[condition] = None
            self._known[condition] = self.evident(condition) or self._decide(condition)
        return self._known[condition]

    def sign(self, poly: Poly, test: Test = gt) -> tuple[int, Fact] | None:
        """1 or -1, if the polynomial times that is known to pass the test."""
        return next(((side, fact) for side in (1, -1) if (fact := self.holds(test(poly * side)))), None)

    def unit(self, fact: Fact) -> Fact | None:
        """The one comparison that a fact comes to once its other cases are ruled out."""
        if fact.condition.op != "or" or fact.condition == FALSE:
            return fact if fact.condition.op in RELATIONS else None
        *guards, last = fact.condition.args
        denied = self.holds(build.both(*map(negation, guards))) if last.op in RELATIONS else None
        return denied and fact.giving(last, denied)

    def _recalled(self, condition: Condition) -> Fact | None:
        return self._known.get(condition) or (self._parent._recalled(condition) if self._parent else None)

    @cached_property
    def _bounds(self) -> dict[Poly, list[Fact]]:
        bounds: dict[Poly, list[Fact]] = {}
        for fact in self.facts:
            if fact.condition.op in ("ge", "gt"):
                bounds.setdefault(fact.condition.args[0] - fact.condition.args[0].offset, []).append(fact)
        return bounds

    def evident(self, condition: Condition) -> Fact | None:
        """If it is a fact, a weaker bound than a fact, or a sum of products of positive atoms."""
        op = condition.op
        if op == "or":
            return next((case.giving(condition) for case in map(self.evident, condition.args) if case), None)
        if op == "ne" and not (poly := condition.args[0]).is_vector:
            return next(
                (nonzero(poly, n, fact) for n in (1, -1) if (fact := self.evident(gt(poly * n)))), None
            )
        if op not in ("ge", "gt"):
            return follows(TRUE) if condition == TRUE else None
        poly = condition.args[0]
        for fact in self._bounds.get(poly - poly.offset, ()):
            slack = poly.offset - fact.condition.args[0].offset
            if fact.condition == condition:
                return fact
            if slack > 0 or (slack == 0 and fact.condition.op == "gt"):
                return sum_of_products(
                    op, poly, [(ONE, (fact.factor,)), *[(ONE * slack, ())] * (slack > 0)], fact
                )
        return self._evident_atom(condition, poly.atom) if poly.atom else self._evident_sum(condition)

    def _evident_atom(self, condition: Condition, atom: Atom) -> Fact | None:
        op, arithmetic = condition.op, self.session.arithmetic
        if atom.op == "if":
            arms = [self.evident(compare(op, arm)) for arm in atom.args[1:]]
            branches = [cite(schemas.branch, *atom.args, position=n) for n in (0, 1)]
            return arithmetic(condition, *filter(None, arms), *branches) if all(arms) else None
        if atom.op == "exp" or (
            op == "ge" and (atom.op == "root" or (atom.op == "dot" and len({*atom.args}) == 1))
        ):
            return arithmetic(condition, cite(lemmas.definition, atom))
        inside = self.evident(compare(op, atom.args[0])) if atom.op in ("inverse", "root") else None
        return inside and follows(condition, inside, cite(lemmas.keeps_sign, atom, position=int(op == "gt")))

    def _evident_sum(self, condition: Condition) -> Fact | None:
        poly, premises = condition.args[0], list[Fact]()
        if any(factor < 0 for factor in poly.terms.values()):
            return None

        def product(monomial: Monomial, op: str) -> Product | None:
            odd = [atom.poly for atom, n in monomial if n % 2 or op == "gt"]
            signs = (None if compare(op, x) == condition else self.evident(compare(op, x)) for x in odd)
            if not (known := each(build.both(*[compare(op, x) for x in odd]), signs)):
                return None
            premises.append(known)
            factors = [(op, atom.poly) for atom, n in monomial for _ in range(n if op == "gt" else n % 2)]
            factors += [("square", atom.poly ** (n // 2)) for atom, n in monomial if n > 1 and op == "ge"]
            return ONE * poly.terms[monomial], tuple(factors)

        products = {}
        for monomial, _ in poly.ordered:
            if not (found := product(monomial, "ge")):
                return None
            products[monomial] = found
        if condition.op == "gt":
            strict = next(({m: found} for m in products if (found := product(m, "gt"))), None)
            if strict is None:
                return None
            products |= strict
        return sum_of_products(condition.op, poly, products.values(), *premises)

    def _decide(self, condition: Condition) -> Fact | None:
        if stated := next((fact for fact in self.facts if fact.condition == condition), None):
            return stated
        if condition.op == "or" and is_quantified(condition.args[-1]):
            return self.last_case(condition, Context.holds)
        if condition.op == "all":
            return self.generally(condition, Context.holds)
        factors = factored(condition.args[0])[1] if condition.op == "ne" else []
        if factors[1:] or (factors and factors[0][1] > 1):
            return self._nonzero_product(condition, [factor for factor, n in factors for _ in range(n)])
        if any(_is_met(negation(condition), model) for model in self._models):
            return None
        own = subatoms(condition, bound=False)
        ground = [fact for fact in self.facts if not is_quantified(fact.condition)]
        if any(atom.is_entry for atom in own):
            is_length = condition.op == "ne" and any(atom.op == "dot" for atom in own)
            ground += self.instances(list(own), vectors=is_length)
        usable = [fact for fact in ground if _is_light(fact.condition, own)]
        facts = [assumed(negation(condition)), *connected(usable, condition)]
        atoms = list(subatoms(*[fact.condition for fact in facts], bound=False))
        facts += [
            f for atom in atoms for f in (*instances_of(lemmas.definition, atom), *self.series_sign(atom))
        ]
        for a, b in combinations([lemmas.ORIGIN, *points(atoms)[:3]], 2):
            facts += instances_of(lemmas.convexity, a, b, 0)
        status, model, absurdity = self.session.check(facts, _RLIMIT)
        self._models += [model] * (status == "sat")
        return absurdity and follows(condition, absurdity.under(negation(condition)))

    def _nonzero_product(self, condition: Condition, factors: list[Poly]) -> Fact | None:
        known = self.holds(build.both(*map(build.ne, factors)))
        poly, scale = condition.args[0], factored(condition.args[0])[0]
        products = ((ONE * scale**2, tuple([("ne", factor) for factor in factors])), (-poly, (("eq", poly),)))
        return known and follows(condition, known, Proof(rules.sign, products))

    def instances(self, atoms: Sequence[Atom], vectors: bool = True) -> list[Fact]:
        values = matching(atoms, self.session)
        return split(
            instance
            for fact in self.facts
            if is_quantified(fact.condition)
            and (vectors or not any(a.is_vector for a in fact.condition.inside))
            for instance in instances(fact, values, self.session)
        )

    def series_sign(self, atom: Atom) -> list[Fact]:
        """The sign of a series whose terms have one."""
        if atom.op not in SERIES or atom.is_vector:
            return []
        inner = self.inside(*atom.args[2:], atom)
        term = build.at(atom, inner.index.poly)
        found = instances_of(series.empty, atom.op, inner.span, term) if atom.op in ("sum", "prod") else []
        tests = [(side, op) for side in (1, -1)[: 1 + (atom.op != "prod")] for op in ("gt", "ge")]
        shows = inner.context.holds
        if atom.op == "sum" and len(term.atoms) == 1 and any(part.is_vector for part in subatoms(term)):
            tests, shows = [(1, "ge")], inner.context.evident
        for side, op in tests:
            if known := shows(compare(op, term * side)):
                (lemma,) = instances_of(series.termwise, atom.op, inner.span, op, term, side)
                return [*found, lemma.using(inner.throughout(known))]
        return found


@dataclass(frozen=True)
class Range:
    """An index between two limits, and the context that knows it to be there."""

    index: Atom
    low: Poly
    high: Poly
    context: Context

    @property
    def span(self) -> series.Span:
        return self.index, self.low, self.high

    @property
    def size(self) -> Poly:
        return self.high + 1 - self.low

    def total(self, term: Poly, skip: int = 0) -> Poly:
        return build.series("sum", self.index, term, self.low + skip, self.high)

    def throughout(self, fact: Fact) -> Fact:
        return for_all(
            self.index, (self.low, self.high), Fact(fact.condition, Proof(self.context.session.closed, fact))
        )

    def always(self, proof: Proof) -> Proof:
        return Proof(
            rules.generalise, self.index, (self.low, self.high), Proof(self.context.session.closed, proof)
        )

    def summed(self, op: str, term: Poly, known: Proof) -> list[Proof]:
        """From which the sum has the sign that `known` gives its terms."""
        return [cite(series.termwise, "sum", self.span, op, term, 1), self.always(known)]

    def same_total(self, terms: Equal) -> Equal:
        lemma = cite(series.same_series, "sum", self.span, terms.old, terms.new, self.low, self.high)
        return Equal(self.total(terms.old), self.total(terms.new), lemma, self.always(terms))


def each(goal: Condition, parts: Iterable[Fact | None]) -> Fact | None:
    """The goal, if every part that gives it is shown. It stops at the first that is not."""
    found = []
    for part in parts:
        if part is None:
            return None
        found.append(part)
    return follows(goal, *found)


def points(atoms: Iterable[Atom]) -> list[lemmas.Point]:
    return [(atom.op, atom.args[0]) for atom in atoms if atom.op in ("exp", "log")]


def _is_met(condition: Condition, model: dict[Atom, mpq]) -> bool:
    """For a comparison of rational functions of the model's variables. Any other is not met."""

    def value(poly: Poly) -> mpq:
        at = {a: 1 / value(a.args[0]) if a.op == "inverse" else model[a] for a in poly.atoms}
        return sum((c * prod(at[a] ** n for a, n in m) for m, c in poly.terms.items()), mpq(0))

    is_rational = all(
        atom.op == "inverse" or (atom.is_variable and atom in model) for atom in condition.inside
    )
    with suppress(ZeroDivisionError):
        return (
            condition.op in RELATIONS
            and is_rational
            and compare(condition.op, ONE * value(*condition.args)) == TRUE
        )
    return False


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
    while wider := set().union(*[names for names in reads if names & reached]) - reached:
        reached |= wider
    return [fact for fact, names in zip(facts, reads, strict=True) if names <= reached]
