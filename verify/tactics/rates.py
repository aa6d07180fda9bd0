"""Claims with `O` and `Otilde`: proved with a constant, or refuted along a curve."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from verify.errors import Undecided
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind, conjuncts, number, transform, walk
from verify.tactics import Certify, Finding
from verify.tactics.curves import Curves
from verify.tactics.inquiry import Inquiry
from verify.tactics.session import Session
from verify.tactics.tactics import QUICK, Prover

_RATES = ("O", "Otilde")
_BITS = 40
_LOGARITHMS = (0, 1, 3)


def is_rate(tree: Expr) -> bool:
    return any(part.op in _RATES for part in walk(tree))


def _rewritten(tree: Expr, link: Callable[[Expr, Expr], Expr]) -> Expr:
    """`tree` with each comparison of a and a rate replaced by `link(a, rate)`."""

    def change(part: Expr) -> Expr:
        if any(arg.op in _RATES for arg in part.args):
            return replace(link(*part.args[:: -1 if part.op == "ge" else 1]), place=part.place)
        return replace(part, op="and") if part.op == "chain" else part

    return transform(tree, change)


def _truth(op: str, *args: Expr) -> Expr:
    return Expr(op, args, kind=Kind.TRUTH)


def at_one_point(tree: Expr) -> Expr:
    """What a rate says of a single point: its parts are defined, and a <= 0 if b <= 0."""

    def link(a: Expr, rate: Expr) -> Expr:
        logs = [Expr("log", (u,), place=rate.place) for u in rate.args[1:]]
        bound = _truth("le", a, Expr("if", (_truth("gt", rate.args[0], number(0)), a, number(0))))
        return _truth("and", bound, *[_truth("eq", log, log) for log in logs]) if logs else bound

    return _rewritten(tree, link)


def _with_constant(tree: Expr, constant: int, logarithms: int) -> Expr:
    def link(a: Expr, rate: Expr) -> Expr:
        bound = Expr("mul", (number(constant), rate.args[0]))
        for u in rate.args[1:] * logarithms:
            bound = Expr("mul", (bound, Expr("add", (number(1), Expr("abs", (Expr("log", (u,)),))))))
        return _truth("le", a, bound)

    return _rewritten(tree, link)


class Rates:
    def __init__(self, statement: Statement, session: Session, certify: Certify, seed: int) -> None:
        self.statement = statement
        (self.claim,) = statement.claims.values()
        self.inquiry = Inquiry(statement.claiming(at_one_point(self.claim.tree)), session, certify, seed)

    def decide(self) -> Finding:
        found = self._decide()
        if found.witness and found.judgement:
            # The judgement is of `at_one_point`. The evaluator could not repeat it on the rate itself.
            witness = replace(found.witness, claims=self.statement.claims)
            found = replace(found, witness=witness, judgement=None)
            if found.verdict == "refuted" and not any(map(_has_plain_link, conjuncts(self.claim.tree))):
                reason = "at an allowed point the bounded side is positive and the rate is not, so no constant will do"
                return replace(found, reason=reason)
        return found

    def _decide(self) -> Finding:
        inquiry = self.inquiry
        if found := inquiry.out_of_reach():
            return found
        curves = [Curves(inquiry, self.statement, *link) for link in _links(self.claim.tree, ())]
        for curve in curves:
            if found := curve.replayed():
                return found
        if found := inquiry.hunt(rounds=3, cases=4):
            return found
        proof = self._proof(magnitudes=True)
        for curve in () if proof else curves:
            with suppress(Undecided):
                if found := curve.search():
                    return found
        proof = proof or self._proof(magnitudes=False)
        if not proof and (found := inquiry.hunt(rounds=20, cases=8)):
            return found
        return inquiry.conclude(
            proof, "no constant was found, and no curve along which the ratio is unbounded"
        )

    def _proof(self, magnitudes: bool) -> Finding | None:
        inquiry, tree = self.inquiry, self.claim.tree
        context, steps = inquiry.context(inquiry.notes), inquiry.session.steps
        share, since = 0.06 if magnitudes else 0.04, inquiry.spent

        def holds(bits: int, logarithms: int) -> bool:
            goal, _ = inquiry.problem.read(_with_constant(tree, 2**bits, logarithms))
            prover = Prover(QUICK, magnitudes)
            return inquiry.stage(
                lambda: prover.prove(context, goal, 3), min(0.05, inquiry.left(share, since))
            )

        for logarithms in _LOGARITHMS if any(part.op == "Otilde" for part in walk(tree)) else (0,):
            start = len(steps)
            high = next(
                (bits for bits in ((_BITS,) if magnitudes else (0, 3, 20)) if holds(bits, logarithms)), None
            )
            if high is None:
                continue
            low = -1 if magnitudes else high
            while low + 1 < high:
                middle, last = min((low + high) // 2, 2 * low + 3), len(steps)
                low, high, start = (low, middle, last) if holds(middle, logarithms) else (middle, high, start)
            proof = inquiry.proof(start)
            hidden = f" and (1 + |log u|)^{logarithms}" * bool(logarithms)
            reason = f"it holds with the constant {2**high}{hidden}, by {proof.method}"
            return replace(proof, reason=reason, constant=Fraction(2**high))
        return None


def _links(tree: Expr, premises: tuple[Expr, ...]) -> Iterator[tuple[Expr, tuple[Expr, ...]]]:
    """Each comparison with a rate, and the premises under which it is claimed."""
    for part in conjuncts(tree):
        if part.op == "implies" and not is_rate(part.args[0]):
            yield from _links(part.args[1], (*premises, part.args[0]))
        elif any(arg.op in _RATES for arg in part.args):
            yield part, premises


def _has_plain_link(tree: Expr) -> bool:
    if tree.op in ("all", "implies"):
        return any(map(_has_plain_link, conjuncts(tree.args[tree.op == "implies"])))
    return not is_rate(tree)
