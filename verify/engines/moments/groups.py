"""A sum over a large group of like clients, from the terms of four of them."""

from functools import partial

from gmpy2 import mpq

from verify.engines.moments.clients import TRACED, Group
from verify.engines.moments.definedness import requirement
from verify.engines.moments.expansion import GroupSum, Label
from verify.engines.moments.polynomial import Law, Poly, Sum
from verify.engines.moments.run import Recurrence
from verify.graph.node import ONE, ZERO, Value, is_random


class GroupSums:
    """Every carried moment names at most the first two clients of a group, which have weight 1 in a sum.

    The next two stand for the other m. In a product of two sums, only the total of their weights and the total of
    the squares matter, and both must be m. No real weights do that, so they are m/2 each or, with the signed
    probability 2/m - 1, m and 0. A product of three sums would be wrong, and `Ring` refuses it.
    """

    def __init__(self, run: Recurrence) -> None:
        self.run = run
        self._laws: dict[int, int] = {}

    def total(self, group: Group, *terms: Value) -> Value:
        """The sum over `group`, given the terms of its traced clients."""
        graph, expansion, first = self.run.graph, self.run.expansion, terms[0]
        if len(group) <= TRACED:
            return graph.sum(terms)
        if not is_random(first) or all(term is first for term in terms):
            return graph.mul(mpq(len(group)), first)
        node = self.run.variable(first.stamp)
        node.sign = first.sign
        expansion.group_sums[node] = GroupSum(terms, len(group), partial(self._poly, group))
        return graph.linear([(ONE, node), (ZERO, requirement(expansion, terms))])

    def _poly(self, group: Group, terms: list[Poly]) -> Poly | None:
        expansion, total = self.run.expansion, Sum(self.run.graph)
        polys = [dict(expansion.unfolded(poly)) for poly in terms]
        # A sum of the state is one atom, which products may hold any number of times.
        for atoms in self._own_state(group, polys[0]):
            if len({poly.get(((), (atom,))) for poly, atom in zip(polys, atoms, strict=True)}) == 1:
                weights = [poly.pop(((), (atom,))) for poly, atom in zip(polys, atoms, strict=True)]
                total.extend(expansion.group_atom(atoms[0], atoms[1], len(group)), weights[0])
        first, second, third, fourth = polys
        half = mpq(len(group) - 2, 2)
        for weight, poly in ((ONE, first), (ONE, second), (half, third), (half, fourth)):
            total.extend(poly, weight)
        gap = expansion.combination([(half, _unlike(third, fourth)), (-half, _unlike(fourth, third))])
        if expansion.has_weights(gap):
            return None
        expansion.add_product(total, {(((self._law(group), 0),), ()): ONE}, gap)
        return total.result()

    def _own_state(self, group: Group, poly: Poly) -> list[list[int]]:
        """The first client's atoms that are terms of `poly`, each with those of the other traced clients."""
        expansion, found = self.run.expansion, []
        for factors, atoms in poly:
            if not factors and len(atoms) == 1 and atoms[0] in expansion.labels:
                name, indices, position = expansion.labels[atoms[0]]
                slot = self.run.clients.slot(name)
                if slot is not None and indices[slot] == group[0]:
                    own = [(*indices[:slot], client, *indices[slot + 1 :]) for client in group[:TRACED]]
                    found.append([expansion.labelled[Label(name, each, position)] for each in own])
        return found

    def _law(self, group: Group) -> int:
        laws = self.run.expansion.laws
        if group[0] not in self._laws:
            self._laws[group[0]] = len(laws)
            chance = mpq(2, len(group) - 2) - 1
            laws.append(Law(self.run.variable(), 2, 1, (chance, 1 - chance), is_weight=True))
        return self._laws[group[0]]


def _unlike(poly: Poly, other: Poly) -> Poly:
    return {term: coefficient for term, coefficient in poly.items() if other.get(term) != coefficient}
