"""Certified arithmetic: exact rationals while they stay short, and Arb balls otherwise.

A comparison of balls is true only when it is certain, so `not (a < b)` never means `a >= b` here.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import flint
import gmpy2
from flint import arb
from gmpy2 import mpq

from verify.graph.node import ONE, ZERO, Fault, Node, Sign, bit_size
from verify.rationals import as_fmpq, dyadic
from verify.vocabulary import UNARY

type Real = mpq | arb
type Number = mpq | arb | Fault

UNRESOLVED = Fault("a value is too close to call", certain=False)
_TOO_LARGE = Fault("a value is too large to enclose", certain=False)


def ball(x: Real) -> arb:
    """A rational is rounded to Arb's global precision, which the caller must have set."""
    return x if isinstance(x, arb) else arb(as_fmpq(x))


def sign(x: Real) -> int | None:
    """-1, 0 or 1 where that is certain."""
    if type(x) is mpq:
        return gmpy2.sign(x)
    return 1 if x > 0 else -1 if x < 0 else 0 if x.is_zero() else None


def quotient(x: Real, y: Real) -> arb:
    """x/y, to the precision of a float."""
    with flint.ctx.workprec(53):
        return ball(x) / ball(y)


def hull(values: Sequence[Real]) -> Real:
    """An enclosure of all of `values`."""
    if all(type(value) is mpq and value == values[0] for value in values):
        return values[0]
    result = ball(values[0])
    for value in values:
        result = result.union(ball(value))
    return result


def first_fault(values: Sequence[Any]) -> Fault | None:
    faults = [value for value in values if type(value) is Fault]
    return max(faults, key=lambda fault: fault.certain) if faults else None


