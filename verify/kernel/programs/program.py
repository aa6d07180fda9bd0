"""The facts that hold between the unknowns of one inequality: a semidefinite program."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

from gmpy2 import mpq

from verify.algebra.sparse import combine, difference
from verify.errors import TooMuchWork, Unsupported
from verify.graph.node import ONE, ZERO, Value
from verify.kernel.programs.constants import Coefficient
from verify.kernel.programs.forms import (
    CONSTANT,
    UNIT,
    Equations,
    Form,
    Named,
    Noise,
    Objective,
    Query,
    SymbolEntry,
)
from verify.kernel.programs.paths import Paths, Scenario

_HALF = mpq(1, 2)


class Fact(NamedTuple):
    """A scalar form that is zero or, if not an `equality`, at least zero."""

    form: Form
    equality: bool = False


class Universal(NamedTuple):
    """`margin` is a fact at all values of `variables`. It is applied at the points of the program."""

    margin: Value
    variables: Sequence[Value]
    equality: bool


@dataclass
class FunctionClass:
    """`lower` ≤ Hessian ≤ `upper`, in the sense that needs no second derivative. None is no bound."""

    function: Objective
    lower: "Coefficient | None" = None
    upper: "Coefficient | None" = None
    quadratic: bool = False


@dataclass
class Hypotheses:
    classes: dict[Hashable, FunctionClass] = field(default_factory=dict)
    # Functions that are convex but perhaps not smooth. Their gradient atoms are subgradients.
    rough: list[SymbolEntry] = field(default_factory=list)
    minimisers: list[tuple[Objective, Form]] = field(default_factory=list)
    floors: list[tuple[Objective, Form]] = field(default_factory=list)
    # Bounds on the length of the gradient of a smooth function.
    slopes: list[tuple[Objective, Coefficient]] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    # Facts about one path. They join a program only if they bring no new gradient or noise.
    path_facts: list[Fact] = field(default_factory=list)
    # Vectors that are zero.
    equations: list[Form] = field(default_factory=list)
    universals: list[Universal] = field(default_factory=list)

    def copy(self) -> "Hypotheses":
        lists = {name: list(part) for name, part in vars(self).items() if name != "classes"}
        return Hypotheses({shape: replace(known) for shape, known in self.classes.items()}, **lists)


class Sample(NamedTuple):
    point: int
    gradient: int
    value: Form


@dataclass(frozen=True)
class Family:
    """For all samples i and j, the fact f_i − f_j + <u, v> − weight·|w|².

    u, v and w are given by their coefficients on (x_i, x_j, g_i, g_j).
    """

    samples: Sequence[Sample]
    v: tuple[Coefficient, ...]
    w: tuple[Coefficient, ...] = (ZERO,) * 4
    weight: Coefficient = ZERO
    equality: bool = False
    u: tuple[Coefficient, ...] = (ONE, -ONE, ZERO, ZERO)

    @cached_property
    def _products(self) -> Form:
        return combine(
            (ONE, {(min(a, b), max(a, b)): self.u[a] * self.v[b] + -self.weight * self.w[a] * self.w[b]})
            for a, b in product(range(4), repeat=2)
        )

    def fact(self, i: int, j: int) -> Fact:
        first, second = self.samples[i], self.samples[j]
        vectors = first.point, second.point, first.gradient, second.gradient
        form = difference(first.value, second.value)
        for (a, b), weight in self._products.items():
            key = vectors[a], vectors[b]
            form[key] = form[key] + weight if key in form else weight
        return Fact(form, self.equality)


class Program:
    """Facts are numbered: first `facts`, then each family's pairs (i, j) row by row."""

    def __init__(self, paths: Paths, given: Hypotheses, forms: Iterable[Form], size_limit: int) -> None:
        self.paths = paths
        self.space = paths.space
        self.constants = paths.constants
        self.given = given
        self.size_limit = size_limit
        self.facts = list(given.facts)
        self.families: list[Family] = []
        self.equations = Equations()
        self.points: dict[SymbolEntry, dict[int, None]] = {}
        # Of each function that has a class, by its shape.
        self.samples: dict[Hashable, list[Sample]] = {}
        self._atoms = {UNIT}
        self._variables: set[int] = set()
        self._reach([*forms, *(fact.form for fact in given.facts)])
        for function, point in given.minimisers:
            self._sample(function, self.space.number(point))
            self._equate(function.gradient(point))
        for vector in given.equations:
            self._equate(vector)
        self._apply_universals()
        self._interpolate()
        self._bound_below()
        for function, slope in given.slopes:
            for _, g, _ in self._full_samples(function):
                self.facts.append(Fact(combine([(slope * slope, {CONSTANT: ONE}), (-ONE, {(g, g): ONE})])))
        self.facts += [fact for fact in given.path_facts if self._is_reached(fact.form)]
        self._reach(fact.form for fact in self.facts)
        self._constrain_noise()
        self.variables = sorted(self._variables)
        self.facts += [Fact({(k,): ONE}) for k in self.variables if self.space.variables[k][0] == "square"]
        self.atoms = sorted(self._atoms - self.equations.solved.keys())
        self._rows = {atom: row for row, atom in enumerate(self.atoms)}
        self._vectors: dict[int, Form] = {}

    def fact(self, number: int) -> Fact:
        if 0 <= number < len(self.facts):
            return self.facts[number]
        number -= len(self.facts)
        for family in self.families:
            if 0 <= number < len(family.samples) ** 2:
                return family.fact(*divmod(number, len(family.samples)))
            number -= len(family.samples) ** 2
        raise IndexError("there is no fact of that number")

    def vector(self, number: int) -> Form:
        """A numbered vector, over the rows of the Gram matrix."""
        if number not in self._vectors:
            reduced = self.equations.reduced(self.space.vectors[number])
            self._vectors[number] = {self._rows[atom]: weight for atom, weight in reduced.items()}
        return self._vectors[number]

    def curvature(self, function: Objective) -> tuple["Coefficient | None", "Coefficient | None"]:
        """The best bounds on a function's Hessian: those assumed of it, and those that its parts give."""
        lower = upper = function.curvature
        for part, weight in function.parts.items():
            known = self.given.classes.get((frozenset([(part, ONE)]), ZERO), FunctionClass(function))
            low, high = (known.lower, known.upper)[:: -1 if self.constants.sign(weight) < 0 else 1]
            lower = None if lower is None or low is None else lower + weight * low
            upper = None if upper is None or high is None else upper + weight * high
        own = self.given.classes.get(function.shape, FunctionClass(function))
        return self.constants.extreme(1, lower, own.lower), self.constants.extreme(-1, upper, own.upper)

    def _reach(self, forms: Iterable[Form]) -> None:
        """Take in the atoms and variables of `forms`, and those that they are made from."""
        space = self.space
        waiting = [key for form in forms for key in form]
        seen = set()
        while waiting:
            key = waiting.pop()
            if key in seen or key in self._atoms:
                continue
            seen.add(key)
            if type(key) is int:
                self._atoms.add(key)
                label = space.atoms[key]
                waiting.extend(space.variances.get(key, ()))
            elif len(key) == 1:
                self._variables.add(key[0])
                label = space.variables[key[0]]
            else:
                waiting.extend(atom for number in key for atom in space.vectors[number])
                continue
            if isinstance(label, Query):
                self.points.setdefault(label.function, {})[label.point] = None
                waiting += [space.atom(label), *space.variable(label), *space.vectors[label.point]]
        if len(self._atoms) > self.size_limit:
            raise TooMuchWork(f"the worst-case program is past the limit of {self.size_limit} vectors")

    def _is_reached(self, form: Form) -> bool:
        space = self.space
        atoms = {atom for key in form if len(key) == 2 for number in key for atom in space.vectors[number]}
        labels = [space.atoms[atom] for atom in atoms - self._atoms]
        labels += [space.variables[key[0]] for key in form if len(key) == 1 and key[0] not in self._variables]
        return all(isinstance(label, Named) and label.sort != "outcome" for label in labels)

    def _equate(self, vector: Form) -> None:
        self._reach([vector])
        self.equations.add(vector)

    def _sample(self, function: Objective, number: int) -> Sample:
        point = self.space.vectors[number]
        gradient, value = function.gradient(point), function.value(point)
        self._reach([point, gradient, value])
        return Sample(number, self.space.number(gradient), value)

    def _points_of(self, functions: Iterable[SymbolEntry]) -> list[int]:
        return sorted({point for function in functions for point in self.points.get(function, ())})

    def _apply_universals(self) -> None:
        points = [self.space.vectors[number] for number in self._points_of(self.points)]
        for margin, variables, equality in self.given.universals:
            for chosen in product(points, repeat=len(variables)):
                form = self.paths.form_at(margin, Scenario({}), dict(zip(variables, chosen, strict=True)))
                self.facts.append(Fact(form, equality))
                self._reach([form])

    def _interpolate(self) -> None:
        # A sum is sampled wherever one of its parts is, which gives the other parts new points.
        for known in sorted(self.given.classes.values(), key=lambda known: -len(known.function.parts)):
            function, shift = known.function.free_part(), -known.function.curvature
            samples = [self._sample(function, point) for point in self._points_of(function.parts)]
            self.samples[known.function.shape] = samples
            lower, upper = [
                None if bound is None else bound + shift for bound in self.curvature(known.function)
            ]
            width = None if lower is None or upper is None else upper + -lower
            if width is not None and self.constants.sign(width) < 0:
                raise Unsupported("a function is assumed more convex than its smoothness allows")
            if len(samples) < 2:
                continue
            rigid = width is not None and not self.constants.sign(width)
            if rigid and lower is not None:
                vectors = self.space.vectors
                rest = [combine([(ONE, vectors[g]), (-lower, vectors[x])]) for x, g, _ in samples]
                for other in rest[1:]:
                    self._equate(difference(other, rest[0]))
            if known.quadratic or rigid:
                self.families.append(Family(samples, (ZERO, ZERO, -_HALF, -_HALF), equality=True))
                self._linearise(samples)
            if lower is not None and not rigid:
                weight = ZERO if width is None else self.constants.inverse(2 * width)
                v, w = (-lower * _HALF, lower * _HALF, ZERO, -ONE), (-lower, lower, ONE, -ONE)
                self.families.append(Family(samples, v, w, weight))

    def _linearise(self, samples: Sequence[Sample]) -> None:
        """A quadratic's gradients have every affine relation that their points have."""
        relations = Equations()
        for point, gradient, _ in samples:
            row = {(1, atom): weight for atom, weight in self.space.vectors[point].items()} | {(1, UNIT): ONE}
            row = relations.reduced(row | {(0, a): w for a, w in self.space.vectors[gradient].items()})
            if any(is_point for is_point, _ in row):
                relations.add(row)
            else:
                self._equate({atom: weight for (_, atom), weight in row.items()})

    def _bound_below(self) -> None:
        floors = list(self.given.floors)
        for function, point in self.given.minimisers:
            lower, _ = self.curvature(function)
            if lower is None or self.constants.sign(lower) < 0:  # else a zero gradient says it all
                floors.append((function, function.value(point)))
        for function, floor in floors:
            _, upper = self.curvature(function)
            # A gradient step of length 1/upper stays above the floor too.
            gain = (
                ZERO
                if upper is None or self.constants.sign(upper) <= 0
                else self.constants.inverse(2 * upper)
            )
            for _, gradient, value in self._full_samples(function):
                parts = [(ONE, value), (-ONE, floor), (-gain, {(gradient, gradient): ONE})]
                self.facts.append(Fact(combine(parts)))

    def _full_samples(self, function: Objective) -> Iterator[Sample]:
        for number in self._points_of(function.parts):
            if all(number in self.points.get(part, ()) for part in function.parts):
                yield self._sample(function, number)

    def _constrain_noise(self) -> None:
        space, atoms = self.space, sorted(self._atoms - {UNIT})
        for atom in atoms:
            if not isinstance(noise := space.atoms[atom], Noise):
                continue
            self.facts.append(Fact(difference(space.variances[atom], space.dot({atom: ONE}, {atom: ONE}))))
            for other in atoms:
                if isinstance(space.atoms[other], Noise):
                    orthogonal = other < atom
                else:
                    sources = space.sources[other]
                    orthogonal = not any(s == atom or noise.precedes(space.atoms[s]) for s in sources)
                if orthogonal:
                    self.facts.append(Fact(space.dot({atom: ONE}, {other: ONE}), equality=True))
