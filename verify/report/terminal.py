"""Results in the terminal. Users' text is printed as text: no markup, and no control characters."""

import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from textwrap import shorten

from gmpy2 import mpq
lazy from rich import progress as bars
lazy from rich.console import Console
lazy from rich.text import Text

from verify.check.tasks import Progress
from verify.language import text
from verify.language.statement import Statement
from verify.options import Options
from verify.rationals import decimal
from verify.report.digits import both_sides, bounds
from verify.results import SEVERITY, Checked, Probe, Result, Setback
from verify.streams import plain

_COLOURS = {
    "refuted": "red",
    "undefined": "magenta",
    "vacuous": "magenta",
    "open": "yellow",
    "proved": "green",
}
_QUIET_SECONDS = 1.0
# How many characters of a witness's values are shown.
_VALUES = 400


def results(statements: Sequence[Checked], options: Options) -> None:
    console = Console(highlight=False, soft_wrap=True)
    for checked in statements:
        title = checked.statement.title
        console.print(
            Text.assemble((plain(checked.statement.name), "bold"), f": {plain(title)}" if title else "")
        )
        for result in checked.results:
            verdict = (f"{result.verdict:<9}", f"bold {_COLOURS[result.verdict]}")
            console.print(
                Text.assemble("  ", verdict, " ", (plain(result.claim), "bold"), f": {plain(result.reason)}")
            )
            probes = [
                line for probe in checked.probes if probe.claim == result.claim for line in _probe(probe)
            ]
            for line in (*details(result, options), *probes):
                console.print(Text(" " * 12 + plain(line)))
        for warning in checked.warnings:
            console.print(Text.assemble("  ", ("warning  ", "yellow"), " ", plain(warning)))
    console.print(Text(tally(result for checked in statements for result in checked.results) + "."))


def tally(found: Iterable[Result]) -> str:
    verdicts = [result.verdict for result in found]
    return ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in SEVERITY if verdict in verdicts)


def details(result: Result, options: Options) -> Iterator[str]:
    digits = None if options.exact else options.digits
    if result.evidence and result.evidence.values:
        yield "at " + shorten(", ".join(result.evidence.values), _VALUES, placeholder=" …")
    if result.evidence and (sides := both_sides(result.evidence, digits)):
        ratio = (
            f", ratio {result.evidence.ratio:.6g}"
            if result.evidence and result.evidence.ratio is not None
            else ""
        )
        yield sides + ratio
    if worst := bounds(result.worst, None, 5):
        yield f"worst LHS/RHS over all functions and dimensions: between {worst[0]} and {worst[1]}"
    elif result.ceiling is not None:
        yield f"worst LHS/RHS over all functions and dimensions: at most {decimal(mpq(result.ceiling), 6, up=True)}"
    if result.shortfall and (result.verdict == "open" or result.ceiling is not None):
        yield f"worst case: {result.shortfall}"
    if result.verdict == "open" and result.gap:
        yield f"no proof: {result.gap}"
    for n, step in enumerate(result.growth):
        sizes = ", ".join(f"{name} = {size:,}" for name, size in step.sizes.items())
        path = result.files.get(f"growth {n}")
        yield f"ratio {step.ratio:.4g}" + f" at {sizes}" * bool(sizes) + (f" ({path})" if path else "")
    if result.verdict == "open" and result.search and result.search.not_reached:
        yield f"never tried: {'; '.join(result.search.not_reached)}"
    if result.side_facts:
        proved = sum(fact.verdict == "proved" for fact in result.side_facts)
        yield f"side facts (denominators, roots, laws): {proved} of {len(result.side_facts)} proved"
    yield from setbacks(result.setbacks, options)
    for role in ("witness", "certificate"):
        if role in result.files:
            yield f"replay the {role}: verify check {shlex.quote(str(result.files[role]))}"
    if result.expected and result.expected != result.verdict:
        yield f"NOT AS EXPECTED: the file expects {result.expected}"


def setbacks(found: Sequence[Setback], options: Options | None = None) -> Iterator[str]:
    """A line for each kind of limit that cut methods short, and for each internal error."""
    budget = "--budget" if options and options.budget else "the limit on time (see --budget)"
    names = {"time": budget, "work": "a limit on work", "memory": "the limit on memory (see --memory)"}
    for cause, name in names.items():
        if doing := [setback.doing for setback in found if setback.cause == cause]:
            yield f"cut short by {name}: {', '.join(doing)}"
    errors: dict[str, list[str]] = {}
    for setback in found:
        if setback.error:
            errors.setdefault(setback.error, []).append(setback.doing)
    yield from (f"internal error ({', '.join(doing)}): {error}" for error, doing in errors.items())


def finding(probe: Probe) -> str:
    """What a probe shows, in a few words."""
    if probe.value is not None:
        return f"false at {text.fraction(probe.breaks_at)}" if probe.breaks_at else "no witness found"
    return {
        "refuted": "needed: the claim is false without it",
        "undefined": "needed: the statement is undefined without it",
        "proved": "not needed: the claim is proved without it",
    }.get(probe.verdict, "no witness found")


def _probe(probe: Probe) -> Iterator[str]:
    subject = probe.subject if probe.value is not None else f"without {probe.subject}"
    yield f"{subject}  →  {finding(probe)}" + (f" ({probe.witness_file})" if probe.witness_file else "")
    yield from (f"  {line}" for line in setbacks(probe.setbacks))


def statement(statement: Statement) -> str:
    """The statement as the tool understood it: with `use` resolved, and the order of its draws."""
    order = text.order(statement.timeline.run)
    free = [name for name in statement.symbols if name not in statement.rules and name != "d"]
    free += ["the dimension d"] * (statement.is_spatial and "d" not in statement.rules)
    free += [
        f"the noise of {name}"
        for name in dict.fromkeys(r.name for r in statement.oracles)
        if name not in statement.noise
    ]
    notes = [f"# The claims are for all values of: {', '.join(free)}."] if free else []
    notes += [f"# Order of the draws: {order}."] if order else []
    return plain("\n".join([text.statement(statement), *notes]).rstrip())


@contextmanager
def progress() -> Iterator[Progress | None]:
    """A bar on standard error, once the work has taken a second."""
    if not sys.stderr.isatty():
        yield None
        return
    columns = (
        bars.BarColumn(20),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
    )
    bar = bars.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    task, due = bar.add_task("", total=1), time.monotonic() + _QUIET_SECONDS

    def show(doing: str, done: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + 0.1
            bar.start()
            bar.update(task, description=plain(doing), completed=done, refresh=True)

    try:
        yield show
    finally:
        bar.stop()
