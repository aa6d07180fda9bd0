"""Checks that share no code with the prover: a grid of exact points, and cvc5 on the steps that rest on z3."""

import json
import math
import operator
import re
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import product
from pathlib import Path

import cvc5
import pytest

from verify.algebra.queries import query
from verify.effort import Effort
from verify.errors import TooMuchWork
from verify.kernel import codec
from verify.kernel.certificate import replay
from verify.kernel.problem import Problem
from verify.language import text
from verify.language.load import load, loads
from verify.language.tree import number, walk
from verify.smt import Solver
from verify.tactics.attempt import known
from verify.tactics.context import Context
from verify.tactics.decide import decide
from verify.tactics.prover import QUICK, Prover
from verify.tactics.session import Session

FACTS = [
    "2*x*y <= x^2 + y^2",
    "(x + y)^2 <= 2*x^2 + 2*y^2",
    "z > 0 implies 2*x*y <= z*x^2 + y^2/z",
    "x > 0 implies x + 1/x >= 2",
    "0 <= x and x <= 1/2 implies 1/(1 - x) <= 1 + 2*x",
    "x > 0 and 0 <= y and y <= 1/x implies y - x*y^2/2 >= y/2",
    "n >= 2 implies 1 + 1/(n - 1) <= 2",
    "n > 0 implies n^2 >= n",
    "1 <= m and m < n implies m/n <= 1 - 1/n",
    "n >= 1 and m >= 1 and x >= n*m implies (n - 1)*(m - 1) <= x",
    "abs(x + y) <= abs(x) + abs(y)",
    "x >= 0 and y >= 0 implies x + y <= 2*max(x, y)",
    "x > 0 and y > 0 implies 1/min(x, y) < 1/x + 1/y",
    "x >= 1 implies floor(x) > x/2",
    "n >= 1 implies ceil(n/2) <= n",
    "x >= 0 and y >= 0 implies sqrt(x + y) <= sqrt(x) + sqrt(y)",
    "x >= 0 and y >= 0 implies 2*sqrt(x*y) <= x + y",
    "x >= 1 implies x^(1/3) <= sqrt(x)",
    "1 + x <= exp(x)",
    "x > 0 implies exp(-x) < 1/(1 + x)",
    "x > 0 implies log(x) <= x - 1",
    "x >= 0 implies log(1 + x) >= x/(1 + x)",
    "0 <= x and x <= 1 and n >= 0 implies (1 - x)^n <= 1",
    "x > 0 and n >= 0 implies (1 + x)^n >= 1 + n*x",
    "0 <= x and x < 1 and n >= 0 implies (1 - x)^n <= exp(-n*x)",
    "n >= 0 implies sum(t for t in 1..n) == n*(n + 1)/2",
    "n >= 0 implies sum(t^2 for t in 1..n) <= n^3",
    "0 < x and x < 1 and n >= 0 implies sum(x^t for t in 0..n) <= 1/(1 - x)",
    "n >= 1 implies sum(1/t for t in 1..n) <= 1 + log(n)",
    "n >= 1 implies sum(1/t^2 for t in 1..n) <= 2 - 1/n",
    "n >= 1 implies sum(1/sqrt(t) for t in 1..n) <= 2*sqrt(n) - 1",
    "x >= 0 implies prod(1 + x*t for t in 1..n) >= 1",
    "norm(u + v)^2 <= 2*norm(u)^2 + 2*norm(v)^2",
    "z > 0 implies 2*dot(u, v) <= z*norm(u)^2 + norm(v)^2/z",
    "dot(u, v) <= norm(u)*norm(v)",
    "0 <= x and x <= 1 implies norm(x*u + (1 - x)*v)^2 <= x*norm(u)^2 + (1 - x)*norm(v)^2",
    "norm(u - v)^2 == norm(u)^2 - 2*dot(u, v) + norm(v)^2",
]
# One for each method that the facts above do not need.
BUNDLED = [
    "steps/tuned_step",
    "steps/lag_weight",
    "exponentials/contraction_exp",
    "sums/second_half",
    "sequences/unrolled",
    "sequences/closed_form",
    "sequences/weighted",
    "vectors/variance_split",
    "vectors/weighted_jensen",
    "functions/contraction",
    "functions/perturbed",
    "rates/convex_case",
    "rates/lower_order",
]
SQUEEZED = "function f\nassume h: all(norm(v)^2 <= f(v) and f(v) <= 0 for vector v)"
REALS = [Fraction(x) for x in ("0", "1", "-1", "1/2", "2", "-2", "1/16", "9/10", "4")]
INTEGERS = [Fraction(n) for n in (0, 1, 2, 3, -1, -2, 7)]


def compared(test):
    def compare(a, b):
        if 0 < abs(a - b) < 1e-9:
            raise ArithmeticError("too close to call after a root, exp or log")
        return test(a, b)

    return compare


# Vectors have one dimension here.
OPERATIONS = {
    **{op: compared(getattr(operator, op)) for op in ("le", "lt", "ge", "gt", "eq")},
    **{op: getattr(math, op) for op in ("sqrt", "exp", "log", "floor", "ceil")},
    **dict.fromkeys(("mul", "dot"), lambda *args: math.prod(args)),
    **dict.fromkeys(("abs", "norm"), abs),
    "add": lambda *args: sum(args),
    "neg": operator.neg,
    "div": operator.truediv,
    "pow": lambda x, y: x**y if y.denominator == 1 else math.pow(x, y),
    "min": min,
    "max": max,
}


