"""Minimisers, subgradients and resolvents as terms: when they exist, and what holds of them.

Each is an atom whose arguments are the parts of its formula that do not read its own variable. Its name says what is
left of that formula, so equal arguments give the same choice.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

from verify.algebra import build
from verify.algebra.build import FALSE, TRUE, both, dot, either, eq, ge, gt, implies, quantified, substitute
from verify.algebra.terms import ZERO, Atom, Condition, Poly, fresh
from verify.errors import Undecided, Unsupported
from verify.kernel.classes import Classes, Shape
from verify.kernel.functions import GRADIENT, Function, flag
from verify.kernel.lower import Region, Scope
from verify.keys import identity
from verify.language.tree import REDUCTIONS, SPACES, Expr, Kind, free_variables, walk

if TYPE_CHECKING:
    from verify.kernel.definitions import Definitions

SOLVED = "?solved "
_EVERYWHERE = Region(lambda x: TRUE, FALSE)


class _Site(NamedTuple):
    """`tree` has a variable in place of each of `args`."""

    name: str
    tree: Expr
    args: list[Expr]


def _site(tree: Expr, noun: str) -> _Site:
    args: list[Expr] = []

    def lifted(part: Expr, bound: frozenset[str], is_averaged: bool) -> Expr:
        is_own = part is tree or (part.op == "number" and bound) or (is_averaged and part.op != "var")
        if not is_own and bound.isdisjoint(free_variables(part)):
            if part.kind in (Kind.NUMBER, Kind.VECTOR):
                args.append(part)
                return Expr("var", name=f"′{len(args)}", kind=part.kind, place=part.place)
            if part.op == "var":
                raise Unsupported(f"the prover cannot solve for a point with {part.kind.value} as a variable")
        inner = [
            bound | {part.name} if part.op in REDUCTIONS and not n else bound for n in range(len(part.args))
        ]
        inside = [is_averaged or part.op == "expect"] * len(inner)
        return replace(part, args=tuple(map(lifted, part.args, inner, inside, strict=True)))

    own = lifted(tree, frozenset(), False)
    spelled = " ".join([noun, *[f"{p.op}:{p.name}:{p.value}:{p.kind.name}:{len(p.args)}" for p in walk(own)]])
    return _Site(f"{SOLVED}{noun} {blake2b(spelled.encode(), digest_size=12).hexdigest()}", own, args)


class Solutions:
    def __init__(self, lowering: Definitions) -> None:
        self.lowering, self.classes = lowering, Classes(lowering)

    def _atom(self, site: _Site, args: Sequence[Poly]) -> Poly:
        path = [self.lowering.outcome] * self.lowering.statement.is_random(site.tree)
        return self.lowering.unknown(site.name, site.tree.kind, (*path, *args, ZERO))

    def argmin(self, tree: Expr, scope: Scope, noun: str) -> Poly:
        lowering, site = self.lowering, _site(tree, noun)
        lowering.need("value", self._exists(*self._problem(tree, scope)), "{} has a minimiser", tree.args[0])
        with lowering.aside():
            args = [lowering.lower(arg, scope) for arg in site.args]
        return self._atom(site, args)

    def subgradient(self, tree: Expr, indices: tuple[Poly, ...], point: Poly) -> Poly:
        function = self.lowering.function(tree.args[0], indices)
        convex = [both(own.holds, ge(own.lower)) for own in self._shapes(function) if own.lower is not None]
        self.lowering.need("value", either(*convex), "{} is convex", tree.args[0])
        return self._atom(_site(tree, tree.op), [*indices, point])

    def resolvent(self, tree: Expr, indices: tuple[Poly, ...], gamma: Poly, point: Poly) -> Poly:
        lowering, ref = self.lowering, tree.args[0]
        with lowering.binding(y := lowering.variable("vector")):
            lowering.entry(ref, Kind.VECTOR, indices, (y.poly,))
        lowering.need("value", self._is_solvable(ref, indices, gamma), "{} exists", tree)
        return self._atom(_site(tree, tree.op), [*indices, gamma, point])

    def _is_solvable(self, ref: Expr, indices: tuple[Poly, ...], gamma: Poly) -> Condition:
        """By Minty's theorem."""
        shown = [
            flag(quality, ref.name, *self.lowering.path(ref.name), *indices)
            for quality in ("monotone", "Lipschitz")
        ]
        return both(*shown, ge(gamma))

    def _problem(self, tree: Expr, scope: Scope) -> tuple[Function, Region]:
        lowering, (body, domain) = self.lowering, tree.args
        region = _EVERYWHERE if domain.op in SPACES else lowering.lower(domain, scope)
        with lowering.binding(y := lowering.variable("vector" if tree.kind is Kind.VECTOR else "real")):
            value = lowering.lower(body, {**scope, tree.name: y.poly})
        return Function(y, value, lowering.dimension()), region

    def _shapes(self, function: Function) -> list[Shape]:
        return self.classes.shapes(function.value, function.point)

    def _exists(self, function: Function, region: Region) -> Condition:
        """A continuous function has a minimiser if it is strongly convex, or if the set is bounded."""
        if not function.point.is_vector:
            return self._on_a_line(function)[0]
        cases = [
            both(own.holds, either(region.is_bounded, gt(own.lower)))
            for own in self._shapes(function)
            if own.lower is not None
        ]
        if not cases:
            with suppress(Unsupported):
                cases.append(both(function.gradient(function.point.poly)[1], region.is_bounded))
        return either(*cases)

    def _on_a_line(self, function: Function) -> tuple[Condition, Poly | None]:
        """That a function of one number has a minimiser, and its derivative if that exists then."""
        s, value = function.point, function.value
        powers = value.by_power(s)
        if all(s not in factor.free for factor in powers.values()) and max(powers, default=0) == 2:
            return gt(powers[2]), 2 * powers[2] * s.poly + powers.get(1, ZERO)
        points = {
            atom.args[-1]
            for atom in value.atoms
            for atom in (atom, *atom.inside)
            if atom.is_entry and s in atom.free
        }
        line = next(iter(points)).linear_in(s) if len(points) == 1 else None
        if not line or not line[0].is_vector or not next(iter(points)).free <= value.free:
            return FALSE, None
        # It is a function of a point, along a line.
        y = fresh("vector", value)
        whole = Function(y, _at_point(value, s, y), function.dimension)
        if s in whole.value.free:
            return FALSE, None
        gradient, differentiable = whole.gradient(points.pop())
        strong = either(
            *[both(own.holds, gt(own.lower)) for own in self._shapes(whole) if own.lower is not None]
        )
        return both(strong, differentiable), dot(gradient, line[0])

    def optimality(self, function: Function, region: Region | None, point: Poly) -> Iterator[Condition]:
        """What holds at a minimiser. The derivative of the smooth part, and the rise of the rest, are not negative."""
        y, shapes = function.point, self._shapes(function)
        for shape in shapes if region or any(own.rough.terms for own in shapes) else shapes[:1]:
            with suppress(Unsupported):
                gradient, differentiable = replace(function, value=function.value - shape.rough).gradient(
                    point
                )
                step, premise = y.poly - point, both(differentiable, shape.is_convex)
                if not (region or shape.rough.terms):
                    yield implies(premise, eq(dot(gradient, gradient)))
                    continue
                rise = dot(gradient, step) + shape.rough - substitute(shape.rough, {y: point})
                inside = region.has(y.poly) if region else TRUE
                yield implies(
                    premise,
                    quantified("all", y, implies(inside, ge(rise, shape.modulus * dot(step, step) / 2))),
                )

    def is_rough(self, function: Function) -> bool:
        return any(shape.rough.terms for shape in self._shapes(function))

    def axioms(self) -> Iterator[Condition]:
        """For all arguments, of each such atom in the statement."""
        statement, sites = self.lowering.statement, {}
        parts = [part for tree in statement.trees for part in walk(tree)]
        meanings = {identity(part.args[-1]): part.name for part in parts if part.op == "defined"}
        for part in (part for part in parts if part.op in ("argmin", "subgrad", "resolvent")):
            with suppress(Unsupported):
                site = _site(part, meanings.get(identity(part), part.op))
                sites[site.name] = site
        for site in sites.values():
            with suppress(Undecided, RecursionError):
                yield from self._axioms(site)

    def _axioms(self, site: _Site) -> list[Condition]:
        lowering, tree = self.lowering, site.tree
        indices = len(tree.args[0].args) if tree.op != "argmin" else 0
        sorts = [
            "integer" if n < indices else "vector" if arg.kind is Kind.VECTOR else "real"
            for n, arg in enumerate(site.args)
        ]
        variables, path = list(map(lowering.variable, sorts)), lowering.variable("outcome")
        args = [variable.poly for variable in variables]
        with lowering.aside(), lowering.on_path(path.poly):
            atom = self._atom(site, args)
            if tree.op == "argmin":
                facts = list(
                    self._of_a_minimiser(tree, {f"′{n}": arg for n, arg in enumerate(args, 1)}, atom)
                )
            elif tree.op == "subgrad":
                facts = list(self._of_a_subgradient(tree.args[0], tuple(args[:-1]), args[-1], atom))
            else:
                *own, gamma, x = args
                gap = atom + gamma * lowering.entry(tree.args[0], Kind.VECTOR, tuple(own), (atom,)) - x
                facts = [implies(self._is_solvable(tree.args[0], tuple(own), gamma), eq(dot(gap, gap)))]
        for variable in reversed([path, *variables]):
            facts = [quantified("all", variable, fact) for fact in facts]
        return facts

    def _of_a_minimiser(self, tree: Expr, scope: Scope, point: Poly) -> Iterator[Condition]:
        lowering, domain = self.lowering, tree.args[1]
        lowering.notes = []
        if domain.op not in SPACES:
            lowering.lower(domain, scope)
        is_inhabited = both(*[note.condition for note in lowering.notes if note.role == "value"])
        function, region = self._problem(tree, scope)
        y, exists = function.point, both(is_inhabited, self._exists(function, region))
        least = quantified("all", y, implies(region.has(y.poly), ge(function.value, function.at(point))))
        if not y.is_vector:
            slope = self._on_a_line(function)[1]
            facts = [least, *([] if slope is None else [eq(substitute(slope, {y: point}))])]
        else:
            facts = [
                region.has(point),
                *self.optimality(function, None if domain.op in SPACES else region, point),
            ]
            shape = self._shapes(function)[0]
            # For a convex rest, the first-order condition says it all.
            is_plain = all(
                atom.op == "dot" or y not in atom.free for atom in (function.value - shape.rough).atoms
            )
            facts += [least] * (not is_plain)
        yield from (implies(exists, fact) for fact in facts)

    def _of_a_subgradient(
        self, ref: Expr, indices: tuple[Poly, ...], x: Poly, slope: Poly
    ) -> Iterator[Condition]:
        function = self.lowering.function(ref, indices)
        step = function.point.poly - x
        rise = function.value - function.at(x) - dot(slope, step)
        for shape in (shape for shape in self._shapes(function) if shape.lower is not None):
            lower = shape.lower or ZERO
            facts = [quantified("all", function.point, ge(rise, lower * dot(step, step) / 2))]
            for holds, known in self.classes.of(ref.name, indices):
                facts += [implies(holds, ge(bound**2, dot(slope, slope))) for bound in known.slopes]
            with suppress(Unsupported):
                gradient, differentiable = function.gradient(x)
                facts += [implies(differentiable, eq(dot(slope - gradient, slope - gradient)))] * (
                    not shape.rough.terms
                )
            yield from (implies(both(shape.holds, ge(lower)), fact) for fact in facts)


def convexity(name: str, indices: Sequence[Poly], modulus: Poly = ZERO) -> Condition:
    """Of a symbol that is convex. Its `GRADIENT` is then some subgradient. For a set it is the distance to it."""
    x = fresh("vector", *indices, modulus)
    y = fresh("vector", *indices, modulus, x)
    first, second = (Atom("real", (*indices, point.poly), name).poly for point in (x, y))
    slope, step = Atom("vector", (*indices, x.poly), GRADIENT + name).poly, y.poly - x.poly
    return quantified(
        "all", x, quantified("all", y, ge(second - first, dot(slope, step) + modulus * dot(step, step) / 2))
    )


def _at_point(value: Poly, s: Atom, y: Atom) -> Poly:
    """With y for the point of each function's value that reads s."""

    def changed(atom: Atom) -> Poly:
        if s not in atom.free or not atom.args:
            return atom.poly
        if atom.op == "sum":
            index = fresh("integer", atom, y.poly)
            return build.series("sum", index, _at_point(build.at(atom, index.poly), s, y), *atom.args[2:])
        return Atom("real", (*atom.args[:-1], y.poly), atom.name).poly if atom.op == "real" else atom.poly

    return value.mapped(changed)
