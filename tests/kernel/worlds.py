"""Small runs with all their paths, in exact arithmetic, and random terms about them.

The kernel only says what each rule's right side is. Functions and their gradients are arbitrary, and an oracle's error
depends on every earlier draw.
"""

from copy import copy
from functools import cache
from itertools import combinations, groupby, permutations, product
from typing import NamedTuple

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.terms import DIMENSION, ONE, ZERO, Atom, as_poly
from verify.effort import Effort
from verify.kernel.run import Run
from verify.language.tree import Expr

from .draws import Draw
from .evaluator import Point, Truth, Unknown, combination, dot

PRELUDE = """integer N, S, T
real p, sigma
index i < N, k < N, t < T, j < d
vector x0
function f[i]
"""


class Method(NamedTuple):
    """Its `let`s from `q0[t,i]` on are what terms are made of. `sizes` are values of N, S, T and d."""

    lines: str
    parts: list[str]
    sizes: list[tuple[int, int, int, int]]

    @property
    def source(self):
        return PRELUDE + self.lines + "".join(f"\nlet q{n}[t,i] = {q}" for n, q in enumerate(self.parts))


METHODS = {
    "clients": Method(
        """let X[0] = x0
draw G[t,i] ~ oracle(grad(f[i], X[t]), sigma)
draw B[t] ~ subset(N, S)
let X[t+1] = X[t] - mean(G[t,i] for i in B[t])""",
        [
            *("X[t]", "X[t+1]", "G[t,i]", "G[t,i] - grad(f[i], X[t])", "G[0,i] - grad(f[i], x0)"),
            *("if i in B[t] then 1 else 0", "if i in B[t] then f[i](x0) else p", "f[i](X[t+1])"),
            "if 0 in B[0] then 1 else 0",
        ],
        [(2, 1, 2, 2), (3, 2, 1, 1), (1, 1, 2, 2), (2, 2, 1, 0)],
    ),
    "snapshots": Method(
        """let X[0] = x0
let W[0] = x0
draw I[t] ~ uniform(N)
draw C[t] ~ coin(p)
let X[t+1] = X[t] - grad(f[I[t]], X[t]) + grad(f[I[t]], W[t])/2
let W[t+1] = if C[t] == 1 then X[t] else W[t]""",
        [
            "X[t]",
            "X[t+1]",
            "W[t+1]",
            "grad(f[I[t]], X[t])",
            "I[t]",
            "C[t]",
            "C[I[0]]",
            "f[i](W[t+1])",
            "I[0]",
        ],
        [(2, 1, 2, 2), (3, 1, 2, 1), (1, 1, 3, 1)],
    ),
    "shuffles": Method(
        """let X[0] = x0
draw P[t] ~ permutation(N)
let Y[t,0] = X[t]
let Y[t,k+1] = Y[t,k] - grad(f[P[t][k]], Y[t,k])
let X[t+1] = Y[t,N]""",
        [
            "X[t]",
            "X[t+1]",
            "Y[t,i]",
            "grad(f[P[t][i]], X[t])",
            "P[t][i]",
            "P[t][0]",
            "P[0][P[t][i]]",
            "P[0][i]",
        ],
        [(3, 1, 1, 2), (2, 1, 2, 1), (1, 1, 2, 1)],
    ),
    "branches": Method(
        """draw Z ~ {1: 1/4, -1: 3/4}
let X[0] = Z
draw H[t] ~ oracle(X[t]/2, sigma)
draw A[t] ~ if H[t] > 0 then {1: 1/3, X[t]: 2/3} else coin(p)
let X[t+1] = H[t] + A[t]""",
        ["X[t]", "X[t+1]", "Z", "H[t]", "H[t] - X[t]/2", "H[0] - Z/2", "A[t]", "abs(H[t])"],
        [(2, 1, 1, 1)],
    ),
    "coordinates": Method(
        """let X[0] = x0
draw J[t] ~ uniform(d)
draw V[t,i] ~ {X[t]: 1/3, grad(f[i], x0): 2/3}
let X[t+1] = X[t] - [if j == J[t] then mean(V[t,i] for i)[j] else 0 for j]""",
        ["X[t]", "X[t+1]", "V[t,i]", "V[0,0]", "X[t][J[t]]", "[X[t][j]*J[t] for j]", "[V[t,i][j] for j]"],
        [(2, 1, 1, 2), (1, 1, 2, 2), (1, 1, 1, 3), (1, 1, 1, 0)],
    ),
    "local steps": Method(
        """let X[0] = p
draw U[t] ~ uniform(2)
let Y[t,0] = X[t] + U[t]
draw G[t,k] ~ oracle(Y[t,k]^2, sigma)
let Y[t,k+1] = Y[t,k] - G[t,k]
let X[t+1] = Y[t,N]""",
        ["X[t]", "X[t+1]", "Y[t,i]", "Y[t,i+1]", "G[t,i] - Y[t,i]^2", "G[t,0]", "U[t]", "G[t,U[t]]"],
        [(2, 1, 2, 1), (3, 1, 1, 1)],
    ),
    "a chain": Method(
        """draw C[0] ~ coin(p)
draw C[t+1] ~ coin((1 + C[t])/3)
draw B[t] ~ subset(N, C[t] + S)
let X[0] = 0
let X[t+1] = X[t] + sum(i + X[t] for i in B[t])""",
        ["C[t]", "X[t]", "X[t+1]", "if i in B[t] then 1 else 0", "if 1 in B[t] then 1 else 0", "f[i](x0)"],
        [(3, 1, 1, 1), (2, 0, 2, 1)],
    ),
}