def value(tree, point):
    match tree.op:
        case "number":
            return Fraction(tree.value)
        case "ref" | "var":
            return point[tree.name]
        case "and":
            return all(value(arg, point) for arg in tree.args)
        case "implies":
            return not value(tree.args[0], point) or value(tree.args[1], point)
        case "sum" | "prod":
            low, high = (value(end, point) for end in tree.args[1].args)
            if low % 1 or high % 1:
                raise ValueError("a limit is not whole")
            terms = [
                value(tree.args[0], {**point, tree.name: Fraction(t)}) for t in range(int(low), int(high) + 1)
            ]
            return Fraction(sum(terms) if tree.op == "sum" else math.prod(terms))
    return Fraction(OPERATIONS[tree.op](*[value(arg, point) for arg in tree.args]))


def fails_on_the_grid(tree):
    names = sorted({part.name for part in walk(tree) if part.op == "ref"})
    for values in product(*[INTEGERS if name in "mn" else REALS for name in names]):
        with suppress(ArithmeticError, ValueError):
            if not value(tree, dict(zip(names, values, strict=True))):
                return True
    return False


def mutants(tree):
    """Each with a nudged constant, a flipped strictness or a dropped hypothesis. Exponents stay."""
    if tree.op == "number":
        yield from (number(tree.value + Fraction(side, 100)) for side in (-1, 1))
    if tree.op in ("le", "ge", "lt", "gt"):
        yield replace(tree, op=tree.op[0] + "et"[tree.op[1] == "e"])
    if tree.op == "implies":
        yield tree.args[1]
    for n, arg in enumerate(tree.args[:1] if tree.op == "pow" else tree.args):
        if tree.op == "and":
            yield replace(tree, args=tree.args[:n] + tree.args[n + 1 :])
        for other in mutants(arg):
            yield replace(tree, args=(*tree.args[:n], other, *tree.args[n + 1 :]))


def statement_of(fact):
    return loads(f"real x, y, z\ninteger m, n\nvector u, v\nclaim c: {fact}")


@pytest.fixture(scope="module")
def solver():
    with Solver(Effort(10**7)) as shared:
        yield shared


def proof(statement, tree, solver, work=200_000):
    """The kernel's theorem, or None. There is no hunt, which would hide a wrong proof."""
    session, problem = Session(solver, Effort(work)), Problem(statement, Effort(10**6))
    goal, notes = problem.read(tree)
    with suppress(TooMuchWork):
        if fact := Prover(QUICK).prove(Context(session, known(problem, notes)), goal, 2):
            return fact.theorem
    return None


@pytest.mark.parametrize("fact", FACTS)
def test_no_mutant_with_a_counterexample_is_proved(fact, solver):
    statement = statement_of(fact)
    tree = statement.claims["c"].tree
    assert not fails_on_the_grid(tree)
    assert proof(statement, tree, solver)
    broken = list(filter(fails_on_the_grid, mutants(tree)))
    assert broken
    for mutant in broken:
        assert not proof(statement, mutant, solver), text.formula(mutant)


@pytest.mark.parametrize(
    ("source", "proved"),
    [
        ("assume h: 0 <= k < n\nclaim c: max(min(i, 0) + 5 for i in k..n-1) <= exp(-n)", False),
        (f"{SQUEEZED}\nclaim c: (if d == 1 then f([1]) else 0) > 5", False),
        (f"{SQUEEZED}\nclaim c: d == 1 implies f([1]) > 5", True),
    ],
)
def test_an_empty_range_or_space_gives_no_false_proof(source, proved, solver):
    statement = loads(f"integer n, k\n{source}")
    assert bool(proof(statement, statement.claims["c"].tree, solver, 10**6)) == proved


def second_opinion(asked):
    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("rlimit", "500000")
    parser = cvc5.InputParser(solver)
    parser.setStringInput(
        cvc5.InputLanguage.SMT_LIB_2_6,
        f"(set-logic ALL){re.sub(r'[(]set-option.*', '', asked.text)}",
        "query",
    )
    while not (command := parser.nextCommand()).isNull():
        command.invoke(solver, parser.getSymbolManager())
    return str(solver.checkSat()).split()[0]


@pytest.mark.parametrize("name", BUNDLED)
def test_each_method_gives_a_certificate_and_cvc5_confirms_what_z3_says_in_it(name):
    file, claim = name.split("/")
    statement = load(Path(__file__).parents[2] / f"benchmarks/facts/{file}.thm").focused(claim)
    certificate = decide(statement, Effort(2 * 10**7), no_instance).certificate
    established, document = replay(certificate), json.loads(certificate)
    assert established.verdict == "proved"
    terms = codec.terms(document["terms"])
    leaves = [step["of"] for step in document["steps"] if step["rule"] == "unsatisfiable"]
    answers = [second_opinion(query([terms[row["term"]] for row in rows], how)) for rows, how in leaves]
    assert answers == ["unsat"] * established.solver_steps


def no_instance(candidate):
    raise TooMuchWork("only proofs are wanted")
