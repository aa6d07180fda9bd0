"""What one search for a proof shares: z3, which says what is worth proving, and the work that is left."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import FALSE, TRUE, both, implies, negation
from verify.algebra.queries import LOW_DEGREE, Query, Strategy, query
from verify.algebra.terms import Atom, Condition
from verify.effort import Effort
from verify.files import digest
from verify.kernel import rules
from verify.kernel.rules import Theorem
from verify.kernel.schemas import within
from verify.smt import Answer, Solver
from verify.tactics import signs
from verify.tactics.facts import Fact, assumed
from verify.tactics.logic import Proof, by_contradiction, logic, under

_QUERY_COST = 3000
# Past this degree, z3 may run on for minutes over integers, whatever its limit.
_INTEGER_DEGREE = 6
_CORE_RLIMIT = 100_000
_SIGN_WORK = 400_000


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
        asked = query([fact.condition for fact in facts], strategy)
        if strategy == "integers" and asked.degree > _INTEGER_DEGREE:
            return Result("unknown", {})
        answer = self._answer(asked, rlimit)
        if answer.status == "unsat":
            return Result("unsat", {}, Fact(FALSE, Proof(self._refutation, list(facts), strategy, rlimit)))
        values = {name.rstrip("i"): value for name, value in answer.model.items()}
        return Result(
            answer.status, {a: mpq(values[f"x{n}"]) for n, a in enumerate(asked.atoms) if f"x{n}" in values}
        )

    def arithmetic(self, goal: Condition, *premises: Proof) -> Fact:
        """A goal that is known to follow from the premises by linear arithmetic."""

        def prove(*theorems: Theorem) -> Theorem:
            facts = [Fact(theorem.conclusion, Proof(lambda own=theorem: own)) for theorem in theorems]
            return by_contradiction(
                goal, self._refutation([assumed(negation(goal)), *facts], "linearise", _CORE_RLIMIT)
            )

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

    def _refutation(self, facts: list[Fact], strategy: Strategy, rlimit: int) -> Theorem:
        """By a certificate of signs where one is found, and else on z3's word."""
        known = {fact.condition: fact for fact in reversed(facts)}
        conditions = list(dict.fromkeys(fact.condition for fact in facts))
        found = None
        if strategy != "magnitudes":
            found = signs.refutation(conditions, self.effort.allowance(_SIGN_WORK), self._core)
        if found is None:
            needed = self._needed(conditions, strategy, rlimit)
            return logic(
                FALSE, rules.unsatisfiable(tuple(needed), strategy), *[known[c].theorem for c in needed]
            )
        needed = [condition for condition in conditions if condition in found.hypotheses]
        premises = [known[condition].theorem for condition in needed]
        # What is only assumed may stay so.
        derived = [premise for premise in premises if premise.rule != "assume"]
        return logic(FALSE, under([premise.conclusion for premise in derived], found), *derived)

    def _core(
        self, conditions: Sequence[Condition], strategy: Strategy = "nlsat", rlimit: int = _CORE_RLIMIT
    ) -> list[Condition] | None:
        answer = self._answer(query(conditions, strategy, named=True), rlimit)
        return (
            [c for n, c in enumerate(conditions) if f"c{n}" in answer.core]
            if answer.status == "unsat"
            else None
        )

    def _needed(self, conditions: list[Condition], strategy: Strategy, rlimit: int) -> list[Condition]:
        """Fewer conditions that z3 still refutes, so that the proof names no hypothesis in vain."""
        core = self._core(conditions, strategy, rlimit)
        if core is not None and strategy == "magnitudes":
            atoms = query(core, "nlsat").atoms
            core = list(
                dict.fromkeys([*core, *(c for atom in atoms if (c := build.ge(atom.poly)) in conditions)])
            )
        is_enough = core is not None and self._answer(query(core, strategy), rlimit).status == "unsat"
        return core if is_enough and core is not None else conditions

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
