"""The first subgradient of a convex function in an order: its gradient just beside the point, along that order."""

from collections.abc import Sequence

from gmpy2 import mpq

from verify.calculus.derivative import Partials, chained, dependents, links_of, picked
from verify.calculus.order import leads
from verify.calculus.parts import Parts, degree
from verify.errors import Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, ZERO, Node, Value
from verify.graph.rewrite import substitute
from verify.vocabulary import UNARY
from verify.vocabulary.sets import Order, Vector

_HALF = mpq(1, 2)


def subgradient(graph: Graph, inputs: Sequence[Node], value: Value, order: Order) -> Vector:
    """In terms of the inputs. The function must be convex, and so continuous."""
    forward = _Forward(graph, inputs, order)
    for node in dependents(value, inputs):
        forward.step(node)
    if (partials := forward.known.get(value, {})) is None:
        raise Unsupported("the form of the function does not show its subgradients")
    return tuple([partials.get(x, ZERO) for x in inputs])


class _Forward:
    """Each branch is the one that holds on the way in, along the order."""

    def __init__(self, graph: Graph, inputs: Sequence[Node], order: Order) -> None:
        self.graph, self.inputs, self.order = graph, inputs, order
        self.known: dict[Value, Partials | None] = {}
        # What each test comes to on the way in.
        self.tests: dict[Value, Value] = {}

    def step(self, node: Node) -> None:
        graph, known = self.graph, self.known
        if node.op == "input":
            known[node] = {node: ONE}
        elif (links := None if node.op == "pick" else links_of(graph, node, known.keys(), False)) is not None:
            known[node] = chained(graph, links, known)
        elif node.op == "pick" and node.args[0] not in known:
            known[node] = picked(graph, node, known)
        else:
            known[node] = self._kinked(node)

    def _kinked(self, node: Node) -> Partials | None:
        graph, x = self.graph, node.args[0]
        if node.op == "pow" and node.data == _HALF:
            return self._length(node)
        if node.op == "pick":
            if x not in self.tests or node.flags & PARTIAL:
                return None
            if all(option in self.tests or option in (ZERO, ONE) for option in node.args[1:]):
                self.tests[node] = graph.pick(
                    self.tests[x], [self.tests.get(arg, arg) for arg in node.args[1:]]
                )
            return self._picked(self.tests[x], node.args[1:])
        if any(self.known.get(arg, {}) is None for arg in node.args):
            return None
        if node.op in ("min", "max"):
            return self._picked(self._rises(*node.args), node.args[:: -1 if node.op == "max" else 1])
        if node.op in ("lt", "le") or (node.op in UNARY and UNARY[node.op].pieces):
            is_continuous = node.op in UNARY and not any(offset for _, offset in UNARY[node.op].pieces)
            if not is_continuous and not self._crosses(x):
                return None
            if node.op not in UNARY:
                self.tests[node] = graph.negation(self._rises(x, ZERO))
                return {}
            (below, _), _, (above, _) = UNARY[node.op].pieces
            return chained(
                graph, [(graph.select(self._rises(x, ZERO), mpq(above), mpq(below)), x)], self.known
            )
        return None

    def _rises(self, u: Value, v: Value) -> Value:
        """Whether u ≥ v on the way in. Where that is open, their gradients agree."""
        graph, ours, theirs = self.graph, self.known.get(u) or {}, self.known.get(v) or {}
        gaps = (
            graph.mul(mpq(side), graph.sub(ours.get(self.inputs[j], ZERO), theirs.get(self.inputs[j], ZERO)))
            for j, side in self.order
        )
        return leads(graph, (value for own in ([graph.sub(u, v)], gaps) for value in own))

    def _crosses(self, u: Value) -> bool:
        """Whether its sign on the way in is never open: it is affine, and not constant."""
        terms = Parts(self.graph, self.inputs).of(u)
        return degree(terms) == 1 and any(
            key and type(weight) is mpq and weight for key, weight in terms.items()
        )

    def _picked(self, index: Value, options: Sequence[Value]) -> Partials | None:
        found = [partials for option in options if (partials := self.known.get(option, {})) is not None]
        read = dict.fromkeys(x for partials in found for x in partials)
        picks = {x: self.graph.pick(index, [partials.get(x, ZERO) for partials in found]) for x in read}
        return picks if len(found) == len(options) else None

    def _length(self, node: Node) -> Partials | None:
        """The root of a quadratic that is never negative is homogeneous around each of its zeros."""
        graph, square = self.graph, node.args[0]
        if degree(Parts(graph, self.inputs).of(square)) > 2:
            return None
        inner = self.known[square] or {}
        plain = [graph.div(inner.get(x, ZERO), graph.add(node, node)) for x in self.inputs]
        slopes: Sequence[Value] = [ZERO] * len(plain)
        for j, side in reversed([(0, 0), *self.order]):
            size, *own = substitute(
                graph, [square, *plain], {self.inputs[j]: graph.add(self.inputs[j], mpq(side))}
            )
            slopes = [
                graph.select(graph.compare("eq", size, ZERO), a, b) for a, b in zip(slopes, own, strict=True)
            ]
        return dict(zip(self.inputs, slopes, strict=True))
