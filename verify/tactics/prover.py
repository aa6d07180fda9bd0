"""The search for a proof: z3 with lemmas first, and then tactics, to a given depth."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations

from gmpy2 import mpq

from verify.algebra import lemmas
from verify.algebra.build import FALSE, ge, negation
from verify.algebra.terms import ONE, SERIES, Atom, Condition, comparisons, subatoms
from verify.rationals import as_fraction
from verify.tactics.cases import at_a_cap, both_ways, cases, dimension, has_roots_in_branches, logarithms
from verify.tactics.context import Context, each, points
from verify.tactics.facts import Fact, assumed, follows, instances_of, replaced
from verify.tactics.gram import sums_of_squares
from verify.tactics.ground import Ground, minors, whole_numbers
from verify.tactics.induction import induction, invariant, small_values
from verify.tactics.offers import Offer, Tactic
from verify.tactics.session import Result
from verify.tactics.summation import (
    below_the_mean,
    jensen,
    scaled_fact,
    summed_hypothesis,
    telescoping,
    termwise,
)

QUICK, THOROUGH = 40_000, 600_000
_MAGNITUDES = 500_000
_ANCHORS = 5
_LEMMAS = {
    "exp": "lemmas on exp and log",
    "log": "lemmas on exp and log",
    "power": "lemmas on powers",
    "dot": "inner products",
    **dict.fromkeys(SERIES, "lemmas on sums and products"),
}
# Each tactic with its name and the tactics that may follow it. None allows all.
_TACTICS: dict[Tactic, tuple[str, tuple[Tactic, ...] | None]] = {
    sums_of_squares: ("sums of squares", ()),
    both_ways: ("", (sums_of_squares, termwise, summed_hypothesis, induction)),
    dimension: ("cases on the dimension", (sums_of_squares,)),
    logarithms: ("taking logarithms", (small_values,)),
    below_the_mean: ("bounding an extreme by a mean", (termwise, telescoping, summed_hypothesis)),
    termwise: ("comparing sums term by term", (sums_of_squares, logarithms, termwise, cases)),
    telescoping: ("telescoping", (termwise, summed_hypothesis)),
    induction: ("induction", (sums_of_squares, logarithms, termwise, cases)),
    summed_hypothesis: (
        "summing a hypothesis",
        (sums_of_squares, telescoping, termwise, summed_hypothesis, jensen),
    ),
    jensen: ("Jensen's inequality", (sums_of_squares, termwise, summed_hypothesis)),
    at_a_cap: ("bounding a min or max", (cases,)),
    cases: ("cases", None),
    small_values: ("checking small values one by one", (logarithms, induction)),
    invariant: ("an invariant", (induction,)),
}
_BEFORE_Z3: tuple[Tactic, ...] = (at_a_cap, cases)


class Prover:
    def __init__(self, rlimit: int, magnitudes: bool = False) -> None:
        """With `magnitudes`, a goal is tried by orders of magnitude only."""
        self.magnitudes = magnitudes
        self.rlimit = rlimit
        # Models of the queries that failed. They may be counterexamples.
        self.models: list[dict[Atom, mpq]] = []

    def prove(
        self, context: Context, goal: Condition, depth: int, tactics: Iterable[Tactic] | None = None
    ) -> Fact | None:
        """`depth` is how many of `tactics` may be applied one inside another."""
        allowed = (cases,) if self.magnitudes else tuple(_TACTICS if tactics is None else tactics)
        work = partial(self._prove, context, goal, depth, allowed)
        return context.remembered((goal, self.rlimit, self.magnitudes, depth, allowed), work)

    def _prove(
        self, context: Context, goal: Condition, depth: int, tactics: tuple[Tactic, ...]
    ) -> Fact | None:
        again = partial(self.prove, depth=depth, tactics=tactics)
        if goal.op == "and":
            return each(goal, (again(context, part) for part in goal.args))
        if goal.op == "all":
            return context.generally(goal, again)
        if goal.op == "or" and goal.args:
            return context.last_case(goal, again) or self._direct(context, goal)[0]
        if solved := _without_equation(context, goal):
            found = again(*solved.goals[0])
            return found and solved.conclude(found)
        if sums_of_squares in tactics and depth and any(atom.op == "dot" for atom in goal.inside):
            # z3 is slow on inner products, so this tactic goes before it.
            tactics, work = tactics[1:], partial(self._apply, sums_of_squares, context, goal, 0)
            if found := context.remembered((goal, self.rlimit, sums_of_squares), work):
                return found
        if depth and (found := self._first(scaled_fact(context, goal), 0, ())):
            return context.session.by("scaling a fact", found)
        # z3 is slow on roots inside branches, and each case is usually a comparison of two products.
        is_branching = (
            depth > 1 and cases in tactics and not self.magnitudes and has_roots_in_branches(context, goal)
        )
        for tactic in _BEFORE_Z3 if is_branching else ():
            if tactic in tactics and (found := self._apply(tactic, context, goal, depth - 1)):
                return found
        found, is_false = self._direct(context, goal)
        for tactic in tactics if depth and not is_false else ():
            found = found or self._apply(tactic, context, goal, depth - 1)
        return found

    def _apply(self, tactic: Tactic, context: Context, goal: Condition, depth: int) -> Fact | None:
        method, followers = _TACTICS[tactic]
        found = self._first(tactic(context, goal), depth, followers)
        return found and context.session.by(method, found)

    def _first(self, offers: Iterator[Offer], depth: int, tactics: tuple[Tactic, ...] | None) -> Fact | None:
        for goals, conclude in offers:
            facts = []
            for context, goal in goals:
                if not (fact := self.prove(context, goal, depth, tactics)):
                    break
                facts.append(fact)
            else:
                return conclude(*facts)
        return None

    def _direct(self, context: Context, goal: Condition) -> tuple[Fact | None, bool]:
        """A proof by z3 and lemmas, or else whether the goal has a counterexample."""
        return context.remembered((goal, self.rlimit, self.magnitudes), partial(self._asked, context, goal))

    def _asked(self, context: Context, goal: Condition) -> tuple[Fact | None, bool]:
        by = context.session.by
        if found := context.evident(goal):
            return by("polynomial arithmetic", found), False
        if not self.magnitudes and (found := _by_branches(context, goal)):
            return by("polynomial arithmetic", found), False
        ground = Ground.of(context, goal)
        if ground.denial.condition == FALSE:
            return by("simplification", ground.proving(ground.denial)), False
        result = _by_magnitude(ground) if self.magnitudes else self._solved(ground)
        if not result.absurdity:
            return None, result.status == "sat" and not self.magnitudes and ground.is_exact
        found = ground.proving(result.absurdity)
        methods = [_LEMMAS[a.op] for a in subatoms(goal, ground.denial.condition) if a.op in _LEMMAS]
        for method in (
            ["orders of magnitude"] if self.magnitudes else [*methods[::-1], "polynomial arithmetic"]
        ):
            found = by(method, found)
        return found, False

    def _solved(self, ground: Ground) -> Result:
        context, session, atoms = ground.context, ground.context.session, ground.atoms
        facts, own = ground.query(), _quantities(ground.denial.condition)
        near = [fact for fact in facts if _quantities(fact.condition) <= own]
        if len(near) < len(facts) and (result := session.check(near, QUICK // 3)).absurdity:
            return result
        result = self._check(context, facts)
        if result.status == "sat" and 1 < sum(atom.is_vector for atom in atoms) <= 4:
            facts += minors(atoms)
            result = session.check(facts, self.rlimit // 3)
        if result.status == "sat" and any(result.model.get(a, 0) % 1 for a in atoms if a.is_whole):
            facts += whole_numbers(atoms)
            result = self._check(context, facts)
            if result.status == "sat":
                result = session.check(facts, QUICK, "integers")
        if result.status == "sat":
            self.models.append(result.model)
        is_worth_refining = 0 < len(points(atoms)) <= (6 if self.rlimit > QUICK else 3)
        return self._refined(ground) if is_worth_refining and not result.absurdity else result

    def _check(self, context: Context, facts: list[Fact]) -> Result:
        session = context.session
        result = session.check(facts, QUICK)
        if result.status == "unknown":
            result = session.check(facts, self.rlimit // 8, "linearise")
        if result.status == "unknown" and self.rlimit > QUICK:
            result = session.check(facts, self.rlimit)
        return result

    def _refined(self, ground: Ground) -> Result:
        """Sharper bounds on exp, and then bounds around the places where z3's models stray from it."""
        anchors: list[mpq] = []
        heights = [a.poly if a.op == "exp" else a.args[0] for a in ground.atoms if a.op in ("exp", "log")]
        for _ in range(_ANCHORS if self.rlimit > QUICK else 1):
            result = ground.context.session.check(ground.query(1, anchors), min(self.rlimit, 3 * QUICK))
            if result.status != "sat":
                break
            self.models.append(result.model)
            values = [y.mapped(lambda a: ONE * result.model.get(a, 0)).offset for y in heights]  # noqa: B023
            rounded = [mpq(as_fraction(value).limit_denominator(64)) for value in values]
            new = [value for value in rounded if value > 0 and value not in (1, *anchors)]
            if not new or len(heights) > 2:
                break
            anchors += new
        return result


