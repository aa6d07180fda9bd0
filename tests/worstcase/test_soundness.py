"""Upper bounds against explicit instances, explicit noise trees and another solver."""

import random
from fractions import Fraction

import numpy as np
import pytest
from support import CASES

import verify
from verify.effort import Effort
from verify.errors import Unsupported
from verify.instance.judge import judge
from verify.kernel.certificate import replay
from verify.kernel.programs.problem import pose
from verify.language.load import loads
from verify.worstcase import DEFAULT_SIZE, analyse
from verify.worstcase.model import Model
from verify.worstcase.solver import solve

# Long steps, so that curvature and noise both matter.
LOCAL_STEPS = """
use "scaffold/convex"
drop step
drop sampling
let N = 2
let S = 1
let K = 2
let T = 1
let beta = 1
let mu = 1/5
let eta_g = 1
let eta_l = 1/2
claim bound: E(norm(X[1] - x_star)^2) <= 9*(norm(x0 - x_star)^2 + lag + sigma^2)
"""
GROWING_NOISE = """
function f[i]
vector x0, x_star
real sigma
index i < 2, t < 3
let F(x) = mean(f[i](x) for i)
assume smoothness: smooth(f[i], 1)
assume convexity: convex(f[i], 1/5)
assume optimum: minimizer(x_star, F)
let X[0] = x0
draw I[t] ~ uniform(2)
draw G[t] ~ oracle(grad(f[I[t]], X[t]), sigma^2 + norm(grad(f[I[t]], X[t]))^2/4)
let X[t+1] = X[t] - G[t]/2
claim bound: E(F(X[2])) - F(x_star) <= norm(x0 - x_star)^2 + norm(grad(f[0], x_star))^2 + sigma^2
"""


def focused(source):
    statement = loads(source)
    return statement.focused(list(statement.claims)[-1])


def case_of(source):
    case = analyse(focused(source), Effort(10**8))
    if case.certificate:
        replay(case.certificate)
    return case


def random_instance(rng, controls):
    """Two clients on a line, with curvature 1/5 or 1 between random kinks and the minimiser at 0."""

    def number():
        return Fraction(rng.randint(-20, 20), 10)

    lines, tilt = ["let d = 1", f"let x0 = [{number()}]", "let x_star = [0]"], number()
    for client, slope in enumerate((tilt, -tilt)):
        right, left = abs(number()), -abs(number())
        inner, bend = rng.choice([("1/2", "-2/5"), ("1/10", "2/5")])
        lines.append(
            f"let f[{client}](x) = {inner}*x[0]^2 + ({slope})*x[0] + ({bend})*max(x[0] - {right}, 0)^2"
            f" + ({bend})*max({left} - x[0], 0)^2"
        )
        lines += [f"let c0[{client}] = [{slope + number() / 4}]"] * controls
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("source", "noises"),
    [
        (
            LOCAL_STEPS,
            [
                "noise G = {[1]: 1/2, [-1]: 1/2}",
                "noise G = {[3]: 1/10, [-1/3]: 9/10}",
                # One client's noise is large where the other's earlier noise pushed it to the right.
                "noise G[r,k,i] = if k > 0 and Y[r,k,1-i][0] > x0[0] then {[2]: 1/5, [-1/2]: 4/5}"
                " else {[1/2]: 4/5, [-2]: 1/5}",
            ],
        ),
        (
            GROWING_NOISE,
            [
                "noise G[t] = {[1]: 1/2, [-1]: 1/2}",
                "noise G[t] = {[sqrt(1 + norm(grad(f[I[t]], X[t]))^2/4)]: 1/2,"
                " [-sqrt(1 + norm(grad(f[I[t]], X[t]))^2/4)]: 1/2}",
                "noise G[t] = if I[0] == 0 then {[2]: 1/5, [-1/2]: 4/5} else {grad(f[I[t]], X[t])/2: 1/2,"
                " -grad(f[I[t]], X[t])/2: 1/2}",
            ],
        ),
    ],
    ids=["local steps", "growing noise"],
)
def test_no_explicit_noise_tree_passes_the_upper_bound(source, noises):
    source += "let sigma = 1\n"
    upper, rng, ratios = case_of(source).upper, random.Random(1), []
    for noise in noises * 5:
        instance = focused(f"{source}{noise}\n{random_instance(rng, 'lag' in source)}")
        judgement = judge(instance, Effort(10**7))
        assert judgement.verdict == "proved", judgement.reason
        ratios.append(judgement.ratio)
    assert upper / 3 < max(ratios) <= upper


ORACLES = """
function f
vector x
index i < 2
assume s: smooth(f, 1)
draw B ~ coin(1/2)
draw U[i] ~ oracle(B*0*x, 1)
draw V[i] ~ oracle(0*U[0], 1)
"""


