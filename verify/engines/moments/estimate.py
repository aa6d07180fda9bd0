"""The same recurrence in plain floats, over a batch of parameters. It proposes; no verdict rests on it.

The batch is the last axis of a column of rounds, and the first axis of a matrix.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from math import inf, isqrt
from typing import Any, NamedTuple
from weakref import proxy

import numpy as np

from verify.engines.moments.clock import Clock
from verify.engines.moments.run import Recurrence
from verify.engines.moments.sparse import SparseRows
from verify.engines.moments.system import System
from verify.errors import TooMuchWork
from verify.graph.floats import Array, Floats, apply
from verify.graph.node import ONE, Node, Value, is_closed
from verify.rationals import to_float

# The most floats in one array of rounds, or in one stack of matrices.
_CHUNK = 1 << 15
_MATRICES = 1 << 22
_MOST_TICKS = 8

_Reader = Callable[[int, range], Array]


def total(clock: Clock, term: Value, rounds: range, floats: Floats) -> Array:
    """The sum of `term` over `rounds`."""
    result = np.zeros(floats.size)
    for (chunk,) in _columns(clock, [term], rounds, floats):
        result += chunk.sum(axis=0)
    return result


class _Pattern(NamedTuple):
    """The rounds as the `blocks` that `order` lists. A block lists rows of `ticks`: values of 1 and the cores."""

    ticks: Array
    blocks: list[list[int]]
    order: list[int]

    @property
    def products(self) -> int:
        return sum(map(len, self.blocks)) + len(self.order)


def _repetition(cores: Array) -> _Pattern | None:
    """The cheapest split into equal blocks. A periodic schedule needs one block of a multiple of its period."""
    ticks, sequence = np.unique(cores, axis=0, return_inverse=True)
    if len(ticks) > _MOST_TICKS:
        return None
    text, root, best = bytes(sequence.ravel().tolist()), isqrt(len(cores)), None
    for length in range(root // 4 + 1, 2 * root + 1):
        positions: dict[bytes, int] = {}
        order = [
            positions.setdefault(text[n : n + length], len(positions)) for n in range(0, len(text), length)
        ]
        if best is None or sum(map(len, positions)) + len(order) < best.products:
            best = _Pattern(ticks, [list(block) for block in positions], order)
    return best


class Estimate:
    def __init__(self, run: Recurrence, system: System, floats: Floats) -> None:
        self.run, self.system, self.size = run, system, len(system.steps)
        # `floats` keeps this object. A cycle would keep every batch's arrays until the collector runs.
        self.floats: Floats = proxy(floats)
        self.levels = [SparseRows(level) for level in system.levels]
        self.block = SparseRows([*system.steps, *system.outputs])
        self.coefficients = floats.rounded(np.array(floats.values(system.coefficients)))
        self.start = self.coefficients[system.starts] + sum(floats.values(run.start_checks))
        self.limit = self._limit()
        self._read: _Reader | None = None
        self._squares: list[Array] = []
        self._known: dict[int, Array] = {}
        # What each way costs, in microseconds.
        cells = floats.size * self.size * (self.size + len(system.outputs))
        squaring = cells * self.size * run.horizon.bit_length() / 5000
        dense = run.horizon * (3 + floats.size / 20 + cells * (2 + len(system.cores)) / 3000)
        sparse = run.horizon * (15 + floats.size * system.size / 300)
        fits = cells * (1 + len(system.cores)) <= _MATRICES
        ways = {"sparse": sparse, "dense": dense if fits else inf}
        if fits and not system.cores:
            ways["squaring"] = squaring
        elif cells * _MOST_TICKS <= _MATRICES and fits and (pattern := self._pattern()):
            ways["blocks"] = pattern.products * (5 + floats.size / 10 + cells * self.size / 5000)
        way = min(ways, key=ways.__getitem__)
        if ways[way] > run.graph.effort.limit:
            raise TooMuchWork(f"estimating {self.size:,} moments over {run.horizon:,} rounds is too slow")
        floats.work += int(ways[way]) + 200 + system.nodes * (5 + floats.size // 100)
        if way == "blocks":
            self._read = self._blocks()
        elif way == "squaring":
            self._square()
        else:
            history = self._sparse() if way == "sparse" else self._dense()
            self._read = lambda output, rounds: history[rounds.start : rounds.stop, output]

    def values(self, output: int, rounds: range) -> Array:
        values = (self._read or self._by_squares)(output, rounds)
        if rounds[-1] <= self.limit.min():
            return values
        return np.where(np.arange(rounds.start, rounds.stop)[:, None] <= self.limit, values, np.nan)

    def _square(self) -> None:
        matrix = self._matrix(self.coefficients)
        self._squares, self._rows = [matrix[:, : self.size]], matrix[:, self.size :]
        while len(self._squares) < (self.run.horizon + 1).bit_length():
            self._squares.append(self._squares[-1] @ self._squares[-1])

    def _by_squares(self, output: int, rounds: range) -> Array:
        if len(rounds) == 1 and output not in self._known:
            return (self._rows[:, output, None] @ self._at(rounds.start)).reshape(1, -1)
        return self._all(output)[rounds.start : rounds.stop]

    def discounted(self, output: int, ratio: Array, rounds: range) -> Array:
        """Σ ratio^t·output over `rounds`."""
        if not self._squares:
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

    def _limit(self) -> Array:
        """For each of the batch, the first round that is undefined."""
        run = self.run
        limit = np.full(self.floats.size, run.horizon)
        for check in run.step_checks:
            rounds = range(run.horizon if run.clock.varies(check) else min(run.horizon, 1))
            undefined = [np.isnan(chunk) for (chunk,) in _columns(run.clock, [check], rounds, self.floats)]
            if undefined and (found := np.concatenate(undefined)).any():
                limit = np.minimum(limit, np.where(found.any(axis=0), found.argmax(axis=0), limit))
        return limit

    def _lifted(self, vector: Array, coefficients: Array) -> Array:
        for level in self.levels:
            vector = np.concatenate((vector, level.apply(coefficients[level.weights], vector)))
        return vector

    def _matrix(self, coefficients: Array) -> Array:
        """The steps and the outputs in terms of the state's moments."""
        block, lift = self.block, self._lifted(np.eye(self.size), self.coefficients[:, :1])
        matrix = np.zeros((self.floats.size, block.rows[-1] + 1, len(lift)))
        matrix[:, block.rows, block.columns] = coefficients[block.weights].T
        return matrix @ lift if self.levels else matrix

    def _cores(self, width: int) -> Iterator[Array]:
        """1 and the cores, by round, core and batch, a chunk at a time. They are 0 after the last round."""
        run, roots = self.run, [ONE, *self.system.cores]
        for columns in _columns(run.clock, roots, range(run.horizon), self.floats, width):
            run.graph.effort.spend(0)
            yield np.stack(columns, axis=1)
        yield np.eye(len(roots), 1)[None].repeat(self.floats.size, axis=2)

    def _basis(self) -> Array:
        """One flat matrix for 1 and for each core. A round's matrix is a combination of them."""
        system = self.system
        parts = np.zeros((1 + len(system.cores), *self.coefficients.shape))
        parts[0] = self.coefficients
        for position, row in zip(system.varying, system.mixing, strict=True):
            parts[np.add(row.columns, 1), position] = self.coefficients[row.weights]
        return np.stack([self._matrix(part).reshape(self.floats.size, -1) for part in parts], axis=1)

    def _pattern(self) -> _Pattern | None:
        """How the rounds repeat, if the cores are the same for the whole batch. It is found once."""
        run, system = self.run, self.system
        if run.horizon not in system.patterns:
            nodes, constants = run.clock.plan(system.cores)
            system.patterns[run.horizon] = None
            if all(map(is_closed, constants)) and not run.clock.sources.keys() & nodes:
                chunks = _columns(run.clock, [ONE, *system.cores], range(run.horizon), Floats({}))
                last = np.eye(1, 1 + len(system.cores))
                system.patterns[run.horizon] = _repetition(np.concatenate([*map(np.hstack, chunks), last]))
        return system.patterns[run.horizon]

    def _blocks(self) -> _Reader:
        """One block at a time, with the product of each distinct block of rounds worked out once."""
        pattern, batch, size = self.system.patterns[self.run.horizon], self.floats.size, self.size
        matrices = (pattern.ticks @ self._basis()).reshape(batch, len(pattern.ticks), -1, size).swapaxes(0, 1)
        products, readings = [], []
        for block in pattern.blocks:
            product, rows = np.eye(size), []
            for tick in block:
                image = matrices[tick] @ product
                product = image[:, :size]
                rows.append(image[:, size:].copy())
            products.append(product)
            readings.append(np.stack(rows, axis=2))
        vectors, length = [self.start.T[:, :, None]], len(pattern.blocks[0])
        for block in pattern.order:
            vectors.append(products[block] @ vectors[-1])

        floats = self.floats

        def read(output: int, rounds: range) -> Array:
            first, skipped = divmod(rounds.start, length)
            spanned = range(first, rounds[-1] // length + 1)
            floats.work += len(spanned) * (5 + batch * length * size // 1000)
            parts = [(readings[pattern.order[n]][:, output] @ vectors[n])[:, :, 0].T for n in spanned]
            return np.concatenate(parts)[skipped : skipped + len(rounds)]

        return read

    def _dense(self) -> Array:
        basis, batch, size = self._basis(), self.floats.size, self.size
        vector, history = self.start.T[:, :, None], []
        for cores in self._cores(basis.shape[2] // 8):
            matrices = (cores.transpose(2, 0, 1) @ basis).reshape(batch, len(cores), -1, size)
            images = np.empty((len(cores), batch, matrices.shape[2], 1))
            for matrix, image in zip(matrices.swapaxes(0, 1), images, strict=True):
                vector = np.matmul(matrix, vector, image)[:, :size]
            history.append(images[:, :, size:, 0].swapaxes(1, 2).copy())
        return np.concatenate(history)

    def _sparse(self) -> Array:
        system, block, coefficients = self.system, self.block, self.coefficients
        mixing = SparseRows(system.mixing) if system.mixing else None
        vector, history = self.start, []
        for cores in chain.from_iterable(self._cores(1)):
            if mixing:
                coefficients[system.varying] = mixing.apply(coefficients[mixing.weights], cores[1:])
            image = block.apply(coefficients[block.weights], self._lifted(vector, coefficients))
            vector = image[: self.size]
            history.append(image[self.size :].copy())
        return np.array(history)


def _columns(
    clock: Clock, roots: Sequence[Value], rounds: range, floats: Floats, width: int = 1
) -> Iterator[list[Array]]:
    """The values of `roots` in `rounds`, a chunk at a time. The wider the caller's rows, the shorter a chunk."""
    nodes, constants = clock.plan(roots)
    floats.values(constants)
    length = max(1, min(_CHUNK // max(width, 1), _MATRICES // (1 + len(nodes))) // floats.size)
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