@cache
def run_of(name):
    return Run(METHODS[name].source + "\nclaim c: E(X[T]) == E(X[T])", Effort(10**15))


class Path:
    """The value of each entry of a draw, by its name and indices, in the order of time."""

    def __init__(self, draws):
        self.draws = draws

    def before(self, time):
        return [(key, value) for key, (stamp, value) in self.draws.items() if stamp < time]


class World(Point):
    """With `blind`, an oracle's error is 2e or -e, for e = 1/4 in each entry. Else e depends on the past."""

    def __init__(self, run, sizes, seed=0, blind=False):
        super().__init__(seed * 5)
        self.run, self.blind, self.dimension = run, blind, sizes[3]
        self.symbols = dict(zip("NST", map(mpq, sizes), strict=False)) | {"p": mpq(1, 3), "sigma": mpq(2)}
        self._given, self.everything = {}, [(mpq(1), Path({}))]
        for stamp, step in groupby(
            sorted(self._entries(), key=lambda entry: entry[:3]), lambda entry: entry[0]
        ):
            step = list(step)
            self.everything = [pair for old in self.everything for pair in self._after(*old, stamp, step)]

    def __repr__(self):
        return f"World({self.symbols}, d = {self.dimension}, {self.bound})"

    def _entries(self):
        for name, (rule, law) in self.run.draws.items():
            slots = [slot for slot in rule.pattern if slot.variable]
            ranges = [range(int(self.symbols["T" if v == "t" else "N"]) - offset) for v, offset in slots]
            for indices in product(*ranges):
                scope = {slot.variable: n for slot, n in zip(slots, indices, strict=True)}
                yield self.run.statement.timeline.stamp(rule, scope), name, indices, law, scope

    def _after(self, chance, path, stamp, step):
        laws = []
        for _, name, indices, law, scope in step:
            with self.run.lowering.on_path(PATH.poly):
                args = [
                    self.run.lowering.lower(a, {v: as_poly(n) for v, n in scope.items()}) for a in law.args
                ]
            values = list(map(self.where({PATH: path}).value, args))
            label = name, indices, repr(path.before(stamp))
            laws.append([((name, indices), pair) for pair in self._law(law, values, label) if pair[1]])
        for picks in product(*laws):
            own = chance
            for _, (_, p) in picks:
                own *= p
            yield own, Path(path.draws | {key: (stamp, value) for key, (value, _) in picks})

    def _law(self, law, args, label):
        if law.op == "coin":
            return [(mpq(1), args[0]), (mpq(0), 1 - args[0])]
        if law.op == "table":
            return list(zip(args[::2], args[1::2], strict=True))
        if law.op == "oracle":
            e = {
                mpq(j): mpq(1, 4) if self.blind else self.drawn("real", j, label)
                for j in range(self.dimension)
            }
            scale = 1 if self.blind else 1 / (1 + dot(e, e))
            errors = [(combination([(mpq(c * scale), e)]), mpq(p, 3)) for c, p in ((2, 1), (-1, 2))]
            return errors if law.kind.name == "VECTOR" else [(error[0], p) for error, p in errors]
        items = [mpq(n) for n in range(int(args[0]))]
        if law.op == "subset":
            values = [dict.fromkeys(chosen, mpq(1)) for chosen in combinations(items, int(args[1]))]
        else:
            values = items if law.op == "uniform" else [dict(enumerate(o)) for o in permutations(items)]
        # Where there is no such law, any value will do.
        return [(value, mpq(1, len(values))) for value in values] or [(mpq(7), mpq(1))]

    def paths(self, given=None, *time):
        if given is None:
            return self.everything
        if time not in self._given:
            groups = {}
            for pair in self.everything:
                groups.setdefault(repr(pair[1].before(time)), []).append(pair)
            self._given[time] = {path: group for group in groups.values() for _, path in group}
        return self._given[time][given]

    def where(self, values):
        other = copy(self)
        other.bound = self.bound | values
        return other

    def value(self, term):
        if not isinstance(term, Atom):
            return self.value(term.atom) if term.atom else self._poly(term)
        key = term, *[self.bound.get(variable) for variable in term.free]
        if key not in self.known:
            self.known[key] = self._atom(term)
        return self.known[key]

    def _atom(self, atom):
        if atom.name in self.run.draws:
            path, *indices = map(self.value, atom.args)
            item = indices.pop() if self.run.draws[atom.name][1].op in ("subset", "permutation") else None
            if (key := (atom.name, tuple(indices))) not in path.draws:
                raise Unknown
            value = path.draws[key][1]
            return (value or {}) if atom.is_vector else value if item is None else value.get(item, mpq(0))
        if atom.is_entry and atom.name in self.run.statement.rules:
            start = int(atom.name in self.run.statement.random)
            where, value = _unfolded(self.run, atom.op, atom.name, tuple(map(self.value, atom.args[start:])))
            inner = self.where({PATH: self.value(atom.args[0])} if start else {})
            if inner.truth(where) is not Truth.TRUE:
                raise Unknown
            return inner.value(value) or ({} if atom.is_vector else mpq(0))
        return super()._atom(atom)

    def symbol(self, sort, name, args):
        if name in self.symbols:
            return self.symbols[name]
        # Rounding to a label would do for a family, but a gradient's points are too close for that.
        exact = [
            sorted((j, x) for j, x in a.items() if x) or mpq(0) if isinstance(a, dict) else a for a in args
        ]
        return self.drawn(sort, name, exact) if args else super().symbol(sort, name, args)


