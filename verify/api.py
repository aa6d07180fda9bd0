"""The Python API. The command line is built on it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike, fspath
from pathlib import Path
from textwrap import dedent
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from verify import files, limits, processes, targets
from verify.check import run
from verify.check.tasks import METHODS, Progress
from verify.errors import InputError
from verify.jupyter import displayable
from verify.language import text
from verify.language.hints import suggestion
from verify.language.load import build, declares
from verify.language.source import Source, read
from verify.language.spelling import from_keywords
from verify.language.statement import Formula, Statement
from verify.language.tree import COMPARISONS, Expr
from verify.options import Options
from verify.report import data, store
from verify.results import Checked, Report
lazy from verify.engines.simulator import Simulator
lazy from verify.language.symbolic import as_sympy
lazy from verify.report.documents import render
lazy from verify.report.notebook import statement_html
lazy from verify.values import Run, evaluate, settings

if TYPE_CHECKING:
    from sympy import Basic


# What a report may take beyond the time of its claims.
_REPORT_SECONDS = 0.5


class Choices(TypedDict, total=False):
    """The keyword arguments of `check` and `probe`. `Options` says what each means."""

    exact: bool
    digits: int
    budget: float | None
    effort: float
    max_paths: int
    memory: float
    seed: int
    jobs: int
    scheduler: str | None
    out: str | PathLike[str] | None
    resume: bool


class Theorem:
    """A statement. It never changes: `fix` and `extend` return a new one."""

    def __init__(self, source: Source, name: str, settings: Sequence[str] = ()) -> None:
        self._source = source
        self._settings = tuple(settings)
        self.name = name

    @cached_property
    def statement(self) -> Statement:
        return build(self._source, self.name, self._settings)

    @property
    def claims(self) -> list[str]:
        return [name for name, line in self._source.assertions().items() if line.keyword == "claim"]

    @property
    def hypotheses(self) -> list[str]:
        return list(self.statement.hypotheses)

    def __str__(self) -> str:
        return text.statement(self.statement)

    def __repr__(self) -> str:
        return f"<Theorem {self.name!r} with claims {self.claims}>"

    def _repr_html_(self) -> str:
        return statement_html(self.statement)

    def fix(self, values: Mapping[str, object] | None = None, /, **named: object) -> Theorem:
        """Fix declared symbols or `d`. A key of `values` may be a whole left side, as `"f[i](x)"`."""
        named = from_keywords(named, self.statement.symbols)
        added = [
            line for item in {**(values or {}), **named}.items() for line in settings(self.statement, *item)
        ]
        return _checked(Theorem(self._source, self.name, (*self._settings, *added)))

    def extend(self, lines: str) -> Theorem:
        """This statement with more lines, as in a file that begins with `use`."""
        source = Source(list(self._source.layers), lemmas=list(self._source.lemmas))
        source.add(dedent(lines), f"<added to {self.name}>")
        return _checked(Theorem(source, self.name, self._settings))

    def check(self, claim: str | None = None, **choices: Unpack[Choices]) -> Checked:
        """The verdict on each claim, or on one. With `out`, witnesses and reports are written there."""
        options = _options(choices)
        (report,) = check({self.name: [self]}, options, claim)
        write(report)
        return displayable(report.statements[0])

    def probe(self, claim: str | None = None, **choices: Unpack[Choices]) -> Checked:
        """As `check`, and also which hypotheses are needed and how far each constant can move."""
        options = _options(choices)
        (report,) = check({self.name: [self]}, options, claim, probing=True)
        write(report)
        return displayable(report.statements[0])

    def sympy(self, name: str) -> Basic:
        """A hypothesis or a claim by name, or any formula, as an unevaluated sympy expression."""
        formula = {**self.statement.hypotheses, **self.statement.claims}.get(name)
        return as_sympy(formula.tree if formula else self._formula(name)[1])

    def sides(self, name: str) -> tuple[Basic, Basic]:
        """The two sides of a hypothesis or a claim that is one comparison."""
        formulas = {**self.statement.hypotheses, **self.statement.claims}
        if name not in formulas:
            raise InputError(f"no hypothesis or claim is called `{name}`{suggestion(name, list(formulas))}")
        tree = formulas[name].tree
        while tree.op in ("all", "implies"):
            tree = tree.args[tree.op == "implies"]
        if tree.op not in COMPARISONS:
            raise InputError(f"`{name}` is not a single comparison")
        return as_sympy(tree.args[0]), as_sympy(tree.args[1])

    def evaluate(self, formula: str, *, digits: int | None = None) -> Any:
        """A `Fraction` if the value is rational and `digits` is not given, else an mpmath number.

        A vector comes as a tuple and a condition as a bool. Hypotheses are not checked.
        """
        return evaluate(*self._formula(formula), digits)

    def simulate(self, formula: str, *, digits: int = 50) -> Any:
        """The value by the mpmath simulator, which walks every path and shares no code with the engines."""
        statement, tree = self._formula(formula)
        return Simulator(statement, digits).value(tree)

    def run(self, draws: Mapping[str, object] | None = None, /, **named: object) -> Run:
        """The trajectory for one outcome of the draws: `run(B=[[0, 1], [1, 2]], G=errors)("X[2]")`.

        Each draw's outcomes are nested as its indices are. An oracle's outcome is its error; None is no error.
        """
        return Run(
            self._formula, self.statement, {**(draws or {}), **from_keywords(named, self.statement.draws)}
        )

    def _formula(self, formula: str) -> tuple[Statement, Expr]:
        name = "_value"
        while name in self.statement.rules or name in self.statement.symbols:
            name += "_"
        statement = self.extend(f"let {name} = " + formula.strip().replace("\n", "\n ")).statement
        tree = statement.rules[name][0].body
        return replace(statement.reading(tree), claims={name: Formula(name, tree)}), tree


def load(target: str | PathLike[str]) -> Theorem:
    """A `.thm` file, or a bundled statement such as `"scaffold/convex"`."""
    found = targets.resolve(fspath(target))
    if found.is_folder:
        raise InputError(f"`{fspath(target)}` is a folder; load one of {', '.join(found.files)}")
    return _checked(theorems(found)[0])


def parse(source: str, *, name: str = "statement") -> Theorem:
    lines = Source()
    lines.add(dedent(source), f"<{name}>")
    return _checked(Theorem(lines, name))


def theorems(target: targets.Target) -> list[Theorem]:
    """The statements of a target. Those of a folder that have no claim are left out."""
    found = []
    for name, path in target.files.items():
        source = Source()
        source.add(read(path), str(path), path)
        found.append(Theorem(source, name))
    return [theorem for theorem in found if theorem.claims or not target.is_folder]


def with_settings(
    groups: Mapping[str, Sequence[Theorem]], settings: Sequence[str]
) -> dict[str, list[Theorem]]:
    """Apply each `NAME=VALUE` to the statements that declare the name. At least one must."""
    every = [theorem for group in groups.values() for theorem in group]
    nowhere = [
        setting for setting in settings if not any(declares(theorem._source, setting) for theorem in every)
    ]

    def applied(theorem: Theorem) -> Theorem:
        own = [setting for setting in settings if setting in nowhere or declares(theorem._source, setting)]
        return Theorem(theorem._source, theorem.name, own)

    return {name: list(map(applied, group)) for name, group in groups.items()}


def check(
    groups: Mapping[str, Sequence[Theorem]],
    options: Options,
    claim: str | None = None,
    progress: Progress | None = None,
    *,
    probing: bool = False,
) -> list[Report]:
    """One report for each named group of statements. Witnesses are saved as they are found."""
    statements = [theorem.statement for group in groups.values() for theorem in group]
    out, start = options.out, time.monotonic()
    checked = run.check(
        statements, options, claim, progress, partial(store.keep_result, out) if out else None
    )
    if probing:
        checked = run.probe(checked, options, progress, partial(store.keep_probe, out) if out else None)
    allowed = sum(options.seconds(c.statement.effort) * (len(c.results) + len(c.probes)) for c in checked)
    left = max(allowed - (time.monotonic() - start), 0)
    spare = min(left / len(groups) + _REPORT_SECONDS, limits.SECONDS)
    reports = []
    for name, group in groups.items():
        own = tuple(item for item in checked if any(item.statement is theorem.statement for theorem in group))
        reports += [Report(files.slug(name) + ".probe" * probing, own, options, spare)] if own else []
    return reports


def write(report: Report) -> list[Path]:
    """Save a report as HTML, Markdown and JSON, if its options name a folder."""
    out = report.options.out
    if out is None:
        return []
    texts = {**_documents(report), ".json": data.dumps(report.statements, report.options)}
    return [files.save(out / f"{report.name}{suffix}", content) for suffix, content in texts.items()]


def _documents(report: Report) -> dict[str, str]:
    """Figures evaluate the statement, so they are drawn where they can be stopped."""
    if not any(result.evidence or result.best for checked in report.statements for result in checked.results):
        return render(report)  # there is nothing to draw, and a new process is slow to start
    try:
        with processes.borrowed(METHODS) as child:
            return child.call(
                render, report, seconds=report.spare_seconds, memory=report.options.memory * 1e9
            )
    except processes.Stopped as stop:
        return render(report, f"the {stop.cause} ran out" if stop.cause != "died" else "their process died")
    except processes.Failed as error:
        return render(report, f"there was an internal error, {error}")


def _checked(theorem: Theorem) -> Theorem:
    """Raise now what is wrong with it, not at its first use."""
    _ = theorem.statement
    return theorem


def _options(choices: Choices) -> Options:
    out = choices.get("out")
    others: dict[str, Any] = {name: value for name, value in choices.items() if name != "out"}
    return replace(Options(), **others, out=None if out is None else Path(out))
