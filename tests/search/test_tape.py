"""The compiled loop and the sampled paths, against the simulator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import verify
from verify.effort import Effort
from verify.engines.choose import Engines
from verify.engines.trace import Tracer
from verify.engines.vectorised.estimate import Estimator
from verify.graph.builder import Graph
from verify.language.rules import Rule
from verify.language.tree import Expr
from verify.search.margins import of_condition
from verify.search.sampled import Sampler
from verify.search.tape import CompiledFloats

LEAVES = st.sampled_from(["a", "b", "a", "b", "2", "(-1/4)"])
SHAPES = [
    "({} + 3*{})",
    "({} - {})",
    "({})*({})",
    "min({}, {})",
    "max({}, {})",
    "abs({}) - {}",
    "({})/(1 + ({})^2)",
    "sqrt(({})^2 + 1) + sin({})",
    "(if a < b then {} else {})",
    "(if a <= 0 then {} else {})",
    "(if a == b then {} else {})",
]
FORMULAS = st.recursive(
    LEAVES, lambda inner: st.builds(str.format, st.sampled_from(SHAPES), inner, inner), max_leaves=8
)
QUARTERS = st.integers(-8, 8).map(lambda n: n / 4)


def traced(source, formula, points, engine=None, tracer=Tracer):
    """The theorem, the graph, the formula's value in it, and floats at these values of a and b."""
    theorem = verify.parse(f"real a, b\n{source}\nclaim c: {formula}")
    graph = Graph(Effort(10**7))
    free = theorem.statement.fixed([Rule(name, (), Expr("input", name=name)) for name in "ab"])
    tree = theorem.statement.claims["c"].tree
    value = tracer(free, graph).trace(tree if tree.op in ("or", "and") else tree.args[0], {})
    inputs = {graph.input(name): column for name, column in zip("ab", np.array(points).T, strict=True)}
    return theorem, graph, value, CompiledFloats(inputs, engine or Estimator(graph.effort))


@settings(max_examples=60)
@given(FORMULAS, st.lists(st.tuples(QUARTERS, QUARTERS), min_size=1, max_size=3))
def test_the_tape_agrees_with_the_simulator(formula, points):
    theorem, _, value, floats = traced("", f"{formula} <= 0", points)
    expected = [float(theorem.fix(a=a, b=b).simulate(formula)) for a, b in points]
    assert floats.values([value])[0] == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    ("formula", "is_defined"),
    [
        ("if a < 0 then b else sqrt(a)", True),
        ("if sqrt(a) < 1 then b else 2", False),
        ("min(sqrt(a), b)", False),
        ("max(b, sqrt(a))", False),
    ],
)
def test_only_a_branch_that_is_not_taken_hides_what_is_undefined(formula, is_defined):
    _, _, value, floats = traced("", f"({formula}) <= 0", [(-1.0, 1.0)])
    assert np.isfinite(floats.values([value])[0][0]) == is_defined


@pytest.mark.parametrize(
    ("law", "term"),
    [
        ("coin(b)", "Z[t]"),
        ("uniform(4)", "Z[t]/3"),
        ("subset(4, 2)", "(if 1 in Z[t] then 1 else 0)"),
        ("permutation(3)", "Z[t][0]/2"),
    ],
)
def test_sampled_paths_come_near_the_simulator(law, term):
    source = f"draw Z[t] ~ {law}\nlet X[0] = 1\nlet X[t+1] = a*X[t] + {term}"
    points = [(0.5, 0.25), (0.75, 0.5)] * 5
    theorem, _, value, floats = traced(source, "E(X[3]^2) <= 0", points, Sampler())
    expected = [float(theorem.fix(a=a, b=b).simulate("E(X[3]^2)")) for a, b in points[:2]]
    assert floats.values([value])[0] == pytest.approx(expected * 5, rel=0.06)


@pytest.mark.parametrize(
    "condition", ["a < 1 or b < 1", "a <= 1 and not b > 1", "a < 1 or (b < 1 and a < 9)"]
)
def test_the_margin_of_a_condition_rises_towards_where_it_fails(condition):
    _, graph, holds, floats = traced("", condition, [(x, x) for x in (0.2, 0.5, 0.9, 1.1, 3.0)])
    margins, truths = floats.values([of_condition(graph, holds), holds])
    assert list(margins < 0) == list(truths == 1) == [True, True, True, False, False]
    assert (np.diff(margins) > 0).all()


@pytest.mark.parametrize("period", [3, 6, 7, 49])
def test_moments_in_floats_keep_to_a_period(period):
    source = f"""draw Z[t] ~ coin(b)
let X[0] = 1
let X[t+1] = if mod(t + 1, {period}) == 0 then Z[t] else a*X[t] + 1"""
    formula = "sum(E(X[s]^2) for s in 0..200)"
    theorem, _, value, floats = traced(source, f"{formula} <= 0", [(0.5, 0.25)], tracer=Engines().tracer)
    assert floats.values([value])[0] == pytest.approx(float(theorem.fix(a=0.5, b=0.25).evaluate(formula)))


def test_rough_floats_show_that_a_variance_is_lost_beside_its_mean():
    source = """index i < 6, j < 6
draw Z[t,i] ~ coin(1/2)
let X[0,i] = a
let X[t+1,i] = X[t,i]/3 + b*Z[t,i]"""
    spread = "mean(E((X[9,i] - mean(X[9,j] for j))^2) for i) <= 0"
    _, _, value, floats = traced(source, spread, [(1000.0, 0.0), (1.0, 1.0)] * 8, tracer=Engines().tracer)
    floats.is_rough = True
    lost, kept = floats.values([value])[0].reshape(-1, 2).T
    assert np.ptp(lost) > np.abs(lost).min()
    assert np.ptp(kept) < 1e-9 * kept.min()
