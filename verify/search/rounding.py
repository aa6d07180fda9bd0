"""From a point of the cube to an exact instance: simple rationals, and bounds met exactly."""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np
from gmpy2 import mpq

from verify.errors import Unsupported
from verify.graph.floats import Array
from verify.graph.node import Fault, Node, Value, is_closed
from verify.graph.rewrite import substitute
from verify.rationals import readable_within, to_float
from verify.search.space import Space, place

# Floats that differ by this share or less stand for the same number.
CLOSE = 1e-12


def exact_point(
    space: Space, z: Array, tolerance: float, pinned: Mapping[int, Fraction] | None = None
) -> dict[Node, Value]:
    """Each variable moves by at most `tolerance` times its distance from 0 and from its bounds."""
    graph, floats = space.graph, space.start(1)
    exact: dict[Node, Value] = {}
    for n, node in enumerate(space.variables):
        interval = space.intervals[n]
        if interval.forced is not None:
            (value,) = substitute(graph, [interval.forced], exact)
        elif pinned and n in pinned:
            value = mpq(pinned[n])
        else:
            span = space.span(n, floats)
            with np.errstate(all="ignore"):
                x, low, high = float(place(z[n : n + 1], span)[0]), float(span.low[0]), float(span.high[0])
            if not math.isfinite(x):
                raise Unsupported("the hypotheses leave no room at this point")
            room = min(x - low, high - x, abs(x))
            value = mpq(readable_within(x, max(room * tolerance, abs(x) * CLOSE)))
            if min(x - low, high - x) <= abs(x) * CLOSE:
                bounds = [bound.value for bound in (*interval.low, *interval.high) if not bound.strict]
                near = [(b, at[0]) for b, at in zip(bounds, space.largest(bounds, floats), strict=True)]
                values = substitute(graph, [b for b, at in near if abs(at - x) <= abs(x) * CLOSE], exact)
                value = next(filter(is_closed, values), value)
        number = graph.enclosure(value)
        if isinstance(number, Fault):
            raise Unsupported("the hypotheses leave no room at this point")
        exact[node], floats.known[node] = value, np.array([to_float(number)])
    return exact
