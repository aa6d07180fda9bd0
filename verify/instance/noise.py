"""That the noise of every oracle has mean zero and no more than the variance allowed."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from gmpy2 import mpq

from verify.calculus.quantifiers import is_valid
from verify.engines.laws import noise_condition
from verify.engines.trace import Indices, Scope, Tracer
from verify.engines.values import Undefined
from verify.errors import Undecided, Unsupported
from verify.graph.node import FREE, ONE, Node, Value, cone
from verify.instance.obligations import Obligation
from verify.language.rules import Rule
from verify.language.tree import Expr, Kind, branches, free_variables, walk


def noise_obligations(tracer: Tracer, oracle: Rule) -> list[Obligation] | None:
    """What must hold of one oracle's noise, or None if it is admissible at every step and in every state.

    The second needs no run, so it is tried first.
    """
    statement = tracer.statement
    variables = [slot.variable for slot in oracle.pattern if slot.variable]
    laws = statement.noise.get(oracle.name, ())
    terms = [part for law in walk(oracle.body) for part in {"if": law.args[:1], "oracle": law.args[1:]}.get(law.op, ())]
    if branches(oracle.body) == [oracle.body]:
        terms = [oracle.body.args[1]]
    read = set().union(*map(free_variables, terms))
    for law in laws:
        for own, slot in zip(oracle.pattern, law.pattern, strict=True):
            if own.variable and (not slot.covers(own) or slot.variable in free_variables(law.body)):
                read.add(own.variable)
    random = any(statement.is_random(tree) for tree in (*terms, *(law.body for law in laws)))
    anywhere = _AnyState(tracer)
    loops = read & statement.timeline.loops if all(law.covers(oracle) for law in laws) else set()
    steps = {name: tracer.graph.input(("step", name)) for name in loops}

    def scopes(names: set[str]) -> Iterator[dict[str, Any]]:
        sizes = [tracer.size(name) if name in names and name in statement.indices else 1 for name in variables]
        for values in product(*map(range, sizes)):
            yield dict(zip(variables, map(mpq, values), strict=True))

    def condition(using: Tracer, scope: Scope) -> Value:
        indices = [using.trace(slot.tree, scope) for slot in oracle.pattern]
        return noise_condition(using, oracle, [n if type(n) is Node else int(n) for n in indices], scope)

    if (random or read <= loops) and all(anywhere.proves(condition, s | steps) for s in scopes(read - loops)):
        # An index that was tried value by value has not been tried past its declared range.
        return None if read <= loops or anywhere.stays_in_range(oracle, read - loops) else []
    if any(name in statement.indices and not tracer.size(name) for name in variables):
        return []
    found = []
    for scope in scopes(read):
        if not (random and anywhere.proves(condition, scope)):
            holds = tracer.guarded(lambda s=scope: condition(tracer, s))  # type: ignore[misc]
            found.append(Obligation(oracle.head, tuple((n, int(v)) for n, v in scope.items()), ONE, holds))
    return found


class _AnyState(Tracer):
    """Reads every draw and every iterate as a free value, whatever its indices."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__(tracer.statement, tracer.graph)
        statement = tracer.statement
        self.state = {
            name
            for name, rules in statement.rules.items()
            if name in statement.draws
            or any(name in statement.reach(rule.body) and statement.is_random(rule.body) for rule in rules)
            and any(slot.variable and slot.offset for rule in rules for slot in rule.pattern)
        }
        self._handlers["ref"] = self._any_reference

    def proves(self, condition: Any, scope: Scope) -> bool:
        try:
            value = condition(self, scope)
            inputs = [node for node in cone([value], lambda node: node.flags & FREE) if node.op == "input"]
            return value == ONE or (bool(inputs) and is_valid(self.graph, value, inputs) is True)
        except (Undecided, Undefined):
            return False

    def stays_in_range(self, oracle: Rule, names: set[str]) -> bool:
        """Whether every reference to `oracle`, and to what reads it, gives these indices a declared range."""
        return False

    def _any_reference(self, tree: Expr, scope: Scope) -> Any:
        indices = tuple([self.trace(index, scope) for index in tree.args])
        if tree.name in self.state:
            return self._free(tree, indices)
        rules = self.statement.rules.get(tree.name, ())
        general = len(rules) == 1 and all(slot.variable and not slot.offset for slot in rules[0].pattern)
        if general and any(type(index) is Node for index in indices) and tree.name not in self.statement.reach(rules[0].body):
            return self.trace(rules[0].body, {slot.variable: n for slot, n in zip(rules[0].pattern, indices, strict=True)})
        return self._reference(tree, scope)

    def _free(self, tree: Expr, indices: Indices) -> Any:
        if tree.kind is Kind.NUMBER:
            return self.graph.input((tree.name, indices))
        if tree.kind is not Kind.VECTOR:
            raise Unsupported("only numbers and vectors can be left free")
        return tuple([self.graph.input((tree.name, indices, j)) for j in range(self.dimension)])
