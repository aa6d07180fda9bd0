"""How the two sides of a claim, and their ratio, move with the sizes and constants."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import Any

from verify.effort import Effort
from verify.engines.choose import Engines
from verify.engines.simulator import Simulator
from verify.errors import InputError, Undecided
from verify.instance.evidence import Evidence, evidence
from verify.instance.judge import judge
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.timeline import Loop
from verify.language.tree import Expr, number, walk
from verify.report.model import Figure, Plot, Series
from verify.results import CornerCase

# The work allowed for one point of a curve, and for one curve.
_POINT = 120_000
_CURVE = 250_000
_PATHS = 100_000
_FACTORS = tuple(map(Fraction, ("1/2", "2", "1/4", "4", "3/4", "3/2", "1/10", "10", "9/10", "11/10")))
# Beyond this, matplotlib's own arithmetic overflows.
HUGE = 1e150
# What stops the simulator on a formula that it cannot evaluate.
FAILURES = (Undecided, ArithmeticError, RecursionError, ValueError)


def sweeps(instance: Statement, known: Evidence, general: Statement | None = None) -> Iterator[Figure]:
    """`instance` is what `known` was certified at. One of the constants that `general` leaves free moves too."""
    found = [_against_horizon(instance, known), general and _against_constant(general, instance, known)]
    plots = [plot for plot in found if plot]
    if plots:
        captions = [
            f"{'the ratio' if plot.level else 'both sides'} as {plot.x_label} moves" for plot in plots
        ]
        yield Figure(
            plots,
            f"From this instance, marked by the vertical line: {' and '.join(captions)}, with all else kept. "
            "Each dot is certified. Values that break a hypothesis or cost too much are left out.",
        )


def horizon(statement: Statement) -> str | None:
    """The size that bounds the outermost loop or, if its index is not declared, the step that is claimed."""
    loops = [item for item in statement.timeline.run.items if isinstance(item, Loop) and item.steps]
    bounds = [statement.indices[loop.index] for loop in loops if loop.index in statement.indices]
    if loops and not bounds:
        claimed = [claim.tree for claim in statement.claims.values()]
        read = statement.reach(*claimed)
        trees = [
            *claimed,
            *(r.body for name, rules in statement.rules.items() if name in read for r in rules),
        ]
        bounds = [part.args[0] for tree in trees for part in walk(tree) if part.op == "ref" and part.args]
    sizes = _scalars(statement, "integer")
    return next((name for bound in bounds for name in sizes if name in statement.reach(bound)), None)


def _scalars(statement: Statement, sort: str) -> list[str]:
    return [
        name
        for name, symbol in statement.symbols.items()
        if symbol.sort == sort and not symbol.indices and name != "d" and name in statement.rules
    ]


def _against_horizon(instance: Statement, known: Evidence) -> Plot | None:
    name = horizon(instance)
    value = _value(instance, name) if name else None
    if name is None or value is None or not known.link:
        return None
    own = int(value)
    reach = max(2 * own, 16)
    steps = sorted({round(reach ** (n / 10)) for n in range(11)} - {own})
    judged = {own: known, **_judged(instance, name, {n: number(n) for n in steps}, known)}
    sides = [
        (n, _float(found.lhs[0]), _float(found.rhs[0]))
        for n, found in sorted(judged.items())
        if found.lhs and found.rhs
    ]
    sides = [row for row in sides if all(abs(entry) < HUGE for entry in row)]
    if len(sides) < 3:
        return None
    lhs = Series("LHS", [(n, left) for n, left, _ in sides], dots=True)
    rhs = Series("RHS", [(n, right) for n, _, right in sides], dots=True)
    return Plot(name, "value", (lhs, rhs), logarithmic=True, mark=own if own >= sides[0][0] else None)


def _against_constant(general: Statement, instance: Statement, known: Evidence) -> Plot | None:
    """For the first free constant that moves the ratio. Those that a step of the run reads go first."""
    stepping = [r for rules in instance.rules.values() for r in rules if any(s.offset for s in r.pattern)]
    stepped = {name for rule in stepping if rule.name not in instance.symbols for name in rule.reads}
    free = [name for name in _scalars(instance, "real") if name not in general.rules]
    values = ((name, _value(instance, name)) for name in sorted(free, key=lambda name: name not in stepped))
    for name, own in islice(((name, own) for name, own in values if own), 2):
        body = instance.rules[name][0].body
        moved = {own * float(factor): Expr("mul", (number(factor), body)) for factor in _FACTORS}
        judged = {own: known, **_judged(instance, name, moved, known)}
        points = [(x, found.ratio) for x, found in sorted(judged.items()) if found.ratio is not None]
        points = [point for point in points if abs(point[1]) < HUGE]
        if len({ratio for _, ratio in points}) > 2:
            return Plot(name, "LHS/RHS", [Series("", points, dots=True)], logarithmic=True, level=1, mark=own)
    return None


def _judged(
    instance: Statement, name: str, values: Mapping[Any, Expr], known: Evidence
) -> dict[Any, Evidence]:
    """The instance at each value of `name`, where it is admissible and is about the same comparison."""
    found, left = {}, _CURVE
    for key, value in values.items():
        effort = Effort(min(_POINT, left))
        varied = replace(instance, rules={**instance.rules, name: (Rule(name, (), value),)})
        with suppress(Undecided, InputError):
            judged = evidence(judge(varied, effort, Engines(4, max_paths=_PATHS)))
            if judged.verdict in ("proved", "refuted") and judged.link == known.link:
                found[key] = judged
        left -= min(effort.spent, effort.limit)
        if left <= 0:
            break
    return found


def _value(instance: Statement, name: str) -> float | None:
    with suppress(*FAILURES):
        value = float(Simulator(instance, 10, Effort(_POINT)).working_value(Expr("ref", name=name)))
        return value if abs(value) < HUGE else None
    return None


def _float(value: Fraction) -> float:
    return float(value) if abs(value) < HUGE else math.inf


def corner_ratios(cases: Sequence[CornerCase]) -> Iterator[Figure]:
    highest: dict[str, dict[int, float]] = {}
    for case in cases:
        for name, size in case.sizes.items():
            if case.ratio is not None and 0 < case.ratio < HUGE:
                best = highest.setdefault(name, {})
                best[size] = max(case.ratio, best.get(size, 0))
    series = [
        Series(name, sorted(best.items()), dots=True) for name, best in highest.items() if len(best) > 1
    ]
    if series:
        plot = Plot("size", "highest LHS/RHS", series[:5], logarithmic=True, level=1)
        yield Figure([plot], "The highest ratio among the corner cases, by the value of each size.")
