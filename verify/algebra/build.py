"""Making terms and conditions in normal form. Every rewriting here is right for all values."""

from collections.abc import Iterable, Mapping
from math import gcd, lcm
from typing import Any

from flint import fmpz
from gmpy2 import iroot, mpq

from verify.algebra.factors import factored
from verify.algebra.terms import (
    BINDERS,
    CONDITIONS,
    ONE,
    RELATIONS,
    SORTS,
    ZERO,
    Atom,
    Condition,
    Operand,
    Poly,
    add,
    as_poly,
    fresh,
    from_monomial,
    multiply,
)

TRUE, FALSE = Atom("and"), Atom("or")
# A range of at most this many values is written out.
UNROLLED = 40
_FACTORED_BITS = 40
_ROOT_DEGREE = 24
_MERGED_DEGREE = 200


def compare(op: str, poly: Poly) -> Condition:
    if (value := poly.value) is not None:
        holds = {"ge": value >= 0, "gt": value > 0, "eq": value == 0, "ne": value != 0}[op]
        return TRUE if holds else FALSE
    if op not in poly.comparisons:
        poly.comparisons[op] = _compared(op, poly)
    return poly.comparisons[op]


def _compared(op: str, poly: Poly) -> Condition:
    factors = [factor for monomial, factor in poly.ordered if monomial]
    scale = mpq(lcm(*[int(c.denominator) for c in factors]), gcd(*[int(c.numerator) for c in factors]))
    poly = poly * (-scale if op in ("eq", "ne") and factors[0] < 0 else scale)
    if all(atom.is_whole for atom in poly.atoms):
        if op in ("ge", "gt"):
            offset = poly.offset // 1 if op == "ge" else -(-poly.offset // 1) - 1
            return Atom("ge", (poly - poly.offset + offset,))
        if poly.offset.denominator > 1:
            return FALSE if op == "eq" else TRUE
    return Atom(op, (poly,))


def ge(a: Operand, b: Operand = 0) -> Condition:
    return compare("ge", as_poly(a) - b)


def gt(a: Operand, b: Operand = 0) -> Condition:
    return compare("gt", as_poly(a) - b)


def eq(a: Operand, b: Operand = 0) -> Condition:
    return compare("eq", as_poly(a) - b)


def ne(a: Operand, b: Operand = 0) -> Condition:
    return compare("ne", as_poly(a) - b)


def _joined(op: str, parts: Iterable[Condition]) -> Condition:
    flat = dict.fromkeys(inner for part in parts for inner in (part.args if part.op == op else (part,)))
    decisive = FALSE if op == "and" else TRUE
    if decisive in flat:
        return decisive
    return next(iter(flat)) if len(flat) == 1 else Atom(op, tuple(flat))


def both(*parts: Condition) -> Condition:
    return _joined("and", parts)


def either(*parts: Condition) -> Condition:
    return _joined("or", parts)


def implies(premise: Condition, *conclusions: Condition) -> Condition:
    return either(negation(premise), both(*conclusions))


def between(low: Operand, value: Operand, high: Operand) -> Condition:
    return both(ge(value, low), ge(high, value))


def negation(condition: Condition) -> Condition:
    condition.opposite = condition.opposite or _negation(condition)
    return condition.opposite


def _negation(condition: Condition) -> Condition:
    op, args = condition.op, condition.args
    match op:
        case "ge" | "gt":
            return compare("gt" if op == "ge" else "ge", -args[0])
        case "eq" | "ne":
            return Atom("ne" if op == "eq" else "eq", args)
        case "and" | "or":
            return _joined("or" if op == "and" else "and", map(negation, args))
    return Atom("any" if op == "all" else "all", (args[0], negation(args[1]), *args[2:]))


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return condition.args if condition.op == "and" else (condition,)


def choice(test: Condition, then: Poly, otherwise: Poly) -> Poly:
    if test in (TRUE, FALSE) or then == otherwise:
        return otherwise if test == FALSE else then
    if then.is_vector or otherwise.is_vector:
        return otherwise + indicator(test) * (then - otherwise)
    return Atom("if", (test, then, otherwise)).poly


def indicator(test: Condition) -> Poly:
    return choice(test, ONE, ZERO)


