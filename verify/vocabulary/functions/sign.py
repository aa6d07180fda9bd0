from typing import Any

from gmpy2 import mpq, sign

from verify.vocabulary.functions import Unary
from verify.vocabulary.types import Balls, Enclosure, Enclosures, Poly, Real, Simulator

_SIGNS = (mpq(0), mpq(1), mpq(-1))


class Sign(Unary):
    domain, sympy, is_whole = "reals", "sign", True
    low, high, values, pieces = -1, 1, (-1, 0, 1), ((0, -1), (0, 0), (0, 1))

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return simulator.mp.mpf(simulator.order(args[0], 0))

    def enclose(self, numbers: Balls, x: Real, side: int | None) -> Real:
        return numbers.hull((mpq(-1), mpq(1))) if side is None else mpq(side)

    def column(self, xs: list[mpq]) -> list[mpq]:
        return list(map(_SIGNS.__getitem__, map(sign, xs)))

    def floats(self, np: Any) -> Any:
        return np.sign

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.step(np.sign(x.mid), x, jump=2.0)

    def term(self, build: Any, x: Poly) -> Poly:
        one = build.ONE
        return build.choice(build.gt(x), one, build.choice(build.eq(x), one * 0, -one))
