"""Enumeration in plain floats over a batch of parameters. It proposes; no verdict rests on it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verify.effort import Effort
from verify.engines.linearity import Sums, independent
from verify.engines.program import Program
from verify.engines.vectorised.plan import WalkPlan, first_legs
from verify.engines.vectorised.walk import OutcomeTables, Seen, StateBlock, Stepper, Walk, WalkJob, mean
from verify.errors import TooMuchWork
from verify.graph.floats import Array, Floats, apply
from verify.graph.node import Node, Value
from verify.rationals import to_float

# The most paths that are listed. Past them, the states that a lane may have between rounds, and inside one.
_PATHS = 20_000
_STATES = 200
_ROWS = 2_000
# The effort of one call of numpy, and the entries that it gets through for one unit.
_CALL = 5
_ENTRIES = 300
# Merging takes as long as this many calls, and this many operations on each entry.
_SORT_CALLS = 20
_SORT = 12

Plans = list[tuple[list[Node], WalkPlan | Program]]


class Estimator:
    """A `FloatEngine` that lists paths where they are few, and otherwise merges equal states.

    Planning spends `effort`, once for each list of nodes. The work of an estimate is added to `Floats.work`.
    """

    def __init__(self, effort: Effort, max_paths: int = _PATHS) -> None:
        self.max_paths = max_paths
        self.effort = effort
        self._sums: dict[tuple[Node, ...], Sums] = {}
        self._plans: dict[tuple[Node, ...], Plans] = {}
        self._outcomes = OutcomeTables()

    def __call__(self, nodes: Sequence[Node], floats: Floats) -> list[Array]:
        """The expectation of each random node, for each entry of the batch."""
        if tuple(nodes) not in self._sums:
            self._sums[tuple(nodes)] = Sums(nodes)
        sums, numbers = self._sums[tuple(nodes)], _FloatArrays(floats)
        known = dict(zip(sums.constants, floats.values(sums.constants), strict=True))
        known.update(dict.fromkeys(sums.terms, np.zeros(floats.size)))
        with np.errstate(all="ignore"):
            for term, seen in self._seen(sums.terms, numbers):
                known[term] = known[term] + numbers.total(mean(numbers, seen))
            return sums.expectations(known, apply)

    def worst(self, margins: Sequence[Node], floats: Floats) -> list[Array]:
        """The largest value of each random node over the possible paths; NaN if it is undefined on one."""
        known = dict.fromkeys(margins, np.full(floats.size, -np.inf))
        with np.errstate(all="ignore"):
            for margin, seen in self._seen(margins, _FloatArrays(floats)):
                possible = seen.weights != 0
                for chance in seen.chances.values():
                    possible = possible & (chance != 0)
                values = np.where(possible, seen.value, -np.inf)
                known[margin] = np.maximum(known[margin], values.reshape(-1, values.shape[-1]).max(axis=0))
        return [known[margin] for margin in margins]

    def _seen(self, nodes: Sequence[Node], numbers: _FloatArrays) -> Iterator[tuple[Node, Seen[Array]]]:
        for own, plan in self._planned(tuple(nodes)):
            found = (
                self._merging(plan, numbers) if isinstance(plan, Program) else self._listing(plan, numbers)
            )
            for seen in found:
                self.effort.spend(0)
                yield own[seen.group], seen

    def _planned(self, nodes: tuple[Node, ...]) -> Plans:
        if nodes not in self._plans:
            plans: Plans = []
            for own in independent(nodes):
                program = Program([(node,) for node in own], self.effort)
                try:
                    plans.append((own, WalkPlan(program, self.max_paths)))
                except TooMuchWork:
                    plans.append((own, program))
            self._plans[nodes] = plans
        return self._plans[nodes]

    def _charge(self, calls: int, operations: int, floats: Floats) -> None:
        work = _CALL * calls + operations * floats.size // _ENTRIES
        if work > self.effort.limit - self.effort.spent:
            raise TooMuchWork(f"an estimate needs {work:,} operations, which is more than the effort left")
        floats.work += work

    def _listing(self, plan: WalkPlan, numbers: _FloatArrays) -> Iterator[Seen[Array]]:
        self._charge(plan.calls, plan.work, numbers.floats)
        numbers.floats.values(list(plan.program.constants))
        walk = Walk(plan, numbers, self._outcomes)
        for seen in walk.run(walk.starts()):
            assert isinstance(seen, Seen)
            yield seen

    def _merging(self, program: Program, numbers: _FloatArrays) -> Iterator[Seen[Array]]:
        """Round by round, for a run whose paths keep meeting in few states."""
        numbers.floats.values(list(program.constants))
        stepper = Stepper(program, numbers, self._outcomes)
        states = stepper.origin()
        for starts in first_legs(program):
            ends = []
            for start in starts:
                block: StateBlock[Array] | None = states
                for leg in start.chain():
                    assert block
                    if _possible(states) > _STATES or _possible(block) * leg.span > _ROWS:
                        raise TooMuchWork("this run has too many states to search")
                    self._charge(leg.calls, block.rows * leg.cost, numbers.floats)
                    seen, block = stepper.advance(WalkJob(leg, block))
                    yield from seen
                ends += [block] if block else []
            if ends:
                states = stepper.joined(ends)
                self._charge(_SORT_CALLS, _SORT * states.rows * len(states.columns), numbers.floats)
                states = _merged(states)


def _possible(block: StateBlock[Array]) -> float:
    """How many states a lane has, on average."""
    weights = block.columns[0]
    return int(np.count_nonzero(weights)) / weights.shape[1]


def _merged(block: StateBlock[Array]) -> StateBlock[Array]:
    """Each lane's distinct possible states. A lane that has fewer than another is filled with impossible ones."""
    weights, *columns = (column.T.ravel() for column in block.columns)
    possible = weights != 0
    possible[:: block.rows] = True  # so that no lane is empty
    kept = np.flatnonzero(possible)
    # States that agree in single precision differ only by rounding.
    keys: list[NDArray[Any]] = [*(column[kept].astype(np.float32) for column in columns), kept // block.rows]
    order = np.lexsort(keys)
    changes = [ordered[1:] != ordered[:-1] for ordered in (key[order] for key in keys)]
    starts = np.flatnonzero(np.concatenate([[True], np.any(changes, axis=0)]))
    kept = kept[order]
    lanes = kept[starts] // block.rows
    rows = np.arange(len(starts)) - np.searchsorted(lanes, lanes)
    merged = np.zeros((len(block.columns), rows.max() + 1, lanes[-1] + 1))
    merged[:, rows, lanes] = [np.add.reduceat(weights[kept], starts), *(c[kept[starts]] for c in columns)]
    return StateBlock(merged.shape[1], list(merged))


class _FloatArrays:
    """The `Arithmetic` of floats with no error bound."""

    def __init__(self, floats: Floats) -> None:
        self.floats = floats
        self.lanes = floats.size
        self.careful = self
        self._constants: dict[Value, Array] = {}

    def constant(self, value: Value) -> Array:
        if value not in self._constants:
            number = self.floats.known[value] if type(value) is Node else to_float(value)
            self._constants[value] = np.asarray(number, float).reshape(1, -1)
        return self._constants[value]

    def whole(self, numbers: Array) -> Array:
        return numbers

    def apply(self, node: Node, args: Sequence[Array]) -> Array:
        return apply(node, args)

    def weigh(self, chance: Array, x: Array) -> Array:
        """What cannot happen counts for nothing, even if it is undefined."""
        return chance * x if chance.all() else np.where(chance == 0, 0.0, chance * x)

    def total(self, x: Array) -> Array:
        return x.sum(axis=0)

    def arranged(self, x: Array, arrange: Callable[[Array], Array]) -> Array:
        return arrange(x)

    def joined(self, xs: Sequence[Array]) -> Array:
        return np.concatenate(xs) if len(xs) > 1 else xs[0]
