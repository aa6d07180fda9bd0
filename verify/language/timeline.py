"""The order in which draws happen. `planner` works it out."""

from collections.abc import Mapping
from dataclasses import dataclass

from verify.errors import Place, Unsupported
from verify.language.rules import Rule, Slot
from verify.language.tree import Expr

# A moment: a position in the order, then a loop's value, a position inside that loop, and so on.
# Moments compare as tuples, and the draws of one step share theirs.
Stamp = tuple[int, ...]
# A stamp with a rule's own variables in place of their values.
StampPattern = tuple[int | str, ...]
# One index of a name, as ("G", 1) for the second index of G.
Axis = tuple[str, int]


@dataclass(frozen=True)
class Loop:
    """A loop, with the draws and loops inside it in order. The whole run has no index.

    `index` is what to call it. Each rule may have its own letter for it, at one of `axes`.
    """

    index: str
    items: tuple[Loop | Rule, ...]
    # False for a loop that only draws, such as a warm-up.
    steps: bool = True
    axes: frozenset[Axis] = frozenset()


@dataclass(frozen=True)
class Timeline:
    """`run` has the draws that are read. The others have routes too, which come after all of it."""

    run: Loop
    # The letters of loops and recurrences: a guide to what is long, on which no value depends.
    loops: frozenset[str]
    # By the left side of each draw.
    routes: Mapping[tuple[str, tuple[Slot, ...]], StampPattern]
    # By the place of each `E(… given …)` that is read, and its number of steps.
    given: Mapping[tuple[Place | None, int], tuple[int, ...]]

    def stamp(self, rule: Rule, variables: Mapping[str, int]) -> Stamp:
        route = self.routes[rule.name, rule.pattern]
        return tuple([variables[part] if isinstance(part, str) else part for part in route])

    def positions(self, expectation: Expr) -> tuple[int, ...]:
        """For `E(… given r, k)`: the position of each loop named. Interleaved with r and k, it is a stamp."""
        key = expectation.place, len(expectation.args) - 1
        if key[1] and key not in self.given:
            raise Unsupported(f"the `given` at {expectation.place} is no part of the claim in hand")
        return self.given[key] if key[1] else ()
