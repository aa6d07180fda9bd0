"""Claims with `O` and `Otilde`: proved with a constant, or refuted along a curve."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

from verify.errors import Undecided
from verify.kernel.rates import at_one_point, is_rate, links, with_constant
from verify.language.statement import Statement
from verify.language.tree import Expr, conjuncts, walk
from verify.tactics.attempt import Attempt, Certify, Finding
from verify.tactics.curves import Curves
from verify.tactics.facts import Fact
from verify.tactics.prover import QUICK, Prover
from verify.tactics.session import Session

_BITS = 40
_LOGARITHMS = (0, 1, 3)


class Rates:
    def __init__(self, statement: Statement, session: Session, certify: Certify, seed: int) -> None:
        self.statement = statement
        (self.claim,) = statement.claims.values()
        self.attempt = Attempt(
            statement.claiming(at_one_point(self.claim.tree)), session, certify, seed, statement
        )

    def decide(self) -> Finding:
        found = self._decide()
        if found.witness and found.judgement:
            # The judgement is of `at_one_point`. The evaluator could not repeat it on the rate itself.
            found = replace(found, witness=replace(found.witness, claims=self.statement.claims))
            if found.verdict == "refuted" and not any(map(_has_plain_link, conjuncts(self.claim.tree))):
                reason = "at an allowed point the bounded side is positive and the rate is not, so no constant will do"
                return replace(found, reason=reason)
        return found

    def _decide(self) -> Finding:
        attempt = self.attempt
        if found := attempt.out_of_reach():
            return found
        curves = [
            Curves(attempt, self.statement, position) for position, _ in enumerate(links(self.claim.tree))
        ]
        for curve in curves:
            if found := curve.replayed():
                return found
        if found := attempt.search(rounds=3, cases=4):
            return found
        proof = self._proof(magnitudes=True)
        for curve in () if proof else curves:
            with suppress(Undecided):
                if found := curve.search():
                    return found
        proof = proof or self._proof(magnitudes=False)
        if not proof:
            failure = "no constant was found, and no curve along which the ratio is unbounded"
            return attempt.search(rounds=20, cases=8) or attempt.conclude(None, failure)
        fact, bits, logarithms = proof
        found = attempt.conclude(fact, "", rate=[bits, logarithms])
        hidden = f" and (1 + |log u|)^{logarithms}" * bool(logarithms)
        reason = f"it holds with the constant {2**bits}{hidden}, by {found.method}"
        return (
            replace(found, reason=reason, constant=Fraction(2**bits)) if found.verdict == "proved" else found
        )

    def _proof(self, magnitudes: bool) -> tuple[Fact, int, int] | None:
        """With the constant's binary logarithm, and the power of the hidden logarithm."""
        attempt, tree = self.attempt, self.claim.tree
        context = attempt.context(attempt.notes)
        share, since = 0.06 if magnitudes else 0.04, attempt.spent

        def shown(bits: int, logarithms: int) -> Fact | None:
            goal, _ = attempt.problem.read(with_constant(tree, bits, logarithms))
            prove = partial(Prover(QUICK, magnitudes).prove, context, goal, 3)
            return attempt.stage(prove, min(0.05, attempt.left(share, since)))

        for logarithms in _LOGARITHMS if any(part.op == "Otilde" for part in walk(tree)) else (0,):
            for high in (_BITS,) if magnitudes else (0, 3, 20):
                if fact := shown(high, logarithms):
                    low = -1 if magnitudes else high
                    while low + 1 < high:
                        middle = min((low + high) // 2, 2 * low + 3)
                        sharper = shown(middle, logarithms)
                        low, high, fact = (low, middle, sharper) if sharper else (middle, high, fact)
                    return fact, high, logarithms
        return None


def _has_plain_link(tree: Expr) -> bool:
    if tree.op in ("all", "implies"):
        return any(map(_has_plain_link, conjuncts(tree.args[tree.op == "implies"])))
    return not is_rate(tree)
