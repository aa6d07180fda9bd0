"""What is true of atoms for all values. With `series`, this is all that z3 knows about them."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import comb, factorial
from typing import NamedTuple

from flint import arb, ctx, fmpq
from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import TRUE, between, both, either, eq, ge, gt, implies, ne, negation
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly, add, multiply
from verify.graph.numbers import dyadic

_DEGREE = 12
_WORKING_BITS = 53
_ENCLOSED_BITS = 24
_LARGEST_EXPONENT = 200


def definition(atom: Atom) -> Iterator[Condition]:
    value, args = atom.poly, atom.args
    match atom.op:
        case "inverse":
            yield either(both(eq(args[0]), eq(value)), eq(value * args[0], 1))
        case "root":
            yield ge(value)
            raised = value ** build.root_degree(atom)
            yield either(eq(raised, args[0]), eq(raised, -args[0]))
        case "if":
            yield implies(args[0], eq(value, args[1]))
            yield either(args[0], eq(value, args[2]))
            yield either(eq(value, args[1]), eq(value, args[2]))
            for side in (1, -1):
                if args[0] == ge((args[1] - args[2]) * side):
                    yield both(*[ge((value - arm) * side) for arm in args[1:]])
        case "floor":
            yield both(ge(args[0], value), gt(value + 1, args[0]))
        case "exp":
            yield gt(value)
        case "dot" if args[0] == args[1]:
            yield ge(value)
        case "sum" if args[1].atoms == [args[0]] and max(powers := args[1].by_power(args[0])) <= _DEGREE:
            total = add(factor * power_sum(n, args[2], args[3]) for n, factor in powers.items())
            yield implies(ge(args[3] + 1, args[2]), eq(value, total))
        case "power":
            yield from _power(value, *args)
        case "sin" | "cos":
            yield from _wave(atom.op, args[0])
    if atom.op in ("exp", "log", "sin", "cos") and (bounds := enclosure(atom.op, args[0].value)):
        yield between(bounds[0], value, bounds[1])


def power_sum(degree: int, low: Poly, high: Poly) -> Poly:
    """Faulhaber's sum of t^degree, for low <= high + 1."""
    sums: list[Poly] = []
    for n in range(degree + 1):
        lower = add(total * comb(n + 1, k) for k, total in enumerate(sums))
        sums.append(((high + 1) ** (n + 1) - low ** (n + 1) - lower) / (n + 1))
    return sums[-1]


def _power(value: Poly, base: Poly, exponent: Poly) -> Iterator[Condition]:
    yield implies(gt(base), gt(value))
    yield implies(eq(exponent), eq(value, 1))
    yield implies(eq(exponent, 1), eq(value, base))
    yield implies(both(eq(base), ne(exponent)), eq(value))
    yield implies(ne(base), ne(value))
    yield implies(both(between(-1, base, 1), ge(exponent)), between(-1, value, 1))
    yield implies(eq(base**2, 1), eq(value**2, 1))
    yield implies(both(ge(base, 1), ge(exponent)), ge(value, 1))
    yield implies(both(between(0, base, 1), ge(exponent, 1)), ge(base, value))
    if (exponent / 2).is_whole:
        yield ge(value)
    yield from bernoulli(value, base, exponent)


def bernoulli(value: Poly, base: Poly, exponent: Poly) -> Iterator[Condition]:
    """`value` is base^exponent."""
    tangent = 1 + exponent * (base - 1)
    yield implies(both(gt(base), either(ge(exponent, 1), ge(-exponent))), ge(value, tangent))
    yield implies(both(gt(base), between(0, exponent, 1)), ge(tangent, value))


def _wave(op: str, x: Poly) -> Iterator[Condition]:
    sine, cosine = build.wave("sin", x), build.wave("cos", x)
    yield eq(sine**2 + cosine**2, 1)
    if op == "cos":
        yield between(1 - x**2 / 2, cosine, 1 - x**2 / 2 + x**4 / 24)
    else:
        yield implies(ge(x), between(x - x**3 / 6, sine, x), ge(sine, -x))
        yield implies(ge(-x), between(x, sine, x - x**3 / 6), ge(-x, sine))


def enclosure(op: str, x: mpq | None) -> tuple[mpq, mpq] | None:
    """Short rationals on either side of exp, log, sin or cos of a number."""
    if x is None or (op == "log" and x <= 0) or (op != "log" and abs(x) > _LARGEST_EXPONENT):
        return None
    with ctx.workprec(_WORKING_BITS):
        ball = getattr(arb(fmpq(int(x.numerator), int(x.denominator))), op)()
        if not ball.is_finite():
            return None
        ends = [dyadic(ball.lower()), dyadic(ball.upper())]
    size = max(map(abs, ends))
    step = mpq(2) ** (size.numerator.bit_length() - size.denominator.bit_length() - _ENCLOSED_BITS)
    return ends[0] // step * step, -(-ends[1] // step) * step


class Point(NamedTuple):
    """y = exp(x), where `exists` holds."""

    x: Poly
    y: Poly
    exists: Condition = TRUE


def points(atoms: Sequence[Atom]) -> list[Point]:
    found = []
    for atom in atoms:
        if atom.op == "exp":
            found.append(Point(atom.args[0], atom.poly))
        elif atom.op == "log":
            found.append(Point(atom.poly, atom.args[0], gt(atom.args[0])))
    return found


