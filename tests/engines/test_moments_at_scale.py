"""Moments on runs too long or too wide to enumerate."""

from dataclasses import replace
from fractions import Fraction
from math import prod
from unittest.mock import Mock

import gmpy2
import numpy as np
import pytest
from flint import arb
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, judged, statement

from verify.effort import Effort, OutOfTime
from verify.engines.choose import Engines
from verify.engines.moments import MomentTracer, balls, estimate, exact, pairs, rounded, solve, symmetry
from verify.engines.moments.clients import Clients
from verify.engines.moments.sparse import SparseRows
from verify.engines.moments.system import Row
from verify.engines.trace import Tracer
from verify.errors import TooMuchWork
from verify.graph.builder import Graph
from verify.graph.floats import Floats
from verify.graph.node import dependencies
from verify.graph.numbers import Balls
from verify.graph.valuation import EXACT_BITS, Valuation
from verify.instance.judge import judge
from verify.language.load import load
from verify.language.tree import Expr
from verify.rationals import dyadic

TABLE = [
    ((3, 2, 2, 10), "2.20273420436154958812805107569", "57.0650707514793943586978117107"),
    ((5, 2, 3, 20), "0.464750412224929490206436491789", "7.1886125872187601047307537295"),
    ((10, 3, 5, 100), "0.601752031413808651857500699974", "3.18616838611254173883427515364"),
    ((3, 2, 2, 10000), "0.00103093431792723804206094946314", "0.111111112455449414766263170781"),
]


def sides(sizes, digits):
    settings = [f"{name}={size}" for name, size in zip("NSKT", sizes, strict=True)]
    whole = load(CASES / "instances" / "quadratic.thm", settings=settings)
    judgement = judge(whole.focused("bound"), Effort(10**8), Engines(digits))
    assert (judgement.verdict, judgement.engines) == ("proved", ("moments",))
    return judgement.reading.sides


def ends(number):
    if type(number) is mpq:
        return number, number
    middle, radius = dyadic(number.mid()), dyadic(arb(number.rad()))
    return middle - radius, middle + radius


def assert_near(number, text, digits):
    value = mpq(Fraction(text))
    assert all(abs(end - value) <= value / 10**digits for end in ends(number))


def test_exact_values():
    assert sides((3, 2, 2, 3), None) == (
        mpq(391089429960148691590385, 167721986452862870805888),
        mpq(23967705849223, 125266135257),
    )
    left, right = sides(TABLE[2][0], None)
    assert type(left) is type(right) is mpq
    assert_near(left, TABLE[2][1], 28)


@pytest.mark.parametrize(("sizes", "left", "right"), TABLE)
def test_the_reference_values(sizes, left, right):
    for side, text in zip(sides(sizes, 30), (left, right), strict=True):
        assert_near(side, text, 28)


def test_a_hundred_distinct_clients_keep_nine_digits_over_a_thousand_rounds():
    for side, text in zip(sides((100, 10, 5, 1000), 9), ("76.2757282462", "302.039412285"), strict=True):
        assert_near(side, text, 9)


@pytest.mark.parametrize(
    ("sizes", "left", "right"), [TABLE[3], ((100, 10, 5, 1000), "76.2757282462", "302.039412285")]
)
def test_nine_digits_come_out_where_long_floats_are_doubles(monkeypatch, sizes, left, right):
    monkeypatch.setattr(rounded, "_LONG", np.float64)
    for side, text in zip(sides(sizes, 9), (left, right), strict=True):
        assert_near(side, text, 9)


@pytest.mark.parametrize("growth", ["11/10", "4", "9/10"])
def test_nine_digits_come_out_past_the_range_of_doubles(monkeypatch, growth):
    monkeypatch.setattr(rounded, "_LONG", np.float64)
    judgement = judged(f"""
        index t < 5000
        draw c[t] ~ coin(1/2)
        let X[0] = sqrt(2)
        let X[t+1] = X[t]*({growth} + 2*c[t]/(t + 9))
        claim positive: E(X[5000]) > 0
        """)
    square = 2 * prod(mpq(growth) + mpq(1, t + 9) for t in range(5000)) ** 2
    low, high = ends(judgement.reading.sides[0])
    assert low**2 <= square <= high**2 <= square * (1 + mpq(1, 10**9))


