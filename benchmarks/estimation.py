"""The example problems of PEPit, as the statements in `benchmarks/estimation`: certified values beside its own.

`python benchmarks/estimation.py [WORD ...]` runs the files whose names contain a word, or all of them, against the
values that they record. With `--peer`, which needs PEPit and cvxpy, those are computed again and timed.
Times are CPU seconds on one thread, without imports and without reading the `.thm` file.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"

import argparse
import ast
import io
import re
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from fractions import Fraction
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest.mock import patch

from verify.effort import Effort
from verify.errors import Undecided
from verify.kernel import certificate, claims, rules
from verify.kernel.programs.problem import pose
from verify.kernel.programs.proofs import written
from verify.language.load import load
from verify.language.statement import Statement
from verify.worstcase import DEFAULT_SIZE, analyse
from verify.worstcase.analysis import certify

FOLDER = Path(__file__).with_suffix("")
WORK = 10**9
# Relative, but for a reference of 0.
TOLERANCE = 1e-4


class Example(NamedTuple):
    """PEPit's `call` gives `reference`, which is `factor` times the worst LHS/RHS, less `offset`."""

    call: str
    reference: float
    factor: Fraction
    offset: int

    def value(self, ratio: Fraction | None) -> float | None:
        return None if ratio is None else float(self.factor * ratio - self.offset)


def example(path: Path) -> Example:
    source = path.read_text()
    call, reference, formula = [line.split(": ", 1)[1] for line in source.splitlines()[:3]]
    factor = re.search(r"^let factor = (.*)", source, re.MULTILINE)
    return Example(call, float(reference), Fraction(factor[1] if factor else 1), int(formula.endswith("- 1")))


def timed(run: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = run()
        times.append(time.process_time() - start)
    return min(times), result


def certified(statement: Statement) -> float | None:
    """The upper end, with its certificate checked and written out."""
    problem = pose(statement, Effort(WORK), DEFAULT_SIZE)
    evidence = [certify(goal, Effort(WORK)).evidence for goal in problem.goals]
    theorem = rules.worst_case(problem.source, *written(evidence, []), False)
    _, _, upper = claims.worst_case(problem.source, theorem)
    certificate.write(problem.source, "open", [theorem], worst=str(upper))
    return None if upper is None else float(upper)


def by_pepit(call: str) -> tuple[float, float]:
    """Its time and its value, with Clarabel and without the further solves that look for a low dimension."""
    import_module("cvxpy")  # PEPit would import it inside the timed call
    tree: Any = ast.parse(call, mode="eval").body
    module = import_module(f"PEPit.examples.{ast.unparse(tree.func)}")
    (run,) = [function for name, function in vars(module).items() if name.startswith("wc_")]
    arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in tree.keywords}
    solve = module.PEP.solve
    with (
        patch.object(module.PEP, "solve", lambda problem, **_: solve(problem, solver="CLARABEL", verbose=0)),
        redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        seconds, (value, _) = timed(partial(run, **arguments, verbose=-1))
    return seconds, float(value)


def matches(value: float | None, reference: float) -> bool:
    return value is not None and abs(value - reference) <= TOLERANCE * (abs(reference) or 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--peer", action="store_true", help="compute PEPit's values again, and time it")
    options = parser.parse_args()
    columns = ["Problem", "Reference", "Lower end", "Upper end", "Match", "Verdict", "Seconds"]
    columns += ["Upper end alone", "PEPit"] * options.peer
    print("|", " | ".join(columns), "|\n|" + " --- |" * len(columns))
    outcomes, times = [], []
    for path in sorted(FOLDER.glob("*/*.thm")):
        name = f"{path.parent.name}/{path.stem}"
        if not any(word in name for word in options.words):
            continue
        known, statement = example(path), load(path).focused("bound")
        try:
            seconds, case = timed(partial(analyse, statement, Effort(WORK)))
        except Undecided as error:
            print(f"| {name} | {known.reference:.7g} | | | no | declined: {error} | |", flush=True)
            outcomes.append("no")
            continue
        spent, reference = [seconds], known.reference
        if options.peer:
            theirs, reference = by_pepit(known.call)
            spent += [timed(partial(certified, statement))[0], theirs]
        ends = known.value(case.worst and case.worst[0]), known.value(case.upper)
        lower, upper = [matches(end, reference) for end in ends]
        outcomes.append("no" if not upper else "both" if lower else "upper")
        times.append(spent)
        cells = [name, *["" if x is None else f"{x:.7g}" for x in (reference, *ends)], outcomes[-1]]
        print("|", " | ".join([*cells, case.verdict, *[f"{x:.2f}" for x in spent]]), "|", flush=True)
    both = outcomes.count("both")
    print(
        f"\nOf {len(outcomes)}, {both + outcomes.count('upper')} match at the upper end and {both} at both ends."
    )
    for column, own in zip(columns[6:], zip(*times, strict=True), strict=False):
        print(f"{column}: {sum(own):.1f} s in all, median {median(own):.2f}, longest {max(own):.1f}")


if __name__ == "__main__":
    main()
