from contextlib import suppress

import pytest
from gmpy2 import mpq

from verify.calculus import quantifiers
from verify.calculus.encoding import decide
from verify.engines.values import Undefined
from verify.errors import Undecided
from verify.rationals import to_float
from verify.vocabulary import UNARY

LIPSCHITZ = "all(all(norm(grad(f, x) - grad(f, y)) <= {}*norm(x - y) for vector x) for vector y)"
PL = "all(norm(grad(f, x))^2 >= 2*{}*f(x) for vector x)"

WITHOUT_Z3 = [
    ("u", 1, "all((u + 1)^2 == u^2 + 2*u + 1 for vector x)", True),
    ("u", 2, "all(u^2 + v^2 >= 2*u*v for vector x)", True),
    ("u", 2, "all(u^2 + v^2 > 2*u*v for vector x)", False),
    ("u", 2, "all((u - 5)^2 + (v - 9)^2 >= 1e-30 for vector x)", False),
    ("u", 1, "all(((2 + sqrt(1 + u^2))^2 + (2 - sqrt(1 + u^2))^2)/2 == 5 + u^2 for vector x)", True),
    ("u^2 + u*v + v^2", 2, LIPSCHITZ.format(3), True),
    ("u^2 + u*v + v^2", 2, LIPSCHITZ.format("2.999999"), False),
    ("u^2 + u*v + v^2", 2, PL.format(1), True),
    ("u^2 + u*v + v^2", 2, PL.format("1.000001"), False),
    ("u^2 + 3*sin(u)^2", 1, PL.format("1/32"), True),
    ("u^2 + 3*sin(u)^2", 1, PL.format("1/2"), False),
    ("logcosh(u)", 1, "all(norm(grad(f, x)) <= 1 for vector x)", True),
    ("logcosh(u)", 1, "all(norm(grad(f, x)) <= 0.999999 for vector x)", False),
    ("huber(u)", 1, "all(norm(grad(f, x)) <= 1 for vector x)", True),
]
WITH_Z3 = [
    ("huber(u)", 1, LIPSCHITZ.format(1), True),
    ("huber(u)", 1, LIPSCHITZ.format("0.999"), False),
    ("logcosh(u)", 1, LIPSCHITZ.format(1), True),
    ("u", 2, "all(u^4 + v^4 >= 2*u^2*v^2 for vector x)", True),
    ("u", 1, "all(u == 0 or u/u == 1 for vector x)", True),
    ("u", 1, "all(u < 0 or sqrt(u)^2 == u for vector x)", True),
    ("u", 2, "all(u^4 + v^4 >= 2*log(2)*u^2*v^2 for vector x)", True),
    ("u", 1, "all(u^2 != 2 for vector x)", False),
    ("u", 1, "all(1/u > -5 for vector x)", False),
]


@pytest.mark.parametrize(("body", "d", "condition", "answer"), WITHOUT_Z3)
def test_forms_are_decided_without_z3(written, monkeypatch, body, d, condition, answer):
    monkeypatch.setattr("verify.smt.Solver", None)
    assert written(body, d).holds(condition) is answer


@pytest.mark.parametrize(("body", "d", "condition", "answer"), WITH_Z3)
def test_other_conditions(written, body, d, condition, answer):
    assert written(body, d).holds(condition) is answer


@pytest.mark.parametrize("condition", ["(u - 3)/(u - 3) == 1", "sqrt(u + 5) >= 0", "log(u^2) <= u^2"])
def test_undefined_somewhere(written, condition):
    with pytest.raises(Undefined):
        written("u").holds(f"all({condition} for vector x)")


def test_a_model_that_does_not_replay_refutes_nothing(written):
    graph = written("u").graph
    x = graph.input("x")
    identity = graph.compare("eq", graph.apply("cosh", x), graph.apply("cosh", graph.neg(x)))
    with pytest.raises(Undecided):
        decide(graph, identity)


def test_other_inputs_are_not_quantified(written):
    graph = written("u").graph
    x, y = graph.input("x"), graph.input("y")
    with pytest.raises(Undecided):
        quantifiers.is_valid(graph, graph.compare("le", graph.add(x, y), mpq(0)), [x])


@pytest.mark.parametrize("name", sorted(UNARY))
def test_what_z3_is_told_of_a_function_allows_its_true_values(written, name):
    graph = written("u").graph
    x, y = graph.input("x"), graph.input("y")
    for a, b in [(mpq(1, 3), mpq(2)), (mpq(3), mpq(1, 7)), (mpq(-2), mpq(1, 2)), (mpq(0), mpq(-1, 5))]:
        if UNARY[name].domain == "reals" or min(a, b) > 0:
            gap = graph.sub(graph.apply(name, x), graph.apply(name, y))
            true = to_float(graph.enclosure(graph.sub(graph.apply(name, a), graph.apply(name, b))))
            error = graph.pow(graph.sub(gap, mpq(true)), mpq(2))
            there = [
                graph.compare("eq", x, a),
                graph.compare("eq", y, b),
                graph.compare("lt", error, mpq(1, 10**12)),
            ]
            assert decide(graph, graph.negation(graph.every(there))) is False


def test_deep_roots_and_high_powers_are_true_or_undecided(written):
    graph = written("u").graph
    root = power = x = graph.input("x")
    for _ in range(70):
        root = graph.pow(graph.mul(mpq(2), graph.apply("abs", root)), mpq(1, 2))
    for _ in range(28):
        power = graph.mul(x, graph.add(graph.mul(power, power), mpq(0)))
    for value in (root, graph.mul(power, power)):
        with suppress(Undecided):
            assert decide(graph, graph.compare("ge", graph.add(value, graph.mul(x, x)), mpq(0))) is True
