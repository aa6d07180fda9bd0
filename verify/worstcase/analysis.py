"""Deciding a problem: solve, round to a certificate, and look for the instance that attains it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal

import numpy as np
from gmpy2 import mpq

from verify import limits
from verify.algebra.sparse import combine, difference
from verify.effort import Effort
from verify.errors import TooMuchWork, Unsupported
from verify.graph.node import ONE
from verify.instance.judge import Judgement
from verify.kernel import certificate, claims, rules
from verify.kernel.programs.forms import Form
from verify.kernel.programs.gram import GoalProofs, GramProof, establishes
from verify.kernel.programs.problem import Goal, Problem
from verify.kernel.programs.program import Program
from verify.kernel.programs.proofs import written
from verify.language.statement import Statement
from verify.rationals import (
    as_fraction,
    decimal,
    rational_within,
)
from verify.worstcase import rounding
from verify.worstcase.model import Model
from verify.worstcase.solver import Iterate, solve
from verify.worstcase.witness import WitnessSearch

# A value this near to the claim's own is taken for a tight claim, which needs an exact face.
_TIGHT = 1e-5
_ATTEMPTS = 4
# A certified ratio that is this near to the solver's own is good enough.
_CLOSE = 2e-6
# An iterate with a greater error than this says little of the value.
_SETTLED = 1e-2
# A retry takes all its facts at once, if there are at most this many. It drops those with more slack than these.
_WHOLE = 600
_SLACKS = (1e3, 30, 1, 1 / 30, 1e-3)


@dataclass(frozen=True)
class WorstCase:
    verdict: Literal["proved", "refuted", "open"]
    reason: str
    # Certified bounds on the highest LHS/RHS. `extremal` attains the lower one.
    worst: tuple[Fraction, Fraction] | None = None
    # Without the verdict `proved`, the certificate shows only the upper end of `worst`.
    certificate: str | None = None
    witness: Statement | None = None
    # What `judge` says of the witness.
    judgement: Judgement | None = None
    extremal: Statement | None = None
    # The upper end of `worst`, which is known even where no instance gives a lower one.
    upper: Fraction | None = None
    # Why the two ends are apart, if they are.
    shortfall: str | None = None


@dataclass
class GoalResult:
    """What was certified of one goal, and the solutions from which instances may be made."""

    evidence: GoalProofs = field(default_factory=GoalProofs)
    proved: bool = False
    leads: list[tuple[Model, Sequence[Iterate]]] = field(default_factory=list)


@np.errstate(all="ignore")
def decide(statement: Statement, problem: Problem, effort: Effort) -> WorstCase:
    if problem.broken:
        return WorstCase("open", f"the hypothesis `{problem.broken}` does not hold at these values")
    signs = [
        _nonnegative(goal.program, goal.inequality.greater, effort, GoalResult())
        for goal in problem.variances
    ]
    if None in signs:
        raise Unsupported("an oracle's variance may be negative")
    findings = [certify(goal, effort) for goal in problem.goals]
    theorem = rules.worst_case(
        problem.source, *written([own.evidence for own in findings], list(filter(None, signs))), False
    )
    holds, is_defined, upper = claims.worst_case(problem.source, theorem)
    proved = holds and is_defined
    hunt = WitnessSearch(statement, effort, upper, proved)
    with suppress(TooMuchWork):
        for finding in sorted(findings, key=lambda own: (own.proved, -(own.evidence.ratio or 0)))[:_ATTEMPTS]:
            for model, iterates in finding.leads:
                hunt.follow(model, iterates)
    highest = None if upper is None else as_fraction(upper)
    text = certificate.write(
        problem.source, "proved" if proved else "open", [theorem], worst=None if upper is None else str(upper)
    )
    result = WorstCase(
        "open",
        "",
        worst=None if highest is None or hunt.lower is None else (as_fraction(hunt.lower), highest),
        certificate=text if proved or upper is not None else None,
        extremal=hunt.extremal,
        upper=highest,
        shortfall=_shortfall(problem, upper, hunt.lower),
    )
    if hunt.witness and hunt.judgement:
        return replace(
            result,
            verdict="refuted",
            reason=hunt.judgement.reason,
            witness=hunt.witness,
            judgement=hunt.judgement,
        )
    bound = "" if upper is None else f"LHS/RHS is at most {decimal(upper, 9, up=True)}"
    if proved:
        reason = "an exact certificate covers every function and dimension"
        return replace(result, verdict="proved", reason=reason + (bound and f": {bound}"))
    reason = "the worst-case program gave neither a certificate nor an instance that breaks the claim"
    unused = ", ".join(f"`{name}`" for name in problem.unused)
    return replace(
        result, reason=reason + (bound and f"; {bound}") + (unused and f"; it leaves out {unused}")
    )


def _shortfall(problem: Problem, upper: mpq | None, lower: mpq | None) -> str | None:
    if not any(goal.inequality.has_ratio for goal in problem.goals):
        return None
    if upper is not None and lower is not None and lower >= upper - limits.GAP * abs(upper):
        return None
    causes = [f"it leaves out `{name}`" for name in problem.unused]
    causes += dict.fromkeys(cause for goal in problem.goals for cause in _relaxations(goal.program))
    found = "the program bounds no ratio" if upper is None else "no instance was fitted at the upper end"
    return found + f"; {', and '.join(causes)}" * bool(causes)


def _relaxations(program: Program) -> Iterator[str]:
    given, space = program.given, program.space
    if any(not space.atoms[atom].is_biased for atom in space.variances):
        yield "it knows the noise only by its first two moments"
    if any(not universal.is_of_a_noun for universal in given.universals):
        yield "it uses an `all` only at the points that occur"
    subjects = [subject for subject, *_ in given.nouns]
    if len(set(subjects)) < len(subjects) or any(own == "linear" for _, own in given.shown):
        yield "it takes the properties of an operator one at a time"
    if any(known.quadratic or len(known.function.parts) > 1 for known in given.classes.values()):
        yield "it relaxes `quadratic` and the properties of sums"
    if any(solution.products for solution in space.solutions.values()):
        yield "it knows a line search only by its right angles"


def certify(goal: Goal, effort: Effort) -> GoalResult:
    lesser, greater, strict, _, has_ratio = goal.inequality
    finding = GoalResult()
    if has_ratio and greater:
        model = Model(goal.program, (lesser, greater))
        iterates = solve(model, effort)
        finding.leads.append((model, iterates))
        ratio, bound = _ratio(model, iterates, lesser, greater)
        least = _settled(iterates)
        for other, solved in _retries(model, iterates, effort) if not _is_close(ratio, least) else ():
            found = [(ratio, bound), _ratio(other, solved, lesser, greater)]
            ratio, bound = min(found, key=lambda own: (own[0] is None, own[0]))
            if least == np.inf and len(other.rows) == len(model.rows) and not other.crossed.size:
                finding.leads.insert(0, (other, solved))
            if _is_close(ratio, least := min(least, _settled(solved))):
                break
        below = ratio is not None and ratio < 1
        sign = _nonnegative(goal.sign_program, greater, effort, GoalResult()) if below else None
        finding.evidence = GoalProofs(ratio, bound, sign)
        finding.proved = establishes(goal, finding.evidence) if strict else ratio == 1 or bool(sign)
    if not finding.proved:
        margin = _nonnegative(goal.program, difference(greater, lesser), effort, finding)
        finding.evidence = replace(finding.evidence, margin=margin)
        finding.proved = margin is not None and not strict
    return finding


def _retries(
    model: Model, iterates: Sequence[Iterate], effort: Effort
) -> Iterator[tuple[Model, Sequence[Iterate]]]:
    """The program solved again, with less and less of what leaves the dual no interior.

    Where the solutions are unbounded, the facts whose slack grows with them have the multiplier 0 in every proof.
    Without those, the directions of growth are symmetries, or directions whose length nothing reads.
    """
    if not model.first.all() and len(model.rows) <= _WHOLE:
        model = model.only(np.ones_like(model.first))
        yield model, (iterates := solve(model, effort))
    least = np.inf
    for limit in (np.inf, *_SLACKS):
        if limit < np.inf:
            best = min(iterates, key=lambda iterate: iterate.error)
            chosen = model.equality | (model.slacks(best.factor, best.variables) < limit)
            if chosen.all() or chosen.sum() > _WHOLE:
                continue
            model = model.only(chosen)
            yield model, (iterates := solve(model, effort))
        if face := model.on_its_face():
            yield face, (solved := solve(face, effort))
            if _settled(solved) < np.inf:
                model, iterates = face, solved
        least = min(least, value := _settled(iterates))
        if value == np.inf or value > least + _SETTLED * abs(least):  # a fact that matters is gone
            return


def _is_close(ratio: mpq | None, value: float) -> bool:
    return ratio is not None and value < np.inf and ratio <= value + _CLOSE * abs(ratio)


def _settled(iterates: Sequence[Iterate]) -> float:
    """The solver's value, or infinity if it came near none."""
    return _best(iterates) if any(iterate.error < _SETTLED for iterate in iterates) else np.inf


