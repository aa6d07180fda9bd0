"""The prover's terms: polynomials with rational coefficients over atoms.

Every term has a value everywhere, so that a lemma can be applied without asking where it is defined. Where the
language gives none, the value is this one. `lower` lists separately what being defined needs.

| op | args | value |
| --- | --- | --- |
| integer, real, vector | indices | a symbol or a bound variable. A function's point is its last index |
| outcome | | a variable for one path of a run. It is the first index of all that is random |
| inverse | p | 1/p, and 0 at 0 |
| root | p, q | the q-th root of abs(p) |
| power | b, e | b^e. It is 0 for b = 0 > e, and abs(b)^e (-1)^floor(e) for b < 0 |
| exp, log, floor, sin, cos | p | log is 0 where p <= 0 |
| if | condition, p, q | |
| unit, dot | position; two vector atoms | a unit vector; an inner product |
| sum, prod, least, greatest | variable, body, low, high | the last two are 0 on an empty range |
| expect | variable, body, perhaps an outcome and a time | the mean, given that outcome's draws before that time |

Vectors that are symbols or variables lie in ℝ^d. Unit vectors lie in a larger space, with one for each real position.

A vector is a polynomial with one vector atom in each term. Conditions are atoms too: `ge` and `gt` compare a number
with 0, `eq` and `ne` a number or a vector, `and` and `or` join conditions, and `all` and `any` bind a variable, perhaps
in a range.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from hashlib import blake2b
from operator import itemgetter
from typing import Any, Self

from gmpy2 import mpq

from verify.errors import TooMuchWork

SORTS = ("integer", "real", "vector", "outcome")
SERIES = ("sum", "prod", "least", "greatest")
BINDERS = (*SERIES, "expect", "all", "any")
RELATIONS = ("ge", "gt", "eq", "ne")
CONDITIONS = (*RELATIONS, "and", "or", "all", "any")

_PRODUCTS = 40_000
_DEGREE = 200
_UNIT = mpq(1)


def _short(text: str) -> str:
    return text if len(text) < 100 else text[:40] + "~" + blake2b(text.encode(), digest_size=20).hexdigest()


class Atom(str):
    """An atom is the string that spells it: that hashes quickly, and sorts the same in every process."""

    def __new__(cls, op: str, args: tuple[Any, ...] = (), name: str = "") -> Self:
        # The key of 0 is empty, and `a[0]` must not be spelled as `a` is.
        spelled = ",".join([arg.key for arg in args]) or "0" * len(args)
        return super().__new__(cls, _short(f"{name}:{op}({spelled})"))

    def __init__(self, op: str, args: tuple[Any, ...] = (), name: str = "") -> None:
        self.op: str = op
        self.args: tuple[Any, ...] = args
        self.name: str = name
        self.key = str(self)
        self.is_variable = op in SORTS and not args
        self.is_vector: bool = op in ("vector", "unit") or (op in ("sum", "expect") and args[1].is_vector)
        self.free: frozenset[Atom] = frozenset([self] if self.is_variable else ()).union(
            *[arg.free for arg in args]
        )
        if op in BINDERS:
            self.free -= {args[0]}
        # For a condition, its negation once it has been asked for.
        self.opposite: Atom | None = None
        # For a binder, its body at the values asked for so far.
        self.bodies: dict[Poly, Any] = {}
        # How deeply binders nest in it.
        self.height: int = max([arg.height for arg in args], default=0) + (op in BINDERS)

    def __repr__(self) -> str:
        return f"{self.name or self.op}{list(self.args) or ''}"

    @cached_property
    def poly(self) -> Poly:
        poly = Poly({((self, 1),): _UNIT})
        poly.__dict__.update(
            atom=self, atoms=[self], free=self.free, height=self.height, is_vector=self.is_vector
        )
        return poly

    @cached_property
    def inside(self) -> dict[Atom, None]:
        return subatoms(*self.args)

    @cached_property
    def inside_unbound(self) -> dict[Atom, None]:
        found = subatoms(*self.args, bound=False)
        return {atom: None for atom in found if self.op not in BINDERS or self.args[0] not in atom.free}

    @cached_property
    def is_whole(self) -> bool:
        if self.op == "if":
            return self.args[1].is_whole and self.args[2].is_whole
        return self.op in ("integer", "floor") or (self.op in ("sum", "prod") and self.args[1].is_whole)

    @property
    def is_opaque(self) -> bool:
        """Whether it stands for something that has no term, such as an expectation or a property."""
        return self.name.startswith("?")

    @property
    def is_entry(self) -> bool:
        """Whether it is an entry of a family, or a function's value or gradient."""
        return self.op in SORTS and bool(self.args)


