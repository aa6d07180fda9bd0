"""Signs on a box, sums of squares and measures of descent, against sampling."""

from contextlib import suppress
from itertools import combinations, combinations_with_replacement, product
from types import SimpleNamespace

import pytest
from flint import fmpq
from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.ratios import Box, Side, generators
from verify.algebra.sorts import Invalid
from verify.algebra.terms import ONE, ZERO
from verify.effort import Effort
from verify.errors import InputError
from verify.kernel.descent import is_well_founded
from verify.kernel.runs.combination import cliques, combined, is_semidefinite, without_nulls
from verify.kernel.runs.region import FreeRegion, Region, coordinate
from verify.language.load import loads
from verify.language.tree import walk

from .draws import ROUNDS, Draw, X, Y, x, y
from .evaluator import Point, Truth

UNIT, (A, B) = generators(2)
SIDES = [Side(False, False), *[Side(True, *rest) for rest in product((False, True), repeat=3)]]


def samples(side, closed=False):
    values = [fmpq(n, 6) for n in (1, 2, 3, 4)] + [fmpq(0)] * (closed or side.reaches_start)
    values += [fmpq(1)] * (closed or side.reaches_end or not side.ends)
    return (
        values + [fmpq(2), fmpq(30)] * (not side.ends) + [fmpq(-1), fmpq(-1, 2), fmpq(0)] * (not side.starts)
    )


def polynomial(d):
    def factor():
        return d.choice([A, B, UNIT - A, UNIT - B, A - B, A * 2 - 1, UNIT, UNIT, UNIT * -1, A * 3 - 2])

    return sum((factor() * factor() * d.one(UNIT, factor) for _ in range(d.randint(1, 3))), UNIT * 0)


def at(ratio, point):
    return ratio.above(*point) / ratio.below(*point)


def test_signs_on_a_box():
    d, signs, zeros = Draw("box"), 0, 0
    for _ in range(600 * ROUNDS):
        sides, above, below = d.choices(SIDES, k=2), polynomial(d), d.one(UNIT, polynomial(d)) or UNIT
        box, ratio = Box(sides, lambda _: None), above / below
        if box.is_nonnegative(ratio):
            signs += 1
            points = product(*[samples(side, closed=True) for side in sides])
            assert all(ratio.above(*p) * ratio.below(*p) >= 0 for p in points), (ratio, sides)
        if box.is_nowhere_zero(above.above):
            zeros += 1
            assert all(above.above(*p) for p in product(*map(samples, sides))), (above, sides)
    assert min(signs, zeros) >= 50


def test_the_constants_are_at_a_point_of_the_box_and_no_pole_is_there():
    d, first, second, tried = Draw("region"), coordinate(0).poly, coordinate(1).poly, 0
    for _ in range(1500 * ROUNDS):
        point = Point(0, {X: mpq(d.randint(0, 3), 2), Y: mpq(d.randint(0, 3), 2)})
        limits = [(ZERO, ONE), (d.one(ZERO, ZERO, first), d.one(ONE, first, build.inverse(first)))]
        ops = [(d.one("ge", "ge", "gt", ""), d.one("ge", "gt", "", "")) for _ in limits]
        rows = tuple((v, *zip(o, ends, strict=True)) for v, o, ends in zip((x, y), ops, limits, strict=True))
        table = (X, first), (Y, d.one(second, second, second, first))
        poly = x * build.inverse(d.one(x, y, x - y, 1 - x, x + y, 1 + x)) + y
        with suppress(Invalid):
            region = Region(rows, table, lambda c, p=point: p.truth(c) is Truth.TRUE, Effort(10**9))
            ratio, places = region.of_constants(poly), []
            inner = point.where({coordinate(0): point.bound[X]})
            for (value, (_, low), (ends, high)), side in zip(rows, region.box.sides, strict=True):
                width = inner.value(high - low) if ends else 1
                u = inner.value(value - low) / width if width else mpq(1, 2)
                assert not side.starts or u > 0 or (u == 0 and side.reaches_start)
                assert not side.ends or u < 1 or (u == 1 and side.reaches_end)
                places.append(fmpq(int(u.numerator), int(u.denominator)))
            assert str(at(ratio, places)) == str(point.value(poly)), (rows, poly, point.bound)
            tried += 1
    assert tried >= 50


