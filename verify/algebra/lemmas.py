"""Lemmas about inverses, roots, powers, exp, log and the like. Each yields conditions that are always true."""

from collections.abc import Iterator
from math import comb, factorial
from typing import Annotated

from flint import arb, ctx, fmpq
from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import TRUE, between, both, compare, either, eq, ge, gt, implies, ne
from verify.algebra.sorts import Number, Relation, Small, Value, Whole, require
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly, add, multiply
from verify.rationals import dyadic

DEGREE = 12
_WORKING_BITS = 53
_ENCLOSED_BITS = 24
_LARGEST_EXPONENT = 200
_Constant = Annotated[Poly, lambda poly: poly.value is not None]
_Power = Annotated[Atom, lambda atom: atom.op == "power"]
_Exp = Annotated[Atom, lambda atom: atom.op == "exp"]
# A point on the graph of exp: ("exp", x) or ("log", y).
Point = tuple[Annotated[str, lambda op: op in ("exp", "log")], Number]
ORIGIN: Point = "exp", ZERO


def definition(atom: Value) -> Iterator[Condition]:
    """All that z3 is told about one atom."""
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
        case "sum" if args[1].atoms == [args[0]] and max(powers := args[1].by_power(args[0])) <= DEGREE:
            total = add(factor * power_sum(n, args[2], args[3]) for n, factor in powers.items())
            yield implies(ge(args[3] + 1, args[2]), eq(value, total))
        case "power":
            yield from _power(value, *args)
        case "sin" | "cos":
            yield from _wave(atom.op, args[0])
    if atom.op in ("exp", "log", "sin", "cos") and (bounds := _enclosure(atom.op, args[0].value)):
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
    yield from _bernoulli(value, base, exponent)


def _bernoulli(value: Poly, base: Poly, exponent: Poly) -> Iterator[Condition]:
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


def _enclosure(op: str, x: mpq | None) -> tuple[mpq, mpq] | None:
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


def keeps_sign(atom: Value) -> Iterator[Condition]:
    require(atom.op in ("inverse", "root"), "only an inverse or a root keeps a sign")
    yield from (implies(test(atom.args[0]), test(atom.poly)) for test in (ge, gt))


def reciprocal(x: Number) -> Iterator[Condition]:
    yield implies(ne(x), eq(x * build.inverse(x), 1))


def raised_root(root: Value) -> Iterator[Condition]:
    require(root.op == "root", "this is no root")
    raised, inside = root.poly ** build.root_degree(root), root.args[0]
    yield eq(raised, build.absolute(inside))
    yield from (implies(ge(side), eq(raised, side)) for side in (inside, -inside))


def rising_powers(op: Relation, a: Number, b: Number, degree: Small) -> Iterator[Condition]:
    require(degree, "the power must be positive")
    plain, raised = compare(op, a - b), compare(op, a**degree - b**degree)
    yield implies(both(ge(a), ge(b), plain), raised)
    yield implies(both(ge(a), ge(b), raised), plain)


def power_of_positive(base: Number, exponent: Number) -> Iterator[Condition]:
    value = build.exp(exponent * build.log(base))
    yield implies(gt(base), eq(build.signed_power(base, exponent), value))


def power_of_zero(base: Number, exponent: Number) -> Iterator[Condition]:
    yield implies(eq(base), eq(build.signed_power(base, exponent), build.choice(eq(exponent), ONE, ZERO)))


def one_more_factor(base: Number, exponent: Number) -> Iterator[Condition]:
    lower = build.signed_power(base, exponent - 1)
    yield implies(ge(exponent, 1), eq(build.signed_power(base, exponent), base * lower))


def rational_power(base: Number, exponent: _Constant) -> Iterator[Condition]:
    value, logarithm = build.rational_power(base, exponent.offset), exponent * build.log(base)
    yield implies(gt(base), eq(build.exp(logarithm), value))
    yield implies(gt(base), eq(build.log(value), logarithm))


def bernoulli(base: Number, exponent: Number) -> Iterator[Condition]:
    yield from _bernoulli(build.exp(exponent * build.log(base)), base, exponent)


