"""Functions on ℝ^d as terms: their gradients, and the inequalities that their properties give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from verify.algebra import build
from verify.algebra.build import TRUE, between, both, dot, eq, ge, gt, implies, quantified, substitute
from verify.algebra.sorts import Name, Number, Value, Vector, require
from verify.algebra.terms import DIMENSION, ZERO, Atom, Condition, Poly, add, fresh, from_monomial, subatoms
from verify.errors import Unsupported
from verify.kernel.schemas import in_the_space
from verify.vocabulary import FUNCTIONS
from verify.vocabulary.classes import Facts
from verify.vocabulary.noun import Kind

GRADIENT = "∇"


@dataclass(frozen=True)
class Function:
    """A method that takes `own` and `other` gives what one property adds to another, or to none."""

    point: Atom
    value: Poly
    dimension: Poly

    def at(self, point: Poly) -> Poly:
        return substitute(self.value, {self.point: point})

    def gradient(self, point: Poly) -> tuple[Poly, Condition]:
        """The gradient, and a condition under which it is one."""
        gradient, differentiable = _gradient(self.value, self.point)
        return substitute(gradient, {self.point: point}), differentiable

    def bounded_below(self, bound: Poly) -> Condition:
        return quantified("all", self.point, ge(self.value, bound))

    def differentiable(self) -> Condition:
        """What follows about the symbol if this function is differentiable."""
        atom = self.value.atom
        is_symbol = (
            atom and atom.is_entry and [a for a in atom.args if self.point in a.free] == [atom.args[-1]]
        )
        return _flag(atom) if atom and is_symbol and atom.args[-1] == self.point.poly else TRUE

    def constants(self, own: Facts, other: Facts | None) -> Condition:
        ordered = [ge(upper, lower) for lower, upper in _curvatures(own, other)]
        if other:
            return implies(gt(self.dimension), *ordered)
        return both(*map(ge, own.nonnegative), implies(gt(self.dimension), *ordered, *map(ge, own.slopes)))

    def inequalities(self, own: Facts, other: Facts | None, is_convex: bool | None = None) -> Condition:
        """At any point, and between any two. Told whether f is convex, it gives few that imply the rest."""
        constants = [c for facts in (own, other or own) for c in (*facts.constants, *facts.minimisers)]
        x = fresh("vector", self.value, *constants)
        y = fresh("vector", self.value, *constants, x)
        (gx, differentiable), (gy, _) = self.gradient(x.poly), self.gradient(y.poly)
        step, change, rise = y.poly - x.poly, gy - gx, self.at(y.poly) - self.at(x.poly)
        pair = _Pair(rise - dot(gx, step), dot(step, step), dot(step, change), dot(change, change))
        between = list(pair.many(own, other) if is_convex is None else pair.few(own, other, is_convex))
        at_one, by_values = [], []
        for floored, curved in ((own, other), (other, own)) if other else ((own, own),):
            # A gradient step stays above the floor too.
            for floor, upper in product([*floored.floors, *map(self.at, floored.minimisers)], curved.uppers):
                at_one.append(implies(ge(upper), ge(2 * upper * (self.at(x.poly) - floor), dot(gx, gx))))
        if not other:
            at_one += [ge(slope**2, dot(gx, gx)) for slope in own.slopes]
            at_one += [eq(dot(g, g)) for g, _ in map(self.gradient, own.minimisers)]
            by_values = [quantified("all", y, ge(slope**2 * pair.distance, rise**2)) for slope in own.slopes]
        smooth = [
            quantified("all", x, part) for part in (*[quantified("all", y, p) for p in between], *at_one)
        ]
        return both(
            *[implies(differentiable, part) for part in smooth], *[quantified("all", x, p) for p in by_values]
        )


def _curvatures(own: Facts, other: Facts | None) -> list[tuple[Poly, Poly]]:
    """Each lower bound with each upper: both of one property, or one from each of two."""
    if other is None:
        return list(product(own.lowers, own.uppers))
    # A lower bound that comes with an upper one says less than that of a class which has no other.
    return [
        pair for a, b in ((own, other), (other, own)) if not a.uppers for pair in product(a.lowers, b.uppers)
    ]


@dataclass(frozen=True)
class _Pair:
    """With s = y - x and c = ∇f(y) - ∇f(x): f(y) - f(x) - <∇f(x), s>, |s|², <s, c> and |c|²."""

    excess: Poly
    distance: Poly
    inner: Poly
    change: Poly

    def many(self, own: Facts, other: Facts | None) -> Iterator[Condition]:
        """For a search that subtracts few facts. Exact interpolation would make it much longer."""
        for lower, upper in _curvatures(own, other):
            if not lower.terms:
                yield self._exact(lower, upper)
            yield self._cocoercive(lower, upper)
        if other:
            return
        for side, bound in (*[(1, lower) for lower in own.lowers], *[(-1, upper) for upper in own.uppers]):
            yield ge((2 * self.excess - bound * self.distance) * side)
            yield ge((self.inner - bound * self.distance) * side)
        for lower in (lower for lower in own.lowers if lower.terms and lower in own.nonnegative):
            yield ge(self.change, lower**2 * self.distance)
        if own.is_quadratic:
            yield eq(2 * self.excess, self.inner)

    def few(self, own: Facts, other: Facts | None, is_convex: bool) -> Iterator[Condition]:
        for lower, upper in _curvatures(own, other) if other or not is_convex else ():
            yield self._exact(lower, upper)
            yield TRUE if other else self._cocoercive(lower, upper)
        if not other:
            yield from (ge(upper * self.distance, 2 * self.excess) for upper in own.uppers)
            yield from (ge(2 * self.excess, lower * self.distance) for lower in own.lowers if not own.uppers)
            yield eq(2 * self.excess, self.inner) if own.is_quadratic else TRUE

    def _shifted(self, lower: Poly) -> Poly:
        return self.change - 2 * lower * self.inner + lower**2 * self.distance

    def _exact(self, lower: Poly, upper: Poly) -> Condition:
        """f - lower·|x|²/2 is convex, and its gradient is (upper - lower)-Lipschitz."""
        return ge((upper - lower) * (2 * self.excess - lower * self.distance), self._shifted(lower))

    def _cocoercive(self, lower: Poly, upper: Poly) -> Condition:
        """The sum of `_exact` both ways."""
        return ge((upper - lower) * (self.inner - lower * self.distance), self._shifted(lower))


def gradient_of(function: str, indices: Sequence[Poly], point: Poly) -> Poly:
    """Of a function that is a symbol."""
    return Atom("vector", (*indices, point), GRADIENT + function).poly


def affine_gradient(function: Name, indices: tuple[Number, ...], point: Vector) -> Iterator[Condition]:
    """The gradient of a quadratic at a combination of vectors, from its gradients at them and at 0."""

    def linear(vector: Poly) -> Poly:
        parts = []
        for part, factor in build.coordinates(vector).items():
            if part.op == "sum":
                index = fresh("integer", *indices, point, vector)
                parts.append(
                    factor * build.series("sum", index, linear(build.at(part, index.poly)), *part.args[2:])
                )
            else:
                parts.append(factor * (gradient_of(function, indices, part.poly) - origin))
        return add(parts)

    origin = gradient_of(function, indices, ZERO)
    gap = gradient_of(function, indices, point) - origin - linear(point)
    yield implies(flag("quadratic", function, *indices), eq(dot(gap, gap)))


def integrated(
    function: Name, indices: tuple[Number, ...], point: Vector, step: Vector, bound: Number
) -> Iterator[Condition]:
    """If the slope along a step grows by at most `bound` times the share of the step that is taken."""
    share = fresh("real", *indices, point, step, bound)
    start, slope = (
        gradient_of(function, indices, point),
        gradient_of(function, indices, point + share.poly * step),
    )
    slow = implies(between(0, share.poly, 1), ge(bound * share.poly, dot(slope - start, step)))
    first, last = (Atom("real", (*indices, at), function).poly for at in (point, point + step))
    premises = flag("differentiable", function, *indices), in_the_space(point), in_the_space(step)
    yield implies(
        both(*premises, quantified("all", share, slow)), ge(first + dot(start, step) + bound / 2, last)
    )


def builtin(atom: Value) -> Iterator[Condition]:
    """What the vocabulary says of a built-in function that has no formula."""
    noun = FUNCTIONS.get(atom.name.removeprefix("?"))
    require(noun and atom.is_opaque and atom.is_vector == (noun.gives is Kind.VECTOR), "this is no built-in")
    assert noun
    inside = both(*map(in_the_space, atom.args))
    yield from (implies(inside, fact) for fact in noun.facts(build, atom.poly, atom.args, DIMENSION.poly))


def flag(quality: str, function: str, *args: Poly) -> Condition:
    """That a function has a property. `args` are its indices and the property's constants."""
    return gt(Atom("real", (*args, ZERO), f"?{quality} {function}").poly)


