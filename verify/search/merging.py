"""Float estimates on runs with too many paths to list, where the paths keep meeting in few states."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verify.effort import Effort
from verify.engines import vectorised
from verify.engines.program import Branch, Program
from verify.errors import TooMuchWork
from verify.graph.floats import Array, Floats, apply
from verify.graph.node import Node, Value, is_random

_PATHS = 20_000
# How many states one point of the batch may have between rounds, and inside one.
_STATES = 200
_ROWS = 2_000


class Estimates:
    """A `FloatEngine` that lists paths where they are few, and otherwise merges equal states."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self.listing = vectorised.estimator(_PATHS, effort)
        self._programs: dict[tuple[Node, ...], Program] = {}

    def __call__(self, nodes: Sequence[Node], floats: Floats) -> list[Array]:
        if tuple(nodes) not in self._programs:
            try:
                return self.listing(nodes, floats)
            except TooMuchWork:
                self._programs[tuple(nodes)] = Program([(node,) for node in nodes], self.effort)
        means = [np.zeros(floats.size) for _ in nodes]
        for number, rows, values in self._observed(nodes, floats):
            means[number] += np.bincount(rows.lanes, rows.weights * values, floats.size)
        return means

    def worst(self, nodes: Sequence[Node], floats: Floats) -> list[Array]:
        """The largest value of each over the paths of positive probability."""
        if tuple(nodes) not in self._programs:
            try:
                return self.listing.worst(nodes, floats)
            except TooMuchWork:
                self._programs[tuple(nodes)] = Program([(node,) for node in nodes], self.effort)
        largest = [np.full(floats.size, -np.inf) for _ in nodes]
        for number, rows, values in self._observed(nodes, floats):
            np.maximum.at(largest[number], rows.lanes, values)
        return largest

    def _observed(self, nodes: Sequence[Node], floats: Floats) -> Iterator[tuple[int, "_Rows", Array]]:
        program = self._programs[tuple(nodes)]
        floats.values(list(program.constants))
        states = _Rows(floats, np.arange(floats.size), np.ones(floats.size), {})
        for round_ in program:
            ends = []
            for branch in round_.branches:
                for rows, observed in _through(branch, states):
                    yield from ((number, rows, rows.column(group[0])) for number, group in observed)
                ends.append(rows.renamed(round_.state, branch.outputs))
            states = _merged(ends, round_.state)
            self.effort.spend(0)
            if len(states.lanes) > _STATES * floats.size:
                raise TooMuchWork("this run has too many states to search")


@dataclass
class _Rows:
    """States, each with the point of the batch that it belongs to, and its probability there."""

    floats: Floats
    lanes: NDArray[np.intp]
    weights: Array
    columns: dict[Node, Array]

    def column(self, value: Value) -> Array:
        if is_random(value):
            return np.broadcast_to(self.columns[value], self.lanes.shape)
        known: Any = self.floats.known.get(value)
        return (known if np.shape(known) == (self.floats.size,) else self.floats.values([value])[0])[
            self.lanes
        ]

    def taking(self, rows: NDArray[np.intp], weights: Array, nodes: Sequence[Node]) -> "_Rows":
        return _Rows(
            self.floats, self.lanes[rows], weights, {node: self.column(node)[rows] for node in nodes}
        )

    def renamed(self, nodes: Sequence[Node], values: Sequence[Value]) -> "_Rows":
        columns = {node: self.column(value) for node, value in zip(nodes, values, strict=True)}
        return _Rows(self.floats, self.lanes, self.weights, columns)


def _through(branch: Branch, states: _Rows) -> Iterator[tuple[_Rows, list[tuple[int, Sequence[Value]]]]]:
    """The rows after each step of a branch, with the groups that it observes."""
    rows, floats = _Rows(states.floats, states.lanes, states.weights, dict(states.columns)), states.floats
    for choice in branch.choices:
        rows.weights = rows.weights * rows.column(choice.chance)
    for step in branch.steps:
        if step.draw:
            if len(rows.lanes) * step.outcomes > _ROWS * floats.size:
                raise TooMuchWork("this run has too many states to search")
            chances = np.array([rows.column(chance) for chance in step.draw.args] or 1 / step.outcomes)
            weights = np.broadcast_to(chances * rows.weights, (step.outcomes, len(rows.lanes)))
            drawn, parents = np.nonzero(weights)
            rows = rows.taking(parents, weights[drawn, parents], list(rows.columns))
            outcomes = np.array(list(step.draw.data.outcomes()))[drawn]
        for node in step.compute:
            if node.op == "entry":
                rows.columns[node] = outcomes[:, node.data].astype(float)
            elif node.op == "member":
                rows.columns[node] = (outcomes == node.data).any(axis=1).astype(float)
            else:
                rows.columns[node] = apply(node, [rows.column(arg) for arg in node.args])
        floats.work += (len(step.compute) + 5) * (15 + len(rows.lanes) // 100)
        yield rows, step.observe


def _merged(parts: list[_Rows], state: list[Node]) -> _Rows:
    columns = {node: np.concatenate([part.columns[node] for part in parts]) for node in state}
    lanes, weights = (
        np.concatenate([part.lanes for part in parts]),
        np.concatenate([part.weights for part in parts]),
    )
    # States that agree in single precision differ only by rounding.
    keys = [column.astype(np.float32) for column in columns.values()]
    order = np.lexsort((*keys, lanes))
    changes = np.zeros(len(order), dtype=bool)
    for key in (*keys, lanes):
        changes[1:] |= key[order][1:] != key[order][:-1]
    starts = np.flatnonzero(changes | (np.arange(len(order)) == 0))
    rows = _Rows(parts[0].floats, lanes, weights, columns)
    return rows.taking(order[starts], np.add.reduceat(weights[order], starts), state)
