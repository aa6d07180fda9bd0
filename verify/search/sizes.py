"""Choosing the integers of an instance, as near to what a structure asks for as the hypotheses allow."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from verify.effort import Effort
from verify.engines.trace import Tracer
from verify.engines.values import Undefined, label
from verify.errors import Undecided, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ZERO
from verify.language.rules import Rule, Slot
from verify.language.statement import Statement
from verify.language.tree import Expr, number
from verify.search.constraints import Constraint, constraints_of, parts
from verify.search.space import Space
from verify.search.structure import GREATEST, NEGATIVE, Structure

_Entry = tuple[str, tuple[int, ...]]
# How far from the wanted value a size may move to meet a condition such as "T is even".
_DETOURS = np.array([0, *(side * n for n in range(1, 65) for side in (1, -1))])
# A bound this near to a whole number is that number.
_ROUNDING = 1e-9


def sized(statement: Statement, structure: Structure, effort: Effort) -> Statement:
    """Plain sizes come first, since they say how many entries a family of integers has."""
    offsets = dict(structure.offsets)
    symbols = [statement.symbols[name] for name in offsets]
    statement = _chosen(statement, [(s.name, ()) for s in symbols if not s.indices], offsets, effort)
    tracer = Tracer(statement, Graph(effort))
    entries = [
        (symbol.name, indices)
        for symbol in symbols
        if symbol.indices
        for indices in product(*(range(tracer.size(index)) for index in symbol.indices))
        if all(rule.match(indices) is None for rule in statement.rules.get(symbol.name, ()))
    ]
    return _chosen(statement, entries, offsets, effort)


def _rule(entry: _Entry, body: Expr) -> Rule:
    return Rule(entry[0], tuple(Slot(None, n) for n in entry[1]), body)


def _chosen(
    statement: Statement, entries: Sequence[_Entry], offsets: dict[str, int], effort: Effort
) -> Statement:
    if not entries:
        return statement
    effort.spend(200 * len(entries), "choosing sizes")
    graph = Graph(effort)
    # Bounds are solved for over the reals, and rounded afterwards.
    relaxed = {
        name: replace(symbol, sort="real")
        for name, symbol in statement.symbols.items()
        if symbol.sort == "integer"
    }
    loose = replace(statement, symbols={**statement.symbols, **relaxed})
    tracer = Tracer(loose.fixed(_rule(entry, Expr("input", name=label(*entry))) for entry in entries), graph)
    constraints = [Constraint(ZERO, "le", graph.input("d"))] if ("d", ()) in entries else []
    for hypothesis in statement.hypotheses.values():
        for part in parts(hypothesis.tree):
            if not statement.is_random(part):
                with suppress(Undecided, Undefined):  # it reads more than sizes
                    constraints += list(constraints_of(tracer, part))
    space = Space(graph, [graph.input(label(*entry)) for entry in entries], constraints)
    values: list[int] = []
    for n, entry in enumerate(entries):
        values.append(_next_size(space, values, n, offsets[entry[0]], absolute=entry[0] == "d"))
    return statement.fixed(_rule(entry, number(value)) for entry, value in zip(entries, values, strict=True))


def _next_size(space: Space, earlier: list[int], n: int, offset: int, absolute: bool) -> int:
    floats = space.start(len(_DETOURS))
    floats.known.update(zip(space.variables, map(float, earlier), strict=False))
    span = space.span(n, floats)
    low = np.ceil(span.low[0] - _ROUNDING) if span.low_closed[0] else np.floor(span.low[0] + _ROUNDING) + 1
    high = (
        np.floor(span.high[0] + _ROUNDING) if span.high_closed[0] else np.ceil(span.high[0] - _ROUNDING) - 1
    )
    least = low if np.isfinite(low) else min(0, high)
    special = {GREATEST: high if np.isfinite(high) else least + 3, NEGATIVE: least - 1}
    wanted = special.get(offset, offset if absolute else least + offset)
    if (forced := space.intervals[n].forced) is not None:
        wanted = np.round(floats.values([forced])[0][0])
    candidates = floats.known[space.variables[n]] = np.clip(wanted, low, high) + _DETOURS
    fits = (candidates >= low) & (candidates <= high) & (space.violation(floats, lenient=True, upto=n) == 0)
    if not fits.any() or not np.isfinite(candidates[0]):
        raise Unsupported("no sizes near these meet the hypotheses")
    return int(candidates[np.argmax(fits)])
