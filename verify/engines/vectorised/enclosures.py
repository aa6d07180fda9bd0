"""Arrays of float64 balls. docs/enumeration.md proves the bounds used here.

A radius that is NaN or infinite marks an entry that may be undefined. Every operation passes the mark on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, nan
from typing import Any

import numpy as np
from flint import arb
from gmpy2 import mpq

from verify.graph.floats import Array
from verify.graph.node import ONE, ZERO, Fault, Node, Sign, Value
from verify.graph.numbers import Number
from verify.graph.valuation import Valuation
from verify.rationals import dyadic, to_float
from verify.vocabulary import UNARY

# One float for a whole array, or an array of the same shape.
type Bound = Any

# Twice the relative error of one rounding.
EPS = 2.0**-52
# The relative error allowed to numpy's exp, log, power, sin and so on: 1,024 units in the last place or more.
LIBRARY = 2.0**-42
# More than all that underflow can lose in one operation.
TINY = 2.0**-900
_SMALLEST = 2.0**-1074
_FINEST_GRID = 2.0**-400
# A bound is itself rounded. This factor covers a formula of up to 2^20 steps.
_UP = 1 + 2.0**-30
_LONGEST = 1 << 17


@dataclass(slots=True)
class Enclosure:
    """Each true value is within `rad` of `mid`, and |mid| ≤ `size`. A `grid` other than 0 divides every `mid`."""

    mid: Array
    rad: Bound
    size: Bound
    grid: float = 0.0


class Enclosures:
    """If `fine`, each entry has its own radius. If not, an array has one radius wherever that loses little."""

    lanes = 1

    def __init__(self, valuation: Valuation, fine: bool) -> None:
        self.valuation = valuation
        self.fine = fine
        self.careful: Enclosures = self if fine else Enclosures(valuation, True)
        self._constants: dict[Value, Enclosure] = {}
        self._coefficients: dict[Node, list[tuple[float, float, float]]] = {}

    def constant(self, value: Value) -> Enclosure:
        if value not in self._constants:
            mid, rad, grid = _rounded(self.valuation.known[value] if type(value) is Node else value)
            self._constants[value] = Enclosure(np.full((1, 1), mid), rad, abs(mid), grid)
        return self._constants[value]

    def whole(self, numbers: Array) -> Enclosure:
        return Enclosure(numbers, 0.0, self._measured(numbers), 1.0)

    def arranged(self, x: Enclosure, arrange: Callable[[Array], Array]) -> Enclosure:
        rad, size = (arrange(bound) if _varies(bound) else bound for bound in (x.rad, x.size))
        return Enclosure(arrange(x.mid), rad, size, x.grid)

    def joined(self, xs: Sequence[Enclosure]) -> Enclosure:
        mid = np.concatenate([x.mid for x in xs]) if len(xs) > 1 else xs[0].mid
        grid = min(x.grid for x in xs)
        if any(_varies(x.rad) for x in xs) or (self.fine and any(x.rad for x in xs)):
            rad = np.concatenate([np.broadcast_to(x.rad, x.mid.shape) for x in xs])
            return self._plainest(mid, rad, grid)
        return Enclosure(mid, float(np.max([x.rad for x in xs])), self._measured(mid), grid)

    def weigh(self, chance: Enclosure, x: Enclosure) -> Enclosure:
        return self._mul(chance, x)

    def total(self, x: Enclosure) -> Enclosure:
        count = len(x.mid)
        rad, size = (_halved(bound) if _varies(bound) else count * bound for bound in (x.rad, x.size))
        return self._result(_halved(x.mid), rad + count.bit_length() * EPS * size, size)

    def apply(self, node: Node, args: Sequence[Enclosure]) -> Enclosure:
        x = args[0]
        match node.op:
            case "linear":
                return self._linear(node, args)
            case "mul":
                return self._mul(*args)
            case "pick":
                return self._pick(x, args[1:])
            case "min" | "max":
                return self._extreme(node.op, *args)
            case "lt" | "le" | "eq":
                return self.step(_TESTS[node.op](x.mid, 0.0).astype(float), x, jump=1.0)
            case "pow":
                return self._pow(x, node.data, getattr(node.args[0], "sign", Sign.UNKNOWN))
            case "power":
                return UNARY["exp"].array(self, np, self._mul(args[1], UNARY["log"].array(self, np, x)))
            case "routine":
                return _unknown(args)
        return UNARY[node.op].array(self, np, x)

    def _measured(self, mid: Array) -> Bound:
        return np.abs(mid) if self.fine else float(np.abs(mid).max())

    def _result(self, mid: Array, rad: Bound, size: Bound, grid: float = 0.0) -> Enclosure:
        """`rad` and `size` are formulas for the bounds, worked out in rounded arithmetic."""
        # Where `mid` has overflowed so has `size`, and the product with 0 is NaN.
        size = size * _UP + TINY
        rad = rad * _UP + (TINY + 0.0 * size)
        return Enclosure(mid, _spread(rad, mid), np.abs(mid) if self.fine else _spread(size, mid), grid)

    def _exact(
        self, mid: Array, rad: Bound, size: Bound, grid: float, args: Sequence[Enclosure]
    ) -> Enclosure:
        """A result that was not rounded. It has radius 0 wherever its arguments have."""
        result = self._result(mid, rad, size, grid)
        inexact = sum(x.rad for x in args) != 0
        if _varies(inexact):
            result.rad = _spread(np.where(inexact, result.rad, 0.0), mid)
        elif not inexact:
            result.rad = 0.0
        return result

    def _linear(self, node: Node, args: Sequence[Enclosure]) -> Enclosure:
        if len(args) > _LONGEST:
            return _unknown(args)
        if node not in self._coefficients:
            self._coefficients[node] = [_rounded(c) for c in (node.data[0], *node.data[1])]
        (offset, rad, grid), *coefficients = self._coefficients[node]
        mid: Any = offset or None
        size = abs(offset)
        for (c, error, step), x in zip(coefficients, args, strict=True):
            if mid is not None and c == -1:
                mid = mid - x.mid
            else:
                term = x.mid if c == 1 else c * x.mid
                mid = term if mid is None else mid + term
            size = size + abs(c) * x.size
            rad = rad + (abs(c) + error) * x.rad
            if error:
                rad = rad + error * x.size
            grid = min(grid, step * x.grid)
        if _fits(size, grid):
            return self._exact(mid, rad, size, grid, args)
        return self._result(mid, rad + (len(args) + 1) * EPS * size, size)

    def _mul(self, x: Enclosure, y: Enclosure) -> Enclosure:
        mid, grid = x.mid * y.mid, x.grid * y.grid
        x_size, y_size = (np.abs(z.mid) if self.fine and not _varies(z.size) else z.size for z in (x, y))
        size, rad = x_size * y_size, x_size * y.rad + (y_size + y.rad) * x.rad
        if _fits(size, grid):
            return self._exact(mid, rad, size, grid, (x, y))
        return self._result(mid, rad + EPS * size, size)

    def _extreme(self, op: str, x: Enclosure, y: Enclosure) -> Enclosure:
        mid = (np.minimum if op == "min" else np.maximum)(x.mid, y.mid)
        size = np.abs(mid) if self.fine else _spread(np.maximum(x.size, y.size), mid)
        return Enclosure(mid, _spread(np.maximum(x.rad, y.rad), mid), size, min(x.grid, y.grid))

    def step(self, mid: Array, x: Enclosure, jump: float) -> Enclosure:
        """For a function that is -1, 0 or 1 on each side of 0, and whose values differ by at most `jump`."""
        if not _varies(x.rad) and (x.rad == 0 or np.abs(x.mid).min() > x.rad):
            return Enclosure(mid, 0.0, 1.0, 1.0)
        sure = (np.abs(x.mid) > x.rad) | (x.rad == 0)
        rad = 0.0 if sure.all() else np.where(sure, 0.0, jump + 0.0 * x.rad)
        return Enclosure(mid, rad, 1.0, 1.0)

    def floor(self, x: Enclosure) -> Enclosure:
        mid = np.floor(x.mid)
        low, high = _ends(x)
        sure = (np.floor(low) == np.floor(high)) & np.isfinite(low) | (x.rad == 0)
        rad = 0.0 if sure.all() else np.where(sure, 0.0, (x.rad + 1) * _UP)
        return Enclosure(mid, rad, self._measured(mid), 1.0)

    def _pick(self, index: Enclosure, options: Sequence[Enclosure]) -> Enclosure:
        # The true index is a whole number, so a ball narrower than 1 shows which.
        sure = bool(np.all(index.rad < 0.25))
        nearest = index.mid
        if not (sure and index.grid >= 1):
            nearest = np.clip(np.rint(np.nan_to_num(nearest)), 0, len(options) - 1)
        masks = [nearest == position for position in range(1, len(options))]

        def chosen(parts: Sequence[Bound]) -> Array:
            result = parts[0]
            for mask, part in zip(masks, parts[1:], strict=True):
                result = np.where(mask, part, result)
            return result

        mid, grid = chosen([x.mid for x in options]), min(x.grid for x in options)
        if sure and not any(_varies(x.rad) or _varies(x.size) for x in options):
            rad, size = sum(x.rad for x in options), max(x.size for x in options)
            if rad == 0 or (rad < inf and not self.fine):
                return Enclosure(mid, max(x.rad for x in options), size, grid)
        rad = chosen([x.rad for x in options])
        if not sure:
            rad, doubtful = rad + 0.0 * index.rad, ~(np.asarray(index.rad) < 0.25)
            for position, x in enumerate(options):
                possible = doubtful & (np.abs(index.mid - position) <= index.rad * _UP)
                rad = np.where(possible, np.maximum(rad, (np.abs(x.mid - mid) + x.rad) * _UP), rad)
        return self._plainest(mid, _spread(rad, mid), grid)

    def _plainest(self, mid: Array, rad: Bound, grid: float = 0.0) -> Enclosure:
        """With one radius for the array, if no entry's is far above the rounding of the largest."""
        size = np.abs(mid)
        if not self.fine:
            largest, widest = float(size.max()), float(np.max(rad))
            if widest <= 2**-36 * largest < inf:
                return Enclosure(mid, widest, largest, grid)
        return Enclosure(mid, rad, size, grid)

    def _pow(self, x: Enclosure, exponent: mpq, known: Sign) -> Enclosure:
        if exponent == 0:
            return Enclosure(np.ones_like(x.mid), 0.0 * x.rad, 1.0, 1.0)
        if abs(exponent) > _LONGEST or abs(exponent) < _FINEST_GRID:
            return _unknown([x])
        if exponent < 0:
            return self._pow(self._reciprocal(x), -exponent, known)
        if exponent.denominator > 1:
            return self._root(x, exponent, known)
        result = x
        for bit in f"{int(exponent):b}"[1:]:
            result = self._mul(result, result)
            if bit == "1":
                result = self._mul(result, x)
        return result

    def _reciprocal(self, x: Enclosure) -> Enclosure:
        mid = 1.0 / x.mid
        return self._bounded(mid, np.abs(mid) * (self.drift(np.abs(x.mid), x.rad) + EPS))

    def _root(self, x: Enclosure, exponent: mpq, known: Sign) -> Enclosure:
        """A positive power that is not whole. It rises with x, which may not be negative."""
        low, high = _ends(x)
        defined = (low >= 0) | bool(known) | ((x.rad == 0) & (x.mid == 0))
        # Rounding the exponent moves a result in the range of floats by under 2^-43 of it, which LIBRARY covers.
        rounded, is_square_root = to_float(exponent), 2 * exponent == 1
        power = np.sqrt if is_square_root else lambda base: np.power(base, rounded)
        # The true value is between those at the ends, and so, nearly, is `mid`.
        least, mid, most = (power(np.maximum(base, 0.0)) for base in (low, x.mid, high))
        rad = np.abs(most - least) + 8 * (EPS if is_square_root else LIBRARY) * most
        return self._bounded(mid, np.where(defined, rad, nan))

    def rounded(self, mid: Array, change: Bound) -> Enclosure:
        """`mid` is numpy's value of a function, which moves by at most `change` over the ball."""
        return self._bounded(mid, change + LIBRARY * np.abs(mid))

    def growing(self, mid: Array, x: Enclosure, excess: float = TINY) -> Enclosure:
        """As `rounded`, where |mid| + `excess` bounds every derivative at the middle of x."""
        return self.rounded(mid, (np.abs(mid) + excess) * np.expm1(x.rad + TINY))

    def wave(self, mid: Array, x: Enclosure) -> Enclosure:
        """As `rounded`, where 1 bounds the function and its slope."""
        return self._result(mid, x.rad + LIBRARY, 1.0 + 0.0 * x.size)

    def drift(self, x: Array, rad: Bound) -> Array:
        """rad/(x − rad), where x − rad is positive. It bounds the change in log x, and the relative change in 1/x."""
        return np.where(x > rad, rad / (x - rad) + _SMALLEST, nan)

    def _bounded(self, mid: Array, rad: Array) -> Enclosure:
        return self._plainest(mid, rad * _UP + (TINY + 0.0 * mid))