def convexity(a: Point, b: Point, order: Small) -> Iterator[Condition]:
    """Two points on the graph of exp: tangents at order 0, Taylor and Padé bounds at 1, growth at 2."""
    points = [(p, build.exp(p)) if op == "exp" else (build.log(p), p) for op, p in (a, b)]
    exists = both(*[gt(p) if op == "log" else TRUE for op, p in (a, b)])
    for (x, upper), (start, lower) in (points, points[::-1]):
        gap, rise = x - start, upper - lower
        yield implies(exists, ge(upper, lower * (1 + gap)))
        yield implies(both(exists, ne(gap)), gt(upper, lower * (1 + gap)))
        ordered = both(exists, ge(gap))
        if order == 1:
            yield implies(ordered, ge(upper, lower * add(gap**n / factorial(n) for n in range(4))))
            yield implies(ordered, ge(gap * (upper + lower), 2 * rise))
            yield implies(ordered, ge(rise**2, gap**2 * upper * lower))
        if order == 2 and len(gap.terms) <= 2:
            yield from (implies(ordered, ge(upper * factorial(n), lower * gap**n)) for n in (2, 4, 8))


def logarithms(op: Relation, p: Number, x: Number, q: Number, y: Number) -> Iterator[Condition]:
    logged = compare(op, x - y + build.log(p * build.inverse(q)))
    yield implies(both(gt(p), gt(q), logged), compare(op, p * build.exp(x) - q * build.exp(y)))


def log_of_product(product: Number, factors: tuple[tuple[Number, int], ...]) -> Iterator[Condition]:
    above = multiply(factor**n for factor, n in factors if n > 0)
    below = multiply(factor**-n for factor, n in factors if n < 0)
    premise = both(eq(product * below, above), *[gt(factor) for factor, _ in factors])
    yield implies(premise, eq(build.log(product), add(build.log(factor) * n for factor, n in factors)))


def proportional(a: _Exp, b: _Exp) -> Iterator[Condition]:
    """exp(x)^m = exp(y)^n where m x = n y. The powers are left unmerged, for z3 to see."""
    x, y = a.args[0], b.args[0]
    ratio = y.ordered[0][1] / x.ordered[0][1] if a != b and x.terms and y.terms else mpq(0)
    m, n = int(ratio.numerator), int(ratio.denominator)
    if m and x * ratio == y and abs(m) + n <= 7:
        left = ((a, m),) if m > 0 else ()
        right = ((b, n),) if m > 0 else tuple(sorted([(a, -m), (b, n)]))
        yield Atom("eq", (Poly({left: mpq(1), right: mpq(-1)}),))


def two_powers(a: _Power, b: _Power) -> Iterator[Condition]:
    for one, other in ((a, b), (b, a)):
        (base, exponent), (other_base, other_exponent) = one.args, other.args
        gap = exponent - other_exponent
        if base == other_base and gap.value in (1, 2, 3):
            shifted = eq(one.poly, other.poly * base ** int(gap.offset))
            yield implies(either(ne(base), ge(other_exponent)), shifted)
        lower = both(between(0, base, other_base), ge(other_exponent), eq(gap))
        later = both(between(0, base, other_base), ge(1, other_base), ge(other_exponent), ge(gap))
        yield implies(either(lower, later), ge(other.poly, one.poly))


def two_waves(a: Value, b: Value) -> Iterator[Condition]:
    if a.op == b.op and a.op in ("sin", "cos"):
        yield ge((a.args[0] - b.args[0]) ** 2, (a.poly - b.poly) ** 2)


def division(x: Whole, size: Whole) -> Iterator[Condition]:
    """The remainder and the quotient, and the quotient of x - 1."""
    quotient, before = (build.floor(n * build.inverse(size)) for n in (x, x - 1))
    valid, divides = ge(size, 1), eq(x, size * quotient)
    yield implies(valid, ge(x, size * quotient))
    yield implies(valid, ge(size - 1, x - size * quotient))
    yield implies(both(valid, ge(x)), ge(quotient))
    yield implies(both(valid, divides), eq(quotient, before + 1))
    yield implies(both(valid, build.negation(divides)), eq(quotient, before))


LEMMAS = (
    *(division, definition, keeps_sign, reciprocal, raised_root, rising_powers, two_waves),
    *(power_of_positive, power_of_zero, one_more_factor, rational_power, two_powers, bernoulli),
    *(convexity, logarithms, log_of_product, proportional),
)