type Condition = Atom
type Monomial = tuple[tuple[Atom, int], ...]


class Poly:
    def __init__(self, terms: dict[Monomial, mpq]) -> None:
        self.terms = {monomial: factor for monomial, factor in terms.items() if factor}

    @cached_property
    def ordered(self) -> list[tuple[Monomial, mpq]]:
        """The terms, with the constant first."""
        return sorted(self.terms.items(), key=itemgetter(0))

    @cached_property
    def comparisons(self) -> dict[str, Condition]:
        """Its comparisons with 0 that have been asked for."""
        return {}

    @cached_property
    def key(self) -> str:
        terms = [f"{c}" + "".join([f"*{atom.key}^{n}" for atom, n in m]) for m, c in self.ordered]
        return _short("+".join(terms))

    @cached_property
    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(atom for monomial, _ in self.ordered for atom, _ in monomial))

    @cached_property
    def free(self) -> frozenset[Atom]:
        return frozenset().union(*[atom.free for atom in self.atoms])

    @cached_property
    def height(self) -> int:
        return max([atom.height for atom in self.atoms], default=0)

    @cached_property
    def is_vector(self) -> bool:
        return any(atom.is_vector for atom in self.atoms)

    @cached_property
    def is_outcome(self) -> bool:
        return any(atom.op == "outcome" for atom in self.atoms)

    @cached_property
    def is_whole(self) -> bool:
        return all(c.denominator == 1 for c in self.terms.values()) and all(a.is_whole for a in self.atoms)

    @property
    def offset(self) -> mpq:
        return self.terms.get((), mpq(0))

    @property
    def value(self) -> mpq | None:
        """The number that it is, if it is one."""
        return None if any(self.terms) else self.offset

    @cached_property
    def atom(self) -> Atom | None:
        """The atom that it is, if it is one."""
        return self.atoms[0] if len(self.atoms) == 1 and self == self.atoms[0].poly else None

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __repr__(self) -> str:
        terms = [f"{c}" + "".join(f"*{a!r}" + f"^{n}" * (n > 1) for a, n in m) for m, c in self.ordered]
        return " + ".join(terms) or "0"

    def __add__(self, other: Operand) -> Poly:
        return add([self, as_poly(other)])

    def __neg__(self) -> Poly:
        return self * -1

    def __sub__(self, other: Operand) -> Poly:
        return self + -as_poly(other) if other else self

    def __rsub__(self, other: Operand) -> Poly:
        return -self + other

    def __mul__(self, other: Operand) -> Poly:
        if not isinstance(other, Poly):
            if other == 1:
                return self
            return Poly({monomial: factor * other for monomial, factor in self.terms.items()})
        if self.terms == ONE.terms or other.terms == ONE.terms:
            return other if self.terms == ONE.terms else self
        if len(self.terms) * len(other.terms) > _PRODUCTS:
            raise TooMuchWork("a polynomial has too many terms")
        terms: dict[Monomial, mpq] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = _times(left, right)
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Poly(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, divisor: int | mpq) -> Poly:
        return self * (1 / mpq(divisor))

    def __pow__(self, exponent: int) -> Poly:
        if exponent > _DEGREE:
            raise TooMuchWork("a polynomial has too high a degree")
        return self if exponent == 1 else multiply([self] * exponent)

    def parts(self) -> list[Poly]:
        return (
            [self]
            if len(self.terms) == 1
            else [Poly({monomial: factor}) for monomial, factor in self.ordered]
        )

    def by_power(self, atom: Atom) -> dict[int, Poly]:
        """The coefficient of each power of `atom`."""
        groups = self.grouped(lambda other: other == atom)
        return {monomial[0][1] if monomial else 0: factor for monomial, factor in groups.items()}

    def grouped(self, chosen: Callable[[Atom], bool]) -> dict[Monomial, Poly]:
        """The coefficient of each monomial in the chosen atoms."""
        groups: dict[Monomial, dict[Monomial, mpq]] = {}
        for monomial, factor in self.ordered:
            inside = tuple([pair for pair in monomial if chosen(pair[0])])
            groups.setdefault(inside, {})[tuple([pair for pair in monomial if pair not in inside])] = factor
        return {monomial: Poly(terms) for monomial, terms in groups.items()}

    def linear_in(self, atom: Atom) -> tuple[Poly, Poly] | None:
        """The slope and the rest, if `atom` occurs to the first power and inside no other atom."""
        powers = self.by_power(atom)
        if powers.keys() - {0} != {1} or atom in subatoms(*powers.values()):
            return None
        return powers[1], powers.get(0, ZERO)

    def mapped(self, change: Callable[[Atom], Poly]) -> Poly:
        values = {atom: change(atom) for atom in self.atoms}
        values = {
            atom: value for atom, value in values.items() if value is not atom.poly and value != atom.poly
        }
        if not values:
            return self
        if self.atom:
            return values[self.atom]
        parts = []
        for monomial, factor in self.terms.items():
            kept = Poly({tuple([pair for pair in monomial if pair[0] not in values]): factor})
            parts.append(multiply([kept, *[values[atom] ** n for atom, n in monomial if atom in values]]))
        return add(parts)


