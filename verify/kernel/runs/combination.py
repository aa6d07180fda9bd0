"""The check that a goal less multiples of facts is a sum of squares, for all constants of a region."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import combinations
from typing import Annotated, Any, Protocol

from verify.algebra.build import compare
from verify.algebra.ratios import Ratio
from verify.algebra.sorts import Number, Quantity, Value, Whole, fits, require
from verify.algebra.terms import Condition, Poly, Term
from verify.kernel.run import Run
from verify.kernel.runs.calculation import OPENED, Calculation, Steering
from verify.kernel.runs.forms import Cell, Forms
from verify.kernel.runs.region import Constant, Coordinates, Region, Table, region_of

Form = dict[Cell, Ratio]
_Steering = tuple[
    tuple[str, ...], tuple[tuple[str, int, Whole], ...], tuple[tuple[Value, Quantity], ...], bool
]
# A fact is a term that is at least 0 (`ge`) or is 0 (`eq`), with its multiplier. A `null` one is a sum of squares that
# is at most 0, and says that the vectors in them are 0.
_Facts = tuple[tuple[Annotated[str, lambda op: op in ("ge", "eq", "null")], Number, Number], ...]


class Signs(Protocol):
    """What elimination asks of a region."""

    def is_nonnegative(self, value: Ratio) -> bool: ...

    def may_eliminate(self, share: Ratio) -> bool: ...


def follows(
    run: Run,
    steering: Any,
    known: Callable[[Condition], bool],
    region: Any,
    goal: tuple[str, Poly],
    facts: Any,
) -> list[Condition]:
    """The conditions of the facts. With them, and those that `known` agrees to, the goal holds. Else `Invalid`."""
    is_free = fits(region, tuple[tuple[Constant, ...]])
    require(
        fits((steering, facts), tuple[_Steering, _Facts])
        and (is_free or fits(region, tuple[Coordinates, Table])),
        "a combination is malformed",
    )
    require(goal[0] in ("ge", "eq"), "a combination shows no such comparison")
    require(all(map(_is_clear, _terms((steering, region, goal, facts)))), "a variable is taken")
    unfolded, telescoped, values, orthogonal = steering
    require(
        all(a.op != "outcome" and (a.is_vector == v.is_vector or not v.terms) for a, v in values),
        "a value has the wrong sort",
    )
    calculation = Calculation(
        run,
        Steering(frozenset(unfolded), frozenset(telescoped), dict(values), orthogonal),
        # A condition about a bound variable is wanted for all its values, and `known` has it for one.
        lambda condition: _is_clear(condition) and known(condition),
    )
    constants = region_of(region, calculation.holds, run.effort)
    forms = Forms(calculation, constants.has)

    def form(poly: Poly) -> Form:
        return {cell: value for cell, c in forms.of(poly).items() if (value := constants.of_constants(c))}

    rest, read = form(goal[1]), [(op, form(poly), multiplier) for op, poly, multiplier in facts]
    nulls = [own for op, own, _ in read if op == "null"]
    for op, own, multiplier in (fact for fact in read if fact[0] != "null"):
        weight = constants.of_places(multiplier)
        require(
            op == "eq" or (goal[0] == "ge" and constants.is_nonnegative(weight)),
            "a multiplier may be negative",
        )
        rest = combined(rest, own, -weight)
    for null in nulls:
        require(
            is_semidefinite(null, forms, constants, orthogonal=False),
            "a null fact is no sum of squares",
        )
    (rest,) = without_nulls([rest], nulls, constants)
    if goal[0] == "eq":
        require(all(forms.are_orthogonal(*cell) for cell in rest), "what is left is not 0")
    else:
        require(is_semidefinite(rest, forms, constants), "what is left is no sum of squares")
    return [compare("ge", -poly) if op == "null" else compare(op, poly) for op, poly, _ in facts]


def _is_clear(term: Term) -> bool:
    """Whether it is free of the variables that the calculation brings in."""
    return not any(variable.name.startswith((OPENED, "%@", "%past", "#")) for variable in term.free)


def _terms(value: Any) -> Iterator[Term]:
    if isinstance(value, tuple):
        yield from (term for part in value for term in _terms(part))
    elif hasattr(value, "free"):
        yield value


def combined(form: Mapping[Cell, Ratio], other: Mapping[Cell, Ratio], weight: Ratio) -> Form:
    total = dict(form)
    for cell, value in other.items():
        total[cell] = total[cell] + value * weight if cell in total else value * weight
    return {cell: value for cell, value in total.items() if value}


def without_nulls(forms: Iterable[Form], nulls: Iterable[Form], region: Region) -> list[Form]:
    """Each row of a sum of squares that is 0 says that one leaf is a combination of others. That leaf is replaced."""
    forms, waiting = list(forms), list(nulls)
    while waiting:
        null = waiting.pop()
        pivots = [
            a for (a, b), value in sorted(null.items()) if a == b and a and region.is_nonzero(value.above)
        ]
        if pivots:
            leaf = pivots[-1]
            row = {
                sum(cell) - leaf: -v / (null[leaf, leaf] * 2)
                for cell, v in null.items()
                if cell.count(leaf) == 1
            }
            forms, waiting = (
                [_replaced(own, leaf, row, region.one) for own in group]
                for group in (forms, [*waiting, null])
            )
    return forms


def _replaced(form: Form, leaf: int, row: Mapping[int, Ratio], one: Ratio) -> Form:
    total = {cell: value for cell, value in form.items() if leaf not in cell}
    for cell in (cell for cell in form if leaf in cell):
        left, right = (row if side == leaf else {side: one} for side in cell)
        for a, b in ((a, b) for a in left for b in right):
            key, value = (min(a, b), max(a, b)), form[cell] * left[a] * right[b]
            total[key] = total[key] + value if key in total else value
    return {cell: value for cell, value in total.items() if value}


def cliques(leaves: Iterable[int], forms: Forms, orthogonal: bool = True) -> Iterator[list[int]]:
    """Sets of leaves on each of which a form must be semidefinite.

    The entry of two orthogonal leaves is free. The others make a chordal graph, so that the matrix has a semidefinite
    completion if it is semidefinite on each clique.
    """
    blocks: dict[Any, list[int]] = {}
    for leaf in sorted(leaves):
        blocks.setdefault(forms.leaves[leaf].block, []).append(leaf)
    for block in blocks.values():
        free = {pair for pair in combinations(block, 2) if orthogonal and forms.are_orthogonal(*pair)}
        while free:
            first = max(block, key=lambda leaf: sum(leaf in pair for pair in free))
            clique = [leaf for leaf in block if (min(leaf, first), max(leaf, first)) not in free]
            yield clique
            free = {pair for pair in free if first not in pair} - {*combinations(clique, 2)}
            block.remove(first)
        yield block


def is_semidefinite(form: Form, forms: Forms, signs: Signs, orthogonal: bool = True) -> bool:
    """By LDLᵀ."""
    for clique in cliques({leaf for cell in form for leaf in cell}, forms, orthogonal):
        matrix = {(a, b): v if a == b else v / 2 for (a, b), v in form.items() if a in clique and b in clique}
        while matrix:
            costs = {
                a: (sum(a in cell for cell in matrix), len(v.above), a)
                for (a, b), v in matrix.items()
                if a == b
            }
            for leaf in sorted(costs, key=costs.__getitem__):
                pivot = matrix[leaf, leaf]
                row = {sum(cell) - leaf: v / pivot for cell, v in matrix.items() if cell.count(leaf) == 1}
                if all(map(signs.may_eliminate, row.values())):
                    break
            else:
                return False
            if not signs.is_nonnegative(pivot):
                return False
            forms.calculation.run.effort.spend(
                sum(len(v.above) for v in row.values()) * len(row) * 3, "checking a sum of squares"
            )
            rest = {cell: value for cell, value in matrix.items() if leaf not in cell}
            matrix = combined(rest, {(a, b): row[a] * row[b] for a in row for b in row if a <= b}, -pivot)
    return True
