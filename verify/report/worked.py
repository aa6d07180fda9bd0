"""The run of a small witness, path by path, so that a reader can check both sides with a pencil."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import Any

from verify.effort import Effort
from verify.engines.simulator import SamplePath, Simulator
from verify.errors import Unsupported
from verify.instance.evidence import Evidence
from verify.keys import identity
from verify.language import text
from verify.language.statement import Statement
from verify.language.tree import COMPARISONS, Expr, Kind, free_variables, number, substitute, walk
from verify.report.curves import FAILURES
from verify.report.model import Block, Heading, Items, Paragraph, Table, Text, counted, joined
from verify.report.readback import math
from verify.report.wording import sides

_WORK = 100_000
_PATHS = 16
_VALUES = 80
_DIMENSION = 4
# A value is written as a fraction if it agrees with one of this height to this many decimal places.
_HEIGHT = 10**20
_PLACES = 55


def run(witness: Statement, evidence: Evidence) -> list[Block]:
    """Nothing if the run is too large, or if it does not come to the certified sides."""
    with suppress(*FAILURES):
        return list(_Working(witness, evidence).blocks())
    return []


class _Recorder(Simulator):
    """Notes each expectation, and keeps in a path's memo, under its formula, each value worth showing."""

    def __init__(self, statement: Statement) -> None:
        super().__init__(statement, effort=Effort(_WORK))
        self.expectations: dict[Expr, None] = {}
        # An oracle's outcome is shown in place of its mean.
        self.means = {identity(part) for oracle in statement.oracles for part in walk(oracle.body)}

    def entry(self, name: str, indices: tuple[int, ...], arguments: tuple[Any, ...], path: SamplePath) -> Any:
        value = super().entry(name, indices, arguments, path)
        if not arguments and (name not in self.statement.symbols or name in self.statement.draws):
            path.memo[Expr("ref", tuple(map(number, indices)), name)] = value
        return value

    def evaluate(self, tree: Expr, scope: Mapping[str, Any], path: SamplePath) -> Any:
        value = super().evaluate(tree, scope, path)
        if tree.op == "grad" and identity(tree) not in self.means:
            with suppress(ArithmeticError):
                path.memo[self.closed(tree, scope)] = value
        return value

    def expectation(self, tree: Expr, scope: Mapping[str, Any], path: SamplePath) -> Any:
        self.expectations[self.closed(tree, scope)] = None
        return super().expectation(tree, scope, path)

    def closed(self, tree: Expr, scope: Mapping[str, Any]) -> Expr:
        """`tree` with the values of its indices written in."""
        values = {name: scope[name] for name in free_variables(tree)}
        if any(type(value) is tuple for value in values.values()):
            raise ArithmeticError("not an index")
        return substitute(tree, {name: number(self.integer(value)) for name, value in values.items()})

    def written(self, value: Any) -> str:
        """As "1/3", "[0, 1/2]" or "{0, 2}", and as "≈ 0.707106781" where it is no short fraction."""
        if isinstance(value, list | range):
            return "{" + ", ".join(map(str, value)) + "}"
        if type(value) is tuple:
            if len(value) > _DIMENSION:
                raise Unsupported("too many dimensions for a pencil")
            return f"[{', '.join(map(self.written, value))}]"
        if type(value) is bool:
            return str(value).lower()
        if abs(value) < _HEIGHT:
            scale = 10 ** (_PLACES + 5)
            near = Fraction(int(value * scale), scale).limit_denominator(_HEIGHT)
            if abs(value * near.denominator - near.numerator) * 10**_PLACES < near.denominator:
                return str(near).replace("-", "−")
        return f"≈ {self.mp.nstr(value, 9)}".replace("-", "−")


