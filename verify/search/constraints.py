"""What the hypotheses ask of a template's variables."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product
from math import isclose
from typing import Any

from gmpy2 import mpq

from verify.calculus.function import Function
from verify.calculus.regions import Region
from verify.calculus.subgradient import subgradient
from verify.engines.trace import Scope, Tracer
from verify.engines.values import Undefined, Vector
from verify.engines.vectorised.estimate import Estimator
from verify.errors import Undecided, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Value, is_random
from verify.graph.rewrite import substitute
from verify.instance.obligations import Obligation, obligations
from verify.language import text
from verify.language.tree import SPACES, Expr, Kind, conjuncts, free_variables, walk
from verify.search import networks
from verify.search.isolate import Sample
from verify.search.margins import of_condition
from verify.search.shapes import CORNERS, FEW_AXES
from verify.search.template import Template
from verify.vocabulary import CLASSES, NOUNS

# Where a condition on all points is tried, as distances along each axis.
_PROBES = tuple(
    side * mpq(size) for size in (mpq(1, 16), mpq(1, 4), 1, 2, 4, 16, 256, 65536) for side in (1, -1)
)
# Beyond any product of the variables that place a point.
_FAR = mpq(10**14)
_BENDS = 12
# One side outgrows the other if their ratio rises by this factor between these distances.
_OUTWARD, _OUTGROWING = (mpq(2**8), mpq(2**20)), 2
_NEAR = mpq(1, 1024)
_PAIR_PROBES = (_PROBES[1], _PROBES[4], _PROBES[11], _PROBES[14])
_FEW_PROBES = (*_PROBES[2:6], *_PROBES[10:12], *_PROBES[-2:])


class Outgrown(Exception):
    """The functions grow too fast, or too differently, for a hypothesis on all points."""


@dataclass(frozen=True)
class Constraint:
    """`left op right`, with op `lt`, `le` or `eq`. `label` names the corner at which a `le` is an equality."""

    left: Value
    op: str
    right: Value
    label: str = ""


def oriented(obligation: Obligation) -> tuple[Value, ...]:
    """The side that should be the lesser, then the other."""
    return obligation.sides[:: -1 if obligation.tree.op in ("ge", "gt") else 1]


def constraints_of(tracer: Tracer, tree: Expr, scope: Scope | None = None) -> Iterator[Constraint]:
    """The constraints of one hypothesis, from left to right."""
    graph = tracer.graph
    for obligation in obligations(tracer, tree, scope):
        part = obligation.tree
        if obligation.holds == ONE and len(set(obligation.sides)) != 1:
            continue
        unconditional = obligation.premise == ONE
        if unconditional and part.op == "eq" and part.args[0].kind is Kind.VECTOR:
            left, right = (tracer.trace(side, obligation.scope) for side in part.args)
            yield from (Constraint(a, "eq", b) for a, b in zip(left, right, strict=False))
        elif unconditional and part.op == "member" and part.args[1].kind is Kind.REGION:
            point, region = (tracer.trace(side, obligation.scope) for side in part.args)
            if isinstance(region, Region):
                yield from (Constraint(*limit) for limit in region.noun.limits(region, point))
        elif (
            unconditional
            and obligation.sides
            and part.op != "ne"
            and not any(map(graph.is_infinite, obligation.sides))
        ):
            left, right = oriented(obligation)
            label = f"{text.formula(part.args[0])} = {text.formula(part.args[1])}"
            yield Constraint(left, part.op.replace("g", "l"), right, label)
        else:
            holds = graph.select(obligation.premise, obligation.holds, ONE)
            excess = graph.select(holds, -ONE, graph.extreme("max", of_condition(graph, holds), _NEAR))
            yield Constraint(graph.add(ONE, excess), "le", ONE)


def constraints(template: Template) -> list[Constraint]:
    tracer = Recorder(template)
    for name, hypothesis in template.statement.hypotheses.items():
        tracer.hypothesis = name
        for part in parts(hypothesis.tree):
            try:
                for constraint in constraints_of(tracer, part):
                    tracer.found.append(constraint)
            except Undecided, Undefined:
                template.graph.effort.spend(0)  # left to `judge`, unless the effort is used up
    return [*tracer.found, *(Constraint(low, op, high) for low, op, high in template.ranges)]


def parts(tree: Expr) -> list[Expr]:
    """The conjuncts of a hypothesis, each under its `all`s, so that one that cannot be traced hides no other."""
    if tree.op == "all" and tree.args[1].op == "range":
        return [replace(tree, args=(part, tree.args[1])) for part in parts(tree.args[0])]
    return conjuncts(tree)


class Recorder(Tracer):
    """Takes each property of a function as true, and notes constraints that should make it so."""

    def __init__(self, template: Template) -> None:
        super().__init__(template.statement, template.graph)
        self.template = template
        self.hypothesis = ""
        self.sample = Sample(self.graph, [v.node for v in template.variables], Estimator(self.graph.effort))
        # The point of the outer one of two quantifiers.
        self._outer: Vector | None = None
        self.found: list[Constraint] = []
        envelopes = zip(("flattest", "steepest"), template.envelopes, strict=True)
        self.envelopes = {side: Tracer(bound, template.graph) for side, bound in envelopes}

    def require(self, left: Value, op: str, right: Value, tight: bool = False) -> None:
        self.found.append(Constraint(left, op, right, f"`{self.hypothesis}` is tight" if tight else ""))

    def _quantify(self, tree: Expr, scope: Scope) -> Value:
        if tree.op != "all" or (domain := tree.args[1].op) == "families":
            return ONE
        body = tree.args[0]
        # Pairs of points would be too many.
        is_outer = any(part.op in SPACES for part in walk(body))
        points: list[Any] = [by for by in (ZERO, *_PROBES) if by.denominator == 1 or domain != "integers"]
        if domain == "vectors":
            points = probes(self.template, is_outer, self._outer)
            outward = [
                _moved(self.graph, self.template.origin, 0, by) for by in _OUTWARD if self.template.origin
            ]
            if region := self._domain(tree, scope):
                # Far points land on its edge, where such a condition is most often tight.
                points += [
                    tuple(by * x for x in line) for line in _lines(self.dimension) for by in (_FAR, -_FAR)
                ]
                points, outward = (list(map(region.nearest, own)) for own in (points, outward))
                body = body.args[1]
            else:
                points += [*self._touching(tree, scope), *(() if is_outer else self._axes(tree, scope))]
            if outward and not is_outer:
                self._check_growth(body, [{**scope, tree.name: point} for point in outward])
        elif is_outer:
            points = [ZERO, *_PROBES[4:6]]
        outer = self._outer
        for point in dict.fromkeys(points):
            self.graph.effort.spend(30 * (1 + self.template.dimension), "the search")
            self._outer = point if domain == "vectors" else outer
            try:
                self.found += list(
                    map(self._with_slack, constraints_of(self, body, {**scope, tree.name: point}))
                )
            finally:
                self._outer = outer
        return ONE

    def _domain(self, tree: Expr, scope: Scope) -> Region | None:
        """The C of `for y in C`, if it is not random."""
        region = tree.args[1].name == "in" and self.trace(tree.args[0].args[0].args[1], scope)
        return region if isinstance(region, Region) else None

    def _axes(self, tree: Expr, scope: Scope) -> Iterator[Vector]:
        """In the plane, the principal axes of each side that is a quadratic form. It is extreme along them."""
        graph, body, origin = self.graph, tree.args[0], self.template.origin
        if len(origin) != 2 or body.op not in ("le", "lt", "ge", "gt"):
            return
        for side in body.args:
            a, c, both, twice = [
                self.trace(
                    side, {**scope, tree.name: tuple(map(graph.add, origin, map(mpq, step), strict=True))}
                )
                for step in ((1, 0), (0, 1), (1, 1), (2, 2))
            ]
            if any(map(is_random, (a, c, both))):
                continue
            b, spread = graph.sub(both, graph.add(a, c)), graph.sub(a, c)
            scale = self.sample(both)
            if isclose(self.sample(twice), 4 * scale) and abs(self.sample(b)) > _NEAR * abs(scale):
                rise = graph.add(spread, graph.pow(graph.dot((b, spread), (b, spread)), mpq(1, 2)))
                for step in ((rise, b), (graph.neg(b), rise)):
                    yield tuple(map(graph.add, origin, step, strict=True))

    def _with_slack(self, constraint: Constraint) -> Constraint:
        """The condition may be tighter between the points that are tried than at them."""
        graph, left, slack = self.graph, constraint.left, self.template.structure.slack
        if slack and constraint.op != "eq":
            left = graph.add(left, graph.mul(mpq(slack, 100), graph.apply("abs", left)))
        return replace(constraint, left=left, label="")

    def _check_growth(self, body: Expr, places: list[Scope]) -> None:
        """Raise `Outgrown` if, at typical values, the lesser side outgrows the other far from the origin."""
        if self.template.structure.tails == "flat" or not self.template.functions:
            return
        for pair in zip(*[constraints_of(self, body, place) for place in places], strict=False):
            if not any(is_random(side) for c in pair for side in (c.left, c.right)) and pair[1].right != ZERO:
                (a, b), (c, d) = [(self.sample(own.left), abs(self.sample(own.right))) for own in pair]
                if c > d and c * b > _OUTGROWING * abs(a) * d:
                    raise Outgrown

    def _touching(self, tree: Expr, scope: Scope) -> Iterator[Vector]:
        """The points that a condition on all vectors names. Where its sides meet at one, so must their slopes."""
        graph, body = self.graph, tree.args[0]
        named = [part.args[1] for part in walk(body) if part.op in ("call", "grad") and part.args[1:]]

        def gap(point: Vector) -> Value:
            return graph.sub(*[self.trace(side, {**scope, tree.name: point}) for side in body.args])

        for name in dict.fromkeys(named):
            if name.kind is not Kind.VECTOR or not free_variables(name) <= scope.keys() - {tree.name}:
                continue
            yield (point := self.trace(name, scope))
            if (
                body.op in ("le", "ge")
                and point not in (self.template.origin, self._outer)
                and self._vanishes(gap(point))
            ):
                for axis in range(len(point)):
                    ends = [gap(_moved(graph, point, axis, by)) for by in (_NEAR, -_NEAR)]
                    self.require(graph.sub(*ends), "eq", ZERO)

    def _vanishes(self, value: Value) -> bool:
        return not is_random(value) and self.sample(value) == 0

    def _property(self, tree: Expr, scope: Scope) -> Value:
        ref = next(arg for arg in tree.args if arg.kind is Kind.FUNCTION)
        args = [self.trace(arg, scope) for arg in tree.args if arg is not ref]
        CLASSES[tree.op].constrain(self.candidate(ref, scope), args)
        return ONE

    def _meaning(self, tree: Expr, scope: Scope) -> Any:
        if tree.kind is not Kind.TRUTH:
            return self.trace(tree.args[-1], scope)
        if not NOUNS[tree.name].steer(self, tree.args[:-1], scope):
            self.found += list(constraints_of(self, tree.args[-1], scope))
        return ONE

    def candidate(self, ref: Expr, scope: Scope) -> Candidate:
        return Candidate(self, ref, self._constant_indices(ref, scope))

    def plain(self, region: Any) -> Region:
        if not isinstance(region, Region):
            raise Unsupported("the search cannot shape a set that is random")
        return region

    def gains(self, ref: Expr, scope: Scope) -> list[tuple[Value, Value]]:
        """Of an operator of the template. Any other has none."""
        indices = list(map(self.template.place, self._constant_indices(ref, scope)))
        entries = self.template.entries.get(ref.name, {})
        return [
            gain
            for block, own in entries.items()
            if all(map(range.__contains__, block, indices, strict=False))
            for gain in own.gains
        ]

    def through_zero(self, ref: Expr, scope: Scope) -> bool:
        """Whether it is an operator of the template, which is then kept to a matrix."""
        gains = self.gains(ref, scope)
        for entry in (
            self.lookup(ref.name, self._constant_indices(ref, scope), ((ZERO,) * self.dimension,))
            if gains
            else ()
        ):
            self.require(entry, "eq", ZERO)
        pieces = gains[self.dimension // 2 :]
        for gain in pieces[1:]:
            self.require(gain[0], "eq", pieces[0][0])
        return bool(gains)

    def contraction(self, name: str, rows: list[list[Value]]) -> Value:
        """At least the norm of a mixing matrix less the mean."""
        if name in self.template.networks:
            return self.template.networks[name].contraction()
        if any(type(entry) is not mpq for row in rows for entry in row):
            raise Unsupported("the search cannot shape this matrix")
        return networks.contraction(rows)


class Candidate:
    """A function of the template, as a property sees it. If `is_free` it has variables; if not it is `fixed`."""

    def __init__(self, tracer: Recorder, ref: Expr, indices: tuple[int, ...]) -> None:
        self.tracer, self.ref, self.indices = tracer, ref, indices
        self.graph, self.template, self.require = tracer.graph, tracer.template, tracer.require
        self.origin = self.template.origin
        self.is_free = not self.template.functions.isdisjoint(tracer.statement.reach(ref))

    @property
    def fixed(self) -> Function:
        return self.tracer.function_at(self.ref.name, self.indices, self.ref.place)

    def value(self, point: Vector) -> Value:
        return self.tracer.lookup(self.ref.name, self.indices, (point,))

    def gradient(self, point: Vector, side: int = 1) -> Vector:
        """At a corner, the slopes on this side."""
        if not self.template.structure.corner:
            with suppress(Undecided, Undefined):
                return self.tracer.gradient(self.ref.name, self.indices, point, self.ref.place)
        function = self.fixed
        formula = subgradient(
            self.graph, function.inputs, function.value, [(j, side) for j in range(len(point))]
        )
        return tuple(substitute(self.graph, formula, dict(zip(function.inputs, point, strict=True))))

    def slopes(self, point: Vector, axis: int) -> Iterator[tuple[Value, Value]]:
        """Steps along an axis to every bend and far out, each with the slope there. The others lie between."""
        for offset in (*self.template.bends(axis), _FAR, -_FAR):
            yield offset, self.gradient(_moved(self.graph, point, axis, offset))[axis]

    def curvatures(self, envelope: str) -> Iterator[Value]:
        """Second differences along each axis. They are exact for the quadratics that bound a free function."""
        tracer, origin = self.tracer.envelopes[envelope], (ZERO,) * self.tracer.dimension
        self.graph.effort.spend(10 * len(origin) ** 2, "the search")
        step = ONE if self.is_free else mpq(1, 1024)
        for axis in range(len(origin)):
            for centre in (ZERO,) if self.is_free else (ZERO, *_PROBES):
                points = [_moved(self.graph, origin, axis, centre + by) for by in (-step, ZERO, step)]
                values = [tracer.lookup(self.ref.name, self.indices, (point,)) for point in points]
                yield self.graph.linear(zip([weight / step**2 for weight in (1, -2, 1)], values, strict=True))

    def tails(self) -> Iterator[Value]:
        """The mean curvature, far out along each axis, of each free function that it reads."""
        for name in sorted(self.template.functions & self.tracer.statement.reach(self.ref)):
            for shape in self.template.entries[name].values():
                yield from (self.graph.linear([(ONE / len(tail), c) for c in tail]) for tail in shape.tails)

    def least_in(self, point: Vector, region: Region) -> None:
        for limit in region.noun.limits(region, point):
            self.require(*limit)
        sets = [name for name in self.template.entries if self.template.sized.symbols[name].sort == "set"]
        if not self.template.structure.is_edge or not self.is_free:
            self.least_at(point)
        elif sets:
            self.least_at(point, is_edge=True)
        else:
            step = tuple(map(self.graph.sub, point, self.gradient(point), strict=True))
            for entry, nearest in zip(point, region.nearest(step), strict=True):
                self.require(entry, "eq", nearest)

    def least_at(self, point: Vector, is_edge: bool = False) -> None:
        """If `is_edge`, only among the points whose first entry is no less."""
        if not self.is_free:
            for entry, exact in zip(point, self.fixed.some_minimiser(), strict=True):
                self.require(entry, "eq", exact)
            return
        has_corner = self.template.structure.corner == CORNERS[0]
        for axis, (left, right) in enumerate(
            zip(self.gradient(point, -1), self.gradient(point), strict=True)
        ):
            is_open = is_edge and not axis
            self.require(ZERO, "le" if is_open or (has_corner and left is not right) else "eq", right)
            if has_corner and left is not right and not is_open:
                self.require(left, "le", ZERO)
        if self.template.structure.convex or is_edge:
            for low in self.curvatures("flattest"):
                self.require(ZERO, "le", low)
            return
        # The slope points away from the minimiser.
        for axis in range(len(point)):
            for offset, slope in self.slopes(point, axis):
                self.require(ONE, "le", self.graph.compare("ge", self.graph.mul(slope, offset), ZERO))


def probes(template: Template, is_outer: bool, outer: Vector | None) -> list[Vector]:
    """Where a condition on all vectors is tried: along axes and diagonals, and where a function bends.

    Of two points, the first takes few places, and the second lies around it.
    """
    graph, origin = template.graph, template.origin
    size, bends = len(origin), [template.bends(j) for j in range(len(origin))]
    lines = _lines(size)
    steps = [list(step) for step in zip(*bends, strict=False)][:_BENDS]
    if is_outer:
        lines, distances = lines[-1:], _PROBES[8:10]
    elif outer:
        distances = _PAIR_PROBES
    else:
        distances = _FEW_PROBES if size > 1 else _PROBES
        corners = product(bends[0][: _BENDS // 2], zip(*bends[1:], strict=False)) if size > 1 else ()
        steps += [[first, *rest] for first, rest in islice(corners, 3 * _BENDS)]
    around = [
        tuple(map(graph.add, outer or origin, [by * x for x in line], strict=True))
        for line in lines
        for by in distances
    ]
    return [origin, *around, *(tuple(map(graph.add, origin, step, strict=True)) for step in steps)]


def _lines(size: int) -> list[Vector]:
    """Some axes, and then diagonals."""
    axes = [
        tuple(ONE * (i == j) for i in range(size)) for j in dict.fromkeys((0, 1, size - 1)) if 0 <= j < size
    ]
    if size > FEW_AXES:
        return [*axes, (ONE,) * size, tuple((-ONE) ** j for j in range(size))]
    return axes + [(ONE, *signs) for signs in product((ONE, -ONE), repeat=size - 1)] if size > 1 else axes


def _moved(graph: Graph, point: Vector, axis: int, by: Value) -> Vector:
    return (*point[:axis], graph.add(point[axis], by), *point[axis + 1 :])
