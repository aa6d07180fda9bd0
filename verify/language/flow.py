"""Data flow between rules, followed with indices kept as `variable + offset`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import gmpy2

from verify.effort import Effort
from verify.errors import InputError
from verify.language.rules import Group, Rule, Slot
from verify.language.tree import REDUCTIONS, Expr, walk

# An index as far as it is known: `variable + offset` (the offset may be negative), a constant, or None.
Index = Slot | None
Binding = Mapping[str, Index]
# How many steps away a reference is followed. Beyond that, evaluation still catches circles and misordering.
_HORIZON = 3


class Read(NamedTuple):
    """A rule that is reached at these indices, with its variables, through the reference `origin`."""

    rule: Rule
    indices: tuple[Index, ...]
    binding: Binding
    origin: Expr


class Flow:
    def __init__(self, rules: Mapping[str, Sequence[Rule]], effort: Effort) -> None:
        self.rules = rules
        self.effort = effort
        self.groups = {name: Group(group) for name, group in rules.items()}
        self.finite = set(without_recursion(rules))

    def may_recur(self, rule: Rule) -> bool:
        return not rule.reads <= self.finite

    def _candidates(self, name: str, indices: tuple[Index, ...]) -> list[Rule]:
        found = self.groups[name].candidates(indices) if name in self.groups else []
        self.effort.spend(1 + len(found) * len(indices) // 2)
        return found

    def upstream(self, rule: Rule, body: Expr | None = None) -> Iterator[Read]:
        """What `body`, by default the rule's own, may read, in terms of the variables of `rule`."""
        start = {slot.variable: Slot(slot.variable) for slot in rule.pattern if slot.variable}
        seen = set()
        waiting = [(ref, indices, ref) for ref, indices in references(body or rule.body, start)]
        while waiting:
            ref, indices, origin = waiting.pop()
            if (ref.name, indices) in seen:
                continue
            seen.add((ref.name, indices))
            for other in self._candidates(ref.name, indices):
                binding = _match(other, indices)
                if binding is not None:
                    self.effort.spend(1 + other.size // 2)
                    yield Read(other, indices, binding, origin)
                    near = {
                        name: at if at and abs(at.offset) <= _HORIZON else None
                        for name, at in binding.items()
                    }
                    waiting.extend((ref, indices, origin) for ref, indices in references(other.body, near))

    def refuse_circles(self) -> None:
        for rule in (rule for rules in self.rules.values() for rule in rules if self.may_recur(rule)):
            # A function may call itself on other arguments, behind an `if`.
            if rule.parameters and any(part.op == "if" for part in walk(rule.body)):
                continue
            _refuse_endless(rule)
            for read in self.upstream(rule):
                if read.rule is rule and read.indices == rule.pattern:
                    cause = f"the rule for `{rule.name}` is circular: it needs its own value"
                    raise InputError(cause, read.origin.place)

    def refuse_gaps(self, tree: Expr, binding: Binding, declared: set[str]) -> None:
        """Refuse an unguarded reference that no rule gives when each variable is 0."""
        for ref, indices in references(tree, binding, unguarded=True):
            known = [index.offset for index in indices if index]
            if ref.name in declared or len(known) < len(indices) or min(known, default=0) < 0:
                continue
            entry = tuple(Slot(None, index) for index in known)
            if all(rule.match(known) is None for rule in self._candidates(ref.name, entry)):
                raise InputError(
                    f"no rule gives `{ref.name}[{','.join(str(gmpy2.mpz(index)) for index in known)}]`",
                    ref.place,
                )


def _refuse_endless(rule: Rule) -> None:
    """Refuse a rule that always needs itself at a later index, as `X[t] = X[t+1]` does."""
    start = {slot.variable: Slot(slot.variable) for slot in rule.pattern if slot.variable}
    if any(part.op in REDUCTIONS for part in walk(rule.body)):
        return  # an empty range may end it
    for ref, indices in references(rule.body, start, unguarded=True):
        if ref.name == rule.name and indices != rule.pattern:
            pairs = zip(rule.pattern, indices, strict=True)
            if all(index and index.variable == slot.variable and slot.covers(index) for slot, index in pairs):
                raise InputError(f"the rule for `{rule.name}` never ends: it needs a later value", ref.place)


def without_recursion(rules: Mapping[str, Sequence[Rule]]) -> Iterator[str]:
    """The names that lead to no recursion, each after those that it reads."""
    sorter = TopologicalSorter(
        {name: sorted({read for rule in group for read in rule.reads}) for name, group in rules.items()}
    )
    with suppress(CycleError):  # the sorter then stops short of the cycles
        sorter.prepare()
    while ready := sorter.get_ready():
        yield from ready
        sorter.done(*ready)


def references(
    tree: Expr, binding: Binding, unguarded: bool = False
) -> Iterator[tuple[Expr, tuple[Index, ...]]]:
    """Each reference in `tree` with its indices. If `unguarded`, only those that no condition protects."""
    if tree.op == "ref":
        yield tree, tuple([_index(arg, binding) for arg in tree.args])
    if tree.op in REDUCTIONS:
        body, domain = tree.args
        first = _index(domain.args[0], {}) if unguarded and domain.op == "range" else None
        yield from references(domain, binding, unguarded)
        yield from references(body, {**binding, tree.name: first}, unguarded)
        return
    for arg in tree.args[: 1 if unguarded and tree.op in ("if", "and", "or", "implies") else None]:
        yield from references(arg, binding, unguarded)


def _index(tree: Expr, binding: Binding) -> Index:
    if tree.op == "var":
        return binding.get(tree.name)
    if tree.op == "number":
        return Slot(None, int(tree.value)) if tree.value.denominator == 1 else None
    if tree.op not in ("add", "neg"):
        return None
    terms = [term for arg in tree.args if (term := _index(arg, binding))]
    variables = [term.variable for term in terms if term.variable]
    if len(terms) < len(tree.args) or len(variables) > (tree.op == "add"):
        return None
    offset = sum(term.offset for term in terms)
    return Slot(variables[0] if variables else None, offset if tree.op == "add" else -offset)


def _match(rule: Rule, indices: Sequence[Index]) -> Binding | None:
    binding: dict[str, Index] = {}
    for slot, index in zip(rule.pattern, indices, strict=True):
        if index and not index.variable and not slot.covers(index):
            return None
        if index and index.variable and not slot.variable and index.offset > slot.offset:
            return None
        if slot.variable:
            binding[slot.variable] = index and Slot(index.variable, index.offset - slot.offset)
    return binding
