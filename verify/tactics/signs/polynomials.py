"""Algebra with atoms as free variables. Unlike `Poly`'s own, it does not merge powers of exp into new atoms."""

from collections.abc import Iterable
from functools import reduce
from math import floor, frexp, isfinite
from typing import Any

from flint import ctx, fmpq, fmpq_mpoly_ctx, fmpq_poly
from gmpy2 import mpq

from verify.algebra.terms import ONE, ZERO, Atom, Monomial, Poly
from verify.effort import Effort

_FACTORED_TERMS = 200
_WORKING_BITS, _ROOT_BITS = 53, 10


def times(a: Poly, b: Poly, effort: Effort) -> Poly:
    # The kernel will multiply them again.
    effort.spend(5 + 4 * len(a.terms) * len(b.terms), "the proof")
    terms: dict[Monomial, mpq] = {}
    for left, c in a.terms.items():
        for right, d in b.terms.items():
            powers = dict(left)
            for atom, n in right:
                powers[atom] = powers.get(atom, 0) + n
            monomial = tuple(sorted(powers.items()))
            terms[monomial] = terms.get(monomial, 0) + c * d
    return Poly(terms)


def product(polys: Iterable[Poly], effort: Effort) -> Poly:
    return reduce(lambda a, b: times(a, b, effort), polys, ONE)


def degree(poly: Poly, x: Atom) -> int:
    return max([n for monomial in poly.terms for atom, n in monomial if atom == x], default=0)


def leading(poly: Poly, x: Atom, lowered: int = 0) -> Poly:
    """The terms of the highest degree in x, divided by x^lowered, or else by all of their x."""
    top = (x, degree(poly, x))
    lowered = lowered or top[1]
    return Poly({_lowered(m, x, lowered): c for m, c in poly.terms.items() if top in m})


def derivative(poly: Poly, x: Atom, step: int) -> Poly:
    """With respect to x^step."""
    return Poly({_lowered(m, x, step): c * n / step for m, c in poly.terms.items() for a, n in m if a == x})


def _lowered(monomial: Monomial, x: Atom, by: int) -> Monomial:
    return tuple([(atom, n - by if atom == x else n) for atom, n in monomial if (atom, n) != (x, by)])


def pseudo_division(poly: Poly, divisor: Poly, x: Atom, side: int, effort: Effort) -> tuple[int, Poly, Poly]:
    """k, q and r with a^k poly = q divisor + r, where a is `side` times the divisor's leading coefficient."""
    lead, size = leading(divisor, x) * side, degree(divisor, x)
    k, quotient = 0, ZERO
    while degree(poly, x) >= size:
        top = leading(poly, x, size) * side
        poly = times(lead, poly, effort) - times(top, divisor, effort)
        k, quotient = k + 1, times(lead, quotient, effort) + top
    return k, quotient, poly


def factored(poly: Poly, effort: Effort) -> tuple[mpq, list[tuple[Poly, int]]]:
    """A number and powers of polynomials whose product is `poly`, the shortest first."""
    if len(poly.terms) == 1:
        ((monomial, c),) = poly.terms.items()
        return c, [(atom.poly, n) for atom, n in monomial]
    if len(poly.terms) > _FACTORED_TERMS or all(sum(n for _, n in m) <= 1 for m in poly.terms):
        return mpq(1), [(poly, 1)]
    atoms = sorted(poly.atoms)
    effort.spend(50 + 5 * len(poly.terms) * len(atoms), "the proof")
    terms = {tuple([dict(m).get(atom, 0) for atom in atoms]): _exported(c) for m, c in poly.terms.items()}
    scale, parts = fmpq_mpoly_ctx.get(("x", len(atoms)), "lex").from_dict(terms).factor()
    factors = []
    for part, n in parts:
        monomials = [tuple((a, int(k)) for a, k in zip(atoms, m, strict=True) if k) for m in part.monoms()]
        factors.append((Poly(dict(zip(monomials, map(_rational, part.coeffs()), strict=True))), int(n)))
    return _rational(scale), sorted(factors, key=lambda pair: (len(pair[0].terms), pair[0].key))


def around_roots(poly: Poly, x: Atom, effort: Effort) -> list[mpq]:
    """Short rationals on either side of each real root of a polynomial in x alone."""
    size = degree(poly, x) + 1
    effort.spend(30 * size**2, "the proof")
    coefficients = [_exported(poly.terms.get(((x, n),) if n else (), mpq(0))) for n in range(size)]
    with ctx.workprec(_WORKING_BITS):
        found: list[Any] = fmpq_poly(coefficients).complex_roots()
    roots = [float(root.real) for root, _ in found if root.imag == 0]
    parts = [frexp(root) for root in roots if isfinite(root)]
    return [(floor(m * 2**_ROOT_BITS) + up) * mpq(2) ** (e - _ROOT_BITS) for m, e in parts for up in (0, 1)]


def _exported(value: mpq) -> fmpq:
    return fmpq(int(value.numerator), int(value.denominator))


def _rational(value: fmpq) -> mpq:
    return mpq(int(value.p), int(value.q))
