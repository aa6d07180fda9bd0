"""Polynomials in one of sympy's rings, with a generator for each atom, and conditions on them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from math import gcd, lcm
from typing import Any

from sympy import QQ, Symbol
from sympy.polys.rings import PolyRing

from verify.effort import Effort
from verify.errors import TooMuchWork

type Poly = Any
SORTS = ("integer", "real", "vector")
BINDERS = ("sum", "prod", "least", "greatest", "all", "any")
RELATIONS = ("ge", "gt", "eq", "ne")
CONDITIONS = (*RELATIONS, "and", "or", "all", "any")
_DUALS = {"and": "or", "or": "and", "all": "any", "any": "all", "eq": "ne", "ne": "eq"}


class Disagreement(Exception):
    """The certificate is wrong, for this reason."""


@dataclass(eq=False, repr=False)
class Node:
    """An atom or a condition, with the ops of a certificate and `max` and `min`. Equal nodes are one object."""

    op: str
    args: tuple[Any, ...]
    name: str
    serial: int
    free: frozenset[Node]
    # How deeply binders nest in it.
    height: int
    is_whole: bool
    is_vector: bool
    poly: Poly = None

    def __hash__(self) -> int:
        return self.serial


class Algebra:
    def __init__(self, size: int, effort: Effort) -> None:
        self.ring, self.effort = PolyRing([Symbol(f"g{n}") for n in range(size)], QQ), effort
        self.zero, self.one = self.ring.zero, self.ring.one
        self.generators: list[Node] = []
        self._nodes: dict[tuple[Any, ...], Node] = {}
        self._negations: dict[Node, Node] = {}
        self.true, self.false = self.node("and"), self.node("or")

    def spend(self, monomials: int) -> None:
        self.effort.spend(monomials * (2 + self.ring.ngens // 16), "the second check")

    def node(self, op: str, *args: Any, name: str = "") -> Node:
        if (key := (op, name, args)) in self._nodes:
            return self._nodes[key]
        self.spend(5)
        values = [arg for arg in args[: 2 if op in BINDERS else None] if not isinstance(arg, Node)]
        inherits = op in ("if", "max", "min", "sum", "prod")
        self._nodes[key] = node = Node(
            *(op, args, name, len(self._nodes)),
            free=self.free(*args) - set(args[: op in BINDERS]),
            height=self.height(*args) + (op in BINDERS),
            is_whole=op in ("integer", "floor") or (inherits and all(map(self.is_whole, values))),
            is_vector=op in ("vector", "unit") or (op == "sum" and self.is_vector(args[1])),
        )
        if op in SORTS and not args:
            node.free = frozenset([node])
        if op not in CONDITIONS:
            if len(self.generators) == self.ring.ngens:
                raise TooMuchWork("the second check meets too many atoms")
            node.poly = self.ring.gens[len(self.generators)]
            self.generators.append(node)
        return node

    def powers(self, monomial: tuple[int, ...]) -> list[tuple[Node, int]]:
        return list(zip(compress(self.generators, monomial), filter(None, monomial), strict=True))

    def nodes(self, *terms: Any) -> Iterator[Node]:
        """The terms that are nodes, and the atoms of those that are polynomials."""
        for term in terms:
            if isinstance(term, Node):
                yield term
            else:
                yield from (atom for monomial in term for atom in compress(self.generators, monomial))

    def lone(self, poly: Poly, *ops: str) -> Node | None:
        """The atom that `poly` is, if it is one with such an op."""
        atom = next(self.nodes(poly), None)
        return atom if atom and atom.op in ops and poly == atom.poly else None

    def free(self, *terms: Any) -> frozenset[Node]:
        return frozenset().union(*[node.free for node in self.nodes(*terms)])

    def height(self, *terms: Any) -> int:
        return max([node.height for node in self.nodes(*terms)], default=0)

    def is_whole(self, poly: Poly) -> bool:
        return all(c.denominator == 1 for c in poly.values()) and all(a.is_whole for a in self.nodes(poly))

    def is_vector(self, poly: Poly) -> bool:
        return any(atom.is_vector for atom in self.nodes(poly))

    def offset(self, poly: Poly) -> Any:
        return poly.get(self.ring.zero_monom, QQ.zero)

    def total(self, polys: Iterable[Poly]) -> Poly:
        return sum(polys, self.zero)

    def product(self, polys: Iterable[Poly]) -> Poly:
        """With no law of exp applied."""
        result = self.one
        for poly in polys:
            self.spend(1 + len(result) * len(poly))
            result *= poly
        return result

    def merged(self, poly: Poly) -> Poly:
        """With exp(a) exp(b) as exp(a + b)."""
        groups: dict[Poly, Poly] = {}
        for monomial, c in poly.items():
            rest, exponent = list(monomial), self.zero
            for atom, n in self.powers(monomial):
                if atom.op == "exp":
                    rest[self.generators.index(atom)], exponent = 0, exponent + n * atom.args[0]
            groups[exponent] = groups.get(exponent, self.zero) + self.ring.term_new(tuple(rest), c)
        self.spend(3 * len(poly))
        return self.total(part * self.exp(exponent) for exponent, part in groups.items() if part)

    def exp(self, poly: Poly) -> Poly:
        return self.node("exp", poly).poly if poly else self.one

    def compare(self, op: str, poly: Poly) -> Node:
        """Against 0. Positive multiples give one node, and so do bounds that agree on the integers."""
        self.spend(5 + 3 * len(poly))
        offset = self.offset(poly)
        if not (varying := poly - offset):
            holds = {"ge": offset >= 0, "gt": offset > 0, "eq": offset == 0, "ne": offset != 0}[op]
            return self.true if holds else self.false
        above, below = zip(*[(int(c.numerator), int(c.denominator)) for c in varying.values()], strict=True)
        scale = QQ(lcm(*below), gcd(*above)) * (-1 if op in ("eq", "ne") and varying.LC < 0 else 1)
        varying, offset = varying.mul_ground(scale), offset * scale
        if self.is_whole(varying):
            top, bottom = int(offset.numerator), int(offset.denominator)
            if op in ("ge", "gt"):
                return self.node("ge", varying + (top - (op == "gt")) // bottom)
            if bottom > 1:
                return self.false if op == "eq" else self.true
        return self.node(op, varying + offset)

    def between(self, low: Poly, value: Poly, high: Poly) -> Node:
        return self.joined("and", [self.compare("ge", value - low), self.compare("ge", high - value)])

    def joined(self, op: str, parts: Iterable[Node]) -> Node:
        flat = {inner for part in parts for inner in (part.args if part.op == op else [part])}
        if (decisive := self.false if op == "and" else self.true) in flat:
            return decisive
        return flat.pop() if len(flat) == 1 else self.node(op, *sorted(flat, key=hash))

    def implies(self, premise: Node, conclusion: Node) -> Node:
        return self.joined("or", [self.negation(premise), conclusion])

    def negation(self, condition: Node) -> Node:
        if condition not in self._negations:
            op, args = condition.op, condition.args
            if op in ("ge", "gt"):
                found = self.compare("gt" if op == "ge" else "ge", -args[0])
            elif op in ("and", "or"):
                found = self.joined(_DUALS[op], map(self.negation, args))
            else:
                found = self.node(_DUALS[op], args[0], *map(self.negation, args[1:2]), *args[2:])
            self._negations[condition] = found
        return self._negations[condition]
