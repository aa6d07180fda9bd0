"""Looking hard for a contradiction among the hypotheses, where no instance meets them."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

from verify.algebra import build
from verify.algebra.build import FALSE, negation
from verify.algebra.terms import DIMENSION, ONE, ZERO, Condition, Poly, add, comparisons, fresh, subatoms
from verify.kernel import schemas
from verify.tactics.attempt import Attempt, Finding, contradiction
from verify.tactics.cases import NO_DIMENSION, collapsed
from verify.tactics.context import Context
from verify.tactics.facts import Fact, assumed, follows, instances_of, split
from verify.tactics.ground import Ground
from verify.tactics.instances import instances

_POINTS = 3
_INSTANCES = 200
_VECTORS = 8


class Vacuity(Attempt):
    """The statement's claim is one that is plainly false."""

    def reads_functions(self) -> bool:
        return True

    def decide(self) -> Finding:
        found = self.vacuity(0) or self.out_of_reach() or self.search(rounds=3, cases=8) or self.vacuity(3)
        return found or Finding("open", "no instance and no contradiction was found")

    def conflict(self, facts: list[Fact], depth: int) -> Fact | None:
        """In dimension 0 every vector is 0, and in any other there are vectors of every length."""
        if not depth:
            return super().conflict(facts, depth)
        conditions = [fact.condition for fact in facts]
        if not any(atom.is_vector for atom in subatoms(*conditions)):
            return self._conflict(facts, [], depth)
        some = assumed(negation(NO_DIMENSION))
        flat = [*(collapsed(fact.condition).forward(fact) for fact in facts), assumed(NO_DIMENSION)]
        if not (without := self._conflict(flat, [ZERO], depth)):
            return None
        named = [x.poly for x in subatoms(*conditions, bound=False) if x.is_vector and x.is_variable]
        found = self._conflict([*facts, some], named[:_POINTS] or [ZERO], depth) or self._far([*facts, some])
        return found and follows(FALSE, without.under(NO_DIMENSION), found.under(some.condition))

    def _far(self, facts: list[Fact]) -> Fact | None:
        """With a point that lies further off than any ratio of the constants."""
        conditions = [fact.condition for fact in facts]
        numbers = [c for own in conditions for part in comparisons(own) for c in part.args[0].terms.values()]
        scale = 100 * max([1, *(max(abs(c.numerator), c.denominator) for c in numbers)]) ** 4
        reals = [a.poly for a in subatoms(*conditions, bound=False) if a.is_variable and a.op == "real"]
        context = Context(self.session, facts)
        small = [ONE, *(build.inverse(x) for x in reals if context.holds(build.gt(x)))]
        distance = add(x**2 for x in small) * add(x**2 for x in [ONE, *reals]) * scale
        (lemma,) = instances_of(schemas.far_away, fresh("vector", distance), distance)
        exists = lemma.using(assumed(build.ge(DIMENSION.poly, 1)))
        (far,) = instances(exists, lambda _: (), self.session)
        (point,) = {atom.poly for atom in far.condition.free - exists.condition.free}
        sampled = self._sampled(facts, [ZERO, point])
        vectors = [atom.poly for atom in subatoms(*[fact.condition for fact in sampled]) if atom.is_vector]
        squares = [instances_of(schemas.square, u + v)[0] for u, v in combinations(vectors[:_VECTORS], 2)]
        context = Context(self.session, [far, *sampled, *squares])
        return self.stage(lambda: self.session.check_gradually(Ground(context, FALSE).query()), 0.3)

    def _sampled(self, facts: list[Fact], points: Sequence[Poly]) -> list[Fact]:
        """Without quantifiers: at the ends of each range, at these points, and at a few numbers."""
        reals = [x for fact in facts for x in sorted(fact.condition.free) if x.op == "real"]
        numbers = [ZERO, ONE, -ONE, *dict.fromkeys(x.poly / 2 for x in reals)]

        def values(binder: Condition) -> Sequence[Poly]:
            return (
                points
                if binder.args[0].is_vector
                else binder.args[2:] or numbers[: 3 if binder.args[0].is_whole else None]
            )

        return split(own for fact in split(facts) for own in instances(fact, values, self.session))[
            :_INSTANCES
        ]

    def _conflict(self, facts: list[Fact], points: Sequence[Poly], depth: int) -> Fact | None:
        sampled = self._sampled(facts, points)
        for given, deep in ((sampled, 0), (facts, depth), (sampled, 1)):
            if found := self.stage(partial(contradiction, Context(self.session, given), deep), 0.05):
                return found
        return None
