"""Deciding side facts for all values of their symbols."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from verify.effort import Effort
from verify.instance.judge import Judgement, Verdict
from verify.language.statement import Statement

# Fills in the symbols that a candidate leaves free, and judges the instance.
Certify = Callable[[Statement], tuple[Statement, Judgement]]


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    reason: str
    method: str = ""
    # The hypotheses that the proof uses or, for `vacuous`, those in conflict.
    used: tuple[str, ...] = ()
    # For a proved rate.
    constant: Fraction | None = None
    witness: Statement | None = None
    judgement: Judgement | None = None


@dataclass(frozen=True)
class SideFact:
    """A condition for being defined. It seems to fail at each of `candidates`; none is certified."""

    condition: str
    verdict: Literal["proved", "open"]
    method: str = ""
    used: tuple[str, ...] = ()
    candidates: tuple[Statement, ...] = ()


def prove(
    statement: Statement, effort: Effort, certify: Certify, seed: int = 0, *, absurd: bool = False
) -> Finding:
    """The verdict on the one claim of a focused statement.

    An `absurd` claim is plainly false, and the work goes into whether the hypotheses can hold.
    """
    from verify.tactics.decide import decide

    return decide(statement, effort, certify, seed, absurd)


def side_conditions(statement: Statement, effort: Effort) -> list[SideFact]:
    """The denominators, roots, logarithms, laws and means of a focused statement, each shown to be in range."""
    from verify.tactics.definedness import side_facts

    return side_facts(statement, effort)


def warnings(statement: Statement, effort: Effort) -> list[str]:
    """Likely slips in how a statement was written down."""
    from verify.tactics.slips import slips

    return slips(statement, effort)
