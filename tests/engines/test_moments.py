"""Moments against unrolled enumeration, on the field's algorithms and on random small runs."""

import pytest
from flint import arb
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st
from support import statement

from verify.effort import Effort
from verify.engines import enumeration
from verify.engines.moments import MomentTracer, balls, rounded, solve
from verify.engines.trace import Tracer
from verify.graph.builder import Graph
from verify.graph.floats import Floats
from verify.graph.node import Fault
from verify.graph.numbers import Balls, ball
from verify.graph.valuation import EXACT_BITS, Valuation
from verify.instance.noise import noise_obligations
from verify.rationals import dyadic

LINE = """
    integer N, T
    index i < N, j < N, t < T
    function f[i]
    let d = 1
    let N = 3
    let T = 3
    let f[i](x) = (i + 1)/4*(x[0] - i)^2
    let F(x) = mean(f[i](x) for i)
    let x0 = [3]
"""
PLANE = """
    integer N, T
    index i < N, j < N, t < T
    function f[i]
    let d = 2
    let N = 2
    let T = 2
    let f[i](x) = x[0]^2 + i*x[0]*x[1] + (2 - i)*x[1]^2/2 - x[i]
    let F(x) = mean(f[i](x) for i)
    let x0 = [1, -2]
"""
SGD = """
    let X[0] = x0
    draw I[t] ~ uniform(N)
    let X[t+1] = X[t] - gamma[t]*grad(f[I[t]], X[t])
"""
CONSTANT_SGD = SGD + "    let gamma[t] = 1/5\n"
NOISY = """
    let X[0] = x0
    let g[t] = grad(F, X[t])
    draw G[t] ~ oracle(g[t], 2 + norm(g[t])^2)
    let X[t+1] = X[t] - G[t]/4
"""
COIN = "\n    noise G = {[1]: 1/2, [-1]: 1/2}\n"
LOCAL = """
    let X[0,i] = x0
    draw G[t,i] ~ oracle(grad(f[i], X[t,i]), 2)
    noise G = {[2]: 1/3, [-1]: 2/3}
    let Y[t,i] = X[t,i] - G[t,i]/(t + 4)
    let X[t+1,i] = if mod(t + 1, 2) == 0 then mean(Y[t,j] for j) else Y[t,i]
    let M[t] = mean(X[t,i] for i)
"""
SCAFFOLD = """
    integer K
    let K = 2
    index k < K
    draw U[i] ~ {[1]: 1/2, [0]: 1/2}
    let C[0,i] = U[i]
    let X[0] = x0
    let Y[t,0,i] = X[t]
    let Y[t,k+1,i] = Y[t,k,i] - (grad(f[i], Y[t,k,i]) - C[t,i] + mean(C[t,j] for j))/5
    draw B[t] ~ subset(N, 2)
    let C[t+1,i] = if i in B[t] then grad(f[i], Y[t,1,i]) else C[t,i]
    let X[t+1] = mean(Y[t,K,i] for i in B[t])
"""
DISTANCE = "E(norm(X[T])^2)"

