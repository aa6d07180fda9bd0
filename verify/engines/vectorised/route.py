"""Choosing between scalars, which are exact and merge equal states, and arrays, which are far faster."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import log

from flint import arb

from verify.engines.enumeration import Spotcheck, Traversal, by_parts
from verify.engines.program import Program
from verify.engines.vectorised.plan import WalkPlan
from verify.errors import TooMuchWork
from verify.graph.node import Fault, Node
from verify.graph.numbers import Balls, Number
from verify.graph.valuation import Valuation
lazy from verify.engines.vectorised import certified

# Scalar operations that take less time than importing numpy.
CHEAP = 150_000
# One scalar operation takes as long as this many on the entries of an array.
_SPEED = 500
# `max_paths` is meant for paths of this many operations.
_PATH_COST = 100
# An attempt at merging may give up once a round takes this many operations, and does at this many states.
_PATIENCE = 300_000
_STATES = 250_000
# The correct bits that rounding alone may leave of a result from arrays.
_FEWEST_BITS, _MOST_BITS = 16, 44
_BITS_PER_DIGIT = 3.33


def plan(program: Program, max_paths: int) -> WalkPlan:
    return WalkPlan(program, max_paths, _PATH_COST * max(max_paths, 10**6))


@dataclass
class Route:
    """The engines of one call. `used` gains the name of each that answers."""

    valuation: Valuation
    digits: int | None
    jobs: int
    max_paths: int
    used: set[str]
    # Whether arrays have been used, and whether they keep a radius for each entry.
    rounded: bool = False
    fine: bool = False

    def expectations(self, nodes: Sequence[Node]) -> list[Number]:
        results = by_parts(nodes, self.valuation, self._means)
        # Terms that are each precise enough may cancel.
        if self.rounded and any(map(self._lacks_digits, results)):
            self.fine = True
            results = by_parts(nodes, self.valuation, self._means)
        return results

    def _lacks_digits(self, number: Number) -> bool:
        """Whether it is too wide, and yet so narrow that rounding, not a jump or a mean of 0, may be why."""
        wanted = min(_BITS_PER_DIGIT * (self.digits or 0) + 2, _MOST_BITS)
        return isinstance(number, arb) and _FEWEST_BITS < number.rel_accuracy_bits() < wanted

    def _means(self, terms: Sequence[Node]) -> list[Number]:
        valuation, effort = self.valuation, self.valuation.effort
        program = Program([(term,) for term in terms], effort)
        try:
            arrays = plan(program, self.max_paths)
        except TooMuchWork as refusal:
            with suppress(TooMuchWork):
                return self._scalars(_Merging(program, valuation, self.max_paths))
            raise refusal from None
        if arrays.work <= CHEAP:
            return self._scalars(Traversal(program, valuation, effort))
        if not self._floats_can_do():
            return self._precisely(arrays)
        probe = effort.allowance(max(CHEAP // 3, arrays.work // (20 * _SPEED)))
        with suppress(TooMuchWork):
            return self._scalars(Traversal(program, valuation, probe))
        self.rounded = True
        self.used.add("vectorised enumeration")
        means = certified.expectations(arrays, len(terms), valuation, self.jobs, self.fine)
        return self._resolved(arrays, means) if Fault in map(type, means) else means

    def _resolved(self, arrays: WalkPlan, means: list[Number]) -> list[Number]:
        """Arrays cannot tell what is undefined from what is in doubt. A few paths often can, and else all."""
        valuation, effort = self.valuation, self.valuation.effort
        faults: dict[int, Fault] = {}
        with suppress(TooMuchWork):
            faults = Spotcheck(arrays.program, valuation, effort.allowance(CHEAP)).faults()
        if faults:
            return [faults.get(group, mean) for group, mean in enumerate(means)]
        if 8 * arrays.work * valuation.numbers.cost <= effort.limit - effort.spent:
            return self._scalars(Traversal(arrays.program, valuation, effort))
        return means

    def _floats_can_do(self) -> bool:
        """Only on the ladder's first rung. A later one is reached because what floats gave was not enough."""
        numbers = self.valuation.numbers
        return self.digits is not None and type(numbers) is Balls and numbers.bits <= 128 + 4 * self.digits

    def _precisely(self, arrays: WalkPlan) -> list[Number]:
        valuation, effort = self.valuation, self.valuation.effort
        with suppress(TooMuchWork):
            if arrays.work * valuation.numbers.cost <= effort.limit - effort.spent:
                return self._scalars(Traversal(arrays.program, valuation, effort))
            return self._scalars(_Merging(arrays.program, valuation, self.max_paths))
        how = "exactly" if self.digits is None else "at a higher precision"
        raise TooMuchWork(
            f"enumerating {arrays.paths:,} paths {how} needs more than the limit of {effort.limit:,} operations"
        )

    def _scalars(self, run: Traversal) -> list[Number]:
        means = run.means()
        self.used.add("enumeration")
        return means


def certainly(conditions: Sequence[Node], valuation: Valuation, jobs: int, max_paths: int) -> bool:
    try:
        arrays = plan(Program([(condition,) for condition in conditions], valuation.effort), max_paths)
    except TooMuchWork:
        return False
    if arrays.work <= CHEAP:
        return False
    return certified.certainly(arrays, valuation, jobs)


class _Merging(Traversal):
    """A run with too many paths to take one by one. It stops as soon as merging proves not to pay."""

    def __init__(self, program: Program, valuation: Valuation, max_paths: int) -> None:
        super().__init__(program, valuation, valuation.effort)
        self.max_paths = max_paths
        self._paths = 0
        self._costs: list[int] = []

    def spend(self, rows: int, width: int) -> None:
        if len(self._costs) < len(self.counts):
            if not self._promising():
                raise TooMuchWork
            self._costs.append(0)
            self._paths = 0
        self._paths += rows
        if rows > _STATES or self._paths > self.max_paths:
            raise TooMuchWork
        self._costs[-1] += rows * width * self.numbers.cost
        super().spend(rows, width)

    def _promising(self) -> bool:
        """Whether the rest fits, if the number of states grows like a power of the round, as it does on a grid."""
        done = len(self._costs)
        if done < 2:
            return True
        growth = self.counts[-1] / self.counts[-2]
        coming = self._costs[-1] * growth
        if coming < _PATIENCE:
            return True
        # The logarithm of the integral of coming·(r/done)^power, up to the last round.
        power = max(log(growth) / log(done / (done - 1)), 0.0)
        rest = log(coming * done / (power + 1)) + (power + 1) * log(len(self.program) / done)
        return rest <= log(max(self.effort.limit - self.effort.spent, 1))
