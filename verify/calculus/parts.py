"""A formula in a point as a quadratic plus other terms. The coefficients may be random, or read other inputs."""

from collections.abc import Iterable, Sequence
from itertools import product

from gmpy2 import mpq

from verify.calculus.derivative import dependents
from verify.errors import Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, ZERO, Node, Value
from verify.graph.rewrite import substitute
from verify.vocabulary import UNARY

# The coefficient of each product of up to two inputs, and of each other node.
type Terms = dict[tuple[Node, ...], Value]
_HIGH = 3
_BRANCHES = 200
_TESTS = ("lt", "le", "eq")


def degree(terms: Terms) -> int:
    return max([len(key) if not key or key[0].op == "input" else _HIGH for key in terms], default=0)


def others(terms: Terms) -> dict[Node, Value]:
    """Those that are not polynomial."""
    return {key[0]: weight for key, weight in terms.items() if key and key[0].op != "input"}


class Parts:
    def __init__(self, graph: Graph, inputs: Sequence[Node]) -> None:
        self.graph, self.inputs = graph, inputs

    def of(self, value: Value, at: Value | None = None) -> Terms:
        """With `at`, for a formula in one input: the piece that holds there, if that is no seam."""
        known: dict[Value, Terms] = {}
        for node in dependents(value, self.inputs):
            args = [known.get(arg, {(): arg}) for arg in node.args]
            terms = self._arithmetic(node, args)
            known[node] = (
                terms if terms is not None else {(node,): ONE} if at is None else self._piece(node, args, at)
            )
        return known.get(value, {(): value})

    def combined(self, parts: Iterable[tuple[Value, Terms]]) -> Terms:
        products: dict[tuple[Node, ...], list[Value]] = {}
        for factor, terms in parts:
            for key, weight in terms.items():
                products.setdefault(key, []).append(self.graph.mul(factor, weight))
        return {key: self.graph.sum(own) for key, own in products.items()}

    def _arithmetic(self, node: Node, args: list[Terms]) -> Terms | None:
        if node.op == "input":
            return {(node,): ONE}
        if node.op == "linear":
            return self.combined([(node.data[0], {(): ONE}), *zip(node.data[1], args, strict=True)])
        if node.op == "pick" and not degree(args[0]):
            if any(term.flags & PARTIAL for arg in args for term in others(arg)):
                raise Unsupported("a branch of the objective may be undefined")
            return self._picked(args[0][()], args[1:])
        if node.op != "mul" and (node.op, node.data) != ("pow", 2):
            return None
        left, right = sorted((args[0], args[-1]), key=degree)
        if not degree(left):
            return self.combined([(left[()], right)])
        if degree(left) + degree(right) > 2:
            return None
        pairs = product(left.items(), right.items())
        return self.combined(
            (p, {tuple(sorted(a + b, key=lambda x: x.serial)): q}) for (a, p), (b, q) in pairs
        )

    def _picked(self, index: Value, options: Sequence[Terms]) -> Terms:
        keys = dict.fromkeys(key for option in options for key in option)
        return {key: self.graph.pick(index, [option.get(key, ZERO) for option in options]) for key in keys}

    def _piece(self, node: Node, args: list[Terms], at: Value) -> Terms:
        graph, (point,) = self.graph, self.inputs
        here = substitute(graph, [node, *node.args], {point: at})
        if node.op in _TESTS:
            return {(): here[0]}
        if node.op in ("min", "max"):
            return self._picked(graph.compare("ge" if node.op == "min" else "le", *here[1:]), args)
        if node.op in UNARY and UNARY[node.op].pieces:
            return self._picked(graph.compare("ge", here[1], ZERO), self._arms(node, args[0]))
        raise Unsupported("the objective is not made of quadratic pieces")

    def _arms(self, node: Node, inner: Terms) -> list[Terms]:
        ends = UNARY[node.op].pieces[::2]
        return [
            self.combined([(mpq(slope), inner)] * bool(slope) + [(mpq(offset), {(): ONE})])
            for slope, offset in ends
        ]

    def seams(self, value: Value) -> list[Value]:
        """For a formula in one input: points between which it keeps to one piece. Some may be idle."""
        graph, (point,) = self.graph, self.inputs
        pieces: dict[Value, list[Terms]] = {}
        found: dict[Value, None] = {}
        for node in dependents(value, self.inputs):
            options = [pieces.get(arg, [{(): arg}]) for arg in node.args]
            own, switches = [], []
            for args in map(list, product(*options)) if node.op != "pick" else ():
                graph.effort.spend(20)
                if (terms := self._arithmetic(node, args)) is not None:
                    own.append(terms)
                elif node.op in ("min", "max"):
                    switches.append(self.combined([(ONE, args[0]), (-ONE, args[1])]))
                elif node.op in _TESTS or (node.op in UNARY and UNARY[node.op].pieces):
                    switches.append(args[0])
                    own += [{(): ZERO}, {(): ONE}] if node.op in _TESTS else self._arms(node, args[0])
                else:
                    raise Unsupported("the objective is not made of quadratic pieces")
            if node.op in ("min", "max", "pick"):
                own = [terms for option in options[node.op == "pick" :] for terms in option]
            pieces[node] = list({frozenset(terms.items()): terms for terms in own}.values())
            if len(pieces[node]) > _BRANCHES or any(degree(switch) > 1 for switch in switches):
                raise Unsupported("the seams of the objective were not found")
            if node.op == "pick" and node.flags & PARTIAL:
                raise Unsupported("a branch of the objective may be undefined")
            for switch in (switch for switch in switches if switch.get((point,), ZERO) != ZERO):
                slope, level = switch[point,], graph.neg(switch.get((), ZERO))
                found[graph.select(graph.compare("eq", slope, ZERO), ZERO, graph.div(level, slope))] = None
        return list(found)

    def affine_pieces(self, value: Value) -> list[Terms]:
        """If it is the greatest of affine functions, those."""
        found, waiting = [], [value]
        while waiting:
            if type(top := waiting.pop()) is Node and top.op in ("max", "abs"):
                waiting += top.args if top.op == "max" else [top.args[0], self.graph.neg(top.args[0])]
            else:
                found.append(self.of(top))
        return found if all(degree(terms) <= 1 for terms in found) else []
