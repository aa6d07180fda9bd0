"""Terms at a sample point. A value is a fraction where it can be, and otherwise has 100 digits."""

from fractions import Fraction
from math import floor, prod
from random import Random

import mpmath

from verify.recheck.algebra import BINDERS, RELATIONS, SORTS, Algebra, Node, Poly

SAMPLES = 12
_DIGITS = 100
_CLEAR = Fraction(1, 10**20)
_LONGEST_RANGE = 12
_LARGEST_EXPONENT = 500


class Unclear(Exception):
    """A term has no value here, or rounding could change what it says."""


class Rounded(Fraction):
    """A value that is not exact."""


class Point:
    """Even seeds make every symbol positive, so that roots and logarithms tend to be defined."""

    def __init__(self, algebra: Algebra, seed: int, bound: dict[Node, Fraction] | None = None) -> None:
        self.algebra, self.seed, self.bound = algebra, seed, bound or {}
        self._values = dict(self.bound)

    def holds(self, condition: Node) -> bool | None:
        """None if that is not clear."""
        op, args = condition.op, condition.args
        try:
            if op in RELATIONS:
                x = self.value(args[0])
                return {"ge": x >= 0, "gt": x > 0, "eq": x == 0, "ne": x != 0}[op]
            if op in BINDERS:
                parts = {point.holds(args[1]) for point in self._range(condition)}
            else:
                parts = set(map(self.holds, args))
        except Unclear:
            return None
        decisive = op in ("or", "any")
        return decisive if decisive in parts else None if None in parts else not decisive

    def value(self, poly: Poly) -> Fraction:
        self.algebra.spend(3 * len(poly))
        terms = [
            Fraction(int(c.numerator), int(c.denominator))
            * prod(self._atom(atom) ** n for atom, n in self.algebra.powers(monomial))
            for monomial, c in poly.items()
        ]
        return _added(terms, list(map(self._atom, self.algebra.nodes(poly))))

    def _range(self, binder: Node) -> list[Point]:
        limits = [int(self.value(limit)) for limit in binder.args[2:]]
        if not limits or limits[1] - limits[0] > _LONGEST_RANGE:
            raise Unclear
        items = map(Fraction, range(limits[0], limits[1] + 1))
        return [Point(self.algebra, self.seed, {**self.bound, binder.args[0]: n}) for n in items]

    def _atom(self, atom: Node) -> Fraction:
        if atom not in self._values:
            value = self._computed(atom)
            size = value.numerator.bit_length() + value.denominator.bit_length()
            self.algebra.spend(5 + (size // 300) ** 2)
            self._values[atom] = value
        return self._values[atom]

    def _computed(self, atom: Node) -> Fraction:
        op = atom.op
        if op == "if":
            if (test := self.holds(atom.args[0])) is None:
                raise Unclear
            return self.value(atom.args[1 if test else 2])
        if op in BINDERS:
            args = [point.value(atom.args[1]) for point in self._range(atom)]
        else:
            args = list(map(self.value, atom.args))
        kind = Rounded if any(isinstance(arg, Rounded) for arg in args) else Fraction
        match op, args:
            # Vectors lie on one line. The values of flags, whose names are not words, are tied to other terms.
            case _ if op in SORTS and kind is Fraction and (atom.name.isidentifier() or not args):
                draw = Random(f"{self.seed} {atom.name} {args}")
                whole, part = draw.randint(1, 5) - 2 * (self.seed % 2), Fraction(draw.randint(1, 96), 97)
                return Fraction(whole) if op == "integer" else part * (whole if self.seed % 2 else 1)
            case "sum", _:
                return _added(args, args)
            case "prod" | "dot", _:
                return kind(prod(args))
            case "max" | "greatest" | "min" | "least", [_, *_]:
                return kind((max if op in ("max", "greatest") else min)(args))
            case "inverse", [x] if x:
                return kind(1 / x)
            case "floor", [x] if kind is Fraction or abs(x - round(x)) > _CLEAR * (1 + abs(x)):
                return Fraction(floor(x))
            case "root", [x, degree]:
                return self._rounded("power", abs(x), 1 / degree)
            case "power", [x, y] if x > 0 and abs(y) < _LARGEST_EXPONENT:
                return self._rounded(op, x, y)
            case "log", [x] if x > 0 and abs(x - 1) > _CLEAR:
                return self._rounded(op, x)
            case "exp" | "sin" | "cos", [x] if abs(x) < _LARGEST_EXPONENT:
                return self._rounded(op, x)
        raise Unclear

    def _rounded(self, function: str, *args: Fraction) -> Rounded:
        self.algebra.spend(20)
        with mpmath.workdps(_DIGITS):
            value = getattr(mpmath, function)(*[mpmath.mpf(x.numerator) / x.denominator for x in args])
        mantissa, exponent = value.man_exp
        return Rounded(abs(int(mantissa)) * Fraction(2) ** int(exponent) * (-1 if value < 0 else 1))


def _added(terms: list[Fraction], inputs: list[Fraction]) -> Fraction:
    total = sum(terms, Fraction(0))
    if not any(isinstance(value, Rounded) for value in inputs):
        return total
    if abs(total) < _CLEAR * sum(map(abs, terms)):
        raise Unclear
    return Rounded(total)


def not_multiples(algebra: Algebra, a: Poly, b: Poly, *, of_any_sign: bool) -> bool:
    """Whether sample points show clearly that `a` is no positive multiple of `b`, or no multiple at all."""
    ratios = []
    for point in (Point(algebra, seed) for seed in range(SAMPLES)):
        try:
            ratios.append(point.value(a) / point.value(b))
        except Unclear, ZeroDivisionError:
            continue
        if (ratios[-1] < 0 and not of_any_sign) or abs(ratios[-1] - ratios[0]) > _CLEAR * abs(ratios[0]):
            return True
    return False
