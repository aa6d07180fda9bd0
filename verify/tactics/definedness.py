"""The conditions for a statement to be defined, one by one, for all sizes."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from verify.algebra.terms import Condition
from verify.effort import Effort
from verify.errors import Undecided
from verify.kernel import claims
from verify.kernel.problem import Problem
from verify.kernel.rates import at_one_point
from verify.language.statement import Statement
from verify.smt import Solver
from verify.tactics.attempt import known
from verify.tactics.context import Context
from verify.tactics.points import PointSearch, at_point
from verify.tactics.prover import QUICK, Prover
from verify.tactics.session import Session

_WORK = 1_000_000
_Goal = tuple[int | None, Context, Condition]


@dataclass(frozen=True)
class SideCondition:
    """A condition for being defined. It seems to fail at each of `candidates`; none is certified."""

    condition: str
    verdict: Literal["proved", "open"]
    method: str = ""
    used: tuple[str, ...] = ()
    candidates: tuple[Statement, ...] = ()


def side_conditions(statement: Statement, effort: Effort) -> list[SideCondition]:
    """The denominators, roots, logarithms, laws and means of a focused statement, each shown to be in range."""
    (claim,) = statement.claims.values()
    try:
        problem = Problem(statement, effort.allowance(_WORK))
        groups = problem.definedness(problem.read(at_one_point(claim.tree))[1])
    except Undecided as error:
        return [SideCondition("the claim is defined", "open", str(error))]
    goals: dict[str, dict[_Goal, None]] = {}
    with Solver(effort) as solver:
        session = Session(solver, effort)
        for before, notes in groups:
            context = Context(
                session, known(problem, [note for note in notes if not note.condition.height], before)
            )
            for note in (note for note in notes if note.role == "value"):
                goals.setdefault(note.text, {})[before, context, note.condition] = None
        found = []
        for text, parts in goals.items():
            with session.charging(effort.allowance(_WORK)):
                found.append(_side_condition(problem, text, list(parts), session))
    return found + ([SideCondition("the hypotheses are defined", "open", problem.gap)] if problem.gap else [])


def _side_condition(problem: Problem, text: str, goals: list[_Goal], session: Session) -> SideCondition:
    statement, used = problem.statement, set[str]()
    session.methods.clear()
    with suppress(Undecided):
        for before, context, goal in goals:
            if not (fact := context.holds(goal) or Prover(QUICK).prove(context, goal, 2)):
                with session.charging(session.effort.allowance(_WORK)):
                    search = PointSearch([fact.condition for fact in context.facts], goal, session)
                    points = [*islice(search.sampled(0, 3), 2), *search.solved()]
                    simple = {tuple(search.simplified(point).items()): None for point in points}
                return SideCondition(
                    text, "open", candidates=tuple(at_point(statement, dict(p)) for p in simple)
                )
            used |= claims.shown(goal, problem.givens(before), [session.closed(fact.theorem)], text)
        names = tuple(name for name in statement.hypotheses if name in used)
        return SideCondition(text, "proved", ", ".join(session.methods) or "polynomial arithmetic", names)
    return SideCondition(text, "open")
