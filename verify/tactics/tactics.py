"""The search for a proof. A tactic offers lists of goals, any one of which would give its own."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from itertools import combinations

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import FALSE, eq, ge, negation, substitute
from verify.algebra.factors import factored
from verify.algebra.terms import (
    ONE,
    SERIES,
    ZERO,
    Atom,
    Condition,
    comparisons,
    from_monomial,
    multiply,
    subatoms,
)
from verify.tactics import lemmas
from verify.tactics.context import Context
from verify.tactics.gram import sums_of_squares
from verify.tactics.ground import Ground
from verify.tactics.instances import within
from verify.tactics.magnitudes import conflict_in_magnitude
from verify.tactics.problem import Fact
from verify.tactics.session import Result, Step
from verify.tactics.simplify import Simplifier
from verify.tactics.summation import (
    Goals,
    below_the_mean,
    induction,
    jensen,
    scaled_fact,
    summed_hypothesis,
    telescoping,
    termwise,
)

Tactic = Callable[[Context, Condition], Iterator[Goals]]

QUICK, THOROUGH = 40_000, 600_000
_ANCHORS = 5
_LEMMAS = {
    "exp": "lemmas on exp and log",
    "log": "lemmas on exp and log",
    "power": "lemmas on powers",
    "dot": "inner products",
    **dict.fromkeys(SERIES, "lemmas on sums and products"),
}


class Prover:
    def __init__(self, rlimit: int, magnitudes: bool = False) -> None:
        """With `magnitudes`, a goal is tried by orders of magnitude only."""
        self.magnitudes = magnitudes
        self.rlimit = rlimit
        # Models of the queries that failed. They may be counterexamples.
        self.models: list[dict[Atom, mpq]] = []

    def prove(
        self, context: Context, goal: Condition, depth: int, tactics: Iterable[Tactic] | None = None
    ) -> bool:
        """`depth` is how many of `tactics` may be applied one inside another."""
        allowed = (_cases,) if self.magnitudes else tuple(_TACTICS if tactics is None else tactics)
        work = partial(context.session.attempt, partial(self._prove, context, goal, depth, allowed))
        return context.remembered((goal, self.rlimit, self.magnitudes, depth, allowed), work)

    def _prove(self, context: Context, goal: Condition, depth: int, tactics: tuple[Tactic, ...]) -> bool:
        session = context.session
        if goal.op == "and":
            return all(self.prove(context, part, depth, tactics) for part in goal.args)
        if goal.op == "all":
            value = context.fresh(goal.args[0].op, goal).poly
            return self.prove(context.given(within(goal, value)), build.at(goal, value), depth, tactics)
        if goal.op == "or" and goal.args:
            inner = context.given(*map(negation, goal.args[:-1]))
            return self.prove(inner, goal.args[-1], depth, tactics) or self._direct(context, goal) is True
        if solved := _without_equation(context, goal):
            return self.prove(*solved, depth, tactics)
        if sums_of_squares in tactics and depth and any(atom.op == "dot" for atom in goal.inside):
            # z3 is slow on inner products, so this tactic goes before it.
            offers, tactics = sums_of_squares(context, goal), tactics[1:]
            work = partial(session.attempt, partial(self._apply, offers, 0, ()), _TACTICS[sums_of_squares][0])
            if context.remembered((goal, self.rlimit, sums_of_squares), work):
                return True
        if depth and session.attempt(
            partial(self._apply, scaled_fact(context, goal), 0, ()), "scaling a fact"
        ):
            return True
        # z3 is slow on roots inside branches, and each case is usually a comparison of two products.
        if depth > 1 and _cases in tactics and not self.magnitudes and _branches_with_roots(context, goal):
            offers = _cases(context, goal)
            if session.attempt(partial(self._apply, offers, depth - 1, None), "cases"):
                return True
        settled = self._direct(context, goal)
        if settled is not None:
            return settled
        for tactic in tactics if depth else ():
            method, followers = _TACTICS[tactic]
            if session.attempt(partial(self._apply, tactic(context, goal), depth - 1, followers), method):
                return True
        return False

    def _apply(self, offers: Iterator[Goals], depth: int, tactics: tuple[Tactic, ...] | None) -> bool:
        return any(self._each(goals, depth, tactics) for goals in offers)

    def _each(self, goals: Goals, depth: int, tactics: tuple[Tactic, ...] | None) -> bool:
        return goals[0][0].session.attempt(lambda: all(self.prove(c, g, depth, tactics) for c, g in goals))

    def _direct(self, context: Context, goal: Condition) -> bool | None:
        """False means that the goal has a counterexample, and None that the lemmas do not settle it."""
        return context.remembered((goal, self.rlimit, self.magnitudes), partial(self._asked, context, goal))

    def _asked(self, context: Context, goal: Condition) -> bool | None:
        session = context.session
        if session.attempt(lambda: context.is_evident(goal), "polynomial arithmetic"):
            return True
        ground = Ground.of(context, goal)
        if ground.denial == FALSE:
            session.steps.append(Step("simplification"))
            return True
        if self.magnitudes:
            return session.attempt(lambda: _by_magnitude(ground), "orders of magnitude") or None
        atoms = ground.atoms
        session.steps.append(Step("polynomial arithmetic"))
        session.steps += [Step(_LEMMAS[a.op]) for a in subatoms(goal, ground.denial) if a.op in _LEMMAS]
        facts = ground.query()
        own = _quantities(ground.denial)
        near = [fact for fact in facts if _quantities(fact.condition) <= own]
        if len(near) < len(facts) and session.check(near, QUICK // 3).status == "unsat":
            return True
        result = self._check(context, facts)
        if result.status == "sat" and 1 < sum(atom.is_vector for atom in atoms) <= 4:
            facts += map(Fact, lemmas.gram(atoms))
            result = session.check(facts, self.rlimit // 3)
        if result.status == "sat" and any(result.model.get(a, 0) % 1 for a in atoms if a.is_whole):
            facts += map(Fact, lemmas.whole_numbers(atoms))
            result = self._check(context, facts)
            if result.status == "sat":
                result = session.check(facts, QUICK, "integers")
        if result.status == "sat":
            self.models.append(result.model)
            if ground.is_exact:
                return False
        few = 0 < len(lemmas.points(atoms)) <= (6 if self.rlimit > QUICK else 3)
        if result.status == "unsat" or (few and self._refine(ground, result)):
            return True
        return None

    def _check(self, context: Context, facts: list[Fact]) -> Result:
        session = context.session
        result = session.check(facts, QUICK)
        if result.status == "unknown":
            result = session.check(facts, self.rlimit // 8, "linearise")
        if result.status == "unknown" and self.rlimit > QUICK:
            result = session.check(facts, self.rlimit)
        return result

    def _refine(self, ground: Ground, result: Result) -> bool:
        """Sharper bounds on exp, and then bounds around the places where z3's models stray from it."""
        anchors: list[mpq] = []
        points = lemmas.points(ground.atoms)
        for _ in range(_ANCHORS if self.rlimit > QUICK else 1):
            result = ground.context.session.check(ground.query(1, anchors), min(self.rlimit, 3 * QUICK))
            if result.status != "sat":
                break
            self.models.append(result.model)
            values = [point.y.mapped(lambda a: ONE * result.model.get(a, 0)).offset for point in points]  # noqa: B023
            rounded = [
                mpq(Fraction(int(v.numerator), int(v.denominator)).limit_denominator(64)) for v in values
            ]
            new = [value for value in rounded if value > 0 and value not in (1, *anchors)]
            if not new or len(points) > 2:
                break
            anchors += new
        return result.status == "unsat"


