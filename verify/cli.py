"""The `verify` command. Whatever is slow to import waits for the command that needs it."""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verify import __version__, limits, streams
from verify.errors import InputError, described
from verify.options import Options
lazy from verify import api, files, processes, targets
lazy from verify.check.tasks import METHODS
lazy from verify.kernel.certificate import replay
lazy from verify.language.source import read
lazy from verify.report import data, terminal
lazy from verify.results import is_broken_off

if TYPE_CHECKING:
    from verify.api import Theorem

app = typer.Typer(
    help="Check convergence theorems of stochastic and federated optimisation.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

# The exit status of a run that failed for a reason other than its input.
_BROKEN = 3
_TARGET = "A .thm file, a folder, - for standard input, or a bundled name such as scaffold."
Claim = Annotated[str | None, typer.Option(metavar="NAME", help="Only the claim with this name.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Fix a declared symbol or d.")
]
Budget = Annotated[float | None, typer.Option(metavar="SECONDS", help="Cap the time for each claim.")]
Effort = Annotated[float, typer.Option(metavar="FACTOR", help="Multiply the work that the search may do.")]
Memory = Annotated[float, typer.Option(metavar="GB", help="Cap the memory of each process.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed of the search.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="How many cores to use.  [default: all]")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where reports and witnesses go.")]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON, and nothing else.")]


def _version(wanted: bool) -> None:
    if wanted:
        print(f"boundcheck {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def check(
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[TARGET]...", help=f"{_TARGET} None: all that is bundled.")
    ] = None,
    claim: Claim = None,
    settings: Settings = None,
    exact: Annotated[bool, typer.Option("--exact", help="Keep rational values exact.")] = False,
    digits: Annotated[
        int | None, typer.Option(metavar="N", help="Certify this many digits.  [default: 9]")
    ] = None,
    budget: Budget = None,
    effort: Effort = 1.0,
    max_paths: Annotated[int, typer.Option(metavar="N", help="The most paths to enumerate.")] = limits.PATHS,
    memory: Memory = limits.MEMORY,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the search saved in --out.")] = False,
    out: Out = Path("reports"),
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with status 1 on an open claim too.")
    ] = False,
    json: Json = False,
) -> None:
    """Prove, refute or test each claim, and write a report."""
    if exact and digits is not None:
        raise InputError("give --exact or --digits, not both")
    certificates = [target for target in targets or () if target.endswith(".json")]
    if certificates:
        _check_certificates(certificates, len(targets or ()), json)
        return
    options = Options(
        exact=exact,
        digits=9 if digits is None else digits,
        budget=budget,
        effort=effort,
        max_paths=max_paths,
        memory=memory,
        seed=seed,
        jobs=_cores(jobs),
        scheduler=scheduler,
        out=out,
        resume=resume,
    )
    _run(targets or [], claim, settings or [], options, json, strict, probing=False)


@app.command()
def probe(
    target: Annotated[str, typer.Argument(metavar="TARGET", help=_TARGET)],
    claim: Claim = None,
    settings: Settings = None,
    budget: Budget = None,
    effort: Effort = 1.0,
    memory: Memory = limits.MEMORY,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Out = Path("reports"),
    json: Json = False,
) -> None:
    """Find which hypotheses are needed, and how far each constant can move."""
    options = Options(
        budget=budget,
        effort=effort,
        memory=memory,
        seed=seed,
        jobs=_cores(jobs),
        scheduler=scheduler,
        out=out,
    )
    _run([target], claim, settings or [], options, json, False, probing=True)


@app.command()
def show(
    target: Annotated[
        str | None, typer.Argument(metavar="[TARGET]", help=f"{_TARGET} None: list what is bundled.")
    ] = None,
    settings: Settings = None,
) -> None:
    """Read a statement back as the tool understood it."""
    theorems = [
        t for group in _groups([target] if target else [], settings or [], None).values() for t in group
    ]
    if target:
        heading = "# {}\n" if len(theorems) > 1 else ""
        print(
            "\n\n".join(
                streams.plain(heading.format(t.name)) + terminal.statement(t.statement) for t in theorems
            )
        )
        return
    width = max(len(theorem.name) for theorem in theorems)
    for theorem in theorems:
        print(f"{theorem.name:<{width}}  {theorem.statement.title}")


def _cores(jobs: int | None) -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(available, limits.JOBS) if jobs is None else jobs


def _groups(names: list[str], settings: list[str], out: Path | None) -> dict[str, list[Theorem]]:
    groups: dict[str, list[Theorem]] = {}
    for name in dict.fromkeys(names):
        if name == "-":
            group, name = [api.parse(read(None), name="stdin")], "stdin"
        else:
            target = targets.resolve(name, out)
            group, name = api.theorems(target), files.slug(target.name)
        while name.lower() in map(str.lower, groups):
            name += "_"
        groups[name] = group
    if not names:
        groups = {target.name: api.theorems(target) for target in targets.everything_bundled()}
    return api.with_settings(groups, settings)


def _run(
    names: list[str],
    claim: str | None,
    settings: list[str],
    options: Options,
    json: bool,
    strict: bool,
    *,
    probing: bool,
) -> None:
    # The child imports what checks and what writes the report, while this process imports and reads.
    with processes.borrowed(METHODS, "verify.report.sections", "verify.report.page"):
        for module in ("verify.api", "verify.report.data", "verify.report.terminal"):
            import_module(module)
    groups = _groups(names, settings, options.out)
    with terminal.progress() as progress:
        reports = api.check(groups, options, claim, progress, probing=probing)
    statements = [checked for report in reports for checked in report.statements]
    # The verdicts come out first, so that they are not lost if a report cannot be written.
    if json:
        sys.stdout.write(data.dumps(statements, options))
    else:
        terminal.results(statements, options)
    for report in reports:
        written = api.write(report)
        if not json:
            print(streams.plain(f"Report: {', '.join(map(str, written))}"))
    results = [result for checked in statements for result in checked.results]
    probes = [row for checked in statements for row in checked.probes]
    if any(map(is_broken_off, results)) or any(map(is_broken_off, probes)):
        raise typer.Exit(_BROKEN)
    raise typer.Exit(int(any(result.fails(strict) for result in results)))


def _check_certificates(names: list[str], targets: int, json: bool) -> None:
    if len(names) < targets:
        raise InputError("check certificates and statements in separate runs")
    findings = {}
    for name in names:
        try:
            findings[name] = replay(Path(name).read_text(encoding="utf-8-sig")).sentence
        except (OSError, UnicodeDecodeError, InputError) as error:
            raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from None
    print(
        data.certificates(findings)
        if json
        else streams.plain("\n".join(f"{n}: {f}" for n, f in findings.items()))
    )


def main() -> None:
    # The matrices are small, and the cores are better spent on whole tasks.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Reading a statement makes many small objects that live long, so frequent collections only cost time.
    gc.set_threshold(100_000, 20, 20)
    output = streams.guard()
    try:
        app()
    except SystemExit as stop:
        status = stop.code
    except InputError as error:
        status = _complain(2, str(error))
    except Exception as error:
        status = _complain(_BROKEN, f"internal error: {described(error)}")
    output.flush()
    if isinstance(output.error, BrokenPipeError):  # as under `| head`, which needs no remark
        status = _BROKEN
    elif output.error:
        status = _complain(_BROKEN, f"cannot write the output: {output.error.strerror}")
    # Otherwise the interpreter searches all that was imported for garbage, on its way out.
    gc.freeze()
    sys.exit(status)


def _complain(status: int, message: str) -> int:
    print(f"error: {streams.plain(message)}", file=sys.stderr)
    return status
