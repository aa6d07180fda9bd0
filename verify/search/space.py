"""The region that the constraints leave, mapped from a cube so that every boundary is easy to hit.

Variables are chosen one after another. A coordinate z in [-1, 1] places its variable between the bounds that
the earlier ones leave, on a scale that is logarithmic near each bound, and exactly on a bound near z = ±1.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, SupportsFloat

import numpy as np
from gmpy2 import mpq, sign
from numpy.typing import NDArray

from verify.engines.vectorised.estimate import Estimator
from verify.graph.builder import Graph
from verify.graph.floats import Array, Floats, Recipes
from verify.graph.node import FREE, ONE, Node, Value, dependencies, is_random
from verify.search.constraints import Constraint
from verify.search.isolate import Isolation, Sample
from verify.search.sampled import Sampler

# Beyond this a coordinate means "on the bound", and within 1 - EDGE of 0 it means 0 for an unbounded variable.
EDGE = 0.9
_PAIRS = 24
# By how much a constraint may fail and still count as met: relatively, and absolutely.
_TOLERANCE = 1e-10
_SLACK = 1e-14
# Keeps a logarithm or a quotient finite at 0.
_TINY = 1e-300
# An unbounded variable spans this share of the logarithms that a bounded one does.
_UNBOUNDED_SPAN = 0.7


class Bound(NamedTuple):
    value: Value
    strict: bool


@dataclass
class Bounds:
    low: list[Bound] = field(default_factory=list)
    high: list[Bound] = field(default_factory=list)
    # Set if an equation leaves no choice.
    forced: Value | None = None


class BatchBounds(NamedTuple):
    """One variable's bounds over a batch. A missing bound is infinite."""

    low: Array
    high: Array
    low_closed: NDArray[np.bool_]
    high_closed: NDArray[np.bool_]


class _Stage(NamedTuple):
    """Variables whose bounds are worked out together.

    `table` has four columns for each: where its closed and strict lower bounds are among `values`, and its negated
    upper ones.
    """

    members: list[int]
    values: list[Value]
    table: NDArray[np.intp]


class _Checks(NamedTuple):
    # The gap of each constraint, and then the scale of each.
    values: list[Value]
    is_equation: NDArray[np.bool_]
    is_strict: NDArray[np.bool_]


