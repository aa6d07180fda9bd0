"""Proofs that cite other claims. A claim may cite only those that were proved before it, so there is no circle."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from verify.check import methods
from verify.check.tasks import Plan, Task
from verify.kernel.rates import is_rate
from verify.language.statement import Statement
from verify.options import Options
from verify.results import Result

_PROOF_WORK = 20_000_000
_DERIVATION_WORK = 40_000_000
# So many other claims are tried for one claim. They are those nearest before it.
_LEMMAS = 40
Proofs = dict[str, Result]


class Chain:
    """The claims of one statement. Every plan takes them in the same order, so that their tasks are shared."""

    def __init__(self, statement: Statement, options: Options) -> None:
        self.statement, self.options = statement, options
        self._focused: dict[tuple[bool, str], Statement] = {}

    @cached_property
    def _extended(self) -> Statement | None:
        return self.statement.lemmas() if self.statement.lemmas else None

    def _at(self, claim: str, extended: bool = False) -> Statement:
        if (extended, claim) not in self._focused:
            whole = (extended and self._extended) or self.statement
            self._focused[extended, claim] = whole.focused(claim)
        return self._focused[extended, claim]

    def _reads_run(self, statement: Statement) -> bool:
        """Whether the claim reads a draw, or a recurrence of vectors."""
        (claim,) = statement.claims.values()
        rules = [rule for name in statement.reach(claim.tree) for rule in statement.rules.get(name, ())]
        steps = (rule for rule in rules if rule.pattern and rule.name in statement.reach(rule.body))
        return statement.is_random(claim.tree) or any(rule.body.kind.name == "VECTOR" for rule in steps)

    def alone(self, claim: str, *, optional: bool = False) -> Plan[Result | None]:
        return (yield from self._attempt(claim, {}, optional))

    def _attempt(self, claim: str, proved: Proofs, optional: bool) -> Plan[Result | None]:
        """By the prover of facts where that applies, and else by a derivation from these claims."""
        extended = not all(name in self.statement.claims for name in (claim, *proved))
        statement, found = self._at(claim, extended), None
        if not self._reads_run(statement):
            own = self._at(claim, claim not in self.statement.claims)
            task = Task(
                methods.by_proof,
                (own, self.options.seed),
                self.options.work(_PROOF_WORK),
                "proving",
                0.05,
                0.5,
            )
            (found,) = yield [replace(task, optional=optional, key=(id(self), claim))]
            has_vectors = any(symbol.sort in ("vector", "function") for symbol in statement.symbols.values())
            if (
                (found and found.verdict != "open")
                or is_rate(statement.claims[claim].tree)
                or not (proved or has_vectors)
            ):
                return found
        lemmas = {name: (self._at(name, extended), result.certificate) for name, result in proved.items()}
        (derived,) = yield [self._deriving(statement, lemmas, optional)]
        if found and derived and derived.verdict == "open":
            return replace(found, gap=derived.gap, leads=derived.leads)
        return derived or found

    def _deriving(
        self, statement: Statement, lemmas: dict[str, tuple[Statement, str | None]], optional: bool
    ) -> Task:
        key = id(self), *statement.claims, tuple([(name, bool(proof)) for name, (_, proof) in lemmas.items()])
        work = self.options.work(_DERIVATION_WORK) if self.options.effort > 1 else _DERIVATION_WORK
        return Task(
            methods.by_derivation, (statement, lemmas), work, "deriving", 0.1, 0.7, optional=optional, key=key
        )

    def _order(self, claim: str, extended: bool) -> list[str]:
        """The claims in the order of their lines. Those that a file brings for its own proofs go first."""
        own = [
            name
            for name, formula in self.statement.claims.items()
            if name == claim or not is_rate(formula.tree)
        ]
        end = max(own.index(claim) + 1, _LEMMAS)
        brought = (
            [name for name in self._extended.claims if name not in self.statement.claims]
            if extended and self._extended
            else []
        )
        return [*brought, *own[end - _LEMMAS : end]]

    def _closure(self, claim: str, order: Sequence[str], proved: Proofs) -> Plan[Result | None]:
        """Go through the claims until this one is decided, or no more can be proved."""
        tried: dict[str, int] = {}
        found, failed = None, set[str]()
        while waiting := [
            name for name in order if name not in {*proved, *failed} and tried.get(name, -1) < len(proved)
        ]:
            for name in waiting:
                tried[name] = len(proved)
                result = yield from self._attempt(name, dict(proved), optional=name != claim)
                found = result if name == claim else found
                if result and result.verdict == "proved" and name != claim:
                    proved[name] = result
                elif result and result.verdict != "open":
                    failed.add(name)
                if claim in failed:
                    return found
        return found

    def proof(self, claim: str) -> Plan[Result | None]:
        statement, proved = self._at(claim), Proofs()
        if not self._reads_run(statement):
            task = Task(
                methods.by_proof,
                (statement, self.options.seed),
                self.options.work(_PROOF_WORK),
                "proving",
                0.05,
                0.5,
            )
            (found,) = yield [replace(task, key=(id(self), claim))]
            if not found or found.verdict != "open" or is_rate(statement.claims[claim].tree):
                return found
        elif is_rate(statement.claims[claim].tree):
            return methods.result(
                statement, "open", "the prover does not apply: the claim is a rate about a run"
            )
        found = yield from self._closure(claim, self._order(claim, False), proved)
        if (not found or found.verdict == "open") and self._extended:
            found = yield from self._closure(claim, self._order(claim, True), proved)
        self.proved[claim] = proved
        return found

    @cached_property
    def proved(self) -> dict[str, Proofs]:
        """For each claim that has been tried, those that were proved on the way."""
        return {}

    def explained(self, result: Result) -> Plan[Result]:
        """An open result, with the unproved claims from which it would follow."""
        claim, proved = result.claim, self.proved.get(result.claim)
        for extended in (False, True)[: 1 + bool(self._extended)] if proved is not None else ():
            assert proved is not None
            names = [name for name in self._order(claim, extended) if name != claim]
            if proved.keys() >= set(names):
                continue
            lemmas = {
                name: (self._at(name, extended), proved[name].certificate if name in proved else None)
                for name in names
            }
            (found,) = yield [self._deriving(self._at(claim, extended), lemmas, True)]
            if found and found.follows_from:
                return replace(result, follows_from=found.follows_from, gap=found.gap)
        return result