@given(st.lists(st.tuples(*[st.integers(-(10**30), 10**30)] * 2), min_size=1, max_size=50), st.booleans())
def test_pairs_of_doubles_keep_their_bits(factors, cancel):
    factors += [(-a, b + 1) for a, b in factors] * cancel
    left, right = ([mpq(n, 7) for n in column] for column in zip(*factors, strict=True))
    block = SparseRows([Row(list(range(len(left))), list(range(len(left))))])
    with gmpy2.context(precision=200):
        entries, vector = (pairs.converted(list(map(gmpy2.mpfr, column))) for column in (left, right))
    ((head, tail),) = pairs.apply(block, entries, vector)
    terms = [a * b for a, b in zip(left, right, strict=True)]
    assert abs(mpq(head) + mpq(tail) - sum(terms)) <= (len(terms) + 4) * sum(map(abs, terms)) / 2**pairs.BITS
    assert abs(tail) <= abs(head) / 2**24


def traced(run, formula, free=(), tracer=MomentTracer, limit=10**8, digits=9):
    """The names in `free` become inputs."""
    whole = statement(f"{run.rstrip()}\n    claim c: {formula} >= 0")
    inputs = {name: (replace(whole.rules[name][0], body=Expr("input", name=name)),) for name in free}
    whole, graph = replace(whole, rules=whole.rules | inputs), Graph(Effort(limit))
    own = tracer(whole, graph, digits, set()) if tracer is MomentTracer else tracer(whole, graph)
    own.admitted = {(oracle.name, oracle.pattern): {} for oracle in whole.oracles}
    return graph, own.trace(whole.claims["c"].tree.args[0], {})


def evaluated(graph, value, carry=None):
    with pytest.MonkeyPatch.context() as patch:
        if carry:
            patch.setattr(solve, "carry", lambda schedule, digits: carry(schedule))
        return Valuation(Balls(128, EXACT_BITS), graph.effort).value(value)


def moments_in(value):
    return max(len(node.data.outputs.system().steps) for node in dependencies([value]) if node.op == "opaque")


def clients(count, curvature, start="0", noise="1", share="1", peer="i"):
    return f"""
    index i < {count}, j < {count}, r < 4
    let X[0] = 3
    let C[0,i] = {start}
    draw G[r,i] ~ oracle(({curvature})*X[r] + C[r,{peer}], 100)
    noise G[r,i] = {{{noise}: 1/2, -({noise}): 1/2}}
    draw B[r] ~ subset({count}, 3)
    draw A[r,i] ~ coin({share})
    let C[r+1,i] = if i in B[r] then A[r,i]*G[r,i]/2 else C[r,i] - mean(C[r,j] for j)/3
    let X[r+1] = X[r] - mean(G[r,i] - C[r,i] + mean(C[r,j] for j) for i in B[r])/4
    """


def by_client(*values):
    cases = st.tuples(st.sampled_from(["i < 3", "i == 6", "mod(i, 2) == 0"]), *[st.sampled_from(values)] * 2)
    return st.just(values[0]) | cases.map(lambda case: "(if {} then {} else {})".format(*case))


@settings(max_examples=30)
@given(
    curvature=by_client("1", "1/2"),
    start=by_client("0", "2"),
    noise=by_client("1", "2", "C[r,i]"),
    share=by_client("1/2", "1/3"),
    peer=by_client("i", "0"),
    formula=st.sampled_from(
        ["E(X[4]^2 + C[4,1]*C[4,5])", "E(sum(i*C[3,i] for i)^2)", "E(mean(C[3,i] for i)*C[4,2])"]
    ),
)
def test_merging_clients_changes_no_value(formula, **parts):
    run = clients(10, **parts)
    merged = evaluated(*traced(run, formula))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Clients, "groups", lambda self, tree: [])
        patch.setattr(symmetry.Symmetry, "representative", lambda self, moment: moment)
        assert merged == evaluated(*traced(run, formula))


def test_two_groups_have_as_many_moments_at_any_size():
    runs = [clients(count, f"if i < {count}/2 then 1 else 1/2") for count in (20, 200)]
    small, large = [moments_in(traced(run, "E(X[4]^2)")[1]) for run in runs]
    assert small == large < 15


