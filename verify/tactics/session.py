"""What one search for a proof shares: z3, which says what is worth proving, and the work that is left."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import FALSE, TRUE, both, implies, negation
from verify.algebra.queries import LOW_DEGREE, Query, Strategy, query
from verify.algebra.terms import Atom, Condition
from verify.effort import Effort
from verify.errors import TooMuchWork
from verify.files import digest
from verify.kernel import rules
from verify.kernel.rules import Theorem
from verify.kernel.schemas import within
from verify.smt import Answer, Solver
from verify.tactics import signs
from verify.tactics.facts import Fact, assumed
from verify.tactics.logic import Proof, by_contradiction, logic, under
from verify.tactics.signs.cores import Reply, core
from verify.tactics.signs.search import Core

_QUERY_COST = 3000
# Past this degree, z3 may run on for minutes over integers, whatever its limit.
_INTEGER_DEGREE = 6
_CORE_RLIMIT = 1_000_000
_SIGN_WORK = 1_500_000


class Result(NamedTuple):
    status: str
    model: dict[Atom, mpq]
    # If the status is `unsat`: that the facts give `FALSE`.
    absurdity: Fact | None = None


class Session:
    def __init__(self, solver: Solver, effort: Effort) -> None:
        self.solver = solver
        self.effort = effort
        # The methods of the proofs that have gone through the kernel so far.
        self.methods: dict[str, None] = {}
        self._answers: dict[tuple[str, int], Answer] = {}
        # Each assumption that a variable is a witness, with the `any` that it is a witness of.
        self._witnesses: dict[Condition, Condition] = {}

    @contextmanager
    def charging(self, effort: Effort) -> Iterator[None]:
        outer, self.effort = self.effort, effort
        try:
            yield
        finally:
            self.effort = outer

    def by(self, method: str, fact: Fact) -> Fact:
        """The fact, which names its method once it turns out to be needed."""

        def prove() -> Theorem:
            self.methods[method] = None
            return fact.theorem

        return Fact(fact.condition, Proof(prove), fact.sources) if method else fact

    def check(self, facts: Sequence[Fact], rlimit: int, strategy: Strategy = "nlsat") -> Result:
        """Whether the facts can all hold. Quantified parts count as true."""
        status, model = self._ask(strategy, [fact.condition for fact in facts], rlimit)
        absurdity = Fact(FALSE, Proof(self._refutation, list(facts), strategy)) if status == "unsat" else None
        return Result(status, model, absurdity)

    def check_gradually(self, facts: Sequence[Fact]) -> Fact | None:
        """`FALSE` from facts that are too many for z3 at once. It is shown only those that its models break."""
        needed = self.core([fact.condition for fact in facts]) or ()
        chosen = [fact for fact in facts if fact.condition in needed]
        return Fact(FALSE, Proof(self._refutation, chosen, "nlsat")) if chosen else None

    def core(self, conditions: Sequence[Condition], strategy: Strategy = "nlsat") -> list[Condition] | None:
        return core(partial(self._ask, strategy), conditions)

    def _ask(self, strategy: Strategy, conditions: Sequence[Condition], rlimit: int) -> Reply:
        asked = query(conditions, strategy)
        if strategy == "integers" and asked.degree > _INTEGER_DEGREE:
            return "unknown", {}
        answer = self._answer(asked, rlimit)
        values = {name.rstrip("i"): value for name, value in answer.model.items()}
        return answer.status, {
            a: mpq(values[f"x{n}"]) for n, a in enumerate(asked.atoms) if f"x{n}" in values
        }

    def arithmetic(self, goal: Condition, *premises: Proof) -> Fact:
        """A goal that is known to follow from the premises by linear arithmetic."""

        def prove(*theorems: Theorem) -> Theorem:
            facts = [Fact(theorem.conclusion, Proof(lambda own=theorem: own)) for theorem in theorems]
            return by_contradiction(goal, self._refutation([assumed(negation(goal)), *facts], "linearise"))

        return Fact(goal, Proof(prove, *premises))

    def _answer(self, asked: Query, rlimit: int) -> Answer:
        key = asked.text, rlimit
        self.effort.spend(len(asked.text), "the proof")
        if key not in self._answers:
            self.effort.spend(_QUERY_COST + len(asked.text), "the proof")
            self._answers[key] = self.solver.check(*key)
            if self._answers[key].status == "unknown":
                self.effort.spend(rlimit * max(1, asked.degree // LOW_DEGREE), "the proof")
        return self._answers[key]

    def _refutation(self, facts: list[Fact], strategy: Strategy) -> Theorem:
        """By a certificate of signs where one is found, and else on z3's word."""
        known: dict[Condition, Fact] = {}
        for fact in facts:
            known.setdefault(fact.condition, fact)
        if strategy != "magnitudes" and (found := self.by_signs(known, self.core)):
            return found.theorem
        needed = self._needed(list(known), strategy)
        return logic(FALSE, rules.unsatisfiable(tuple(needed), strategy), *[known[c].theorem for c in needed])

    def by_signs(self, facts: Mapping[Condition, Fact], core: Core) -> Fact | None:
        """`FALSE`, by steps that need no z3. `core` says which conditions to work on."""
        with self.charging(self.effort.allowance(_SIGN_WORK)):
            found = signs.refutation(list(facts), self.effort, core)

        def prove(found: Theorem) -> Theorem:
            premises = [fact.theorem for condition, fact in facts.items() if condition in found.hypotheses]
            # What is only assumed may stay so.
            derived = [premise for premise in premises if premise.rule != "assume"]
            return logic(FALSE, under([premise.conclusion for premise in derived], found), *derived)

        return Fact(FALSE, Proof(prove, found)) if found else None

    def _needed(self, conditions: list[Condition], strategy: Strategy) -> list[Condition]:
        """Fewer conditions that z3 still refutes, so that the proof names no hypothesis in vain."""
        with suppress(TooMuchWork), self.charging(self.effort.allowance(_SIGN_WORK)):
            if strategy != "magnitudes":
                return self.core(conditions, strategy) or conditions
            # This query is linear, so z3's own core is quick. It leaves out the signs that the encoding relied on.
            names = self._answer(query(conditions, strategy, named=True), _CORE_RLIMIT).core
            needed = [condition for n, condition in enumerate(conditions) if f"c{n}" in names]
            signed = {build.ge(atom.poly) for atom in query(needed, "nlsat").atoms}
            return [c for c in conditions if c in needed or c in signed] if needed else conditions
        return conditions

    def witness(self, binder: Condition) -> tuple[Fact, Condition]:
        """That an `any` implies its body at a new variable, and that body. `closed` removes this assumption."""
        value = _witness(binder).poly
        body = both(within(binder, value), build.at(binder, value))
        self._witnesses[implies(binder, body)] = binder
        return assumed(implies(binder, body)), body

    def closed(self, theorem: Theorem) -> Theorem:
        """Without the assumptions about witnesses that nothing else in it reads."""
        for choice in sorted(theorem.hypotheses & self._witnesses.keys() - {TRUE}):
            binder, goal = self._witnesses[choice], theorem.conclusion
            variable = _witness(binder)
            if all(variable not in other.free for other in (goal, *theorem.hypotheses - {choice})):
                known = rules.discharge(choice, theorem), rules.assume(negation(goal))
                inside = rules.assume(within(binder, variable.poly))
                fails = logic(negation(build.at(binder, variable.poly)), *known, inside)
                never = rules.generalise(variable, binder.args[2:], fails)
                return self.closed(by_contradiction(goal, logic(FALSE, *known, never)))
        return theorem


def _witness(binder: Condition) -> Atom:
    return Atom(binder.args[0].op, name=f"%!{digest(binder.key)}")
