"""Lemmas about sums, products and extremes with symbolic limits. A context proves their side conditions."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import at, between, both, either, eq, ge, gt, implies, substitute
from verify.algebra.terms import ONE, SERIES, Atom, Condition, Poly, add, multiply, subatoms
from verify.tactics.context import Context
from verify.tactics.instances import witness
from verify.tactics.lemmas import power_sum

_DEGREE = 12


def series_lemmas(atom: Atom, context: Context, others: Sequence[Atom]) -> Iterator[Condition]:
    """`others` are the atoms that occur beside it."""
    if atom.op not in SERIES or atom.is_vector:
        return
    low, high = atom.args[2:]
    index, inner = context.inside(low, high, atom)
    term, inhabited = at(atom, index.poly), ge(high, low)
    yield from context.series_sign(atom)
    if atom.op == "sum" and term.atoms == [index]:
        return  # `lemmas.definition` gives its value
    if atom.op == "sum" and (closed := closed_form(atom, index, term)) is not None:
        yield implies(inhabited, closed)
    places = [*_places(atom, others), high, low]
    if atom.op in ("least", "greatest"):
        side, best = 1 if atom.op == "least" else -1, witness(atom).poly
        yield implies(inhabited, between(low, best, high), eq(atom.poly, at(atom, best)))
        yield from (implies(between(low, n, high), ge((at(atom, n) - atom.poly) * side)) for n in places)
        return
    if any(part.is_vector for part in subatoms(term)) or not inner.holds(ge(term)):
        return
    if atom.op == "prod":
        yield from _product(atom, index, term, inner)
        return
    has_entries = any(other.is_entry and index in other.free for other in subatoms(term))
    for place in places[:-2] if has_entries else places:
        yield implies(between(low, place, high), ge(atom.poly, at(atom, place)))
    if not has_entries:
        yield from _term_bounds(atom, term, inner)
        yield from _integrals(atom, index, term)


def _places(atom: Atom, others: Sequence[Atom]) -> list[Poly]:
    """The indices at which the families in a series occur outside it."""
    names = {inner.name for inner in subatoms(atom.args[1]) if inner.is_entry}
    found = [arg for other in others if other.is_entry and other.name in names for arg in other.args]
    return [arg for arg in dict.fromkeys(found) if arg.is_whole][:4]


def closed_form(atom: Atom, index: Atom, term: Poly) -> Condition | None:
    """For a sum that is not empty: of a geometric sequence times a power of the index."""
    low, high = atom.args[2:]
    powers = term.by_power(index)
    degree, rest = next(iter(powers.items()))
    if len(powers) > 1 or degree > _DEGREE:
        return None
    ratio = _ratio(rest, index)
    if ratio is None:
        return None
    factor, forward, valid = ratio
    step, first, last = (1, low, high) if forward else (-1, high, low)
    # Along the way each geometric term is `factor` times the one before, so (factor - 1) S telescopes.
    beyond = factor * substitute(rest, {index: last}) * last**degree
    start = substitute(rest, {index: first}) * (first - step) ** degree
    lower = build.series("sum", index, rest * (index.poly**degree - (index.poly - step) ** degree), low, high)
    constant = substitute(rest, {index: low}) * (power_sum(degree, low, high))
    guard = both(*[substitute(valid, {index: end}) for end in (low, high)])
    return implies(
        guard,
        eq((factor - 1) * atom.poly, beyond - start - lower),
        implies(eq(factor, 1), eq(atom.poly, constant)),
    )


def _ratio(term: Poly, index: Atom) -> tuple[Poly, bool, Condition] | None:
    """The ratio of neighbouring terms, whether it is that of the later to the earlier, and what each end needs."""
    if len(term.terms) != 1:
        return None
    ratios, directions, valid = [], set(), []
    for atom, n in term.ordered[0][0]:
        line = atom.args[-1].linear_in(index) if atom.op in ("exp", "power") else None
        if line is None:
            return None
        if atom.op == "exp":
            ratios.append(build.exp(line[0]))
            directions.add(True)
        elif index in atom.args[0].free or line[0].value not in (1, 2, -1, -2):
            return None
        else:
            ratios.append(atom.args[0] ** (n * abs(int(line[0].offset))))
            directions.add(line[0].offset > 0)
            valid.append(either(build.ne(atom.args[0]), ge(atom.args[1])))
    return (multiply(ratios), directions.pop(), both(*valid)) if len(directions) == 1 else None


def _term_bounds(atom: Atom, term: Poly, inner: Context) -> Iterator[Condition]:
    """A sum lies between its length times its least term and its length times its greatest."""
    low, high = atom.args[2:]
    for end in (at(atom, low), at(atom, high)):
        if side := inner.sign(term - end, strict=False):
            yield implies(ge(high, low), ge((atom.poly - (high + 1 - low) * end) * side))


def _integrals(atom: Atom, index: Atom, term: Poly) -> Iterator[Condition]:
    """The sum of a power of a line lies between integrals. The line rises, and starts above 0."""
    found = _power_of_line(term, index)
    if found is None:
        return
    line, exponent = found
    slope = line.by_power(index)[1]
    first, last = (substitute(line, {index: end}) for end in atom.args[2:])

    def area(start: Poly, stop: Poly) -> Poly:
        if exponent == -1:
            return build.log(stop) - build.log(start)
        return (build.rational_power(stop, exponent + 1) - build.rational_power(start, exponent + 1)) / (
            exponent + 1
        )

    valid = both(ge(atom.args[3], atom.args[2]), gt(slope), gt(first) if exponent < 0 else ge(first))
    ends = [build.rational_power(end, exponent) for end in (first, last)]
    total, between_ends = atom.poly * slope, area(first, last)
    low, high = ends[::-1] if exponent < 0 else ends
    yield implies(valid, between(between_ends + slope * low, total, between_ends + slope * high))
    # The trapezoid rule overestimates the area under a convex curve.
    trapezoid = total - slope * add(ends) / 2 - between_ends
    yield implies(valid, ge(-trapezoid if 0 < exponent < 1 else trapezoid))


def _power_of_line(term: Poly, index: Atom) -> tuple[Poly, mpq] | None:
    """The line and the exponent, if `term` is a power of a line wherever that is positive."""
    if len(term.terms) != 1 or term.ordered[0][1] != 1:
        return None
    exponents: dict[Poly, mpq] = {}
    for atom, n in term.ordered[0][0]:
        base, exponent = atom.poly, mpq(n)
        while base.atom and base.atom.op in ("inverse", "root"):
            exponent /= -1 if base.atom.op == "inverse" else build.root_degree(base.atom)
            base = base.atom.args[0]
        exponents[base] = exponents.get(base, 0) + exponent
    line, exponent = exponents.popitem()
    return (line, exponent) if not exponents and exponent and line.linear_in(index) else None


def _product(atom: Atom, index: Atom, term: Poly, inner: Context) -> Iterator[Condition]:
    """For a product of terms that are not negative."""
    excess = build.series("sum", index, term - 1, *atom.args[2:])
    yield ge(build.exp(excess), atom.poly)
    if side := inner.sign(term - 1, strict=False):
        yield both(ge((atom.poly - 1) * side), ge(atom.poly, 1 + excess))


def between_sums(atoms: Sequence[Atom], context: Context) -> Iterator[Condition]:
    sums = [atom for atom in atoms if atom.op == "sum"][:10]
    for a, b in combinations(sums, 2):
        if a.args[:2] == b.args[:2] and not a.is_vector:
            yield from _same_terms(a, b)
    for atom in sums:
        yield from _cauchy_schwarz(
            atom, [other for other in sums if other.args[2:] == atom.args[2:]], context
        )


def _same_terms(a: Atom, b: Atom) -> Iterator[Condition]:
    """Two sums of the same terms differ by the sums between their limits."""
    index, body, low, high = a.args
    other_low, other_high = b.args[2:]

    def signed(start: Poly, stop: Poly) -> Poly:
        return build.series("sum", index, body, start, stop - 1) - build.series(
            "sum", index, body, stop, start - 1
        )

    proper = both(ge(high + 1, low), ge(other_high + 1, other_low))
    yield implies(proper, eq(a.poly - b.poly, signed(low, other_low) - signed(high + 1, other_high + 1)))


def _cauchy_schwarz(atom: Atom, sums: Sequence[Atom], context: Context) -> Iterator[Condition]:
    """|Σ h|² <= Σ f · Σ g where |h|² = f g term by term, and f, g >= 0."""
    low, high = atom.args[2:]
    index, inner = context.inside(low, high, *sums)

    def square(value: Poly) -> Poly:
        return build.dot(value, value) if value.is_vector else value**2

    wanted = square(at(atom, index.poly))
    scalars = [(ONE, build.count(low, high))]
    scalars += [
        (at(other, index.poly), other.poly) for other in sums if not other.is_vector and other != atom
    ]
    for (f, first), (g, second) in combinations(scalars, 2):
        if f * g == wanted and inner.holds(both(ge(f), ge(g))):
            yield ge(first * second, square(atom.poly))
    for (f, first), (g, second) in combinations([(at(atom, index.poly), atom.poly), *scalars[1:]], 2):
        if not f.is_vector and g == build.inverse(f) and inner.holds(gt(f)):
            yield ge(first * second, scalars[0][1] ** 2)
