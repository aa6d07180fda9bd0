"""The values of a system's coefficients, round by round."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

from gmpy2 import mpq

from verify.effort import Effort
from verify.engines.moments.system import Row, System
from verify.graph.node import ONE, ZERO
from verify.graph.numbers import Balls, Number, Real

# What a pass leaves: the value of an output at the start of a round.
type Reader = Callable[[int, int], Number]


@dataclass(frozen=True)
class Schedule:
    """In round t the system's cores have the values `ticks[order[t]]`. No `order` means the first tick."""

    system: System
    rounds: int
    # No output is read before this round.
    earliest: int
    constants: list[Real]
    ticks: Sequence[Sequence[Real]]
    order: Sequence[int]
    numbers: Balls
    effort: Effort

    @property
    def is_rational(self) -> bool:
        return all(type(value) is mpq for value in chain(self.constants, *self.ticks))

    def coefficients(self, tick: int) -> list[Real]:
        values = self.constants.copy()
        for position, row in zip(self.system.varying, self.system.mixing, strict=True):
            values[position] = self.evaluate(row, self.constants, self.ticks[tick])
        return values

    def evaluate(self, row: Row, coefficients: Sequence[Real], vector: Sequence[Real]) -> Real:
        terms = [self.numbers.mul(coefficients[w], vector[column]) for column, w in zip(*row, strict=True)]
        return self.numbers.linear(ZERO, [ONE] * len(terms), terms)

    def visits(self) -> Iterator[int | None]:
        """The tick of each round, then None: the outputs are read once more after the last round."""
        for now, tick in enumerate(chain(self.order or repeat(0, self.rounds), [None])):
            if now % 64 == 63:
                self.effort.spend(0)
                self.effort.progress("carrying moments", now / self.rounds)
            yield tick

    def spend(self, units: float) -> None:
        self.effort.spend(
            int(units), f"carrying {len(self.system.steps):,} moments over {self.rounds:,} rounds"
        )
