"""Deciding obligations, at rising precision."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from flint import arb
from gmpy2 import mpq

from verify.effort import OutOfTime
from verify.engines import enumeration
from verify.engines.choose import Engines
from verify.errors import Undecided
from verify.graph.algebraic import Algebraic
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Fault, Node, Value, is_random
from verify.graph.numbers import UNRESOLVED, Balls, Number, ball, quotient, sign
from verify.graph.valuation import Valuation, ladder
from verify.instance.obligations import Obligation

# How many of the comparisons inside a condition are read at once.
_BATCH = 64


@dataclass(frozen=True)
class Reading:
    """An obligation on one path. `holds` is a fault where it is undefined or could not be decided.

    If it fails and is not a comparison of numbers, `cause` may read one that fails inside it.
    """

    obligation: Obligation
    holds: bool | Fault
    sides: tuple[Number, ...] = ()
    trail: enumeration.Trail = None
    cause: Reading | None = None

    @property
    def has_ratio(self) -> bool:
        """Whether `ratio` says how near it is to failing."""
        return self.obligation.tree.op != "ne" and not isinstance(self.holds, Fault)

    @property
    def ratio(self) -> float | None:
        """The side that should be the lesser over the other, where that one is positive."""
        if not self.sides or any(isinstance(side, Fault) or is_infinity(side) for side in self.sides):
            return None
        lesser, greater = self.sides[:: -1 if self.obligation.tree.op in ("ge", "gt") else 1]
        ratio = float(quotient(lesser, greater)) if sign(greater) == 1 else math.nan
        return ratio if math.isfinite(ratio) else None


@dataclass
class Settlement:
    """What a set of obligations came to."""

    broken: Reading | None = None
    undefined: Reading | None = None
    undecided: str | None = None
    # What stopped the evaluation, if something did.
    obstacle: Undecided | None = None
    # Of those that hold, the one nearest to failing.
    tightest: Reading | None = None
    ratio: float | None = None
    _rank: tuple[bool, bool, float] = field(default=(False, False, 0.0), repr=False)

    def note(self, reading: Reading) -> None:
        ratio = reading.ratio
        if ratio is not None and reading.has_ratio:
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
) -> Settlement:
    """Decide all of `obligations`. With `sides`, go on until the sides shown have the digits asked for."""
    digits = engines.digits
    best = Settlement(undecided="nothing was evaluated")
    for numbers in _ladder(digits):
        try:
            outcome = _outcome(
                graph, obligations, Valuation(numbers, graph.effort, engines.expectations), engines
            )
        except Undecided as error:
            best.undecided, best.obstacle = best.undecided and str(error), error
            break
        if best.undecided or not outcome.undecided:
            best = outcome
        if not outcome.undecided and (
            not sides or not outcome.shown or _precise(outcome.shown, digits, numbers)
        ):
            break
    if sides and best.broken and (cause := _cause(graph, best.broken.obligation, engines)):
        best.broken = replace(best.broken, trail=cause.trail, cause=cause)
        best.ratio = cause.ratio if cause.has_ratio else None
    return best


def _ladder(digits: int | None) -> Iterator[Balls]:
    return ladder(max(128, 4 * (digits or 0) + 64), exact=digits is None)


def _cause(graph: Graph, broken: Obligation, engines: Engines) -> Reading | None:
    """A comparison that fails inside `broken`. The verdict stands whether or not one is found in time."""
    inner = broken.inner() if broken.inner else iter(())
    with suppress(Undecided, OutOfTime):
        while batch := list(islice(inner, _BATCH)):
            if nearest := _nearest_to_holding(graph, batch, engines):
                return settle(graph, [nearest], engines).broken
    return None


def _nearest_to_holding(
    graph: Graph, comparisons: Sequence[Obligation], engines: Engines
) -> Obligation | None:
    """Of those that fail."""
    for numbers in _ladder(engines.digits):
        valuation = Valuation(numbers, graph.effort, engines.expectations)
        gaps: list[tuple[arb, Obligation]] = []
        doubt = False
        for reading in _readings(graph, comparisons, valuation, engines):
            doubt = doubt or (isinstance(reading.holds, Fault) and not reading.holds.certain)
            if reading.holds is False and reading.sides:
                with numbers.precision():
                    gaps.append((ball(numbers.sub(*reading.sides)).abs_upper(), reading.obligation))
        if gaps or not doubt:
            break
    return min(gaps, key=lambda pair: pair[0])[1] if gaps else None


def is_infinity(side: Number) -> bool:
    """Whether it is `inf` or `-inf`, and not a ball that is too wide."""
    return isinstance(side, arb) and not side.is_finite() and side.is_exact() and bool(sign(side))


def _outcome(
    graph: Graph, obligations: Sequence[Obligation], valuation: Valuation, engines: Engines
) -> Settlement:
    outcome, numbers = Settlement(), valuation.numbers
    for reading in _readings(graph, obligations, valuation, engines):
        outcome.note(reading)
        if outcome.broken:
            outcome.undecided, outcome.ratio = None, reading.ratio if reading.has_ratio else None
            break
    for role in ("broken", "tightest"):
        if isinstance(numbers, Algebraic) and (shown := getattr(outcome, role)):
            with numbers.precision():
                setattr(outcome, role, replace(shown, sides=tuple(map(numbers.as_rational, shown.sides))))
    return outcome


def _precise(reading: Reading, digits: int | None, numbers: Balls) -> bool:
    """Whether the sides have the digits asked for, and enough of them to show the verdict."""
    if reading.holds is False and reading.obligation.sides and not reading.sides:
        return False
    balls = [side for side in reading.sides if isinstance(side, arb) and not is_infinity(side)]
    if not balls:
        return True
    with numbers.precision():
        apart = any(map(is_infinity, reading.sides)) or sign(numbers.sub(*reading.sides)) is not None
    may_tie = reading.holds == (reading.obligation.tree.op in ("le", "eq", "ge"))
    # Only exact arithmetic can show that the sides tie, or that one is rational.
    if not isinstance(numbers, Algebraic) and (digits is None or not apart):
        return False
    return (apart or may_tie) and all(side.rel_accuracy_bits() >= 3.33 * (digits or 30) + 1 for side in balls)


def _readings(
    graph: Graph, obligations: Sequence[Obligation], valuation: Valuation, engines: Engines
) -> Iterator[Reading]:
    groups = [_group(graph, obligation) for obligation in obligations]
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


def _group(graph: Graph, obligation: Obligation) -> tuple[Value, ...]:
    """Whether it is met, its guard, its sides and, if one may be `inf`, whether each is positive."""
    guard, sides = obligation.guard, obligation.sides
    group = (graph.select(guard, obligation.holds, ONE), guard, *sides)
    if not any(map(graph.is_infinite, sides)):
        return group
    return (*group, *(graph.compare("gt", x, ZERO) if graph.is_infinite(x) else ZERO for x in sides))


def _reading(obligation: Obligation, row: Sequence[Any], possible: bool, trail: enumeration.Trail) -> Reading:
    truth, guard, sides, positive = row[0], row[1], row[2:4], row[4:]
    holds: bool | Fault = (
        truth if isinstance(truth, Fault) else bool(truth) if type(truth) is mpq else UNRESOLVED
    )
    if holds is not True and not possible:
        holds = UNRESOLVED
    if isinstance(holds, Fault) and holds.place is None and type(obligation.holds) is Node:
        holds = replace(holds, place=obligation.tree.place)
    if holds is False and positive:
        # A comparison that has a value has no undefined side, so a certain fault here is an `inf`.
        sides = [
            arb("inf" if up else "-inf")
            if isinstance(side, Fault) and side.certain and type(up) is mpq
            else side
            for side, up in zip(sides, positive, strict=True)
        ]
    applies = type(guard) is mpq and guard == 1 and not any(isinstance(side, Fault) for side in sides)
    return Reading(obligation, holds, tuple(sides) if applies else (), trail)
