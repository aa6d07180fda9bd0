"""Eliminating one atom, as Fourier and Motzkin do, with polynomials for coefficients.

All of it is pseudo-division. If a^k p = q e + r, where a > 0, p >= 0 and e >= 0, then q > 0 or r >= 0, and both have
a lower degree than p. Nothing is lost where e is an equation, or where the atom occurs only to the first power.
"""

from collections.abc import Sequence
from math import gcd
from random import Random
from typing import NamedTuple

from verify.algebra.terms import ONE, Atom, Poly, from_monomial
from verify.tactics.signs.branch import Branch, signed, terms
from verify.tactics.signs.factoring import sorted_factors
from verify.tactics.signs.polynomials import (
    around_roots,
    degree,
    derivative,
    leading,
    product,
    pseudo_division,
    times,
)
from verify.tactics.signs.steps import Factor, Product, Step, total, zero

_ONE = Factor("gt", ONE)


class Strategy(NamedTuple):
    # Whether to look at the turning points of a cubic or worse, which multiplies the cases.
    tangents: bool = False
    # Perturbs the order of the atoms.
    random: Random | None = None


class Bound(NamedTuple):
    """A comparison that reads the atom. `side` times its leading coefficient is `lead`, which is positive."""

    factor: Factor
    degree: int
    side: int
    lead: Factor


def eliminated(steps: Sequence[Step], branch: Branch, strategy: Strategy) -> list[Step]:
    """Consequences in which the cheapest atom has a lower degree, or else the same steps with cases to split on."""
    readers: dict[Atom, list[Step]] = {}
    for step in steps:
        for atom in step.poly.atoms:
            readers.setdefault(atom, []).append(step)
    random = strategy.random
    costs = {x: _cost(x, own, branch) * (8 ** random.random() if random else 1) for x, own in readers.items()}
    x = min(costs, key=costs.__getitem__)
    others = [step for step in steps if x not in step.poly.atoms]
    return others + _Elimination(x, readers[x], branch, strategy.tangents).consequences()


def _stride(x: Atom, steps: Sequence[Step]) -> int:
    """The steps are polynomials in this power of x."""
    return gcd(*[n for step in steps for m in step.poly.terms for atom, n in m if atom == x])


