"""Known worst cases, and claims that are tight."""

import pickle
from fractions import Fraction

import pytest
from support import CASES

from verify.effort import Effort
from verify.engines.simulator import Simulator
from verify.errors import TooMuchWork, Unsupported
from verify.instance.judge import judge
from verify.kernel.certificate import replay
from verify.language import text
from verify.language.load import loads
from verify.worstcase import analyse

DESCENT = (CASES / "gradient_descent.thm").read_text()
CONVEX = "function f\nvector x, y, z, x_star\nassume s: smooth(f, 2)\nassume c: convex(f, 1/2)\n"
MINIMISED = CONVEX + "assume m: minimizer(x_star, f)\n"


def statement(source, settings=""):
    loaded = loads(source, settings=settings.split())
    return loaded.focused(list(loaded.claims)[-1])


def worst(source, settings=""):
    case = analyse(statement(source, settings), Effort(10**8))
    if case.verdict == "proved":
        assert "holds for every function" in replay(case.certificate).sentence
    if case.verdict == "refuted":
        assert judge(loads(text.statement(case.witness)), Effort(10**7)).verdict == "refuted"
    return case


def scaffold(sizes, rest, name='use "scaffold/convex"'):
    fixed = " ".join(f"{symbol}={size}" for symbol, size in zip("NSKT", sizes, strict=True))
    return worst(name, f"{fixed} beta=1 eta_g=1 {rest}")


@pytest.mark.parametrize(
    ("sizes", "mu", "value"),
    [
        ((2, 1, 1, 2), "0", 0.01219512),
        ((2, 1, 1, 2), "1/10", 0.01220629),
        ((2, 1, 2, 3), "0", 0.01807242),
        ((2, 1, 2, 3), "1/10", 0.01809428),
        ((3, 1, 2, 3), "0", 0.01807238),
        ((2, 1, 2, 4), "1/10", 0.02384513),
    ],
)
def test_the_convex_scaffold_table(sizes, mu, value):
    case = scaffold(sizes, f"sigma=0 eta_l=1/(81*K) mu={mu}")
    assert case.verdict == "proved"
    assert case.worst[0] <= case.worst[1]
    assert [float(end) for end in case.worst] == pytest.approx([value, value], rel=1e-5)


@pytest.mark.parametrize(
    ("name", "rest"),
    [
        ("convex", "sigma=1 mu=1/10 eta_l=1/(81*K)"),
        ("convex", "sigma=1/1000 mu=1 eta_l=1/(81*K)"),
        ("convex", "mu=0 eta_l=1/(81*K)"),
        ("nonconvex", "sigma=0 eta_l=1/77"),
        ("nonconvex", "sigma=1 eta_l=(S/N)^(2/3)/(24*K)"),
    ],
)
def test_scaffold_at_its_step_caps(name, rest):
    case = scaffold((2, 1, 2, 2), rest, f'use "scaffold/{name}"')
    assert case.verdict == "proved"
    assert case.worst[1] * Fraction(9999, 10000) < case.worst[0] <= case.worst[1]


@pytest.mark.parametrize(
    ("name", "rest"),
    [
        ("no_lag_term", "mu=0 eta_l=1/162"),
        ("flipped_correction", "mu=0 eta_l=1/162"),
        ("cold_start", "eta_l=1/80"),
    ],
)
def test_false_variants_of_scaffold_fail_on_a_line(name, rest):
    case = scaffold((2, 1, 2, 2), f"sigma=0 {rest}", (CASES / "false" / f"{name}.thm").read_text())
    assert case.verdict == case.judgement.verdict == "refuted"
    assert "let d = 1" in text.statement(case.witness)


@pytest.mark.parametrize(
    ("steps", "constant"), [(1, 1), (2, 3), (5, "1e6"), (5, "1e-4"), (7, "sqrt(4)"), (13, "1/3"), (20, 1)]
)
def test_gradient_descent_is_proved_though_tight(steps, constant):
    case = worst(DESCENT, f"T={steps} L={constant}")
    assert case.verdict == "proved"
    assert 1 - 1e-6 < case.worst[0] <= case.worst[1] == 1


