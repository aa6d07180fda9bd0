"""The constants as rational functions on a box, or as themselves.

Coordinate j is a term `%y{j}` with limits in the earlier ones, and `%u{j}` says where between them it lies.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from verify.algebra.build import compare, eq, ge, ne, substitute
from verify.algebra.factors import imported
from verify.algebra.ratios import Box, Ratio, Side, generators, image
from verify.algebra.sorts import Invalid, Number, Value, require
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly
from verify.effort import Effort

# With `ge` the limit is reached, with `gt` it is not, and with an empty string there is none.
Limit = tuple[Annotated[str, lambda op: op in ("ge", "gt", "")], Number]
Coordinates = tuple[tuple[Number, Limit, Limit], ...]
Constant = Annotated[Value, lambda atom: not atom.is_vector and atom.op != "outcome"]
# The constants, in terms of the coordinates.
Table = tuple[tuple[Constant, Number], ...]


def coordinate(position: int) -> Atom:
    return Atom("real", name=f"%y{position}")


def place(position: int) -> Atom:
    return Atom("real", name=f"%u{position}")


class Region:
    """Wherever the conditions hold that `holds` agrees to, the constants are at some point of the box."""

    def __init__(
        self, coordinates: Coordinates, table: Table, holds: Callable[[Condition], bool], effort: Effort
    ) -> None:
        self.holds = holds
        self.one, self.variables = generators(len(coordinates))
        sides = [
            Side(bool(low), bool(high), low == "ge", high == "ge") for _, (low, _), (high, _) in coordinates
        ]
        self.box = Box(sides, effort.spend)
        # Polynomials that are not 0 at that point.
        self._nonzero: set[str] = set()
        self._terms: dict[Atom, Poly] = {}
        self._coordinates: dict[Atom, Ratio] = {}
        for n, (term, (starts, low), (ends, high)) in enumerate(coordinates):
            require(starts or not ends, "a coordinate has an upper limit alone")
            start, end = self._of_coordinates(low), self._of_coordinates(high)
            for op, gap in ((starts, term - self._term(low)), (ends, self._term(high) - term)):
                require(not op or holds(compare(op, gap)), "a coordinate is not within its limits")
            self._coordinates[coordinate(n)] = start + (end - start if ends else self.one) * self.variables[n]
            self._terms[coordinate(n)] = term
        self._constants = {atom: self._of_coordinates(value) for atom, value in table}
        require(
            all(holds(eq(atom.poly, self._term(value))) for atom, value in table), "a constant is misstated"
        )
        self._known: dict[Poly, Ratio] = {}

    def has(self, atom: Atom) -> bool:
        return atom in self._constants

    def of_constants(self, poly: Poly) -> Ratio:
        if poly not in self._known:
            self._known[poly] = self._image(poly, self._constants, lambda below: below)
        return self._known[poly]

    def of_places(self, poly: Poly) -> Ratio:
        return self._image(poly, {place(n): variable for n, variable in enumerate(self.variables)}, None)

    def is_nonnegative(self, value: Ratio) -> bool:
        return self.box.is_nonnegative(value)

    def may_eliminate(self, share: Ratio) -> bool:
        """By this multiple of a pivot. On a box a pole does no harm, since what holds around it holds there."""
        return True

    def is_nonzero(self, poly: Any) -> bool:
        """At the point, for a polynomial of FLINT."""
        if (key := str(poly)) not in self._nonzero:
            factors = [factor for factor, _ in poly.factor()[1] if str(factor) not in self._nonzero]
            if poly.is_zero() or not all(map(self._is_nowhere_zero, factors)):
                return False
            self._nonzero.add(key)
        return True

    def _is_nowhere_zero(self, factor: Any) -> bool:
        return self.box.is_nowhere_zero(factor)

    def _term(self, poly: Poly) -> Poly:
        return substitute(poly, self._terms)

    def _of_coordinates(self, poly: Poly) -> Ratio:
        return self._image(poly, self._coordinates, self._term)

    def _image(self, poly: Poly, values: Mapping[Atom, Ratio], term: Callable[[Poly], Poly] | None) -> Ratio:
        def value(atom: Atom) -> Ratio:
            if atom in values:
                return values[atom]
            if atom.op != "inverse":
                raise Invalid("a coefficient reads what is not a constant of the region")
            below = self._image(atom.args[0], values, term)
            if not self.is_nonzero(below.above):
                require(below and term and self.holds(ne(term(atom.args[0]))), "a denominator may be 0")
                self._nonzero.update(str(factor) for factor, _ in below.above.factor()[1])
            return self.one / below

        return image(poly, self.one, value)


class FreeRegion(Region):
    """For constants that no box fits. They are their own coordinates, and `holds` is asked for every sign."""

    def __init__(self, atoms: tuple[Atom, ...], holds: Callable[[Condition], bool], effort: Effort) -> None:
        coordinates = tuple([(atom.poly, ("", ZERO), ("", ZERO)) for atom in atoms])
        super().__init__(
            coordinates, tuple([(a, coordinate(n).poly) for n, a in enumerate(atoms)]), holds, effort
        )
        self.atoms = atoms or (place(0),)

    def is_nonnegative(self, value: Ratio) -> bool:
        rest = ONE * int(bool(value))
        for poly in (value.above, value.below) if value else ():
            content, factors = poly.factor()
            rest *= 1 if content > 0 else -1
            for term in (imported(factor, self.atoms) for factor, n in factors if n % 2):
                rest *= 1 if self.holds(ge(term)) else -1 if self.holds(ge(-term)) else term
        return self.holds(ge(rest))

    def may_eliminate(self, share: Ratio) -> bool:
        return self.is_nonzero(share.below)

    def _is_nowhere_zero(self, factor: Any) -> bool:
        return self.holds(ne(imported(factor, self.atoms)))


def region_of(written: Any, holds: Callable[[Condition], bool], effort: Effort) -> Region:
    """From coordinates and a table, or from the constants alone."""
    if len(written) == 1:
        return FreeRegion(written[0], holds, effort)
    return Region(written[0], written[1], holds, effort)