def _cost(x: Atom, steps: Sequence[Step], branch: Branch) -> float:
    """About how many terms the consequences have, with a penalty for each case split and for what may be lost."""
    stride, shapes = _stride(x, steps), []
    for step in steps:
        branch.spend(15 + 2 * len(step.poly.terms))
        lead = leading(step.poly, x)
        side = next((side for side in (1, -1) if terms(lead, side, branch.signs)), 0)
        shapes.append((degree(step.poly, x) // stride, len(step.poly.terms), side, step.op))
    equations = sorted((n, not side, size) for n, size, side, op in shapes if op == "eq")
    if equations and equations[0][0] == 1:
        _, unknown, own = equations[0]
        # Unfolding definitions from the outside in keeps the factors that the statement was written with.
        if x.op in ("inverse", "if") and not any(x in a.inside for step in steps for a in step.poly.atoms):
            return 0.2 + unknown
        return (sum(size * (own - 1) ** n for n, size, _, _ in shapes) + 1) * (1 + 3 * unknown) / 8
    if known := signed(((x, stride),), branch.signs):
        shapes.append((1, 1, known[0], "ge"))
    pairs = [(a, b) for i, a in enumerate(shapes) for b in shapes[:i] if a[2] * b[2] <= 0 or a[0] + b[0] > 2]
    cost = 0.1 + sum(a[1] * b[1] for a, b in pairs)
    cost *= 2 ** sum(not side for _, _, side, _ in shapes)
    for n, _, _, _ in shapes:
        cost *= 1 if n == 1 else 10 * n
    return cost + (1000 if max(shapes)[0] > 1 else 0)


class _Elimination:
    def __init__(self, x: Atom, steps: Sequence[Step], branch: Branch, tangents: bool) -> None:
        self.x, self.branch, self.tangents, self.stride = x, branch, tangents, _stride(x, steps)
        self.steps = sorted(steps, key=lambda step: (degree(step.poly, x), len(step.poly.terms)))

    def consequences(self) -> list[Step]:
        equation = next((step for step in self.steps if step.op == "eq"), None)
        bounds = []
        for step in [equation] if equation else self.steps:
            bound = self._bound(step)
            if not isinstance(bound, Bound):
                return bound
            bounds.append(bound)
        own = self._own_sign()
        if equation:
            return self._substituted(equation, bounds[0], own)
        bounds = own + bounds
        if bounds[-1].degree > self.stride:
            if tangents := self._tangents(bounds[-1]):
                return [*self.steps, *tangents]
            return [*self.steps[:-1], *self._lowered(bounds[-1], bounds[:-1])]
        return [self._resolved(a.factor, b) for a in bounds if a.side > 0 for b in bounds if b.side < 0]

    def _bound(self, step: Step) -> Bound | list[Step]:
        """If the sign of the leading coefficient is unknown or 0, the steps to go on with instead."""
        lead, size = leading(step.poly, self.x), degree(step.poly, self.x)
        if not (found := self.branch.side(lead)):
            factors = sorted_factors(*self.branch.factored(lead), self.branch)
            if factors.unknown and not factors.is_zero:
                return [*self.steps, factors.cases()]
            found = factors.side(lead, self.branch)
        if found[0]:
            return Bound(step.factor, size, *found)
        power, null = self._power(size), found[1]
        rest = step.poly - times(lead, power, self.branch.effort)
        if step.op == "eq":
            lower = zero(rest, [(ONE, step.factor), (-power, null)])
        else:
            lower = total(rest, [(ONE, (step.factor,)), (-power, (null,))])
        return [lower if other is step else other for other in self.steps]

    def _power(self, n: int) -> Poly:
        return from_monomial(((self.x, n),))

    def _own_sign(self) -> list[Bound]:
        if not (found := signed(((self.x, self.stride),), self.branch.signs)):
            return []
        poly = self._power(self.stride) * found[0]
        factor = found[1][0] if len(found[1]) == self.stride == 1 else total(poly, [(ONE, found[1])]).factor
        # For a whole number, the step's own comparison is the tighter.
        return [Bound(factor.step.factor if factor.step else factor, self.stride, found[0], _ONE)]

    def _substituted(self, equation: Step, bound: Bound, own: Sequence[Bound]) -> list[Step]:
        others = [step for step in self.steps if step is not equation]
        if bound.degree == self.stride:
            factors = [step.factor for step in others] + [sign.factor for sign in own]
            return [self._resolved(factor, bound) for factor in factors]
        low = [step for step in others if degree(step.poly, self.x) < bound.degree]
        if high := others[len(low) :]:
            return [*low, equation, *[self._resolved(step.factor, bound) for step in high]]
        return low + [total(equation.poly * side, [(ONE * side, (equation.factor,))]) for side in (1, -1)]

    def _lowered(self, top: Bound, bounds: Sequence[Bound]) -> list[Step]:
        """What a comparison of a higher degree says at each bound and, if it is a concave quadratic, at its peak."""
        found = [self._resolved(top.factor, bound) for bound in bounds]
        slope, size = derivative(top.factor.poly, self.x, self.stride), top.degree // self.stride
        if size == 2 and top.side < 0:
            effort, lead = self.branch.effort, top.lead.poly
            discriminant = times(slope, slope, effort) + times(lead, top.factor.poly, effort) * 4
            products = [(ONE, (Factor("square", slope),)), (ONE * 4, (top.lead, top.factor))]
            found.insert(0, total(discriminant, products))
        return found

    def _tangents(self, top: Bound) -> list[Step]:
        """In one variable, the clauses not yet used that compare it with its tangents near its turning points."""
        if not self.tangents or top.degree <= 2 * self.stride or top.factor.poly.atoms != [self.x]:
            return []
        found, effort = [], self.branch.effort
        for point in around_roots(derivative(top.factor.poly, self.x, 1), self.x, effort):
            gap = self.x.poly - point
            square = times(gap, gap, effort)
            shown = total(square, [(ONE, (Factor("square", gap),))])
            step = self._resolved(top.factor, Bound(Factor("ge", square, shown), 2, 1, _ONE))
            if self.branch.known.setdefault(step.condition, step) is step:
                found.append(step)
        return found

    def _resolved(self, factor: Factor, bound: Bound) -> Step:
        divisor, effort = bound.factor, self.branch.effort
        k, quotient, rest = pseudo_division(factor.poly, divisor.poly, self.x, bound.side, effort)
        self.branch.spend(60 + 10 * len(rest.terms))
        if factor.op == "eq":
            return zero(rest, [(product([bound.lead.poly] * k, effort), factor), (-quotient, divisor)])
        scaled: Product = (ONE, (factor, *[bound.lead] * k))
        if divisor.op == "eq":
            return total(rest, [scaled, (-quotient, (divisor,))])
        op = "gt" if (factor.op, divisor.op) == ("ge", "gt") else "ge"
        falls = (
            self.branch.shown("gt", -quotient) or self.branch.shown(op, -quotient) or Factor(op, -quotient)
        )
        return total(rest, [scaled, (ONE, (divisor, falls))], [] if falls.step else [falls])