@pytest.mark.parametrize("steps", [3, 20])
@pytest.mark.parametrize(("factor", "verdict"), [("0.999", "refuted"), ("1.001", "proved")])
def test_gradient_descent_moved_by_a_thousandth(steps, factor, verdict):
    case = worst(DESCENT.replace("<= L*", f"<= {factor}*L*"), f"T={steps} L=1")
    assert case.verdict == verdict
    assert case.worst[0] <= 1 / Fraction(factor) <= case.worst[1]


def test_heavy_ball_is_refuted_and_the_simulator_agrees():
    case = worst((CASES / "false/heavy_ball.thm").read_text(), "T=4 mu=1 L=25")
    assert case.verdict == "refuted"
    assert "let d = 1" in text.statement(case.witness)
    assert not Simulator(case.witness).value(case.witness.claims["bound"].tree)


STEPS = "let X[0] = x\nlet X[t+1] = X[t] - grad(f, X[t])/3\nindex t < 9\n"


@pytest.mark.parametrize(
    "source",
    [
        CONVEX + "claim a: f(y) <= f(x) + dot(grad(f, x), y - x) + norm(y - x)^2",
        CONVEX + "claim a: f(x - grad(f, x)/2) - f(x) <= -norm(grad(f, x))^2/4",
        CONVEX + "claim a: norm(grad(f, x) - grad(f, y)) <= 2*norm(x - y)",
        CONVEX
        + "claim a: dot(grad(f, x) - grad(f, y), x - y) >= 2/5*norm(x - y)^2 + 2/5*norm(grad(f, x) - grad(f, y))^2",
        CONVEX + "claim a: f((x + y + z)/3) <= (f(x) + f(y) + f(z))/3",
        CONVEX + "claim a: all(f(u) >= f(x) + dot(grad(f, x), u - x) for vector u)",
        MINIMISED + "claim a: f(x) - f(x_star) <= norm(grad(f, x))^2 <= 4*(f(x) - f(x_star))",
        MINIMISED + "claim a: norm(x - 4/5*grad(f, x) - x_star) <= 3/5*norm(x - x_star)",
        MINIMISED + STEPS + "claim a: norm(X[9] - x_star)^2 <= (5/6)^18*norm(x - x_star)^2",
        MINIMISED + STEPS + "claim a: f(X[t+1]) <= f(X[t])",
        MINIMISED + "real D\nassume r: norm(x - x_star) <= D\nclaim a: f(x) - f(x_star) <= D^2",
        MINIMISED + "assume r: norm(x - x_star) <= 3\nclaim a: f(x) - f(x_star) <= 9",
        MINIMISED + "claim a: grad(f, x_star) == 0",
        MINIMISED + "claim a: f(x_star) < f(x) + 1",
        "vector u, v\nclaim a: norm(u + v)^2 <= 3*norm(u)^2 + 3/2*norm(v)^2",
        "vector h[i]\nindex i < 3\ndraw B ~ subset(3, 2)\nassume z: sum(h[i] for i) == 0\n"
        "claim a: E(norm(mean(h[i] for i in B))^2) == mean(norm(h[i])^2 for i)/4",
        "function f\nvector x\nreal low\nassume s: smooth(f, 3)\nassume b: lower_bound(low, f)\n"
        "claim a: norm(grad(f, x))^2 <= 6*(f(x) - low)",
        "function Q\nvector x, y\nassume q: quadratic(Q)\n"
        "claim a: grad(Q, (x + y)/2) == (grad(Q, x) + grad(Q, y))/2",
        CONVEX + "let F(u) = f(u) + norm(u - z)^2/2\nclaim a: norm(grad(F, x) - grad(F, y)) <= 3*norm(x - y)",
        "function f\nvector x, y\nassume s: smooth(f, 1)\nassume g: all(norm(grad(f, u)) <= 2 for vector u)\n"
        "claim a: norm(grad(f, x) - grad(f, y))^2 <= 16",
    ],
)
def test_tight_lemmas_are_proved_exactly(source):
    assert worst(source).verdict == "proved"


