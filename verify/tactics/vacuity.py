"""Looking hard for a contradiction among the hypotheses, where no instance meets them."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from verify.algebra import build
from verify.algebra.build import FALSE, eq, ge, gt, implies, substitute
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly, comparisons, subatoms
from verify.tactics import Finding
from verify.tactics.context import Context
from verify.tactics.inquiry import Inquiry, contradictory
from verify.tactics.instances import within
from verify.tactics.problem import Fact, Problem, split

_FAR = Atom("vector", name="!far")
_POINTS = 3
_INSTANCES = 80


class Vacuity(Inquiry):
    """The statement's claim is one that is plainly false."""

    def decide(self) -> Finding:
        self.problem = Problem(self.statement, self.allowance(), pointwise=True)
        found = self.vacuity(0) or self.out_of_reach() or self.hunt(rounds=3, cases=8) or self.vacuity(3)
        return found or Finding("open", "no instance and no contradiction was found")

    def conflict(self, facts: list[Fact], depth: int) -> bool:
        """In dimension 0 every vector is 0, and in any other there are vectors of every length."""
        if not depth:
            return super().conflict(facts, depth)
        conditions = [fact.condition for fact in facts]
        vectors = [atom for atom in subatoms(*conditions, bound=False) if atom.is_vector]
        if not any(atom.is_vector for atom in subatoms(*conditions)) or self.problem.lowering.has_units:
            return self._conflict(facts, [], depth)
        dimension = self.problem.lowering.dimension()
        zeros = dict.fromkeys(vectors, ZERO)
        flat = [*(Fact(substitute(c, zeros), sources) for c, sources in facts), Fact(ge(-dimension))]
        solid = [*facts, Fact(ge(dimension, 1))]
        named = [atom.poly for atom in vectors if atom.is_variable][:_POINTS] or [ZERO]
        return self._conflict(flat, [ZERO], depth) and (
            self._conflict(solid, named, depth)
            or self._conflict(
                [*solid, *map(Fact, _far_from(named[0], conditions))], [named[0], _FAR.poly], depth
            )
        )

    def _conflict(self, facts: list[Fact], points: Sequence[Poly], depth: int) -> bool:
        """Facts about all values are first used as they stand, and then at a few values."""
        samples = [
            Fact(part, fact.sources) for fact in split(facts) for part in _samples(fact.condition, points)
        ]
        return any(fact.condition == FALSE for fact in facts) or any(
            self.stage(partial(contradictory, Context(self.session, known), deep), 0.05)
            for known, deep in (
                ([*facts, *samples[:_INSTANCES]], 0),
                (facts, depth),
                ([*facts, *samples[:_INSTANCES]], 1),
            )
        )


def _samples(condition: Condition, points: Sequence[Poly]) -> Iterator[Condition]:
    """What a fact says at the ends of its ranges and at these points."""
    if condition.op == "and":
        yield from (sample for part in condition.args for sample in _samples(part, points))
    elif condition.op == "or" and condition.args:
        *guards, last = sorted(condition.args, key=lambda part: part.height)
        yield from (build.either(*guards, sample) for sample in _samples(last, points))
    elif condition.op == "all":
        for value in points if condition.args[0].is_vector else condition.args[2:] or (ZERO, ONE, -ONE):
            instance = implies(within(condition, value), build.at(condition, value))
            yield from _samples(instance, points) if instance.height else [instance]
    else:
        yield condition


def _far_from(point: Poly, conditions: Sequence[Condition]) -> Iterator[Condition]:
    """That a new vector lies further off than any ratio of the constants, as some vector does if d ≥ 1."""
    distance = build.dot(_FAR.poly - point, _FAR.poly - point)
    numbers = [
        c for condition in conditions for part in comparisons(condition) for c in part.args[0].terms.values()
    ]
    scale = 100 * max([1, *(max(abs(c.numerator), c.denominator) for c in numbers)]) ** 4
    reals = [a.poly for a in subatoms(*conditions, bound=False) if a.is_variable and a.op == "real"]
    for small, large in product([ONE, *reals], repeat=2):
        yield build.either(eq(small), gt(distance * small**2, scale * large**2))
