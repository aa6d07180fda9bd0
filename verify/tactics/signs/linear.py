"""The signs of atoms and monomials, and linear arithmetic with monomials as unknowns."""

from collections.abc import Sequence

from gmpy2 import mpq

from verify.algebra.terms import Atom, Monomial, as_poly
from verify.effort import Effort
from verify.tactics.signs.simplex import Column, weights
from verify.tactics.signs.steps import Factor, Product, Step, contradiction, denied, supposed

# For an atom x, a side s, and that s x is positive or not negative. The side is 0 if x is only known not to be 0.
Signs = dict[Atom, tuple[int, Factor]]


def signed(monomial: Monomial, signs: Signs) -> tuple[int, tuple[Factor, ...]] | None:
    """The side of 0 that a monomial lies on, and the factors that show it."""
    side, factors = 1, list[Factor]()
    for atom, n in monomial:
        own, factor = signs.get(atom, (0, None))
        if own and factor:
            side *= own**n
            factors += [factor] * n
        elif n % 2:
            return None
        else:
            factors += [factor or Factor("square", atom.poly)] * (n // 2)
    return side, tuple(factors)


def kind(factors: Sequence[Factor]) -> str:
    """How their product compares with 0."""
    ops = {factor.op for factor in factors}
    return "eq" if "eq" in ops else "gt" if ops <= {"gt", "ne"} else "ge"


def clash(step: Step, signs: Signs) -> Step | None:
    """A refutation of a comparison whose terms all have the wrong sign."""
    for side in {"eq": (1, -1), "ne": ()}.get(step.op, (1,)):
        products: list[Product] = []
        for monomial, c in step.poly.ordered:
            found = signed(monomial, signs)
            if not found or found[0] * side * c > 0:
                break
            products.append((as_poly(abs(c)), found[1]))
        else:
            if step.op == "gt" or any(kind(factors) == "gt" for _, factors in products):
                return contradiction([(as_poly(side), (step.factor,)), *products])
    return None


def atom_signs(steps: Sequence[Step], effort: Effort) -> Signs:
    """The signs that follow one at a time, each from one comparison and the signs before it."""
    signs: Signs = {}
    for step in steps:
        if step.op == "ne" and (atom := step.poly.atom):
            signs.setdefault(atom, (0, step.factor))
    steps = sorted([step for step in steps if step.op != "ne"], key=lambda step: len(step.poly.atoms))
    before = None
    while before != signs:
        before = dict(signs)
        for step in steps:
            effort.spend(2 + len(step.poly.terms), "the proof")
            unknown = [atom for atom in step.poly.atoms if not signs.get(atom, (0,))[0]]
            weak = [atom for atom in step.poly.atoms if atom in signs and signs[atom][1].op == "ge"]
            for atom in (unknown or weak) if len(unknown) <= 2 else ():
                effort.spend(10, "the proof")
                if found := _sign_of(atom, step, signs):
                    signs[atom] = found
    return signs


def _sign_of(atom: Atom, step: Step, signs: Signs) -> tuple[int, Factor] | None:
    side = signs[atom][0] if atom in signs else 0
    if step.op != "eq" and len(step.poly.terms) == 1 and step.poly.atoms == [atom]:
        ((monomial, c),) = step.poly.terms.items()
        if monomial == ((atom, 1),) and (not side or step.op == "gt"):
            return int(c), step.factor
    for op, opposite in (("gt", "ge"), ("ge", "gt"))[: 1 if side else 2]:
        for own in (side,) if side else (1, -1):
            # The denial is written out only if it fails, which is rare.
            trial = Factor(opposite, atom.poly)
            if clash(step, {**signs, atom: (-own, trial)}):
                denial = supposed(opposite, atom.poly * -own)
                absurdity = clash(step, {**signs, atom: (-own, denial)})
                assert absurdity and denial.step
                return own, Factor(op, atom.poly * own, denied(denial.step.condition, absurdity))
    return None


def linear(steps: Sequence[Step], signs: Signs, effort: Effort) -> Step | None:
    """A refutation by a linear combination of comparisons and of monomials whose signs are known."""
    steps = [step for step in steps if step.op != "ne"]
    columns, products = [], []
    for monomial in dict.fromkeys([(), *[m for step in steps for m, _ in step.poly.ordered]]):
        if found := signed(monomial, signs):
            columns.append(Column(kind(found[1]), {monomial: mpq(found[0])}))
            products.append(found[1])
    columns += [Column(step.op, dict(step.poly.ordered)) for step in steps]
    products += [(step.factor,) for step in steps]
    effort.spend(8 * len(columns), "the proof")
    solution = weights(columns, effort)
    return contradiction([(as_poly(c), products[j]) for j, c in solution.items()]) if solution else None
