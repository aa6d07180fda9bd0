"""The simulator disputes a witness that clearly breaks a hypothesis, and no other."""

import pytest
from support import judged, statement

from verify.check import claim, methods
from verify.check.spotcheck import broken_hypothesis
from verify.effort import Effort
from verify.instance.evidence import Evidence
from verify.options import Options

WITNESS = """
index i < 3, t < 2
let d = 2
let L = 2
let zero = 0
let tiny = 1/10^80
let x0 = [3, -1]
let a[i] = i/3
let small = L < 1
let f(x) = norm(x - [1, 0])^2
let huber(x) = if abs(x[0]) <= 1 then x[0]^2/2 else abs(x[0]) - 1/2
let far(x) = x[0]^2/2 + max(x[0] - 20, 0)^2
let cap(x) = -norm(x)^2
let slope(x) = norm(grad(f, x))^2
let X[0] = x0
draw I[t] ~ uniform(3)
let X[t+1] = X[t]*(10 + I[t])
claim c: E(f(X[2])) < 0
"""
ORACLE = """
index t < 3
let d = 1
let X[0] = [1]
draw G[t] ~ oracle(X[t], {})
let X[t+1] = X[t] - G[t]/2
noise G[t] = {}
claim c: E(norm(X[1])^2) < 0
"""


def disputed(source):
    return broken_hypothesis(statement(source), Effort(10**6))


@pytest.mark.parametrize(
    "hypothesis",
    [
        "L <= 2 - 1/10^20",
        "zero > 0",
        "0 < L < 1",
        "a[i] < 1/2",
        "L < 1 or L > 3",
        "L > 1 implies small",
        "not L > 1",
        "if L > 1 then x0 == [3, 1] else L > 0",
        "any(a[i] > 1 for i)",
        "I[t] < 3/2",
        "E(I[0]) <= 99/100",
        "E(X[t+1][0] given t) <= 10*X[t][0]",
        "smooth(f, 199/100)",
        "smooth(cap, 1)",
        "smooth(far, 1)",
        "convex(f, 201/100)",
        "convex(f, -1)",
        "convex(huber, 1/2)",
        "quadratic(huber)",
        "minimizer([1, 1/1000], f)",
        "lower_bound(1/100, huber)",
        "all(norm(grad(f, x)) <= 10 for vector x)",
        "all(s^2 >= s + 1/10 for real s)",
        "smooth(f, 2) and L < 1",
    ],
)
def test_a_broken_hypothesis_is_found(hypothesis):
    source = f"{WITNESS}assume fine: L > 0\nassume doctored: {hypothesis}"
    assert judged(source).verdict == "vacuous"
    assert disputed(source) == "the hypothesis `doctored`"


@pytest.mark.parametrize(
    "hypothesis",
    [
        "sqrt(L)^2 == 2 and 3*a[1] >= 1 and 3*a[1] <= 1",
        "tiny > 0 and 1 + tiny > 1 and 1 + tiny != 1",
        "not 1 + tiny <= 1",
        "1 + tiny <= 1 implies L < 0",
        "(if tiny > 0 then 1 else 0) == 1",
        "(if tiny^20 > 0 then 1 else 0) == 1",
        "(10^200 + 1) - 10^200 > 1/2",
        "(10^3000 + 1) - 10^3000 > 1/2",
        "zero == 0 or 1/zero > 1",
        "E(X[t+1][0] given t) == 11*X[t][0]",
        "smooth(f, 2) and convex(f, 2) and quadratic(f) and minimizer([1, 0], f) and lower_bound(0, f)",
        "smooth(huber, 1) and convex(huber, 0)",
        "not smooth(far, 2) and not quadratic(far)",
        "all(norm(grad(f, x))^2 == 4*f(x) for vector x)",
        "not all(s < 1000 for real s)",
        "grad(slope, x0) == [16, -8]",
    ],
)
def test_a_hypothesis_that_only_just_holds_is_not_disputed(hypothesis):
    source = f"{WITNESS}assume tight: {hypothesis}"
    assert judged(source).verdict == "refuted"
    assert disputed(source) is None


@pytest.mark.parametrize(
    ("variance", "noise", "is_admissible"),
    [
        ("2", "{[sqrt(2)]: 1/2, [-sqrt(2)]: 1/2}", True),
        ("2", "{[2]: 1/3, [-1]: 2/3}", True),
        ("norm(X[t])^2", "{X[t]: 1/2, -X[t]: 1/2}", True),
        ("4", "{[t]: 1/2, [-t]: 1/2}", True),
        ("3", "{[t]: 1/2, [-t]: 1/2}", False),
        ("2", "{[1]: 1/3, [-1]: 2/3}", False),
        ("2", "{[1]: 1/(t + 2), [-1]: 1/(t + 2)}", False),
        ("norm(X[t])^2", "{[1]: 1/2, [-1]: 1/2}", False),
    ],
)
def test_noise(variance, noise, is_admissible):
    source = ORACLE.format(variance, noise)
    assert (judged(source).verdict == "refuted") == is_admissible
    assert disputed(source) == (None if is_admissible else "the condition on the noise of `G`")


def test_what_is_out_of_reach_is_skipped_and_the_rest_is_still_checked():
    source = """
    index t < 40
    vector x_star
    let d = 1
    let f(x) = x[0]^4/4 - x[0]^2 + x[0]/10
    draw B[t] ~ coin(1/2)
    assume optimum: minimizer(x_star, f) and x_star[0] < -1
    assume long: E(sum(B[t] for t)) == 20
    claim c: 1 < 0
    """
    assert disputed(source) is None
    assert disputed(source + "assume last: f([0]) > 1") == "the hypothesis `last`"


def test_a_disputed_witness_leaves_the_claim_open():
    source = f"{WITNESS}assume step: L <= 1"
    doctored = Evidence(source, "refuted", "every hypothesis holds, and the claim fails")
    plan = claim.decide(statement(source), Options())
    (task,) = next(plan)
    assert task.function is methods.as_instance
    (task,) = plan.send([(doctored, False)])
    with pytest.raises(StopIteration) as end:
        plan.send([task.function(*task.arguments, Effort(task.work))])
    result = end.value.value
    assert (result.verdict, result.confirmed, result.witness) == ("open", False, None)
    assert "simulator finds the hypothesis `step` false" in result.reason
