"""Polynomials forget where a round is undefined. This keeps it, as a value that no path affects."""

from collections.abc import Iterable

from verify.engines.moments.expansion import Expansion
from verify.errors import Unsupported
from verify.graph.node import PARTIAL, ZERO, Node, Value, dependencies, has_flag, is_random
from verify.vocabulary import UNARY

_TOTAL = {"linear", "mul", "pick", "draw", "entry", "member", "lt", "le", "eq", "min", "max"}


def requirement(expansion: Expansion, values: Iterable[Value]) -> Value:
    """A value that is 0 if `values` are defined on every path, and may be undefined otherwise."""
    graph, roots = expansion.graph, list(values)
    needs: dict[Value, Value] = {}
    # Nodes whose definedness depends on the path, such as a root of the state.
    doubtful: set[Value] = set()

    def need(value: Value) -> Value:
        if not has_flag(value, PARTIAL):
            return ZERO
        return needs[value] if is_random(value) else graph.linear([(ZERO, value)])

    nodes = dependencies(roots, lambda node: node.stamp and node.flags & PARTIAL)
    graph.effort.spend(5 * len(nodes))
    for node in nodes:
        if node.op == "pick" and not is_random(node.args[0]):
            needs[node] = graph.pick(node.args[0], [need(option) for option in node.args[1:]])
        else:
            needs[node] = graph.sum(dict.fromkeys(map(need, node.args)))
        # Noise is either proved admissible in every state, and so defined, or comes with its own test.
        if not expansion.is_error(node) and not (_is_total(node) and doubtful.isdisjoint(node.args)):
            doubtful.add(node)
    result = graph.sum(dict.fromkeys(map(need, roots)))
    if not doubtful.isdisjoint(roots) or (type(result) is Node and result.op == "fault"):
        raise Unsupported("a round may be undefined on some paths")
    return result


def _is_total(node: Node) -> bool:
    if node.op == "pow":
        return node.data >= 0 and (node.data.denominator == 1 or bool(node.args[0].sign))
    return UNARY[node.op].domain == "reals" if node.op in UNARY else node.op in _TOTAL