def absolute(poly: Poly) -> Poly:
    if poly.terms and poly.ordered[-1][1] < 0:
        poly = -poly
    return choice(ge(poly), poly, -poly)


def larger(a: Poly, b: Poly) -> Poly:
    a, b = sorted((a, b), key=lambda poly: poly.key)
    return choice(ge(a, b), a, b)


def smaller(a: Poly, b: Poly) -> Poly:
    a, b = sorted((a, b), key=lambda poly: poly.key)
    return choice(ge(a, b), b, a)


def inverse(poly: Poly) -> Poly:
    scale, factors = factored(poly)
    return multiply([_inverse(factor) ** n for factor, n in factors]) / scale if scale else ZERO


def _inverse(factor: Poly) -> Poly:
    atom = factor.atom
    if atom and atom.op == "inverse":
        return atom.args[0]
    return exp(-atom.args[0]) if atom and atom.op == "exp" else Atom("inverse", (factor,)).poly


def primes(value: mpq) -> list[tuple[int, int]]:
    """Powers whose product is the positive number `value`. Large numbers are not split."""
    found = []
    for part, side in ((int(value.numerator), 1), (int(value.denominator), -1)):
        factors = fmpz(part).factor() if part.bit_length() <= _FACTORED_BITS else [(part, 1)]
        found += [(int(prime), side * int(n)) for prime, n in factors]
    return found


