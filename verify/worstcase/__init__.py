"""Performance estimation: the worst case over all functions and dimensions, with exact certificates."""

from typing import TYPE_CHECKING

from verify import limits
from verify.effort import Effort
lazy from verify.kernel.programs.problem import pose
lazy from verify.worstcase.analysis import decide  # only now, so that a refusal does not wait for scipy

if TYPE_CHECKING:
    from verify.language.statement import Statement
    from verify.worstcase.analysis import WorstCase

# The size of a program is the order of its Gram matrix: one row for each free vector, gradient and noise.
DEFAULT_SIZE = 120


def analyse(statement: Statement, effort: Effort, *, size_limit: int = DEFAULT_SIZE) -> WorstCase:
    """Decide the one claim of `statement`, whose sizes and constants are fixed and whose functions are free.

    Raises `Unsupported` where the method does not apply, and `TooMuchWork` past `size_limit`.
    """
    problem = pose(statement, effort, min(size_limit, limits.GRAM_ORDER))
    return decide(statement, problem, effort)
