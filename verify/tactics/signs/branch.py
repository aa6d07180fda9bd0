"""What has been shown on one branch of the search, and the signs that can be read off from it."""

from collections.abc import Sequence

from gmpy2 import mpq

from verify.algebra.build import TRUE, compare, negation
from verify.algebra.terms import Atom, Condition, Monomial, Poly, as_poly
from verify.effort import Effort
from verify.tactics.signs.polynomials import factored
from verify.tactics.signs.steps import Factor, Product, Step, contradiction, follows, kind, total, trichotomy

# For an atom x, a side s, and that s x is positive or not negative. The side is 0 if x is only known not to be 0.
Signs = dict[Atom, tuple[int, Factor]]


class Branch:
    def __init__(self, effort: Effort, parent: Branch | None = None) -> None:
        self.effort = effort
        # These stay true after the search has stopped working on them.
        self.known: dict[Condition, Step] = dict(parent.known) if parent else {TRUE: follows(TRUE)}
        self.signs: Signs = dict(parent.signs) if parent else {}
        self._factors: dict[Poly, tuple[mpq, list[tuple[Poly, int]]]] = parent._factors if parent else {}

    def factored(self, poly: Poly) -> tuple[mpq, list[tuple[Poly, int]]]:
        if poly not in self._factors:
            self._factors[poly] = factored(poly, self.effort)
        return self._factors[poly]

    def spend(self, units: int) -> None:
        self.effort.spend(units, "the proof")

    def shown(self, op: str, poly: Poly) -> Factor | None:
        """The comparison, if it is known as it stands or from the signs of its terms."""
        self.spend(20 + 5 * len(poly.terms))
        products = terms(poly, 1, self.signs) if op in ("ge", "gt") else None
        if products is not None and op in ("ge", own := strength(products)):
            return Factor(own, poly, total(poly, products))
        step = self.known.get(compare(op, poly))
        return Factor(op, poly, step) if step else None

    def side(self, poly: Poly) -> tuple[int, Factor] | None:
        """1 or -1 and that it is strictly on that side, or 0 and that it is 0."""
        for side, op in ((1, "gt"), (-1, "gt"), (0, "eq")):
            if factor := self.shown(op, poly * (side or 1)):
                return side, factor
        return None

    def clash(self, factor: Factor) -> list[Product] | None:
        """Products that refute a comparison whose terms all have the wrong sign."""
        return _clash(factor, self.signs)

    def learn_signs(self, steps: Sequence[Step]) -> None:
        """The signs of atoms that follow one at a time, each from one comparison and the signs before it."""
        signs, before = self.signs, None
        steps = sorted(steps, key=lambda step: len(step.poly.atoms))
        while before != signs:
            before = dict(signs)
            for step in steps:
                self.spend(3 + len(step.poly.terms))
                unknown = [atom for atom in step.poly.atoms if atom not in signs or not signs[atom][0]]
                weak = [atom for atom in step.poly.atoms if atom in signs and signs[atom][1].op == "ge"]
                for atom in (unknown or weak) if len(unknown) <= 2 else ():
                    self.spend(15)
                    if found := self._sign_from(atom, step):
                        signs[atom] = found

    def _sign_from(self, atom: Atom, step: Step) -> tuple[int, Factor] | None:
        side, old = self.signs.get(atom, (0, None))
        if step.op == "ne":
            if step.poly.atom != atom or (old and not side):
                return None
            if not old or not old.step:
                return 0, step.factor
            strict = follows(compare("gt", old.poly), trichotomy(atom.poly), old.step, step)
            return side, Factor("gt", old.poly, strict)
        for op, opposite in (("gt", "ge"), ("ge", "gt"))[: 1 if side else 2]:
            for own in (side,) if side else (1, -1):
                denial = Factor(opposite, atom.poly * -own)
                if products := _clash(step.factor, {**self.signs, atom: (-own, denial)}):
                    goal = negation(compare(opposite, denial.poly))
                    shown = step if goal == step.condition else contradiction(products, goal)
                    return own, Factor(op, atom.poly * own, shown)
        return None


def signed(monomial: Monomial, signs: Signs) -> tuple[int, tuple[Factor, ...]] | None:
    """The side of 0 that a monomial lies on, and the factors that show it."""
    side, factors = 1, list[Factor]()
    for atom, n in monomial:
        own, factor = signs.get(atom, (0, None))
        if own and factor and (n % 2 or factor.op == "gt"):
            side *= own**n
            factors += [factor] * n
        elif n % 2:
            return None
        else:
            factors += [factor if factor and not own else Factor("square", atom.poly)] * (n // 2)
    return side, tuple(factors)


def terms(poly: Poly, side: int, signs: Signs) -> list[Product] | None:
    """The terms of `side * poly` as products, if none can be negative."""
    found: list[tuple[mpq, tuple[Factor, ...]]] = []
    for monomial, c in poly.ordered:
        own = signed(monomial, signs)
        if not own or (own[0] == side) != (c > 0):
            return None
        found.append((c, own[1]))
    return [(as_poly(abs(c)), factors) for c, factors in found]


def strength(products: Sequence[Product]) -> str:
    return "gt" if any(kind(factors) == "gt" for _, factors in products) else "ge"


def _clash(factor: Factor, signs: Signs) -> list[Product] | None:
    for side in {"eq": (1, -1), "ne": ()}.get(factor.op, (1,)):
        products = terms(factor.poly, -side, signs)
        if products is not None and "gt" in (factor.op, strength(products)):
            return [(as_poly(side), (factor,)), *products]
    return None