def root(poly: Poly, degree: int) -> Poly:
    scale, factors = factored(poly)
    if not scale:
        return ZERO
    outside, inside = mpq(1), 1
    for prime, n in primes(abs(scale)):
        exact, is_exact = iroot(prime, degree)
        outside *= mpq(exact) ** n if is_exact else mpq(prime) ** (n // degree)
        inside *= 1 if is_exact else prime ** (n % degree)
    result = as_poly(outside) * (_root(as_poly(inside), degree) if inside > 1 else ONE)
    for factor, n in factors:
        whole, rest = divmod(n, degree)
        result *= factor ** (whole - whole % 2) * absolute(factor) ** (whole % 2)
        if rest:
            common = gcd(rest, degree)
            result *= _root(factor, degree // common) ** (rest // common)
    return result


def _root(factor: Poly, degree: int) -> Poly:
    atom = factor.atom
    if atom and atom.op == "inverse":
        return inverse(root(atom.args[0], degree))
    if atom and atom.op == "exp":
        return exp(atom.args[0] / degree)
    if atom and atom.op == "root" and degree * root_degree(atom) <= _MERGED_DEGREE:
        return root(atom.args[0], degree * root_degree(atom))
    return Atom("root", (factor, as_poly(degree))).poly


def root_degree(atom: Atom) -> int:
    return int(atom.args[1].offset)


def power(base: Poly, exponent: Poly) -> Poly:
    """With a fractional constant for exponent, this is the power of abs(base): use it where base >= 0."""
    value = exponent.value
    if base == ONE:
        return ONE
    if value is None or value.denominator > _ROOT_DEGREE or abs(value) > UNROLLED:
        return Atom("power", (base, exponent)).poly
    return rational_power(base, value)


def rational_power(base: Poly, exponent: mpq) -> Poly:
    if exponent.denominator > 1:
        base = root(base, int(exponent.denominator))
    return (base if exponent >= 0 else inverse(base)) ** abs(int(exponent.numerator))


def signed_power(base: Poly, exponent: Poly) -> Poly:
    """The value of the atom `power`, at any base."""
    if exponent.value is None or exponent.value.denominator == 1:
        return power(base, exponent)
    return choice(ge(base), ONE, as_poly(-1 if exponent.value // 1 % 2 else 1)) * power(
        absolute(base), exponent
    )


def exp(poly: Poly) -> Poly:
    return Atom("exp", (poly,)).poly if poly.terms else ONE


def log(poly: Poly) -> Poly:
    if (value := poly.value) is not None:
        if value <= 0 or value == 1:
            return ZERO
        if value < 1:
            return -log(as_poly(1 / value))
    return poly.atom.args[0] if poly.atom and poly.atom.op == "exp" else Atom("log", (poly,)).poly


def floor(poly: Poly) -> Poly:
    whole = add(part for part in (poly - poly.offset).parts() if part.is_whole) + poly.offset // 1
    rest = poly - whole
    return whole if rest.value is not None else whole + Atom("floor", (rest,)).poly


def whole(poly: Poly) -> Condition:
    return eq(floor(poly), poly)


def wave(op: str, poly: Poly) -> Poly:
    """`sin` or `cos`."""
    return Atom(op, (poly,)).poly if poly.terms else as_poly(int(op == "cos"))


def coordinates(vector: Poly) -> dict[Atom, Poly]:
    """The coefficient of each vector atom."""
    return {monomial[0][0]: factor for monomial, factor in vector.grouped(lambda a: a.is_vector).items()}


def dot(u: Poly, v: Poly) -> Poly:
    if u.atom and v.atom:
        return _dot(u.atom, v.atom)
    right = coordinates(v)
    return add(p * q * _dot(a, b) for a, p in coordinates(u).items() for b, q in right.items())


def _dot(a: Atom, b: Atom) -> Poly:
    if a.op == b.op == "unit":
        return indicator(eq(a.args[0], b.args[0]))
    return Atom("dot", tuple([atom.poly for atom in sorted((a, b), key=lambda atom: atom.key)])).poly


def sides(term: Poly) -> list[Atom]:
    """The factors of a monomial, as often as they occur, with each inner product as its two vectors."""
    factors = [atom for atom, n in term.ordered[0][0] for _ in range(n)]
    return [
        side for atom in factors for side in ([v.atoms[0] for v in atom.args] if atom.op == "dot" else [atom])
    ]


def is_linear(term: Poly, atom: Atom) -> bool:
    """Whether a monomial has the atom once, as a factor or in an inner product, and nowhere else."""
    return [side for side in sides(term) if side == atom or atom in side.inside] == [atom]


def count(low: Poly, high: Poly) -> Poly:
    return choice(ge(high + 1, low), high + 1 - low, ZERO)


def listed(low: Poly, high: Poly) -> list[Poly] | None:
    """The values in a range, if they are few."""
    size = (high + 1 - low).value
    return None if size is None or size > UNROLLED else [low + n for n in range(int(size))]


def _whole_limits(low: Poly, high: Poly) -> tuple[Poly, Poly]:
    return low if low.is_whole else -floor(-low), high if high.is_whole else floor(high)


def series(op: str, variable: Atom, body: Poly, low: Poly, high: Poly) -> Poly:
    """One of `SERIES`, over the integers between the limits."""
    low, high = _whole_limits(low, high)
    items = listed(low, high)
    if items is not None:
        values = [substitute(body, {variable: item}) for item in items]
        if op in ("sum", "prod"):
            return add(values) if op == "sum" else multiply(values)
        result = values[0] if values else ZERO
        for value in values[1:]:
            result = smaller(result, value) if op == "least" else larger(result, value)
        return result
    if op == "sum":
        return add(_linear("sum", variable, part, (low, high)) for part in body.parts())
    if variable not in body.free:
        return power(body, count(low, high)) if op == "prod" else choice(ge(high, low), body, ZERO)
    return _bound(op, variable, body, low, high).poly


def expectation(variable: Atom, body: Poly, *given: Poly) -> Poly:
    """The mean over the outcome `variable`. `given` is empty, or an outcome and a time."""
    return add(_linear("expect", variable, part, given) for part in body.parts())


def _linear(op: str, variable: Atom, term: Poly, limits: tuple[Poly, ...]) -> Poly:
    """A sum or an expectation of one term, with what does not vary taken out."""
    ((factors, weight),) = term.terms.items()
    monomial = tuple([pair for pair in factors if variable in pair[0].free])
    outside, inside = from_monomial(tuple([pair for pair in factors if pair not in monomial])) * weight, ONE
    for atom, n in monomial:
        if atom.op == "exp":
            still = add(part for part in atom.args[0].parts() if variable not in part.free)
            outside, inside = outside * exp(still * n), inside * exp((atom.args[0] - still) * n)
        else:
            inside *= atom.poly**n
    if not monomial:
        return outside * count(*limits) if op == "sum" else outside
    for atom, n in monomial if not term.is_vector else ():
        for still, moving in (atom.args, atom.args[::-1]) if atom.op == "dot" and n == 1 else ():
            if variable not in still.free:
                return outside * dot(still, _linear(op, variable, inside.by_power(atom)[1] * moving, limits))
    closed = _bound(op, variable, inside, *limits)
    if len(closed.args[1].terms) != 1:
        return outside * closed.poly if closed.args[1].terms else ZERO
    ((monomial, scale),) = closed.args[1].terms.items()
    closed = closed if scale == 1 else Atom(op, (closed.args[0], from_monomial(monomial), *limits))
    return outside * scale * closed.poly


def quantified(op: str, variable: Atom, body: Condition, *limits: Poly) -> Condition:
    """`all` or `any`."""
    limits = _whole_limits(*limits) if limits else ()
    if limits and (items := listed(*limits)) is not None:
        return _joined("and" if op == "all" else "or", [substitute(body, {variable: n}) for n in items])
    if variable not in body.free:
        inhabited = ge(limits[1], limits[0]) if limits else TRUE
        return implies(inhabited, body) if op == "all" else both(inhabited, body)
    if (op, body.op) in (("all", "and"), ("any", "or")):
        return _joined(body.op, [quantified(op, variable, part, *limits) for part in body.args])
    return _bound(op, variable, body, *limits)


def _bound(op: str, variable: Atom, body: Any, *limits: Poly) -> Atom:
    """Bound variables are named by depth, so that equal terms have equal keys."""
    taken = {other.name for term in (body, *limits) for other in term.free if other != variable}
    level = body.height
    while f"#{level}" in taken:
        level += 1
    own = Atom(variable.op, name=f"#{level}")
    return Atom(op, (own, body if own == variable else substitute(body, {variable: own.poly}), *limits))


def at(binder: Atom, value: Poly) -> Any:
    """The body of a series or a quantifier at one value of its variable."""
    if value not in binder.bodies:
        binder.bodies[value] = substitute(binder.args[1], {binder.args[0]: value})
    return binder.bodies[value]


def rebuilt(atom: Atom, args: list[Any]) -> Any:
    """The atom's op on other arguments: a polynomial, or a condition for a condition."""
    op = atom.op
    if op in (*SORTS, "unit"):
        return Atom(op, tuple(args), atom.name).poly
    if op in RELATIONS:
        return compare(op, args[0])
    if op in ("and", "or"):
        return _joined(op, args)
    if op == "expect":
        return expectation(*args)
    if op in BINDERS:
        return quantified(op, *args) if op in ("all", "any") else series(op, *args)
    if op in ("sin", "cos"):
        return wave(op, args[0])
    if op == "root":
        return root(args[0], root_degree(atom))
    makers: dict[str, Any] = {
        "inverse": inverse,
        "power": signed_power,
        "exp": exp,
        "log": log,
        "floor": floor,
    }
    return {**makers, "if": choice, "dot": dot}[op](*args)


def substitute[T: (Poly, Atom)](term: T, values: Mapping[Atom, Poly]) -> T:
    """Replace atoms: variables, or anything else that reads no bound variable."""
    known: dict[Atom, Any] = dict(values)
    touched = frozenset().union(*[atom.free for atom in values])
    seen = touched.union(*[value.free for value in values.values()])
    by_variable = all(atom.free for atom in values)

    def visit(part: Any) -> Any:
        if by_variable and touched.isdisjoint(part.free):
            return part
        return part.mapped(change) if isinstance(part, Poly) else change(part)

    def change(atom: Atom) -> Any:
        if atom not in known:
            if by_variable and touched.isdisjoint(atom.free):
                return atom if atom.op in CONDITIONS else atom.poly
            args: list[Any] = list(atom.args)
            if atom.op in BINDERS and args[0] not in seen:
                args[1:] = map(visit, args[1:])
            elif atom.op in BINDERS:
                variable = fresh(args[0].op, atom, *values, *values.values())
                args = [variable, substitute(at(atom, variable.poly), values), *map(visit, args[2:])]
            else:
                args = [visit(arg) for arg in args]
            if args != list(atom.args):
                known[atom] = rebuilt(atom, args)
            else:
                known[atom] = atom if atom.op in CONDITIONS else atom.poly
        return known[atom]

    return visit(term)
