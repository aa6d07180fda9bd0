"""Checking and probing whole statements."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from verify.check import methods
from verify.check.claim import decide, free_symbols
from verify.check.workers import Plan, Progress, Task, Workers
from verify.errors import InputError
from verify.language.hints import suggestion
from verify.language.statement import Statement
from verify.options import Options
from verify.results import Checked, Probe, Result

_WARNING_WORK = 2_000_000


def check(
    statements: Sequence[Statement],
    options: Options,
    claim: str | None = None,
    progress: Progress | None = None,
    keep: Callable[[Result], Result] | None = None,
) -> list[Checked]:
    """`keep` sees each result as soon as it is known, and may add where it was saved."""
    chosen = _claims(statements, claim)
    plans: list[tuple[str, Plan[object]]] = [
        (f"{statements[n].name} {name}", decide(statements[n].focused(name), options)) for n, name in chosen
    ]
    owners = list(dict.fromkeys(n for n, _ in chosen))
    plans += [(statements[n].name, _warnings(statements[n])) for n in owners]
    results: dict[int, Result] = {}
    warnings: dict[int, tuple[str, ...]] = {}

    def finished(position: int, found: object) -> None:
        if isinstance(found, Result):
            found = replace(found, expected=statements[chosen[position][0]].expected.get(found.claim))
            results[position] = keep(found) if keep else found
        elif isinstance(found, tuple):
            warnings[owners[position - len(chosen)]] = found

    with Workers(options, progress) as workers:
        workers.run(plans, finished)
    return [
        Checked(
            statements[n],
            tuple(results[at] for at, (owner, _) in enumerate(chosen) if owner == n),
            warnings[n],
        )
        for n in owners
    ]


def probe(
    checked: Sequence[Checked],
    options: Options,
    progress: Progress | None = None,
    keep: Callable[[Statement, Probe], Probe] | None = None,
) -> list[Checked]:
    """Probe each claim that was not found false as it stands."""
    from verify.check import probe

    plans = [
        (n, f"{item.statement.name} {result.claim}, {name}", plan)
        for n, item in enumerate(checked)
        for result in item.results
        if result.verdict in ("open", "proved")
        for name, plan in probe.plans(item.statement.focused(result.claim), options, result)
    ]
    found: dict[int, Probe] = {}

    def finished(position: int, row: Probe) -> None:
        found[position] = keep(checked[plans[position][0]].statement, row) if keep else row

    with Workers(options, progress) as workers:
        workers.run([(name, plan) for _, name, plan in plans], finished)
    return [
        replace(item, probes=tuple(found[at] for at, plan in enumerate(plans) if plan[0] == n))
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


def _warnings(statement: Statement) -> Plan[tuple[str, ...]]:
    if not free_symbols(statement):
        return ()
    (found,) = yield [Task(methods.warnings, (statement,), _WARNING_WORK, "looking for slips")]
    return found or ()
