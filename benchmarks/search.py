"""Time the counterexample search on false statements, beside plain Hypothesis, and print a Markdown table.

By default both run on one core. The tool's time includes certifying and shrinking its witness; the baseline stops
at its first counterexample. A witness of the tool counts only if it replays.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from search_baseline import refutes

import verify
from verify.api import Theorem

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = [ROOT / "tests/cases/false", ROOT / "benchmarks/variants"]
COLUMNS = ["Variant", "Found", "Seconds", "LHS/RHS", "Hypothesis found", "Hypothesis seconds", "Times sooner"]


@dataclass(frozen=True)
class Attempt:
    found: bool
    seconds: float
    ratio: float | None = None


@dataclass(frozen=True)
class Row:
    """One claim, with an attempt for each seed."""

    name: str
    tool: list[Attempt]
    baseline: list[Attempt]

    @property
    def sooner(self) -> float | None:
        """The median of the baseline's time over the tool's, on the seeds where both found a witness."""
        pairs = zip(self.tool, self.baseline, strict=False)
        ratios = [theirs.seconds / ours.seconds for ours, theirs in pairs if ours.found and theirs.found]
        return median(ratios) if ratios else None

    def cells(self) -> list[str]:
        ratio = max((attempt.ratio for attempt in self.tool if attempt.ratio is not None), default=None)
        return [self.name, *_tally(self.tool), _figure(ratio), *_tally(self.baseline), _figure(self.sooner)]


def run_tool(theorem: Theorem, claim: str, seed: int, jobs: int, budget: float | None) -> Attempt:
    start = time.perf_counter()
    result = theorem.check(claim, seed=seed, jobs=jobs, budget=budget)[claim]
    seconds = time.perf_counter() - start
    witness = result.witness if result.verdict == "refuted" else None
    found = witness is not None and verify.parse(witness).check(claim)[claim].verdict == "refuted"
    return Attempt(found, seconds, result.ratio)


def run_baseline(theorem: Theorem, claim: str, seed: int, box: float) -> Attempt:
    start = time.perf_counter()
    found = refutes(theorem, claim, seed, box)
    return Attempt(found, time.perf_counter() - start)


def summary(rows: list[Row]) -> str:
    tool = [attempt.found for row in rows for attempt in row.tool]
    baseline = [attempt.found for row in rows for attempt in row.baseline]
    sooner = [row.sooner for row in rows if row.sooner is not None]
    sentences = [f"The tool found a witness in {sum(tool)} of {len(tool)} runs."]
    if baseline:
        sentences.append(f"Hypothesis did in {sum(baseline)} of {len(baseline)}.")
    if sooner:
        sentences.append(
            f"On the {len(sooner)} claims that both refuted, the median of Hypothesis's time over the tool's "
            f"is {_figure(median(sooner))}."
        )
    return " ".join(sentences)


def _tally(attempts: list[Attempt]) -> tuple[str, str]:
    """How many found a witness, and the median time of all."""
    if not attempts:
        return "–", "–"
    found = sum(attempt.found for attempt in attempts)
    return f"{found}/{len(attempts)}", _figure(median(attempt.seconds for attempt in attempts))


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.3g}"


def _print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the files whose names contain one of these")
    parser.add_argument("--seeds", type=int, default=1, help="runs of each claim (default: 1)")
    parser.add_argument(
        "--box", type=float, default=30, help="seconds for the baseline (default: 30; 0 skips it)"
    )
    parser.add_argument("--jobs", type=int, default=1, help="cores for the tool (default: 1)")
    parser.add_argument("--budget", type=float, help="seconds for the tool on each claim")
    parser.add_argument("--folder", type=Path, action="append", help="take the .thm files from here instead")
    arguments = parser.parse_args()
    paths = [path for folder in arguments.folder or FOLDERS for path in sorted(folder.glob("*.thm"))]
    paths = [path for path in paths if any(name in path.stem for name in arguments.names or [""])]
    if not paths:
        parser.error("no file matches")
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")

    _print_row(COLUMNS)
    _print_row(["---", *["---:"] * (len(COLUMNS) - 1)])
    rows, seeds = [], range(arguments.seeds)
    for path in paths:
        theorem = verify.load(path)
        claims = [claim for claim, verdict in theorem.statement.expected.items() if verdict == "refuted"]
        for claim in claims:
            tool = [run_tool(theorem, claim, seed, arguments.jobs, arguments.budget) for seed in seeds]
            baseline = [
                run_baseline(theorem, claim, seed, arguments.box) for seed in seeds if arguments.box > 0
            ]
            rows.append(Row(path.stem if len(claims) == 1 else f"{path.stem}: {claim}", tool, baseline))
            _print_row(rows[-1].cells())
    print(f"\n{summary(rows)}")


if __name__ == "__main__":
    main()
