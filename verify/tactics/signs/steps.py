"""Steps of a refutation. They go through the kernel only once the search has succeeded."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from verify.algebra.build import FALSE, compare, either, eq, gt, negation
from verify.algebra.terms import ONE, Condition, Poly, merged
from verify.kernel.rules import Theorem, assume, discharge, propagate, ring, sign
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
    def factor(self) -> Factor:
        return Factor(self.op, self.poly, self)


class Factor(NamedTuple):
    """A factor for the rule `sign`, with the step that shows it, if there is one."""

    op: str
    poly: Poly
    step: Step | None = None


Product = tuple[Poly, tuple[Factor, ...]]


def kind(factors: Iterable[Factor]) -> str:
    """How their product compares with 0."""
    ops = {factor.op for factor in factors}
    return "eq" if "eq" in ops else "gt" if ops <= {"gt", "ne"} else "ge"


def assumed(condition: Condition) -> Step:
    return Step(condition, frozenset([condition]), Proof(assume, condition))


def denied(case: Condition, absurdity: Step) -> Step:
    return Step(negation(case), absurdity.assumptions - {case}, Proof(discharge, case, absurdity.proof))


def follows(goal: Condition, *premises: Step, lemma: Proof | None = None) -> Step:
    """By unit propagation."""
    assumptions = frozenset().union(*[premise.assumptions for premise in premises])
    proofs = [premise.proof for premise in premises] + ([lemma] if lemma else [])
    return Step(goal, assumptions, Proof(_propagate, goal, *proofs))


def _propagate(goal: Condition, *premises: Theorem) -> Theorem:
    same = next((premise for premise in premises if premise.conclusion == goal), None)
    return same or propagate(goal, tuple(dict.fromkeys(premises)))


def contradiction(products: Sequence[Product], goal: Condition = FALSE) -> Step:
    """From products that add up to 0 though one is positive. The goal denies the factors that no step shows."""
    # The kernel knows the equations between powers of exp already.
    kept = [product for product in products if not any(map(_is_identity, product[1]))]
    steps = {f.step.condition: f.step for _, factors in kept for f in factors if f.step}
    return follows(goal, *steps.values(), lemma=Proof(_sign, kept))


def _is_identity(factor: Factor) -> bool:
    return factor.op == "eq" and len(factor.poly.terms) == 2 and not merged(factor.poly).terms


def _sign(products: Iterable[Product]) -> Theorem:
    return sign(tuple((weight, tuple((f.op, f.poly) for f in factors)) for weight, factors in products))


def total(poly: Poly, products: Sequence[Product], unless: Iterable[Factor] = ()) -> Step:
    """The sign of `poly`, which is the sum of the products, unless one of some factors fails."""
    op, opposite = ("gt", "ge") if any(kind(factors) == "gt" for _, factors in products) else ("ge", "gt")
    goal = either(*[negation(compare(f.op, f.poly)) for f in unless], compare(op, poly))
    return contradiction([*products, (ONE, (Factor(opposite, -poly),))], goal)


def zero(poly: Poly, multiples: Sequence[tuple[Poly, Factor]]) -> Step:
    """That `poly`, which is the sum of multiples of equations, is 0."""
    kept = [(weight, factor) for weight, factor in multiples if not _is_identity(factor)]
    lemma = Proof(ring, poly, tuple((weight, factor.poly) for weight, factor in kept))
    return follows(eq(poly), *[factor.step for _, factor in kept if factor.step], lemma=lemma)


def trichotomy(poly: Poly) -> Step:
    products = [(ONE, (Factor("ne", poly),)), (ONE, (Factor("ge", poly), Factor("ge", -poly)))]
    return contradiction(products, either(eq(poly), gt(-poly), gt(poly)))
