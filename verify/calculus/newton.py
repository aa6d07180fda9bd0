"""The minimiser of a smooth convex function: proposed by Newton's method, certified by strong convexity."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from flint import arb, arb_mat, ctx
from gmpy2 import mpq

from verify.calculus.evaluation import balls_at, enclosed, values_at
from verify.calculus.scalars import Point
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import Node, Value
from verify.graph.numbers import ball
from verify.rationals import dyadic, nearest_rational

RADIUS = mpq(1, 2**20)
_BITS = 192
_STEPS = 100


def convex_minimiser(
    graph: Graph,
    inputs: Sequence[Node],
    value: Value,
    gradient: Sequence[Value],
    modulus: Callable[[Point], mpq],
) -> tuple[Point, bool]:
    """A minimiser, and whether it is proved to be the only one.

    `modulus` gives a constant of strong convexity within `RADIUS` of a point, or 0.
    """

    def evaluate(x: Sequence[arb], bits: int) -> list[arb]:
        return balls_at(graph, [value, *gradient], dict(zip(inputs, x, strict=True)), bits)

    start = _descend(evaluate, [arb(0)] * len(inputs), _BITS)
    guess = tuple([nearest_rational(x, _BITS // 3) for x in start])
    with suppress(Undecided):
        if not any(values_at(graph, gradient, dict(zip(inputs, guess, strict=True)))):
            return guess, modulus(guess) > 0
    mu = modulus(tuple([dyadic(x) for x in start]))

    @cache
    def enclose(bits: int) -> list[arb]:
        x = _descend(evaluate, start, bits + 32)
        with ctx.workprec(bits + 32):
            # On every ray from x the slope is positive beyond ‖∇f(x)‖/μ.
            error = _size(evaluate(x, bits + 32)[1:]) / ball(mu)
            inside = error + _size([a - b for a, b in zip(x, start, strict=True)]) < ball(RADIUS)
            return [entry + error.union(-error) if inside else arb.nan() for entry in x]

    if not mu or not enclose(128)[0].is_finite():
        raise Undecided("no minimiser of the function was certified")
    return tuple([enclosed(graph, lambda bits, j=j: enclose(bits)[j]) for j in range(len(inputs))]), True  # type: ignore[misc]


def _size(vector: Sequence[arb]) -> arb:
    """At least the Euclidean norm."""
    return sum((entry.abs_upper() for entry in vector), arb(0)).upper()


def _descend(evaluate: Callable[[Sequence[arb], int], list[arb]], x: list[arb], bits: int) -> list[arb]:
    """Damped Newton steps, with the Hessian by differences. The result is only a proposal."""
    size = len(x)
    with ctx.workprec(bits):
        step, damping = arb(2) ** (-bits // 2), arb(1)
        height, *slope = evaluate(x, bits)
        for _ in range(_STEPS):
            if not _size(slope) > arb(2) ** (24 - bits) or not _size(x) < 2**64:
                break
            moved = [evaluate([*x[:j], (x[j] + step).mid(), *x[j + 1 :]], bits)[1:] for j in range(size)]
            hessian = arb_mat(
                [[(a - b) / step for a, b in zip(row, slope, strict=True)] for row in moved]
            ).mid()
            for _ in range(_STEPS):
                shift = arb_mat(size, size, damping * _size(slope) + step)
                change = (hessian + shift).solve(arb_mat(size, 1, slope), nonstop=True, algorithm="approx")
                trial = [(a - b).mid() for a, b in zip(x, change.entries(), strict=True)]
                new_height, *new_slope = evaluate(trial, bits)
                if new_height < height or (not new_height > height and 2 * _size(new_slope) < _size(slope)):
                    break
                damping *= 16
            else:
                break
            x, height, slope, damping = trial, new_height, new_slope, damping / 4
    return x
