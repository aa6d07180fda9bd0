"""What holds of the minimisers, subgradients and resolvents in a goal, and of the sets that they lie in."""

from collections.abc import Iterator
from itertools import combinations, islice

from verify.algebra.terms import Atom, Poly
from verify.kernel.solutions import SOLVED
from verify.tactics.runs.offers import Offers, Values
from verify.tactics.runs.patterns import Pattern
from verify.tactics.runs.terms import function_name, occurrences, renamed
from verify.tactics.runs.uses import Use

_ANCHORS = 7


class Solved:
    def __init__(self, offers: Offers) -> None:
        self.offers, self.calculation, self.theory = offers, offers.calculation, offers.knowledge.theory
        atoms = [
            atom.poly for atom in (*offers.atoms, *offers.knowledge.values) if atom.name.startswith(SOLVED)
        ]
        self.atoms = list(
            dict.fromkeys(own[0].atoms[0] for atom in atoms if (own := renamed(self.calculation, [atom])))
        )
        # Such as a bound on the subgradients at all points of a set.
        self._stated = [pattern for pattern in offers.known if any(v.is_vector for v in pattern.variables)]

    def uses(self) -> list[Use]:
        found = self.alone()
        for pattern, values, free in self._matches():
            if len(free) == 1 and free[0].is_vector:
                found += [
                    use
                    for y in self._anchors(*values.values(), like=pattern)
                    for use in self.offers.shared(pattern, {**values, free[0]: y})
                ]
        return found + list(self._about_members()) if self.theory.has_sets else found

    def alone(self) -> list[Use]:
        """The facts that need no other point."""
        return [
            use
            for pattern, values, free in self._matches()
            if not free
            for use in self.offers.shared(pattern, values)
        ]

    def _matches(self) -> Iterator[tuple[Pattern, Values, list[Atom]]]:
        for atom in self.atoms:
            for pattern in (*self.theory.axioms, *self._stated):
                for general in islice((own for own in pattern.relation.inside if own.name == atom.name), 1):
                    pairs = zip(general.args, atom.args, strict=True)
                    values = {old.atoms[0]: new for old, new in pairs if old.atom in pattern.variables}
                    yield (
                        pattern,
                        values,
                        [variable for variable in pattern.variables if variable not in values],
                    )

    def _anchors(self, *beside: Poly, like: Pattern | None = None) -> list[Poly]:
        """The points of the goal, on the same path as these terms. First come those where its functions are read."""
        offers, calculation, run = self.offers, self.calculation, self.calculation.run
        names = {function_name(run, atom) or atom.name for atom in (like.relation.inside if like else ())}
        sites = [point for name, _, point in offers.sites() if name in names]
        sites += [
            atom.poly for atom in self.atoms if atom.name in names and atom.is_vector and _is_point(atom)
        ]
        others = [point for _, _, point in offers.sites()]
        named = [
            atom.poly
            for atom in occurrences(calculation, [offers.goal])
            if atom.is_vector
            and (run.is_iterate(atom) or atom.name in run.statement.symbols)
            and not function_name(run, atom)
        ]
        chosen = [atom.poly for atom in self.atoms if atom.is_vector and _is_point(atom)]
        points = dict.fromkeys(
            own[0] for point in (*sites, *others, *chosen, *named) if (own := renamed(calculation, [point]))
        )
        is_near = [
            len({v for v in calculation.opened_in(point, *beside) if v.op == "outcome"}) < 2
            for point in points
        ]
        return [point for point, near in zip(points, is_near, strict=True) if near][:_ANCHORS]

    def _about_members(self) -> Iterator[Use]:
        """The hypotheses about all points of a set that read no function there, as of its diameter."""
        run = self.calculation.run
        for pattern in self.offers.known:
            vectors = [variable for variable in pattern.variables if variable.is_vector]
            reads = [
                a for a in pattern.relation.inside if function_name(run, a) and not a.free.isdisjoint(vectors)
            ]
            if vectors and not reads and len(vectors) == len(pattern.variables) < 3 and pattern.conditions:
                for points in combinations(self._anchors(), len(vectors)):
                    if len({v for v in self.calculation.opened_in(*points) if v.op == "outcome"}) < 2:
                        yield from self.offers.use(pattern, dict(zip(vectors, points, strict=True)))


def _is_point(atom: Atom) -> bool:
    return not atom.name.startswith(SOLVED + "subgrad")
