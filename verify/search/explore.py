"""One unit of search: climb the landscape of one structure."""

from dataclasses import dataclass, field

import numpy as np

from verify.effort import Effort
from verify.engines.values import Undefined
from verify.errors import Undecided
from verify.graph.floats import Array
from verify.language.statement import Statement
from verify.search.landscape import Landscape
from verify.search.optimise import Climb
from verify.search.structure import Structure
from verify.search.template import Role

UNREACHED = -9.0


@dataclass(frozen=True)
class Lead:
    """The best point found in one structure."""

    structure: Structure
    # Coordinates by the names of their variables, so that they carry over to other structures.
    point: dict[str, float] = field(default_factory=dict)
    score: float = UNREACHED
    sizes: dict[str, int] = field(default_factory=dict)
    work: int = 0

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


def explore(statement: Statement, start: Lead, seed: int, effort: Effort) -> Lead:
    """Climb from the point of `start`, or from scratch if it has none."""
    random = np.random.default_rng(seed)
    try:
        landscape = Landscape(statement, start.structure, effort)
        climb = Climb(landscape, random, _focus(landscape, random))
        if not start.point and random.random() < 0.4:
            # A tiny step makes many bounds tight but never false, and would draw every climb to itself.
            constants = [
                n for n, variable in enumerate(landscape.variables) if variable.role is Role.CONSTANT
            ]
            ends = landscape.space.ends
            climb.frozen = {
                n: random.choice((1.0, 1.0, random.uniform(-0.6, 0.6)))
                for n in constants
                if 1 in ends[n] and len(constants) < len(ends)
            }
        climb.run(start.coordinates(landscape) if start.point else None, 120)
    except (Undecided, Undefined):
        return Lead(start.structure, work=min(effort.spent, effort.limit) + 10_000)
    return Lead.of(climb)


def _focus(landscape: Landscape, random: np.random.Generator) -> list[int] | None:
    """One link of the claim, and often just its last step, so that a tight part cannot hide a false one."""
    found = landscape.obligations
    if len(found) < 2 or random.random() < 0.3:
        return None
    link = found[random.integers(len(found))].tree
    same = [n for n, obligation in enumerate(found) if obligation.tree is link]
    return same[-1:] if random.random() < 0.6 else same
