"""The pass in floating point, with its rounding errors bounded in the semidefinite order.

A round maps semidefinite matrices of moments to semidefinite ones. So if the error lies between -Δ and Δ before a
round, it lies between the images of -Δ and Δ after it, and the bound grows only as the moments themselves do.
docs/moments.md has the argument. Every error here is in units of the working precision's roundoff.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import gmpy2
import numpy as np
from flint import arb, ctx
from gmpy2 import mpfr
from numpy.typing import NDArray

from verify.engines.moments.schedule import Reader, Schedule
from verify.engines.moments.sparse import Block
from verify.errors import Unsupported
from verify.graph.numbers import Real, ball

_Array = NDArray[Any]
_LONG = np.longdouble
_LIMITS = np.finfo(_LONG)
LONG_BITS = min(int(_LIMITS.nmant) + 1, 64)
_ROUNDOFF = _LONG(2) ** -LONG_BITS
# Added to every magnitude, which covers all underflow.
_FLOOR = np.sqrt(np.sqrt(_LIMITS.tiny))
# Covers the rounding of the bounds themselves.
_SLACK = _LONG(1 + 2.0**-24)


class _Entries(NamedTuple):
    """Coefficients in the working precision, as long floats, and bounds on their sizes and errors."""

    working: _Array
    long: _Array
    sizes: _Array

    def take(self, positions: _Array) -> "_Entries":
        return _Entries(*(part[positions] for part in self))


def carry(schedule: Schedule, bits: int) -> Reader:
    """In hardware floats if `bits` is LONG_BITS, and otherwise in MPFR."""
    with gmpy2.context(precision=bits), ctx.workprec(bits + 32), np.errstate(all="ignore"):
        history = _history(schedule, bits)

    def read(output: int, now: int) -> Real:
        middle, radius = (part[output] for part in history[now])
        if not (np.isfinite(radius) and abs(middle) < np.inf):
            raise Unsupported("the moments are too large to enclose")
        return _as_ball(middle) + arb(0, _as_ball(radius) * arb((1, -bits)))

    return read


def _history(schedule: Schedule, bits: int) -> list[tuple[_Array, _Array]]:
    system, size = schedule.system, len(schedule.system.steps)
    blocks = [*map(Block, system.levels), Block([*system.steps, *system.outputs])]
    # One evaluation is off by at most this many roundoffs, relative to the same evaluation on sizes.
    roundings = 2 * sum(block.longest + 4 for block in blocks)
    constants = _converted(schedule.constants, bits)
    inner = [constants.take(block.weights) for block in blocks[:-1]]

    @lru_cache(maxsize=4)
    def entries(tick: int | None) -> list[_Entries]:
        coefficients = _Entries(*(part.copy() for part in constants))
        if tick is not None and system.varying:
            for part, values in zip(coefficients, _converted(schedule.ticks[tick], bits), strict=True):
                part[system.varying] = values
        return [*inner, coefficients.take(blocks[-1].weights)]

    def through(entries: Sequence[_Array], vector: _Array, floor: Any = None) -> _Array:
        for block, own in zip(blocks, entries, strict=True):
            image = block.apply(own, vector)
            if floor is not None:
                image += floor
            if block is not blocks[-1]:
                vector = np.concatenate((vector, image))
        return image

    affine = np.array(list(system.diagonals))
    row, column = np.array(list(system.diagonals.values())).T
    squares = np.unique(row)

    def widen(bound: _Array, errors: _Array) -> _Array:
        """Add to `bound` a diagonal matrix that dominates `errors`. Return the error of each moment."""
        roots = np.sqrt(errors)
        worst = np.max(errors[affine] / (roots[row] * roots[column]))
        bound[squares] += system.order * worst * _SLACK * errors[squares]
        roots = np.sqrt(np.abs(bound))
        return roots[row] * roots[column] * _SLACK

    moments, _, sizes = constants.take(np.array(system.starts))
    radii, bound = 4 * sizes, np.zeros(size, _LONG)
    radii[affine] = widen(bound, radii)
    history = []
    for tick in schedule.visits():
        working, long, weights = zip(*entries(tick), strict=True)
        errors = through(weights, roundings * (_sizes(moments) + _ROUNDOFF * np.abs(bound) + _FLOOR), _FLOOR)
        radii = (through(weights, radii, _FLOOR) + errors) * _SLACK
        moments = through(working, moments)
        history.append((moments[size:].copy(), radii[size:].copy()))
        moments, radii, bound = moments[:size], radii[:size], through(long, bound)[:size]
        radii[affine] = widen(bound, errors[:size])
    return history


def _converted(values: Sequence[Real], bits: int) -> _Entries:
    balls = list(map(ball, values))
    middles = [value.mid().man_exp() for value in balls]
    long = _long(middles)
    radii = _long(
        [(mantissa, exponent + bits) for mantissa, exponent in (value.rad().man_exp() for value in balls)]
    )
    sizes = (np.abs(long) + radii + _FLOOR) * _SLACK
    if bits == LONG_BITS:
        return _Entries(long, long, sizes)
    working = [
        gmpy2.mul_2exp(mpfr(int(m)), int(e)) if e >= 0 else gmpy2.div_2exp(mpfr(int(m)), -int(e))
        for m, e in middles
    ]
    return _Entries(np.array(working, object), long, sizes)


def _long(numbers: Sequence[tuple[Any, Any]]) -> _Array:
    """Mantissas and exponents as long floats, each off by at most two roundoffs."""
    signs, tops, exponents = [], [], []
    for mantissa, exponent in numbers:
        whole = int(mantissa)
        excess = max(whole.bit_length() - LONG_BITS, 0)
        signs.append(-1 if whole < 0 else 1)
        tops.append(abs(whole) >> excess)
        exponents.append(max(min(int(exponent) + excess, 1 << 20), -1 << 20))
    return np.ldexp(np.array(tops, np.uint64).astype(_LONG), np.array(exponents, np.intc)) * signs


def _sizes(vector: _Array) -> _Array:
    if vector.dtype != object:
        return np.abs(vector)
    exponents = [gmpy2.get_exp(x) if gmpy2.is_regular(x) else -1 << 20 if x == 0 else 1 << 20 for x in vector]
    return np.ldexp(_LONG(1), np.array(exponents, np.intc))


def _as_ball(x: Any) -> arb:
    top, bottom = x.as_integer_ratio()
    return arb((int(top), 1 - bottom.bit_length()))