class Space:
    def __init__(
        self,
        graph: Graph,
        variables: Sequence[Node],
        constraints: Sequence[Constraint],
        floats: type[Floats] = Floats,
        is_sampled: bool = False,
    ) -> None:
        self._floats = floats
        self.graph = graph
        self.variables = list(variables)
        self.engine = Sampler() if is_sampled else Estimator(graph.effort)
        self.intervals = [Bounds() for _ in variables]
        self.constraints = list(dict.fromkeys(constraints))
        # What follows for plain variables, such as mu <= L, when later ones are to have room.
        self.implied: list[Constraint] = []
        self._last: dict[Value, int] = {node: n for n, node in enumerate(variables)}
        self._sample = Sample(graph, variables, self.engine)
        self._recipes: Recipes = {}
        self._checks: dict[range | None, _Checks] = {}
        self._solved: set[Constraint] = set()
        self._eliminate()

    def last(self, value: Value) -> int:
        """The position of the last variable that `value` reads, or -1."""
        if type(value) is not Node or not value.flags & FREE:
            return -1
        if value not in self._last:
            _spread([value], self._last, -1)
        return self._last[value]

    def _ends_at(self, n: int, value: Value) -> bool:
        return self.last(value) == n

    def _sign(self, value: Value) -> int:
        if type(value) is not Node:
            return int(sign(value))
        return 0 if value.stamp else int(np.nan_to_num(np.sign(self._sample(value))))

    def _eliminate(self) -> None:
        """Give each constraint to its last variable, and pass back that this variable's bounds must not cross."""
        graph = self.graph
        waiting: list[dict[tuple[Value, str], Constraint | None]] = [
            {} for _ in range(len(self.variables) + 1)
        ]

        def post(gap: Value, op: str, origin: Constraint | None = None) -> None:
            waiting[self.last(gap)].setdefault((gap, op), origin)

        for constraint in self.constraints:
            post(graph.sub(constraint.left, constraint.right), constraint.op, constraint)
        for n in reversed(range(len(self.variables))):
            interval = self.intervals[n]
            isolation = Isolation(graph, self.variables[n], partial(self._ends_at, n), self._sign)
            for (gap, op), origin in waiting[n].items():
                if op != "eq":
                    for kind, value in isolation.solve(gap, mpq(0), 1):
                        if kind == "rest":
                            post(value, op)
                        else:
                            getattr(interval, kind).append(Bound(value, op == "lt"))
                elif (root := isolation.root(gap)) is not None and not is_random(root):
                    if interval.forced is None:
                        interval.forced = root
                    else:
                        post(graph.sub(root, interval.forced), "eq")
                    self._solved.update([origin] if origin and interval.forced is root else [])
            lows, highs = (list(dict.fromkeys(bounds)) for bounds in (interval.low, interval.high))
            interval.low, interval.high = lows, highs
            pairs = [(low, high) for low in lows for high in highs]
            if interval.forced is not None:
                forced = Bound(interval.forced, False)
                pairs = [(low, forced) for low in lows] + [(forced, high) for high in highs]
            for low, high in pairs[:_PAIRS]:
                op = "lt" if low.strict or high.strict else "le"
                post(graph.sub(low.value, high.value), op)
                if low.value in self.variables and high.value in self.variables:
                    self.implied.append(
                        Constraint(low.value, op, high.value, f"{low.value.data} = {high.value.data}")
                    )

    @cached_property
    def ends(self) -> list[list[int]]:
        """For each variable, the coordinates -1 and 1 at which it lies on a bound, at a typical point."""
        floats = self.decode(np.zeros((1, len(self.variables))))
        span = self._spans(self._stage(range(len(self.variables))), floats)
        return [[-1] * bool(low) + [1] * bool(high) for (low,), (high,) in zip(*span[2:], strict=True)]

    def start(self, size: int) -> Floats:
        floats = self._floats({}, self.engine, self._recipes)
        floats.size = size
        return floats

    def largest(self, values: Sequence[Value], floats: Floats) -> Array:
        """By value and point. A value that is random gives its largest over the paths."""
        if not (random := [n for n, value in enumerate(values) if type(value) is Node and value.stamp]):
            return floats.matrix(values)
        found = floats.matrix([ONE if is_random(value) else value for value in values])
        found[random] = self.engine.worst([values[n] for n in random], floats)
        return found

    def span(self, n: int, floats: Floats) -> BatchBounds:
        return BatchBounds(*[part[0] for part in self._spans(self._stage([n]), floats)])

    def _stage(self, members: Iterable[int]) -> _Stage:
        values: list[Value] = []
        members, groups = list(members), []
        for n in members:
            for side, bounds in ((ONE, self.intervals[n].low), (-ONE, self.intervals[n].high)):
                for strict in (False, True):
                    own = [self.graph.mul(side, bound.value) for bound in bounds if bound.strict == strict]
                    groups.append(range(len(values), len(values) + len(own)))
                    values += own
        table = np.full((max(map(len, groups), default=0) or 1, len(groups)), -1)
        for column, group in enumerate(groups):
            table[: len(group), column] = group
        return _Stage(members, values, table)

    def _spans(self, stage: _Stage, floats: Floats) -> BatchBounds:
        found = np.full((len(stage.values) + 1, floats.size), -np.inf)
        values = self.largest(stage.values, floats)
        np.copyto(found[:-1], values, where=np.isfinite(values))
        ends = found[stage.table].max(axis=0).reshape(-1, 2, 2, floats.size)
        floats.work += 15 + stage.table.size * floats.size // 1000
        low, high = np.maximum(ends[:, :, 0], ends[:, :, 1]).swapaxes(0, 1)
        return BatchBounds(low, -high, *(ends[:, :, 0] > ends[:, :, 1]).swapaxes(0, 1))

    @cached_property
    def _stages(self) -> list[tuple[list[int], _Stage]]:
        """The variables that are forced and those that are bounded, in groups that read only earlier groups."""
        depths: dict[Value, int] = dict.fromkeys(self.variables, 0)
        stages: dict[int, tuple[list[int], list[int]]] = {}
        for n, (variable, interval) in enumerate(zip(self.variables, self.intervals, strict=True)):
            bounds = [bound.value for bound in (*interval.low, *interval.high)]
            if reads := bounds if interval.forced is None else [interval.forced]:
                _spread(reads, depths, 0)
                depths[variable] = 1 + max(depths.get(value, 0) for value in reads)
                stages.setdefault(depths[variable], ([], []))[interval.forced is None].append(n)
        return [(stages[depth][0], self._stage(stages[depth][1])) for depth in sorted(stages)]

    def coordinate(self, n: int, value: float) -> float:
        """Where a variable that is unbounded, or bounded only by 0 from below, has this value."""
        logs = np.linspace(-EDGE, EDGE, 2001)
        if self.intervals[n].low:
            return float(np.interp(np.log(value + _TINY), stretch(logs), logs, left=-1))
        size = np.interp(
            np.log(abs(value) + _TINY) / _UNBOUNDED_SPAN, stretch(logs), (logs + 2 - EDGE) / 2, left=0
        )
        return float(np.sign(value) * size)

    def decode(
        self, z: Array, pinned: Mapping[int, Array] | None = None, nudge: Array | None = None
    ) -> Floats:
        """The points at the rows of `z`. A pinned variable takes the given values, and all are scaled by `nudge`."""
        floats, z, variables = self.start(len(z)), np.ascontiguousarray(z.T), self.variables

        def settle(members: list[int], values: Array, span: BatchBounds | None) -> None:
            for row, n in enumerate(members if pinned else ()):
                values[row] = pinned.get(n, values[row])  # type: ignore[union-attr]
            if nudge is not None:
                values = values * nudge ** (1 + np.array(members)[:, None] % 3)
                values = np.clip(values, span.low, span.high) if span else values
            floats.known.update(zip([variables[n] for n in members], values, strict=True))
            floats.work += 40 + values.size // 40

        with np.errstate(all="ignore"):
            if self._loose:
                settle(self._loose, unbounded(z[self._loose]), None)
            for forced, stage in self._stages:
                roots = floats.matrix([self.intervals[n].forced for n in forced])
                floats.known.update(zip([variables[n] for n in forced], roots, strict=True))
                if stage.members:
                    span = self._spans(stage, floats)
                    settle(stage.members, place(z[stage.members], span), span)
        return floats

    @cached_property
    def _loose(self) -> list[int]:
        return [n for n, own in enumerate(self.intervals) if own.forced is None and not (own.low or own.high)]

    @property
    def unsolved(self) -> int:
        """How many equations force no variable, and so are met only by luck."""
        return sum(
            c.op == "eq" and c not in self._solved and self.last(self.graph.sub(c.left, c.right)) >= 0
            for c in self.constraints
        )

    @cached_property
    def _by_last(self) -> dict[int, list[Constraint]]:
        groups: dict[int, list[Constraint]] = {}
        for check in self.constraints:
            groups.setdefault(max(self.last(check.left), self.last(check.right), 0), []).append(check)
        return groups

    def _checked(self, at: range | None) -> _Checks:
        if at not in self._checks:
            own = (
                [c for c in self.constraints if c not in self._solved]
                if at is None
                else [c for n in at for c in self._by_last.get(n, ())]
            )
            gaps = [self.graph.sub(c.left, c.right) for c in own]
            scales = [ONE if is_random(c.right) else c.right for c in own]
            kinds = (np.array([c.op == op for c in own], dtype=bool)[:, None] for op in ("eq", "lt"))
            self._checks[at] = _Checks(gaps + scales, *kinds)
        return self._checks[at]

    def violation(self, floats: Floats, *, lenient: bool = False, at: range | None = None) -> Array:
        """0 where the constraints hold. If `lenient`, so is a point where the first that fails is undefined.

        With `at`, only those count whose last variable has one of these positions.
        """
        checks = self._checked(at)
        gaps, scales = self.largest(checks.values, floats).reshape(2, -1, floats.size)
        floats.work += 40 + gaps.size // 100
        with np.errstate(all="ignore"):
            gaps, scales = np.where(checks.is_equation, np.abs(gaps), gaps), np.abs(scales)
            broken = np.where(checks.is_strict, gaps >= 0, gaps > _TOLERANCE * scales + _SLACK)
            undefined = ~np.isfinite(gaps)
            if lenient:
                broken &= ~np.logical_or.accumulate(undefined)
            total = np.where(broken, 0.1 + gaps / (np.abs(gaps) + scales + _TINY), 0).sum(axis=0)
            if at is None:
                total += ~np.isfinite(sum(floats.known[node] for node in self.variables))
        return np.nan_to_num(total, nan=1.0) + (undefined.any(axis=0) & (not lenient))


