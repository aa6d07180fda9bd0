"""Looking for the instance that attains the worst case, in the lowest dimension that will do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from gmpy2 import mpq

from verify.effort import Effort
from verify.engines.trace import Tracer
from verify.errors import InputError, Undecided
from verify.graph.builder import Graph
from verify.instance.evidence import least_ratio
from verify.instance.judge import Judgement, judge
from verify.kernel.programs.forms import UNIT
from verify.language import text
from verify.language.load import loads
from verify.language.statement import Statement
from verify.worstcase import fitting
from verify.worstcase.flatten import flattened
from verify.worstcase.instances import Fitter, Instance, Sketch
from verify.worstcase.model import Array, Model
from verify.worstcase.solver import Iterate, solve

# The search ends when an instance is this near to the upper bound.
_CLOSE = mpq(1, 10**6)
# This near, nothing costlier than the first few instances is tried.
_NEAR = mpq(1, 10**5)
_DIGITS = (5, 8)
_EXACT_DIGITS = (12,)
_PLAIN_DIGITS = (0, 1, 2, 3)
_DIMENSIONS = (1, 2, 3, 4, 6, 10, 16)
_BOWL_DIMENSIONS = 3
# The least slack that rounding to the exact digits cannot use up.
_ROOM = 1e-11
_PRICE = 1e-8
_JUDGE_WORK = 400_000
# The work after which no new instance is tried: when the verdict is known, and while it is not.
_REFINING, _DECIDING = 400_000, 1_500_000


class WitnessSearch:
    """Keeps the instance with the highest certified LHS/RHS, and the first one that breaks the claim."""

    def __init__(self, statement: Statement, effort: Effort, upper: mpq | None, proved: bool) -> None:
        self.statement = statement
        self.effort = effort
        self.upper = upper
        self.proved = proved
        self.start = effort.spent
        self.source = text.statement(statement)
        self.tracer = Tracer(statement, Graph(effort))
        self.fixed_dimension = self.tracer.dimension if "d" in statement.rules else None
        self.lower: mpq | None = None
        self.extremal: Statement | None = None
        self.witness: Statement | None = None
        self.judgement: Judgement | None = None
        self._judged: dict[str, Judgement] = {}

    def is_done(self, tolerance: mpq = _CLOSE) -> bool:
        decided = self.proved or self.witness is not None
        if self.effort.spent - self.start > (_REFINING if decided else _DECIDING):
            return True
        if self.upper is None or self.lower is None:
            return decided and (self.upper is None or self.witness is not None)
        return decided and self.lower >= self.upper - tolerance * abs(self.upper)

    def follow(self, model: Model, iterates: Sequence[Iterate]) -> None:
        if not iterates or self.is_done() or self.fixed_dimension == 0:
            return
        best = min(iterates, key=lambda iterate: iterate.error)
        for sketch, fitter, noisy in self._candidates(model, best if best.error < 1e-3 else iterates[-1]):
            for digits in _EXACT_DIGITS if fitter is fitting.exactly else _DIGITS:
                known = self.witness
                self._try(sketch, fitter, noisy, digits)
                if self.witness is not known:
                    self._simplify(sketch, fitter, noisy)
                if self.is_done():
                    return

    def _candidates(self, model: Model, iterate: Iterate) -> Iterator[tuple[Sketch, Fitter, bool]]:
        """Each with whether its oracles err, the lower dimensions first."""
        sketch = _sketch(model, iterate.factor, iterate.variables)
        line = self._within(sketch, 1)
        yield line, fitting.spline, False
        space = model.program.space
        is_realisable = all(space.atoms[atom].is_biased for atom in space.variances)
        # Where a choice among points hangs on the last digit, few dimensions seldom do.
        is_delicate = is_realisable and bool(self.statement.has_choices or space.variances)
        if is_delicate and self.proved and not self.is_done(_NEAR):
            yield from self._with_room(model)
        if self.is_done(_NEAR):
            return
        yield line, fitting.parabola, False
        yield line.scaled(0), _steepest, False
        if not is_realisable:
            # The solution is a matrix of expectations, and no more than a hint.
            for start, fitter in ((line, fitting.spline), (line, _steepest), (line.scaled(0), _steepest)):
                yield start, fitter, True
            return
        rank = min(sketch.coordinates.shape[1], self.fixed_dimension or _DIMENSIONS[-1])
        dimensions = sorted({min(size, rank) for size in _DIMENSIONS})
        # 0 stands for all the dimensions. A witness is easier to read in few, so they come first.
        early = 2 if is_delicate else 4
        for dimension in (
            *dimensions[:early],
            *[0] * (not (is_delicate and self.proved)),
            *dimensions[early:],
        ):
            if self.is_done(_NEAR):
                return
            if not dimension:
                yield from self._with_room(model)
                continue
            yield self._fitted(sketch, dimension)
            if flat := flattened(model, iterate.factor, iterate.variables, dimension, self.effort):
                yield (fitted := self._fitted(_sketch(model, *flat), dimension))
                if 1 < dimension <= _BOWL_DIMENSIONS and not self.is_done(_NEAR):
                    yield fitted[0], fitting.bowl, False

    def _with_room(self, model: Model) -> Iterator[tuple[Sketch, Fitter, bool]]:
        """The best solutions that meet every inequality strictly, in all the dimensions that they span."""
        norms = model.rows.norms()
        signed = np.flatnonzero(~model.equality & (norms > 1e-12))

        def room(iterate: Iterate) -> float:
            gram = iterate.factor @ iterate.factor.T
            values = model.rows.apply(gram) + model.rows.linear @ iterate.variables
            reach = Sketch(model, iterate.factor, iterate.variables).reach
            return float((values[signed] / norms[signed]).min(initial=1) / reach**2)

        # A small price on length keeps bounded what nothing else does, and so leaves the room visible.
        for price in (_PRICE, 0):
            if self.is_done(_NEAR):
                return
            whole = model.only(np.ones_like(model.first))
            whole.rows.dense[0][model.kept, model.kept] -= price * model.magnitude
            roomy = [iterate for iterate in solve(whole, self.effort) if room(iterate) > _ROOM]
            for iterate in sorted(roomy, key=lambda own: own.error)[:2]:
                sketch = _sketch(model, iterate.factor, iterate.variables, 1e-12)
                if (rank := sketch.coordinates.shape[1]) <= (self.fixed_dimension or rank):
                    yield self._within(sketch, rank), fitting.exactly, False

    def _fitted(self, sketch: Sketch, dimension: int) -> tuple[Sketch, Fitter, bool]:
        dimension = min(dimension, sketch.coordinates.shape[1])
        return (
            self._within(sketch, dimension),
            fitting.spline if dimension == 1 else fitting.interpolant,
            False,
        )

    def _within(self, sketch: Sketch, dimension: int) -> Sketch:
        """The sketch on its first axes, padded to the statement's dimension if that is fixed."""
        coordinates = np.zeros((len(sketch.coordinates), self.fixed_dimension or dimension))
        axes = sketch.coordinates[:, :dimension]
        coordinates[:, : axes.shape[1]] = axes
        return self._through_fixed(replace(sketch, coordinates=coordinates))

    def _through_fixed(self, sketch: Sketch) -> Sketch:
        """On a line, the sketch scaled so that it agrees with the first vector that the statement fixes."""
        program = sketch.model.program
        for atom, (entry, *_), unit in zip(
            program.atoms, sketch.coordinates, sketch.model.units.rows, strict=True
        ):
            sort, label, *_ = program.space.atoms[atom]
            if (
                self.fixed_dimension == 1
                and sort == "vector"
                and self.tracer.rule_for(label[0], label[1], None)[0]
            ):
                (given,) = self.tracer.lookup(*label)
                if type(given) is mpq and abs(entry) > 1e-6 * sketch.reach:
                    return sketch.scaled(float(given / unit) / entry)
        return sketch

    def _simplify(self, sketch: Sketch, fitter: Fitter, noisy: bool) -> None:
        for digits in _PLAIN_DIGITS:
            found = self._try(sketch, fitter, noisy, digits)
            if found and found[1].verdict == "refuted":
                self.witness, self.judgement = found
                return

    def _try(
        self, sketch: Sketch, fitter: Fitter, noisy: bool, digits: int
    ) -> tuple[Statement, Judgement] | None:
        found = self._judge(sketch, fitter, noisy, digits)
        if found and found[1].verdict == "vacuous" and digits:
            # Rounding may have crossed a bound on a distance or a gradient.
            shrunk = replace(sketch, coordinates=sketch.coordinates * (1 - 3 * 10.0**-digits))
            found = self._judge(shrunk, fitter, noisy, digits)
        if found is None:
            return None
        instance, judgement = found
        ratio = least_ratio(judgement)
        if ratio is not None and (self.lower is None or ratio > self.lower):
            self.lower, self.extremal = ratio, instance
        if judgement.verdict == "refuted" and self.witness is None:
            self.witness, self.judgement = found
        return found

    def _judge(
        self, sketch: Sketch, fitter: Fitter, noisy: bool, digits: int
    ) -> tuple[Statement, Judgement] | None:
        try:
            lines = "\n".join(Instance(self.tracer, sketch, fitter, digits).lines(noisy))
            if lines in self._judged:
                return None
            instance = loads(f"{self.source}{lines}\n", name=self.statement.name)
        except Undecided, InputError:  # the latter where the text passes a limit on input
            return None
        allowance = self.effort.allowance(_JUDGE_WORK)
        self._judged[lines] = judgement = judge(instance, allowance)
        self.effort.spend(
            min(allowance.spent, _JUDGE_WORK) + 10 * len(self.source + lines), "the worst-case instance"
        )
        return instance, judgement


