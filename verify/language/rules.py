"""Rules, and how their left sides match, overlap and replace each other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from verify import limits
from verify.effort import Effort
from verify.errors import InputError, Place
from verify.language.tree import LAWS, Expr, Kind, branches, number, shifted, substitute, walk
from verify.vocabulary import ORACLES
lazy from verify.language.symbolic import rule_as_sympy  # sympy is slow to import

if TYPE_CHECKING:
    import sympy


class Slot(NamedTuple):
    """One index on a left side: `variable + offset` with variable ≥ 0, or just `offset`."""

    variable: str | None
    offset: int = 0

    @property
    def tree(self) -> Expr:
        return shifted(Expr("var", name=self.variable), self.offset) if self.variable else number(self.offset)

    def covers(self, other: Slot) -> bool:
        return other.offset >= self.offset if self.variable else other == self


@dataclass(frozen=True)
class Rule:
    """`let name[pattern](parameters) = body`. In a draw, the body is a law or an `if` over laws."""

    name: str
    pattern: tuple[Slot, ...]
    body: Expr
    parameters: tuple[Expr, ...] = ()
    place: Place | None = None
    # The indices at which an older rule has cut this one's left side, so that it is no longer as written.
    cut: frozenset[int] = field(default=frozenset(), compare=False, repr=False)

    @cached_property
    def is_draw(self) -> bool:
        return branches(self.body)[0].op in LAWS

    @property
    def stepped(self) -> list[int]:
        """The positions of the indices that it steps, as `X[t+1]` does its first."""
        return [n for n, slot in enumerate(self.pattern) if slot.variable and slot.offset]

    @cached_property
    def is_oracle(self) -> bool:
        return any(law.op in ORACLES for law in branches(self.body))

    @cached_property
    def reads(self) -> frozenset[str]:
        return frozenset(part.name for part in walk(self.body) if part.op == "ref")

    @cached_property
    def size(self) -> int:
        return sum(1 for _ in walk(self.body))

    @cached_property
    def height(self) -> int:
        level, height = [self.body], 0
        while level:
            level, height = [arg for part in level for arg in part.args], height + 1
        return height

    @property
    def head(self) -> Expr:
        """The left side, as a formula."""
        ref = Expr("ref", tuple(slot.tree for slot in self.pattern), self.name, kind=self.body.kind)
        if not self.parameters:
            return ref
        return Expr("call", (replace(ref, kind=Kind.FUNCTION), *self.parameters), kind=self.body.kind)

    @property
    def expr(self) -> sympy.Basic:
        return rule_as_sympy(self.head, self.body)

    def match(self, indices: Sequence[int]) -> dict[str, int] | None:
        """The values of the variables at which the left side has these indices, if there are any."""
        bound = {}
        for (variable, offset), index in zip(self.pattern, indices, strict=True):
            if variable and index >= offset:
                bound[variable] = index - offset
            elif index != offset:
                return None
        return bound

    def overlaps(self, other: Rule) -> bool:
        return all(a.covers(b) or b.covers(a) for a, b in zip(self.pattern, other.pattern, strict=True))

    def covers(self, other: Rule) -> bool:
        return all(a.covers(b) for a, b in zip(self.pattern, other.pattern, strict=True))

    def body_at(self, pattern: Sequence[Slot], parameters: Sequence[Expr]) -> Expr:
        """The body in the variables of another left side, where both match."""
        values = {old.name: new for old, new in zip(self.parameters, parameters, strict=True)}
        for (variable, offset), slot in zip(self.pattern, pattern, strict=True):
            if variable:
                values[variable] = Slot(slot.variable, slot.offset - offset).tree
        return substitute(self.body, values)


class RuleSet:
    """The rules of one name. Those for single entries are found by look-up, since a table may have thousands."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.rules: list[Rule] = []
        self.general: list[Rule] = []
        self.entries: dict[tuple[Slot, ...], Rule] = {}
        for rule in rules:
            self.add(rule)

    def add(self, rule: Rule) -> None:
        self.rules.append(rule)
        if any(slot.variable for slot in rule.pattern):
            self.general.append(rule)
        else:
            self.entries[rule.pattern] = rule

    def candidates(self, indices: tuple[Slot | None, ...]) -> list[Rule]:
        """The rules that might give these indices. None is an index that is not known."""
        entry = tuple(index for index in indices if index and not index.variable)
        if len(entry) < len(indices):
            return self.rules
        return [self.entries[entry]] if entry in self.entries else self.general


def override(rules: Sequence[Rule], new: Rule, effort: Effort) -> list[Rule]:
    """`rules` with `new` taking precedence, written so that no two overlap.

    Where `new` takes over part of an older rule it becomes a branch of that rule. Splitting the older left
    side instead would turn `f[i]` into `f[i+1]`, and so a simultaneous index into a loop.
    """
    effort.spend(len(rules) // 2)
    result, rest = [], [new]
    for old in rules:
        if not old.overlaps(new):
            result.append(old)
        elif not new.covers(old):
            result.append(_with_branch(old, new))
            if result[-1].height > 2 * limits.NESTING:
                raise InputError(
                    f"too many entries of `{new.name}` are replaced; replace its whole rule", new.place
                )
            effort.spend(result[-1].size + len(rest) * new.size * limits.PATTERN_OFFSET // 10)
            rest = [piece for rule in rest for piece in without(rule, old)]
    return result + rest


def _with_branch(old: Rule, new: Rule) -> Rule:
    # A parameter of the older rule must not hide a name that the newer one reads.
    taken = new.reads | old.reads | {part.name for part in old.parameters}
    padding = "_" * max(map(len, taken), default=0)
    parameters = tuple(
        replace(p, name=p.name + padding) if p.name in new.reads else p for p in old.parameters
    )
    old = replace(old, body=old.body_at(old.pattern, parameters), parameters=parameters)
    tests = [
        Expr("ge" if b.variable else "eq", (a.tree, number(b.offset)), kind=Kind.TRUTH)
        for a, b in zip(old.pattern, new.pattern, strict=True)
        if not b.covers(a)
    ]
    test = tests[0] if len(tests) == 1 else Expr("and", tuple(tests), kind=Kind.TRUTH)
    cases = [new.body_at(old.pattern, old.parameters), old.body]
    if old.is_draw != new.is_draw:
        cases[new.is_draw] = Expr("table", (cases[new.is_draw], number(1)), place=new.place)
    return replace(old, body=Expr("if", (test, *cases), place=new.place))


def without(rule: Rule, hole: Rule) -> Iterator[Rule]:
    """The pieces of `rule` outside the left side of `hole`."""
    if not rule.overlaps(hole):
        yield rule
        return
    pattern = list(rule.pattern)
    for position, (own, gap) in enumerate(zip(rule.pattern, hole.pattern, strict=True)):
        if gap.covers(own):
            continue
        if gap.offset - own.offset > limits.PATTERN_OFFSET:
            raise InputError(
                f"this rule would split into over {limits.PATTERN_OFFSET} around the one at {hole.place}",
                rule.place,
            )
        outside = [Slot(None, index) for index in range(own.offset, gap.offset)]
        if not gap.variable:
            outside.append(Slot(own.variable, gap.offset + 1))
        for slot in outside:
            pattern[position] = slot
            cut = rule.cut | {n for n, written in enumerate(rule.pattern) if written != pattern[n]}
            yield replace(rule, pattern=tuple(pattern), body=rule.body_at(pattern, rule.parameters), cut=cut)
        pattern[position] = Slot(gap.variable and own.variable, gap.offset)
