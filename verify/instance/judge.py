"""The verdict on one claim at one instance. Every hypothesis is proved before the claim counts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from textwrap import shorten
from typing import Literal

from verify.effort import Effort
from verify.engines.choose import Engines
from verify.engines.enumeration import path
from verify.engines.trace import Tracer
from verify.engines.values import Undefined, Unfixed
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import Draw, Fault
from verify.instance.noise import at_entry, noise_obligations
from verify.instance.obligations import Obligation, obligations
from verify.instance.settle import Reading, Settlement, settle
from verify.language import text
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.tree import branches, free_variables, walk
from verify.vocabulary import LAWS

Verdict = Literal["proved", "refuted", "undefined", "vacuous", "open"]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    # The comparison that fails or, if none does, the one nearest to failing.
    reading: Reading | None = None
    ratio: float | None = None
    # The hypothesis that is broken, undefined or undecided.
    hypothesis: str | None = None
    # What stopped the evaluation, where that is why the verdict is `open`.
    obstacle: Undecided | None = None
    engines: tuple[str, ...] = ()

    @property
    def unfixed(self) -> Unfixed | None:
        """Set where the verdict is `open` because the statement is not an instance."""
        return self.obstacle if isinstance(self.obstacle, Unfixed) else None


def judge(statement: Statement, effort: Effort, engines: Engines | None = None) -> Judgement:
    """`statement` has one claim, as `Statement.focused` leaves it. Symbols that nothing reads may be free."""
    engines = engines or Engines()
    tracer = engines.tracer(statement, Graph(effort))
    judgement = admit(tracer, engines) or conclude(tracer, engines)
    if judgement.verdict == "open" and not judgement.unfixed:
        judgement = _breach(tracer, engines) or judgement
    return replace(judgement, engines=tuple(sorted(engines.used)))


def admit(tracer: Tracer, engines: Engines) -> Judgement | None:
    """None if every hypothesis is proved, and otherwise the verdict that follows."""
    doubt: Judgement | None = None
    for name, what, find in _hypotheses(tracer):
        fault: str | None = None
        try:
            outcome = settle(tracer.graph, find(), engines, sides=False)
        except Undefined as error:
            outcome, fault = Settlement(), _explained(tracer.statement, error.fault)
        except Undecided as error:
            outcome = Settlement(undecided=str(error), obstacle=error)
        if outcome.broken:
            where = _where(tracer.statement, outcome.broken, name)
            return Judgement("vacuous", f"{what} does not hold{where}", hypothesis=name)
        if outcome.undecided and (
            doubt is None or (isinstance(outcome.obstacle, Unfixed) and not doubt.unfixed)
        ):
            reason = f"{what} was not decided: {outcome.undecided}"
            doubt = Judgement("open", reason, hypothesis=name, obstacle=outcome.obstacle)
        if outcome.undefined:
            fault = _fault(tracer.statement, outcome.undefined)
        if fault:
            # A hypothesis need only be defined where those before it hold.
            return doubt or Judgement("undefined", f"{what} is undefined: {fault}", hypothesis=name)
    return doubt


def _breach(tracer: Tracer, engines: Engines) -> Judgement | None:
    """An oracle's terms also bind the entries that were drawn outside the ranges of its indices."""
    for oracle, scope in list(tracer.unadmitted):
        with suppress(Undecided, Undefined):
            if broken := settle(tracer.graph, [at_entry(tracer, oracle, scope)], engines, sides=False).broken:
                name = f"noise {oracle.name}"
                where = _where(tracer.statement, broken, name)
                return Judgement("vacuous", f"{_terms(oracle)} does not hold{where}", hypothesis=name)
    return None


def conclude(tracer: Tracer, engines: Engines) -> Judgement:
    """The verdict on the claim, given that the hypotheses hold."""
    (claim,) = tracer.statement.claims.values()
    try:
        outcome = settle(tracer.graph, list(obligations(tracer, claim.tree)), engines)
    except Undecided as error:
        return Judgement("open", str(error), obstacle=error)
    found = _verdict(tracer.statement, outcome)
    if tracer.degrees.is_pathwise and (found.verdict == "proved" or not tracer.degrees.is_closed(claim.tree)):
        return Judgement("open", "the claim reads a normal draw on every path, and those cannot be listed")
    return found


def cannot_hold(names: Sequence[str]) -> str:
    """The reason for `vacuous`, where these hypotheses contradict each other."""
    listed = ", ".join(f"`{name}`" for name in names)
    return f"the hypotheses {listed} cannot all hold" if names[1:] else f"the hypothesis {listed} cannot hold"


