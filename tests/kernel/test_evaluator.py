"""The evaluator that the other tests trust, on values worked out by hand."""

import pytest
from gmpy2 import mpq

from .draws import T, raw, t
from .evaluator import Point, Truth


@pytest.mark.parametrize(
    ("atom", "value"),
    [
        (raw("inverse", 0), 0),
        (raw("log", 0), 0),
        (raw("log", -3), 0),
        (raw("root", -8, 3), 2),
        (raw("power", 0, 0), 1),
        (raw("power", 0, -1), 0),
        (raw("power", -4, mpq(1, 2)), 2),
        (raw("power", -4, mpq(-1, 2)), mpq(-1, 2)),
        (raw("floor", mpq(-1, 2)), -1),
        (raw("sum", T, t**2, -1, 3), 15),
        (raw("sum", T, t, 5, 1), 0),
        (raw("prod", T, t, 1, 0), 1),
        (raw("least", T, t + 9, 1, 0), 0),
        (raw("greatest", T, -t, 1, 3), -1),
        (raw("dot", raw("unit", -1).poly, raw("unit", -1).poly), 1),
    ],
    ids=repr,
)
def test_values_at_the_edges(atom, value):
    assert Point(0).value(atom) == value


def test_a_near_tie_is_not_decided():
    gap = raw("root", 2, 2).poly ** 2 - 2
    assert {Point(0).truth(raw(op, gap)) for op in ("ge", "gt", "eq", "ne")} == {Truth.TIE}
    assert Point(0).truth(raw("ge", raw("inverse", gap).poly)) is Truth.UNKNOWN
    assert Point(0).truth(raw("ge", gap - mpq(1, 10**30))) is Truth.FALSE