@pytest.mark.parametrize(
    "claim",
    [
        "E(dot(U[0], V[0])) == 0",
        "E(norm(U[0] + U[1] + V[1])^2) <= 3",
        "E(dot(U[0], grad(f, x + U[1]))) == 0",
        "E(dot(V[0], grad(f, x + U[0]))) == 0",
        "E(dot(U[0], grad(f, x + U[0]) - grad(f, x))) <= 1",
        "E(x + U[0]) == x",
    ],
)
def test_what_holds_for_every_law_is_proved(claim):
    assert case_of(f"{ORACLES}claim a: {claim}").verdict == "proved"


@pytest.mark.parametrize(
    ("claim", "noise"),
    [
        # The law of later noise may depend on earlier noise that its mean never reads.
        (
            "E(dot(U[1], grad(f, x + V[0]))) <= 0",
            "noise U = {[1]: 1/2, [-1]: 1/2}\nnoise V[i] = if U[1][0] > 0 then {[1]: 1/2, [-1]: 1/2} else {0: 1}",
        ),
        # And on an earlier discrete draw.
        (
            "E((2*B - 1)*f(x + V[0])) <= 0",
            "noise U = {0: 1}\nnoise V[i] = if B == 1 then {[1]: 1/2, [-1]: 1/2} else {0: 1}",
        ),
        # A variance does not bound the noise on each path.
        ("norm(U[0])^2 <= 2", "noise U = {[3]: 1/10, [-1/3]: 9/10}\nnoise V = {0: 1}"),
    ],
)
def test_what_some_law_breaks_is_not_proved(claim, noise):
    source = f"{ORACLES}claim a: {claim}\n"
    instance = focused(f"{source}let x = [0]\nlet f(u) = max(u[0], 0)^2/2\n{noise}")
    assert judge(instance, Effort(10**7)).verdict == "refuted"
    assert case_of(source).verdict != "proved"


def test_the_mean_of_a_noisy_gradient_is_declined():
    with pytest.raises(Unsupported):
        case_of(f"{ORACLES}claim a: norm(E(grad(f, x + U[0])))^2 >= E(norm(grad(f, x + U[0]))^2)")


@pytest.mark.parametrize(("room", "verdict"), [("1/8", "proved"), ("1/9", "refuted")])
def test_one_noisy_step_from_any_state(room, verdict):
    source = f"""
function f
vector x0
index t < 2
assume s: smooth(f, 1)
let X[0] = x0
draw G[t] ~ oracle(grad(f, X[t]), 1)
let X[t+1] = X[t] - G[t]/2
claim a: E(f(X[t+1]) given t) <= f(X[t]) - 3/8*norm(grad(f, X[t]))^2 + {room}
"""
    assert case_of(source).verdict == verdict


@pytest.mark.parametrize(("claim", "verdict"), [("E(size)", "proved"), ("size", "refuted")])
def test_a_claim_outside_an_expectation_must_hold_on_every_path(claim, verdict):
    source = f"vector x\ndraw C ~ coin(1/4)\nlet size = norm(2*C*x)^2\nclaim a: {claim} <= norm(x)^2"
    assert case_of(source).verdict == verdict


def test_shuffled_passes_are_branched_on():
    source = """
vector a[i]
index i < 3
draw P ~ permutation(3)
claim a: E(dot(a[P[0]], a[P[1]])) == (norm(sum(a[i] for i))^2 - sum(norm(a[i])^2 for i))/6
"""
    assert case_of(source).verdict == "proved"


@pytest.mark.parametrize(
    "source",
    [
        LOCAL_STEPS + "let sigma = 1",
        GROWING_NOISE,
        (CASES / "sgd.thm").read_text() + "let n = 2\nlet T = 3\nlet mu = 1/10\nlet L = 1\nlet gamma = 1/2",
        (CASES / "gradient_descent.thm").read_text().replace("X[t])/L", "X[t])*3/2")
        + "let T = 12\nlet L = 1",
    ],
    ids=["local steps", "growing noise", "sgd", "long steps"],
)
def test_the_solver_agrees_with_clarabel(source):
    clarabel, sparse = pytest.importorskip("clarabel"), pytest.importorskip("scipy.sparse")
    ((inequality, program, _),) = pose(focused(source), Effort(10**8), DEFAULT_SIZE).goals
    model = Model(program, inequality[:2])
    ours = min(solve(model, Effort(10**8)), key=lambda iterate: iterate.error).value

    # Clarabel gets every fact at once, rebuilt from its exact form.
    facts = [program.fact(int(number)) for number in model.numbers[2:]]
    facts.sort(key=lambda fact: not fact.equality)
    i, j = np.tril_indices(len(model.kept))

    def row(form):
        triangle = model.matrix(form)[model.kept[i], model.kept[j]] * np.where(i == j, 1, np.sqrt(2))
        return np.concatenate([triangle, model.linear(form)])

    cost = -row(inequality.lesser)
    matrix = np.vstack([row(inequality.greater), *(-row(f.form) for f in facts), -np.eye(len(i), len(cost))])
    equalities = sum(fact.equality for fact in facts)
    cones = [
        clarabel.ZeroConeT(1 + equalities),
        clarabel.NonnegativeConeT(len(facts) - equalities),
        clarabel.PSDTriangleConeT(len(model.kept)),
    ]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    nothing = sparse.csc_matrix((len(cost), len(cost)))
    right = np.eye(1, len(matrix))[0]
    theirs = clarabel.DefaultSolver(nothing, cost, sparse.csc_matrix(matrix), right, cones, settings).solve()
    assert ours == pytest.approx(-theirs.obj_val, rel=1e-5)