def convexity(a: Point, b: Point, order: int) -> Iterator[Condition]:
    """Two points on the graph of exp: tangents at order 0, Taylor and Padé bounds at 1, growth at 2."""
    for upper, lower in ((a, b), (b, a)):
        gap, exists = upper.x - lower.x, both(a.exists, b.exists)
        yield implies(exists, ge(upper.y, lower.y * (1 + gap)))
        yield implies(both(exists, ne(gap)), gt(upper.y, lower.y * (1 + gap)))
        rise, ordered = upper.y - lower.y, both(exists, ge(gap))
        if order == 1:
            taylor = add(gap**n / factorial(n) for n in range(4))
            yield implies(ordered, ge(upper.y, lower.y * taylor))
            yield implies(ordered, ge(gap * (upper.y + lower.y), 2 * rise))
            yield implies(ordered, ge(rise**2, gap**2 * upper.y * lower.y))
        if order == 2 and len(gap.terms) <= 2:
            yield from (implies(ordered, ge(upper.y * factorial(n), lower.y * gap**n)) for n in (2, 4, 8))


def relations(atoms: Sequence[Atom]) -> Iterator[Condition]:
    """Lemmas that need several atoms."""
    by_op: dict[str, list[Atom]] = {}
    for atom in atoms:
        by_op.setdefault(atom.op, []).append(atom)
    growth = by_op.get("exp", [])
    for atom in growth:
        for inner in atom.args[0].atoms:
            if inner.op == "log" and (line := atom.args[0].linear_in(inner)) and not line[1].terms:
                yield from bernoulli(atom.poly, inner.args[0], line[0])
    for a, b in combinations(growth, 2):
        yield from _proportional(a, b)
    for a, b in combinations(by_op.get("power", []), 2):
        yield from _powers(a, b)
    for a, b in combinations([*by_op.get("sin", []), *by_op.get("cos", [])], 2):
        if a.op == b.op:
            yield ge((a.args[0] - b.args[0]) ** 2, (a.poly - b.poly) ** 2)
    for a, b in combinations([atom for atom in atoms if atom.is_entry and not atom.is_vector], 2):
        if (a.name, len(a.args)) == (b.name, len(b.args)):
            gaps = [x - y for x, y in zip(a.args, b.args, strict=True)]
            if not any(gap.is_vector for gap in gaps):
                yield implies(both(*map(eq, gaps)), eq(a.poly, b.poly))


def _proportional(a: Atom, b: Atom) -> Iterator[Condition]:
    """exp(x)^m = exp(y)^n where m x = n y. The powers are left unmerged, for z3 to see."""
    x, y = a.args[0], b.args[0]
    ratio = y.ordered[0][1] / x.ordered[0][1]
    m, n = int(ratio.numerator), int(ratio.denominator)
    if x * ratio == y and abs(m) + n <= 7:
        left = ((a, m),) if m > 0 else ()
        right = ((b, n),) if m > 0 else tuple(sorted([(a, -m), (b, n)], key=lambda pair: pair[0].key))
        yield Atom("eq", (Poly({left: mpq(1), right: mpq(-1)}),))


def _powers(a: Atom, b: Atom) -> Iterator[Condition]:
    for one, other in ((a, b), (b, a)):
        (base, exponent), (other_base, other_exponent) = one.args, other.args
        gap = exponent - other_exponent
        if base == other_base and gap.value in (1, 2, 3):
            shifted = eq(one.poly, other.poly * base ** int(gap.offset))
            yield implies(either(ne(base), ge(other_exponent)), shifted)
        lower = both(between(0, base, other_base), ge(other_exponent), eq(gap))
        later = both(between(0, base, other_base), ge(1, other_base), ge(other_exponent), ge(gap))
        yield implies(either(lower, later), ge(other.poly, one.poly))


def log_of_product(atom: Atom, factors: Sequence[tuple[Poly, int]]) -> Condition:
    """The logarithm of a product of powers, if `factors` multiply to its argument."""
    above = multiply(factor**n for factor, n in factors if n > 0)
    below = multiply(factor**-n for factor, n in factors if n < 0)
    product = both(eq(atom.args[0] * below, above), *[gt(factor) for factor, _ in factors])
    return implies(product, eq(atom.poly, add(build.log(factor) * n for factor, n in factors)))


def whole_numbers(atoms: Sequence[Atom]) -> Iterator[Condition]:
    """z3 takes integers for reals, so it is told that none lies strictly between two neighbours."""
    wholes = [atom.poly for atom in atoms if atom.is_whole and atom.op != "if"][:6]
    gaps = [x - n for x in wholes for n in range(4)] + [
        x - y + n for x, y in combinations(wholes, 2) for n in (-1, 0, 1)
    ]
    yield from (either(ge(gap), negation(ge(gap))) for gap in gaps)


def gram(atoms: Sequence[Atom]) -> Iterator[Condition]:
    """The principal minors of a Gram matrix, up to size 3, are not negative."""
    vectors = [atom.poly for atom in atoms if atom.is_vector]
    for u, v in combinations(vectors, 2):
        yield ge(build.dot(u, u) * build.dot(v, v), build.dot(u, v) ** 2)
    for u, v, w in combinations(vectors, 3) if len(vectors) <= 4 else ():
        a, b, c = build.dot(u, u), build.dot(v, v), build.dot(w, w)
        x, y, z = build.dot(v, w), build.dot(u, w), build.dot(u, v)
        yield ge(a * b * c + 2 * x * y * z, a * x**2 + b * y**2 + c * z**2)


ORIGIN = Point(ZERO, ONE)
