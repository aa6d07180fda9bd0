"""That the noise of every oracle has mean zero and no more than the variance allowed."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

from gmpy2 import mpq

from verify.calculus.quantifiers import is_valid
from verify.engines.laws import noise_condition
from verify.engines.trace import Scope, Tracer
from verify.engines.values import Undefined
from verify.errors import Undecided, Unsupported
from verify.graph.node import FREE, ONE, Node, Value, dependencies
from verify.instance.obligations import Obligation
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind, branches, free_variables, walk
from verify.vocabulary import LAWS, ORACLES


def noise_obligations(tracer: Tracer, oracle: Rule) -> list[Obligation]:
    """What is left to check of one oracle's noise, over the ranges of its indices.

    Noise that is admissible in every state needs no run. That is tried first, and noted in `tracer.admitted`.
    """
    statement, graph = tracer.statement, tracer.graph
    variables = [slot.variable for slot in oracle.pattern if slot.variable]
    laws = statement.noise.get(oracle.name, ())
    if not laws:
        return []
    terms = list(_terms(oracle.body))
    read = set().union(*map(free_variables, terms))
    listed = set()  # the indices on which it depends which law applies
    for law in laws:
        for own, slot in zip(oracle.pattern, law.pattern, strict=True):
            if own.variable and not slot.covers(own):
                listed.add(own.variable)
            if own.variable and (own.variable in listed or slot.variable in free_variables(law.body)):
                read.add(own.variable)

    def sizes(names: set[str]) -> dict[str, int]:
        return {
            name: max(map(tracer.size, _ranges(statement, oracle, name)), default=1) for name in sorted(names)
        }

    def scopes(names: set[str]) -> Iterator[dict[str, Value]]:
        ranges = sizes(names)
        graph.effort.spend(prod(ranges.values()), f"checking the noise of {oracle.name}")
        for values in product(*map(range, ranges.values())):
            yield dict.fromkeys(variables, mpq(0)) | dict(zip(ranges, map(mpq, values), strict=True))

    anywhere = _AnyState(tracer)
    for free in (read - listed, (read - listed) & statement.timeline.loops):
        steps = {name: graph.apply("abs", graph.input(("step", name))) for name in free}
        if all(anywhere.proves(oracle, scope | steps) for scope in scopes(read - free)):
            tracer.admitted[oracle.name, oracle.pattern] = sizes(read - free)
            return []
    if not all(sizes(set(variables)).values()):
        return []
    random = any(statement.is_random(tree) for tree in (*terms, *(law.body for law in laws)))
    return [
        at_entry(tracer, oracle, scope)
        for scope in scopes(read)
        if not (random and anywhere.proves(oracle, scope))
    ]


def at_entry(tracer: Tracer, oracle: Rule, scope: Scope) -> Obligation:
    holds = tracer.guarded(lambda: noise_condition(tracer, oracle, scope, exists=False))
    return Obligation(oracle.head, scope, ONE, holds)


def _ranges(statement: Statement, oracle: Rule, letter: str) -> set[str]:
    """The letter if it is a declared index, and else the declared indices at which the run reads that axis."""
    if letter in statement.indices:
        return {letter}
    axis = [slot.variable for slot in oracle.pattern].index(letter)
    trees = [formula.tree for formula in (*statement.hypotheses.values(), *statement.claims.values())]
    trees += [rule.body for name in statement.reach(*trees) for rule in statement.rules.get(name, ())]
    reads = [
        part.args[axis]
        for tree in trees
        for part in walk(tree)
        if (part.op, part.name) == ("ref", oracle.name)
    ]
    return {index.name for index in reads if index.op == "var"} & statement.indices.keys()


def _terms(law: Expr) -> Iterator[Expr]:
    """The variances of a draw's oracles, and the conditions that choose between them."""
    if law.op == "if":
        yield from (law.args[0], *_terms(law.args[1]), *_terms(law.args[2]))
    elif law.op in ORACLES:
        yield law.args[1]


class _AnyState(Tracer):
    """Reads every draw and every random iterate as a free value, whatever its indices."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__(tracer.statement, tracer.graph)
        self._handlers["ref"] = self._any_reference
        # An expectation averages over the real draws, which free values cannot stand for.
        self._handlers["expect"] = tracer.trace

    def proves(self, oracle: Rule, scope: Scope) -> bool:
        try:
            value = noise_condition(self, oracle, scope, exists=True)
            inputs = [
                node for node in dependencies([value], lambda node: node.flags & FREE) if node.op == "input"
            ]
            return value == ONE or (bool(inputs) and is_valid(self.graph, value, inputs) is True)
        except Undecided, Undefined:
            return False

    def _any_reference(self, tree: Expr, scope: Scope) -> Any:
        statement = self.statement
        rules = statement.rules.get(tree.name, ())
        indices = tuple([self.trace(index, scope) for index in tree.args])
        plain = len(rules) == 1 and all(slot.variable and not slot.offset for slot in rules[0].pattern)
        if plain and tree.name not in statement.draws and tree.name not in statement.reach(rules[0].body):
            if any(type(index) is Node for index in indices):
                return self.trace(
                    rules[0].body, dict(zip([str(v) for v, _ in rules[0].pattern], indices, strict=True))
                )
        elif rules and statement.is_random(tree):
            if tree.kind is Kind.NUMBER:
                return self.graph.input((tree.name, indices))
            laws = [LAWS[law.op] for rule in rules if rule.is_draw for law in branches(rule.body)]
            if tree.kind is not Kind.VECTOR or any(law.needs_entries for law in laws):
                raise Unsupported("only numbers and points can be left free")
            return tuple([self.graph.input((tree.name, indices, j)) for j in range(self.dimension)])
        return self._reference(tree, scope)
