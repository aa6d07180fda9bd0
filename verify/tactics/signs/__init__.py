"""Refuting ground conditions by certificates that the kernel checks without z3. Nothing here is trusted.

`search` splits cases. In each it tries `propagation` and `linear` arithmetic, and then simplifies by `factoring` or
`elimination` and starts again. `cores` asks z3 which conditions to work on, where there are too many.
"""

from collections.abc import Sequence

from verify.algebra.sorts import Invalid
from verify.algebra.terms import Condition
from verify.effort import Effort
from verify.errors import TooMuchWork
from verify.kernel.rules import Theorem
from verify.tactics.signs.search import Core, refuted


def refutation(conditions: Sequence[Condition], effort: Effort, core: Core) -> Theorem | None:
    """`FALSE` from a few of the conditions. `core` gives an unsatisfiable subset, and is only a guide."""
    try:
        found = refuted(conditions, effort, core)
        return found.proof.theorem if found else None
    except TooMuchWork, RecursionError, Invalid:
        return None
