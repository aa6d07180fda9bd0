"""The linear recurrence on the moments that the outputs need."""

from collections.abc import Sequence
from itertools import groupby
from math import prod
from typing import Any, NamedTuple

from verify.engines.moments.average import Channels
from verify.engines.moments.polynomial import UNIT, Moment, Poly, Sum
from verify.engines.moments.run import Recurrence
from verify.engines.moments.separation import Core
from verify.engines.moments.symmetry import Symmetry
from verify.errors import TooMuchWork
from verify.graph.node import ONE, ZERO, Value, dependencies

MOST_MOMENTS = 150_000


class Row(NamedTuple):
    """Σ coefficients[weight]·vector[column]. It is never empty."""

    columns: list[int]
    weights: list[int]


class System:
    """The vector starts with the state's moments, the constant 1 first. Each of `levels` appends the moments of
    some long sums. `steps` then gives the next round's moments, and `outputs` what is wanted of this round.

    Only moments that an output depends on are carried, so coordinates that do not interact never pair up.
    """

    def __init__(self, run: Recurrence, outputs: Sequence[Poly]) -> None:
        explorer = _Explorer(run)
        wanted = [explorer.row(output) for output in outputs]
        explorer.explore()
        state = list(explorer.steps)
        inner = sorted(explorer.inner, key=explorer.level)
        self._columns = {moment: column for column, moment in enumerate([*state, *inner])}
        self._weights: dict[Value, int] = {ZERO: 0}
        self.levels = [
            [self._row(explorer.inner[moment]) for moment in level]
            for _, level in groupby(inner, explorer.level)
        ]
        self.steps = [self._row(explorer.steps[moment]) for moment in state]
        self.outputs = [self._row(row) for row in wanted]
        self.starts = [self._weight(explorer.starts[moment]) for moment in state]
        # Some coefficients of `steps` change with the round: `mixing` gives them in terms of `cores`, and
        # they stand as 0 among the others. The coefficients of `levels` are rational.
        varying = {n: value for value, n in self._weights.items() if run.clock.varies(value)}
        cores: dict[Core, int] = {}
        self.varying, self.mixing = list(varying), []
        for value in varying.values():
            terms = [term for term in run.separation.terms(value) if term[1] != 0] or [(Core(), ZERO)]
            columns = [cores.setdefault(core, len(cores)) for core, _ in terms]
            self.mixing.append(Row(columns, [self._weight(weight) for _, weight in terms]))
        self.cores = [core.value(run.graph) for core in cores]
        self.coefficients = [ZERO if n in varying else value for value, n in self._weights.items()]
        # What float estimates have found out about the cores, for each horizon.
        self.patterns: dict[int, Any] = {}
        self.nodes = len(dependencies(self.coefficients))
        self.size = sum(
            len(row.columns) for rows in (*self.levels, self.steps, self.outputs, self.mixing) for row in rows
        )
        run.graph.effort.spend(2 * self.size + 10 * len(state))
        # The moments of the affine atoms and 1 form a symmetric matrix. `diagonals` has, for each such moment,
        # the two diagonal ones in its row and its column.
        self.atoms = len(run.steps) * max(map(len, run.groups), default=1)
        self.diagonals = {
            column: [self._columns[square] for square in explorer.squares(moment)]
            for column, moment in enumerate(state)
            if not (moment and moment[0] in run.totals)
        }

    def _weight(self, coefficient: Value) -> int:
        return self._weights.setdefault(coefficient, len(self._weights))

    def _row(self, row: dict[Moment, Value]) -> Row:
        if not row:
            return Row([0], [0])
        return Row([self._columns[moment] for moment in row], [self._weight(value) for value in row.values()])


