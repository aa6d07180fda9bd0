"""A goal as one polynomial query: its negation, the facts that bear on it, and lemmas about their atoms."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import FALSE, TRUE, negation
from verify.algebra.factors import factored
from verify.algebra.terms import ONE, RELATIONS, Atom, Condition, Poly, add, as_poly, subatoms
from verify.tactics import lemmas
from verify.tactics.context import Context, connected
from verify.tactics.functions import affine_gradient
from verify.tactics.instances import instances, is_quantified
from verify.tactics.problem import Fact, split
from verify.tactics.series import between_sums, series_lemmas
from verify.tactics.session import Step
from verify.tactics.simplify import Simplifier

_POINTS = 9
_EXACT = ("inverse", "root", "if", "floor", "ge", "gt", "eq", "ne", "and", "or")


class Ground:
    def __init__(self, context: Context, goal: Condition) -> None:
        self.context = context
        self.simplifier = Simplifier(context)
        self.denial = self.simplifier.condition(negation(goal))
        self.facts = [Fact(self.denial)]
        related = connected(context.facts, goal)
        self._quantified = [fact for fact in [*related, Fact(self.denial)] if is_quantified(fact.condition)]
        if self.denial != FALSE:
            self._add(fact for fact in related if not is_quantified(fact.condition))
            self._saturate()
        self.facts = split([*self.facts, *map(Fact, self.simplifier.relied)])
        self._eliminate_vectors()

    @classmethod
    def of(cls, context: Context, goal: Condition) -> "Ground":
        return context.remembered(("ground", goal), lambda: cls(context, goal))

    @property
    def atoms(self) -> list[Atom]:
        self.context.session.effort.spend(3 * len(self.facts), "the proof")
        return list(subatoms(*[fact.condition for fact in self.facts], bound=False))

    @property
    def is_exact(self) -> bool:
        """Whether a model of the query, with whole integers, is a counterexample."""
        plain = all((atom.is_variable and not atom.is_vector) or atom.op in _EXACT for atom in self.atoms)
        return plain and not self._quantified

    def _add(self, facts: Iterable[Fact]) -> None:
        self.facts += [Fact(self.simplifier.condition(fact.condition), fact.sources) for fact in facts]

    def _saturate(self) -> None:
        """Instances may bring new entries in the first round only, or a recurrence would unroll for ever."""
        seen: set[Atom | Fact] = set()
        for round_ in range(3):
            atoms = self.atoms
            present = {*atoms}
            for fact in self._quantified:
                for instance in instances(fact.condition, atoms, self.context.session.effort):
                    new = Fact(instance, fact.sources)
                    entries = (atom for atom in subatoms(instance, bound=False) if atom.is_entry)
                    if new not in seen and instance != TRUE and (not round_ or {*entries} <= present):
                        seen.add(new)
                        self._add([new])
            atoms = self.atoms
            if not round_:
                self._add(map(Fact, between_sums(atoms, self.context)))
            for atom in atoms:
                if atom not in seen:
                    seen.add(atom)
                    self._add(map(Fact, series_lemmas(atom, self.context, atoms)))
        self._add(map(Fact, self._logarithms(self.atoms)))
        quadratics = {
            a.name for fact in self.context.facts for a in fact.condition.inside if "quadratic(" in a.name
        }
        gradients = [atom for atom in self.atoms if f"quadratic({atom.name[1:]})" in quadratics]
        self._add(Fact(affine_gradient(atom)) for atom in gradients)

    def unit(self, fact: Fact) -> Condition | None:
        """The one comparison that a fact comes to once the context rules out its other cases."""
        if fact.condition.op != "or":
            return fact.condition if fact.condition.op in RELATIONS else None
        *guards, last = fact.condition.args
        if last.op in RELATIONS and all(self.context.holds(negation(guard)) for guard in guards):
            return last
        return None

    def _eliminate_vectors(self) -> None:
        """Where a fact says |v|² = 0, write one vector of v in terms of the others."""
        for position in range(len(self.facts)):
            fact = self.facts[position]
            last = (
                fact.condition.args[-1]
                if fact.condition.op == "or" and fact.condition.args
                else fact.condition
            )
            solved = _solved(last.args[0]) if last.op == "eq" and position else None
            if solved and self.unit(fact):
                self.context.session.steps.append(Step(sources=fact.sources))
                self.facts = [Fact(build.substitute(c, solved), sources) for c, sources in self.facts]
                self.denial = build.substitute(self.denial, solved)

    def _logarithms(self, atoms: list[Atom]) -> Iterator[Condition]:
        """Split the logarithms whose factors occur in other logarithms."""
        logs = {atom: self._factors(atom.args[0]) for atom in atoms if atom.op == "log"}
        for atom, factors in logs.items():
            others = {factor for other, parts in logs.items() if other != atom for factor, _ in parts}
            varying = [factor for factor, _ in factors if factor.value is None] or [
                factor for factor, _ in factors
            ]
            shared = {*varying} <= others or any(build.log(factor).atom in logs for factor in varying)
            if factors != [(atom.args[0], 1)] and shared:
                yield lemmas.log_of_product(atom, factors)

    def _factors(self, poly: Poly) -> list[tuple[Poly, int]]:
        below = [(atom.args[0], max(poly.by_power(atom))) for atom in poly.atoms if atom.op == "inverse"]
        for factor, n in below:
            poly *= factor**n
        scale, above = factored(self.simplifier.poly(poly))
        factors = [(as_poly(prime), n) for prime, n in build.primes(abs(scale))] if scale else []
        for factor, n in [*above, *[(factor, -n) for factor, n in below]]:
            factors.append((factor * (self.context.sign(factor) or 1), n))
        return factors

    def query(self, order: int = 0, anchors: Iterable[mpq] = ()) -> list[Fact]:
        """The facts with lemmas. Each of `anchors` is a value of exp near which more is wanted."""
        atoms = self.atoms
        points = [lemmas.ORIGIN, *lemmas.points(atoms)[:_POINTS]]
        pairs = list(combinations(points, 2))
        for value in anchors:
            fixed = lemmas.Point(build.log(as_poly(value)), ONE * value)
            pairs += [(point, fixed) for point in points[1:]]
        known = [lemma for a, b in pairs for lemma in lemmas.convexity(a, b, order)]
        known = [*map(self._cleared, known), *lemmas.relations(atoms)]
        atoms = list(subatoms(*atoms, *known, bound=False))
        for atom in atoms:
            # With its denominator cleared, the remainder of a division is seen to be whole.
            known += (
                map(self._cleared, lemmas.definition(atom)) if atom.op == "floor" else lemmas.definition(atom)
            )
        return split([*self.facts, *map(Fact, [*known, *self.simplifier.relied])])

    def _cleared(self, condition: Condition) -> Condition:
        if condition.op in ("and", "or"):
            return build.rebuilt(condition, [self._cleared(part) for part in condition.args])
        return build.compare(condition.op, self.simplifier.cleared(condition.args[0]))


def _solved(square: Poly) -> dict[Atom, Poly] | None:
    """If `square` is a multiple of |x - w|² for a vector atom x that w does not read, x and w."""
    # The most involved vector goes, so that the simple ones stay recognisable.
    dots = sorted([atom for atom in square.atoms if atom.op == "dot"], key=lambda atom: -len(atom.inside))
    for own in dots:
        x, other = own.args
        scale = square.by_power(own).get(1, ONE * 0).value
        if x == other and scale and x.atom.op != "unit":
            mixed = [atom for atom in dots if x in atom.args and atom != own]
            w = add(square.by_power(a).get(1, ONE) * (add(a.args) - x) for a in mixed) / (-2 * scale)
            if build.dot(x - w, x - w) * scale == square and x.atom not in subatoms(w):
                return {x.atom: w}
    return None
