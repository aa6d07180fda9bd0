"""Faults that show in a statement before anything is evaluated."""

from collections.abc import Container, Iterator
from fractions import Fraction
from math import prod

from verify.errors import InputError
from verify.keys import identity
from verify.language.flow import Flow
from verify.language.rules import Rule, Slot
from verify.language.statement import Statement
from verify.language.text import fraction
from verify.language.tree import Expr, branches, number, walk
from verify.vocabulary import LAWS

_CONSTANT_BITS = 100_000


def with_dimension(statement: Statement) -> Statement:
    """Fix `d` where it is free but a vector symbol or a noise law is written out entry by entry."""
    literal = next(_points(statement), None)
    if "d" in statement.rules or literal is None:
        return statement
    return statement.fixed([Rule("d", (), number(len(literal.args)), place=literal.place)])


def refuse_malformed(statement: Statement, flow: Flow) -> None:
    constants = _Constants(statement)
    declared = set(statement.symbols)
    # A file that is meant to be used by others may leave rules to them.
    used = statement.reach(*(f.tree for f in (*statement.hypotheses.values(), *statement.claims.values())))
    for rule in (
        rule for table in (statement.rules, statement.noise) for rules in table.values() for rule in rules
    ):
        if rule.name in used:
            steps = any(slot.variable and slot.offset for slot in rule.pattern)
            flow.refuse_gaps(rule.body, {v: Slot(v) for v, _ in rule.pattern if v and steps}, declared)
        _refuse_stray(
            rule.body, LAWS, branches(rule.body) if rule.is_draw else [], "a law goes after `draw NAME ~`"
        )
        _refuse_stray(rule.body, ("O", "Otilde"), [], _RATE)
        for law in branches(rule.body) if rule.is_draw else ():
            if law.op not in LAWS:
                raise InputError("a law is needed here, as `{1: 1/2, -1: 1/2}`", law.place)
            _refuse_bad_chances(law, constants)
    for law in (law for rules in statement.noise.values() for rule in rules for law in branches(rule.body)):
        if law.op != "table":
            raise InputError("noise is written out as `{value: probability, …}`", law.place)
    for formula in (*statement.hypotheses.values(), *statement.claims.values()):
        flow.refuse_gaps(formula.tree, {}, declared)
        _refuse_stray(formula.tree, LAWS, [], "a law goes after `draw NAME ~`")
        _refuse_stray(
            formula.tree,
            ("O", "Otilde"),
            list(_rates(formula.tree)) * (formula.name in statement.claims),
            _RATE,
        )
    for index, bound in statement.indices.items():
        if statement.is_random(bound):
            raise InputError(f"the bound of `{index}` cannot be random; use `for … in a..b`", bound.place)
        for name in sorted(statement.reach(bound) & statement.symbols.keys()):
            if index in statement.symbols[name].indices:
                raise InputError(
                    f"the bound of `{index}` is circular: it reads `{name}[{index}]`", bound.place
                )
    _refuse_bad_values(statement, constants)


_RATE = "`O(…)` stands alone on the greater side of a claim, as in `claim rate: a <= O(b)`"


def _rates(tree: Expr) -> Iterator[Expr]:
    """The places in a claim where a rate may stand."""
    if tree.op in ("le", "eq", "ge"):
        yield tree.args[tree.op != "ge"]
    elif tree.op in ("chain", "and", "implies", "all"):
        for arg in tree.args[tree.op == "implies" : 1 if tree.op == "all" else None]:
            yield from _rates(arg)


def _refuse_stray(tree: Expr, ops: Container[str], allowed: list[Expr], cause: str) -> None:
    fine = set(map(identity, allowed))
    for part in walk(tree):
        if part.op in ops and identity(part) not in fine:
            raise InputError(cause, part.place)


def _points(statement: Statement) -> Iterator[Expr]:
    """The written-out vectors that must lie in ℝ^d."""
    for name, symbol in statement.symbols.items():
        if symbol.sort == "vector":
            yield from (rule.body for rule in statement.rules.get(name, ()) if rule.body.op == "vector")
        if symbol.sort == "set":
            yield from (
                a for rule in statement.rules.get(name, ()) for a in rule.body.args if a.op == "vector"
            )
    for rule in (rule for rules in statement.noise.values() for rule in rules):
        yield from (
            value for value in rule.body.args[::2] if value.op == "vector" and rule.body.op == "table"
        )


def _refuse_bad_chances(law: Expr, constants: _Constants) -> None:
    written, is_complete = law.args[LAWS[law.op].chances], LAWS[law.op].sums_to_one
    chances = [constants.value(chance) for chance in written]
    for chance, tree in zip(chances, written, strict=True):
        if chance is not None and not 0 <= chance <= 1 and (is_complete or not constants.reads_symbol(tree)):
            raise InputError(
                f"a probability lies between 0 and 1, but this is {fraction(chance)}", tree.place
            )
    if is_complete and (total := constants.value(Expr("add", written))) is not None and total != 1:
        raise InputError(f"the probabilities of this law sum to {fraction(total)}, not 1", law.place)


def _refuse_bad_values(statement: Statement, constants: _Constants) -> None:
    for name, symbol in statement.symbols.items():
        for rule in statement.rules.get(name, ()) if symbol.sort == "integer" else ():
            value = constants.value(rule.body)
            if value is not None and value.denominator != 1:
                raise InputError(f"`{name}` is an integer, but this is {fraction(value)}", rule.body.place)
    for rule in statement.rules.get("d", ()):
        dimension = constants.value(rule.body)
        if statement.is_random(rule.body) or (dimension is not None and dimension < 0):
            raise InputError("the dimension `d` is a whole number, 0 or more", rule.body.place)
        if dimension is None:
            continue
        for point in _points(statement):
            if len(point.args) != dimension:
                raise InputError(
                    f"d is {fraction(dimension)}, but this vector has length {len(point.args)}", point.place
                )


class _Constants:
    """The values of formulas that are plain arithmetic on numbers and on names fixed to such."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.known: dict[str, Fraction | None] = {}

    def reads_symbol(self, tree: Expr) -> bool:
        return not self.statement.reach(tree).isdisjoint(self.statement.symbols)

    def value(self, tree: Expr, depth: int = 0) -> Fraction | None:
        if tree.op == "number":
            return tree.value
        if tree.op == "ref" and not tree.args and tree.name in self.statement.rules and depth < 100:
            if tree.name not in self.known:
                self.known[tree.name] = self.value(self.statement.rules[tree.name][0].body, depth + 1)
            return self.known[tree.name]
        if tree.op not in ("add", "neg", "mul", "div"):
            return None
        parts = [part for arg in tree.args if (part := self.value(arg, depth + 1)) is not None]
        if len(parts) < len(tree.args) or (tree.op == "div" and not parts[1]):
            return None
        sizes = {abs(whole) for part in parts for whole in part.as_integer_ratio()}
        if sum(size.bit_length() for size in sizes) > _CONSTANT_BITS:
            return None
        if tree.op in ("add", "neg"):
            return sum(parts, Fraction()) * (1 if tree.op == "add" else -1)
        return Fraction(prod(parts)) if tree.op == "mul" else parts[0] / parts[1]
