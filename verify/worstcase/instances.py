"""Writing a solution of the program out as an instance of the statement. Only `judge` says what it is worth."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import floor, log10

import numpy as np
from gmpy2 import mpq

from verify.calculus.interpolant import Knot
from verify.calculus.nearest import Point
from verify.engines.trace import Tracer
from verify.engines.values import label
from verify.errors import Unsupported
from verify.graph.node import ONE, ZERO
from verify.kernel.programs.constants import Coefficient
from verify.kernel.programs.forms import CONSTANT, Equations, Form, Noise, Objective, Query, SymbolEntry
from verify.kernel.programs.program import Sample
from verify.language import text
from verify.language.rules import Rule
from verify.language.tree import Expr, Kind
from verify.vocabulary import CLASSES, ORACLES
from verify.vocabulary.classes import OfOperators
from verify.worstcase.fitting import (
    Fit,
    Samples,
    bowl,
    exactly,
    interpolant,
    mixed,
    on_grid,
    parabola,
    vector_text,
)
from verify.worstcase.model import Array, Model
from verify.worstcase.operators import OperatorClass

Fitter = Callable[..., Fit]

# Stands in for a bound on the curvature of a function that has none.
_STEEP = mpq(10**6)


@dataclass(frozen=True)
class Sketch:
    """A solution in floats: coordinates for each row of the Gram matrix, and the variables."""

    model: Model
    coordinates: Array
    variables: Array

    @property
    def reach(self) -> float:
        """How far from the origin the points lie."""
        program = self.model.program
        numbers = [number for points in program.points.values() for number in points]
        points = np.array([self.model.vector(number) for number in numbers]).reshape(-1, self.model.size)
        return float(np.abs(points @ self.coordinates).max(initial=0) or np.abs(self.coordinates).max() or 1)

    def scaled(self, factor: float) -> Sketch:
        return Sketch(self.model, self.coordinates * factor, self.variables * factor**2)


class Instance:
    """The `let` lines for one sketch, rounded to `digits` digits."""

    def __init__(self, tracer: Tracer, sketch: Sketch, fitter: Fitter, digits: int) -> None:
        self.tracer = tracer
        self.sketch = sketch
        self.program = program = sketch.model.program
        self.dimension = sketch.coordinates.shape[1]
        self.digits = digits
        self.grid = mpq(10) ** (floor(log10(sketch.reach) + 0.1) - digits)
        self.level_grid = self.grid**2 * min(sketch.model.units.curvature, ONE)
        self.atoms = {
            atom: tuple(on_grid(a, self.grid) * unit for a in row)
            for atom, row, unit in zip(
                program.atoms, sketch.coordinates, sketch.model.units.rows, strict=True
            )
        }
        self.atoms |= {atom: self._exact(solution) for atom, solution in program.equations.solved.items()}
        self.reals = self._reals()
        self.functions = self._functions(fitter)
        if fitter is not exactly:
            self._meet_minimisers()
        self._meet_floors()

    def lines(self, noisy: bool) -> Iterator[str]:
        """With `noisy`, each oracle errs along the first axis by as much as it may. Else it is exact."""
        statement, space = self.tracer.statement, self.program.space
        zero = (ZERO,) * self.dimension
        vectors = {space.atoms[a][1]: x for a, x in self.atoms.items() if space.atoms[a][0] == "vector"}
        if "d" not in statement.rules:
            yield f"let d = {self.dimension}"
        for name, symbol in statement.symbols.items():
            for indices in product(*(range(self.tracer.size(index)) for index in symbol.indices)):
                entry, head = (name, indices), label(name, indices)
                if name == "d" or self.tracer.rule_for(name, indices, None)[0]:
                    continue
                if symbol.sort == "function":
                    yield f"let {head}(x) = {self.functions[entry].text() if entry in self.functions else 0}"
                elif symbol.sort == "operator":
                    yield f"let {head}(x) = {self._operator(entry)}"
                elif symbol.sort == "set":
                    points = [
                        self._exact(space.vectors[number]) for number in self.program.members.get(entry, ())
                    ]
                    yield f"let {head} = hull({', '.join(map(vector_text, dict.fromkeys(points or [zero])))})"
                elif symbol.sort == "vector":
                    yield f"let {head} = {vector_text(vectors.get(entry, zero))}"
                else:
                    yield f"let {head} = {self.reals.get(entry, 0)}"
        for oracle in statement.oracles:
            if oracle.name not in statement.noise:
                yield f"noise {text.formula(oracle.head)} = {self._biased(oracle, self._noise(oracle.body, noisy))}"
        if statement.has_choices and not statement.choice:
            yield "choose greatest"

    def _biased(self, oracle: Rule, otherwise: str) -> str:
        """An error that may be biased is the solution's own, where it has one value."""
        for atom, error in self.atoms.items():
            noise = self.program.space.atoms[atom]
            if (
                isinstance(noise, Noise)
                and noise.is_biased
                and not noise.history
                and noise.draw[0] == oracle.name
            ):
                variables = oracle.match(noise.draw[1])
                law = f"{{{vector_text(error) if oracle.body.kind is Kind.VECTOR else error[0]}: 1}}"
                test = " and ".join(f"{name} == {n}" for name, n in (variables or {}).items())
                otherwise = (
                    f"if {test} then {law}\n    else {otherwise}"
                    if test
                    else otherwise
                    if variables is None
                    else law
                )
        return otherwise

    def _operator(self, entry: SymbolEntry) -> str:
        program, space, given = self.program, self.program.space, self.program.given
        # An equation, as for a zero, must hold exactly.
        fixed = [space.atoms[atom] for vector in given.equations for atom in vector]
        first = [own.point for own in fixed if isinstance(own, Query) and own.function == entry]
        samples = sorted(program.images(entry), key=lambda sample: sample.point not in first)
        pairs = [(self._exact(space.vectors[x]), self._exact(space.vectors[y])) for x, y, _ in samples]
        nouns = [
            (noun, self._rational(constant))
            for subject, name, constant in given.nouns
            if subject == entry and isinstance(noun := CLASSES[name], OfOperators)
        ]
        known = OperatorClass(self.tracer.graph, nouns, mpq(10) ** -self.digits)
        return known.fitted(pairs or [((ZERO,) * self.dimension,) * 2], (entry, "linear") in given.shown)

    def _noise(self, law: Expr, noisy: bool) -> str:
        if noisy and law.op == "if":
            then, otherwise = (self._noise(branch, noisy) for branch in law.args[1:])
            return f"if {text.formula(law.args[0])} then ({then}) else {otherwise}"
        if not noisy or law.op not in ORACLES:
            return "{0: 1}"
        size = f"sqrt({text.formula(law.args[1])})"
        if law.kind is Kind.NUMBER:
            return f"{{{size}: 1/2, -{size}: 1/2}}"
        size += ", 0" * (self.dimension - 1)
        return f"{{[{size}]: 1/2, [-{size}]: 1/2}}"

    def _rational(self, coefficient: Coefficient, side: int = 0) -> mpq:
        """An irrational coefficient moves a little to one `side`."""
        if type(coefficient) is mpq:
            return coefficient
        value = self.sketch.model.real(coefficient)
        grid = mpq(10) ** (floor(log10(abs(value) or 1)) - self.digits - 1)
        return on_grid(value, grid) + side * grid

    def _exact(self, vector: Form) -> Point:
        terms = [(self._rational(weight), self.atoms[a]) for a, weight in vector.items() if a in self.atoms]
        return tuple(sum((weight * x[k] for weight, x in terms), ZERO) for k in range(self.dimension))

    def _reals(self) -> dict[SymbolEntry, mpq]:
        labels = [self.program.space.variables[variable] for variable in self.program.variables]
        units = np.array(self.sketch.model.units.variables, dtype=float)
        values = dict(zip(labels, self.sketch.variables * units, strict=True))
        self.values = {
            (n,): on_grid(values[own], self.level_grid)
            for n, own in zip(self.program.variables, labels, strict=True)
        }
        reals: dict = {own[1]: on_grid(v, self.level_grid) for own, v in values.items() if own[0] == "real"}
        atoms = self.program.space.atoms
        reals |= {atoms[atom][1]: x[0] for atom, x in self.atoms.items() if atoms[atom][0] == "scalar"}
        for own, value in values.items():
            if own[0] == "square":
                reals[own[1]] = on_grid(
                    np.sqrt(max(value, 0)), self.grid * min(self.sketch.model.units.curvature, ONE)
                )
        return reals

    def _functions(self, fitter: Fitter) -> dict[SymbolEntry, Fit]:
        """Fit the simplest sums that have a class, and solve those for the functions themselves."""
        solved = Equations()
        fits: list[Fit] = []
        classes = sorted(self.program.given.classes.values(), key=lambda known: len(known.function.parts))
        for known in classes:
            row = solved.reduced({(1, part): weight for part, weight in known.function.parts.items()})
            lower, upper = self.program.given.curvature(known.function)
            is_rough = upper is None and not known.quadratic
            if not any(is_function for is_function, _ in row) or (is_rough and len(known.function.parts) > 1):
                continue
            shift = -known.function.curvature
            low = -_STEEP if lower is None else self._rational(lower + shift, 1)
            high = _STEEP if upper is None else self._rational(upper + shift, -1)
            samples = self._samples(self.program.samples[known.function.shape])
            solved.add(row | {(0, len(fits)): -ONE})
            if (
                is_rough
                and fitter is not parabola
                and all(map(self.program.given.is_rough, known.function.parts))
            ):
                fits.append((fitter if fitter is exactly else interpolant)(samples, low, None, self.grid))
            else:
                fits.append(
                    (parabola if low >= high or (known.quadratic and fitter is not bowl) else fitter)(
                        samples, low, high, self.grid
                    )
                )
        for entry in self.program.given.differentiable:
            if (1, entry) not in solved.solved:
                solved.add({(1, entry): ONE, (0, len(fits)): -ONE})
                fits.append(self._of_no_class(entry, fitter))
        functions = {}
        for (is_function, entry), solution in solved.solved.items():
            if not is_function or any(key[0] or type(weight) is not mpq for key, weight in solution.items()):
                raise Unsupported("no function was fitted")
            functions[entry] = mixed([(weight, fits[n]) for (_, n), weight in solution.items()])
        return functions

    def _of_no_class(self, entry: SymbolEntry, fitter: Fitter) -> Fit:
        """Only a quadratic is likely to meet the hypotheses between the points."""
        space = self.program.space
        found = [
            own._replace(value=space.variable(Query(entry, own.point))) for own in self.program.images(entry)
        ]
        # It goes through the first sample, and a minimiser must be met exactly.
        found.sort(
            key=lambda own: np.abs(self.sketch.model.vector(own.gradient) @ self.sketch.coordinates).sum()
        )
        return (bowl if fitter is bowl else parabola)(self._samples(found), -_STEEP, _STEEP, self.grid)

    def _samples(self, samples: Sequence[Sample]) -> Samples:
        model, coordinates, vectors = self.sketch.model, self.sketch.coordinates, self.program.space.vectors
        if not samples:
            return Samples(np.zeros((1, self.dimension)), np.zeros((1, self.dimension)), np.zeros(1))
        return Samples(
            np.array([model.vector(sample.point) for sample in samples]) @ coordinates,
            np.array([model.vector(sample.gradient) for sample in samples]) @ coordinates,
            np.array([model.linear(sample.value) for sample in samples]) @ self.sketch.variables,
            [
                Knot(
                    self._exact(vectors[x]),
                    self._exact(vectors[g]),
                    sum((self._rational(w) * self.values[k] for k, w in value.items()), ZERO),
                )
                for x, g, value in samples
            ],
        )

    def _sum(self, function: Objective) -> Fit:
        if not function.parts.keys() <= self.functions.keys():
            raise Unsupported("no function was fitted")
        return mixed([(self._rational(w), self.functions[part]) for part, w in function.parts.items()])

    def _tilt(self, function: Objective, slope: Point, level: mpq) -> None:
        """Add an affine term to the sum, by way of its last part."""
        part, weight = list(function.parts.items())[-1]
        scale = 1 / self._rational(weight)
        self.functions[part] = self.functions[part].tilted(tuple(scale * a for a in slope), scale * level)

    def _meet_minimisers(self) -> None:
        for function, point in self.program.given.minimisers:
            x, curvature = self._exact(point), self._rational(function.curvature)
            parts = zip(self._sum(function).at(x).gradient, x, self._exact(function.slope), strict=True)
            self._tilt(function, tuple(-(g + curvature * a + b) for g, a, b in parts), ZERO)

    def _meet_floors(self) -> None:
        for function, bound in self.program.given.floors:
            lowest = self._sum(function).floor() // self.level_grid * self.level_grid
            labels = [self.program.space.variables[key[0]] for key in bound if len(key) == 1]
            if bound.keys() <= {CONSTANT}:
                self._tilt(
                    function, (ZERO,) * self.dimension, self._rational(bound.get(CONSTANT, ZERO), 1) - lowest
                )
            elif list(bound.values()) == [ONE] and labels and labels[0][0] == "real":
                self.reals[labels[0][1]] = lowest