# Each run with formulas that moments must do without unrolling.
RUNS = {
    "sgd": (
        LINE + CONSTANT_SGD,
        [
            DISTANCE,
            "sum(E(norm(X[t+1] - X[t])^2) for t)",
            "sum(E(norm(X[t] - E(X[t]))^2) for t)",
            "E(norm(X[T] - E(X[T]))^2)",
            "sum(E(norm(E(X[t+1] given t) - X[t])^2) for t)",
            "sum(E(E(F(X[t+1]) given t) - F(X[t])) for t)",
            "E(dot(X[1], X[T])) + E(dot(X[T], X[0]))",
            "E(X[T])[0] + E(f[I[1]](X[1])) + E(I[2]^2)",
            "E(mean(norm(grad(F, X[t]))^2 for t))",
            "E(F(mean(X[t] for t in 1..T)))",
            "E(F(sum((2/3)^(-t - 1)*X[t] for t in 1..T)/9)) + E(sum((-2)^t*F(X[t]) for t))",
            "sum(E(F(mean(X[s] for s in t..t+1))) for t)",
            "E(norm(mean(X[t] for t) - X[T])^2)",
            "sum(E(F(mean(X[s] for s in 0..t))) for t)",
            "E(F(X[2*1])) + sum(E(F(X[2*t])) for t in 0..1)",
        ],
    ),
    "a random output": (
        LINE + CONSTANT_SGD + "    draw R ~ uniform(T)\n    let out = X[R+1]\n",
        ["E(norm(grad(F, X[R]))^2)", "E(R*F(out))", "E(dot(X[R], mean(X[t] for t in 0..R)))"],
    ),
    "schedule": (
        PLANE + SGD + "    let gamma[t] = if t <= T/2 - 1 then 1/6 else 2/(t + 9)\n",
        [DISTANCE, "E(F(sum((t + 1)*X[t] for t)/sum(t + 1 for t)))"],
    ),
    "listed steps": (
        LINE
        + SGD
        + "    real gamma[t]\n    let gamma[0] = 1/2\n    let gamma[1] = 1/3\n    let gamma[2] = 0\n",
        [DISTANCE, "E(F(mean(X[t] for t in 1..T)))"],
    ),
    "recursive steps": (
        LINE + SGD + "    let gamma[0] = 1/2\n    let gamma[t+1] = gamma[t]/(1 + gamma[t])\n",
        [DISTANCE],
    ),
    "irrational steps": (LINE + SGD + "    let gamma[t] = 1/sqrt(t + 2) - exp(-3)\n", [DISTANCE]),
    "root noise": (
        LINE + NOISY + "    noise G[t] = {[sqrt(1 + g[t][0]^2)]: 1/2, [-sqrt(1 + g[t][0]^2)]: 1/2}\n",
        [DISTANCE, "E(norm(G[1] - g[1])^2)"],
    ),
    "proportional noise": (
        PLANE + NOISY + "    noise G[t] = {g[t]/2 + [1, 0]: 1/2, -g[t]/2 - [1, 0]: 1/2}\n",
        [DISTANCE],
    ),
    "local sgd": (
        LINE.replace("N = 3", "N = 2") + LOCAL,
        ["E(F(M[T]))", "sum(E(mean(norm(X[t,i] - M[t])^2 for i)) for t)", "E(F(mean(M[t] for t)))"],
    ),
    "scaffold": (
        LINE.replace("T = 3", "T = 2") + SCAFFOLD,
        [
            DISTANCE,
            "sum(E(mean(mean(norm(Y[t,k,i] - X[t])^2 for k) for i)) for t)",
            "sum(E(sum(norm(C[t+1,i] - X[t+1])^2 for i in B[t])) for t)",
            "E(dot(U[0], X[T]))",
            "sum(mean(E(norm(Y[t,k,i] - X[t])^2) for i, k) for t) + sum(E(C[T,i]) for i)[0]",
        ],
    ),
    "inner noise": (
        LINE.replace("T = 3", "T = 2")
        + """
    let X[0] = x0
    let Y[t,0] = X[t]
    draw G[t,k] ~ oracle(grad(F, Y[t,k]), 1 + norm(Y[t,k])^2)
    noise G[t,k] = {[abs(Y[t,k][0])]: 1/2, [-abs(Y[t,k][0])]: 1/2}
    draw A[t,k] ~ coin(1/3)
    let Y[t,k+1] = Y[t,k] - A[t,k]*G[t,k]/3
    let X[t+1] = Y[t,2]
    """,
        [DISTANCE, "E(norm(E(X[2] given 1))^2)"],
    ),
    "local sampling": (
        PLANE
        + """
    index k < 2
    let X[0] = x0
    let Y[t,0,i] = X[t]
    draw J[t,k,i] ~ uniform(N)
    let Y[t,k+1,i] = Y[t,k,i] - grad(f[J[t,k,i]], Y[t,k,i])/(i + 3)
    let X[t+1] = mean(Y[t,2,i] for i)
    """,
        [
            DISTANCE,
            "E(J[1,0,0]*X[T][0])",
            "E(norm(E(X[2] given 1, 1))^2) + E(f[J[1,1,0]](Y[1,1,0]))",
            "E(sum(F(Y[t,1,0]) for t))",
        ],
    ),
    "saga": (
        LINE
        + """
    let X[0] = x0
    let A[0,i] = grad(f[i], x0)
    draw J[t] ~ uniform(N)
    let X[t+1] = X[t] - (grad(f[J[t]], X[t]) - A[t,J[t]] + mean(A[t,i] for i))/5
    let A[t+1,i] = if i == J[t] then grad(f[i], X[t]) else A[t,i]
    """,
        [DISTANCE],
    ),
    "scaffnew": (
        PLANE
        + """
    let X[0,i] = x0
    let H[0,i] = 0*x0
    let Y[t,i] = X[t,i] - (grad(f[i], X[t,i]) - H[t,i])/4
    draw A[t] ~ coin(1/3)
    let X[t+1,i] = if A[t] == 1 then mean(Y[t,j] for j) else Y[t,i]
    let H[t+1,i] = H[t,i] + 4/3*(X[t+1,i] - Y[t,i])
    """,
        ["E(sum(norm(X[T,i])^2 + norm(H[T,i])^2 for i))"],
    ),
    "reshuffling": (
        LINE.replace("T = 3", "T = 2")
        + """
    let X[0] = x0
    draw P[t] ~ permutation(N)
    let Y[t,0] = X[t]
    let Y[t,k+1] = Y[t,k] - grad(f[P[t][k]], Y[t,k])/4
    let X[t+1] = Y[t,N]
    """,
        [DISTANCE],
    ),
    "rand-k": (
        PLANE
        + """
    index c < d
    let X[0] = x0
    let H[0,i] = 0*x0
    draw Q[t,i] ~ subset(d, 1)
    let M[t,i] = [if c in Q[t,i] then d*(grad(f[i], X[t]) - H[t,i])[c] else 0 for c]
    let X[t+1] = X[t] - mean(H[t,i] + M[t,i] for i)/9
    let H[t+1,i] = H[t,i] + M[t,i]/2
    """,
        [DISTANCE],
    ),
    "participation": (
        LINE.replace("T = 3", "T = 2")
        + """
    let X[0] = x0
    draw A[t,i] ~ coin((i + 1)/5)
    let X[t+1] = X[t] - sum(A[t,i]*grad(f[i], X[t]) for i)/max(1, sum(A[t,i] for i))
    """,
        [DISTANCE],
    ),
    "heavy ball": (
        LINE
        + """
    let X[0] = x0
    draw G[t] ~ oracle(grad(F, X[t]), 1)
    let X[t+1] = X[t] - G[t]/4 + (if t > 0 then X[t] - X[t-1] + G[t-1]/t else 0*x0)/3
    """
        + COIN,
        [DISTANCE],
    ),
    "two first rules": (
        LINE
        + """
    let X[0] = x0
    draw G[t] ~ oracle(grad(F, X[t]), 1)
    let X[1] = x0 - G[0]
    let X[t+2] = X[t+1]/2 - G[t+1]/4 + (X[t+1] - X[t])/3
    """
        + COIN,
        [DISTANCE, "sum(E(F(X[t])) for t)"],
    ),
    "momentum": (
        LINE
        + """
    let X[0] = x0
    draw G[t] ~ oracle(grad(F, X[t]), 1)
    let M[0] = G[0]
    let M[t+1] = M[t]/2 + G[t+1]
    let X[t+1] = X[t] - M[t]/4
    """
        + COIN,
        [DISTANCE, "sum(E(dot(M[t], G[t])) for t)"],
    ),
    "dual averaging": (
        LINE
        + """
    let X[0] = x0
    draw G[t] ~ oracle(grad(F, X[t]), 1)
    let X[t+1] = x0 - sum(G[s] for s in 0..t)/(t + 2)
    """
        + COIN,
        [DISTANCE],
    ),
    "five dimensions": (
        """
    integer T
    index t < T, c < d
    function f[t]
    let d = 5
    let T = 2
    let f[t](x) = sum((x[c] + (t + 1)*x[mod(c + t + 1, d)] - c)^2 for c)
    let X[0] = [c for c]
    draw I[t] ~ uniform(2)
    let X[t+1] = X[t] - grad(f[I[t]], X[t])/50
    """,
        [DISTANCE],
    ),
}
FORMULAS = [
    pytest.param(run, formula, id=f"{name}-{n}")
    for name, (run, formulas) in RUNS.items()
    for n, formula in enumerate(formulas)
]
PASSES = {
    "stepwise": balls.stepwise,
    "powers": lambda schedule: (balls.powers if len(schedule.ticks) == 1 else balls.stepwise)(schedule),
    "hardware": lambda schedule: rounded.carry(schedule, rounded.LONG_BITS),
    "mpfr": lambda schedule: rounded.carry(schedule, 100),
}


