"""The run of a small witness, path by path, so that a reader can check both sides with a pencil."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import Any

from verify.effort import Effort
from verify.engines.simulator import Key, Path, Simulator
from verify.errors import Unsupported
from verify.instance.evidence import Evidence
from verify.language import text
from verify.language.statement import Statement
from verify.language.tree import COMPARISONS, Expr, Kind, free_variables, number, substitute, walk
from verify.report.curves import FAILURES
from verify.report.model import Block, Heading, Items, Paragraph, Table, Text, counted, joined
from verify.report.readback import math
from verify.report.wording import sides

_WORK = 150_000
_PATHS = 16
_VALUES = 60
_DIMENSION = 4
# A value is written as a fraction if it agrees with one of this height to this many digits.
_HEIGHT = 10**12
_DIGITS = 45


class _Recorder(Simulator):
    """Keeps the draws among a path's values, in the order of the run, and notes each expectation."""

    def __init__(self, statement: Statement) -> None:
        super().__init__(statement, effort=Effort(_WORK))
        self.expectations: dict[Expr, None] = {}

    def entry(self, name: str, indices: tuple[int, ...], arguments: tuple[Any, ...], path: Path) -> Any:
        return path.memo.setdefault((name, indices, arguments), super().entry(name, indices, arguments, path))

    def expectation(self, tree: Expr, scope: Mapping[str, Any], path: Path) -> Any:
        values = {name: scope[name] for name in free_variables(tree)}
        if any(type(value) is tuple for value in values.values()):
            raise Unsupported("this expectation has a vector for a parameter")
        self.expectations[_at(tree, {name: self.integer(value) for name, value in values.items()})] = None
        return super().expectation(tree, scope, path)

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
            scale = 10 ** (_DIGITS + 5)
            near = Fraction(int(value * scale), scale).limit_denominator(_HEIGHT)
            if abs(value * near.denominator - near.numerator) * 10**_DIGITS < near.denominator:
                return str(near).replace("-", "−")
        return f"≈ {self.mp.nstr(value, 9)}".replace("-", "−")


def run(witness: Statement, evidence: Evidence) -> list[Block]:
    """Nothing if the run is too large, or if it does not come to the certified sides."""
    with suppress(*FAILURES):
        return list(_run(witness, evidence))
    return []


def _run(witness: Statement, evidence: Evidence) -> Iterator[Block]:
    recorder = _Recorder(witness)
    both = _comparison(witness, evidence).args
    _paths(recorder, both)
    expectations = list(recorder.expectations)
    paths = _paths(recorder, (*(tree.args[0] for tree in expectations), *expectations, *both))
    failing = [n for n, (_, _, values) in enumerate(paths, 1) if _agrees(recorder, values[-2:], evidence)]
    if not failing:
        raise Unsupported("the simulator does not come to the certified sides")
    columns = [_values(recorder, path) for _, path, _ in paths]
    keys = _merged(columns)
    if not 0 < len(keys) + len(expectations) <= _VALUES:
        raise Unsupported("nothing or too much to show")

    averaged = {
        name
        for name, rules in witness.rules.items()
        if any(part.op == "expect" for rule in rules for part in walk(rule.body))
    }
    stages: dict[str, list[Key]] = {"before": [], "run": [], "after": []}
    for key in keys:
        reach = witness.reach(_ref(key))
        is_constant = len({column[key] for column in columns if key in column}) == 1
        if is_constant and reach & averaged:
            stages["after"].append(key)
        else:
            stages["run" if reach & witness.draws else "before"].append(key)

    def listed(stage: str) -> list[Text]:
        anywhere = {key: value for column in columns for key, value in column.items()}
        return [_equation(_ref(key), anywhere[key]) for key in stages[stage]]

    rows: list[list[Text]] = [
        [math(_ref(key)), *(column.get(key, "·") for column in columns)] for key in stages["run"]
    ]
    totals: list[Text] = []
    for n, tree in enumerate(expectations):
        inside = [values[n] for _, _, values in paths]
        whole = [recorder.written(values[len(expectations) + n]) for _, _, values in paths]
        rows.append([math(tree.args[0]), *map(recorder.written, inside)])
        if tree.args[1:]:
            rows.append([math(tree), *whole])
            continue
        shares = [
            recorder.operation("mul", [path[0], value]) for path, value in zip(paths, inside, strict=True)
        ]
        rows += [["× probability", *map(recorder.written, shares)]] * (len(paths) > 1)
        totals.append(_equation(tree, whole[0]))
    if len(failing) < len(paths):
        for n, side in ((-2, "LHS"), (-1, "RHS")):
            rows.append([side, *(recorder.written(values[n]) for _, _, values in paths)])

    yield Heading(4, "The run, worked out")
    if stages["before"]:
        yield Paragraph("These values do not depend on any draw." if rows else "The definitions come to:")
        yield Items(listed("before"), inline=True)
    if rows:
        unread = " A dot is a value that the path does not need." * any("·" in row for row in rows)
        yield Paragraph(f"The run has {counted(len(paths), 'path')}.{unread}")
        chances = ["probability", *(recorder.written(chance) for chance, _, _ in paths)]
        yield Table(["Path", *map(str, range(1, len(paths) + 1))], [chances, *rows], 1)
    if totals or stages["after"]:
        yield Paragraph("Summing over the paths gives:")
        yield Items([*totals, *listed("after")], inline=True)
    where = (" on path " if len(failing) == 1 else " on paths ", joined(map(str, failing)))
    yield Paragraph(
        (f"So {sides(evidence)}", where if len(failing) < len(paths) else "", ", and the claim fails.")
    )
    yield Paragraph(
        f"The mpmath simulator worked these values out. Each fraction agrees with it to {_DIGITS} decimal places.",
        "aside",
    )


