"""Enumeration on arrays, against a plain walk over every path, Arb and reference values."""

import threading
from itertools import product
from pathlib import Path

import flint
import numpy as np
import pytest
from flint import arb
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st

import verify
from verify.effort import Effort, OutOfTime
from verify.engines import enumeration, vectorised
from verify.engines.choose import Engines
from verify.engines.program import Program
from verify.engines.simulator import Simulator
from verify.engines.trace import Tracer
from verify.engines.vectorised import certified, enclosures, plan, route
from verify.engines.vectorised.estimate import Estimator
from verify.errors import TooMuchWork
from verify.graph.builder import Graph
from verify.graph.floats import Floats
from verify.graph.node import ONE, ZERO, Draw, Fault, dependencies, is_random
from verify.graph.numbers import Balls, ball
from verify.graph.valuation import Valuation
from verify.instance.judge import judge
from verify.language.load import load
from verify.vocabulary import UNARY

HALF, THIRD, SEVENTH = mpq(1, 2), mpq(1, 3), mpq(1, 7)
HUBER = Path(__file__).parents[1] / "cases/instances/huber.thm"


def valuation(effort=None):
    return Valuation(Balls(256, 1 << 14), effort or Effort(10**8))


def new_graph():
    return Graph(Effort(10**8))


def coin(graph, round_, chance=HALF, index=0):
    draw = Draw("c", (round_, index), (0, round_, 0), "choice", 2)
    return graph.entry(graph.draw(draw, [graph.sub(ONE, chance), chance]), 0)


def uniform(graph, round_, n):
    return graph.entry(graph.draw(Draw("u", (round_,), (0, round_, 0), "subset", n)), 0)


def planned(nodes):
    return plan.WalkPlan(Program([(node,) for node in nodes], Effort(10**8)), 10**9)


def on_arrays(nodes, jobs=1, effort=None):
    return certified.expectations(planned(nodes), len(nodes), valuation(effort), jobs)


def every_path(node):
    """The probability and the value of `node` on each path that can happen, with no plan and no merging."""
    numbers, nodes = valuation().numbers, dependencies([node])
    draws = [part for part in nodes if part.op == "draw"]
    with numbers.precision():
        for outcomes in product(*(enumerate(draw.data.outcomes()) for draw in draws)):
            known, weight, drawn = {}, ONE, dict(zip(draws, outcomes, strict=True))
            for part in nodes:
                args = [known.get(arg, arg) for arg in part.args]
                if part.op == "draw":
                    position, known[part] = drawn[part]
                    weight = numbers.mul(weight, args[position] if args else mpq(1, part.data.outcome_count))
                else:
                    known[part] = numbers.apply(part, args)
            if type(weight) is not mpq or weight:
                yield weight, known[node]


def reference(node):
    """None if it is undefined, or too close to call, on some path."""
    paths, numbers = list(every_path(node)), valuation().numbers
    if any(isinstance(value, Fault) for _, value in paths):
        return None
    with numbers.precision():
        return numbers.linear(ZERO, [ONE] * len(paths), [numbers.mul(*path) for path in paths])


def agree(x, y):
    with flint.ctx.workprec(256):
        return x == y if type(x) is type(y) is mpq else ball(x).overlaps(ball(y))


RATIONALS = st.sampled_from([mpq(n, d) for n in (-3, -1, 1, 2) for d in (1, 2, 3, 10)])
EXPONENTS = st.sampled_from([mpq(2), mpq(3), mpq(-1), mpq(-2), mpq(1, 2), mpq(2, 3), mpq(-1, 2)])


