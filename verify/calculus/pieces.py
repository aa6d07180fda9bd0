"""A formula in one variable, cut at its seams into pieces that have no branches."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from verify.algebra.sparse import combine, difference
from verify.calculus import polynomial as poly
from verify.calculus.evaluation import ENTIRE, piece_at, variable
from verify.calculus.formula import AnalyticPiece
from verify.calculus.polynomial import Polynomial
from verify.calculus.roots import quadratic_roots
from verify.calculus.scalars import (
    Scalar,
    Span,
    applied,
    as_scalar,
    as_value,
    distinct,
    is_constant,
    power,
    sign,
)
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, ZERO, Fault, Node, Sign, Value, dependencies, has_flag, is_closed
from verify.vocabulary import UNARY


class Pieces(NamedTuple):
    """`cells` alternate: the span below the first knot, that knot, the next span, and so on.

    Each is a `Fault` or a polynomial. On a span its variables are analytic; at a knot it is a constant.
    """

    knots: list[Scalar]
    cells: list[Any]

    @property
    def spans(self) -> list[Span]:
        return Span().cut(self.knots)


class Cutter:
    """Cuts formulas in `variable`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._t = variable(graph)
        self._known: dict[Value, Pieces] = {self._t: Pieces([], [{(self._t,): ONE}])}

    def __call__(self, value: Value) -> Pieces:
        for node in dependencies([value], lambda node: node not in self._known and not is_constant(node)):
            self._known[node] = self._cut(node)
        return self._leaf(value)

    def total(self, terms: Sequence[tuple[Scalar, Pieces]]) -> Pieces:
        """A linear combination with no faults, in one sweep."""
        if len(terms) == 1:
            ((weight, pieces),) = terms
            return self._joined(Pieces(pieces.knots, [combine([(weight, c)]) for c in pieces.cells]))
        steps = []
        for weight, (knots, cells) in terms:
            steps += [(knot, weight, cells[2 * n : 2 * n + 3]) for n, knot in enumerate(knots)]
        steps.sort(key=lambda step: step[0])
        knots, cells = [], [combine((weight, pieces.cells[0]) for weight, pieces in terms)]
        for knot, weight, (before, at, after) in steps:
            self.graph.effort.spend(20 + 4 * len(cells[-1]))
            if not knots or knots[-1] != knot:
                knots.append(knot)
                cells += [self._at(cells[-1], knot), cells[-1]]
            cells[-2] = combine(((ONE, cells[-2]), (weight, at), (-weight, self._at(before, knot))))
            cells[-1] = combine(((ONE, cells[-1]), (weight, after), (-weight, before)))
        return self._joined(Pieces(knots, cells))

    def _joined(self, pieces: Pieces) -> Pieces:
        """Without the knots at which nothing changes."""
        knots, cells = [], pieces.cells[:1]
        for knot, at, after in zip(pieces.knots, pieces.cells[1::2], pieces.cells[2::2], strict=True):
            if after != cells[-1] or poly.variables(after) - {self._t} or self._at(after, knot) != at:
                knots.append(knot)
                cells += [at, after]
        return Pieces(knots, cells)

    def _leaf(self, value: Value) -> Pieces:
        if value in self._known:
            return self._known[value]
        return Pieces([], [poly.constant(as_scalar(self.graph, value))])

    def _at(self, cell: Polynomial | Fault, x: Scalar) -> Any:
        return cell if isinstance(cell, Fault) else poly.constant(piece_at(self.graph, cell, x))

    def _refined(self, pieces: Pieces, knots: list[Scalar]) -> list[Any]:
        """The cells for more knots."""
        if len(knots) == len(pieces.knots):
            return pieces.cells
        cells, passed = [pieces.cells[0]], 0
        for knot in knots:
            if passed < len(pieces.knots) and pieces.knots[passed] == knot:
                passed += 1
                cells += pieces.cells[2 * passed - 1 : 2 * passed + 1]
            else:
                cells += [self._at(cells[-1], knot), cells[-1]]
        return cells

    def _cut(self, node: Node) -> Pieces:
        if node.op in ("fault", "inf"):
            fault = node.data if node.op == "fault" else Fault("`inf` where a number is needed", node.place)
            return Pieces([], [fault])
        args = [self._leaf(arg) for arg in node.args]
        knots = distinct([knot for arg in args for knot in arg.knots])
        rows = list(zip(*[self._refined(arg, knots) for arg in args], strict=True))
        self.graph.effort.spend(10 * len(rows) * len(args))
        switches = [self._switch(node, row) for row in rows]
        roots = [
            root
            for switch, span in zip(switches[::2], Pieces(knots, []).spans, strict=True)
            if switch and poly.degree(switch)
            for root in AnalyticPiece(self.graph, switch).zeros(span)
        ]
        if roots:
            knots = distinct(knots + roots)
            rows = list(zip(*[self._refined(arg, knots) for arg in args], strict=True))
        spans = Pieces(knots, []).spans
        cells = [
            self._cell(node, row, knots[n // 2] if n % 2 else spans[n // 2].inner)
            for n, row in enumerate(rows)
        ]
        return Pieces(knots, cells)

    def _switch(self, node: Node, args: Sequence[Any]) -> Polynomial | None:
        """The function whose sign chooses the node's formula, or decides whether it is defined."""
        if any(isinstance(arg, Fault) for arg in args):
            return None
        if node.op in ("min", "max"):
            return difference(*args)
        function = UNARY.get(node.op)
        if node.op in ("lt", "le", "eq") or (function and function.pieces):
            return args[0]
        if node.op in ("pow", "power") or (function and function.domain == "positive"):
            whole = node.op == "pow" and node.data >= 0 and node.data.denominator == 1
            return None if whole or getattr(node.args[0], "sign", None) is Sign.POSITIVE else args[0]
        return None

    def _cell(self, node: Node, args: Sequence[Any], sample: Scalar) -> Polynomial | Fault:
        graph, op = self.graph, node.op
        if op == "pick" and not isinstance(args[0], Fault):
            if poly.degree(args[0]):
                raise Undecided("an index depends on the point")
            return args[1 + int(args[0].get((), ZERO))]
        for arg in args:
            if isinstance(arg, Fault):
                return arg
        if poly.is_arithmetic(node) and (result := poly.arithmetic(graph, node, args)) is not None:
            return result
        switch = self._switch(node, args)
        side = 1 if switch is None else sign(piece_at(graph, switch, sample))
        if op in ("min", "max"):
            return args[(side > 0) == (op == "min")]
        if op in ("lt", "le", "eq"):
            return poly.constant(graph.compare(op, ONE * side, ZERO))
        if op in UNARY and UNARY[op].pieces and UNARY[op].domain == "reals":
            slope, offset = UNARY[op].pieces[side + 1]
            return combine([(ONE * slope, args[0]), (ONE, poly.constant(ONE * offset))])
        return self._analytic(node, args, side, sample)

    def _analytic(self, node: Node, args: Sequence[Any], side: int, sample: Scalar) -> Polynomial | Fault:
        graph, collapse = self.graph, partial(poly.collapse, self.graph)
        varies = any(map(poly.degree, args))
        is_regular = node.op in UNARY and (UNARY[node.op].is_analytic or not varies)
        if not is_regular and node.op not in ("pow", "power", "mul"):
            raise Undecided(f"`{node.op}` of the point is not analysed")
        if side <= 0 and varies:
            if node.op == "power" and poly.degree(args[1]):
                raise Undecided("a varying power of a base that is not positive is not analysed")
            probe = self._expanded(graph.rebuild(node, [ONE * side, *map(collapse, args[1:])]))
            if isinstance(probe, Fault):
                return probe
        found = poly.parabola(args[0], self._t) if node.op == "pow" else None
        if found and found[2] > 0 and len(roots := quadratic_roots(graph, *found)) == 1:
            # A power of a square is one of |t - root|.
            distance = graph.sub(self._t, as_value(graph, roots[0]))
            result = graph.pow(distance if sample > roots[0] else graph.neg(distance), 2 * node.data)
            result = graph.mul(as_value(graph, power(graph, found[2], node.data)), result)
        elif node.op in ENTIRE and not varies:
            return poly.constant(applied(graph, node.op, args[0].get((), ZERO)))
        elif node.op == "log" and (split := self._log_of_product(args[0])) is not None:
            result = split
        else:
            result = graph.rebuild(node, [collapse(arg) for arg in args])
        return self._expanded(result)

    def _log_of_product(self, product: Polynomial) -> Value | None:
        """As a sum of logs, which brings -log(1/(1 + exp(u))) and its like to one spelling."""
        if len(product) != 1:
            return None
        ((factors, scale),) = product.items()
        powers = [(node.data, node.args[0]) if node.op == "pow" else (ONE, node) for node in factors]
        if not factors or any(base.sign is not Sign.POSITIVE for _, base in powers):
            return None
        powers.append((ONE, as_value(self.graph, scale)))
        return self.graph.linear([(exponent, self.graph.apply("log", base)) for exponent, base in powers])

    def _expanded(self, value: Value) -> Polynomial | Fault:
        if type(value) is Node and value.op == "fault":
            return value.data
        if is_closed(value) and has_flag(value, PARTIAL):
            raise Undecided("a constant in the function may be undefined")
        return poly.Expander(self.graph)(value)
