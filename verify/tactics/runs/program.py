"""The semidefinite program for the multipliers, at sample values of the constants. All of it is in floats."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import clarabel
import numpy as np
from flint import fmpq, fmpq_mat

from verify.algebra.ratios import Ratio
from verify.effort import Effort
from verify.kernel.runs.combination import Form
from verify.kernel.runs.forms import Cell

# In the scale where a fact's greatest entry is 1.
LARGEST = 1e3
# A shortfall below this counts as none.
TOLERANCE = 2e-7
INFEASIBLE = 1.0
_WIDENING = 3e-5
_RESCALINGS = 6
# A rescaling that changes less than this is the last.
_SETTLED = 30
# Facts that cancel each other may have any multipliers, and must not inflate the scale.
_GROWTH = 3
# Against the same, what a multiplier may be made to cost while the scale is found. It can hide a chain of small facts.
_THRIFT = 1e-4
# No direction is magnified so far that rounding would show in it.
_ROUNDING = 1e-7
# One rescaling shrinks a row's scale by at most this factor.
_SHRINK = 1e-2
_FAINT = 1e4
Point = tuple[fmpq, ...]


def value_at(ratio: Ratio, point: Point) -> fmpq:
    below = ratio.below(*point)
    return ratio.above(*point) / below if below else fmpq(0)


class _Columns(NamedTuple):
    """What Clarabel reads of a sparse matrix. scipy takes longer to make one than the solver takes to solve."""

    shape: tuple[int, int]
    indptr: list[int]
    indices: list[int]
    data: list[float]
    has_canonical_format: bool = True


def _columns(matrix: Any) -> _Columns:
    columns, rows = np.nonzero(matrix.T)
    starts = np.searchsorted(columns, np.arange(matrix.shape[1] + 1))
    return _Columns(matrix.shape, starts.tolist(), rows.tolist(), matrix[rows, columns].tolist())


class Program:
    """`goal - Σ multiplier * fact` is to be semidefinite on each clique. `signed` multipliers are at least 0."""

    def __init__(
        self,
        goal: Form,
        facts: Sequence[Form],
        signed: Sequence[bool],
        cliques: Sequence[list[int]],
        generic: Point,
    ) -> None:
        self.goal, self.facts, self.signed = goal, facts, np.array(signed, dtype=bool)
        forms = [*facts, goal]
        cells = {cell for form in forms for cell in form}
        squared = {a for a, b in cells if a == b}
        inside = {cell for clique in cliques for cell in combinations_with_replacement(clique, 2)}
        # A leaf with no square must cancel.
        self.equations = sorted(cell for cell in cells & inside if not squared.issuperset(cell))
        blocks = [_spanning([a for a in clique if a in squared], forms, generic) for clique in cliques]
        self.blocks = [block for block in blocks if block]
        # Clarabel reads the upper triangle by columns.
        self.triangles = [np.tril_indices(len(block))[::-1] for block in self.blocks]
        self.cells: list[Cell] = [*self.equations]
        self.cells += [(min(a, b), max(a, b)) for block in self.blocks for a in block for b in block]
        self.identity = np.concatenate([np.zeros(len(self.equations)), *[a == b for a, b in self.triangles]])
        numbers: dict[Ratio, int] = {}
        table = [
            [numbers.setdefault(f[c], len(numbers)) if c in f else -1 for c in self.cells] for f in forms
        ]
        self._ratios, self._table = list(numbers), np.array(table, dtype=int)
        self.settings = clarabel.DefaultSettings()
        self.settings.verbose, self.settings.max_iter, self.settings.chordal_decomposition_enable = (
            False,
            60,
            False,
        )
        self.settings.tol_gap_abs = self.settings.tol_gap_rel = self.settings.tol_feas = 1e-10
        self.settings.max_threads = 1

    def at(self, point: Point) -> tuple[Any, list[Any]]:
        """For each fact and then the goal: its entries in the equations, and its matrix in each block."""
        table = np.array([*[float(value_at(ratio, point)) for ratio in self._ratios], 0.0])[self._table]
        ends = np.cumsum([len(self.equations), *[len(block) ** 2 for block in self.blocks]])
        equations, *parts = np.split(table, ends[:-1], axis=1)
        sizes = map(len, self.blocks)
        return equations, [
            part.reshape(-1, n, n) * (1 + np.eye(n)) / 2 for part, n in zip(parts, sizes, strict=True)
        ]


def _spanning(leaves: list[int], forms: Sequence[Form], generic: Point) -> list[int]:
    """One leaf is left out for each direction that no form sees, such as a shift of all points."""
    rows = []
    for form in forms if leaves else ():
        own = {
            cell: value_at(v, generic) for cell, v in form.items() if cell[0] in leaves and cell[1] in leaves
        }
        used = {leaf for cell in own for leaf in cell}
        rows += [[own.get((min(a, b), max(a, b)), 0) * (1 + (a == b)) for b in leaves] for a in used]
    if not rows:
        return []
    reduced, rank = fmpq_mat(rows).rref()
    return [next(leaf for n, leaf in enumerate(leaves) if reduced[row, n]) for row in range(rank)]


class Sample:
    """The program at one point. Each block is put in the basis in which what a solution adds up has size 1."""

    def __init__(
        self, program: Program, point: Point, effort: Effort, is_thrifty: bool, magnifies: bool
    ) -> None:
        self._thrift = _THRIFT * is_thrifty
        self.program, self.point, self.effort = program, point, effort
        self._equations, self._blocks = program.at(point)
        size = max(np.abs(part[-1]).max(initial=1e-100) for part in (self._equations, *self._blocks))
        self._equations, self._blocks = self._equations / size, [block / size for block in self._blocks]
        if magnifies:
            # An equation whose entries are all tiny would pass for none.
            self._equations /= np.clip(np.abs(self._equations).max(0, initial=0) * _FAINT, 1e-100, 1)
        self._stated, self._bases = list(self._blocks), [np.eye(block.shape[1]) for block in self._blocks]
        everything = list(range(len(program.facts)))
        self._fixed, self.weights, self.shortfall = np.zeros(len(everything)), np.zeros(len(everything)), 0.0
        self._tabulate()
        for _ in range(_RESCALINGS):
            if self.rescale(everything, _SHRINK) < _SETTLED:
                break
        self.shortfall = self.solve(everything)[0]

    def _tabulate(self) -> None:
        parts = [
            block[:, a, b] * np.where(a == b, 1, 2**0.5)
            for block, (a, b) in zip(self._blocks, self.program.triangles, strict=True)
        ]
        table = np.column_stack([self._equations, *parts]).T
        self.facts, self.goal = table[:, :-1], table[:, -1] - table[:, :-1] @ self._fixed
        self.unit = 1 / np.maximum(np.abs(self.facts).max(0, initial=0), 1e-100)
        if (count := len(self.program.equations)) and np.isfinite(table).all():
            # The equations may force multipliers far above the goal's own entries.
            forced = np.linalg.lstsq(self.facts[:count] * self.unit, self.goal[:count], rcond=1e-11)[0]
            self.unit *= max(1, np.abs(forced).max(initial=0) * 30 / LARGEST)

    def rescale(self, chosen: list[int], least: float) -> float:
        """No direction shrinks below `least`. Returns by how much the scale changed."""
        shortfall, multipliers = self.solve(chosen, thrift=self._thrift)
        if multipliers is None:
            return 0
        self.weights[chosen] = np.abs(multipliers) / self.unit[chosen]
        sizes = np.append(np.abs(self._fixed), 1)
        sizes[chosen] = np.minimum(
            np.abs(multipliers), (_GROWTH if shortfall < TOLERANCE else LARGEST) * self.unit[chosen]
        )
        most = 1 if shortfall < TOLERANCE else np.inf
        scales = [np.clip(sizes @ np.abs(self._equations), least, most)]
        self._equations = self._equations / scales[0]
        for n, block in enumerate(self._blocks):
            values, vectors = np.linalg.eigh(block[sizes > 0] * sizes[sizes > 0, None, None])
            basis, diagonal = self._bases[n], sizes @ np.abs(self._stated[n].diagonal(0, 1, 2))
            total = np.einsum("jab,jb,jcb->ac", vectors, np.abs(values), vectors)
            values, vectors = np.linalg.eigh(total + _ROUNDING * (basis.T * diagonal) @ basis)
            scales.append(np.clip(values, least, most))
            self._bases[n] = basis = basis @ vectors / np.sqrt(scales[-1])
            self._blocks[n] = basis.T @ self._stated[n] @ basis
        self._tabulate()
        return float(np.exp(np.abs(np.log(np.concatenate(scales))).max(initial=0)))

    def fix(self, fact: int, multiplier: Ratio) -> None:
        self._fixed[fact] = float(value_at(multiplier, self.point))
        self.goal = self.goal - self._fixed[fact] * self.facts[:, fact]

    def allows(self, chosen: list[int], fact: int, multiplier: Ratio) -> bool | None:
        """None if the solver gives no answer."""
        value = float(value_at(multiplier, self.point))
        if value < 0 and self.program.signed[fact]:
            return False
        rest = self.goal - value * self.facts[:, fact]
        shortfall, found = self.solve([n for n in chosen if n != fact], rest)
        return None if found is None else shortfall < max(TOLERANCE, 10 * self.shortfall)

    def interval(self, chosen: list[int], fact: int) -> tuple[float, float]:
        """The values that one multiplier can take, a little widened."""
        unit, ends = self.unit[fact], []
        for side in (1, -1):
            found = self.solve(chosen, aim=(chosen.index(fact), side))[1]
            ends.append(-side * LARGEST * unit if found is None else found[chosen.index(fact)])
        low, high = sorted(ends)
        return low - _WIDENING * (abs(low) + unit / 100), high + _WIDENING * (abs(high) + unit / 100)

    def solve(
        self, chosen: list[int], goal: Any = None, aim: tuple[int, int] | None = None, thrift: float = 0
    ) -> tuple[float, Any]:
        """The least ε for which what is left, plus εI, is semidefinite; or with `aim`, one multiplier's extreme."""
        program, count, equations = self.program, len(chosen), len(self.program.equations)
        self.effort.spend(400 + len(self.goal) * (count + 10) // 2, "the search for multipliers")
        matrix = np.column_stack([self.facts[:, chosen] * self.unit[chosen], -program.identity])
        right, unit = self.goal if goal is None else goal, np.eye(count + 1)
        if not (np.isfinite(matrix).all() and np.isfinite(right).all()):
            return INFEASIBLE, None
        signed = program.signed[chosen]
        limits = [
            (-unit[:count], np.where(signed, 1e-10, LARGEST)),
            (unit[:count], np.full(count, LARGEST)),
            (-unit[count:], [0]),
        ]
        limits += [(unit[count:], [1e-9 + 2 * max(self.shortfall, 0)])] if aim else []
        # The equations are eliminated, since the solver would meet them only roughly.
        start, basis = np.zeros(count + 1), unit
        if equations:
            left, values, directions = np.linalg.svd(matrix[:equations])
            rank = int((values > 1e-11).sum())
            start = directions[:rank].T @ (left[:, :rank].T @ right[:equations] / values[:rank])
            basis = directions[rank:].T
            if np.abs(matrix[:equations] @ start - right[:equations]).max() > 1e-7:
                return INFEASIBLE, None
        rows = np.vstack([*[row for row, _ in limits], matrix[equations:]])
        bounds = np.concatenate([*[bound for _, bound in limits], right[equations:]]) - rows @ start
        cones = [clarabel.NonnegativeConeT(len(rows) - len(matrix) + equations)]
        cones += [clarabel.PSDTriangleConeT(len(block)) for block in program.blocks]
        cost, size = (unit[aim[0]] * aim[1] if aim else np.append(signed * thrift, 1)) @ basis, basis.shape[1]
        empty = _Columns((size, size), [0] * (size + 1), [], [])
        try:
            found = clarabel.DefaultSolver(
                empty, cost.tolist(), _columns(rows @ basis), bounds.tolist(), cones, program.settings
            ).solve()
        except BaseException as error:
            # A failed factorisation in the solver comes as a panic, which is no `Exception`.
            if type(error).__name__ != "PanicException":
                raise
            return INFEASIBLE, None
        point = start + basis @ np.array(found.x)
        if "Infeasible" in str(found.status) or not np.isfinite(point).all():
            return INFEASIBLE, None
        return max(point[count], -point[:count][signed].min(initial=0)), point[:count] * self.unit[chosen]
