"""Performance estimation: the worst case over all functions and dimensions, with exact certificates.

A `proved` rests on `tracing`, `paths`, `forms`, `constants`, `problem`, `program` and `certificate`.
The other files only propose.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Literal

from verify.effort import Effort

if TYPE_CHECKING:
    from verify.instance.judge import Judgement
    from verify.language.statement import Statement

# The size of a program is the order of its Gram matrix: one row for each free vector, gradient and noise.
DEFAULT_SIZE = 120
MAX_SIZE = 400


@dataclass(frozen=True)
class WorstCase:
    verdict: Literal["proved", "refuted", "open"]
    reason: str
    # Certified bounds on the highest LHS/RHS. `extremal` attains the lower one.
    worst: tuple[Fraction, Fraction] | None = None
    # JSON text for `check_certificate`. Without the verdict `proved` it shows only the upper end of `worst`.
    certificate: str | None = None
    witness: "Statement | None" = None
    # What `judge` says of the witness.
    judgement: "Judgement | None" = None
    extremal: "Statement | None" = None
    # The upper end of `worst`, which is known even where no instance gives a lower one.
    upper: Fraction | None = None


def analyse(statement: "Statement", effort: Effort, *, size_limit: int = DEFAULT_SIZE) -> WorstCase:
    """Decide the one claim of `statement`, whose sizes and constants are fixed and whose functions are free.

    Raises `Unsupported` where the method does not apply, and `TooMuchWork` past `size_limit`.
    """
    from verify.worstcase.problem import pose

    problem = pose(statement, effort, min(size_limit, MAX_SIZE))
    from verify.worstcase.analysis import decide  # only now, so that a refusal does not wait for scipy

    return decide(statement, problem, effort)


def check_certificate(text: str) -> str:
    """What a certificate establishes, in a sentence. Raises `InputError` unless it is valid."""
    from verify.worstcase.certificate import check

    return check(text)
