"""Putting a term in normal form, and substituting in it, keep its value."""

from collections import Counter
from contextlib import suppress

import pytest
from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.terms import CONDITIONS, RELATIONS, SERIES, ZERO, Atom, merged
from verify.errors import TooMuchWork
from verify.kernel import codec

from . import evaluator
from .draws import ROUNDS, Draw, N, S, T, U, W, X, Y, n, raw, t, unmerged, x
from .evaluator import Truth, Unknown, compared, decided, minus, rough

OPS = ("inverse", "root", "power", "exp", "log", "floor", "sin", "cos", "if", "dot", "real", *SERIES)


def read(point, term):
    return decided(point.truth(term)) if getattr(term, "op", "") in CONDITIONS else point.value(term)


def agree(case, draws=60):
    """`case` draws a built term, and a function that says what its value at a point must be."""
    draw, counts = Draw(0), Counter()
    for _ in range(draws * ROUNDS):
        with suppress(TooMuchWork):
            built, meant = case(draw)
            for point in draw.points(5):
                counts["tried"] += 1
                with suppress(Unknown):
                    a, b = read(point, built), meant(point)
                    same = a == b if isinstance(a, bool) else compared("eq", minus(a, b)) >= Truth.TIE
                    assert same, f"{built!r} is {a} and not {b} at {point}"
                    counts["decided"] += 1
    assert counts["decided"] > max(counts["tried"], 5 * draws) * 0.8


def normalised(atom, draw):
    return draw.normal(atom), lambda point: read(point, atom)


@pytest.mark.parametrize("op", OPS)
def test_the_normal_form_of_an_atom(op):
    agree(lambda d: normalised(d.atom(op, d.one(1, 2, 2, 3)), d), 100)


def test_the_normal_form_of_a_condition():
    agree(lambda d: normalised(d.formula(2), d), 200)


@pytest.mark.parametrize("op", RELATIONS)
def test_a_comparison_of_whole_numbers_is_rounded_the_right_way(op):
    agree(lambda d: normalised(raw(op, d.whole() * d.constant() + d.constant()), d))


@pytest.mark.parametrize("op", [*SERIES, "all", "any"])
def test_limits_that_are_not_whole_or_read_the_variable(op):
    def case(d):
        body = d.formula() if op in CONDITIONS else d.one(d.term, d.vector if op == "sum" else d.term)
        return normalised(raw(op, T, body, d.number(0), d.number(0)), d)

    agree(case)


@pytest.mark.parametrize("op", ["inverse", "root"])
def test_products_are_taken_apart(op):
    def case(d):
        scale = d.one(1, -1, 8, mpq(-4, 27), 2**50, 3**41 + 2)
        inside = d.number() ** d.randint(1, 5) * (d.number(0) + 1) * scale
        return normalised(raw(op, inside, *[d.randint(2, 4)] * (op == "root")), d)

    agree(case)


MEANINGS = {
    "absolute": (lambda a, b: build.absolute(a), lambda a, b: abs(a)),
    "larger": (build.larger, lambda a, b: max(a, b, key=rough)),
    "smaller": (build.smaller, lambda a, b: min(a, b, key=rough)),
    "product": (lambda a, b: merged(a * b), evaluator.times),
    "difference": (lambda a, b: a - b, minus),
    "whole": (lambda a, b: build.whole(a), lambda a, b: bool(evaluator.floor(a) == a)),
    "between": (
        lambda a, b: build.between(0, a, b),
        lambda a, b: evaluator.sign(a) >= 0 and evaluator.sign(minus(b, a)) >= 0,
    ),
    "power": (lambda a, b: build.power(build.absolute(a), b), lambda a, b: evaluator.power(abs(a), b)),
}


@pytest.mark.parametrize("name", MEANINGS)
def test_operations_on_numbers(name):
    def case(d):
        (make, meaning), a, b = MEANINGS[name], d.number(), d.one(d.number, d.constant)
        return make(a, b), lambda point: meaning(point.value(a), point.value(b))

    agree(case)


def test_negation_and_implication():
    def case(d):
        a, b = d.formula(2), d.formula()
        return build.implies(a, b), lambda point: not read(point, a) or read(point, b)

    agree(case, 150)


def test_inner_products_and_choices_of_vectors():
    def case(d):
        test, a, b, c = d.formula(0), d.vector(), d.vector(), d.vector()
        return (
            build.dot(build.choice(test, a, b), c),
            lambda point: evaluator.dot(point.value(a if read(point, test) else b), point.value(c)),
        )

    agree(case)


def test_substitution_is_simultaneous_and_captures_nothing():
    def case(d):
        term = d.one(lambda: d.number(3), lambda: d.formula(2), d.vector, lambda: d.atom(d.kind(), 2).poly)
        makers = {"integer": d.whole, "real": d.number, "vector": d.vector}
        values = {atom: makers[atom.op]() for atom in d.sample([T, S, N, X, Y, U, W], 3)}

        def meant(point):
            moved = {atom: point.value(value) for atom, value in values.items()}
            # The polynomial 0 is also the zero vector.
            moved |= {atom: {} for atom, value in moved.items() if atom.is_vector and not value}
            return read(point.where(moved), term)

        return build.substitute(term, values), meant

    agree(case, 400)


def test_a_wrong_rewriting_is_caught():
    with pytest.raises(AssertionError, match="and not"):
        agree(lambda d: (x, lambda point: point.value(raw("root", x**2, 2))))


def test_a_sum_keeps_the_power_of_an_exponential():
    total = build.series("sum", T, unmerged(raw("exp", t + x), 2), ZERO, n)
    assert total == build.series("sum", T, build.exp(2 * t + 2 * x), ZERO, n)


def test_a_sum_whose_terms_vanish_in_normal_form():
    assert build.series("sum", T, raw("least", S, t, 0, -1).poly, ZERO, n) == ZERO


def shape(term):
    if isinstance(term, Atom):
        return term.op, term.name, tuple(map(shape, term.args))
    return frozenset((c, tuple((shape(atom), k) for atom, k in m)) for m, c in term.terms.items())


def test_terms_with_the_same_spelling_are_the_same():
    draw, seen = Draw(0), {}
    entries = [raw("real", *[0] * count, name="a") for count in range(3)]
    for atom in [*entries, *[draw.atom(depth=draw.randint(1, 3)) for _ in range(500)]]:
        assert seen.setdefault(atom, shape(atom)) == shape(atom)


def test_a_term_is_read_back_as_it_was_written():
    draw, table = Draw(0), codec.Table()
    terms = [draw.one(lambda: draw.number(2), draw.formula, draw.vector) for _ in range(200)]
    numbers = list(map(table.number, terms))
    found = codec.terms(table.rows)
    assert [shape(found[number]) for number in numbers] == list(map(shape, terms))
