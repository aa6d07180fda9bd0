"""Explicit operators of a class that pass near given points: piecewise affine on a line, and else affine."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from gmpy2 import mpq

from verify.calculus.nearest import Point
from verify.calculus.scalars import dot
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO
from verify.vocabulary.classes import OfOperators
from verify.worstcase.fitting import on_grid, sum_text
from verify.worstcase.model import Array

Pair = tuple[Point, Point]
_WIDE = 1e3


class OperatorClass:
    """Each row (a, b, c) asks that a⟨ΔA, Δx⟩ + b‖ΔA‖² + c‖Δx‖² ≥ 0. `grid` is for slopes."""

    def __init__(self, graph: Graph, nouns: Sequence[tuple[OfOperators, mpq]], grid: mpq) -> None:
        self.grid, self.rows = grid, []
        for noun, constant in nouns:
            sides = [noun.sides(graph, constant, *at) for at in ((ZERO, ZERO), (ONE, ZERO), (ZERO, ONE))]
            c, a, b = [mpq(graph.sub(greater, lesser)) for lesser, greater in sides]
            self.rows.append((a - c, b - c, c))
        low, high = -_WIDE, _WIDE
        for a, b, c in (map(float, row) for row in self.rows):
            roots = np.sort(np.roots([b, a, c]).real)
            low = max(low, roots[0]) if len(roots) else low
            high = min(high, roots[1]) if len(roots) > 1 else high
        self.low, self.high = low, high
        self.centre = (low + high) / 2 if high - low < _WIDE / 2 else min(max(0.0, low + 1), high)

    def fitted(self, pairs: Sequence[Pair], is_linear: bool) -> str:
        """The text of one that takes the first point to its image exactly."""
        size = len(pairs[0][0])
        if size == 1 and not is_linear:
            return f"[{self._on_a_line([(x[0], y[0]) for x, y in pairs])}]"
        start, image = ((ZERO,) * size,) * 2 if is_linear else pairs[0]
        x, y = (
            np.array(own, dtype=float) - np.array(at, dtype=float)
            for own, at in zip(zip(*pairs, strict=True), (start, image), strict=True)
        )
        centre = self.centre * np.eye(size)
        offset = np.linalg.lstsq(x, y - x @ centre, rcond=1e-6)[0].T
        shares = [1.0, *(1 - float(self.grid) * 2.0**n for n in range(int(-np.log2(float(self.grid))))), 0.0]
        for share in shares:
            matrix = [[on_grid(a, self.grid) for a in row] for row in centre + share * offset]
            if self._has(np.array(matrix, dtype=float)):
                break
        rows = [
            [*zip(row, (f"x[{j}]" for j in range(size)), strict=True), (b - dot(row, start), "")]
            for row, b in zip(matrix, image, strict=True)
        ]
        return "[" + ",\n    ".join(map(sum_text, rows)) + "]"

    def _has(self, matrix: Array) -> bool:
        forms = [(matrix + matrix.T) / 2, matrix.T @ matrix, np.eye(len(matrix))]
        return all(
            np.linalg.eigvalsh(np.tensordot(np.array(row, dtype=float), forms, 1))[0] >= -1e-15
            for row in self.rows
        )

    def _slope(self, slope: mpq) -> mpq:
        rounded = on_grid(min(max(float(slope), self.low), self.high), self.grid)
        is_inside = all(a * rounded + b * rounded**2 + c >= 0 for a, b, c in self.rows)
        return rounded if is_inside else rounded + self.grid * (1 if rounded < self.centre else -1)

    def _on_a_line(self, pairs: Sequence[tuple[mpq, mpq]]) -> str:
        knots = sorted(dict(pairs).items())
        slopes = [self._slope((b - a) / (t - s)) for (s, a), (t, b) in pairwise(knots)] or [self._slope(ZERO)]
        kinks = [
            (t, after - before) for (t, _), (before, after) in zip(knots[1:], pairwise(slopes), strict=False)
        ]
        x, y = pairs[0]
        level = y - slopes[0] * x - sum(jump * max(x - t, 0) for t, jump in kinks)
        bends = [(jump, f"max({sum_text([(ONE, 'x[0]'), (-t, '')])}, 0)") for t, jump in kinks]
        return sum_text([(slopes[0], "x[0]"), *bends, (level, "")])
