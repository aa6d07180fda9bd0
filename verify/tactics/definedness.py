"""The conditions for a statement to be defined, one by one, for all sizes."""

from contextlib import suppress
from itertools import islice

from verify.algebra.terms import Condition
from verify.effort import Effort
from verify.errors import Undecided
from verify.language.statement import Statement
from verify.smt import Solver
from verify.tactics import SideFact
from verify.tactics.context import Context
from verify.tactics.lower import Note
from verify.tactics.problem import Fact, Problem
from verify.tactics.rates import at_one_point
from verify.tactics.refute import Hunt, at_point
from verify.tactics.session import Session
from verify.tactics.tactics import QUICK, Prover

_WORK = 1_000_000


def side_facts(statement: Statement, effort: Effort) -> list[SideFact]:
    (claim,) = statement.claims.values()
    try:
        problem = Problem(statement, effort.allowance(_WORK))
        _, notes = problem.read(at_one_point(claim.tree))
        problem.lowering.follow_run()
    except Undecided as error:
        return [SideFact("the claim is defined", "open", str(error))]
    groups: list[tuple[int | None, list[Note]]] = [*enumerate(h.notes for h in problem.hypotheses)]
    groups.append((None, [*notes, *problem.lowering.notes]))
    goals: dict[str, dict[tuple[Context, Condition], None]] = {}
    with Solver(effort) as solver:
        session = Session(solver, effort)
        for before, group in groups:
            hints = [
                Fact(note.condition) for note in group if note.role == "hint" and not note.condition.height
            ]
            context = Context(session, [*problem.facts(before), *hints])
            for note in group:
                if note.role == "value":
                    goals.setdefault(note.text, {})[context, note.condition] = None
        found = [_side_fact(statement, text, list(parts), session, effort) for text, parts in goals.items()]
    return found + [SideFact("the hypotheses are defined", "open", problem.gap)] * bool(problem.gap)  # type: ignore[arg-type]


def _side_fact(
    statement: Statement, text: str, goals: list[tuple[Context, Condition]], session: Session, effort: Effort
) -> SideFact:
    session.effort, start = effort.allowance(_WORK), len(session.steps)
    candidates: list[Statement] = []
    with suppress(Undecided):
        for context, goal in goals:
            if not (context.holds(goal) or Prover(QUICK).prove(context, goal, 2)):
                hunt = Hunt([fact.condition for fact in context.facts], goal, effort.allowance(_WORK))
                points = [*islice(hunt.sampled(0, 3), 2), *hunt.solved(session)]
                simple = {tuple(hunt.simplified(point).items()): None for point in points}
                candidates = [at_point(statement, dict(point)) for point in simple]
                break
        else:
            method = session.methods(start) or "polynomial arithmetic"
            return SideFact(text, "proved", method, session.used(statement.hypotheses, start))
    return SideFact(text, "open", candidates=tuple(candidates))
