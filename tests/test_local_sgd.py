"""The bundled Local SGD paper: its files are complete, and its point about quadratics holds exactly."""

from collections import Counter
from fractions import Fraction

import pytest
from support import ROOT

import verify

FILES = sorted((ROOT / "statements" / "local_sgd").glob("*.thm"))

# Two workers, six steps and skewed noise. The curvature is 1 near the minimiser and 1 - L_R beyond.
RUN = """
    use "local_sgd/run"
    use "local_sgd/decomposition"
    let d = 1
    let M = 2
    let K = 6/H
    let Q(x) = (1 - L_R)*x[0]^2/2
    let R(x) = L_R*(if abs(x[0]) <= 1/6 then x[0]^2/2 else abs(x[0])/6 - 1/72)
    let x_star = [0]
    let x0 = [1/10]
    let gamma[t] = 1/6
    let sigma = 1
"""
STEADY_NOISE = "let rho = 0\nnoise G = {[2]: 1/5, [-1/2]: 4/5}"
GROWING_NOISE = "let rho = 1\nnoise G[t,m] = {[1]: 1/4, [-1]: 1/4, g[t,m]: 1/4, -g[t,m]: 1/4}"


def gap(eps, local_steps, noise=STEADY_NOISE, time=6):
    return verify.parse(RUN).extend(noise).fix(L_R=eps, H=local_steps).evaluate(f"Delta[{time}]")


@pytest.fixture(scope="module")
def statements():
    return [verify.load(path).statement for path in FILES]


@pytest.fixture(scope="module")
def claims(statements):
    return {
        name: {"verdict": statement.expected.get(name), **statement.notes.get(name, {})}
        for statement in statements
        for name in statement.claims
    }


@pytest.mark.parametrize("local_steps", [1, 2, 3, 6])
def test_on_a_quadratic_the_gap_is_that_of_minibatch_sgd(local_steps):
    contraction = Fraction(5, 6) ** 2
    variance = Fraction(1, 6) ** 2 / 2 * sum(contraction**t for t in range(6))
    assert gap(0, local_steps) == (contraction**6 / 100 + variance) / 2


def test_the_cost_of_local_steps_grows_with_epsilon():
    small, large = (gap(eps, 3) - gap(eps, 1) for eps in (Fraction(1, 5), Fraction(4, 5)))
    assert 0 < small < large


def test_noise_that_grows_with_the_gradient_brings_back_the_dependence():
    assert gap(0, 1, GROWING_NOISE, time=2) < gap(0, 2, GROWING_NOISE, time=2)


def test_every_file_loads_and_has_a_title_of_its_own(statements):
    titles = {statement.title for statement in statements} - {""}
    assert len(titles) == len(FILES) > 0


def test_claim_names_are_unique(statements):
    counts = Counter(name for statement in statements for name in statement.claims)
    assert [name for name, count in counts.items() if count > 1] == []


def test_every_claim_has_a_verdict_and_a_place(claims):
    assert [name for name, claim in claims.items() if not (claim["verdict"] and claim.get("place"))] == []


def test_every_finding_has_a_consequence_and_a_repair(claims):
    findings = [claim for claim in claims.values() if claim["verdict"] in ("refuted", "undefined")]
    assert findings
    assert [claim["place"] for claim in findings if not {"repair", "consequence"} <= claim.keys()] == []


def test_every_repair_names_a_claim_that_stands(claims):
    repairs = {claim["repair"] for claim in claims.values() if "repair" in claim}
    standing = {name for name, claim in claims.items() if claim["verdict"] in ("proved", "open")}
    assert repairs - standing == set()
