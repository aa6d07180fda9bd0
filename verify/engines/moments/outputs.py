"""The expectations that are read off a run, and the pass that they share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from verify.engines.moments.definedness import requirement
from verify.engines.moments.expansion import rational_parts
from verify.engines.moments.polynomial import Poly
from verify.engines.moments.run import Recurrence
from verify.engines.moments.solve import Solution
from verify.engines.moments.system import System
from verify.errors import Unsupported
from verify.graph.node import ONE, PENDING, Value, has_flag
from verify.graph.numbers import Number
from verify.graph.valuation import Valuation
lazy from verify.engines.moments.estimate import Estimate

if TYPE_CHECKING:
    from verify.graph.floats import Array, Floats


class Outputs:
    """`digits` are the significant digits wanted, or None for exact values."""

    def __init__(self, run: Recurrence, digits: int | None) -> None:
        self.run, self.digits, self.graph, self.clock = run, digits, run.graph, run.clock
        self._rows: list[Poly] = []
        self._checked = 0
        self._system: System | None = None
        self._solving = False

    def expectation(self, value: Value) -> Value:
        """The expectation of a value of the current round, in terms of the clock and its sources."""
        graph, clock = self.graph, self.clock
        rows: dict[Value, Poly] = {ONE: {}}
        for term, coefficient in self.run.average.mean(value).items():
            if clock.varies(coefficient) or has_flag(coefficient, PENDING):
                for weight, core in rational_parts(coefficient):
                    rows.setdefault(core, {})[term] = weight
            else:
                rows[ONE][term] = coefficient
        parts = [requirement(self.run.expansion, [value])]
        for core, row in rows.items():
            parts.append(graph.mul(core, clock.source(_Output(self, len(self._rows)))))
            self._rows.append(row)
        return graph.sum(parts)

    def close(self) -> None:
        """Make sure that second moments are enough for every output so far."""
        self.run.refuse_quartic(self._rows[self._checked :])
        self._checked = len(self._rows)

    def is_closed(self) -> bool:
        return self._checked == len(self._rows)

    def reads_moments(self, values: Sequence[Value]) -> bool:
        return any(isinstance(self.clock.sources.get(node), _Output) for node in self.clock.plan(values)[0])

    def discounted(self, term: Value, rounds: range) -> list[tuple[Value, Value, int]]:
        """The term of a sum over several `rounds` as Σ scale·ratio^now·output. Empty if it is not one."""
        parts = []
        for scale, ratio, node in (self.run.separation.geometric(term) if len(rounds) > 1 else None) or ():
            source = self.clock.sources[node] if node else None
            if not isinstance(source, _Output):
                return []
            parts.append((scale, ratio, source.number))
        return parts

    def system(self) -> System:
        if self._system is None or len(self._system.outputs) != self._checked:
            self._system = System(self.run, self._rows[: self._checked])
        return self._system

    def solution(self, valuation: Valuation) -> Solution:
        return self._solved(valuation, lambda: Solution(self.run, self.system(), self.digits, valuation))

    def estimate(self, floats: Floats) -> Estimate:
        return self._solved(floats, lambda: Estimate(self.run, self.system(), floats))

    def _solved[T](self, numbers: Valuation | Floats, solve: Callable[[], T]) -> T:
        """The one pass that serves every output and horizon. It lives as long as `numbers` does."""
        key = self.graph.input((self, self._checked, self.run.earliest, self.run.horizon))
        if key not in numbers.known:
            if self._solving:
                raise Unsupported("a round reads an expectation")
            self._solving = True
            try:
                numbers.known[key] = solve()
            finally:
                self._solving = False
        return numbers.known[key]


class _Output:
    """One linear combination of the moments, round by round."""

    def __init__(self, outputs: Outputs, number: int) -> None:
        self.outputs = outputs
        self.number = number

    def values(self, rounds: range, valuation: Valuation) -> Sequence[Number]:
        return self.outputs.solution(valuation).values(self.number, rounds)

    def estimates(self, rounds: range, floats: Floats) -> Array:
        return self.outputs.estimate(floats).values(self.number, rounds)
