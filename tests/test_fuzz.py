"""Whatever the text, the answer is an InputError or a verdict, and what loads reads back the same."""

import json
import random
import re

import fuzzing
import pytest
from support import CASES

import verify
from verify.options import Options
from verify.report import data, documents
from verify.results import SEVERITY, Report

SAMPLES = [
    (CASES / "sgd.thm").read_text(),
    str(verify.load("catalogue/ef21")),
    str(verify.load("scaffold/convex")),
]
STRAYS = [
    *"()[]{},:=<^*/-|‖∇²ᵀ⅓𝑥_\"'#\t\n\0",
    "\n ",
    "..",
    "10^10^10",
    "1e9999",
    "0",
    "-1",
    "inf",
    "d",
    " for ",
    "𝑖𝑓",
]
PREAMBLE = """
integer n
real a
index t < n
vector v
function f
draw Z[t] ~ coin(1/2)
let X[0] = v
let X[t+1] = X[t] - Z[t]*grad(f, X[t])
assume h: n > 0 and smooth(f, 1)
"""
VALUES = "let n = 2\nlet a = 1/3\nlet v = [1, -2]\nlet f(x) = norm(x)^2/4\n"
# N is a number, V a vector and C a condition. Each has its leaves, then its compounds.
GRAMMAR = {
    "N": (
        ["0", "1", "2", "(-1)", "(1/2)", "a", "n", "d", "Z[0]", "(10^10^10)", "1e5000", "1e-400"],
        "(N + N);(N - N);(N*N);(N/N);(N^N);sqrt(N);exp(N);log(N);|N|;floor(N);sign(N);sin(N);cosh(N);mod(N, N);"
        "min(N, inf);max(N, N);norm(V);dot(V, V);V[N];f(V);E(N);E[N];E(N given N);Z[N];(if C then N else N);"
        "sum(N*k for k in N..N);mean(N for t);prod(N + k for k in N..N);max(k for k in N..N)",
    ),
    "V": (["v", "X[n]", "X[0]"], "(V + V);(N*V);X[N];∇f(V);top(V, N);[N, N];[N for j in 1..N];E(V)"),
    "C": (
        ["a > 0", "n == 2"],
        "N <= N;N < N;N == N;N <= N <= N;V == V;(C and C);(C or C);(not C);(C implies C);all(C for t);"
        "N in N..N;convex(f, N);smooth(f, N);minimizer(V, f);any(y > N for real y)",
    ),
}


def formula(rng, kind, depth):
    leaves, compounds = GRAMMAR[kind]
    if depth <= 0:
        return rng.choice(leaves)
    shape = rng.choice(compounds.split(";"))
    return re.sub(r"\b[NVC]\b", lambda hole: formula(rng, hole[0], depth - rng.choice([1, 1, 2])), shape)


def generated(seed, fixed=True):
    return f"{PREAMBLE}{VALUES * fixed}claim c: {formula(random.Random(seed), 'C', 3)}"


def mutated(seed):
    rng = random.Random(seed)
    pieces = re.findall(r"\w+|\s+|.", rng.choice(SAMPLES))
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(pieces))
        alike = [piece for piece in pieces if piece.isalnum() == pieces[at].isalnum()]
        pieces[at] = rng.choice(
            ["", rng.choice(STRAYS), pieces[at] + rng.choice(STRAYS), *rng.sample(alike, 2)]
        )
    return "".join(pieces)


def test_mutated_files_are_refused_or_read_back():
    loaded = 0
    for seed in range(150):
        try:
            written = str(verify.parse(mutated(seed)))
        except verify.InputError as error:
            assert error.place, mutated(seed)
        else:
            assert str(verify.parse(written)) == written
            loaded += 1
    assert 0 < loaded < 150


@pytest.mark.parametrize("seed", range(30))
def test_generated_instances_get_a_verdict_and_a_report(seed):
    checked = verify.parse(generated(seed)).check(effort=0.01)
    assert checked["c"].verdict in SEVERITY
    assert not [setback for setback in checked["c"].setbacks if setback.error]
    assert checked["c"].verdict in documents.render(Report("fuzz", (checked,), Options()))[".md"]
    assert json.loads(data.dumps([checked], Options()))["results"][0]["verdict"] == checked["c"].verdict


@pytest.mark.parametrize("seed", [*range(7), 50009])
def test_statements_about_free_functions_break_no_method(seed, tmp_path):
    result, _, errors = fuzzing.trial(seed, tmp_path, budget=2, effort=0.02)
    assert result.verdict in SEVERITY
    assert errors == []
