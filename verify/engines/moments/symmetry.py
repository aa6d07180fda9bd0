"""Groups of clients that a run treats alike, so that one of each group can stand for all."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import combinations_with_replacement
from typing import Any

from verify.engines.moments.clients import TRACED
from verify.engines.moments.polynomial import Factor, Moment, Poly
from verify.engines.moments.run import Recurrence
from verify.engines.values import Undefined
from verify.errors import Undecided

# What something is, with its client left out, and that client if it has one.
_Owned = tuple[int, int | None]
# A smaller state gains nothing.
_LEAST_ATOMS = 6


class Symmetry:
    """Which index names a client is only a guess. Two clients join a group only when this shows that swapping
    them changes nothing: no term of the run names one of them with any other client, and the terms that name
    the one are exactly those that name the other. A run that was traced for groups has them already.
    """

    def __init__(self, run: Recurrence) -> None:
        self.run = run
        self._kinds: dict[Hashable, int] = {}
        self._slots: dict[Hashable, int | None] = {}
        self._factors: dict[Factor, _Owned] = {}
        self._invariant = dict.fromkeys(run.expansion.group_atoms, True)
        self._owned: dict[int, tuple[int, int]] = {}
        self._groups: dict[int, list[int]] = {}
        many = len(run.steps) >= _LEAST_ATOMS
        for atom in (*run.steps, *run.totals) if run.groups else run.steps if many else ():
            name, indices, position = run.expansion.labels[atom]
            kind, client = self._split(name, indices, position)
            if client is not None:
                self._owned[atom] = kind, client
        self._atoms = {owned: atom for atom, owned in self._owned.items()}
        self._clients = 1 + max((client for _, client in self._atoms), default=-1)
        if run.groups:
            for group in run.groups:
                traced = list(group[:TRACED])
                self._groups |= dict.fromkeys(traced, traced)
        elif self._owned:
            self._group()
        self._owned = {atom: owned for atom, owned in self._owned.items() if owned[1] in self._groups}

    def representative(self, moment: Moment) -> Moment:
        """A moment that equals `moment` in every round, and is the same for all those like it."""
        owned = [self._owned[atom] for atom in moment if atom in self._owned]
        if not owned:
            return moment
        others = [atom for atom in moment if atom not in self._owned]
        if not all(map(self._is_invariant, others)):
            return moment
        groups = self._groups
        owned.sort(key=lambda part: (part[0], groups[part[1]][0]))
        first = owned[0][1]
        for kind, client in owned:
            second = client != first and groups[client] is groups[first]
            others.append(self._atoms[kind, groups[client][second]])
        return tuple(sorted(others))

    def _is_invariant(self, atom: int) -> bool:
        poly = self.run.expansion.sums.get(atom)
        if poly is not None and atom not in self._invariant:
            counts: Counter[tuple[int, int, Hashable]] = Counter()
            rest = []
            for (_, (part,)), weight in poly.items():
                if part in self._owned:
                    kind, client = self._owned[part]
                    counts[kind, self._groups[client][0], weight] += 1
                else:
                    rest.append(part)
            whole = all(count == len(self._groups[client]) for (_, client, _), count in counts.items())
            self._invariant[atom] = whole and all(map(self._is_invariant, rest))
        return self._invariant.get(atom, True)

    def _group(self) -> None:
        terms: dict[int, set[Hashable]] = {client: set() for _, client in self._atoms}
        alone: set[int] = set()
        for owner, client, poly in self._definitions():
            self.run.graph.effort.spend(8 * len(poly))
            if client in terms:
                terms[client].add(owner)
            for (factors, atoms), coefficient in poly.items():
                parts = [*map(self._factor, factors), *map(self._atom, atoms)]
                named = {client, *(own for _, own in parts)} - {None}
                if len(named) > 1:
                    alone.update(named)  # type: ignore[arg-type]
                elif named and (own := named.pop()) in terms:
                    terms[own].add((owner, tuple(sorted([kind for kind, _ in parts])), coefficient))
        groups: dict[Hashable, list[int]] = {}
        for client in sorted(terms.keys() - alone):
            groups.setdefault(frozenset(terms[client]), []).append(client)
        self._groups = {client: group for group in groups.values() if len(group) > 1 for client in group}

    def _definitions(self) -> Iterator[tuple[Hashable, int | None, Poly]]:
        """The first values and updates of the state, and the sums and covariances that they read."""
        run, expansion = self.run, self.run.expansion
        waiting: list[tuple[Hashable, int | None, Poly]] = []
        for atom in run.steps:
            kind, client = self._atom(atom)
            waiting += [
                (("start", kind), client, run.starts[atom]),
                (("step", kind), client, run.steps[atom]),
            ]
        atoms, draws = set(run.steps), set()
        while waiting:
            yield (definition := waiting.pop())
            for factors, moment in definition[2]:
                for atom in set(moment) - atoms:
                    atoms.add(atom)
                    waiting.append((atom, None, expansion.sums.get(atom) or expansion.shared[atom]))
                for draw, _ in factors:
                    if draw not in draws:
                        draws.add(draw)
                        waiting += self._covariances(draw)

    def _covariances(self, draw: int) -> Iterator[tuple[Hashable, int | None, Poly]]:
        entries = range(len(self.run.expansion.laws[draw].noise or ()))
        for first, second in combinations_with_replacement(entries, 2):
            kind, client = self._factor((draw, first))
            yield ("covariance", kind, second), client, self.run.average.covariance(draw, first, second)

    def _atom(self, atom: int) -> _Owned:
        return self._owned.get(atom) or (self._kind(atom), None)

    def _factor(self, factor: Factor) -> _Owned:
        if factor not in self._factors:
            law, item = self.run.expansion.laws[factor[0]], factor[1]
            draw = law.draw.data
            form = (draw.stamp, draw.law, draw.n, draw.size, law.chances)
            owned = self._split(draw.name, draw.indices, (form, item))
            if owned[1] is None and draw.law == "subset" and draw.n == self._clients:
                owned = self._kind((law.draw, "member")), item
            self._factors[factor] = owned
        return self._factors[factor]

    def _split(self, name: Any, indices: tuple[Any, ...], rest: Hashable) -> _Owned:
        if name not in self._slots:
            self._slots[name] = self.run.clients.slot(name) if self.run.groups else self._client_slot(name)
        slot = self._slots[name]
        if slot is None:
            return self._kind((name, indices, rest)), None
        return self._kind((name, indices[:slot], indices[slot + 1 :], rest)), indices[slot]

    def _client_slot(self, name: Any) -> int | None:
        """Of the indices of `name` that no loop steps, the one with the longest range."""
        statement, sizes = self.run.roles.statement, {}
        for rule in statement.rules.get(name, ()):
            for position, (variable, _) in enumerate(rule.pattern):
                if variable and variable not in statement.timeline.loops:
                    sizes[position] = 0
                    with suppress(Undefined, Undecided):
                        sizes[position] = (
                            self.run.clients.main.size(variable) if variable in statement.indices else 0
                        )
        slots = sizes.keys() - self.run.roles.round_slots(name) if sizes else ()
        return max(sorted(slots), key=sizes.__getitem__, default=None)

    def _kind(self, key: Hashable) -> int:
        return self._kinds.setdefault(key, len(self._kinds))
