"""Multipliers that serve for all constants: found at samples, fitted one at a time, and then checked exactly."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any

import numpy as np
from flint import fmpq

from verify.algebra.ratios import Ratio
from verify.effort import Effort
from verify.kernel.runs.combination import Form, combined, is_semidefinite
from verify.kernel.runs.forms import Forms
from verify.kernel.runs.region import Region
from verify.tactics.runs.fitting import Fit, Monomials, complexity
from verify.tactics.runs.program import INFEASIBLE, TOLERANCE, Point, Program, Sample, value_at
from verify.tactics.runs.samples import Drawing, FreeSamples, Samples
from verify.tactics.runs.scaling import unscaled, variables

# A sample with this shortfall is clearly infeasible, and one below the second may be the solver's error.
_CLEAR, _NARROW = 1e-3, 3e-5
_FEW = 4
# A fit of this cost is taken without a look at the other multipliers.
_CHEAP = 4


@dataclass
class Miss(Exception):
    """No multipliers were found. If `is_infeasible`, there are none at `point`; else the last ones failed there."""

    point: Point | None = None
    is_infeasible: bool = False
    # A denominator of a multiplier that may be 0.
    pole: Any = None


@dataclass
class _Probing:
    """A region's signs, each of which is first tried at some points."""

    region: Region
    probes: Sequence[Point]
    effort: Effort

    def is_nonnegative(self, value: Ratio) -> bool:
        self.effort.spend(len(self.probes) * (1 + len(value.above) // 10), "checking a sum of squares")
        if bad := next((point for point in self.probes if _is_negative(value, point)), None):
            raise Miss(bad)
        return self.region.is_nonnegative(value)

    def may_eliminate(self, share: Ratio) -> bool:
        return self.region.may_eliminate(share)


def _is_negative(value: Ratio, point: Point) -> bool:
    """By more than the rounding of a point that should be at an edge."""
    if (here := value_at(value, point)) >= 0:
        return False
    moved = tuple([x * (1 + fmpq(n * n % 7 + 1, 10**12)) for n, x in enumerate(point)])
    return abs(value_at(value, moved) - here) < -here / 10


class Search:
    """`ranks` says which facts to do without first: the highest."""

    def __init__(
        self,
        goal: Form,
        facts: Sequence[Form],
        signed: Sequence[bool],
        ranks: Sequence[float],
        cliques: Callable[[Sequence[Form]], list[list[int]]],
        forms: Forms,
        samples: Samples,
    ) -> None:
        self.stated, self.signed, self.ranks = [*facts, goal], signed, ranks
        self.cliques, self.forms, self.samples = cliques, forms, samples
        self.region, self.generic = samples.region, samples.generic
        self.effort, self.random = forms.calculation.run.effort, Random(0)
        self._fits: dict[tuple[int, ...], dict[int, Ratio]] = {}

    def is_proof(self, multipliers: dict[int, Ratio]) -> bool:
        try:
            self._check(multipliers, self.samples.tests)
        except Miss:
            return False
        return True

    def multipliers(self) -> dict[int, Ratio]:
        if self.is_proof({}):
            return {}
        chosen = self._useful(list(range(len(self.signed))))
        moving = self._moving(
            unscaled([self.stated[n] for n in (*chosen, -1)], self.region.one, self.region.is_nonzero)[0]
        )
        drawing = Drawing(self.samples, moving, self.random)
        points, probes = drawing.points() or [self.generic], drawing.probes()
        mode, hits, support, pole = 0, 0, list[int](), None
        found: dict[int, Ratio] = {}
        tried: list[dict[int, Ratio]] = []
        for _ in range(self.samples.tries):
            try:
                for candidate in () if support else self._supports(chosen, points, mode):
                    if not mode and (plain := self._plain(candidate, points, probes)):
                        return plain
                    kept = candidate
                support = support or kept
                found = self._fitted(support, points, mode)
                tried.append(found)
                self._check(found, probes)
                return found
            except Miss as miss:
                if tried.count(found) > 2 and miss.pole is None:
                    # The fault is too small for the solver to see, or the sign too hard to prove.
                    raise
                if miss.is_infeasible and not mode:
                    raise
                if miss.pole is not None and pole is None and (slack := self._slack(found, chosen)):
                    support, pole = sorted({*support, *slack}), miss.pole
                    continue
                if miss.pole is not None or pole is not None:
                    raise Miss(pole=miss.pole if pole is None else pole) from None
                if miss.is_infeasible:
                    # The solver may fail only for the scales near a corner. The exact check still covers them.
                    points = drawing.inside(len(points), 1.2) or points
                hit = [] if miss.point is None or miss.is_infeasible else [miss.point]
                hits, points = hits + len(hit), hit + points
                if not hit or hits % 4 == 0:
                    mode, support = mode + 1, []
        raise Miss

    def _slack(self, multipliers: dict[int, Ratio], chosen: list[int]) -> list[int]:
        """For each fact whose multiplier has a pole, the plainest that can take up its values in its place."""

        def values(n: int) -> dict[tuple[int, int], bool]:
            return {
                c: value_at(v, self.generic) > 0 for c, v in self.stated[n].items() if self.forms.one in c
            }

        poles = [
            n for n, value in multipliers.items() if not self.region.is_nonzero(value.below) and values(n)
        ]
        alike = [[m for m in chosen if m not in multipliers and values(m) == values(n)] for n in poles]
        return [min(own, key=lambda m: (self.ranks[m], len(self.stated[m]))) for own in alike if own]

    def _useful(self, chosen: list[int]) -> list[int]:
        """Without the facts that bring in something which nothing else can take away."""
        signs = [{cell: self._signs(v) for cell, v in form.items()} for form in self.stated]
        cliques = self.cliques(self.stated)
        while True:
            seen: dict[tuple[int, int], set[int]] = {
                cell: {-s for s in own} for cell, own in signs[-1].items()
            }
            for n in chosen:
                for cell, own in signs[n].items():
                    seen.setdefault(cell, set()).update(own if self.signed[n] else [1, -1])
            stuck = {
                (a, b)
                for (a, b), own in seen.items()
                if (own == {1} if a == b else len(own) == 1 and not {(a, a), (b, b)} <= seen.keys())
                and any(a in clique and b in clique for clique in cliques)
            }
            if not stuck.isdisjoint(signs[-1]):
                raise Miss(is_infeasible=True)
            kept = [n for n in chosen if signs[n] and stuck.isdisjoint(signs[n])]
            if kept == chosen:
                return chosen
            chosen = kept

    def _signs(self, value: Ratio) -> set[int]:
        return {
            1 if here > 0 else -1 for point in self.samples.tests if (here := value_at(value, point))
        } or {-1}

    def _moving(self, forms: Sequence[Form]) -> list[int]:
        return sorted(set().union(*[variables(value) for form in forms for value in form.values()]))

    def _program(self, chosen: list[int]) -> tuple[Program, list[Ratio]]:
        stated = [self.stated[n] for n in (*chosen, -1)]
        (*facts, goal), scales = unscaled(stated, self.region.one, self.region.is_nonzero)
        return Program(
            goal, facts, [self.signed[n] for n in chosen], self.cliques(stated), self.generic
        ), scales

    def _sample(self, program: Program, point: Point, mode: int) -> Sample:
        # Near the corners of a box, magnified equations make the solver keep facts that are hard to fit.
        magnifies = mode > 0 or isinstance(self.samples, FreeSamples)
        return Sample(program, point, self.effort, mode % 2 == 1, magnifies)

    def _plain(
        self, support: list[int], points: Sequence[Point], probes: Sequence[Point]
    ) -> dict[int, Ratio]:
        """Multipliers that are forced or cancel an entry, if they serve. They need only a few samples."""
        program, scales = self._program(support)
        with suppress(Miss):
            samples = [self._sample(program, point, 0) for point in points[:_FEW]]
            fitted = _Fitter(self, program, samples, 0).multipliers({}, is_hasty=True)
            self._check(found := {support[n]: v * scales[n] for n, v in fitted.items() if v}, probes)
            return found
        return {}

    def _supports(self, chosen: list[int], points: Sequence[Point], mode: int) -> Iterator[list[int]]:
        """Few facts that serve at some points. Points are added as they fail, and the last set serves at all."""
        program, _ = self._program(chosen)
        everything, active, waiting = list(range(len(chosen))), list[Sample](), list(points)

        def admitted(point: Point) -> bool:
            waiting.remove(point)
            sample = self._sample(program, point, mode)
            if sample.shortfall > _CLEAR:
                raise Miss(point, is_infeasible=True)
            active[:0] = [sample] * int(sample.shortfall < TOLERANCE)
            return sample.shortfall < TOLERANCE

        def serves(kept: list[int]) -> bool:
            for sample in active:
                if sample.solve(kept)[0] > 10 * TOLERANCE:
                    active.insert(0, active.pop(active.index(sample)))
                    return False
            return True

        def without(kept: list[int], dropped: list[int]) -> list[int]:
            if serves(rest := [n for n in kept if n not in dropped]):
                return rest
            half = len(dropped) // 2
            return without(without(kept, dropped[:half]), dropped[half:]) if half else kept

        for point in points[:3]:
            admitted(point)
        doubts = 0
        while active:
            weights = np.mean([sample.weights for sample in active], axis=0)
            noise = [10 ** self.random.uniform(-2, 2) if mode > 1 else 1 for _ in chosen]
            order = sorted(
                everything,
                key=lambda n: (
                    -(self.ranks[chosen[n]] // 3 if mode > 1 else self.ranks[chosen[n]]),
                    weights[n] * noise[n],
                ),
            )
            kept = without(everything, order)
            # Scaled for the few facts that are left, the solver may do without more of them.
            for dropped in [n for n in order if n in kept] * (len(kept) > _FEW):
                small, _ = self._program([chosen[n] for n in kept if n != dropped])
                if all(self._sample(small, s.point, mode).shortfall < TOLERANCE for s in active):
                    kept.remove(dropped)
            yield (support := [chosen[n] for n in kept])
            small, _ = self._program(support)
            for point in [*[sample.point for sample in active[:2]], *waiting]:
                if self._sample(small, point, mode).shortfall > _NARROW:
                    if point not in waiting:
                        raise Miss
                    if admitted(point):
                        break
                    if (doubts := doubts + 1) > len(points) // 10:
                        raise Miss(point, is_infeasible=True)
            else:
                return
        raise Miss(points[0], is_infeasible=True)

    def _fitted(self, support: list[int], points: Sequence[Point], mode: int) -> dict[int, Ratio]:
        if len(support) > self.samples.most_facts:
            raise Miss
        program, scales = self._program(support)
        samples = [self._sample(program, point, mode) for point in points]
        samples = [sample for sample in samples if sample.shortfall < TOLERANCE]
        if len(samples) < 0.85 * len(points):
            raise Miss
        key = (mode, *support)
        self._fits[key] = _Fitter(self, program, samples, mode).multipliers(self._fits.get(key, {}))
        return {support[n]: value * scales[n] for n, value in self._fits[key].items() if value}

    def _check(self, multipliers: dict[int, Ratio], probes: Sequence[Point]) -> None:
        signs = _Probing(self.region, probes, self.effort)
        rest = self.stated[-1]
        for n, value in multipliers.items():
            if self.signed[n] and not signs.is_nonnegative(value):
                raise Miss
            rest = combined(rest, self.stated[n], -value)
        if not is_semidefinite(rest, self.forms, signs):
            raise Miss
        for factor in (factor for value in multipliers.values() for factor, _ in value.below.factor()[1]):
            if not self.region.is_nonzero(factor):
                raise Miss(pole=factor)


class _Fitter:
    """Fixes the multipliers one at a time, each by the first of these that works: an equation forces it; it cancels an
    entry; it is a monomial; it is a short sum."""

    def __init__(self, search: Search, program: Program, samples: list[Sample], mode: int) -> None:
        self.search, self.program, self.samples, self.mode = search, program, samples, mode
        self.goal, self.open = program.goal, list(range(len(program.facts)))
        # At so many points the solver may give no answer. The exact check covers them.
        self._spare = len(samples) // 25
        self._monomials: dict[tuple[bool, bool], Monomials] = {}

    def multipliers(self, earlier: dict[int, Ratio], is_hasty: bool = False) -> dict[int, Ratio]:
        """The values of an earlier fit are kept as long as the new points allow them."""
        found: dict[int, Ratio] = {}
        while self.open:
            kept = ({n: v} for n, v in earlier.items() if n in self.open and self._allows(n, v))
            for fact, value in (self._forced() or next(kept, {}) or self._chosen(is_hasty)).items():
                self.open.remove(fact)
                found[fact], self.goal = value, combined(self.goal, self.program.facts[fact], -value)
                for sample in self.samples:
                    sample.fix(fact, value)
        return found

    def _forced(self) -> dict[int, Ratio]:
        """Gaussian elimination on the cells of the leaves that have no square. The goal has the key -1."""
        forms = {**{n: self.program.facts[n] for n in self.open}, -1: self.goal}
        cells = {cell for form in forms.values() for cell in form}
        solved: dict[int, Any] = {}
        for a, b in dict.fromkeys(self.program.cells):
            if (a, a) in cells and (b, b) in cells:
                continue
            row: Any = {n: form[a, b] for n, form in forms.items() if (a, b) in form}
            for n, other in solved.items():
                row = combined(row, other, -row[n]) if n in row else row
            if row.keys() == {-1}:
                raise Miss
            if row:
                row = combined({}, row, row[fact := max(row)] ** -1)
                solved = {n: combined(o, row, -o[fact]) if fact in o else o for n, o in solved.items()} | {
                    fact: row
                }
        zero = self.search.region.one * 0
        return {n: row.get(-1, zero) for n, row in solved.items() if row.keys() <= {n, -1}}

    def _allows(self, fact: int, value: Ratio) -> bool:
        if not all(self.search.region.is_nonzero(factor) for factor, _ in value.below.factor()[1]):
            return False
        answers = (sample.allows(self.open, fact, value) for sample in self.samples)
        doubts = islice((answer for answer in answers if not answer), self._spare + 1)
        return all(answer is None and n < self._spare for n, answer in enumerate(doubts))

    def _cancelling(self) -> Iterator[tuple[bool, int, Ratio]]:
        """With whether the entry is a constant, which a fact on noise alone should use up."""
        facts, leaves, found = self.program.facts, self.search.forms.leaves, {}
        for fact in self.open:
            for cell in facts[fact].keys() & self.goal.keys():
                if not any(cell in facts[other] for other in self.open if other != fact):
                    value = self.goal[cell] / facts[fact][cell]
                    found[fact, value] = leaves[cell[1]].term.is_vector, complexity(value), cell
        return (
            (not found[key][0], *key) for key in sorted(found, key=found.__getitem__) if self._allows(*key)
        )

    def _chosen(self, is_hasty: bool) -> dict[int, Ratio]:
        for sample in self.samples if len(self.open) < len(self.program.facts) else ():
            sample.shortfall = sample.solve(self.open)[0]
        unsolved = [sample for sample in self.samples if sample.shortfall == INFEASIBLE]
        if 0 < len(unsolved) <= self._spare:
            self.samples = [sample for sample in self.samples if sample not in unsolved]
            self._monomials.clear()
        if max(sample.shortfall for sample in self.samples) > _NARROW:
            raise Miss
        cancelling = next(self._cancelling(), None)
        if cancelling and (cancelling[0] or self.mode % 2 == 0):
            return {cancelling[1]: cancelling[2]}
        if is_hasty:
            raise Miss
        tubes, fits = {}, list[tuple[Fit, int]]()
        for fact in self.open:
            tubes[fact] = np.array([sample.interval(self.open, fact) for sample in self.samples]).T
            single = (fit for rich in (False, True) for fit in self.monomials(rich).single(*tubes[fact]))
            if fit := next((fit for fit in single if self._allows(fact, fit[1])), None):
                fits.append((fit, fact))
                if fit[0] <= _CHEAP or len(fits) > 1:
                    break
        if not fits and cancelling:
            return {cancelling[1]: cancelling[2]}
        if not fits:
            self.search.effort.spend(200_000 * len(tubes), "the search for multipliers")
            fits = [
                (fit, fact) for fact, tube in tubes.items() for fit in self.monomials(False).several(*tube)
            ]
        if not fits:
            # A pole at an end of the box is let in last, since that end then needs a proof of its own.
            fits = [
                (fit, fact)
                for fact, tube in tubes.items()
                for fit in self.monomials(False, True).single(*tube)
            ]
        if not fits:
            raise Miss
        (_, value), fact = min(fits, key=lambda pair: pair[0][0])
        return {fact: value}

    def monomials(self, rich: bool, any_pole: bool = False) -> Monomials:
        """In the coordinates, their complements, the denominators that occur and, if `rich`, the numerators."""
        if (rich, any_pole) not in self._monomials:
            search, program, points = self.search, self.program, [sample.point for sample in self.samples]
            region, values = (
                search.region,
                list({v: None for form in (program.goal, *program.facts) for v in form.values()}),
            )
            polys = search.samples.factors(search._moving([program.goal, *program.facts]))
            polys += [value.below for value in values]
            poles = {str(factor) for poly in polys for factor, _ in poly.factor()[1]}
            polys += [value.above for value in values] * rich
            factors = {}
            for factor in (factor for poly in polys for factor, _ in poly.factor()[1]):
                if str(factor) not in factors:
                    signs = {factor(*point) > 0 for point in points}
                    factors[str(factor)] = None if len(signs) > 1 else factor if True in signs else -factor
            kept = [factor for factor in factors.values() if factor is not None]
            search.effort.spend(100_000, "the search for multipliers")
            self._monomials[rich, any_pole] = Monomials(
                region.one,
                kept,
                [
                    not poles.isdisjoint([str(f), str(-f)]) and (any_pole or region.is_nonzero(f))
                    for f in kept
                ],
                program.goal.values(),
                points,
            )
        return self._monomials[rich, any_pole]
