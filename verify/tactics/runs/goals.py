"""From a claim about a run to its steps: quantifiers, cases, induction and sums over time."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from verify.algebra import build
from verify.algebra.build import ge, gt, implies, negation, substitute
from verify.algebra.terms import DIMENSION, ONE, ZERO, Atom, Condition, Poly, add, subatoms
from verify.kernel import rules, schemas
from verify.kernel.runs.calculation import OPENED, Steering, is_size
from verify.tactics.context import Context, each
from verify.tactics.facts import Fact, antisymmetry, assumed, cite, follows
from verify.tactics.logic import Proof
from verify.tactics.runs.cells import Split
from verify.tactics.runs.horizons import Horizon, reductions, spans
from verify.tactics.runs.lipschitz import descent_lemmas
from verify.tactics.runs.naming import with_names
from verify.tactics.runs.step import Step
from verify.tactics.runs.terms import by_moment, function_name, is_plain, occurrences
from verify.tactics.runs.theory import BEFORE, Theory
from verify.tactics.runs.uses import Use

_SPLITS = 6
# Showing that a point is in a set uses facts whose guards ask that of other points.
_NESTING = 3
_NO_LEMMA = "no proved claim says how one step changes a potential; add one, such as `V[t+1] <= V[t]`"
_UNSUMMED = "the lemmas about one step were summed up, but do not give this bound"
Method = Callable[[Context], Fact | None]


class Goals:
    """`curvatures` are pairs of constants of which the first may be at most the second, where there is a dimension."""

    def __init__(self, theory: Theory, curvatures: Sequence[tuple[Poly, Poly]] = ()) -> None:
        self.curvatures = curvatures
        self.theory, self.iterates = theory, theory.iterates
        (self.claim,) = theory.run.statement.claims.values()
        self._nesting = 0
        theory.by_squares = self._by_squares

    def _by_squares(self, context: Context, goal: Condition) -> Fact | None:
        if goal.op == "all":
            return context.generally(goal, self._by_squares)
        if opened := sorted(variable for variable in goal.free if variable.name.startswith(OPENED)):
            # The kernel keeps these names for itself.
            general = build.quantified("all", opened[0], goal)
            found = self._by_squares(context, general)
            return found and follows(goal, found, cite(schemas.instance, general, opened[0].poly))
        if goal.op != "ge" or any(atom.op == "root" for atom in goal.args[0].atoms):
            return None
        with suppress(Split):
            if not self.theory.is_membership(goal) and (
                found := self._step(context, goal.args[0], Steering(), tiers=0)
            ):
                return found
            if self.theory.has_sets and self._nesting < _NESTING:
                self._nesting += 1
                try:
                    step = Step(self.theory.at(context), goal.args[0], Steering(self.iterates))
                    return step.by_membership() or self._at_the_end(context, goal)
                finally:
                    self._nesting -= 1
        return None

    def _at_the_end(self, context: Context, goal: Condition) -> Fact | None:
        """That the last iterate is in a set. A lemma about each step stops just short of it."""
        ends = [n for atom in goal.inside for n in self.theory.steps(atom) if n.atom and is_size(n)]
        if not ends or not self.theory.is_membership(goal):
            return None
        return self._induction(context, partial(_with, goal, ends[0].atoms[0]), ZERO, ends[0])

    def prove(self, context: Context, goal: Condition) -> Fact | None:
        """Classes of functions bound their constants only where there is a dimension."""
        some = ge(DIMENSION.poly, 1)
        is_needed = self.curvatures or any(negation(some) in fact.condition.inside for fact in context.facts)

        def method(context: Context) -> Fact | None:
            facts = [self._ordered(context, *pair) for pair in self.curvatures if context.holds(some)]
            facts += descent_lemmas(self.theory.at(context), self._at_once)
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
            methods: list[Method] = [partial(Context.generally, goal=goal, prove=again)]
            if may_induct and (offsets := self._offsets(goal)):
                # A claim about one state of the innermost loop is an invariant, and one that takes a step is not.
                is_inner = not any(atom.op == "all" and self._offsets(atom) for atom in goal.inside)
                methods.insert(len(offsets) > 1 or not is_inner, partial(self._invariant, goal=goal))
                if len(offsets) == 1 and is_inner and (self.theory.lemmas or self._reads_functions(goal)):
                    # It may hold at any point, or follow from a lemma at the same step.
                    methods.insert(0, partial(Context.generally, goal=goal, prove=self._at_once))
            return _first(method(context) for method in methods)
        if goal.op == "or" and goal.args:
            return context.last_case(goal, again)
        if is_plain(goal) and (found := self.theory.at(context).proved(goal)):
            return found
        if goal.op == "eq":
            return self._equation(context, goal)
        if goal.op in ("gt", "ne"):
            return self._by_numbers(context, goal) or self._rising(context, goal)
        if goal.op != "ge":
            return None
        if (
            is_plain(goal)
            and any(map(self.theory.moves, goal.inside))
            and (found := self._rising(context, goal))
        ):
            return found
        return self._lengths(context, goal, again) or self._inequality(context, goal, may_induct)

    def _by_numbers(self, context: Context, goal: Condition) -> Fact | None:
        step = Step(self.theory.at(context), goal.args[0], Steering())
        return None if goal.args[0].is_vector else step.by_numbers(goal)

    def _rising(self, context: Context, goal: Condition) -> Fact | None:
        """From the step before, or from one positive term of the next state, if the rest is at least 0."""
        poly, known = goal.args[0], self.theory.at(context)
        if poly.is_vector:
            return None
        before = [
            f.condition.args[0] for f in context.facts if BEFORE in f.sources and f.condition.op == goal.op
        ]
        terms = by_moment(known.calculation(Steering(self._behind(poly))).normal(poly))
        for part in (*before, *[term * factor for term, factor in terms.items() if goal.op != "ge"]):
            sign = context.holds(ge(part) if goal.op == "ge" else gt(part))
            if sign and (rest := self._inequality(context, ge(poly - part), False)):
                return context.session.arithmetic(goal, sign, rest)
        return None

    def _at_once(self, context: Context, goal: Condition) -> Fact | None:
        return self._goal(context, goal, may_induct=False)

    def _reads_functions(self, goal: Condition) -> bool:
        return any(function_name(self.theory.run, atom) for atom in goal.inside)

    def _offsets(self, goal: Condition) -> set[Poly]:
        """Where the variable of an `all` is an index that some rule steps, what is added to it."""
        variable, indices = (
            goal.args[0],
            [n for atom in subatoms(goal.args[1]) for n in self.theory.steps(atom)],
        )
        return {index - variable.poly for index in indices if goal.args[2:] and variable in index.free}

    def _invariant(self, context: Context, goal: Condition) -> Fact | None:
        within = context.inside(*goal.args[2:], goal)
        body = self._induction(within.context, partial(build.at, goal), within.low, within.index.poly)
        return body and within.throughout(body)

    def _induction(
        self, context: Context, claim: Callable[[Poly], Condition], low: Poly, last: Poly
    ) -> Fact | None:
        steps = context.inside(low, last - 1, claim(last))
        before, reached = claim(steps.index.poly), context.holds(ge(last, low))
        if not (reached and (start := self._goal(context, claim(low), False))):
            return None
        known = Context(
            context.session, [*steps.context.facts, assumed(before, frozenset([BEFORE]))], steps.context
        )
        if not (onward := self._goal(known, claim(steps.index.poly + 1), False)):
            return None
        one = follows(implies(before, onward.condition), onward.under(before))
        lemma = cite(schemas.induction, steps.index, before, low, last)
        return context.session.by("induction", follows(claim(last), lemma, reached, start, steps.always(one)))

    def _lengths(
        self, context: Context, goal: Condition, prove: Callable[[Context, Condition], Fact | None]
    ) -> Fact | None:
        """A bound on a length, from the bound on its square."""
        poly = goal.args[0]
        lesser = add(part for part in poly.parts() if part.ordered[0][1] < 0 and not is_plain(part))
        if len(lesser.terms) != 1 or not any(
            a.op == "root" and n % 2 and not is_plain(a) for a, n in lesser.ordered[0][0]
        ):
            return None
        greater = poly - lesser
        sign = self.theory.at(context).proved(ge(greater))
        if not (sign and (squares := prove(context, ge(greater**2 - lesser**2)))):
            return None
        products = [(ONE, (("gt", -poly), ("gt", -poly))), (ONE * 2, (("ge", greater), ("gt", -poly)))]
        return follows(
            goal, Proof(rules.sign, (*products, (ONE, (("ge", greater**2 - lesser**2),)))), sign, squares
        )

    def _equation(self, context: Context, goal: Condition) -> Fact | None:
        poly = goal.args[0]

        def identity(context: Context) -> Fact | None:
            return Step(self.theory.at(context), poly, Steering(self.iterates)).identity()

        if found := self.by_cases(context, goal, identity):
            return found
        sides = []
        for side in (-poly, poly):
            if not (fact := self._inequality(context, ge(side), False)):
                return None
            sides.append(fact)
        return follows(goal, antisymmetry(poly), *sides)

    def _inequality(self, context: Context, goal: Condition, may_induct: bool) -> Fact | None:
        poly = goal.args[0]
        steps: list[Method] = [
            *self._telescoping(context, poly, sizes=True),
            partial(self._step, poly=poly, steering=Steering(self._behind(poly))),
        ]
        if self.theory.lemmas and any(
            index.offset > 0 for atom in subatoms(poly) for index in self.theory.steps(atom)
        ):
            steps.insert(0, partial(self._step, poly=poly, steering=Steering(), tiers=1))
        ends = (
            [high + 1 for _, high in spans(self.theory.at(context), poly) if is_size(high)]
            if may_induct
            else []
        )
        sums: list[Method] = [partial(self._over_time, poly=poly)] * may_induct
        for end in [end for end in dict.fromkeys(ends) if end.atom and self._is_state(poly, end)][:1]:
            claim = partial(_with, goal, end.atoms[0])
            sums += [partial(self._induction, claim=claim, low=low, last=end) for low in (ZERO, ONE)]
        # A goal about the end of a run is seldom one step.
        methods = [*sums, *steps] if ends else [*steps, *sums]
        if ends:
            methods.insert(0, lambda own: Step(self.theory.at(own), poly, Steering()).by_jensen())
        if ends and self._is_summed(context, poly):
            methods.insert(0, partial(self._step, poly=poly, steering=Steering(self.iterates), tiers=1))
        methods += self._telescoping(context, poly, sizes=False) if may_induct else []
        found = _first(self.by_cases(context, goal, method) for method in methods)
        if not found and not ends and any(_is_curved(term) for term in by_moment(poly)):
            found = self._by_numbers(context, goal)
        return found or (None if ends else with_names(self.theory.at(context), poly, self._unfolding))

    def _behind(self, poly: Poly) -> frozenset[str]:
        """The iterates to unfold. A goal about sums such as AdaGrad's needs none of the points that they read."""
        moving = [atom for atom in poly.atoms if not is_plain(atom) or self.theory.moves(atom)]
        return frozenset(a.name for a in moving) if moving and all(map(is_plain, moving)) else self.iterates

    def _is_summed(self, context: Context, poly: Poly) -> bool:
        """Whether a lemma about the end of the run has all of the goal's terms that move."""
        known = self.theory.at(context)
        moving = {atom for atom in poly.atoms if any(map(self.theory.steps, (atom, *atom.inside)))}
        closed = (
            p for p in known.patterns if not p.variables and not p.fact.sources.isdisjoint(self.theory.lemmas)
        )
        return any(moving <= {*pattern.relation.args[0].atoms} for pattern in closed)

    def _unfolding(self, context: Context, poly: Poly) -> Fact | None:
        return self.by_cases(
            context, ge(poly), partial(self._step, poly=poly, steering=Steering(self.iterates))
        )

    def _is_state(self, poly: Poly, end: Poly) -> bool:
        return any(end in self.theory.steps(atom) for atom in subatoms(poly))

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
        return Use("ge", poly, fact) if fact else None

    def _a_round(self, context: Context, poly: Poly) -> Use | None:
        """One step of an outer loop, by summing over the inner one."""
        fact = self._over_time(context, poly)
        return Use("ge", poly, fact) if fact else None

    def _over_time(self, context: Context, poly: Poly) -> Fact | None:
        known = self.theory.at(context)
        # A sum over the states after each step is matched with the lemmas as it is written.
        is_ahead = any(
            index.offset > 0 and not index.free <= poly.free
            for atom in subatoms(poly)
            for index in self.theory.steps(atom)
        )
        normal = known.calculation(Steering(frozenset() if is_ahead else self.iterates)).normal(poly)
        for rest, bridges in reductions(known, normal, self.claim.tree) or [(normal, [])]:
            for low, high in spans(known, rest)[:2]:
                horizon = Horizon(known, rest, low, high, self.claim.tree)
                guesses = horizon.guesses()
                if is_size(high):
                    self.theory.obstacle = _UNSUMMED if guesses else _NO_LEMMA
                for guess in guesses:
                    if (
                        use := horizon.unrolled(guess, self._a_round if guess.is_nested else self._briefly)
                    ) and (found := self._briefly(context, rest, [use], unfolds=True)):
                        last = self._briefly(context, poly, [found, *bridges], unfolds=True)
                        return (
                            context.session.by("summing over the steps", follows(ge(poly), last.proof))
                            if last
                            else None
                        )
        return None

    def _telescoping(self, context: Context, poly: Poly, sizes: bool) -> list[Method]:
        """With iterates written as the sums of their steps: at the ends of inner loops, or else at any step."""
        calculation = self.theory.at(context).calculation(Steering(self.iterates))
        ends = frozenset(
            (atom.name, n, index)
            for atom in occurrences(calculation, [calculation.normal(poly)])
            for index in self.theory.steps(atom)
            if index.value is None and is_size(index) == sizes and not calculation.opened_in(index)
            for n, own in enumerate(self.theory.run.parts(atom)[1])
            if n and own == index
        )
        return [partial(self._step, poly=poly, steering=Steering(self.iterates, ends))] if ends else []


def _is_curved(term: Poly) -> bool:
    """Whether a product of atoms is more than one value or inner product."""
    powers = term.ordered[0][0]
    return sum(n for _, n in powers) > 1 or any(
        atom.op in ("inverse", "root", "exp", "log") for atom, _ in powers
    )


def _first(found: Iterable[Fact | None]) -> Fact | None:
    return next(filter(None, found), None)


def _with(goal: Condition, end: Atom, value: Poly) -> Condition:
    return substitute(goal, {end: value})
