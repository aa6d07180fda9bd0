from itertools import product
from typing import Any

from gmpy2 import mpq

from verify.vocabulary.classes import Property
from verify.vocabulary.types import Expr, Printer, Recorder, Scope, Tracer, Value


class Mixing(Property):
    """W is doubly stochastic, and ‖W - 11ᵀ/n‖₂ ≤ ρ."""

    takes, usage = (), "W, rho"
    # The part about vectors follows from the one about numbers. It is the one that proofs need.
    meanings = {
        "matrix W, real rho": """rho >= 0 and sum(1 for i) == sum(1 for j) and all(W[i,j] >= 0 for i, j)
            and all(sum(W[i,j] for j) == 1 for i) and all(sum(W[i,j] for i) == 1 for j)
            and all(sum((sum(W[i,j]*a[j] for j) - mean(a[j] for j))^2 for i)
                <= rho^2*sum((a[i] - mean(a[j] for j))^2 for i) for real a[i])
            and all(sum(norm(sum(W[i,j]*v[j] for j) - mean(v[j] for j))^2 for i)
                <= rho^2*sum(norm(v[i] - mean(v[j] for j))^2 for i) for vector v[i])"""
    }

    def test(self, tracer: Tracer, args: tuple[Expr, ...], scope: Scope) -> Value | None:
        graph, rows, rho = tracer.graph, _rows(tracer, args[0], scope), tracer.trace(args[1], scope)
        size, columns = len(rows), list(zip(*rows, strict=True))
        conditions = [
            graph.compare("ge", rho, mpq(0)),
            mpq(size == len(tracer.trace(args[0].args[1], scope).items)),
            *[graph.compare("ge", entry, mpq(0)) for row in rows for entry in row],
            *[graph.compare("eq", graph.sum(line), mpq(1)) for line in (*rows, *columns)],
        ]
        if (is_stochastic := graph.every(conditions)) != 1:
            return is_stochastic if type(is_stochastic) is mpq else None
        # For such a matrix, (W - J)ᵀ(W - J) is WᵀW - J.
        room: list[list[Any]] = [[mpq(0)] * size for _ in rows]
        for i, j in product(range(size), repeat=2):
            diagonal = graph.mul(rho, rho) if i == j else mpq(0)
            room[i][j] = graph.sub(graph.add(diagonal, mpq(1, size)), graph.dot(columns[i], columns[j]))
        return tracer.is_semidefinite(room)

    def steer(self, recorder: Recorder, args: tuple[Expr, ...], scope: Scope) -> bool:
        norm = recorder.contraction(args[0].name, _rows(recorder, args[0], scope))
        recorder.require(norm, "le", recorder.trace(args[1], scope), tight=True)
        return True

    def latex(self, write: Printer, args: tuple[Expr, ...]) -> str:
        return write.formula(args[0]) + write.words(" mixes at the rate ") + write.formula(args[1], "sum")


def _rows(tracer: Tracer, matrix: Expr, scope: Scope) -> list[list[Value]]:
    first, second = (tracer.trace(span, scope).items for span in matrix.args)
    return [[tracer.lookup(matrix.name, (i, j), (), matrix.place) for j in second] for i in first]
