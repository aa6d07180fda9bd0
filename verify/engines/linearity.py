"""Splitting expectations into smaller ones, by linearity and by independence."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from verify.engines.specialise import by_need
from verify.graph.node import Node, Value, dependencies, is_random


class Sums:
    """Random nodes as sums of `terms`, which are random and are not sums, and of `constants`."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._sums = dependencies(nodes, lambda node: node.op == "linear" and node.stamp)
        parts = dict.fromkeys([*nodes, *(arg for node in self._sums for arg in node.args)])
        self.terms: list[Node] = [part for part in parts if is_random(part) and part.op != "linear"]
        self.constants: list[Value] = [part for part in parts if not is_random(part)]

    def expectations(self, known: Mapping[Value, Any], apply: Callable[[Node, list[Any]], Any]) -> list[Any]:
        """The expectations of the nodes, given those of the terms and the constants."""
        values = dict(known)
        for node in self._sums:
            values[node] = apply(node, [values[arg] for arg in node.args])
        return [values[node] for node in self._nodes]


def independent(nodes: Sequence[Node]) -> list[list[Node]]:
    """Random nodes, in as many sets as can be without two sets reading the same draw."""
    parents: dict[Node, Node] = {}

    def leader(node: Node) -> Node:
        while parents[node] is not node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    for node in by_need(nodes):
        parents[node] = node
        for arg in node.args:
            if is_random(arg):
                parents[leader(arg)] = leader(node)
    sets: dict[Node, list[Node]] = {}
    for node in dict.fromkeys(nodes):
        sets.setdefault(leader(node), []).append(node)
    return list(sets.values())
