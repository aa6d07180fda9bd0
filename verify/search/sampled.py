"""Expectations over a fixed sample of paths, for a run whose moments have too long a formula. They only propose."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verify.graph.floats import Array, Floats, kernel
from verify.graph.node import Draw, Node
from verify.search.tape import Tape

_PATHS = 128
# The points that are run together: enough for a long loop, and few enough for the cache.
_CHUNK = 8
# By how much a score is lowered, for the error of the sample.
DOUBT = 0.04


class Sampler:
    """A `FloatEngine`. Every point of every batch meets the same paths, so a climb sees no noise."""

    def __init__(self) -> None:
        self._tapes: dict[tuple[Node, ...], Tape] = {}
        self._levels = cache(self._stratified)
        self._orders = cache(self._shuffled)
        self._random = np.random.default_rng(0)

    def __call__(self, nodes: Sequence[Node], floats: Floats) -> list[Array]:
        return list(self._paths(nodes, floats).mean(axis=2))

    def worst(self, margins: Sequence[Node], floats: Floats) -> list[Array]:
        return list(self._paths(margins, floats).max(axis=2))

    def _paths(self, nodes: Sequence[Node], floats: Floats) -> Array:
        """By node, point and path."""
        if (tape := self._tapes.get(key := tuple(nodes))) is None:
            tape = self._tapes[key] = Tape(key, lambda node: not node.stamp, self._kernel)
            floats.work += tape.writing
        floats.work += tape.work(floats.size * _PATHS)
        leaves = floats.matrix(tape.leaves)
        chunks = np.array_split(leaves, -(-floats.size // _CHUNK), axis=1)
        found = [tape.run(chunk.repeat(_PATHS, axis=1), chunk.shape[1] * _PATHS) for chunk in chunks]
        return np.concatenate(found, axis=1).reshape(len(nodes), floats.size, _PATHS)

    def _stratified(self, draw: Draw) -> Array:
        """For each path a number in (0, 1), one in each of as many equal parts."""
        return (self._random.permutation(_PATHS) + self._random.random()) / _PATHS

    def _shuffled(self, draw: Draw) -> NDArray[np.intp]:
        """For each path an outcome, whose first item is spread evenly."""
        first = (self._levels(draw) * draw.n).astype(int)
        if draw.law == "subset" and draw.size == 1:
            return first[:, None]
        keys = self._random.random((_PATHS, draw.n))
        keys[np.arange(_PATHS), first] = -1
        order = np.argsort(keys)
        return order if draw.law == "permutation" else np.sort(order[:, : draw.size])

    def _kernel(self, node: Node) -> Callable[..., Any]:
        """A `choice` holds its outcome. What reads another draw is the same at every point."""
        if node.op == "draw":
            return partial(_chosen, self._levels(node.data)) if node.args else float
        if node.op not in ("entry", "member"):
            return kernel(node)
        if (draw := node.args[0]).args:
            return np.copy if node.op == "entry" else partial(np.equal, node.data)
        outcomes = self._orders(draw.data)
        own = outcomes[:, node.data] if node.op == "entry" else (outcomes == node.data).any(axis=1)
        tiled = np.tile(own.astype(float), _CHUNK)
        return lambda lanes: tiled[: len(lanes)]


def _chosen(levels: Array, *chances: Array) -> Any:
    return (np.cumsum(chances, axis=0)[:-1] < np.tile(levels, len(chances[0]) // _PATHS)).sum(axis=0)
