"""Enumeration in plain floats over a batch of parameters. It proposes; no verdict rests on it."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from verify.effort import Effort
from verify.engines.linearity import Sums, independent
from verify.engines.program import Program
from verify.engines.vectorised.plan import WalkPlan
from verify.engines.vectorised.walk import OutcomeTables, Seen, Walk, mean
from verify.errors import TooMuchWork
from verify.graph import floats as plain
from verify.graph.floats import Array, Floats
from verify.graph.node import Node, Value, is_random
from verify.rationals import to_float

# The effort allowed for planning one set of nodes.
_PLANNING = 20_000_000
# The effort of one call of numpy, and the entries that it gets through for one unit.
_CALL = 5
_ENTRIES = 300

Plans = list[tuple[list[Node], WalkPlan]]


class Estimator:
    """A `FloatEngine`. It keeps the plan of every list of nodes that it has been asked about."""

    def __init__(self, max_paths: int, effort: Effort | None = None) -> None:
        self.max_paths = max_paths
        self.effort = effort
        self._sums: dict[tuple[Node, ...], Sums] = {}
        self._plans: dict[tuple[Node, ...], Plans] = {}
        self._outcomes = OutcomeTables()

    def __call__(self, nodes: Sequence[Node], floats: Floats) -> list[Array]:
        """The expectation of each random node, for each entry of the batch."""
        if tuple(nodes) not in self._sums:
            self._sums[tuple(nodes)] = Sums(nodes)
        sums, numbers = self._sums[tuple(nodes)], _Plain(floats)
        known = dict(zip(sums.constants, floats.values(sums.constants), strict=True))
        known.update(dict.fromkeys(sums.terms, np.zeros(floats.size)))
        with np.errstate(all="ignore"):
            for term, seen in self._seen(sums.terms, numbers):
                known[term] = known[term] + numbers.total(mean(numbers, seen))
            return sums.expectations(known, plain.apply)

    def worst(self, margins: Sequence[Value], floats: Floats) -> list[Array]:
        """The largest value of each over the paths of positive probability; NaN if it is undefined on one."""
        numbers, random = _Plain(floats), [margin for margin in margins if is_random(margin)]
        fixed = [margin for margin in margins if not is_random(margin)]
        known = dict(zip(fixed, floats.values(fixed), strict=True))
        known.update(dict.fromkeys(random, np.full(floats.size, -np.inf)))
        with np.errstate(all="ignore"):
            for margin, seen in self._seen(random, numbers):
                possible = seen.weights != 0
                for chance in seen.chances.values():
                    possible = possible & (chance != 0)
                values = np.where(possible, seen.value, -np.inf)
                known[margin] = np.maximum(known[margin], values.reshape(-1, values.shape[-1]).max(axis=0))
        return [known[margin] for margin in margins]

    def _seen(self, nodes: Sequence[Node], numbers: "_Plain") -> Iterator[tuple[Node, Seen[Array]]]:
        floats = numbers.floats
        plans = self._planned(tuple(nodes), floats)
        work = sum(_CALL * plan.calls + plan.work * numbers.lanes // _ENTRIES for _, plan in plans)
        if self.effort and work > self.effort.limit - self.effort.spent:
            raise TooMuchWork(f"an estimate needs {work:,} operations, which is more than the effort left")
        floats.work += work
        for own, plan in plans:
            floats.values(list(plan.program.constants))
            walk = Walk(plan, numbers, self._outcomes)
            for seen in walk.run(walk.starts()):
                assert isinstance(seen, Seen)
                if self.effort:
                    self.effort.spend(0)
                yield own[seen.group], seen

    def _planned(self, nodes: tuple[Node, ...], floats: Floats) -> Plans:
        if nodes not in self._plans:
            effort = self.effort.allowance(_PLANNING) if self.effort else Effort(_PLANNING)
            try:
                self._plans[nodes] = [
                    (own, WalkPlan(Program([(node,) for node in own], effort), self.max_paths))
                    for own in independent(nodes)
                ]
            finally:
                floats.work += effort.spent
        return self._plans[nodes]


class _Plain:
    def __init__(self, floats: Floats) -> None:
        self.floats = floats
        self.lanes = floats.size
        self.careful = self
        self._constants: dict[Value, Array] = {}

    def constant(self, value: Value) -> Array:
        if value not in self._constants:
            number = self.floats.known[value] if type(value) is Node else to_float(value)
            self._constants[value] = np.asarray(number, float).reshape(1, -1)
        return self._constants[value]

    def whole(self, numbers: Array) -> Array:
        return numbers

    def apply(self, node: Node, args: Sequence[Array]) -> Array:
        return plain.apply(node, args)

    def weigh(self, chance: Array, x: Array) -> Array:
        """What cannot happen counts for nothing, even if it is undefined."""
        return chance * x if chance.all() else np.where(chance == 0, 0.0, chance * x)

    def total(self, x: Array) -> Array:
        return x.sum(axis=0)

    def arranged(self, x: Array, arrange: Callable[[Array], Array]) -> Array:
        return arrange(x)

    def joined(self, xs: Sequence[Array]) -> Array:
        return np.concatenate(xs) if len(xs) > 1 else xs[0]
