"""Checking and probing whole statements."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from verify.check import methods
from verify.check.chain import Chain
from verify.check.claim import decide
from verify.check.tasks import Plan, Progress, Task
from verify.check.workers import Job, Workers
from verify.errors import InputError
from verify.language.hints import suggestion
from verify.language.statement import Statement
from verify.options import Options
from verify.results import Checked, Probe, Result, Setback

_WARNING_WORK = 2_000_000
_Found = tuple[Result, tuple[str, ...]]


def check(
    statements: Sequence[Statement],
    options: Options,
    claim: str | None = None,
    progress: Progress | None = None,
    keep: Callable[[Result], Result] | None = None,
) -> list[Checked]:
    """`keep` sees each result as soon as it is known, and may add where it was saved."""
    chosen = _claims(statements, claim)
    last = dict(chosen)
    chains = {
        n: Chain(statements[n], replace(options, effort=options.effort * statements[n].effort)) for n in last
    }
    jobs = [
        Job(
            f"{statements[n].name} {name}",
            _plan(chains[n], name, options, warns=name == last[n]),
            options.seconds(statements[n].effort),
        )
        for n, name in chosen
    ]
    results: dict[int, Result] = {}
    warnings: dict[int, tuple[str, ...]] = dict.fromkeys(last, ())

    def finished(position: int, found: _Found | None, setbacks: tuple[Setback, ...]) -> None:
        n, name = chosen[position]
        result, noticed = found or (Result(statements[n].name, name, "open", "the check broke off"), ())
        warnings[n] += noticed
        if result.verdict != "open":
            # Limits on work fall in the same place on every run, and this verdict did not need what they cut.
            setbacks = tuple(setback for setback in setbacks if setback.cause != "work")
        result = replace(result, expected=statements[n].expected.get(name), setbacks=setbacks)
        results[position] = keep(result) if keep else result

    with Workers(options, progress) as workers:
        workers.run(jobs, finished)
    return [
        Checked(
            statements[n],
            tuple(results[at] for at, (owner, _) in enumerate(chosen) if owner == n),
            warnings[n],
        )
        for n in last
    ]


def probe(
    checked: Sequence[Checked],
    options: Options,
    progress: Progress | None = None,
    keep: Callable[[Statement, Probe], Probe] | None = None,
) -> list[Checked]:
    """Probe each claim that was not found false as it stands."""
    from verify.check import probe

    rows = [
        (n, blank, Job(f"{item.statement.name} {name}", plan, options.seconds(item.statement.effort)))
        for n, item in enumerate(checked)
        for result in item.results
        if result.verdict in ("open", "proved")
        for name, blank, plan in probe.plans(item.statement.focused(result.claim), options, result)
    ]
    found: dict[int, Probe] = {}

    def finished(position: int, row: Probe | None, setbacks: tuple[Setback, ...]) -> None:
        n, blank, _ = rows[position]
        row = replace(row or blank, setbacks=setbacks)
        found[position] = keep(checked[n].statement, row) if keep else row

    with Workers(options, progress) as workers:
        workers.run([job for _, _, job in rows], finished)
    return [
        replace(item, probes=tuple(found[at] for at, row in enumerate(rows) if row[0] == n))
        for n, item in enumerate(checked)
    ]


def _claims(statements: Sequence[Statement], claim: str | None) -> list[tuple[int, str]]:
    every = [(n, name) for n, statement in enumerate(statements) for name in statement.claims]
    if not every:
        raise InputError("there is no claim to check; write one as `claim bound: …`")
    chosen = [(n, name) for n, name in every if claim in (None, name)]
    if not chosen:
        raise InputError(f"no claim is called `{claim}`{suggestion(str(claim), [name for _, name in every])}")
    return chosen


def _plan(chain: Chain, claim: str, options: Options, warns: bool) -> Plan[_Found]:
    """A statement's warnings are looked for in the time that its last claim has left."""
    statement = chain.statement
    result = yield from decide(statement.focused(claim), options, chain=chain)
    if not (warns and statement.free_symbols):
        return result, ()
    (found,) = yield [
        Task(methods.warnings, (statement,), _WARNING_WORK, "looking for slips", 0.99, optional=True)
    ]
    return result, found or ()