def leaves(free):
    """As much of `Forms` as the matrices need, with one block."""
    return SimpleNamespace(
        leaves=[SimpleNamespace(block=0)] * 6,
        are_orthogonal=lambda a, b: (a, b) in free,
        calculation=SimpleNamespace(run=SimpleNamespace(effort=Effort(10**12))),
    )


def unit_square():
    limits = ("ge", ZERO), ("ge", ONE)
    return Region(((x, *limits), (y, *limits)), (), lambda _: True, Effort(10**12))


def square(row):
    pairs = combinations_with_replacement(sorted(row), 2)
    return {(a, b): v for a, b in pairs if (v := row[a] * row[b] * (1 if a == b else 2))}


def squares(d, count, size=4):
    form = {}
    for _ in range(count):
        row = {
            leaf: d.one(UNIT, UNIT * -1, UNIT * 2, A, UNIT - B)
            for leaf in d.sample(range(size), d.randint(1, 3))
        }
        form = combined(form, square(row), d.one(UNIT, UNIT, A))
    return form


def form_at(form, point, vectors):
    gram = {(a, b): sum(p * q for p, q in zip(vectors[a], vectors[b], strict=True)) for a, b in form}
    return sum((at(value, point) * gram[cell] for cell, value in form.items()), fmpq(0))


def test_a_semidefinite_form_is_nowhere_negative_where_its_leaves_are_orthogonal():
    d, box, accepted = Draw("forms"), unit_square(), []
    for _ in range(150 * ROUNDS):
        supports = [d.sample(range(3), d.randint(1, 2)) for _ in range(4)]
        free = {(a, b) for a, b in combinations(range(4), 2) if not {*supports[a]} & {*supports[b]}}
        cell = tuple(sorted(d.choices(range(4), k=2)))
        form = combined(squares(d, d.randint(1, 5)), {cell: UNIT}, d.one(UNIT * 3, UNIT * -2, A - 1, -B))
        accepted.append(is_semidefinite(form, leaves(free), box))
        for _ in range(40 * accepted[-1]):
            vectors = [[d.randint(-3, 3) * (n in support) for n in range(3)] for support in supports]
            assert form_at(form, [fmpq(d.randint(0, 2), 2) for _ in range(2)], vectors) >= 0, (form, free)
    assert 20 <= sum(accepted) <= len(accepted) - 20


def at_one_point(values):
    """A region that knows just what is true there."""
    known = dict(zip((X, Y), (ONE * value for value in values), strict=True))
    return FreeRegion((X, Y), lambda c: build.substitute(c, known) == build.TRUE, Effort(10**12))


def test_a_form_that_is_accepted_at_the_true_values_is_not_negative_there():
    d, accepted = Draw("true values"), []
    for _ in range(200 * ROUNDS):
        values, cell = [d.randint(-1, 2) for _ in range(2)], tuple(sorted(d.choices(range(4), k=2)))
        form = combined(squares(d, d.randint(1, 4)), {cell: UNIT}, d.one(UNIT * 3, A, A - 1, -B, A * B))
        accepted.append(is_semidefinite(form, leaves(set()), at_one_point(values)))
        for _ in range(40 * accepted[-1]):
            vectors = [[d.randint(-3, 3)] for _ in range(4)]
            assert form_at(form, list(map(fmpq, values)), vectors) >= 0, (form, values)
    assert 20 <= sum(accepted) <= len(accepted) - 20


def test_a_pivot_that_may_be_zero_at_the_true_values_eliminates_nothing():
    # At x = y = 0 this is 2uv.
    form = {(0, 0): A, (0, 1): UNIT * 2, (1, 1): B}
    assert is_semidefinite(form, leaves(set()), at_one_point([1, 1]))
    assert not is_semidefinite(form, leaves(set()), at_one_point([0, 0]))