type Operand = Poly | int | mpq
type Term = Poly | Atom


def as_poly(value: Operand) -> Poly:
    return value if isinstance(value, Poly) else Poly({(): mpq(value)})


ZERO, ONE = as_poly(0), as_poly(1)
DIMENSION = Atom("integer", name="d")


def from_monomial(monomial: Monomial) -> Poly:
    return monomial[0][0].poly if len(monomial) == 1 == monomial[0][1] else Poly({monomial: _UNIT})


def add(polys: Iterable[Poly]) -> Poly:
    if len(polys := list(polys)) == 1:
        return polys[0]
    terms: dict[Monomial, mpq] = {}
    for poly in polys:
        for monomial, factor in poly.terms.items():
            terms[monomial] = terms.get(monomial, 0) + factor
    return Poly(terms)


def multiply(polys: Iterable[Poly]) -> Poly:
    result = ONE
    for poly in polys:
        result = poly if result is ONE else result * poly
    return result


def _times(left: Monomial, right: Monomial) -> Monomial:
    """A monomial has at most one `exp`, to the first power."""
    if not left or not right:
        return left or right
    return _merged(left + right)


def merged(poly: Poly) -> Poly:
    """The normal form of a polynomial that was written with powers of `exp`."""
    return add(Poly({_merged(monomial): factor}) for monomial, factor in poly.terms.items())


def _merged(factors: Monomial) -> Monomial:
    powers: dict[Atom, int] = {}
    for atom, n in factors:
        powers[atom] = powers.get(atom, 0) + n
    growth = [atom for atom in powers if atom.op == "exp"]
    if sum(powers[atom] for atom in growth) > 1:
        exponent = add([atom.args[0] * powers.pop(atom) for atom in growth])
        if exponent.terms:
            powers[Atom("exp", (exponent,))] = 1
    return tuple(sorted(powers.items()))


def subatoms(*terms: Term, bound: bool = True) -> dict[Atom, None]:
    """The atoms in `terms`, inner ones first. Without `bound`, those that read a bound variable are left out."""
    found: dict[Atom, None] = {}
    for term in terms:
        for atom in term.atoms if isinstance(term, Poly) else (term,):
            found.update(atom.inside if bound else atom.inside_unbound)
            found[atom] = None
    return found


def comparisons(condition: Condition) -> Iterator[Condition]:
    """The comparisons that `and` and `or` join."""
    if condition.op in RELATIONS:
        yield condition
    elif condition.op in ("and", "or"):
        for part in condition.args:
            yield from comparisons(part)


def fresh(sort: str, *terms: Term) -> Atom:
    """A variable that none of `terms` reads."""
    taken = {variable.name for term in terms for variable in term.free}
    return Atom(sort, name=next(name for n in range(len(taken) + 1) if (name := f"%{n}") not in taken))
