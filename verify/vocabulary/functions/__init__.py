"""Built-in functions."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Literal

from gmpy2 import mpq

from verify.vocabulary.noun import Noun
from verify.vocabulary.types import (
    Balls,
    Enclosure,
    Enclosures,
    Expr,
    Graph,
    Lowering,
    Node,
    Poly,
    Real,
    Simulator,
    Tracer,
    Value,
)

Links = list[tuple[Value, Value]]


class Builtin(Noun):
    """A function that is traced to other operations of the graph.

    If its first argument is a function, `trace` gets that as a name and indices, `simulate` as a callable, and
    `lower` as its indices.
    """

    takes_infinity = False
    # Whether several points may qualify as its value.
    is_choice = False

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        raise self.lacks("value on an instance")

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        """In mpmath, by a route of its own. Where it is undefined, raise `ArithmeticError`."""
        raise self.lacks("value in the simulator")

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        """As a term of the kernel, with a `need` for each thing that makes it defined."""
        raise self.lacks("term in the kernel")

    def facts(self, build: Any, value: Poly, args: tuple[Poly, ...], dimension: Poly) -> list[Any]:
        """If its term is an `unknown` called `?name`: conditions that always hold, where its vectors are in ℝ^d."""
        return []


class Extreme(Builtin):
    """The least or the greatest of its arguments, known by its name to the graph and the kernel."""

    repeats = takes_infinity = True
    pick: Callable[..., Any]

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        return reduce(partial(tracer.graph.extreme, self.name), args)

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return self.pick(args)

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        return terms.extreme(self.name, args)


class Unary(Builtin):
    """A function of one number that is itself an operation of the graph."""

    domain: Literal["reals", "positive"] | None = None
    # Its infimum and supremum, where they are finite, and all of its values if they are few.
    low: int | None = None
    high: int | None = None
    values: tuple[int, ...] = ()
    is_positive = is_whole = is_odd = is_even = is_convex = is_analytic = False
    # Whether it is continuous and strictly increasing, and whether it is the identity; if even, from 0 on.
    rises = is_identity = False
    # The name of its inverse, if it rises.
    inverse = ""
    # If it is affine on each side of 0: its slope and offset below 0, at 0 and above 0.
    pieces: tuple[tuple[int, int], ...] = ()
    # Whether no two values are further apart than their arguments.
    contracts = False

    def trace(self, tracer: Tracer, tree: Expr, args: list[Any]) -> Any:
        return tracer.defined(tracer.graph.apply(self.name, args[0], tree.place))

    def term(self, build: Any, x: Poly) -> Poly:
        """In the terms of proofs, for x in its domain."""
        raise self.lacks("term in the kernel")

    def bounds(self, build: Any, x: Poly, y: Poly) -> list[Any]:
        """Conditions on its value y at x. If there are any, z3 gets them in place of `term`, for a fixed function."""
        return []

    def lower(self, terms: Lowering, tree: Expr, args: list[Poly]) -> Poly:
        if not self.domain:
            raise self.lacks("domain")
        if self.domain == "positive":
            terms.need("value", terms.build.gt(*args), "{} > 0", *tree.args)
        return self.term(terms.build, *args)

    def enclose(self, numbers: Balls, x: Real, side: int | None) -> Real:
        """A rational or a ball, for x in its domain. `side` is the sign of x, if that is certain."""
        raise self.lacks("certified value")

    def column(self, xs: list[mpq]) -> list[mpq] | None:
        """Its exact values at many rationals, if there is a quicker way than `enclose`."""
        return None

    def floats(self, np: Any) -> Any:
        """A numpy function that comes near it."""
        raise self.lacks("form in floats")

    def array(self, arrays: Enclosures, np: Any, x: Enclosure) -> Enclosure:
        raise self.lacks("bound on its error in floats")

    def derivative(self, graph: Graph, x: Value, y: Value) -> Value:
        """At x, where its value is y."""
        raise self.lacks("derivative")

    def links(self, graph: Graph, node: Node, is_inside: bool) -> Links | None:
        """Pairs (a, u) for which the differential of `node` is Σ a·du. None unless its form shows it is C¹."""
        x = node.args[0]
        is_regular = self.is_analytic and (is_inside or self.domain == "reals")
        return [(self.derivative(graph, x, node), x)] if is_regular else None


class Entire(Unary):
    """Analytic everywhere, and known by the same name to Arb, mpmath, numpy and sympy."""

    domain, is_analytic = "reals", True
    at_zero: int | None = None

    def __init__(self, name: str) -> None:
        self.name = self.sympy = name

    def simulate(self, simulator: Simulator, args: list[Any]) -> Any:
        return getattr(simulator.mp, self.name)(*args)

    def enclose(self, numbers: Balls, x: Real, side: int | None) -> Real:
        is_exact = side == 0 and self.at_zero is not None
        return mpq(self.at_zero) if is_exact else getattr(numbers.ball(x), self.name)()

    def floats(self, np: Any) -> Any:
        return getattr(np, self.name)
