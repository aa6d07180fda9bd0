"""Functions on ℝ^d as terms: their gradients, and the inequalities that their properties give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from verify.algebra import build
from verify.algebra.build import TRUE, both, dot, either, eq, ge, gt, implies, quantified, substitute
from verify.algebra.terms import ZERO, Atom, Condition, Poly, add, fresh, from_monomial, subatoms
from verify.errors import Unsupported
from verify.kernel.sorts import Number, Vector

GRADIENT = "∇"


@dataclass(frozen=True)
class Function:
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
        return _flag(atom) if atom and atom.is_entry and atom.args[-1] == self.point.poly else TRUE

    def constants(self, modulus: Poly | None, smoothness: Poly | None) -> Condition:
        """What being convex and smooth, where a constant is given, says about the constants."""
        ordered = TRUE if smoothness is None else ge(smoothness, modulus or ZERO)
        return both(TRUE if modulus is None else ge(modulus), either(ge(0, self.dimension), ordered))

    def inequalities(self, modulus: Poly | None, smoothness: Poly | None, quadratic: bool) -> Condition:
        """The standard inequalities between any two points."""
        x = fresh("vector", self.value, modulus or ZERO, smoothness or ZERO)
        y = fresh("vector", self.value, modulus or ZERO, smoothness or ZERO, x)
        (gx, differentiable), (gy, _) = self.gradient(x.poly), self.gradient(y.poly)
        step, change = y.poly - x.poly, gy - gx
        excess = self.at(y.poly) - self.at(x.poly) - dot(gx, step)
        found = _two_point(
            excess, dot(step, step), dot(step, change), dot(change, change), modulus, smoothness
        )
        exact = eq(2 * excess, dot(step, change)) if quadratic else TRUE
        pairs = [quantified("all", x, quantified("all", y, part)) for part in (*found, exact)]
        return both(*[implies(differentiable, part) for part in pairs])

    def stationary(self, minimiser: Poly) -> Condition:
        gradient, differentiable = self.gradient(minimiser)
        return implies(differentiable, eq(dot(gradient, gradient)))

    def gap(self, bound: Poly, smoothness: Poly) -> Condition:
        """A smooth function that is bounded below has a small gradient near that bound."""
        gradient, differentiable = self.gradient(self.point.poly)
        small = ge(2 * smoothness * (self.value - bound), dot(gradient, gradient))
        return implies(both(differentiable, ge(smoothness)), quantified("all", self.point, small))


def _two_point(
    excess: Poly, distance: Poly, inner: Poly, change: Poly, modulus: Poly | None, smoothness: Poly | None
) -> Iterator[Condition]:
    """With s = y - x and c = ∇f(y) - ∇f(x), the arguments are f(y) - f(x) - <∇f(x), s>, |s|², <s, c> and |c|²."""
    if modulus is not None:
        yield ge(2 * excess, modulus * distance)
        yield ge(inner, modulus * distance)
    if smoothness is not None:
        yield ge(smoothness * distance, 2 * excess)
        yield ge(smoothness**2 * distance, change)
        if modulus is None:
            yield ge(smoothness * distance, -2 * excess)
            yield ge(smoothness * distance, inner)
            yield ge(smoothness * distance, -inner)
    if modulus is not None and smoothness is not None:
        yield ge(2 * smoothness * excess, change)
        yield ge(smoothness * inner, change)
        yield ge((smoothness + modulus) * inner, change + modulus * smoothness * distance)


def gradient_of(function: str, indices: Sequence[Poly], point: Poly) -> Poly:
    """Of a function that is a symbol."""
    return Atom("vector", (*indices, point), GRADIENT + function).poly


def affine_gradient(function: str, indices: tuple[Number, ...], point: Vector) -> Iterator[Condition]:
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
    if atom.op == "dot" and all(arg == point.poly for arg in reading):
        return add(b for a, b in (atom.args, atom.args[::-1]) if a == point.poly), TRUE
    if atom.op == "real" and reading == [atom.args[-1]] == [point.poly]:
        return gradient_of(atom.name, atom.args[:-1], point.poly), _flag(atom)
    if atom.op == "if" and point not in subatoms(atom.args[0]):
        (then, first), (otherwise, second) = (_gradient(arm, point) for arm in atom.args[1:])
        return build.choice(atom.args[0], then, otherwise), both(first, second)
    raise Unsupported("the prover cannot differentiate this function")


LEMMAS = (affine_gradient,)
