"""Choosing the integers of an instance, as near to what a structure asks for as the hypotheses allow."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, product
from operator import itemgetter

import numpy as np

from verify.effort import Effort
from verify.engines.trace import Tracer
from verify.engines.values import Undefined, label
from verify.errors import TooMuchWork, Undecided, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ZERO, Node
from verify.language.rules import Rule, Slot
from verify.language.statement import Statement
from verify.language.tree import Expr, number
from verify.search.constraints import Constraint, constraints_of, parts
from verify.search.space import Space
from verify.search.structure import BURST, CYCLING, GREATEST, NEGATIVE, Structure

_Entry = tuple[str, tuple[int, ...]]
# How far from the wanted value a size may move to meet a condition such as "T is even".
_DETOURS = np.array([0, *(side * n for n in range(1, 65) for side in (1, -1))])
# A bound this near to a whole number is that number.
_ROUNDING = 1e-9
# The effort of choosing one.
_ENTRY = 600


def sized(statement: Statement, structure: Structure, effort: Effort) -> Statement:
    """Plain sizes come first, since they say how many entries a family of integers has."""
    offsets = dict(structure.offsets)
    symbols = [statement.symbols[name] for name in offsets]
    statement = _chosen(statement, {(s.name, ()): offsets[s.name] for s in symbols if not s.indices}, effort)
    tracer = Tracer(statement, Graph(effort))
    entries = [
        (symbol.name, indices)
        for symbol in symbols
        if symbol.indices
        for indices in product(*(range(tracer.size(index)) for index in symbol.indices))
        if all(rule.match(indices) is None for rule in statement.rules.get(symbol.name, ()))
    ]
    counts, wanted = Counter(name for name, _ in entries), {}
    for name, own in groupby(entries, itemgetter(0)):
        for n, entry in enumerate(own):
            is_burst = offsets[name] == BURST
            wanted[entry] = (
                (GREATEST if structure.is_marked(n, counts[name]) else 0) if is_burst else offsets[name]
            )
    return _chosen(statement, wanted, effort)


def _rule(entry: _Entry, body: Expr) -> Rule:
    return Rule(entry[0], tuple(Slot(None, n) for n in entry[1]), body)


def _chosen(statement: Statement, offsets: Mapping[_Entry, int], effort: Effort) -> Statement:
    if not (entries := list(offsets)):
        return statement
    if _ENTRY * len(entries) > effort.limit - effort.spent:
        raise TooMuchWork("there are too many integers to choose")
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
    known: dict[Node, float] = {}
    for n, (name, indices) in enumerate(entries):
        last = values[-1] if indices and n and entries[n - 1][0] == name else None
        values.append(_next_size(space, known, n, offsets[name, indices], last, absolute=name == "d"))
        known[space.variables[n]] = float(values[-1])
        effort.spend(_ENTRY + n // 4, "choosing sizes")
    return statement.fixed(_rule(entry, number(value)) for entry, value in zip(entries, values, strict=True))


def _next_size(
    space: Space, earlier: dict[Node, float], n: int, offset: int, last: int | None, absolute: bool
) -> int:
    """`last` is the entry before it in a family."""
    floats = space.start(len(_DETOURS))
    floats.known.update(earlier)
    span = space.span(n, floats)
    low = np.ceil(span.low[0] - _ROUNDING) if span.low_closed[0] else np.floor(span.low[0] + _ROUNDING) + 1
    high = (
        np.floor(span.high[0] + _ROUNDING) if span.high_closed[0] else np.ceil(span.high[0] - _ROUNDING) - 1
    )
    least = low if np.isfinite(low) else min(0, high)
    greatest = high if np.isfinite(high) else least + 3
    special = {
        GREATEST: greatest,
        NEGATIVE: least - 1,
        CYCLING: least if last is None or last >= greatest else last + 1,
    }
    wanted = special.get(offset, offset if absolute else least + offset)
    if (forced := space.intervals[n].forced) is not None:
        wanted = np.round(floats.values([forced])[0][0])
    candidates = floats.known[space.variables[n]] = np.clip(wanted, low, high) + _DETOURS
    fits = (
        (candidates >= low)
        & (candidates <= high)
        & (space.violation(floats, lenient=True, at=range(n, n + 1)) == 0)
    )
    if not fits.any() or not np.isfinite(candidates[0]):
        raise Unsupported("no sizes near these meet the hypotheses")
    return int(candidates[np.argmax(fits)])