@st.composite
def runs(draw, ops=(*UNARY, "pow", "power")):
    """Random nodes of a short run, with gates, ties, long sums and chances that depend on the state."""
    graph = new_graph()
    values = [draw(RATIONALS), graph.pow(mpq(2), mpq(1, 2)) if ops else ONE]
    safe = [mpq(1, 3)]

    def earlier():
        return values[-draw(st.integers(1, min(len(values), 5)))]

    for round_ in range(draw(st.integers(1, 3))):
        law, size = draw(st.sampled_from([("subset", 1), ("subset", 2), ("permutation", 3)]))
        control = graph.draw(
            Draw("b", (round_,), (0, round_, 1), law, 3 if round_ < 2 else 2, size if round_ < 2 else 1)
        )
        gate = (
            graph.member(control, 0) if law == "subset" else graph.compare("eq", graph.entry(control, 0), ONE)
        )
        noise = coin(graph, round_, safe[-1])
        safe.append(graph.select(noise, draw(st.sampled_from([ZERO, ONE, mpq(1, 10)])), safe[-1]))
        values.append(
            graph.select(gate, graph.linear([(draw(RATIONALS), noise), (ONE, earlier())]), earlier())
        )
        values.append(graph.add(graph.entry(control, 0), values[-1]))
        for _ in range(draw(st.integers(1, 4))):
            op = draw(st.sampled_from(["linear", "sum", "mul", "min", "max", "lt", "le", "eq", "abs", *ops]))
            x, y = earlier(), earlier()
            if op == "linear":
                value = graph.linear([(draw(RATIONALS), x), (draw(RATIONALS), y)], draw(RATIONALS))
            elif op == "sum":
                value = graph.sum(values)
            elif op == "mul":
                value = graph.mul(gate if draw(st.booleans()) else x, y)
            elif op in ("min", "max"):
                value = graph.extreme(op, x, y)
            elif op in ("lt", "le", "eq"):
                value = graph.select(graph.compare(op, x, draw(RATIONALS)), y, earlier())
            elif op in ("pow", "power"):
                value = graph.pow(x, draw(EXPONENTS) if op == "pow" else y)
            else:
                value = graph.apply(op, x)
            values.append(value)
    return [value for value in dict.fromkeys(values[::-2]) if is_random(value)] or [noise]


@settings(max_examples=80)
@given(runs(), st.booleans())
def test_every_enclosure_holds_the_value(nodes, small_blocks):
    with pytest.MonkeyPatch.context() as patch:
        if small_blocks:
            patch.setattr(plan, "BLOCK", 4)
            patch.setattr(plan, "SPAN", 2)
            patch.setattr(certified, "GRAIN", 200)
        found = on_arrays(nodes)
    for node, enclosure in zip(nodes, found, strict=True):
        expected = reference(node)
        if isinstance(enclosure, Fault):
            assert not enclosure.certain
        elif expected is None:
            assert not any(isinstance(value, Fault) and value.certain for _, value in every_path(node))
        else:
            assert agree(enclosure, expected)


@settings(max_examples=30)
@given(runs(ops=()))
def test_scalars_are_exact_and_arrays_give_a_ball_around_them(nodes):
    exact = [reference(node) for node in nodes]
    assert enumeration.expectations(nodes, valuation()) == exact
    assert all(map(agree, on_arrays(nodes), exact, strict=True))


@given(runs(ops=()))
def test_each_group_is_observed_once_with_its_whole_law(nodes):
    observed = list(enumeration.observe([(node,) for node in nodes], valuation()))
    assert sorted(seen.group for seen in observed) == list(range(len(nodes)))
    for seen in observed:
        assert sum(seen.weights) == 1
        assert len(seen.trails) == len(seen.weights)
        assert set(seen.columns[0]) == {value for _, value in every_path(nodes[seen.group])}


def test_a_trail_names_the_control_draw_and_the_noise():
    graph = new_graph()
    value = graph.pick(uniform(graph, 0, 2), [coin(graph, 0), graph.mul(mpq(7), coin(graph, 0, index=1))])
    (seen,) = enumeration.observe([(value,)], valuation())
    trail = seen.trails[list(seen.columns[0]).index(7)]
    assert {draw.label: outcome for draw, outcome in enumeration.path(trail)} == {
        "u[0]": (1,),
        "c[0,1]": (1,),
    }


@pytest.mark.parametrize("op", ["exp", "expm1", "log", "sin", "cos", "sinh", "cosh", "tanh", "power"])
def test_numpy_is_far_inside_the_error_allowed_to_it(op):
    random = np.random.default_rng(0)
    reach = 2.8 if op in ("exp", "expm1", "sinh", "cosh") else 300
    xs = np.concatenate(
        [10 ** random.uniform(-200, reach, 500), random.uniform(0, 8, 500), 1 + 2.0 ** -np.arange(52)]
    )
    xs = xs if op in ("log", "power") else xs * random.choice([-1, 1], len(xs))
    found = np.power(xs, 0.7) if op == "power" else getattr(np, op)(xs)
    with flint.ctx.workprec(1200):
        for x, y in zip(xs.tolist(), found.tolist(), strict=True):
            true = arb(x) ** arb(0.7) if op == "power" else getattr(arb(x), op)()
            scale = 1 if op in ("sin", "cos") else abs(true)
            assert abs(true - y) <= scale * enclosures.LIBRARY / 64


