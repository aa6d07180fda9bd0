"""Proofs that cite other claims. A claim may cite only those that were proved before it, so there is no circle."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from verify.check import methods
from verify.check.tasks import Plan, Task
from verify.kernel.rates import is_rate
from verify.language.quantify import is_implicit
from verify.language.statement import Statement
from verify.language.tree import Kind, conjuncts
from verify.options import Options
from verify.results import Result

_PROOF_WORK = 20_000_000
# A derivation that fails uses all its work, so a low effort lowers it, down to the second.
_DERIVATION_WORK, _LEAST_WORK = 14_000_000, 3_000_000
# So many other claims are tried for one claim. They are those nearest before it.
_LEMMAS = 40
_MANY = 5
Proofs = dict[str, Result]


class Chain:
    """The claims of one statement. Every plan takes them in the same order, so that their tasks are shared."""

    def __init__(self, statement: Statement, options: Options) -> None:
        self.statement, self.options = statement, options
        # For each claim that has been tried, those that were proved on the way.
        self._proved: dict[str, Proofs] = {}
        self._focused: dict[tuple[bool, str], Statement] = {}
        # It marks the tasks of this chain, whose results are kept after the chain is gone.
        self._token = object()

    @cached_property
    def _extended(self) -> Statement | None:
        return self.statement.lemmas() if self.statement.lemmas else None

    def _at(self, claim: str, extended: bool = False) -> Statement:
        if (extended, claim) not in self._focused:
            whole = (extended and self._extended) or self.statement
            self._focused[extended, claim] = whole.focused(claim)
        return self._focused[extended, claim]

    def alone(self, claim: str) -> Plan[Result | None]:
        """With no other claim, for one whose verdict is known."""
        return (yield from self._attempt(claim, {}, optional=True))

    def _as_fact(self, claim: str, optional: bool) -> Plan[Result | None]:
        statement, work = self._at(claim, claim not in self.statement.claims), self.options.work(_PROOF_WORK)
        arguments, key = (statement, self.options.seed), (self._token, claim)
        (found,) = yield [
            Task(methods.by_proof, arguments, work, "proving", 0.05, 0.5, optional=optional, key=key)
        ]
        return found

    def _attempt(self, claim: str, proved: Proofs, optional: bool) -> Plan[Result | None]:
        """By the prover of facts where that applies, and else by a derivation from these claims."""
        extended = not all(name in self.statement.claims for name in (claim, *proved))
        statement, found = self._at(claim, extended), None
        if not reads_run(statement):
            found = yield from self._as_fact(claim, optional)
            if (found and found.verdict != "open") or not (proved or statement.is_spatial):
                return found
        lemmas = {name: (self._at(name, extended), result.certificate) for name, result in proved.items()}
        (derived,) = yield [self._deriving(statement, lemmas, optional)]
        if found and derived and derived.verdict == "open":
            return replace(found, gap=derived.gap, leads=derived.leads)
        return derived or found

    def _deriving(
        self, statement: Statement, lemmas: dict[str, tuple[Statement, str | None]], optional: bool
    ) -> Task:
        key = (
            self._token,
            *statement.claims,
            tuple([(name, bool(proof)) for name, (_, proof) in lemmas.items()]),
        )
        work = max(int(_DERIVATION_WORK * self.options.effort), _LEAST_WORK)
        return Task(
            methods.by_derivation,
            (statement, lemmas, statement.claims.keys() <= self.statement.claims.keys()),
            work,
            "deriving",
            0.1,
            0.5,
            optional=optional,
            key=key,
        )

    def _order(self, claim: str, extended: bool) -> list[str]:
        """Claims about constants, then those about steps, then those about the end of a run.

        Among each of these, those after `lemmas` come first. Otherwise they keep the order of their lines.
        """
        whole = (extended and self._extended) or self.statement
        names = [name for name, formula in whole.claims.items() if not is_rate(formula.tree)]
        stepwise = [name for name in names if any(map(is_implicit, conjuncts(whole.claims[name].tree)))]

        def rank(name: str) -> tuple[int, bool]:
            return reads_run(self._at(name, extended)) * (
                1 + (name not in stepwise)
            ), name in self.statement.claims

        if any(reads_run(self._at(name, extended)) for name in stepwise[:_LEMMAS]):
            names.sort(key=rank)
        end = max(names.index(claim) + 1, _LEMMAS)
        return names[end - _LEMMAS : end]

    def _orders(self, claim: str) -> Iterator[list[str]]:
        """Ever more of the claims. Lemmas that came with another file, and claims expected to fail, wait."""
        extended, own = self._extended, self._order(claim, False)
        last = extended and [*extended.claims.values()][-1].place
        place = self.statement.claims[claim].place
        is_apart = bool(last and place and last.file != place.file)
        if extended and is_apart and sum(reads_run(self._at(name)) for name in own) > 1:
            yield own
        order = self._order(claim, True) if extended else own
        yield [
            name for name in order if name == claim or self.statement.expected.get(name, "proved") == "proved"
        ]
        yield order

    def is_long(self, claim: str) -> bool:
        """Whether a proof would take long to fail: the claim is about an inner loop, or has many lemmas."""
        statement = self._at(claim)
        if not reads_run(statement):
            return False
        rules = [
            r for name in statement.reach(statement.claims[claim].tree) for r in statement.rules.get(name, ())
        ]
        stepped = {rule.pattern[n].variable for rule in rules for n in rule.stepped}
        return len(stepped) > 1 or len((self._extended or self.statement).claims) > _MANY

    def _closure(
        self, claim: str, order: Sequence[str], proved: Proofs, tried: dict[str, float]
    ) -> Plan[Result | None]:
        """Go through the claims until this one is decided, or no more can be proved.

        `tried` has how many claims were proved when each was last tried.
        """
        found = None
        while waiting := [name for name in order if name not in proved and tried.get(name, -1) < len(proved)]:
            for name in waiting:
                tried[name] = len(proved)
                result = yield from self._attempt(name, dict(proved), optional=name != claim)
                found = result if name == claim else found
                if result and result.verdict != "open":
                    if name == claim:
                        return found
                    tried[name] = math.inf
                    proved |= {name: result} if result.verdict == "proved" else {}
        return found

    def proof(self, claim: str) -> Plan[Result | None]:
        statement = self._at(claim)
        if is_rate(statement.claims[claim].tree) or not reads_run(statement):
            found = yield from self._as_fact(claim, optional=False)
            if not found or found.verdict != "open" or is_rate(statement.claims[claim].tree):
                return found
        proved, found = self._proved.setdefault(claim, {}), None
        tried: dict[str, float] = {}
        for order in self._orders(claim):
            found = (yield from self._closure(claim, order, proved, tried)) or found
            if found and found.verdict != "open":
                break
        return found

    def explained(self, result: Result) -> Plan[Result]:
        """An open result, with the unproved claims from which it would follow."""
        claim, proved = result.claim, self._proved.get(result.claim)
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


def reads_run(statement: Statement) -> bool:
    """Whether the claim reads a draw, or a recurrence of vectors."""
    (claim,) = statement.claims.values()
    rules = [rule for name in statement.reach(claim.tree) for rule in statement.rules.get(name, ())]
    vectors = (rule for rule in rules if rule.pattern and rule.body.kind is Kind.VECTOR)
    return statement.is_random(claim.tree) or any(rule.name in statement.reach(rule.body) for rule in vectors)
