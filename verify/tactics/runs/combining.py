"""The multipliers for a goal on one box, and the kernel's step from them."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

from verify.algebra import build
from verify.algebra.build import compare, ne, substitute
from verify.algebra.factors import imported
from verify.algebra.ratios import Ratio, generators
from verify.algebra.sorts import Invalid
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly
from verify.kernel import rules
from verify.kernel.runs import combination
from verify.kernel.runs.combination import Form, cliques, is_semidefinite, without_nulls
from verify.kernel.runs.region import place, region_of
from verify.tactics.facts import Fact, follows, sum_of_products
from verify.tactics.logic import Proof
from verify.tactics.runs.cells import Cell, as_term, fraction, unknowns
from verify.tactics.runs.gram import Gram
from verify.tactics.runs.multipliers import Search
from verify.tactics.runs.program import value_at
from verify.tactics.runs.samples import FreeSamples, Samples
from verify.tactics.runs.scaling import variables
from verify.tactics.runs.terms import renamed
from verify.tactics.runs.uses import Use


class Combining:
    def __init__(self, gram: Gram, cell: Cell) -> None:
        self.gram, self.cell = gram, cell
        self.known, self.calculation, self.forms, self.uses = (
            gram.known,
            gram.calculation,
            gram.forms,
            gram.uses,
        )
        self.region = region_of(cell.written, self._holds, self.calculation.run.effort)
        self.samples = FreeSamples(self.region, cell.values) if cell.values else Samples(self.region)
        self._goal = self._form(gram.goal)
        # What each leaf is a part of, and how many terms it adds up.
        self._labels: dict[int, tuple[Any, Poly]] = {}

    def _holds(self, condition: Condition) -> bool:
        """At the true values many questions are asked, and most have the answer no."""
        if (values := self.cell.values) and (condition.op == "ne" or not values.may_hold(condition)):
            return condition.op == "ne" and self.known(condition)
        return bool(self.known.proved(condition))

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

    def _label(self, leaf: int) -> Any:
        """What a leaf is a part of."""
        if leaf not in self._labels:
            variables, core = self.calculation.core(self.forms.leaves[leaf].term)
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
            count = build.multiply(sizes)
            is_counted = is_counted and bool(self.region.of_constants(count))
            self._labels[leaf] = (own, count) if is_counted else (leaf, ONE)
        return self._labels[leaf][0]

    def _count(self, leaf: int) -> Ratio:
        return self.region.of_constants(self._labels[leaf][1])

    def identity(self) -> Fact | None:
        if self._goal:
            return None
        return self._fact("eq", [])

    def solved(self, given: Sequence[Use]) -> Fact:
        region, forms = self.region, list(map(self._form, self.gram.stated))
        signs = [self._null_sign(use, form) for use, form in zip(self.uses, forms, strict=True)]
        nulls = [n for n, sign in enumerate(signs) if sign]
        others = self._distinct([n for n, sign in enumerate(signs) if not sign], forms)

        def search(nulls: list[int], others: list[int]) -> Search:
            zeros = [{key: value * signs[n] for key, value in forms[n].items()} for n in nulls]
            *facts, goal = without_nulls([*[forms[n] for n in others], self._goal], zeros, region)
            signed, ranks = (
                [self.uses[n].op == "ge" for n in others],
                [0 if self.uses[n] in given else self._rank(self.uses[n], forms[n]) for n in others],
            )
            return Search(goal, facts, signed, ranks, self._cliques, self.forms, self.samples)

        whole = search(nulls, others)
        found = self._remembered(whole, others) or whole.multipliers()
        used, multipliers = [others[n] for n in found], dict(enumerate(found.values()))
        for null in list(nulls):
            if search([n for n in nulls if n != null], used).is_proof(multipliers):
                nulls.remove(null)
        weights = [multipliers[k] * region.of_constants(self.uses[n].scale) for k, n in enumerate(used)]
        places = [place(n) for n in range(len(region.variables))]
        self.known.theory.remember(
            self.gram.poly, {self.uses[n].poly: self.as_constants(multipliers[k]) for k, n in enumerate(used)}
        )
        facts = [
            (self.uses[n], self.uses[n].op, 1, as_term(weight, places))
            for n, weight in zip(used, weights, strict=True)
        ]
        return self._fact("ge", [*facts, *[(self.uses[n], "null", signs[n], ZERO) for n in nulls]])

    def _remembered(self, search: Search, others: list[int]) -> dict[int, Ratio] | None:
        """The multipliers that served this goal in another case often serve again."""
        positions = {self.uses[n].poly: k for k, n in enumerate(others)}
        for old in self.known.theory.remembered(self.gram.poly):
            try:
                found = {
                    positions[poly]: self.region.of_constants(self.calculation.normal(value))
                    for poly, value in old.items()
                }
            except KeyError, Invalid:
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
            if is_semidefinite(scaled, self.forms, self.region, orthogonal=False):
                return sign
        return 0

    def _distinct(self, chosen: list[int], forms: Sequence[Form]) -> list[int]:
        """Without repeats."""
        kept: dict[object, int] = {}
        for n in chosen:
            kept.setdefault((self.uses[n].op, frozenset(forms[n].items())), n)
        return list(kept.values())

    def _rank(self, use: Use, form: Form) -> float:
        """Lemmas are kept longest. A fact whose values have a weight that may be 0 goes first: it would need a pole."""
        if not use.sources.isdisjoint(self.known.theory.lemmas):
            return 0
        weights = [value for key, value in form.items() if self.forms.one in key]
        may_vanish = not all(self.region.is_nonzero(weight.above) for weight in weights)
        own, goal = ({n for value in each.values() for n in variables(value)} for each in (form, self._goal))
        is_long = any(len(value.above) > 1 for value in weights)
        return 1 + 2 * (may_vanish and is_long) + is_long / 2 + min(len(own - goal), 4) / 4

    def as_constants(self, value: Ratio) -> Poly:
        return substitute(as_term(value, list(self.cell.places)), self.cell.places)

    def apart_from(self, pole: Any) -> Condition:
        """That a polynomial in the places is not 0, in terms of the constants."""
        term = self.as_constants(Ratio(pole))
        atoms = unknowns(term.atoms)
        one, names = generators(len(atoms))
        return ne(imported(fraction(term, dict(zip(atoms, names, strict=True)), one).above, atoms))

    def constants_at(self, point: Any) -> dict[Atom, Any]:
        return {atom: value_at(self.region.of_constants(atom.poly), point) for atom in self.cell.constants}

    def _fact(self, op: str, facts: Sequence[tuple[Use, str, int, Poly]]) -> Fact:
        steering, run, goal = self.calculation.steering, self.calculation.run, (op, self.gram.poly)
        written = (
            tuple(sorted(steering.unfolded)),
            tuple(sorted(steering.telescoped, key=lambda end: (*end[:2], end[2].key))),
            tuple(steering.values.items()),
            steering.orthogonal,
        )
        listed = tuple([(own, use.poly * sign, multiplier) for use, own, sign, multiplier in facts])
        region = self.cell.written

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
