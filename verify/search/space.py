"""The region that the constraints leave, mapped from a cube so that every boundary is easy to hit.

Variables are chosen one after another. A coordinate z in [-1, 1] places its variable between the bounds that
the earlier ones leave, on a scale that is logarithmic near each bound, and exactly on a bound near z = ±1.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, SupportsFloat

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from verify.engines.vectorised.estimate import Estimator
from verify.graph.builder import Graph
from verify.graph.floats import Array, Floats, Recipes
from verify.graph.node import FREE, ONE, Node, Value, dependencies, is_random
from verify.search.constraints import Constraint
from verify.search.isolate import Isolation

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
    forced: "Value | None" = None


class BatchBounds(NamedTuple):
    """One variable's bounds over a batch. A missing bound is infinite."""

    low: Array
    high: Array
    low_closed: NDArray[np.bool_]
    high_closed: NDArray[np.bool_]


class Space:
    def __init__(self, graph: Graph, variables: Sequence[Node], constraints: Sequence[Constraint]) -> None:
        self.graph = graph
        self.variables = list(variables)
        self.engine = Estimator(graph.effort)
        self.intervals = [Bounds() for _ in variables]
        self.constraints = list(dict.fromkeys(constraints))
        # What follows for plain variables, such as mu <= L, when later ones are to have room.
        self.implied: list[Constraint] = []
        self._last: dict[Node, int] = {node: n for n, node in enumerate(variables)}
        self._sample = Floats({node: np.array([1 + n / 97]) for n, node in enumerate(variables)}, self.engine)
        self._recipes: Recipes = {}
        self._solved: set[Constraint] = set()
        self._eliminate()

    def last(self, value: Value) -> int:
        """The position of the last variable that `value` reads, or -1."""
        if type(value) is not Node or not value.flags & FREE:
            return -1
        for node in dependencies([value], lambda node: node.flags & FREE and node not in self._last):
            self._last[node] = max(
                [self._last.get(arg, -1) for arg in node.args if type(arg) is Node], default=-1
            )
        return self._last[value]

    def _ends_at(self, n: int, value: Value) -> bool:
        return self.last(value) == n

    def _sign(self, value: Value) -> int:
        return 0 if is_random(value) else int(np.nan_to_num(np.sign(self._sample.values([value])[0][0])))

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
        spans = [self.span(n, floats) for n in range(len(self.variables))]
        return [[-1] * bool(span.low_closed[0]) + [1] * bool(span.high_closed[0]) for span in spans]

    def start(self, size: int) -> Floats:
        floats = Floats({}, self.engine, self._recipes)
        floats.size = size
        return floats

    def largest(self, values: Sequence[Value], floats: Floats) -> list[Array]:
        """Each value, or its largest over the paths if it is random."""
        random = [value for value in values if is_random(value)]
        worst = dict(zip(random, self.engine.worst(random, floats), strict=True)) if random else {}
        fixed = iter(floats.values([value for value in values if not is_random(value)]) if values else ())
        return [worst[value] if is_random(value) else next(fixed) for value in values]

    def span(self, n: int, floats: Floats) -> BatchBounds:
        interval = self.intervals[n]
        ends = []
        for bounds, side in ((interval.low, 1), (interval.high, -1)):
            closed, strict = np.full(floats.size, -np.inf), np.full(floats.size, -np.inf)
            values = self.largest([b.value if side > 0 else self.graph.neg(b.value) for b in bounds], floats)
            for bound, value in zip(bounds, values, strict=True):
                end = strict if bound.strict else closed
                np.maximum(end, value, out=end, where=np.isfinite(value))
            ends.append((side * np.maximum(closed, strict), closed > strict))
        return BatchBounds(ends[0][0], ends[1][0], ends[0][1], ends[1][1])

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
        floats = self.start(len(z))
        with np.errstate(all="ignore"):
            for n, node in enumerate(self.variables):
                if (forced := self.intervals[n].forced) is not None:
                    floats.known[node] = floats.values([forced])[0]
                    continue
                floats.work += 25
                if not (self.intervals[n].low or self.intervals[n].high):
                    value = pinned[n] if pinned and n in pinned else unbounded(z[:, n])
                    floats.known[node] = value if nudge is None else value * nudge ** (1 + n % 3)
                    continue
                floats.work += 80
                span = self.span(n, floats)
                value = pinned[n] if pinned and n in pinned else place(z[:, n], span)
                floats.known[node] = (
                    value if nudge is None else np.clip(value * nudge ** (1 + n % 3), span.low, span.high)
                )
        return floats

    def violation(self, floats: Floats, *, lenient: bool = False, upto: int | None = None) -> Array:
        """0 where the constraints hold. If `lenient`, so is a point where the first that fails is undefined.

        With `upto`, only the variables up to that position have values yet.
        """
        count = len(self.variables) if upto is None else upto + 1
        checks = [
            c
            for c in self.constraints
            if (upto is not None or c not in self._solved)
            and max(self.last(c.left), self.last(c.right)) < count
        ]
        gaps = self.largest([self.graph.sub(c.left, c.right) for c in checks], floats)
        scales = floats.values([ONE if is_random(c.right) else c.right for c in checks])
        floats.work += 30 * len(checks)
        total, undefined = np.zeros(floats.size), np.zeros(floats.size, dtype=bool)
        with np.errstate(all="ignore"):
            for check, gap, scale in zip(checks, gaps, scales, strict=True):
                gap = np.abs(gap) if check.op == "eq" else gap
                broken = gap >= 0 if check.op == "lt" else gap > _TOLERANCE * np.abs(scale) + _SLACK
                undefined |= ~np.isfinite(gap)
                total += np.where(
                    broken & ~(undefined & lenient), 0.1 + gap / (np.abs(gap) + np.abs(scale) + _TINY), 0
                )
        for node in self.variables[:count]:
            total = total + ~np.isfinite(floats.known[node])
        return np.nan_to_num(total, nan=1.0) + (undefined & (not lenient))


def pins(values: Mapping[int, SupportsFloat], size: int) -> dict[int, Array]:
    """Pinned variables, for a batch in which each has one value."""
    return {n: np.full(size, float(value)) for n, value in values.items()}


def stretch(z: Array) -> Array:
    """From [-EDGE, EDGE] onto logarithms in [-11, 11], most of it near 0."""
    unit = z / EDGE
    return unit * (3 + 8 * unit**4)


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
    return np.where(has_low | has_high, value, unbounded(z))


def unbounded(z: Array) -> Array:
    size = np.exp(stretch(np.minimum(2 * np.abs(z) - 2 + EDGE, EDGE).clip(-EDGE)) * _UNBOUNDED_SPAN)
    return np.where(np.abs(z) < 1 - EDGE, 0.0, np.sign(z) * size)
