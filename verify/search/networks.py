"""The mixing matrices that the search draws on: lazy walks on a few graphs."""

from collections.abc import Callable, Sequence

import numpy as np
from gmpy2 import mpq

from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Value
from verify.rationals import readable_within

# Whether nodes i < j of n are linked.
_LINKS: dict[str, Callable[[int, int, int], bool]] = {
    "ring": lambda i, j, n: j - i in (1, n - 1),
    "two blocks": lambda i, j, n: (2 * i < n) == (2 * j < n) or (i, j) == (0, n - 1),
    "complete": lambda i, j, n: True,
    "path": lambda i, j, n: j == i + 1,
}
NETWORKS = tuple(_LINKS)
_ROUNDING = 1e-12


class Network:
    """I - share·L/degree, where L is the graph's Laplacian and `share` is from 0 to 1."""

    def __init__(self, graph: Graph, family: str, size: int, share: Value) -> None:
        graph.effort.spend(size**2)
        self.graph, self.share = graph, share
        links = np.array(
            [
                [i != j and _LINKS[family](min(i, j), max(i, j), size) for j in range(size)]
                for i in range(size)
            ]
        )
        degrees = links.reshape(size, size).sum(axis=1)
        self.laplacian, self.degree = np.diag(degrees) - links, int(degrees.max(initial=1))

    def entry(self, i: int, j: int) -> Value:
        return self.graph.linear([(mpq(-int(self.laplacian[i, j]), self.degree), self.share)], mpq(i == j))

    def contraction(self) -> Value:
        """At least ‖W - 11ᵀ/n‖₂, and just that where it is rational."""
        if len(self.laplacian) < 2:
            return ZERO
        graph, spectrum = self.graph, np.linalg.eigvalsh(self.laplacian / self.degree)
        slowest = graph.linear([(-_outward(spectrum[1], -1), self.share)], ONE)
        return graph.extreme("max", slowest, graph.linear([(_outward(spectrum[-1], 1), self.share)], -ONE))


def contraction(rows: Sequence[Sequence[mpq]]) -> mpq:
    """The same, for a matrix that is fixed."""
    return _outward(np.linalg.norm(np.array(rows, dtype=float) - 1 / len(rows), 2), 1) if rows else ZERO


def _outward(value: float | np.floating, side: int) -> mpq:
    near = readable_within(float(value), _ROUNDING)
    return mpq(
        near
        if near.denominator < 1000
        else readable_within(float(value) * (1 + side * 1e-5), float(value) * 9e-6)
    )
