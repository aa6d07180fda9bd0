"""A goal as one polynomial query: its negation, the facts that bear on it, and lemmas about their atoms."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from gmpy2 import mpq

from verify.algebra import build, lemmas
from verify.algebra.build import FALSE, TRUE, either, ge, negation
from verify.algebra.factors import factored
from verify.algebra.terms import ONE, Atom, Condition, Poly, add, as_poly, subatoms
from verify.kernel import functions, schemas
from verify.tactics.context import Context, connected, points
from verify.tactics.facts import Fact, assumed, cite, follows, instances_of, replaced, split
from verify.tactics.instances import instances, is_quantified, matching
from verify.tactics.series import between_sums, series_lemmas
from verify.tactics.simplify import Simplifier

_POINTS = 9
_EXACT = ("inverse", "root", "if", "floor", "ge", "gt", "eq", "ne", "and", "or")


class Ground:
    """Its facts may all assume that the goal fails."""

    def __init__(self, context: Context, goal: Condition) -> None:
        self.context, self.goal = context, goal
        self.simplifier = Simplifier(context)
        self.denial = self.simplifier.fact(assumed(negation(goal)))
        self.facts = [self.denial]
        related = connected(context.facts, goal)
        self._quantified = [fact for fact in [*related, self.denial] if is_quantified(fact.condition)]
        if self.denial.condition != FALSE:
            self._add(fact for fact in related if not is_quantified(fact.condition))
            self._saturate()
        self.facts = split([*self.facts, *self.simplifier.relied])
        self._eliminate_vectors()

    @classmethod
    def of(cls, context: Context, goal: Condition) -> Ground:
        return context.remembered(("ground", goal), lambda: cls(context, goal))

    def proving(self, absurdity: Fact) -> Fact:
        return follows(self.goal, absurdity.under(negation(self.goal)))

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
        self.facts += [self.simplifier.fact(fact) for fact in facts]

    def _saturate(self) -> None:
        """Instances may bring new entries in the first round only, or a recurrence would unroll for ever."""
        seen: set[Atom | Fact] = set()
        session = self.context.session
        for round_ in range(3):
            atoms = self.atoms
            present = {*atoms}
            for fact in self._quantified:
                for new in instances(fact, matching(atoms, session), session):
                    entries = (atom for atom in subatoms(new.condition, bound=False) if atom.is_entry)
                    if new not in seen and new.condition != TRUE and (not round_ or {*entries} <= present):
                        seen.add(new)
                        self._add([new])
            atoms = self.atoms
            if not round_:
                self._add(between_sums(atoms, self.context))
            for atom in atoms:
                if atom not in seen:
                    seen.add(atom)
                    self._add(series_lemmas(atom, self.context, atoms))
        self._add(self._logarithms(self.atoms))
        self._add(self._affine_gradients())

    def _affine_gradients(self) -> Iterator[Fact]:
        flags = {atom.name for fact in self.context.facts for atom in fact.condition.inside if atom.is_opaque}
        for atom in self.atoms if flags else ():
            name = atom.name.removeprefix(functions.GRADIENT)
            if name != atom.name and functions.flag("quadratic", name).args[0].atoms[0].name in flags:
                yield from instances_of(functions.affine_gradient, name, atom.args[:-1], atom.args[-1])

    def _eliminate_vectors(self) -> None:
        """Where a fact says |v|² = 0, write one vector of v in terms of the others."""
        for position in range(1, len(self.facts)):
            condition = self.facts[position].condition
            last = condition.args[-1] if condition.op == "or" and condition.args else condition
            solved = _solved(last.args[0]) if last.op == "eq" else None
            if solved and (zero := self.context.unit(self.facts[position])):
                atom, value = solved
                steps = cite(schemas.square, atom.poly - value, position=1), zero
                self.denial, *self.facts = (
                    replaced(fact.condition, {atom: value}, *steps).forward(fact)
                    for fact in (self.denial, *self.facts)
                )

    def _logarithms(self, atoms: list[Atom]) -> Iterator[Fact]:
        """Split the logarithms whose factors occur in other logarithms."""
        logs = {atom: self._factors(atom.args[0]) for atom in atoms if atom.op == "log"}
        for atom, factors in logs.items():
            others = {factor for other, parts in logs.items() if other != atom for factor, _ in parts}
            varying = [factor for factor, _ in factors if factor.value is None] or [
                factor for factor, _ in factors
            ]
            shared = {*varying} <= others or any(build.log(factor).atom in logs for factor in varying)
            if factors != [(atom.args[0], 1)] and shared:
                yield from instances_of(lemmas.log_of_product, atom.args[0], tuple(factors))

    def _factors(self, poly: Poly) -> list[tuple[Poly, int]]:
        below = [(atom.args[0], max(poly.by_power(atom))) for atom in poly.atoms if atom.op == "inverse"]
        for factor, n in below:
            poly *= factor**n
        scale, above = factored(self.simplifier.poly(poly).new)
        factors = [(as_poly(prime), n) for prime, n in build.primes(abs(scale))] if scale else []
        for factor, n in [*above, *[(factor, -n) for factor, n in below]]:
            found = self.context.sign(factor)
            factors.append((factor * found[0] if found else factor, n))
        return factors

    def query(self, order: int = 0, anchors: Iterable[mpq] = ()) -> list[Fact]:
        """The facts with lemmas. Each of `anchors` is a value of exp near which more is wanted."""
        atoms = self.atoms
        on_exp = points(atoms)[:_POINTS]
        pairs = list(combinations([lemmas.ORIGIN, *on_exp], 2))
        pairs += [(point, ("log", as_poly(value))) for value in anchors for point in on_exp]
        known = [
            self._cleared(fact) for a, b in pairs for fact in instances_of(lemmas.convexity, a, b, order)
        ]
        known += _relations(atoms)
        for atom in subatoms(*atoms, *[fact.condition for fact in known], bound=False):
            # With its denominator cleared, the remainder of a division is seen to be whole.
            definition = instances_of(lemmas.definition, atom)
            known += map(self._cleared, definition) if atom.op == "floor" else definition
        return split([*self.facts, *known, *self.simplifier.relied])

    def _cleared(self, fact: Fact) -> Fact:
        return self.simplifier.without_denominators(fact.condition).forward(fact)


def _relations(atoms: Sequence[Atom]) -> Iterator[Fact]:
    """Lemmas that need several atoms."""
    for atom in (atom for atom in atoms if atom.op == "exp"):
        for inner in atom.args[0].atoms:
            if inner.op == "log" and (line := atom.args[0].linear_in(inner)) and not line[1].terms:
                yield from instances_of(lemmas.bernoulli, inner.args[0], line[0])
    between = {
        "exp": lemmas.proportional,
        "power": lemmas.two_powers,
        "sin": lemmas.two_waves,
        "cos": lemmas.two_waves,
    }
    for op, lemma in between.items():
        for a, b in combinations([atom for atom in atoms if atom.op == op], 2):
            yield from instances_of(lemma, a, b)
    for a, b in combinations([atom for atom in atoms if atom.is_entry and not atom.is_vector], 2):
        is_alike = (a.name, len(a.args)) == (b.name, len(b.args))
        if is_alike and not any((x - y).is_vector for x, y in zip(a.args, b.args, strict=True)):
            yield from instances_of(schemas.congruence, a, b.args)


def whole_numbers(atoms: Sequence[Atom]) -> list[Fact]:
    """z3 takes integers for reals, so it is told that none lies strictly between two neighbours."""
    wholes = [atom.poly for atom in atoms if atom.is_whole and atom.op != "if"][:6]
    gaps = [x - n for x in wholes for n in range(4)]
    gaps += [x - y + n for x, y in combinations(wholes, 2) for n in (-1, 0, 1)]
    return [follows(either(ge(gap), negation(ge(gap)))) for gap in gaps]


def minors(atoms: Sequence[Atom]) -> Iterator[Fact]:
    """The principal minors of a Gram matrix, up to size 3, are not negative."""
    vectors = [atom.poly for atom in atoms if atom.is_vector]
    for size, lemma in ((2, schemas.cauchy_schwarz), (3, schemas.determinant)):
        yield from (fact for chosen in combinations(vectors, size) for fact in instances_of(lemma, *chosen))


def _solved(square: Poly) -> tuple[Atom, Poly] | None:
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
                return x.atom, w
    return None
