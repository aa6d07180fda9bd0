"""Running a plan on arrays, in any number system.

An array has the shape (…, outcomes of draw 1, outcomes of draw 0, states, lanes), with length 1 along each axis
that it does not vary on. Lanes are the entries of a batch of parameters.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from verify.engines.program import Program
from verify.engines.vectorised.plan import SPAN, Leg, WalkPlan
from verify.graph.floats import Array
from verify.graph.node import ONE, Node, Value, is_random


class Arithmetic[X](Protocol):
    """A number system on arrays."""

    lanes: int

    def constant(self, value: Value) -> X:
        """A value that is not random, of shape (1, 1) or (1, lanes)."""

    def whole(self, numbers: Array) -> X: ...

    def apply(self, node: Node, args: Sequence[X]) -> X: ...

    def weigh(self, chance: X, x: X) -> X: ...

    def total(self, x: X) -> X:
        """The sum along the first axis."""

    def arranged(self, x: X, arrange: Callable[[Array], Array]) -> X:
        """`arrange` only moves, repeats or drops entries."""

    def joined(self, xs: Sequence[X]) -> X:
        """Arrays of one shape but for the first axis, end to end, in this system's own form."""

    @property
    def careful(self) -> Arithmetic[X]:
        """The same numbers, for arrays whose entries differ widely in size, such as probabilities."""


@dataclass(frozen=True)
class StateBlock[X]:
    """Some states: their probabilities, then each value that they hold."""

    rows: int
    columns: list[X]


@dataclass(frozen=True)
class WalkJob[X]:
    """States that wait for a leg. A `window` has the positions of the outcomes to take of its only draw."""

    leg: Leg
    block: StateBlock[X]
    window: range | None = None

    @property
    def work(self) -> int:
        work = self.block.rows * self.leg.work
        return work * len(self.window) // self.leg.span if self.window else work


@dataclass(frozen=True)
class Seen[X]:
    """A group's value on some paths. `chances` has one law for each draw that it reads, by axis."""

    group: int
    value: X
    chances: dict[int, X]
    weights: X


class OutcomeTables:
    """The outcomes of each law as a table, one row an outcome."""

    def __init__(self) -> None:
        self._tables: dict[tuple[Any, ...], NDArray[np.integer]] = {}

    def read(self, node: Node, window: range) -> Array:
        """An `entry` or `member` node, on the outcomes in `window`."""
        draw = node.args[0].data
        key = (draw.law, draw.n, draw.size)
        if key not in self._tables:
            flat = np.fromiter(chain.from_iterable(draw.outcomes()), np.min_scalar_type(draw.n))
            self._tables[key] = flat.reshape(draw.outcome_count, -1)
        table = self._tables[key][window.start : window.stop]
        return (table[:, node.data] if node.op == "entry" else (table == node.data).any(axis=1)).astype(float)


class Stepper[X]:
    """Takes blocks of states through the legs of a program, in whatever order it is asked to."""

    def __init__(self, program: Program, numbers: Arithmetic[X], outcomes: OutcomeTables) -> None:
        self.program = program
        self.numbers = numbers
        self.outcomes = outcomes

    def origin(self) -> StateBlock[X]:
        return StateBlock(1, [self.numbers.constant(ONE)])

    def joined(self, blocks: Sequence[StateBlock[X]]) -> StateBlock[X]:
        weights, *columns = zip(*[block.columns for block in blocks], strict=True)
        rows = sum(block.rows for block in blocks)
        return StateBlock(rows, [self.numbers.careful.joined(weights), *map(self.numbers.joined, columns)])

    def advance(self, job: WalkJob[X]) -> tuple[list[Seen[X]], StateBlock[X] | None]:
        leg, numbers, careful = job.leg, self.numbers, self.numbers.careful
        weights, *columns = job.block.columns
        known: dict[Value, X] = dict(zip(leg.inputs, columns, strict=True))
        windows = {draw: job.window or range(draw.data.outcome_count) for draw in leg.draws}

        def value(arg: Value) -> X:
            return known[arg] if is_random(arg) else numbers.constant(arg)

        for chance in leg.chances:
            weights = careful.weigh(numbers.constant(chance), weights)
        for node, spent in leg.code:
            if node.op in ("entry", "member"):
                draw = node.args[0]
                table = self.outcomes.read(node, windows[draw])
                known[node] = numbers.whole(table.reshape(_along(leg.draws.index(draw))))
                continue
            known[node] = numbers.apply(node, [value(arg) for arg in node.args])
            for arg in spent:
                del known[arg]
        laws = [
            self._law(draw, axis, [value(arg) for arg in draw.args], windows[draw], job.block.rows)
            for axis, draw in enumerate(leg.draws)
        ]
        seen = [Seen(group, value(v), {a: laws[a] for a in axes}, weights) for group, v, axes in leg.observe]
        if not leg.following and leg.round + 1 == len(self.program):
            return seen, None
        for axis in leg.output_axes:
            weights = careful.weigh(laws[axis], weights)
        lengths = [len(w) if axis in leg.output_axes else 1 for axis, w in enumerate(windows.values())]
        shape = (*reversed(lengths), job.block.rows, numbers.lanes)
        flattened = partial(_flattened, shape=shape)
        outputs = [numbers.arranged(x, flattened) for x in (weights, *map(value, leg.outputs))]
        return seen, StateBlock(int(np.prod(shape[:-1])), outputs)

    def _law(self, draw: Node, axis: int, chances: list[X], window: range, rows: int) -> X:
        numbers = self.numbers
        if not chances:
            chance = numbers.constant(ONE / draw.data.outcome_count)
            return numbers.arranged(chance, lambda a: np.full(len(window), a.item()).reshape(_along(axis)))
        shape = (1,) * (axis + 1) + (rows if any(map(is_random, draw.args)) else 1, numbers.lanes)
        parts = chances[window.start : window.stop]
        return numbers.careful.joined(
            [numbers.arranged(x, lambda a: np.broadcast_to(a, shape)) for x in parts]
        )