def _ratio(
    model: Model, iterates: Sequence[Iterate], lesser: Form, greater: Form
) -> tuple[mpq | None, GramProof | None]:
    def margin(ratio: mpq) -> Form:
        return combine([(ratio, greater), (-ONE, lesser)])

    if _settles_near(iterates, 1) and (proof := rounding.on_face(model, margin(ONE), iterates)):
        return ONE, proof
    # A ratio just above the iterate's own makes room, where the solver never quite became feasible.
    raised = [(it.value + room * abs(it.value), it) for it in _feasible(iterates) for room in (0, 1e-7, 1e-5)]
    for value, iterate in sorted(raised, key=lambda pair: pair[0]):
        ratio = mpq(float(value))
        if proof := rounding.interior(model, margin(ratio), iterate):
            return ratio, proof
    best = min(iterates, key=lambda iterate: iterate.error, default=None)
    if best is not None and best.error < _TIGHT:  # the dual has no interior
        ratio = rational_within(best.value, 10 * best.error * max(abs(best.value), 1e-3))
        if proof := rounding.on_face(model, margin(ratio), iterates):
            return ratio, proof
    return None, None


def _nonnegative(program: Program, form: Form, effort: Effort, finding: GoalResult) -> GramProof | None:
    if proof := rounding.without_facts(program, form):
        return proof
    model = Model(program, (difference({}, form), {}))
    iterates = solve(model, effort, by_trace=True)
    finding.leads.append((model, iterates))
    proof = _sign(model, form, iterates)
    if proof is None and _best(iterates) < _TIGHT * model.magnitude and (face := model.on_its_face()):
        return _sign(face, form, solve(face, effort, by_trace=True))
    return proof


def _sign(model: Model, form: Form, iterates: Sequence[Iterate]) -> GramProof | None:
    for iterate in _feasible(iterates):
        if iterate.value < 0 and (proof := rounding.interior(model, form, iterate)):
            return proof
    return rounding.on_face(model, form, iterates) if _settles_near(iterates, 0, model.magnitude) else None


def _best(iterates: Sequence[Iterate]) -> float:
    return float(min(iterates, key=lambda iterate: iterate.error).value) if iterates else np.inf


def _settles_near(iterates: Sequence[Iterate], value: float, unit: float = 1) -> bool:
    best = min(iterates, key=lambda iterate: iterate.error, default=None)
    return best is not None and abs(best.value - value) < _TIGHT * unit


def _feasible(iterates: Sequence[Iterate]) -> Iterator[Iterate]:
    """The iterates with the least values first. Later ones leave more room for rounding."""
    usable = [iterate for iterate in iterates if iterate.residual < 1e-6 and abs(iterate.value) < 1e40]
    yield from sorted(usable, key=lambda iterate: iterate.value)[:12]
