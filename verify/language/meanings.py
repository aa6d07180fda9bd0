"""The nouns that the language itself defines, such as `prox` by `argmin`."""

from collections.abc import Mapping
from dataclasses import replace

from verify import limits
from verify.effort import Effort
from verify.errors import Place
from verify.language.names import Arity, Names
from verify.language.parse import parse
from verify.language.tree import REDUCTIONS, Expr, Kind, number, transform

_SHAPES = {Kind.FUNCTION: Arity(0, 1), Kind.OPERATOR: Arity(0, 1), Kind.MATRIX: Arity(2, 0)}
# The indices of a matrix.
_LETTERS = ("i", "j")
# No user's name has this mark, so a meaning captures none.
MARK = "′"


def template(parameters: Mapping[str, Kind], formula: str) -> Expr:
    """The formula, with a `ref` for each parameter."""
    shapes = {name: _SHAPES.get(kind, Arity(0, 0)) for name, kind in parameters.items()}
    shapes["d"] = Arity(0, 0)
    names = Names(shapes, dict.fromkeys(_LETTERS, number(1)), frozenset(), Effort(limits.READING))
    (line,) = parse(f"let meaning = {' '.join(formula.split())}", "<vocabulary>")
    return names.resolve(line.body, frozenset())


def filled(meaning: Expr, args: Mapping[str, Expr], place: Place | None) -> Expr:
    """A template with these arguments. Its own parts stand at the noun's place."""
    ranges = {
        letter: span
        for arg in args.values()
        if arg.op == "matrix"
        for letter, span in zip(_LETTERS, arg.args, strict=True)
    }

    def part(tree: Expr) -> Expr:
        if tree.op == "range" and tree.name:
            return ranges[tree.name]
        if tree.op == "ref":
            arg = args.get(tree.name, tree)
            return replace(tree, name=arg.name, place=place) if arg.op == "matrix" else arg
        is_bound = tree.op == "var" or tree.op in REDUCTIONS
        return replace(tree, name=tree.name + MARK * is_bound, place=place)

    return transform(meaning, part)
