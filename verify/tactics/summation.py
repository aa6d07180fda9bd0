"""Tactics for sums: term by term, summing a hypothesis, telescoping, and induction."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from verify.algebra import build
from verify.algebra.build import at, between, ge, gt, negation, substitute
from verify.algebra.terms import SERIES, ZERO, Atom, Condition, Poly, add, comparisons, subatoms
from verify.tactics.context import Context
from verify.tactics.ground import Ground
from verify.tactics.session import Step
from verify.tactics.simplify import Simplifier

Goals = list[tuple[Context, Condition]]


@dataclass(frozen=True)
class _Opened:
    """A polynomial as `rest` plus the sum of `term` over `index`. `inner` knows that the index is in range."""

    index: Atom
    inner: Context
    low: Poly
    high: Poly
    term: Poly
    rest: Poly

    def total(self, term: Poly, skip: int = 0) -> Poly:
        return build.series("sum", self.index, term, self.low + skip, self.high)

    def entries(self, poly: Poly) -> list[Atom]:
        """Its atoms that read a family at the index."""
        return [a for a in poly.atoms if any(b.is_entry and self.index in b.free for b in subatoms(a))]


def _summed(atom: Atom) -> Atom | None:
    """The sum that an atom is, or the one sum of vectors that it is an inner product with."""
    inside = [arg.atom for arg in atom.args if arg.atom.op == "sum"] if atom.op == "dot" else [atom]
    return inside[0] if len(inside) == 1 and inside[0].op == "sum" else None


def _opened(context: Context, poly: Poly) -> Iterator[_Opened]:
    """One for each length of range. A sum that is a little longer leaves its last terms in the rest."""
    sums = {atom: found for atom in poly.atoms if (found := _summed(atom))}
    ordered = sorted(sums, key=lambda atom: not any(inner.is_entry for inner in subatoms(atom)))
    spans = {atom: sums[atom].args[3] - sums[atom].args[2] for atom in ordered}
    for span in dict.fromkeys(spans.values()):
        low, high = next(sums[atom].args[2:] for atom in ordered if spans[atom] == span)
        index, inner = context.inside(low, high, poly)
        term, rest = ZERO, poly
        for atom in ordered:
            extra = (spans[atom] - span).value
            if extra == 0 or (extra in (1, 2) and context.holds(ge(span + 1))):
                slope, start = rest.by_power(atom).get(1, ZERO), sums[atom].args[2]
                term += slope * _term(atom, sums[atom], start + index.poly - low)
                last = add(_term(atom, sums[atom], start + span + n + 1) for n in range(int(extra or 0)))
                rest += slope * (last - atom.poly)
        if rest != poly:
            yield _Opened(index, inner, low, high, Simplifier(inner).poly(term), rest)


def _term(atom: Atom, total: Atom, position: Poly) -> Poly:
    one = at(total, position)
    return build.dot(one, add(atom.args) - total.poly) if atom.op == "dot" else one


def _simplified(context: Context, goal: Condition) -> Condition:
    return Simplifier(context).condition(goal) if goal.op in ("ge", "gt", "eq") else goal


def termwise(context: Context, goal: Condition) -> Iterator[Goals]:
    goal = _simplified(context, goal)
    for sum_ in _opened(context, goal.args[0]) if goal.op in ("ge", "gt", "eq") else ():
        size, term = sum_.high + 1 - sum_.low, sum_.term
        weak = "eq" if goal.op == "eq" else "ge"
        yield [(context, build.compare(goal.op, sum_.rest)), (sum_.inner, build.compare(weak, term))]
        empty = context.given(ge(-size)), build.compare(goal.op, sum_.rest)
        if sum_.rest.terms or goal.op == "gt":
            yield [(sum_.inner, build.compare(goal.op, term * size + sum_.rest)), empty]
        unknown = add(part for part in term.parts() if sum_.entries(part))
        if unknown.terms and unknown != term:
            others = build.compare(goal.op, sum_.rest + sum_.total(term - unknown))
            yield [(sum_.inner, build.compare(weak, unknown)), (context, others)]


def scaled_fact(context: Context, goal: Condition) -> Iterator[Goals]:
    """Subtract a multiple of a fact, where that cancels every entry of a family."""

    def entries(poly: Poly) -> list[Atom]:
        return [atom for atom in poly.atoms if any(part.is_entry for part in subatoms(atom))]

    if goal.op != "ge" or len(wanted := entries(goal.args[0])) < 2:
        return
    for fact in context.facts:
        if fact.condition.op not in ("ge", "gt") or {*entries(fact.condition.args[0])} != {*wanted}:
            continue
        known = fact.condition.args[0]
        lines = [(goal.args[0].linear_in(atom), known.linear_in(atom)) for atom in wanted]
        slopes = [(own[0], other[0]) for own, other in lines if own and other]
        for own, other in sorted(slopes, key=lambda pair: len(pair[1].terms))[:1]:
            simplifier = Simplifier(context)
            weight = simplifier.poly(own * build.inverse(other))
            rest = simplifier.condition(ge(goal.args[0], weight * known))
            if not any(atom.is_entry for atom in rest.inside):
                context.session.steps.append(Step(sources=fact.sources))
                yield [(context, ge(weight)), (context, rest)]


def below_the_mean(context: Context, goal: Condition) -> Iterator[Goals]:
    """A least term is at most any weighted mean of the terms, and a greatest at least."""
    goal = _simplified(context, goal)
    for atom in goal.args[0].atoms if goal.op in ("ge", "gt") else ():
        if atom.op in ("least", "greatest") and (line := goal.args[0].linear_in(atom)):
            low, high = atom.args[2:]
            index, inner = context.inside(low, high, goal)
            slope = _Opened(index, inner, low, high, ZERO, line[0])
            slope = next((o for o in _opened(context, line[0]) if (o.low, o.high) == (low, high)), slope)
            weight = slope.term + slope.rest * build.inverse(high + 1 - low)
            total = slope.total(weight * at(atom, slope.index.poly))
            yield [
                (context, ge(high, low)),
                (slope.inner, ge(-weight if atom.op == "least" else weight)),
                (context, build.compare(goal.op, total + line[1])),
            ]


def jensen(context: Context, goal: Condition) -> Iterator[Goals]:
    """Trade the square of a sum of vectors for the sum of their squares."""
    goal = _simplified(context, goal)
    for fact in context.facts if goal.op in ("ge", "gt") else ():
        if fact.sources or fact.condition.op != "ge" or not fact.condition.height:
            continue
        bound = Simplifier(context).poly(fact.condition.args[0])
        squares = [a for a in bound.atoms if a.op == "dot" and all(v.atom.op == "sum" for v in a.args)]
        if squares and any(atom.op == "sum" for atom in bound.atoms):
            own, other = goal.args[0].linear_in(squares[0]), bound.linear_in(squares[0])
            if own and other and context.holds(ge(weight := own[0] * build.inverse(other[0]))):
                yield [(context, build.compare(goal.op, goal.args[0] - weight * bound))]


def telescoping(context: Context, goal: Condition) -> Iterator[Goals]:
    """Summation by parts: pair the entry at t + 1 in one term with the entry at t in the next."""
    goal = _simplified(context, goal)
    for sum_ in _opened(context, goal.args[0]) if goal.op in ("ge", "gt", "eq") else ():
        index, atoms = sum_.index, sum_.entries(sum_.term)
        following = {atom: substitute(atom.poly, {index: index.poly + 1}).atom for atom in atoms}
        pairs = {atom: later for atom, later in following.items() if later in atoms}
        if pairs:
            late = add(part for part in sum_.term.parts() if {*part.atoms} & {*pairs.values()})
            early = add(part for part in (sum_.term - late).parts() if {*part.atoms} & {*pairs})
            ends = substitute(early, {index: sum_.low}) + substitute(late, {index: sum_.high})
            middle = sum_.total(early + substitute(late, {index: index.poly - 1}), skip=1)
            moved = sum_.rest + sum_.total(sum_.term - early - late) + ends + middle
            inhabited = ge(sum_.high, sum_.low)
            yield [
                (context.given(inhabited), build.compare(goal.op, moved)),
                (context.given(negation(inhabited)), build.compare(goal.op, sum_.rest)),
            ]


def summed_hypothesis(context: Context, goal: Condition) -> Iterator[Goals]:
    """Subtract a weighted sum of a fact that holds at every index, so that one family cancels."""
    goal = _simplified(context, goal)
    for sum_ in _opened(context, goal.args[0]) if goal.op in ("ge", "gt", "eq") else ():
        if not sum_.entries(sum_.term):
            continue
        for bound, sources in islice(_bounds(sum_, goal), 3):
            context.session.steps.append(Step(sources=sources))
            yield [(context, build.compare(goal.op, goal.args[0] - sum_.total(bound)))]


def _bounds(sum_: _Opened, goal: Condition) -> Iterator[tuple[Poly, frozenset[str]]]:
    inner = sum_.inner
    # A witness would depend on the index, so it cannot be summed over.
    allowed = goal.free.union(*[fact.condition.free for fact in inner.facts])
    atoms = list(subatoms(sum_.term, sum_.rest, bound=False))
    facts = [fact for fact in inner.instances(atoms) if fact.condition.free <= allowed]
    reader, options = Ground.of(inner, build.TRUE), []
    for fact in facts:
        unit = reader.unit(fact) if sum_.index in fact.condition.free else None
        if unit is None or unit.op == "ne" or (goal.op == "eq" and unit.op != "eq"):
            continue
        poly = Simplifier(inner).poly(unit.args[0])
        for atom in sum_.entries(sum_.term):
            own, other = sum_.term.linear_in(atom), poly.linear_in(atom)
            if own and other and len(poly.terms) > 1:
                kin = sum(a.name == atom.name and a.op != "dot" for a in poly.atoms) + 3 * (atom.op == "dot")
                left = [
                    a
                    for a in sum_.entries(own[1] * other[0] - own[0] * other[1])
                    if a.op != "dot" or _is_mixed(sum_, a)
                ]
                cost = 9 * len(sum_.entries(other[0]) + sum_.entries(own[0])) + len(left) + kin
                options.append((cost, own[0] * build.inverse(other[0]), poly, unit.op, fact.sources))
    for _, weight, poly, op, sources in sorted(options, key=lambda option: option[0]):
        weight = Simplifier(inner).poly(weight)
        if op == "eq" or inner.holds(ge(weight)):
            yield Simplifier(inner).poly(weight * poly), sources


def _is_mixed(sum_: _Opened, product: Atom) -> bool:
    """Whether both vectors of an inner product vary, so that its sum is no inner product."""
    return all(sum_.index in vector.free for vector in product.args)


def induction(context: Context, goal: Condition) -> Iterator[Goals]:
    """On a whole number that is a limit, an index or an exponent, from a lower bound up to its own value."""
    places = []
    if any(
        (atom.is_vector and atom.op == "sum") or (atom.is_entry and atom.args[-1].is_vector)
        for atom in goal.inside
    ):
        return
    for atom in subatoms(goal):
        if atom.op in SERIES or atom.op == "power":
            places.append(atom.args[-1])
        elif atom.is_entry:
            places += atom.args
    found = [atom for place in places for atom in place.atoms if atom.is_whole and atom.free <= goal.free]
    for counter in list(dict.fromkeys(found))[:3]:
        step = context.fresh("integer", goal)
        claim = substitute(goal, {counter: step.poly})
        for base in islice(_bases(context, counter, claim, step), 2):
            inner = context.given(between(base, step.poly, counter.poly - 1))
            ends = [(a.args[3] - step.poly).value for a in subatoms(claim, bound=False) if a.op in SERIES]
            last = min([int(end) for end in ends if end is not None], default=0)
            peeler = Simplifier(inner, (step, last))
            assumed, wanted = (peeler.condition(substitute(claim, {step: step.poly + n})) for n in (0, 1))
            yield [(context, substitute(claim, {step: base})), (inner.given(assumed), wanted)]


def _bases(context: Context, counter: Atom, claim: Condition, step: Atom) -> Iterator[Poly]:
    """Lower bounds on `counter`: where a range starts, what a fact gives, and the greatest small number."""
    gaps = [a.args[3] + 1 - a.args[2] for a in subatoms(claim, bound=False) if a.op in SERIES]
    gaps = [substitute(gap, {step: counter.poly}) for gap in gaps]
    gaps += [
        part.args[0] for fact in context.facts for part in comparisons(fact.condition) if part.op == "ge"
    ]
    lines = [line for gap in gaps if (line := gap.linear_in(counter)) and line[0].value == 1]
    starts = [-line[1] for line in lines if line[1].is_whole]
    numbers = sorted({ZERO, ZERO + 1, *[s for s in starts if s.value is not None]}, key=lambda s: -s.offset)
    ranges = [-line[1] for gap in gaps[:1] if (line := gap.linear_in(counter)) and line[0].value == 1]
    symbolic = [start for start in [*ranges, *starts] if start.value is None and start.is_whole]
    greatest = islice((n for n in numbers if context.holds(ge(counter.poly, n))), 1)
    ordered = [*symbolic[: len(ranges)], *greatest, *symbolic]
    return (base for base in dict.fromkeys(ordered) if context.holds(gt(counter.poly + 1, base)))
