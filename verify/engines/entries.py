"""Looking up the entries of names, each once, however long the recurrence behind it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from gmpy2 import mpq

from verify import limits
from verify.engines.values import Undefined, label, within
from verify.errors import InputError, Place, TooMuchWork, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import Fault, Node, Value
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.tree import Expr

# The values of bound variables. What a formula comes to is a `Value`, a `Vector` or `Members`.
type Scope = Mapping[str, Any]
type Indices = tuple[int, ...]

# Rules nest this many formula levels deep before the innermost is set aside, to stay inside Python's stack.
_DEPTH = 120
# The levels that another tracer's own calls count for.
_DETOUR = 10


class _Entry(NamedTuple):
    name: str
    indices: Indices
    arguments: tuple[Any, ...]


class _TooDeep(Exception):
    pass


class _TooManyDetours(Exception):
    """As `_TooDeep`, but only the outermost lookup of the tracer that raised it can set the entry aside."""


class Entries(ABC):
    def __init__(self, statement: Statement, graph: Graph) -> None:
        self.statement = statement
        self.graph = graph
        self._known: dict[_Entry, Any] = {}
        # The entries that were set aside and proved undefined.
        self._undefined: dict[_Entry, Fault] = {}
        self._open: dict[_Entry, None] = {}
        self._depth = 0
        # The levels outside the innermost detour.
        self._outer_depth = 0
        self._tables: dict[str, tuple[dict[Indices, Rule], list[Rule]]] = {}

    @abstractmethod
    def trace(self, tree: Expr, scope: Scope) -> Any:
        """What `tree` comes to. Raises `Undefined` if it is undefined on every path."""

    @abstractmethod
    def evaluate(
        self, rule: Rule, variables: Mapping[str, int], name: str, indices: Indices, arguments: Any
    ) -> Any:
        """The entry that a rule gives."""

    @abstractmethod
    def unfixed(self, name: str, indices: Indices, arguments: Any) -> Any:
        """An entry of a symbol that no rule gives."""

    def defined(self, value: Value) -> Value:
        if type(value) is Node and value.op == "fault" and value.data.certain:
            raise Undefined(value.data)
        return value

    def undefined(self, cause: str, place: Place | None) -> Undefined:
        return Undefined(Fault(cause, place))

    def whole(self, value: Value, place: Place | None, what: str = "an index") -> int:
        """A constant that must be a whole number."""
        if type(value) is Node:
            self.defined(value)
            floor = self.graph.apply("floor", value)
            if type(floor) is Node:
                if floor.stamp or floor.flags:
                    raise Unsupported(f"{what} at {place} is not known before the run")
                raise TooMuchWork(f"{what} at {place} is too large")
            value = floor if self.graph.sign(self.graph.sub(value, floor)) == 0 else floor + mpq(1, 2)
        if value.denominator != 1:
            raise Undefined(Fault(f"{what} that is not a whole number", place))
        return int(value)

    @property
    def dimension(self) -> int:
        dimension = self.whole(self.lookup("d", ()), None, "a dimension")
        if dimension < 0:
            raise Undefined(Fault("a negative dimension"))
        within(dimension, limits.DIMENSION, "the dimension")
        self.graph.effort.spend(dimension)
        return dimension

    def size(self, index: str) -> int:
        """How many values a declared index takes."""
        bound = self.statement.indices[index]
        return max(self.whole(self.trace(bound, {}), bound.place, "a limit"), 0)

    def lookup(
        self, name: str, indices: Indices, arguments: tuple[Any, ...] = (), place: Place | None = None
    ) -> Any:
        """The value of `name[indices](arguments)`."""
        entry = _Entry(name, indices, arguments)
        if entry in self._known:
            return self._known[entry]
        if self._depth:
            return self._define(entry, place)
        # Long recurrences: set the deepest entry aside, work it out first, and come back.
        stack = {entry: 0}
        while stack:
            current = next(reversed(stack))
            try:
                value = self._define(current, place)
                stack.popitem()
            except Undefined as undefined:
                if len(stack) == 1:
                    raise
                self._undefined[stack.popitem()[0]] = undefined.fault
            except (_TooDeep, _TooManyDetours) as error:
                deepest, levels, owner = error.args
                if type(error) is _TooManyDetours and (owner is not self or self._open):
                    raise
                if deepest in stack:
                    raise InputError(f"the rule for `{deepest.name}` is circular", place) from None
                stack[deepest] = stack[current] + levels
                if deepest.arguments and (deepest.name, deepest.indices) == (current.name, current.indices):
                    within(
                        stack[deepest], limits.RECURSION, f"the depth to which `{deepest.name}` calls itself"
                    )
        return value

    @contextmanager
    def detour(self) -> Iterator[None]:
        """For another tracer that looks entries up here. A long recurrence is then set aside beneath it."""
        depth, outer = self._depth, self._outer_depth
        if outer and outer + depth > _DEPTH and len(self._open) > 1:
            raise _TooManyDetours(next(reversed(self._open)), len(self._open), self)
        self._depth, self._outer_depth = 0, outer + depth + _DETOUR
        try:
            yield
        finally:
            self._depth, self._outer_depth = depth, outer

    def _define(self, entry: _Entry, place: Place | None) -> Any:
        if entry in self._undefined:
            raise Undefined(self._undefined[entry])
        rule, variables = self.rule_for(entry.name, entry.indices, place)
        if entry in self._open:
            cause = f"the rule for `{label(entry.name, entry.indices)}` is circular: it needs its own value"
            raise InputError(cause, place)
        for name in self.statement.timeline.loops.intersection(variables):
            within(variables[name], limits.STEPS, f"the number of steps of `{name}` to unroll")
        height = 3 + (rule.height if rule else 0)
        if self._depth and self._depth + height > _DEPTH:
            raise _TooDeep(entry, len(self._open), self)
        self.graph.effort.spend(4 * height)
        self._open[entry] = None
        self._depth += height
        try:
            value = self.evaluate(rule, variables, *entry) if rule else self.unfixed(*entry)
        finally:
            self._depth -= height
            del self._open[entry]
        self._known[entry] = value
        return value

    def rule_for(
        self, name: str, indices: Indices, place: Place | None
    ) -> tuple[Rule | None, dict[str, int]]:
        """The rule that gives an entry, with its variables. A free entry of a symbol has none."""
        if name not in self._tables:
            rules = self.statement.rules.get(name, ())
            general = [rule for rule in rules if not _is_single(rule)]
            entries = {
                tuple(slot.offset for slot in rule.pattern): rule for rule in filter(_is_single, rules)
            }
            self._tables[name] = entries, general
        entries, general = self._tables[name]
        symbol = self.statement.symbols.get(name)
        inside = symbol is not None and all(
            0 <= n < self.size(i) for n, i in zip(indices, symbol.indices, strict=True)
        )
        if symbol is None or inside:
            for rule in (entries[indices],) if indices in entries else general:
                if (variables := rule.match(indices)) is not None:
                    return rule, variables
        if not inside:
            raise Undefined(Fault(f"the index of {label(name, indices)} is out of range", place))
        return None, {}


def _is_single(rule: Rule) -> bool:
    return not any(slot.variable for slot in rule.pattern)
