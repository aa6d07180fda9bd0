"""The verdict on a claim: a short search for a counterexample, then proofs and longer searches in turn."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import islice
from typing import Any

from verify.algebra.build import FALSE, TRUE, conjuncts, either, ge, gt, implies, negation
from verify.algebra.terms import DIMENSION, Condition, subatoms
from verify.effort import Effort
from verify.errors import TooMuchWork, Undecided
from verify.instance.judge import Judgement, Verdict
from verify.kernel import certificate, rules
from verify.kernel.lower import Note
from verify.kernel.problem import Problem, needs
from verify.language import text
from verify.language.statement import Statement
from verify.tactics.context import Context
from verify.tactics.facts import Fact, assumed, cite, follows
from verify.tactics.logic import Proof
from verify.tactics.points import Point, PointSearch, at_point, is_numeric
from verify.tactics.prover import QUICK, THOROUGH, Prover
from verify.tactics.session import Session
from verify.tactics.sizes import reads_function, size_symbols, small_cases
from verify.tactics.summands import by_summands

# Fills in the symbols that a candidate leaves free, and judges the instance.
Certify = Callable[[Statement], tuple[Statement, Judgement]]

# z3's limit, the depth of tactics, and the share of the effort that one part of a goal may take by the end of
# the stage. A stage reuses the results of those before it.
_SCHEDULE = ((QUICK, 1, 0.03), (QUICK, 5, 0.13), (THOROUGH, 0, 0.14), (THOROUGH // 3, 5, 0.15))
# The work that judging one point is charged.
_REPLAY = 50_000


@dataclass(frozen=True)
class Finding:
    """A verdict that is proposed. It counts once its certificate replays or its witness is certified."""

    verdict: Verdict
    reason: str
    method: str = ""
    certificate: str | None = None
    # For a proved rate.
    constant: Fraction | None = None
    witness: Statement | None = None
    judgement: Judgement | None = None


def hints(notes: Iterable[Note]) -> list[Fact]:
    found = []
    for note in (note for note in notes if note.role == "hint"):
        lemma, arguments, *binders = note.origin
        proof = cite(lemma, *arguments)
        for variable, limits in binders:
            proof = Proof(rules.generalise, variable, limits, proof)
        found.append(Fact(note.condition, proof))
    return found


def known(problem: Problem, notes: Iterable[Note] = (), before: int | None = None) -> list[Fact]:
    """What the hypotheses give, or those before a position, with the hints of these and of other notes."""
    earlier = [note for hypothesis in problem.hypotheses[:before] for note in hypothesis.notes]
    return [*(assumed(*given) for given in problem.givens(before)), *hints([*earlier, *notes])]


class Attempt:
    """`stated` is the statement that a certificate is about, if this one has a claim that stands in for its own."""

    def __init__(
        self,
        statement: Statement,
        session: Session,
        certify: Certify,
        seed: int,
        stated: Statement | None = None,
    ) -> None:
        self.statement, self.session, self.certify, self.seed = statement, session, certify, seed
        self.stated = stated or statement
        self.effort = session.effort
        (self.claim,) = statement.claims.values()
        self.problem = Problem(statement, self.allowance(), pointwise=self.reads_functions())
        self.goal, self.notes = TRUE, list[Note]()
        self.prover = Prover(QUICK)
        # The first point at which something was certified to be undefined.
        self.undefined: Finding | None = None
        self.refuted: Finding | None = None
        self.inhabited = False
        # The work of all stages so far.
        self.spent = 0

    def reads_functions(self) -> bool:
        reads = self.statement.reach(self.claim.tree)
        has_functions = any(
            s.sort == "function" and name in reads for name, s in self.statement.symbols.items()
        )
        return has_functions and not self.statement.is_random(self.claim.tree)

    def allowance(self, share: float = 1) -> Effort:
        return self.effort.allowance(int(self.effort.limit * share))

    def stage(self, work: Callable[[], Fact | None], share: float) -> Fact | None:
        """Run one method on a share of the effort."""
        effort = self.allowance(share)
        try:
            with self.session.charging(effort):
                return work()
        except TooMuchWork:
            return None
        finally:
            self.spent += effort.spent

    def left(self, share: float, since: int) -> float:
        """What remains of a share, after the stages since `spent` had that value."""
        return share - (self.spent - since) / self.effort.limit

    def context(self, notes: Iterable[Note] = (), before: int | None = None) -> Context:
        return Context(self.session, known(self.problem, notes, before))

    def out_of_reach(self) -> Finding | None:
        """Read the claim. If that fails, the verdict."""
        try:
            self.goal, self.notes = self.problem.read_claim(self.claim.tree)
        except Undecided as error:
            return self.vacuity(0) or Finding("open", f"the prover does not apply: {error}")
        return None

    def decide(self) -> Finding:
        if found := self.out_of_reach() or self.search(rounds=3, cases=2):
            return found
        if isinstance(self.definedness, str) and self.undefined:
            return self.search(rounds=20, cases=8) or self.undefined
        context, facts = self.context(self.notes), []
        # After each of the first stages that fails, once: how many rounds and small cases to search.
        searches = {0: (10, 5), 1: (40, 20)}
        for part in _parts(self.goal):
            spent, fact = 0, None
            for position, (rlimit, depth, share) in enumerate(_SCHEDULE):
                self.prover.rlimit, before = rlimit, self.spent
                fact = self.stage(
                    partial(self.prover.prove, context, part, depth), share - spent / self.effort.limit
                )
                spent += self.spent - before
                if not fact and position in searches and (found := self.search(*searches.pop(position))):
                    return found
                if not fact and position == 0:
                    fact = self.stage(partial(by_summands, self.problem, self.claim.tree, context, part), 0.2)
                if fact:
                    facts.append(fact)
                    break
            else:
                return self.conclude(None, "no proof and no counterexample was found")
        return self.conclude(follows(self.goal, *facts), "")

    def written(
        self, statement: Statement, verdict: Verdict, facts: Sequence[Fact], **details: Any
    ) -> tuple[str, str]:
        """The methods of the first fact, and the certificate. Only now do the proofs go through the kernel."""
        theorems, methods = [], ""
        for fact in facts:
            with self.session.charging(self.allowance()):
                theorems.append(self.session.closed(fact.theorem))
            methods = methods or ", ".join(self.session.methods) or "simplification"
        return methods, certificate.write(text.statement(statement), verdict, theorems, **details)

    def conclude(self, proof: Fact | None, failure: str, **details: Any) -> Finding:
        """The verdict on a claim that is not refuted."""
        defined = self.definedness
        if found := self.refuted or self.undefined or self.vacuity(0 if self.inhabited else 2):
            return found
        if not proof:
            return Finding("open", failure)
        if isinstance(defined, str):
            return Finding("open", f"it holds wherever it is defined, but {defined}")
        method, written = self.written(self.stated, "proved", [proof, *defined], **details)
        return Finding("proved", f"it holds for all values, by {method}", method, written)

    @cached_property
    def definedness(self) -> list[Fact] | str:
        """The facts that all is defined, or what stands in the way. A point that shows it is looked for."""
        facts, has_searched = [], False
        for before, notes in self.problem.definedness(self.notes):
            context = self.context(notes, before)
            for note in (note for note in notes if note.is_needed):
                prove = partial(Prover(QUICK).prove, context, note.condition)
                fact = self.stage(partial(context.holds, note.condition), 0.015) or self.stage(
                    partial(prove, 1), 0.015
                )
                if not (fact or has_searched or self.undefined):
                    has_searched, self.refuted = True, self.search(rounds=6, cases=8, faults=True)
                fact = fact or (None if self.undefined else self.stage(partial(prove, 3), 0.05))
                if not fact:
                    return f"`{note.text}` was not shown"
                facts.append(fact)
        return self.problem.gap or list(dict.fromkeys(facts))

    def vacuity(self, depth: int) -> Finding | None:
        """A set of hypotheses in conflict, from which none can be dropped."""

        def conflict(names: Iterable[str]) -> Fact | None:
            return self.conflict([fact for fact in known(self.problem) if fact.sources <= {*names}], depth)

        names = list(self.statement.hypotheses)
        absurdity = conflict(names) if names else None
        if absurdity is None:
            return None
        for name in names[::-1]:
            others = [other for other in names if other != name]
            if others and (shorter := conflict(others)):
                names, absurdity = others, shorter
        return Finding(
            "vacuous",
            "",
            "a contradiction in the hypotheses",
            self.written(self.stated, "vacuous", [absurdity])[1],
        )

    def conflict(self, facts: list[Fact], depth: int) -> Fact | None:
        return self.stage(lambda: contradiction(Context(self.session, facts), depth), 0.015)

    def search(self, rounds: int, cases: int, faults: bool = False) -> Finding | None:
        """A certified refutation. With `faults`, look only for undefined points."""
        effort, statement = self.allowance(0.03 + rounds / 4000), self.statement
        with suppress(Undecided), self.session.charging(effort):
            for case, search in self._searches(effort, cases, faults):
                points = search.sampled(self.seed, rounds if case is statement else 1 + rounds // 5)
                found = self._replay(case, search, islice(points, 4))
                if rounds > 3 or not search.inhabited:
                    found = found or self._replay(case, search, search.solved())
                for model in self.prover.models[:4] if case is statement else ():
                    found = found or self._replay(case, search, search.near(model))
                self.inhabited |= search.inhabited and search.is_complete
                if found or (faults and self.undefined):
                    return found
        return None

    def _cases(self, limit: int) -> Iterator[Statement]:
        """The statement itself and, if it has families or vectors, its small cases."""
        given = [h.condition for h in self.problem.hypotheses if h.condition]
        plain = [part for c in given for part in conjuncts(c) if not reads_function(self.statement, part)]
        names = size_symbols(self.statement, [self.goal, needs(self.notes), *plain])
        if not names or is_numeric(self.goal):
            yield self.statement
        yield from small_cases(self.statement, names, limit) if names else ()

    def _searches(self, effort: Effort, cases: int, faults: bool) -> Iterator[tuple[Statement, PointSearch]]:
        for case in self._cases(cases):
            problem = Problem(case, effort, coordinates="d" in case.rules)
            goal, notes = problem.read(self.claim.tree)
            given = [[needs(h.notes), *[own.condition for own in h.givens]] for h in problem.hypotheses]
            allowed = [condition for group in given for condition in group]
            targets = [(allowed, implies(needs(notes), goal))]
            if faults:
                targets = [(allowed, note.condition) for note in notes if note.is_needed]
                for n, hypothesis in enumerate(problem.hypotheses):
                    targets.append(([c for group in given[:n] for c in group], needs(hypothesis.notes)))
            for hypotheses, wanted in targets:
                if (wanted != TRUE or not faults) and FALSE not in hypotheses and is_numeric(wanted):
                    if any(DIMENSION in condition.free for condition in (wanted, *hypotheses)):
                        hypotheses = [*hypotheses, ge(DIMENSION.poly)]
                    yield case, PointSearch(hypotheses, wanted, self.session, problem.lowering.symbols)

    def _replay(self, case: Statement, search: PointSearch, points: Iterable[Point]) -> Finding | None:
        for point in points:
            simple = search.simplified(point)
            for candidate in [simple] if simple == point else [simple, point]:
                search.effort.spend(_REPLAY, "the search")
                witness, judgement = self.certify(at_point(case, candidate))
                found = Finding(judgement.verdict, judgement.reason, "exact replay of a point")
                found = replace(found, witness=witness, judgement=judgement)
                if judgement.verdict == "refuted":
                    return found
                if judgement.verdict == "vacuous" and not search.is_complete:
                    # Many ways to complete the point may have been tried.
                    search.effort.spend(4 * _REPLAY, "the search")
                if judgement.verdict == "undefined":
                    self.undefined = self.undefined or found
                    return None
        return None


def _parts(goal: Condition) -> list[Condition]:
    """Goals that together give this one, such as the links of a chain under its premises."""
    if goal.op == "and":
        return [part for conjunct in goal.args for part in _parts(conjunct)]
    if goal.op == "or" and goal.args:
        return [either(*goal.args[:-1], part) for part in _parts(goal.args[-1])]
    return [goal]


def contradiction(context: Context, depth: int) -> Fact | None:
    """That the facts cannot all hold. With some `depth`, tactics try to disprove each from the others."""
    prover, session = Prover(QUICK), context.session
    facts = [
        f
        for f in context.facts
        if not any(a.op == "all" and a.args[0].is_vector for a in subatoms(f.condition))
    ]
    if found := prover.prove(Context(session, facts), FALSE, 0):
        return found
    for fact in reversed(facts if depth else []):
        condition = fact.condition
        is_plain = all(atom.is_variable or atom.is_opaque for atom in condition.inside)
        if fact.sources and condition.op in ("ge", "gt", "eq", "ne") and not is_plain:
            others = Context(session, [other for other in context.facts if other != fact])
            denials = (
                [gt(condition.args[0] * side) for side in (1, -1)]
                if condition.op == "eq"
                else [negation(condition)]
            )
            for denial in denials:
                if found := prover.prove(others, denial, depth):
                    return session.arithmetic(FALSE, fact, found)
    return None
