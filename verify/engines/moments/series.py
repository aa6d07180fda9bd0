"""The constants that the moment engine puts in a graph: sums, over rounds, of a value that reads the clock."""

from collections.abc import Callable
from functools import cached_property, reduce
from operator import add
from typing import TYPE_CHECKING

from gmpy2 import mpq

from verify.engines.moments.outputs import Outputs
from verify.engines.moments.run import Recurrence
from verify.errors import Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Value
from verify.graph.numbers import UNRESOLVED, Number, first_fault
from verify.graph.valuation import Valuation
lazy from verify.engines.moments.estimate import total

if TYPE_CHECKING:
    from verify.graph.floats import Array, Floats


class SumOverRounds:
    """Where a term may be undefined, the value is that of the formula as `unroll` traces it."""

    def __init__(self, outputs: Outputs, term: Value, rounds: range, unroll: Callable[[], Value]) -> None:
        self.outputs = outputs
        self.term = term
        self.rounds = rounds
        self.reads = outputs.clock.plan([term])[1]
        self._unroll = unroll

    def __call__(self, valuation: Valuation) -> Number:
        try:
            if self.outputs.digits is None and (total := self._exact_sum(valuation)) is not None:
                return total
            (terms,) = self.outputs.clock.columns([self.term], self.rounds, valuation)
        except Unsupported:
            return valuation.value(self._unrolled)
        if fault := first_fault(terms):
            return fault if fault is UNRESOLVED else valuation.value(self._unrolled)
        return terms[0] if len(terms) == 1 else valuation.numbers.linear(ZERO, [ONE] * len(terms), terms)

    def estimate(self, floats: Floats) -> Array:
        try:
            sums = []
            for scale, ratio, output in self.outputs.discounted(self.term, self.rounds):
                weight, factor = floats.values([scale, ratio])
                sums.append(weight * self.outputs.estimate(floats).discounted(output, factor, self.rounds))
            return reduce(add, sums) if sums else total(self.outputs.clock, self.term, self.rounds, floats)
        except Unsupported:
            return floats.values([self._unrolled])[0]

    def _exact_sum(self, valuation: Valuation) -> Number | None:
        """Adding up long fractions one by one would take a gcd for each round."""
        numbers, totals = valuation.numbers, []
        for scale, ratio, output in self.outputs.discounted(self.term, self.rounds):
            weight, factor = valuation.values([scale, ratio])
            if type(weight) is not mpq or type(factor) is not mpq:
                return None
            total = self.outputs.solution(valuation).discounted(output, factor, self.rounds)
            if total is None:
                return None
            totals.append(numbers.mul(weight, total))
        return numbers.linear(ZERO, [ONE] * len(totals), totals) if totals else None

    @cached_property
    def _unrolled(self) -> Value:
        return self._unroll()


def geometric_sum(run: Recurrence, term: Value, rounds: range) -> Value | None:
    """The sum of `term` over `rounds` as a short formula, if it is made of geometric sequences."""
    graph, parts = run.graph, run.separation.geometric(term)
    if parts is None or any(source for *_, source in parts):
        return None
    return graph.sum([graph.mul(scale, _powers_sum(graph, ratio, rounds)) for scale, ratio, _ in parts])


def _powers_sum(graph: Graph, ratio: Value, rounds: range) -> Value:
    """Σ ratio^t by doubling, which needs no division and so holds at ratio 1 too."""
    total, count = ZERO, 0
    for bit in bin(len(rounds))[2:]:
        total, count = graph.mul(total, graph.add(ONE, graph.pow(ratio, ONE * count))), 2 * count
        if bit == "1":
            total, count = graph.add(ONE, graph.mul(ratio, total)), count + 1
    return graph.mul(total, graph.pow(ratio, ONE * rounds.start))
