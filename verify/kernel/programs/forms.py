"""Linear forms over the unknowns of a program.

A vector is a form over *atoms*: free vectors, gradients and noise. A scalar is a form whose keys are
`(k,)`, for variable k, and `(a, b)`, for the inner product of the vectors numbered a and b.
Atom 0 is a unit vector, so that a constant is an inner product too.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from gmpy2 import mpq

from verify.algebra.sparse import combine
from verify.errors import TooMuchWork, Unsupported
from verify.graph.node import ONE, ZERO
from verify.kernel.programs.constants import Coefficient

type Form = dict[Any, Coefficient]
# A declared name with its indices.
type SymbolEntry = tuple[str, tuple[int, ...]]
type Stamp = tuple[int, ...]

UNIT, ARGUMENT = 0, 1
CONSTANT = (UNIT, UNIT)
_NOT_A_SUM = "a function is more than a sum of free functions and squared distances"


class Named(NamedTuple):
    """A free vector or real, the square of such a real, a value of the noise that is conditioned on, and the like."""

    sort: str
    label: Any


class Query(NamedTuple):
    """The gradient (an atom) or the value (a variable) of a free function at a numbered point.

    Of an operator the atom is its value, and of a set a normal vector. A `tag` tells apart those that are not unique.
    """

    function: SymbolEntry
    point: int
    tag: Hashable = None


class Noise(NamedTuple):
    """An oracle's error after the discrete draws `history`, inside an expectation given all before `cut`."""

    draw: SymbolEntry
    stamp: Stamp
    history: frozenset[Hashable]
    cut: Stamp
    is_biased: bool = False

    def precedes(self, other: Noise) -> bool:
        """Whether the law of `other` may depend on this noise."""
        return self.cut == other.cut and self.stamp < other.stamp and self.history <= other.history


class Solution(NamedTuple):
    """What a minimiser or a resolvent meets: a vector that is 0, or inner products that are."""

    vector: Form
    products: tuple[Form, ...] = ()


class Extreme(NamedTuple):
    """A variable that is the greatest of these scalars (side 1), or the least."""

    side: int
    options: list[Form]


class Basis:
    """Numbers the atoms, the variables and the vectors. Equal ones get one number."""

    def __init__(self, limit: int, sorts: Mapping[str, str]) -> None:
        self.limit, self.sorts = limit, sorts
        # Whether a function is not known to have a gradient, so that its subgradients need tags.
        self.is_rough: Callable[[SymbolEntry], bool] = lambda function: True
        # For each function and point, the tag of its first gradient.
        self.tags: dict[tuple[SymbolEntry, int], Hashable] = {}
        # The errors of scalar oracles.
        self.scalars: set[int] = set()
        self.solutions: dict[int, Solution] = {}
        self.extremes: dict[int, Extreme] = {}
        self.atoms: list[Any] = []
        self.variables: list[Any] = []
        self.vectors: list[Form] = []
        # For each atom, the noise atoms (and `ARGUMENT`) that it is a function of.
        self.sources: list[frozenset[int]] = []
        self.variances: dict[int, Form] = {}
        self._numbers: dict[Hashable, int] = {}
        for name in ("unit", "argument"):
            self.number({self.atom(Named(name, None)): ONE})
        self.sources[ARGUMENT] = frozenset([ARGUMENT])

    def atom(self, label: Named | Query | Noise, sources: frozenset[int] = frozenset()) -> int:
        atom = self._numbered(self.atoms, ("atom", label), label)
        if atom == len(self.sources):
            if atom > self.limit:
                raise TooMuchWork(f"the tree of draws has more than {self.limit} gradients and noise terms")
            if isinstance(label, Query):
                sources = self.reads(self.vectors[label.point])
                self.tags.setdefault(label[:2], label.tag)
            self.sources.append(frozenset([atom]) if isinstance(label, Noise) else sources)
        return atom

    def variable(self, label: Named | Query) -> Form:
        return {(self._numbered(self.variables, ("variable", label), label),): ONE}

    def number(self, vector: Form) -> int:
        return self._numbered(self.vectors, key_of(vector), vector)

    def dot(self, u: Form, v: Form) -> Form:
        return {tuple(sorted((self.number(u), self.number(v)))): ONE} if u and v else {}

    def reads(self, vector: Form) -> frozenset[int]:
        return frozenset().union(*(self.sources[atom] for atom in vector))

    def behind(self, scalar: Form) -> frozenset[int]:
        """The sources of all that a scalar is made from."""
        found: list[frozenset[int]] = []
        for key in scalar:
            label = self.variables[key[0]] if len(key) == 1 else None
            numbers = key if label is None else [label.point] if isinstance(label, Query) else []
            found += [self.reads(self.vectors[number]) for number in numbers]
            found += (
                map(self.behind, self.extremes[key[0]].options) if label and key[0] in self.extremes else ()
            )
            found += [label.label[0]] if isinstance(label, Named) and label.sort == "length" else []
        return frozenset().union(*found)

    def _numbered(self, table: list[Any], key: Hashable, item: Any) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(table)
            table.append(item)
        return self._numbers[key]


