"""Lemmas about sums, products and extremes with symbolic limits. Each yields conditions that are always true."""

from collections.abc import Iterator
from typing import Annotated

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import TRUE, between, both, compare, either, eq, ge, gt, implies, substitute
from verify.algebra.lemmas import DEGREE, power_sum
from verify.algebra.sorts import Index, Number, Outcome, Quantity, Relation, Whole, require
from verify.algebra.terms import SERIES, Atom, Condition, Poly, add, fresh, multiply

# An index with its limits, which do not read it.
Span = Annotated[tuple[Index, Whole, Whole], lambda span: span[0] not in span[1].free | span[2].free]
_Kind = Annotated[str, lambda kind: kind in SERIES]


def over(span: Span, term: Poly, kind: str = "sum") -> Poly:
    require(kind == "sum" or not term.is_vector, "only a sum can be of vectors")
    return build.series(kind, span[0], term, *span[1:])


def throughout(span: Span, condition: Condition) -> Condition:
    return build.quantified("all", span[0], condition, *span[1:])


def inhabited(span: Span) -> Condition:
    return ge(span[2], span[1])


def empty(kind: _Kind, span: Span, term: Poly) -> Iterator[Condition]:
    yield either(inhabited(span), eq(over(span, term, kind), int(kind == "prod")))


def termwise(kind: _Kind, span: Span, op: Relation, term: Number, side: int) -> Iterator[Condition]:
    """A series has the sign that all its terms have."""
    require(op != "ne" and (side == 1 or (side == -1 and kind != "prod")), "no such sign carries over")
    some = TRUE if kind == "sum" and op != "gt" else inhabited(span)
    yield implies(
        both(throughout(span, compare(op, term * side)), some), compare(op, over(span, term, kind) * side)
    )


def on_every_path(path: Outcome, given: tuple[Poly, ...], op: Relation, term: Number) -> Iterator[Condition]:
    """An expectation has the sign that its body has on every path."""
    require(op != "ne" and all(path not in part.free for part in given), "no such sign carries over")
    always = build.quantified("all", path, compare(op, term))
    yield implies(always, compare(op, build.expectation(path, term, *given)))


def same_series(
    kind: _Kind, span: Span, term: Poly, other: Poly, low: Whole, high: Whole
) -> Iterator[Condition]:
    require(
        len({poly.is_vector for poly in (term, other) if poly.terms}) < 2,
        "a number is confused with a vector",
    )
    same = both(throughout((span[0], low, high), eq(term, other)), eq(span[1], low), eq(span[2], high))
    yield implies(same, eq(over(span, term, kind), over((span[0], low, high), other, kind)))


def split(kind: _Kind, span: Span, term: Poly, middle: Whole) -> Iterator[Condition]:
    """After the term at `middle`."""
    require(kind in ("sum", "prod"), "only a sum or a product splits")
    index, low, high = span
    parts = [over(part, term, kind) for part in ((index, low, middle), (index, middle + 1, high))]
    whole = add(parts) if kind == "sum" else multiply(parts)
    yield implies(between(low - 1, middle, high), eq(over(span, term, kind), whole))


def shift(span: Span, term: Poly, by: Whole) -> Iterator[Condition]:
    index, low, high = span
    require(index not in by.free, "a shift may not read the index")
    yield eq(over(span, term), over((index, low - by, high - by), substitute(term, {index: index.poly + by})))


def other_limits(span: Span, term: Number, low: Whole, high: Whole) -> Iterator[Condition]:
    """Two sums of the same terms differ by the sums between their limits."""
    index, own_low, own_high = span

    def signed(start: Poly, stop: Poly) -> Poly:
        return over((index, start, stop - 1), term) - over((index, stop, start - 1), term)

    gap = over(span, term) - over((index, low, high), term)
    proper = both(ge(own_high + 1, own_low), ge(high + 1, low))
    yield implies(proper, eq(gap, signed(own_low, low) - signed(own_high + 1, high + 1)))


def attained(kind: _Kind, span: Span, term: Number) -> Iterator[Condition]:
    require(kind in ("least", "greatest"), "only an extreme is attained")
    yield implies(
        inhabited(span), build.quantified("any", span[0], eq(over(span, term, kind), term), *span[1:])
    )


def one_term(kind: _Kind, span: Span, term: Number, place: Whole) -> Iterator[Condition]:
    """An extreme bounds each term, and so does a sum of terms that are not negative."""
    require(kind != "prod", "a product bounds no term")
    gap = over(span, term, kind) - substitute(term, {span[0]: place})
    signs = throughout(span, ge(term)) if kind == "sum" else TRUE
    yield implies(both(signs, between(span[1], place, span[2])), ge(-gap if kind == "least" else gap))


def bounded_terms(span: Span, term: Number, bound: Number) -> Iterator[Condition]:
    require(span[0] not in bound.free, "a bound may not read the index")
    premise = both(throughout(span, ge(term, bound)), inhabited(span))
    yield implies(premise, ge(over(span, term), (span[2] + 1 - span[1]) * bound))


def product_bounds(span: Span, term: Number) -> Iterator[Condition]:
    """The first is below exp, and the others are Weierstrass's, for terms all above 1 or all below."""
    product, excess, signs = over(span, term, "prod"), over(span, term - 1), throughout(span, ge(term))
    yield implies(signs, ge(build.exp(excess), product))
    for side in (1, -1):
        premise = both(signs, throughout(span, ge((term - 1) * side)))
        yield implies(premise, ge((product - 1) * side), ge(product, 1 + excess))