def test_coordinates_that_do_not_interact_never_pair_up():
    run = """
    index c < d
    let d = 30
    let X[0] = [c for c]
    draw A[t] ~ coin(1/2)
    let X[t+1] = [X[t][c]*(1 - A[t]/(c + 2)) for c]
    """
    assert moments_in(traced(run, "E(norm(X[50])^2)")[1]) == 31


def test_many_sampled_steps_in_one_round_equal_as_many_rounds():
    nested = """
    let g[n](x) = (n + 1)*x - n
    let X[0] = 1
    let Y[r,0] = X[r]
    draw J[r,k] ~ uniform(5)
    let Y[r,k+1] = Y[r,k] - g[J[r,k]](Y[r,k])/9
    let X[r+1] = Y[r,20]
    """
    flat = """
    let g[n](x) = (n + 1)*x - n
    let X[0] = 1
    draw J[t] ~ uniform(5)
    let X[t+1] = X[t] - g[J[t]](X[t])/9
    """
    assert evaluated(*traced(nested, "E(X[3]^2)")) == evaluated(*traced(flat, "E(X[60]^2)"))


def rotation(step, push="1"):
    """Entrywise error bounds would double about every round here."""
    return f"""
    let a = 1
    let u[0] = 1
    let v[0] = 2
    draw A[t] ~ coin(1/3)
    let u[t+1] = 3/5*u[t] - 4/5*v[t] + {push}*A[t]
    let v[t+1] = 4/5*u[t] + 3/5*v[t] - a*({step})*A[t]*v[t]
    """


STEPS = ["1/9", "1/(t + 9)", "if mod(t, 3) == 0 then 1/4 else 0"]
FORMULAS = [
    "E(u[300]^2)",
    "sum((9/10)^(-t)*E(u[t]*v[t] + v[t]^2) for t in 7..300)",
    "mean(t*E(u[t]^2) for t in 0..299)",
    "E(sum(u[t]^2 for t in 0..299))",
    "E(sum((10/9)^t*u[t] for t in 0..299)^2)",
]


def with_double_bounds(schedule):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rounded, "_LARGE", 0)
        return rounded.carry(schedule, rounded.LONG_BITS)


def without_long_floats(bits):
    def carry(schedule):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(rounded, "_LONG", np.float64)
            return rounded.carry(schedule, bits)

    return carry


ROUNDED = [
    (with_double_bounds, 8),
    (without_long_floats(rounded.LONG_BITS), 9),
    (without_long_floats(128), 28),
    (lambda schedule: rounded.carry(schedule, rounded.LONG_BITS), 8),
    (lambda schedule: rounded.carry(schedule, 128), 28),
]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("formula", FORMULAS)
def test_enclosures_hold_the_exact_value_and_stay_narrow(step, formula):
    graph, value = traced(rotation(step), formula)
    truth = evaluated(graph, value, exact.carry)
    for carry, digits in [*ROUNDED, *[(balls.powers, 28)] * (step == "1/9")]:
        low, high = ends(evaluated(graph, value, carry))
        assert low <= truth <= high <= low + abs(truth) / 10**digits


@settings(max_examples=25)
@given(
    step=st.sampled_from([*STEPS, "3", "-1/7"]),
    push=st.sampled_from(["0", "1/3", "10^12/7", "1/10^30", "1/10^200"]),
    formula=st.sampled_from(["E(u[40]*v[40])", "E((u[40] - E(u[40]))^2)", "E(sum(v[t]^2 for t in 0..40))"]),
)
def test_enclosures_hold_at_any_scale(step, push, formula):
    graph, value = traced(rotation(step, push), formula)
    truth = evaluated(graph, value, exact.carry)
    for carry, _ in ROUNDED:
        low, high = ends(evaluated(graph, value, carry))
        assert low <= truth <= high