class _Working:
    def __init__(self, witness: Statement, evidence: Evidence) -> None:
        self.witness, self.evidence = witness, evidence
        self.recorder = recorder = _Recorder(witness)
        self.both = recorder.closed(_comparison(witness, evidence), dict(evidence.indices)).args
        # The first walk finds the expectations, and the second splits on every draw that they read.
        self.walk(self.both)
        self.expectations = list(recorder.expectations)
        trees = (*(tree.args[0] for tree in self.expectations), *self.expectations, *self.both)
        paths = self.walk(trees)
        self.chances = [chance for chance, _, _ in paths]
        self.values = [dict(zip(trees, values, strict=True)) for _, _, values in paths]
        self.columns = [{k: v for k, v in path.memo.items() if isinstance(k, Expr)} for _, path, _ in paths]
        self.failing = [n for n, values in enumerate(self.values, 1) if self.agrees(values)]
        if not self.failing:
            raise Unsupported("the simulator does not come to the certified sides")
        if not 0 < len(set().union(*self.columns)) + len(self.expectations) <= _VALUES:
            raise Unsupported("nothing or too much to show")

    def walk(self, trees: tuple[Expr, ...]) -> list[tuple[Any, SamplePath, Any]]:
        paths = list(islice(self.recorder.paths(Expr("vector", trees, kind=Kind.VECTOR)), _PATHS + 1))
        if len(paths) > _PATHS:
            raise Unsupported("too many paths for a pencil")
        return paths

    def agrees(self, values: Mapping[Expr, Any]) -> bool:
        """Whether a path has the certified sides, and they are far enough apart to be told apart here."""
        lhs, rhs = self.evidence.lhs, self.evidence.rhs
        if not (lhs and rhs) or 0 < abs(lhs[0] - rhs[0]) < Fraction(1, _HEIGHT**2):
            return False
        for side, ends in zip(self.both, (lhs, rhs), strict=True):
            low, high = (self.recorder.mp.mpf(end.numerator) / end.denominator for end in ends)
            slack = (1 + abs(values[side])) / 10**_PLACES
            if not low - slack <= values[side] <= high + slack:
                return False
        return True

    def blocks(self) -> Iterator[Block]:
        before, during, after = self.stages()
        rows = [self.row(math(tree), tree, self.columns) for tree in during] + list(self.contributions())
        yield Heading(4, "The run, worked out")
        if before:
            yield Paragraph("These values do not depend on any draw." if rows else "The definitions come to:")
            yield Items([self.equation(tree, self.columns) for tree in before], inline=True)
        if rows:
            unread = " A dot is a value that the path does not need." * any("·" in row for row in rows)
            yield Paragraph(f"The run has {counted(len(self.chances), 'path')}.{unread}")
            chances = ["probability", *map(self.recorder.written, self.chances)]
            yield Table(["Path", *map(str, range(1, len(chances)))], [chances, *rows], 1)
        totals = [self.equation(tree, self.values) for tree in self.expectations if not tree.args[1:]]
        if totals := totals + [self.equation(tree, self.columns) for tree in after]:
            yield Paragraph("Summing over the paths gives:")
            yield Items(totals, inline=True)
        where: Text = ""
        if len(self.failing) < len(self.chances):
            where = " on path" + "s" * (len(self.failing) > 1) + " ", joined(map(str, self.failing))
        yield Paragraph((f"So {sides(self.evidence)}", where, ", and the claim fails."))
        yield Paragraph(
            f"Worked out by the mpmath simulator; each fraction agrees with it to {_PLACES} decimal places.",
            "aside",
        )

    def stages(self) -> tuple[list[Expr], list[Expr], list[Expr]]:
        """The values that come before the draws, those that depend on the path, and those that average."""
        averages = {
            name
            for name, rules in self.witness.rules.items()
            if any(part.op == "expect" for rule in rules for part in walk(rule.body))
        }
        before, during, after = [], [], []
        for tree in _merged(self.columns):
            seen = {self.recorder.written(column[tree]) for column in self.columns if tree in column}
            if len(seen) == 1 and self.witness.reach(tree) & averages:
                after.append(tree)
            elif self.witness.is_random(tree):
                during.append(tree)
            else:
                before.append(tree)
        return before, during, after

    def contributions(self) -> Iterator[list[Text]]:
        recorder = self.recorder
        for tree in self.expectations:
            body = tree.args[0]
            yield self.row(math(body), body, self.values)
            if tree.args[1:]:
                yield self.row(math(tree), tree, self.values)
            elif len(self.chances) > 1:
                pairs = zip(self.chances, self.values, strict=True)
                shares = (recorder.operation("mul", [chance, values[body]]) for chance, values in pairs)
                yield ["× probability", *map(recorder.written, shares)]
        if len(self.failing) < len(self.chances):
            yield self.row("LHS", self.both[0], self.values)
            yield self.row("RHS", self.both[1], self.values)

    def row(self, label: Text, tree: Expr, paths: list[dict[Expr, Any]]) -> list[Text]:
        return [label, *(self.recorder.written(known[tree]) if tree in known else "·" for known in paths)]

    def equation(self, tree: Expr, paths: list[dict[Expr, Any]]) -> Text:
        value = self.recorder.written(next(known[tree] for known in paths if tree in known))
        return math(tree), f" {value}" if value.startswith("≈") else f" = {value}"


def _comparison(witness: Statement, evidence: Evidence) -> Expr:
    # Where one comparison inside a condition fails, the claim need not.
    for claim in () if evidence.part else witness.claims.values():
        for part in walk(claim.tree):
            if part.op in COMPARISONS and text.formula(part) == evidence.link:
                return part
    raise Unsupported("the claim is not a comparison of numbers")


def _merged(columns: list[dict[Expr, Any]]) -> list[Expr]:
    """Every key once, each before those that it precedes on its own path."""
    keys: list[Expr] = []
    for column in columns:
        position = len(keys)
        for key in reversed(column):
            if key not in keys:
                keys.insert(position, key)
            position = min(position, keys.index(key))
    return keys