_TESTS = {"lt": np.less, "le": np.less_equal, "eq": np.equal}


def _varies(bound: Bound) -> bool:
    return type(bound) is np.ndarray and bound.ndim > 0


def _spread(bound: Bound, mid: Array) -> Bound:
    if not _varies(bound):
        return float(bound)
    return bound if bound.shape == mid.shape else np.broadcast_to(bound, mid.shape)


def _fits(size: Bound, grid: float) -> bool:
    """Whether every multiple of `grid` up to `size` is a float, with room for the rounding of `size`."""
    return _FINEST_GRID <= grid <= 1 and bool(np.max(size) <= 2.0**52 * grid)


def _ends(x: Enclosure) -> tuple[Array, Array]:
    """Floats below and above each true value."""
    reach = x.rad * _UP + 2 * EPS * np.abs(x.mid)
    return x.mid - reach, x.mid + reach


def _unknown(args: Sequence[Enclosure]) -> Enclosure:
    return Enclosure(np.zeros(np.broadcast_shapes(*{x.mid.shape for x in args})), nan, 0.0)


def _halved(array: Array) -> Array:
    """The sum along the first axis. Each entry passes through at most 2·log2(length) additions."""
    while len(array) > 1:
        half = len(array) // 2
        head = array[:half] + array[half : 2 * half]
        if len(array) % 2:
            head[0] += array[-1]
        array = head
    return array[0]


def _rounded(number: Number) -> tuple[float, float, float]:
    """A float, a bound on its distance from `number`, and the grid of the float if the distance is 0."""
    if isinstance(number, Fault):
        return 0.0, nan, 0.0
    rad = ZERO
    if isinstance(number, arb):
        if not number.abs_upper() < 2.0**1000:
            return 0.0, nan, 0.0
        # Parts too small for a float are dropped, since their exponents may be huge.
        number, rad = (dyadic(part) if abs(part) > TINY else ZERO for part in (number.mid(), number.rad()))
        rad += mpq(4 * TINY)
    mid = to_float(number)
    if abs(mid) == inf:
        return 0.0, nan, 0.0
    if rad := rad + abs(mpq(mid) - number):
        return mid, to_float(rad) * _UP + _SMALLEST, 0.0
    return mid, 0.0, to_float(ONE / number.denominator)
