"""One unit of search: climb the landscape of one structure."""

from dataclasses import dataclass, field, replace

import numpy as np

from verify.effort import Effort
from verify.engines.values import Undefined
from verify.errors import TooMuchWork, Undecided
from verify.graph.floats import Array
from verify.language.statement import Statement
from verify.search.landscape import BROKEN, CLEARLY_BROKEN, Landscape
from verify.search.optimise import Climb
from verify.search.structure import Structure

UNREACHED = -9.0
# Above this score a bound that holds is tight.
TIGHT = -2e-3
_REACHES = (0.3, 0.5, 0.7)
_GENERATIONS = 8


@dataclass(frozen=True)
class Lead:
    """The best point found in one structure."""

    structure: Structure
    # Coordinates by the names of their variables, so that they carry over to other structures.
    point: dict[str, float] = field(default_factory=dict)
    score: float = UNREACHED
    sizes: dict[str, int] = field(default_factory=dict)
    work: int = 0
    too_large: bool = False
    # The best score and point that owe nothing to a limit in which the bound is tight.
    promise: float = UNREACHED
    promising: dict[str, float] = field(default_factory=dict)

    @staticmethod
    def of(climb: Climb) -> "Lead":
        landscape = climb.landscape
        point = {
            variable.name: float(z) for variable, z in zip(landscape.variables, climb.point, strict=True)
        }
        return Lead(landscape.structure, point, climb.score, landscape.sizes, landscape.effort.spent)

    def coordinates(self, landscape: Landscape) -> Array:
        """This point in another landscape. A new member of a family copies the first; NaN is for the rest."""
        first: dict[str, float] = {}
        for name, z in self.point.items():
            first.setdefault(_family(name), z)
        return np.array(
            [self.point.get(v.name, first.get(_family(v.name), np.nan)) for v in landscape.variables]
        )


def _family(name: str) -> str:
    symbol, _, part = name.partition(" ")
    return f"{symbol.partition('[')[0]} {part}"


@np.errstate(all="ignore")
def explore(statement: Statement, start: Lead, seed: int, effort: Effort) -> Lead:
    """Climb from where `start` was promising, or from scratch if it has no point.

    In a limit, such as a tiny step, many bounds are tight but never false, and that would draw every climb to
    itself. So the first climb keeps to moderate values, and only the second is let go.
    """
    random = np.random.default_rng(seed)
    try:
        landscape = Landscape(statement, start.structure, effort)
        population = affordable(landscape)
        moderate = Climb(landscape, random, _focus(landscape, random), reach=random.choice(_REACHES))
        begin = (
            replace(start, point=start.promising or start.point).coordinates(landscape)
            if start.point
            else None
        )
        moderate.run(begin, 50, population)
    except (Undecided, Undefined) as error:
        work = min(effort.spent, effort.limit) + 10_000
        return Lead(start.structure, work=work, too_large=isinstance(error, TooMuchWork))
    free = replace(moderate, reach=1.0)
    if moderate.score < CLEARLY_BROKEN:
        free.run(moderate.point, 80, population)
    promising = Lead.of(moderate if TIGHT < free.score <= BROKEN else free)
    return replace(Lead.of(free), promise=promising.score, promising=promising.point)


def affordable(landscape: Landscape) -> int:
    """The size of a population that the effort can carry through a few generations."""
    effort, costs = landscape.effort, []
    for lanes in (1, 1, 4):
        before = effort.spent
        landscape.scores(np.full((lanes, len(landscape.variables)), 0.3))
        costs.append(effort.spent - before)
    each = max(costs[2] - costs[1], 1) / 3
    population = int(min(((effort.limit - effort.spent) / _GENERATIONS - costs[1]) / each, 64))
    if population < 8:
        raise TooMuchWork("this structure is too large to search")
    return population


def _focus(landscape: Landscape, random: np.random.Generator) -> list[int] | None:
    """One link of the claim, and often just its last step, so that a tight part cannot hide a false one."""
    found = landscape.obligations
    if len(found) < 2 or random.random() < 0.3:
        return None
    link = found[random.integers(len(found))].tree
    same = [n for n, obligation in enumerate(found) if obligation.tree is link]
    return same[-1:] if random.random() < 0.6 else same
