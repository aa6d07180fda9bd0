"""What a tactic is: it offers ways to a goal, each a list of simpler goals with the step back from them."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import NamedTuple

from verify.algebra.terms import Condition
from verify.tactics.context import Context
from verify.tactics.facts import Fact, follows
from verify.tactics.simplify import Simplifier


class Offer(NamedTuple):
    goals: list[tuple[Context, Condition]]
    # From the facts that prove those goals, to the tactic's own.
    conclude: Callable[..., Fact]


Tactic = Callable[[Context, Condition], Iterator[Offer]]


def by_cases(context: Context, goal: Condition, *cases: Condition) -> Offer:
    """The goal in each of these cases, which logic must see to cover all."""
    return Offer(
        [(context.given(case), goal) for case in cases],
        lambda *facts: follows(goal, *[fact.under(case) for fact, case in zip(facts, cases, strict=True)]),
    )


def on_simplified(*ops: str) -> Callable[[Tactic], Tactic]:
    """For a tactic that is given its goal simplified, and only if that is one of these comparisons."""

    def decorate(tactic: Tactic) -> Tactic:
        @wraps(tactic)
        def offers(context: Context, goal: Condition) -> Iterator[Offer]:
            if goal.op in ("ge", "gt", "eq") and (same := Simplifier(context).condition(goal)).new.op in ops:
                for goals, conclude in tactic(context, same.new):
                    yield Offer(goals, lambda *facts, own=conclude: same.backward(own(*facts)))

        return offers

    return decorate
