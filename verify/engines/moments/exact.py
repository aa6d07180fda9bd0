"""The exact pass: whole numbers over one common denominator, so that no round needs a gcd."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from operator import mul
from sys import maxsize

from gmpy2 import lcm, mpq, mpz

from verify.engines.moments.schedule import Reader, Schedule
from verify.engines.moments.system import Row
from verify.graph.node import ONE, bit_size
from verify.graph.numbers import Balls, Real

_Whole = tuple[list[int], list[mpz]]


def growth(schedule: Schedule) -> int:
    """About how many bits a round adds to each moment."""
    return max(map(bit_size, schedule.constants)) + max(map(bit_size, chain(*schedule.ticks)), default=0)


def carrying_cost(schedule: Schedule, bits: int) -> float:
    """If each round adds `bits` bits. A product of two limbs takes about a nanosecond."""
    system, limbs = schedule.system, bits / 64 + 1
    each = 0.15 + schedule.rounds * limbs * (limbs + 2) / 4000
    return (schedule.rounds + 1) * (system.size * each + 2 * len(system.steps))


def reading_cost(schedule: Schedule, bits: int) -> float:
    """An output is kept, reduced by a gcd, and then worked with."""
    length = bits * schedule.rounds
    return length / 50 + (length / 600) ** 1.5


def cost(schedule: Schedule, bits: int) -> float:
    kept = max(schedule.rounds + 1 - schedule.earliest, 0) * len(schedule.system.outputs)
    return carrying_cost(schedule, bits) + kept * reading_cost(schedule, bits)


def carry(schedule: Schedule) -> Reader:
    whole = _Pass(schedule, ONE)
    schedule.spend(cost(schedule, whole.bits))
    denominator, history = mpz(1), {}
    for now, (scale, vector) in enumerate(whole.vectors()):
        denominator *= scale
        if now >= schedule.earliest:
            history[now] = denominator, _apply(whole.outputs, vector)

    def read(output: int, now: int) -> Real:
        denominator, numerators = history[now]
        return schedule.numbers.short(mpq(numerators[output], denominator * whole.output_scales[output]))

    return read


def discounted(schedule: Schedule, output: int, ratio: mpq, rounds: range) -> Real:
    """Σ ratio^t·output over `rounds`, in a pass of its own that keeps no round and takes one gcd."""
    whole = _Pass(schedule, ratio)
    schedule.spend(carrying_cost(schedule, whole.bits) + reading_cost(schedule, whole.bits))
    total, denominator = mpz(0), whole.output_scales[output]
    for now, (scale, vector) in enumerate(islice(whole.vectors(), rounds.stop)):
        total, denominator = total * scale, denominator * scale
        if now in rounds:
            total += _apply([whole.outputs[output]], vector)[0]
    return schedule.numbers.short(mpq(total, denominator))


class _Pass:
    """Each round also multiplies the moments by `ratio`."""

    def __init__(self, schedule: Schedule, ratio: mpq) -> None:
        self.schedule, system = schedule, schedule.system
        constants: list[mpq] = schedule.constants
        schedule.spend(3 * system.size * (1 + len(schedule.ticks)))
        # The coefficients must stay rational however long they are.
        unbounded = replace(schedule, numbers=Balls(schedule.numbers.bits, maxsize))
        # Entry n of the vector is held multiplied by scales[n] and by the common denominator.
        scales = [mpz(1)] * len(system.steps)
        self.inner = []
        for row in chain(*system.levels):
            scales.append(_scale([row], constants, scales))
            self.inner.append(_whole(row, constants, scales, scales[-1]))
        self.output_scales = [_scale([row], constants, scales) for row in system.outputs]
        pairs = zip(system.outputs, self.output_scales, strict=True)
        self.outputs = [_whole(row, constants, scales, scale) for row, scale in pairs]
        self.steps = []
        for tick in range(len(schedule.ticks)):
            coefficients: list[mpq] = [ratio * value for value in unbounded.coefficients(tick)]
            scale = _scale(system.steps, coefficients, scales)
            self.steps.append((scale, [_whole(row, coefficients, scales, scale) for row in system.steps]))
        self.bits = max((scale.bit_length() for scale, _ in self.steps), default=0)

    def vectors(self) -> Iterator[tuple[mpz, list[mpz]]]:
        """For each round, the factor by which the common denominator has grown, and the numerators."""
        starts: list[mpq] = [self.schedule.constants[weight] for weight in self.schedule.system.starts]
        scale = lcm(*[start.denominator for start in starts])
        vector = [(start * scale).numerator for start in starts]
        for tick in self.schedule.visits():
            for row in self.inner:
                vector += _apply([row], vector)
            yield scale, vector
            if tick is not None:
                scale, rows = self.steps[tick]
                vector = _apply(rows, vector)


def _apply(rows: Sequence[_Whole], vector: list[mpz]) -> list[mpz]:
    entry = vector.__getitem__
    return [sum(map(mul, weights, map(entry, columns), strict=True)) for columns, weights in rows]


def _scale(rows: Sequence[Row], coefficients: Sequence[mpq], scales: Sequence[mpz]) -> mpz:
    return lcm(
        *{(coefficients[w] / scales[c]).denominator for row in rows for c, w in zip(*row, strict=True)}
    )


def _whole(row: Row, coefficients: Sequence[mpq], scales: Sequence[mpz], scale: mpz) -> _Whole:
    return row.columns, [(coefficients[w] * scale / scales[c]).numerator for c, w in zip(*row, strict=True)]
