"""From a file or a text to a `Statement`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from verify import limits
from verify.effort import Effort
from verify.errors import InputError, Place, TooMuchWork
from verify.language.flow import Flow, closure, without_recursion
from verify.language.hints import suggestion
from verify.language.kinds import Kinds
from verify.language.names import Arity, Names
from verify.language.parse import Line, parse
from verify.language.rules import Rule, RuleSet, Slot, override
from verify.language.source import Source, read
from verify.language.spelling import name_among, with_names
from verify.language.statement import Formula, Sort, Statement, Symbol
from verify.language.timeline import Loop, Timeline
from verify.language.tree import Expr, Kind, walk
from verify.language.wellformed import refuse_malformed, with_dimension
from verify.vocabulary.noun import KINDS
lazy from verify.language.planner import Planner  # a fact about numbers need not load it

# The timelines of the claims may take this many times the work allowed to read the rules.
_PLANS = 10


def load(path: Path, *, name: str | None = None, settings: Sequence[str] = ()) -> Statement:
    """Read a `.thm` file. Each of `settings` is `NAME=VALUE`, and fixes a declared symbol."""
    source = Source()
    source.add(read(path), str(path), path)
    return build(source, name or path.stem, settings)


def loads(
    text: str, *, name: str = "statement", settings: Sequence[str] = (), may_use: bool = True
) -> Statement:
    source = Source(may_use=may_use)
    source.add(text, f"<{name}>")
    return build(source, name, settings)


def build(source: Source, name: str, settings: Sequence[str]) -> Statement:
    try:
        statement = _build(source, name, settings, Effort(limits.READING))
        if not any(source.lemmas):
            return statement
        if source.lemmas[-1]:
            _build(source.with_lemmas(), name, settings, Effort(limits.READING))
        return replace(statement, lemmas=partial(_with_lemmas, source, name, tuple(settings)))
    except TooMuchWork:
        raise InputError(
            f"{name}: its rules take more than the limit of {limits.READING:,} steps to read; "
            "write a long chain or table of rules as one rule with an index"
        ) from None


def _with_lemmas(source: Source, name: str, settings: Sequence[str]) -> Statement | None:
    """None where a variant has changed the statement so much that they cannot be read."""
    with suppress(InputError):
        return build(source.with_lemmas(), name, settings)
    return None


def _build(source: Source, name: str, settings: Sequence[str], effort: Effort) -> Statement:
    files = len(source.layers)
    layers = with_names([*source.layers, *([_setting(setting)] for setting in settings)])
    source = Source(layers[:files])
    assertions = source.assertions()
    claims = [line.name for line in assertions.values() if line.keyword == "claim"]
    expected = source.expected(claims)
    symbols, bounds = _declarations([line for layer in source.layers for line in layer])
    for (line,) in layers[files:]:
        _refuse_undeclared(line, symbols)
    names = _names(layers, symbols, bounds, effort)
    rules, order = _rules(layers, names, ("let", "draw"))
    noise = _noise(layers, names, rules, own=source.layers[-1])
    trees = {label: names.closed(line.body) for label, line in assertions.items()}
    indices = {index: names.bound(index) for index in bounds}

    # With each name after those that it reads, one pass settles a chain of definitions.
    ordered = dict.fromkeys([*without_recursion(rules), *rules])
    kinds = Kinds(
        {symbol.name: KINDS[symbol.sort] for symbol in symbols.values()},
        [rule for key in ordered for rule in rules.get(key, ())],
        [*trees.values(), *(rule.body for group in noise.values() for rule in group)],
        effort,
    )
    typed = {key: tuple(map(kinds.rule, group)) for key, group in rules.items()}
    typed_noise = {key: tuple(map(kinds.rule, group)) for key, group in noise.items()}
    formulas: dict[str, dict[str, Formula]] = {"assume": {}, "claim": {}}
    for label, line in assertions.items():
        formulas[line.keyword][label] = Formula(label, kinds.formula(trees[label], Kind.TRUTH), line.place)
    flow = Flow(typed, effort)
    flow.refuse_circles()
    statement = Statement(
        name=name,
        title=source.title(),
        symbols=symbols,
        indices={index: kinds.formula(bound, Kind.NUMBER) for index, bound in indices.items()},
        rules=typed,
        noise=typed_noise,
        hypotheses=formulas["assume"],
        claims=formulas["claim"],
        expected={} if settings else expected,
        effort=source.effort(),
        notes=source.notes(claims),
        order=tuple(order),
        choice=source.choice(),
        timeline=Timeline(Loop("", ()), frozenset(), {}, {}),
    )
    statement = with_dimension(statement)
    refuse_malformed(statement, flow)
    return replace(statement, timeline=_timeline(statement, flow))


def _timeline(statement: Statement, flow: Flow) -> Timeline:
    """The timeline of all the claims together. Each must have one of its own, too."""
    steps = any(flow.steps(rule) for rules in statement.rules.values() for rule in rules)
    if not (
        statement.draws or steps or any(p.op == "expect" for tree in statement.trees for p in walk(tree))
    ):
        return statement.timeline
    planner = Planner(statement, flow)
    hypotheses = [formula.tree for formula in statement.hypotheses.values()]
    claims = [formula.tree for formula in statement.claims.values()]
    if not claims:
        return planner.whole()
    timeline = None
    with suppress(InputError):  # no verdict rests on the claims having an order in common
        timeline = planner.timeline([*hypotheses, *claims])
    if len(claims) > 1 and statement.draws:
        flow.effort = Effort(limits.READING * _PLANS)
        for claim in claims:
            planner.checked([*hypotheses, claim])
    return timeline or planner.timeline([*hypotheses, claims[0]])


def _declarations(lines: list[Line]) -> tuple[dict[str, Symbol], dict[str, Expr]]:
    first: dict[str, Line] = {}
    for line in lines:
        if line.keyword not in (*KINDS, "index") or (line.name, line.keyword, line.indices) == (
            "d",
            "integer",
            (),
        ):
            continue
        if line.name == "d":
            raise InputError("`d` is reserved for the dimension", line.place)
        earlier = first.setdefault(line.name, line)
        if replace(line, place=earlier.place) != earlier:
            raise InputError(
                f"`{line.name}` is already declared in another way, at {earlier.place}", line.place
            )
    bounds = {name: line.body for name, line in first.items() if line.keyword == "index"}
    symbols = {"d": Symbol("d", "integer")}
    for name, line in first.items():
        if name in bounds:
            continue
        for index in line.indices:
            if index.op != "name" or index.name not in bounds:
                raise InputError("a declaration takes declared indices, as after `index i < N`", index.place)
        symbols[name] = Symbol(
            name, cast(Sort, line.keyword), tuple(i.name for i in line.indices), line.place
        )
    return symbols, bounds


def declares(source: Source, setting: str) -> bool:
    """Whether `NAME=VALUE` names `d` or a symbol that `source` declares."""
    names = {"d", *(line.name for layer in source.layers for line in layer if line.keyword in KINDS)}
    return name_among(re.split(r"[\[(=:]", setting)[0].strip(), names) in names


def _setting(setting: str) -> Line:
    file = f"--set {setting}"
    try:
        lines = parse(f"let {setting}", file)
    except InputError as error:
        raise InputError(
            f"{file}: {error.cause}" if "=" in setting else f"{file}: write NAME=VALUE"
        ) from None
    if len(lines) > 1:
        raise InputError(f"{file}: give one value")
    return lines[0]


def _refuse_undeclared(setting: Line, symbols: Mapping[str, Symbol]) -> None:
    if setting.name not in symbols:
        cause = f"only a declared symbol or `d` can be set, and `{setting.name}` is neither"
        raise InputError(f"{setting.place.file}: {cause}{suggestion(setting.name, list(symbols))}")


def _names(
    layers: list[list[Line]], symbols: Mapping[str, Symbol], bounds: Mapping[str, Expr], effort: Effort
) -> Names:
    shapes = {name: Arity(len(s.indices), int(s.is_map)) for name, s in symbols.items()}
    lines = [line for layer in layers for line in layer if line.keyword in ("let", "draw")]
    for line in lines:
        if line.name in bounds:
            raise InputError(f"`{line.name}` is an index, and cannot be given a value", line.place)
        if line.keyword == "draw" and line.parameters:
            raise InputError("a draw takes indices in `[…]`, and no arguments", line.place)
        shape = shapes.setdefault(line.name, Arity(len(line.indices), len(line.parameters)))
        if shape != Arity(len(line.indices), len(line.parameters)):
            indices = f"[{','.join('…' * shape.indices)}]" if shape.indices else ""
            arguments = f"({', '.join('…' * shape.arguments)})" if shape.arguments else ""
            raise InputError(
                f"`{line.name}` is written `{line.name}{indices}{arguments}` elsewhere", line.place
            )
    letters = {line.name: tuple(index.name for index in line.indices) for line in lines}
    return Names(shapes, bounds, _moving(lines), effort, letters | {n: s.indices for n, s in symbols.items()})


def _moving(lines: list[Line]) -> frozenset[str]:
    """The names that a draw or a recurrence gives, and those that read them."""
    readers: dict[str, set[str]] = {}
    for line in lines:
        for part in walk(line.body):
            readers.setdefault(part.name, set()).add(line.name)
    stepped = [
        line.name for line in lines if line.keyword == "draw" or any(i.op == "add" for i in line.indices)
    ]
    return frozenset(closure(stepped, readers))


def _rules(
    layers: list[list[Line]], names: Names, keywords: tuple[str, ...]
) -> tuple[dict[str, list[Rule]], list[Place]]:
    """The rules by name, later files overriding earlier ones, and the places of the rules in order."""
    table: dict[str, RuleSet] = {}
    order: dict[Place | None, list[Place]] = {}
    for layer in layers:
        own: dict[str, RuleSet] = {}
        for line in layer:
            if line.keyword in keywords:
                _add(own.setdefault(line.name, RuleSet()), _rule(line, names), names.effort)
                order[line.place] = [line.place]
        for name, group in own.items():
            inherited = table.setdefault(name, group)
            for rule in group.rules if inherited is not group else ():
                rivals = _overlapping(inherited, rule, names.effort)
                old = next((old for old in rivals if old.covers(rule) and rule.covers(old)), None)
                if old:
                    order[old.place] += order[rule.place]
                    order[rule.place] = order[old.place]
                    rule = _renamed(rule, old)
                if rivals:
                    inherited = table[name] = RuleSet(override(inherited.rules, rule, names.effort))
                else:
                    inherited.add(rule)
    places = dict.fromkeys(place for places in order.values() for place in places)
    return {name: group.rules for name, group in table.items()}, list(places)


def _overlapping(group: RuleSet, rule: Rule, effort: Effort) -> list[Rule]:
    rivals = group.candidates(rule.pattern)
    effort.spend(len(rivals) // 2)
    return [old for old in rivals if old.overlaps(rule)]


def _add(group: RuleSet, rule: Rule, effort: Effort) -> None:
    if clashes := _overlapping(group, rule, effort):
        raise InputError(f"this rule for `{rule.name}` overlaps the one at {clashes[0].place}", rule.place)
    group.add(rule)


def _renamed(rule: Rule, old: Rule) -> Rule:
    """A replacement in the index names of the rule that it replaces, since a declared index gives a range."""
    taken = {part.name for part in rule.parameters}
    if any(slot.variable in taken for slot in old.pattern):
        return rule
    return replace(rule, pattern=old.pattern, body=rule.body_at(old.pattern, rule.parameters))


def _rule(line: Line, names: Names) -> Rule:
    pattern = tuple(_slot(index, names) for index in line.indices)
    for parameter in line.parameters:
        if parameter.op != "name" or parameter.name == "d":
            raise InputError("a parameter is a plain name other than `d`", parameter.place)
    variables = [slot.variable for slot in pattern if slot.variable] + [part.name for part in line.parameters]
    if len(set(variables)) < len(variables):
        raise InputError("a left side names each of its indices and parameters once", line.place)
    body = names.resolve(line.body, frozenset(variables))
    rule = Rule(
        line.name, pattern, body, tuple(replace(part, op="var") for part in line.parameters), line.place
    )
    if rule.is_draw != (line.keyword != "let"):
        cause = (
            "a law goes after `draw NAME ~`"
            if rule.is_draw
            else "a law is needed here, as `{1: 1/2, -1: 1/2}`"
        )
        raise InputError(cause, body.place)
    return rule


def _slot(index: Expr, names: Names) -> Slot:
    terms = index.args if index.op == "add" else (index,)
    variables = [term.name for term in terms if term.op == "name"]
    offsets = [int(term.value) for term in terms if term.op == "number" and term.value.denominator == 1]
    if len(variables) > 1 or len(variables) + len(offsets) < len(terms):
        raise InputError("on a left side an index is written as `0`, `r` or `r+1`", index.place)
    if variables and variables[0] in names.shapes:
        cause = f"`{variables[0]}` is not an index; to single out a value, use `if` on the right side"
        raise InputError(cause, index.place)
    if variables and sum(offsets) > limits.PATTERN_OFFSET:
        raise InputError(f"a left side steps by at most {limits.PATTERN_OFFSET}", index.place)
    return Slot(variables[0] if variables else None, sum(offsets))


def _noise(
    layers: list[list[Line]], names: Names, rules: Mapping[str, list[Rule]], own: list[Line]
) -> dict[str, list[Rule]]:
    oracles = {name: rule for name, group in rules.items() for rule in group if rule.is_oracle}
    spelled: list[list[Line]] = []
    for layer in layers:
        spelled.append([])
        for line in (line for line in layer if line.keyword == "noise"):
            if line.name not in oracles:
                if layer is not own:
                    continue  # a later file has replaced the oracle
                raise InputError(
                    f"`{line.name}` is not an oracle{suggestion(line.name, list(oracles))}", line.place
                )
            size = len(oracles[line.name].pattern)
            if line.parameters or len(line.indices) not in (0, size):
                raise InputError(f"give this noise all the indices of `{line.name}`, or none", line.place)
            blanks = tuple(Expr("name", name=f"_{n}", place=line.place) for n in range(size))
            spelled[-1].append(replace(line, indices=line.indices or blanks))
    return _rules(spelled, names, ("noise",))[0]
