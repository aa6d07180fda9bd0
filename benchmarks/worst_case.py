"""Certified worst cases: the table of values, and the time beside PEPit.

Run `python benchmarks/worst_case.py`. It needs PEPit and cvxpy 1.7.5, and takes a few minutes on an
idle machine. On a busy one, PEPit may be stopped early and its time overstated.
Times are CPU seconds on one thread, without imports and without reading the `.thm` file.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"

import multiprocessing
import warnings
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path

import cvxpy  # noqa: F401  (PEPit would import it inside the timed call)
from estimation import WORK, certified, timed
from PEPit import PEP
from PEPit.functions import SmoothConvexFunction

from verify.effort import Effort
from verify.kernel.certificate import replay
from verify.kernel.programs.problem import pose
from verify.language.load import load
from verify.language.statement import Statement
from verify.worstcase import DEFAULT_SIZE, analyse
from verify.worstcase.model import Model
from verify.worstcase.solver import solve

ROOT = Path(__file__).parent.parent
REPEATS = 3
# A solver under PEPit is stopped after this many seconds.
PATIENCE = 100
# (N, S, K, T): the worst LHS/RHS at mu = 0 and at mu = 1/10.
REFERENCE = {
    (2, 1, 1, 2): (0.01219512, 0.01220629),
    (2, 1, 2, 3): (0.01807242, 0.01809428),
    (3, 1, 2, 3): (0.01807238, 0.01809423),
    (2, 1, 2, 4): (0.02380971, 0.02384513),
}


def scaffold(sizes: tuple[int, ...], mu: str = "0") -> Statement:
    settings = [f"{name}={size}" for name, size in zip("NSKT", sizes, strict=True)]
    settings += ["beta=1", "eta_g=1", "sigma=0", "eta_l=1/(81*K)", f"mu={mu}"]
    return load(ROOT / "statements/scaffold/convex.thm", settings=settings).focused("bound")


def descent(steps: int) -> Statement:
    return load(ROOT / "tests/cases/gradient_descent.thm", settings=[f"T={steps}", "L=1"]).focused("bound")


def pepit_scaffold(sizes: tuple[int, ...]) -> PEP:
    clients, sampled, local_steps, rounds = sizes
    problem, step, h = PEP(), 1 / (81 * local_steps), 1 / 81
    fs = [problem.declare_function(SmoothConvexFunction, L=1) for _ in range(clients)]
    mean = sum(fs[1:], fs[0]) / clients
    x_star, _, f_star = mean.stationary_point(return_gradient_and_function_value=True)
    x0, c0 = problem.set_initial_point(), [problem.set_initial_point() for _ in fs]
    lag = sum((c - f.gradient(x_star)) ** 2 for c, f in zip(c0, fs, strict=True)) / clients
    problem.set_initial_condition(
        ((x0 - x_star) ** 2 + 9 * clients * h**2 / sampled * lag) / (h * rounds) <= 1
    )
    states, gap = [(x0, c0)], mean(x0) - f_star
    for _ in range(rounds - 1):
        following = []
        for x, controls in states:
            server = sum(controls[1:], controls[0]) / clients
            moves, fresh = [], []
            for f, control in zip(fs, controls, strict=True):
                y, gradients = x, []
                for _ in range(local_steps):
                    gradients.append(f.gradient(y))
                    y = y - step * (gradients[-1] - control + server)
                moves.append((y - x) / sampled)
                fresh.append(sum(gradients[1:], gradients[0]) / local_steps)
            for subset in combinations(range(clients), sampled):
                updated = [fresh[i] if i in subset else controls[i] for i in range(clients)]
                following.append((sum((moves[i] for i in subset), x), updated))
        states = following
        gap += sum(mean(x) - f_star for x, _ in states) / len(states)
    problem.set_performance_metric(gap / rounds)
    return problem


def pepit_descent(steps: int) -> PEP:
    problem = PEP()
    f = problem.declare_function(SmoothConvexFunction, L=1)
    x_star, x = f.stationary_point(), problem.set_initial_point()
    problem.set_initial_condition((x - x_star) ** 2 <= 1)
    for _ in range(steps):
        x = x - f.gradient(x)
    problem.set_performance_metric((f(x) - f(x_star)) * (4 * steps + 2))
    return problem


def run_pepit(build: Callable[[], PEP], solver: str) -> tuple[float, object]:
    warnings.simplefilter("ignore")
    return timed(lambda: build().solve(wrapper="cvxpy", solver=solver, verbose=0))


def fastest_pepit(build: Callable[[], PEP]) -> tuple[float, object, str]:
    """Each solver runs in a process of its own, which is ended once it cannot be the faster one."""
    best: tuple[float, object, str] = (PATIENCE, None, "stopped")
    for solver in ("SCS", "CLARABEL"):
        with multiprocessing.Pool(1) as pool:
            try:
                seconds, value = pool.apply_async(run_pepit, (build, solver)).get(
                    min(1.2 * best[0] + 1, PATIENCE)
                )
            except multiprocessing.TimeoutError:
                continue
        if seconds < best[0]:
            best = seconds, value, solver
    return best


def numerical(statement: Statement) -> float:
    ((inequality, program, _),) = pose(statement, Effort(WORK), DEFAULT_SIZE).goals
    iterates = solve(Model(program, inequality[:2]), Effort(WORK))
    return min(iterates, key=lambda iterate: iterate.error).value


def print_values() -> None:
    print(
        "| N, S, K, T | mu | Verdict | Lower end | Upper end | Reference | Largest relative gap | Seconds | Check |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- | --- | --- |")
    for sizes, references in REFERENCE.items():
        for mu, reference in zip(("0", "1/10"), references, strict=True):
            seconds, case = timed(partial(analyse, scaffold(sizes, mu), Effort(WORK)))
            checking, _ = timed(partial(replay, case.certificate))
            lower, upper = map(float, case.worst)
            error = max(abs(end / reference - 1) for end in (lower, upper))
            print(
                f"| {', '.join(map(str, sizes))} | {mu} | {case.verdict} | {lower:.9f} | {upper:.9f} "
                f"| {reference:.8f} | {error:.0e} | {seconds:.2f} | {checking:.2f} |",
                flush=True,
            )


def print_times() -> None:
    cases = [
        (f"SCAFFOLD {sizes}", scaffold(sizes), partial(pepit_scaffold, sizes))
        for sizes in ((3, 1, 2, 3), (2, 1, 2, 4), (2, 1, 2, 5))
    ]
    cases.append(("Gradient descent, 40 steps", descent(40), partial(pepit_descent, 40)))
    print("| Case | PEPit | Its value | Numerical | Speed-up | Certified | Speed-up | Certified upper end |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    for name, statement, build in cases:
        theirs, value, solver = fastest_pepit(build)
        quick, _ = timed(partial(numerical, statement), REPEATS)
        exact, upper = timed(partial(certified, statement), REPEATS)
        shown, least = ("none", "> ") if value is None else (f"{value:.9f}", "")
        print(
            f"| {name} | {least}{theirs:.2f} ({solver}) | {shown} | {quick:.2f} | {least}{theirs / quick:.1f}× "
            f"| {exact:.2f} | {least}{theirs / exact:.1f}× | {upper:.9f} |",
            flush=True,
        )


if __name__ == "__main__":
    print_values()
    print()
    print_times()
