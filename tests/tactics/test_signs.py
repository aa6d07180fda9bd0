from itertools import product
from random import Random

import pytest
from gmpy2 import mpq
from hypothesis import given, settings
from hypothesis import strategies as st

from verify.algebra import build, lemmas
from verify.algebra.build import FALSE, TRUE, between, both, compare, either, eq, ge, gt, implies, ne
from verify.algebra.terms import RELATIONS, Atom, add, multiply, subatoms
from verify.effort import Effort
from verify.smt import Solver
from verify.tactics.session import Session
from verify.tactics.signs import refutation
from verify.tactics.signs.search import refuted

x, y, z, w = (Atom("real", name=name).poly for name in "xyzw")
m, n = (Atom("integer", name=name).poly for name in "mn")
u = Atom("vector", name="u").poly
EVERY = build.quantified("all", w.atom, gt(w * w + x))


def defined(*conditions):
    return [*conditions, *[lemma for atom in subatoms(*conditions) for lemma in lemmas.definition(atom)]]


def proof(conditions, guide=list):
    """Unlike `refutation`, it does not hide a step that the kernel rejects."""
    found = refuted(conditions, Effort(10**6), guide)
    theorem = found and found.proof.theorem
    assert not theorem or (theorem.conclusion == FALSE and theorem.hypotheses <= {*conditions})
    return theorem


UNSATISFIABLE = {
    "false": [gt(x), FALSE],
    "propagation": [either(gt(x), EVERY), ge(-x), build.negation(EVERY)],
    "opaque vectors": [eq(u), either(ne(u), gt(x)), gt(-x)],
    "linear": [gt(x, y), ge(y, z), eq(z, x + 1)],
    "unequal": [ne(x, y), ge(x, y), ge(y, x)],
    "signs of monomials": [gt(x), gt(-y), ne(z), ge(x * y * z**2)],
    "an inverse": defined(ge(x, 2), gt(build.inverse(x), mpq(1, 2))),
    "roots": defined(ge(x), ge(y), gt(build.root(x + y, 2), build.root(x, 2) + build.root(y, 2))),
    "branches": defined(gt(build.absolute(x + y), build.absolute(x) + build.absolute(y))),
    "a step size": [ge(m, 1), ge(n, m), ge(m, 15 * n * x * y), gt(15 * x * y, 1)],
    "a coefficient of unknown sign": [gt(x * y, 1), eq(x * z), ne(z)],
    "a square": [gt(2 * x * y, x**2 + y**2)],
    "a quadratic form": [gt(x * y + y * z + z * x, x**2 + y**2 + z**2)],
    "a cubic": [ge(x), gt(3 * x, x**3 + mpq(21, 10))],
    "an irrational peak": [between(0, x, 1), gt(x - x**4, mpq(19, 40))],
    "a quartic": [gt(x, x**4 + mpq(1, 2))],
    "a box": [between(0, x, 1), between(0, y, 1), gt(x**2 * y + y**3 * (1 - x), 1)],
    "whole numbers": [gt(n, n**2)],
    "floors": defined(gt(build.floor(x) + build.floor(y), build.floor(x + y))),
    "powers of exp": defined(
        gt(build.exp(x), 2),
        gt(4, build.exp(2 * x)),
        *lemmas.proportional(build.exp(x).atom, build.exp(2 * x).atom),
    ),
}
SATISFIABLE = {
    "nothing": [],
    "true": [TRUE, EVERY],
    "one point": [ge(x, y), ge(y, x), eq(x + y, 1)],
    "a weak sign": [ge(x), gt(y), ge(-x * y)],
    "an irrational point": [eq(x**2, 2), gt(x)],
    "a vector has no sign": [ne(u), eq(x * u)],
    "one case": [either(gt(x), gt(y)), gt(-x), implies(gt(y), gt(z * y, 1))],
}


@pytest.mark.parametrize("name", UNSATISFIABLE)
def test_refutes(name):
    assert proof(UNSATISFIABLE[name])


@pytest.mark.parametrize("name", SATISFIABLE)
def test_what_can_hold_is_not_refuted(name):
    assert proof(SATISFIABLE[name]) is None


def test_keeps_only_what_it_needs_and_prefers_the_earlier():
    needed = [gt(x, y), ge(y, x + 1)]
    assert proof([gt(z, w), *needed, ge(y, x + 2), either(gt(z * w), gt(w))]).hypotheses == {*needed}


def test_long_polynomials_need_no_core():
    long = add(x**i * y**j * (i - j) for i, j in product(range(18), repeat=2))
    assert proof([gt(long, z), ge(z, 2 * w), ge(w, long / 2)], guide=None)


def test_gives_up_when_the_effort_is_spent():
    conditions = UNSATISFIABLE["a quadratic form"]
    assert refutation(conditions, Effort(300), list) is None
    assert refutation(conditions, Effort(10**6), list)


def test_a_wrong_core_proves_nothing():
    assert refutation(SATISFIABLE["one case"], Effort(10**6), lambda conditions: conditions[:1]) is None


def test_cores():
    needed = UNSATISFIABLE["a box"]
    others = [either(gt(z**k, w + k), gt(w * x, k)) for k in range(1, 9)]
    effort = Effort(10**7)
    with Solver(effort) as solver:
        guide = Session(solver, effort).core
        assert guide([*others, *needed]) == needed
        assert guide(others) is None
        assert refutation([*others, *needed], effort, guide).hypotheses == {*needed}


ROWS = st.lists(
    st.tuples(st.sampled_from(RELATIONS), st.lists(st.integers(-3, 3), min_size=4, max_size=4)), max_size=7
)


@pytest.fixture(scope="module")
def solver():
    with Solver(Effort(10**9)) as solver:
        yield solver


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(ROWS)
def test_linear_systems_are_decided_as_z3_decides_them(solver, rows):
    conditions = [compare(op, a * x + b * y + c * z + d) for op, (a, b, c, d) in rows]
    assert bool(proof(conditions)) == (Session(solver, Effort(10**7)).core(conditions) is not None)


def test_the_kernel_accepts_every_step_on_random_polynomials():
    random = Random(0)

    def comparison():
        monomials = [multiply(random.choices([x, y, n], k=random.randint(0, 3))) for _ in range(3)]
        poly = add(monomial * random.randint(-3, 3) for monomial in monomials)
        return compare(random.choice(RELATIONS), poly)

    systems = [
        [either(comparison(), both(comparison(), comparison())), *[comparison() for _ in range(4)]]
        for _ in range(25)
    ]
    assert sum(bool(proof(system, lambda conditions: None)) for system in systems) >= 5