def test_a_tie_that_floats_get_wrong_gives_the_hull():
    graph = new_graph()
    total = graph.linear([(mpq(1, 10), coin(graph, 0)), (mpq(2, 10), coin(graph, 1))])
    (found,) = on_arrays([graph.compare("le", total, mpq(3, 10))])
    assert found.contains(1)
    assert found.rad() < 0.26


def test_ties_of_whole_numbers_are_decided():
    graph = new_graph()
    (found,) = on_arrays([graph.compare("eq", graph.add(uniform(graph, 0, 5), uniform(graph, 1, 5)), mpq(4))])
    assert agree(found, mpq(1, 5))
    assert found.rel_accuracy_bits() > 40


def test_undefined_counts_only_in_a_branch_that_is_taken():
    graph = new_graph()
    x = uniform(graph, 0, 4)
    log = graph.apply("log", x)
    guarded = graph.select(graph.compare("gt", x, ZERO), log, ZERO)
    hidden = [
        graph.compare("lt", log, ONE),
        graph.apply("sin", log),
        graph.pow(log, ZERO),
        graph.mul(ZERO, log),
    ]
    found, *faults = on_arrays([guarded, log, *hidden])
    assert agree(found, reference(guarded))
    assert all(isinstance(fault, Fault) and not fault.certain for fault in faults)


def test_underflow_and_overflow_give_no_wrong_number():
    graph = new_graph()
    small = graph.linear([(mpq(1, 10**200), coin(graph, 0))], mpq(1, 10**200))
    lost = graph.mul(mpq(10**300), graph.mul(small, graph.add(small, graph.mul(small, coin(graph, 1)))))
    huge = graph.apply("tanh", graph.apply("exp", graph.mul(mpq(1000), coin(graph, 0))))
    found, overflowed = on_arrays([lost, huge])
    assert agree(found, reference(lost))
    assert isinstance(overflowed, Fault)


def test_rare_huge_values_keep_their_digits():
    graph, x = new_graph(), ONE
    for round_ in range(6):
        x = graph.mul(x, graph.linear([(mpq(1000), coin(graph, round_, mpq(1, 10**6)))], mpq(1, 3)))
    (found,) = on_arrays([x])
    assert agree(found, reference(x))
    assert found.rel_accuracy_bits() > 36


def test_a_draw_with_more_outcomes_than_a_block():
    graph, n = new_graph(), 150_001
    (found,) = on_arrays([graph.mul(uniform(graph, 0, n), coin(graph, 1))])
    assert agree(found, mpq(n - 1, 4))
    assert found.rel_accuracy_bits() > 36


def wandering(graph, rounds, start=SEVENTH, chance=THIRD):
    x = start
    for round_ in range(rounds):
        x = graph.linear([(mpq(-9, 10), graph.apply("abs", x)), (ONE, coin(graph, round_, chance))])
    return graph.apply("abs", x)


def test_terms_that_cancel_still_give_nine_digits():
    graph = new_graph()
    x = wandering(graph, 16)
    gap = graph.sub(graph.pow(graph.add(x, mpq(1, 2000)), mpq(2)), graph.pow(x, mpq(2)))
    (found,) = vectorised.expectations(
        [gap], Valuation(Balls(128, 2048), Effort(10**8)), digits=9, used=set()
    )
    (mean,) = on_arrays([x])
    assert agree(found, mean / 1000 + arb(1) / 2000**2)
    assert found.rel_accuracy_bits() >= 31


def test_the_result_does_not_depend_on_jobs(monkeypatch):
    monkeypatch.setattr(certified, "GRAIN", 20_000)
    node = wandering(new_graph(), 16)
    one, three = (on_arrays([node], jobs)[0] for jobs in (1, 3))
    assert (one.mid(), one.rad()) == (three.mid(), three.rad())


def test_the_deadline_stops_every_thread():
    effort, before = Effort(10**8), threading.active_count()
    effort.progress = lambda task, done: setattr(effort, "deadline", 0.0)
    with pytest.raises(OutOfTime):
        on_arrays([wandering(new_graph(), 28)], jobs=2, effort=effort)
    assert threading.active_count() == before


def test_equal_states_merge_past_the_limit_on_paths():
    graph, used = new_graph(), set()
    walk = graph.sum([coin(graph, round_) for round_ in range(60)])
    assert vectorised.expectations([graph.pow(walk, mpq(2))], valuation(), digits=9, used=used) == [
        15 + 30**2
    ]
    assert used == {"enumeration"}


