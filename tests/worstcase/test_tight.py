"""Worst cases whose values are known from the literature or from PEPit."""

from fractions import Fraction

import numpy as np
import pytest
from support import CASES, ROOT

from verify.algebra.sorts import Invalid
from verify.effort import Effort
from verify.kernel.certificate import replay
from verify.kernel.programs.gram import GoalProofs, GramProof, establishes, verify
from verify.kernel.programs.problem import pose
from verify.language.load import load, loads
from verify.worstcase import DEFAULT_SIZE, analyse
from verify.worstcase.flatten import flattened
from verify.worstcase.model import Model

# No fitted function meets its `all` between the points of the spiral.
UPPER_ONLY = {"restricted_secant"}


def case_of(statement):
    return analyse(statement.focused("bound"), Effort(10**8))


@pytest.mark.parametrize("path", sorted((CASES / "tight").glob("*.thm")), ids=lambda path: path.stem)
def test_both_ends_are_the_known_value(path):
    known, case = float(path.read_text().splitlines()[0].split(":")[1]), case_of(load(path))
    assert case.verdict == "proved"
    assert float(case.upper) == pytest.approx(known, abs=1e-5)
    if path.stem in UPPER_ONLY:
        assert case.worst[0] <= case.upper and "`all`" in case.shortfall
    else:
        assert float(case.worst[0]) == pytest.approx(known, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "ratio"),
    [
        # Some facts have the multiplier 0 in every proof.
        ("composite/douglas_rachford_two_runs", 0.3501278 / 0.36),
        # The solver needs all the facts from the start.
        ("low_dimension/alternating_projections", 0.01886768 / 0.019),
        # The supremum is approached as a direction grows whose length no fact reads.
        ("fixed_points/halpern_without_fixed_point", 0.9930938),
        # A variational inequality holds at the points of its set.
        ("monotone/optimistic_one_step", 1.0625 / 1.1),
        # A symmetry needs that an irrational step times its inverse is 1.
        ("stochastic/point_saga", 0.9714054 / 0.98),
    ],
)
def test_a_degenerate_program_has_a_certified_ratio(name, ratio):
    case = case_of(load(ROOT / f"benchmarks/estimation/{name}.thm"))
    assert float(case.upper) == pytest.approx(ratio, abs=1e-5)
    assert "`bound` holds" in replay(case.certificate).sentence


@pytest.mark.parametrize(("point", "is_proved"), [("project(C, x)", True), ("x", False)])
def test_a_variational_inequality_says_nothing_outside_its_set(point, is_proved):
    source = f"""
vector x, z
operator A
set C
assume solution: z in C and all(dot(A(z), y - z) >= 0 for y in C)
claim bound: dot(A(z), z - {point}) <= 0*dot(A(x), project(C, x))
"""
    assert (case_of(loads(source)).verdict == "proved") == is_proved


def goal_of(claim):
    (goal,) = pose(loads(f"vector x\nclaim bound: {claim}"), Effort(10**6), DEFAULT_SIZE).goals
    return goal


ALL_NULL = GramProof({}, {0: {}, 1: {}})


def test_a_null_vector_may_rest_on_a_relation_between_constants():
    goal = goal_of("0 <= sqrt(2)*norm(x)^2*sqrt(2) - 2*norm(x)^2")
    assert not verify(goal.program, goal.inequality.greater, ALL_NULL)
    for near in (Fraction(2) + Fraction(1, 10**70), Fraction(2) - Fraction(1, 10**70)):
        goal = goal_of(f"0 <= sqrt(2)*norm(x)^2*sqrt(2) - {near}*norm(x)^2")
        with pytest.raises(Invalid):
            verify(goal.program, goal.inequality.greater, ALL_NULL)


def test_a_constant_that_is_zero_by_such_a_relation_is_not_positive():
    goal = goal_of("2 < sqrt(2)*(sqrt(2) + norm(x)^2)")
    assert not establishes(goal, GoalProofs(margin=GramProof({}, {0: {}})))
    goal = goal_of("1.99 < sqrt(2)*(sqrt(2) + norm(x)^2)")
    assert establishes(goal, GoalProofs(margin=GramProof({}, {})))


def test_more_equations_than_unknowns_do_not_reach_the_local_optimiser():
    statement = load(ROOT / "benchmarks/estimation/smooth/descent_through_a_matrix.thm")
    (goal,) = pose(statement, Effort(10**8), DEFAULT_SIZE).goals
    model, effort = Model(goal.program, goal.inequality[:2]), Effort(10**8)
    assert flattened(model, np.eye(model.size), np.zeros(len(goal.program.variables)), 1, effort) is None
    assert not effort.spent
