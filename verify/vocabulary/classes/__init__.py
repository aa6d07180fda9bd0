"""Properties of a function. A hook's `args` are the arguments other than the function."""

from typing import Any

from verify.vocabulary.noun import Kind, Noun
from verify.vocabulary.types import Candidate, Facts, Fault, Function


class Property(Noun):
    takes: tuple[Kind | None, ...] = (Kind.FUNCTION, Kind.NUMBER)
    gives, binds = Kind.TRUTH, "comparison"
    # Whether it says just that args[0] minimises args[1] over all points, or that it bounds args[1] below.
    names_minimiser = names_floor = False
    # For the search: whether its constants are chosen before the function is, and what the function must be.
    bounds_shape = is_convex = is_quadratic = False

    def decide(self, function: Function, args: list[Any]) -> bool | Fault:
        """Whether a fixed function has it. False needs a proof too; with none, raise `Undecided`."""
        raise self.lacks("test on a fixed function")

    def assume(self, facts: Facts, args: list[Any]) -> None:
        """Tell the worst-case program what follows from it, in every dimension."""
        raise self.lacks("facts for the worst case")

    def constrain(self, candidate: Candidate, args: list[Any]) -> None:
        """Tell the search what should make it true. No verdict rests on that."""
        raise self.lacks("constraints for the search")
