"""Conditions as queries for z3. Each atom is a variable, and what cannot be said counts as true."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from gmpy2 import mpq

from verify.algebra.build import ge
from verify.algebra.terms import Atom, Condition, Monomial, Poly, comparisons

# z3's own choice of tactic switches by the clock, so each query names one.
Strategy = Literal["nlsat", "linearise", "integers", "magnitudes"]
STRATEGIES = {"nlsat": "qfnra-nlsat", "linearise": "smt", "integers": "smt", "magnitudes": "smt"}
_RELATIONS = {"ge": ">=", "gt": ">", "eq": "=", "ne": "distinct"}
# Past this degree z3's units get slower, and two methods of the `smt` tactic may never look at the limit.
LOW_DEGREE = 5


class Query(NamedTuple):
    text: str
    # Atom n is the variable `x{n}`.
    atoms: list[Atom]
    degree: int


def query(conditions: Sequence[Condition], strategy: Strategy, named: bool = False) -> Query:
    """If `named`, condition n is the assertion `c{n}`, so that z3 can say which it needed."""
    numbers: dict[Atom, int] = {}
    if strategy == "magnitudes":
        degree, write = 1, _Magnitudes(conditions, numbers).comparison
    else:
        polys = [part.args[0] for condition in conditions for part in comparisons(condition)]
        degree = max([sum(n for _, n in monomial) for poly in polys for monomial in poly.terms], default=1)

        def write(op: str, poly: Poly) -> str:
            return f"({_RELATIONS[op]} {_poly(poly, numbers)} 0.0)"

    formulas = [_condition(condition, write) for condition in conditions]
    lines = [f"(set-option :tactic.default_tactic {STRATEGIES[strategy]})"]
    lines += [
        f"(set-option :smt.arith.nl.{m} {str(degree <= LOW_DEGREE).lower()})" for m in ("nra", "grobner")
    ]
    for atom, n in numbers.items():
        if strategy == "integers" and atom.is_whole:
            lines.append(f"(declare-const x{n}i Int)(define-fun x{n} () Real (to_real x{n}i))")
        else:
            lines.append(
                f"(declare-const x{n} Real)" + f"(declare-const p{n} Bool)" * (strategy == "magnitudes")
            )
    lines += [f"(assert (! {f} :named c{n}))" if named else f"(assert {f})" for n, f in enumerate(formulas)]
    return Query("\n".join(lines), list(numbers), degree)


def numeral(value: mpq) -> str:
    size = abs(value)
    text = f"{size}.0" if size.denominator == 1 else f"(/ {size.numerator}.0 {size.denominator}.0)"
    return f"(- {text})" if value < 0 else text


def joined(op: str, parts: Sequence[str], empty: str) -> str:
    return f"({op} {' '.join(parts)})" if len(parts) > 1 else parts[0] if parts else empty


def _condition(condition: Condition, write: Callable[[str, Poly], str]) -> str:
    op = condition.op
    if op in ("and", "or"):
        return joined(op, [_condition(part, write) for part in condition.args], str(op == "and").lower())
    return write(op, condition.args[0]) if op in _RELATIONS and not condition.args[0].is_vector else "true"


def _poly(poly: Poly, numbers: dict[Atom, int]) -> str:
    terms = []
    for monomial, factor in poly.ordered:
        factors = [f"x{numbers.setdefault(atom, len(numbers))}" for atom, n in monomial for _ in range(n)]
        terms.append(joined("*", [numeral(factor)] * (factor != 1) + factors, "1.0"))
    return joined("+", terms, "0.0")


class _Magnitudes:
    """A relaxation to linear arithmetic. Atom n is positive if `p{n}`, with base-2 logarithm `x{n}`; else it is 0.

    A sum of n terms that are not negative is at most n times its greatest. So where P ≥ N, for two such sums, each term
    of N is at most n times some term of P. It reads only atoms that one of the conditions says are not negative.
    """

    def __init__(self, conditions: Sequence[Condition], numbers: dict[Atom, int]) -> None:
        self.conditions, self.numbers = set(conditions), numbers

    def comparison(self, op: str, poly: Poly) -> str:
        if not all(ge(atom.poly) in self.conditions for atom in poly.atoms):
            return "true"
        for atom in poly.atoms:
            self.numbers.setdefault(atom, len(self.numbers))
        if op in ("ge", "gt"):
            return self._dominates(poly, strict=op == "gt")
        sides = [self._dominates(side, strict=op == "ne") for side in (poly, -poly)]
        return joined("and" if op == "eq" else "or", sides, "")

    def _dominates(self, poly: Poly, strict: bool) -> str:
        above = [(m, c) for m, c in poly.ordered if c > 0]
        parts = [joined("or", [self._positive(m) for m, _ in above], "false")] * strict
        for low, factor in ((m, -c) for m, c in poly.ordered if c < 0):
            options = [
                f"(and {self._positive(high)} (<= {self._size(low, 0)} "
                f"{self._size(high, _bits(len(above) * c / factor))}))"
                for high, c in above
            ]
            parts.append(f"(=> {self._positive(low)} {joined('or', options, 'false')})")
        return joined("and", parts, "true")

    def _positive(self, monomial: Monomial) -> str:
        return joined("and", [f"p{self.numbers[atom]}" for atom, _ in monomial], "true")

    def _size(self, monomial: Monomial, bits: int) -> str:
        return joined("+", [numeral(mpq(bits)), *[f"(* {n}.0 x{self.numbers[a]})" for a, n in monomial]], "")


def _bits(value: mpq) -> int:
    """The least whole n with value <= 2^n."""
    n = value.numerator.bit_length() - value.denominator.bit_length()
    return n + (value > mpq(2) ** n)
