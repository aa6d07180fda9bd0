"""Comparing two sums summand by summand, as they are written. Expanded, their structure would be lost."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from verify.algebra.build import ge
from verify.algebra.terms import ONE, ZERO, Condition, Poly, add
from verify.errors import TooMuchWork, Unsupported
from verify.kernel.problem import Problem
from verify.language.statement import Statement
from verify.language.tree import Expr, walk
from verify.tactics.context import Context
from verify.tactics.facts import Fact, sum_of_products
from verify.tactics.points import PointSearch
from verify.tactics.prover import QUICK, Prover

_DEPTH = 7
_MOST = 6


def by_summands(problem: Problem, claim: Expr, context: Context, goal: Condition) -> Fact | None:
    """Give each summand of the lesser side one of the greater that bounds it, in any order."""
    if goal.op == "or" and goal.args:
        return context.last_case(goal, lambda inner, last: by_summands(problem, claim, inner, last))
    for lesser, greater in _sums(problem, claim):
        if ge(add(greater), add(lesser)) == goal and (gaps := _matched(context, lesser, greater)):
            products = [(ONE, (("ge", gap),)) for gap, _ in gaps]
            found = sum_of_products("ge", add(greater) - add(lesser), products, *[fact for _, fact in gaps])
            return context.session.by("comparing summands", found)
    return None


def _sums(problem: Problem, claim: Expr) -> Iterator[tuple[list[Poly], list[Poly]]]:
    for link in (part for part in walk(claim) if part.op in ("le", "ge")):
        sides = [_summands(problem.statement, side) for side in link.args[:: -1 if link.op == "ge" else 1]]
        if 1 < len(sides[0]) <= len(sides[1]) <= _MOST:
            with suppress(KeyError, Unsupported):  # a comparison that reads a bound variable
                lesser, greater = ([problem.read(summand)[0] for summand in side] for side in sides)
                yield lesser + [ZERO] * (len(greater) - len(lesser)), greater


def _summands(statement: Statement, tree: Expr) -> list[Expr]:
    is_name = tree.op == "ref" and not tree.args and tree.name not in statement.symbols
    if is_name and len(rules := statement.rules.get(tree.name, ())) == 1 and rules[0].body.op == "add":
        tree = rules[0].body
    return (
        [summand for part in tree.args for summand in _summands(statement, part)]
        if tree.op == "add"
        else [tree]
    )


def _matched(
    context: Context, lesser: Sequence[Poly], greater: Sequence[Poly]
) -> list[tuple[Poly, Fact]] | None:
    if not lesser:
        return []
    for n, bound in enumerate(greater):
        gap = bound - lesser[0]
        fact = context.remembered(("summand", gap), lambda own=gap: _bounded(context, ge(own)))  # type: ignore[misc]
        if fact and (rest := _matched(context, lesser[1:], [*greater[:n], *greater[n + 1 :]])) is not None:
            return [(gap, fact), *rest]
    return None


def _bounded(context: Context, goal: Condition) -> Fact | None:
    """Most pairs fail at the first few points, which is far sooner than a proof does."""
    session = context.session
    with suppress(Unsupported):
        if next(PointSearch([fact.condition for fact in context.facts], goal, session).sampled(0, 3), None):
            return None
    effort = session.effort.allowance(session.effort.limit // 2)
    try:
        with suppress(TooMuchWork), session.charging(effort):
            return Prover(QUICK).prove(context, goal, _DEPTH)
        return None
    finally:
        session.effort.spend(min(effort.spent, effort.limit))
