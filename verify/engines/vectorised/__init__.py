"""Enumeration at scale. numpy is imported only once a job proves large enough to need it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from verify.effort import Effort
from verify.engines.vectorised import route
from verify.graph.node import Node
from verify.graph.numbers import Number
from verify.graph.valuation import Valuation

if TYPE_CHECKING:
    from verify.engines.vectorised.estimate import Estimator

MAX_PATHS = 10**9


def expectations(
    nodes: Sequence[Node],
    valuation: Valuation,
    *,
    digits: int | None,
    jobs: int = 1,
    max_paths: int = MAX_PATHS,
    used: set[str],
) -> list[Number]:
    """Certified expectations of random nodes, exact if `digits` is None. `used` gains the engines' names."""
    return route.Route(valuation, digits, jobs, max_paths, used).expectations(nodes)


def estimator(max_paths: int, effort: Effort | None = None) -> "Estimator":
    """A `FloatEngine` for batches of parameters. It adds its work to `Floats.work`, and spends none of `effort`.

    It does heed the deadline, and refuses an estimate that needs more than is left.
    """
    from verify.engines.vectorised.estimate import Estimator

    return Estimator(max_paths, effort)


def certainly(
    conditions: Sequence[Node], valuation: Valuation, *, jobs: int = 1, max_paths: int = MAX_PATHS
) -> bool:
    """Whether arrays show that these random conditions hold on every path. False says nothing.

    It is False at once where `enumeration.observe`, which also gives the sides and the path, is as quick.
    """
    return route.certainly(conditions, valuation, jobs, max_paths)