class Objective:
    """The function Σ parts[f]·f(x) + curvature·|x|²/2 + <slope, x> + level, read off its value at an atom."""

    def __init__(self, space: Basis, formula: Form, argument: int = ARGUMENT) -> None:
        self.space, self.argument = space, argument
        self.parts: Form = {}
        self.curvature: Coefficient = ZERO
        self.level: Form = {}
        slopes = []
        for key, weight in formula.items():
            label = space.variables[key[0]] if len(key) == 1 else None
            if isinstance(label, Query) and space.vectors[label.point] == {argument: ONE}:
                self.parts[label.function] = weight
            elif label is not None:
                if ARGUMENT in space.behind({key: weight}):
                    raise Unsupported(_NOT_A_SUM)
                self.level[key] = weight
            else:
                (a, u), (b, v) = [self._split(space.vectors[number]) for number in key]
                self.curvature += 2 * weight * a * b
                slopes += [(weight * a, v), (weight * b, u)]
                self.level = combine([(ONE, self.level), (weight, space.dot(u, v))])
        self.slope = combine(slopes)

    @property
    def shape(self) -> tuple[Hashable, Coefficient]:
        """Functions of one shape differ by an affine term."""
        return frozenset(self.parts.items()), self.curvature

    def free_part(self) -> Objective:
        """Σ parts[f]·f alone."""
        terms = [(weight, self.space.variable(Query(part, ARGUMENT))) for part, weight in self.parts.items()]
        return Objective(self.space, combine(terms))

    def gradient(self, point: Form, tag: Hashable = None) -> Form:
        space, number = self.space, self.space.number(point)
        own = {
            space.atom(Query(part, number, tag if tag is None or space.is_rough(part) else None)): weight
            for part, weight in self.parts.items()
        }
        return combine([(ONE, own), (self.curvature, point), (ONE, self.slope)])

    def value(self, point: Form) -> Form:
        space, number = self.space, self.space.number(point)
        own = [(weight, space.variable(Query(part, number))) for part, weight in self.parts.items()]
        square = (self.curvature * mpq(1, 2), space.dot(point, point))
        return combine([*own, square, (ONE, space.dot(self.slope, point)), (ONE, self.level)])

    def _split(self, vector: Form) -> tuple[Coefficient, Form]:
        rest = {atom: weight for atom, weight in vector.items() if atom != self.argument}
        return vector.get(self.argument, ZERO), self._steady(rest)

    def _steady(self, vector: Form) -> Form:
        if ARGUMENT in self.space.reads(vector):
            raise Unsupported(_NOT_A_SUM)
        return vector


def key_of(form: Form) -> Hashable:
    return frozenset(form.items())


class Equations:
    """Forms that are zero, each solved for one of its keys."""

    def __init__(self) -> None:
        self.solved: dict[Any, Form] = {}

    def reduced(self, form: Form) -> Form:
        if self.solved.keys().isdisjoint(form):
            return form
        return combine((weight, self.solved.get(key, {key: ONE})) for key, weight in form.items())

    def add(self, form: Form) -> None:
        """Solve for the greatest key whose coefficient is rational. Without one, the equation is left out."""
        form = self.reduced(form)
        rational: dict[Any, mpq] = {key: weight for key, weight in form.items() if type(weight) is mpq}
        if rational:
            pivot = max(rational)
            solution = combine([(-1 / rational[pivot], {k: w for k, w in form.items() if k != pivot})])
            self.solved[pivot] = solution
            self.solved = {key: self.reduced(other) for key, other in self.solved.items()}
