"""Linear arithmetic with monomials as unknowns."""

from collections.abc import Sequence

from gmpy2 import mpq

from verify.algebra.terms import as_poly
from verify.tactics.signs.branch import Branch, signed
from verify.tactics.signs.simplex import Column, weights
from verify.tactics.signs.steps import Step, contradiction, kind


def linear(steps: Sequence[Step], branch: Branch) -> Step | None:
    """A refutation by a linear combination of comparisons and of monomials whose signs are known."""
    steps = [step for step in steps if step.op != "ne"]
    columns, products = [], []
    for monomial in dict.fromkeys([(), *[m for step in steps for m, _ in step.poly.ordered]]):
        if found := signed(monomial, branch.signs):
            columns.append(Column(kind(found[1]), {monomial: mpq(found[0])}))
            products.append(found[1])
    columns += [Column(step.op, dict(step.poly.ordered)) for step in steps]
    products += [(step.factor,) for step in steps]
    branch.spend(8 * len(columns))
    solution = weights(columns, branch.effort)
    return contradiction([(as_poly(c), products[j]) for j, c in solution.items()]) if solution else None