def traced(run, formula, moments=True):
    whole = statement(f"{run.rstrip()}\n    claim c: {formula} >= 0")
    graph = Graph(Effort(10**8))
    tracer = MomentTracer(whole, graph, 9, set()) if moments else Tracer(whole, graph)
    for oracle in whole.oracles:
        noise_obligations(tracer, oracle)
    return graph, tracer.guarded(lambda: tracer.trace(whole.claims["c"].tree.args[0], {}))


def evaluated(graph, value, engine=None, bits=128):
    """Without an engine, any expectation that was unrolled raises."""
    return Valuation(Balls(bits, EXACT_BITS), graph.effort, engine).value(value)


def enumerated(run, formula):
    return evaluated(*traced(run, formula, moments=False), enumeration.expectations, bits=512)


def assert_encloses(enclosure, truth, error=1e-11):
    ends = (truth, truth) if type(truth) is mpq else (dyadic(truth.mid()),) * 2
    if type(enclosure) is mpq:
        assert abs(enclosure - ends[0]) <= (0 if type(truth) is mpq else mpq(1, 2**400))
        return
    middle, radius = dyadic(enclosure.mid()), dyadic(arb(enclosure.rad()))
    assert abs(middle - ends[0]) <= radius <= error * (1 + abs(middle))


