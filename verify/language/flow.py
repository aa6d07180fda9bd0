"""Data flow between rules, followed with indices kept as `variable + offset`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from verify.errors import InputError
from verify.language.rules import Rule, Slot
from verify.language.tree import REDUCTIONS, Expr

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


@dataclass(frozen=True)
class Flow:
    rules: Mapping[str, Sequence[Rule]]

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
            for other in self.rules.get(ref.name, ()):
                binding = _match(other, indices)
                if binding is not None:
                    yield Read(other, indices, binding, origin)
                    near = {
                        name: at if at and abs(at.offset) <= _HORIZON else None
                        for name, at in binding.items()
                    }
                    waiting.extend((ref, indices, origin) for ref, indices in references(other.body, near))

    def refuse_circles(self) -> None:
        for rule in (
            rule for rules in self.rules.values() for rule in rules if rule.reads & self.rules.keys()
        ):
            # A function may call itself on other arguments, behind an `if`.
            for read in self.upstream(rule) if not (rule.parameters and rule.body.op == "if") else ():
                if read.rule is rule and read.indices == rule.pattern:
                    cause = f"the rule for `{rule.name}` is circular: it needs its own value"
                    raise InputError(cause, read.origin.place)

    def refuse_gaps(self, tree: Expr, binding: Binding, declared: set[str]) -> None:
        """Refuse an unguarded reference that no rule gives when each variable is 0."""
        for ref, indices in references(tree, binding, unguarded=True):
            known = [index.offset for index in indices if index]
            if ref.name in declared or len(known) < len(indices) or min(known, default=0) < 0:
                continue
            if all(rule.match(known) is None for rule in self.rules[ref.name]):
                raise InputError(f"no rule gives `{ref.name}[{','.join(map(str, known))}]`", ref.place)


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