def _by_branches(context: Context, goal: Condition) -> Fact | None:
    """From the meaning of `if`, `min` and `max` alone. What is inside a nest of them would only slow z3 down."""
    branches = [atom for atom in subatoms(goal, bound=False) if atom.op == "if"]
    facts = [
        assumed(negation(goal)),
        *[f for atom in branches for f in instances_of(lemmas.definition, atom)],
    ]
    absurdity = context.session.check(facts, QUICK // 4, "linearise").absurdity if branches[2:] else None
    return absurdity and follows(goal, absurdity.under(negation(goal)))


def _quantities(condition: Condition) -> set[Atom]:
    return {*subatoms(*[part.args[0] for part in comparisons(condition)], bound=False)}


def _by_magnitude(ground: Ground) -> Result:
    """Whether orders of magnitude alone give the goal. That can work only where it has room to spare."""
    context, facts = ground.context, ground.query(2)
    # Magnitudes cannot tell 2 from 1, so they would not see that log 2 is far from 0.
    large = [ge(2 * a.poly, 1) for a in ground.atoms if a.op == "log" and context.holds(ge(a.args[0], 2))]
    facts += filter(None, map(context.holds, large))
    for a, b in combinations([atom for atom in ground.atoms if atom.op == "exp"][:5], 2):
        for high, low in ((a, b), (b, a)):
            same = ground.simplifier.condition(ge(high.args[0], low.args[0]))
            if ordered := context.holds(same.new):
                (rising,) = instances_of(lemmas.logarithms, "ge", ONE, high.args[0], ONE, low.args[0])
                facts.append(rising.giving(ge(high.poly, low.poly), same.backward(ordered)))
    atoms = {
        atom: None for fact in facts for part in comparisons(fact.condition) for atom in part.args[0].atoms
    }
    facts += filter(None, (context.holds(ge(atom.poly)) for atom in atoms))
    return context.session.check(facts, _MAGNITUDES, "magnitudes")


def _without_equation(context: Context, goal: Condition) -> Offer | None:
    """Replace a symbol that the goal reads and that a fact defines."""
    for equation in context.facts:
        for atom in equation.condition.args[0].atoms if equation.condition.op == "eq" else ():
            line = equation.condition.args[0].linear_in(atom) if atom in goal.free else None
            if line and line[0].value and atom.op == "real":
                values = {atom: -line[1] / line[0].offset}
                facts = (replaced(fact.condition, values, equation).forward(fact) for fact in context.facts)
                without = context.remembered((equation, atom), partial(Context, context.session, facts))
                same = replaced(goal, values, equation)
                return Offer([(without, same.new)], same.backward)
    return None