def test_too_many_paths_are_refused_with_little_work():
    effort = Effort(10**8)
    with pytest.raises(TooMuchWork, match=r"about 1\.3e30 paths.*first 2\d of its 100"):
        vectorised.expectations([wandering(new_graph(), 100)], valuation(effort), digits=9, used=set())
    assert effort.spent < 10**6


def test_certainly_accepts_only_what_holds_on_every_path(monkeypatch):
    monkeypatch.setattr(route, "CHEAP", 0)
    graph = new_graph()
    node = wandering(graph, 8)
    largest = max(value for _, value in every_path(node))
    assert vectorised.certainly([graph.compare("le", node, largest + mpq(1, 10**9))], valuation())
    assert not vectorised.certainly([graph.compare("lt", node, largest)], valuation())


def test_the_estimator_follows_each_entry_of_a_batch():
    graph = new_graph()
    engine = Estimator(graph.effort, max_paths=1000)
    start, chance = graph.input("start"), graph.input("chance")
    node, points = (
        wandering(graph, 6, start, chance),
        [(mpq(3), ZERO), (mpq(1, 7), mpq(1, 3)), (mpq(-2), ONE)],
    )
    starts, chances = np.array(points, float).T
    floats = Floats({start: starts, chance: chances}, engine)
    fixed = [wandering(graph, 6, *point) for point in points]
    assert floats.values([graph.expect(node)])[0] == pytest.approx([float(reference(x)) for x in fixed])
    worst = [float(max(value for _, value in every_path(x))) for x in fixed]
    assert engine.worst([node], floats)[0] == pytest.approx(worst)
    assert floats.work > 0
    with pytest.raises(TooMuchWork):
        floats.values([graph.expect(wandering(graph, 11, start))])


def test_merging_states_changes_no_estimate():
    graph = new_graph()
    start, chance = graph.input("start"), graph.input("chance")
    node = wandering(graph, 5, start, chance)
    # The lanes have different numbers of states.
    inputs = {start: np.array([3, 1 / 7, -2]), chance: np.array([0, 1 / 3, 1])}
    listing, merging = Estimator(graph.effort), Estimator(graph.effort, max_paths=0)
    for method in (Estimator.__call__, Estimator.worst):
        (listed,), (merged,) = (method(engine, [node], Floats(inputs)) for engine in (listing, merging))
        assert merged == pytest.approx(listed)


def huber(rounds, **options):
    return judge(load(HUBER, settings=[f"T={rounds}"]).focused("bound"), Effort(10**8), Engines(**options))


def test_huber_exactly():
    exact = mpq(337314120538512302619726113, 7346640384000000000000000000)
    assert huber(3, digits=None).reading.sides[0] == exact


def test_huber_matches_the_simulator():
    statement = load(HUBER, settings=["T=2"]).focused("bound")
    simulated = Simulator(statement).value(statement.claims["bound"].tree.args[0])
    assert float(huber(2).reading.sides[0]) == pytest.approx(float(simulated), rel=1e-14)


@pytest.mark.parametrize(("rounds", "value"), [(4, 0.0454152276201), (5, 0.0449275587905)])
def test_huber_on_arrays(rounds, value):
    judgement = huber(rounds)
    assert "vectorised enumeration" in judgement.engines
    assert float(judgement.reading.sides[0]) == pytest.approx(value, rel=1e-10)
    assert judgement.reading.sides[0].rel_accuracy_bits() > 36


def test_unsampled_noise_is_not_counted():
    judgement = huber(4, max_paths=100_000)
    assert judgement.verdict == "open"
    assert "110,592 paths" in judgement.reason


@given(
    near=st.sampled_from(["1/2", "-1/2", "1", "2", "0", "-1", "1/3"]),
    off=st.sampled_from(["1/(2*10^16)", "-1/(4*10^16)", "1/10^30", "1/10^400"]),
    scale=st.sampled_from(["2^400", "2^-400", "1 + 10^-30"]),
)
def test_an_exponent_that_rounds_to_a_simple_one_keeps_its_own_bound(near, off, scale):
    theorem = verify.parse("draw c ~ coin(1/2)")
    formula = f"(({scale})*(1 + c))^({near} + {off})"
    whole = theorem.extend(f"claim a: {formula} > 0").statement
    graph = Graph(Effort(10**6))
    node = Tracer(whole, graph).trace(whole.claims["a"].tree.args[0], {})
    valuation = Valuation(Balls(256, 256), graph.effort)
    (found,) = certified.expectations(plan.WalkPlan(Program([(node,)], graph.effort), 10), 1, valuation, 1)
    (truth,) = enumeration.expectations([node], valuation)
    assert isinstance(found, Fault) or found.contains(truth)
