"""Tactics that split a goal into cases or into its two directions, bound a `min` or `max`, or take logarithms."""

from collections.abc import Iterator
from functools import partial

from verify.algebra import build, lemmas
from verify.algebra.build import both, eq, ge, gt, negation
from verify.algebra.terms import DIMENSION, ONE, ZERO, Atom, Condition, Poly, from_monomial, subatoms
from verify.kernel import rules, schemas
from verify.kernel.rules import Product
from verify.tactics.context import Context
from verify.tactics.facts import (
    Fact,
    Iff,
    antisymmetry,
    assumed,
    cite,
    denial,
    follows,
    nonzero,
    replaced,
)
from verify.tactics.logic import Proof
from verify.tactics.offers import Offer, by_cases, on_simplified
from verify.tactics.simplify import Simplifier

NO_DIMENSION = ge(-DIMENSION.poly)


def cases(context: Context, goal: Condition) -> Iterator[Offer]:
    """On whether the base of a power is 0, or on the test of a branch."""
    atoms = subatoms(Simplifier(context).condition(goal).new, bound=False)
    tests = [eq(a.args[0]) for a in atoms if a.op == "power" and not context.holds(build.ne(a.args[0]))]
    tests += [eq(a.args[0]) for a in subatoms(goal) if a.op == "power" and a.args[0].free <= goal.free]
    tests = [test for test in tests if not context.holds(test) and not context.holds(negation(test))]
    for test in [*tests, *[atom.args[0] for atom in atoms if atom.op == "if"]][:1]:
        yield by_cases(context, goal, test, negation(test))


def _values(poly: Poly) -> list[Poly]:
    """What a nest of branches can come to."""
    atom = poly.atom
    return [value for arm in atom.args[1:] for value in _values(arm)] if atom and atom.op == "if" else [poly]


def _has_extreme(poly: Poly, side: int) -> bool:
    """Whether a nest of branches holds a `max`, for the side 1, or a `min`, for -1."""
    if not (atom := poly.atom) or atom.op != "if":
        return False
    test, yes, no = atom.args
    return test == ge((yes - no) * side) or _has_extreme(yes, side) or _has_extreme(no, side)


def at_a_cap(context: Context, goal: Condition) -> Iterator[Offer]:
    """A goal that gets harder as a `min` grows may be proved at a value that caps it, and likewise for a `max`."""
    atoms = goal.args[0].atoms if goal.op in ("ge", "gt") else ()
    for atom in [atom for atom in atoms if atom.op == "if"]:
        powers = goal.args[0].by_power(atom)
        tests = (other.args[0] for other in subatoms(*powers.values()) if other.op == "if")
        is_alone = all(context.holds(test) or context.holds(negation(test)) for test in tests)
        found = is_alone and len(powers.keys() - {0}) == 1 and context.sign(powers[max(powers)], ge)
        if found and _has_extreme(atom.poly, found[0]):
            yield from (_at_value(context, goal, atom, value, *found) for value in _values(atom.poly))


def _at_value(context: Context, goal: Condition, branch: Atom, value: Poly, side: int, sign: Fact) -> Offer:
    degree, factor = max(goal.args[0].by_power(branch).items())
    high, low = (branch.poly, value)[::side]
    weight, gain = factor * side, high**degree - low**degree
    rest, matters = goal.args[0] - weight * gain, build.ne(weight)

    def conclude(capped: Fact, ordered: Fact, positive: Fact) -> Fact:
        rising = cite(lemmas.rising_powers, "ge", high, low, degree)
        left: Product = ONE, ((goal.op, rest),)
        ways = [(ONE, (("ge", weight), ("ge", gain))), (gain, (("eq", weight),))]
        either = [Proof(rules.sign, (left, way, (ONE, (denial(goal.op, goal.args[0]),)))) for way in ways]
        return follows(goal, *either, capped, sign, ordered.under(matters), positive, rising)

    positive = both(ge(low), ge(high)) if degree > 1 else build.TRUE
    goals = [
        (context, build.compare(goal.op, rest)),
        (context.given(matters), ge(high, low)),
        (context, positive),
    ]
    return Offer(goals, conclude)


def has_roots_in_branches(context: Context, goal: Condition) -> bool:
    def has_them(condition: Condition) -> bool:
        branches = [atom for atom in condition.inside_unbound if atom.op == "if"]
        return any(inner.op == "root" for atom in branches for inner in atom.inside)

    return has_them(goal) and has_them(Simplifier(context).condition(goal).new)


def collapsed(condition: Condition) -> Iff:
    """In dimension 0, which it assumes, every vector is 0."""
    vectors = [atom for atom in subatoms(condition, bound=False) if atom.is_vector and _is_in_the_space(atom)]
    steps = [cite(schemas.no_dimension, atom.poly) for atom in vectors]
    return replaced(condition, dict.fromkeys(vectors, ZERO), assumed(NO_DIMENSION), *steps)


def _is_in_the_space(vector: Atom) -> bool:
    return schemas.in_the_space(vector.poly) == build.TRUE


def dimension(context: Context, goal: Condition) -> Iterator[Offer]:
    depends = any(DIMENSION in fact.condition.free and fact.sources for fact in context.facts)
    if depends and (flat := collapsed(goal)).new != goal:
        some = negation(NO_DIMENSION)

        def conclude(general: Fact, trivial: Fact) -> Fact:
            return follows(goal, general.under(some), flat.backward(trivial).under(NO_DIMENSION))

        yield Offer([(context.given(some), goal), (context.given(NO_DIMENSION), flat.new)], conclude)


def both_ways(context: Context, goal: Condition) -> Iterator[Offer]:
    if goal.op == "eq" and any(atom.is_vector for atom in subatoms(goal)):
        poly = goal.args[0]
        yield Offer([(context, ge(poly)), (context, ge(-poly))], partial(follows, goal, antisymmetry(poly)))
    for side in (1, -1) if goal.op == "ne" else ():
        yield Offer([(context, gt(goal.args[0] * side))], partial(nonzero, goal.args[0], side))


@on_simplified("ge", "gt")
def logarithms(context: Context, goal: Condition) -> Iterator[Offer]:
    """p exp(x) >= q exp(y), for positive p and q, is x + log p >= y + log q."""
    groups = goal.args[0].grouped(lambda atom: atom.op == "exp")
    sides = {
        found[0]: (factor * found[0], build.log(from_monomial(monomial)), found[1])
        for monomial, factor in (groups.items() if len(groups) == 2 else ())
        if (found := context.sign(factor))
    }
    if len(sides) == 2:
        (p, x, above), (q, y, below) = sides[1], sides[-1]
        logged = build.compare(goal.op, x - y + build.log(p * build.inverse(q)))
        yield Offer(
            [(context, logged)],
            partial(follows, goal, cite(lemmas.logarithms, goal.op, p, x, q, y), above, below),
        )
