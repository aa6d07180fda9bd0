"""Data flow between rules, followed with indices kept as `variable + offset`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from verify.errors import InputError
from verify.language.rules import Rule, Slot
from verify.language.tree import REDUCTIONS, Expr

# An index as far as it is known: `variable + offset` (the offset may be negative), a constant, or None.
Index = Slot | None
Binding = Mapping[str, Index]
# How many steps away a reference is followed. Beyond that, evaluation still catches circles and misordering.
_HORIZON = 3


@dataclass(frozen=True)
class Flow:
    rules: Mapping[str, Sequence[Rule]]

    def upstream(self, rule: Rule, body: Expr | None = None) -> Iterator[tuple[Rule, Binding, Expr]]:
        """The rules that `rule` may read, each with its variables in terms of those of `rule`.

        The third item is the reference in `body` (by default the rule's own) that leads there.
        """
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
                if binding is None:
                    continue
                yield other, binding, origin
                if all(not index or not index.variable or abs(index.offset) <= _HORIZON for index in indices):
                    binding = {name: at if at and at.variable else None for name, at in binding.items()}
                    waiting.extend((ref, indices, origin) for ref, indices in references(other.body, binding))

    def refuse_circles(self) -> None:
        for rule in (
            rule for rules in self.rules.values() for rule in rules if rule.reads & self.rules.keys()
        ):
            for other, binding, origin in self.upstream(rule):
                same = all(index == Slot(name) for name, index in binding.items())
                if other is rule and same and not (rule.parameters and rule.body.op == "if"):
                    raise InputError(
                        f"the rule for `{rule.name}` is circular: it needs its own value", origin.place
                    )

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