def _comparison(witness: Statement, evidence: Evidence) -> Expr:
    """The comparison that fails, at the indices at which it does."""
    for claim in witness.claims.values():
        for part in walk(claim.tree):
            if part.op in COMPARISONS and text.formula(part) == evidence.link:
                return _at(part, dict(evidence.indices))
    raise Unsupported("the claim is not a comparison of numbers")


def _at(tree: Expr, indices: Mapping[str, int]) -> Expr:
    return substitute(tree, {name: number(value) for name, value in indices.items()})


def _paths(recorder: _Recorder, trees: tuple[Expr, ...]) -> list[tuple[Any, Path, Any]]:
    paths = list(islice(recorder.paths(Expr("vector", trees, kind=Kind.VECTOR)), _PATHS + 1))
    if len(paths) > _PATHS or len(recorder.expectations) > _VALUES:
        raise Unsupported("too many paths for a pencil")
    return paths


def _agrees(recorder: _Recorder, values: tuple[Any, ...], evidence: Evidence) -> bool:
    if not (evidence.lhs and evidence.rhs):
        return False
    for value, ends in zip(values, (evidence.lhs, evidence.rhs), strict=True):
        low, high = (recorder.mp.mpf(end.numerator) / end.denominator for end in ends)
        slack = (1 + abs(value)) / 10**_DIGITS
        if not low - slack <= value <= high + slack:
            return False
    return True


def _values(recorder: _Recorder, path: Path) -> dict[Key, str]:
    """The draws and the defined values of a path. Symbols are left out, since the witness lists them."""
    statement = recorder.statement
    named = [
        (key[:2], value)
        for key, value in path.memo.items()
        if len(key) == 3 and not key[2] and (key[0] not in statement.symbols or key[0] in statement.draws)
    ]
    if len(named) > _VALUES:
        raise Unsupported("too many values for a pencil")
    return {key: recorder.written(value) for key, value in named}


def _merged(columns: list[dict[Key, str]]) -> list[Key]:
    """Every key once, each after the one that it follows on its own path."""
    keys: list[Key] = []
    for column in columns:
        position = 0
        for key in column:
            if key not in keys:
                keys.insert(position, key)
            position = max(position, keys.index(key) + 1)
    return keys


def _ref(key: Key) -> Expr:
    return Expr("ref", tuple(map(number, key[1])), key[0])


def _equation(tree: Expr, value: str) -> Text:
    return math(tree), f" {value}" if value.startswith("≈") else f" = {value}"
