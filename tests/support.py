"""Shared by the tests: where the cases are, and short ways to a verdict."""

import json
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from verify.check.chain import Chain
from verify.effort import Effort
from verify.instance.judge import judge
from verify.language.load import loads
from verify.options import Options
from verify.vocabulary import CLASSES

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"


def statement(source):
    return loads(dedent(source))


def judged(source, claim=None):
    whole = statement(source)
    return judge(whole.focused(claim or next(iter(whole.claims))), Effort(10**7))


def proof(statement, claim):
    """What the prover finds in this process, with no search for a counterexample."""
    plan, found, answers = Chain(statement, Options()).proof(claim), {}, None
    while True:
        try:
            tasks = plan.send(answers)
        except StopIteration as end:
            return end.value
        for task in tasks:
            if task.key not in found:
                found[task.key] = task.function(*task.arguments, Effort(task.work))
        answers = [found[task.key] for task in tasks]


def smooth(function, constant):
    return CLASSES["smooth"].decide(function, [constant])


def convex(function, modulus):
    return CLASSES["convex"].decide(function, [modulus])


def command(*arguments, cwd, stdin=None):
    """Run `verify` as a user would."""
    line = [sys.executable, "-m", "verify", *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, input=stdin, capture_output=True, encoding="utf-8", check=False)


def workers(parent):
    """The children that run its tasks."""
    return [child for child in parent.children() if "verify.check.methods" in child.cmdline()]


def results(done):
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["results"]