def _quantities(condition: Condition) -> set[Atom]:
    return {*subatoms(*[part.args[0] for part in comparisons(condition)], bound=False)}


def _by_magnitude(ground: Ground) -> bool:
    """Whether orders of magnitude alone give the goal. That can work only where it has room to spare."""
    context, facts = ground.context, ground.query(2)
    # Magnitudes cannot tell 2 from 1, so they would not see that log 2 is far from 0.
    large = [atom for atom in ground.atoms if atom.op == "log" and context.holds(ge(atom.args[0], 2))]
    facts += [Fact(ge(2 * atom.poly, 1)) for atom in large]
    growth = [atom for atom in ground.atoms if atom.op == "exp"]
    for a, b in combinations(growth[:5], 2):
        for high, low in ((a, b), (b, a)):
            if context.holds(ground.simplifier.condition(ge(high.args[0], low.args[0]))):
                facts.append(Fact(ge(high.poly, low.poly)))
    return conflict_in_magnitude(context, facts)


def _logarithms(context: Context, goal: Condition) -> Iterator[Goals]:
    """p exp(a) >= q exp(b), for positive p and q, is a + log p >= b + log q."""
    goal = Simplifier(context).condition(goal)
    groups = goal.args[0].grouped(lambda atom: atom.op == "exp") if goal.op in ("ge", "gt") else {}
    if len(groups) == 2:
        sides = {context.sign(factor): (from_monomial(m), factor) for m, factor in groups.items()}
        if sides.keys() == {1, -1}:
            (a, p), (b, q) = sides[1], sides[-1]
            yield [
                (
                    context,
                    build.compare(goal.op, build.log(a) - build.log(b) + build.log(-p * build.inverse(q))),
                )
            ]