def assert_agrees(run, formula, truth):
    graph, value = traced(run, formula)
    result = evaluated(graph, value)
    if type(truth) is mpq and "sqrt" not in run:
        assert result == truth
    assert_encloses(result, truth)
    for carry in PASSES.values():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(solve, "carry", lambda schedule, digits, carry=carry: carry(schedule))
            assert_encloses(evaluated(graph, value), truth, 1e-9)
    assert Floats({}).values([value])[0] == pytest.approx(float(ball(truth)), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(("run", "formula"), FORMULAS)
def test_every_pass_agrees_with_enumeration(run, formula):
    assert_agrees(run, formula, enumerated(run, formula))


FRACTIONS = st.builds("({}/{})".format, st.integers(-3, 3), st.integers(1, 3))
SCALES = FRACTIONS | st.sampled_from(["1/(t + 2)", "mod(t, 2)", "(if t < 1 then 2 else 1/2)"])
INDICATORS = st.sampled_from(
    ["0 in B[t]", "1 in B[t] and 2 in B[t]", "A[t] == 1", "J[t] == 1", "J[t] < 1", "t == 1"]
)


def affine(leaves):
    return st.recursive(
        st.sampled_from(leaves) | FRACTIONS,
        lambda inner: st.one_of(
            st.builds("({} + {})".format, inner, inner),
            st.builds("{}*{}".format, SCALES, inner),
            st.builds("(if {} then {} else {})".format, INDICATORS, inner, inner),
            st.builds("mean({} + i*u[t] for i in B[t])".format, inner),
        ),
        max_leaves=4,
    )


LEAVES = ["u[t]", "v[t]", "G[t]", "W", "J[t]*u[t]", "(if t > 0 then u[t-1] else 1)"]


@settings(max_examples=60)
@given(
    updates=st.tuples(affine(LEAVES), affine([*LEAVES, "u[t+1]"])),
    factors=st.tuples(affine([*LEAVES, "v[t+1]"]), affine([*LEAVES, "u[t+1]"])),
    noise=st.sampled_from(["1", "u[t]", "1/(t + 1)", "(v[t] - 1)*(t + 1)"]),
    size=st.integers(1, 3),
    form=st.sampled_from(["sum(E({}*{}) for t in 0..1)", "E(sum({}*{} for t in 0..1))"]),
)
def test_random_runs_agree_with_enumeration(updates, factors, noise, size, form):
    run = f"""
    draw W ~ {{2: 1/4, -1: 3/4}}
    let u[0] = 1
    let v[0] = W
    draw G[t] ~ oracle(u[t] - v[t], 2*({noise})^2)
    noise G[t] = {{2*({noise}): 1/3, -({noise}): 2/3}}
    draw B[t] ~ subset(3, {size})
    draw A[t] ~ coin(2/5)
    draw J[t] ~ uniform(2)
    let u[t+1] = v[t]/2 + {updates[0]}
    let v[t+1] = u[t] - v[t] + {updates[1]}
    """
    formula = form.format(f"(v[t] + {factors[0]})", factors[1])
    assert_agrees(run, formula, enumerated(run, formula))


UNDEFINED = {
    "a step size": (LINE + SGD + "    let gamma[t] = 1/(t - 1)\n", DISTANCE),
    "a step size out of range": (LINE + SGD + "    real gamma[t]\n    let gamma[t] = 1/5\n", "E(F(X[T+1]))"),
    "an iterate that is multiplied by zero": (LINE + SGD + "    let gamma[t] = 1/(t - 1)\n", "E(0*F(X[T]))"),
    "a round before the first": (LINE + CONSTANT_SGD, "sum(E(F(X[t-1])) for t in 0..T)"),
    "a client out of range": (LINE + CONSTANT_SGD.replace("uniform(N)", "uniform(N + 1)"), DISTANCE),
    "a law": (LINE + CONSTANT_SGD + "    draw A[t] ~ coin(t/2)\n", "E(A[3]*F(X[3]))"),
    "a weight": (LINE + CONSTANT_SGD, "E(F(sum(X[t]/(t - 1) for t)))"),
    "a root on some paths": (LINE + CONSTANT_SGD, "E(sqrt(X[T][0] - 11/5)^2)"),
    "one term of a long sum": (LINE + CONSTANT_SGD, "sum(E(F(X[t]))/(t - 2) for t in 0..40)"),
    "a zero base": (LINE + CONSTANT_SGD, "sum(0^(30 - t) for t in 0..40)"),
}


@pytest.mark.parametrize(("run", "formula"), UNDEFINED.values(), ids=UNDEFINED)
def test_what_is_undefined_stays_undefined(run, formula):
    result = evaluated(*traced(run, formula), enumeration.expectations)
    assert isinstance(result, Fault)
    assert result.certain


def test_a_fault_in_a_later_round_spares_earlier_ones():
    run = LINE + SGD + "    let gamma[t] = 1/(t - 3)\n"
    formula = f"(if {DISTANCE} >= 0 then {DISTANCE} else E(F(X[5])))"
    assert evaluated(*traced(run, formula), enumeration.expectations) == enumerated(run, DISTANCE)


@pytest.mark.parametrize(
    "formula",
    [
        "E(norm(X[T])^4)",
        "E(abs(X[T][0] - 2))",
        "E(min(F(X[t]) for t))",
        "E(sum(F(X[t]) for t)^2)",
        "E(I[0]*F(X[T]))",
    ],
)
def test_other_formulas_are_unrolled(formula):
    run = LINE + CONSTANT_SGD
    both = f"{DISTANCE} + {formula} + E(F(X[2]))"
    assert evaluated(*traced(run, both), enumeration.expectations) == enumerated(run, both)