def test_a_tiny_difference_of_large_moments_gets_its_digits():
    whole = statement("""
    let x[0] = 2
    draw A[t] ~ coin(1/2)
    let x[t+1] = x[t] - A[t]*(x[t] - 1)*(if mod(t, 2) == 0 then 1/2 else 1)
    claim c: E((x[200] - 1)^2) <= 1
    """)
    low, high = ends(judge(whole.focused("c"), Effort(10**7), Engines()).reading.sides[0])
    assert low <= mpq(5, 16) ** 100 <= high <= low * (1 + mpq(1, 10**9))


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("matrices", [estimate._MATRICES, 1])
def test_estimates_over_a_batch_match_certified_values(step, formula, matrices, monkeypatch):
    monkeypatch.setattr(estimate, "_MATRICES", matrices)
    graph, value = traced(rotation(step), formula, free=["a"])
    floats = Floats({graph.input("a"): np.array([1.0, 0.5])})
    truths = [evaluated(*traced(rotation(f"({step})/{n}"), formula)) for n in (1, 2)]
    assert floats.values([value])[0] == pytest.approx([float(truth) for truth in truths], rel=1e-9)
    assert floats.work > 0


def test_an_estimate_is_nan_where_a_round_is_undefined():
    graph, value = traced(rotation("1/(t - a)"), "E(0*v[20]) + E(u[20]^2)", free=["a"])
    (result,) = Floats({graph.input("a"): np.array([5.0, -9.0])}).values([value])
    assert list(np.isnan(result)) == [True, False]


@pytest.mark.parametrize(
    "formula",
    [
        "sum((2/3)^(5 - 2*t) + 3 for t in 2..40)",
        "mean((-1)^t*2^t for t in 0..30)",
        "sum(1^t for t in 0..99)",
        "sum(t^2 - t for t in 3..50)",
        "sum(1/(t + 1)^9 for t in 0..400)",
        "sum([t, (1/2)^t] for t in 0..30)[1]",
    ],
)
def test_long_sums_equal_their_terms(formula):
    assert evaluated(*traced(rotation("1"), formula)) == evaluated(
        *traced(rotation("1"), formula, tracer=Tracer)
    )


def test_work_does_not_grow_with_the_horizon_when_every_round_is_the_same():
    graph, value = traced(rotation("1/9"), "E(u[10^9]^2)", limit=50_000)
    low, high = ends(evaluated(graph, value))
    settled = evaluated(*traced(rotation("1/9"), "E(u[9000]^2)"))
    assert high - low < 1e-25
    assert abs(low - ends(settled)[0]) < 1e-25
    traced(
        rotation("1/9"), "sum(a^t*E(u[t]^2) for t in 0..10^6)/sum(a^t for t in 0..10^6)", ["a"], limit=50_000
    )


def test_too_much_work_is_refused_before_it_is_done():
    graph, value = traced(rotation("1/(t + 9)"), "E(u[10^12]^2)")
    with pytest.raises(TooMuchWork, match="1,000,000,000,000 rounds"):
        evaluated(graph, value)


def test_too_many_distinct_clients_are_refused_before_their_moments_are_listed():
    graph, value = traced(clients(600, "i + 1"), "E(X[4]^2)")
    before = graph.effort.spent
    with pytest.raises(TooMuchWork, match=r"at least 18\d,\d+ distinct moments"):
        evaluated(graph, value)
    assert graph.effort.spent - before < 10**6


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "formula", [FORMULAS[1], "mean(E(u[t]^2) - (-2/3)^t*E(v[t]) for t in 0..200) + E(u[250])"]
)
def test_an_exact_sum_in_one_pass_equals_the_sum_of_its_terms(step, formula, monkeypatch):
    graph, value = traced(rotation(step), formula, digits=None)
    with monkeypatch.context() as patch:
        patch.setattr(solve.Solution, "discounted", lambda *arguments: None)
        truth = evaluated(graph, value)
    passes = Mock(wraps=exact.discounted)
    monkeypatch.setattr(exact, "discounted", passes)
    monkeypatch.setattr(exact, "carrying_cost", lambda *arguments: 0)
    assert evaluated(graph, value) == truth
    assert passes.called


def test_a_round_is_undefined_where_an_ignored_argument_is():
    source = """
    let d = 1
    let X[0] = [1]
    let g(x) = 1
    draw C[t] ~ coin(1/2)
    let X[t+1] = X[t] + [C[t]*g([1/C[t]])]
    claim c: E(X[4][0]) == 3
    """
    assert judged(source).verdict == "undefined"


def test_running_out_of_time_passes_through():
    graph, value = traced(rotation("1/9"), "E(u[30]^2)")
    graph.effort.deadline = 0
    with pytest.raises(OutOfTime):
        evaluated(graph, value)
