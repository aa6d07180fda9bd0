from typing import Any

from verify.vocabulary.functions import Unary
from verify.vocabulary.types import Balls, Enclosure, Enclosures, Poly, Real, Simulator


class Floor(Unary):
    sympy, fences = "floor", (r"\lfloor", r"\rfloor")
    domain, is_whole = "reals", True

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        nearest = simulator.mp.nint(*args)
        return simulator.mp.floor(*args) if simulator.order(args[0], nearest) else nearest

    def enclose(self, numbers: Balls, x: Real, side: int | None) -> Real:
        return numbers.floor(x)

    def floats(self, np: Any) -> Any:
        return np.floor

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        return arrays.floor(x)

    def term(self, build: Any, x: Poly) -> Poly:
        return build.floor(x)
