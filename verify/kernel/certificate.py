"""A certificate is a statement with the log of the rules that settle its claim. docs/certificates.md has the format."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from verify.algebra.sorts import Invalid, Small, fits, require
from verify.algebra.terms import Atom, Poly
from verify.effort import Effort
from verify.errors import InputError, Undecided
from verify.kernel import claims, codec, rates
from verify.kernel.rules import RULES, Theorem
from verify.kernel.run import Run
from verify.rationals import decimal
lazy from verify.kernel.migration import from_format_1

FORMAT = 2
_WORK = 10**9


@dataclass(frozen=True)
class Established:
    claim: str
    verdict: Any
    # The hypotheses that the proof needs, or that are in conflict.
    used: tuple[str, ...]
    # How many steps rest on z3's `unsat`.
    solver_steps: int
    sentence: str


def write(source: str, verdict: str, theorems: Sequence[Theorem], **details: Any) -> str:
    """`source` is a statement with one claim. `details` are what the verdict needs beside the theorems."""
    table, numbers, steps = codec.Table(), dict[Theorem, int](), list[dict[str, Any]]()

    def written(value: Any) -> Any:
        if isinstance(value, Theorem):
            return {"step": numbers[value]}
        if isinstance(value, (Atom, Poly)):
            return {"term": table.number(value)}
        if isinstance(value, Run):
            return {"run": True}
        if value == source:
            return {"statement": True}
        return list(map(written, value)) if isinstance(value, tuple) else value

    for theorem in _in_order(theorems):
        numbers[theorem] = len(steps)
        steps.append(
            {
                "rule": theorem.rule,
                "of": written(theorem.arguments),
                "gives": table.number(theorem.conclusion),
            }
        )
    head = {"format": FORMAT, "statement": source, "verdict": verdict, **details}
    head |= {"z3": _solver_steps(list(numbers)), "theorems": [numbers[theorem] for theorem in theorems]}
    return as_text(head, table.rows, steps)


def as_text(head: Mapping[str, Any], terms: Sequence[Any], steps: Sequence[Any]) -> str:
    fields = [f' "{key}": {json.dumps(value)}' for key, value in head.items()]
    for key, rows in (("terms", terms), ("steps", steps)):
        lines = ",".join(f"\n  {json.dumps(row, separators=(',', ':'))}" for row in rows)
        fields.append(f' "{key}": [{lines}]')
    return "{\n" + ",\n".join(fields) + "\n}\n"


def _in_order(theorems: Sequence[Theorem]) -> list[Theorem]:
    """Premises first. A proof can be deeper than Python's stack."""
    done: dict[Theorem, None] = {}
    stack = list(reversed(theorems))
    while stack:
        waiting = [premise for premise in _premises(stack[-1].arguments) if premise not in done]
        if waiting:
            stack += reversed(waiting)
        else:
            done[stack.pop()] = None
    return list(done)


def _premises(value: Any) -> Iterator[Theorem]:
    if isinstance(value, Theorem):
        yield value
    elif isinstance(value, tuple):
        yield from (premise for part in value for premise in _premises(part))


def _solver_steps(steps: Sequence[Theorem]) -> int:
    return sum(step.rule == "unsatisfiable" for step in steps)


def replay(text: str) -> Established:
    """Apply every rule again. Raises `InputError` unless the certificate establishes what it says."""
    try:
        document = json.loads(text)
        return _replay(json.loads(migrated(document)) if document["format"] == 1 else document)
    except (Invalid, Undecided) as error:
        raise InputError(f"the certificate is invalid: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"the certificate is malformed: {type(error).__name__}: {error}") from None


def migrated(document: Mapping[str, Any]) -> str:
    """A certificate of format 1 in today's format."""
    arguments, fields = from_format_1(document)
    return write(document["statement"], theorems=[RULES["worst_case"](*arguments)], **fields)


def _replay(document: Mapping[str, Any]) -> Established:
    require(document["format"] == FORMAT, f"its format is not one that this release reads, 1 to {FORMAT}")
    run = Run(document["statement"], Effort(_WORK))
    (name,) = run.statement.claims
    steps = applied(document, run)
    require(document["z3"] == _solver_steps(steps), "it miscounts the steps that rest on z3")
    theorems = [codec.earlier(steps, number) for number in document["theorems"]]
    used, sentence = _conclusion(run, document, theorems)
    if document["z3"]:
        sentence += f" z3's `unsat` is trusted for {document['z3']} of its {len(steps)} steps."
    listed = tuple(name for name in run.statement.hypotheses if name in used)
    return Established(name, document["verdict"], listed, document["z3"], sentence)


def applied(document: Mapping[str, Any], run: Run) -> list[Theorem]:
    """The steps of a certificate, as theorems about this run."""
    terms, steps = codec.terms(document["terms"]), list[Theorem]()

    def read(value: Any) -> Any:
        if value in ({"statement": True}, {"run": True}):
            return run if "run" in value else run.source
        if isinstance(value, dict):
            return (
                codec.earlier(steps, value["step"])
                if "step" in value
                else codec.earlier(terms, value["term"])
            )
        return tuple(map(read, value)) if isinstance(value, list) else value

    for row in document["steps"]:
        try:
            theorem = RULES[row["rule"]](*read(row["of"]))
            require(theorem.conclusion == codec.earlier(terms, row["gives"]), "it does not give what it says")
        except Invalid as error:
            raise Invalid(f"step {len(steps)}: {error}") from None
        steps.append(theorem)
    return steps


def _conclusion(run: Run, document: Mapping[str, Any], theorems: list[Theorem]) -> tuple[set[str], str]:
    statement = run.statement
    ((name, claim),), effort = statement.claims.items(), Effort(_WORK)
    if "worst" in document:
        return set(statement.hypotheses), _worst_case(name, document, *theorems)
    match document["verdict"]:
        case "proved":
            bits, logarithms = document["rate"] if rates.is_rate(claim.tree) else (0, 0)
            require(fits((bits, logarithms), tuple[Small, Small]), "the rate's constant is out of range")
            trees = rates.with_constant(claim.tree, bits, logarithms), rates.at_one_point(claim.tree)
            used = claims.proved(run, *trees, theorems, effort)
            return used, f"The claim `{name}` holds, and is defined, at all values that the hypotheses allow."
        case "vacuous":
            return claims.vacuous(run, theorems, effort), f"The hypotheses of `{name}` cannot all hold."
        case "refuted":
            link = codec.earlier(list(rates.links(claim.tree)), document["link"])
            rates.Curve(statement, link, effort).unbounded(document["growth"], theorems)
            return (
                set(),
                f"The rate in `{name}` is false: the ratio of its sides grows like {document['growth']}.",
            )
    raise Invalid("it has no verdict that a proof can give")


def _worst_case(name: str, document: Mapping[str, Any], theorem: Theorem) -> str:
    holds, is_defined, worst = claims.worst_case(document["statement"], theorem)
    stated = document["verdict"], None if document["worst"] is None else codec.rational(document["worst"])
    require(
        stated == ("proved" if holds else "open", worst), "its proofs do not give the result that it states"
    )
    require(holds or worst is not None, "its proofs give no result")
    scope = "for every function, vector, noise law and dimension that the hypotheses allow"
    scope += "" if is_defined else " and at which no oracle's variance is negative"
    bound = "" if worst is None else f"LHS/RHS is at most {decimal(worst, 9, up=True)} wherever RHS > 0"
    if holds:
        return f"The claim `{name}` holds {scope}{bound and f', and {bound}'}."
    return f"In the claim `{name}`, {bound}, {scope}. This does not prove the claim."
