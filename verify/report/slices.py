"""The functions of a witness, drawn along a line."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any

from verify.effort import Effort
from verify.engines.simulator import SamplePath, Simulator
from verify.language import text
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind, number
from verify.report.curves import FAILURES, HUGE
from verify.report.model import Figure, Plot, Series, Text, joined

# The work allowed for following the run, and for drawing.
_WATCH = 30_000
_WORK = 250_000
_FUNCTIONS = 4
_SAMPLES = 48


class _Watcher(Simulator):
    """Notes the points at which the statement's functions are read."""

    def __init__(self, statement: Statement) -> None:
        super().__init__(statement, 10, Effort(_WATCH))
        self.points: dict[tuple[float, ...], None] = {}

    def entry(self, name: str, indices: tuple[int, ...], arguments: tuple[Any, ...], path: SamplePath) -> Any:
        value = super().entry(name, indices, arguments, path)
        symbol = self.statement.symbols.get(name)
        if symbol and symbol.is_spatial and symbol.sort != "set":
            point = tuple(map(float, arguments[0] if arguments else value))
            if point and all(abs(x) < HUGE for x in point):
                self.points[point] = None
        return value


def functions(instance: Statement) -> Iterator[Figure]:
    """The value and the slope of each function, along a line through the points that the claim reads."""
    watcher = _Watcher(instance)
    with suppress(*FAILURES):
        watcher.value(next(iter(instance.claims.values())).tree)
    with suppress(*FAILURES):
        simulator = Simulator(instance, 10, Effort(_WORK))
        refs = list(islice(_functions(instance, simulator), _FUNCTIONS + 1))
        points = list(watcher.points) or [tuple(map(float, simulator.working_value(Expr("zero"))))]
        if refs and points[0]:
            yield _slices(simulator, refs, points)


def _functions(instance: Statement, simulator: Simulator) -> Iterator[Expr]:
    for name, symbol in instance.symbols.items():
        if symbol.sort == "function" and name in instance.rules:
            sizes = [int(simulator.working_value(instance.indices[index])) for index in symbol.indices]
            for indices in product(*(range(min(size, _FUNCTIONS + 1)) for size in sizes)):
                yield Expr("ref", tuple(map(number, indices)), name, kind=Kind.FUNCTION)


def _slices(simulator: Simulator, refs: list[Expr], points: list[tuple[float, ...]]) -> Figure:
    origin, direction = _line(points)
    places = [sum((x - o) * u for x, o, u in zip(p, origin, direction, strict=True)) for p in points]
    low, high = min(places), max(places)
    margin = max((high - low) / 4, 1.0 if high - low < 1e-6 * max(1, abs(high)) else 0, abs(high) / 10)
    grid = [low - margin + (high - low + 2 * margin) * n / _SAMPLES for n in range(_SAMPLES + 1)]
    mp, values, slopes = simulator.mp, [], []

    def at(ref: Expr, place: Any) -> Any:
        point = tuple(o + place * u for o, u in zip(origin, direction, strict=True))
        return simulator.working_value(Expr("call", (ref, Expr("var", name="x"))), {"x": point})

    for ref in refs[:_FUNCTIONS]:
        rows = []
        for place in map(mp.mpf, grid):
            with suppress(ArithmeticError):
                value = at(ref, place)
                # Rounding leaves a flat gradient flat, not a picture of the differences' error.
                slope = round(float((at(ref, place + simulator.step) - value) / simulator.step), 20)
                rows.append((float(place), float(value), slope))
        rows = [row for row in rows if all(abs(entry) < HUGE for entry in row)]
        if not rows:
            raise ArithmeticError("nothing to draw")
        values.append(Series(text.formula(ref), [(x, value) for x, value, _ in rows]))
        slopes.append(Series(text.formula(ref), [(x, slope) for x, _, slope in rows]))
    which = f"The first {_FUNCTIONS} functions" if len(refs) > _FUNCTIONS else "The functions"
    caption: Text = f"{which} of the witness and their gradients, around the points that the claim reads."
    if len(origin) > 1:
        start, step = (
            ("[", joined(f"{x:.3g}" for x in v[:6]), ", …" * (len(v) > 6), "]") for v in (origin, direction)
        )
        caption = (f"{which} of the witness and their slopes along the line ", start, " + s·", step, ".")
    x, slope_label = ("x", "gradient") if len(origin) == 1 else ("s", "slope")
    return Figure((Plot(x, "value", values), Plot(x, slope_label, slopes)), caption)


def _line(points: list[tuple[float, ...]]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """A point and a unit direction: the axis if d = 1, and else from the first point to the farthest."""
    first = points[0]
    if len(first) == 1:
        return (0.0,), (1.0,)
    farthest = max(points, key=lambda point: math.dist(first, point))
    length = math.dist(first, farthest)
    if length < 1e-9:
        return first, (1.0,) + (0.0,) * (len(first) - 1)
    return first, tuple((b - a) / length for a, b in zip(first, farthest, strict=True))
