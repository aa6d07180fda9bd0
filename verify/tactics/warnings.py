"""Warnings about hypotheses and symbols that are probably not what the author meant."""

from collections.abc import Iterator
from contextlib import suppress

from verify.algebra.build import eq
from verify.algebra.terms import DIMENSION, ZERO, Poly
from verify.effort import Effort
from verify.errors import Undecided
from verify.kernel import claims
from verify.kernel.problem import Problem
from verify.language.statement import Statement
from verify.language.tree import Expr, walk
from verify.smt import Solver
from verify.tactics.attempt import contradiction, known
from verify.tactics.context import Context
from verify.tactics.session import Session
from verify.tactics.trees import as_text

_WORK = 1_000_000


def warnings(statement: Statement, effort: Effort) -> list[str]:
    found = list(_idle_symbols(statement))
    with Solver(effort) as solver, suppress(Undecided):
        found.extend(_lost_corners(statement, Session(solver, effort.allowance(_WORK))))
    return found


def _idle_symbols(statement: Statement) -> Iterator[str]:
    """A number that is an argument of a function's property is constrained. Vectors need no hypothesis."""
    focused = [statement.focused(name) for name in statement.claims]
    premises = [h.tree for each in (statement, *focused) for h in each.hypotheses.values()]
    claims = [claim.tree for claim in statement.claims.values()]
    guards = [part.args[0] for tree in claims for part in walk(tree) if part.op == "implies"]
    constrained = statement.reach(*premises, *guards)
    used = constrained | statement.reach(*claims)
    for name, symbol in statement.symbols.items():
        if name == "d" or not claims:
            continue
        if name not in used and not _is_inherited(statement, name):
            yield f"`{name}` is declared, but no hypothesis or claim reads it"
        elif (
            name in used
            and name not in constrained
            and name not in statement.rules
            and _needs_bounds(statement, name)
        ):
            kind = symbol.sort if symbol.is_spatial else f"{symbol.sort} number, 0 and negative ones too"
            yield f"no hypothesis constrains `{name}`, so it may be any {kind.replace('integer number', 'integer')}"


def _is_inherited(statement: Statement, name: str) -> bool:
    """A variant of a statement may well leave behind a symbol of the file that it uses."""
    place = statement.symbols[name].place
    files = {formula.place.file for formula in statement.claims.values() if formula.place}
    return place is not None and place.file not in files


def _needs_bounds(statement: Statement, name: str) -> bool:
    """An identity in plain reals needs no hypothesis. A size, a function or a parameter of a run does."""
    symbol = statement.symbols[name]
    if symbol.sort != "real":
        return symbol.sort != "vector"
    stepping = [
        rule for rules in statement.rules.values() for rule in rules if rule.is_draw or _steps(rule.head)
    ]
    return not symbol.indices and name in statement.reach(*[rule.body for rule in stepping])


def _steps(head: Expr) -> bool:
    return any(part.op == "add" for part in walk(head))


def _lost_corners(statement: Statement, session: Session) -> Iterator[str]:
    """Inequalities between free symbols that the other hypotheses turn into equations."""
    problem = Problem(statement, session.effort)
    context = Context(session, known(problem))
    if contradiction(context, 0):
        return
    seen: set[Poly] = set()
    for fact in context.facts:
        gap = fact.condition.args[0] if fact.condition.op == "ge" and fact.sources else ZERO
        # That d is not negative rules nothing out.
        gap = -gap if gap == -DIMENSION.poly else gap
        is_new = gap.terms and all(atom.is_variable for atom in gap.atoms) and not {gap, -gap} & seen
        if is_new and len(fact.sources) == 1 and (tight := context.holds(eq(gap))):
            seen.add(gap)
            used = claims.shown(
                tight.condition, problem.givens(), [session.closed(tight.theorem)], "an equation"
            )
            listed = ", ".join(f"`{name}`" for name in statement.hypotheses if name in fact.sources | used)
            above = Poly({monomial: c for monomial, c in gap.terms.items() if c > 0})
            yield f"the hypotheses {listed} rule out every case with {as_text(above - gap)} < {as_text(above)}"
