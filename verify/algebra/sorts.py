"""What the arguments of rules and lemmas must be. Each annotation here is checked on every call."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from verify.algebra.terms import CONDITIONS, RELATIONS, Atom, Poly


class Invalid(Exception):
    """A step of a proof does not follow."""


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Invalid(complaint)


Number = Annotated[Poly, lambda poly: not (poly.is_vector or poly.is_outcome)]
Quantity = Annotated[Poly, lambda poly: not poly.is_outcome]
Vector = Annotated[Poly, lambda poly: poly.is_vector or not poly.terms]
Whole = Annotated[Poly, lambda poly: poly.is_whole]
Value = Annotated[Atom, lambda atom: atom.op not in CONDITIONS]
Formula = Annotated[Atom, lambda atom: atom.op in CONDITIONS]
# A statement's own symbols are constants. Only the variables that a proof brings in can be generalised.
Variable = Annotated[Atom, lambda atom: atom.is_variable and atom.name.startswith("%")]
Index = Annotated[Variable, lambda atom: atom.op == "integer"]
Outcome = Annotated[Variable, lambda atom: atom.op == "outcome"]
# An atom is compared by its spelling, so a name may not hold the signs that a spelling is made with.
Name = Annotated[str, re.compile(r"[^:(),*^+~]+").fullmatch]
Relation = Annotated[str, lambda op: op in RELATIONS]
Small = Annotated[int, lambda n: 0 <= n <= 200]


@cache
def _parts(sort: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(sort), get_args(sort)


def fits(value: Any, sort: Any) -> bool:
    origin, parts = _parts(sort)
    if origin is Annotated:
        return fits(value, parts[0]) and all(test(value) for test in parts[1:])
    if origin is tuple and type(value) is tuple:
        sorts = parts[:1] * len(value) if parts[-1:] == (...,) else parts
        return len(value) == len(sorts) and all(map(fits, value, sorts, strict=True))
    return type(value) is sort


def checked(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """`function(*arguments)`, if they are what its annotations ask for."""
    sorts = [sort for name, sort in function.__annotations__.items() if name != "return"]
    suits = len(arguments) == len(sorts) and all(map(fits, arguments, sorts, strict=True))
    require(suits, f"`{function.__name__}` is given the wrong sorts of argument")
    return function(*arguments)
