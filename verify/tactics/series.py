"""Choosing the lemmas about sums, products and extremes that may help, and proving their premises."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from verify.algebra import build
from verify.algebra.build import TRUE, at, both, ge, gt
from verify.algebra.terms import ONE, SERIES, Atom, Poly, subatoms
from verify.kernel import series
from verify.tactics.context import Context, Range
from verify.tactics.facts import Fact, cases, instances_of
from verify.tactics.instances import instances

_SUMS = 10
_PLACES = 4


def series_lemmas(atom: Atom, context: Context, others: Sequence[Atom]) -> Iterator[Fact]:
    """`others` are the atoms that occur beside it."""
    if atom.op not in SERIES or atom.is_vector:
        return
    inner = context.inside(*atom.args[2:], atom, *others)
    term, span = at(atom, inner.index.poly), inner.span
    yield from context.series_sign(atom)
    if atom.op == "sum" and term.atoms == [inner.index]:
        return  # its definition gives its value
    if atom.op == "sum":
        yield from instances_of(series.geometric, span, term)
    places = [*_places(atom, others), inner.high, inner.low]
    if atom.op in ("least", "greatest"):
        (attained,) = instances_of(series.attained, atom.op, span, term)
        yield from instances(attained, lambda _: (), context.session)
        yield from (fact for n in places for fact in instances_of(series.one_term, atom.op, span, term, n))
        return
    known = None if any(part.is_vector for part in subatoms(term)) else inner.context.holds(ge(term))
    has_entries = any(other.is_entry and inner.index in other.free for other in subatoms(term))
    if atom.op == "sum" and not has_entries:
        # A normal form may write 1/(t + a) as -1/(-t - a), so its terms may be negative.
        yield from _valid(context, instances_of(series.integrals, span, term))
    if known is None:
        return
    signs = inner.throughout(known)
    if atom.op == "prod":
        below, *by_side = instances_of(series.product_bounds, span, term)
        yield below.using(signs)
        if found := inner.context.sign(term - 1, ge):
            yield by_side[found[0] < 0].using(signs, inner.throughout(found[1]))
        return
    for place in places[:-2] if has_entries else places:
        yield from (fact.using(signs) for fact in instances_of(series.one_term, "sum", span, term, place))
    if not has_entries:
        yield from _term_bounds(atom, term, inner)


def _valid(context: Context, facts: Iterable[Fact]) -> Iterator[Fact]:
    """Without those whose premise is known to fail."""
    return (
        fact
        for fact in facts
        if not any(map(context.holds, cases(fact.condition)[:-1])) and fact.condition != TRUE
    )


def _places(atom: Atom, others: Sequence[Atom]) -> list[Poly]:
    """The indices at which the families in a series occur outside it."""
    names = {inner.name for inner in subatoms(atom.args[1]) if inner.is_entry}
    found = [arg for other in others if other.is_entry and other.name in names for arg in other.args]
    return [arg for arg in dict.fromkeys(found) if arg.is_whole][:_PLACES]


def _term_bounds(atom: Atom, term: Poly, inner: Range) -> Iterator[Fact]:
    """A sum lies between its length times its least term and its length times its greatest."""
    for end in (at(atom, inner.low), at(atom, inner.high)):
        if found := inner.context.sign(term - end, ge):
            (lemma,) = instances_of(series.bounded_terms, inner.span, term * found[0], end * found[0])
            yield lemma.using(inner.throughout(found[1]))


def between_sums(atoms: Sequence[Atom], context: Context) -> Iterator[Fact]:
    sums = [atom for atom in atoms if atom.op == "sum"][:_SUMS]
    for a, b in combinations(sums, 2):
        if a.args[:2] == b.args[:2] and not a.is_vector:
            index = context.fresh("integer", a, b)
            yield from instances_of(series.other_limits, (index, *a.args[2:]), at(a, index.poly), *b.args[2:])
    for atom in sums:
        yield from _cauchy_schwarz(
            atom, [other for other in sums if other.args[2:] == atom.args[2:]], context
        )


def _cauchy_schwarz(atom: Atom, sums: Sequence[Atom], context: Context) -> Iterator[Fact]:
    inner = context.inside(*atom.args[2:], *sums)
    term = at(atom, inner.index.poly)
    square = build.dot(term, term) if term.is_vector else term**2
    others = [at(other, inner.index.poly) for other in sums if not other.is_vector and other != atom]
    for f, g in combinations([ONE, *others], 2):
        if f * g == square and (signs := inner.context.holds(both(ge(f), ge(g)))):
            yield instances_of(series.weighted_squares, inner.span, term, f, g)[0].using(
                inner.throughout(signs)
            )
    for f, g in combinations([term, *others], 2):
        if not f.is_vector and g == build.inverse(f) and (signs := inner.context.holds(gt(f))):
            yield instances_of(series.harmonic_mean, inner.span, f)[0].using(inner.throughout(signs))
