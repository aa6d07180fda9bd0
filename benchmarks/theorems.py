"""Theorems about runs that the prover proves, and CPU seconds, with no search for counterexamples.

Usage: python benchmarks/theorems.py [FILE ...]

Each file's theorem is its claim `bound`. None of those in `theorems/false` may be proved.
"""

import sys
import time
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from verify.check.chain import Chain
from verify.check.tasks import perform
from verify.language.load import load
from verify.limits import SECONDS
from verify.options import Options


def is_proved(path: Path) -> bool:
    plan = Chain(load(path), Options()).proof("bound")
    done: dict[Hashable, Any] = {}
    try:
        tasks = next(plan)
        while True:
            for task in (task for task in tasks if task.key not in done):
                done[task.key] = perform(task, SECONDS, lambda doing, share: None).value
            tasks = plan.send([done[task.key] for task in tasks])
    except StopIteration as end:
        return bool(end.value and end.value.verdict == "proved")


def main() -> None:
    paths = list(map(Path, sys.argv[1:])) or sorted(Path(__file__).parent.glob("theorems/*/*.thm"))
    proved = Counter[str]()
    for path in paths:
        start = time.process_time()
        proved[path.parent.name] += (found := is_proved(path))
        verdict, seconds = "proved" if found else "open", time.process_time() - start
        print(f"{path.parent.name}/{path.stem}: {verdict}, {seconds:.1f} s", flush=True)
    for folder, count in Counter(path.parent.name for path in paths).items():
        print(f"{folder}: {proved[folder]} of {count} proved")


if __name__ == "__main__":
    main()
