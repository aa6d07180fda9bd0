"""A program in floats, with the directions that cannot matter taken out."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from verify.errors import Unsupported
from verify.kernel.programs.constants import Coefficient
from verify.kernel.programs.forms import Form
from verify.kernel.programs.program import Family, Program
from verify.worstcase.units import units_of

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

# With no more facts than this, the solver starts with all of them.
_FEW = 160
_LARGEST = 10**60


@dataclass
class Rows:
    """Scalar forms. Row k is <A_k, X> + linear[k]·variables.

    A_k is `dense[k]` in the first rows, and sym(u vᵀ) − w wᵀ in the rest, where `u`, `v` and `w` are not zero.
    """

    dense: Array
    u: Array
    v: Array
    w: Array
    linear: Array

    def __len__(self) -> int:
        return len(self.u)

    def take(self, chosen: Indices) -> Rows:
        """`chosen` lists its dense rows first."""
        dense = self.dense[chosen[chosen < len(self.dense)]]
        return Rows(dense, *(getattr(self, part.name)[chosen] for part in fields(self)[1:]))

    def transformed(self, basis: Array) -> Rows:
        return Rows(basis.T @ self.dense @ basis, self.u @ basis, self.v @ basis, self.w @ basis, self.linear)

    def scaled(self, factors: Array) -> Rows:
        column = factors[:, None]
        dense = self.dense * column[: len(self.dense), None]
        return Rows(dense, self.u * column, self.v, self.w * np.sqrt(column), self.linear * column)

    def apply(self, matrix: Array) -> Array:
        values = np.einsum("ki,ki->k", self.u @ matrix, self.v) - np.einsum(
            "ki,ki->k", self.w @ matrix, self.w
        )
        values[: len(self.dense)] = np.einsum("kij,ij->k", self.dense, matrix)
        return values

    def adjoint(self, weights: Array) -> Array:
        mixed = (self.u.T * weights) @ self.v
        dense = np.einsum("k,kij->ij", weights[: len(self.dense)], self.dense)
        return (mixed + mixed.T) / 2 - (self.w.T * weights) @ self.w + dense

    def images(self, vector: Array) -> Array:
        """Row k is A_k·vector."""
        u, v, w = self.u, self.v, self.w
        images = (u * (v @ vector)[:, None] + v * (u @ vector)[:, None]) / 2 - w * (w @ vector)[:, None]
        images[: len(self.dense)] = self.dense @ vector
        return images

    def gram(self) -> Array:
        """All <A_k, A_l>, from six products of thin matrices."""
        u, v, w = self.u, self.v, self.w
        mixed, cross, gram, squares = u @ v.T, u @ w.T, u @ u.T, w @ w.T
        gram *= v @ v.T
        gram += mixed * mixed.T
        gram /= 2
        squares *= squares
        gram += squares
        cross *= v @ w.T
        gram -= cross
        gram -= cross.T
        for row, matrix in enumerate(self.dense):
            gram[row] = gram[:, row] = self.apply(matrix)
        return gram

    def norms(self) -> Array:
        squares = (self.u**2).sum(1) * (self.v**2).sum(1) + (self.w**2).sum(1) ** 2
        squares[: len(self.dense)] = (self.dense**2).sum((1, 2))
        return np.sqrt(squares + (self.linear**2).sum(1))


class Model:
    """Rows 0 and 1 are the two `sides`. Each other row is the fact numbered `numbers[row]`. All is in `units`."""

    def __init__(self, program: Program, sides: Sequence[Form]) -> None:
        self.program = program
        self.size = len(program.atoms)
        self.units = units_of(program, sides)
        self._columns = {(variable,): column for column, variable in enumerate(program.variables)}
        self._vectors: dict[int, Array] = {}
        facts = program.facts
        products = [[key for key in fact.form if len(key) == 2] for fact in facts]
        wide = [n for n, keys in enumerate(products) if len(keys) > 1]
        narrow = [n for n, keys in enumerate(products) if len(keys) <= 1]
        forms = [*sides, *(facts[n].form for n in wide + narrow)]
        u, v, w = np.zeros((3, len(forms), self.size))
        for row, n in enumerate(narrow, start=2 + len(wide)):
            for key in products[n]:
                u[row], v[row] = self.real(facts[n].form[key]) * self.vector(key[0]), self.vector(key[1])
        blocks = [(u, v, w, np.array([self.linear(form) for form in forms]))]
        numbers = [np.array([-1, -1, *wide, *narrow])]
        equality = [np.array([True, True, *(facts[n].equality for n in wide + narrow)])]
        first = [np.ones(len(forms), bool)]
        offset = len(facts)
        for family in program.families:
            count = len(family.samples)
            i, j = np.triu_indices(count, 1) if family.equality else np.nonzero(~np.eye(count, dtype=bool))
            blocks.append(self._pairs(family, i, j))
            numbers.append(offset + i * count + j)
            equality.append(np.full(len(i), family.equality))
            first.append(self._near(family)[i, j])
            offset += count**2
        dense = np.array([self.matrix(form) for form in forms[: 2 + len(wide)]])
        self.rows = Rows(dense, *map(np.concatenate, zip(*blocks, strict=True)))
        self.numbers, self.equality = np.concatenate(numbers), np.concatenate(equality)
        # The rows that the solver starts with.
        self.first = np.concatenate(first) | (len(self.rows) <= _FEW)
        # Equalities between inner products alone: that noise is orthogonal to what it cannot affect.
        self.orthogonal = self.equality & ~self.rows.linear.any(1) & (self.numbers >= 0)
        self._leave_out(self._invariances())
        # Further variables, for the inner products with directions that were left out and are no symmetries.
        self.crossed = np.zeros((len(self.rows), 0))

    def _leave_out(self, directions: Array) -> None:
        self.kernel = self.echelon(directions)
        self.kept = np.array([row for row in range(self.size) if row not in self.kernel], dtype=np.intp)

    def only(self, chosen: NDArray[np.bool_]) -> Model:
        """With these rows alone, which may have more symmetries. The solver starts with all of them."""
        part = copy(self)
        part.rows = self.rows.take(np.flatnonzero(chosen))
        part.numbers, part.equality = self.numbers[chosen], self.equality[chosen]
        part.orthogonal, part.first = self.orthogonal[chosen], np.ones(len(part.rows), bool)
        part._leave_out(part._invariances())
        part.crossed = np.zeros((len(part.rows), 0))
        return part

    def slacks(self, factor: Array, variables: Array) -> Array:
        """The value of each row at a solution, for a row of norm 1."""
        linear = np.concatenate([self.rows.linear, self.crossed], axis=1)
        norms = self.rows.norms()
        return (self.rows.apply(factor @ factor.T) + linear @ variables) / np.where(norms > 0, norms, 1)

    def on_its_face(self) -> Model | None:
        """Without the directions whose length no row reads, such as that of a subgradient with no bound.

        Every remainder is null along them, so with them in there is no room for rounding.
        """
        program, weights = self.program, np.random.default_rng(0).standard_normal((3, len(self.rows)))
        norms = self.rows.norms()
        forms = [
            self.rows.adjoint(np.where(norms > 0, own / np.maximum(norms, 1e-300), 0)) for own in weights
        ]
        samples = [sample for name in program.points for sample in program.images(name)]
        points = np.array([self.vector(sample.point) for sample in samples]).reshape(-1, self.size)
        gradients = np.array([self.vector(sample.gradient) for sample in samples]).reshape(-1, self.size)
        found = [np.array(list(self.kernel.values())).reshape(-1, self.size)]
        # The last is for a map that moves every point by one vector.
        for vectors in (points, gradients, np.diff(points - gradients, axis=0)):
            still = _null(vectors)
            found.append(_null(np.concatenate([still @ form @ still.T for form in forms])) @ still)
        span = _null(_null(np.concatenate(found)))
        if len(span) == len(self.kernel):
            return None
        face = copy(self)
        face._leave_out(span)
        face.crossed = np.concatenate([self.rows.images(vector) for vector in face.kernel.values()], axis=1)
        return face

    @cached_property
    def magnitude(self) -> float:
        """The size of row 0, by which tolerances are scaled."""
        return float(self.rows.norms()[0]) or 1.0

    def real(self, coefficient: Coefficient) -> float:
        middle, _ = self.program.constants.enclose(coefficient)
        if abs(middle) > _LARGEST:
            raise Unsupported("a constant is too large for the solver")
        return float(middle)

    def vector(self, number: int) -> Array:
        if number not in self._vectors:
            self._vectors[number] = vector = np.zeros(self.size)
            for row, weight in self.program.vector(number).items():
                vector[row] = self.real(weight * self.units.rows[row])
        return self._vectors[number]

    def matrix(self, form: Form) -> Array:
        matrix = np.zeros((self.size, self.size))
        for key, weight in form.items():
            if len(key) == 2:
                matrix += np.outer(self.real(weight) * self.vector(key[0]), self.vector(key[1]))
        return (matrix + matrix.T) / 2

    def linear(self, form: Form) -> Array:
        row = np.zeros(len(self._columns))
        for key, weight in form.items():
            if len(key) == 1:
                row[self._columns[key]] = self.real(weight * self.units.variables[self._columns[key]])
        return row

    def echelon(self, basis: Array) -> dict[int, Array]:
        """The span of the rows of `basis`, as vectors that are 1 at their own pivot and 0 at the others.

        Early atoms that read no noise are the preferred pivots, since the solver sets pivots to zero.
        """
        if not len(basis):
            return {}
        sources = self.program.space.sources
        liking = [(1e-4 if sources[atom] else 1) / (1 + row) for row, atom in enumerate(self.program.atoms)]
        pivots = scipy.linalg.qr(basis * liking, mode="r", pivoting=True)[1][: len(basis)]
        return dict(zip(map(int, pivots), np.linalg.solve(basis[:, pivots], basis), strict=True))

    def _pairs(self, family: Family, i: Indices, j: Indices) -> tuple[Array, Array, Array, Array]:
        points = np.array([self.vector(sample.point) for sample in family.samples])
        gradients = np.array([self.vector(sample.gradient) for sample in family.samples])
        values = np.array([self.linear(sample.value) for sample in family.samples])

        def mixed(weights: Sequence[Coefficient]) -> Array:
            a, b, c, d = map(self.real, weights)
            return (a * points + c * gradients)[i] + (b * points + d * gradients)[j]

        square = mixed(family.w) * np.sqrt(self.real(family.weight))
        return mixed(family.u), mixed(family.v), square, values[i] - values[j]

    def _near(self, family: Family) -> NDArray[np.bool_]:
        """Pairs of a point with its nearest earlier one and with the first, which is a minimiser if any is."""
        points = np.array([self.vector(sample.point) for sample in family.samples])
        near = np.zeros((len(points), len(points)), bool)
        near[:, 0] = True
        for row in range(1, len(points)):
            distances = ((points[:row] - points[row]) ** 2).sum(1)
            near[row, distances.argmin()] = True
        return near | near.T

    def _invariances(self) -> Array:
        """The null vectors of every combination of rows in which the variables cancel.

        They are the problem's symmetries, such as moving all points together. Left in, they would leave
        the dual no interior.
        """
        norms = self.rows.norms()
        rows = self.rows.scaled(np.where((norms > 0) & ~self.orthogonal, 1 / np.maximum(norms, 1e-300), 0))
        weights = np.random.default_rng(0).standard_normal((len(rows), 3))
        if rows.linear.size:
            inverse = np.linalg.pinv(rows.linear.T @ rows.linear, rcond=1e-13, hermitian=True)
            for _ in range(2):
                weights -= rows.linear @ (inverse @ (rows.linear.T @ weights))
        stack = np.concatenate([rows.adjoint(column) for column in weights.T])
        _, singular, directions = np.linalg.svd(stack, full_matrices=False)
        return directions[singular <= 1e-13 * max(singular[0], 1)]


def _null(matrix: Array) -> Array:
    """Rows that span its null space."""
    if not matrix.size:
        return np.eye(matrix.shape[1])
    _, singular, directions = np.linalg.svd(matrix)
    return directions[int((singular > 1e-12 * max(singular[0], 1)).sum()) :]
