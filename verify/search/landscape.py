"""One structure of a statement as a function on a cube: how near each point comes to breaking the claim."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from verify.effort import Effort
from verify.engines.choose import Engines
from verify.engines.trace import Tracer
from verify.graph.builder import Graph
from verify.graph.floats import Array, Floats
from verify.graph.node import ONE, ZERO, Value, is_random
from verify.instance.obligations import Obligation, obligations
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind, number, substitute
from verify.search.constraints import constraints, oriented
from verify.search.margins import of_condition, relative
from verify.search.sampled import DOUBT
from verify.search.sizes import sized
from verify.search.space import Space
from verify.search.structure import Structure
from verify.search.tape import CompiledFloats
from verify.search.template import Role, Template

# Scores lie in [-1, 1]. Above this the claim seems broken; below -1 the hypotheses do.
BROKEN = 1e-9
# There is no need to climb above this.
CLEARLY_BROKEN = 0.02
_TIE = 1e-12
_TERMS = 3
# The highest score of a condition that holds, and has no sides.
_CLOSE = mpq(1, 10**5)
# Factors so near to 1 that scaling the variables by them changes how everything rounds, and little else.
FEW_NUDGES, MANY_NUDGES = (1 + 1e-12 * np.sin(np.arange(count)) for count in (3, 16))
# A value that nudging moves by more than this share of itself is taken for rounding error.
_NOISE = 1e-2
# The optimiser's own effort for one batch.
_GENERATION = 250
# Where a claim that some real number exists looks for one.
_REALS = (Fraction(0), *(side * Fraction(4) ** power for power in range(-12, 13) for side in (1, -1)))


def ratio(score: float) -> float:
    """LHS/RHS at a score, if both sides are positive."""
    return (1 + score) / (1 - score) if score < 1 else float("inf")


def _head(potential: Expr) -> str:
    """The name of which `potential` is a value, or what it is a power of. Empty for anything else."""
    if potential.op in ("expect", "call"):
        return _head(potential.args[0])
    return potential.args[0].op if potential.op == "pow" else potential.name * (potential.op == "ref")


class Landscape:
    def __init__(
        self,
        statement: Statement,
        structure: Structure,
        effort: Effort,
        floats: type[Floats] = CompiledFloats,
    ) -> None:
        self.structure = structure
        self.effort, self.engines = effort, Engines()
        self.graph = Graph(effort, is_sketch=True)
        self.template = Template(sized(statement, structure, effort), structure, self.graph)
        (claim,) = statement.claims.values()
        self.claim = self._opened(claim.tree)
        self.variables = self.template.variables
        asked = constraints(self.template)
        self.space = Space(self.graph, [v.node for v in self.variables], asked, floats, structure.is_sampled)
        if self.space.unsolved:
            # An implicit step may have no formula for the next point, and yet one for the last.
            backwards = [
                v
                for role in Role
                for v in self.variables[:: -1 if role is Role.POINT else 1]
                if v.role is role
            ]
            other = Space(self.graph, [v.node for v in backwards], asked, floats, structure.is_sampled)
            if other.unsolved < self.space.unsolved:
                self.variables, self.space = backwards, other

    @cached_property
    def sizes(self) -> dict[str, int]:
        rules = self.template.sized.rules
        names = [name for name, _ in self.structure.offsets if name in rules]
        # A family of integers counts with its greatest entry.
        return {name: max(int(rule.body.value or 0) for rule in rules[name]) for name in names}

    @cached_property
    def ties(self) -> list[int]:
        """For each variable, the first that shares its group."""
        firsts: dict[str, int] = {}
        return [
            firsts.setdefault(self.template.groups.get(v.name, v.name), n)
            for n, v in enumerate(self.variables)
        ]

    def _opened(self, tree: Expr) -> Expr:
        """The claim with a variable of the search for each point that it is quantified over."""
        if tree.op == "defined":
            return self._opened(tree.args[-1])
        if tree.op == "all" and tree.args[1].op in ("vectors", "reals", "integers"):
            is_vector, first = tree.args[1].op == "vectors", len(self.template.variables)
            names = [f"any {first + j}" for j in range(self.template.dimension if is_vector else 1)]
            entries = tuple(
                Expr("input", name=self.template.variable(name, Role.POINT).data) for name in names
            )
            value = Expr("vector", entries, kind=Kind.VECTOR) if is_vector else entries[0]
            value = Expr("floor", (value,)) if tree.args[1].op == "integers" else value
            return self._opened(substitute(tree.args[0], {tree.name: value}))
        if tree.op == "any" and tree.args[1].op == "reals":
            cases = [substitute(tree.args[0], {tree.name: number(value)}) for value in _REALS]
            return Expr("or", tuple(cases), kind=Kind.TRUTH)
        positive = {"all": (0,), "implies": (1,), "and": range(len(tree.args))}.get(tree.op, ())
        return replace(
            tree, args=tuple(self._opened(arg) if n in positive else arg for n, arg in enumerate(tree.args))
        )

    @cached_property
    def _tracer(self) -> Tracer:
        statement = self.template.statement
        tracer = (Tracer if self.structure.is_sampled else self.engines.tracer)(statement, self.graph)
        tracer.admitted = {(oracle.name, oracle.pattern): {} for oracle in statement.oracles}
        return tracer

    @cached_property
    def obligations(self) -> list[Obligation]:
        found = [o for o in obligations(self._tracer, self.claim) if o.tree.op != "ne"]
        # Where the sizes alone settle the claim, its sides still show which way they should grow.
        return [o for o in found if o.holds != ONE] or [o for o in found if o.sides]

    @cached_property
    def _measures(self) -> tuple[list[Value], list[Value]]:
        """For each obligation: its score, and by how much it is broken."""
        graph, margins, gaps = self.graph, [], []
        for obligation in self.obligations:
            gap = margin = graph.select(obligation.holds, -ONE, ONE)
            if not obligation.sides:
                nearness = graph.extreme("min", of_condition(graph, obligation.holds), -_CLOSE)
                margin = graph.select(obligation.holds, nearness, ONE)
            elif not any(map(graph.is_infinite, obligation.sides)):
                lesser, greater = oriented(obligation)
                gap = graph.sub(lesser, greater)
                gap = graph.apply("abs", gap) if obligation.tree.op == "eq" else gap
                # Against a bare 0, the terms of the other side give the scale.
                depth = _TERMS * (ZERO in (lesser, greater))
                margin = relative(graph, gap, self._changes(obligation) or (lesser, greater), depth)
                if is_random(margin):
                    # A path on which the sides tie must not hide the others.
                    margin = graph.select(
                        graph.compare("le", graph.apply("abs", margin), mpq(_TIE)), -ONE, margin
                    )
            margins.append(graph.select(obligation.premise, margin, -ONE))
            gaps.append(graph.select(obligation.premise, gap, -ONE))
        return margins, gaps

    def _changes(self, obligation: Obligation) -> tuple[Value, ...]:
        """Of a descent, `after <= before - gain + …`: `after - before` and the other terms.

        Its sides tie as the step shrinks or `before` grows, however slack it is.
        """
        tree, graph = obligation.tree, self.graph
        after, bound = tree.args[:: -1 if tree.op in ("ge", "gt") else 1]
        is_descent = bound.op == "add" and bound.args[1].op == "neg" and _head(after) == _head(bound.args[0])
        if tree.op == "eq" or not (is_descent and _head(after)):
            return ()
        before, *rest = [self._tracer.trace(term, obligation.scope) for term in bound.args]
        return (
            () if any(map(graph.is_infinite, rest)) else (graph.sub(oriented(obligation)[0], before), *rest)
        )

    def charge(self, floats: Floats) -> None:
        work, floats.work = floats.work, 0
        self.effort.spend(work + _GENERATION, "the search")

    def scores(
        self, z: Array, pinned: Mapping[int, Array] | None = None, focus: Sequence[int] | None = None
    ) -> Array:
        """The score of each row of `z`. With `focus`, other obligations count only where they are broken."""
        floats = self.space.decode(z, pinned)
        margins = self.space.largest(self._measures[0], floats)
        # Sides that tie, as 0 <= 0 does, are a plateau that leads nowhere.
        margins = np.where(np.abs(margins) > _TIE, margins, -1.0)
        if self.structure.is_sampled:
            margins -= DOUBT * (1 + margins)
        violation = self.space.violation(floats)
        self.charge(floats)
        # Selection would find the points that pass a few trials by luck, so those get many more.
        for nudges in (FEW_NUDGES, MANY_NUDGES):
            if len(rows := np.flatnonzero((margins > BROKEN).any(axis=0) & (violation == 0))):
                steady = self._steady(
                    z[rows], {n: values[rows] for n, values in (pinned or {}).items()}, nudges
                )
                margins[:, rows] = np.where(steady | (margins[:, rows] <= BROKEN), margins[:, rows], -1.0)
        best = margins.max(axis=0, initial=-1.0)
        if focus is not None:
            best = np.where(best > BROKEN, best, margins[list(focus)].max(axis=0))
        return np.where(violation > 0, -1 - violation, best)

    def is_noise(self, z: Array, pinned: Mapping[int, Array], nudges: Array) -> NDArray[np.bool_]:
        """For each row, whether rounding error makes up a good part of its highest score."""
        margins = np.nan_to_num(self._nudged(self._measures[0], z, pinned, nudges), nan=-1.0)
        best = np.where(np.abs(margins) > _TIE, margins, -1.0).max(axis=0, initial=-1.0)
        return np.ptp(best, axis=1) > _NOISE * (1 + best.min(axis=1))

    def _steady(self, z: Array, pinned: Mapping[int, Array], nudges: Array) -> NDArray[np.bool_]:
        """For each obligation and row, whether its gap is more than rounding error."""
        gaps = self._nudged(self._measures[1], z, pinned, nudges)
        return np.ptp(gaps, axis=2) < _NOISE * gaps.min(axis=2)

    def _nudged(self, values: list[Value], z: Array, pinned: Mapping[int, Array], nudges: Array) -> Array:
        """By value, row and nudge."""
        repeated = {n: np.repeat(column, len(nudges)) for n, column in pinned.items()}
        floats = self.space.decode(np.repeat(z, len(nudges), axis=0), repeated, np.tile(nudges, len(z)))
        if isinstance(floats, CompiledFloats):
            floats.is_rough = True
        nudged = self.space.largest(values, floats).reshape(-1, len(z), len(nudges))
        self.charge(floats)
        return nudged
