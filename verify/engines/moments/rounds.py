"""Tracing one round whose number is left open: what each name, draw, sum and expectation becomes in it."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from gmpy2 import mpq

from verify.engines import laws
from verify.engines.moments.accumulator import sum_over_rounds
from verify.engines.moments.clients import TRACED
from verify.engines.moments.groups import GroupSums
from verify.engines.moments.outputs import Outputs
from verify.engines.moments.roles import LoopRole
from verify.engines.moments.shapes import is_concrete, scalars
from verify.engines.moments.state import StateTracer
from verify.engines.moments.tables import tabled
from verify.engines.trace import Scope
from verify.engines.values import Members, entrywise, shaped
from verify.errors import Place, Unsupported
from verify.graph.node import ONE, ZERO, Node, is_random
from verify.keys import identity
from verify.language.rules import Rule
from verify.language.tree import Expr, Kind

_NESTING = 30
_ENTRY_COST = 180


class RoundTracer(StateTracer):
    """A guard's fault only ever sends the formula back to `main`, the tracer that unrolls, which words it.

    `leads` says how many rounds sooner the state stops for some names.
    """

    def __init__(self, outputs: Outputs, leads: dict[Hashable, int]) -> None:
        super().__init__(outputs)
        run, main = self.run, self.main
        self._leads = leads
        self._group_sums = GroupSums(run)
        self.admitted = {
            (name, pattern): limits
            for (name, pattern), limits in main.admitted.items()
            if not any(pattern[slot].variable in limits for slot in run.roles.round_slots(name))
        }
        self._memo: dict[Hashable, Any] = {}
        self._nesting = 0

    def function_at(self, name: str, indices: tuple[int, ...], place: Place | None = None) -> Any:
        if self.roles.of(name) is not LoopRole.FIXED or _has_node(indices):
            raise Unsupported("a function changes with the round")
        return self.main.function_at(name, indices, place)

    def lookup(
        self, name: str, indices: tuple[Any, ...], arguments: tuple[Any, ...] = (), place: Place | None = None
    ) -> Any:
        if name == self.origin:
            return self.clock.now
        role = self.roles.of(name)
        if role is LoopRole.STEPPED:
            entry = (self.origin, name, indices)
            if entry not in self._memo:
                self.graph.effort.spend(_ENTRY_COST)
                self._memo[entry] = self._stepped(name, indices, place)
            return self._memo[entry]
        if role is LoopRole.OTHER:
            raise Unsupported(f"`{name}` does not go round by round")
        if role is not LoopRole.DERIVED and not _has_node(indices):
            if role is LoopRole.FIXED and (name in self.statement.symbols or not arguments):
                return self.main.lookup(name, indices, arguments, place)
            if not arguments:
                return self._held(name, indices, self.main.lookup(name, indices, (), place))
        key = (self.origin, name, indices, arguments)
        if key not in self._memo:
            try:
                self._memo[key] = self._inlined(name, indices, arguments, place)
            except Unsupported:
                if role is not LoopRole.FIXED or arguments:
                    raise
                self._memo[key] = tabled(self.main, self.clock, name, indices)
        return self._memo[key]

    def expectation(self, tree: Expr, scope: Scope) -> Any:
        is_total, names = len(tree.args) == 1, self.roles.free(tree)
        if (is_total and self._depth) or type(self.origin) is str:
            raise Unsupported("a round reads an expectation")
        if is_total and is_concrete(names, scope):
            return self.main.trace(tree, scope)
        key = (self.origin, identity(tree), tuple([scope[name] for name in names]))
        if key not in self._memo:
            self._memo[key] = self.average(tree, scope)
        return self._memo[key]

    def average(self, tree: Expr, scope: Scope) -> Any:
        """An expectation, from the moments at the start of the current round."""
        body, *steps = tree.args
        stamp: tuple[int, ...] = ()
        if steps:
            positions = self.statement.timeline.positions(tree)
            first, *inner = [self.trace(step, scope) for step in steps]
            counts = [self.offset(first), *(self.whole(step, tree.place, "a step") for step in inner)]
            if positions[0] != self.roles.position or counts[0] < 0:
                raise Unsupported("an expectation is conditional on an earlier round")
            stamp = tuple(part for pair in zip(positions, counts, strict=True) for part in pair)
        average = partial(self.run.conditional, stamp=stamp) if steps else self.outputs.expectation
        return entrywise(average, (self.trace(body, scope),), tree.place)

    def reduce(self, tree: Expr, scope: Scope) -> Any:
        # Every client's step may read the same mean over clients.
        names = self.roles.free(tree)
        key = (self.origin, identity(tree), tuple([scope[name] for name in names]))
        if key not in self._memo:
            body, domain = tree.args
            over_rounds = tree.op in ("sum", "mean") and domain.op == "range"
            if is_concrete(names, scope) and self.roles.is_fixed(tree):
                self._memo[key] = self.main.trace(tree, scope)
            elif merged := self.roles.as_expectation(tree):
                self._memo[key] = self.expectation(merged, scope)
            elif self.run.groups and self.run.clients.is_summed(tree):
                self._memo[key] = self._over_groups(tree, scope)
            elif over_rounds and tree.name in self.roles.counters(body):
                self._memo[key] = sum_over_rounds(self, tree, scope)
            else:
                self._memo[key] = super().reduce(tree, scope)
        return self._memo[key]

    def _over_groups(self, tree: Expr, scope: Scope) -> Any:
        members, unroll = self.trace(tree.args[1], scope), super().reduce
        share = replace(tree, args=(tree.args[0], Expr("var", name="")))
        totals = []
        for group in self.run.groups:
            alone = [Members({n: members.items.get(n, ZERO)}, members.size) for n in group[:TRACED]]
            terms = [unroll(share, {**scope, "": one}) for one in alone]
            totals.append(entrywise(partial(self._group_sums.total, group), terms, tree.place))
        return entrywise(lambda *entries: self.graph.sum(entries), totals, tree.place)

    def evaluate(
        self, rule: Rule, variables: Any, name: str, indices: tuple[Any, ...], arguments: Any
    ) -> Any:
        """An entry of a stepped name, by its rule for all rounds or by one for the first few."""
        graph = self.graph
        (slot,) = self.roles.round_slots(name)
        offset, start = self.offset(indices[slot]), rule.pattern[slot].offset
        scope = {variable: mpq(value) for variable, value in variables.items()}
        counter = str(rule.pattern[slot].variable)
        scope[counter] = self.clock.after(offset - start)
        with self.pinned(None):
            if rule.is_draw:
                value = self._draw(rule, variables | {counter: offset - start}, indices, scope)
            else:
                value = self.trace(rule.body, scope)
        for now in range(start - offset):
            early = self.guarded(
                partial(self._first, name, _replaced(indices, slot, now + offset), now), rule.body.kind
            )
            value = self.pick(graph.compare("eq", self.clock.now, mpq(now)), [value, early], rule.place)
        return value

    def rule_for(
        self, name: str, indices: tuple[Any, ...], place: Place | None
    ) -> tuple[Any, dict[str, int]]:
        """The one rule that gives an entry from some round on."""
        for rule in self.statement.rules.get(name, ()):
            pairs = list(zip(rule.pattern, indices, strict=True))
            if all(slot.variable for slot, index in pairs if type(index) is Node):
                variables = rule.match(
                    [slot.offset if type(index) is Node else index for slot, index in pairs]
                )
                if variables is not None:
                    return rule, variables
        raise Unsupported(f"no rule gives `{name}` in every round")

    def _reference(self, tree: Expr, scope: Scope) -> Any:
        ref = tree if tree.op == "ref" else tree.args[0]
        arguments = () if tree is ref else tuple([self.trace(argument, scope) for argument in tree.args[1:]])
        values = [self.trace(index, scope) for index in ref.args]
        if tree.op == "call" and ref.name in self.statement.symbols:
            self.point(arguments[0], tree.place)

        def at(indices: tuple[Any, ...]) -> Any:
            for value in values[len(indices) :]:
                if type(value) is Node and not value.stamp and self.clock.varies(value):
                    indices = (*indices, value)
                elif type(value) is Node or value.denominator != 1:
                    return self.cases(value, partial(extended, indices), tree.kind, ref.place)
                else:
                    indices = (*indices, int(value))
            if tree.op == "grad":
                return self.gradient(ref.name, indices, arguments[0], tree.place)
            return self.lookup(ref.name, indices, arguments, ref.place)

        def extended(indices: tuple[Any, ...], index: int) -> Any:
            return at((*indices, index))

        return at(())

    def _stepped(self, name: str, indices: tuple[Any, ...], place: Place | None) -> Any:
        (slot,) = self.roles.round_slots(name)
        if _has_node(_replaced(indices, slot, 0)):
            raise Unsupported(f"an index of `{name}` changes with the round")
        given = None if type(indices[slot]) is Node else self.main.rule_for(name, indices, place)[0]
        if given and not given.pattern[slot].variable:
            value = self.main.lookup(name, indices, (), place)
            if self.run.is_early(value):
                return self._held(name, indices, value)
        offset = self.offset(indices[slot])
        indices = _replaced(indices, slot, self.clock.after(offset))
        rule, _ = self.rule_for(name, indices, place)
        start = rule.pattern[slot].offset
        if offset - start + self._leads.get(name, 0) >= 0:
            return super().lookup(name, indices, (), place)
        if (name, indices) not in self.state:
            while start > 0 and any(
                r.match(_replaced(indices, slot, start - 1)) is not None for r in self.statement.rules[name]
            ):
                start -= 1
            kind, exists = rule.body.kind, offset >= start
            value = self.cut(
                name,
                indices,
                self._zero(kind),
                lambda: (
                    self.main.lookup(name, _replaced(indices, slot, offset)) if exists else self._zero(kind)
                ),
                lambda: self._following(name, indices, slot, start - offset - 1),
            )
            self.state[name, indices] = self.only_from(start - offset, value, self.outside)
        return self.state[name, indices]

    def _following(self, name: str, indices: tuple[Any, ...], slot: int, start: int) -> Any:
        """The next value of a state entry. Before round `start` there is none, and nothing reads it."""
        value = self.lookup(name, _replaced(indices, slot, self.graph.add(indices[slot], ONE)))
        return self.only_from(start, value, ZERO)

    def _first(self, name: str, indices: tuple[int, ...], now: int) -> Any:
        """An entry that has a rule of its own, as seen from round `now`."""
        value = self.main.lookup(name, indices)
        if self.run.is_early(value):
            return self._held(name, indices, value)
        rule, variables = self.main.rule_for(name, indices, None)
        if rule is None or rule.is_draw:
            raise Unsupported(f"the first draws of `{name}` are made inside the loop")
        with self.pinned(now):
            return self.trace(rule.body, {variable: mpq(n) for variable, n in variables.items()})

    def _draw(self, rule: Rule, variables: dict[str, int], indices: tuple[Any, ...], scope: Scope) -> Any:
        (slot,) = self.roles.round_slots(rule.name)
        timeline = self.statement.timeline
        route = timeline.routes[rule.name, rule.pattern]
        in_loop = route[:2] == (self.roles.position, rule.pattern[slot].variable)
        noises = self.statement.noise.get(rule.name, ())
        if not in_loop or not all(noise.pattern[slot].covers(rule.pattern[slot]) for noise in noises):
            raise Unsupported(f"`{rule.name}` is not drawn alike in every round")
        return laws.draw(self, rule, indices, timeline.stamp(rule, variables), scope)

    def _zero(self, kind: Kind) -> Any:
        if kind in (Kind.SET, Kind.REGION):
            raise Unsupported("a set is read outside its round")
        return (ZERO,) * self.dimension if kind is Kind.VECTOR else ZERO

    def _held(self, name: str, indices: tuple[int, ...], value: Any) -> Any:
        """What was drawn before the loop is state that never changes."""
        if type(value) not in (tuple, Node, mpq, Members):
            raise Unsupported("a convex set is drawn before the loop")
        if not any(map(is_random, scalars(value))):
            return value
        key = (name, indices)
        if key not in self.state:
            self.state[key] = self.cut(name, indices, value, lambda: value, lambda: self.state[key])
        return self.state[key]

    def _inlined(
        self, name: str, indices: tuple[Any, ...], arguments: tuple[Any, ...], place: Place | None
    ) -> Any:
        graph, symbol = self.graph, self.statement.symbols.get(name)
        rule, variables = self.rule_for(name, indices, place)
        if rule.body.kind is Kind.REGION:
            raise Unsupported("a convex set changes with the round")
        plain = not (rule.is_draw or self.roles.is_recursive(name) or (symbol and symbol.sort == "integer"))
        if not plain or self._nesting > _NESTING:
            raise Unsupported(f"`{name}` has no formula in the number of the round")
        scope: dict[str, Any] = {variable: mpq(value) for variable, value in variables.items()}
        scope.update(zip([parameter.name for parameter in rule.parameters], arguments, strict=True))
        conditions = []
        for position, (slot, index) in enumerate(zip(rule.pattern, indices, strict=True)):
            if type(index) is Node:
                line = self.clock.line(index)
                if line is None or (line[1] < slot.offset and len(self.statement.rules[name]) > 1):
                    raise Unsupported(f"`{name}` has no formula in the number of the round")
                scope[slot.variable] = graph.sub(index, mpq(slot.offset))
                if line[0] < 0 or line[1] < slot.offset:
                    conditions.append(graph.compare("ge", index, mpq(slot.offset)))
            if symbol:
                size = mpq(self.size(symbol.indices[position]))
                conditions.append(graph.compare("lt", index if type(index) is Node else mpq(index), size))
        self._nesting += 1
        try:
            value = self.called(self.trace(rule.body, scope), arguments)
        finally:
            self._nesting -= 1
        if symbol and symbol.sort == "vector":
            self.point(value, place)
        # With weight 0 the range does not make a constant step size change with the round.
        in_range = graph.select(graph.every(conditions), ZERO, self.outside)
        entries = (
            [graph.linear([(ONE, entry), (ZERO, in_range)]) for entry in scalars(value)] if conditions else ()
        )
        return shaped(entries, value) if entries else value


def _has_node(indices: tuple[Any, ...]) -> bool:
    return Node in map(type, indices)


def _replaced(indices: tuple[Any, ...], position: int, index: Any) -> tuple[Any, ...]:
    return (*indices[:position], index, *indices[position + 1 :])
