"""Numbers as pairs of doubles, for platforms whose long floats are no longer than a double.

A row of an array is a head of 26 bits and a tail of at most 2^-25 of it. docs/moments.md bounds the error.
"""

from collections.abc import Sequence
from operator import sub

import numpy as np
from gmpy2 import mpfr
from numpy.typing import NDArray

from verify.engines.moments.sparse import SparseRows

Pairs = NDArray[np.float64]

# A sum of n products is off by at most n + 4 units of 2^-BITS, times the sum of their sizes.
BITS = 72
# Clears the last 27 of a double's 53 bits.
_HEAD = np.int64(-1 << 27)


def converted(numbers: Sequence[mpfr]) -> Pairs:
    high = list(map(float, numbers))
    return _split(np.array(high), np.array(list(map(float, map(sub, numbers, high, strict=True)))))


def apply(block: SparseRows, entries: Pairs, vector: Pairs) -> Pairs:
    """As `SparseRows.apply`."""
    (head, tail), (own_head, own_tail) = vector.take(block.columns, 0).T, entries.T
    products = own_head * head
    # These are the products on a grid so coarse that each row adds up exactly.
    shift = (4 * block.totals(np.abs(products))).take(block.rows)
    coarse = (products + shift) - shift
    rest = (products - coarse) + (own_head * tail + own_tail * (head + tail))
    return _split(block.totals(coarse), block.totals(rest))


def _split(x: NDArray[np.float64], y: NDArray[np.float64]) -> Pairs:
    """x + y, by Knuth's exact sum."""
    total = x + y
    share = total - x
    error = (x - (total - share)) + (y - share)
    result = np.empty((len(total), 2))
    result[:, 0] = head = (total.view(np.int64) & _HEAD).view(np.float64)
    result[:, 1] = (total - head) + error
    return result
