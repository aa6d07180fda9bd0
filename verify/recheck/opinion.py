"""Whether a certificate's steps hold, and whether its theorem is what the statement claims."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from verify.effort import Effort
from verify.errors import Undecided, Unsupported
from verify.language.statement import Statement
from verify.recheck.algebra import BINDERS, CONDITIONS, RELATIONS, Disagreement, Node
from verify.recheck.normal import Normal
from verify.recheck.points import SAMPLES, Point, not_multiples
from verify.recheck.reading import Reading
from verify.recheck.steps import Sequent, check_steps, read_terms

# A ring has a fixed number of generators. These are for atoms that the certificate does not have.
_SPARE = 96


class Opinion(NamedTuple):
    answer: Literal["confirmed", "cannot confirm", "disagrees"]
    reason: str = ""


def recheck(certificate: str, statement: Statement, effort: Effort) -> Opinion:
    """`statement` is focused on the claim that the certificate is for."""
    try:
        _check(json.loads(certificate), statement, effort)
    except Disagreement as error:
        return Opinion("disagrees", str(error))
    except Undecided as error:
        return Opinion("cannot confirm", str(error))
    except RecursionError:
        return Opinion("cannot confirm", "the terms nest too deeply")
    return Opinion("confirmed")


def _check(document: Mapping[str, Any], statement: Statement, effort: Effort) -> None:
    if "worst" in document or "steps" not in document or document["verdict"] not in ("proved", "vacuous"):
        raise Unsupported("it is not the proof of a side fact")
    is_random = any(row.get("op") == "outcome" for row in document["terms"])
    if is_random or any(step["rule"] == "combination" for step in document["steps"]):
        raise Unsupported("it is a proof about a run")
    atoms = sum("op" in row and row["op"] not in CONDITIONS for row in document["terms"])
    form = Normal(atoms - atoms % 32 + 32 + _SPARE, effort)
    steps = check_steps(form, document["steps"], read_terms(form, document["terms"]))
    reading = Reading(form, statement, document.get("rate") or (0, 0))
    (claim,) = statement.claims.values()
    goal = form.false if document["verdict"] == "vacuous" else reading.formula(claim.tree)
    if goal is not form.true:
        first = [steps[number] for number in document["theorems"][:1]]
        _tie(reading, goal, first[0] if first else Sequent(frozenset(), form.true))
    if any(step["rule"] == "unsatisfiable" for step in document["steps"]):
        raise Unsupported("a step rests on z3")


def _tie(reading: Reading, goal: Node, theorem: Sequent) -> None:
    form, hypotheses = reading.form, reading.statement.hypotheses
    if (proved := form.rewritten(theorem.conclusion, {})) is not goal:
        if _differs(reading, proved, [goal]) or _differs_in_truth(reading, proved, goal):
            raise Disagreement("what is proved is not the claim")
        raise Unsupported("sympy cannot show that what is proved is the claim")
    assumed = [form.rewritten(term, {}) for term in sorted(theorem.hypotheses, key=hash)]
    missing, givens = {part for used in assumed for part in _conjuncts(used)}, []
    for hypothesis in hypotheses.values():
        if not missing:
            return
        with suppress(Unsupported):
            givens.append(reading.formula(hypothesis.tree))
            missing -= set(_conjuncts(givens[-1]))
    is_all_read = len(givens) == len(hypotheses)
    givens += reading.definitions()
    missing -= {part for given in givens for part in _conjuncts(given)}
    for used in assumed:
        if not missing.isdisjoint(_conjuncts(used)):
            if is_all_read and _differs(reading, used, givens):
                raise Disagreement("the proof assumes something that the statement does not")
            raise Unsupported("sympy cannot show that the statement has all that the proof assumes")


def _conjuncts(condition: Node) -> tuple[Node, ...]:
    return condition.args if condition.op == "and" else (condition,)


def _leaves(condition: Node) -> list[Node]:
    is_joined = condition.op in ("and", "or")
    return [leaf for part in condition.args for leaf in _leaves(part)] if is_joined else [condition]


def _differs(reading: Reading, term: Node, stated: list[Node]) -> bool:
    """Whether `term` has the shape of something stated, and a comparison that is clearly in none of them."""
    own, others = _leaves(term), [_leaves(condition) for condition in stated]
    # A sample point would not obey a recurrence.
    if reading.recurrences or len(own) not in map(len, others):
        return False
    theirs = [leaf for leaves in others for leaf in leaves if leaf.op in RELATIONS]
    foreign = [leaf for leaf in own if leaf.op in RELATIONS and leaf not in theirs]
    return any(all(_apart(reading.form, leaf, other) for other in theirs) for leaf in foreign if theirs)


def _differs_in_truth(reading: Reading, a: Node, b: Node) -> bool:
    if reading.recurrences or a.height or b.height:
        return False
    points = [Point(reading.form, seed) for seed in range(SAMPLES)]
    return any({point.holds(a), point.holds(b)} == {True, False} for point in points)


def _apart(form: Normal, a: Node, b: Node) -> bool:
    (p,), (q,) = a.args, b.args
    if p in (q, -q):
        return True
    # Tightening moves a bound, and sympy changes a summand as it builds a sum.
    if a.free == b.free and (
        form.is_whole(p) != form.is_whole(q) or {*_series(form, p)} != {*_series(form, q)}
    ):
        return False
    return not_multiples(form, p, q, of_any_sign=not {a.op, b.op} <= {"ge", "gt"})


def _series(form: Normal, *terms: Any) -> Iterator[Node]:
    for node in filter(lambda node: node.height, form.nodes(*terms)):
        form.spend(1)
        yield from [node] if node.op in BINDERS else _series(form, *node.args)
