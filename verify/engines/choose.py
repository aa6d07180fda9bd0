"""Choosing the engine for each expectation."""

from collections.abc import Sequence
from dataclasses import dataclass

from verify.engines import vectorised
from verify.engines.moments import MomentTracer
from verify.engines.trace import Tracer
from verify.graph.builder import Graph
from verify.graph.node import Node
from verify.graph.numbers import Number
from verify.graph.valuation import Valuation
from verify.language.statement import Statement


@dataclass
class Engines:
    """The engines of one evaluation. `used` collects their names for the report."""

    # The significant digits wanted of each expectation; None asks for exact values.
    digits: int | None = 9
    jobs: int = 1
    max_paths: int = vectorised.MAX_PATHS

    def __post_init__(self) -> None:
        self.used: set[str] = set()

    def tracer(self, statement: Statement, graph: Graph) -> Tracer:
        return MomentTracer(statement, graph, self.digits, self.used)

    def expectations(self, nodes: Sequence[Node], valuation: Valuation) -> Sequence[Number]:
        return vectorised.expectations(
            nodes, valuation, digits=self.digits, jobs=self.jobs, max_paths=self.max_paths, used=self.used
        )

    def certainly(self, conditions: Sequence[Node], valuation: Valuation) -> bool:
        """Whether arrays show at once that these hold on every path. False says nothing."""
        return vectorised.certainly(conditions, valuation, jobs=self.jobs, max_paths=self.max_paths)