def _larger_factors(context: Context, goal: Condition) -> Iterator[Goals]:
    """Where one term must exceed a product, raise each factor such as n - 1 to n."""
    goal = Simplifier(context).condition(goal)
    for term in goal.args[0].parts() if goal.op in ("ge", "gt") else ():
        product = term - goal.args[0]
        if {*term.atoms} <= {*product.atoms} or len(product.terms) < 2:
            continue
        scale, factors = factored(product)
        if scale > 0 and factors[1:] and any(factor.offset < 0 for factor, _ in factors):
            larger = multiply((factor - min(factor.offset, 0)) ** n for factor, n in factors) * scale
            signs = [(context, ge(factor)) for factor, _ in factors]
            yield [*signs, (context, build.compare(goal.op, term - larger))]
            return


def _cases(context: Context, goal: Condition) -> Iterator[Goals]:
    """On the test of a branch, on whether the base of a power is 0, or on whether there is a dimension."""
    atoms = subatoms(Simplifier(context).condition(goal), bound=False)
    tests = [eq(a.args[0]) for a in atoms if a.op == "power" and not context.holds(build.ne(a.args[0]))]
    tests += [
        eq(inner.args[0])
        for inner in subatoms(goal)
        if inner.op == "power" and inner.args[0].free <= goal.free
    ]
    tests = [test for test in tests if not context.holds(test) and not context.holds(negation(test))]
    for test in [*tests, *[atom.args[0] for atom in atoms if atom.op == "if"]][:1]:
        yield [(context.given(test), goal), (context.given(negation(test)), goal)]


def _branches_with_roots(context: Context, goal: Condition) -> bool:
    def has_them(condition: Condition) -> bool:
        branches = [atom for atom in condition.inside_unbound if atom.op == "if"]
        return any(inner.op == "root" for atom in branches for inner in atom.inside)

    return has_them(goal) and has_them(Simplifier(context).condition(goal))


def _dimension(context: Context, goal: Condition) -> Iterator[Goals]:
    """In dimension 0 every vector is 0."""
    dimension, atoms = Atom("integer", name="d"), subatoms(goal, bound=False)
    vectors = [atom for atom in atoms if atom.is_vector]
    depends = any(dimension in fact.condition.free and fact.sources for fact in context.facts)
    if vectors and depends and all(atom.op != "unit" for atom in vectors):
        collapsed = substitute(goal, dict.fromkeys(vectors, ZERO))
        yield [(context.given(ge(dimension.poly, 1)), goal), (context.given(ge(-dimension.poly)), collapsed)]


