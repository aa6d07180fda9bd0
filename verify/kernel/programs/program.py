"""The facts that hold between the unknowns of one inequality: a semidefinite program."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

from gmpy2 import mpq

from verify.algebra.sparse import combine, difference
from verify.errors import TooMuchWork, Unsupported
from verify.graph.node import ONE, ZERO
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
from verify.kernel.programs.hypotheses import Fact, Hypotheses, Universal
from verify.kernel.programs.paths import Paths, Scenario

_HALF = mpq(1, 2)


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
        # For each function, operator and set: the points at which it is read, each with its tags there.
        self.points: dict[SymbolEntry, dict[int, dict[Hashable, None]]] = {}
        self.members: dict[SymbolEntry, list[int]] = {}
        # Of each function that has a class, by its shape.
        self.samples: dict[Hashable, list[Sample]] = {}
        self._atoms = {UNIT}
        self._variables: set[int] = set()
        self._reach([*forms, *(fact.form for fact in given.facts)])
        for function, point in given.minimisers:
            self._sample(function, self.space.number(point))
            self._equate(function.gradient(point))
        for n, (function, point, region) in enumerate(given.optima):
            normal = {self.space.atom(Query(region, self.space.number(point), ("optimum", n))): ONE}
            self._equate(combine([(ONE, function.gradient(point, ("optimum", n))), (ONE, normal)]))
        for vector in given.equations:
            self._equate(vector)
        self._reach(point for _, point in given.members)
        for name in given.differentiable:
            # Nothing else says what its gradient is at a point that the hypotheses name.
            points = [self.space.number({atom: ONE}) for own in given.universals for atom in own.anchors]
            self._reach(
                {self.space.atom(Query(name, point)): ONE}
                for point in points
                if self.given.is_classless(name)
            )
        self._apply_universals()
        self._interpolate()
        self._relate()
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
                if solution := space.solutions.get(key):
                    self.equations.add(solution.vector)
                    self.facts += [Fact(form, equality=True) for form in solution.products]
                    waiting += [own for form in (solution.vector, *solution.products) for own in form]
            elif len(key) == 1:
                label = space.variables[key[0]]
                if key[0] in space.extremes and key[0] not in self._variables:
                    side, options = space.extremes[key[0]]
                    self.facts += [
                        Fact(combine([(ONE * side, difference({key: ONE}, own))])) for own in options
                    ]
                    waiting += [own for form in options for own in form]
                self._variables.add(key[0])
                if isinstance(label, Query):
                    label = label._replace(tag=space.tags.get(label[:2]))
            else:
                waiting.extend(atom for number in key for atom in space.vectors[number])
                continue
            if isinstance(label, Query):
                self.points.setdefault(label.function, {}).setdefault(label.point, {})[label.tag] = None
                atom, has_value = space.atom(label), space.sorts[label.function[0]] == "function"
                value = space.variable(label._replace(tag=None)) if has_value else {}
                waiting += [atom, *value, *space.vectors[label.point]]
        if len(self._atoms) > self.size_limit:
            raise TooMuchWork(f"the worst-case program is past the limit of {self.size_limit} vectors")

    def _is_reached(self, form: Form) -> bool:
        space = self.space
        atoms = {atom for key in form if len(key) == 2 for number in key for atom in space.vectors[number]}
        labels = [space.atoms[atom] for atom in atoms - self._atoms]
        labels += [space.variables[key[0]] for key in form if len(key) == 1 and key[0] not in self._variables]
        return all(
            isinstance(label, Named) and label.sort not in ("outcome", "chosen", "extreme")
            for label in labels
        )

    def _equate(self, vector: Form) -> None:
        self._reach([vector])
        self.equations.add(vector)

    def _samples(self, function: Objective, number: int) -> list[Sample]:
        """One for each of its subgradients there that is read."""
        tags = [
            tag
            for part in filter(self.given.is_rough, function.parts)
            for tag in self.points.get(part, {}).get(number, ())
        ]
        return [self._sample(function, number, tag) for tag in dict.fromkeys(tags or [None])]

    def _sample(self, function: Objective, number: int, tag: Hashable = None) -> Sample:
        point = self.space.vectors[number]
        gradient, value = function.gradient(point, tag), function.value(point)
        self._reach([point, gradient, value])
        return Sample(number, self.space.number(gradient), value)

    def _points_of(self, functions: Iterable[SymbolEntry]) -> list[int]:
        return sorted({point for function in functions for point in self.points.get(function, ())})

    def _apply_universals(self) -> None:
        everywhere = self._points_of(self.points)
        # One about a sum gives its parts new points, so it comes before theirs. So may one about a set alone.
        for universal in sorted(self.given.universals, key=lambda u: (u.reads != [], -len(u.reads or ()))):
            options = [self._options(universal, region, everywhere) for region in universal.sets]
            for chosen in (
                combinations(options[0], 2) if universal.is_of_a_noun and options[1:] else product(*options)
            ):
                points = dict(zip(universal.variables, chosen, strict=True))
                form = self.paths.form_at(universal.margin, Scenario({}), points)
                self.facts.append(Fact(form, universal.equality))
                self._reach([form])

    def _options(self, universal: Universal, region: SymbolEntry | None, everywhere: list[int]) -> list[Form]:
        vectors, reads = self.space.vectors, universal.reads
        points = [vectors[number] for number in (self._points_of(reads) if reads else everywhere)]
        if region is None:
            is_linear = bool(reads) and all((name, "linear") in self.given.shown for name in reads or ())
            return [*points, *[{}] * (is_linear and {} not in points)]
        members = [vectors[number] for number in self._members(region)]
        return [point for point in points if self.given.is_mixture(point, members)] if reads else members

    def _interpolate(self) -> None:
        # A sum is sampled wherever one of its parts is, which gives the other parts new points.
        for known in sorted(self.given.classes.values(), key=lambda known: -len(known.function.parts)):
            function, shift = known.function.free_part(), -known.function.curvature
            samples = [
                own for point in self._points_of(function.parts) for own in self._samples(function, point)
            ]
            self.samples[known.function.shape] = samples
            lower, upper = [
                None if bound is None else bound + shift for bound in self.given.curvature(known.function)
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
                self._linearise(samples, ONE)
            if lower is not None and not rigid:
                weight = ZERO if width is None else self.constants.inverse(2 * width)
                v, w = (-lower * _HALF, lower * _HALF, ZERO, -ONE), (-lower, lower, ONE, -ONE)
                self.families.append(Family(samples, v, w, weight))

    def images(self, name: SymbolEntry) -> list[Sample]:
        """The values of an operator, or the normals of a set."""
        space, points = self.space, self.points.get(name, {})
        atoms = [
            (point, space.atom(Query(name, point, tag))) for point, tags in points.items() for tag in tags
        ]
        return [Sample(point, space.number({atom: ONE}), {}) for point, atom in atoms]

    def _relate(self) -> None:
        """What holds between the points of a set, and between those of a linear operator."""
        for name in dict.fromkeys([*self.points, *[name for name, _ in self.given.members]]):
            if self.space.sorts[name[0]] == "set":
                self.members[name], normals = self._members(name), self.images(name)
                inner = [n for n in self.members[name] if n not in self.points.get(name, ())]
                samples = [*normals, *[Sample(point, self.space.number({}), {}) for point in inner]]
                self.families += [Family(samples, (ZERO, ZERO, ZERO, -ONE))] * (len(samples) > 1)
            elif (name, "linear") in self.given.shown:
                self._linearise(self.images(name), ZERO)

    def _members(self, region: SymbolEntry) -> list[int]:
        stated = [self.space.number(point) for name, point in self.given.members if name == region]
        return list(dict.fromkeys([*stated, *self.points.get(region, ())]))

    def _linearise(self, samples: Sequence[Sample], level: mpq) -> None:
        """The images have every affine relation that their points have or, at level 0, every linear one."""
        relations = Equations()
        for point, gradient, _ in samples:
            row = {(1, atom): weight for atom, weight in self.space.vectors[point].items()} | (
                {(1, UNIT): level} if level else {}
            )
            row = relations.reduced(row | {(0, a): w for a, w in self.space.vectors[gradient].items()})
            if any(is_point for is_point, _ in row):
                relations.add(row)
            else:
                self._equate({atom: weight for (_, atom), weight in row.items()})

    def _bound_below(self) -> None:
        floors = list(self.given.floors)
        for function, point in self.given.minimisers:
            lower, _ = self.given.curvature(function)
            if lower is None or self.constants.sign(lower) < 0:  # else a zero gradient says it all
                floors.append((function, function.value(point)))
        for function, floor in floors:
            _, upper = self.given.curvature(function)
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
                yield from self._samples(function, number)

    def _constrain_noise(self) -> None:
        space, atoms = self.space, sorted(self._atoms - {UNIT})
        for atom in atoms:
            if not isinstance(noise := space.atoms[atom], Noise):
                continue
            self.facts.append(Fact(difference(space.variances[atom], space.dot({atom: ONE}, {atom: ONE}))))
            for other in [*atoms, *[UNIT] * (atom in space.scalars)] if not noise.is_biased else ():
                if isinstance(space.atoms[other], Noise) and not space.atoms[other].is_biased:
                    orthogonal = other < atom
                else:
                    sources = space.sources[other]
                    orthogonal = not any(s == atom or noise.precedes(space.atoms[s]) for s in sources)
                if orthogonal:
                    self.facts.append(Fact(space.dot({atom: ONE}, {other: ONE}), equality=True))
