from verify.vocabulary.classes import OfOperators
from verify.vocabulary.types import Expr, Graph, Printer, Value


class Monotone(OfOperators):
    usage, shows = "A, 0", {"monotone": "ge"}
    meanings = {"operator A, real mu": "all(dot(A(x) - A(y), x - y) >= mu*norm(x - y)^2 for vector x, y)"}

    def sides(self, graph: Graph, constant: Value, inner: Value, square: Value) -> tuple[Value, Value]:
        return constant, inner

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        if args[1].op == "number" and not args[1].value:
            return write.formula(args[0]) + write.words(" is monotone")
        return write.is_a(args[0], args[1], "strongly monotone")
