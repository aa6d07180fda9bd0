"""One step of a proof about a run: the goal less multiples of facts is a sum of squares."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

from verify.algebra import build
from verify.algebra.build import compare, ge, ne, substitute
from verify.algebra.factors import imported
from verify.algebra.ratios import Ratio, generators
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly, add
from verify.kernel import rules
from verify.kernel.runs import combination
from verify.kernel.runs.calculation import Steering
from verify.kernel.runs.combination import Form, cliques, is_semidefinite, without_nulls
from verify.kernel.runs.forms import Forms
from verify.kernel.runs.region import Region, place
from verify.kernel.sorts import Invalid
from verify.tactics.facts import Fact, follows, sum_of_products
from verify.tactics.logic import Proof
from verify.tactics.runs.cells import Cell, Split, as_term, cell, fraction, unknowns
from verify.tactics.runs.multipliers import Miss, Search
from verify.tactics.runs.offers import Offers
from verify.tactics.runs.patterns import Use, applied
from verify.tactics.runs.program import value_at
from verify.tactics.runs.terms import by_moment, function_name, is_plain, occurrences, renamed
from verify.tactics.runs.theory import Knowledge


class Step:
    """`poly` is to be at least 0. `given` are facts beside those of the context."""

    def __init__(self, known: Knowledge, poly: Poly, steering: Steering, given: Sequence[Use] = ()) -> None:
        self.known, self.poly, self.given, self.theory = known, poly, list(given), known.theory
        self.calculation = known.calculation(steering)

    @cached_property
    def offers(self) -> Offers:
        folded = self.known.calculation(replace(self.calculation.steering, unfolded=frozenset()))
        terms = [self.calculation.normal(self.poly), folded.normal(self.poly)]
        offers = Offers(self.calculation, self.known.context, self.known.patterns, terms)
        offers.reach(self.given)
        return offers

    def identity(self) -> Fact | None:
        """That `poly` is 0, if nothing but the calculation is needed."""
        return _Problem(self, []).identity()

    def prove(self, tiers: int = 3) -> Fact | None:
        """With more and more of the facts. Raises `Split` where it needs cases."""
        refinements: list[Condition] = []
        for uses in self._tiers(tiers):
            problem = _Problem(self, uses)
            try:
                return problem.solved()
            except Miss as miss:
                refinements = problem.cell.refinements + problem.abstracted
                refinements = refinements if miss.point or not miss.is_infeasible else []
                if miss.is_infeasible and miss.point:
                    self.theory.note(problem.constants_at(miss.point))
                if miss.pole is not None:
                    raise Split(problem.apart_from(miss.pole)) from None
                if not miss.is_infeasible:
                    break
        if refinements:
            raise Split(refinements[0])
        return None

    def _tiers(self, count: int) -> Iterator[list[Use]]:
        if not count or (not self.given and is_plain(self.calculation.normal(self.poly))):
            yield []
        if not count:
            return
        offers = self.offers
        lemmas = offers.about_the_run()
        if self.given:
            yield self.given
        offers.see(lemmas)
        prefixes = offers.about_prefixes() if self.calculation.steering.unfolded else []
        offers.see(prefixes)
        base = [*self.given, *lemmas, *prefixes, *offers.about_builtins()]
        sites = offers.sites(rich=False)
        if self.given or count == 2:
            yield [*base, *offers.about_functions(sites, 1)]
        for rich in (False, True)[: count - 1]:
            if rich and sites == (sites := offers.sites(rich)):
                return
            functions = [*offers.about_functions(sites, 1), *offers.about_functions(sites, 2)]
            functions += offers.about_averages(sites) if rich else []
            yield [*base, *functions]


class _Problem:
    def __init__(self, step: Step, uses: Sequence[Use]) -> None:
        self.step, self.known, self.calculation = step, step.known, step.calculation
        self.uses = list({(use.op, use.poly): use for use in uses}.values())
        self.abstracted: list[Condition] = []
        if self.uses and self._is_correlated():
            self.calculation = self.known.calculation(replace(self.calculation.steering, orthogonal=False))
            # Each sum of errors gets a bound of its own.
            self.uses = [use for use in self.uses if not use.is_law]
        self.constants = self._constants()
        self.forms = Forms(self.calculation, self.constants.__contains__)
        self.goal = self.forms.of(step.poly)
        self.stated = [self.forms.of(use.poly * use.scale) for use in self.uses]
        if uses:
            self._add([*self._about_leaves(), *self._about_scalars()])

    def _add(self, uses: Iterable[Use]) -> None:
        self.uses += (uses := list(uses))
        self.stated += [self.forms.of(use.poly * use.scale) for use in uses]

    def _polys(self) -> list[Poly]:
        return [
            self.calculation.normal(poly) for poly in (self.step.poly, *[u.poly * u.scale for u in self.uses])
        ]

    def _is_correlated(self) -> bool:
        """Whether an oracle's error meets something later. It is then kept whole, to be bounded in a square."""
        for term in {term for poly in self._polys() for term in by_moment(poly)}:
            if any(atom.name in self.calculation.run.draws for own in term.atoms for atom in own.inside):
                core = self.calculation.opened(term, lambda *_: True)[1]
                sides = (
                    [side.poly for side in build.sides(core) if not is_plain(side)]
                    if len(core.terms) == 1
                    else []
                )
                if len(sides) == 2 and sum(map(self.step.offers.is_noise, sides)) == 1:
                    return True
        return False

    def _constants(self) -> set[Atom]:
        """The plain atoms, but for symbols that are better as leaves: those that only add to the constant term."""
        terms = [(term, factor) for poly in self._polys() for term, factor in by_moment(poly).items()]
        atoms = {atom for _, factor in terms for atom in factor.atoms}
        for atom in occurrences(self.calculation, [term for term, _ in terms]):
            if atom.op == "if" and not self.calculation.opened_in(atom) and atom not in atoms:
                raise Split(atom.args[0])
        sizes = [
            limit
            for a in occurrences(self.calculation, [t for t, _ in terms])
            if a.op == "sum"
            for limit in a.args[2:]
        ]
        atoms |= {
            atom
            for size in sizes
            for atom in size.atoms
            if is_plain(atom) and not self.calculation.opened_in(atom)
        }
        leaves = {atom for atom in atoms if atom.op == "real" and not self.calculation.run.is_iterate(atom)}
        leaves -= set(unknowns(atom for atom in atoms if atom.op in ("inverse", "root")))
        comparisons = self.known.comparisons(atoms)
        leaves -= {
            atom
            for fact in comparisons
            if fact.args[0].atoms[1:] or fact.args[0].offset
            for atom in fact.inside
        }
        signed = {atom for fact in comparisons for atom in fact.inside}
        for term, factor in terms:
            is_number = (
                len(build.sides(core := self.calculation.opened(term, lambda *_: True)[1])) < 2
                if term.terms
                and term != ONE
                and len(self.calculation.opened(term, lambda *_: True)[1].terms) == 1
                else False
            )
            for monomial in factor.terms:
                own = [(atom, n) for atom, n in monomial if atom in leaves]
                if term != ONE:
                    leaves -= {atom for atom, n in own if not is_number or n > 1 or atom in signed or own[1:]}
                elif sum(n for _, n in own) > 2 or (own[1:] and any(atom in signed for atom, _ in own)):
                    leaves -= {atom for atom, n in own if n != 2} or {atom for atom, _ in own}
        self.scalars = sorted(leaves)
        values = {a for a in atoms if any(function_name(self.calculation, own) for own in (a, *a.inside))}
        return set(unknowns(atoms - leaves - values))

    def _about_scalars(self) -> Iterator[Use]:
        """The signs of the numbers that are leaves."""
        for leaf in self.forms.leaves:
            atom = leaf.term.atom
            is_signed = atom and (atom in self.scalars or atom.op == "root") and not leaf.variables
            if is_signed and (fact := self.known.fact(ge(leaf.term))):
                yield Use("ge", leaf.term, fact)

    def _about_leaves(self) -> Iterator[Use]:
        """The variance of each sum of errors, and Jensen's inequality for each inner expectation."""
        calculation, offers = self.calculation, self.step.offers
        for variables, term in list(self.forms.leaves):
            paths = [variable for variable in variables if variable.op == "outcome"]
            if paths and not calculation.steering.orthogonal and offers.is_noise(term):
                yield from self._variance(offers.square(term, calculation.opened_in(*variables)))
            inner, core = calculation.opened(term, lambda *_: True)
            given = [
                v
                for v in inner
                if v.op == "outcome" and calculation.ranges[v][:1] == tuple(p.poly for p in paths)
            ]
            if paths and given:
                whole = calculation.totals(
                    [v for v in inner if v != given[0]], substitute(core, {given[0]: paths[0].poly})
                )
                yield offers.square(whole - term, calculation.opened_in(*variables))

    def _variance(self, square: Use) -> Iterator[Use]:
        steering = replace(self.calculation.steering, orthogonal=True)
        calculation = self.known.calculation(steering)
        diagonal = calculation.normal(square.poly)
        laws, bound = [], diagonal - square.poly
        for term, factor in by_moment(diagonal).items():
            variables, core = calculation.opened(term, lambda *_: True)
            errors = set(build.sides(core)) if len(core.terms) == 1 else set()
            law = self.known.variance(errors.pop()) if len(errors) == 1 else None
            if not (law and (use := applied(*law, calculation, self.known.context))):
                return
            laws.append(use)
            bound += use.poly * factor
        # K² for K(K - 1) keeps K a mere scale.
        constant = by_moment(calculation.normal(bound)).get(ONE, ZERO)
        bound -= add(part for part in constant.parts() if part.ordered[0][1] < 0 and self.known(ge(-part)))
        step = Step(self.known, bound, steering, laws)
        yield Use("ge", bound, Proof(lambda: _Problem(step, laws).solved().theorem), scale=square.scale)

    @cached_property
    def cell(self) -> Cell:
        wanted = dict.fromkeys(
            atom for form in (self.goal, *self.stated) for poly in form.values() for atom in poly.atoms
        )
        for atom in (atom for atom in unknowns(wanted) if atom.op == "if"):
            # A share such as the correction for a finite population is first taken to be any number from 0 to 1.
            if (
                atom.args[0].op == "eq"
                and atom.args[1:] != (ONE, ZERO)
                and self.known(build.between(0, atom.poly, 1))
            ):
                self.abstracted.append(atom.args[0])
            else:
                raise Split(atom.args[0])
        return cell(wanted, self.known.comparisons(unknowns(wanted)), self.known)

    @cached_property
    def region(self) -> Region:
        return Region(self.cell.coordinates, self.cell.table, self.known, self.calculation.run.effort)

    def _form(self, stated: dict[Any, Poly]) -> Form:
        return {key: value for key, poly in stated.items() if (value := self.region.of_constants(poly))}

    def _cliques(self, forms: Sequence[Form]) -> list[list[int]]:
        """Without those that repeat a part of another, as the means and the fluctuations of the same vectors do."""
        kept: list[list[int]] = []
        for clique in sorted(
            cliques({leaf for form in forms for key in form for leaf in key}, self.forms),
            key=len,
            reverse=True,
        ):
            if not any(self._is_part(clique, other, forms) for other in kept):
                kept.append(clique)
        return kept

    def _is_part(self, clique: list[int], other: list[int], forms: Sequence[Form]) -> bool:
        twins = {self._label(leaf): leaf for leaf in other}
        if not all(self._label(leaf) in twins for leaf in clique):
            return False
        scales = {leaf: self._count(leaf) / self._count(twins[self._label(leaf)]) for leaf in clique}
        for a, b in combinations_with_replacement(clique, 2):
            key = tuple(sorted(twins[self._label(leaf)] for leaf in (a, b)))
            for form in forms:
                own, theirs = form.get((a, b)), form.get(key)  # type: ignore[arg-type]
                if (own is None) != (theirs is None) or (own and own * scales[a] * scales[b] != theirs):
                    return False
        return True

    @cached_property
    def _labels(self) -> dict[int, tuple[Any, Poly]]:
        return {}

    def _label(self, leaf: int) -> Any:
        """What a leaf is a part of."""
        if leaf not in self._labels:
            variables, core = self.calculation.opened(self.forms.leaves[leaf].term, lambda *_: True)
            sizes = [
                high + 1 - low
                for v in variables
                if v.op == "integer"
                for low, high in [self.calculation.ranges[v]]
            ]
            own = renamed(self.calculation, [core])
            is_counted = own and all(
                self.forms.is_constant(a) and self.region.has(a) for size in sizes for a in size.atoms
            )
            self._labels[leaf] = (own, build.multiply(sizes)) if is_counted else (leaf, ONE)
        return self._labels[leaf][0]

    def _count(self, leaf: int) -> Ratio:
        return self.region.of_constants(self._labels[leaf][1])

    def identity(self) -> Fact | None:
        if self.goal and any(self._form(self.goal)):
            return None
        return self._fact("eq", [])

    def solved(self) -> Fact:
        region, forms = self.region, list(map(self._form, self.stated))
        signs = [self._null_sign(use, form) for use, form in zip(self.uses, forms, strict=True)]
        nulls = [n for n, sign in enumerate(signs) if sign]
        others = self._distinct([n for n, sign in enumerate(signs) if not sign], forms)

        def search(nulls: list[int], others: list[int]) -> Search:
            zeros = [{key: value * signs[n] for key, value in forms[n].items()} for n in nulls]
            *facts, goal = without_nulls([*[forms[n] for n in others], self._form(self.goal)], zeros, region)
            signed, ranks = (
                [self.uses[n].op == "ge" for n in others],
                [self._rank(self.uses[n], forms[n]) for n in others],
            )
            return Search(goal, facts, signed, ranks, self._cliques, self.forms, region)

        whole = search(nulls, others)
        found = self._remembered(whole, others) or whole.multipliers()
        used, multipliers = [others[n] for n in found], dict(enumerate(found.values()))
        for null in list(nulls):
            if search([n for n in nulls if n != null], used).is_proof(multipliers):
                nulls.remove(null)
        weights = [multipliers[k] * region.of_constants(self.uses[n].scale) for k, n in enumerate(used)]
        places = [place(n) for n in range(len(region.variables))]
        self.step.theory.remember(
            self.step.poly, {self.uses[n].poly: self.as_constants(multipliers[k]) for k, n in enumerate(used)}
        )
        facts = [
            (self.uses[n], self.uses[n].op, 1, as_term(weight, places))
            for n, weight in zip(used, weights, strict=True)
        ]
        return self._fact("ge", [*facts, *[(self.uses[n], "null", signs[n], ZERO) for n in nulls]])

    def _remembered(self, search: Search, others: list[int]) -> dict[int, Ratio] | None:
        """The multipliers that served this goal in another case often serve again."""
        positions = {self.uses[n].poly: k for k, n in enumerate(others)}
        for old in self.step.theory.remembered(self.step.poly):
            try:
                found = {
                    positions[poly]: self.region.of_constants(self.calculation.normal(value))
                    for poly, value in old.items()
                }
            except (KeyError, Invalid):
                continue
            if search.is_proof(found):
                return found
        return None

    def _null_sign(self, use: Use, form: Form) -> int:
        """1 or -1, if the fact says that this multiple of it, a sum of squares, is at most 0."""
        if not form or any(self.forms.one in key or (key[0], key[0]) not in form for key in form):
            return 0
        for sign in (-1, 1)[: 1 + (use.op == "eq")]:
            scaled = {key: value * sign for key, value in form.items()}
            if is_semidefinite(scaled, self.forms, self.region.box.is_nonnegative, orthogonal=False):
                return sign
        return 0

    def _distinct(self, chosen: list[int], forms: Sequence[Form]) -> list[int]:
        """Without repeats."""
        kept = {}
        for n in chosen:
            kept.setdefault((self.uses[n].op, frozenset(forms[n].items())), n)
        return list(kept.values())

    def _rank(self, use: Use, form: Form) -> float:
        """Lemmas are kept longest. A fact whose values have a weight that may be 0 goes first: it would need a pole."""
        if use in self.step.given or not use.sources.isdisjoint(self.step.theory.lemmas):
            return 0
        weights = [value for key, value in form.items() if self.forms.one in key]
        if not all(self.region.is_nonzero(weight.above) for weight in weights):
            return 3
        return 1 + any(len(value.above) > 1 for value in form.values())

    def as_constants(self, value: Ratio) -> Poly:
        return substitute(as_term(value, list(self.cell.places)), self.cell.places)

    def apart_from(self, pole: Any) -> Condition:
        """That a polynomial in the places is not 0, in terms of the constants."""
        term = self.as_constants(Ratio(pole))
        atoms = unknowns(term.atoms)
        one, variables = generators(len(atoms))
        return ne(imported(fraction(term, dict(zip(atoms, variables, strict=True)), one).above, atoms))

    def constants_at(self, point: Any) -> dict[Atom, Any]:
        return {atom: value_at(self.region.of_constants(atom.poly), point) for atom, _ in self.cell.table}

    def _fact(self, op: str, facts: Sequence[tuple[Use, str, int, Poly]]) -> Fact:
        steering, run, goal = self.calculation.steering, self.calculation.run, (op, self.step.poly)
        written = (
            tuple(sorted(steering.unfolded)),
            tuple(sorted(steering.telescoped)),
            tuple(steering.values.items()),
            steering.orthogonal,
        )
        listed = tuple([(own, use.poly * sign, multiplier) for use, own, sign, multiplier in facts])
        region = self.cell.coordinates, self.cell.table

        def prove() -> rules.Theorem:
            relied: dict[Condition, None] = {}

            def recorded(condition: Condition) -> bool:
                relied.update({condition: None} if (holds := self.known(condition)) else {})
                return holds

            combination.follows(run, written, recorded, region, goal, listed)
            premises: list[Any] = [self.known.fact(condition) for condition in relied]
            for use, own, sign, _ in facts:
                is_weakened = own == "null" and use.op == "eq"
                products = [(ONE * -sign, (("eq", use.poly),))]
                premises.append(
                    sum_of_products("ge", use.poly * -sign, products, use.proof) if is_weakened else use.proof
                )
            step = Proof(rules.combination, run, written, tuple(relied), region, goal, listed)
            return follows(compare(*goal), step, *premises).theorem

        method = "sums of squares" if op == "ge" else "working out expectations"
        return self.known.context.session.by(method, Fact(compare(*goal), Proof(prove)))
