"""One step of a proof about a run: the goal less multiples of facts is a sum of squares."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from verify.algebra import build
from verify.algebra.build import ge
from verify.algebra.sorts import Invalid
from verify.algebra.terms import ONE, Condition, Poly, add, subatoms
from verify.kernel.runs.calculation import Steering
from verify.tactics.facts import Fact
from verify.tactics.logic import Proof
from verify.tactics.runs.cells import Split
from verify.tactics.runs.combining import Combining
from verify.tactics.runs.families import about_families
from verify.tactics.runs.gram import Gram
from verify.tactics.runs.multipliers import Miss
from verify.tactics.runs.offers import Offers, Site
from verify.tactics.runs.solved import Solved
from verify.tactics.runs.terms import by_moment, is_noise, is_plain
from verify.tactics.runs.theory import Knowledge
from verify.tactics.runs.uses import Use, applied

_FEW_SITES = 4
_FEW_LEMMAS = 3
# A step that should follow from the lemmas is not tried with more.
_MANY_FACTS = 120


class Step:
    """`poly` is to be at least 0. `given` are facts beside those of the context."""

    def __init__(self, known: Knowledge, poly: Poly, steering: Steering, given: Sequence[Use] = ()) -> None:
        self.known, self.poly, self.given, self.theory = known, poly, list(given), known.theory
        self.calculation = known.calculation(steering)

    @cached_property
    def offers(self) -> Offers:
        folded = self.known.calculation(replace(self.calculation.steering, unfolded=frozenset()))
        terms = [self.calculation.normal(self.poly), folded.normal(self.poly)]
        offers = Offers(self.calculation, self.known, terms)
        offers.reach(self.given)
        return offers

    def identity(self) -> Fact | None:
        """That `poly` is 0, if nothing but the calculation is needed."""
        gram = Gram(self.known, self.calculation, self.poly, [])
        return Combining(gram, next(gram.cells())).identity()

    def by_numbers(self, goal: Condition) -> Fact | None:
        """For a goal that is not linear in its moments: the prover of facts takes each of them for a number."""
        lemmas = self.offers.about_the_run()
        self.offers.see(lemmas)
        dots = {atom for atom in goal.inside if atom.op == "dot"}
        facts = [
            Fact(build.compare(use.op, use.poly), use.proof, use.sources)
            for use in (*lemmas, *self.offers.about_functions(self.offers.sites(), 1))
            if dots.issuperset(atom for atom in subatoms(use.poly) if atom.op == "dot")
        ]
        return self.known.beside(facts).proved(goal)

    def prove(self, tiers: int = 3) -> Fact | None:
        """With more and more of the facts. Raises `Split` where it needs cases."""
        return self._first(self._tiers(tiers), tiers)

    def by_membership(self) -> Fact | None:
        """That a point is in a set, from the points that are known to be and from convexity."""
        offers = self.offers
        known = [*offers.about_the_run(), *Solved(offers).alone()]
        offers.see(known)
        sets = [site for site in offers.sites() if self.theory.run.statement.symbols[site[0]].sort == "set"]
        known = [use for use in known if not sets or self.theory.is_membership(ge(use.poly))]
        return self._first([known, [*known, *offers.about_functions(sets, 2, is_guarded=False)]], 0)

    def by_jensen(self) -> Fact | None:
        """If the goal reads a function at a mean over time, and needs nothing else."""
        tangents = self.offers.about_averages(self.offers.means(), tangents=True)
        return self._first([tangents], 1) if tangents else None

    def _first(self, offered: Iterable[list[Use]], tiers: int) -> Fact | None:
        refinements: list[Condition] = []
        for uses in _distinct(offered):
            if tiers < 3 and len(uses) > _MANY_FACTS:
                continue
            gram = self._gram(uses)
            cuts: list[Condition] = []
            for cell in gram.cells():
                cuts = cuts if cell.values else cell.refinements
                try:
                    combining = Combining(gram, cell)
                    return combining.solved(self.given)
                except Invalid:
                    # The box was not shown to cover the constants.
                    miss = Miss()
                except Miss as error:
                    miss = error
                    if error.is_infeasible and not error.point and not cell.values:
                        # Something cannot cancel, whatever the constants are.
                        break
                if miss.pole is not None:
                    raise Split(combining.apart_from(miss.pole))
            refinements = cuts + gram.abstracted if miss.point or not miss.is_infeasible else []
            if not miss.is_infeasible:
                break
        if tiers and miss.point:
            self.theory.misses.append(combining.constants_at(miss.point))
        if tiers and self.offers.undecided:
            raise Split(self.offers.undecided[0])
        if refinements:
            raise Split(refinements[0])
        return None

    def _tiers(self, count: int) -> Iterator[list[Use]]:
        if not count or (not self.given and is_plain(self.calculation.normal(self.poly))):
            yield []
        if not count:
            return
        offers = self.offers
        if self.given:
            yield self.given
            yield [*self.given, *offers.about_functions(offers.sites(), 1)]
        if self.given and self.theory.axioms:
            # The facts about minimisers would crowd these out.
            yield from self._with_functions(self.given, offers.sites())
        lemmas = offers.about_the_run()
        yield from self._nearest(lemmas)
        own = offers.sites(1)
        offers.see(lemmas)
        prefixes = offers.about_prefixes() if self.calculation.steering.unfolded else []
        offers.see(prefixes)
        solved = Solved(offers).uses()
        offers.see(solved)
        base = [
            *self.given,
            *lemmas,
            *prefixes,
            *solved,
            *about_families(offers),
            *offers.about_builtins(),
            *offers.about_lines(offers.sites()),
            *offers.about_linear_maps(offers.sites()),
            *offers.about_vectors(),
            *offers.about_events(),
        ]
        if solved or any(not use.sources.isdisjoint(self.theory.lemmas) for use in lemmas):
            yield base
        if self.given or count < 3:
            yield [*base, *offers.about_functions(offers.sites(), 1)]
        if count > 2 and len(own) < len(offers.sites()):
            # The points of the lemmas may be beside the point, and would crowd out the goal's own.
            yield from self._with_functions([use for use in base if offers.is_within(use, own)], own)
        seen = None
        for level in range(0 if count < 2 else 1 if count == 2 else 3):
            if seen != (seen := offers.sites(level)) and (level < 2 or len(seen) <= _FEW_SITES):
                yield from self._with_functions(base, seen)
            if level == 1 and (averages := offers.about_averages(offers.sites())):
                yield [*base, *averages, *offers.about_functions(offers.sites(), 1)]

    def _nearest(self, facts: list[Use]) -> Iterator[list[Use]]:
        """Of many lemmas: those about the goal's own moments, then with the one that is most like the goal."""
        cited = [use for use in facts if not use.sources.isdisjoint(self.theory.lemmas)]
        if len(cited) <= _FEW_LEMMAS:
            return
        others = [*self.given, *[use for use in facts if use not in cited]]
        wanted, *stated = (
            by_moment(self.calculation.normal(p)).keys() for p in (self.poly, *[u.poly for u in cited])
        )
        closest = max(stated, key=lambda own: len(own & wanted) / len(own | wanted))
        for allowed in (wanted | {ONE}, wanted | closest | {ONE}):
            if near := [use for use, own in zip(cited, stated, strict=True) if own <= allowed]:
                yield [*others, *near]

    def _with_functions(self, base: list[Use], sites: list[Site]) -> Iterator[list[Use]]:
        offers = self.offers
        for alike in (True, False) if offers.has_unlike else (False,):
            functions = [use for n in (1, 2) for use in offers.about_functions(sites, n, alike)]
            yield [*base, *functions, *offers.about_quadratics(sites)]

    def _gram(self, uses: list[Use]) -> Gram:
        if not (uses and self._is_correlated(uses)):
            gram = Gram(self.known, self.calculation, self.poly, uses)
        else:
            # Each sum of errors gets a bound of its own.
            calculation = self.known.calculation(replace(self.calculation.steering, orthogonal=False))
            laws = [use for use in uses if use.is_law]
            gram = Gram(self.known, calculation, self.poly, [use for use in uses if not use.is_law], laws)
        gram.add(self._about_leaves(gram) if uses else ())
        return gram

    def _is_correlated(self, uses: Sequence[Use]) -> bool:
        """Whether an oracle's error meets something later. It is then kept whole, to be bounded in a square."""
        calculation = self.calculation
        polys = [calculation.normal(poly) for poly in (self.poly, *[use.poly * use.scale for use in uses])]
        for term in {term for poly in polys for term in by_moment(poly)}:
            if any(atom.name in calculation.run.draws for own in term.atoms for atom in own.inside):
                core = calculation.core(term)[1]
                sides = (
                    [side.poly for side in build.sides(core) if not is_plain(side)]
                    if len(core.terms) == 1
                    else []
                )
                if len(sides) == 2 and sum(is_noise(calculation, side) for side in sides) == 1:
                    return True
        return False

    def _about_leaves(self, gram: Gram) -> Iterator[Use]:
        """The variance of each sum of errors, and Jensen's inequality for each inner expectation."""
        calculation = gram.calculation
        for variables, term, _ in list(gram.forms.leaves):
            paths = tuple([variable.poly for variable in variables if variable.op == "outcome"])
            if paths and not calculation.steering.orthogonal and is_noise(calculation, term):
                yield from self._variance(self.offers.square(term, calculation.opened_in(*variables)))
            inner, core = calculation.core(term)
            given = [v for v in inner if paths and v.op == "outcome" and calculation.ranges[v][:1] == paths]
            if given:
                whole = calculation.totals(
                    [v for v in inner if v != given[0]], build.substitute(core, {given[0]: paths[0]})
                )
                yield self.offers.square(whole - term, calculation.opened_in(*variables))

    def _variance(self, square: Use) -> Iterator[Use]:
        calculation = self.calculation
        diagonal = calculation.normal(square.poly)
        laws, bound = [], diagonal - square.poly
        for term, factor in by_moment(diagonal).items():
            core = calculation.core(term)[1]
            errors = set(build.sides(core)) if len(core.terms) == 1 else set()
            law = self.known.variance(errors.pop()) if len(errors) == 1 else None
            if not (law and (use := applied(*law, calculation, self.known))):
                return
            laws.append(use)
            # An equation may be written either way round.
            is_turned = use.op == "eq" and by_moment(use.poly)[ONE].ordered[0][1] < 0
            bound += use.poly * (-factor if is_turned else factor)
        # K² for K(K - 1) keeps K a mere scale.
        constant = by_moment(calculation.normal(bound)).get(ONE, bound * 0)
        bound -= add(part for part in constant.parts() if part.ordered[0][1] < 0 and self.known(ge(-part)))

        def prove() -> Fact:
            gram = Gram(self.known, calculation, bound, laws)
            return Combining(gram, next(gram.cells())).solved(laws)

        yield Use("ge", bound, Proof(lambda: prove().theorem), scale=square.scale)


def _distinct(tiers: Iterable[list[Use]]) -> Iterator[list[Use]]:
    seen = set()
    for uses in tiers:
        if (key := frozenset((use.op, use.poly) for use in uses)) not in seen:
            seen.add(key)
            yield uses
