"""Exact linear programming: weights under which polynomials add up to 0."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from gmpy2 import mpq

from verify.effort import Effort

Row = dict[int, mpq]


class Column(NamedTuple):
    """The coefficients of a polynomial that is 0 (`eq`), not negative (`ge`) or positive (`gt`)."""

    op: str
    terms: Mapping[Any, mpq]


def useful(columns: Sequence[Column], effort: Effort) -> list[int]:
    """The columns that are left once those with a term that nothing can cancel are dropped."""
    sides: dict[tuple[Hashable, bool], set[int]] = {}
    for j, (op, terms) in enumerate(columns):
        for monomial, c in terms.items():
            sides.setdefault((monomial, c > 0), set()).add(j)
            if op == "eq":
                sides.setdefault((monomial, c < 0), set()).add(j)
    effort.spend(3 * sum(len(column.terms) for column in columns), "the proof")
    kept, waiting = set(range(len(columns))), {monomial for monomial, _ in sides}
    while waiting:
        monomial = waiting.pop()
        above, below = sides.get((monomial, True), set()), sides.get((monomial, False), set())
        if not above or not below or len(above | below) == 1:
            for j in above | below:
                kept.remove(j)
                for other in columns[j].terms:
                    waiting.add(other)
                    for side in (True, False):
                        sides.get((other, side), set()).discard(j)
    return sorted(kept)


def weights(columns: Sequence[Column], effort: Effort) -> Row | None:
    """Only equations get negative weights, and some positive polynomial gets one. Earlier columns are preferred."""
    kept = useful(columns, effort)
    cost = {j: mpq(1) for j in kept if columns[j].op == "gt"}
    free = {j for j in kept if columns[j].op == "eq"}
    equations: dict[Hashable, Row] = {}
    for j in kept if cost else ():
        for monomial, c in columns[j].terms.items():
            equations.setdefault(monomial, {})[j] = c
    # Each row adds up to 0, and has coefficient 1 at its basic column.
    basis: dict[int, Row] = {}
    rows = sorted(equations.values(), key=len)
    for row in rows:
        if row:
            j = min(row, key=lambda j: (j not in free, len(columns[j].terms), j))
            _pivot(row, j, [*rows, cost], effort)
            basis[j] = row
    # The weights form a cone, so every pivot is degenerate, and Bland's rule is what ends the loop.
    while entering := [j for j, c in cost.items() if c > 0]:
        j = min(entering)
        blocking = [i for i, row in basis.items() if i not in free and row.get(j, 0) > 0]
        if not blocking:
            return {j: mpq(1)} | {i: -row[j] for i, row in basis.items() if j in row}
        basis[j] = basis.pop(min(blocking))
        _pivot(basis[j], j, [*basis.values(), cost], effort)
    return None


def _pivot(row: Row, j: int, others: list[Row], effort: Effort) -> None:
    scale = row[j]
    for k in row:
        row[k] /= scale
    touched = [other for other in others if j in other and other is not row]
    effort.spend(len(others) // 10 + len(row) * (1 + len(touched)) // 2, "the proof")
    for other in touched:
        multiple = other[j]
        for k, c in row.items():
            if value := other.get(k, 0) - multiple * c:
                other[k] = value
            else:
                del other[k]
