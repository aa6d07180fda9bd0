"""Small cases of a statement, in which families and vectors are finitely many numbers."""

from collections.abc import Iterator
from itertools import islice, product

from verify.algebra.terms import SERIES, Atom, Condition, subatoms
from verify.kernel.functions import GRADIENT
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.tree import number

_SIZES = (1, 2, 0, 3, 4, 6, 10, 24)


def size_symbols(statement: Statement, conditions: list[Condition]) -> list[str]:
    """The free integers that say how many entries or coordinates there are."""
    found: set[Atom] = set()
    atoms = subatoms(*conditions)
    for atom in atoms:
        if atom.is_entry:
            found.update(*[arg.free for arg in atom.args])
        elif atom.op in (*SERIES, "all", "any") and any(inner.is_entry for inner in subatoms(atom.args[1])):
            found.update(*[limit.free for limit in atom.args[2:]])
    names = {atom.name for atom in found if atom.op == "integer"}
    for symbol in (statement.symbols[atom.name] for atom in atoms if atom.name in statement.symbols):
        names |= statement.reach(*[statement.indices[index] for index in symbol.indices])
    names |= {"d"} if any(atom.is_vector for atom in atoms) else set()
    return [
        n
        for n, s in statement.symbols.items()
        if n in names and s.sort == "integer" and n not in statement.rules and not s.indices
    ]


def reads_function(statement: Statement, condition: Condition) -> bool:
    functions = {name for name, symbol in statement.symbols.items() if symbol.is_map or symbol.sort == "set"}
    return any(
        atom.is_opaque or atom.name.removeprefix(GRADIENT) in functions for atom in subatoms(condition)
    )


def small_cases(statement: Statement, names: list[str], limit: int) -> Iterator[Statement]:
    """The statement with each choice of sizes, smallest first."""
    options = [_SIZES[:4] if name == "d" else _SIZES[: max(3, 10 - 2 * len(names))] for name in names]
    choices = islice(product(*options), 4096)
    for sizes in sorted(choices, key=lambda sizes: sum(_SIZES.index(n) for n in sizes))[:limit]:
        yield statement.fixed([Rule(name, (), number(n)) for name, n in zip(names, sizes, strict=True)])
