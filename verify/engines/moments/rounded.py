"""The pass in floating point, with its rounding errors bounded in the semidefinite order.

A round maps semidefinite matrices of moments to semidefinite ones. So if the error lies between -Δ and Δ before a
round, it lies between the images of -Δ and Δ after it, and the bound grows only as the moments themselves do.
docs/moments.md has the argument. Every error here is in units of the working precision's roundoff.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from operator import sub
from typing import Any, NamedTuple

import gmpy2
import numpy as np
from flint import arb, ctx
from gmpy2 import mpfr, mpq
from numpy.typing import NDArray

from verify.engines.moments import pairs
from verify.engines.moments.schedule import Reader, Schedule
from verify.engines.moments.sparse import SparseRows
from verify.errors import Unsupported
from verify.graph.numbers import UNRESOLVED, Number, Real

_Array = NDArray[Any]
_Apply = Callable[[SparseRows, _Array, _Array], _Array]
_LONG = np.longdouble
# Hardware floats have at least this many bits: as long floats or, where those are shorter, as pairs of doubles.
LONG_BITS = 64
# Covers terms of second order in the roundoff, and the rounding of the bounds themselves.
_SLACK = 1 + 2.0**-24
# An exponent past the range of long floats.
_FAR = 1 << 20
_LARGE = 10_000


class _Numbers(NamedTuple):
    """Numbers in the working precision and in that of the bounds, each off by at most three roundoffs times `sizes`."""

    working: _Array
    coarse: _Array
    sizes: _Array

    def take(self, positions: Any) -> _Numbers:
        return _Numbers(*(part[positions] for part in self))


def carry(schedule: Schedule, bits: int) -> Reader:
    """In hardware floats if `bits` is LONG_BITS, and otherwise in MPFR."""
    form = "mpfr" if bits != LONG_BITS else "long" if np.finfo(_LONG).nmant >= 63 else "pairs"
    bits = pairs.BITS if form == "pairs" else bits
    # The bounds need range more than precision. Doubles are faster, and a later rung has the range.
    kind = np.float64 if form != "mpfr" and schedule.system.size >= _LARGE else _LONG
    # A context of our own, so that the caller's is neither read nor changed.
    with gmpy2.context(precision=bits), ctx.workprec(bits + 32), np.errstate(all="ignore"):
        history = _Pass(schedule, bits, form, kind).history()
        if form == "mpfr" and not np.isfinite(history[-1][1]).all():
            schedule.spend(2 * (schedule.rounds + 1) * schedule.system.size * schedule.numbers.cost)
            # numpy's `max` would lose a NaN among objects, so none may arise.
            traps = gmpy2.context(precision=bits, trap_overflow=True, trap_invalid=True)
            with suppress(gmpy2.OverflowResultError, gmpy2.InvalidOperationError), traps:
                history = _Pass(schedule, bits, form, object).history()

    def read(output: int, now: int) -> Number:
        middle, radius = (part[output] for part in history[now])
        try:
            total = _as_ball(middle[0]) + _as_ball(middle[1]) if form == "pairs" else _as_ball(middle)
            return total + arb(0, _as_ball(radius) * arb((1, -bits)))
        except OverflowError, ValueError:  # infinite, or NaN
            return UNRESOLVED

    return read


class _Pass:
    """The moments are held in `form`. The bounds have the dtype `kind`, where `object` is for MPFR's range."""

    def __init__(self, schedule: Schedule, bits: int, form: str, kind: Any) -> None:
        self.schedule = schedule
        self.system = system = schedule.system
        self.form, self.kind = form, kind
        self.apply: _Apply = pairs.apply if form == "pairs" else SparseRows.apply
        self.sqrt = np.frompyfunc(gmpy2.sqrt, 1, 1) if kind is object else np.sqrt
        self.roundoff = 2.0**-53 if kind is object else max(np.finfo(kind).eps / 2, 2.0**-64)
        # Added to every size, which covers all underflow.
        self.floor = mpfr(2) ** -_FAR if kind is object else np.sqrt(np.sqrt(np.finfo(kind).tiny))
        self.constants = self._converted(schedule.constants, bits)
        self.ticks = self._converted(list(chain(*schedule.ticks)), bits)
        self.levels = [SparseRows(level) for level in system.levels]
        self.last = SparseRows([*system.steps, *system.outputs])
        self.mixing = SparseRows(system.mixing) if system.mixing else None
        self.affine = np.array(list(system.diagonals))
        self.row, self.column = np.array(list(system.diagonals.values())).T
        self.squares = np.unique(self.row)
        # The rows whose errors no diagonal bounds: the quadratic atoms, and the outputs.
        rows = [*system.steps, *system.outputs]
        self.others = np.setdiff1d(np.arange(len(rows)), self.affine)
        self.rest = SparseRows([rows[n] for n in self.others])
        # A round is off by at most this many roundoffs, times the same round on sizes.
        self.roundings = sum(block.longest + 4 for block in (*self.levels, self.last))
        self.roundings += self.mixing.longest + 4 if self.mixing else 0

    def history(self) -> list[tuple[_Array, _Array]]:
        """The outputs and their errors at the start of each round."""
        size, history = len(self.system.steps), []
        inner = [self.constants.take(level.weights) for level in self.levels]
        entries = lru_cache(maxsize=4)(self._entries)
        working, coarse, sized = ([numbers[part] for numbers in inner] for part in range(3))
        moments, _, sizes = self.constants.take(self.system.starts)
        radii, bound = 4 * sizes, np.zeros(size, self.kind)
        radii[self.affine] = self._widen(bound, radii)
        for tick in self.schedule.visits():
            step, rest = entries(tick or 0)
            errors = self.roundings * (self._sizes(moments) + self.roundoff * np.abs(bound) + self.floor)
            errors = (
                self.last.apply(step.sizes, self._lifted(sized, errors, self.floor)) + self.floor
            ) * _SLACK
            errors[self.others] += self.rest.apply(rest, self._lifted(sized, radii, self.floor)) * _SLACK
            moments = self.apply(self.last, step.working, self._lifted(working, moments, apply=self.apply))
            history.append((moments[size:].copy(), errors[size:].copy()))
            moments, radii = moments[:size], errors[:size]
            bound = self.last.apply(step.coarse, self._lifted(coarse, bound))[:size]
            radii[self.affine] = self._widen(bound, radii)
        return history

    def _converted(self, values: Sequence[Real], bits: int) -> _Numbers:
        rounded = [mpfr(value) if type(value) is mpq else _as_mpfr(value.mid()) for value in values]
        convert = partial(np.array, dtype=object) if self.kind is object else _long
        long = convert(rounded)
        sizes = np.abs(long) + self.floor
        if balls := [n for n, value in enumerate(values) if type(value) is not mpq]:
            sizes[balls] += convert([gmpy2.mul_2exp(_as_mpfr(values[n].rad()), bits) for n in balls])
        working = (
            long
            if self.form == "long"
            else pairs.converted(rounded)
            if self.form == "pairs"
            else np.array(rounded, object)
        )
        return _Numbers(working, long.astype(self.kind), (sizes * _SLACK).astype(self.kind))

    def _lifted(
        self, entries: Sequence[_Array], vector: _Array, floor: Any = 0, apply: _Apply = SparseRows.apply
    ) -> _Array:
        for level, own in zip(self.levels, entries, strict=True):
            vector = np.concatenate((vector, apply(level, own, vector) + floor))
        return vector

    def _entries(self, tick: int) -> tuple[_Numbers, _Array]:
        coefficients, count = self.constants, len(self.system.cores)
        if self.mixing:
            cores = self.ticks.take(slice(tick * count, (tick + 1) * count))
            for part, values, apply in zip(
                coefficients, cores, (self.apply, SparseRows.apply, SparseRows.apply), strict=True
            ):
                part[self.system.varying] = apply(self.mixing, part[self.mixing.weights], values)
        return coefficients.take(self.last.weights), coefficients.sizes[self.rest.weights]

    def _sizes(self, moments: _Array) -> _Array:
        if self.form == "pairs":
            return np.abs(moments[:, 0] + moments[:, 1]).astype(self.kind)
        if self.form == "long" or self.kind is object:
            return np.abs(moments).astype(self.kind)
        exponents = [gmpy2.get_exp(x) if gmpy2.is_regular(x) else -_FAR if x == 0 else _FAR for x in moments]
        return np.ldexp(self.kind(1), np.array(exponents, np.intc))

    def _widen(self, bound: _Array, errors: _Array) -> _Array:
        """Add to `bound` a diagonal matrix that dominates `errors`. Return the error of each affine moment."""
        roots = self.sqrt(errors)
        worst = np.max(errors[self.affine] / (roots[self.row] * roots[self.column]))
        diagonal = 2 * worst * _SLACK * errors[self.squares]
        # What is added to the constant 1 never decays, so the other atoms take on more.
        diagonal[1:] *= self.system.atoms
        bound[self.squares] += diagonal
        roots = self.sqrt(np.abs(bound))
        return roots[self.row] * roots[self.column] * _SLACK


def _as_mpfr(x: arb) -> mpfr:
    mantissa, exponent = map(int, x.man_exp())
    if abs(exponent) > _FAR:
        raise Unsupported("a coefficient is too large to enclose")
    return mpfr(mantissa) * mpfr(2) ** exponent


def _long(numbers: Sequence[mpfr]) -> _Array:
    """Each mantissa is the sum of two doubles."""
    parts = list(map(gmpy2.frexp, numbers))
    mantissas = [mantissa for _, mantissa in parts]
    high = list(map(float, mantissas))
    low = list(map(float, map(sub, mantissas, high, strict=True)))
    exponents = np.array([exponent for exponent, _ in parts], np.intc)
    return np.ldexp(np.array(high).astype(_LONG) + np.array(low), exponents)


def _as_ball(x: Any) -> arb:
    if type(x) is mpfr:
        mantissa, exponent = x.as_mantissa_exp()
        return arb((int(mantissa), int(exponent)))
    top, bottom = x.as_integer_ratio()
    return arb((int(top), 1 - bottom.bit_length()))