class Balls:
    """Balls of `bits` bits, and rationals of up to `exact_bits` bits."""

    ball, hull = staticmethod(ball), staticmethod(hull)

    def __init__(self, bits: int, exact_bits: int) -> None:
        self.bits = bits
        self.exact_bits = exact_bits
        # Told in advance of work that `cost` does not cover. A valuation sets it.
        self.spend: Callable[[int, str], None] = lambda units, task: None

    @property
    def cost(self) -> int:
        """Units of effort for one operation."""
        return 1 + self.bits // 1024

    def precision(self) -> AbstractContextManager[Any]:
        """Arb's precision is global, so all arithmetic runs inside this context."""
        return flint.ctx.workprec(self.bits)

    def key(self, x: Any) -> Hashable:
        """Values with equal keys can stand for each other."""
        return (x.mid().man_exp(), x.rad().man_exp()) if type(x) is arb else x

    def apply(self, node: Node, args: Sequence[Any]) -> Number:
        """The value of an arithmetic node, given the values of its arguments."""
        op = node.op
        if op == "pick":
            return self._pick(args[0], args[1:])
        for arg in args:
            if type(arg) is Fault:
                return first_fault(args) or arg
        if op == "linear":
            return self.linear(node.data[0], node.data[1], args)
        if op == "mul":
            return self.mul(*args)
        result = self._other(node, args)
        if type(result) is Fault and result.certain:
            return replace(result, place=node.place)
        return _TOO_LARGE if isinstance(result, arb) and not result.is_finite() else result

    def short(self, x: mpq) -> Real:
        return x if bit_size(x) <= self.exact_bits else ball(x)

    def linear(self, constant: mpq, coefficients: Sequence[mpq], xs: Sequence[Real]) -> Real:
        exact, rest = constant, None
        for coefficient, x in zip(coefficients, xs, strict=True):
            if type(x) is mpq:
                exact += coefficient * x
                if len(xs) > 8 and bit_size(exact) > self.exact_bits:
                    exact, rest = ZERO, ball(exact) if rest is None else rest + ball(exact)
            elif coefficient:
                term = x if coefficient == 1 else ball(coefficient) * x
                rest = term if rest is None else rest + term
        return self.short(exact) if rest is None else rest + ball(exact)

    def add(self, x: Real, y: Real) -> Real:
        return self.linear(ZERO, (ONE, ONE), (x, y))

    def sub(self, x: Real, y: Real) -> Real:
        return self.linear(ZERO, (ONE, -ONE), (x, y))

    def mul(self, x: Real, y: Real) -> Real:
        if type(x) is mpq and type(y) is mpq:
            return self.short(x * y)
        return ZERO if sign(x) == 0 or sign(y) == 0 else ball(x) * ball(y)

    def pow(self, x: Real, exponent: mpq, known: Sign = Sign.UNKNOWN) -> Number:
        top, root, side = int(exponent.numerator), int(exponent.denominator), sign(x)
        if side == 0 or top == 0:
            return ONE if top == 0 else ZERO if top > 0 else Fault("division by zero")
        if side == -1 and root > 1:
            return Fault("a root of a negative number")
        if side is None:
            if top < 0 or (root > 1 and not known):
                return UNRESOLVED
            # Arb gives NaN for a power of a ball around 0.
            reach = ball(x).abs_upper() ** ball(exponent)
            return reach.union(-reach if root == 1 and top % 2 else arb(0))
        if type(x) is mpq and (base := _exact_root(x, root)) is not None:
            if abs(base) == 1:
                return base ** (top % 2)
            if bit_size(base) * abs(top) <= self.exact_bits:
                return base**top
        return ball(x) ** (flint.fmpz(top) if root == 1 else ball(exponent))

    def floor(self, x: Real) -> Real:
        if not isinstance(x, arb):
            return mpq(x.numerator // x.denominator)
        result = x.floor()
        return dyadic(result) if result.is_exact() and abs(result) < 2**self.bits else result

    def _other(self, node: Node, args: Sequence[Any]) -> Number:
        op = node.op
        match op:
            case "constant":
                return self.short(node.data)
            case "fault" | "inf":
                return Fault("`inf` where a number is needed") if op == "inf" else node.data
            case "entry":
                return mpq(args[0][node.data])
            case "member":
                # A subset is listed in rising order.
                position = bisect_left(args[0], node.data)
                return ONE if args[0][position : position + 1] == (node.data,) else ZERO
            case "pow":
                return self.pow(args[0], node.data, getattr(node.args[0], "sign", Sign.UNKNOWN))
            case "power":
                return self._power(*args)
            case "min" | "max":
                order = sign(self.sub(*args))
                if order is None:
                    return getattr(ball(args[0]), op)(ball(args[1]))
                return args[(order > 0) == (op == "min")]
            case "routine":
                result = node.data[0].enclose(args, node.data[1])
                return self.short(result) if type(result) is mpq else result
        x = args[0]
        side = sign(x)
        if op in ("lt", "le", "eq"):
            if side is None:
                return ONE if op == "le" and x <= 0 else ZERO if op == "lt" and x >= 0 else hull((ZERO, ONE))
            return ONE if (side < 0 and op != "eq") or (side == 0 and op != "lt") else ZERO
        function = UNARY[op]
        if function.domain == "positive" and side != 1:
            return UNRESOLVED if side is None else Fault(f"the {op} of a number that is not positive")
        return function.enclose(self, x, side)

    def _power(self, x: Real, exponent: Real) -> Number:
        if type(exponent) is mpq:
            return self.pow(x, exponent)
        side = sign(x)
        if side == 1:
            return ONE if type(x) is mpq and x == 1 else ball(x) ** exponent
        if side == 0 and sign(exponent):
            return ZERO if exponent > 0 else Fault("division by zero")
        return (
            Fault("a root of a negative number")
            if side == -1 and not exponent.contains_integer()
            else UNRESOLVED
        )

    def _pick(self, index: Number, options: Sequence[Any]) -> Number:
        if isinstance(index, Fault):
            return index
        if not isinstance(index, arb):
            return options[int(index)]
        possible = [option for j, option in enumerate(options) if index.contains(j)]
        return UNRESOLVED if first_fault(possible) else hull(possible)


def _exact_root(x: mpq, root: int) -> mpq | None:
    if root == 1 or x == 1:
        return x
    if root > bit_size(x):
        return None
    (top, exact_top), (bottom, exact_bottom) = (
        gmpy2.iroot(x.numerator, root),
        gmpy2.iroot(x.denominator, root),
    )
    return mpq(top, bottom) if exact_top and exact_bottom else None
