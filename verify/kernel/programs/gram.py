"""Checking that a form less multiples of facts is a sum of squares. There is no solver here, and no float."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import mul
from typing import NamedTuple

from flint import fmpz_mat
from gmpy2 import isqrt, mpq

from verify.algebra.sorts import Invalid
from verify.algebra.sparse import combine, difference
from verify.graph.node import ONE, ZERO
from verify.kernel.programs.constants import Coefficient
from verify.kernel.programs.forms import UNIT, Form
from verify.kernel.programs.problem import Goal, Problem
from verify.kernel.programs.program import Program

_BITS = 96


class GramProof(NamedTuple):
    """That a form is at least zero: less these multiples of facts, it is a positive semidefinite matrix.

    `kernel[row]` is a null vector of that matrix. It is 1 at `row`, and has the given entries at rows that
    are not keys of `kernel`. On those rows the matrix is positive definite.
    """

    multipliers: Mapping[int, Coefficient]
    kernel: Mapping[int, Mapping[int, mpq]]


@dataclass(frozen=True)
class GoalProofs:
    """For one goal: `bound` shows lesser ≤ ratio·greater, `sign` 0 ≤ greater, `margin` lesser ≤ greater."""

    ratio: mpq | None = None
    bound: GramProof | None = None
    sign: GramProof | None = None
    margin: GramProof | None = None


def remainder(
    program: Program, form: Form, multipliers: Mapping[int, Coefficient]
) -> tuple[Form, list[Form]]:
    """`form` less the multiples of facts: its terms in the variables, and the rows of its symmetric matrix."""
    rest = combine([(ONE, form), *((-weight, program.fact(n).form) for n, weight in multipliers.items())])
    partners: dict[int, list[tuple[Coefficient, Form]]] = {}
    for key, weight in rest.items():
        if len(key) == 2:
            partners.setdefault(key[0], []).append((weight * mpq(1, 2), program.vector(key[1])))
    parts: list[list[tuple[Coefficient, Form]]] = [[] for _ in program.atoms]
    for number, others in partners.items():
        partner = combine(others)
        for row, weight in program.vector(number).items():
            parts[row].append((weight, partner))
    half = [combine(part) for part in parts]
    rows = [
        combine([(ONE, row), (ONE, {j: other[i] for j, other in enumerate(half) if i in other})])
        for i, row in enumerate(half)
    ]
    return {key: weight for key, weight in rest.items() if len(key) == 1}, rows


def verify(program: Program, form: Form, proof: GramProof) -> bool:
    """Raise `Invalid` unless `proof` shows that form ≥ 0. Returns whether it shows that form > 0."""
    for number, weight in proof.multipliers.items():
        if not program.fact(number).equality and program.constants.sign(weight) < 0:
            raise Invalid("an inequality has a negative multiplier")
    linear, rows = remainder(program, form, proof.multipliers)
    if linear:
        raise Invalid("the function values do not cancel")
    for pivot, entries in proof.kernel.items():
        if not all(0 <= row < len(rows) for row in (pivot, *entries)) or proof.kernel.keys() & entries.keys():
            raise Invalid("a null vector is malformed")
        image = combine([(ONE, rows[pivot]), *((weight, rows[row]) for row, weight in entries.items())])
        # Irrational constants may be related, as a step is to its inverse.
        if any(map(program.constants.sign, image.values())):
            raise Invalid("a null vector is not null")
    kept = [row for row in range(len(rows)) if row not in proof.kernel]
    enclose = program.constants.enclose
    if not is_positive_definite([[enclose(rows[i].get(j, ZERO)) for j in kept] for i in kept]):
        raise Invalid("the remainder is not positive semidefinite")
    # No fact mixes the unit vector with another, so its diagonal entry is a constant that is left over.
    return rows[UNIT].keys() == {UNIT} and UNIT not in proof.kernel


def is_positive_definite(matrix: Sequence[Sequence[tuple[mpq, mpq]]]) -> bool:
    """True only if every symmetric matrix within these (midpoint, radius) entries is positive definite.

    Scaled and rounded to integers, it must be C·Cᵀ plus a matrix whose diagonal dominates the rounding too.
    """
    size = len(matrix)
    diagonal = [matrix[i][i][0] for i in range(size)]
    if not all(entry > 0 for entry in diagonal):
        return False
    scales = [
        mpq(2) ** (_BITS - (d.numerator.bit_length() - d.denominator.bit_length()) // 2) for d in diagonal
    ]
    rounded, errors = [], []
    for row, own in zip(matrix, scales, strict=True):
        rounded.append([int(middle * own * scale) for (middle, _), scale in zip(row, scales, strict=True)])
        errors.append(size + own * sum(r * scale for (_, r), scale in zip(row, scales, strict=True) if r))
    factor = [[0] * size for _ in range(size)]
    for i, line in enumerate(factor):
        for j in range(i):
            line[j] = (rounded[i][j] - sum(map(mul, line[:j], factor[j], strict=False))) // factor[j][j]
        pivot = rounded[i][i] - sum(map(mul, line, line, strict=True)) - int(errors[i]) - (4 * size << _BITS)
        if pivot <= 0:
            return False
        line[i] = int(isqrt(pivot))
    rest = (fmpz_mat(rounded) - fmpz_mat(factor) * fmpz_mat(factor).transpose()).tolist() if size else []
    return all(int(2 * row[i] - sum(map(abs, row))) > errors[i] for i, row in enumerate(rest))


def establishes(goal: Goal, evidence: GoalProofs) -> bool:
    """Whether the evidence proves the goal. Raises `Invalid` if any part of it is wrong."""
    lesser, greater, strict, *_ = goal.inequality
    proved = False
    if evidence.margin:
        proved = verify(goal.program, difference(greater, lesser), evidence.margin) or not strict
    positive = verify(goal.sign_program, greater, evidence.sign) if evidence.sign else False
    if evidence.ratio is not None:
        if evidence.bound is None:
            raise Invalid("a ratio has no proof")
        slack = verify(goal.program, combine([(evidence.ratio, greater), (-ONE, lesser)]), evidence.bound)
        if evidence.ratio == 1 or (evidence.ratio < 1 and evidence.sign):
            proved = proved or not strict or slack or (positive and evidence.ratio < 1)
    return proved


def conclusion(problem: Problem, evidence: Sequence[GoalProofs]) -> tuple[bool, mpq | None]:
    """Whether the claim is proved, and an upper bound on LHS/RHS wherever RHS > 0."""
    if problem.broken:
        raise Invalid(f"the hypothesis `{problem.broken}` does not hold")
    if len(evidence) != len(problem.goals):
        raise Invalid(f"the claim comes to {len(problem.goals)} inequalities, not {len(evidence)}")
    pairs = list(zip(problem.goals, evidence, strict=True))
    proved = [establishes(goal, own) for goal, own in pairs]
    ratios: list[tuple[mpq, bool]] = [
        (own.ratio, goal.inequality.squared) for goal, own in pairs if goal.inequality.has_ratio
    ]
    if not ratios or any(ratio is None for ratio, _ in ratios):
        return all(proved), None
    return all(proved), max(_root(ratio) if squared else ratio for ratio, squared in ratios)


def are_laws(problem: Problem, signs: Sequence[GramProof]) -> bool:
    """Whether there is a proof for each variance that it is not negative. Raises `Invalid` if one is wrong."""
    if len(signs) != len(problem.variances):
        return False
    for goal, sign in zip(problem.variances, signs, strict=True):
        verify(goal.program, goal.inequality.greater, sign)
    return True


def _root(square: mpq) -> mpq:
    """At least the square root, and exactly that of a rational's square."""
    scale = square.denominator << 40
    product = max(square, ZERO) * scale * scale
    root = isqrt(product.numerator)
    return mpq(root + (root * root < product), scale)