def _both_ways(context: Context, goal: Condition) -> Iterator[Goals]:
    if goal.op == "eq" and any(atom.is_vector for atom in subatoms(goal)):
        yield [(context, ge(goal.args[0])), (context, ge(-goal.args[0]))]
    if goal.op == "ne":
        yield from ([(context, build.gt(goal.args[0] * side))] for side in (1, -1))


def _small_values(context: Context, goal: Condition) -> Iterator[Goals]:
    """Bounds on exp, log and sums are loosest at the first values of an integer, so those go one by one."""
    hard = [atom for atom in subatoms(goal) if atom.op in _LEMMAS and atom.op != "dot"]
    counters = sorted({v for atom in hard for v in atom.free & goal.free if v.op == "integer"}, key=str)
    for counter in counters[:2]:
        least = next((n for n in (4, 3, 2, 1, 0) if context.holds(ge(counter.poly, n))), None)
        for number in (1, 4, 12) if least is not None else ():
            values = [ONE * (n + (least or 0)) for n in range(number)]
            first = [(context.given(eq(counter.poly, n)), substitute(goal, {counter: n})) for n in values]
            yield [(context.given(ge(counter.poly, values[-1] + 1)), goal), *first]


def _invariant(context: Context, goal: Condition) -> Iterator[Goals]:
    """Show first that a sequence keeps its sign."""
    for atom in subatoms(goal, bound=False):
        if atom.is_entry and len(atom.args) == 1 and atom.args[0].is_whole and atom.args[0].value is None:
            index = context.fresh("integer", goal)
            entry = Atom(atom.op, (index.poly,), atom.name).poly
            if not atom.is_vector and not context.holds(ge(atom.poly)):
                for test in (build.gt, ge):
                    keeps = build.quantified("all", index, test(entry), ZERO, atom.args[0])
                    yield [(context, keeps), (context.given(keeps), goal)]
            return


def _without_equation(context: Context, goal: Condition) -> tuple[Context, Condition] | None:
    """Replace a real that the goal reads and that a fact defines."""
    for fact in context.facts:
        for atom in fact.condition.args[0].atoms if fact.condition.op == "eq" else ():
            line = fact.condition.args[0].linear_in(atom) if atom.op == "real" and atom in goal.free else None
            if line and line[0].value:
                value = {atom: -line[1] / line[0].offset}
                context.session.steps.append(Step(sources=fact.sources))
                facts = (Fact(substitute(condition, value), sources) for condition, sources in context.facts)
                without = context.remembered((fact, atom), partial(Context, context.session, facts))
                return without, substitute(goal, value)
    return None


# Each tactic with its name and the tactics that may follow it. None allows all.
_TACTICS: dict[Tactic, tuple[str, tuple[Tactic, ...] | None]] = {
    sums_of_squares: ("sums of squares", ()),
    _both_ways: ("", (sums_of_squares, termwise, summed_hypothesis, induction)),
    _dimension: ("cases on the dimension", (sums_of_squares,)),
    _logarithms: ("taking logarithms", (_small_values,)),
    below_the_mean: ("bounding an extreme by a mean", (termwise, telescoping, summed_hypothesis)),
    termwise: ("comparing sums term by term", (sums_of_squares, _logarithms, termwise, _cases)),
    telescoping: ("telescoping", (termwise, summed_hypothesis)),
    induction: ("induction", (sums_of_squares, _logarithms, termwise, _cases)),
    summed_hypothesis: (
        "summing a hypothesis",
        (sums_of_squares, telescoping, termwise, summed_hypothesis, jensen),
    ),
    jensen: ("Jensen's inequality", (sums_of_squares, termwise, summed_hypothesis)),
    _cases: ("cases", None),
    _larger_factors: ("bounding factors", ()),
    _small_values: ("checking small values one by one", (_logarithms, induction)),
    _invariant: ("an invariant", (induction,)),
}
