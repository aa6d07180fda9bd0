"""The program that an enumeration runs: for each draw, what it makes known and what state is carried on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from verify.graph.node import Node, Value, is_random


@dataclass
class Step:
    """Branch on `draw`, work out `compute` in order, look at the groups in `observe`, and keep `state`."""

    draw: Node
    compute: list[Node] = field(default_factory=list)
    observe: list[int] = field(default_factory=list)
    state: list[Node] = field(default_factory=list)


@dataclass(frozen=True)
class Program:
    steps: list[Step]
    # What the steps read that is the same on every path.
    constants: list[Node]


def schedule(groups: Sequence[Sequence[Value]]) -> Program:
    """A program that observes each group of values jointly. Every group must have a random value.

    Rounds go in order. Inside one, a draw is made when it is first needed, and a condition before its branches.
    So a subset is drawn before the noise that only its members use, and the rest of that noise merges away.
    """
    nodes = _by_need(
        sorted((value for group in groups for value in group if is_random(value)), key=lambda n: n.stamp)
    )
    steps = [
        Step(draw)
        for draw in sorted((node for node in nodes if node.op == "draw"), key=lambda n: n.stamp[:2])
    ]
    born = {step.draw: position for position, step in enumerate(steps)}
    last: dict[Node, int] = {}
    constants: dict[Node, None] = {}

    def read(values: Sequence[Value], position: int) -> None:
        for value in values:
            if is_random(value):
                last[value] = max(last.get(value, 0), position)
            elif type(value) is Node:
                constants[value] = None

    for node in nodes:
        if node.op != "draw":
            born[node] = max(born[arg] for arg in node.args if is_random(arg))
            steps[born[node]].compute.append(node)
        read(node.args, born[node])
    for number, group in enumerate(groups):
        position = max(born[value] for value in group if is_random(value))
        steps[position].observe.append(number)
        read(group, position)
    state: list[Node] = []
    for position, step in enumerate(steps):
        step.state = state = [
            node for node in (*state, step.draw, *step.compute) if last.get(node, 0) > position
        ]
    return Program(steps, list(constants))


def _by_need(roots: Sequence[Node]) -> list[Node]:
    """The random nodes that `roots` read, depth first, arguments first."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, ready = stack.pop()
        if ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(node.args) if is_random(arg))
    return order
