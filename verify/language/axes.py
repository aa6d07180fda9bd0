"""Which indices of which names run together. Data flow says so, whatever letters the rules use."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from verify.keys import identity
from verify.language.flow import Flow, closure
from verify.language.rules import Rule, Slot
from verify.language.timeline import Axis
from verify.language.tree import REDUCTIONS, Expr


@dataclass(eq=False)
class BoundVariable:
    """One binding of a variable, with the axes that it helps to index. A function's arguments count as axes."""

    # The declared index or the set that it ranges over, if any.
    over: str = ""
    axes: set[Axis] = field(default_factory=set)


class Given(NamedTuple):
    """An `E(… given …)`, with the variables behind each of its steps."""

    tree: Expr
    steps: tuple[frozenset[BoundVariable], ...]


class Scan:
    """The variables of one formula or rule, and its conditional expectations."""

    def __init__(self, tree: Expr, rule: Rule | None = None) -> None:
        names = (
            [*(slot.variable for slot in rule.pattern), *(p.name for p in rule.parameters)] if rule else []
        )
        self.head = {n: BoundVariable() for n, name in enumerate(names) if name}
        self.variables = list(self.head.values())
        self.givens: list[Given] = []
        self._visit(tree, {name: frozenset([self.head[n]]) for n, name in enumerate(names) if name})

    def _visit(self, tree: Expr, scope: Mapping[str, frozenset[BoundVariable]]) -> None:
        if tree.op in REDUCTIONS:
            body, domain = tree.args
            self.variables.append(own := BoundVariable(domain.name))
            self._visit(domain, scope)
            # In a sum over `q in 0..t`, t reaches what q does.
            self._visit(body, {**scope, tree.name: _behind(domain, scope) | {own}})
            return
        if tree.op in ("ref", "call"):
            ref, *arguments = tree.args if tree.op == "call" else (tree,)
            for n, index in enumerate((*ref.args, *arguments)):
                for variable in _behind(index, scope):
                    variable.axes.add((ref.name, n))
        elif tree.op == "expect" and tree.args[1:]:
            self.givens.append(Given(tree, tuple(_behind(step, scope) for step in tree.args[1:])))
        for arg in tree.args:
            self._visit(arg, scope)


def _behind(index: Expr, scope: Mapping[str, frozenset[BoundVariable]]) -> frozenset[BoundVariable]:
    """The variables that an index is worked out from. In `f[I[t]]`, t is an index of I and not of f."""
    if index.op == "var":
        return scope[index.name]
    if index.op in ("ref", "call", "expect", *REDUCTIONS):
        return frozenset()
    return frozenset().union(*[_behind(arg, scope) for arg in index.args])


@dataclass
class Use:
    """How some axes are used: the variables that index them, what those range over, and the rules' letters."""

    variables: set[BoundVariable] = field(default_factory=set)
    ranges: set[str] = field(default_factory=set)
    letters: set[str] = field(default_factory=set)

    def shares_variable(self, other: Use) -> bool:
        return not self.variables.isdisjoint(other.variables)

    def shares_letter(self, other: Use) -> bool:
        return not (self.ranges | self.letters).isdisjoint(other.ranges | other.letters)

    def ranges_apart(self, other: Use) -> bool:
        return bool(self.ranges and other.ranges) and self.ranges.isdisjoint(other.ranges)


