"""What each name of a statement is to the loop of rounds."""

from collections.abc import Hashable
from dataclasses import replace
from enum import Enum, auto

from verify.keys import identity
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.timeline import Axis, Loop
from verify.language.tree import REDUCTIONS, Expr, branches, free_variables, walk
from verify.vocabulary import LAWS

_CHOICES = frozenset(name for name, law in LAWS.items() if law.is_choice)
_UNBIASED = frozenset(name for name, law in LAWS.items() if law.has_error and not law.is_biased)
_UNIFORM = frozenset(name for name, law in LAWS.items() if law.is_uniform)


class LoopRole(Enum):
    FIXED = auto()  # reads no draw
    EARLY = auto()  # reads only draws made before the loop
    STEPPED = auto()  # a draw or a recurrence of the loop, so that its earlier entries can be state
    DERIVED = auto()  # a plain definition that reads the loop
    OTHER = auto()


class Roles:
    """The loop of rounds is the last outermost one that steps and draws, or else that steps a random value.

    `index` is empty if there is none.
    """

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.position, self.index = 0, ""
        self._axes: frozenset[Axis] = frozenset()
        routes = statement.timeline.routes
        drawing = {route[0] for route in routes.values()}
        loops = [
            (position in drawing, position, item)
            for position, item in enumerate(statement.timeline.run.items)
            if isinstance(item, Loop) and item.steps and item.axes
        ]
        if loops:
            _, self.position, loop = max(loops)
            self.index, self._axes = loop.index, loop.axes
        self.running = {name for (name, _), route in routes.items() if int(route[0]) >= self.position}
        # The draws whose only randomness is an error with mean zero.
        self.oracles = {
            name
            for name in statement.draws
            if all(law.op in _UNBIASED for rule in statement.rules[name] for law in branches(rule.body))
        }
        # The draws of inner loops that take one of several values.
        self.inner = {
            name
            for (name, _), route in routes.items()
            if len(route) > 3
            and all(law.op in _CHOICES for rule in statement.rules[name] for law in branches(rule.body))
        }
        self._roles: dict[str, LoopRole] = {}
        self._recursive: dict[str, bool] = {}
        self._slots: dict[str, set[int]] = {}
        # Trees are slow to hash, so these go by identity and keep their trees alive.
        self._free: dict[Hashable, list[str]] = {}
        self._counters: dict[Hashable, set[str]] = {}
        self._merged: dict[Hashable, Expr | None] = {}
        self._reaches: dict[Hashable, set[str]] = {}

    def of(self, name: str) -> LoopRole:
        if name not in self._roles:
            self._roles[name] = self._role(name)
        return self._roles[name]

    def is_recursive(self, name: str) -> bool:
        self.of(name)
        return self._recursive[name]

    def is_fixed(self, tree: Expr) -> bool:
        return self.statement.draws.isdisjoint(self._reach(tree))

    def reads_rounds(self, tree: Expr) -> bool:
        return any(self.of(name) not in (LoopRole.FIXED, LoopRole.EARLY) for name in self._reach(tree))

    def chosen_round(self, tree: Expr) -> Rule | None:
        """A draw that `tree` reads, if it is one uniform index drawn after the run and regardless of it."""
        statement = self.statement
        for name in sorted(self.running & self._reach(tree)):
            rule = statement.rules[name][0]
            if not rule.pattern and rule.body.op in _UNIFORM and not statement.is_random(rule.body):
                return rule
        return None

    def is_random(self, tree: Expr) -> bool:
        """Whether `tree` may read a draw outside every total expectation."""
        waiting, seen = [tree], set()
        while waiting:
            part = waiting.pop()
            if part.op == "expect":
                if len(part.args) > 1:
                    return True
                continue
            if part.op == "ref" and part.name not in seen and self.of(part.name) is not LoopRole.FIXED:
                if part.name in self.statement.draws or self.is_recursive(part.name):
                    return True
                seen.add(part.name)
                waiting += [rule.body for rule in self.statement.rules[part.name]]
            waiting += part.args
        return False

    def runs_over_rounds(self, reduction: Expr) -> bool:
        """Whether its variable counts rounds or, if it reads none, is named like a loop."""
        if self.reads_rounds(reduction):
            return reduction.name in self.counters(reduction.args[0])
        return reduction.name in self.statement.timeline.loops

    def as_expectation(self, tree: Expr) -> Expr | None:
        """A sum of expectations over clients or inner steps as the expectation of the sum, which is one output."""
        if identity(tree) not in self._merged:
            merged = None
            if tree.op == "expect" and len(tree.args) == 1:
                merged = tree
            elif tree.op in ("sum", "mean") and self.is_fixed(tree.args[1]):
                inner = self.as_expectation(tree.args[0])
                if inner and tree.name not in self.counters(inner):
                    merged = replace(inner, args=(replace(tree, args=(inner.args[0], tree.args[1])),))
            self._merged[identity(tree)] = merged
        return self._merged[identity(tree)]

    def round_slots(self, name: str) -> set[int]:
        """The positions of the indices of `name` that count rounds."""
        # Plain definitions form no circle, and those that one reads are done before it.
        waiting = [name]
        while name not in self._slots:
            role = self.of(current := waiting[-1])
            rules = self.statement.rules[current] if role is LoopRole.DERIVED else ()
            read = {part.name for rule in rules for part in walk(rule.body) if part.op == "ref"}
            if missing := [other for other in read if other not in self._slots]:
                waiting += missing
                continue
            slots = self._loop_slots(current) if role is LoopRole.STEPPED else set()
            for rule in rules:
                counting = self.counters(rule.body)
                slots |= {n for n, slot in enumerate(rule.pattern) if slot.variable in counting}
            self._slots[waiting.pop()] = slots
        return self._slots[name]

    def free(self, tree: Expr) -> list[str]:
        """The free variables of `tree`."""
        if identity(tree) not in self._free:
            self._free[identity(tree)] = sorted(free_variables(tree))
        return self._free[identity(tree)]

    def counters(self, tree: Expr) -> set[str]:
        """The free variables of `tree` that count rounds, or that limit a sum over rounds."""
        if identity(tree) not in self._counters:
            found = set().union(*map(self.counters, tree.args))
            if tree.op == "ref":
                found.update(*[self.free(tree.args[n]) for n in self.round_slots(tree.name)])
            elif tree.op in REDUCTIONS and tree.name in found:
                found.remove(tree.name)
                found.update(self.free(tree.args[1].args[1]) if tree.args[1].op == "range" else ())
            self._counters[identity(tree)] = found
        return self._counters[identity(tree)]

    def _reach(self, tree: Expr) -> set[str]:
        if identity(tree) not in self._reaches:
            self._reaches[identity(tree)] = self.statement.reach(tree)
        return self._reaches[identity(tree)]

    def _loop_slots(self, name: str) -> set[int]:
        slots = {n for owner, n in self._axes if owner == name}
        if slots or name in self.statement.draws or self._recursive[name]:
            return slots
        # A plain definition is in no loop, so its letter is only a guess at what is worth keeping as state.
        patterns = [rule.pattern for rule in self.statement.rules.get(name, ())]
        return {n for pattern in patterns for n, slot in enumerate(pattern) if slot.variable == self.index}

    def _role(self, name: str) -> LoopRole:
        statement = self.statement
        rules = statement.rules.get(name, ())
        reads = statement.reach(*(rule.body for rule in (*rules, *statement.noise.get(name, ()))))
        self._recursive[name] = name in reads
        reads.add(name)
        if reads.isdisjoint(statement.draws):
            return LoopRole.FIXED
        slots = self._loop_slots(name)
        if reads.isdisjoint(self.running) and not (slots and self._recursive[name]):
            return LoopRole.EARLY
        stepped = name in statement.draws or self._recursive[name]
        if name in statement.symbols or (stepped and (len(slots) != 1 or rules[0].parameters)):
            return LoopRole.OTHER
        if len(slots) == 1 and not rules[0].parameters:
            stepped = stepped or any(rule.pattern[min(slots)].variable is None for rule in rules)
        return LoopRole.STEPPED if stepped else LoopRole.DERIVED