def unrolling(span: Span, value: Number, factor: Number, inflow: Number) -> Iterator[Condition]:
    """Grönwall: the end of a sequence whose next value is at most `factor * value + inflow`."""
    index, low, high = span
    first, following, last = (substitute(value, {index: n}) for n in (low, index.poly + 1, high + 1))
    later = fresh("integer", index, low, high, factor)
    remaining = over((later, index.poly + 1, high), substitute(factor, {index: later.poly}), "prod")
    steps = throughout(span, both(ge(factor), ge(factor * value + inflow, following)))
    bound = over(span, factor, "prod") * first + over(span, inflow * remaining)
    yield implies(both(ge(high + 1, low), steps), ge(bound, last))


def prefixes(span: Span, value: Quantity) -> Iterator[Condition]:
    """Over n steps, the squared distances from the start add up to at most n²/2 times the squared steps."""
    index, low, high = span
    first, following = (substitute(value, {index: n}) for n in (low, index.poly + 1))
    steps = over(span, _square(following - value))
    yield ge((high + 1 - low) ** 2 * steps, 2 * over(span, _square(value - first)))


def _square(value: Poly) -> Poly:
    return build.dot(value, value) if value.is_vector else value**2


def weighted_squares(span: Span, term: Poly, f: Number, g: Number) -> Iterator[Condition]:
    """Cauchy–Schwarz: |Σ term|² <= Σ f · Σ g where |term|² = f g, and f, g >= 0."""
    premise = throughout(span, both(ge(f), ge(g), eq(f * g, _square(term))))
    yield implies(premise, ge(over(span, f) * over(span, g), _square(over(span, term))))


def mean_square(span: Span, term: Poly) -> Iterator[Condition]:
    yield ge(build.count(*span[1:]) * over(span, _square(term)), _square(over(span, term)))


def harmonic_mean(span: Span, term: Number) -> Iterator[Condition]:
    product = over(span, term) * over(span, build.inverse(term))
    yield implies(throughout(span, gt(term)), ge(product, build.count(*span[1:]) ** 2))


def geometric(span: Span, term: Number) -> Iterator[Condition]:
    """The closed form, if the term is a geometric sequence times a power of the index."""
    index, low, high = span
    powers = term.by_power(index)
    degree, rest = next(iter(powers.items()), (0, term))
    if len(powers) != 1 or degree > DEGREE or (ratio := _ratio(rest, index)) is None:
        return
    factor, forward, valid = ratio
    step, first, last = (1, low, high) if forward else (-1, high, low)
    # Along the way each geometric term is `factor` times the one before, so (factor - 1) S telescopes.
    beyond = factor * substitute(rest, {index: last}) * last**degree
    start = substitute(rest, {index: first}) * (first - step) ** degree
    lower = over(span, rest * (index.poly**degree - (index.poly - step) ** degree))
    constant = substitute(rest, {index: low}) * power_sum(degree, low, high)
    guard = both(inhabited(span), *[substitute(valid, {index: end}) for end in (low, high)])
    total = over(span, term)
    yield implies(
        guard, eq((factor - 1) * total, beyond - start - lower), implies(eq(factor, 1), eq(total, constant))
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
            ratios.append(build.exp(line[0] * n))
            directions.add(True)
        elif index in atom.args[0].free or line[0].value not in (1, 2, -1, -2):
            return None
        else:
            ratios.append(atom.args[0] ** (n * abs(int(line[0].offset))))
            directions.add(line[0].offset > 0)
            valid.append(either(build.ne(atom.args[0]), ge(atom.args[1])))
    return (multiply(ratios), directions.pop(), both(*valid)) if len(directions) == 1 else None


def integrals(span: Span, term: Number) -> Iterator[Condition]:
    """The sum of a power of a line lies between integrals. The line, or its negative, rises and starts above 0."""
    if (found := _power_of_line(term, span[0])) is None:
        return
    line, exponent = found
    yield from _integrals(span, term, line, exponent)
    if exponent < 0 and exponent.denominator == 1 and term == build.inverse(line) ** int(-exponent):
        yield from _integrals(span, -term if exponent % 2 else term, -line, exponent)


def _integrals(span: Span, term: Poly, line: Poly, exponent: mpq) -> Iterator[Condition]:
    slope = line.by_power(span[0])[1]
    first, last = (substitute(line, {span[0]: end}) for end in span[1:])
    if exponent == -1:
        area = build.log(last) - build.log(first)
    else:
        area = (build.rational_power(last, exponent + 1) - build.rational_power(first, exponent + 1)) / (
            exponent + 1
        )
    valid = both(inhabited(span), gt(slope), gt(first) if exponent < 0 else ge(first))
    ends = [build.rational_power(end, exponent) for end in (first, last)]
    total = over(span, term) * slope
    low, high = ends[::-1] if exponent < 0 else ends
    yield implies(valid, between(area + slope * low, total, area + slope * high))
    # The trapezoid rule overestimates the area under a convex curve.
    trapezoid = total - slope * add(ends) / 2 - area
    yield implies(valid, ge(-trapezoid if 0 < exponent < 1 else trapezoid))


def _power_of_line(term: Poly, index: Atom) -> tuple[Poly, mpq] | None:
    """The line and the exponent, if `term` is a power of a line wherever that is positive."""
    if len(term.terms) != 1 or term.ordered[0][1] != 1 or not term.atoms:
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


LEMMAS = (
    *(empty, termwise, same_series, split, shift, other_limits, attained, one_term, bounded_terms),
    *(on_every_path, unrolling, prefixes),
    *(product_bounds, weighted_squares, mean_square, harmonic_mean, geometric, integrals),
)
