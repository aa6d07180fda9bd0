"""One form for the statement's formulas and the certificate's terms. It keeps each value that is defined."""

from collections.abc import Iterable, Mapping
from itertools import compress, count
from math import prod
from typing import Any

from sympy import QQ, factorint
from sympy.polys.rings import PolyRing

from verify.errors import TooMuchWork
from verify.recheck.algebra import BINDERS, RELATIONS, Algebra, Node, Poly

# Ranges, recurrences and powers are written out up to this size.
SHORT = 40
_LARGEST_ROOT = 24
_LARGEST_PRIME = 2**20
_HARDEST_FACTORING = 2_000


class Normal(Algebra):
    def times(self, *polys: Poly) -> Poly:
        poly = self.merged(self.product(polys))
        for atom in dict.fromkeys(self.nodes(poly)):
            if atom.op == "root" and atom.args[0].is_ground:
                poly = poly.rem(atom.poly ** int(atom.args[1].LC) - abs(atom.args[0].LC))
        return poly

    def factors(self, poly: Poly) -> tuple[Any, list[tuple[Poly, int]]]:
        """A number, and powers of irreducible polynomials with coprime whole coefficients."""
        common = tuple(map(min, zip(*poly, strict=True)))
        found = [(atom.poly, n) for atom, n in self.powers(common)]
        if len(poly) > 1:
            rest = poly.quo_term((common, QQ.one))
            # sympy factors densely, so the unused generators are left out.
            used = compress(self.ring.symbols, map(any, zip(*rest, strict=True)))
            small = rest.set_ring(PolyRing(list(used), QQ))
            if (size := len(small) * sum(small.degrees()) * small.ring.ngens) > _HARDEST_FACTORING:
                raise TooMuchWork("a polynomial is too large for sympy to factor")
            self.spend(20 * size)
            for factor, n in small.factor_list()[1]:
                found.append((factor.set_ring(self.ring).monic().clear_denoms()[1], n))
        return poly.LC / prod(factor.LC**n for factor, n in found), found

    def inverse(self, poly: Poly) -> Poly:
        if not poly:
            return poly
        scale, factors = self.factors(poly)
        return self.times(*[self._inverse(f) for f, n in factors for _ in range(n)]).quo_ground(scale)

    def _inverse(self, factor: Poly) -> Poly:
        if atom := self.lone(factor, "inverse", "exp"):
            return self.exp(-atom.args[0]) if atom.op == "exp" else atom.args[0]
        if (atom := self.lone(factor, "root")) and atom.args[0].is_ground:
            return (factor ** int(atom.args[1].LC - 1)).quo_ground(abs(atom.args[0].LC))
        return self.node("inverse", factor).poly

    def root(self, poly: Poly, degree: int) -> Poly:
        """Of the absolute value, factor by factor."""
        if not poly:
            return poly
        scale, factors = self.factors(poly)
        parts = []
        for side, number in ((1, scale.numerator), (-1, scale.denominator)):
            self.spend(int(number).bit_length() ** 2)
            primes = factorint(abs(int(number)), _LARGEST_PRIME, use_rho=False, use_pm1=False, use_ecm=False)
            factors += [(self.ring(int(prime)), side * int(n)) for prime, n in primes.items()]
        for factor, n in factors:
            whole, rest = divmod(n, degree)
            if factor.is_ground:
                parts.append(self.ring(factor.LC**whole))
            else:
                parts += [factor] * (whole - whole % 2) + [self.absolute(factor) for _ in range(whole % 2)]
            if share := QQ(rest, degree):
                parts += [self._root(factor, int(share.denominator))] * int(share.numerator)
        return self.times(*parts)

    def _root(self, factor: Poly, degree: int) -> Poly:
        if not (atom := self.lone(factor, "inverse", "exp", "root")):
            return self.node("root", factor, self.ring(degree)).poly
        if atom.op == "root":
            return self.root(atom.args[0], degree * int(atom.args[1].LC))
        inside = atom.args[0]
        return self.exp(inside / degree) if atom.op == "exp" else self.inverse(self.root(inside, degree))

    def power(self, base: Poly, exponent: Poly) -> Poly:
        top, bottom = int(exponent.LC.numerator), int(exponent.LC.denominator)
        if base == self.one:
            return base
        if not exponent.is_ground or bottom > _LARGEST_ROOT or abs(top) > SHORT * bottom:
            return self.node("power", base, exponent).poly
        base = self.root(base, bottom) if bottom > 1 else base
        return self.times(*[self.inverse(base) if top < 0 else base] * abs(top))

    def log(self, poly: Poly) -> Poly:
        if poly.is_ground and poly.LC <= 1:
            return -self.log(self.inverse(poly)) if 0 < poly.LC < 1 else self.zero
        return atom.args[0] if (atom := self.lone(poly, "exp")) else self.node("log", poly).poly

    def floor(self, poly: Poly) -> Poly:
        offset = self.offset(poly)
        whole = self.total(filter(self.is_whole, [self.ring.term_new(*t) for t in (poly - offset).items()]))
        whole += int(offset.numerator) // int(offset.denominator)
        return whole if (poly - whole).is_ground else whole + self.node("floor", poly - whole).poly

    def absolute(self, poly: Poly) -> Poly:
        return self.extreme("max", [poly, -poly])

    def extreme(self, op: str, polys: Iterable[Poly]) -> Poly:
        """`max` or `min`, of a set that is flat and has no branch in it."""
        flat: list[Poly] = []
        for poly in polys:
            flat += inner.args if (inner := self.lone(poly, op)) else [poly]
        self.spend(5 * sum(map(len, flat)))
        best: dict[Poly, Poly] = {}
        for poly in sorted(flat, key=self.offset, reverse=op == "min"):
            if branch := self.lone(poly, "if"):
                others = [other for other in flat if other != poly]
                arms = [self.extreme(op, [arm, *others]) for arm in branch.args[1:]]
                return self.choice(branch.args[0], *arms)
            best[poly - self.offset(poly)] = poly
        kept = sorted(best.values(), key=lambda poly: sorted(poly.items()))
        return self.node(op, *kept).poly if kept[1:] else kept[0]

    def choice(self, test: Node, then: Any, otherwise: Any) -> Any:
        if test in (self.true, self.false) or then == otherwise:
            return otherwise if test is self.false else then
        if isinstance(then, Node):
            return self.joined("and", [self.implies(test, then), self.joined("or", [test, otherwise])])
        if self.is_vector(then) or self.is_vector(otherwise):
            return otherwise + self.times(self.choice(test, self.one, self.zero), then - otherwise)
        for op, gap in (("max", then - otherwise), ("min", otherwise - then)):
            if test in (self.compare("ge", gap), self.compare("gt", gap)):
                return self.extreme(op, [then, otherwise])
        if (denial := self.negation(test)).serial < test.serial:
            return self.node("if", denial, otherwise, then).poly
        return self.node("if", test, then, otherwise).poly

    def dot(self, u: Poly, v: Poly) -> Poly:
        left, right = ([a for a in dict.fromkeys(self.nodes(w)) if a.is_vector] for w in (u, v))
        pairs = [(a, b, [atom.poly for atom in sorted((a, b), key=hash)]) for a in left for b in right]
        return self.total(
            self.times(u.diff(a.poly), v.diff(b.poly), self.node("dot", *pair).poly) for a, b, pair in pairs
        )

    def folded(self, op: str, items: list[Any]) -> Any:
        if op in ("all", "any"):
            return self.joined("and" if op == "all" else "or", items)
        if op in ("sum", "prod"):
            return self.total(items) if op == "sum" else self.times(*items)
        return self.extreme("min" if op == "least" else "max", items or [self.zero])

    def reduction(self, op: str, variable: Node, body: Any, *limits: Poly) -> Any:
        """One of `BINDERS`. The limits are whole."""
        size = limits[1] + 1 - limits[0] if limits else None
        if size is not None and size.is_ground and size.LC <= SHORT:
            return self.folded(
                op, [self.rewritten(body, {variable: limits[0] + n}) for n in range(int(size.LC))]
            )
        if op == "sum":
            return self.total(self._sum(variable, *term, *limits) for term in body.items())
        if variable not in self.free(body):
            if op == "prod":
                return self.power(body, self.extreme("max", [size, self.zero]))
            inhabited = self.true if size is None else self.compare("gt", size)
            if op == "any":
                return self.joined("and", [inhabited, body])
            return self.implies(inhabited, body) if op == "all" else self.choice(inhabited, body, self.zero)
        if op in ("all", "any") and body.op == ("and" if op == "all" else "or"):
            return self.joined(body.op, [self.reduction(op, variable, part, *limits) for part in body.args])
        binder = self.node(op, *self._renamed(variable, body, *limits), *limits)
        return binder if op in ("all", "any") else binder.poly

    def _sum(self, variable: Node, monomial: tuple[int, ...], scale: Any, low: Poly, high: Poly) -> Poly:
        """Of one term, with what does not vary taken out."""
        outside, inside = self.ring(scale), self.one
        for atom, n in self.powers(monomial):
            if atom.op == "exp":
                parts = [self.ring.term_new(*term) for term in (n * atom.args[0]).items()]
                still = self.total(part for part in parts if variable not in self.free(part))
                outside, inside = outside * self.exp(still), inside * self.exp(n * atom.args[0] - still)
            elif variable in atom.free:
                inside *= atom.poly**n
            else:
                outside *= atom.poly**n
        if inside == self.one:
            return self.times(outside, self.extreme("max", [high + 1 - low, self.zero]))
        for atom, n in self.powers(inside.LM) if not self.is_vector(outside * inside) else ():
            for still, moving in (atom.args, atom.args[::-1]) if atom.op == "dot" and n == 1 else ():
                if variable not in self.free(still):
                    total = self.reduction("sum", variable, inside.diff(atom.poly) * moving, low, high)
                    return self.times(outside, self.dot(still, total))
        own, body = self._renamed(variable, inside, low, high)
        return self.times(outside, self.node("sum", own, body.monic(), low, high).poly).mul_ground(body.LC)

    def _renamed(self, variable: Node, body: Any, *limits: Poly) -> tuple[Node, Any]:
        """A bound variable is named by how deeply binders nest under it, so that equal terms are one node."""
        own = self.unused(variable.op, "#", self.height(body), body, *limits)
        return own, self.rewritten(body, {variable: own.poly})

    def unused(self, sort: str, prefix: str, first: int, *terms: Any) -> Node:
        taken = {variable.name for variable in self.free(*terms)}
        return self.node(sort, name=next(name for n in count(first) if (name := f"{prefix}{n}") not in taken))

    def rewritten(self, term: Any, values: Mapping[Node, Poly]) -> Any:
        """`term` in this form, with variables replaced."""
        known: dict[Node, Any] = dict(values)

        def visit(part: Any) -> Any:
            if not isinstance(part, Node):
                return self.total(
                    self.times(self.ring(c), *[visit(atom) for atom, n in self.powers(m) for _ in range(n)])
                    for m, c in part.items()
                )
            if part not in known and part.op in BINDERS:
                old, body, *limits = part.args
                new = self.unused(old.op, "@", 0, part, *values.values())
                body = self.rewritten(body, {**values, old: new.poly})
                known[part] = self.reduction(part.op, new, body, *map(visit, limits))
            elif part not in known:
                known[part] = self.applied(part.op, *map(visit, part.args), name=part.name)
            return known[part]

        return visit(term)

    def applied(self, op: str, *args: Any, name: str = "") -> Any:
        if op in RELATIONS:
            return self.compare(op, *args)
        match op:
            case "and" | "or":
                return self.joined(op, args)
            case "max" | "min":
                return self.extreme(op, args)
            case "if":
                return self.choice(*args)
            case "root":
                return self.root(args[0], int(args[1].LC))
            case "inverse" | "power" | "exp" | "log" | "floor" | "dot":
                return getattr(self, op)(*args)
            case "sin" | "cos" if not args[0]:
                return self.ring(int(op == "cos"))
        return self.node(op, *args, name=name).poly
