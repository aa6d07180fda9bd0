"""Steps of a refutation. They go through the kernel only once the search has succeeded."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from verify.algebra.build import FALSE, compare, either, ge, negation
from verify.algebra.terms import ONE, Condition, Poly, merged
from verify.kernel.rules import Theorem, assume, discharge, propagate, sign
from verify.tactics.logic import Proof


class Step(NamedTuple):
    condition: Condition
    assumptions: frozenset[Condition]
    proof: Proof

    @property
    def op(self) -> str:
        return self.condition.op

    @property
    def poly(self) -> Poly:
        return self.condition.args[0]

    @property
    def factor(self) -> "Factor":
        return Factor(self.op, self.poly, self)


class Factor(NamedTuple):
    """A factor for the rule `sign`, with the step that shows it. A square needs none."""

    op: str
    poly: Poly
    step: Step | None = None


Product = tuple[Poly, tuple[Factor, ...]]


def assumed(condition: Condition) -> Step:
    return Step(condition, frozenset([condition]), Proof(assume, condition))


def follows(goal: Condition, *premises: Step) -> Step:
    """By unit propagation."""
    assumptions = frozenset().union(*[premise.assumptions for premise in premises])
    return Step(goal, assumptions, Proof(_propagate, goal, *[premise.proof for premise in premises]))


def _propagate(goal: Condition, *premises: Theorem) -> Theorem:
    if premises and premises[0].conclusion == goal:
        return premises[0]
    return propagate(goal, tuple(dict.fromkeys(premises)))


def denied(case: Condition, absurdity: Step) -> Step:
    return Step(negation(case), absurdity.assumptions - {case}, Proof(discharge, case, absurdity.proof))


def contradiction(products: Sequence[Product]) -> Step:
    """`FALSE`, from products that add up to 0 though one is positive."""
    # The kernel knows the equations between powers of exp already.
    kept = [product for product in products if not any(map(_is_identity, product[1]))]
    steps = {f.step.condition: f.step for _, factors in kept for f in factors if f.step}
    return follows(FALSE, Step(FALSE, frozenset(), Proof(_sign, kept)), *steps.values())


def _is_identity(factor: Factor) -> bool:
    return factor.op == "eq" and len(factor.poly.terms) == 2 and not merged(factor.poly).terms


def _sign(products: Iterable[Product]) -> Theorem:
    return sign(tuple((weight, tuple((f.op, f.poly) for f in factors)) for weight, factors in products))


def sides(unequal: Step) -> Step:
    """What is not 0 is positive or negative."""
    poly = unequal.poly
    products = [(ONE, (unequal.factor,)), (ONE, (Factor("ge", poly), Factor("ge", -poly)))]
    lemma = Step(FALSE, frozenset(), Proof(_sign, products))
    return follows(either(negation(ge(-poly)), negation(ge(poly))), lemma, unequal)


def supposed(op: str, poly: Poly) -> Factor:
    return Factor(op, poly, assumed(compare(op, poly)))
