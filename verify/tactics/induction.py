"""Tactics that go by the values of a whole number: induction, small values one by one, and invariants."""

from collections.abc import Iterator
from itertools import islice

from verify.algebra import build
from verify.algebra.build import between, eq, ge, gt, implies, substitute
from verify.algebra.terms import ONE, SERIES, ZERO, Atom, Condition, Poly, comparisons, subatoms
from verify.kernel import schemas
from verify.tactics.context import Context, Range
from verify.tactics.facts import Fact, antisymmetry, assumed, cite, follows, replaced
from verify.tactics.offers import Offer
from verify.tactics.simplify import Simplifier


def induction(context: Context, goal: Condition) -> Iterator[Offer]:
    """On a whole number that is a limit, an index or an exponent, from a lower bound up to its own value."""
    if any((a.is_vector and a.op == "sum") or (a.is_entry and a.args[-1].is_vector) for a in goal.inside):
        return
    places = []
    for atom in subatoms(goal):
        if atom.op in SERIES or atom.op == "power":
            places.append(atom.args[-1])
        elif atom.is_entry:
            places += atom.args
    found = [atom for place in places for atom in place.atoms if atom.is_whole and atom.free <= goal.free]
    for counter in list(dict.fromkeys(found))[:3]:
        step = context.fresh("integer", goal)
        claim = substitute(goal, {counter: step.poly})
        for base, reached in islice(_bases(context, counter, claim, step), 2):
            inner = Range(
                step, base, counter.poly - 1, context.given(between(base, step.poly, counter.poly - 1))
            )
            yield _from_base(context, goal, claim, inner, reached)


def _from_base(context: Context, goal: Condition, claim: Condition, inner: Range, reached: Fact) -> Offer:
    step, base = inner.index, inner.low
    ends = [(a.args[3] - step.poly).value for a in subatoms(claim, bound=False) if a.op in SERIES]
    peeler = Simplifier(inner.context, (step, min([int(end) for end in ends if end is not None], default=0)))
    before, after = peeler.condition(claim), peeler.condition(substitute(claim, {step: step.poly + 1}))

    def conclude(start: Fact, onward: Fact) -> Fact:
        one = follows(implies(claim, after.old), before.way(True), onward.under(before.new), after.way(False))
        lemma = cite(schemas.induction, step, claim, base, inner.high + 1)
        return follows(goal, lemma, reached, start, inner.always(one))

    return Offer(
        [(context, substitute(claim, {step: base})), (inner.context.given(before.new), after.new)], conclude
    )


def _bases(context: Context, counter: Atom, claim: Condition, step: Atom) -> Iterator[tuple[Poly, Fact]]:
    """Lower bounds on `counter`: where a range starts, what a fact gives, and the greatest small number."""
    gaps = [a.args[3] + 1 - a.args[2] for a in subatoms(claim, bound=False) if a.op in SERIES]
    gaps = [substitute(gap, {step: counter.poly}) for gap in gaps]
    gaps += [
        part.args[0] for fact in context.facts for part in comparisons(fact.condition) if part.op == "ge"
    ]
    lines = [line for gap in gaps if (line := gap.linear_in(counter)) and line[0].value == 1]
    starts = [-line[1] for line in lines if line[1].is_whole]
    numbers = sorted({ZERO, ONE, *[s for s in starts if s.value is not None]}, key=lambda s: -s.offset)
    ranges = [-line[1] for gap in gaps[:1] if (line := gap.linear_in(counter)) and line[0].value == 1]
    symbolic = [start for start in [*ranges, *starts] if start.value is None and start.is_whole]
    greatest = islice((n for n in numbers if context.holds(ge(counter.poly, n))), 1)
    ordered = dict.fromkeys([*symbolic[: len(ranges)], *greatest, *symbolic])
    return ((base, fact) for base in ordered if (fact := context.holds(ge(counter.poly, base))))


def small_values(context: Context, goal: Condition) -> Iterator[Offer]:
    """Bounds on exp, log and sums are loosest at the first values of an integer, so those go one by one."""
    hard = [atom for atom in subatoms(goal) if atom.op in ("exp", "log", "power", *SERIES)]
    counters = sorted({v for atom in hard for v in atom.free & goal.free if v.op == "integer"}, key=str)
    for counter in counters[:2]:
        least = next(
            ((n, fact) for n in (4, 3, 2, 1, 0) if (fact := context.holds(ge(counter.poly, n)))), None
        )
        for number in (1, 4, 12) if least else ():
            assert least
            yield _one_by_one(context, goal, counter, range(least[0], least[0] + number), least[1])


def _one_by_one(context: Context, goal: Condition, counter: Atom, values: range, reached: Fact) -> Offer:
    later = ge(counter.poly, values.stop)
    cases = {n: eq(counter.poly, n) for n in values}
    at = {n: replaced(goal, {counter: ONE * n}, assumed(case)) for n, case in cases.items()}

    def conclude(rest: Fact, *firsts: Fact) -> Fact:
        each = [at[n].backward(fact).under(cases[n]) for n, fact in zip(values, firsts, strict=True)]
        return follows(
            goal, reached, rest.under(later), *each, *[antisymmetry(counter.poly - n) for n in values]
        )

    return Offer(
        [(context.given(later), goal), *[(context.given(cases[n]), at[n].new) for n in values]], conclude
    )


def invariant(context: Context, goal: Condition) -> Iterator[Offer]:
    """Show first that a sequence keeps its sign."""
    for atom in subatoms(goal, bound=False):
        if atom.is_entry and len(atom.args) == 1 and atom.args[0].is_whole and atom.args[0].value is None:
            index = context.fresh("integer", goal)
            entry = Atom(atom.op, (index.poly,), atom.name).poly
            if not atom.is_vector and not context.holds(ge(atom.poly)):
                for test in (gt, ge):
                    keeps = build.quantified("all", index, test(entry), ZERO, atom.args[0])
                    goals = [(context, keeps), (context.given(keeps), goal)]
                    yield Offer(goals, lambda kept, rest: follows(goal, kept, rest.under(kept.condition)))
            return
