"""The order in which draws happen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from verify.errors import InputError, Place
from verify.language.flow import Flow
from verify.language.rules import Rule, Slot
from verify.language.tree import Expr, free_variables

# A moment: a position in the order, then a loop's value, a position inside that loop, and so on.
# Moments compare as tuples, and the draws of one step share theirs.
Stamp = tuple[int, ...]


@dataclass(frozen=True)
class Loop:
    """A loop over `index`, with the draws and loops inside it in order. The whole run has no index."""

    index: str
    items: tuple["Loop | Rule", ...]
    # False for a loop that only draws, such as a warm-up.
    steps: bool = True


@dataclass(frozen=True)
class Timeline:
    run: Loop
    loops: frozenset[str]
    # For each draw's left side: its stamp, with the names of the loop variables in place of their values.
    routes: Mapping[tuple[str, tuple[Slot, ...]], tuple[int | str, ...]]

    def stamp(self, rule: Rule, variables: Mapping[str, int]) -> Stamp:
        route = self.routes[rule.name, rule.pattern]
        return tuple([variables[part] if isinstance(part, str) else part for part in route])

    def positions(self, steps: Sequence[Expr]) -> list[int]:
        """For `E(… given r, k)`: the position of each loop named. Interleaved with r and k, it is a stamp."""
        positions, outer = [], self.run
        for step in steps:
            loops = [(n, item) for n, item in enumerate(outer.items) if isinstance(item, Loop)]
            named = free_variables(step) & self.loops
            found = [(n, loop) for n, loop in loops if (loop.index in named if named else loop.steps)]
            if not found and not named:
                found = loops
            if len(found) != 1:
                raise InputError("after `given`, name the loops from the outermost in, as `r, k`", step.place)
            position, outer = found[0]
            positions.append(position)
        return positions


def build(flow: Flow, noise: Mapping[str, Sequence[Rule]], order: list[Place]) -> Timeline:
    """`order` has the places of all rules in reading order, a replacement standing where the original did."""
    planner = _Planner(flow, order)
    run = Loop("", planner.arrange(planner.members, ()))
    timeline = Timeline(run, frozenset(planner.loops), dict(_routes(run, ())))
    for rule in planner.members:
        if rule.is_draw:
            _refuse_foresight(timeline, flow, rule, rule.body, "its law")
            for law in noise.get(rule.name, ()) if rule.is_oracle else ():
                if law.covers(rule):
                    _refuse_foresight(timeline, flow, rule, law.body_at(rule.pattern, ()), "its noise")
    return timeline


def _routes(
    loop: Loop, prefix: tuple[int | str, ...]
) -> Iterator[tuple[tuple[str, tuple[Slot, ...]], tuple]]:
    for position, item in enumerate(loop.items):
        if isinstance(item, Loop):
            yield from _routes(item, (*prefix, position, item.index))
        else:
            yield (item.name, item.pattern), (*prefix, position)


def _refuse_foresight(timeline: Timeline, flow: Flow, draw: Rule, law: Expr, what: str) -> None:
    own = timeline.routes[draw.name, draw.pattern]
    for other, _, binding, origin in flow.upstream(draw, law):
        if not other.is_draw:
            continue
        for mine, theirs in zip(own, timeline.routes[other.name, other.pattern], strict=False):
            if isinstance(mine, int) and isinstance(theirs, int):
                ahead = theirs - mine
            elif (index := binding[str(theirs)]) and index.variable == mine:
                ahead = index.offset
            else:
                ahead = -1  # not known until the run is evaluated, which checks it again
            if ahead:
                break
        if ahead >= 0:
            when = "later" if ahead else "in the same step"
            cause = f"`{draw.name}` may read only strictly earlier steps, but {what} reads `{other.name}`, drawn {when}"
            raise InputError(cause, origin.place)


class _Planner:
    def __init__(self, flow: Flow, order: list[Place]) -> None:
        self.flow = flow
        rank: dict[Place | None, int] = dict(zip(order, count()))
        every = [rule for group in flow.rules.values() for rule in group]
        every.sort(key=lambda rule: rank.get(rule.place, 0))
        # Only these can be draws or steps.
        timed = [
            rule
            for rule in every
            if rule.is_draw or any(v and (offset or flow.may_recur(rule)) for v, offset in rule.pattern)
        ]
        self.reads = {id(rule): list(flow.upstream(rule)) for rule in timed}
        stepped = self.stepped = {id(rule): self._stepped(rule) for rule in every}
        self.loops = set().union(*stepped.values())
        self.members = [rule for rule in every if rule.is_draw or stepped[id(rule)]]
        # A rule for whole rounds that reads a rule with inner steps shows which loop is inside which.
        self.inside = {
            (inner, outer)
            for rule in self.members
            for outer in stepped[id(rule)]
            for other, _, binding, _ in self.reads.get(id(rule), ())
            if binding.get(outer) == Slot(outer)
            for inner in stepped[id(other)] - {slot.variable for slot in rule.pattern}
        }

    def _stepped(self, rule: Rule) -> set[str]:
        """The indices that `rule` steps: as `X[t+1] = …`, or as `X[t] = … X[t-1] …`."""
        stepped = {slot.variable for slot in rule.pattern if slot.variable and slot.offset}
        for other, _, binding, _ in self.reads.get(id(rule), ()):
            if other is rule:
                stepped |= {
                    name for name, at in binding.items() if at and at.variable == name and at.offset < 0
                }
        return stepped

    def nest(self, rule: Rule) -> list[str]:
        loops = [slot.variable for slot in rule.pattern if slot.variable and slot.variable in self.loops]
        depths = {inner: sum((inner, outer) in self.inside for outer in loops) for inner in loops}
        loops.sort(key=depths.__getitem__)
        # A rule that only carries an inner index along is no part of that loop.
        while loops and not rule.is_draw and loops[-1] not in self.stepped[id(rule)]:
            loops.pop()
        return loops

    def arrange(self, members: list[Rule], outer: tuple[str, ...]) -> tuple[Loop | Rule, ...]:
        groups: dict[str | int, list[Rule]] = {}
        for rule in sorted(members, key=lambda rule: not rule.is_draw):
            deeper = self.nest(rule)[len(outer) :]
            if deeper or rule.is_draw:
                groups.setdefault(deeper[0] if deeper else id(rule), []).append(rule)
        self.flow.effort.spend(
            len(groups) * sum(1 + len(self.reads[id(rule)]) // 10 for rule in members) // 3
        )
        needs = {key: {other for other in groups if other != key and self._needs(groups[key], groups[other], outer)}
                 for key in groups}  # fmt: skip
        runs = [key for key in groups if not all(rule.is_draw for rule in groups[key])]
        waiting = list(groups)
        if not outer and runs:
            needed = {other for key in runs for other in needs[key]}
            waiting.sort(key=lambda key: 1 if key in runs else 0 if key in needed else 2)
        items: list[Loop | Rule] = []
        while waiting:
            key = next((key for key in waiting if needs[key].isdisjoint(waiting)), None)
            if key is None:
                cause = "these draws cannot be ordered; give each phase of the run an index of its own"
                raise InputError(cause, groups[waiting[0]][0].place)
            waiting.remove(key)
            inner = (
                Loop(key, self.arrange(groups[key], (*outer, key)), key in runs)
                if isinstance(key, str)
                else None
            )
            items.append(inner or groups[key][0])
        return tuple(items)

    def _needs(self, group: list[Rule], other: list[Rule], outer: tuple[str, ...]) -> bool:
        """Whether `group` reads `other` within one pass of the `outer` loops."""
        sources = {id(rule) for rule in other if rule.is_draw} or {id(rule) for rule in other}
        # Inside a round only draws order draws, so that bookkeeping never moves one.
        readers = [rule for rule in group if rule.is_draw and outer] or group
        return any(
            id(source) in sources and all(binding.get(index) == Slot(index) for index in outer)
            for rule in readers
            for source, _, binding, _ in self.reads.get(id(rule), ())
        )
