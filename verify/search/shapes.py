"""The families of functions and of noise that the search draws on, with their parameters left free."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

from gmpy2 import mpq

from verify.calculus.derivative import derivative
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Value
from verify.graph.rewrite import substitute

# A family of piecewise-linear gradients, with its numbers of kinks to the left and to the right of the origin.
KINKED = {"one kink": (0, 1), "two kinks": (1, 1), "two kinks on one side": (0, 2), "three kinks": (1, 2)}
QUADRATIC = ("quadratic", "rotated quadratic")
FAMILIES = (*QUADRATIC, "Huber", *KINKED, "log cosh", "sine", "logistic")
# Those whose proximal steps have a formula.
PIECEWISE = (*QUADRATIC, "Huber", *KINKED)
# Where a function that need not be differentiable has an ℓ1 term.
CORNERS = ("at the origin", "aside", "")
# How a quadratic ties its axes together: all alike, each to the next, or by an angle that grows along a family.
COUPLINGS = ("equicorrelated", "chain", "rotating")
# Up to this dimension every axis has numbers of its own.
FEW_AXES = 4
NOISES = ("none", "symmetric", "skewed", "state-dependent")

_HALF, _TWO = mpq(1, 2), mpq(2)

# Makes the parameter of this name: any real, one in [0, ∞), one in (0, ∞), one in [0, 1], or a curvature far out.
Parameter = Callable[[str, str], Value]


@dataclass(frozen=True)
class Shape:
    """A function whose value and gradient are 0 at the origin, and its range of curvature along each axis."""

    value: Value
    flattest: list[Value]
    steepest: list[Value]
    # Along each axis, the points near which the curvature changes.
    bends: list[list[Value]]
    # For each way out along an axis, curvatures whose mean is its own mean curvature far from the origin.
    tails: list[list[Value]]


class _Profile(NamedTuple):
    """A function of one variable, and the curvatures between which its own always lies."""

    value: Value
    curvatures: list[Value]
    bends: list[Value]
    tails: list[list[Value]]


def shape(
    graph: Graph, family: str, point: Sequence[Value], parameter: Parameter, twins: Sequence[int]
) -> Shape:
    """`twins` has, for each axis, the one whose parameters it shares."""
    rotated = family == "rotated quadratic" and len(point) > 1
    few = point[:FEW_AXES]
    axes = [*rotate(graph, few, parameter, len(few) - 1), *point[FEW_AXES:]] if rotated else point
    profiles = [
        _profile(graph, family, u, partial(_along, parameter, j)) for j, u in zip(twins, axes, strict=True)
    ]
    ranges = [profile.curvatures for profile in profiles]
    if rotated:
        ranges = [[curvature for curvatures in ranges for curvature in curvatures]] * len(point)
    low, high = ([reduce(partial(graph.extreme, op), span) for span in ranges] for op in ("min", "max"))
    value, tails = graph.sum([p.value for p in profiles]), [tail for p in profiles for tail in p.tails]
    return Shape(value, low, high, [profile.bends for profile in profiles], tails)


def coupled(graph: Graph, coupling: str, point: Sequence[Value], parameter: Parameter, turns: int) -> Shape:
    """A quadratic in two or more dimensions whose curvatures lie between two numbers."""
    a, b = parameter("curvature 0", "real"), parameter("curvature 1", "real")
    if coupling == "equicorrelated":
        weight, sums = ONE / len(point), [graph.sum(point)]
    elif coupling == "chain":
        weight, sums = mpq(1, 4), [graph.sub(u, v) for u, v in pairwise([ZERO, *point, ZERO])]
    else:
        direction = [ONE, ZERO]
        for _ in range(turns):
            direction = rotate(graph, direction, parameter, 1)
        weight, sums = ONE, [graph.dot(direction, point[:2])]
    parts = [graph.mul(a, graph.dot(point, point)), graph.mul(graph.sub(b, a), graph.dot(sums, sums))]
    low, high = ([graph.extreme(op, a, b)] * len(point) for op in ("min", "max"))
    value = graph.linear(zip((_HALF, _HALF * weight), parts, strict=True))
    return Shape(value, low, high, [[] for _ in point], [[a], [b]])


def cornered(
    graph: Graph,
    smooth: Shape,
    corner: str,
    point: Sequence[Value],
    parameter: Parameter,
    twins: Sequence[int],
) -> Shape:
    """With a jump of the slope along each axis: at the origin, or on both sides of it."""
    terms, bends = [smooth.value], []
    for j, u, own in zip(twins, point, smooth.bends, strict=True):
        at = parameter(f"corner {j}", "positive") if corner == "aside" else ZERO
        for side in (mpq(1), mpq(-1)):
            jump = parameter(f"jump {side} {j}", "nonnegative")
            terms.append(graph.mul(jump, graph.extreme("max", graph.sub(graph.mul(side, u), at), ZERO)))
        bends.append([*own, at, graph.neg(at)])
    return replace(smooth, value=graph.sum(terms), bends=bends)


class Operator(NamedTuple):
    """One that is 0 at the origin. Each gain is ⟨ΔA, Δx⟩ and ‖ΔA‖² at some ‖Δx‖ = 1, and the others lie between."""

    value: list[Value]
    gains: list[tuple[Value, Value]]


def operator(graph: Graph, family: str, point: Sequence[Value], parameter: Parameter) -> Operator:
    """It rotates and scales each pair of axes. On an axis that is left over it is piecewise affine."""
    value, gains = [], []
    for j in range(0, len(point) - 1, 2):
        a, b = parameter(f"gain {j}", "real"), parameter(f"twist {j}", "real")
        value += [graph.dot((a, graph.neg(b)), point[j : j + 2]), graph.dot((b, a), point[j : j + 2])]
        gains.append((a, graph.dot((a, b), (a, b))))
    if len(point) % 2:
        line = graph.input(("x", -1))
        profile = _profile(
            graph,
            family if family in PIECEWISE else "two kinks",
            line,
            partial(_along, parameter, len(point) - 1),
        )
        value += substitute(graph, derivative(graph, profile.value, [line]), {line: point[-1]})
        gains += [(slope, graph.mul(slope, slope)) for slope in profile.curvatures]
    return Operator(value, gains)


def _along(parameter: Parameter, axis: int, name: str, span: str) -> Value:
    return parameter(f"{name} {axis}", span)


def rotate(graph: Graph, vector: Sequence[Value], parameter: Parameter, rows: int) -> list[Value]:
    """`vector` after plane rotations of its first `rows` axes. Rational parameters give rational entries."""
    result = list(vector)
    for i in range(rows):
        for j in range(i + 1, len(result)):
            t = parameter(f"angle {i} {j}", "real")
            scale = graph.add(ONE, graph.mul(t, t))
            cos, sin = graph.div(graph.sub(_TWO, scale), scale), graph.div(graph.mul(_TWO, t), scale)
            pair = (result[i], result[j])
            result[i], result[j] = graph.dot((cos, sin), pair), graph.dot((graph.neg(sin), cos), pair)
    return result


def _profile(graph: Graph, family: str, u: Value, parameter: Parameter) -> _Profile:
    def square(scale: Value, x: Value) -> Value:
        return graph.mul(graph.mul(_HALF, scale), graph.pow(x, _TWO))

    def kink(side: int, at: Value, change: Value) -> Value:
        return square(
            change, graph.extreme("max" if side > 0 else "min", graph.sub(u, graph.mul(mpq(side), at)), ZERO)
        )

    inner = parameter(
        "curvature", "tail" if family in QUADRATIC or KINKED.get(family, (1,))[0] == 0 else "real"
    )
    if family in QUADRATIC:
        return _Profile(square(inner, u), [inner], [], [[inner]])
    if family in KINKED:
        terms, curvatures, bends, tails = [square(inner, u)], [inner], [], []
        for side, count in zip((-1, 1), KINKED[family], strict=True):
            at, before = ZERO, inner
            for n in range(count):
                at = graph.add(at, parameter(f"kink {side * (n + 1)}", "nonnegative"))
                curvatures.append(
                    parameter(f"curvature past {side * (n + 1)}", "real" if n + 1 < count else "tail")
                )
                terms.append(kink(side, at, graph.sub(curvatures[-1], before)))
                before = curvatures[-1]
                bends.append(graph.mul(mpq(side), at))
            tails.append([before])
        return _Profile(graph.sum(terms), curvatures, bends, tails)
    outer, width = parameter("curvature past 1", "tail"), parameter("kink 1", "positive")
    excess, z = graph.sub(inner, outer), graph.div(u, width)
    multiples = (1,) if family == "Huber" else (1, 2, 4, 5, 11)
    bends = [graph.mul(mpq(side * multiple), width) for side in (1, -1) for multiple in multiples]
    if family == "Huber":
        kinks = [kink(side, width, graph.neg(excess)) for side in (1, -1)]
        return _Profile(graph.sum([square(inner, u), *kinks]), [inner, outer], bends, [[outer]])
    # Each of these has its curvature in [0, 1], and 1 at the origin.
    if family == "log cosh":
        bump = graph.apply("log", graph.apply("cosh", z))
    elif family == "sine":
        bump = graph.linear([(mpq(1, 4), graph.pow(z, _TWO)), (-_HALF, graph.apply("cos", z))], _HALF)
    else:
        bump = graph.linear([(mpq(4), graph.apply("log", graph.add(ONE, graph.apply("exp", z)))), (-_TWO, z)])
    bump = graph.mul(graph.mul(excess, graph.mul(width, width)), bump)
    tail = [inner, outer] if family == "sine" else [outer]
    return _Profile(graph.add(square(outer, u), bump), [inner, outer], bends, [tail])


def noise(
    graph: Graph, law: str, length: int, deviation: Value, side: Value, parameter: Parameter, is_biased: bool
) -> list[tuple[list[Value], Value]]:
    """Outcomes and their probabilities, with mean 0 and variance at most `deviation` squared.

    `side` is the sign of something in the state, which a state-dependent law leans on. If the law may be biased, one
    that is not symmetric has a single outcome.
    """
    if law == "none" or not length:
        return [([ZERO] * length, ONE)]
    direction = [ONE] + [ZERO] * (length - 1)
    direction[:FEW_AXES] = rotate(graph, direction[:FEW_AXES], parameter, 1)
    size = graph.mul(deviation, parameter("size", "fraction"))
    if law == "state-dependent":
        size = graph.mul(size, side)
    if is_biased and law != "symmetric":
        size = graph.mul(graph.linear([(_TWO, parameter("lean", "fraction"))], -ONE), size)
        return [([graph.mul(size, entry) for entry in direction], ONE)]
    skew = ONE if law == "symmetric" else parameter("skew", "positive")
    chance = graph.div(ONE, graph.add(ONE, graph.mul(skew, skew)))
    outcomes = ((graph.mul(size, skew), chance), (graph.neg(graph.div(size, skew)), graph.sub(ONE, chance)))
    return [([graph.mul(value, entry) for entry in direction], p) for value, p in outcomes]
