"""The verdict on a claim: a short hunt for a counterexample, then proofs and longer hunts in turn."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

from verify.algebra.build import FALSE, TRUE, both, conjuncts, either, gt, implies, negation
from verify.algebra.terms import Condition, subatoms
from verify.effort import Effort
from verify.errors import TooMuchWork, Undecided, Unsupported
from verify.instance.judge import cannot_hold
from verify.language.statement import Statement
from verify.tactics import Certify, Finding
from verify.tactics.context import Context
from verify.tactics.lower import Note
from verify.tactics.problem import Fact, Problem
from verify.tactics.refute import Hunt, Point, at_point, is_numeric
from verify.tactics.session import Session
from verify.tactics.sizes import reads_function, size_symbols, small_cases
from verify.tactics.summands import by_summands
from verify.tactics.tactics import QUICK, THOROUGH, Prover

# z3's limit, the depth of tactics, and the share of the effort that one part of a goal may take by the end of
# the stage. A stage reuses the results of those before it.
_SCHEDULE = ((QUICK, 1, 0.03), (QUICK, 5, 0.13), (THOROUGH, 0, 0.14), (THOROUGH // 3, 5, 0.15))
# The work that one replay is charged, and the most for a proof that is tried again with fewer hypotheses.
_REPLAY = 50_000
_SHORT = 120_000


def needs(notes: Iterable[Note]) -> Condition:
    return both(*[note.condition for note in notes if note.role != "hint"])


def hints(notes: Iterable[Note]) -> list[Fact]:
    return [Fact(note.condition) for note in notes if note.role == "hint"]


class Inquiry:
    def __init__(self, statement: Statement, session: Session, certify: Certify, seed: int) -> None:
        self.statement, self.session, self.certify, self.seed = statement, session, certify, seed
        self.effort = session.effort
        (self.claim,) = statement.claims.values()
        reads = statement.reach(self.claim.tree)
        has_functions = any(s.sort == "function" and name in reads for name, s in statement.symbols.items())
        pointwise = has_functions and not statement.is_random(self.claim.tree)
        self.problem = Problem(statement, self.allowance(), pointwise=pointwise)
        self.goal, self.notes = TRUE, list[Note]()
        self.prover = Prover(QUICK)
        # The first point at which something was certified to be undefined.
        self.undefined: Finding | None = None
        self.refuted: Finding | None = None
        self.inhabited = False
        # The work of all stages so far.
        self.spent = 0

    def allowance(self, share: float = 1) -> Effort:
        return self.effort.allowance(int(self.effort.limit * share))

    def stage(self, work: Callable[[], bool], share: float) -> bool:
        """Run one method on a share of the effort."""
        effort = self.allowance(share)
        try:
            with self.session.charging(effort):
                return self.session.attempt(work)
        except TooMuchWork:
            return False
        finally:
            self.spent += effort.spent

    def left(self, share: float, since: int) -> float:
        """What remains of a share, after the stages since `spent` had that value."""
        return share - (self.spent - since) / self.effort.limit

    def context(self, notes: Iterable[Note] = (), before: int | None = None) -> Context:
        return Context(self.session, [*self.problem.facts(before), *hints(notes)])

    def out_of_reach(self) -> Finding | None:
        """Read the claim. If that fails, the verdict."""
        try:
            if self.statement.is_random(self.claim.tree):
                raise Unsupported("the claim is about a random run")
            self.goal, self.notes = self.problem.read(self.claim.tree)
            if self.problem.lowering.opaque:
                raise Unsupported("the claim reads iterates, `top`, or a gradient with no simple formula")
        except Undecided as error:
            return self.vacuity(0) or Finding("open", f"the prover does not apply: {error}")
        return None

    def decide(self) -> Finding:
        if found := self.out_of_reach() or self.hunt(rounds=3, cases=2):
            return found
        if self.doubt and self.undefined:
            return self.hunt(rounds=20, cases=8) or self.undefined
        context, start, before = self.context(self.notes), len(self.session.steps), self.spent
        detours = [
            lambda: self.hunt(rounds=10, cases=5) or self._by_summands(context),
            lambda: self.hunt(rounds=40, cases=20),
        ]
        deepest, taken = 0, set[int]()
        for part in _parts(self.goal):
            since = self.spent
            for position, (rlimit, depth, share) in enumerate(_SCHEDULE):
                self.prover.rlimit, deepest = rlimit, max(deepest, depth)
                if self.stage(partial(self.prover.prove, context, part, depth), self.left(share, since)):
                    break
                if position < len(detours) and position not in taken:
                    taken.add(position)
                    since -= self.spent
                    if found := detours[position]():
                        return found
                    since += self.spent
            else:
                return self.conclude(None, "no proof and no counterexample was found")
        return self.conclude(self._trimmed(self.proof(start), deepest, self.spent - before), "")

    def _by_summands(self, context: Context) -> Finding | None:
        tree, start = by_summands(self.statement, self.claim.tree), len(self.session.steps)
        if tree == self.claim.tree:
            return None
        parts, prover = _parts(self.problem.read(tree)[0]), Prover(QUICK)
        stages = (self.stage(partial(prover.prove, context, part, 7), 0.05) for part in parts)
        if self.session.attempt(lambda: all(stages), "comparing summands in order"):
            return self.conclude(self.proof(start), "")
        return None

    def proof(self, start: int) -> Finding:
        method = self.session.methods(start) or "simplification"
        used = self.session.used(self.statement.hypotheses, start)
        return Finding("proved", f"it holds for all values, by {method}", method, used)

    def _trimmed(self, proof: Finding, depth: int, cost: int) -> Finding:
        """Simplifying a fact that was not needed may have drawn in others, so a short proof is tried without each."""
        used = proof.used
        for name in used[::-1] if cost <= _SHORT and used[1:] else ():
            others = tuple(other for other in used if other != name)
            facts = [fact for fact in self.problem.facts() if fact.sources <= {*others}]
            context = Context(self.session, [*facts, *hints(self.notes)])
            if self.stage(partial(self.prover.prove, context, self.goal, depth), cost / self.effort.limit):
                used = others
        return replace(proof, used=used)

    def conclude(self, proof: Finding | None, failure: str) -> Finding:
        """The verdict on a claim that is not refuted."""
        doubt = self.doubt
        if found := self.refuted or self.undefined or self.vacuity(0 if self.inhabited else 2):
            return found
        if proof and doubt:
            return Finding("open", f"it holds wherever it is defined, but {doubt}")
        return proof or Finding("open", failure)

    @cached_property
    def doubt(self) -> str | None:
        """What stands in the way of saying that all is defined. A point that shows it is looked for."""
        groups: list[tuple[int | None, list[Note]]] = [*enumerate(h.notes for h in self.problem.hypotheses)]
        lowering = self.problem.lowering
        lowering.notes = []
        lowering.follow_run()
        of_run = [note for note in dict.fromkeys(lowering.notes) if note.role != "hint"]
        groups += [(None, self.notes), (None, [*of_run, *self.problem.dimension_notes()])]
        hunted = False
        for before, group in groups:
            context = self.context(group, before)
            for note in group:
                quick = (
                    partial(context.holds, note.condition),
                    partial(Prover(QUICK).prove, context, note.condition, 1),
                )
                if note.role == "hint" or any(self.stage(method, 0.015) for method in quick):
                    continue
                if not hunted and not self.undefined:
                    hunted, self.refuted = True, self.hunt(rounds=6, cases=8, faults=True)
                if self.undefined or not self.stage(
                    partial(Prover(QUICK).prove, context, note.condition, 3), 0.05
                ):
                    return f"`{note.text}` was not shown"
        return self.problem.gap

    def vacuity(self, depth: int) -> Finding | None:
        def conflict(names: Iterable[str]) -> bool:
            facts = [fact for fact in self.problem.facts() if fact.sources <= {*names}]
            return self.conflict(facts, depth)

        names = list(self.statement.hypotheses)
        if not names or not conflict(names):
            return None
        for name in names[::-1]:
            if conflict(others := [other for other in names if other != name]):
                names = others
        return Finding("vacuous", cannot_hold(names), "a contradiction in the hypotheses", tuple(names))

    def conflict(self, facts: list[Fact], depth: int) -> bool:
        return self.stage(lambda: contradictory(Context(self.session, facts), depth), 0.015)

    def hunt(self, rounds: int, cases: int, faults: bool = False) -> Finding | None:
        """A certified refutation. With `faults`, look only for undefined points."""
        effort, statement = self.allowance(0.03 + rounds / 4000), self.statement
        with suppress(Undecided), self.session.charging(effort):
            for case, hunt in self._hunts(effort, cases, faults):
                points = hunt.sampled(self.seed, rounds if case is statement else 1 + rounds // 5)
                found = self._replay(case, hunt, islice(points, 4))
                if rounds > 3 or not hunt.inhabited:
                    found = found or self._replay(case, hunt, hunt.solved(self.session))
                for model in self.prover.models[:4] if case is statement else ():
                    found = found or self._replay(case, hunt, hunt.near(model))
                self.inhabited |= hunt.inhabited and hunt.is_complete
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

    def _hunts(self, effort: Effort, cases: int, faults: bool) -> Iterator[tuple[Statement, Hunt]]:
        for case in self._cases(cases):
            problem = Problem(case, effort, coordinates="d" in case.rules)
            goal, notes = problem.read(self.claim.tree)
            given = [[needs(h.notes), *[c for c, sources in h.facts if sources]] for h in problem.hypotheses]
            known = [condition for group in given for condition in group]
            targets = [(known, implies(needs(notes), goal))]
            if faults:
                targets = [(known, note.condition) for note in notes if note.role != "hint"]
                for n, hypothesis in enumerate(problem.hypotheses):
                    targets.append(([c for group in given[:n] for c in group], needs(hypothesis.notes)))
            for hypotheses, wanted in targets:
                if (wanted != TRUE or not faults) and FALSE not in hypotheses and is_numeric(wanted):
                    yield case, Hunt(hypotheses, wanted, effort, problem.lowering.symbols)

    def _replay(self, case: Statement, hunt: Hunt, points: Iterable[Point]) -> Finding | None:
        for point in points:
            simple = hunt.simplified(point)
            for candidate in [simple] if simple == point else [simple, point]:
                hunt.effort.spend(_REPLAY, "the search")
                witness, judgement = self.certify(at_point(case, candidate))
                found = Finding(judgement.verdict, judgement.reason, "exact replay of a point")
                found = replace(found, witness=witness, judgement=judgement)
                if judgement.verdict == "refuted":
                    return found
                if judgement.verdict == "vacuous" and not hunt.is_complete:
                    # Many ways to complete the point may have been tried.
                    hunt.effort.spend(4 * _REPLAY, "the search")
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


def contradictory(context: Context, depth: int) -> bool:
    """Whether the facts cannot all hold. With some `depth`, tactics try to disprove each from the others."""
    prover = Prover(QUICK)
    facts = [
        fact
        for fact in context.facts
        if not any(a.op == "all" and a.args[0].is_vector for a in subatoms(fact.condition))
    ]
    if prover.prove(Context(context.session, facts), FALSE, 0):
        return True
    for fact in reversed(facts if depth else []):
        condition = fact.condition
        is_plain = all(atom.is_variable or "(" in atom.name for atom in condition.inside)
        if fact.sources and condition.op in ("ge", "gt", "eq", "ne") and not is_plain:
            others = Context(context.session, [other for other in facts if other != fact])
            denials = [negation(condition)]
            if condition.op == "eq":
                denials = [gt(condition.args[0]), gt(-condition.args[0])]
            if any(prover.prove(others, denial, depth) for denial in denials):
                return True
    return False
