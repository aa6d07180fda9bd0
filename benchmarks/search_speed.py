"""How many points the search scores in a second of one core, with its tracing, and print a Markdown table."""

import argparse
import time
from statistics import median
from typing import Any
from unittest.mock import patch

import verify
from verify.check.campaign import Campaign
from verify.effort import Effort
from verify.options import Options
from verify.search.landscape import Landscape

METHODS = ["diana", "ef21", "fedavg", "gradient_tracking", "nesterov", "online_gradient", "saga", "svrg"]


def points_a_second(target: str, work: int) -> float:
    statement = verify.load(target).statement.focused("bound")
    plan, scores, points = Campaign(statement, Options()).hunt(work), Landscape.scores, 0

    def counted(landscape: Landscape, z: Any, *arguments: Any) -> Any:
        nonlocal points
        points += len(z)
        return scores(landscape, z, *arguments)

    start, answers = time.process_time(), None
    with patch.object(Landscape, "scores", counted):
        try:
            while True:
                answers = [task.function(*task.arguments, Effort(task.work)) for task in plan.send(answers)]
        except StopIteration:
            return points / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=[f"catalogue/{name}" for name in METHODS])
    parser.add_argument("--work", type=int, default=6_000_000, help="of the search on each claim `bound`")
    arguments = parser.parse_args()
    points_a_second(arguments.targets[0], 1)  # compiles the inner loop
    print("| Statement | Points a second |\n| --- | ---: |")
    rates = []
    for target in arguments.targets:
        rates.append(points_a_second(target, arguments.work))
        print(f"| {target} | {rates[-1]:,.0f} |", flush=True)
    print(f"\nThe median is {median(rates):,.0f}.")


if __name__ == "__main__":
    main()
