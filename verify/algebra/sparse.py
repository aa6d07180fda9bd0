"""Sparse vectors and polynomials, as dicts with no zero entry. A coefficient is any exact number with + and *."""

from collections.abc import Callable, Iterable
from typing import Any

from gmpy2 import mpq

Sparse = dict[Any, Any]


def combine(parts: Iterable[tuple[Any, Sparse]]) -> Sparse:
    total: Sparse = {}
    for weight, part in parts:
        for key, coefficient in part.items():
            total[key] = total[key] + weight * coefficient if key in total else weight * coefficient
    return {key: coefficient for key, coefficient in total.items() if coefficient}


def difference(left: Sparse, right: Sparse) -> Sparse:
    return combine([(mpq(1), left), (mpq(-1), right)])


def product(p: Sparse, q: Sparse, order: Callable[[Any], Any] | None = None) -> Sparse:
    """A monomial is a tuple of variables, each as often as its exponent, sorted by `order`."""
    return combine((a, {tuple(sorted(m + n, key=order)): b for n, b in q.items()}) for m, a in p.items())
