"""Replacing comparisons by simpler ones: known factors are cancelled, and the others are split on."""

from collections.abc import Sequence
from typing import NamedTuple

from gmpy2 import mpq

from verify.algebra.build import compare, either, eq, ne
from verify.algebra.terms import ONE, Poly, as_poly
from verify.effort import Effort
from verify.tactics.signs.branch import Branch, strength, terms
from verify.tactics.signs.polynomials import product
from verify.tactics.signs.steps import Factor, Step, contradiction, follows, total, trichotomy, zero


class Factors(NamedTuple):
    """A polynomial is `scale` times the known factors, which are positive or 0, times the unknown powers."""

    scale: mpq
    known: tuple[Factor, ...]
    unknown: list[tuple[Poly, int]]

    @property
    def is_zero(self) -> bool:
        return any(factor.op == "eq" for factor in self.known)

    def rest(self, effort: Effort) -> Poly:
        """The polynomial divided by the known factors."""
        return product([as_poly(self.scale), *[poly for poly, n in self.unknown for _ in range(n)]], effort)

    def side(self, poly: Poly, branch: Branch) -> tuple[int, Factor]:
        """As `Branch.side`, where all factors are known or one is 0."""
        if self.is_zero:
            null = next(factor for factor in self.known if factor.op == "eq")
            others = [f.poly for f in self.known for _ in range(2 if f.op == "ne" else 1)]
            others.remove(null.poly)
            multiple = product([self.rest(branch.effort), *others], branch.effort)
            return 0, Factor("eq", poly, zero(poly, [(multiple, null)]))
        side = 1 if self.scale > 0 else -1
        return side, Factor("gt", poly * side, total(poly * side, [(as_poly(abs(self.scale)), self.known)]))

    def cases(self) -> Step:
        """The cases for one unknown factor."""
        poly, n = self.unknown[0]
        return trichotomy(poly) if n % 2 else follows(either(eq(poly), ne(poly)))


def sorted_factors(scale: mpq, factors: Sequence[tuple[Poly, int]], branch: Branch) -> Factors:
    known, unknown = list[Factor](), []
    for factor, n in factors:
        if found := branch.side(factor):
            scale *= (found[0] or 1) ** n
            known += [found[1]] * n
        elif n % 2 == 0 and (unequal := branch.shown("ne", factor)):
            known += [unequal] * (n // 2)
        else:
            unknown.append((factor, n))
    return Factors(scale, tuple(known), unknown)


def simplified(steps: Sequence[Step], branch: Branch) -> list[Step]:
    """Comparisons that say as much, given the signs of atoms, and perhaps a clause to split on."""
    kept, cases = [], []
    for step in _strongest(steps):
        products = terms(step.poly, 1, branch.signs) if step.op != "eq" else None
        if products is not None and step.op in ("ge", strength(products)):
            continue
        scale, powers = branch.factored(step.poly)
        if sum(n for _, n in powers) == 1:
            kept.append(step)
            continue
        factors = sorted_factors(scale, powers, branch)
        if factors.is_zero:
            kept += [_cancelled(step, factors, branch)] if step.op == "gt" else []
        elif sum(n for _, n in factors.unknown) > 1:
            kept.append(step)
            cases.append(factors)
        else:
            kept.append(_cancelled(step, factors, branch) if factors.known else step)
    return kept + [factors.cases() for factors in cases[:1]]


def _strongest(steps: Sequence[Step]) -> list[Step]:
    """Of inequalities that differ only by a constant, one is enough."""
    best: dict[object, Step] = {}
    for step in steps:
        key = step.condition if step.op == "eq" else tuple(term for term in step.poly.ordered if term[0])
        other = best.setdefault(key, step)
        if (step.poly.offset, step.op == "ge") < (other.poly.offset, other.op == "ge"):
            best[key] = step
    return list(best.values())


def _cancelled(step: Step, factors: Factors, branch: Branch) -> Step:
    """The comparison without its known factors. What is left is at most one factor, unless one is 0."""
    rest = factors.rest(branch.effort)
    if factors.is_zero:
        return contradiction([(ONE, (step.factor,)), (-rest, factors.known)])
    if step.op == "eq":
        return contradiction([(-rest, (step.factor,)), (ONE, (*factors.known, Factor("ne", rest)))], eq(rest))
    denial = Factor("ge" if step.op == "gt" else "gt", -rest)
    return contradiction([(ONE, (step.factor,)), (ONE, (*factors.known, denial))], compare(step.op, rest))
