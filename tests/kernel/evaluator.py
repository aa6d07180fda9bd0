"""The values of terms at a point, from the table in `verify.algebra.terms`. It reads terms and builds none.

A number is an exact fraction or a float of 100 digits, and the float 0 stands for anything too near 0 to tell.
A vector is a dictionary from positions to numbers.
"""

from enum import IntEnum
from zlib import crc32

import mpmath
from gmpy2 import iroot, mpq

from verify.algebra.terms import Poly

MP = mpmath.mp.clone()
MP.dps = 100
NEAR = MP.mpf(10) ** -40
NUMBERS = [mpq(text) for text in ("0", "1", "-1", "2", "1/2", "-1/2", "3", "1/3", "3/2", "-2", "-7/3")]
POOLS = [NUMBERS, NUMBERS, [mpq(n, 4) for n in (1, 2, 3, 4)], [mpq(n, 2) for n in (2, 3, 4, 5)], NUMBERS[:3]]
INTEGERS = [mpq(n) for n in (-2, -1, 0, 0, 1, 1, 2, 3, 4)]


class Truth(IntEnum):
    FALSE = 0
    UNKNOWN = 1
    # Undecided too, but two sides agree to 40 digits, which is all that an identity in exp can show.
    TIE = 2
    TRUE = 3


class Unknown(Exception):
    """The value is too large, or too near a jump."""


def is_exact(x):
    return type(x) is mpq


def rough(x):
    return MP.mpf(int(x.numerator)) / int(x.denominator) if is_exact(x) else x


def total(parts):
    if all(map(is_exact, parts)):
        return sum(parts, mpq(0))
    parts = list(map(rough, parts))
    result = MP.fsum(parts)
    return MP.zero if abs(result) < NEAR * max(map(abs, parts)) else result


def times(a, b):
    if is_exact(a) and is_exact(b):
        return a * b
    return mpq(0) if (is_exact(a) and not a) or (is_exact(b) and not b) else rough(a) * rough(b)


def minus(a, b):
    if isinstance(a, dict) or isinstance(b, dict):
        return combination([(mpq(1), a or {}), (mpq(-1), b or {})])
    return total([a, -b])


def sign(x):
    if not is_exact(x) and not x:
        raise Unknown
    return (x > 0) - (x < 0)


