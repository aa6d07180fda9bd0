"""Cutting a program into legs that run on arrays, and counting their work. No array is made here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf, log10, prod

from verify.engines.program import Branch, Program, Round, Step, last_uses
from verify.errors import TooMuchWork
from verify.graph.node import Node, Value

# The entries of one array: few enough for the cache, and enough to hide the cost of a call.
BLOCK = 1 << 18
# The entries of all the arrays that a leg holds at once.
MEMORY = 1 << 23
# The joint outcomes of the draws of one leg. The rest of a block goes to states, so inner loops stay long.
SPAN = 256
# The outcomes of one draw, which are listed.
LISTED = 4_000_000


@dataclass(eq=False)
class Leg:
    """Takes a block of states through some draws, each on its own axis. Given a state, they are independent."""

    round: int
    inputs: list[Node]
    # The chances of the choices that lead here.
    chances: list[Value]
    draws: list[Node]
    # Each node, with the arguments that can be freed after it.
    code: list[tuple[Node, list[Node]]]
    # A group, its value, and the axes that it varies along.
    observe: list[tuple[int, Value, list[int]]]
    outputs: Sequence[Value]
    output_axes: list[int]
    # For one state: the operations, the entries of the largest array, and the states that come out.
    cost: int
    span: int
    growth: int
    # The entries that one array may have.
    block: int
    # The leg that takes the outputs, unless the round ends here.
    following: Leg | None = None
    # The operations on one state, from here to the end of the run.
    work: int = 0

    @property
    def calls(self) -> int:
        return len(self.code) + 4 * (len(self.draws) + len(self.observe) + len(self.outputs))

    def chain(self) -> Iterator[Leg]:
        leg: Leg | None = self
        while leg:
            yield leg
            leg = leg.following


class WalkPlan:
    """`rounds[r]` lists the legs with which round r starts. Each group of the program must have one value."""

    def __init__(self, program: Program, max_paths: int, max_work: float = inf) -> None:
        self.program = program
        self.rounds: list[list[Leg]] = []
        self.paths = states = 1
        self.work = 0
        # The operations on whole arrays, if every leg runs once.
        self.calls = 0
        for round_, starts in zip(program, first_legs(program), strict=True):
            paths, growth, cost = map(sum, zip(*map(_totals, starts), strict=True))
            self.paths = max(self.paths, states * paths)
            self.work += states * cost
            if self.paths > max_paths or self.work > max_work:
                raise self._refusal(growth, max_paths)
            _check_listed(round_)
            self.rounds.append(starts)
            self.calls += sum(leg.calls for start in starts for leg in start.chain())
            states *= growth
        later = 0
        for starts in reversed(self.rounds):
            for start in starts:
                work = later
                for leg in reversed(list(start.chain())):
                    leg.work = work = leg.cost + leg.growth * work
            later = sum(start.work for start in starts)

    def _refusal(self, growth: int, max_paths: int) -> TooMuchWork:
        done, rounds = len(self.rounds), len(self.program)
        estimate = _rough(log10(self.paths) + (rounds - done - 1) * log10(growth))
        limit = f"the limit of {max_paths:,} paths"
        if self.paths <= max_paths:
            limit = f"what {limit} allows at {self.work // self.paths:,} operations a path"
        fit = f"the first {done:,} of its {rounds:,} random rounds" if done else "not even one round"
        return TooMuchWork(f"enumeration needs about {estimate} paths, past {limit}; {fit} would fit")


def first_legs(program: Program) -> Iterator[list[Leg]]:
    """For each round, the leg with which each branch starts. A round is planned when it is reached."""
    for position, round_ in enumerate(program):
        yield [_legs(position, round_, branch) for branch in round_.branches]


def _rough(digits: float) -> str:
    """The number with this logarithm, which may be too large for a float."""
    if digits < 6:
        return f"{round(10**digits):,}"
    mantissa, carry = f"{10 ** (digits % 1):.1e}".split("e")
    return f"{mantissa}e{int(digits) + int(carry)}"


def _check_listed(round_: Round) -> None:
    for step in (step for branch in round_.branches for step in branch.steps):
        if step.draw and step.outcomes > LISTED:
            raise TooMuchWork(
                f"{step.draw.data.label} has {step.outcomes:,} outcomes, and enumeration lists at most {LISTED:,}"
            )


def _totals(start: Leg) -> tuple[int, int, int]:
    """For one state: the paths, the states at the end of the round, and the operations."""
    paths, states, cost = 1, 1, 0
    for leg in start.chain():
        paths = max(paths, states * leg.span)
        cost += states * leg.cost
        states *= leg.growth
    return paths, states, cost


def _legs(position: int, round_: Round, branch: Branch) -> Leg:
    """The first leg of a branch, with the others linked behind it."""
    runs: list[list[Step]] = [[]]
    span, drawn = 1, set[Value]()
    for step in branch.steps:
        if step.draw and drawn and (span * step.outcomes > SPAN or not drawn.isdisjoint(step.draw.args)):
            runs.append([])
            span, drawn = 1, set()
        runs[-1].append(step)
        span *= step.outcomes
        if step.draw:
            drawn.update((step.draw, *step.compute))
    legs: list[Leg] = []
    inputs = round_.inputs
    for steps in runs:
        legs.append(_leg(position, inputs, steps, branch.outputs if steps is runs[-1] else steps[-1].state))
        inputs = steps[-1].state
    for leg, following in pairwise(legs):
        leg.following = following
    legs[0].chances = [choice.chance for choice in branch.choices]
    return legs[0]


def _leg(position: int, inputs: list[Node], steps: list[Step], outputs: Sequence[Value]) -> Leg:
    draws = [step.draw for step in steps if step.draw]
    counts = [step.outcomes for step in steps if step.draw]
    # A draw with more outcomes than a span may be taken in windows, and then every result is weighed by it.
    always = frozenset([0] if counts and counts[0] > SPAN else [])
    varies: dict[Value, frozenset[int]] = {draw: frozenset([axis]) for axis, draw in enumerate(draws)}

    def axes(values: Sequence[Value]) -> frozenset[int]:
        return always.union(*[varies.get(value, ()) for value in values if type(value) is Node])

    def size(along: frozenset[int]) -> int:
        return prod([counts[axis] for axis in along])

    compute = [node for step in steps for node in step.compute]
    cost = 0
    for node in compute:
        varies[node] = axes(node.args)
        cost += size(varies[node]) * len(node.args)
    observed = [(group, value, axes([value])) for step in steps for group, (value,) in step.observe]
    growth, sizes = size(axes(outputs)), [size(along) for _, _, along in observed]
    chances = [chance for draw in draws for chance in draw.args]
    spent = last_uses(compute, [*outputs, *chances, *(value for _, value, _ in observed)])
    alive = most = len(inputs) + 1
    for freed in spent:
        alive += 1 - len(freed)
        most = max(most, alive)
    return Leg(
        position,
        inputs,
        [],
        draws,
        list(zip(compute, spent, strict=True)),
        [(group, value, sorted(along)) for group, value, along in observed],
        outputs,
        sorted(axes(outputs)),
        cost=cost + 2 * sum(sizes) + growth * (len(outputs) + 1),
        span=max([growth, *sizes]),
        growth=growth,
        block=max(SPAN, min(BLOCK, MEMORY // most)),
    )
