"""Choosing between scalars, which are exact and merge equal states, and arrays, which are far faster."""

from collections.abc import Sequence
from contextlib import suppress
from math import log

from verify.engines.enumeration import Run
from verify.engines.program import Program
from verify.engines.vectorised.plan import Plan
from verify.errors import TooMuchWork
from verify.graph.node import Node
from verify.graph.numbers import Balls, Number
from verify.graph.valuation import Valuation

# Scalar operations that take less time than importing numpy.
CHEAP = 150_000
# One scalar operation takes as long as this many on the entries of an array.
_SPEED = 500
# `max_paths` is meant for paths of this many operations.
_PATH_COST = 100
# An attempt at merging may give up once a round takes this many operations, and does at this many states.
_PATIENCE = 300_000
_STATES = 250_000


def plan(program: Program, max_paths: int) -> Plan:
    return Plan(program, max_paths, _PATH_COST * max(max_paths, 10**6))


def expectations(
    terms: Sequence[Node], valuation: Valuation, digits: int | None, jobs: int, max_paths: int, used: set[str]
) -> list[Number]:
    effort = valuation.effort
    program = Program([(term,) for term in terms], effort)
    try:
        arrays = plan(program, max_paths)
    except TooMuchWork as refusal:
        with suppress(TooMuchWork):
            return _scalars(_Merging(program, valuation, max_paths), used)
        raise refusal from None
    if arrays.work <= CHEAP:
        return _scalars(Run(program, valuation, effort), used)
    if not _floats_can_do(valuation.numbers, digits):
        try:
            fits = arrays.work * valuation.numbers.cost <= effort.limit - effort.spent
            return _scalars(
                Run(program, valuation, effort) if fits else _Merging(program, valuation, max_paths), used
            )
        except TooMuchWork:
            raise TooMuchWork(
                f"enumerating {arrays.paths:,} paths {'exactly' if digits is None else 'at a higher precision'} "
                f"needs more than the limit of {effort.limit:,} operations"
            ) from None
    with suppress(TooMuchWork):
        return _scalars(
            Run(program, valuation, effort.allowance(max(CHEAP // 3, arrays.work // (20 * _SPEED)))), used
        )
    from verify.engines.vectorised import certified

    used.add("vectorised enumeration")
    return certified.expectations(arrays, len(terms), valuation, jobs)


def certainly(conditions: Sequence[Node], valuation: Valuation, jobs: int, max_paths: int) -> bool:
    try:
        arrays = plan(Program([(condition,) for condition in conditions], valuation.effort), max_paths)
    except TooMuchWork:
        return False
    if arrays.work <= CHEAP:
        return False
    from verify.engines.vectorised import certified

    return certified.certainly(arrays, valuation, jobs)


def _scalars(run: Run, used: set[str]) -> list[Number]:
    means = run.means()
    used.add("enumeration")
    return means


def _floats_can_do(numbers: Balls, digits: int | None) -> bool:
    """Only on the ladder's first rung. A later one is reached because what floats gave was not enough."""
    return digits is not None and type(numbers) is Balls and numbers.bits <= 128 + 4 * digits


class _Merging(Run):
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
