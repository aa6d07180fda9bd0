"""Classes of functions that are written with quantifiers over one point or two."""

from contextlib import suppress

import pytest

from verify.errors import Undecided

CHANGE = "norm(grad(f, x) - grad(f, y))"
ERROR = "f(y) - f(x) - dot(grad(f, x), y - x)"
LOCAL = "({L0} + {L1}*norm(grad(f, x)))"
NEAR = "norm(x - y) <= 1/{L1} implies "
FORMS = {
    "near": f"{NEAR}{CHANGE} <= {LOCAL}*norm(x - y)",
    "exp": f"{CHANGE} <= {LOCAL}*exp({{L1}}*norm(x - y))*norm(x - y)",
    "descent near": f"{NEAR}{ERROR} <= {LOCAL}/2*norm(x - y)^2",
    "descent exp": f"abs({ERROR}) <= {LOCAL}/2*exp({{L1}}*norm(x - y))*norm(x - y)^2",
    "from y": f"norm(x - y) > 1/{{L1}} or {CHANGE} <= ({{L0}} + {{L1}}*norm(grad(f, y)))*norm(x - y)",
}
GRADIENTS = "mean(norm(grad(g[i], x) - grad(F, x))^2 for i)"


@pytest.fixture(autouse=True)
def _without_z3(monkeypatch):
    def refuse(*args):
        raise Undecided("z3 was asked")

    monkeypatch.setattr("verify.smt.Solver", refuse)


def for_pairs(condition):
    return f"all(all({condition} for vector y) for vector x)"


@pytest.mark.parametrize(
    ("body", "d", "form", "true", "false"),
    [
        ("exp(u)", 1, "near", (0, 1.445), (0, 1.44)),
        ("exp(u)", 1, "from y", (0, 1.445), (0, 1.44)),
        ("exp(u)", 1, "exp", (0, 1), (3, 0.99)),
        ("exp(u)", 1, "descent near", (0, 1.315), (0, 1.31)),
        ("cosh(u)", 1, "near", (1.4, 2), (1.03, 2)),
        ("cosh(u)", 1, "exp", (1, 1), (0.999, 1)),
        ("cosh(u)", 1, "descent exp", (1, 1), (5, 0.99)),
        ("u^4", 1, "exp", (16, 1), (15.99, 1)),
        ("u^4", 1, "near", (50, 1), (30, 1)),
        ("-u^4", 1, "descent exp", (16, 1), (15.99, 1)),
        ("cosh(2*u - 1) + exp(-u) + u^4", 1, "near", (20, 4), (20, 2)),
        ("cosh(u) + exp(v) + w^4", 3, "exp", (16, 1), (14, 1)),
        ("cosh(u) + exp(v) + w^4", 3, "descent near", ("20*sqrt(2)", "sqrt(5)"), (1, 2)),
        ("huber(u) + logcosh(v)", 2, "exp", (1, 1), (0.999, 1)),
    ],
)
def test_smoothness_that_grows_with_the_gradient(written, body, d, form, true, false):
    f = written(body, d)
    assert [f.holds(for_pairs(FORMS[form].format(L0=a, L1=b))) for a, b in (true, false)] == [True, False]


@pytest.mark.parametrize(
    ("body", "d", "condition"),
    [
        # Each is false, and differs from a bound that would be proved in one respect.
        ("cosh(u)", 1, f"norm(x - y) > 10^4 implies {CHANGE} <= (9 + 9*norm(grad(f, x)))*norm(x - y)"),
        ("u^2 + max(u - 10^6, 0)^2", 1, f"{CHANGE} <= 3*norm(x - y)"),
        ("u^2 - 9*max(u - 10^6, 0)^2", 1, f"{CHANGE} <= 3*norm(x - y)"),
        ("logcosh(u)", 1, f"{CHANGE} < 2*norm(x - y)"),
        ("logcosh(u)", 1, f"{CHANGE} <= 2*norm(x - y) - max(u - 10^6, 0)"),
        ("logcosh(u + v)", 2, f"{CHANGE} <= 1.5*norm(x - y)"),
        ("logcosh(u) + logcosh(v)", 2, f"{CHANGE} <= 9*abs(u - y[0]) + 0.9*norm(x - y)"),
        ("exp(u)", 1, f"norm(x - y) <= 1/9 implies {CHANGE} <= 9*norm(grad(f, x))^2*norm(x - y)"),
    ],
)
def test_near_misses_are_not_proved(written, body, d, condition):
    with suppress(Undecided):
        assert not written(body, d).holds(for_pairs(condition))


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize(
    ("term", "condition"),
    [
        ("huber(#)", "norm(grad(f, x)) <= sqrt(d) - {}"),
        ("huber(#)", "norm(grad(f, x)) < sqrt(d) + 1e-9 - {}"),
        ("#^2/2 + huber(#)", "norm(grad(f, x))^2 >= 2*(1 + {})*f(x)"),
        ("huber(#)", "f(0*x) >= f(x) - dot(grad(f, x), x)/(1 + {})"),
        ("#^2/2 + huber(#)", "mean(norm(grad(h[i], x))^2 for i) <= (6/5 - {})*norm(grad(H, x))^2"),
        ("#^2 - max(# - 1, 0)^2/2", GRADIENTS + " <= d - {} + norm(grad(F, x))^2/5"),
    ],
)
def test_sums_over_the_axes_at_their_thresholds(written, d, term, condition):
    def total(text):
        return " + ".join(text.replace("#", f"x[{j}]") for j in range(d))

    f = written(total(term), d)
    f.text += f"""
index i < 4
let h[i](x) = (1 + i)*f(x)
let g[i](x) = h[i](x) + (if i == 0 or i == 3 then 1 else -1)*({total("huber(# - 1/7)")})
let H(x) = mean(h[i](x) for i)
let F(x) = mean(g[i](x) for i)
"""
    assert [f.holds(f"all({condition.format(by)} for vector x)") for by in (0, "1e-6")] == [True, False]
