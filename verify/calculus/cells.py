"""The Hessians of piecewise quadratic ridges, cell by cell."""

from collections.abc import Sequence

from verify.calculus.form import Decomposition
from verify.calculus.quadratic import Factors, updated
from verify.calculus.scalars import Point, Scalar, Span, is_infinite
from verify.effort import Effort
from verify.errors import Undecided

_CELLS = 3000
_CONSTRAINTS = 400


def curved_in_every_cell(form: Decomposition, side: int, bound: Scalar) -> bool:
    """Whether side·Hessian ⪰ bound·I in every cell that has an interior."""
    if form.rest or form.radials or not all(f.parabola for curve in form.curves for f, _ in curve.parts):
        raise Undecided("the bounds on the Hessian of the function are not tight enough")
    effort = form.graph.effort
    floors = [(curve.curvature_floor(side, Span()), direction) for direction, curve in form.ridges]
    # The curvatures chosen for the first ridges, and the constraints (a, b), each a·x + b > 0, that go with them.
    waiting: list[tuple[list[tuple[Scalar, Point]], list[Point]]] = [([], [])]
    for _ in range(_CELLS):
        if not waiting:
            return True
        chosen, constraints = waiting.pop()
        worst = updated(side, form.quadratic.hessian, -bound, chosen + floors[len(chosen) :])
        if Factors(worst, effort).descent is None or not _feasible(constraints, effort):
            continue
        if len(chosen) == len(floors):
            return False
        a, curve = form.ridges[len(chosen)]
        options = [(curve.curvature_floor(side, span), span) for _, span in curve.parts]
        for curvature, (low, high) in sorted(options, key=lambda option: -option[0]):
            walls = [wall for wall in ((*a, -low), (*(-x for x in a), high)) if not is_infinite(wall[-1])]
            waiting.append(([*chosen, (curvature, a)], constraints + walls))
    raise Undecided("the function has too many pieces")


def _feasible(constraints: Sequence[Point], effort: Effort) -> bool:
    """Fourier–Motzkin elimination."""
    while constraints and len(constraints[0]) > 1:
        above = [row for row in constraints if row[0] > 0]
        below = [row for row in constraints if row[0] < 0]
        if len(above) * len(below) > _CONSTRAINTS:
            raise Undecided("the function has too many pieces")
        effort.spend((len(constraints) + len(above) * len(below)) * len(constraints[0]))
        constraints = [row[1:] for row in constraints if not row[0]] + [
            tuple([x / p[0] - y / q[0] for x, y in zip(p[1:], q[1:], strict=True)])
            for p in above
            for q in below
        ]
    return all(row[0] > 0 for row in constraints)
