"""Finding the clients that a formula cannot tell apart, without tracing a round for each."""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from gmpy2 import mpq

from verify import limits
from verify.engines.moments.roles import LoopRole, Roles
from verify.engines.trace import Tracer
from verify.engines.values import Undefined
from verify.errors import InputError, Undecided, Unsupported
from verify.keys import identity
from verify.language.rules import Rule
from verify.language.tree import REDUCTIONS, Expr, Kind, branches, walk
from verify.vocabulary import LAWS

type Group = tuple[int, ...]

# A round is traced for this many clients of a group. `GroupSums` says how they stand for the others.
TRACED = 4
_CLIENT_COST = 20


class Clients:
    """A variable is a client where a sum over all clients or over a sample binds it, or a rule's client slot.

    It may be passed to a client slot, or tested for being in a sample. Any other use is part of some formula that
    reads no draw and no other variable, if only the variable itself, and a group agrees on all those formulas.
    So reordering a group changes neither the run's law nor the formula.
    """

    def __init__(self, main: Tracer, roles: Roles) -> None:
        self.main, self.roles, self.statement = main, roles, main.statement
        sizes = self._sizes()
        self.count = max(sizes.values(), default=0)
        self._variables = {name for name, size in sizes.items() if size == self.count}
        self._groups: list[Group] = [tuple(range(self.count))] if sizes else []
        # The names whose rules, the formulas and the single clients that the groups already respect.
        self._seen: set[Hashable] = set()
        self._sums: set[Hashable] = set()
        # The rules still to visit, each with its client slot.
        self._waiting: list[tuple[Rule, int | None]] = []

    def groups(self, tree: Expr) -> list[Group]:
        """The groups that `tree` and all earlier formulas treat alike. None are given if all are small."""
        try:
            if self._groups:
                self._visit(tree, None)
                while self._waiting:
                    self._rule(*self._waiting.pop())
        except Undecided, Undefined, InputError:
            self._groups = []
        return self._groups

    def slot(self, name: Any) -> int | None:
        """Which index of `name` is a client."""
        patterns = [rule.pattern for rule in self.statement.rules.get(name, ())]
        slots = [n for own in patterns for n, slot in enumerate(own) if slot.variable in self._variables]
        return min(slots, default=None)

    def is_summed(self, reduction: Expr) -> bool:
        """Whether its variable was taken for a client. A formula that reads no draw may have been skipped."""
        visited = identity(reduction) in self._sums or not self.roles.is_fixed(reduction)
        return visited and self._binds_client(reduction)

    def _sizes(self) -> dict[str, int]:
        """Of the long indices that random names have and no loop steps."""
        statement, sizes = self.statement, {}
        for index in sorted(statement.indices.keys() - statement.timeline.loops):
            with suppress(Undefined, Undecided):
                if TRACED < (size := self.main.size(index)) <= limits.RANGE and self._is_of_the_run(index):
                    sizes[index] = size
        return sizes

    def _is_of_the_run(self, index: str) -> bool:
        rules = chain(*self.statement.rules.values())
        names = [rule.name for rule in rules if any(slot.variable == index for slot in rule.pattern)]
        return any(self.roles.of(name) is not LoopRole.FIXED for name in names)

    def _visit(self, tree: Expr, client: str | None) -> None:
        roles = self.roles
        free = roles.free(tree)
        if free in ([], [client]) and roles.is_fixed(tree) and branches(tree)[0].op not in LAWS:
            if free:
                self._observe(tree, free[0])
            return
        tree = roles.as_expectation(tree) or tree
        client = client if client in free else None
        if client and tree.op == "expect" and len(tree.args) == 1:
            raise Unsupported("an expectation is taken for each client")
        if tree.op in REDUCTIONS:
            self._reduction(tree, client)
        elif tree.op == "member" and _is_variable(tree.args[0], client) and self._is_sample(tree.args[1]):
            self._reference(tree.args[1], client)
        elif self._is_sample(tree):
            raise Unsupported("a sample is read for a given client")
        elif tree.op == "ref" and roles.of(tree.name) is not LoopRole.FIXED:
            self._reference(tree, client)
        elif tree.op == "call" and tree.args[0].name not in self.statement.symbols:
            self._reference(tree.args[0], client)
            for argument in tree.args[1:]:
                self._visit(argument, client)
        else:
            for arg in tree.args:
                self._visit(arg, client)

    def _reduction(self, tree: Expr, client: str | None) -> None:
        body, domain = tree.args
        binds = self._binds_client(tree)
        if client and (binds or tree.name == client or tree.name in self.roles.counters(body)):
            raise Unsupported("each client has a sum over clients, or over rounds")
        if not binds:
            self._visit(domain, client)
            self._visit(body, client)
            return
        self._sums.add(identity(tree))
        if domain.op == "ref":
            self._reference(domain, None)
        self._visit(body, tree.name)

    def _reference(self, ref: Expr, client: str | None) -> None:
        slot = self.slot(ref.name)
        for position, index in enumerate(ref.args):
            if position != slot:
                self._visit(index, client)
            elif not _is_variable(index, client):
                self._single_out(self._constant(index))
        if ref.name not in self._seen:
            self._seen.add(ref.name)
            for rule in (*self.statement.rules.get(ref.name, ()), *self.statement.noise.get(ref.name, ())):
                self._waiting.append((rule, slot))

    def _rule(self, rule: Rule, slot: int | None) -> None:
        parameters = {part.name for part in rule.parameters}
        sums = [part for part in walk(rule.body) if part.op in REDUCTIONS] if parameters else []
        if any(
            parameters.intersection(self.roles.free(part)) and not self.roles.is_fixed(part) for part in sums
        ):
            raise Unsupported("a sum over clients reads an argument, which may be a client's")
        variable, offset = (None, 0) if slot is None else rule.pattern[slot]
        ranged = rule.name in self.statement.symbols or (rule.is_oracle and variable not in self._variables)
        if variable and (offset or ranged):
            raise Unsupported("a rule may hold for only some clients")
        if slot is not None and not variable:
            self._single_out(offset)
        self._visit(rule.body, variable)

    def _binds_client(self, reduction: Expr) -> bool:
        domain = reduction.args[1]
        if reduction.op not in ("sum", "mean") or reduction.name in self.statement.timeline.loops:
            return False
        if domain.op == "range":
            return [self._constant(limit) for limit in domain.args] == [0, self.count - 1]
        return self._is_sample(domain)

    def _is_sample(self, tree: Expr) -> bool:
        if tree.op != "ref" or tree.name not in self.statement.draws or self.slot(tree.name) is not None:
            return False
        laws = [rule.body for rule in self.statement.rules[tree.name]]
        return all(
            law.op in LAWS and LAWS[law.op].is_sample and self._constant(law.args[0]) == self.count
            for law in laws
        )

    def _constant(self, tree: Expr) -> Any:
        if self.roles.free(tree) or not self.roles.is_fixed(tree):
            return None
        return self.main.guarded(partial(self.main.trace, tree, {}))

    def _single_out(self, client: Any) -> None:
        if type(client) not in (int, mpq) or not 0 <= client < self.count:
            raise Unsupported("a client is picked by a formula")
        if client not in self._seen:
            self._seen.add(client)
            self.main.graph.effort.spend(self.count)
            self._split([other == client for other in range(self.count)])

    def _observe(self, tree: Expr, client: str) -> None:
        if tree not in self._seen:
            self._seen.add(tree)
            self.main.graph.effort.spend(_CLIENT_COST * self.count)
            trace = self.main.function if tree.kind is Kind.FUNCTION else self.main.trace
            self._split([trace(tree, {client: mpq(n)}) for n in range(self.count)])

    def _split(self, marks: list[Any]) -> None:
        parts: dict[Hashable, list[int]] = {}
        for group in self._groups:
            for client in group:
                parts.setdefault((group[0], marks[client]), []).append(client)
        self._groups = sorted(map(tuple, parts.values()))
        if max(map(len, self._groups), default=0) <= TRACED:
            raise Unsupported("no group of clients is large")


def _is_variable(tree: Expr, name: str | None) -> bool:
    return tree.op == "var" and tree.name == name
