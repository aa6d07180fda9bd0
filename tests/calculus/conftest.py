import re

import pytest
from gmpy2 import mpq

from verify.effort import Effort
from verify.engines.trace import Tracer
from verify.graph.builder import Graph
from verify.language.load import loads

_LIBRARY = """
let huber(t) = if abs(t) <= 1 then t^2/2 else abs(t) - 1/2
let logcosh(t) = log(cosh(t))
let softplus(t) = log(1 + exp(t))
"""


class Written:
    """A function written as in a statement. `u`, `v` and `w` stand for x[0], x[1] and x[2]."""

    def __init__(self, body, d=1):
        self.graph = Graph(Effort(50_000_000))
        self.d = d
        self.text = f"{_LIBRARY}function f\nlet d = {d}\nlet f(x) = {self._spelled(body)}\n"
        self.function = self._tracer("").function_at("f", ())

    @staticmethod
    def _spelled(text):
        return re.sub(r"\b[uvw]\b", lambda name: f"x[{'uvw'.index(name[0])}]", text)

    def _tracer(self, more):
        self.statement = loads(self.text + more)
        return Tracer(self.statement, self.graph)

    def value(self, text):
        return self._tracer(f"let wanted = {text}\n").lookup("wanted", ())

    def holds(self, condition):
        tracer = self._tracer(f"claim c: {self._spelled(condition)}\n")
        return tracer.trace(self.statement.claims["c"].tree, {}) == mpq(1)


@pytest.fixture(scope="session")
def written():
    return Written
