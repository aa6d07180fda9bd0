"""Minimisers in the mpmath simulator. It takes the objective to be convex, and gives up where it cannot be sure."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from verify.errors import Unsupported
from verify.vocabulary.sets import ConvexSet

if TYPE_CHECKING:
    from verify.engines.simulator import Simulator

Point = tuple[Any, ...]
Objective = Callable[[Point], Any]
_SWEEPS = 400
_FAR = 2**100


class SimulatedSet(NamedTuple):
    noun: ConvexSet
    args: list[Any]

    def nearest(self, simulator: Simulator, x: Point) -> Point:
        return self.noun.simulate_nearest(simulator, self.args, x)


def minimiser(simulator: Simulator, objective: Objective, size: int, region: SimulatedSet | None) -> Point:
    mp = simulator.mp
    x = (mp.zero,) * size
    x = region.nearest(simulator, x) if region else x
    if not size:
        return x
    if (found := _of_a_paraboloid(simulator, objective, size, region)) is not None:
        return found
    for _ in range(_SWEEPS):
        before = x
        for j in range(size):
            x = _moved(x, j, _along(simulator, objective, x, j, region))
        if size == 1 or simulator.operation("eq", [before, x]):
            break
    if size > 1 and not _has_no_descent(simulator, objective, x, region):
        raise Unsupported("the simulator did not find the minimiser")
    return x


def _moved(x: Point, axis: int, value: Any) -> Point:
    return (*x[:axis], value, *x[axis + 1 :])


def _of_a_paraboloid(
    simulator: Simulator, objective: Objective, size: int, region: SimulatedSet | None
) -> Point | None:
    """If it is a·‖y‖²/2 + ⟨b, y⟩ + c at some points, and at the result."""
    mp = simulator.mp
    origin = (mp.zero,) * size
    level = objective(origin)
    ends = [[objective(_moved(origin, j, side * mp.one)) for side in (1, -1)] for j in range(size)]
    curvature, slope = sum(ends[0]) - 2 * level, [(up - down) / 2 for up, down in ends]

    def fits(y: Point) -> bool:
        return not simulator.order(objective(y), level + mp.fdot(slope, y) + curvature * mp.fdot(y, y) / 2)

    if not all(fits(tuple([scale * mp.cos(j + scale) for j in range(size)])) for scale in (0.25, 3, -700)):
        return None
    if simulator.order(curvature, 0) > 0:
        found = tuple([-b / curvature for b in slope])
        found = region.nearest(simulator, found) if region else found
    elif region and not simulator.order(curvature, 0):
        corners = region.noun.simulate_corners(simulator, region.args, slope)
        least = min(mp.fdot(slope, y) for y in corners)
        found = simulator.chosen([y for y in corners if not simulator.order(mp.fdot(slope, y), least)])
    else:
        return None
    return found if fits(found) else None


def _along(
    simulator: Simulator, objective: Objective, x: Point, axis: int, region: SimulatedSet | None
) -> Any:
    """By bisection on the slope, for each end of the minimisers."""
    step, mp = simulator.step, simulator.mp

    def slope(t: Any) -> Any:
        return (objective(_moved(x, axis, t + step)) - objective(_moved(x, axis, t - step))) / (2 * step)

    def end(threshold: Any) -> Any:
        low, high = x[axis] - 1, x[axis] + 1
        while high - low < _FAR and not slope(low) < threshold < slope(high):
            low, high = 2 * low - high, 2 * high - low
        while high - low > 100 * step:
            middle = (low + high) / 2
            low, high = (middle, high) if slope(middle) < threshold else (low, middle)
        point = _moved(x, axis, low)
        return (region.nearest(simulator, point) if region else point)[axis]

    first, last = (end(side * simulator.tie / 10**4) for side in (-1, 1))
    if max(abs(first), abs(last)) > mp.sqrt(_FAR):
        raise Unsupported("the simulator did not find the minimiser")
    return simulator.chosen([(first,), (last,)])[0]


def _has_no_descent(
    simulator: Simulator, objective: Objective, x: Point, region: SimulatedSet | None
) -> bool:
    """Steps along the axes say that, if the changes along them add up and the set is a box around the point."""
    mp, size = simulator.mp, simulator.mp.sqrt(simulator.tie) / 10**3
    here = objective(x)

    def inside(y: Point) -> Point:
        return region.nearest(simulator, y) if region else y

    for turn in range(1, 5):
        far = tuple([a + size * mp.cos(turn * (j + 2) ** 2) for j, a in enumerate(x)])
        steps = [inside(_moved(x, j, a)) for j, a in enumerate(far)]
        changes = [objective(y) - here for y in steps]
        corner = tuple([y[j] for j, y in enumerate(steps)])
        is_box = simulator.operation("eq", [inside(far), corner]) and inside(x) == x
        if (
            not is_box
            or simulator.order(objective(corner) - here, mp.fsum(changes))
            or simulator.order(min(changes), 0) < 0
        ):
            return False
    return True
