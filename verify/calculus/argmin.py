"""Minimisers and resolvents in closed form, for fixed functions whose data may be random."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from gmpy2 import mpq

from verify.calculus.derivative import dependents
from verify.calculus.interpolant import is_interpolant
from verify.calculus.nearest import nearest
from verify.calculus.order import ordered
from verify.calculus.parts import Parts, Terms, others
from verify.calculus.regions import NO_END, NO_MINIMISER, Region
from verify.calculus.scalars import HALF
from verify.errors import Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Fault, Node, Value
from verify.graph.rewrite import substitute
from verify.vocabulary.sets import Order, Vector

_TWO = mpq(2)
_NOT_CONVEX = Fault("a minimiser of an objective that is not shown to be convex", certain=False)
_NOT_UNIQUE = Fault("a resolvent that is not shown to be unique", certain=False)
Interval = tuple["Value | None", "Value | None"]


class _Line(NamedTuple):
    rise: Value
    level: Value


def minimisers(
    graph: Graph, inputs: Sequence[Node], value: Value, region: Region | None, has_choice: bool
) -> Callable[[Order], Vector]:
    """The first minimiser in each order. With `has_choice`, where there is no first one, some other."""
    objective = _Objective(graph, inputs, value)
    if region and not objective.rest and (curvature := objective.isotropic) is not None:
        if curvature != ZERO:
            point = _guarded(
                graph, [graph.compare("gt", curvature, ZERO)], region.nearest(objective.centre(curvature))
            )
            return lambda order: point
        if region.noun.is_bounded or not region.noun.sides(region):
            return partial(region.noun.lowest, region, objective.slope)
    sides = region.noun.sides(region) if region else [(None, None)] * len(inputs)
    if sides is not None and (axes := objective.axes()) is not None:
        curves = [_Curve(graph, x, *own) for x, own in zip(inputs, axes, strict=True)]
        return lambda order: tuple(
            [curves[j].minimiser(sides[j], side, has_choice) for j, side in sorted(order)]
        )
    if region:
        raise Unsupported("no formula is known for a minimiser of this objective over this set")
    point = objective.unconstrained()
    return lambda order: point


def zero_of(graph: Graph, inputs: Sequence[Node], values: Vector) -> Vector:
    """The one zero of a map that is affine, or that is piecewise affine and rising along each axis by itself."""
    parts = Parts(graph, inputs)
    rows = list(map(parts.of, values))
    if all(len(key) < 2 for row in rows for key in row) and not any(map(others, rows)):
        matrix = [[row.get((x,), ZERO) for x in inputs] for row in rows]
        solution, pivots = _solved(graph, matrix, [graph.neg(row.get((), ZERO)) for row in rows])
        return _guarded(graph, [graph.compare("ne", pivot, ZERO) for pivot in pivots], solution, _NOT_UNIQUE)
    if any({*dependents(value, inputs)} & {*inputs} != {x} for x, value in zip(inputs, values, strict=True)):
        raise Unsupported("no formula is known for the resolvent of this operator")
    return tuple([_Curve(graph, x, *_split(graph, row)).zero() for x, row in zip(inputs, rows, strict=True)])


def _guarded(graph: Graph, conditions: Sequence[Value], point: Vector, fault: Fault = _NOT_CONVEX) -> Vector:
    holds = ONE if graph.is_sketch else graph.every(conditions)
    return tuple([graph.select(holds, entry, graph.fault(fault)) for entry in point])


def _split(graph: Graph, terms: Terms) -> tuple[Terms, Value]:
    """The polynomial, and the sum of the other terms."""
    rest = others(terms)
    polynomial = {key: weight for key, weight in terms.items() if not key or key[0] not in rest}
    return polynomial, graph.sum([graph.mul(weight, node) for node, weight in rest.items()])


def _solved(graph: Graph, matrix: list[list[Value]], right: list[Value]) -> tuple[Vector, list[Value]]:
    """By elimination in the given order, with the pivots. The solution is undefined where one is 0."""
    graph.effort.spend(len(right) ** 3)
    rows, pivots = [[*row, value] for row, value in zip(matrix, right, strict=True)], []
    for n in range(len(rows)):
        pivots.append(rows[n][n])
        rows[n] = own = [graph.div(entry, pivots[-1]) for entry in rows[n]]
        for k, row in enumerate(rows):
            if k != n and row[n] != ZERO:
                rows[k] = [
                    graph.sub(a, graph.mul(row[n], b)) if j > n else ZERO
                    for j, (a, b) in enumerate(zip(row, own, strict=True))
                ]
    return tuple([row[-1] for row in rows]), pivots


class _Objective:
    def __init__(self, graph: Graph, inputs: Sequence[Node], value: Value) -> None:
        self.graph, self.inputs, self.parts = graph, inputs, Parts(graph, inputs)
        self.terms = self.parts.of(value)
        self.rest = others(self.terms)
        self.slope = tuple([self.terms.get((x,), ZERO) for x in inputs])
        self.is_diagonal = all(weight == ZERO for key, weight in self.terms.items() if len({*key}) > 1)
        squares = {self.terms.get((x, x), ZERO) for x in inputs}
        # The curvature of the quadratic part, if it is the same in every direction.
        self.isotropic = graph.mul(_TWO, squares.pop()) if self.is_diagonal and len(squares) == 1 else None

    def centre(self, curvature: Value) -> Vector:
        return tuple([self.graph.div(self.graph.neg(b), curvature) for b in self.slope])

    def axes(self) -> list[tuple[Terms, Value]] | None:
        """If it is a sum over the axes: for each, a quadratic and the rest."""
        reads = {node: [x for x in dependents(node, self.inputs) if x.op == "input"] for node in self.rest}
        if not self.is_diagonal or any(len(own) > 1 or is_interpolant(node) for node, own in reads.items()):
            return None
        return [
            _split(
                self.graph,
                {key: w for key, w in self.terms.items() if key and reads.get(key[0], key)[0] is x},
            )
            for x in self.inputs
        ]

    def unconstrained(self) -> Vector:
        graph, curvature = self.graph, self.isotropic
        if not self.rest:
            entries = [
                [self.terms.get(tuple(sorted((x, y), key=lambda z: z.serial)), ZERO) for y in self.inputs]
                for x in self.inputs
            ]
            hessian = [
                [graph.add(a, a) if i == j else a for j, a in enumerate(row)] for i, row in enumerate(entries)
            ]
            solution, pivots = _solved(graph, hessian, list(map(graph.neg, self.slope)))
            return _guarded(graph, [graph.compare("gt", pivot, ZERO) for pivot in pivots], solution)
        (node, weight), *more = self.rest.items()
        if more or curvature is None:
            raise Unsupported("no formula is known for a minimiser of this objective")
        if node.op == "pow" and node.data == HALF:
            return self._shrunk(curvature, weight, _Objective(graph, self.inputs, node.args[0]))
        if isinstance(weight, Node) or isinstance(curvature, Node) or weight <= 0:
            raise Unsupported("no formula is known for a minimiser of this objective")
        if is_interpolant(node) and node.args == tuple(self.inputs):
            return self._beside_an_interpolant(curvature, weight, node)
        if curvature <= 0 or not (pieces := self.parts.affine_pieces(node)):
            raise Unsupported("no formula is known for a minimiser of this objective")
        # By Moreau's identity.
        step, centre = weight / curvature, self.centre(curvature)
        points = [[graph.mul(step, piece.get((x,), ZERO)) for x in self.inputs] for piece in pieces]
        levels = [graph.mul(-step, piece.get((), ZERO)) for piece in pieces]
        return tuple(map(graph.sub, centre, nearest(graph, points, levels, centre), strict=True))

    def _beside_an_interpolant(self, curvature: mpq, weight: mpq, node: Node) -> Vector:
        """With the interpolant as the least of paraboloids, their centre is found first."""
        graph, own = self.graph, node.data[0]
        outer, inner = curvature + weight * own.lower, weight * (own.upper - own.lower)
        if outer <= 0:
            raise Unsupported("the objective is not shown to be strongly convex")
        centre, scale = self.centre(outer), weight * (outer + inner) / (outer * inner)
        near = nearest(graph, [z for z, _ in own.pieces], [scale * c for _, c in own.pieces], centre)
        shares = outer / (outer + inner), inner / (outer + inner)
        return tuple(
            [graph.linear(zip(shares, pair, strict=True)) for pair in zip(centre, near, strict=True)]
        )

    def _shrunk(self, curvature: Value, weight: Value, square: _Objective) -> Vector:
        """For a multiple of the distance to a point."""
        graph = self.graph
        if square.rest or square.isotropic is None:
            raise Unsupported("no formula is known for a minimiser of this objective")
        apex, scale = square.centre(square.isotropic), graph.mul(HALF, square.isotropic)
        gap = tuple(map(graph.sub, self.centre(curvature), apex, strict=True))
        length = graph.pow(graph.dot(gap, gap), HALF)
        reach = graph.div(graph.mul(weight, graph.pow(scale, HALF)), curvature)
        share = graph.select(
            graph.compare("le", length, reach), ZERO, graph.sub(ONE, graph.div(reach, length))
        )
        conditions = [
            *[graph.compare("gt", own, ZERO) for own in (curvature, scale)],
            graph.compare("ge", weight, ZERO),
            graph.compare("eq", square.terms.get((), ZERO), graph.mul(scale, graph.dot(apex, apex))),
        ]
        return _guarded(
            graph,
            conditions,
            tuple([graph.add(c, graph.mul(share, v)) for c, v in zip(apex, gap, strict=True)]),
        )


class _Curve:
    """A polynomial in x plus a formula in x that is made of polynomial pieces."""

    def __init__(self, graph: Graph, x: Node, polynomial: Terms, rest: Value) -> None:
        self.graph, self.x, self.polynomial, self.rest = graph, x, polynomial, rest
        self.parts = Parts(graph, [x])
        seams = self.parts.seams(rest)
        fixed = [seam for seam in seams if not isinstance(seam, Node)]
        self.seams = sorted(fixed) if len(fixed) == len(seams) else ordered(graph, seams)
        edges = (
            [graph.sub(self.seams[0], _TWO), *self.seams, graph.add(self.seams[-1], _TWO)]
            if seams
            else [ZERO] * 2
        )
        self.pieces = [self.parts.of(rest, graph.mul(HALF, graph.add(*ends))) for ends in pairwise(edges)]

    def _at(self, terms: Terms, point: Value) -> Value:
        return self.graph.sum(
            [self.graph.mul(w, self.graph.pow(point, mpq(len(key)))) for key, w in terms.items()]
        )

    def _is_continuous(self) -> list[Value]:
        graph, found = self.graph, []
        if any(
            node.op not in ("input", "linear", "mul", "pow", "min", "max", "abs")
            for node in dependents(self.rest, [self.x])
        ):
            for seam, sides in zip(self.seams, pairwise(self.pieces), strict=True):
                (value,) = substitute(graph, [self.rest], {self.x: seam})
                found += [graph.compare("eq", value, self._at(side, seam)) for side in sides]
        return found

    def _slope(self, terms: Terms) -> Terms:
        x = self.x
        return {(): terms.get((x,), ZERO), (x,): self.graph.mul(_TWO, terms.get((x, x), ZERO))}

    def _line(self, terms: Terms) -> _Line:
        return _Line(terms.get((self.x,), ZERO), terms.get((), ZERO))

    def _whole(self, piece: Terms) -> Terms:
        return self.parts.combined([(ONE, self.polynomial), (ONE, piece)])

    def zero(self) -> Value:
        graph, pieces = self.graph, list(map(self._whole, self.pieces))
        if any(len(key) > 1 for piece in pieces for key in piece):
            raise Unsupported("no formula is known for the resolvent of this operator")
        lines = list(map(self._line, pieces))
        conditions = [*[graph.compare("gt", line.rise, ZERO) for line in lines], *self._is_continuous()]
        return _guarded(graph, conditions, (self._crossing(lines, (None, None), 1, False),), _NOT_UNIQUE)[0]

    def minimiser(self, interval: Interval, side: int, has_choice: bool) -> Value:
        graph, lines = self.graph, [self._line(self._slope(self._whole(piece))) for piece in self.pieces]
        conditions = [*[graph.compare("ge", line.rise, ZERO) for line in lines], *self._is_continuous()]
        for seam, sides in zip(self.seams, pairwise(self.pieces), strict=True):
            conditions.append(graph.compare("le", *[self._at(self._slope(own), seam) for own in sides]))
        (point,) = _guarded(graph, conditions, (self._crossing(lines, interval, side, has_choice),))
        for line, end in zip((lines[0], lines[-1]), interval, strict=True) if not graph.is_sketch else ():
            falls = graph.compare("lt", line.rise, ZERO) if end is None else ZERO
            point = graph.select(falls, graph.fault(NO_MINIMISER), point)
        return point

    def _crossing(self, lines: Sequence[_Line], interval: Interval, side: int, has_choice: bool) -> Value:
        """Where these lines, which together never fall, cross 0. Each adds how far into its own stretch that is."""
        graph = self.graph
        seams = [self._clipped(seam, interval) for seam in self.seams]
        stretches = pairwise([interval[0], *seams, interval[1]])
        parts = [
            self._within(line, own, side, has_choice) for line, own in zip(lines, stretches, strict=True)
        ]
        return graph.sum([*parts, *map(graph.neg, seams)])

    def _clipped(self, value: Value, interval: Interval) -> Value:
        for op, end in zip(("max", "min"), interval, strict=True):
            value = value if end is None else self.graph.extreme(op, value, end)
        return value

    def _within(self, line: _Line, stretch: Interval, side: int, has_choice: bool) -> Value:
        graph = self.graph
        root = self._clipped(graph.div(graph.neg(line.level), line.rise), stretch)
        is_level = graph.compare("eq", line.rise, ZERO)
        if is_level == ZERO or (graph.is_sketch and type(line.rise) is Node and line.rise.sign):
            return root
        low, high = [graph.fault(NO_MINIMISER) if end is None else end for end in stretch]
        if (tied := stretch[side > 0]) is None:
            tied = self._clipped(ZERO, stretch) if has_choice else graph.fault(NO_END)
        leaning = graph.select(graph.compare("gt", line.level, ZERO), low, high)
        return graph.select(
            is_level, graph.select(graph.compare("eq", line.level, ZERO), tied, leaning), root
        )
