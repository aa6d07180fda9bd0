"""Every lemma and every rewriting, at points, against an evaluator that shares nothing with the prover."""

from itertools import product

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from verify.tactics.problem import Problem

from verify.algebra import build
from verify.algebra.terms import Poly, subatoms
from verify.effort import Effort
from verify.language.load import loads
from verify.smt import Solver
from verify.tactics import lemmas
from verify.tactics.context import Context
from verify.tactics.ground import Ground
from verify.tactics.session import Session

MP = mpmath.mp.clone()
MP.dps = 60
FRACTIONS = st.sampled_from([(n, d) for n in range(-3, 6) for d in (1, 2, 7)])
HEAD = "real x, y, a[i]\ninteger m, n\nindex i < 99\nvector u, v, w\n"


def snapped(x):
    return MP.nint(x) if abs(x - MP.nint(x)) < 1e-40 else x


def value(term, point):
    known = point.setdefault("known", {})
    if term not in known:
        known[term] = computed(term, point)
    return known[term]


def computed(term, point):
    if isinstance(term, Poly):
        parts = [
            MP.mpf(int(c.numerator)) / int(c.denominator) * MP.fprod(value(a, point) ** k for a, k in m)
            for m, c in term.ordered
        ]
        return 0 if abs(total := MP.fsum(parts)) < 1e-40 * MP.fsum(map(abs, parts)) else snapped(total)
    op, args = term.op, term.args
    if term.is_variable:
        return point[term.name]
    if op in ("sum", "prod", "least", "greatest"):
        items = range(int(value(args[2], point)), int(value(args[3], point)) + 1)
        terms = [value(args[1], point | {args[0].name: MP.mpf(item), "known": {}}) for item in items]
        return {"sum": MP.fsum, "prod": MP.fprod}[op](terms)
    if op == "dot":
        return MP.fdot(*[point[arg.atom.name] for arg in args])
    p, *rest = [value(arg, point) for arg in args] or [None]
    return {
        "real": lambda: MP.sin(7 * p),
        "inverse": lambda: 1 / p if p else 0,
        "root": lambda: MP.root(abs(p), int(rest[0])),
        "power": lambda: (
            abs(p) ** rest[0] * (-1 if p < 0 else 1) ** MP.floor(rest[0]) if p else int(rest[0] == 0)
        ),
        "log": lambda: MP.log(p) if p > 0 else 0,
        "if": lambda: rest[not p],
        "ge": lambda: p >= 0,
        "gt": lambda: p > 0,
        "eq": lambda: p == 0,
        "ne": lambda: p != 0,
        "and": lambda: not args or all([p, *rest]),
        "or": lambda: any([p, *rest]),
    }.get(op, lambda: getattr(MP, op)(p))()


def points(numbers):
    x, y, *entries = [MP.mpf(n) / d for n, d in numbers]
    vectors = {"u": entries[:2], "v": entries[1:3], "w": entries[2:]}
    for m, n in product((-2, 0, 1), (-1, 0, 1, 4)):
        yield {"x": x, "y": y, "m": MP.mpf(m), "n": MP.mpf(n), "d": 2, **vectors}


@pytest.mark.parametrize(
    ("given_", "claim"),
    [
        ("m <= 9", "exp(x) + exp(-2*x) + exp(y) <= log(y)"),
        ("x > 0 and y > 0", "log(x*y/2) + log(x) <= log(1 + 1/x)"),
        ("m <= 9", "x^n + x^(n + 1) <= y^m + x^y"),
        ("x > 0", "x^(n + 2) <= (1/x)^y"),
        ("x >= 0 and n >= 1", "x^(n + 1) <= 1"),
        ("m <= 9", "sin(x) + sin(y) <= cos(x) + exp(1) + log(3)"),
        ("m <= 9", "floor(x/2) + mod(n, 2) + abs(x)*x/x <= sqrt(x^3*y/8) + max(x, 1/y)"),
        ("x > 0 and y < 0", "x/y + y/(x + 1) <= x^(2/3)*sqrt(-y)"),
        ("x > 0 and y > 0", "x*sqrt(y) <= (2*x)^(1/3)"),
        ("m <= 9", "sum(t^3 + t*x^t + y^(n - t) for t in m..n) <= 1"),
        ("m >= 0", "sum(t*exp(x*t + y) for t in m..n) <= 1"),
        ("m >= 0", "sum(1/(t + x) + 1/sqrt(t) + 1/t^2 for t in m..n) <= sum(t^(1/3) for t in m..n)"),
        ("x > 0", "sum(1/(t + x) + (t + x)^(3/2) for t in 0..n) <= 1"),
        ("0 <= x <= 1", "prod(1 - x/t for t in 1..n) <= prod(1 + x*t for t in 0..n)"),
        (
            "m >= 0",
            "sum(a[t] for t in m..n)^2 <= sum(a[t]^2 for t in m..n) + sum(a[t] for t in 1..n + 1) + a[m]",
        ),
        ("m <= 9", "norm(u + v) <= dot(u, w) + norm(v - x*w)"),
    ],
)
def test_lemmas_hold_wherever_the_facts_do(given_, claim):
    effort = Effort(10**8)
    problem = Problem(statement := loads(f"{HEAD}assume h: {given_}\nclaim c: {claim}"), effort)
    goal, notes = problem.read(statement.claims["c"].tree)
    with Solver(effort) as solver:
        ground = Ground(Context(Session(solver, effort), problem.facts()), goal)
        queries = [fact.condition for order in range(3) for fact in ground.query(order)]
    found = {*queries, *lemmas.gram(ground.atoms), *lemmas.whole_numbers(ground.atoms)}
    found |= {note.condition for note in notes if note.role == "hint"}
    found -= {*build.conjuncts(ground.denial)}
    assert any(atom.args for atom in subatoms(*found))

    @settings(max_examples=2)
    @given(st.lists(FRACTIONS, min_size=6, max_size=6), st.sampled_from([(1, 2), (1, 1), (0, 1), (9, 4)]))
    def check(numbers, x):
        for point in (*list(points(numbers))[::2], *list(points([x, *numbers[1:]]))[1::2]):
            if value(problem.hypotheses[0].condition, point):
                assert value(ground.denial, point) != value(goal, point)
                assert [lemma for lemma in found if not value(lemma, point)] == []

    check()
