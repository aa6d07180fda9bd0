"""A goal and its facts as Gram forms, with the choice of which atoms are constants."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations

from verify.algebra import build
from verify.algebra.build import ge
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly, add
from verify.kernel.runs.calculation import Calculation
from verify.kernel.runs.forms import Forms
from verify.tactics.runs.cells import Cell, Split, cells, free_cell, simplified, unknowns
from verify.tactics.runs.terms import by_moment, function_name, is_plain, occurrences
from verify.tactics.runs.theory import Knowledge
from verify.tactics.runs.uses import Use

_TERM_WORK = 30


class Gram:
    """Facts that are added later may have the constants of `expected`."""

    def __init__(
        self,
        known: Knowledge,
        calculation: Calculation,
        poly: Poly,
        uses: Sequence[Use],
        expected: Sequence[Use] = (),
    ) -> None:
        self.known, self.calculation, self.poly = known, calculation, poly
        self.uses = self._connected(list({(use.op, use.poly): use for use in uses}.values()))
        # The tests of the branches that are taken for free numbers.
        self.abstracted: list[Condition] = []
        terms = [
            item
            for own in (poly, *[u.poly * u.scale for u in (*self.uses, *expected)])
            for item in self._moments(own).items()
        ]
        calculation.run.effort.spend(_TERM_WORK * sum(len(factor.terms) for _, factor in terms), "Gram forms")
        atoms = self._plain_atoms(terms)
        self.scalars = self._scalars(atoms, terms)
        self.forms = Forms(calculation, set(unknowns(atoms - self.scalars)).__contains__)
        self.goal = self.forms.of(poly)
        self.stated = [self.forms.of(use.poly * use.scale) for use in self.uses]
        self.add(self._signs())

    def add(self, uses: Iterable[Use]) -> None:
        self.uses += (uses := list(uses))
        self.stated += [self.forms.of(use.poly * use.scale) for use in uses]

    def _moments(self, poly: Poly) -> dict[Poly, Poly]:
        return by_moment(self.calculation.normal(poly))

    def _core(self, term: Poly) -> list[Atom]:
        core = self.calculation.core(term)[1]
        return build.sides(core) if len(core.terms) == 1 else []

    def _is_value(self, term: Poly) -> bool:
        """Whether it is no product of two, but for weights."""
        sides = [side for side in self._core(term) if not is_plain(side)]
        return len(sides) not in (0, 2) and [side.is_vector for side in sides] != [True] * 4

    def _connected(self, uses: list[Use]) -> list[Use]:
        """Without the facts that have a value which nothing else has. Their constants would only be in the way."""
        values = [
            [term for term in self._moments(poly) if self._is_value(term)]
            for poly in (*[use.poly * use.scale for use in uses], self.poly)
        ]
        counts = Counter(term for own in values for term in own)
        lone = [
            any(counts[t] == 1 and not any(a.op == "root" for a in self._core(t)) for t in own)
            for own in values
        ]
        kept = [use for use, is_lone in zip(uses, lone, strict=False) if not is_lone]
        return uses if len(kept) == len(uses) else self._connected(kept)

    def _plain_atoms(self, terms: Sequence[tuple[Poly, Poly]]) -> set[Atom]:
        calculation = self.calculation
        atoms = {atom for _, factor in terms for atom in factor.atoms}
        for atom in occurrences(calculation, [term for term, _ in terms]):
            if atom.op == "if" and not calculation.opened_in(atom) and atom not in atoms:
                raise Split(atom.args[0])
            if atom.op == "sum" and not calculation.opened_in(*atom.args[2:]):
                atoms.update(own for limit in atom.args[2:] for own in limit.atoms if is_plain(own))
        return {
            atom
            for atom in atoms
            if not any(function_name(calculation.run, own) for own in (atom, *atom.inside))
        }

    def _scalars(self, atoms: set[Atom], terms: Sequence[tuple[Poly, Poly]]) -> set[Atom]:
        """The symbols that are better as leaves: those that only add to the constant term, as σ does."""
        leaves = {atom for atom in atoms if atom.op == "real" and not self.calculation.run.is_iterate(atom)}
        leaves -= set(unknowns(atom for atom in atoms if atom.op in ("inverse", "root")))
        comparisons = self.known.comparisons(atoms)
        leaves -= {
            a
            for fact in comparisons
            if fact.args[0].atoms[1:] or fact.args[0].offset or fact.op == "eq"
            for a in fact.inside
        }
        signed = {atom for fact in comparisons for atom in fact.inside}
        for term, factor in terms:
            is_number = len(self._core(term)) == 1
            for monomial in factor.terms:
                own = [(atom, n) for atom, n in monomial if atom in leaves]
                if term != ONE:
                    leaves -= {atom for atom, n in own if not is_number or n > 1 or atom in signed or own[1:]}
                elif sum(n for _, n in own) > 2 or (own[1:] and any(atom in signed for atom, _ in own)):
                    leaves -= {atom for atom, n in own if n != 2} or {atom for atom, _ in own}
        return leaves

    def _signs(self) -> Iterator[Use]:
        """Of the numbers that are leaves."""
        linear = {cell[1] for form in (self.goal, *self.stated) for cell in form if cell[0] == self.forms.one}
        for leaf in (self.forms.leaves[n] for n in sorted(linear)):
            atom = leaf.term.atom
            if (
                atom
                and (atom in self.scalars or atom.op == "root")
                and (fact := self.known.fact(ge(leaf.term)))
            ):
                yield Use("ge", leaf.term, fact)

    @property
    def _wanted(self) -> list[Atom]:
        forms = self.goal, *self.stated
        return list(dict.fromkeys(a for form in forms for poly in form.values() for a in poly.atoms))

    def cells(self) -> Iterator[Cell]:
        """Boxes, and then the true values of the constants, since a box may leave a hypothesis out."""
        wanted = self._wanted
        self.known.sign_sums(add(atom.poly for atom in wanted))
        for atom in (atom for atom in unknowns(wanted) if atom.op == "if"):
            # A share such as the correction for a finite population is first taken to be any number from 0 to 1.
            is_share = atom.args[0].op == "eq" and atom.args[1:] != (ONE, ZERO)
            if not (is_share and self.known(build.between(0, atom.poly, 1))):
                if atom.args[0] in (ge(*atom.args[1:]), ge(*atom.args[:0:-1])):
                    yield from self._free()
                raise Split(atom.args[0])
            self.abstracted.append(atom.args[0])
        for later, earlier in permutations([atom for atom in unknowns(wanted) if atom.op == "floor"], 2):
            if (step := (later.args[0] - earlier.args[0]).atom) and step.op == "inverse":
                # The quotients of two steps in a row differ just if the size divides the second.
                raise Split(build.eq(simplified((later.args[0] - later.poly) * step.args[0])))
        # Remainders make a box whose polynomials are long.
        free = self._free()
        yield from free if any(atom.op == "floor" for atom in unknowns(wanted)) else ()
        yield from cells(wanted, self.known.comparisons(unknowns(wanted)), self._holds)
        yield from free

    def _free(self) -> Iterator[Cell]:
        if not all(self._holds(build.ne(atom.args[0])) for atom in self._wanted if atom.op == "inverse"):
            return
        facts = [*self.known.comparisons(unknowns(self._wanted)), *self.known.alternatives]
        yield from filter(None, [free_cell(self._wanted, facts, self.known, self.calculation.run.effort)])

    def _holds(self, condition: Condition) -> bool:
        """A denominator is seldom 0, so that is worth more work."""
        return bool(self.known.proved(condition)) if condition.op == "ne" else self.known(condition)