def test_a_hypothesis_on_the_total_expectation_does_not_bind_each_history():
    source = """
vector x
index t < 2
draw B ~ coin(1/2)
let X[0] = B*x
draw G[t] ~ oracle(0*x, 2)
let X[t+1] = X[t] + G[t]
assume small: E(E(norm(G[1])^2 given 1)) <= 1
claim a: E(B*norm(G[1])^2) <= 1/2
"""
    noise = "let x = [0]\nnoise G[t] = if B == 1 then {[sqrt(2)]: 1/2, [-sqrt(2)]: 1/2} else {0: 1}"
    assert judge(focused(source + noise), Effort(10**7)).verdict == "refuted"
    assert case_of(source).verdict != "proved"


def test_contradictory_hypotheses_prove_nothing():
    theorem = verify.parse("vector x, y\nassume h: norm(x)^2 + 1 <= 0\nclaim a: norm(x)^2 <= 1")
    assert theorem.check()["a"].verdict == "vacuous"


@pytest.mark.parametrize(
    "lines",
    [
        # Read as a slope, the noise would have to vanish at the minimiser.
        "let F(u) = f(u) + E(norm(u - U[0])^2)\nassume m: minimizer(x, F)\nclaim a: E(norm(U[0])^2) <= 1/2",
        "let F(u) = E(dot(u, U[0]))\nclaim a: norm(grad(F, x))^2 >= E(norm(U[0])^2)",
        # The expectation is not over the argument.
        "let F(u) = E(B*f(u))\nclaim a: E(F(B*x)) == E(B*f(B*x))",
    ],
)
def test_an_expectation_inside_a_function_keeps_its_draws_to_itself(lines):
    with pytest.raises(Unsupported):
        case_of(ORACLES + lines)


@pytest.mark.parametrize(
    "lines",
    [
        "claim a: grad(F, x) == grad(F, x)",
        "claim a: 0*norm(grad(F, x))^2 <= 0",
        "assume g: norm(grad(F, x)) <= 1\nclaim a: norm(x)^2 >= 0",
    ],
)
def test_a_gradient_that_may_not_exist_is_declined_even_if_nothing_needs_it(lines):
    with pytest.raises(Unsupported):
        case_of(f"function f\nvector x\nassume s: smooth(f, 1)\nlet F(u) = f(u) + norm(u)\n{lines}")


COMPOSITE = """
function f, h
vector x, y
let F(u) = f(u) + h(u)
assume s: smooth(f, 1) and convex(f, 1/2)
assume c: convex(h, 0)
"""


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        ("claim a: h((x + 2*y)/3) <= (h(x) + 2*h(y))/3", "proved"),
        ("draw B ~ coin(1/3)\nclaim a: h(E(x + B*y)) <= E(h(x + B*y))", "proved"),
        ("assume m: minimizer(x, F)\nclaim a: F(y) - F(x) >= norm(y - x)^2/4", "proved"),
        ("assume m: minimizer(x, F)\nclaim a: F(y) - F(x) >= norm(y - x)^2/3", "refuted"),
        ("claim a: (h(x) + h(y))/2 <= h((x + y)/2) + norm(x - y)^2", "refuted"),
    ],
)
def test_a_function_that_is_only_convex_is_read_by_value(lines, verdict):
    assert case_of(COMPOSITE + lines).verdict == verdict


@pytest.mark.parametrize(
    "lines",
    [
        # False for h = |u| and x = 0, where the two minimisers need different subgradients.
        "assume m: minimizer(x, F) and minimizer(x, h)\nclaim a: grad(f, x) == 0",
        "let H(u) = f(u) - h(u)\nassume m: minimizer(x, H)\nclaim a: H(y) >= H(x)",
        "draw G ~ oracle(x, 1)\nclaim a: h(x) <= E(h(G))",
        "claim a: h(y) >= h(x) + dot(grad(h, x), y - x)",
        "function g\nclaim a: g(x) <= g(y)",
    ],
)
def test_where_a_subgradient_will_not_do_the_claim_is_declined(lines):
    with pytest.raises(Unsupported):
        case_of(COMPOSITE + lines)
