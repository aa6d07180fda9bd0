"""Units for the unknowns of a program, so that the solver sees the same numbers whatever L and sigma are."""

from collections.abc import Sequence
from typing import NamedTuple

from gmpy2 import isqrt, mpq

from verify.graph.node import ONE, ZERO
from verify.kernel.programs.constants import Coefficient
from verify.kernel.programs.forms import CONSTANT, UNIT, Form, Named
from verify.kernel.programs.program import Program


class Units(NamedTuple):
    """Points have the unit 1. Gradients, noise and function values have that of the greatest curvature."""

    curvature: mpq
    rows: list[mpq]
    variables: list[mpq]


def units_of(program: Program, sides: Sequence[Form]) -> Units:
    def size(coefficient: Coefficient) -> mpq:
        return abs(program.constants.enclose(coefficient)[0])

    space = program.space
    bounds = [known.upper for known in program.given.classes.values() if known.upper is not None]
    curvature = max(map(size, bounds), default=ONE) or ONE
    if curvature not in bounds:  # an irrational's midpoint is long
        curvature = mpq(f"{float(curvature):.1e}")
    free = [row for row, atom in enumerate(program.atoms) if isinstance(space.atoms[atom], Named)]
    rows = [ONE if row in free else curvature for row in range(len(program.atoms))]
    # A free vector that a step scales, such as a control variate or a momentum, is like a gradient.
    points = [program.vector(number) for numbers in program.points.values() for number in numbers]
    for row in free:
        weights = [size(point[row]) for point in points if row in point]
        if weights and not any(point.keys() == {row} for point in points) and ONE not in weights:
            rows[row] = curvature

    def length(number: int) -> mpq:
        return max((size(weight) * rows[row] for row, weight in program.vector(number).items()), default=ZERO)

    variables = {(k,): curvature for k in program.variables if not isinstance(space.variables[k], Named)}

    def unit_of(key: tuple[int, ...]) -> mpq:
        """A power of 4 at which the terms in `key` are at most about as large as those beside them."""
        ratios = []
        for form in (form for form in (*sides, *(fact.form for fact in program.facts)) if key in form):
            beside = [
                size(weight)
                * (variables.get(other, ZERO) if len(other) == 1 else length(other[0]) * length(other[1]))
                for other, weight in form.items()
                if other not in (key, CONSTANT)
            ]
            if any(beside) and size(form[key]):
                ratios.append(max(beside) / size(form[key]))
        least = min(ratios, default=ONE)
        return mpq(4) ** ((least.numerator.bit_length() - least.denominator.bit_length()) // 2)

    square = unit_of(CONSTANT)
    rows[UNIT] = mpq(isqrt(square.numerator), isqrt(square.denominator))
    return Units(curvature, rows, [variables.get((k,)) or unit_of((k,)) for k in program.variables])
