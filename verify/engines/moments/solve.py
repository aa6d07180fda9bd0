"""Choosing the pass that gives a run's outputs in one valuation."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

from gmpy2 import mpq

from verify.engines.moments import balls, exact
from verify.engines.moments.clock import Clock
from verify.engines.moments.run import Recurrence
from verify.engines.moments.schedule import Reader, Schedule
from verify.engines.moments.system import System
from verify.graph.algebraic import Algebraic
from verify.graph.node import ZERO, Fault, Value, bit_size
from verify.graph.numbers import Number, first_fault
from verify.graph.valuation import Valuation
lazy from verify.engines.moments import rounded

# Hardware floats are tried first where no more digits than this are wanted.
_HARDWARE_DIGITS = 10
# Balls survive this many rounds in a chain.
_SHORT = 16
# Work that is too little to be worth a thought.
_SLIGHT = 20_000


class Solution:
    """The outputs at the start of rounds 0 to `rounds`. Later ones are `fault`: that round may be undefined."""

    def __init__(self, run: Recurrence, system: System, digits: int | None, valuation: Valuation) -> None:
        clock = run.clock
        valuation.effort.spend(len(system.coefficients))
        constants = valuation.values(system.coefficients)
        checks = [check for check in run.step_checks if not clock.varies(check)]
        self.fault = first_fault([*constants, *valuation.values([*run.start_checks, *checks])])
        self.rounds = -1 if self.fault else run.horizon
        for check in run.step_checks:
            if clock.varies(check) and self.rounds > 0:
                self._stop_at_fault(clock.columns([check], range(self.rounds), valuation)[0])
        ticks, order = self._ticks(clock, system.cores, valuation)
        self._digits = digits
        self._schedule = Schedule(
            system, self.rounds, run.earliest, constants, ticks, order, valuation.numbers, valuation.effort
        )

    def values(self, output: int, rounds: range) -> Sequence[Number]:
        if rounds[-1] > self.rounds:
            assert self.fault
            return [self.fault] * len(rounds)
        schedule = self._schedule
        schedule.spend(len(rounds) * (2 + len(schedule.system.steps) // 10) * schedule.numbers.cost)
        return [self._read(output, now) for now in rounds]

    def discounted(self, output: int, ratio: mpq, rounds: range) -> Number | None:
        """Σ ratio^t·output over `rounds` exactly, if that is cheaper than reading each round."""
        schedule = self._schedule
        if rounds[-1] > self.rounds or not schedule.is_rational:
            return None
        bits = exact.growth(schedule) + bit_size(ratio)
        if self.rounds * bits > schedule.numbers.exact_bits:
            return None
        if exact.carrying_cost(schedule, bits) > len(rounds) * exact.reading_cost(schedule, bits):
            return None
        return exact.discounted(schedule, output, ratio, rounds)

    @cached_property
    def _read(self) -> Reader:
        return carry(self._schedule, self._digits)

    def _ticks(
        self, clock: Clock, cores: list[Value], valuation: Valuation
    ) -> tuple[list[Sequence[Any]], list[int]]:
        """The distinct values of the cores, and which of them each round has. A periodic schedule has few."""
        positions: dict[Hashable, int] = {}
        ticks: list[Sequence[Any]] = []
        order = []
        columns = clock.columns(cores, range(self.rounds), valuation) if self.rounds > 0 else []
        for column in columns:
            self._stop_at_fault(column[: self.rounds])
        for tick in zip(*[column[: self.rounds] for column in columns], strict=True):
            order.append(positions.setdefault(tuple(map(valuation.numbers.key, tick)), len(ticks)))
            if order[-1] == len(ticks):
                ticks.append(tick)
        return ticks or [[ZERO] * len(cores)], order

    def _stop_at_fault(self, column: Sequence[Any]) -> None:
        for now, value in enumerate(column):
            if isinstance(value, Fault):
                self.rounds, self.fault = now, value
                return


def carry(schedule: Schedule, digits: int | None) -> Reader:
    system, numbers, rounds, effort = schedule.system, schedule.numbers, schedule.rounds, schedule.effort
    if schedule.is_rational:
        bits = exact.growth(schedule)
        cost = exact.cost(schedule, bits // 2) + 3 * system.size * (len(schedule.ticks) - 1)
        affordable = digits is None or 4 * cost < effort.limit - effort.spent
        if cost < _SLIGHT // 10 or (rounds * bits <= numbers.exact_bits and affordable):
            return exact.carry(schedule)
    short = _SHORT * 4 if isinstance(numbers, Algebraic) else _SHORT
    if rounds <= short and rounds * system.size <= _SLIGHT:
        return balls.stepwise(schedule)
    hardware = digits is not None and digits <= _HARDWARE_DIGITS and numbers.bits <= 128
    each = 0.01 if hardware else 0.6 * numbers.cost
    rounding = (rounds + 1) * (system.size * each + 60 + 30 * len(system.levels))
    rounding += 5 * (len(schedule.constants) + len(schedule.ticks) * len(system.cores)) * numbers.cost
    # Importing numpy is work too.
    if len(schedule.ticks) == 1 and balls.powers_cost(schedule) <= rounding + 10 * _SLIGHT:
        return balls.powers(schedule)
    schedule.spend(rounding)
    return rounded.carry(schedule, rounded.LONG_BITS if hardware else numbers.bits)
