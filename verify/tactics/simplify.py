"""Rewriting that is right under what a context knows: cancelling, clearing denominators, choosing branches."""

from math import lcm
from typing import Any

from verify.algebra import build
from verify.algebra.build import both, either, eq, ge, gt, ne, negation
from verify.algebra.factors import divided
from verify.algebra.terms import (
    ONE,
    RELATIONS,
    SERIES,
    Atom,
    Condition,
    Poly,
    add,
    from_monomial,
    multiply,
)
from verify.tactics.context import Context

_SQUARED_TERMS = 12


class Simplifier:
    """A series that ends after `index + last` has its final terms taken out, if `peel` is (index, last)."""

    def __init__(self, context: Context, peel: tuple[Atom, int] | None = None) -> None:
        self.context = context
        self.peel = peel
        # What the rewriting relied on. A fact may simplify to nothing by its own use, so these are kept.
        self.relied: dict[Condition, None] = {}
        self._known: dict[Atom, Poly] = {}

    def holds(self, condition: Condition) -> bool:
        if self.context.holds(condition):
            self.relied[condition] = None
            return True
        return False

    def sign(self, poly: Poly, test: Any = gt) -> int:
        return 1 if self.holds(test(poly)) else -1 if self.holds(test(-poly)) else 0

    def condition(self, condition: Condition) -> Condition:
        op = condition.op
        if op in RELATIONS:
            return build.compare(op, self._rationalised(self.cleared(self.poly(condition.args[0]))))
        if op == "and":
            return both(*map(self.condition, condition.args))
        if op != "or":
            return condition
        guards = [part for part in condition.args if _is_plain(part)]
        inner = self._under(*map(negation, guards))
        return either(*[part if part in guards else inner.condition(part) for part in condition.args])

    def _under(self, *conditions: Condition) -> "Simplifier":
        return Simplifier(self.context.given(*conditions), self.peel) if conditions else self

    def poly(self, poly: Poly) -> Poly:
        self._charge(poly)
        poly = poly.mapped(self._atom)
        for atom in poly.atoms:
            if atom.op == "root" and max(poly.by_power(atom)) >= (degree := build.root_degree(atom)):
                side = self.sign(atom.args[0], ge)
                inside = atom.args[0] * side if side else build.absolute(atom.args[0])
                powers = poly.by_power(atom).items()
                poly = add(c * inside ** (n // degree) * atom.poly ** (n % degree) for n, c in powers)
        for atom in poly.atoms:
            if atom.op == "inverse":
                poly = self._cancelled(poly, atom)
        return poly

    def _charge(self, poly: Poly) -> None:
        self.context.session.effort.spend(10 + 5 * sum(map(len, poly.terms)), "the proof")

    def _cancelled(self, poly: Poly, atom: Atom) -> Poly:
        self._charge(poly)
        powers, below = poly.by_power(atom), atom.args[0]
        for n in range(max(powers, default=0), 0, -1):
            if n in powers and not {*below.atoms}.isdisjoint(powers[n].atoms):
                quotient, remainder = divided(powers[n], below)
                if (
                    quotient.terms
                    and (not remainder.terms or len(below.terms) == 1)
                    and self.holds(ne(below))
                ):
                    powers[n], powers[n - 1] = remainder, quotient + powers.get(n - 1, 0)
        return add(factor * atom.poly**n for n, factor in powers.items())

    def cleared(self, poly: Poly) -> Poly:
        """A positive multiple without the denominators that are known not to be 0."""
        tried = set()
        while atom := next((a for a in poly.atoms if a.op == "inverse" and a not in tried), None):
            self._charge(poly)
            below, powers = atom.args[0], poly.by_power(atom)
            top, side = max(powers), self.sign(below)
            if not side and not self.holds(ne(below)):
                tried.add(atom)
                continue
            top += top % 2 * (not side)
            poly = add(factor * below ** (top - n) for n, factor in powers.items()) * (side or 1) ** top
        shared = [atom for atom in poly.atoms if all(atom in dict(monomial) for monomial in poly.terms)]
        for atom in shared if len(poly.terms) > 1 else ():
            powers = poly.by_power(atom)
            if (least := min(powers)) and self.holds(gt(atom.poly)):
                poly = add(factor * atom.poly ** (n - least) for n, factor in powers.items())
        return poly

    def _rationalised(self, poly: Poly) -> Poly:
        """A difference of two terms with roots has the sign of the difference of their powers."""
        groups = poly.grouped(lambda atom: atom.op == "root")
        degree = lcm(*[build.root_degree(atom) for monomial in groups for atom, _ in monomial])
        if len(groups) != 2 or len(poly.terms) * degree > 2 * _SQUARED_TERMS:
            return poly
        sides = [self.sign(factor, ge) for factor in groups.values()]
        if sides[0] * sides[1] != -1:
            return poly
        pairs = zip(groups.items(), sides, strict=True)
        return self.cleared(self.poly(add((from_monomial(m) * c * s) ** degree * s for (m, c), s in pairs)))

    def _atom(self, atom: Atom) -> Poly:
        if atom not in self._known:
            self.context.session.effort.spend(50, "the proof")
            self._known[atom] = self._rewritten(atom) if atom.args else atom.poly
        return self._known[atom]

    def _rewritten(self, atom: Atom) -> Poly:
        if atom.op == "if":
            return self._choice(*atom.args)
        if atom.op in SERIES:
            return self._series(atom)
        args = [self.poly(arg) for arg in atom.args]
        match atom.op:
            case "power":
                return self._power(atom, *args)
            case "exp":
                return self._exp(args[0])
            case "log":
                return self._log(args[0])
        value = build.rebuilt(atom, args)
        return value if value == atom.poly else self.poly(value)

    def _choice(self, written: Condition, then: Poly, otherwise: Poly) -> Poly:
        test, gap = self.condition(written), then - otherwise
        if self._is_given(written) or self.holds(test):
            return self.poly(then)
        # Where the arms meet at the seam, as those of a max do, the seam may go to either.
        other = (
            ge(-written.args[0])
            if written.op == "ge" and written in (ge(gap), ge(-gap)) and _is_multiple(gap, written.args[0])
            else negation(written)
        )
        if self._is_given(other) or self._is_given(negation(test)) or self.holds(self.condition(other)):
            return self.poly(otherwise)
        return build.choice(test, self._under(test).poly(then), self._under(negation(test)).poly(otherwise))

    def _is_given(self, condition: Condition) -> bool:
        return self.context.session.attempt(lambda: self.context.is_evident(condition))

    def _power(self, atom: Atom, base: Poly, exponent: Poly) -> Poly:
        if self.holds(gt(base)):
            return self._exp(self.poly(exponent * self._log(base)))
        if self.holds(eq(base)):
            return self._choice(eq(exponent), ONE, base * 0)
        value = build.rebuilt(atom, [base, exponent])
        if exponent.value is None and -1 < exponent.offset < 4 and self.holds(ge(exponent, 1)):
            return base * self._power(atom, base, exponent - 1)
        return value

    def _exp(self, exponent: Poly) -> Poly:
        """exp(c log b) is b^c for a number c."""
        powers = []
        for monomial, factor in exponent.ordered:
            atom = from_monomial(monomial).atom
            short = abs(factor.numerator) + factor.denominator <= 8
            if atom and atom.op == "log" and short and self.holds(gt(atom.args[0])):
                powers.append(self.poly(build.rational_power(atom.args[0], factor)))
                exponent -= atom.poly * factor
        return multiply([*powers, build.exp(exponent)])

    def _log(self, poly: Poly) -> Poly:
        if len(poly.terms) == len(poly.atoms) == 1 and poly.ordered[0][1] == 1:
            ((atom, n),) = poly.ordered[0][0]
            if atom.op in ("inverse", "root") and self.holds(gt(atom.args[0])):
                inner = self._log(atom.args[0]) * n
                return -inner if atom.op == "inverse" else inner / build.root_degree(atom)
            if n > 1 and self.holds(gt(atom.poly)):
                return build.log(atom.poly) * n
        return build.log(poly)

    def _series(self, atom: Atom) -> Poly:
        low, high = self.poly(atom.args[2]), self.poly(atom.args[3])
        index = self.context.fresh("integer", atom)
        body = build.at(atom, index.poly)
        if self.peel and atom.op in ("sum", "prod"):
            past = (high - self.peel[0].poly - self.peel[1]).value
            if past is not None and 0 < past <= 3 and self.holds(ge(high, low)):
                rest, last = build.series(atom.op, index, body, low, high - 1), build.at(atom, high)
                return self.poly(rest + last if atom.op == "sum" else rest * last)
        body = self._under(build.between(low, index.poly, high)).poly(body)
        value = build.series(atom.op, index, body, low, high)
        return self.poly(value) if value.height < atom.height else self._outside(value)

    def _outside(self, value: Poly) -> Poly:
        """Simplify what a series has just given up, such as the number of its terms."""
        return value.mapped(lambda atom: atom.poly if atom.height else self._atom(atom))


def _is_multiple(a: Poly, b: Poly) -> bool:
    return a * b.ordered[-1][1] == b * a.ordered[-1][1]


def _is_plain(condition: Condition) -> bool:
    return condition.op in RELATIONS and all(
        atom.op in ("integer", "real") for atom in condition.args[0].atoms
    )
