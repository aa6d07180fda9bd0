"""Passes in ball arithmetic. Radii wrap at each product in a chain, so both keep their chains short."""

from collections.abc import Sequence
from functools import cache
from itertools import chain

from flint import arb, arb_mat, ctx

from verify.engines.moments.schedule import Reader, Schedule
from verify.engines.moments.system import Row
from verify.graph.numbers import Real, ball

_BABY_STEPS = 64


def stepwise(schedule: Schedule) -> Reader:
    """Round by round in the valuation's own numbers, which may keep algebraic values. For short runs."""
    system, numbers, constants = schedule.system, schedule.numbers, schedule.constants
    schedule.spend(3 * (schedule.rounds + 1) * system.size * numbers.cost)

    vector = [constants[weight] for weight in system.starts]
    history = []
    for tick in schedule.visits():
        for row in chain(*system.levels):
            vector.append(schedule.evaluate(row, constants, vector))
        history.append([schedule.evaluate(row, constants, vector) for row in system.outputs])
        if tick is not None:
            coefficients = schedule.coefficients(tick)
            vector = [schedule.evaluate(row, coefficients, vector) for row in system.steps]
    return lambda output, now: history[now][output]


def powers_cost(schedule: Schedule) -> float:
    system = schedule.system
    size = len(system.steps)
    products = (
        size**3 * schedule.rounds.bit_length() / 30 + size * size * min(schedule.rounds, 2 * _BABY_STEPS) / 10
    )
    return (products + system.size * min(size, 20)) * schedule.numbers.cost


def powers(schedule: Schedule) -> Reader:
    """By repeated squaring, where every round is the same. A chain then has about log T products."""
    system, size = schedule.system, len(schedule.system.steps)
    schedule.spend(powers_cost(schedule))
    bits = schedule.numbers.bits + (schedule.rounds.bit_length() + 2) * size.bit_length()
    with ctx.workprec(bits):
        coefficients = list(map(ball, schedule.coefficients(0)))
        forms: list[dict[int, arb]] = [{column: arb(1)} for column in range(size)]
        for row in chain(*system.levels):
            forms.append(_form(row, coefficients, forms))

        def matrix(rows: Sequence[Row]) -> arb_mat:
            dense = [_form(row, coefficients, forms) for row in rows]
            return arb_mat([[form.get(column, 0) for column in range(size)] for form in dense])

        squares = [matrix(system.steps)]
        while len(squares) < schedule.rounds.bit_length():
            schedule.effort.spend(0)
            squares.append(squares[-1] * squares[-1])
        outputs = [matrix([row]) for row in system.outputs]
        start = arb_mat([[coefficients[weight]] for weight in system.starts])

    def lowest(rounds: int) -> arb_mat:
        schedule.spend(5 + size * size / 10 * schedule.numbers.cost)
        return squares[(rounds & -rounds).bit_length() - 1]

    @cache
    def baby(output: int, rounds: int) -> arb_mat:
        with ctx.workprec(bits):
            return baby(output, rounds & rounds - 1) * lowest(rounds) if rounds else outputs[output]

    @cache
    def giant(rounds: int) -> arb_mat:
        with ctx.workprec(bits):
            return lowest(rounds) * giant(rounds & rounds - 1) if rounds else start

    def read(output: int, now: int) -> Real:
        rest = now % _BABY_STEPS
        return (baby(output, rest) * giant(now - rest))[0, 0]

    return read


def _form(row: Row, coefficients: Sequence[arb], forms: Sequence[dict[int, arb]]) -> dict[int, arb]:
    """A row in terms of the state's moments alone."""
    form: dict[int, arb] = {}
    for column, weight in zip(*row, strict=True):
        for moment, scale in forms[column].items():
            form[moment] = form.get(moment, 0) + coefficients[weight] * scale
    return form
