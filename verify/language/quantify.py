"""Free indices in a hypothesis or claim: binding them when it is read, and leaving them free when it is printed."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import groupby

from verify.language.tree import Expr, free_variables, is_declared_range


def bind(tree: Expr, indices: Iterable[str], span: Callable[[str], Expr]) -> Expr:
    """Each part of a top-level `and` gets its own `all`s, so that an empty range silences only that part."""
    indices = list(indices)
    if parts := _parts(tree):
        return Expr("and", tuple([bind(part, indices, span) for part in parts]), place=tree.place)
    free = free_variables(tree)
    for index in reversed(indices):
        if index in free:
            tree = Expr("all", (tree, span(index)), index, place=tree.place)
    return tree


def unbind(tree: Expr) -> Expr:
    """Without the `all`s that `bind` puts back."""
    if tree.op == "and":
        return replace(tree, args=tuple(map(unbind, tree.args)))
    inner, is_written = tree, False
    while inner.op == "all" and is_declared_range(inner) and inner.name in free_variables(inner.args[0]):
        is_written = is_written or not is_implicit(inner)
        inner = inner.args[0]
    # Outside an `all`, a premise that reads no index would become a hypothesis.
    has_premise = is_written and inner.op == "implies" and not free_variables(inner.args[0])
    return tree if has_premise or _parts(inner) else inner


def is_implicit(tree: Expr) -> bool:
    """Whether `bind` made this `all`. Those stand at the place of their formula."""
    return tree.op == "all" and tree.place == tree.args[0].place


def _parts(tree: Expr) -> list[Expr]:
    """The parts of an `and`, or of a chain whose comparisons differ in their indices. Anything else has none."""
    if tree.op != "chain":
        return list(tree.args) if tree.op == "and" else []
    runs = [tuple(links) for _, links in groupby(tree.args, key=free_variables)]
    if len(runs) == 1:
        return []
    return [replace(tree, args=run, place=run[0].place) if run[1:] else run[0] for run in runs]
