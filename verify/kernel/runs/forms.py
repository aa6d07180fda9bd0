"""A normal form as entries of Gram matrices.

A vector that has indices splits into orthogonal parts, one for each subset of them: its mean over the other indices,
less its means over those. An outcome counts as an index. So each subset has one block, whatever the sizes are. Numbers
have blocks of their own, and one that is no product of two is paired with 1. So has each weight that varies with an
index and is never negative. Its block splits in the same way if the weights add up to a constant.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from verify.algebra import build
from verify.algebra.build import ge, gt, substitute
from verify.algebra.terms import ONE, Atom, Poly, add, as_poly, from_monomial, multiply, subatoms
from verify.kernel.runs.calculation import Calculation

# The numbers of two leaves of one block, the lesser first.
Cell = tuple[int, int]


class Leaf(NamedTuple):
    """The part of a term that belongs to these variables."""

    variables: tuple[Atom, ...]
    term: Poly
    weight: Poly = ONE

    @property
    def block(self) -> tuple[bool, tuple[Atom, ...], Poly]:
        return self.term.is_vector, self.variables, self.weight


class Forms:
    """The atoms that `is_listed` accepts make up the coefficients, with the inverses of their polynomials."""

    def __init__(self, calculation: Calculation, is_listed: Callable[[Atom], bool]) -> None:
        self.calculation, self.is_listed = calculation, is_listed
        self.leaves: list[Leaf] = []
        self._numbers: dict[Leaf, int] = {}
        self._cells: dict[Poly, list[tuple[Cell, Poly]]] = {}
        self._orthogonal = calculation.steered(replace(calculation.steering, orthogonal=True))
        self.one = self._number(Leaf((), ONE))

    def is_constant(self, atom: Atom) -> bool:
        if self.calculation.opened_in(atom) or atom.is_vector:
            return False
        return self.is_listed(atom) or (
            atom.op == "inverse" and all(map(self.is_constant, atom.args[0].atoms))
        )

    def _split(self, poly: Poly) -> Iterator[tuple[Poly, Poly]]:
        groups = poly.grouped(lambda atom: not self.is_constant(atom))
        return ((from_monomial(monomial), factor) for monomial, factor in groups.items())

    def of(self, poly: Poly) -> dict[Cell, Poly]:
        parts: dict[Cell, list[Poly]] = {}
        for term, factor in self._split(self.calculation.normal(poly)):
            if term not in self._cells:
                self._cells[term] = list(self._entries(term))
            for cell, weight in self._cells[term]:
                parts.setdefault(cell, []).append(weight * factor)
        return {cell: total for cell, own in parts.items() if (total := add(own)).terms}

    def _number(self, leaf: Leaf) -> int:
        if leaf not in self._numbers:
            self._numbers[leaf] = len(self.leaves)
            self.leaves.append(leaf)
        return self._numbers[leaf]

    def _entries(self, term: Poly) -> Iterator[tuple[Cell, Poly]]:
        calculation = self.calculation
        variables, core = calculation.core(term)
        if len(variables) == len(core.terms) == 1 and (weighted := self._weighted(variables[0], core)):
            yield from weighted
            return
        halves = self._halves(core) if len(core.terms) == 1 else None
        own = [calculation.opened_in(half) for half in halves or ()]
        shared = [v for v in variables if all(v in side for side in own)]
        sizes = {v: ONE if v.op == "outcome" else _size(*calculation.ranges[v]) for v in shared}
        if not (halves and all(any(v in side for side in own) for v in variables) and self._are_axes(sizes)):
            yield (self.one, self._number(Leaf((), term))), ONE
            return
        halves = [
            calculation.totals([v for v in variables if v in side and v not in shared], half)
            for half, side in zip(halves, own, strict=True)
        ]
        for kept in (kept for n in range(len(shared) + 1) for kept in combinations(shared, n)):
            others = [v for v in shared if v not in kept]
            weight = multiply(sizes[v] if v in kept else build.inverse(sizes[v]) for v in shared)
            left, right = (self._parts(calculation.totals(others, half), kept) for half in halves)
            yield from (((min(a, b), max(a, b)), weight * p * q) for a, p in left for b, q in right)

    def _weighted(self, index: Atom, core: Poly) -> list[tuple[Cell, Poly]]:
        """Σ w⟨a, b⟩ is ⟨Σ wa, Σ wb⟩/Σ w, and the same sum of the distances from those means."""
        calculation, sides = self.calculation, build.sides(core)
        vectors = [side.poly for side in sides if side.is_vector]
        weight = multiply(side.poly for side in sides if not side.is_vector)
        if index.op != "integer" or len(vectors) != 2 or not all(index in v.free for v in (weight, *vectors)):
            return []
        if any(atom.op == "outcome" for atom in subatoms(weight)) or not calculation.holds(ge(weight)):
            return []
        name = calculation.variable("integer", calculation.ranges[index])
        own = [substitute(part, {index: name.poly}) for part in (*vectors, weight)]
        a, b = sorted(self._number(Leaf((name,), vector, own[2])) for vector in own[:2])
        found, total = [((a, b), as_poly(core.ordered[0][1]))], calculation.total(index, weight)
        if all(map(self.is_constant, total.atoms)) and calculation.holds(gt(total)):
            left, right = (self._parts(calculation.total(index, weight * v), ()) for v in vectors)
            scale = found[0][1] * build.inverse(total)
            found += [((min(a, b), max(a, b)), scale * p * q) for a, p in left for b, q in right]
        return found

    def _are_axes(self, sizes: dict[Atom, Poly]) -> bool:
        calculation = self.calculation
        return all(
            not calculation.opened_in(*calculation.ranges[variable])
            and all(map(self.is_constant, size.atoms))
            and calculation.holds(ge(size, 1))
            for variable, size in sizes.items()
        )

    def _halves(self, core: Poly) -> list[Poly] | None:
        """Two factors whose product, or inner product, is the monomial."""
        sides, opened = build.sides(core), self.calculation.opened_in
        vectors = [side for side in sides if side.is_vector]
        if not vectors:
            is_moving = [
                any(
                    a.op in ("outcome", "dot")
                    or a.is_vector
                    or self.calculation.run.is_iterate(a)
                    or a.is_variable
                    for a in (s, *s.inside)
                )
                for s in sides
            ]
            is_pair = (
                len(sides) == 2
                and all(is_moving)
                and (sides[0] == sides[1] or not any(s.op == "power" for s in sides))
            )
            return [sides[0].poly * core.ordered[0][1], sides[1].poly] if is_pair else None
        if len(vectors) == len(sides) == 4:
            first, second = (atom.poly for atom, n in core.ordered[0][0] for _ in range(n))
            return [first * core.ordered[0][1], second]
        if len(vectors) != 2:
            return None
        halves = [vectors[0].poly * core.ordered[0][1], vectors[1].poly]
        for side in (side for side in sides if not side.is_vector):
            # A weight goes with the vector that has its variables to itself.
            reads = [not {*opened(side)}.isdisjoint(opened(vector)) for vector in vectors]
            if all(reads) and side.is_entry and [arg.is_whole for arg in side.args] == [True, True]:
                # A matrix acts on the vector of its columns.
                reads = [not {*opened(side.args[-1])}.isdisjoint(opened(vector)) for vector in vectors]
            if sum(reads) != 1:
                return None
            halves[reads.index(True)] *= side.poly
        return halves

    def _parts(self, half: Poly, kept: tuple[Atom, ...]) -> list[tuple[int, Poly]]:
        """The leaves of a normal form, with the variables renamed to the first of their ranges."""
        calculation, names = self.calculation, dict[Atom, Poly]()
        for variable in kept:
            names[variable] = calculation.variable(
                variable.op, calculation.ranges[variable], *names.values()
            ).poly
        variables = tuple(sorted(name.atoms[0] for name in names.values()))
        terms = self._split(calculation.normal(substitute(half, names)))
        # What does not vary with an index has no part that belongs to it.
        return [
            (self._number(Leaf(variables, term)), c) for term, c in terms if term.free.issuperset(variables)
        ]

    def are_orthogonal(self, a: int, b: int) -> bool:
        """Whether two leaves of a block are uncorrelated at all indices, because one is an oracle's error."""
        (variables, left, _), right, calculation = self.leaves[a], self.leaves[b].term, self._orthogonal
        paths = [variable for variable in variables if variable.op == "outcome"]
        names = [atom.name for atom in subatoms(left, right) if atom.name in calculation.run.draws]
        if a == b or len(paths) != 1 or not any(calculation.run.is_error(name) for name in names):
            return False
        for index in (variable for variable in variables if variable.op == "integer"):
            other = calculation.variable("integer", calculation.ranges[index], left, right)
            right = substitute(right, {index: other.poly})
        product = build.dot if left.is_vector else Poly.__mul__
        means = [calculation.total(paths[0], side) for side in (left, right)]
        return not (
            calculation.total(paths[0], calculation.normal(product(left, right))) - product(*means)
        ).terms


def _size(low: Poly, high: Poly) -> Poly:
    return high + 1 - low
