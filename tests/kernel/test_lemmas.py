"""Every condition that a lemma yields is true at random points."""

import ast
import inspect
from collections import Counter
from contextlib import suppress

import pytest
from gmpy2 import mpq

from verify.algebra import build, lemmas
from verify.algebra.build import between, eq, ge, gt, implies
from verify.algebra.sorts import Invalid, checked
from verify.algebra.terms import ONE, ZERO, Poly, subatoms
from verify.errors import TooMuchWork
from verify.kernel import functions, rules, schemas, series

from .draws import ROUNDS, Draw, T, W, X, Y, entry, m, n, raw, t, u, unmerged, v, w, x, y, z
from .evaluator import Point, Truth, Unknown

MODULES = (schemas, lemmas, series, functions)
LEMMAS = {lemma.__name__: lemma for module in MODULES for lemma in module.LEMMAS}


def instance(d):
    variable, value, body = d.one(
        lambda: (T, d.one(d.whole, d.number), d.one(d.formula, ge(t**2, t), ge(entry(t)))),
        lambda: (X, d.one(d.number, d.vector), d.one(d.formula, ge(x**2 + z))),
        # Only vectors of the space are orthogonal to this one.
        lambda: (W, d.one(d.vector, ZERO), eq(build.dot(w, raw("unit", d.one(0, 1, n)).poly))),
    )
    limits = d.one((), lambda: d.limits(T)) if variable == T else ()
    return raw(d.one("all", "all", "all", "any"), variable, body, *limits), value


def changes(d, term):
    atoms = [atom for atom in subatoms(term) if atom.op not in build.CONDITIONS] or [X]
    chosen = [d.choice(atoms) for _ in range(d.one(1, 1, 2))]
    return term, tuple((a, d.vector(0) if a.is_vector else d.one(ZERO, ONE, t, d.number)) for a in chosen)


def congruence(d):
    atom = d.atom()
    others = [d.one(a, u if a.is_vector else d.number(0)) if isinstance(a, Poly) else ONE for a in atom.args]
    return atom, tuple(others)


def gram(d):
    form = d.one(x**2, z * x**2, x * y, (x - z * y) ** 2, x * y * z + x**2 + y**2, x**2 + y, x**3 * y)
    return form * d.one(ONE, ONE, lambda: d.number(0)), ((X, d.vector(0)), (Y, d.one(ZERO, d.vector)))


def log_of_product(d):
    factors = tuple((d.number(), d.randint(-2, 2)) for _ in range(d.randint(0, 2)))
    product = ONE
    for factor, power in factors:
        product *= build.rational_power(factor, mpq(power))
    return d.one(product, product, d.number), factors


def two_powers(d):
    base, exponent = d.number(0), d.number(0)
    other = d.one(exponent, lambda: exponent + d.randint(-4, 4), lambda: d.number(0))
    return raw("power", base, exponent), raw("power", d.one(base, lambda: d.number(0)), other)


def proportional(d):
    exponent = d.number()
    return raw("exp", exponent), raw("exp", exponent * d.constant() + d.one(0, 0, 0, 1))


def same_series(d):
    span, term = d.span(), d.one(d.term, d.term, d.vector)
    other = d.one(term * x, term * entry(t), d.term)
    return d.kind(), span, term, other, d.one(span[1], d.whole), d.one(span[2], d.whole)


def weighted_squares(d):
    term, weight = d.one(d.term, d.vector), d.one(ONE, entry(t), x)
    square = build.dot(term, term) if term.is_vector else term**2
    return d.span(), term, weight, square * build.inverse(weight)


def geometric(d):
    def factor():
        line = d.one(1, 1, -1, 2, -2, 3, x) * t + d.one(0, 1, n, y, t**2)
        return unmerged(d.one(raw("exp", line), raw("power", d.one(x, x, y, -1, 0, t), line)), d.one(1, 1, 2))

    return d.span(), factor() * d.one(1, -2, factor) * t ** d.one(0, 0, 1, 2)


def integrals(d):
    line = d.one(1, 1, 2, -1, x) * t + d.one(0, 1, 3, y)
    root = raw("root", line, d.one(2, 3))
    atom = d.one(T, root, raw("inverse", line), raw("inverse", root.poly))
    return d.span(), unmerged(atom, d.randint(1, 4)) * d.one(1, 1, 1, root.poly, 2)


def on_every_path(d):
    path, other = (raw("outcome", name=name) for name in ("%path", "%other"))
    value = entry(path.poly)
    term = d.one(value, value**2, value**2 + x, value * entry(other.poly), lambda: value * d.number(0))
    return path, d.one((), (other.poly, ZERO, t), (path.poly, ONE)), d.relation(), term


def unrolling(d):
    value, factor = d.one(entry(t), t**2, d.term), d.one(x, entry(t + 1), t, d.term)
    tight = build.substitute(value, {T: t + 1}) - factor * value
    return d.span(), value, factor, d.one(tight, tight, tight + y, d.term)