class _Explorer:
    def __init__(self, run: Recurrence) -> None:
        self.run = run
        self.symmetry = Symmetry(run)
        self.starts: dict[Moment, Value] = {(): ONE}
        self.steps: dict[Moment, dict[Moment, Value]] = {(): {(): ONE}}
        self.inner: dict[Moment, dict[Moment, Value]] = {}
        self._found: dict[Moment, Moment] = {(): ()}
        self._waiting: list[Moment] = []
        self._levels: dict[Moment, int] = {}
        self._widths: dict[int, int] = {}
        self._channels: dict[tuple[bool, int | None, int | None], Channels] = {}
        self._depths: dict[tuple[bool, int | None], int] = {}

    def row(self, poly: Poly) -> dict[Moment, Value]:
        self.run.graph.effort.spend(20 + 2 * len(poly), "finding the moments' recurrence")
        found = self._found
        moments = [found[moment] if moment in found else self._find(moment) for _, moment in poly]
        row = dict(zip(moments, poly.values(), strict=True))
        if len(row) == len(poly):
            return row
        total = Sum(self.run.graph)
        for moment, coefficient in zip(moments, poly.values(), strict=True):
            total.add(moment, coefficient)
        return total.result()

    def explore(self) -> None:
        run, sums = self.run, self.run.expansion.sums
        while self._waiting:
            _limit(len(self._waiting) + len(self.steps) + len(self.inner))
            moment = self._waiting.pop()
            if long := [atom for atom in moment if atom in sums]:
                _limit(prod(map(self._width, long)) // 2)
                # The sum over a group is written out last, against one client at most.
                long.sort(key=lambda atom: atom not in run.expansion.group_atoms)
                rest = list(moment)
                rest.remove(long[-1])
                self.inner[moment] = self.row(run.expansion.product(sums[long[-1]], {((), tuple(rest)): ONE}))
                continue
            if moment[0] in run.totals:
                start, step = run.totals[moment[0]]
            else:
                start, step = self._product(True, *moment), self._product(False, *moment)
                self.squares(moment)
            self.starts[moment], self.steps[moment] = start.get(UNIT, ZERO), self.row(step)

    def squares(self, moment: Moment) -> list[Moment]:
        return [self._find((atom, atom)) for atom in moment] + [()] * (2 - len(moment))

    def level(self, moment: Moment) -> int:
        if moment in self.inner and moment not in self._levels:
            self._levels[moment] = 1 + max(map(self.level, self.inner[moment]), default=0)
        return self._levels.get(moment, 0)

    def _width(self, atom: int) -> int:
        """How many unlike atoms a long sum has. A product of two sums needs a moment for each pair."""
        if atom not in self._widths:
            terms = self.run.expansion.sums[atom]
            self._widths[atom] = len({self.symmetry.representative(moment) for _, moment in terms})
        return self._widths[atom]

    def _find(self, moment: Moment) -> Moment:
        found = self._found
        if moment not in found:
            representative = self.symmetry.representative(moment)
            if representative not in found:
                found[representative] = representative
                self._waiting.append(representative)
            found[moment] = found[representative]
        return found[moment]

    def _product(self, at_start: bool, first: int, second: int | None = None) -> Poly:
        average, polys = self.run.average, self.run.starts if at_start else self.run.steps
        other = {UNIT: ONE} if second is None else polys[second]
        if (at_start, second) not in self._depths:
            self._depths[at_start, second] = average.depth(other)
            self._channels[at_start, second, None] = average.right(other)
        depth = self._depths[at_start, second]
        if (at_start, first, depth) not in self._channels:
            self._channels[at_start, first, depth] = average.left(polys[first], depth)
        total = Sum(self.run.graph)
        average.add_product(
            total, self._channels[at_start, first, depth], self._channels[at_start, second, None]
        )
        return total.result()


def _limit(moments: int) -> None:
    if moments > MOST_MOMENTS:
        raise TooMuchWork(
            f"the run has at least {moments:,} distinct moments, past the limit of {MOST_MOMENTS:,}; "
            "fewer coordinates, or fewer kinds of client, would fit"
        )
