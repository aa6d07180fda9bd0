"""That a recurrence is well founded: no chain of entries, each needing the next, goes on for ever.

Each name gets one of its indices as a measure. If no circle of rules raises it, an endless chain must come to keep it
constant, and another index is tried on the steps that can do that.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from verify.effort import Effort
from verify.language.flow import closure
from verify.language.rules import Rule, Slot
from verify.language.tree import REDUCTIONS, Expr

_MEASURES = 500
# What an index is at most: each of these is a variable of the left side plus a number, or a number.
_Bound = list[Slot] | None


class _Step(NamedTuple):
    source: int
    target: int
    indices: list[_Bound]


def is_well_founded(rules: Sequence[Rule], effort: Effort) -> bool:
    """`rules` are all those of some names."""
    steps = [
        _Step(n, m, [_bound(index, scope) for index in ref.args])
        for n, rule in enumerate(rules)
        for ref, scope in _references(rule.body, {v: [Slot(v)] for v, _ in rule.pattern if v})
        for m, other in enumerate(rules)
        if other.name == ref.name and all(map(_may_match, other.pattern, ref.args, strict=False))
    ]
    return _descends(rules, steps, effort)


def _descends(rules: Sequence[Rule], steps: list[_Step], effort: Effort) -> bool:
    onward: dict[int, set[int]] = {}
    for step in steps:
        onward.setdefault(step.source, set()).add(step.target)
    effort.spend(len(onward) * len(steps))
    reach = {n: closure(targets, onward) for n, targets in onward.items()}
    circles = {frozenset(m for m in reach[n] if n in reach.get(m, ())) for n in reach} - {frozenset()}
    return all(
        any(
            _descends(rules, level, effort)
            for level in _levels(rules, [s for s in steps if {s.source, s.target} <= circle], effort)
        )
        for circle in sorted(circles, key=min)
    )


def _levels(rules: Sequence[Rule], steps: list[_Step], effort: Effort) -> Iterator[list[_Step]]:
    """For each measure that never rises and sometimes falls, the steps that may keep it."""
    sizes = {rules[step.source].name: len(rules[step.source].pattern) for step in steps}
    for axes in islice(product(*map(range, sizes.values())), _MEASURES):
        axis, rises = dict(zip(sizes, axes, strict=True)), []
        effort.spend(len(steps))
        for source, target, indices in steps:
            own, bound = rules[source].pattern[axis[rules[source].name]], indices[axis[rules[target].name]]
            if bound is None or any(slot.variable not in (None, own.variable) for slot in bound):
                break
            rises.append(max(slot.offset for slot in bound) - own.offset)
        else:
            # How far the measure can rise from each rule on.
            leads = dict.fromkeys([step.source for step in steps], 0)
            for _ in range(len(leads)):
                for step, rise in zip(steps, rises, strict=True):
                    leads[step.source] = max(leads[step.source], rise + leads[step.target])
            gaps = [leads[s.source] - rise - leads[s.target] for s, rise in zip(steps, rises, strict=True)]
            if min(gaps) >= 0 and max(gaps) > 0:
                yield [step for step, gap in zip(steps, gaps, strict=True) if not gap]


def _references(tree: Expr, scope: Mapping[str, _Bound]) -> Iterator[tuple[Expr, Mapping[str, _Bound]]]:
    if tree.op == "ref":
        yield tree, scope
    for n, arg in enumerate(tree.args):
        if tree.op in REDUCTIONS and not n:
            last = _bound(tree.args[1].args[1], scope) if tree.args[1].op == "range" else None
            yield from _references(arg, {**scope, tree.name: last})
        else:
            yield from _references(arg, scope)


def _number(tree: Expr) -> int | None:
    value = tree.args[0] if tree.op == "neg" else tree
    is_whole = value.op == "number" and value.value.denominator == 1
    return int(value.value) * (-1 if tree.op == "neg" else 1) if is_whole else None


def _bound(index: Expr, scope: Mapping[str, _Bound]) -> _Bound:
    if index.op == "var":
        return scope.get(index.name)
    if (number := _number(index)) is not None:
        return [Slot(None, number)]
    bounds = [_bound(arg, scope) for arg in index.args]
    if index.op == "max" and all(bounds):
        return [slot for bound in bounds for slot in bound or ()]
    others = [bound for arg, bound in zip(index.args, bounds, strict=True) if _number(arg) is None]
    if index.op != "add" or len(others) != 1 or others[0] is None:
        return None
    return [
        Slot(variable, offset + sum(_number(arg) or 0 for arg in index.args))
        for variable, offset in others[0]
    ]


def _may_match(slot: Slot, index: Expr) -> bool:
    return (number := _number(index)) is None or slot.covers(Slot(None, number))