class Axes:
    """The axes of draws and recurrences, in classes that move in step. A class goes by one of its axes.

    `members` are the draws and the steps of random recurrences. `fixed` are the steps that read no draw: they
    join no class, as one step size may serve several loops.
    """

    def __init__(
        self,
        flow: Flow,
        members: Sequence[Rule],
        fixed: Sequence[Rule],
        scans: Sequence[tuple[Rule | None, Scan]],
    ) -> None:
        timed = {rule.name: len(rule.pattern) for rule in (*members, *fixed)}
        self._classes = {(name, n): {(name, n)} for name, size in timed.items() for n in range(size)}
        self._leaders = {axis: axis for axis in self._classes}
        refused = [link for link in sorted(set(_links(flow, members))) if not self._join(*link)]
        # The classes that one variable would have joined, had they not two axes of one name between them.
        self.contested = {self._leaders[axis] for link in refused for axis in link}
        self.stepped = self._stepped(flow, members)
        self.stepped_fixed = self._stepped(flow, fixed)
        self._uses = {leader: Use() for leader in self._classes}
        for rule in (*members, *fixed):
            for letter, leader in self.of(rule):
                self._uses[leader].letters.add(letter)
        self._follow(scans, timed)

    def of(self, rule: Rule) -> list[tuple[str, Axis]]:
        """The variables of a left side, each with its class."""
        return [(v, self._leaders[rule.name, n]) for n, (v, _) in enumerate(rule.pattern) if v]

    def inside(self, classes: Iterable[Axis]) -> frozenset[Axis]:
        return frozenset(axis for leader in classes for axis in self._classes[leader])

    def use(self, classes: Iterable[Axis]) -> Use:
        total = Use()
        for use in map(self._uses.__getitem__, classes):
            total.variables |= use.variables
            total.ranges |= use.ranges
            total.letters |= use.letters
        return total

    def share_a_name(self, some: Iterable[Axis], others: Iterable[Axis]) -> bool:
        """Two indices of one name are never the same loop."""
        return not {name for name, _ in self.inside(some)}.isdisjoint(name for name, _ in self.inside(others))

    def _stepped(self, flow: Flow, rules: Sequence[Rule]) -> set[Axis]:
        return {leader for rule in rules for letter, leader in self.of(rule) if letter in flow.steps(rule)}

    def _join(self, one: Axis, other: Axis) -> bool:
        first, second = sorted((self._leaders[one], self._leaders[other]))
        if first != second:
            if self.share_a_name([first], [second]):
                return False
            self._leaders |= dict.fromkeys(self._classes[second], first)
            self._classes[first] |= self._classes.pop(second)
        return True

    def _follow(self, scans: Sequence[tuple[Rule | None, Scan]], timed: Collection[str]) -> None:
        """Follow each variable through plain definitions to the draws and recurrences that it indexes."""
        onward: dict[Axis, set[Axis]] = {}
        own: dict[BoundVariable, Axis] = {}
        for rule, scan in scans:
            for n, variable in scan.head.items():
                assert rule
                own[variable] = rule.name, n
                if rule.name not in timed:
                    onward.setdefault(own[variable], set()).update(variable.axes)
        for variable in (variable for _, scan in scans for variable in scan.variables):
            reached = closure(variable.axes, onward) | ({own[variable]} if variable in own else set())
            for axis in reached & self._leaders.keys():
                use = self._uses[self._leaders[axis]]
                use.variables.add(variable)
                use.ranges.update([variable.over] if variable.over else [])


def _links(flow: Flow, members: Sequence[Rule]) -> Iterator[tuple[Axis, Axis]]:
    """The axes that rules read in step with their own, as `X[t+1]` reads `G[t]` or `G[t-1]`."""
    known = set(map(identity, members))
    for rule in members:
        own = {slot.variable: (rule.name, n) for n, slot in enumerate(rule.pattern) if slot.variable}
        reads = [read for read in flow.reads(rule) if identity(read.rule) in known and not read.is_far]
        # What is also read ahead of any step, as by `W[0] = X[T]`, may be an earlier phase.
        ahead = {
            (read.rule.name, n)
            for read in reads
            if not any(index and index.variable and index.offset < 0 for index in read.binding.values())
            for n, index in enumerate(read.indices)
            if index is None or (not index.variable and index != Slot(None))
        }
        for read in reads:
            for n, (slot, index) in enumerate(zip(read.rule.pattern, read.indices, strict=True)):
                axis = read.rule.name, n
                if slot.variable and index and index.variable and axis not in ahead and axis[0] != rule.name:
                    yield own[index.variable], axis