class Walk[X](Stepper[X]):
    """Every path, depth first, which bounds the memory."""

    def __init__(self, plan: WalkPlan, numbers: Arithmetic[X], outcomes: OutcomeTables) -> None:
        super().__init__(plan.program, numbers, outcomes)
        self.plan = plan

    def starts(self) -> list[WalkJob[X]]:
        return [WalkJob(leg, self.origin()) for leg in self.plan.rounds[0]]

    def run(self, jobs: Sequence[WalkJob[X]], grain: int = 0) -> Iterator[Seen[X] | WalkJob[X]]:
        """What is observed from `jobs` on. A job of at most `grain` operations is handed back undone."""
        stack = list(reversed(jobs))
        # The branches of a round end in the same layout, so their states are gathered into full blocks.
        waiting: dict[int, list[StateBlock[X]]] = {}
        while stack or waiting:
            if not stack:
                stack = self._entering(min(waiting), waiting)
            job = stack.pop()
            leg = job.leg
            if job.work <= grain:
                yield job
            elif parts := self._divided(job, grain):
                stack.extend(reversed(parts))
            else:
                seen, block = self.advance(job)
                yield from seen
                if block and leg.following:
                    stack.append(WalkJob(leg.following, self.joined([block])))
                elif block:
                    blocks = waiting.setdefault(leg.round + 1, [])
                    blocks.append(block)
                    first = self.plan.rounds[leg.round + 1][0]
                    if sum(block.rows for block in blocks) >= self._rows(first):
                        stack.extend(self._entering(leg.round + 1, waiting))

    def _rows(self, leg: Leg) -> int:
        return max(1, leg.block // (leg.span * self.numbers.lanes))

    def _entering(self, round_: int, waiting: dict[int, list[StateBlock[X]]]) -> list[WalkJob[X]]:
        block = self.joined(waiting.pop(round_))
        return [WalkJob(leg, block) for leg in reversed(self.plan.rounds[round_])]

    def _divided(self, job: WalkJob[X], grain: int) -> list[WalkJob[X]]:
        """Smaller jobs, if this one does not fit in a block or can be cut down to `grain`."""
        leg, rows = job.leg, job.block.rows
        most = grain // leg.work or self._rows(leg)
        if rows > most:
            # Halving keeps the stack short, and the parts alike in size.
            parts = -(-rows // most)
            middle = rows * (parts // 2) // parts
            return [
                WalkJob(leg, self._slice(job.block, a, b), job.window)
                for a, b in ((0, middle), (middle, rows))
            ]
        width = max(SPAN, leg.block // self.numbers.lanes)
        if leg.span > width and job.window is None:
            return [
                WalkJob(leg, job.block, range(leg.span)[n : n + width]) for n in range(0, leg.span, width)
            ]
        return []

    def _slice(self, block: StateBlock[X], start: int, stop: int) -> StateBlock[X]:
        return StateBlock(
            stop - start, [self.numbers.arranged(x, lambda a: a[start:stop]) for x in block.columns]
        )


def mean[X](numbers: Arithmetic[X], seen: Seen[X]) -> X:
    """For each state, its share of the expectation. The shape is (states, lanes)."""
    value = seen.value
    for axis in sorted(seen.chances, reverse=True):
        weighed = numbers.weigh(numbers.joined([seen.chances[axis]]), value)
        value = numbers.total(numbers.arranged(weighed, partial(_last, count=axis + 3)))
    return numbers.careful.weigh(seen.weights, numbers.arranged(value, partial(_last, count=2)))


def _along(axis: int) -> tuple[int, ...]:
    return (-1,) + (1,) * (axis + 2)


def _last(array: Array, count: int) -> Array:
    """Without the axes before the last `count`, which have length 1."""
    return array.reshape(array.shape[-count:])


def _flattened(array: Array, shape: tuple[int, ...]) -> Array:
    full = np.empty(shape)
    full[...] = array
    return full.reshape(-1, shape[-1])
