"""From a claim about a run to its steps: quantifiers, cases, induction and sums over time."""

from collections.abc import Callable, Iterator
from functools import partial

from verify.algebra import build
from verify.algebra.build import between, ge, implies, negation, substitute
from verify.algebra.terms import DIMENSION, ONE, Atom, Condition, Poly, subatoms
from verify.kernel import schemas
from verify.kernel.runs.calculation import Steering
from verify.tactics.context import Context, Range, each
from verify.tactics.facts import Fact, antisymmetry, assumed, cite, follows
from verify.tactics.runs.cells import Split
from verify.tactics.runs.step import Step
from verify.tactics.runs.terms import is_plain, occurrences
from verify.tactics.runs.theory import Theory

_SPLITS = 6
Method = Callable[[Context], Fact | None]


class Goals:
    def __init__(self, theory: Theory) -> None:
        self.theory = theory
        statement = theory.run.statement
        self.iterates = frozenset(name for name in statement.rules if theory.run.lowering.is_iterate(name))

    def prove(self, context: Context, goal: Condition) -> Fact | None:
        """Classes of functions bound their constants only where there is a dimension."""
        some = ge(DIMENSION.poly, 1)
        if context.holds(some) or not any(negation(some) in fact.condition.inside for fact in context.facts):
            return self._goal(context, goal, True)
        return self._either(context, goal, some, partial(self._goal, goal=goal, may_induct=True))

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

    def by_cases(self, context: Context, goal: Condition, method: Method, depth: int = _SPLITS) -> Fact | None:
        try:
            return method(context)
        except Split as split:
            is_settled = context.holds(split.condition) or context.holds(negation(split.condition))
            if not depth or is_settled:
                return None
            return self._either(context, goal, split.condition, partial(self.by_cases, goal=goal, method=method, depth=depth - 1))

    def _goal(self, context: Context, goal: Condition, may_induct: bool) -> Fact | None:
        again = partial(self._goal, may_induct=may_induct)
        if goal.op == "and":
            return each(goal, (again(context, part) for part in goal.args))
        if goal.op == "all":
            found = context.generally(goal, partial(self._goal, may_induct=may_induct and not self._is_time(goal)))
            return found or (self._induction(context, goal) if may_induct and self._is_time(goal) else None)
        if goal.op == "or" and goal.args:
            return context.last_case(goal, again)
        if goal.op == "eq":
            return self._equation(context, goal)
        return self._inequality(context, goal) if goal.op == "ge" else None

    def _is_time(self, goal: Condition) -> bool:
        """Whether the variable of an `all` is an index that some rule steps."""
        run, variable = self.theory.run, goal.args[0]
        return bool(goal.args[2:]) and any(
            variable in index.free and any(rule.pattern[n].offset or len(rule.pattern) == 1 for rule in run.statement.rules[atom.name])
            for atom in subatoms(goal.args[1])
            if run.is_iterate(atom)
            for n, index in enumerate(run.parts(atom)[1])
        )

    def _induction(self, context: Context, goal: Condition) -> Fact | None:
        low, high = goal.args[2:]
        last = context.fresh("integer", goal)
        outer = context.given(between(low, last.poly, high))
        step = outer.fresh("integer", goal)
        claim = build.at(goal, step.poly)
        inner = Range(step, low, last.poly - 1, outer.given(between(low, step.poly, last.poly - 1)))
        start = self._goal(context.given(ge(high, low)), build.at(goal, low), False)
        known = Context(context.session, [*inner.context.facts, assumed(claim, frozenset(["the step before"]))], inner.context)
        onward = start and self._goal(known, substitute(claim, {step: step.poly + 1}), False)
        if not (start and onward):
            return None
        one = follows(implies(claim, onward.condition), onward.under(claim))
        reached = outer.holds(build.both(ge(last.poly, low), ge(high, low)))
        assert reached
        lemma = cite(schemas.induction, step, claim, low, last.poly)
        body = follows(build.at(goal, last.poly), lemma, reached, start.under(ge(high, low)), inner.always(one))
        return Range(last, low, high, outer).throughout(body)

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
        for steering in self._steerings(context, poly):
            method = lambda context, steering=steering: Step(self.theory.at(context), poly, steering).prove()
            if found := self.by_cases(context, goal, method):
                return found
        return None

    def _steerings(self, context: Context, poly: Poly) -> Iterator[Steering]:
        """First with the ends of inner loops written as sums of their steps, if there are any."""
        run, plain = self.theory.run, Steering(self.iterates)
        calculation = self.theory.at(context).calculation(plain)
        written = set(occurrences(calculation, [poly]))
        ends = {
            (atom.name, n)
            for atom in occurrences(calculation, [calculation.normal(poly)])
            if run.is_iterate(atom) and not is_plain(atom)
            for n, index in enumerate(run.parts(atom)[1])
            if n and index.value is None and not any(variable.name.startswith("%") for variable in index.free)
            if any(rule.pattern[n].variable and rule.pattern[n].offset for rule in run.statement.rules[atom.name])
        }
        if ends:
            yield Steering(self.iterates, frozenset(ends))
        yield plain
