from verify.vocabulary.classes import OfOperators
from verify.vocabulary.types import Expr, Graph, Printer, Value


class Cocoercive(OfOperators):
    usage, shows = "A, 1/L", {"monotone": "ge", "Lipschitz": "gt"}
    meanings = {"operator A, real c": "all(dot(A(x) - A(y), x - y) >= c*norm(A(x) - A(y))^2 for vector x, y)"}

    def sides(self, graph: Graph, constant: Value, inner: Value, square: Value) -> tuple[Value, Value]:
        return graph.mul(constant, square), inner

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.is_a(args[0], args[1], "cocoercive")
