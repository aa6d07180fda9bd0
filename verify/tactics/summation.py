"""Tactics for sums: term by term, summing a hypothesis, telescoping, and bounds by a mean."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from verify.algebra import build, lemmas
from verify.algebra.build import at, compare, ge, gt, negation, substitute
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly, add, subatoms
from verify.kernel import schemas, series
from verify.tactics.context import Context, Range
from verify.tactics.facts import (
    Equal,
    Fact,
    assumed,
    cite,
    combination,
    follows,
    nonzero,
    scaled,
    sum_of_products,
)
from verify.tactics.logic import Proof
from verify.tactics.offers import Offer, on_simplified
from verify.tactics.simplify import Simplifier


@dataclass(frozen=True)
class _Opened:
    """A polynomial as `rest` plus the sum of `term` over a range. `equation()` says so."""

    range: Range
    term: Poly
    rest: Poly
    equation: Callable[[], Equal]

    def entries(self, poly: Poly) -> list[Atom]:
        """Its atoms that read a family at the index."""
        return [a for a in poly.atoms if any(b.is_entry and self.range.index in b.free for b in subatoms(a))]

    def if_empty(self, goal: Condition, rest: Fact) -> Proof:
        """The goal where the range is empty, from the same comparison of the rest."""
        empty = negation(gt(self.range.size))
        nothing = cite(series.empty, "sum", self.range.span, self.term)
        return self.range.context.session.arithmetic(
            goal, rest, nothing, assumed(empty), self.equation()
        ).under(empty)

    def counted(self, inhabited: Fact) -> Equal:
        size = self.range.size
        enough = self.range.context.session.arithmetic(ge(size), inhabited)
        return Equal(self.range.total(ONE), size, cite(schemas.branch, ge(size), size, ZERO), enough)


def _summed(atom: Atom) -> Atom | None:
    """The sum that an atom is, or the one sum of vectors that it is an inner product with."""
    inside = [arg.atom for arg in atom.args if arg.atom.op == "sum"] if atom.op == "dot" else [atom]
    return inside[0] if len(inside) == 1 and inside[0].op == "sum" else None


def _term(atom: Atom, total: Atom, position: Poly) -> Poly:
    one = at(total, position)
    return build.dot(one, add(atom.args) - total.poly) if atom.op == "dot" else one


def _split(span: series.Span, term: Poly, middle: Poly, *premises: Proof) -> Equal:
    index, low, high = span
    parts = series.over((index, low, middle), term) + series.over((index, middle + 1, high), term)
    return Equal(series.over(span, term), parts, cite(series.split, "sum", span, term, middle), *premises)


def _shifted(span: series.Span, term: Poly, by: Poly) -> Equal:
    index, low, high = span
    moved = series.over((index, low - by, high - by), substitute(term, {index: index.poly + by}))
    return Equal(series.over(span, term), moved, cite(series.shift, span, term, by))


def _opened(context: Context, poly: Poly) -> Iterator[_Opened]:
    """One for each length of range. A sum that is a little longer leaves its last terms in the rest."""
    sums = {atom: found for atom in poly.atoms if (found := _summed(atom))}
    ordered = sorted(sums, key=lambda atom: not any(inner.is_entry for inner in subatoms(atom)))
    lengths = {atom: sums[atom].args[3] - sums[atom].args[2] for atom in ordered}
    for length in dict.fromkeys(lengths.values()):
        inner = context.inside(
            *next(sums[atom].args[2:] for atom in ordered if lengths[atom] == length), poly
        )
        term, rest, moves = ZERO, poly, []
        for atom in ordered:
            extra, total = (lengths[atom] - length).value, sums[atom]
            proper = context.holds(ge(length + 1)) if extra in (1, 2) else None
            if extra == 0 or proper:
                slope, start = rest.by_power(atom).get(1, ZERO), total.args[2]
                term += slope * _term(atom, total, start + inner.index.poly - inner.low)
                last = add(_term(atom, total, start + length + n + 1) for n in range(int(extra or 0)))
                rest += slope * (last - atom.poly)
                moves.append((slope, _term(atom, total, inner.index.poly), total.args[2:], proper))
        if rest != poly:
            simpler = Simplifier(inner.context).poly(term)
            yield _Opened(inner, simpler.new, rest, partial(_opening, poly, rest, inner, simpler, moves))


def _opening(
    poly: Poly,
    rest: Poly,
    inner: Range,
    terms: Equal,
    moves: list[tuple[Poly, Poly, tuple[Poly, ...], Fact | None]],
) -> Equal:
    steps = [(ONE, inner.same_total(terms))]
    for slope, term, (start, stop), proper in moves:
        end = start + inner.size - 1
        steps += [(slope, _split((inner.index, start, stop), term, end, proper))] if proper else []
        steps.append((slope, _shifted((inner.index, start, end), term, start - inner.low)))
    return combination(poly, rest + inner.total(terms.new), lambda: steps)


@on_simplified("ge", "gt", "eq")
def termwise(context: Context, goal: Condition) -> Iterator[Offer]:
    for opened in _opened(context, goal.args[0]):
        unknown = add(part for part in opened.term.parts() if opened.entries(part))
        yield _by_terms(context, goal, opened, opened.term)
        if opened.rest.terms or goal.op == "gt":
            yield _shared_out(context, goal, opened)
        if unknown.terms and unknown != opened.term:
            yield _by_terms(context, goal, opened, unknown)


def _by_terms(context: Context, goal: Condition, opened: _Opened, part: Poly) -> Offer:
    """A part of the term has a sign, and so has what is left."""
    inner, op = opened.range, "eq" if goal.op == "eq" else "ge"

    def conclude(*facts: Fact) -> Fact:
        terms, others = facts[::order]
        return context.session.arithmetic(goal, others, *inner.summed(op, part, terms), opened.equation())

    left = compare(goal.op, opened.rest + inner.total(opened.term - part))
    # The goal that is likelier to fail goes first.
    order = -1 if part == opened.term else 1
    return Offer([(inner.context, compare(op, part)), (context, left)][::order], conclude)


def _shared_out(context: Context, goal: Condition, opened: _Opened) -> Offer:
    """Each term with its share of the rest."""
    inner, op, poly = opened.range, goal.op, goal.args[0]
    share, inhabited = opened.term * inner.size + opened.rest, assumed(gt(inner.size))

    def conclude(terms: Fact, rest: Fact) -> Fact:
        steps = [(inner.size, opened.equation()), (-opened.rest, opened.counted(inhabited))]
        total = combination(inner.size * poly, inner.total(share), lambda: steps)
        same = scaled(op, poly, total, [("gt", inner.size)], inhabited)
        found = same.backward(follows(same.new, inhabited, *inner.summed(op, share, terms)))
        return follows(goal, found.under(inhabited.condition), opened.if_empty(goal, rest))

    empty = context.given(negation(inhabited.condition))
    return Offer([(inner.context, compare(op, share)), (empty, compare(op, opened.rest))], conclude)


def scaled_fact(context: Context, goal: Condition) -> Iterator[Offer]:
    """Subtract a multiple of a fact, where that cancels every entry of a family."""

    def entries(poly: Poly) -> list[Atom]:
        return [atom for atom in poly.atoms if any(part.is_entry for part in subatoms(atom))]

    if goal.op != "ge" or len(wanted := entries(goal.args[0])) < 2:
        return
    for fact in context.facts:
        if fact.condition.op not in ("ge", "gt") or {*entries(fact.condition.args[0])} != {*wanted}:
            continue
        lines = [(goal.args[0].linear_in(atom), fact.condition.args[0].linear_in(atom)) for atom in wanted]
        slopes = [(own[0], other[0]) for own, other in lines if own and other]
        for own, other in sorted(slopes, key=lambda pair: len(pair[1].terms))[:1]:
            simplifier = Simplifier(context)
            weight = simplifier.poly(own * build.inverse(other)).new
            rest = goal.args[0] - weight * fact.condition.args[0]
            same = simplifier.condition(ge(rest))
            if not any(atom.is_entry for atom in same.new.inside):
                products = [(ONE, (("ge", weight), fact.factor)), (ONE, (("ge", rest),))]
                conclude = partial(sum_of_products, "ge", goal.args[0], products, fact, same.way(False))
                yield Offer([(context, ge(weight)), (context, same.new)], conclude)


@on_simplified("ge", "gt")
def below_the_mean(context: Context, goal: Condition) -> Iterator[Offer]:
    """A least term is at most any weighted mean of the terms, and a greatest at least."""
    for atom in goal.args[0].atoms:
        if atom.op in ("least", "greatest") and (line := goal.args[0].linear_in(atom)):
            plain = _Opened(
                context.inside(*atom.args[2:], goal), ZERO, line[0], partial(Equal, line[0], line[0])
            )
            same = (o for o in _opened(context, line[0]) if o.range.span[1:] == atom.args[2:])
            slope = next((opened for opened in same if opened.range.index not in goal.free), plain)
            yield _mean_for_extreme(context, goal, atom, slope, line[1])


def _mean_for_extreme(
    context: Context, goal: Condition, extreme: Atom, slope: _Opened, others: Poly
) -> Offer:
    inner, side = slope.range, -1 if extreme.op == "least" else 1
    term, share = at(extreme, inner.index.poly), build.inverse(inner.size)
    weight = slope.term + slope.rest * share

    def conclude(inhabited: Fact, signs: Fact, bound: Fact) -> Fact:
        gap, inside = extreme.poly - term, assumed(build.between(inner.low, inner.index.poly, inner.high))
        beyond = cite(series.one_term, extreme.op, inner.span, term, inner.index.poly)
        products = [(ONE, (("ge", weight * side), ("ge", gap * side)))]
        each = sum_of_products("ge", weight * gap, products, signs, beyond, inside)
        whole = Equal(
            inner.size * share, ONE, cite(lemmas.reciprocal, inner.size), nonzero(inner.size, 1, inhabited)
        )
        spread = -slope.rest * extreme.poly
        steps = [
            (extreme.poly, slope.equation()),
            (spread * share, slope.counted(inhabited)),
            (spread, whole),
        ]
        total = combination(goal.args[0] - others, extreme.poly * inner.total(weight), lambda: steps)
        return context.session.arithmetic(goal, bound, total, *inner.summed("ge", weight * gap, each))

    mean = compare(goal.op, inner.total(weight * term) + others)
    return Offer([(context, gt(inner.size)), (inner.context, ge(weight * side)), (context, mean)], conclude)


@on_simplified("ge", "gt")
def jensen(context: Context, goal: Condition) -> Iterator[Offer]:
    """Trade the square of a sum of vectors for the sum of their squares."""
    poly = goal.args[0]
    for fact in context.facts:
        if fact.sources or fact.condition.op != "ge" or not fact.condition.height:
            continue
        bound = Simplifier(context).poly(fact.condition.args[0])
        squares = [a for a in bound.new.atoms if a.op == "dot" and all(v.atom.op == "sum" for v in a.args)]
        if squares and any(atom.op == "sum" for atom in bound.new.atoms):
            own, other = poly.linear_in(squares[0]), bound.new.linear_in(squares[0])
            if own and other and (sign := context.holds(ge(weight := own[0] * build.inverse(other[0])))):
                rest = poly - weight * bound.new
                products = [
                    (ONE, ((goal.op, rest),)),
                    (ONE, (("ge", weight), fact.factor)),
                    bound.term(-weight),
                ]
                conclude = partial(sum_of_products, goal.op, poly, products, fact, sign, bound)
                yield Offer([(context, compare(goal.op, rest))], conclude)


@on_simplified("ge", "gt", "eq")
def telescoping(context: Context, goal: Condition) -> Iterator[Offer]:
    """Summation by parts: pair the entry at t + 1 in one term with the entry at t in the next."""
    for opened in _opened(context, goal.args[0]):
        index, atoms = opened.range.index, opened.entries(opened.term)
        following = {atom: substitute(atom.poly, {index: index.poly + 1}).atom for atom in atoms}
        if pairs := {atom: later for atom, later in following.items() if later in atoms}:
            late = add(part for part in opened.term.parts() if {*part.atoms} & {*pairs.values()})
            early = add(part for part in (opened.term - late).parts() if {*part.atoms} & {*pairs})
            yield _by_parts(context, goal, opened, early, late)


def _by_parts(context: Context, goal: Condition, opened: _Opened, early: Poly, late: Poly) -> Offer:
    inner, (index, low, high) = opened.range, opened.range.span
    ends = substitute(early, {index: low}) + substitute(late, {index: high})
    middle = inner.total(early + substitute(late, {index: index.poly - 1}), skip=1)
    moved = opened.rest + inner.total(opened.term - early - late) + ends + middle
    inhabited = assumed(gt(inner.size))

    def conclude(paired: Fact, rest: Fact) -> Fact:
        steps = [_split(inner.span, early, low, inhabited), _split(inner.span, late, high - 1, inhabited)]
        steps += [_shifted((index, low, high - 1), late, -ONE), opened.equation()]
        same = scaled(
            goal.op, goal.args[0], combination(goal.args[0], moved, lambda: [(ONE, s) for s in steps])
        )
        return follows(goal, same.backward(paired).under(inhabited.condition), opened.if_empty(goal, rest))

    some, none = context.given(inhabited.condition), context.given(negation(inhabited.condition))
    return Offer([(some, compare(goal.op, moved)), (none, compare(goal.op, opened.rest))], conclude)


@on_simplified("ge", "gt", "eq")
def summed_hypothesis(context: Context, goal: Condition) -> Iterator[Offer]:
    """Subtract a weighted sum of a fact that holds at every index, so that one family cancels."""
    for opened in _opened(context, goal.args[0]):
        for op, bound, known in islice(_bounds(opened, goal), 3) if opened.entries(opened.term) else ():
            conclude = partial(context.session.arithmetic, goal, *opened.range.summed(op, bound, known))
            yield Offer([(context, compare(goal.op, goal.args[0] - opened.range.total(bound)))], conclude)


def _bounds(opened: _Opened, goal: Condition) -> Iterator[tuple[str, Poly, Proof]]:
    """Terms that are 0, or at least 0, throughout the range."""
    inner, index = opened.range.context, opened.range.index
    # A witness would depend on the index, so it cannot be summed over.
    allowed = goal.free.union(*[fact.condition.free for fact in inner.facts])
    atoms = list(subatoms(opened.term, opened.rest, bound=False))
    options = []
    for fact in inner.instances(atoms):
        unit = inner.unit(fact) if index in fact.condition.free <= allowed else None
        if unit is None or unit.condition.op == "ne" or (goal.op == "eq" and unit.condition.op != "eq"):
            continue
        simpler = Simplifier(inner).poly(unit.condition.args[0])
        for atom in opened.entries(opened.term):
            own, other = opened.term.linear_in(atom), simpler.new.linear_in(atom)
            if own and other and len(simpler.new.terms) > 1:
                kin = sum(a.name == atom.name and a.op != "dot" for a in simpler.new.atoms) + 3 * (
                    atom.op == "dot"
                )
                left = opened.entries(own[1] * other[0] - own[0] * other[1])
                # The sum of an inner product is an inner product, unless both of its vectors vary.
                left = [a for a in left if a.op != "dot" or all(index in vector.free for vector in a.args)]
                cost = 9 * len(opened.entries(other[0]) + opened.entries(own[0])) + len(left) + kin
                options.append((cost, own[0] * build.inverse(other[0]), simpler, unit))
    for _, weight, simpler, unit in sorted(options, key=lambda option: option[0]):
        if found := _weighted(inner, Simplifier(inner).poly(weight).new, simpler, unit):
            yield found


def _weighted(context: Context, weight: Poly, simpler: Equal, unit: Fact) -> tuple[str, Poly, Proof] | None:
    sign = None if unit.condition.op == "eq" else context.holds(ge(weight))
    if unit.condition.op != "eq" and not sign:
        return None
    bound = Simplifier(context).poly(weight * simpler.new)
    if sign:
        products = [(ONE, (("ge", weight), unit.factor)), simpler.term(-weight), bound.term(-ONE)]
        return "ge", bound.new, sum_of_products("ge", bound.new, products, sign, unit, simpler, bound)
    steps = [(weight, Equal(simpler.old, ZERO, unit)), (-weight, simpler), (-ONE, bound)]
    return "eq", bound.new, combination(bound.new, ZERO, lambda: steps)
