"""A noun is one file, and no verdict rests on what that file leaves out."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

from verify.vocabulary import CLASSES, FUNCTIONS, LAWS, NOUNS, SETS

# Each file with its base class, and all that it says.
BARE = {
    "functions/blur": ("Builtin", "takes = (Kind.NUMBER,)"),
    "functions/girth": ("Builtin", "takes = (Kind.VECTOR,)"),
    "functions/bend": ("Unary", "takes = (Kind.NUMBER,)"),
    "functions/warp": ("Unary", "domain = 'reals'"),
    "laws/lottery": ("Law", "takes, gives = (Kind.NUMBER, Kind.NUMBER), Kind.SET"),
    "laws/dice": ("Arrangement", "takes = (Kind.NUMBER,)"),
    "laws/raffle": ("Law", "takes = (Kind.NUMBER,)"),
    "classes/tame": ("Property", "takes = (Kind.FUNCTION, Kind.NUMBER)"),
}
FIXED = "function f\nlet d = 1\n"
STEP = "function f\nvector x\nlet y = x - grad(f, x)\n"
# Most of these would be settled if the noun were taken for one that is known.
CASES = [
    ("blur", "claim c: blur(0) == 0"),
    ("blur", "real a\nclaim c: blur(a) == blur(a)"),
    ("girth", "vector x\nclaim c: girth(x) <= norm(x)"),
    ("bend", "claim c: 0*bend(1) == 0"),
    ("warp", "claim c: warp(0) == 0"),
    ("warp", "draw z ~ coin(1/2)\nclaim c: E(warp(z)) >= 0"),
    ("warp", FIXED + "let f(x) = warp(x[0])\nclaim c: convex(f, 0)"),
    ("warp", FIXED + "let f(x) = warp(x[0])\nclaim c: norm(grad(f, [1])) >= 1"),
    ("lottery", "draw B ~ lottery(3, 2)\nclaim c: E(sum(1 for i in B)) == 2"),
    ("raffle", "draw z ~ raffle(-1)\nclaim c: z*z >= 0"),
    ("dice", "draw z ~ dice(3)\nclaim c: E(z) == 1"),
    ("tame", FIXED + "let f(x) = x[0]^2\nclaim c: tame(f, 2)"),
    ("tame", FIXED + "let f(x) = x[0]^2\nassume h: tame(f, 2)\nclaim c: f([1]) < 0"),
    ("tame", STEP + "assume h: tame(f, 1)\nclaim c: f(y) <= f(x)"),
    ("tame", STEP + "assume h: smooth(f, 9) and tame(f, 1)\nclaim c: f(y) <= f(x)"),
]
GRADIENT = "function f\nvector x\nassume h: tame(f, 1)\nclaim c: norm(grad(f, x)) >= 0"
ROUTES = """
import json, sys
import verify
from verify.effort import Effort
from verify.engines.simulator import Simulator
from verify.instance.judge import judge
from verify.language import text
from verify.report import latex
from verify.worstcase import analyse

def attempt(route):
    try:
        found = route()
        return [found.verdict, found.reason] if hasattr(found, "verdict") else ["value", str(found)]
    except verify.Undecided as error:
        return ["open", str(error)]

def routes(source):
    theorem = verify.parse(source)
    whole = theorem.statement
    trees = [f.tree for f in (*whole.hypotheses.values(), *whole.claims.values())]
    shown = [*trees, *(rule.body for rules in whole.rules.values() for rule in rules)]
    result = theorem.check(jobs=1, effort=0.05)["c"]
    return {
        "instance": attempt(lambda: judge(whole, Effort(10**6))),
        "simulator": attempt(lambda: [Simulator(whole).value(tree) for tree in trees]),
        "worst case": attempt(lambda: analyse(whole, Effort(10**6))),
        "check": [result.verdict, result.reason],
        "setbacks": list(map(str, result.setbacks)),
        "printed": [text.statement(whole), " ".join(map(latex.formula, shown))],
    }

print(json.dumps({source: routes(source) for source in json.load(sys.stdin)}))
"""


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """What each route says, in a copy of the package to which the bare nouns' files were added."""
    folder = tmp_path_factory.mktemp("bare")
    shutil.copytree(ROOT / "verify", folder / "verify")
    for file, (base, body) in BARE.items():
        (folder / "verify" / "vocabulary" / f"{file}.py").write_text(
            f"from verify.vocabulary.{file.split('/')[0]} import {base}\n"
            f"from verify.vocabulary.noun import Kind\nclass Bare({base}):\n    {body}\n"
        )
    done = subprocess.run(
        [sys.executable, "-c", ROUTES],
        input=json.dumps([source for _, source in CASES] + [GRADIENT]),
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("noun", "source"), CASES)
def test_a_bare_noun_leaves_every_route_open(answers, noun, source):
    found = answers[source]
    routes = [found[route] for route in ("instance", "simulator", "worst case", "check")]
    assert [verdict for verdict, _ in routes] == ["open"] * 4, found
    assert all("prover" in setback for setback in found["setbacks"])
    assert any(f"`{noun}`" in reason for _, reason in routes), found
    assert all(noun in printed for printed in found["printed"])


def test_a_bare_property_gives_no_gradient(answers):
    assert answers[GRADIENT]["check"][0] == "open"


def test_a_bare_noun_makes_no_method_fail(answers):
    assert [setback for found in answers.values() for setback in found["setbacks"]] == []


def test_no_two_nouns_share_a_name():
    assert len(NOUNS) == len(FUNCTIONS) + len(LAWS) + len(CLASSES) + len(SETS)


def test_it_loads_nothing_heavy_and_nothing_above_it():
    line = [sys.executable, "-c", "import sys, verify.vocabulary; print(*sys.modules)"]
    loaded = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split()
    assert {"numpy", "scipy", "sympy", "mpmath", "z3", "flint"}.isdisjoint(loaded)
    assert {name.split(".")[1] for name in loaded if name.startswith("verify.")} == {"errors", "vocabulary"}
