"""Rational functions on FLINT, and their signs on a box."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from flint import fmpq, fmpq_mpoly_ctx

from verify.algebra.terms import Atom, Poly

_CELLS = 300


class Ratio:
    """In lowest terms, with a monic denominator."""

    __slots__ = ("above", "below")

    def __init__(self, above: Any, below: Any = None) -> None:
        if below is None:
            below = above.context().constant(1)
        elif not below.is_one():
            common = above.gcd(below)
            common *= below.leading_coefficient() / common.leading_coefficient()
            above, below = above / common, below / common
        self.above, self.below = above, below

    def _like(self, other: Any) -> Ratio:
        return other if isinstance(other, Ratio) else Ratio(self.above.context().constant(other))

    def __add__(self, other: Any) -> Ratio:
        other = self._like(other)
        if self.below == other.below:
            return Ratio(self.above + other.above, self.below)
        return Ratio(self.above * other.below + other.above * self.below, self.below * other.below)

    def __mul__(self, other: Any) -> Ratio:
        other = self._like(other)
        return Ratio(self.above * other.above, self.below * other.below)

    def __truediv__(self, other: Any) -> Ratio:
        other = self._like(other)
        return Ratio(self.above * other.below, self.below * other.above)

    def __neg__(self) -> Ratio:
        return self * -1

    def __sub__(self, other: Any) -> Ratio:
        return self + -other

    def __pow__(self, n: int) -> Ratio:
        return Ratio(self.above**n, self.below**n) if n >= 0 else Ratio(self.below**-n, self.above**-n)

    def __bool__(self) -> bool:
        return not self.above.is_zero()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ratio) and (self.above, self.below) == (other.above, other.below)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"({self.above})/({self.below})"


def generators(count: int) -> tuple[Ratio, list[Ratio]]:
    """1 and the variables."""
    ring = fmpq_mpoly_ctx.get(("u", max(count, 1)), "lex")
    return Ratio(ring.constant(1)), [Ratio(variable) for variable in ring.gens()[:count]]


def image(poly: Poly, one: Ratio, value: Callable[[Atom], Ratio]) -> Ratio:
    """The polynomial at these values of its atoms. Terms with one denominator are added before any is cancelled."""
    values, groups = {atom: value(atom) for atom in poly.atoms}, list[list[Any]]()
    for monomial, factor in poly.terms.items():
        above, below = one.above * fmpq(int(factor.numerator), int(factor.denominator)), one.below
        for atom, n in monomial:
            above, below = above * values[atom].above ** n, below * values[atom].below ** n
        if group := next((group for group in groups if group[1] == below), None):
            group[0] += above
        else:
            groups.append([above, below])
    return sum((Ratio(*group) for group in groups), one * 0)


class Side(NamedTuple):
    """The values of one variable: any, or from 0 up, perhaps only as far as 1. An end is reached or not."""

    starts: bool
    ends: bool
    reaches_start: bool = True
    reaches_end: bool = True


class Box:
    def __init__(self, sides: Sequence[Side], spend: Callable[[int], None]) -> None:
        self.sides, self.spend = sides, spend
        self._signs: dict[str, int] = {}

    def is_nonnegative(self, value: Ratio) -> bool:
        """Wherever it has a value."""
        sign = 1
        for poly in (value.above, value.below) if value else ():
            self.spend(20 * len(poly))
            content, factors = poly.factor()
            sign *= 1 if content > 0 else -1
            for factor in (factor for factor, n in factors if n % 2):
                if (key := str(factor)) not in self._signs:
                    self._signs[key] = self._sign(factor)
                sign *= self._signs[key]
        return sign > 0

    def is_nowhere_zero(self, poly: Any) -> bool:
        """Its Bernstein coefficients have one sign, and on each face that is reached some are not 0."""
        if self._is_unbounded(poly) or len({c > 0 for c in self._on_orthant(poly).coeffs()}) != 1:
            return False
        faces = [poly]
        for n in _variables(poly):
            side = self.sides[n]
            ends = [0] * side.reaches_start + [1] * (side.ends and side.reaches_end)
            faces = [face.subs({n: end}) for face in faces for end in ends] or faces
            self.spend(len(faces))
        return not any(face.is_zero() for face in faces)

    def _is_unbounded(self, poly: Any) -> bool:
        return not all(self.sides[n].starts for n in _variables(poly))

    def _on_orthant(self, poly: Any) -> Any:
        for n in _variables(poly):
            poly = _shifted(_reversed(poly, n), n) if self.sides[n].ends else poly
        return poly

    def _sign(self, poly: Any) -> int:
        """1 or -1 if it keeps that sign throughout, and 0 if that is not shown. Cells are halved in turn."""
        if self._is_unbounded(poly):
            return 0
        cells, signs = [(self._on_orthant(poly), 0)], set[bool]()
        for _ in range(_CELLS):
            cell, depth = cells.pop(0)
            self.spend(30 * len(cell))
            own = {c > 0 for c in cell.coeffs()}
            if len(own) > 1:
                curved = [n for n in _variables(cell) if cell.degrees()[n] > 1]
                if not curved:
                    return 0
                n = curved[depth % len(curved)]
                cells += [(_shifted(half, n), depth + 1) for half in (cell, _reversed(cell, n))]
            elif len(signs := signs | own) > 1:
                return 0
            if not cells:
                return 1 if True in signs else -1
        return 0


def _variables(poly: Any) -> list[int]:
    return [n for n, degree in enumerate(poly.degrees()) if degree > 0]


def _reversed(poly: Any, n: int) -> Any:
    """At the reciprocal of one variable, with the denominator cleared."""
    top = poly.degrees()[n]
    return poly.context().from_dict({(*e[:n], top - e[n], *e[n + 1 :]): c for e, c in poly.terms()})


def _shifted(poly: Any, n: int) -> Any:
    """At one more than a variable."""
    return poly.compose(*[x + 1 if k == n else x for k, x in enumerate(poly.context().gens())])
