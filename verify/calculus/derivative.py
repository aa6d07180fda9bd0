"""Derivatives by the chain rule, for formulas whose form shows that it applies."""

from collections.abc import Collection, Sequence

from gmpy2 import mpq

from verify.errors import Unsupported
from verify.graph.builder import Graph
from verify.graph.node import FREE, ONE, ZERO, Node, Sign, Value, dependencies
from verify.vocabulary import UNARY

Partials = dict[Node, Value]


def inputs_of(value: Value) -> tuple[Node, ...]:
    return tuple(
        [node for node in dependencies([value], lambda node: node.flags & FREE) if node.op == "input"]
    )


def dependents(value: Value, inputs: Collection[Node]) -> list[Node]:
    """The nodes of `value` that read `inputs`, arguments first."""
    found = set(inputs)
    nodes, first = [], min([node.serial for node in inputs], default=0)
    for node in dependencies([value], lambda node: node.flags & FREE and node.serial >= first):
        if node in found or not found.isdisjoint(node.args):
            found.add(node)
            nodes.append(node)
    return nodes


def derivative(graph: Graph, value: Value, inputs: Sequence[Node], *, inside: bool = False) -> list[Value]:
    """The gradient of a formula that is C¹ by its form. Any other is `Unsupported`.

    With `inside`, the caller knows that no argument of a root, reciprocal or log is at the edge of its domain.
    """
    known: dict[Value, Partials | None] = {}
    for node in dependents(value, inputs):
        if node.op == "input":
            known[node] = {node: ONE}
        elif node.op == "pick":
            known[node] = picked(graph, node, known)
        else:
            known[node] = chained(graph, links_of(graph, node, known.keys(), inside), known)
    partials = known.get(value, {})
    if partials is None:
        raise Unsupported("the form of the function does not show that it is differentiable")
    return [partials.get(node, ZERO) for node in inputs]


def picked(graph: Graph, node: Node, known: dict[Value, Partials | None]) -> Partials | None:
    options = [partials for option in node.args[1:] if (partials := known.get(option, {})) is not None]
    if node.args[0] in known or len(options) < len(node.args) - 1:
        return None
    read = dict.fromkeys(x for option in options for x in option)
    return {x: graph.pick(node.args[0], [option.get(x, ZERO) for option in options]) for x in read}


def chained(
    graph: Graph, links: list[tuple[Value, Value]] | None, known: dict[Value, Partials | None]
) -> Partials | None:
    if links is None:
        return None
    terms: dict[Node, list[tuple[Value, Value]]] = {}
    for factor, arg in links:
        if (partials := known.get(arg, {})) is None:
            return None
        for x, partial in partials.items():
            terms.setdefault(x, []).append((factor, partial))
    return {
        x: graph.linear([(a, b) if type(a) is not Node else (ONE, graph.mul(a, b)) for a, b in products])
        for x, products in terms.items()
    }


def links_of(
    graph: Graph, node: Node, varying: Collection[Value], inside: bool
) -> list[tuple[Value, Value]] | None:
    """Pairs (a, u) for which the differential of `node` is Σ a·du. Each u is a part of `node`."""
    x = node.args[0]
    regular = inside or (x.sign is Sign.POSITIVE if type(x) is Node else x > 0)
    match node.op:
        case "linear":
            return list(zip(node.data[1], node.args, strict=True))
        case "mul":
            return [(node.args[1], x), (x, node.args[1])]
        case "pow":
            return _power_links(graph, x, node.data, regular)
        case "routine" if node.data[1] is None:
            return [(graph.routine(node.data[0], j, node.args), arg) for j, arg in enumerate(node.args)]
        case "power" if regular:
            y = node.args[1]
            links = [(graph.mul(y, graph.pow(x, graph.sub(y, ONE))), x)]
            return [*links, (graph.mul(node, graph.apply("log", x)), y)] if y in varying else links
    return UNARY[node.op].links(graph, node, regular) if node.op in UNARY else None


def _power_links(graph: Graph, x: Node, exponent: mpq, regular: bool) -> list[tuple[Value, Value]] | None:
    total = exponent >= 1 and (exponent.denominator == 1 or x.sign)
    if not (total or regular):
        return None
    factor = graph.mul(exponent, graph.pow(x, exponent - 1))
    # A power above 1 irons out a kink at which the base is 0.
    if exponent > 1 and x.op in ("min", "max") and ZERO in x.args:
        return [(factor, x.args[x.args[0] == ZERO])]
    if exponent > 1 and x.op == "abs":
        u = x.args[0]
        odd = graph.mul(u, graph.pow(x, exponent - 2)) if exponent > 2 else None
        return [(graph.mul(factor, graph.apply("sign", u)) if odd is None else graph.mul(exponent, odd), u)]
    return [(factor, x)]
