"""A comparison about a run as the summands that were written, each with the step that it is about.

A normal form loses which constants belong with which iterate, as `f(x_star)` does in `f(X[t]) - f(x_star)`. Only
guesses come from here: whatever is built from them is proved afterwards.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from verify.algebra import build
from verify.algebra.terms import ONE, Atom, Poly
from verify.kernel.definitions import matched
from verify.kernel.run import Run
from verify.language.tree import REDUCTIONS, Expr, Kind, bound_kind, conjuncts, transform, walk
from verify.tactics.runs.terms import is_plain

Scope = Mapping[str, Poly]
_DEPTH = 12


class Summand(NamedTuple):
    """`step` is what is added to the time in its latest index. It is None if the term does not move."""

    weight: Poly
    term: Poly
    step: int | None


class Comparison(NamedTuple):
    """`greater >= lesser`, for all values of the indices at which the premises hold."""

    indices: tuple[tuple[str, Expr], ...]
    premises: tuple[Expr, ...]
    greater: Expr
    lesser: Expr


def comparisons(
    tree: Expr, indices: tuple[tuple[str, Expr], ...] = (), premises: tuple[Expr, ...] = ()
) -> Iterator[Comparison]:
    for part in conjuncts(tree):
        if part.op == "all" and part.args[1].op == "range":
            yield from comparisons(part.args[0], (*indices, (part.name, part.args[1])), premises)
        elif part.op == "implies":
            yield from comparisons(part.args[1], indices, (*premises, part.args[0]))
        elif part.op in ("le", "lt", "ge", "gt", "eq") and part.args[0].kind is Kind.NUMBER:
            greater, lesser = part.args[:: 1 if part.op in ("ge", "gt") else -1]
            yield Comparison(indices, premises, greater, lesser)


class Reader:
    """Reads on the path `outcome`, or if that is None, in expectation."""

    def __init__(self, run: Run, time: Atom, outcome: Poly | None) -> None:
        self.run, self.time, self.outcome = run, time, outcome
        self.statement, self.lowering = run.statement, run.lowering
        iterates = {name for name in self.statement.rules if self.lowering.is_iterate(name)}
        self._moving = {
            name for name in iterates if not self.lowering.is_sequence(name)
        } | self.statement.draws

    def term(self, tree: Expr, scope: Scope) -> Poly:
        path = self.lowering.variable("outcome")
        whole = transform(
            tree, lambda part: replace(part, args=part.args[:1]) if part.op == "expect" else part
        )
        with self.lowering.on_path(self.outcome or path.poly):
            return build.expectation(path, self.lowering.lower(whole, scope))

    def of(self, comparison: Comparison, scope: Scope) -> list[Summand]:
        return [
            *self.summands(comparison.greater, scope, ONE),
            *self.summands(comparison.lesser, scope, -ONE),
        ]

    def _moves(self, tree: Expr) -> bool:
        return not self._moving.isdisjoint(self.statement.reach(tree))

    def _steps(self, tree: Expr, scope: Scope) -> set[int]:
        if tree.op in REDUCTIONS:
            own = self.lowering.variable("vector" if bound_kind(tree.args[1]) is Kind.VECTOR else "integer")
            return self._steps(tree.args[0], {**scope, tree.name: own.poly})
        found = set().union(
            *[self._steps(arg, scope) for arg in tree.args[: 1 if tree.op == "expect" else None]]
        )
        if tree.op == "ref" and self._moves(replace(tree, args=())):
            gaps = [self.term(index, scope) - self.time.poly for index in tree.args if not self._moves(index)]
            found |= {int(gap.offset) for gap in gaps if gap.value is not None}
        return found

    def summands(self, tree: Expr, scope: Scope, weight: Poly, depth: int = _DEPTH) -> Iterator[Summand]:
        steps = self._steps(tree, scope)
        if steps and tree.op in ("neg", "expect"):
            yield from self.summands(tree.args[0], scope, -weight if tree.op == "neg" else weight, depth)
        elif steps and tree.op == "add":
            groups: list[list[Expr]] = []
            for arg in tree.args:
                is_datum = arg.op == "neg" and not self._steps(arg, scope)
                if is_datum and groups and groups[-1][0].op != "neg" and self._steps(groups[-1][0], scope):
                    groups[-1].append(arg)
                else:
                    groups.append([arg])
            for group in groups:
                if group[1:] and len(own := self._steps(group[0], scope)) == 1:
                    yield Summand(weight, self.term(replace(tree, args=tuple(group)), scope), max(own))
                else:
                    yield from (found for arg in group for found in self.summands(arg, scope, weight, depth))
        elif steps and tree.op in ("mul", "div") and (factors := self._factors(tree, scope)):
            yield from self.summands(factors[0], scope, weight * factors[1], depth)
        else:
            yield Summand(weight, self.term(tree, scope), max(steps, default=None))

    def _factors(self, tree: Expr, scope: Scope) -> tuple[Expr, Poly] | None:
        """The factor that moves, and the other if it is plain."""
        for moving, other in (tree.args, tree.args[::-1])[: 1 + (tree.op == "mul")]:
            if not self._moves(other) and is_plain(value := self.term(other, scope)):
                return moving, build.inverse(value) if tree.op == "div" else value
        return None

    def summed(self, tree: Expr, scope: Scope, depth: int = _DEPTH) -> Iterator[Summand]:
        """The summands of each reduction over time that a formula reads."""
        if tree.op in REDUCTIONS:
            inner = {**scope, tree.name: self.time.poly}
            if tree.args[0].kind is Kind.NUMBER and self._steps(tree.args[0], inner):
                yield from self.summands(tree.args[0], inner, ONE)
            return
        for arg in tree.args:
            yield from self.summed(arg, scope, depth)
        rules = self.statement.rules.get(tree.name, ()) if tree.op == "ref" and depth else ()
        if (
            len(rules) == 1
            and not rules[0].parameters
            and any(part.op in REDUCTIONS for part in walk(rules[0].body)) | (not tree.args)
        ):
            inner = matched(rules[0], [self.term(index, scope) for index in tree.args])[1]
            yield from self.summed(rules[0].body, inner, depth - 1)
