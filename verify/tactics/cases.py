"""Tactics that split a goal into cases or into its two directions, bound a `min` or `max`, or take logarithms."""

from collections.abc import Iterator
from functools import partial

from verify.algebra import build
from verify.algebra.build import eq, ge, gt, negation
from verify.algebra.terms import DIMENSION, ONE, ZERO, Atom, Condition, Poly, add, from_monomial, subatoms
from verify.kernel import lemmas, schemas
from verify.tactics import facts
from verify.tactics.context import Context
from verify.tactics.facts import (
    Fact,
    Iff,
    antisymmetry,
    assumed,
    cite,
    follows,
    instances_of,
    nonzero,
    replaced,
    sum_of_products,
)
from verify.tactics.logic import Proof
from verify.tactics.offers import Offer, by_cases, on_simplified
from verify.tactics.simplify import Simplifier

NO_DIMENSION = ge(-DIMENSION.poly)


def cases(context: Context, goal: Condition) -> Iterator[Offer]:
    """On whether the base of a power is 0, or on the test of a branch, those of `min` and `max` last."""
    atoms = subatoms(Simplifier(context).condition(goal).new, bound=False)
    tests = [eq(a.args[0]) for a in atoms if a.op == "power" and not context.holds(build.ne(a.args[0]))]
    tests += [eq(a.args[0]) for a in subatoms(goal) if a.op == "power" and a.args[0].free <= goal.free]
    tests = [test for test in tests if not context.holds(test) and not context.holds(negation(test))]
    branches = sorted([atom for atom in atoms if atom.op == "if"], key=lambda atom: abs(_extreme_side(atom)))
    for test in [*tests, *[atom.args[0] for atom in branches]][:1]:
        yield by_cases(context, goal, *facts.cases(test), negation(test))


def _extreme_side(atom: Atom) -> int:
    """1 for a `max` of two values, -1 for a `min`, and 0 for anything else."""
    sides = (
        side
        for side in (1, -1)
        if atom.op == "if" and atom.args[0] == ge((atom.args[1] - atom.args[2]) * side)
    )
    return next(sides, 0)


@on_simplified("ge", "gt")
def at_one_arm(context: Context, goal: Condition) -> Iterator[Offer]:
    """A goal that gets harder as a `min` grows may take any of its arms for it, and likewise for a `max`."""
    for atom in goal.args[0].atoms:
        powers = goal.args[0].by_power(atom)
        if (side := _extreme_side(atom)) and atom not in subatoms(*powers.values()):
            yield from (_at_arm(context, goal, atom, arm, side) for arm in atom.args[1:])


def _at_arm(context: Context, goal: Condition, extreme: Atom, arm: Poly, side: int) -> Offer:
    powers = {n: factor * side for n, factor in goal.args[0].by_power(extreme).items() if n}
    high, low = (extreme.poly, arm)[::side]
    gains = {n: high**n - low**n for n in powers}
    rest = goal.args[0] - add(powers[n] * gains[n] for n in powers)
    signs = [*map(ge, powers.values()), *[ge(low)] * (max(powers) > 1)]

    def conclude(*known: Fact) -> Fact:
        arithmetic = context.session.arithmetic
        steps: list[Proof] = [ordered := arithmetic(ge(high, low), *instances_of(lemmas.definition, extreme))]
        if max(powers) > 1:
            steps.append(arithmetic(ge(high), ordered, known[-2]))
            steps += [cite(lemmas.rising_powers, "ge", high, low, n) for n in powers]
        products = [
            (ONE, ((goal.op, rest),)),
            *[(ONE, (("ge", powers[n]), ("ge", gains[n]))) for n in powers],
        ]
        return sum_of_products(goal.op, goal.args[0], products, *steps, *known)

    return Offer([(context, part) for part in (*signs, build.compare(goal.op, rest))], conclude)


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
