"""A round traced for a few clients of each group gives the values of the whole run."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import judged, statement

from verify.effort import Effort
from verify.engines import enumeration
from verify.engines.moments import MomentTracer, clients, symmetry
from verify.engines.trace import Tracer
from verify.graph.builder import Graph
from verify.graph.floats import Floats
from verify.graph.node import dependencies
from verify.graph.numbers import Balls
from verify.graph.valuation import EXACT_BITS, Valuation
from verify.language.tree import Expr

PARTS = {
    "curvature": [
        "1",
        "if i < 5 then 1 else a",
        "if i == 4 then 2 else 1",
        "1 + mod(i, 2)",
        "1 + floor(i/9)",
    ],
    "start": [
        "let C[0,i] = 1",
        "let C[0,i] = if i == N - 1 then 2 else 0",
        "draw U[i] ~ coin(1/3)\n    let C[0,i] = U[i] - mean(U[j] for j)/2",
    ],
    "noise": ["1", "0", "C[r,i]", "C[r,i] - mean(C[r,j] for j)", "if i == 3 then 2 else 1"],
    "control": ["mean(C[r,j] for j)", "C[r,2]", "sum(C[r,j] for j in 1..N-1)/9", "C[r,mod(i + 1, N)]", "0"],
    "kept": ["G[r,i]/2", "mean(G[r,j] for j in B[r])", "sum(G[r,j] - C[r,i] for j)/9", "X[r]/(r + 2)"],
    "step": [
        "mean(G[r,i] for i in B[r])",
        "mean(C[r+1,i] - C[r,i] + G[r,i] for i)",
        "sum(G[r,i] - mean(G[r,j] for j) for i in B[r])",
        "mean(if i in B[r] and i < 6 then G[r,i] else C[r,i] for i)",
        "if 3 in B[r] then G[r,3] else mean(G[r,i] for i)",
    ],
}
FORMULAS = [
    "E(X[T]^2)",
    "E(C[T,1]*C[T,3] + X[T]*C[T,4])",
    "E(mean((C[T,i] - mean(C[T,j] for j))^2 for i))",
    "sum(E(mean((G[r,i] - mean(G[r,j] for j))^2 for i in B[r])) for r)",
    "sum(E(sum(C[r+1,i] for i)*sum(G[r,i] for i in B[r])) for r)",
    "sum(E(E(mean(G[r,i] for i in B[r]) given r)^2) for r)",
    "sum(E(E(mean(G[r,i] for i in B[r])^2 given r)) for r)",
    "E(mean(mean(C[r,i] for i) for r)^2 + sum(mean(C[r,i]^2 for i) for r))",
    "E(sum(mean(C[r,i] for r)^2 for i))",
    "E(sum(i*C[T,i] for i)^2)",
    "E(sum(C[T,i]*C[T,j] for i, j))",
    "sum(E(sum((C[r+1,i] - E(C[r+1,i]))^2 for i)) for r)",
    "sum(E(sum(1 for i in B[r])*sum(if i in B[r] then G[r,i]^2 else 0 for i)) for r)",
]


def source(count, rounds, **chosen):
    part = {name: options[0] for name, options in PARTS.items()} | chosen
    return f"""
    integer N, T
    index i < N, j < N, r < T
    let N = {count}
    let T = {rounds}
    let a = 1/2
    let X[0] = 3
    {part["start"]}
    draw G[r,i] ~ oracle(({part["curvature"]})*X[r] - C[r,i] + {part["control"]}, 10^9)
    noise G[r,i] = {{{part["noise"]}: 1/2, -({part["noise"]}): 1/2}}
    draw B[r] ~ subset(N, 2)
    let C[r+1,i] = if i in B[r] then {part["kept"]} else C[r,i]
    let X[r+1] = X[r] - ({part["step"]})/4
    """


def traced(run, formula, unroll=False, free=()):
    whole = statement(f"{run}claim c: {formula} >= 0")
    inputs = {name: (replace(whole.rules[name][0], body=Expr("input", name=name)),) for name in free}
    whole, graph = replace(whole, rules=whole.rules | inputs), Graph(Effort(10**8))
    tracer = Tracer(whole, graph) if unroll else MomentTracer(whole, graph, None, set())
    tracer.admitted = {(oracle.name, oracle.pattern): {} for oracle in whole.oracles}
    return graph, tracer.trace(whole.claims["c"].tree.args[0], {})


def exact(graph, value):
    return Valuation(Balls(128, EXACT_BITS), graph.effort, enumeration.expectations).value(value)


def client_by_client(run, formula):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clients.Clients, "groups", lambda self, tree: [])
        patch.setattr(symmetry.Symmetry, "representative", lambda self, moment: moment)
        return exact(*traced(run, formula))


def group_sizes(value):
    return {
        len(group)
        for node in dependencies([value])
        if node.op == "opaque"
        for group in node.data.outputs.run.groups
    }


@pytest.mark.parametrize("formula", [FORMULAS[0], *FORMULAS[2:6], FORMULAS[7]])
@pytest.mark.parametrize(("rounds", "noise"), [(1, "1"), (2, "0")])
def test_a_group_equals_enumeration(formula, rounds, noise):
    run = source(6 - rounds % 2, rounds, noise=noise).replace("{0: 1/2, -(0): 1/2}", "{0: 1}")
    graph, value = traced(run, formula)
    assert max(group_sizes(value)) > clients.TRACED
    assert exact(graph, value) == exact(*traced(run, formula, unroll=True))


@settings(max_examples=30)
@given(
    formula=st.sampled_from(FORMULAS),
    chosen=st.lists(st.sampled_from([(n, part) for n, parts in PARTS.items() for part in parts]), max_size=3),
)
def test_groups_change_no_value(formula, chosen):
    run = source(10, 3, **dict(chosen))
    assert exact(*traced(run, formula)) == client_by_client(run, formula)


@pytest.mark.parametrize(
    ("chosen", "formula", "sizes"),
    [
        ({}, FORMULAS[0], {12}),
        ({"curvature": PARTS["curvature"][1]}, FORMULAS[3], {5, 7}),
        ({"start": PARTS["start"][1]}, FORMULAS[0], {1, 11}),
        ({"start": PARTS["start"][2]}, FORMULAS[2], {12}),
        ({"noise": PARTS["noise"][4]}, FORMULAS[0], {1, 11}),
        ({"control": "C[r,2]"}, FORMULAS[1], {1, 8}),
        ({"kept": PARTS["kept"][1]}, FORMULAS[0], {12}),
        ({"step": PARTS["step"][3]}, FORMULAS[4], {6}),
        ({"step": PARTS["step"][4]}, FORMULAS[0], set()),
        ({"step": PARTS["step"][2]}, FORMULAS[0], set()),
        ({}, FORMULAS[9], set()),
    ],
)
def test_a_client_that_differs_in_any_way_leaves_its_group(chosen, formula, sizes):
    run = source(12, 3, **chosen)
    graph, value = traced(run, formula)
    assert group_sizes(value) == sizes
    assert exact(graph, value) == client_by_client(run, formula)


def test_one_more_client_in_a_group_costs_little():
    def work(count):
        graph, value = traced(source(count, 3, curvature=PARTS["curvature"][1]), FORMULAS[0])
        exact(graph, value)
        return graph.effort.spent

    assert work(1012) - work(12) < 1000 * 60


def test_more_clients_than_a_range_may_have_are_refused():
    judgement = judged(source(10**9, 3) + "claim c: E(X[T]^2) >= 0")
    assert judgement.verdict == "open"
    assert "past the limit" in judgement.reason


def test_groups_are_found_where_a_coefficient_is_free():
    run = source(40, 5, curvature=PARTS["curvature"][1])
    graph, value = traced(run, FORMULAS[0], free=["a"])
    (estimate,) = Floats({graph.input("a"): np.array([0.5])}).values([value])[0]
    assert group_sizes(value) == {5, 35}
    assert estimate == pytest.approx(float(client_by_client(run, FORMULAS[0])), rel=1e-10)


def test_a_client_that_reaches_an_inner_sum_as_an_argument():
    run = """
        index i < 6, j < 6
        draw U[r,i] ~ coin(1/2)
        let C[0,i] = 0
        let C[r+1,i] = C[r,i]/2 + U[r,i]
        let spread(v) = mean((v - C[2,j])^2 for j)
        claim c: E(mean(spread(C[2,i]) for i)) == 25/48
    """
    assert judged(run).verdict == "proved"
