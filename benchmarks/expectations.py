"""Time exact expectations through the command line, beside two peers, and print a Markdown table.

Every figure is for the whole process, start-up included. The exit status is 1 if a value is wrong or missing.
Storm needs the `benchmarks` extra.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Timer

HERE = Path(__file__).resolve().parent
FILES = {
    path.stem: path
    for folder in (HERE.parent / "tests/cases/instances", HERE / "instances")
    for path in folder.glob("*.thm")
}
VERIFY = [sys.executable, "-m", "verify"]
COLUMNS = ["Instance", "LHS", "Value", "Seconds", "MB", "Target", "Met", "Simulator", "Storm"]
# The seconds after which a process is stopped.
LIMIT = 45


@dataclass(frozen=True)
class Case:
    """`sizes` is N, S, K, T, or the last few of them. `lhs` is a reference value, good to 1e-10."""

    name: str
    sizes: tuple[int, ...] = ()
    lhs: str | None = None
    seconds: float | None = None
    megabytes: int | None = None
    exact: bool = False
    peers: tuple[str, ...] = ()

    @property
    def settings(self) -> list[str]:
        names = "NSKT"[4 - len(self.sizes) :]
        return [f"{name}={size}" for name, size in zip(names, self.sizes, strict=True)]

    @property
    def label(self) -> str:
        return " ".join([f"`{self.name}`", *self.settings, *["`--exact`"] * self.exact])


CASES = [
    Case("quadratic", (), "391089429960148691590385/167721986452862870805888", 1, peers=("simulator",)),
    Case("quadratic", (10, 3, 5, 100), "0.601752031413808651857500699974", 1.3, exact=True),
    Case("quadratic", (3, 2, 2, 10_000), "0.00103093431792723804206094946314", 2),
    Case("quadratic", (100, 10, 5, 1000), "76.2757282462", 5, 500),
    Case(
        "huber",
        (3,),
        "337314120538512302619726113/7346640384000000000000000000",
        peers=("simulator", "storm"),
    ),
    Case("huber", (4,), "0.0454152276201", exact=True),
    Case("huber", (5,), "0.0449275587905", 2),
    Case("huber", (6,), "0.0444502346519", 30, 1000),
    Case("quadratic", (10, 3, 5, 100), "0.601752031413808651857500699974"),
    Case("altered_update", (10, 3, 5, 100)),
    Case("shared_noise", (10, 3, 5, 100)),
    Case("quadratic", (10, 3, 5, 1000)),
    Case("quadratic", (100, 3, 5, 100)),
    Case("quadratic", (3, 2, 2, 100_000)),
    Case("two_groups"),
    Case("five_dimensions"),
    Case("sgd"),
    Case("local_sgd"),
]


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    megabytes: float
    stopped: bool


def measure(command: list[str]) -> Run:
    with TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output)
        timer = Timer(LIMIT, process.kill)
        timer.start()
        try:
            _, process.returncode, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        seconds = time.perf_counter() - start
        output.seek(0)
        # Linux counts in kilobytes, and macOS in bytes.
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return Run(output.read(), seconds, megabytes, seconds >= LIMIT)


def close(x: Fraction, y: Fraction) -> bool:
    return abs(x - y) <= abs(y) / 10**9


def left_side(case: Case, run: Run) -> Fraction | None:
    """The value reported, if its enclosure is as narrow as was asked."""
    bounds = json.loads(run.output)["results"][0]["lhs"] if run.output and not run.stopped else None
    if not bounds:
        return None
    low, high = map(Fraction, bounds)
    return (
        (low + high) / 2 if low == high or (not case.exact and abs(high - low) <= abs(high) / 10**8) else None
    )


def peer(name: str, case: Case, ours: Run, lhs: Fraction | None) -> str:
    if name not in case.peers:
        return ""
    if name == "storm" and not find_spec("stormpy"):
        return "not installed"
    rounds = case.sizes[-1] if case.sizes else 3
    run = measure(
        [sys.executable, str(HERE / "expectations_peers.py"), name, str(FILES[case.name]), str(rounds)]
    )
    if run.stopped:
        return f"over {LIMIT} s (over {LIMIT / ours.seconds:.0f}×)"
    if not run.output or lhs is None or not close(Fraction(run.output.split()[-1]), lhs):
        return "WRONG"
    return f"{run.seconds:.2f} s ({run.seconds / ours.seconds:.1f}×)"


def timing(run: Run, seconds: float | None, megabytes: int | None = None) -> list[str]:
    figures = [f"{run.seconds:.2f}", f"{run.megabytes:.0f}"]
    if seconds is None:
        return [*figures, "", ""]
    met = run.seconds <= seconds and run.megabytes <= (megabytes or run.megabytes)
    return [*figures, f"{seconds} s" + (f", {megabytes} MB" if megabytes else ""), "yes" if met else "no"]


def row(case: Case, out: str) -> list[str]:
    options = [part for setting in case.settings for part in ("--set", setting)] + ["--exact"] * case.exact
    run = measure(
        [*VERIFY, "check", str(FILES[case.name]), "--claim", "bound", "--json", "--out", out, *options]
    )
    lhs = left_side(case, run)
    if lhs is None:
        value = ["none", "WRONG"]
    else:
        status = (
            "no reference" if case.lhs is None else "matches" if close(lhs, Fraction(case.lhs)) else "WRONG"
        )
        value = [f"{float(lhs):.10g}", status]
    peers = [peer(name, case, run, lhs) for name in ("simulator", "storm")]
    return [case.label, *value, *timing(run, case.seconds, case.megabytes), *peers]


def show(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the rows of these instances")
    names = parser.parse_args().names
    sys.set_int_max_str_digits(0)
    show(COLUMNS)
    show(["---"] * len(COLUMNS))
    show(["`verify --help`", "", "", *timing(measure([*VERIFY, "--help"]), 0.2), "", ""])
    wrong = False
    with TemporaryDirectory() as out:
        for case in CASES:
            if not names or case.name in names:
                cells = row(case, out)
                wrong |= "WRONG" in cells
                show(cells)
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
