"""The exact pass: whole numbers over one common denominator, so that no round needs a gcd."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from operator import mul
from sys import maxsize

from gmpy2 import lcm, mpq, mpz

from verify.engines.moments.schedule import Reader, Schedule
from verify.engines.moments.system import Row
from verify.graph.node import bit_size
from verify.graph.numbers import Balls, Real

_Whole = tuple[list[int], list[mpz]]


def growth(schedule: Schedule) -> int:
    """About how many bits a round adds to each moment."""
    return max(map(bit_size, schedule.constants)) + max(map(bit_size, chain(*schedule.ticks)), default=0)


def cost(schedule: Schedule, bits: int) -> float:
    """If each round adds `bits` bits. A product of two limbs takes about a nanosecond."""
    system, limbs = schedule.system, bits / 64 + 1
    each = 0.15 + schedule.rounds * limbs * (limbs + 2) / 4000
    carrying = (schedule.rounds + 1) * (system.size * each + 2 * len(system.steps))
    # Each output is kept, reduced by a gcd, and then worked with.
    length, kept = bits * schedule.rounds, max(schedule.rounds + 1 - schedule.earliest, 0)
    return carrying + kept * len(system.outputs) * (length / 50 + (length / 600) ** 1.5)


def carry(schedule: Schedule) -> Reader:
    system = schedule.system
    constants: list[mpq] = schedule.constants
    schedule.spend(3 * system.size * (1 + len(schedule.ticks)))
    # The coefficients must stay rational however long they are.
    unbounded = replace(schedule, numbers=Balls(schedule.numbers.bits, maxsize))
    # Entry n of the vector is held multiplied by scales[n] and by the common denominator.
    scales = [mpz(1)] * len(system.steps)
    inner = []
    for row in chain(*system.levels):
        scales.append(_scale([row], constants, scales))
        inner.append(_whole(row, constants, scales, scales[-1]))
    output_scales = [_scale([row], constants, scales) for row in system.outputs]
    outputs = [
        _whole(row, constants, scales, s) for row, s in zip(system.outputs, output_scales, strict=True)
    ]
    steps = []
    for coefficients in map(unbounded.coefficients, range(len(schedule.ticks))):
        scale = _scale(system.steps, coefficients, scales)
        steps.append((scale, [_whole(row, coefficients, scales, scale) for row in system.steps]))
    schedule.spend(cost(schedule, max((scale.bit_length() for scale, _ in steps), default=0)))

    denominator = lcm(*[constants[weight].denominator for weight in system.starts])
    vector = [(constants[weight] * denominator).numerator for weight in system.starts]
    history = {}
    for now, tick in enumerate(schedule.visits()):
        entry = vector.__getitem__
        for columns, weights in inner:
            vector.append(sum(map(mul, weights, map(entry, columns))))
        if now >= schedule.earliest:
            history[now] = denominator, [sum(map(mul, ws, map(entry, columns))) for columns, ws in outputs]
        if tick is not None:
            scale, rows = steps[tick]
            vector = [sum(map(mul, weights, map(entry, columns))) for columns, weights in rows]
            denominator *= scale

    def read(output: int, now: int) -> Real:
        denominator, numerators = history[now]
        return schedule.numbers.short(mpq(numerators[output], denominator * output_scales[output]))

    return read


def _scale(rows: Sequence[Row], coefficients: Sequence[mpq], scales: Sequence[mpz]) -> mpz:
    return lcm(
        *{(coefficients[w] / scales[c]).denominator for row in rows for c, w in zip(*row, strict=True)}
    )


def _whole(row: Row, coefficients: Sequence[mpq], scales: Sequence[mpz], scale: mpz) -> _Whole:
    return row.columns, [(coefficients[w] * scale / scales[c]).numerator for c, w in zip(*row, strict=True)]
