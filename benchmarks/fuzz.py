"""Run the whole of `check` on generated statements about free functions, and count crashes and overruns."""

import argparse
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from fuzzing import trial

ALLOWED_OVERRUN = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--budget", type=float, default=2)
    parser.add_argument("--effort", type=float, default=0.02)
    parser.add_argument("--jobs", type=int, default=2, help="how many statements to check at once")
    arguments = parser.parse_args()

    def run(seed: int) -> tuple[list[str], float]:
        with tempfile.TemporaryDirectory() as out:
            try:
                result, seconds, errors = trial(
                    seed, Path(out), budget=arguments.budget, effort=arguments.effort
                )
            except Exception as error:
                print(f"seed {seed}: {type(error).__name__}: {error}", flush=True)
                return ["crashed"], 0
        is_late = seconds > arguments.budget + ALLOWED_OVERRUN
        for problem in [*errors, *[f"took {seconds:.1f} s"] * is_late]:
            print(f"seed {seed}: {problem}", flush=True)
        marks = {"crashed": errors, "overran": is_late, "cut short": not result.complete}
        return [result.verdict, *(mark for mark, applies in marks.items() if applies)], seconds

    with ThreadPoolExecutor(arguments.jobs) as threads:
        rows = list(threads.map(run, range(arguments.first, arguments.first + arguments.count)))
    tally = Counter(mark for marks, _ in rows for mark in marks)
    print(dict(tally), f"longest {max(seconds for _, seconds in rows):.2f} s")
    sys.exit(bool(tally["crashed"] or tally["overran"]))


if __name__ == "__main__":
    main()
