"""Factoring and dividing polynomials, by FLINT."""

from collections.abc import Sequence
from typing import Any

from flint import fmpq, fmpq_mpoly_ctx
from gmpy2 import mpq

from verify.algebra.terms import Atom, Poly, add, multiply

_TERMS = 400


def factored(poly: Poly) -> tuple[mpq, list[tuple[Poly, int]]]:
    """A number and powers of polynomials whose product is `poly`. Each factor's last coefficient is 1."""
    if len(poly.terms) <= 1:
        return next(((c, [(atom.poly, n) for atom, n in m]) for m, c in poly.terms.items()), (mpq(0), []))
    scale, factors = mpq(1), [(poly, 1)]
    if len(poly.terms) <= _TERMS:
        content, found = _exported(poly, poly.atoms).factor()
        scale = _rational(content)
        factors = [(imported(factor, poly.atoms), int(n)) for factor, n in found]
    monic = []
    for factor, n in factors:
        lead = factor.ordered[-1][1]
        scale *= lead**n
        monic.append((factor / lead, n))
    return scale, sorted(monic, key=lambda pair: pair[0].key)


def divided(poly: Poly, divisor: Poly) -> tuple[Poly, Poly]:
    """The quotient and the remainder."""
    atoms = sorted({*poly.atoms, *divisor.atoms}, key=lambda atom: atom.key)
    quotient, remainder = divmod(_exported(poly, atoms), _exported(divisor, atoms))
    return imported(quotient, atoms), imported(remainder, atoms)


def _rational(value: Any) -> mpq:
    return mpq(int(value.p), int(value.q))


def _exported(poly: Poly, atoms: Sequence[Atom]) -> Any:
    ring = fmpq_mpoly_ctx.get(("x", len(atoms)), "lex")
    terms = {}
    for monomial, factor in poly.terms.items():
        powers = dict(monomial)
        terms[tuple([powers.get(atom, 0) for atom in atoms])] = fmpq(
            int(factor.numerator), int(factor.denominator)
        )
    return ring.from_dict(terms)


def imported(poly: Any, atoms: Sequence[Atom]) -> Poly:
    return add(
        multiply([atom.poly ** int(n) for atom, n in zip(atoms, powers, strict=True) if n])
        * _rational(factor)
        for powers, factor in poly.terms()
    )
