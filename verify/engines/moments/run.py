"""The run of a statement as one round on a state, and the expectations that are read off it."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations_with_replacement, count
from sys import maxsize
from typing import TYPE_CHECKING, Any

from verify.engines.moments.average import Average
from verify.engines.moments.clients import Clients, Group
from verify.engines.moments.clock import Clock
from verify.engines.moments.definedness import requirement
from verify.engines.moments.expansion import Expansion, Label, rational_parts
from verify.engines.moments.groups import GroupSums
from verify.engines.moments.polynomial import Poly
from verify.engines.moments.rounds import RoundTracer
from verify.engines.moments.separation import Separation
from verify.engines.moments.shapes import scalars
from verify.engines.moments.solve import Solution
from verify.engines.moments.system import System
from verify.errors import Unsupported
from verify.graph.node import ONE, PENDING, Node, Value, has_flag
from verify.graph.numbers import Number
from verify.graph.valuation import Valuation

if TYPE_CHECKING:
    from verify.graph.floats import Array, Floats

# The state is known before every draw of its round.
_STATE_STAMP = (-1,)


class Ahead(Unsupported):
    """An entry of `name` reads a draw of a later round, so the state must stop one round sooner for it."""

    def __init__(self, name: Hashable) -> None:
        super().__init__("a round reads the draws of later rounds")
        self.name = name


class Output:
    """One linear combination of the moments, round by round."""

    def __init__(self, run: "Recurrence", number: int) -> None:
        self.run = run
        self.number = number

    def values(self, rounds: range, valuation: Valuation) -> Sequence[Number]:
        return self.run.solved(valuation, Solution).values(self.number, rounds)

    def estimates(self, rounds: range, floats: "Floats") -> "Array":
        from verify.engines.moments.estimate import Estimate

        return self.run.solved(floats, Estimate).values(self.number, rounds)


class Recurrence:
    """Atoms in `steps` have affine updates. Those in `totals` are quadratic, so only their mean is carried.

    If there are `groups`, the round is traced for a few clients of each.
    """

    def __init__(
        self,
        clients: Clients,
        groups: list[Group],
        leads: dict[Hashable, int],
        digits: int | None,
        centre: bool,
    ) -> None:
        main, roles = clients.main, clients.roles
        self.clients, self.groups = clients, groups
        self.group_sums = GroupSums(self)
        self.graph, self.roles, self.leads, self.digits = main.graph, roles, leads, digits
        self.clock = Clock(main.graph)
        self.separation = Separation(self.clock)
        self.expansion = Expansion(main.graph, roles.oracles, roles.inner if centre else ())
        self.average = Average(self.expansion)
        self.tracer = RoundTracer(self, main)
        self.starts: dict[int, Poly] = {}
        self.steps: dict[int, Poly] = {}
        self.totals: dict[int, tuple[Poly, Poly]] = {}
        self.outputs: list[Poly] = []
        # These must be defined: before the first round, and in each round.
        self.start_checks: list[Value] = []
        self.step_checks: list[Value] = []
        # The first and the last round at whose start an output is wanted.
        self.earliest, self.horizon = maxsize, 0
        self._quadratic: set[int] = set()
        self._closed = self._checked = 0
        self._fresh = count()
        self._system: System | None = None
        self._solving = False

    def state(self, label: Label) -> tuple[Node, int]:
        node = self.variable()
        return node, self.expansion.state(node, label)

    def is_early(self, value: Any) -> bool:
        """Whether an unrolled value reads only draws made before the loop."""
        return all(type(part) is not Node or part.stamp < (self.roles.position,) for part in scalars(value))

    def expectation(self, value: Value) -> Value:
        """The expectation of a value of the current round, in terms of the clock and its sources."""
        graph, clock = self.graph, self.clock
        rows: dict[Value, Poly] = {ONE: {}}
        for term, coefficient in self.average.mean(value).items():
            if clock.varies(coefficient) or has_flag(coefficient, PENDING):
                for weight, core in rational_parts(coefficient):
                    rows.setdefault(core, {})[term] = weight
            else:
                rows[ONE][term] = coefficient
        parts = [requirement(self.expansion, [value])]
        for core, row in rows.items():
            parts.append(graph.mul(core, clock.source(Output(self, len(self.outputs)))))
            self.outputs.append(row)
        return graph.sum(parts)

    def conditional(self, value: Value, stamp: tuple[int, ...]) -> Value:
        """The expectation of `value` given the state and the draws before `stamp`."""
        expansion = self.expansion
        poly = Average(expansion, stamp).mean(value)
        stamps = [expansion.laws[draw].draw.stamp for factors, _ in poly for draw, _ in factors]
        node = self.variable(max(stamps, default=_STATE_STAMP))
        expansion.polys[node] = poly
        return self.graph.add(node, requirement(expansion, [value]))

    def close(self) -> None:
        """Trace the updates of all state read so far, and make sure that the moments then form a closed system."""
        cuts, position = self.tracer.cuts, self._closed
        firsts: dict[int, Value] = {}
        nexts: dict[int, Value] = {}
        while position < len(cuts):
            cut = cuts[position]
            position += 1
            with self.tracer.pinned(None):
                first, following = scalars(cut.first()), scalars(cut.following())
            if not len(first) == len(following) == len(cut.atoms):
                raise Unsupported("a vector of the state is not a point")
            later = any(type(part) is Node and part.stamp >= (self.roles.position, 1) for part in following)
            if later or not self.is_early(first):
                raise Ahead(cut.name)
            firsts.update(zip(cut.atoms, first, strict=True))
            nexts.update(zip(cut.atoms, following, strict=True))
        if nexts:
            self._add_state(firsts, nexts)
        self._refuse_quartic(self.outputs[self._checked :])
        self._closed, self._checked = position, len(self.outputs)

    def is_closed(self) -> bool:
        return (self._closed, self._checked) == (len(self.tracer.cuts), len(self.outputs))

    def reads_moments(self, values: Sequence[Value]) -> bool:
        return any(isinstance(self.clock.sources.get(node), Output) for node in self.clock.plan(values)[0])

    def discounted_outputs(self, term: Value, rounds: range) -> list[tuple[Value, Value, int]]:
        """The term of a sum over several `rounds` as Σ scale·ratio^now·output. Empty if it is not one."""
        parts = []
        for scale, ratio, node in (self.separation.geometric(term) if len(rounds) > 1 else None) or ():
            source = self.clock.sources[node] if node else None
            if not isinstance(source, Output):
                return []
            parts.append((scale, ratio, source.number))
        return parts

    def system(self) -> System:
        if self._system is None or len(self._system.outputs) != self._checked:
            self._system = System(self, self.outputs[: self._checked])
        return self._system

    def solved(self, numbers: "Valuation | Floats", solver: Any) -> Any:
        """The one pass that serves every output and horizon. It lives as long as `numbers` does."""
        key = self.graph.input((self, self._checked, self.earliest, self.horizon))
        if key not in numbers.known:
            if self._solving:
                raise Unsupported("a round reads an expectation")
            self._solving = True
            try:
                numbers.known[key] = solver(self, numbers)
            finally:
                self._solving = False
        return numbers.known[key]

    def variable(self, stamp: tuple[int, ...] = _STATE_STAMP) -> Node:
        node = self.graph.input((self, next(self._fresh)))
        node.stamp = stamp
        return node

    def _add_state(self, firsts: dict[int, Value], nexts: dict[int, Value]) -> None:
        expansion, average = self.expansion, self.average
        if self.reads_moments(list(nexts.values())):
            raise Unsupported("a round reads an expectation")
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
        self._refuse_quartic(step for _, step in totals.values())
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

    def _refuse_quartic(self, rows: Iterable[Poly]) -> None:
        self._spread()
        if any(len(atoms) > 1 and not self._quadratic.isdisjoint(atoms) for row in rows for _, atoms in row):
            raise Unsupported("a formula is more than quadratic in the state")
