"""Certified enumeration in scalar arithmetic. Paths that reach the same state are merged."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from operator import mul
from typing import Any

from gmpy2 import mpq

from verify.effort import Effort
from verify.engines import columns
from verify.engines.columns import Column
from verify.engines.linearity import Sums, independent
from verify.engines.program import Branch, Choice, Program, Step, last_uses
from verify.errors import Undecided
from verify.graph.node import ONE, ZERO, Draw, Fault, Node, Value
from verify.graph.numbers import UNRESOLVED, Balls, Number, Real, first_fault, sign
from verify.graph.valuation import Valuation

# One path to a state, last draw first: (the path before, the draw, its outcome).
Trail = tuple[Any, Draw, tuple[int, ...]] | None

_FOLLOWED = 32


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


def observe(groups: Sequence[Sequence[Value]], valuation: Valuation) -> Iterator[Observation]:
    """The law of each group, earliest first. Every group must have a random value."""
    run = Traversal(Program(groups, valuation.effort), valuation, valuation.effort, trails=True)
    for seen in run.rounds():
        parts: dict[int, list[Observation]] = {}
        for part in seen:
            parts.setdefault(part.group, []).append(part)
        for group, own in parts.items():
            yield Observation(
                group,
                _joined([part.weights for part in own]),
                [_joined(column) for column in zip(*(part.columns for part in own), strict=True)],
                _joined([part.trails for part in own]),
            )


def expectations(nodes: Sequence[Node], valuation: Valuation) -> list[Number]:
    effort = valuation.effort
    return by_parts(
        nodes,
        valuation,
        lambda terms: Traversal(Program([(t,) for t in terms], effort), valuation, effort).means(),
    )


def by_parts(
    nodes: Sequence[Node], valuation: Valuation, engine: Callable[[list[Node]], Sequence[Number]]
) -> list[Number]:
    """The expectations of `nodes`, with one call of `engine` for each independent set of their terms."""
    sums = Sums(nodes)
    known = dict(zip(sums.constants, valuation.values(sums.constants), strict=True))
    for terms in independent(sums.terms):
        known.update(zip(terms, engine(terms), strict=True))
    with valuation.numbers.precision():
        return sums.expectations(known, valuation.numbers.apply)


@dataclass
class _States:
    """One row a state and one column a node. `trails` is empty where paths are not recorded."""

    weights: Column
    trails: list[Trail]
    columns: dict[Node, Column]

    def rows(self, rows: list[int], weights: Column) -> _States:
        def taken(column: Column) -> Column:
            return list(map(column.__getitem__, rows)) if column else column

        return _States(weights, taken(self.trails), {node: taken(c) for node, c in self.columns.items()})


class Traversal:
    """One pass over a program."""

    def __init__(self, program: Program, valuation: Valuation, effort: Effort, trails: bool = False) -> None:
        self.program = program
        self.valuation = valuation
        self.numbers = valuation.numbers
        self.effort = effort
        # How many states have entered each round so far.
        self.counts: list[int] = []
        self._trails = trails
        valuation.values(list(program.constants))

    def means(self) -> list[Number]:
        """The expectation of each group, which must have one value."""
        parts: dict[int, list[Number]] = {}
        for seen in chain.from_iterable(self.rounds()):
            with self.numbers.precision():
                parts.setdefault(seen.group, []).append(_mean(self.numbers, seen))
        with self.numbers.precision():
            return [_sum(self.numbers, parts[group]) for group in range(len(parts))]

    def rounds(self) -> Iterator[Iterator[Observation]]:
        """For each round, what its branches observe. Each must be read to its end before the next."""
        states = _States([ONE], [None] * self._trails, {})
        for position, round_ in enumerate(self.program):
            self.effort.progress("enumerating", position / len(self.program))
            self.counts.append(len(states.weights))
            ends: list[_States] = []
            yield chain.from_iterable(
                [self._branch(branch, states, round_.state, ends) for branch in round_.branches]
            )
            with self.numbers.precision():
                states = self._gathered(ends, round_.state)

    def spend(self, rows: int, width: int) -> None:
        """Called before `width` columns of `rows` states are worked out."""
        self.effort.spend(rows * width * self.numbers.cost, "enumeration")

    def _branch(
        self, branch: Branch, states: _States, names: list[Node], ends: list[_States]
    ) -> Iterator[Observation]:
        with self.numbers.precision():
            chosen = self._chosen(states, branch.choices)
        if chosen is None:
            return
        states = chosen
        for step in branch.steps:
            with self.numbers.precision():
                states = self._step(states, step)
            for group, values in step.observe:
                yield Observation(
                    group, states.weights, [self._column(states, v) for v in values], states.trails
                )
            states.columns = {node: states.columns[node] for node in step.state}
            if step is not branch.steps[-1] and len(states.weights) > 1:
                with self.numbers.precision():
                    states = self._merged(states)
        outputs = [self._column(states, value) for value in branch.outputs]
        ends.append(_States(states.weights, states.trails, dict(zip(names, outputs, strict=True))))

    def _column(self, states: _States, value: Value) -> Column:
        if type(value) is Node and value.stamp:
            return states.columns[value]
        return [self.valuation.value(value)] * len(states.weights)

    def _chosen(self, states: _States, choices: Sequence[Choice]) -> _States | None:
        weights, trails = states.weights, states.trails
        for choice in choices:
            chance = self.valuation.value(choice.chance)
            if isinstance(chance, Fault):
                raise Undecided(f"the law of {choice.draw.data.label} was not found: {chance}")
            if sign(chance) == 0:
                return None
            weights = columns.product(self.numbers, weights, [chance] * len(weights))
            trails = [(trail, choice.draw.data, choice.outcome) for trail in trails]
        return _States(weights, trails, dict(states.columns))

    def _step(self, states: _States, step: Step) -> _States:
        self.spend(len(states.weights) * step.outcomes, step.width)
        if step.draw:
            states = self._drawn(states, step.draw)
        kept = [*step.state, *(value for _, values in step.observe for value in values)]
        for node, spent in zip(step.compute, last_uses(step.compute, kept), strict=True):
            args = [self._column(states, arg) for arg in node.args]
            states.columns[node] = columns.apply(self.numbers, node, args)
            for arg in spent:
                del states.columns[arg]
            self.effort.spend(0)
        return states

    def _drawn(self, states: _States, node: Node) -> _States:
        draw: Draw = node.data
        size, count = len(states.weights), draw.outcome_count
        rows = [row for row in range(size) for _ in range(count)]
        outcomes: Column = list(draw.outcomes()) * size
        if node.args:
            laws = zip(*[self._column(states, arg) for arg in node.args], strict=True)
            chances = list(chain.from_iterable(laws))
            if Fault in map(type, chances):
                _undefined_laws(chances, outcomes, count)
            possible = [type(chance) is not mpq or bool(chance) for chance in chances]
            rows, outcomes, chances = (list(compress(part, possible)) for part in (rows, outcomes, chances))
        else:
            chances = [mpq(1, count)] * len(rows)
        weights = columns.product(self.numbers, list(map(states.weights.__getitem__, rows)), chances)
        states = states.rows(rows, weights)
        states.columns[node] = outcomes
        if self._trails:
            states.trails = [
                trail if type(outcome) is Fault else (trail, draw, outcome)
                for trail, outcome in zip(states.trails, outcomes, strict=True)
            ]
        return states

    def _gathered(self, ends: list[_States], names: list[Node]) -> _States:
        """The states at the end of a round."""
        states = _States(
            _joined([end.weights for end in ends]),
            _joined([end.trails for end in ends]),
            {name: _joined([end.columns[name] for end in ends]) for name in names},
        )
        states = self._merged(states)
        states.weights = columns.short(self.numbers, states.weights)
        states.columns = {name: columns.short(self.numbers, c) for name, c in states.columns.items()}
        return states

    def _merged(self, states: _States) -> _States:
        numbers, rational = self.numbers, columns.is_rational(states.weights)
        keys = [c if columns.is_rational(c) else map(numbers.key, c) for c in states.columns.values()]
        # Equal balls may hide different values, so a path that may be impossible keeps to itself.
        keys.append([1] * len(states.weights) if rational else map(sign, states.weights))
        positions: dict[Hashable, int] = {}
        rows: list[int] = []
        weights: Column = []
        for row, (key, weight) in enumerate(zip(zip(*keys, strict=True), states.weights, strict=True)):
            position = positions.setdefault(key, len(rows))
            if position == len(rows):
                rows.append(row)
                weights.append(weight)
            elif rational:
                weights[position] += weight
            else:
                weights[position] = numbers.add(weights[position], weight)
        return states if len(rows) == len(states.weights) else states.rows(rows, weights)


class Spotcheck(Traversal):
    """A run that follows only a few states, spread evenly. It can show that a mean is undefined, and no more."""

    def faults(self) -> dict[int, Fault]:
        """For some groups, a fault that they have on a path that can happen."""
        found: dict[int, Fault] = {}
        for seen in chain.from_iterable(self.rounds()):
            for weight, value in zip(seen.weights, seen.columns[0], strict=True):
                if type(value) is Fault and value.certain and sign(weight) == 1:
                    found.setdefault(seen.group, value)
        return found

    def _merged(self, states: _States) -> _States:
        states = super()._merged(states)
        last = len(states.weights) - 1
        if last <= _FOLLOWED:
            return states
        rows = [n * last // _FOLLOWED for n in range(_FOLLOWED + 1)]
        return states.rows(rows, [states.weights[row] for row in rows])


def _undefined_laws(chances: Column, outcomes: Column, count: int) -> None:
    """Give each state whose law is undefined one outcome, the fault."""
    for start in range(0, len(chances), count):
        if fault := first_fault(chances[start : start + count]):
            chances[start : start + count] = [ONE] + [ZERO] * (count - 1)
            outcomes[start] = fault


def _joined(parts: Sequence[Sequence[Any]]) -> Column:
    return list(chain.from_iterable(parts))


def _sum(numbers: Balls, terms: Sequence[Number]) -> Number:
    return first_fault(terms) or numbers.linear(ZERO, [ONE] * len(terms), terms)


def _mean(numbers: Balls, seen: Observation) -> Number:
    (values,) = seen.columns
    if columns.is_rational(seen.weights) and columns.is_rational(list(values)):
        total = sum(map(mul, seen.weights, values, strict=True), ZERO)
        return numbers.short(total)
    terms = [
        numbers.mul(weight, value) if type(value) is not Fault else value if sign(weight) == 1 else UNRESOLVED
        for weight, value in zip(seen.weights, values, strict=True)
    ]
    return _sum(numbers, terms)
