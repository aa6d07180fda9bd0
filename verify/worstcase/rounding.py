"""From the solver's multipliers to an exact proof. Every proof made here goes through the checker."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import scipy.linalg
from flint import fmpq, fmpq_mat
from gmpy2 import mpq

from verify.algebra.sorts import Invalid
from verify.algebra.sparse import combine
from verify.errors import Undecided
from verify.graph.node import ONE, ZERO
from verify.kernel.programs.constants import Coefficient, polynomial, terms
from verify.kernel.programs.forms import Equations, Form
from verify.kernel.programs.gram import GramProof, remainder, verify
from verify.kernel.programs.program import Program
from verify.rationals import (
    as_fmpq,
    as_mpq,
    rational_within,
    to_float,
)
from verify.worstcase.model import Array, Indices, Model
from verify.worstcase.solver import Iterate

NullVectors = Mapping[int, Mapping[int, mpq]]

# A singular matrix is reduced exactly only up to this order.
_EXACT_ORDER = 60
# Symmetries come from linear algebra alone, so they are this accurate.
_SHARP = 1e-11


def without_facts(program: Program, form: Form) -> GramProof | None:
    """A proof that `form` is a sum of squares as it stands."""
    return _checked(program, form, {}, None)


def interior(model: Model, form: Form, iterate: Iterate) -> GramProof | None:
    """A proof of form ≥ 0 from multipliers that leave room for rounding."""
    if not _has_room(model, form, iterate):
        return None
    kernel = _rational(model, model.kernel, _SHARP)
    rows, sizes = iterate.rows, np.abs(iterate.multipliers) * model.rows.norms()[iterate.rows]
    # Some multipliers must be 0 in every proof. They are as small as the solver's residual, and end up negative.
    for least in (0, *(iterate.residual * model.magnitude * 10**n for n in (1, 3))):
        kept = model.equality[rows] | (sizes >= least)
        rounded = {
            int(row): mpq(float(y)) for row, y in zip(rows[kept], iterate.multipliers[kept], strict=True)
        }
        with suppress(Invalid):
            _project(model, form, rounded, kernel if model.crossed.size else {}, rows[kept])
            if any(model.real(y) < 0 for row, y in rounded.items() if not model.equality[row]):
                continue
            _restore_symmetries(model, form, rounded, iterate)
            numbered = _numbered(model, rounded)
            return _checked(model.program, form, numbered, kernel) or _checked(
                model.program, form, numbered, None
            )
    return None


def on_face(model: Model, form: Form, iterates: Sequence[Iterate]) -> GramProof | None:
    """A proof of form ≥ 0 where equality is attained, so that the remainder must be exactly singular."""
    iterate = min(iterates, key=lambda iterate: iterate.error)
    rows, values = iterate.rows[iterate.binding], iterate.multipliers[iterate.binding]
    columns = np.union1d(rows, np.flatnonzero(model.orthogonal))
    for kernel in _kernels(model, form, iterate):
        rounded = {int(row): mpq(float(y)) for row, y in zip(rows, values, strict=True)}
        with suppress(Invalid):
            _restore_symmetries(model, form, rounded, iterate)
            _project(model, form, rounded, kernel, columns)
            if proof := _checked(model.program, form, _numbered(model, rounded), kernel):
                return proof
    for tolerance in (1e-2, 1e-4, 1e-6):
        rounded = {
            int(row): rational_within(y, tolerance * abs(y)) for row, y in zip(rows, values, strict=True)
        }
        with suppress(Invalid):
            _project(model, form, rounded, {}, rows)
            _restore_symmetries(model, form, rounded, iterate)
            if proof := _checked(model.program, form, _numbered(model, rounded), None):
                return proof
    return None


def _restore_symmetries(
    model: Model, form: Form, multipliers: dict[int, Coefficient], iterate: Iterate
) -> None:
    """Noise is orthogonal to the atoms that the solver set to zero too. Give those facts their multipliers."""
    unseen = np.setdiff1d(np.flatnonzero(model.orthogonal), iterate.rows)
    if len(unseen):
        _project(model, form, multipliers, _rational(model, model.kernel, _SHARP), unseen)


def _numbered(model: Model, multipliers: Mapping[int, Coefficient]) -> dict[int, Coefficient]:
    return {int(model.numbers[row]): weight for row, weight in multipliers.items() if weight}


def _slack(model: Model, form: Form, iterate: Iterate) -> Array:
    """The matrix that the multipliers leave of `form`, on the rows that the solver kept."""
    weights = np.zeros(len(model.rows))
    weights[iterate.rows] = iterate.multipliers
    return (model.matrix(form) - model.rows.adjoint(weights))[np.ix_(model.kept, model.kept)]


def _has_room(model: Model, form: Form, iterate: Iterate) -> bool:
    return bool(np.linalg.eigvalsh(_slack(model, form, iterate)).min(initial=1) > 0)


def _rational(model: Model, kernel: Mapping[int, Array], tolerance: float) -> NullVectors:
    units = model.units.rows
    return {
        pivot: {
            row: rational_within(entry, tolerance) * units[row] / units[pivot]
            for row, entry in enumerate(vector)
            if abs(entry) > tolerance and row not in kernel
        }
        for pivot, vector in kernel.items()
    }


def _kernels(model: Model, form: Form, iterate: Iterate) -> Iterator[NullVectors]:
    """Guesses at the exact null space of the remainder, which the worst cases span."""
    sizes, directions = np.linalg.eigh(_slack(model, form, iterate))
    gram = iterate.factor[model.kept] @ iterate.factor[model.kept].T
    weights = np.einsum("ik,ij,jk->k", directions, gram, directions)
    sizes /= max(sizes.max(initial=0), 1e-2 * model.magnitude)
    spanned = weights / max(weights.max(initial=0), 1e-300) > sizes
    tried: list[NullVectors] = []
    # Without strict complementarity, some null directions shrink only like the root of the error.
    for null in (spanned, spanned | (sizes < np.sqrt(iterate.error))):
        basis = np.zeros((int(null.sum()), model.size))
        basis[:, model.kept] = directions[:, null].T
        kernel = model.echelon(np.array([*model.kernel.values(), *basis]))
        for tolerance in (1e-6, 1e-4, 1e-8, 1e-3, 1e-2):
            rounded = _rational(model, kernel, tolerance)
            for guess in (_along(_relations(model, kernel, tolerance), rounded), rounded):
                if guess not in tried:
                    tried.append(guess)
                    yield guess


def _relations(model: Model, kernel: Mapping[int, Array], tolerance: float) -> Equations:
    """The pairs of points between which every worst case has the least or the greatest curvature.

    They give exactly the entries, such as (1 − γμ)^T, that are too long to be recognised from floats.
    """
    program, relations = model.program, Equations()
    basis = np.array(list(kernel.values())).reshape(len(kernel), model.size).T
    for family in program.families:
        if not family.weight:
            continue
        lower = family.w[1]
        for slope in (lower, lower + program.constants.inverse(2 * family.weight)):
            rests = [
                combine([(ONE, program.vector(sample.gradient)), (-slope, program.vector(sample.point))])
                for sample in family.samples
            ]
            seen = [
                model.vector(g) - model.real(slope) * model.vector(x) for x, g, _ in family.samples
            ] @ basis
            for i in range(1, len(rests)):
                gaps = np.abs(seen[:i] - seen[i]).max(1, initial=0)
                if gaps.min() < tolerance * to_float(model.units.curvature):
                    relation = combine([(ONE, rests[i]), (-ONE, rests[int(gaps.argmin())])])
                    # Tagged so that the kernel's pivots are the last to be solved for.
                    relations.add({(row not in kernel, row): weight for row, weight in relation.items()})
    return relations


def _along(relations: Equations, kernel: NullVectors) -> NullVectors:
    """The kernel with as many entries as can be worked out from `relations`."""
    result = {}
    for pivot, entries in kernel.items():
        known = {**entries, pivot: ONE}
        solved = {
            row: sum((weight * known.get(other, ZERO) for (_, other), weight in solution.items()), ZERO)
            for (is_free, row), solution in relations.solved.items()
            if is_free
        }
        result[pivot] = {row: x for row, x in {**entries, **solved}.items() if x and type(x) is mpq}
    return result


def _project(
    model: Model, form: Form, multipliers: dict[int, Coefficient], kernel: NullVectors, columns: Indices
) -> None:
    """Move a few of `columns` so that, exactly, the variables cancel and `kernel` is null."""
    program, rows = model.program, model.rows.take(np.sort(columns))
    columns = np.sort(columns)
    vectors = [{**entries, pivot: ONE} for pivot, entries in kernel.items()]
    blocks = [rows.linear]
    for vector in vectors:
        dense = np.zeros(model.size)
        dense[list(vector)] = [float(entry / model.units.rows[row]) for row, entry in vector.items()]
        blocks.append(rows.images(dense / np.abs(dense).max()) * 1e-2)
    norms = np.maximum(rows.norms(), 1e-300)
    system = np.concatenate(blocks, axis=1).T / norms
    system[np.abs(system) < 1e-14] = 0
    if not system.any():
        return
    # A multiplier that must stay positive can move only in proportion to its size.
    sizes = np.array([abs(model.real(multipliers.get(row, ZERO))) for row in columns]) * norms
    freedom = np.where(model.equality[columns], max(sizes.max(), model.magnitude), sizes)
    triangle, order = scipy.linalg.qr(system.T, mode="r", pivoting=True)
    chosen = order[: int((np.abs(triangle.diagonal()) > 1e-11 * abs(triangle[0, 0])).sum())]
    pivots = columns[scipy.linalg.qr(system[chosen] * freedom, mode="r", pivoting=True)[1][: len(chosen)]]

    conditions = _Conditions(program, vectors)
    used = ((-weight, program.fact(number).form) for number, weight in _numbered(model, multipliers).items())
    residual = conditions.of(combine([(ONE, form), *used]))
    images = [conditions.of(program.fact(int(model.numbers[row])).form) for row in pivots]
    matrix = [[image.get(equation, ZERO) for image in images] for equation in chosen]
    steps = _solve(matrix, [residual.get(equation, ZERO) for equation in chosen])
    for row, step in zip(map(int, pivots), steps, strict=True):
        multipliers[row] = multipliers.get(row, ZERO) + step


class _Conditions:
    """What must vanish of a form: its terms in the variables, then its matrix times each null vector."""

    def __init__(self, program: Program, vectors: Sequence[Mapping[int, mpq]]) -> None:
        self.program = program
        self.vectors = vectors
        self.columns = {(variable,): column for column, variable in enumerate(program.variables)}
        self.products: dict[int, list[Coefficient]] = {}

    def of(self, form: Form) -> Form:
        program = self.program
        result = {self.columns[key]: weight for key, weight in form.items() if len(key) == 1}
        for position in range(len(self.vectors)):
            weights = combine(
                (weight * mpq(1, 2), {a: self._products(b)[position]})
                for key, weight in form.items()
                if len(key) == 2
                for a, b in (key, key[::-1])
            )
            image = combine((weight, program.vector(number)) for number, weight in weights.items())
            start = len(self.columns) + position * len(program.atoms)
            result |= {start + row: weight for row, weight in image.items()}
        return result

    def _products(self, number: int) -> list[Coefficient]:
        if number not in self.products:
            own = self.program.vector(number).items()
            self.products[number] = [
                sum((w * v.get(row, ZERO) for row, w in own), ZERO) for v in self.vectors
            ]
        return self.products[number]


def _solve(matrix: Sequence[Sequence[Coefficient]], right: Sequence[Coefficient]) -> list[Coefficient]:
    monomials = sorted({monomial for entry in right for monomial in terms(entry)})
    sides = [[terms(entry).get(monomial, ZERO) for monomial in monomials] for entry in right]
    try:
        solution = _flint(matrix).solve(_flint(sides)).tolist()
    except ZeroDivisionError:
        raise Invalid from None
    return [polynomial({m: as_mpq(x) for m, x in zip(monomials, row, strict=True) if x}) for row in solution]


def _flint(matrix: Sequence[Sequence[mpq]]) -> fmpq_mat:
    if any(type(entry) is not mpq for row in matrix for entry in row):
        raise Invalid
    zero = fmpq()
    return fmpq_mat([[as_fmpq(x) if x else zero for x in row] for row in matrix])


def _checked(
    program: Program, form: Form, multipliers: Mapping[int, Coefficient], kernel: NullVectors | None
) -> GramProof | None:
    """The proof, if the checker accepts it. Without a `kernel`, the exact one is worked out."""
    try:
        proof = GramProof(
            multipliers, _exact_kernel(program, form, multipliers) if kernel is None else kernel
        )
        verify(program, form, proof)
    except Invalid, Undecided:  # the latter where a sign is too close to call
        return None
    return proof


def _exact_kernel(program: Program, form: Form, multipliers: Mapping[int, Coefficient]) -> NullVectors:
    linear, rows = remainder(program, form, multipliers)
    used = [i for i, row in enumerate(rows) if row]
    if linear or len(used) > _EXACT_ORDER:
        raise Invalid
    kernel: dict[int, dict[int, mpq]] = {i: {} for i, row in enumerate(rows) if not row}
    # A rational null vector is null for the matrix of each monomial.
    stack = [
        [terms(rows[i].get(j, ZERO)).get(monomial, ZERO) for j in used]
        for i in used
        for monomial in sorted({monomial for entry in rows[i].values() for monomial in terms(entry)})
    ]
    if stack:
        echelon, rank = _flint(stack).rref()
        reduced = {next(j for j, x in enumerate(row) if x != 0): row for row in echelon.tolist()[:rank]}
        for j in sorted(set(range(len(used))) - reduced.keys()):
            kernel[used[j]] = {used[i]: -as_mpq(row[j]) for i, row in reduced.items() if row[j] != 0}
    return kernel