def builtin(d):
    kept, vector = d.one(ONE, ONE, n, x, d.whole), d.one(d.vector, d.vector, u, ZERO)
    return (raw(d.one("vector", "vector", "real"), kept, vector, name=d.one("?top", "?top", "?top", "top")),)


def numbers(count):
    return lambda d: tuple(d.number(d.one(0, 0, 1, 2)) for _ in range(count))


def vectors(count, depth=1):
    return lambda d: tuple(d.one(*[lambda: d.vector(depth)] * 6, ZERO) for _ in range(count))


def on_the_graph(d):
    return d.one("exp", "log"), d.number(d.one(0, 0, 1))


ARGUMENTS = {
    "instance": instance,
    "equal_values": lambda d: changes(d, d.one(lambda: d.number(2), lambda: d.atom("sum", 2).poly, d.vector)),
    "equal_conditions": lambda d: changes(d, d.formula(d.one(1, 2))),
    "congruence": congruence,
    "branch": lambda d: (d.formula(), d.number(), d.number()),
    "induction": lambda d: (T, d.one(d.formula, ge(entry(t)), ge(n, t), ge(t, m)), *d.limits()),
    "gram": gram,
    "square": vectors(1),
    "cauchy_schwarz": vectors(2),
    "lengths": vectors(2),
    "determinant": vectors(3, 0),
    "no_dimension": vectors(1, 2),
    "far_away": lambda d: (d.one(W, W, X), d.one(lambda: d.number(0), x**2, build.dot(w, w) + 1)),
    "definition": lambda d: (d.atom(d.one(None, None, "power", "sum")),),
    "keeps_sign": lambda d: (d.atom(d.one("inverse", "root", "log"), 2),),
    "division": lambda d: (d.whole(), d.whole()),
    "reciprocal": numbers(1),
    "raised_root": lambda d: (d.atom(d.one("root", "root", "power"), 2),),
    "rising_powers": lambda d: (d.relation(), *numbers(2)(d), d.randint(0, 3)),
    "two_waves": lambda d: (d.atom(d.one("sin", "cos")), d.atom(d.one("sin", "cos"))),
    "power_of_positive": numbers(2),
    "power_of_zero": numbers(2),
    "one_more_factor": numbers(2),
    "rational_power": lambda d: (d.number(2), d.constant()),
    "two_powers": two_powers,
    "bernoulli": numbers(2),
    "convexity": lambda d: (on_the_graph(d), on_the_graph(d), d.randint(0, 2)),
    "logarithms": lambda d: (d.relation(), *numbers(4)(d)),
    "log_of_product": log_of_product,
    "proportional": proportional,
    "empty": lambda d: (d.kind(), d.span(), d.either_sort()),
    "termwise": lambda d: (d.kind(), d.span(), d.relation(), d.term(), d.one(1, 1, -1, -1, 0, 2)),
    "same_series": same_series,
    "split": lambda d: (d.one("sum", "prod", d.kind), d.span(), d.one(d.term, d.vector), d.whole()),
    "shift": lambda d: (d.span(), d.one(d.term, d.vector), d.whole()),
    "other_limits": lambda d: (d.span(), d.term(), *d.limits()),
    "attained": lambda d: (d.kind(), d.span(), d.term()),
    "one_term": lambda d: (d.kind(), d.span(), d.term(), d.whole()),
    "bounded_terms": lambda d: (d.span(), d.term(), d.number(0)),
    "product_bounds": lambda d: (d.span(), d.term()),
    "weighted_squares": weighted_squares,
    "mean_square": lambda d: (d.span(), d.one(d.term, d.vector)),
    "harmonic_mean": lambda d: (d.span(), d.term()),
    "geometric": geometric,
    "integrals": integrals,
    "on_every_path": on_every_path,
    "unrolling": unrolling,
    "prefixes": lambda d: (d.span(), d.one(d.term, d.vector, t, entry(t, sort="vector"))),
    "builtin": builtin,
    "integrated": lambda d: (
        "f",
        d.one((), (t,)),
        d.vector(0),
        d.vector(0),
        d.one(lambda: d.number(0), 9 + x**2),
    ),
    "affine_gradient": lambda d: ("f", d.one((), (t,), (n, x)), d.vector(2)),
}
# These have many cases, or premises that seldom hold.
DRAWS = {"definition": 400, "geometric": 250, "instance": 200, "same_series": 150, "equal_values": 150}


def polys(value):
    if isinstance(value, tuple):
        return [poly for part in value for poly in polys(part)]
    return [value] if isinstance(value, Poly) else []


def place(generator):
    """The `yield` at which a lemma has stopped, perhaps in a function that it calls."""
    while inspect.isgenerator(inner := generator.gi_yieldfrom) and inner.gi_code.co_name != "<genexpr>":
        generator = inner
    return generator.gi_code.co_name, generator.gi_frame.f_lineno


