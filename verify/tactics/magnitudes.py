"""Orders of magnitude: a relaxation of a polynomial query to linear arithmetic over base-2 logarithms.

A sum of n terms that are not negative is at most n times its greatest. So where P >= N, for two such sums, each term
of N is at most n times some term of P. A comparison that reads an atom of unknown sign is dropped.
"""

from collections.abc import Sequence

from gmpy2 import mpq

from verify.algebra.build import ge
from verify.algebra.terms import Atom, Condition, Monomial, Poly
from verify.tactics.context import Context
from verify.tactics.problem import Fact
from verify.tactics.session import Query, joined, numeral

_RLIMIT = 500_000


def conflict_in_magnitude(context: Context, facts: Sequence[Fact]) -> bool:
    encoder = _Encoder(context)
    assertions = tuple([(encoder.condition(fact.condition), fact.sources) for fact in facts])
    names = [f"(declare-const l{n} Real)(declare-const p{n} Bool)" for n in encoder.numbers.values()]
    return context.session.ask(Query("".join(names), assertions, "linearise", _RLIMIT)).status == "unsat"


class _Encoder:
    """Atom number n is positive if `p{n}` holds, and its logarithm is then `l{n}`. Otherwise it is 0."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.numbers: dict[Atom, int] = {}

    def condition(self, condition: Condition) -> str:
        op = condition.op
        if op in ("and", "or"):
            return joined(op, [self.condition(part) for part in condition.args], str(op == "and").lower())
        if op in ("all", "any") or not all(self.context.holds(ge(a.poly)) for a in condition.args[0].atoms):
            return "true"
        poly = condition.args[0]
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
        return joined("+", [numeral(mpq(bits)), *[f"(* {n}.0 l{self.numbers[a]})" for a, n in monomial]], "")


def _bits(value: mpq) -> int:
    """The least whole n with value <= 2^n."""
    n = value.numerator.bit_length() - value.denominator.bit_length()
    return n + (value > mpq(2) ** n)