def _hypotheses(tracer: Tracer) -> Iterator[tuple[str, str, Callable[[], list[Obligation]]]]:
    """Each hypothesis and each oracle's noise. Those that read the run wait for its noise to be admitted."""
    statement = tracer.statement
    stated = [
        (name, f"the hypothesis `{name}`", lambda h=h: list(obligations(tracer, h.tree, is_hypothesis=True)))
        for name, h in statement.hypotheses.items()
    ]
    first_random = next(
        (n for n, h in enumerate(statement.hypotheses.values()) if statement.is_random(h.tree)), None
    )
    yield from stated[:first_random]
    for oracle in statement.oracles:
        yield f"noise {oracle.name}", _terms(oracle), partial(noise_obligations, tracer, oracle)
    yield from stated[first_random:] if first_random is not None else ()


def _terms(oracle: Rule) -> str:
    is_biased = all(LAWS[law.op].is_biased for law in branches(oracle.body) if LAWS[law.op].is_oracle)
    terms = "mean square" if is_biased else "mean zero, variance"
    return f"the oracle's condition on the noise of `{oracle.name}` ({terms} at most its bound)"


def _verdict(statement: Statement, outcome: Settlement) -> Judgement:
    if outcome.broken:
        reason = f"every hypothesis holds, and the claim fails{_where(statement, outcome.broken)}"
        return Judgement("refuted", reason, outcome.broken, outcome.ratio)
    if outcome.undefined:
        return Judgement("undefined", _fault(statement, outcome.undefined), outcome.undefined, outcome.ratio)
    if outcome.undecided:
        return Judgement("open", outcome.undecided, ratio=outcome.ratio, obstacle=outcome.obstacle)
    return Judgement(
        "proved", "every hypothesis holds, and so does the claim", outcome.tightest, outcome.ratio
    )


def _fault(statement: Statement, reading: Reading) -> str:
    assert isinstance(reading.holds, Fault)
    return _explained(statement, reading.holds) + _point(statement, reading)


def _explained(statement: Statement, fault: Fault) -> str:
    """The cause of a fault, with the formula that has it."""
    parts = [
        part for tree in statement.trees for part in walk(tree) if fault.place and part.place == fault.place
    ]
    return f"{fault.cause} in `{shorten(text.formula(parts[0]), 120)}`" if parts else fault.cause


def _where(statement: Statement, reading: Reading, hypothesis: str = "") -> str:
    part = "" if hypothesis.startswith("noise ") else f": `{text.formula(reading.obligation.tree)}` is false"
    return part + _point(statement, reading)


def _point(statement: Statement, reading: Reading) -> str:
    indices = ", ".join(f"{name} = {value}" for name, value in reading.obligation.indices)
    draws = [f"{draw.label} {_outcome(statement, draw, outcome)}" for draw, outcome in path(reading.trail)]
    shown = ", ".join(draws if len(draws) <= 12 else [*draws[:11], "…"])
    return (f" for {indices}" if indices else "") + (f" on the path where {shown}" if draws else "")


def _outcome(statement: Statement, draw: Draw, outcome: tuple[int, ...]) -> str:
    if draw.law == "choice":
        return _choice(statement, draw, outcome[0])
    listed = ", ".join(map(str, outcome))
    return f"is [{listed}]" if draw.law == "permutation" else f"picks {listed or 'nothing'}"


def _choice(statement: Statement, draw: Draw, position: int) -> str:
    """The value where the law writes it out. Else its rank, in words that cannot be taken for a value."""
    for table, verb in ((statement.rules, "is"), (statement.noise, "has the error")):
        for rule in table.get(draw.name, ()):
            values = rule.body.args[::2] if rule.body.op == "table" else ()
            if rule.match(draw.indices) is None:
                continue
            if any(LAWS[law.op].is_normal for law in branches(rule.body) if law.op in LAWS):
                return f"takes value {position + 1} of the {draw.n} that stand in for its normal law"
            # A draw leaves out the values of probability 0, which shifts the others.
            if rule.body.op == "coin" and draw.n == 2:
                return f"is {position}"
            if len(values) == draw.n and not free_variables(values[position]):
                return f"{verb} {shorten(text.formula(values[position]), 40)}"
    rank = position + 1
    suffix = "th" if rank % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return (
        f"takes the {rank}{suffix} of its {draw.n} possible values" if draw.n > 1 else "takes its only value"
    )
