"""Deciding obligations, at rising precision."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from flint import arb
from gmpy2 import mpq

from verify.engines import enumeration
from verify.engines.choose import Engines
from verify.errors import Undecided
from verify.graph.algebraic import Algebraic
from verify.graph.builder import Graph
from verify.graph.node import ONE, Fault, Node, is_random
from verify.graph.numbers import UNRESOLVED, Balls, Number, quotient, sign
from verify.graph.valuation import Valuation, ladder
from verify.instance.obligations import Obligation


@dataclass(frozen=True)
class Reading:
    """An obligation on one path. `holds` is a fault where it is undefined or could not be decided."""

    obligation: Obligation
    holds: bool | Fault
    sides: tuple[Number, ...] = ()
    trail: enumeration.Trail = None

    @property
    def ratio(self) -> float | None:
        """The side that should be the lesser over the other, where that one is positive."""
        if not self.sides or any(isinstance(side, Fault) for side in self.sides):
            return None
        lesser, greater = self.sides[:: -1 if self.obligation.tree.op in ("ge", "gt") else 1]
        ratio = float(quotient(lesser, greater)) if sign(greater) == 1 else math.nan
        return ratio if math.isfinite(ratio) else None


@dataclass
class Outcome:
    """What a set of obligations came to."""

    broken: Reading | None = None
    undefined: Reading | None = None
    undecided: str | None = None
    # Of those that hold, the one nearest to failing.
    tightest: Reading | None = None
    ratio: float | None = None
    _rank: tuple[bool, bool, float] = field(default=(False, False, 0.0), repr=False)

    def note(self, reading: Reading) -> None:
        ratio = reading.ratio
        if ratio is not None and reading.obligation.tree.op != "ne" and not isinstance(reading.holds, Fault):
            self.ratio = ratio if self.ratio is None else max(self.ratio, ratio)
        if reading.holds is False:
            self.broken = self.broken or reading
        elif isinstance(reading.holds, Fault) and reading.holds.certain:
            self.undefined = self.undefined or reading
        elif isinstance(reading.holds, Fault):
            self.undecided = self.undecided or str(reading.holds)
        elif reading.sides:
            rank = (True, ratio is not None and reading.obligation.tree.op != "eq", ratio or 0.0)
            if rank > self._rank:
                self.tightest, self._rank = reading, rank

    @property
    def shown(self) -> Reading | None:
        return self.broken or self.undefined or self.tightest


def settle(
    graph: Graph, obligations: Sequence[Obligation], engines: Engines, *, sides: bool = True
) -> Outcome:
    """Decide all of `obligations`. With `sides`, go on until the sides shown have the digits asked for."""
    digits = engines.digits
    best = Outcome(undecided="nothing was evaluated")
    for numbers in ladder(max(128, 4 * (digits or 0) + 64), exact=digits is None):
        try:
            outcome = _outcome(
                graph, obligations, Valuation(numbers, graph.effort, engines.expectations), engines
            )
        except Undecided as error:
            best.undecided = best.undecided and str(error)
            break
        if best.undecided or not outcome.undecided:
            best = outcome
        if not outcome.undecided and (
            not sides or not outcome.shown or _precise(outcome.shown, digits, numbers)
        ):
            break
    return best


def _outcome(
    graph: Graph, obligations: Sequence[Obligation], valuation: Valuation, engines: Engines
) -> Outcome:
    outcome, numbers = Outcome(), valuation.numbers
    for reading in _readings(graph, obligations, valuation, engines):
        outcome.note(reading)
        if outcome.broken:
            outcome.undecided = None
            break
    for role in ("broken", "tightest"):
        if isinstance(numbers, Algebraic) and (shown := getattr(outcome, role)):
            with numbers.precision():
                setattr(outcome, role, replace(shown, sides=tuple(map(numbers.simplest, shown.sides))))
    return outcome


def _precise(reading: Reading, digits: int | None, numbers: Balls) -> bool:
    """Whether the sides have the digits asked for, and enough of them to show the verdict."""
    balls = [side for side in reading.sides if isinstance(side, arb)]
    if not balls:
        return True
    with numbers.precision():
        apart = sign(numbers.sub(*reading.sides)) is not None
    may_tie = reading.holds == (reading.obligation.tree.op in ("le", "eq", "ge"))
    # Only exact arithmetic can show that the sides tie, or that one is rational.
    if not isinstance(numbers, Algebraic) and (digits is None or not apart):
        return False
    return (apart or may_tie) and all(side.rel_accuracy_bits() >= 3.33 * (digits or 30) + 1 for side in balls)


def _readings(
    graph: Graph, obligations: Sequence[Obligation], valuation: Valuation, engines: Engines
) -> Iterator[Reading]:
    groups = [(graph.select(o.guard, o.holds, ONE), o.guard, *o.sides) for o in obligations]
    random = [n for n, group in enumerate(groups) if any(map(is_random, group))]
    fixed = sorted(set(range(len(groups))) - set(random))
    valuation.values([value for group in groups for value in group if not is_random(value)])
    for n in fixed:
        yield _reading(obligations[n], [valuation.value(value) for value in groups[n]], True, None)
    conditions = [groups[n][0] for n in random]
    if not random or (all(map(is_random, conditions)) and engines.certainly(conditions, valuation)):
        return
    for seen in enumeration.observe([groups[n] for n in random], valuation):
        for row, weight, trail in zip(
            zip(*seen.columns, strict=True), seen.weights, seen.trails, strict=True
        ):
            yield _reading(obligations[random[seen.group]], row, sign(weight) == 1, trail)


def _reading(obligation: Obligation, row: Sequence[Any], possible: bool, trail: enumeration.Trail) -> Reading:
    truth, guard, *sides = row
    holds: bool | Fault = (
        truth if isinstance(truth, Fault) else bool(truth) if type(truth) is mpq else UNRESOLVED
    )
    if holds is not True and not possible:
        holds = UNRESOLVED
    if isinstance(holds, Fault) and holds.place is None and type(obligation.holds) is Node:
        holds = replace(holds, place=obligation.tree.place)
    applies = type(guard) is mpq and guard == 1 and not any(isinstance(side, Fault) for side in sides)
    return Reading(obligation, holds, tuple(sides) if applies else (), trail)
