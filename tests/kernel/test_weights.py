"""Sums with weights and matrices as Gram entries, and the moments of a normal vector."""

from functools import cache

import pytest
from gmpy2 import mpq

import verify
from verify.algebra.terms import ONE
from verify.effort import Effort
from verify.kernel.problem import Problem
from verify.kernel.run import Run
from verify.kernel.runs.calculation import Calculation, Steering
from verify.kernel.runs.forms import Forms

from .evaluator import Truth, combination, dot
from .test_runs import gram_entry
from .worlds import World

NAMES = "integer N\nindex i < N, k < N\nreal q[i], W[i,k]\nvector a[i], b[i], u, v\n"


@cache
def lowered(lines, formula):
    run = Run(f"{NAMES}{lines}\nclaim c: {formula} >= 0", Effort(10**9))
    return run, Problem(run.statement, run.effort).read(run.statement.claims["c"].tree.args[0])[0]


def weighted_entry(world, forms, cell, is_centred):
    first, second = (forms.leaves[n] for n in cell)
    places = [world.where({first.variables[0]: mpq(n)}) for n in range(int(world.symbols["N"]))]
    weights = [place.value(first.weight) for place in places]
    assert min(weights) >= 0

    def values(leaf):
        own = [place.value(leaf.term) or {} for place in places]
        mean = combination([(w / sum(weights), x) for w, x in zip(weights, own, strict=True) if is_centred])
        return [combination([(mpq(1), x), (mpq(-1), mean)]) for x in own]

    return sum(w * dot(x, y) for w, x, y in zip(weights, values(first), values(second), strict=True))


@pytest.mark.parametrize("is_listed", [True, False])
@pytest.mark.parametrize(
    "formula",
    [
        "sum(q[i]^2*dot(a[i] - u, 3*b[i] + a[i]) for i)",
        "sum(q[i]*norm(a[i] + v)^2 for i)",
        "sum(dot(a[i], u - v)^2 + dot(a[i], b[i])*dot(u, v) for i)",
        "sum(dot(sum(W[i,k]*a[k] for k), b[i] + u) for i)",
    ],
)
def test_a_sum_is_the_sum_of_its_gram_entries(formula, is_listed):
    run, term = lowered("", formula)
    for seed in range(6):
        world = World(run, (1 + seed % 3, 1, 1, 2), seed)
        calculation = Calculation(run, Steering(), lambda known, w=world: w.truth(known) is Truth.TRUE)
        forms = Forms(calculation, lambda atom: atom.is_variable or (is_listed and "dot" not in atom.key))
        found = 0
        for cell, factor in forms.of(term).items():
            leaf = forms.leaves[cell[1]]
            if leaf.weight == ONE:
                found += world.value(factor) * gram_entry(world, forms, cell)
            else:
                total = calculation.total(leaf.variables[0], leaf.weight)
                is_centred = all(map(forms.is_constant, total.atoms)) and world.value(total) > 0
                found += world.value(factor) * weighted_entry(world, forms, cell, is_centred)
        assert found == world.value(term)


@pytest.mark.parametrize(
    ("formula", "moment"),
    [
        ("dot(Z, u)*dot(Z, v)*norm(Z)^2", "(d + 2)*dot(u, v)"),
        ("dot(Z, u)^3*dot(Z, v)", "3*norm(u)^2*dot(u, v)"),
        ("norm(Z)^4", "d*(d + 2)"),
        ("norm(dot(Z, u)*Z - v)^2", "(d + 2)*norm(u)^2 - 2*dot(u, v) + norm(v)^2"),
    ],
)
def test_a_moment_of_a_normal_vector_is_the_one_that_the_simulator_gives(formula, moment):
    theorem = verify.parse(f"vector u, v\ndraw Z ~ normal(0*u, 1)\nclaim c: E({formula}) == {moment}")
    assert theorem.check()["c"].verdict == "proved"
    instance = theorem.fix(u=[1, 2, -1], v=[3, 0, 5])
    assert instance.simulate(f"E({formula})") == pytest.approx(instance.simulate(moment))