def _steepest(samples: fitting.Samples, lower: mpq, upper: mpq, grid: mpq) -> fitting.Spline:
    return fitting.parabola(samples, lower, upper, grid, upper)


def _sketch(model: Model, factor: Array, variables: Array, least: float = 1e-4) -> Sketch:
    """A solution on its main axes, at the scale where the unit vector has length 1."""
    factor = factor.copy()
    unit = float(np.linalg.norm(factor[UNIT]))
    factor[UNIT] = 0
    _, sizes, axes = np.linalg.svd(factor, full_matrices=False)
    sketch = Sketch(model, factor @ axes[sizes > least * sizes.max(initial=0)].T, variables)
    if not sketch.coordinates.size:
        sketch = Sketch(model, np.zeros((model.size, 1)), variables)
    # No fact may hold the objective's variables back, as when a claim bounds f(x) and nothing fixes its level.
    objective, rest = model.rows.linear[0], model.rows.linear[1:]
    loose = objective - np.linalg.lstsq(rest.T @ rest, rest.T @ (rest @ objective), rcond=1e-12)[0]
    if np.linalg.norm(loose) > 1e-6 * np.linalg.norm(objective):
        push = 10 * (
            np.abs(model.rows.apply(factor @ factor.T)[:2]).sum() + unit**2 * model.rows.norms()[:2].sum()
        )
        push += 10 * (np.abs(model.rows.linear[:2] @ variables).sum() + sketch.reach**2)
        sketch = replace(sketch, variables=variables + loose * push / (loose @ loose))
    return sketch.scaled(1 / (unit * float(model.units.rows[UNIT]) or sketch.reach))
