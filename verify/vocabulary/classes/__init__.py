"""Properties of a function. A hook's `args` are the arguments other than the function."""

from dataclasses import dataclass
from typing import Any

from verify.vocabulary.noun import Kind, Noun
from verify.vocabulary.types import Candidate, Expr, Fault, Function, Graph, Recorder, Scope, Value


@dataclass(frozen=True)
class Facts:
    """What a property says of f. The kernel, the worst case and the check of a witness all work from this."""

    # Constants μ and L for which f - μ‖x‖²/2 and L‖x‖²/2 - f are convex.
    lowers: tuple[Any, ...] = ()
    uppers: tuple[Any, ...] = ()
    # Constants G with |f(x) - f(y)| ≤ G‖x - y‖, and constants that are at least 0.
    slopes: tuple[Any, ...] = ()
    nonnegative: tuple[Any, ...] = ()
    # Points at which f is least, and numbers that it is never below.
    minimisers: tuple[Any, ...] = ()
    floors: tuple[Any, ...] = ()
    # Whether it has a Lipschitz gradient, and whether that is affine.
    is_smooth: bool = False
    is_quadratic: bool = False

    @property
    def constants(self) -> tuple[Any, ...]:
        return (*self.lowers, *self.uppers, *self.slopes, *self.floors)


class Property(Noun):
    takes: tuple[Kind | None, ...] = (Kind.FUNCTION, Kind.NUMBER)
    gives, binds = Kind.TRUTH, "comparison"
    # Whether it says just that args[0] minimises args[1] over all points, or that it bounds args[1] below.
    names_minimiser = names_floor = False
    # For the search: whether its constants are chosen before the function is, and what the function must be.
    bounds_shape = is_convex = is_smooth = is_quadratic = False

    def decide(self, function: Function, args: list[Any]) -> bool | Fault:
        """Whether a fixed function has it. False needs a proof too; with none, raise `Undecided`."""
        raise self.lacks("test on a fixed function")

    def condition(self, function: Function, constant: Value) -> Value:
        """Just when a fixed function that is defined everywhere has it, for a constant that a quantifier binds."""
        raise self.lacks("test with an argument that is not a constant")

    def facts(self, args: list[Any], zero: Any) -> Facts:
        """What follows from it in every dimension. `args` and `zero` are in the arithmetic of whoever asks."""
        raise self.lacks("facts about a free function")

    def constrain(self, candidate: Candidate, args: list[Any]) -> None:
        """Tell the search what should make it true. No verdict rests on that."""
        raise self.lacks("constraints for the search")


class OfOperators(Property):
    """Its form for an operator has a meaning, and then one constant."""

    takes: tuple[Kind | None, ...] = ()
    bounds_shape = True

    def sides(self, graph: Graph, constant: Value, inner: Value, square: Value) -> tuple[Value, Value]:
        """For the search and for fitting: a lesser and a greater side, linear in ⟨ΔA, Δx⟩ and ‖ΔA‖² at ‖Δx‖ = 1."""
        raise self.lacks("constraints for the search")

    def steer(self, recorder: Recorder, args: tuple[Expr, ...], scope: Scope) -> bool:
        constant, gains = recorder.trace(args[1], scope), recorder.gains(args[0], scope)
        for gain in gains:
            lesser, greater = self.sides(recorder.graph, constant, *gain)
            recorder.require(lesser, "le", greater, tight=True)
        return bool(gains)
