"""Writing terms back as formulas of the language."""

from fractions import Fraction
from functools import reduce

from verify.algebra.build import root_degree
from verify.algebra.terms import RELATIONS, Atom, Monomial, Poly
from verify.errors import Unsupported
from verify.language import text
from verify.language.tree import Expr, Kind, number
from verify.rationals import as_fraction


def as_text(poly: Poly) -> str:
    return text.formula(as_tree(poly))


def as_tree(poly: Poly) -> Expr:
    terms = []
    for monomial, factor in sorted(poly.ordered, key=lambda term: term[1] < 0):
        term = _term(monomial, as_fraction(abs(factor)))
        terms.append(Expr("neg", (term,)) if factor < 0 else term)
    return Expr("add", tuple(terms)) if terms[1:] else terms[0] if terms else number(0)


def _term(monomial: Monomial, factor: Fraction) -> Expr:
    above = [number(factor.numerator)] * (factor.numerator != 1)
    below = [number(factor.denominator)] * (factor.denominator != 1)
    for atom, n in monomial:
        base = as_tree(atom.args[0]) if atom.op == "inverse" else _atom(atom)
        (below if atom.op == "inverse" else above).append(Expr("pow", (base, number(n))) if n > 1 else base)
    top, bottom = (reduce(lambda a, b: Expr("mul", (a, b)), side or [number(1)]) for side in (above, below))
    return Expr("div", (top, bottom)) if below else top


def _atom(atom: Atom) -> Expr:
    op = atom.op
    if op in RELATIONS:
        return Expr(op, (as_tree(atom.args[0]), number(0)), kind=Kind.TRUTH)
    if atom.height or atom.is_entry or op in ("vector", "unit", "dot"):
        raise Unsupported("the term cannot be written out")
    args = tuple([as_tree(arg) if isinstance(arg, Poly) else _atom(arg) for arg in atom.args])
    if op == "root":
        return Expr("pow", (Expr("abs", args[:1]), number(Fraction(1, root_degree(atom)))))
    if atom.is_variable:
        return Expr("ref", name=atom.name)
    return Expr("pow" if op == "power" else op, args, kind=Kind.TRUTH if op in ("and", "or") else Kind.NUMBER)
