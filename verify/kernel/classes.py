"""What the hypotheses state of functions, operators and sets, and what that makes of an objective."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from verify.algebra import build
from verify.algebra.build import TRUE, both, dot, ge, quantified
from verify.algebra.factors import divided
from verify.algebra.terms import ZERO, Atom, Condition, Poly, fresh, from_monomial
from verify.errors import Undecided
from verify.kernel.functions import flag
from verify.language.tree import Expr, Kind, asserted_gradients, conjuncts, free_variables, noun_of
from verify.vocabulary import CLASSES
from verify.vocabulary.classes import Facts

if TYPE_CHECKING:
    from verify.kernel.definitions import Definitions


class Stated(NamedTuple):
    """A property that a hypothesis asks with no condition."""

    source: str
    tree: Expr
    # The `all`s around it.
    binders: tuple[Expr, ...]

    @property
    def subject(self) -> tuple[Expr, tuple[tuple[str, Expr], ...]]:
        """The function, with the ranges of the indices that the property reads."""
        function = next((arg for arg in self.tree.args if arg.kind is Kind.FUNCTION), self.tree.args[0])
        read = free_variables(self.tree)
        return function, tuple((b.name, b.args[1]) for b in self.binders if b.name in read)


def stated(source: str, tree: Expr, binders: tuple[Expr, ...] = ()) -> Iterator[Stated]:
    for part in conjuncts(tree):
        if noun_of(part) in CLASSES:
            yield Stated(source, part, binders)
        elif part.op == "all" and part.args[1].op == "range" and not free_variables(part.args[1]):
            yield from stated(source, part.args[0], (*binders, part))


class Shape(NamedTuple):
    """An objective where `holds` does. Its Hessian is at least `lower`, if that is given.

    `rough` is a part of it that is convex with this `modulus`, where `is_convex` holds.
    The rest is to be shown differentiable.
    """

    holds: Condition
    lower: Poly | None
    rough: Poly = ZERO
    modulus: Poly = ZERO
    is_convex: Condition = TRUE

    def __add__(self, other: Shape) -> Shape:  # type: ignore[override]
        lower = None if self.lower is None or other.lower is None else self.lower + other.lower
        rough = self.rough + other.rough, self.modulus + other.modulus, both(self.is_convex, other.is_convex)
        return Shape(both(self.holds, other.holds), lower, *rough)


class Classes:
    """The hypotheses only suggest the constants. Each answer comes with the flags that it rests on."""

    def __init__(self, lowering: Definitions) -> None:
        self.lowering, statement = lowering, lowering.statement
        trees = [
            part
            for h in statement.hypotheses.values()
            for part in conjuncts(h.tree)
            if not statement.is_random(part)
        ]
        self._stated = [own.tree for tree in trees for own in stated("", tree) if own.tree.op in CLASSES]
        self._asserted = {part.args[0].name for tree in trees for part in asserted_gradients(tree)}

    def of(self, name: str, indices: tuple[Poly, ...]) -> list[tuple[Condition, Facts]]:
        found, lowering = [], self.lowering
        for tree in (
            tree for tree in self._stated if (tree.args[0].kind, tree.args[0].name) == (Kind.FUNCTION, name)
        ):
            ref, *others = tree.args
            scope = {arg.name: index for arg, index in zip(ref.args, indices, strict=True) if arg.op == "var"}
            with suppress(Undecided, KeyError), lowering.aside():
                if lowering.indices(ref, scope) == indices:
                    args = [lowering.lower(arg, scope) for arg in others]
                    found.append((flag(tree.op, name, *indices, *args), CLASSES[tree.op].facts(args, ZERO)))
        return found

    def is_differentiable(self, name: str, indices: tuple[Poly, ...]) -> bool:
        return name in self._asserted or any(facts.is_smooth for _, facts in self.of(name, indices))

    def shapes(self, value: Poly, point: Atom) -> list[Shape]:
        """Term by term, and with each sum that has a class of its own taken whole."""
        found = [self._by_terms(value, point)]
        refs = dict.fromkeys(tree.args[0] for tree in self._stated if tree.args[0].kind is Kind.FUNCTION)
        for ref in (ref for ref in refs if not ref.args):
            with suppress(Undecided), self.lowering.aside():
                whole = self.lowering.function(ref, ()).at(point.poly)
                ours, theirs = (poly.grouped(lambda atom: point in atom.free) for poly in (value, whole))
                shared = [m for m in theirs if m in ours and any(atom.op != "dot" for atom, _ in m)]
                if shared and not (whole.atom and whole.atom.is_entry):
                    weight = divided(ours[shared[0]], theirs[shared[0]])[0]
                    found.append(
                        self._whole(ref.name, (), weight, whole)
                        + self._by_terms(value - weight * whole, point)
                    )
        return list(dict.fromkeys(found))

    def _whole(self, name: str, indices: tuple[Poly, ...], weight: Poly, value: Poly) -> Shape:
        side = -1 if weight.terms and weight.ordered[-1][1] < 0 else 1
        known = self.of(name, indices)
        # A bound that comes with no upper one is the higher.
        known.sort(key=lambda pair: (bool(pair[1].uppers), not any(bound.terms for bound in pair[1].lowers)))
        for holds, facts in known:
            for bound in facts.lowers[:1] if side > 0 else facts.uppers[:1]:
                shape = Shape(both(holds, ge(weight * side)), weight * bound)
                is_rough = side > 0 and not facts.uppers and not self.is_differentiable(name, indices)
                return Shape(*shape[:2], weight * value, weight * bound, shape.holds) if is_rough else shape
        return Shape(TRUE, None)

    def _by_terms(self, value: Poly, point: Atom) -> Shape:
        groups = value.grouped(lambda atom: point in atom.free).items()
        return sum(
            [self._term(from_monomial(monomial), weight, point) for monomial, weight in groups],
            Shape(TRUE, ZERO),
        )

    def _term(self, term: Poly, weight: Poly, point: Atom) -> Shape:
        atom, sides = term.atom, build.sides(term)
        reading = [side for side in sides if point in side.free]
        if reading in ([], [point]):
            return Shape(TRUE, ZERO)
        if reading == [point, point] and (term == dot(point.poly, point.poly) or len(term.atoms) == 1):
            return Shape(TRUE, 2 * weight) if atom else Shape(ge(weight), ZERO)
        if atom and atom.op == "sum" and all(point not in limit.free for limit in atom.args[2:]):
            index, limits = fresh("integer", atom, weight, point.poly), atom.args[2:]
            own = self._by_terms(weight * build.at(atom, index.poly), point)
            holds, is_convex = (
                quantified("all", index, part, *limits) for part in (own.holds, own.is_convex)
            )
            lower, rough, modulus = (build.series("sum", index, part or ZERO, *limits) for part in own[1:4])
            return Shape(holds, None if own.lower is None else lower, rough, modulus, is_convex)
        if (
            atom
            and atom.op == "real"
            and [arg for arg in atom.args if point in arg.free] == [atom.args[-1]] == [point.poly]
        ):
            return self._whole(atom.name, atom.args[:-1], weight, term)
        return Shape(TRUE, None)
