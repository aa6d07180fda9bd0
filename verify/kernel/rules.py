"""The rules of inference. Nothing else can make a `Theorem`, and each theorem records the rule that made it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import InitVar, dataclass
from functools import wraps
from hashlib import blake2b
from itertools import islice
from typing import Any, NamedTuple

from verify.algebra import build, lemmas
from verify.algebra.build import TRUE, between, both, compare, either, eq, implies, negation
from verify.algebra.sorts import Formula, Number, Variable, Whole, checked, require
from verify.algebra.terms import Atom, Condition, Poly, Term, add, merged, multiply
from verify.effort import Effort
from verify.kernel import families, functions, schemas, series
from verify.kernel.run import Run
lazy from verify.algebra.queries import STRATEGIES, query
lazy from verify.kernel.programs.proofs import what_they_show
lazy from verify.kernel.runs.combination import follows
lazy from verify.smt import Solver

_SEAL = object()
_LEMMAS: dict[str, Any] = {
    f.__name__: f for module in (schemas, lemmas, series, functions, families) for f in module.LEMMAS
}
_RLIMIT = 3_000_000
_Sequent = tuple[Iterable[Condition], Condition]
# A factor `(op, p)` is the comparison of p with 0, or the square of p.
Factor = tuple[str, Number]
Product = tuple[Number, tuple[Factor, ...]]


@dataclass(frozen=True, eq=False, slots=True)
class Theorem:
    """At all values of the variables where the hypotheses hold, so does the conclusion."""

    hypotheses: frozenset[Condition]
    conclusion: Condition
    rule: str
    arguments: tuple[Any, ...]
    seal: InitVar[object]

    def __post_init__(self, seal: object) -> None:
        require(seal is _SEAL, "only a rule can make a theorem")


def _rule[**P](function: Callable[P, _Sequent]) -> Callable[P, Theorem]:
    @wraps(function)
    def apply(*arguments: Any) -> Theorem:
        hypotheses, conclusion = checked(function, arguments)
        return Theorem(frozenset(hypotheses) - {TRUE}, conclusion, function.__name__, arguments, _SEAL)

    return apply  # type: ignore[return-value]


@_rule
def assume(condition: Formula) -> _Sequent:
    return [condition], condition


@_rule
def discharge(condition: Formula, theorem: Theorem) -> _Sequent:
    return theorem.hypotheses - {condition}, implies(condition, theorem.conclusion)


@_rule
def propagate(goal: Formula, premises: tuple[Theorem, ...]) -> _Sequent:
    """The goal, if its denial conflicts with the premises by unit propagation alone."""
    conditions = [negation(goal), *(premise.conclusion for premise in premises)]
    require(consequences(conditions) is None, "a step does not follow from its premises")
    return frozenset().union(*(premise.hypotheses for premise in premises)), goal


@_rule
def generalise(variable: Variable, limits: tuple[Whole, ...], theorem: Theorem) -> _Sequent:
    """For all values of a variable, or for all between two limits, which may have been assumed."""
    require(not limits or (len(limits) == 2 and variable.op == "integer"), "a range is of integers")
    hypotheses = theorem.hypotheses - {between(limits[0], variable.poly, limits[1]) if limits else TRUE}
    others: list[Term] = [*hypotheses, *limits]
    require(all(variable not in term.free for term in others), "a variable is not arbitrary")
    return hypotheses, build.quantified("all", variable, theorem.conclusion, *limits)


@_rule
def ring(poly: Poly, multiples: tuple[tuple[Poly, Poly], ...]) -> _Sequent:
    """A sum of multiples of zeros is zero. Each pair is a multiplier and a number or vector taken to be 0."""
    require(not merged(poly - add(a * b for a, b in multiples)).terms, "an identity is false")
    return [], implies(both(*[eq(zero) for _, zero in multiples]), eq(poly))


@_rule
def sign(products: tuple[Product, ...]) -> _Sequent:
    """Comparisons cannot all hold if products of them add up to 0, where none is negative and one is positive.

    A product with an equation among its factors is 0, whatever its weight. Any other has a positive number for weight.
    """
    terms, is_positive = [], False
    for weight, factors in products:
        ops = {op for op, _ in factors}
        require(ops <= {"ge", "gt", "eq", "ne", "square"}, "a factor is no comparison")
        require("eq" in ops or (weight.value or 0) > 0, "a weight is not positive")
        is_positive |= ops <= {"gt", "ne"}
        terms.append(weight * multiply(p * p if op in ("ne", "square") else p for op, p in factors))
    require(is_positive, "no product is positive")
    require(not merged(add(terms)).terms, "the products do not add up to 0")
    assumed = [compare(op, poly) for _, factors in products for op, poly in factors if op != "square"]
    return [], either(*map(negation, assumed))


@_rule
def lemma(name: str, position: int, arguments: tuple) -> _Sequent:
    """One of the conditions that a lemma yields at these arguments."""
    require(name in _LEMMAS and position >= 0, "there is no such lemma")
    found = next(islice(checked(_LEMMAS[name], arguments), position, None), None)
    require(found is not None, f"the lemma `{name}` does not apply")
    return [], found  # type: ignore[return-value]


@_rule
def unsatisfiable(conditions: tuple[Formula, ...], strategy: str) -> _Sequent:
    """On z3's word alone. A certificate says how many of its steps are these."""
    require(strategy in STRATEGIES, "z3 has no such strategy")
    with Solver(Effort(1)) as solver:
        answer = solver.check(query(conditions, strategy).text, _RLIMIT)  # type: ignore[arg-type]
    require(answer.status == "unsat", f"z3 answers `{answer.status}`")
    return [], either(*map(negation, conditions))