@cache
def _unfolded(run, sort, name, indices):
    atom = Atom(sort, (*[PATH.poly] * (name in run.statement.random), *map(as_poly, indices)), name)
    for rule in run.statement.rules[name]:
        if rule.match(list(map(int, indices))) is not None:
            return run.by_rule(atom, rule)
    raise Unknown


@cache
def worlds(name):
    return [World(run_of(name), sizes, seed) for seed, sizes in enumerate(METHODS[name].sizes)]


PATH = Atom("outcome", name="%path")
STEP, OTHER_STEP, ITEM, OTHER_ITEM = (Atom("integer", name=f"%{name}") for name in "tsik")
N, T = (Atom("integer", name=name).poly for name in "NT")


class Terms(Draw):
    """Products of a method's parts, under sums and expectations. Their free variables are those above."""

    def __init__(self, name, purpose):
        super().__init__(name + purpose)
        self.name, self.run = name, run_of(name)

    def place(self):
        world = self.choice(worlds(self.name))
        sizes = {STEP: "T", OTHER_STEP: "T", ITEM: "N", OTHER_ITEM: "N"}
        values = {index: mpq(self.randrange(int(world.symbols[size]))) for index, size in sizes.items()}
        return world.where(values | {PATH: self.choice(world.paths())[1]})

    def part(self, path, steps, items):
        name = f"q{self.randrange(len(METHODS[self.name].parts))}"
        kind, indices = self.run.statement.rules[name][0].body.kind, (self.choice(steps), self.choice(items))
        self.run.lowering.notes = []
        with self.run.lowering.on_path(path):
            return self.run.lowering.entry(Expr("ref", name=name), kind, indices)

    def time(self, steps):
        """Any moment, in the run's loop or not."""
        route = self.choice(sorted(self.run.statement.timeline.routes.values(), key=repr))
        parts = [self.choice(steps) + self.one(0, 0, 1) if isinstance(p, str) else as_poly(p) for p in route]
        return parts[: self.randint(min(2, len(parts)), len(parts))]

    def quantity(self, depth, paths, steps, items):
        def inner(paths=paths, steps=steps, items=items):
            return self.quantity(depth - 1, paths, steps, items)

        if depth <= 0:
            return self.part(self.one(*paths, *paths[-1:] * 4), steps, items)
        shape = self.choice(["product"] * 4 + ["items", "items", "steps", "given", "expect", "part"])
        if shape == "product":
            left, right = inner(), inner()
            return build.dot(left, right) if left.is_vector and right.is_vector else left * right
        if shape in ("given", "expect"):
            path, given = self.run.lowering.variable("outcome"), [paths[-1], *self.time(steps)]
            return build.expectation(path, inner([*paths, path.poly]), *given * (shape == "given"))
        if shape == "part":
            return self.quantity(0, paths, steps, items)
        index = self.run.lowering.variable("integer")
        if shape == "steps":
            body, high = (
                inner(steps=[*steps, index.poly, index.poly]),
                self.one(T - 1, steps[-1], steps[-1] - 1),
            )
        else:
            body = inner(items=[*items[-1:], index.poly, index.poly])
            high = self.one(N - 1, N - 1, N - 1, N - 1, items[-1], DIMENSION.poly - 1)
        op = "sum" if body.is_vector else self.one(*["sum"] * 10, "prod", "greatest")
        return build.series(op, index, body, self.one(*[ZERO] * 6, ONE, items[0]), high)

    def mean(self):
        """A number, usually an expectation of a product."""
        path = self.run.lowering.variable("outcome")
        steps, items = [STEP.poly] * 4 + [OTHER_STEP.poly, ZERO, STEP.poly], [ITEM.poly, OTHER_ITEM.poly]
        index, is_summed = self.run.lowering.variable("integer"), self.random() < 0.4
        items = [index.poly] if is_summed else items
        left, right = (self.quantity(self.one(0, 0, 1, 1, 2), [path.poly], steps, items) for _ in range(2))
        if left.is_vector != right.is_vector:
            left = right = self.one(left, right, left * right)
        body = build.dot(left, right) if left.is_vector else left * right
        given = self.one((), (), lambda: (PATH.poly, *self.time(steps)))
        value = build.expectation(path, body, *given)
        return build.series("sum", index, value, ZERO, N - 1) if is_summed else value
