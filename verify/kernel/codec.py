"""Terms as JSON. Each is a row of a table, and refers to earlier rows by their numbers."""

import re
from collections.abc import Sequence
from typing import Any

from gmpy2 import mpq

from verify.algebra.sorts import Formula, Name, Number, Quantity, Vector, Whole, fits, require
from verify.algebra.terms import BINDERS, CONDITIONS, SERIES, SORTS, Atom, Poly, Term

_RATIONAL = re.compile(r"-?[0-9]+(/[1-9][0-9]*)?")
_LARGEST_POWER = 10_000
_ARGUMENTS: dict[str, Any] = {
    **dict.fromkeys(SORTS, tuple[Poly, ...]),
    **dict.fromkeys(("inverse", "exp", "log", "floor", "sin", "cos", "unit", "ge", "gt"), tuple[Number]),
    **dict.fromkeys(("eq", "ne"), tuple[Quantity]),
    **dict.fromkeys(("root", "power"), tuple[Number, Number]),
    **dict.fromkeys(("and", "or"), tuple[Formula, ...]),
    **dict.fromkeys(SERIES, tuple[Atom, Number, Whole, Whole]),
    **dict.fromkeys(("all", "any"), tuple[Atom, Formula, Whole, Whole]),
    "outcome": tuple[()],
    "sum": tuple[Atom, Quantity, Whole, Whole],
    "if": tuple[Formula, Number, Number],
    "dot": tuple[Vector, Vector],
}


class Table:
    """A polynomial is `{"poly": [[coefficient, [atom, power], …], …]}`, an atom `{"op", "name", "args"}`."""

    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []
        self._numbers: dict[Term, int] = {}

    def number(self, term: Term) -> int:
        if term not in self._numbers:
            if isinstance(term, Poly):
                row: dict[str, Any] = {
                    "poly": [[str(c), *([self.number(a), n] for a, n in m)] for m, c in term.ordered]
                }
            else:
                row = {"op": term.op, "name": term.name, "args": [self.number(arg) for arg in term.args]}
            self._numbers[term] = len(self.rows)
            self.rows.append({key: value for key, value in row.items() if value or key == "poly"})
        return self._numbers[term]


def earlier(rows: Sequence[Any], number: Any) -> Any:
    require(type(number) is int and 0 <= number < len(rows), "a reference is to nothing earlier")
    return rows[number]


def rational(text: Any) -> mpq:
    require(isinstance(text, str) and _RATIONAL.fullmatch(text), "a number is not a fraction in a string")
    return mpq(text)


def terms(rows: Sequence[dict[str, Any]]) -> list[Term]:
    """Only terms that have a meaning are let in."""
    found: list[Term] = []
    for row in rows:
        if "poly" in row:
            parts = [(tuple((earlier(found, a), n) for a, n in m), rational(c)) for c, *m in row["poly"]]
            found.append(_poly(parts))
        else:
            found.append(
                _atom(row["op"], row.get("name", ""), tuple(earlier(found, n) for n in row.get("args", ())))
            )
    return found


def _poly(parts: list[tuple[Any, mpq]]) -> Poly:
    for monomial, _ in parts:
        require(fits(monomial, tuple[tuple[Atom, int], ...]), "a monomial is malformed")
        atoms = [atom for atom, n in monomial if atom.op not in CONDITIONS and 0 < n <= _LARGEST_POWER]
        require(len(atoms) == len(monomial) and atoms == sorted(set(atoms)), "a monomial is malformed")
    vectors = {sum(n for atom, n in monomial if atom.is_vector) for monomial, _ in parts}
    poly = Poly(dict(parts))
    require(not poly.is_outcome or poly.atom, "an outcome is no number")
    require(vectors in (set(), {0}, {1}) and len(poly.terms) == len(parts), "a polynomial is malformed")
    return poly


def _atom(op: str, name: str, args: tuple[Any, ...]) -> Atom:
    if op in BINDERS:
        # A lemma may bring in a symbol such as `d`, which a binder of that name would capture.
        require(fits(args[0], Atom) and args[0].name.startswith(("#", "%")), "a binder has no variable")
    if op == "expect":
        variable, body, *given = args
        require(fits(variable, Atom) and variable.op == "outcome" and not name, "a binder has no variable")
        require(fits(body, Quantity) and fits(tuple(given[1:]), tuple[Number, ...]), "`expect` is malformed")
        require(not given or (given[0].is_outcome and given[1:]), "`expect` is given no outcome and time")
        require(all(variable not in part.free for part in given), "a limit reads its own variable")
        return Atom(op, args)
    is_unlimited = op in ("all", "any") and len(args) == 2
    require(
        fits(args, tuple[Atom, Formula] if is_unlimited else _ARGUMENTS[op]),
        f"`{op}` has the wrong arguments",
    )
    require(fits(name, Name) if op in SORTS else name == "", "a name is malformed")
    if op in (*SERIES, "all", "any"):
        variable, limits = args[0], args[2:]
        require(
            variable.is_variable and (is_unlimited or variable.op == "integer"), "a binder has no variable"
        )
        require(all(variable not in limit.free for limit in limits), "a limit reads its own variable")
    if op == "root":
        require(args[1].is_whole and 2 <= (args[1].value or 0) <= _LARGEST_POWER, "a root has no degree")
    require(op != "dot" or all(arg.atom for arg in args), "an inner product is not of two atoms")
    return Atom(op, args, name)