def floor(x):
    if is_exact(x):
        return mpq(x.numerator // x.denominator)
    if abs(x - MP.nint(x)) < NEAR * (1 + abs(x)):
        raise Unknown
    return mpq(int(MP.floor(x)))


def small(x):
    if abs(x) > 500:
        raise Unknown
    return x


def power(base, exponent):
    if not sign(base):
        return mpq(not sign(exponent))
    side = -1 if base < 0 and floor(exponent) % 2 else 1
    size, exponent = abs(base), small(exponent)
    if is_exact(size) and is_exact(exponent) and exponent.denominator < 100:
        (a, a_exact), (b, b_exact) = (
            iroot(n, int(exponent.denominator)) for n in (size.numerator, size.denominator)
        )
        if a_exact and b_exact:
            return side * mpq(a, b) ** int(exponent.numerator)
    return side * rough(size) ** rough(exponent)


def log(x):
    if sign(x) <= 0 or (is_exact(x) and x == 1):
        return mpq(0)
    return MP.log(rough(x)) if minus(x, mpq(1)) else MP.zero


def analytic(function, at_zero):
    return lambda x: mpq(at_zero) if is_exact(x) and not x else function(rough(small(x)))


def combination(pairs):
    places = {place for _, vector in pairs for place in vector}
    return {place: total([times(c, v[place]) for c, v in pairs if place in v]) for place in places}


def dot(u, v):
    return total([times(u[place], v[place]) for place in u or {} if place in (v or {})])


def product(parts):
    result = mpq(1)
    for part in parts:
        result = times(result, part)
    return result


def unit(place):
    if not is_exact(place):
        raise Unknown
    return {place: mpq(1)}


OPS = {
    "inverse": lambda x: 1 / x if sign(x) else mpq(0),
    "root": lambda x, degree: power(abs(x), 1 / degree),
    "power": power,
    "exp": analytic(MP.exp, 1),
    "sin": analytic(MP.sin, 0),
    "cos": analytic(MP.cos, 1),
    "log": log,
    "floor": floor,
    "unit": unit,
    "dot": dot,
}
SERIES = {
    "sum": total,
    "prod": product,
    "least": lambda parts: min(parts, key=rough, default=mpq(0)),
    "greatest": lambda parts: max(parts, key=rough, default=mpq(0)),
}


def compared(op, x):
    """A number or a vector with 0."""
    if isinstance(x, dict):
        assert op in ("eq", "ne"), "vectors have no order"
        truths = [compared(op, entry) for entry in x.values()]
        return min(truths, default=Truth.TRUE) if op == "eq" else max(truths, default=Truth.FALSE)
    if not is_exact(x) and not x:
        return Truth.TIE
    return Truth.TRUE if {"ge": x >= 0, "gt": x > 0, "eq": x == 0, "ne": x != 0}[op] else Truth.FALSE


def decided(truth):
    if truth not in (Truth.TRUE, Truth.FALSE):
        raise Unknown
    return truth is Truth.TRUE


def _label(value):
    """The same for equal values, however they were reached."""
    if isinstance(value, dict):
        return sorted((float(place), float(x)) for place, x in value.items() if x) or 0.0
    return float(value) + 0.0


class Point:
    """A value for every symbol, family and function, drawn from the seed.

    A quantifier with no range runs over a few values and the `witnesses`, so they must include any that matter.
    """

    def __init__(self, seed, bound=None, witnesses=()):
        self.seed, self.bound, self.witnesses = seed, bound or {}, witnesses
        self.dimension = (2, 0, 1, 3)[seed % 4]
        self.known = {}

    def __repr__(self):
        return f"Point({self.seed})"

    def where(self, values):
        return type(self)(self.seed, self.bound | values, self.witnesses)

    def drawn(self, sort, *label):
        if sort == "vector":
            return {mpq(n): self.drawn("real", n, *label) for n in range(self.dimension)}
        pool = INTEGERS if sort == "integer" else POOLS[self.seed % len(POOLS)]
        # Squaring breaks the checksum's linearity, which would tie the symbols together.
        return pool[(crc32(repr((self.seed, label)).encode()) ** 2 >> 20) % len(pool)]

    def symbol(self, sort, name, args):
        if (sort, name, args) == ("integer", "d", []):
            return mpq(self.dimension)
        if name == "?top":
            entries = sorted((args[1] or {}).items(), key=lambda entry: (-abs(rough(entry[1])), entry[0]))
            return dict(entries[: max(int(-floor(-args[0])), 0)])
        labels = list(map(_label, args))
        if name.startswith("∇") and self.drawn("real", f"?quadratic {name[1:]}", *labels[:-1], 0.0) > 0:
            return self._quadratic_gradient((name, *labels[:-1]), args[-1] or {})
        is_at_a_point = args and (isinstance(args[-1], dict) or not args[-1])
        if (
            is_at_a_point
            and name.removeprefix("∇") == "f"
            and self.drawn("real", "?differentiable f", *labels[:-1], 0.0) > 0
        ):
            label, x = ("∇f", *labels[:-1]), args[-1] or {}
            slope, origin = (self._quadratic_gradient(label, point) for point in (x, {}))
            return slope if name == "∇f" else total([dot(slope, x), dot(origin, x)]) / 2
        return self.drawn(sort, name, *labels)

    def _quadratic_gradient(self, label, x):
        places = range(self.dimension)
        rows = [{mpq(j): self.drawn("real", label, sorted((i, j))) for j in places} for i in places]
        return {mpq(i): total([dot(rows[i], x), self.drawn("real", label, i)]) for i in places}

    def value(self, term):
        if isinstance(term, Poly):
            return self._poly(term)
        if term not in self.known:
            self.known[term] = self._atom(term)
        return self.known[term]

    def _poly(self, poly):
        numbers, vectors = [], []
        for monomial, factor in poly.terms.items():
            values = [self.value(atom) for atom, n in monomial for _ in range(n)]
            scale = product([mpq(factor), *[x for x in values if not isinstance(x, dict)]])
            found = [(scale, x) for x in values if isinstance(x, dict)]
            assert len(found) <= 1, "vectors are multiplied"
            vectors += found
            numbers += [] if found else [scale]
        assert not (numbers and vectors), "a number is added to a vector"
        return combination(vectors) if vectors else total(numbers)

    def _atom(self, atom):
        op, args = atom.op, atom.args
        if op in ("integer", "real", "vector"):
            if not args and atom in self.bound:
                return self.bound[atom]
            return self.symbol(op, atom.name, list(map(self.value, args)))
        if op == "outcome":
            return self.bound[atom] if atom in self.bound else self.paths()[self.seed % len(self.paths())][1]
        if op == "expect":
            paths = self.paths(*map(self.value, args[2:]))
            mass = sum(chance for chance, _ in paths)
            parts = [(chance / mass, self.where({args[0]: path}).value(args[1])) for chance, path in paths]
            return combination(parts) if atom.is_vector else total([times(*part) for part in parts])
        if op == "if":
            return self.value(args[1 if decided(self.truth(args[0])) else 2])
        if op in SERIES:
            parts = [inner.value(args[1]) for inner in self.across(args[0], *args[2:])]
            return combination([(mpq(1), v) for v in parts]) if atom.is_vector else SERIES[op](parts)
        return OPS[op](*map(self.value, args))

    def paths(self, given=None, *time):
        """Outcomes with their chances, or those that agree with one before a time. Here a coin is tossed twice."""
        tosses = min(max(floor(time[-1]), 0), 2) if time else 0
        return [(mpq(n + 1, 10), mpq(n)) for n in range(4) if not tosses or (n - given) % 2**tosses == 0]

    def across(self, variable, *limits):
        if limits:
            low, high = -floor(-self.value(limits[0])), floor(self.value(limits[1]))
            if high - low > 60:
                raise Unknown
            values = map(mpq, range(int(low), int(high) + 1))
        else:
            values = self._samples(variable.op)
        return (self.where({variable: value}) for value in values)

    def _samples(self, sort):
        if sort == "outcome":
            return [path for _, path in self.paths()]
        vectors = [x for x in self.witnesses if isinstance(x, dict)]
        if sort == "vector":
            places = [mpq(n) for n in range(self.dimension)]
            inside = [v for v in vectors if all(place in places or not x for place, x in v.items())]
            return [{}, self.drawn(sort, "sample"), dict.fromkeys(places, mpq(10**30)), *inside]
        numbers = [x for x in self.witnesses if not isinstance(x, dict)]
        numbers += [*[x for v in vectors for x in v.values()], *map(mpq, (0, 1, -1, 2))]
        return dict.fromkeys(x for x in numbers if sort == "real" or (is_exact(x) and x.denominator == 1))

    def truth(self, condition):
        op, args = condition.op, condition.args
        try:
            if op in ("and", "or"):
                truths = map(self.truth, args)
            elif op in ("all", "any"):
                truths = (inner.truth(args[1]) for inner in self.across(args[0], *args[2:]))
            else:
                return compared(op, self.value(args[0]))
            pick, result = (min, Truth.TRUE) if op in ("and", "all") else (max, Truth.FALSE)
            decisive = Truth.TRUE - result
            for truth in truths:
                if (result := pick(result, truth)) == decisive:
                    break
        except Unknown:
            return Truth.UNKNOWN
        return result
