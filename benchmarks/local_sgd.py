"""The figure and the table of docs/local-sgd.md. Run: python benchmarks/local_sgd.py"""

from fractions import Fraction
from itertools import product
from pathlib import Path

import matplotlib
import numpy as np
import sympy
from matplotlib.figure import Figure
from numpy.typing import NDArray

import verify

FIGURE = Path(__file__).resolve().parent.parent / "docs" / "local-sgd-epsilon.svg"

X = sympy.Symbol("x", real=True)
# The weight of the penalty is lost in our copy of the paper.
LOSSES = {
    "(a) log cosh x": sympy.log(sympy.cosh(X)),
    "(b) log(1 + exp(−x)) + x²/20": sympy.log(1 + sympy.exp(-X)) + X**2 / 20,
    "(c) x²/5 if x < 0, else x²": sympy.Piecewise((X**2 / 5, X < 0), (X**2, True)),
}

STEPS = 8
LOCAL_STEPS = (1, 2, 4, 8)
EPSILONS = tuple(map(Fraction, ("0", "1/5", "2/5", "4/5")))
# R/eps. The curvature of F is 1 where this is curved, else 1 - eps. One-sided at eps = 4/5, F is half of (c).
REMAINDERS = {
    "Huber": "if abs(x[0]) <= 1/6 then x[0]^2/2 else abs(x[0])/6 - 1/72",
    "one-sided": "max(x[0], 0)^2/2",
}
RUN = """
    use "local_sgd/run"
    use "local_sgd/decomposition"
    let d = 1
    let M = 2
    let L = 1
    let L_Q = 1 - L_R
    let mu_Q = L_Q
    let mu_R = 0
    let Q(x) = L_Q*x[0]^2/2
    let x_star = [0]
    let x0 = [0]
    let gamma[t] = 1/(6*L)
    let sigma = 1
    let rho = 0
    noise G = {[sigma]: 1/2, [-sigma]: 1/2}
"""


def exact_gap(remainder: str, eps: Fraction, local_steps: int) -> Fraction:
    """E F(x̄_T) - F* at T = STEPS, with an averaging after every `local_steps` steps."""
    run = verify.parse(RUN).fix(R=f"L_R*({remainder})", L_R=eps, H=local_steps, K=STEPS // local_steps)
    return run.evaluate("Delta[T]")


def local_epsilon(loss: sympy.Expr, radii: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 - min F''/max F'' within each of the rising `radii` of the minimiser, sampled at those radii."""
    minimiser = float(sympy.nsolve(loss.diff(X), X, 1))
    curvature = sympy.lambdify(X, loss.diff(X, 2), "numpy")
    sides = np.array([curvature(minimiser - radii), curvature(minimiser + radii)])
    return 1 - np.minimum.accumulate(sides.min(axis=0)) / np.maximum.accumulate(sides.max(axis=0))


def draw(path: Path) -> None:
    radii = np.linspace(1e-6, 4, 400)
    figure = Figure(figsize=(6, 3), layout="constrained")
    axes = figure.subplots()
    for (name, loss), style in zip(LOSSES.items(), ("-", "--", "-."), strict=True):
        axes.plot(radii, local_epsilon(loss, radii), style, label=name)
    axes.set(xlabel="|x − x*|", ylabel="ε(x)", xlim=(0, 4), ylim=(0, 1.02))
    axes.legend(frameon=False, loc="lower right")
    # Text stays text and the ids are fixed, so the file is small and the same on every run.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "local-sgd"}):
        figure.savefig(path, metadata={"Date": None})


def table() -> str:
    rows = [["R", "ε", "Gap at H = 1", *(f"Excess at H = {h}" for h in LOCAL_STEPS[1:])]]
    rows.append(["---"] * len(rows[0]))
    for (name, remainder), eps in product(REMAINDERS.items(), EPSILONS):
        first, *others = (exact_gap(remainder, eps, h) for h in LOCAL_STEPS)
        excesses = ["0" if gap == first else f"{float(gap - first):+.2e}" for gap in others]
        rows.append([name, str(eps), f"{float(first):.6f}", *excesses])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    draw(FIGURE)
    print(table())
