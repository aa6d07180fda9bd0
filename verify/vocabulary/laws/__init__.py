"""Laws. Each is traced to one of the graph's three draws: a choice, a subset or a permutation."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from verify.vocabulary.noun import Noun
from verify.vocabulary.types import Drawing, Drawn, Entry, Expr, Graph, Lowering, Node, Poly, Scope, Simulator

# Values with their probabilities.
Outcomes = list[tuple[Any, Any]]
# A draw of the graph: its sort, and how many of how many items it takes.
Selection = tuple[Literal["subset", "permutation"], int, int]


class Law(Noun):
    # Whether it is any law whose mean squared distance from args[0] is at most args[1], to be fixed by a `noise`
    # line; whether its mean may be elsewhere; and those terms in words.
    is_oracle = is_biased = False
    terms = ""
    # Whether it is args[0] plus args[1] times a standard normal error. An instance has only its first moments.
    is_normal = False
    # Whether it is traced to one of a list of values.
    is_choice = False
    # Whether it is uniform on the numbers below args[0], or on their subsets of one size.
    is_uniform = is_sample = False
    # Whether an entry has an atom for each item, and whether that is 0 or 1.
    has_items = is_binary = False
    # The arguments that are probabilities, and whether they must sum to 1.
    chances, sums_to_one = slice(0), False

    @property
    def has_error(self) -> bool:
        """Whether its atom in the kernel is an error that is added to args[0]."""
        return self.is_oracle or self.is_normal

    def trace(self, drawing: Drawing, tree: Expr, scope: Scope) -> Any:
        raise self.lacks("outcomes on an instance")

    def simulate(self, simulator: Simulator, args: list[Any], noise: Any) -> Outcomes:
        """In mpmath, by a route of its own. `noise()` gives the outcomes of the draw's `noise` line, if any."""
        raise self.lacks("outcomes in the simulator")

    def require(self, terms: Lowering, tree: Expr, args: list[Poly]) -> None:
        """Tell the kernel, by `need`, what makes the law exist."""
        raise self.lacks("condition for existing in the kernel")

    def lower(self, terms: Lowering, drawn: Drawn, args: list[Poly]) -> Any:
        """One entry, as a term of the kernel."""
        raise self.lacks("term in the kernel")

    def facts(self, entry: Entry) -> list[Any]:
        """Conditions that hold on every path on which the law exists."""
        return []

    def average(self, entry: Entry, term: Poly, reads: list[Poly]) -> Poly | None:
        """The mean of a monomial over one entry, of which it reads these atoms. None if that has no formula."""
        return None

    def total(self, entry: Entry, summand: Callable[[Poly], Poly], count: Poly) -> Poly | None:
        """The sum of `summand(entry's atom for item j)` over j < count, if it is the same on every path."""
        return None


class Arrangement(Law):
    """A law of whole numbers whose outcomes are equally likely."""

    def selection(self, sizes: tuple[int, ...]) -> Selection:
        """The sort of draw, n and size. The law exists just if 0 ≤ size ≤ n."""
        raise self.lacks("outcomes on an instance")

    def value(self, graph: Graph, draw: Node) -> Any:
        """A set is given as the condition that it holds each item."""
        raise self.lacks("outcomes on an instance")

    def listed(self, mp: Any, sizes: list[int]) -> Iterable[Any]:
        """Its outcomes, for the simulator."""
        raise self.lacks("outcomes in the simulator")

    def trace(self, drawing: Drawing, tree: Expr, scope: Scope) -> Any:
        return drawing.arranged(self, tree, drawing.arguments(tree, scope))

    def simulate(self, simulator: Simulator, args: list[Any], noise: Any) -> Outcomes:
        sizes, values = list(map(simulator.whole, args)), []
        for value in self.listed(simulator.mp, sizes):
            simulator.effort.spend(sizes[0], "the simulator")
            values.append(value)
        return [(value, simulator.mp.one / len(values)) for value in values]