def places(function):
    """Each `yield` of a lemma, and of the functions that it yields from."""
    lines, first = inspect.getsourcelines(function)
    for node in ast.walk(ast.parse(inspect.cleandoc("\n" + "".join(lines)))):
        called = isinstance(node, ast.YieldFrom) and isinstance(node.value, ast.Call)
        if called:
            yield from places(function.__globals__[node.value.func.id])
        elif isinstance(node, (ast.Yield, ast.YieldFrom)):
            yield function.__name__, first + node.lineno - 1


def tried(lemma, arguments, draws=80):
    """Raises if a condition is false. Counts, for each `yield`, the points where its conclusion was put to the test."""
    draw, tested, truths = Draw(lemma.__name__), Counter(), Counter()
    for _ in range(draws * ROUNDS):
        with suppress(Invalid, TooMuchWork):
            given = arguments(draw)
            generator = checked(lemma, given)
            found = [(place(generator), condition) for condition in generator]
            for seed in draw.sample(range(10**6), 6) if found else ():
                with suppress(Unknown):
                    is_quantified = lemma.__name__ in ("instance", "gram")
                    point = Point(seed, witnesses=[*map(Point(seed).value, polys(given) * is_quantified)])
                    for where, condition in found:
                        parts = condition.args if condition.op == "or" else (condition,)
                        *escapes, conclusion = [point.truth(part) for part in parts] or [Truth.FALSE]
                        truth = max([*escapes, conclusion])
                        assert truth, f"{lemma.__name__}{given} gives {condition!r}, false at {point}"
                        truths[truth] += 1
                        is_tested = conclusion >= Truth.TIE and not any(escapes)
                        tested[where] += is_tested and condition != build.TRUE
    return tested, truths


def test_every_lemma_that_can_be_cited_is_tried():
    """`family` has a file of its own."""
    assert ARGUMENTS.keys() | {"family"} == rules._LEMMAS.keys()
    assert len(ARGUMENTS) == sum(len(module.LEMMAS) for module in MODULES), "two lemmas share a name"


@pytest.mark.parametrize("name", LEMMAS)
def test_a_lemma_is_true_and_its_premises_were_met(name):
    tested, truths = tried(LEMMAS[name], ARGUMENTS[name], DRAWS.get(name, 80))
    assert {where: tested[where] for where in places(LEMMAS[name]) if tested[where] < 5} == {}
    assert truths[Truth.UNKNOWN] < truths.total() / 10


def inverse_at_zero(a: Poly):
    yield eq(a * build.inverse(a), 1)


def strict_tangent(a: Poly):
    yield gt(build.exp(a), 1 + a)


def nearly_an_identity(a: Poly):
    yield implies(gt(a), eq(build.exp(build.log(a)), a + mpq(1, 10**30)))


def root_of_a_negative(a: Poly):
    yield eq(build.root(a, 3) ** 3, a)


def reversed_range(span: tuple, term: Poly):
    yield eq(series.over(span, t), lemmas.power_sum(1, *span[1:]))


def shift_by_the_index(span: tuple, term: Poly):
    moved = build.substitute(term, {T: 2 * t})
    yield eq(series.over(span, term), series.over((T, span[1] - t, span[2] - t), moved))


def split_outside(span: tuple, term: Poly):
    parts = series.over((T, span[1], m), term) + series.over((T, m + 1, span[2]), term)
    yield implies(between(span[1] - 2, m, span[2]), eq(series.over(span, term), parts))


def every_vector_is_in_the_space(a: Poly):
    yield implies(ge(-schemas.DIMENSION.poly), eq(a))


def every_gradient_is_affine(a: Poly):
    at_zero, once, twice = (functions.gradient_of("f", (), a * k) for k in range(3))
    yield eq(twice + at_zero, 2 * once)


@pytest.mark.parametrize(
    ("lemma", "arguments"),
    [
        *[(f, numbers(1)) for f in (inverse_at_zero, strict_tangent, nearly_an_identity, root_of_a_negative)],
        *[(f, ARGUMENTS["product_bounds"]) for f in (reversed_range, shift_by_the_index, split_outside)],
        *[(f, vectors(1)) for f in (every_vector_is_in_the_space, every_gradient_is_affine)],
    ],
)
def test_a_false_lemma_is_caught(lemma, arguments):
    with pytest.raises(AssertionError, match="false at"):
        tried(lemma, arguments)


def test_a_premise_that_is_never_met_is_noticed():
    def idle(a: Poly):
        yield implies(gt(-(a**2)), ge(z))

    tested, _ = tried(idle, numbers(1))
    assert [tested[where] for where in places(idle)] == [0]


@pytest.mark.parametrize("name", ["", "f:real(0)^1+1*g", "f~"])
def test_the_name_of_a_function_cannot_spell_a_term(name):
    with pytest.raises(Invalid):
        rules.lemma("affine_gradient", 0, (name, (), u + v))