@_rule
def combination(
    run: Run, steering: tuple, known: tuple[Formula, ...], region: tuple, goal: Factor, facts: tuple
) -> _Sequent:
    """A goal less multiples of facts is a sum of squares, once its expectations are worked out.

    `known` has each condition that the calculation relies on.
    """
    premises = follows(run, steering, frozenset(known).__contains__, region, goal, facts)
    return [run.flag], implies(both(*known, *premises), compare(*goal))


@_rule
def worst_case(source: str, goals: tuple, signs: tuple, is_format_1: bool) -> _Sequent:
    """What sums of squares show in the semidefinite program of a statement whose sizes are fixed."""
    holds, is_defined, ratio = what_they_show(source, goals, signs, is_format_1)
    known = about(source)
    bound = TRUE if ratio is None else build.ge(ratio, known.ratio)
    return [], both(known.holds if holds else TRUE, known.is_defined if is_defined else TRUE, bound)


class About(NamedTuple):
    """That a statement's claim holds wherever it is defined, that it is defined, and the supremum of LHS/RHS."""

    holds: Condition
    is_defined: Condition
    ratio: Poly


def about(source: str) -> About:
    name = blake2b(source.encode(errors="replace"), digest_size=20).hexdigest()
    holds, is_defined, ratio = (Atom("real", name=f"?{what} {name}").poly for what in About._fields)
    return About(build.gt(holds), build.gt(is_defined), ratio)


RULES: dict[str, Callable[..., Theorem]] = {
    rule.__name__: rule
    for rule in (
        assume,
        discharge,
        propagate,
        generalise,
        ring,
        sign,
        lemma,
        unsatisfiable,
        combination,
        worst_case,
    )
}


def consequences(conditions: Iterable[Condition]) -> dict[Condition, None] | None:
    """What the conditions give by unit propagation, or None if they conflict."""
    known: dict[Condition, None] = {}
    waiting, clauses = list(conditions), list[Sequence[Condition]]()

    def fails(part: Condition) -> bool:
        if part.op in ("and", "or") and (any if part.op == "and" else all)(map(fails, part.args)):
            return True
        return negation(part) in known

    while waiting:
        while waiting:
            if (condition := waiting.pop()) not in known:
                if negation(condition) in known:
                    return None
                known[condition] = None
                waiting += condition.args if condition.op == "and" else ()
                clauses += [condition.args] if condition.op == "or" else []
        clauses = [[part for part in clause if not fails(part)] for clause in clauses]
        if not all(clauses):
            return None
        waiting = [clause[0] for clause in clauses if len(clause) == 1]
        clauses = [clause for clause in clauses if len(clause) > 1]
    return known