def test_the_cliques_make_a_chordal_graph_with_every_entry_that_is_not_free():
    d = Draw("cliques")
    for _ in range(200 * ROUNDS):
        pairs = list(combinations(range(6), 2))
        free = set(d.sample(pairs, d.randint(0, 12)))
        found = list(map(set, cliques(range(6), leaves(free))))
        assert all(
            any({a, b} <= own for own in found) for a, b in {*pairs, *[(n, n) for n in range(6)]} - free
        )
        # The running intersection property, which a semidefinite completion needs.
        for n, own in enumerate(found[:-1]):
            assert any(own & set().union(*found[n + 1 :]) <= later for later in found[n + 1 :]), free


def test_null_vectors_change_no_value():
    d, changed = Draw("nulls"), 0
    region = unit_square()
    for _ in range(60 * ROUNDS):
        rows = [{n: d.one(UNIT, UNIT * -1, A, UNIT + B) for n in d.sample(range(4), 2)} for _ in range(2)]
        nulls, form = [combined({}, square(row), d.one(UNIT, A)) for row in rows], squares(d, 3)
        (rest,) = without_nulls([form], nulls, region)
        point = [fmpq(d.randint(0, 1)) for _ in range(2)]
        for values in d.sample(list(product([(-1,), (0,), (1,), (2,)], repeat=4)), 100):
            if not any(form_at(null, point, values) for null in nulls):
                assert form_at(rest, point, values) == form_at(form, point, values), (form, nulls)
                changed += rest != form
    assert changed >= 50


def recurrences(d):
    def index(variables):
        v = d.choice(variables)
        return d.one(v, v, v, v, "0", "1", "2", f"{v}+1", f"{v}-1", f"max({v}-1, 1)", f"2*{v}", f"3-{v}")

    def reads(*variables):
        def one():
            return d.one(f"X[{index(variables)}]", f"Y[{index(variables[:1])},{index(variables[-1:])}]")

        return " + ".join(one() for _ in range(d.randint(1, 2)))

    lines = ["let X[0] = 1", f"let X[t+1] = {reads('t')}", f"let Y[t,0] = {reads('t')}"]
    return "\n".join([*lines, f"let Y[t,k+1] = {reads('t', 'k')}"])


def whole(tree, scope):
    args = [whole(arg, scope) for arg in tree.args]
    if tree.op in ("number", "var"):
        return int(tree.value) if tree.op == "number" else scope[tree.name]
    return {"add": sum, "max": max, "neg": lambda a: -a[0], "mul": lambda a: a[0] * a[1]}[tree.op](args)


def ends(rules, entry, above, done):
    """Whether every chain of entries from this one does."""
    if entry in above or len(above) > 150:
        return False
    for rule in rules if entry not in done else ():
        if rule.name == entry[0] and (scope := rule.match(entry[1])) is not None:
            refs = [part for part in walk(rule.body) if part.op == "ref"]
            needed = [(ref.name, tuple(whole(arg, scope) for arg in ref.args)) for ref in refs]
            if not all(ends(rules, other, [*above, entry], done) for other in needed):
                return False
    done.add(entry)
    return True


def test_a_well_founded_recurrence_can_be_evaluated():
    d, verdicts = Draw("descent"), []
    for _ in range(200 * ROUNDS):
        with suppress(InputError):
            source = recurrences(d)
            rules = [rule for group in loads(source).rules.values() for rule in group]
            verdicts.append(is_well_founded(rules, Effort(10**9)))
            entries = [
                *[("X", (t,)) for t in range(4)],
                *[("Y", pair) for pair in product(range(4), repeat=2)],
            ]
            assert not verdicts[-1] or all(ends(rules, entry, [], set()) for entry in entries), source
    assert min(verdicts.count(True), verdicts.count(False)) >= 5


@pytest.mark.parametrize(
    ("body", "holds"),
    [
        ("sum(X[s] for s in 0..t)", True),
        ("sum(X[s] for s in 0..t+1)", False),
        ("sum(X[t] for t in 0..n)", False),
        ("X[max(t - 2, 0)]", True),
        ("X[max(t, n)]", False),
        ("X[t - n]", False),
    ],
)
def test_a_measure_sees_through_sums_and_maxima(body, holds):
    with suppress(*[InputError] * (not holds)):
        rules = loads(f"integer n\nlet X[0] = 1\nlet X[t+1] = {body}").rules["X"]
        assert is_well_founded(rules, Effort(10**6)) == holds
