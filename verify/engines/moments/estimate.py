"""The same recurrence in plain floats, over a batch of parameters. It proposes; no verdict rests on it.

The batch is the last axis of a column of rounds, and the first axis of a matrix.
"""

from collections.abc import Iterator, Sequence
from math import isqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from verify.engines.moments.clock import Clock
from verify.engines.moments.run import Output
from verify.engines.moments.sparse import Block
from verify.graph.floats import Array, Floats, apply, to_float
from verify.graph.node import Node, Value

if TYPE_CHECKING:
    from verify.engines.moments.run import Run

# The most floats in one array of rounds, or in one stack of matrices.
_CHUNK = 1 << 15
_MATRICES = 1 << 22


def total(clock: Clock, term: Value, rounds: range, floats: Floats) -> Array:
    """The sum of `term` over `rounds`."""
    parts = clock.geometric(term) if len(rounds) > 1 else None
    sources = [clock.sources.get(source) for _, source in parts or () if source]
    if parts and len(sources) == len(parts) and all(isinstance(source, Output) for source in sources):
        result = np.zeros(floats.size)
        for ((ratio, _), scale), output in zip(parts.items(), sources, strict=True):
            assert isinstance(output, Output)
            factor, weight = floats.values([ratio, scale])
            result += weight * output.run.solved(floats, Estimate).discounted(output.number, factor, rounds)
        return result
    return sum(
        (chunk.sum(axis=0) for (chunk,) in _columns(clock, [term], rounds, floats)), np.zeros(floats.size)
    )