def _spread(roots: Sequence[Value], marks: dict[Value, int], least: int) -> None:
    """Mark what `roots` read with the highest mark among its own arguments."""
    for node in dependencies(roots, lambda node: node.flags & FREE and node not in marks):
        marks[node] = max([marks.get(arg, least) for arg in node.args if type(arg) is Node], default=least)


def pins(values: Mapping[int, SupportsFloat], size: int) -> dict[int, Array]:
    """Pinned variables, for a batch in which each has one value."""
    return {n: np.full(size, float(value)) for n, value in values.items()}


def stretch(z: Array) -> Array:
    """From [-EDGE, EDGE] onto logarithms in [-11, 11], most of it near 0."""
    unit = z / EDGE
    return unit * (3 + 8 * np.square(np.square(unit)))


def place(z: Array, span: BatchBounds) -> Array:
    low, high = span.low, span.high
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    if not has_low.any() and not has_high.any():
        return unbounded(z)
    # The dead zone at an open or a missing bound is a flat end of the scale.
    odds = np.exp(stretch(np.clip(z, -EDGE, EDGE)))
    value = np.where(
        has_low,
        low + odds * np.where(low == 0, 1, np.abs(low)),
        high - np.where(high == 0, 1, np.abs(high)) / odds,
    )
    value = np.where(has_low & has_high, low + (high - low) * (odds / (1 + odds)), value)
    value = np.where((z < -EDGE) & span.low_closed, low, np.where((z > EDGE) & span.high_closed, high, value))
    return value if (is_bounded := has_low | has_high).all() else np.where(is_bounded, value, unbounded(z))


def unbounded(z: Array) -> Array:
    size = np.exp(stretch(np.minimum(2 * np.abs(z) - 2 + EDGE, EDGE).clip(-EDGE)) * _UNBOUNDED_SPAN)
    return np.where(np.abs(z) < 1 - EDGE, 0.0, np.sign(z) * size)
