"""What the hypotheses say of the free functions, operators and sets of a program."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from verify.algebra.sparse import combine
from verify.engines.values import label
from verify.errors import Unsupported
from verify.graph.node import ONE, ZERO, Value
from verify.kernel.programs.constants import Coefficient, Constants
from verify.kernel.programs.forms import UNIT, Equations, Form, Objective, SymbolEntry


class Fact(NamedTuple):
    """A scalar form that is zero or, if not an `equality`, at least zero."""

    form: Form
    equality: bool = False


class Universal(NamedTuple):
    """`margin` is a fact at all values of `variables`, each in its set if it has one. It is applied at points.

    Those are the points of what it `reads`, if that is given, and else of every function.
    """

    margin: Value
    variables: Sequence[Value]
    equality: bool
    sets: Sequence[SymbolEntry | None]
    reads: Sequence[SymbolEntry] | None
    # Whether it is part of a noun's meaning. Those about two points are symmetric.
    is_of_a_noun: bool
    # The free vectors that it reads.
    anchors: Sequence[int]


@dataclass
class FunctionClass:
    """`lower` ≤ Hessian ≤ `upper`, in the sense that needs no second derivative. None is no bound."""

    function: Objective
    lower: Coefficient | None = None
    upper: Coefficient | None = None
    quadratic: bool = False


@dataclass
class Hypotheses:
    constants: Constants
    classes: dict[Hashable, FunctionClass] = field(default_factory=dict)
    # Sums of free functions that have a Lipschitz gradient, and functions that have some gradient.
    smooth: Equations = field(default_factory=Equations)
    differentiable: list[SymbolEntry] = field(default_factory=list)
    minimisers: list[tuple[Objective, Form]] = field(default_factory=list)
    # Minimisers over sets, and other points of sets.
    optima: list[tuple[Objective, Form, SymbolEntry]] = field(default_factory=list)
    members: list[tuple[SymbolEntry, Form]] = field(default_factory=list)
    floors: list[tuple[Objective, Form]] = field(default_factory=list)
    # Bounds on the length of a gradient or a subgradient.
    slopes: list[tuple[Objective, Coefficient]] = field(default_factory=list)
    # For operators and sets: each noun that is assumed, with its constant, and what those show.
    nouns: list[tuple[SymbolEntry, str, Coefficient]] = field(default_factory=list)
    shown: list[tuple[SymbolEntry, str]] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    # Facts about one path. They join a program only if they bring no new gradient or noise.
    path_facts: list[Fact] = field(default_factory=list)
    # Vectors that are zero.
    equations: list[Form] = field(default_factory=list)
    universals: list[Universal] = field(default_factory=list)

    def copy(self) -> Hypotheses:
        lists: dict[str, Any] = {name: list(part) for name, part in vars(self).items() if type(part) is list}
        return replace(
            self, classes={shape: replace(known) for shape, known in self.classes.items()}, **lists
        )

    def is_smooth(self, function: SymbolEntry) -> bool:
        return not self.smooth.reduced({function: ONE})

    def is_rough(self, function: SymbolEntry) -> bool:
        """Whether it is not known to have a gradient. Its gradient atoms are then subgradients."""
        return not self.is_smooth(function) and function not in self.differentiable

    def is_classless(self, function: SymbolEntry) -> bool:
        return not any(function in known.function.parts for known in self.classes.values())

    def is_lipschitz(self, function: SymbolEntry) -> bool:
        return (function, "Lipschitz") in self.shown or any(
            [*own.parts] == [function] for own, _ in self.slopes
        )

    def curvature(self, function: Objective) -> tuple[Coefficient | None, Coefficient | None]:
        """The best bounds on a function's Hessian: those assumed of it, and those that its parts give."""
        lower = upper = function.curvature
        for part, weight in function.parts.items():
            known = self.classes.get((frozenset([(part, ONE)]), ZERO), FunctionClass(function))
            low, high = (known.lower, known.upper)[:: -1 if self.constants.sign(weight) < 0 else 1]
            lower = None if lower is None or low is None else lower + weight * low
            upper = None if upper is None or high is None else upper + weight * high
        own = self.classes.get(function.shape, FunctionClass(function))
        return self.constants.extreme(1, lower, own.lower), self.constants.extreme(-1, upper, own.upper)

    def convexity(self, function: Objective) -> int | None:
        """The sign of a lower bound on its curvature, if there is one."""
        lower, free = self.curvature(function)[0], self.classes.get((function.shape[0], ZERO))
        shifted = None if free is None or free.lower is None else free.lower + function.curvature
        best = self.constants.extreme(1, lower, shifted)
        return None if best is None else self.constants.sign(best)

    def is_regular(self, function: Objective) -> bool:
        """Whether each part has a gradient, or is convex and added. Its subgradients are then sums of theirs."""
        return all(
            (frozenset([(part, ONE)]), ZERO) in self.classes and self.constants.sign(weight) >= 0
            for part, weight in function.parts.items()
            if self.is_rough(part)
        )

    def require_regular(self, function: Objective) -> None:
        if not self.is_regular(function):
            name = label(*next(filter(self.is_rough, function.parts)))
            raise Unsupported(f"`{name}` is not assumed smooth, and is subtracted or not assumed convex")

    def is_mixture(self, point: Form, members: Sequence[Form]) -> bool:
        """Whether the point is seen to be a convex combination of these."""
        relations = Equations()
        for number, member in enumerate(members):
            relations.add(
                {(1, atom): weight for atom, weight in {**member, UNIT: ONE}.items()} | {(0, number): -ONE}
            )
        weights = relations.reduced(
            combine([(ONE, {(1, atom): w for atom, w in {**point, UNIT: ONE}.items()})])
        )
        return all(
            not is_atom and self.constants.sign(weight) >= 0 for (is_atom, _), weight in weights.items()
        )
