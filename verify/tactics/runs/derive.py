"""The search for a certificate of a claim about a run, from the hypotheses and from other claims."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from verify.algebra.build import TRUE, implies
from verify.algebra.sorts import Invalid
from verify.algebra.terms import Atom, Condition
from verify.effort import Effort
from verify.errors import TooMuchWork, Undecided
from verify.kernel import certificate
from verify.kernel.problem import Problem
from verify.kernel.run import Run
from verify.kernel.runs.past import Past
from verify.language import text
from verify.language.statement import Statement
from verify.rationals import readable_within
from verify.smt import Solver
from verify.tactics.attempt import known
from verify.tactics.context import Context
from verify.tactics.facts import Fact, assumed
from verify.tactics.runs.goals import Goals
from verify.tactics.runs.splicing import spliced
from verify.tactics.runs.theory import Theory
from verify.tactics.session import Session

# Each with its certificate, if it is proved.
Lemmas = Mapping[str, tuple[Statement, str | None]]
_LEADS = 3


@dataclass(frozen=True)
class Derivation:
    """Without a certificate, `uses` are the unproved lemmas from which the claim follows."""

    reason: str
    certificate: str | None = None
    uses: tuple[str, ...] = ()
    method: str = ""
    leads: tuple[dict[str, Fraction], ...] = ()


def derive(statement: Statement, lemmas: Lemmas, effort: Effort) -> Derivation:
    with Solver(effort) as solver:
        try:
            return _Search(statement, lemmas, Session(solver, effort)).derivation()
        except Undecided as error:
            effort.note(error)
            return Derivation(f"the search for a proof stopped: {error}")
        except Invalid as error:
            return Derivation(f"the kernel refused a step: {error}")
        except RecursionError:
            return Derivation("the formulas nest too deeply for the prover")


class _Search:
    def __init__(self, statement: Statement, lemmas: Lemmas, session: Session) -> None:
        self.lemmas, self.session, self.effort = lemmas, session, session.effort
        self.run = Run(text.statement(statement), self.effort)
        (self.claim,) = self.run.statement.claims.values()
        self.problem = Problem(self.run.statement, self.effort)
        self.goal, self.notes = self.problem.read(self.claim.tree)
        self.cited = dict(self._cited())
        trees = {name: lemmas[name][0].claims[name].tree for name in self.cited}
        self.goals = Goals(Theory(self.run, trees, self.problem.lowering.families), self.problem.curvatures())

    def _cited(self) -> Iterator[tuple[str, tuple[Condition, Condition]]]:
        """Each lemma's own premise and its claim."""
        for name, (statement, _) in self.lemmas.items():
            premise = [None, *statement.hypotheses.values()][-1]
            own = premise if premise and premise.place == statement.claims[name].place else None
            try:
                problem = Problem(replace(statement, hypotheses={}), self.effort)
                yield (
                    name,
                    (
                        problem.read(own.tree)[0] if own else TRUE,
                        problem.read(statement.claims[name].tree)[0],
                    ),
                )
            except TooMuchWork:
                raise
            except Undecided:
                continue

    def _context(self, before: int | None = None) -> Context:
        problem = self.problem
        facts = [*known(problem, (), before), *[assumed(*given) for given in problem.on_run(before)]]
        facts += map(assumed, self.run.laws)
        if before is None:
            facts += [assumed(*given) for given in problem.interpolations()]
            facts += [assumed(implies(*parts), frozenset([name])) for name, parts in self.cited.items()]
        return Context(self.session, facts)

    def derivation(self) -> Derivation:
        groups = self.problem.definedness(self.notes)
        self.problem.read_sequences()
        context = self._context()
        proof = self.goals.prove(context, self.goal)
        if proof is None:
            return self._failure()
        facts = [proof]
        for before, notes in groups:
            needed = {note.condition: note for note in notes if note.is_needed}
            own = context if before is None or not needed else self._context(before)
            for note in needed.values():
                if not (fact := self.goals.defined(own, note.condition)):
                    return Derivation(f"it holds wherever it is defined, but `{note.text}` was not shown")
                facts.append(fact)
        for note in Past(self.run).hindsight():
            plain = Context(self.session, known(self.problem, (), None))
            if not (fact := self.goals.defined(plain, note.condition)):
                return Derivation(f"it holds wherever it is defined, but `{note.text}` was not shown")
            facts.append(fact)
        if self.problem.gap:
            return Derivation(f"it holds wherever it is defined, but {self.problem.gap}")
        with self.effort.limited_to(self.effort.spent + self.effort.limit):
            return self._written(facts)

    def _written(self, facts: list[Fact]) -> Derivation:
        theorems = [self.session.closed(fact.theorem) for fact in facts]
        assumptions = frozenset().union(*[theorem.hypotheses for theorem in theorems])
        uses = tuple([name for name, parts in self.cited.items() if implies(*parts) in assumptions])
        if unproved := tuple([name for name in uses if self.lemmas[name][1] is None]):
            return Derivation(
                f"it follows from {_listed(unproved)}, which {'are' if unproved[1:] else 'is'} not proved",
                uses=unproved,
            )
        method = ", ".join(self.session.methods) or "simplification"
        reason = f"it holds for all values, by {method}" + f", from {_listed(uses)}" * bool(uses)
        written = certificate.write(self.run.source, "proved", theorems)
        lemmas = [(*self.cited[name], str(self.lemmas[name][1])) for name in uses]
        return Derivation(reason, spliced(written, lemmas) if lemmas else written, uses, method)

    def _failure(self) -> Derivation:
        theory = self.goals.theory
        leads = [lead for miss in theory.misses[:_LEADS] if (lead := self._readable(miss))]
        reason = theory.obstacle or "no multiples of the hypotheses and the lemmas leave a sum of squares"
        if leads and not theory.obstacle:
            reason += " near " + ", ".join(f"{name} = {value}" for name, value in leads[0].items())
        return Derivation(reason, leads=tuple(leads))

    def _readable(self, constants: Mapping[Atom, Any]) -> dict[str, Fraction]:
        """The real symbols among them. Sizes are left to the search, since the box takes them for reals."""
        symbols = self.run.statement.symbols
        reals = {
            a.name: float(v)
            for a, v in constants.items()
            if a.op == "real" and a.is_variable and a.name in symbols
        }
        return {
            name: readable_within(reals[name], abs(reals[name]) / 2000) for name in symbols if name in reals
        }


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)
