"""Enumeration at scale. numpy is imported only once a job proves large enough to need it."""

from collections.abc import Sequence

from verify.engines.vectorised import route
from verify.graph.node import Node
from verify.graph.numbers import Number
from verify.graph.valuation import Valuation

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


def certainly(
    conditions: Sequence[Node], valuation: Valuation, *, jobs: int = 1, max_paths: int = MAX_PATHS
) -> bool:
    """Whether arrays show that these random conditions hold on every path. False says nothing.

    It is False at once where `enumeration.observe`, which also gives the sides and the path, is as quick.
    """
    return route.certainly(conditions, valuation, jobs, max_paths)
