"""Whether a condition holds for all real values of its inputs."""

from collections.abc import Collection

from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import Fault, Node, Value


def is_valid(graph: Graph, condition: Value, inputs: Collection[Node]) -> bool | Fault:
    raise Undecided
