"""The run of a statement as one round on a state: each atom's first value and its update, as polynomials."""

from collections.abc import Iterable
from itertools import combinations_with_replacement, count
from sys import maxsize
from typing import Any

from verify.engines.moments.average import Average
from verify.engines.moments.clients import Clients, Group
from verify.engines.moments.clock import Clock
from verify.engines.moments.definedness import requirement
from verify.engines.moments.expansion import Expansion, Label
from verify.engines.moments.polynomial import Poly
from verify.engines.moments.separation import Separation
from verify.engines.moments.shapes import scalars
from verify.errors import Unsupported
from verify.graph.node import Node, Value

# The state is known before every draw of its round.
_STATE_STAMP = (-1,)


class Recurrence:
    """Atoms in `steps` have affine updates. Those in `totals` are quadratic, so only their mean is carried.

    If there are `groups`, the round is traced for a few clients of each.
    """

    def __init__(self, clients: Clients, groups: list[Group], centre: bool) -> None:
        main, roles = clients.main, clients.roles
        self.clients, self.groups, self.graph, self.roles = clients, groups, main.graph, roles
        self.clock = Clock(main.graph)
        self.separation = Separation(self.clock)
        self.expansion = Expansion(main.graph, roles.oracles, roles.inner if centre else ())
        self.average = Average(self.expansion)
        self.starts: dict[int, Poly] = {}
        self.steps: dict[int, Poly] = {}
        self.totals: dict[int, tuple[Poly, Poly]] = {}
        # These must be defined: before the first round, and in each round.
        self.start_checks: list[Value] = []
        self.step_checks: list[Value] = []
        # The first and the last round at whose start an output is wanted.
        self.earliest, self.horizon = maxsize, 0
        self._quadratic: set[int] = set()
        self._fresh = count()

    def state(self, label: Label) -> tuple[Node, int]:
        node = self.variable()
        return node, self.expansion.state(node, label)

    def is_early(self, value: Any) -> bool:
        """Whether an unrolled value reads only draws made before the loop."""
        return all(type(part) is not Node or part.stamp < (self.roles.position,) for part in scalars(value))

    def conditional(self, value: Value, stamp: tuple[int, ...]) -> Value:
        """The expectation of `value` given the state and the draws before `stamp`."""
        expansion = self.expansion
        poly = Average(expansion, stamp).mean(value)
        stamps = [expansion.laws[draw].draw.stamp for factors, _ in poly for draw, _ in factors]
        node = self.variable(max(stamps, default=_STATE_STAMP))
        expansion.polys[node] = poly
        return self.graph.add(node, requirement(expansion, [value]))

    def variable(self, stamp: tuple[int, ...] = _STATE_STAMP) -> Node:
        node = self.graph.input((self, next(self._fresh)))
        node.stamp = stamp
        return node

    def add_state(self, firsts: dict[int, Value], nexts: dict[int, Value]) -> None:
        expansion, average = self.expansion, self.average
        starts, steps, totals = {}, {}, {}
        for atom in nexts:
            start, step = expansion.poly(firsts[atom]), expansion.poly(nexts[atom])
            if start is None or step is None or not self._is_affine(step):
                totals[atom] = average.mean(firsts[atom]), average.mean(nexts[atom])
            else:
                starts[atom], steps[atom] = start, step
        self._quadratic.update(totals)
        self._spread(steps)
        for atom in self._quadratic.intersection(steps):
            totals[atom] = average.mean(firsts[atom]), average.mean(nexts[atom])
            del starts[atom], steps[atom]
        self.refuse_quartic(step for _, step in totals.values())
        # Expanding a covariance may find more draws.
        for draw, law in enumerate(expansion.laws):
            for first, second in combinations_with_replacement(range(len(law.noise or ())), 2):
                if any(
                    not self._quadratic.isdisjoint(atoms)
                    for _, atoms in average.covariance(draw, first, second)
                ):
                    raise Unsupported("the variance of some noise is not quadratic in the state")
        self.start_checks.append(requirement(expansion, firsts.values()))
        self.step_checks.append(requirement(expansion, nexts.values()))
        self.starts |= starts
        self.steps |= steps
        self.totals |= totals

    def _is_affine(self, poly: Poly) -> bool:
        return all(len(atoms) + bool(self.expansion.noise_in(factors)) <= 1 for factors, atoms in poly)

    def _spread(self, steps: dict[int, Poly] | None = None) -> None:
        """Whatever reads a quadratic atom is quadratic too."""
        quadratic, shared = self._quadratic, self.expansion.shared
        if steps is not None:
            quadratic.update(atom for atom, poly in shared.items() if not self._is_affine(poly))
        size = 0
        while len(quadratic) > size:
            size = len(quadratic)
            for atom, poly in (self.expansion.sums | shared | (steps or {})).items():
                self.graph.effort.spend(len(poly))
                if any(not quadratic.isdisjoint(atoms) for _, atoms in poly):
                    quadratic.add(atom)

    def refuse_quartic(self, rows: Iterable[Poly]) -> None:
        self._spread()
        if any(len(atoms) > 1 and not self._quadratic.isdisjoint(atoms) for row in rows for _, atoms in row):
            raise Unsupported("a formula is more than quadratic in the state")