def _flag(value: Atom) -> Condition:
    return flag("differentiable", value.name, *value.args[:-1])


def _gradient(value: Poly, point: Atom) -> tuple[Poly, Condition]:
    parts, conditions = [], []
    for monomial, factor in value.ordered:
        for atom, n in monomial:
            if point in atom.free:
                inner, condition = _atom_gradient(atom, point)
                rest = from_monomial(tuple(pair for pair in monomial if pair[0] != atom))
                parts.append(inner * rest * atom.poly ** (n - 1) * (factor * n))
                conditions.append(condition)
    return add(parts), both(*conditions)


def _atom_gradient(atom: Atom, point: Atom) -> tuple[Poly, Condition]:
    reading = [arg for arg in atom.args if point in arg.free]
    if atom.op == "sum" and reading == [atom.args[1]]:
        index, limits = fresh("integer", atom), atom.args[2:]
        inner, condition = _gradient(build.at(atom, index.poly), point)
        return build.series("sum", index, inner, *limits), quantified("all", index, condition, *limits)
    if atom.op == "expect" and reading == [atom.args[1]]:
        path = fresh("outcome", atom)
        inner, condition = _gradient(build.at(atom, path.poly), point)
        return build.expectation(path, inner, *atom.args[2:]), quantified("all", path, condition)
    if atom.op == "dot" and all(arg == point.poly for arg in reading):
        return add(b for a, b in (atom.args, atom.args[::-1]) if a == point.poly), TRUE
    if atom.op == "real" and reading == [atom.args[-1]] == [point.poly]:
        return gradient_of(atom.name, atom.args[:-1], point.poly), _flag(atom)
    if atom.op == "if" and point not in subatoms(atom.args[0]):
        (then, first), (otherwise, second) = (_gradient(arm, point) for arm in atom.args[1:])
        return build.choice(atom.args[0], then, otherwise), both(first, second)
    raise Unsupported("the prover cannot differentiate this function")


LEMMAS = (affine_gradient, integrated, builtin)
