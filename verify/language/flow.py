"""Data flow between rules, followed with indices kept as `variable + offset`."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import gmpy2

from verify.effort import Effort
from verify.errors import InputError
from verify.keys import identity
from verify.language.rules import Rule, RuleSet, Slot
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
    # Whether it is reached only by way of a step past the horizon.
    is_far: bool


class Flow:
    def __init__(self, rules: Mapping[str, Sequence[Rule]], effort: Effort) -> None:
        self.rules = rules
        self.effort = effort
        self.groups = {name: RuleSet(group) for name, group in rules.items()}
        self.finite = set(without_recursion(rules))
        # By the id of a rule: trees are slow to hash, and `rules` keeps them alive.
        self._reads: dict[Hashable, list[Read]] = {}
        self._steps: dict[Hashable, set[str]] = {}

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
        close = [(ref, indices, ref) for ref, indices in references(body or rule.body, start)]
        far: list[tuple[Expr, tuple[Index, ...], Expr]] = []
        while close or far:
            is_far = not close
            ref, indices, origin = (close or far).pop()
            if (ref.name, indices) in seen:
                continue
            seen.add((ref.name, indices))
            for other in self._candidates(ref.name, indices):
                binding = _match(other, indices)
                if binding is not None:
                    self.effort.spend(1 + other.size // 2)
                    yield Read(other, indices, binding, origin, is_far)
                    beyond = {name: at for name, at in binding.items() if at and abs(at.offset) > _HORIZON}
                    waiting = far if is_far or any(at.variable for at in beyond.values()) else close
                    near = {**binding, **dict.fromkeys(beyond)}
                    waiting.extend((ref, indices, origin) for ref, indices in references(other.body, near))

    def reads(self, rule: Rule) -> list[Read]:
        """All that is upstream of one of the rules."""
        if identity(rule) not in self._reads:
            self._reads[identity(rule)] = list(self.upstream(rule))
        return self._reads[identity(rule)]

    def steps(self, rule: Rule) -> set[str]:
        """The variables that one of the rules steps: as `X[t+1] = … G[t] …`, or as `X[t] = … X[t-1] …`."""
        if identity(rule) not in self._steps:
            slots = [slot for slot in rule.pattern if slot.variable]
            found = {str(slot.variable) for slot in slots if slot.offset and _lags(rule.body, slot)}
            for read in self.reads(rule) if slots and self.may_recur(rule) else ():
                if read.rule is rule:
                    found |= {
                        v for v, at in read.binding.items() if at and at.variable == v and at.offset < 0
                    }
            self._steps[identity(rule)] = found
        return self._steps[identity(rule)]

    def refuse_circles(self) -> None:
        for rule in (rule for rules in self.rules.values() for rule in rules if self.may_recur(rule)):
            # A function may call itself on other arguments, behind an `if`.
            if rule.parameters and any(part.op == "if" for part in walk(rule.body)):
                continue
            _refuse_endless(rule)
            for read in self.reads(rule):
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


def _lags(tree: Expr, slot: Slot) -> bool:
    """Whether `tree` reads the variable of `t+1` other than as `t+1`.

    What is left of an overriding rule beside an older entry has such a left side, and is no step.
    """
    if tree.op == "var":
        return tree.name == slot.variable
    if tree.op in REDUCTIONS and tree.name == slot.variable:
        return _lags(tree.args[1], slot)
    return tree != slot.tree and any(_lags(arg, slot) for arg in tree.args)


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


def closure[T](start: Iterable[T], edges: Mapping[T, Iterable[T]]) -> set[T]:
    """`start`, and all that `edges` lead to from there."""
    found = set(start)
    waiting = list(found)
    while waiting:
        new = set(edges.get(waiting.pop(), ())) - found
        found |= new
        waiting.extend(new)
    return found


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