@pytest.mark.parametrize(
    "source",
    [
        CONVEX + "claim a: f(x - grad(f, x)/2) - f(x) <= -0.251*norm(grad(f, x))^2",
        CONVEX + "claim a: norm(grad(f, x) - grad(f, y)) <= 1.99*norm(x - y)",
        MINIMISED + "real D\nassume r: norm(x - x_star) <= D\nclaim a: f(x) - f(x_star) <= 0.99*D^2",
        MINIMISED + "assume r: norm(x - x_star) <= sqrt(2)\nclaim a: f(x) - f(x_star) <= 1.99",
        MINIMISED + "claim a: f(x_star) < f(x)",
        MINIMISED + "let d = 3\nclaim a: f(x) - f(x_star) <= 0.9*norm(x - x_star)^2",
        MINIMISED + "let x = [3]\nclaim a: f(x) - f(x_star) <= 0.9*norm(x - x_star)^2",
        MINIMISED + "claim a: f(x) - f(x_star) <= 100",
        DESCENT.replace("<= L*", "<= 0.99*L*") + "let T = 3\nlet L = 1\nlet x0 = [5]",
        CONVEX + "claim a: f(x) <= 0",
        "function Q, R\nvector x, y\nlet F(u) = Q(u) + R(u)\nassume q: quadratic(Q) and smooth(Q, 1)\n"
        "assume s: smooth(F, 1)\nclaim a: norm(grad(R, x) - grad(R, y))^2 <= 3*norm(x - y)^2",
    ],
)
def test_false_lemmas_are_refuted(source):
    assert worst(source).verdict == "refuted"


def test_a_tight_lemma_with_noise_and_symmetries():
    source = 'use "scaffold/lemmas/convex"\ndrop drift, one_round'
    assert scaffold((2, 1, 1, 2), "sigma=1 mu=1/10 eta_l=1/100", source).worst[1] == 1


def test_a_hypothesis_on_the_mean_gives_an_upper_bound():
    case = worst((CASES / "sgd.thm").read_text(), "n=2 T=2 mu=1/10 L=1 gamma=1/2")
    assert case.verdict == "proved"
    assert case.worst[0] <= case.worst[1] < 1
    assert pickle.loads(pickle.dumps(case)).worst == case.worst


def test_a_broken_hypothesis_leaves_the_claim_open():
    case = scaffold((2, 1, 1, 2), "sigma=0 mu=0 eta_l=1/80")
    assert (case.verdict, case.certificate) == ("open", None)
    assert "`step`" in case.reason


@pytest.mark.parametrize(
    "source",
    [
        CONVEX + "real g\nclaim a: f(x - g*grad(f, x)) <= f(x)",
        CONVEX + "claim a: x[0]^2 <= norm(x)^2",
        CONVEX + "claim a: norm(top(x, 1))^2 <= norm(x)^2",
        CONVEX + "claim a: norm(x + [0])^2 >= 0",
        CONVEX + "claim a: (if f(x) > 0 then f(x) else 0) >= 0",
        CONVEX + "claim a: 0*(1/f(x)) <= 1",
        CONVEX + "claim a: norm(x)^2/(1 - 1) >= 0",
        CONVEX + "assume h: 1/f(x) > 0\nclaim a: norm(x)^2 >= 0",
        CONVEX + "assume h: convex(f, 3)\nclaim a: f(x) <= f(y)",
        CONVEX + "draw I ~ uniform(2)\nclaim a: E(norm(x)^2/I) >= 0",
        CONVEX + "draw G ~ oracle(x, -1)\nclaim a: E(norm(G)^2) >= 0",
        "function f\nvector x\nassume c: convex(f, 0)\nclaim a: norm(grad(f, x))^2 >= 0",
        "function f\nvector x\nassume g: norm(grad(f, x)) <= 1\nassume s: smooth(f, 1)\nclaim a: f(x) <= f(x)",
        "vector x\nlet f(u) = norm(u)^2\nassume s: smooth(f, 1)\nclaim a: f(x) >= 0",
        "integer T\n" + CONVEX + STEPS + "claim a: f(X[T]) <= f(x)",
    ],
)
def test_what_is_not_linear_or_may_be_undefined_is_declined(source):
    with pytest.raises(Unsupported):
        analyse(statement(source), Effort(10**8))


@pytest.mark.parametrize("sizes", ["N=2 S=1 K=2 T=6", "N=100 S=10 K=5 T=1000", "N=2 S=1 K=1 T=40"])
def test_a_large_program_is_declined_at_once(sizes):
    effort = Effort(10**9)
    with pytest.raises(TooMuchWork):
        analyse(
            statement('use "scaffold/convex"', f"{sizes} beta=1 eta_g=1 sigma=0 mu=0 eta_l=1/999"), effort
        )
    assert effort.spent < 300_000
