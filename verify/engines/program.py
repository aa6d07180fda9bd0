"""The program that an enumeration runs: round by round, what each draw makes known and what is carried on.

A round is specialised on each outcome of its control draws, which are those that decide whether other draws are
read. So the noise of a client that was not sampled is never branched on.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from gmpy2 import mpq

from verify.effort import Effort
from verify.engines.specialise import Stamp, accumulated, by_need, control, specialised
from verify.graph.node import Node, Value, is_random

# The number of a group, and its values.
type Group = tuple[int, Sequence[Value]]

# Each branch is planned on its own, so only this many are worth having in one round.
_BRANCHES = 4096


@dataclass
class Step:
    """Branch on `draw`, work out `compute` in order, look at the groups in `observe`, and keep `state`."""

    draw: Node | None
    compute: list[Node] = field(default_factory=list)
    observe: list[Group] = field(default_factory=list)
    state: list[Node] = field(default_factory=list)

    @property
    def outcomes(self) -> int:
        return self.draw.data.outcome_count if self.draw else 1

    @property
    def width(self) -> int:
        """About how many scalar operations it takes on one path."""
        return len(self.compute) + len(self.observe) + len(self.state) + 2


@dataclass(frozen=True)
class Choice:
    """One outcome of a control draw. Its chance is the same in every state."""

    draw: Node
    outcome: tuple[int, ...]
    chance: Value


@dataclass(frozen=True)
class Branch:
    """A round, given `choices`. Only the first step has no draw. `outputs` become the round's `state`."""

    choices: tuple[Choice, ...]
    steps: list[Step]
    outputs: Sequence[Value]


@dataclass(frozen=True)
class Round:
    inputs: list[Node]
    branches: list[Branch]
    state: list[Node]


class Program:
    """Observes each group of values jointly. Every group must have a random value.

    A round is planned when it is first reached, so a run that is far too long is refused after a few.
    """

    def __init__(self, groups: Sequence[Sequence[Value]], effort: Effort) -> None:
        self.effort = effort
        groups = accumulated(groups)
        self._born: dict[Stamp, list[Node]] = {}
        self._observed: dict[Stamp, list[Group]] = {}
        self._last: dict[Node, Stamp] = {}
        # What the rounds read that is the same on every path.
        self.constants: dict[Node, None] = {}
        for node in by_need([value for group in groups for value in group]):
            self._born.setdefault(node.stamp[:2], []).append(node)
            self._read(node.args, node.stamp[:2])
        for number, group in enumerate(groups):
            start = max(value.stamp[:2] for value in group if is_random(value))
            self._observed.setdefault(start, []).append((number, group))
            self._read(group, start)
        self._starts = sorted(self._born)
        self._rounds: list[Round] = []

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[Round]:
        for position, start in enumerate(self._starts):
            if position == len(self._rounds):
                self._rounds.append(self._round(start))
            yield self._rounds[position]

    def _read(self, values: Sequence[Value], start: Stamp) -> None:
        for value in values:
            if is_random(value):
                self._last[value] = max(self._last.get(value, start), start)
            elif type(value) is Node:
                self.constants[value] = None

    def _round(self, start: Stamp) -> Round:
        inputs = self._rounds[-1].state if self._rounds else []
        state = [node for node in (*inputs, *self._born[start]) if self._last[node] > start]
        observed = self._observed.get(start, [])

        def branches(roots: list[Value], choices: tuple[Choice, ...], room: int) -> Iterator[Branch]:
            nodes = by_need(roots, start)
            self.effort.spend(4 * len(nodes) + len(roots), "planning the enumeration")
            draw = control(nodes, room)
            if draw is None:
                values = iter(roots)
                groups: list[Group] = [(number, [next(values) for _ in group]) for number, group in observed]
                outputs = list(values)
                yield Branch(choices, _steps(inputs, nodes, groups, outputs), outputs)
                return
            count = draw.data.outcome_count
            for position, (outcome, given) in enumerate(specialised(roots, nodes, draw)):
                chance = draw.args[position] if draw.args else mpq(1, count)
                if type(chance) is Node or chance:
                    yield from branches(given, (*choices, Choice(draw, outcome, chance)), room // (2 * count))

        roots = [*(value for _, group in observed for value in group), *state]
        return Round(inputs, list(branches(roots, (), _BRANCHES)), state)


def _steps(inputs: list[Node], nodes: list[Node], groups: list[Group], outputs: list[Value]) -> list[Step]:
    """A draw is made when it is first needed, and everything else as soon as it can be."""
    steps = [Step(None)]
    born: dict[Value, int] = {}
    last: dict[Value, int] = {}

    def read(values: Sequence[Value], position: int) -> None:
        for value in values:
            if type(value) is Node and last.get(value, -1) < position:
                last[value] = position

    def ready(values: Sequence[Value]) -> int:
        return max([born.get(value, 0) for value in values if type(value) is Node], default=0)

    for node in nodes:
        if node.op == "draw":
            born[node] = len(steps)
            steps.append(Step(node))
        else:
            born[node] = ready(node.args)
            steps[born[node]].compute.append(node)
        read(node.args, born[node])
    for group in groups:
        position = ready(group[1])
        steps[position].observe.append(group)
        read(group[1], position)
    read(outputs, len(steps))
    state = inputs
    for position, step in enumerate(steps):
        step.state = state = [node for node in (*state, *step.compute) if last.get(node, 0) > position]
    return steps


def last_uses(
    compute: Sequence[Node], kept: Sequence[Value], is_held: Callable[[Value], bool] = is_random
) -> list[list[Node]]:
    """For each node of `compute`, the arguments that are held and that nothing reads after it."""
    needed = {value for value in kept if type(value) is Node}
    spent: list[list[Node]] = []
    for node in reversed(compute):
        spent.append([])
        for arg in node.args:
            if is_held(arg) and arg not in needed:
                needed.add(arg)
                spent[-1].append(arg)
    return spent[::-1]
