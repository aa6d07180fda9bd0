"""What each name of a statement is to the loop of rounds."""

from enum import Enum, auto

from verify.language.statement import Statement
from verify.language.timeline import Loop
from verify.language.tree import Expr, branches, free_variables, walk


class Role(Enum):
    FIXED = auto()  # reads no draw
    EARLY = auto()  # reads only draws made before the loop
    STEPPED = auto()  # a draw or a recurrence of the loop, so that its earlier entries can be state
    DERIVED = auto()  # a plain definition that reads the loop
    OTHER = auto()


class Roles:
    """The loop of rounds is the last outermost one that steps and draws. `index` is empty if there is none."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.position, self.index = 0, ""
        routes = statement.timeline.routes
        drawing = {route[0] for route in routes.values()}
        for position, item in enumerate(statement.timeline.run.items):
            if isinstance(item, Loop) and item.steps and position in drawing:
                self.position, self.index = position, item.index
        self.running = {name for (name, _), route in routes.items() if int(route[0]) >= self.position}
        # The draws whose only randomness is an oracle's error.
        self.oracles = {
            name
            for name in statement.draws
            if all(law.op == "oracle" for rule in statement.rules[name] for law in branches(rule.body))
        }
        self._roles: dict[str, Role] = {}
        self._recursive: dict[str, bool] = {}
        self._slots: dict[str, set[int]] = {}
        self._variables: dict[int, tuple[Expr, list[str], set[str]]] = {}

    def of(self, name: str) -> Role:
        if name not in self._roles:
            self._roles[name] = self._role(name)
        return self._roles[name]

    def is_recursive(self, name: str) -> bool:
        self.of(name)
        return self._recursive[name]

    def reads_rounds(self, tree: Expr) -> bool:
        return any(
            part.op == "ref" and self.of(part.name) not in (Role.FIXED, Role.EARLY) for part in walk(tree)
        )

    def is_random(self, tree: Expr) -> bool:
        """Whether `tree` may read a draw outside every total expectation."""
        if tree.op == "expect":
            return len(tree.args) > 1
        if tree.op == "ref" and self.of(tree.name) is not Role.FIXED:
            if tree.name in self.statement.draws or self.is_recursive(tree.name):
                return True
            if any(self.is_random(rule.body) for rule in self.statement.rules[tree.name]):
                return True
        return any(map(self.is_random, tree.args))

    def runs_over_rounds(self, reduction: Expr) -> bool:
        """Whether its variable counts rounds or, if it reads none, is named like a loop."""
        if self.reads_rounds(reduction):
            return reduction.name in self.counters(reduction.args[0])
        return reduction.name in self.statement.timeline.loops

    def round_slots(self, name: str) -> set[int]:
        """The positions of the indices of `name` that count rounds."""
        if name not in self._slots:
            rules = self.statement.rules.get(name, ())
            role = self.of(name)
            self._slots[name] = self._loop_slots(name) if role is Role.STEPPED else set()
            for rule in rules if role is Role.DERIVED else ():
                counting = self.counters(rule.body)
                self._slots[name] |= {n for n, slot in enumerate(rule.pattern) if slot.variable in counting}
        return self._slots[name]

    def free(self, tree: Expr) -> list[str]:
        """The free variables of `tree`."""
        if id(tree) not in self._variables:
            self._variables[id(tree)] = tree, sorted(free_variables(tree)), set()
        return self._variables[id(tree)][1]

    def counters(self, tree: Expr) -> set[str]:
        """The free variables of `tree` that count rounds."""
        free = set(self.free(tree))
        counting = self._variables[id(tree)][2]
        if not counting:
            counting.add("")
            for part in reversed(list(walk(tree))):
                if part.op == "ref":
                    counting.update(*[self.free(part.args[n]) for n in self.round_slots(part.name)])
                elif part.name in counting and len(part.args) == 2 and part.args[1].op == "range":
                    counting.update(self.free(part.args[1].args[1]) if part.name else ())
        return counting & free

    def _loop_slots(self, name: str) -> set[int]:
        patterns = [rule.pattern for rule in self.statement.rules.get(name, ())]
        return {n for pattern in patterns for n, slot in enumerate(pattern) if slot.variable == self.index}

    def _role(self, name: str) -> Role:
        statement = self.statement
        rules = statement.rules.get(name, ())
        reads = statement.reach(*(rule.body for rule in (*rules, *statement.noise.get(name, ()))))
        self._recursive[name] = name in reads
        reads.add(name)
        if reads.isdisjoint(self.running):
            return Role.FIXED if reads.isdisjoint(statement.draws) else Role.EARLY
        slots = self._loop_slots(name)
        stepped = name in statement.draws or self._recursive[name]
        if name in statement.symbols or (stepped and (len(slots) != 1 or rules[0].parameters)):
            return Role.OTHER
        if len(slots) == 1 and not rules[0].parameters:
            stepped = stepped or any(rule.pattern[min(slots)].variable is None for rule in rules)
        return Role.STEPPED if stepped else Role.DERIVED
