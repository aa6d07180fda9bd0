"""Certified enumeration in scalar arithmetic. Paths that reach the same state are merged."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from gmpy2 import mpq

from verify.engines.program import Step, schedule
from verify.graph.node import ONE, ZERO, Draw, Fault, Node, Value
from verify.graph.numbers import UNRESOLVED, Number, Real, first_fault, sign
from verify.graph.valuation import Valuation

# One path to a state, last draw first: (the path before, the draw, its outcome).
Trail = tuple[Any, Draw, tuple[int, ...]] | None


@dataclass(frozen=True)
class Observation:
    """The joint law of one group: row n has probability `weights[n]`, and `trails[n]` leads to it.

    A weight that is a ball around 0 may belong to a path that cannot happen.
    """

    group: int
    weights: list[Real]
    columns: list[Sequence[Number]]
    trails: list[Trail]


def path(trail: Trail) -> list[tuple[Draw, tuple[int, ...]]]:
    """The draws of a trail, in the order in which they happen."""
    draws = []
    while trail:
        trail, draw, outcome = trail
        draws.append((draw, outcome))
    return sorted(draws, key=lambda item: (item[0].stamp, item[0].indices))


def expectations(nodes: Sequence[Node], valuation: Valuation) -> list[Number]:
    numbers = valuation.numbers
    results: list[Number] = [ZERO] * len(nodes)
    for seen in observe([(node,) for node in nodes], valuation):
        (values,) = seen.columns
        faults = [
            v if sign(w) == 1 else UNRESOLVED
            for w, v in zip(seen.weights, values, strict=True)
            if type(v) is Fault
        ]
        with numbers.precision():
            terms = [] if faults else list(map(numbers.mul, seen.weights, values))
            results[seen.group] = first_fault(faults) or numbers.linear(ZERO, [ONE] * len(terms), terms)
    return results


def observe(groups: Sequence[Sequence[Value]], valuation: Valuation) -> Iterator[Observation]:
    program = schedule(groups)
    valuation.values(program.constants)
    states = _States(valuation)
    for position, step in enumerate(program.steps):
        valuation.effort.progress("enumerating", position / len(program.steps))
        with valuation.numbers.precision():
            states.branch(step)
            for node in step.compute:
                states.compute(node)
        for group in step.observe:
            yield Observation(
                group, states.weights, [states.column(value) for value in groups[group]], states.trails
            )
        with valuation.numbers.precision():
            states.merge(step.state)


class _States:
    """The states reached so far, one column a node."""

    def __init__(self, valuation: Valuation) -> None:
        self.valuation = valuation
        self.numbers = valuation.numbers
        self.weights: list[Real] = [ONE]
        self.trails: list[Trail] = [None]
        self.columns: dict[Node, list[Any]] = {}

    def column(self, value: Value) -> list[Any]:
        if value in self.columns:
            return self.columns[value]
        return [self.valuation.value(value)] * len(self.weights)

    def branch(self, step: Step) -> None:
        draw: Draw = step.draw.data
        count, width = draw.outcome_count, len(self.columns) + 2 * len(step.compute) + 4
        self.valuation.effort.spend(len(self.weights) * count * width * self.numbers.cost, "enumeration")
        outcomes = list(draw.outcomes())
        laws = (
            zip(*map(self.column, step.draw.args), strict=True)
            if step.draw.args
            else repeat([mpq(1, count)] * count)
        )
        parents, weights, trails, drawn = [], [], [], []
        for parent, (weight, chances) in enumerate(zip(self.weights, laws, strict=False)):
            fault = first_fault(chances) if step.draw.args else None
            for outcome, chance in zip(outcomes, [ONE] if fault else chances, strict=False):
                if type(chance) is not mpq or chance:
                    parents.append(parent)
                    weights.append(self.numbers.mul(weight, chance))
                    trails.append((self.trails[parent], draw, outcome))
                    drawn.append(fault or outcome)
        self._keep(parents, list(self.columns))
        self.weights, self.trails, self.columns[step.draw] = weights, trails, drawn

    def compute(self, node: Node) -> None:
        rows = zip(*map(self.column, node.args), strict=True)
        self.columns[node] = list(map(self.numbers.apply, repeat(node), rows))

    def merge(self, state: list[Node]) -> None:
        columns = [map(self.numbers.key, self.columns[node]) for node in state]
        positions: dict[Hashable, int] = {}
        rows: list[int] = []
        weights: list[Real] = []
        for row, key in enumerate(zip(*columns, strict=True) if state else [()] * len(self.weights)):
            weight = self.weights[row]
            # Equal balls may hide different values, so a path that may be impossible keeps to itself.
            position = positions.setdefault((key, sign(weight)), len(rows))
            if position == len(rows):
                rows.append(row)
                weights.append(weight)
            else:
                weights[position] = self.numbers.add(weights[position], weight)
        self._keep(rows, state)
        self.weights, self.trails = weights, [self.trails[row] for row in rows]

    def _keep(self, rows: list[int], nodes: list[Node]) -> None:
        self.columns = {node: list(map(self.columns[node].__getitem__, rows)) for node in nodes}