class Estimate:
    def __init__(self, run: "Run", floats: Floats) -> None:
        system = run.system()
        self.run, self.system, self.floats, self.size = run, system, floats, len(system.steps)
        self.levels = [Block(level) for level in system.levels]
        self.steps, self.outputs = Block(system.steps), Block(system.outputs)
        self.coefficients = np.zeros((len(system.coefficients), floats.size))
        constant = sorted(set(range(len(system.coefficients))) - set(system.varying))
        self.coefficients[constant] = floats.values([system.coefficients[n] for n in constant])
        self.start = self.coefficients[system.starts] + sum(floats.values(run.start_checks))
        # For each of the batch, the first round that is undefined.
        self.limit = np.full(floats.size, run.horizon)
        for check in run.step_checks:
            rounds = range(run.horizon if run.clock.varies(check) else min(run.horizon, 1))
            undefined = [np.isnan(chunk) for (chunk,) in _columns(run.clock, [check], rounds, floats)]
            if undefined and (found := np.concatenate(undefined)).any():
                self.limit = np.minimum(
                    self.limit, np.where(found.any(axis=0), found.argmax(axis=0), self.limit)
                )
        self._history: Array | None = None
        self._known: dict[int, Array] = {}
        work = floats.size * self.size**2
        squaring = work * self.size * run.horizon.bit_length() / 5000
        stepping = run.horizon * (15 + floats.size * system.size / 300)
        if system.varying or work > _MATRICES or stepping < squaring:
            floats.work += int(stepping)
            self._history = self._stepwise()
            return
        floats.work += int(squaring)
        self._squares = [self._matrix(self.steps)]
        while len(self._squares) < (run.horizon + 1).bit_length():
            self._squares.append(self._squares[-1] @ self._squares[-1])
        self._rows = self._matrix(self.outputs)

    def values(self, output: int, rounds: range) -> Array:
        if self._history is not None:
            values = self._history[rounds.start : rounds.stop, output]
        elif len(rounds) == 1 and output not in self._known:
            values = (self._rows[:, output, None] @ self._at(rounds.start)).reshape(1, -1)
        else:
            values = self._all(output)[rounds.start : rounds.stop]
        if rounds[-1] <= self.limit.min():
            return values
        return np.where(np.arange(rounds.start, rounds.stop)[:, None] <= self.limit, values, np.nan)

    def discounted(self, output: int, ratio: Array, rounds: range) -> Array:
        """Σ ratio^t·output over `rounds`."""
        if self._history is not None:
            return (ratio ** np.arange(rounds.start, rounds.stop)[:, None] * self.values(output, rounds)).sum(
                axis=0
            )
        factor = ratio[:, None, None]
        block = factor**rounds.start * self._at(rounds.start)
        result = np.zeros_like(block)
        # Before each pass, `block` is the sum of the first 2^bit terms.
        for bit in range(len(rounds).bit_length()):
            if len(rounds) >> bit & 1:
                result = block + factor * (self._squares[bit] @ result)
            block, factor = block + factor * (self._squares[bit] @ block), factor * factor
        return np.where(rounds[-1] <= self.limit, (self._rows[:, output, None] @ result).ravel(), np.nan)

    def _at(self, now: int) -> Array:
        vector = self.start.T[:, :, None]
        for bit, square in enumerate(self._squares):
            if now >> bit & 1:
                vector = square @ vector
        return vector

    def _all(self, output: int) -> Array:
        """An output in every round, as the product of baby steps and giant steps."""
        if output not in self._known:
            baby, giant = self._rows[:, output, None], self.start.T[:, :, None]
            half = isqrt(self.run.horizon).bit_length()
            for square in self._squares[:half]:
                baby = np.concatenate((baby, baby @ square), axis=1)
            for square in self._squares[half:]:
                giant = np.concatenate((giant, square @ giant), axis=2)
            giant = giant[:, :, : (self.run.horizon >> half) + 1]
            self.floats.work += self.run.horizon * self.floats.size // 100
            self._known[output] = (baby @ giant).transpose(2, 1, 0).reshape(-1, self.floats.size)
        return self._known[output]

    def _extended(self, vector: Array, coefficients: Array) -> Array:
        for level in self.levels:
            vector = np.concatenate((vector, level.apply(coefficients[level.weights], vector)))
        return vector

    def _matrix(self, block: Block) -> Array:
        lift = self._extended(np.eye(self.size), self.coefficients[:, :1])
        matrix = np.zeros((self.floats.size, block.rows[-1] + 1, len(lift)))
        matrix[:, block.rows, block.columns] = self.coefficients[block.weights].T
        return matrix @ lift if self.levels else matrix

    def _stepwise(self) -> Array:
        run, system, coefficients = self.run, self.system, self.coefficients
        block = Block([*system.steps, *system.outputs])
        history = np.empty((run.horizon + 1, len(system.outputs), self.floats.size))
        vector, now = self.start, 0
        roots = [system.coefficients[n] for n in system.varying]
        for columns in _columns(run.clock, roots or [run.clock.now], range(run.horizon + 1), self.floats):
            run.graph.effort.spend(0)
            for tick in np.stack(columns, axis=1):
                if roots:
                    coefficients[system.varying] = tick
                image = block.apply(coefficients[block.weights], self._extended(vector, coefficients))
                vector, history[now] = image[: self.size], image[self.size :]
                now += 1
        return history


def _columns(clock: Clock, roots: Sequence[Value], rounds: range, floats: Floats) -> Iterator[list[Array]]:
    """The values of `roots` in `rounds`, a chunk of rounds at a time."""
    nodes, constants = clock.plan(roots)
    floats.values(constants)
    length = max(1, min(_CHUNK, _MATRICES // (1 + len(nodes))) // floats.size)
    floats.work += len(nodes) * (5 + len(rounds) * floats.size // 200)
    known: dict[Node, Any] = {node: floats.known[node] for node in constants}

    def column(value: Value) -> Any:
        return known[value] if type(value) is Node else to_float(value)

    for start in range(0, len(rounds), length):
        chunk = rounds[start : start + length]
        for node in nodes:
            if node is clock.now:
                known[node] = np.arange(chunk.start, chunk.stop, dtype=float)[:, None]
            elif node in clock.sources:
                known[node] = clock.sources[node].estimates(chunk, floats)
            else:
                known[node] = apply(node, list(map(column, node.args)))
        yield [np.broadcast_to(column(root), (len(chunk), floats.size)) for root in roots]
