"""Branch and bound: the stretches on which an analytic formula keeps its sign."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING

from flint import arb, ctx
from gmpy2 import mpq

from verify.calculus.evaluation import BITS, balls_at, enclosed, variable
from verify.calculus.scalars import Scalar, Span, as_value, distinct, is_infinite, nearby, sign
from verify.errors import Undecided
from verify.graph.node import Value
from verify.graph.numbers import ball
from verify.rationals import dyadic, nearest_rational

if TYPE_CHECKING:
    from verify.calculus.formula import AnalyticPiece

_BOXES = 1500
_WORK = 3_000_000
_NARROWEST = mpq(1, 2**64)
_FARTHEST = 2**128
_ORDERS = 4


def bisect(formula: AnalyticPiece, span: Span, anchors: Sequence[Scalar]) -> Iterator[tuple[Span, int]]:
    """Stretches that cover `span`, each with a sign that side·formula ≥ 0 on it. Low ones tend to come first.

    The formula may touch zero at an anchor. Raises `Undecided` at the end if a part is left over.
    """
    effort = formula.graph.effort
    cuts = distinct([x for x in anchors if span.holds(x)]) or [span.inner]
    exact = [*cuts, *span.ends]
    order, limit, complete = count(), effort.spent + _WORK, True
    waiting = [(0.0, next(order), box) for box in span.cut(cuts)]
    for _ in range(_BOXES):
        if not waiting or effort.spent > limit:
            break
        box = heappop(waiting)[2]
        try:
            found = _settled(formula, box, exact)
        except Undecided:
            found = []
        yield from found
        if found:
            continue
        middle = _middle(box)
        if box.high - box.low < _NARROWEST or abs(middle) > _FARTHEST:
            complete = False
            continue
        for half in box.cut([middle]):
            (height,) = _enclose(formula, [formula.value], [_middle(half)])
            heappush(waiting, (float(height) if height.is_finite() else 0.0, next(order), half))
    if waiting or not complete:
        raise Undecided("interval arithmetic did not settle the sign of a formula")


def _middle(box: Span) -> Scalar:
    if len(box.ends) == 2:
        return rough if box.holds(rough := nearby(box.inner)) else box.inner
    end = nearby(box.ends[0])
    return end + (1 + abs(end)) * (1 if is_infinite(box.high) else -1)


def _hull(formula: AnalyticPiece, points: Sequence[Scalar], bits: int = BITS) -> arb:
    balls = balls_at(formula.graph, [as_value(formula.graph, x) for x in points], {}, bits)
    with ctx.workprec(bits):
        return balls[0].union(balls[-1])


def _enclose(formula: AnalyticPiece, values: Sequence[Value], points: Sequence[Scalar]) -> list[arb]:
    return balls_at(formula.graph, values, {variable(formula.graph): _hull(formula, points)}, BITS)


def _side(formula: AnalyticPiece, box: Span) -> int:
    """A sign that the formula keeps on the box, or 0."""
    if len(box.ends) == 2 and (height := _enclose(formula, [formula.value], box)[0]).is_finite():
        return (height > 0) - (height < 0)
    return formula.side(box)


def _settled(formula: AnalyticPiece, box: Span, exact: Sequence[Scalar]) -> list[tuple[Span, int]]:
    bounded = len(box.ends) == 2
    if bounded:
        height, slope = _enclose(formula, [formula.value, formula.derivative.value], box)
        middle = _middle(box)
        with ctx.workprec(BITS):
            reach = _hull(formula, box) - _hull(formula, [middle])
            centred = _enclose(formula, [formula.value], [middle])[0] + slope * reach
        if side := (height > 0 or centred > 0) - (height < 0 or centred < 0):
            return [(box, side)]
        if slope > 0 or slope < 0:
            left, right = [sign(formula.at(end)) for end in box]
            if left * right >= 0:
                return [(box, left or right)]
            return list(zip(box.cut([_root(formula, box, right)]), (left, right), strict=True))
    for start, direction in zip(box, (1, -1), strict=True):
        wanted = any(start is x for x in exact) if bounded else not is_infinite(start)
        if wanted and (side := _side(formula, box) or _taylor_side(formula, box, start, direction)):
            return [(box, side)]
    return []


def _taylor_side(formula: AnalyticPiece, box: Span, start: Scalar, direction: int) -> int:
    """The sign that every term of a Taylor expansion from one end shares with its remainder, or 0."""
    sides = set()
    for order in range(_ORDERS):
        sides.add(direction**order * sign(formula.at(start)))
        formula = formula.derivative
        if {1, -1} <= sides:
            break
        remainder = direction ** (order + 1) * _side(formula, box)
        if remainder and -remainder not in sides:
            return remainder
    return 0


def _root(formula: AnalyticPiece, box: Span, rising: int) -> Scalar:
    """The zero in a box on which the formula is strictly monotone and changes sign."""
    graph, t = formula.graph, variable(formula.graph)

    def enclose(bits: int) -> arb:
        with ctx.workprec(bits):
            whole = _hull(formula, box, bits)
            low, high = dyadic(whole.lower()), dyadic(whole.upper())
            while True:
                # Interval Newton, with bisection where that gains less.
                x, middle = ball(low).union(ball(high)), ball((low + high) / 2).mid()
                (height,) = balls_at(graph, [formula.value], {t: middle}, bits)
                (slope,) = balls_at(graph, [formula.derivative.value], {t: x}, bits)
                step, width = middle - height / slope, high - low
                if step.is_finite():
                    low, high = max(low, dyadic(step.lower())), min(high, dyadic(step.upper()))
                if box.holds(dyadic(middle)) and height * rising > 0:
                    high = min(high, dyadic(middle))
                elif box.holds(dyadic(middle)) and height * rising < 0:
                    low = max(low, dyadic(middle))
                if 4 * (high - low) >= 3 * width or high - low < mpq(1, 2**bits):
                    return ball(low).union(ball(high))

    root = enclosed(graph, enclose)
    guess = nearest_rational(_hull(formula, [root]), BITS // 4)
    with suppress(Undecided):
        if box.holds(guess) and not formula.at(guess):
            return guess
    return root
