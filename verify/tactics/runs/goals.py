"""From a claim about a run to its steps: quantifiers, cases, induction and sums over time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from verify.algebra import build
from verify.algebra.build import between, ge, gt, implies, negation, substitute
from verify.algebra.terms import DIMENSION, ONE, ZERO, Condition, Poly, subatoms
from verify.kernel import rules, schemas
from verify.kernel.runs.calculation import Steering
from verify.tactics.context import Context, Range, each
from verify.tactics.facts import Fact, antisymmetry, assumed, cite, follows
from verify.tactics.logic import Proof
from verify.tactics.runs.cells import Split
from verify.tactics.runs.endings import about_constants
from verify.tactics.runs.horizons import Horizon, reductions, spans
from verify.tactics.runs.step import Step
from verify.tactics.runs.terms import is_plain, occurrences
from verify.tactics.runs.theory import Theory
from verify.tactics.runs.uses import Use

_SPLITS = 6
_NO_LEMMA = "no proved claim says how one step changes a potential; add one, such as `V[t+1] <= V[t]`"
_UNSUMMED = "the lemmas about one step were summed up, but do not give this bound"
Method = Callable[[Context], Fact | None]


class Goals:
    """`curvatures` are pairs of constants of which the first may be at most the second, where there is a dimension."""

    def __init__(self, theory: Theory, curvatures: Sequence[tuple[Poly, Poly]] = ()) -> None:
        self.curvatures = curvatures
        self.theory, self.iterates = theory, theory.iterates
        (self.claim,) = theory.run.statement.claims.values()

        theory.by_squares = self._by_squares

    def _by_squares(self, context: Context, goal: Condition) -> Fact | None:
        if goal.op == "all":
            return context.generally(goal, self._by_squares)
        if goal.op != "ge" or any(atom.op == "root" for atom in goal.args[0].atoms):
            return None
        with suppress(Split):
            return self._step(context, goal.args[0], Steering(), tiers=0)
        return None

    def prove(self, context: Context, goal: Condition) -> Fact | None:
        """Classes of functions bound their constants only where there is a dimension."""
        some = ge(DIMENSION.poly, 1)
        is_needed = self.curvatures or any(negation(some) in fact.condition.inside for fact in context.facts)

        def method(context: Context) -> Fact | None:
            facts = [self._ordered(context, *pair) for pair in self.curvatures if context.holds(some)]
            wider = Context(context.session, [*context.facts, *filter(None, facts)], context)
            return self._goal(wider if any(facts) else context, goal, True)

        return self._either(context, goal, some, method) if is_needed else method(context)

    def _ordered(self, context: Context, lower: Poly, upper: Poly) -> Fact | None:
        """As μ ≤ L for a μ-convex mean of L-smooth functions. It shows between 0 and any other point."""
        if context.holds(ge(upper, lower)):
            return None
        point = context.fresh("vector")
        size = build.dot(point.poly, point.poly)
        step = Step(self.theory.at(context.given(gt(lower, upper))), (upper - lower) * size, Steering())
        step.offers.points = [ZERO, point.poly]
        try:
            gap = step.prove(2)
        except Split:
            return None
        if gap is None:
            return None
        products = [(ONE, (("ge", step.poly),)), (ONE, (("gt", lower - upper), ("gt", size)))]
        near = follows(
            gt(ONE, size),
            Proof(rules.sign, tuple(products)),
            gap,
            assumed(gt(lower, upper)),
            context.session.arithmetic(build.either(gt(ONE, size), gt(size))),
        )
        far = cite(schemas.far_away, point, ONE)
        always = Proof(rules.generalise, point, (), near).under(gt(lower, upper))
        return follows(ge(upper, lower), far, always, context.holds(ge(DIMENSION.poly, 1)))  # type: ignore[arg-type]

    def defined(self, context: Context, condition: Condition) -> Fact | None:
        known = self.theory.at(context)
        return known.proved(condition) or self._goal(context, condition, may_induct=True)

    def _either(self, context: Context, goal: Condition, test: Condition, method: Method) -> Fact | None:
        facts = []
        for case in (test, negation(test)):
            if never := context.holds(negation(case)):
                facts.append(never)
            elif found := method(context.given(case)):
                facts.append(found.under(case))  # type: ignore[arg-type]
            else:
                return None
        return follows(goal, *facts)

    def by_cases(
        self, context: Context, goal: Condition, method: Method, depth: int = _SPLITS
    ) -> Fact | None:
        try:
            return method(context)
        except Split as split:
            is_settled = context.holds(split.condition) or context.holds(negation(split.condition))
            if not depth or is_settled:
                return None
            return self._either(
                context,
                goal,
                split.condition,
                partial(self.by_cases, goal=goal, method=method, depth=depth - 1),
            )

    def _goal(self, context: Context, goal: Condition, may_induct: bool) -> Fact | None:
        again = partial(self._goal, may_induct=may_induct)
        if goal.op == "and":
            return each(goal, (again(context, part) for part in goal.args))
        if goal.op == "all":
            offsets = self._offsets(goal)
            methods: list[Method] = [
                partial(
                    Context.generally,
                    goal=goal,
                    prove=partial(self._goal, may_induct=may_induct and not offsets),
                )
            ]
            if may_induct and offsets:
                # A claim about one state is an invariant, and one that takes a step is not.
                methods.insert(len(offsets) > 1, partial(self._induction, goal=goal))
            return next(filter(None, (method(context) for method in methods)), None)
        if goal.op == "or" and goal.args:
            return context.last_case(goal, again)
        if is_plain(goal) and (found := self.theory.at(context).proved(goal)):
            return found
        if goal.op == "eq":
            return self._equation(context, goal)
        return self._inequality(context, goal) if goal.op == "ge" else None

    def _offsets(self, goal: Condition) -> set[Poly]:
        """Where the variable of an `all` is an index that some rule steps, what is added to it."""
        variable, indices = (
            goal.args[0],
            [n for atom in subatoms(goal.args[1]) for n in self.theory.steps(atom)],
        )
        return {index - variable.poly for index in indices if goal.args[2:] and variable in index.free}

    def _induction(self, context: Context, goal: Condition) -> Fact | None:
        low, high = goal.args[2:]
        last = context.fresh("integer", goal)
        outer = context.given(between(low, last.poly, high))
        step = outer.fresh("integer", goal)
        claim = build.at(goal, step.poly)
        inner = Range(step, low, last.poly - 1, outer.given(between(low, step.poly, last.poly - 1)))
        start = self._goal(context.given(ge(high, low)), build.at(goal, low), False)
        known = Context(
            context.session,
            [*inner.context.facts, assumed(claim, frozenset(["the step before"]))],
            inner.context,
        )
        onward = start and self._goal(known, substitute(claim, {step: step.poly + 1}), False)
        if not (start and onward):
            return None
        one = follows(implies(claim, onward.condition), onward.under(claim))
        reached = outer.holds(build.both(ge(last.poly, low), ge(high, low)))
        assert reached
        lemma = cite(schemas.induction, step, claim, low, last.poly)
        body = follows(
            build.at(goal, last.poly), lemma, reached, start.under(ge(high, low)), inner.always(one)
        )
        return context.session.by("induction", Range(last, low, high, outer).throughout(body))

    def _equation(self, context: Context, goal: Condition) -> Fact | None:
        poly = goal.args[0]

        def identity(context: Context) -> Fact | None:
            return Step(self.theory.at(context), poly, Steering(self.iterates)).identity()

        if found := self.by_cases(context, goal, identity):
            return found
        sides = []
        for side in (-poly, poly):
            if not (fact := self._inequality(context, ge(side))):
                return None
            sides.append(fact)
        return follows(goal, antisymmetry(poly), *sides)

    def _inequality(self, context: Context, goal: Condition) -> Fact | None:
        poly = goal.args[0]
        methods: list[Method] = [
            partial(self._step, poly=poly, steering=own) for own in self._steerings(context, poly)
        ]
        is_final = any(_is_end(high) for _, high in spans(self.theory.at(context), poly))
        # A goal about the end of a run is seldom one step.
        methods.insert(0 if is_final else len(methods), partial(self._over_time, poly=poly))
        return next(filter(None, (self.by_cases(context, goal, method) for method in methods)), None)

    def _step(
        self, context: Context, poly: Poly, steering: Steering, given: Sequence[Use] = (), tiers: int = 3
    ) -> Fact | None:
        return Step(self.theory.at(context), poly, steering, given).prove(tiers)

    def _briefly(
        self, context: Context, poly: Poly, given: Sequence[Use] = (), unfolds: bool = False
    ) -> Use | None:
        """For the steps of a guess, which should need little but the lemmas."""
        steering = Steering(self.iterates if unfolds else frozenset())
        fact = self.by_cases(
            context, ge(poly), partial(self._step, poly=poly, steering=steering, given=given, tiers=2)
        )
        return fact and Use("ge", poly, fact)

    def _over_time(self, context: Context, poly: Poly) -> Fact | None:
        known = self.theory.at(context)
        unfolded = known.calculation(Steering(self.iterates)).normal(poly)
        for rest, bridges in [*reductions(known, poly)][:3] or [(unfolded, [])]:
            for low, high in spans(known, rest)[:2]:
                horizon = Horizon(known, rest, low, high, self.claim.tree)
                guesses = list(horizon.guesses())
                if _is_end(high):
                    self.theory.obstacle = _UNSUMMED if guesses else _NO_LEMMA
                for guess in guesses:
                    if (use := horizon.unrolled(guess, self._briefly)) and (
                        found := self._ended(context, rest, use)
                    ):
                        last = self._briefly(context, poly, [found, *bridges], unfolds=True)
                        return last and context.session.by(
                            "summing over the steps", follows(ge(poly), last.proof)
                        )
        return None

    def _ended(self, context: Context, poly: Poly, use: Use) -> Use | None:
        """The goal from what the run's steps add up to. What is left about constants alone goes to their own prover."""
        if found := self._briefly(context, poly, [use], unfolds=True):
            return found
        known = self.theory.at(context)
        for facts in about_constants(known, poly, use, partial(self._briefly, unfolds=True)):
            if found := self._briefly(context, poly, [use, *facts], unfolds=True):
                return found
        return None

    def _steerings(self, context: Context, poly: Poly) -> Iterator[Steering]:
        """First with the ends of inner loops written as sums of their steps, if there are any."""
        run, plain = self.theory.run, Steering(self.iterates)
        calculation = self.theory.at(context).calculation(plain)
        ends = {
            (atom.name, n)
            for atom in occurrences(calculation, [calculation.normal(poly)])
            for index in self.theory.steps(atom)
            if index.value is None and not any(variable.name.startswith("%") for variable in index.free)
            for n, own in enumerate(run.parts(atom)[1])
            if n and own == index
        }
        if ends:
            yield Steering(self.iterates, frozenset(ends))
        yield plain


def _is_end(index: Poly) -> bool:
    return not any(variable.name.startswith("%") for variable in index.free)
