"""Lemmas about equality, quantifiers, induction and vectors. Each yields conditions that are always true."""

from collections.abc import Iterator

from verify.algebra import build
from verify.algebra.build import (
    TRUE,
    between,
    both,
    dot,
    either,
    eq,
    ge,
    implies,
    quantified,
    substitute,
)
from verify.algebra.sorts import Formula, Index, Number, Value, Variable, Vector, Whole, require
from verify.algebra.terms import BINDERS, DIMENSION, ZERO, Atom, Condition, Poly, add


def within(binder: Atom, value: Poly) -> Condition:
    return between(binder.args[2], value, binder.args[3]) if binder.args[2:] else TRUE


def in_the_space(value: Poly) -> Condition:
    """A unit vector may come from a branch that is not taken, and then lie outside the dimension."""
    parts = []
    for atom in (atom for atom in value.atoms if atom.is_vector):
        if atom.op == "unit":
            parts += [between(0, atom.args[0], DIMENSION.poly - 1), build.whole(atom.args[0])]
        elif atom.op in BINDERS and (inside := in_the_space(atom.args[1])) != TRUE:
            parts.append(quantified("all", atom.args[0], inside, *atom.args[2:] * (atom.op == "sum")))
    return both(*parts)


def suits(variable: Atom, value: Poly) -> bool:
    return _alike(variable.poly, value) and (variable.op != "integer" or value.is_whole)


def _alike(old: Poly, new: Poly) -> bool:
    return old.is_outcome == new.is_outcome and (old.is_vector == new.is_vector or ZERO in (old, new))


def instance(binder: Formula, value: Poly) -> Iterator[Condition]:
    require(binder.op == "all" and suits(binder.args[0], value), "a value does not suit its quantifier")
    yield implies(both(binder, within(binder, value), in_the_space(value)), build.at(binder, value))


def equal_values(poly: Poly, changes: tuple[tuple[Value, Poly], ...]) -> Iterator[Condition]:
    """Atoms may be replaced by what they equal, at any depth."""
    yield implies(_equations(changes), eq(poly, substitute(poly, dict(changes))))


def equal_conditions(condition: Formula, changes: tuple[tuple[Value, Poly], ...]) -> Iterator[Condition]:
    equations, changed = _equations(changes), substitute(condition, dict(changes))
    yield implies(both(equations, condition), changed)
    yield implies(both(equations, changed), condition)


def _equations(changes: tuple[tuple[Atom, Poly], ...]) -> Condition:
    require(all(_alike(atom.poly, value) for atom, value in changes), "a number is confused with a vector")
    return both(*[eq(atom.poly, value) for atom, value in changes])


def congruence(atom: Value, arguments: tuple[Poly, ...]) -> Iterator[Condition]:
    """Equal arguments give equal values."""
    require(
        atom.op not in (*BINDERS, "if") and len(arguments) == len(atom.args), "these are not its arguments"
    )
    require(all(map(_alike, atom.args, arguments, strict=True)), "a number is confused with a vector")
    yield implies(
        both(*map(eq, atom.args, arguments, strict=True)),
        eq(atom.poly, build.rebuilt(atom, list(arguments))),
    )


def branch(test: Formula, then: Number, otherwise: Number) -> Iterator[Condition]:
    value = build.choice(test, then, otherwise)
    yield implies(test, eq(value, then))
    yield either(test, eq(value, otherwise))


def induction(step: Index, claim: Formula, first: Whole, last: Whole) -> Iterator[Condition]:
    start, following, end = (substitute(claim, {step: n}) for n in (first, step.poly + 1, last))
    steps = quantified("all", step, implies(claim, following), first, last - 1)
    yield implies(both(ge(last, first), start, steps), end)


def gram(form: Number, vectors: tuple[tuple[Variable, Vector], ...]) -> Iterator[Condition]:
    """A quadratic form that is never negative at numbers is never negative at vectors, coordinate by coordinate."""
    values, terms, always = dict(vectors), [], ge(form)
    for monomial, factor in form.grouped(values.__contains__).items():
        pair = [values[atom] for atom, n in monomial for _ in range(n)]
        require(len(pair) == 2 and factor.free.isdisjoint(values), "this is no quadratic form")
        terms.append(factor * dot(*pair))
    for variable in values:
        require(variable.op == "real", "a form is in real variables")
        always = quantified("all", variable, always)
    yield implies(always, ge(add(terms)))


def square(v: Vector) -> Iterator[Condition]:
    yield ge(dot(v, v))
    yield implies(eq(dot(v, v)), eq(v))
    yield implies(eq(v), eq(dot(v, v)))


def cauchy_schwarz(u: Vector, v: Vector) -> Iterator[Condition]:
    yield ge(dot(u, u) * dot(v, v), dot(u, v) ** 2)


def lengths(u: Vector, v: Vector) -> Iterator[Condition]:
    product = build.root(dot(u, u), 2) * build.root(dot(v, v), 2)
    yield between(-product, dot(u, v), product)


def determinant(u: Vector, v: Vector, w: Vector) -> Iterator[Condition]:
    """Of a Gram matrix."""
    a, b, c, x, y, z = dot(u, u), dot(v, v), dot(w, w), dot(v, w), dot(u, w), dot(u, v)
    yield ge(a * b * c + 2 * x * y * z, a * x**2 + b * y**2 + c * z**2)


def no_dimension(v: Vector) -> Iterator[Condition]:
    yield implies(both(ge(-DIMENSION.poly), in_the_space(v)), eq(v))


def far_away(point: Variable, distance: Number) -> Iterator[Condition]:
    """With a dimension, some point lies beyond any distance."""
    require(point.op == "vector" and point not in distance.free, "the point is not new")
    yield implies(ge(DIMENSION.poly, 1), quantified("any", point, ge(dot(point.poly, point.poly), distance)))


LEMMAS = (
    *(instance, equal_values, equal_conditions, congruence, branch, induction),
    *(gram, square, cauchy_schwarz, lengths, determinant, no_dimension, far_away),
)
