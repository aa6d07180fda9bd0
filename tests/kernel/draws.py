"""Random terms: those in normal form, and the others that a certificate may hold."""

import os
from random import Random

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.terms import DIMENSION, ONE, RELATIONS, SERIES, ZERO, Atom, Poly, as_poly

from .evaluator import NUMBERS, Point

# For a longer search: KERNEL_ROUNDS=50 pytest tests/kernel
ROUNDS = int(os.environ.get("KERNEL_ROUNDS", "1"))
# The names `%0` and `#0` are those that the kernel would choose for its own variables.
T, S, M, N = (Atom("integer", name=name) for name in ("%0", "#0", "m", "n"))
X, Y, Z = (Atom("real", name=name) for name in ("%x", "%y", "z"))
U, V, W = (Atom("vector", name=name) for name in ("u", "v", "%w"))
t, s, m, n, x, y, z, u, v, w = (atom.poly for atom in (T, S, M, N, X, Y, Z, U, V, W))


def raw(op, *args, name=""):
    return Atom(op, tuple(as_poly(arg) if isinstance(arg, (int, mpq)) else arg for arg in args), name)


def entry(*indices, sort="real"):
    return raw(sort, *indices, name=sort[0]).poly


def unmerged(atom, power):
    return Poly({((atom, power),): mpq(1)})


class Draw(Random):
    def one(self, *options):
        """A function among the options is called only if it is chosen."""
        option = self.choice(options)
        return option() if callable(option) else option

    def points(self, count):
        return [Point(seed) for seed in self.sample(range(10**6), count)]

    def constant(self):
        return as_poly(self.choice(NUMBERS))

    def whole(self):
        return self.one(
            *(ZERO, m, n, n, t, s, DIMENSION.poly),
            lambda: self.one(ZERO, m, n, -n, t) + self.randint(-2, 3),
            lambda: self.one(entry(t, sort="integer"), build.floor(x), 2 * n, build.larger(m, n)),
        )

    def number(self, depth=1):
        if depth <= 0:
            return self.one(
                x, y, z, x, y, t, self.constant, self.whole, lambda: entry(self.one(t, t, s, ZERO))
            )

        def part():
            return self.number(depth - 1)

        return self.one(
            part,
            lambda: part() + self.constant() * part(),
            lambda: part() * part(),
            lambda: self.atom(depth=depth).poly,
            lambda: self.normal(self.atom(depth=depth)),
            lambda: unmerged(self.atom(self.one("exp", "exp", "power", "root", None), depth), self.one(2, 3)),
        )

    def normal(self, atom):
        return build.rebuilt(atom, list(atom.args))

    def atom(self, op=None, depth=1):
        op = op or self.one(
            *("inverse", "root", "power", "exp", "log", "floor", "sin", "cos", "if", "dot", "real"),
            *("sum", self.kind),
        )

        def part():
            return self.number(depth - 1)

        match op:
            case "root":
                return raw(op, part(), self.one(2, 2, 3, 4))
            case "power":
                return raw(op, part(), self.one(part, self.whole, lambda: 2 * self.whole()))
            case "if":
                a, b = part(), part()
                return raw(
                    op, self.one(build.ge(a, b), build.ge(b, a), lambda: self.formula(depth - 1)), a, b
                )
            case "dot":
                a = self.vector_atom(depth - 1)
                return raw(op, a, self.one(a, lambda: self.vector_atom(depth - 1)))
            case "real":
                return raw(op, self.one(part, lambda: self.vector(depth - 1)), name="f")
            case _ if op in SERIES:
                index = self.one(T, S)
                body = self.one(part, index.poly ** self.randint(1, 3) + 1, lambda: index.poly * part())
                return raw(op, index, body, *self.limits(index))
        return raw(op, self.one(part, part, self.constant))

    def vector_atom(self, depth=0):
        def summed():
            return raw("sum", T, t * self.vector_atom(depth - 1), *self.limits(T)).poly

        options = [u, v, w, entry(t, sort="vector"), lambda: raw("unit", self.one(0, 1, t, n, x)).poly]
        return self.one(*options, *[summed] * (depth > 0))

    def vector(self, depth=1):
        def scaled():
            return self.number(0) * self.vector_atom(depth)

        return self.one(lambda: self.vector_atom(depth), scaled, lambda: scaled() + scaled())

    def either_sort(self):
        return self.one(self.number, self.vector)

    def limits(self, index=None):
        """Symbolic, written out, empty or reversed."""
        while True:
            low = self.one(ZERO, ONE, m, self.whole)
            high = self.one(n, n + 2, self.whole, low + self.randint(-2, 2))
            if index not in low.free | high.free:
                return low, high

    def span(self):
        return (T, *self.limits(T))

    def term(self):
        """Mostly one that reads the index."""
        return self.one(entry(t), lambda: self.number(2), self.number, lambda: entry(t) * self.number())

    def kind(self):
        return self.choice(SERIES)

    def relation(self):
        return self.choice(RELATIONS)

    def comparison(self, depth=0):
        make = self.choice([build.compare, build.compare, raw])
        return make(self.relation(), self.number(depth) - self.number(0))

    def formula(self, depth=1):
        if depth <= 0:
            return self.comparison()

        def part():
            return self.formula(depth - 1)

        return self.one(
            lambda: self.comparison(depth),
            lambda: self.choice([build.both, build.either])(part(), part()),
            lambda: raw(self.one("and", "or"), part(), part()),
            lambda: raw(self.one("all", "any"), T, part(), *self.limits(T)),
            lambda: build.quantified(self.one("all", "any"), T, part(), *self.limits()),
            lambda: build.compare(self.one("eq", "ne"), self.vector(0)),
        )
