"""A system's rows as arrays."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from verify.engines.moments.system import Row

# From this many entries on, scipy repays its import.
_LARGE = 3000


class SparseRows:
    """Rows that read only what comes before them. `weights` picks their entries out of the coefficients."""

    def __init__(self, rows: Sequence[Row]) -> None:
        lengths = [len(row.columns) for row in rows]
        self.longest = max(lengths)
        self.columns = np.fromiter(chain.from_iterable(row.columns for row in rows), np.intp)
        self.weights = np.fromiter(chain.from_iterable(row.weights for row in rows), np.intp)
        self.rows = np.repeat(np.arange(len(rows)), lengths)
        self._bounds = np.cumsum([0, *lengths])
        self._starts = self._bounds[:-1]
        self._matrix: Any = None

    def apply(self, entries: NDArray[Any], vector: NDArray[Any]) -> NDArray[Any]:
        """Further axes of `entries` and `vector` broadcast against each other."""
        if len(entries) < _LARGE or vector.ndim > 1 or vector.dtype == object:
            return self.totals(entries * vector[self.columns])
        if self._matrix is None:
            self._matrix = csr_array((entries, self.columns, self._bounds), (len(self._starts), len(vector)))
        self._matrix.data = entries
        return self._matrix @ vector

    def totals(self, terms: NDArray[Any]) -> NDArray[Any]:
        """The sum of each row, given a term for each entry."""
        return np.add.reduceat(terms, self._starts)
