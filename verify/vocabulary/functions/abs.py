from dataclasses import replace
from typing import Any

from gmpy2 import mpq

from verify.vocabulary.functions import Unary
from verify.vocabulary.types import Balls, Enclosure, Enclosures, Poly, Real, Simulator


class Abs(Unary):
    sympy, fences, advice = "Abs", ("|", "|"), "for a vector's length write `norm(…)`"
    domain, low, pieces = "reals", 0, ((-1, 0), (0, 0), (1, 0))
    is_even = is_convex = is_identity = rises = True

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return abs(args[0])

    def enclose(self, numbers: Balls, x: Real, side: int | None) -> Real:
        return abs(x) if side is None else numbers.mul(mpq(side), x)

    def column(self, xs: list[mpq]) -> list[mpq]:
        return list(map(abs, xs))

    def floats(self, np: Any) -> Any:
        return np.abs

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return replace(x, mid=np.abs(x.mid))

    def term(self, build: Any, x: Poly) -> Poly:
        return build.absolute(x)
