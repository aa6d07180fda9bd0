"""Expanding the nodes of a round into polynomials that are affine in the state and the noise."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from gmpy2 import mpq

from verify.engines.moments.polynomial import UNIT, Factor, Law, Poly, Ring, Sum, Term
from verify.errors import Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Node, Value, is_random

# A permutation, or a function of several draws, is listed up to this many outcomes.
_MOST_OUTCOMES = 5040
# A sum over more clients than this, or of more terms than this, is kept as one atom.
_WIDE = 4
_LONG = 8


class Label(NamedTuple):
    """One scalar of the state: coordinate `position` of `name[indices]`."""

    name: Hashable
    indices: tuple[Hashable, ...]
    position: int


class GroupSum(NamedTuple):
    """A sum over `size` like clients. `expand` gives its polynomial from those of the traced `terms`."""

    terms: Sequence[Value]
    size: int
    expand: Callable[[list[Poly]], Poly | None]


class Expansion(Ring):
    """A node that reads the state or a draw has a stamp. Every other value is a coefficient.

    What an oracle's draw picks is noise. What a `centred` draw picks is its mean plus noise, which keeps K such
    steps in a row from multiplying out to n^K terms. Any other draw is read through its indicators.
    """

    def __init__(self, graph: Graph, oracles: Collection[str], centred: Collection[str]) -> None:
        super().__init__(graph)
        self.oracles = oracles
        self.centred = centred
        self.labels: dict[int, Label] = {}
        self.labelled: dict[Label, int] = {}
        # Atoms for long sums: of atoms with rational weights, and of any terms.
        self.sums: dict[int, Poly] = {}
        self.shared: dict[int, Poly] = {}
        self.group_atoms: set[int] = set()
        self.group_sums: dict[Node, GroupSum] = {}
        self.polys: dict[Node, Poly | None] = {}
        self._numbers: dict[Node, int] = {}
        self._atoms: dict[Hashable, int] = {}
        self._unfolded: dict[int, Poly] = {}

    def state(self, node: Node, label: Label) -> int:
        atom = self._atoms.setdefault(node, len(self._atoms))
        self.labels[atom], self.labelled[label] = label, atom
        self.polys[node] = {((), (atom,)): ONE}
        return atom

    def group_atom(self, first: int, second: int, size: int) -> Poly:
        """The sum of one entry of the state over a group. Its terms hold where no other client is named."""
        poly = self._named({((), (first,)): ONE, ((), (second,)): mpq(size - 1)}, self.sums)
        self.group_atoms.update(atoms[0] for _, atoms in poly)
        return poly

    def poly(self, value: Value) -> Poly | None:
        """The polynomial that equals `value` wherever that is defined, or None if it is not affine."""
        waiting = [value]
        while waiting:
            node = waiting[-1]
            if not is_random(node) or node in self.polys:
                waiting.pop()
            elif missing := [arg for arg in self._operands(node) if is_random(arg) and arg not in self.polys]:
                waiting.extend(missing)
            else:
                self.graph.effort.spend(20)
                known = all(self._known(arg) is not None for arg in self._operands(node))
                self.polys[node] = self._expand(node) if known else None
        return self._known(value)

    def unfolded(self, poly: Poly) -> Poly:
        """`poly` with every random sum written out."""
        shared = self.shared
        if not shared or not any(atom in shared for _, atoms in poly for atom in atoms):
            return poly
        needed: set[int] = set()
        waiting = [poly]
        while waiting:
            found = {
                a for _, atoms in waiting.pop() for a in atoms if a in shared and a not in self._unfolded
            }
            waiting += [shared[atom] for atom in found - needed]
            needed |= found
        # A sum reads only sums with lower numbers.
        for atom in sorted(needed):
            self._unfolded[atom] = self._substituted(shared[atom])
        return self._substituted(poly)

    def _substituted(self, poly: Poly) -> Poly:
        """`poly` with its random sums, each already unfolded, written out."""
        shared, total = self.shared, Sum(self.graph)
        for (draws, atoms), coefficient in poly.items():
            part: Poly = {(draws, tuple(atom for atom in atoms if atom not in shared)): coefficient}
            for atom in atoms:
                if atom in shared:
                    part = self.product(part, self._unfolded[atom])
            total.extend(part)
        return total.result()

    def narrowed(self, poly: Poly, longest: int = _LONG) -> Poly:
        """`poly` with each long rational combination of atoms as one atom, so that its products stay short."""
        if len(poly) <= longest:
            return poly
        total = Sum(self.graph)
        groups: dict[Value, Poly] = {}
        for term, coefficient in poly.items():
            if term[0] or len(term[1]) != 1 or term[1][0] in self.shared:
                total.add(term, coefficient)
                continue
            for weight, core in rational_parts(coefficient):
                groups.setdefault(core, {})[term] = weight
        for core, group in groups.items():
            total.extend(self._named(group, self.sums) if len(group) > longest else group, core)
        result = total.result()
        return result if len(result) < len(poly) else poly

    def is_error(self, node: Node) -> bool:
        """Whether `node` is one entry of an oracle's error."""
        return _drawn_by(node) in self.oracles

    def factored(self, node: Node) -> tuple[Value, dict[Node, mpq]]:
        """A product as a coefficient and powers of random nodes, so that √q·√q is q."""
        graph = self.graph
        scale: Value = ONE
        powers: dict[Node, mpq] = {}
        waiting: list[tuple[Value, mpq]] = [(node, ONE)]
        while waiting:
            part, exponent = waiting.pop()
            graph.effort.spend(2)
            whole = exponent.denominator == 1 and exponent > 0
            if not is_random(part):
                scale = graph.mul(scale, graph.pow(part, exponent))
            elif whole and part.op == "mul":
                waiting += [(arg, exponent) for arg in part.args]
            elif whole and part.op == "pow":
                waiting.append((part.args[0], exponent * part.data))
            elif whole and part.op == "linear" and len(part.args) == 1 and not part.data[0]:
                waiting += [(part.data[1][0], exponent), (part.args[0], exponent)]
            else:
                powers[part] = powers.get(part, ZERO) + exponent
        return scale, powers

    def indicator(self, index: Value, option: int) -> Poly | None:
        return self.poly(self.graph.compare("eq", index, mpq(option)))

    def _known(self, value: Value) -> Poly | None:
        if is_random(value):
            return self.polys[value]
        return {UNIT: value} if type(value) is Node or value else {}

    def _operands(self, node: Node) -> Sequence[Value]:
        if node in self.group_sums:
            return self.group_sums[node].terms
        if node.op in ("entry", "member", "input") or self.is_error(node) or self._tested(node):
            return ()
        if node.op == "linear":
            return [arg for weight, arg in zip(node.data[1], node.args, strict=True) if weight]
        if node.op == "pick" and (len(node.args) > 3 or self._is_noise(node)):
            return node.args[1:]
        return node.args

    def _expand(self, node: Node) -> Poly | None:
        if group := self.group_sums.get(node):
            return group.expand([self._known(term) or {} for term in group.terms])
        if node.op in ("draw", "expect", "input"):
            return None
        if self._is_noise(node):
            return self._noise(node)
        if node.op in ("entry", "member") or self._tested(node):
            return self._outcome(node)
        if node.op == "pick":
            return self._pick(node)
        polys = [self._known(arg) or {} for arg in node.args if node.op != "linear"]
        if node.op == "linear":
            return self._linear(node)
        if node.op == "mul":
            return self._affine_product(*polys)
        if node.op == "pow" and node.data == 2:
            return self._affine_product(polys[0], polys[0])
        return self._tabulated(node, polys)

    def _linear(self, node: Node) -> Poly:
        constant, weights = node.data
        total = Sum(self.graph)
        total.add(UNIT, constant)
        for weight, arg in zip(weights, node.args, strict=True):
            if weight:
                total.extend(self._known(arg) or {}, weight)
        poly = total.result()
        if len(node.args) <= _WIDE:
            return poly
        owners = {self.labels[atom].indices for _, atoms in poly for atom in atoms if atom in self.labels}
        if len(owners) <= _WIDE:
            return poly
        poly = self.narrowed(poly, _WIDE)
        return self._named(poly, self.shared) if len(poly) > _WIDE else poly

    def _named(self, poly: Poly, table: dict[int, Poly]) -> Poly:
        atom = self._atoms.setdefault((table is self.sums, frozenset(poly.items())), len(self._atoms))
        table[atom] = poly
        return {((), (atom,)): ONE}

    def _affine_product(self, left: Poly, right: Poly) -> Poly | None:
        return self.product(left, right) if self.is_indicator(left) or self.is_indicator(right) else None

    def _pick(self, node: Node) -> Poly | None:
        graph, (index, *options) = self.graph, node.args
        # What is undefined is checked apart, so here it may be anything.
        polys = {
            position: self._known(option) or {}
            for position, option in enumerate(options)
            if type(option) is not Node or option.op != "fault"
        }
        if len(polys) == 1:
            return next(iter(polys.values()))
        if not is_random(index):
            terms = dict.fromkeys(term for poly in polys.values() for term in poly)
            self.reserve(len(terms) * len(options))
            columns = [polys.get(position, {}) for position in range(len(options))]
            return {term: graph.pick(index, [poly.get(term, ZERO) for poly in columns]) for term in terms}
        total = Sum(graph)
        if len(options) == 2 and not (index.op == "entry" and polys.get(0)):
            low, high = polys.get(0, {}), polys.get(1, {})
            change = self._affine_product(
                self._known(index) or {}, self.combination([(ONE, high), (-ONE, low)])
            )
            return None if change is None else self.combination([(ONE, low), (ONE, change)])
        for position, poly in polys.items():
            indicator = self.indicator(index, position)
            if indicator is None or not self.is_indicator(indicator):
                return None
            if index.op == "entry":
                self._add_restricted(total, poly, indicator, self._numbers[index.args[0]])
            else:
                self.add_product(total, indicator, poly)
        return total.result()

    def _add_restricted(self, total: Sum, poly: Poly, indicator: Poly, draw: int) -> None:
        """Add `poly` times a sum of one draw's outcomes. A term that names its outcome needs no product."""
        self.reserve(len(poly))
        rest: Poly = {}
        for term, coefficient in poly.items():
            own = tuple(factor for factor in term[0] if factor[0] == draw)
            if not own:
                rest[term] = coefficient
            elif (own, ()) in indicator:
                total.add(term, coefficient)
        self.add_product(total, indicator, rest)

    def _law(self, draw: Node) -> int | None:
        if any(map(is_random, draw.args)):
            return None
        if draw not in self._numbers:
            data = draw.data
            if data.name in self.oracles or data.name in self.centred:
                law = Law(draw, data.n, 1, draw.args or (mpq(1, data.n),) * data.n, [])
            elif data.law != "permutation":
                law = Law(draw, data.n, data.size, draw.args)
            elif data.n <= _LONG and data.outcome_count <= _MOST_OUTCOMES:
                law = Law(draw, data.outcome_count, 1)
            else:
                raise Unsupported(f"a permutation of {data.n} items has too many outcomes")
            self._numbers[draw] = len(self.laws)
            self.laws.append(law)
        return self._numbers[draw]

    def _is_noise(self, node: Node) -> bool:
        return self.is_error(node) or _drawn_by(node) in self.centred

    def _noise(self, node: Node) -> Poly | None:
        graph, draw = self.graph, (node.args[0] if node.op == "pick" else node).args[0]
        options = node.args[1:] if node.op == "pick" else tuple(map(mpq, range(draw.data.n)))
        number = self._law(draw)
        if number is None or any(is_random(option) and option.stamp >= draw.stamp for option in options):
            return None
        law = self.laws[number]
        assert law.noise is not None
        mean = ZERO if self.is_error(node) else graph.sum(map(graph.mul, law.chances, options, strict=True))
        poly = self.poly(mean)
        law.noise.append([graph.sub(option, mean) for option in options])
        return None if poly is None else poly | {(((number, len(law.noise) - 1),), ()): ONE}

    def _tested(self, node: Node) -> tuple[Node, mpq] | None:
        """The entry of a draw and the value, if `node` tests whether they are equal."""
        if node.op != "eq":
            return None
        entry, value = node.args[0], ZERO
        if entry.op == "linear" and len(entry.args) == 1 and entry.data[1][0]:
            entry, value = entry.args[0], -entry.data[0] / entry.data[1][0]
        return (entry, value) if entry.op == "entry" and not self._is_noise(entry) else None

    def _outcome(self, node: Node) -> Poly | None:
        entry, wanted = self._tested(node) or (node, None)
        draw = entry.args[0]
        number = self._law(draw)
        if number is None:
            return None
        if node.op == "member":
            return {(((number, node.data),), ()): ONE}
        if wanted is not None and draw.data.law != "permutation":
            return {(((number, int(wanted)),), ()): ONE} if _is_item(wanted, draw.data.n) else {}
        self.reserve(self.laws[number].count)
        values = [outcome[entry.data] for outcome in draw.data.outcomes()]
        if wanted is not None:
            values = [int(value == wanted) for value in values]
        return {(((number, item),), ()): mpq(value) for item, value in enumerate(values) if value}

    def _tabulated(self, node: Node, polys: list[Poly]) -> Poly | None:
        """Any function of a few draws that each take one item, listed outcome by outcome."""
        if not all(map(self.is_indicator, polys)) or any(map(self.has_weights, polys)):
            return None
        draws = sorted({draw for poly in polys for factors, _ in poly for draw, _ in factors})
        count = prod(self.laws[draw].count for draw in draws)
        if count > _MOST_OUTCOMES or any(self.laws[draw].size != 1 for draw in draws):
            return None
        self.reserve(count * (10 + 2 ** len(draws)))
        result: Poly = {}
        for factors in product(*[[(draw, n) for n in range(self.laws[draw].count)] for draw in draws]):
            terms = list(_dividing(factors))
            args = [self.graph.sum([poly[term] for term in terms if term in poly]) for poly in polys]
            value = self.graph.rebuild(node, args)
            if type(value) is Node or value:
                result[factors, ()] = value
        return result


def _drawn_by(node: Node) -> str | None:
    """The name of the draw whose outcome `node` is, or whose outcome picks it."""
    entry = node.args[0] if node.op == "pick" else node
    return entry.args[0].data.name if type(entry) is Node and entry.op == "entry" else None


def _is_item(value: mpq, count: int) -> bool:
    return value.denominator == 1 and 0 <= value < count


def _dividing(factors: tuple[Factor, ...]) -> Iterator[Term]:
    for kept in product((False, True), repeat=len(factors)):
        yield tuple(factor for factor, keep in zip(factors, kept, strict=True) if keep), ()


def rational_parts(coefficient: Value) -> list[tuple[mpq, Value]]:
    """A coefficient as a rational combination of distinct nodes and 1."""
    if type(coefficient) is not Node:
        return [(coefficient, ONE)]
    if coefficient.op != "linear":
        return [(ONE, coefficient)]
    parts = [(coefficient.data[0], ONE), *zip(coefficient.data[1], coefficient.args, strict=True)]
    return [(weight, core) for weight, core in parts if weight]
