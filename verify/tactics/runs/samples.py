"""Values of the constants at which multipliers are looked for: in a box, or wherever the hypotheses allow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import product
from random import Random
from typing import Any

import numpy as np
from flint import fmpq

from verify.algebra.build import conjuncts, ge, substitute
from verify.algebra.terms import Atom, Condition, Poly, subatoms
from verify.effort import Effort
from verify.errors import Unsupported
from verify.kernel.runs.region import Region
from verify.tactics.floats import Floats
from verify.tactics.points import is_numeric
from verify.tactics.region import Region as Allowed
from verify.tactics.runs.program import Point
from verify.tactics.runs.terms import is_plain

_CORNERS = 64
_PROBES = 100
_ROUNDS = 12
_TESTS = 8
_REACH = 300
# A sample at which a constant is further from 1 than this would only trouble the solver.
_RANGE = 1e9
Shares = list[float]


class Samples:
    """Of a box. A point is drawn as its shares of the way between the limits of the coordinates that move."""

    # How often multipliers are fitted, and for how many facts at most.
    tries, most_facts = 8, 100

    def __init__(self, region: Region) -> None:
        self.region = region
        self.generic = tuple([fmpq(37 + 7 * n % 53, 101) for n in range(max(len(region.variables), 1))])
        # Points at which a proof that is only guessed is tried first.
        self.tests = [self.generic]

    def size(self, moving: Sequence[int]) -> int:
        return len(moving)

    def placed(self, moving: Sequence[int], rows: list[Shares]) -> Iterator[Point]:
        for shares in rows:
            point = list(self.generic)
            for n, share in zip(moving, shares, strict=True):
                side, u = self.region.box.sides[n], fmpq(min(max(round(share * 10**6), 1), 10**6 - 1), 10**6)
                point[n] = u if side.ends else u / (1 - u) if side.starts else u / (1 - u) - (1 - u) / u
            yield tuple(point)

    def factors(self, moving: Sequence[int]) -> list[Any]:
        """Polynomials that say how far a point is from an edge."""
        pairs = [(self.region.variables[n].above, self.region.box.sides[n]) for n in moving]
        return [poly for u, side in pairs for poly in (u, 1 - u if side.ends else 1 + u)]


class Drawing:
    """Seeded points, many of them near the edges."""

    def __init__(self, samples: Samples, moving: Sequence[int], random: Random) -> None:
        self.samples, self.moving, self.random, self.size = samples, moving, random, samples.size(moving)

    def _drawn(self, rows: Callable[[], list[Shares]]) -> list[Point]:
        """As many as one call gives, though some may be turned down."""
        found: list[Point] = []
        for _ in range(_ROUNDS):
            found += self.samples.placed(self.moving, shares := rows())
            if len(found) >= len(shares):
                break
        return found[: len(shares)]

    def inside(self, count: int, depth: float) -> list[Point]:
        def row() -> Shares:
            gaps = [10 ** -self.random.uniform(1, depth) for _ in range(self.size)]
            return [self.random.choice([gap, 1 - gap, self.random.uniform(0.1, 0.9)]) for gap in gaps]

        return self._drawn(lambda: [row() for _ in range(count * bool(self.size))])

    def corners(self, *depths: float) -> list[Point]:
        def ends() -> list[tuple[int, ...]]:
            if self.size > _ROUNDS:
                return [tuple(self.random.choices((0, 1), k=self.size)) for _ in range(_CORNERS)]
            every = list(product((0, 1), repeat=self.size))
            return every if len(every) <= _CORNERS else self.random.sample(every, _CORNERS)

        def row(corner: Sequence[int], depth: float) -> Shares:
            return [abs(end - 10 ** -self.random.uniform(depth, depth + 1.2)) for end in corner]

        return self._drawn(lambda: [row(corner, depth) for corner in ends() for depth in depths])

    def points(self) -> list[Point]:
        corners, inside = self.corners(1.7), self.inside(8 + 5 * self.size, 2.5)
        self.random.shuffle(corners)
        return [*inside[:2], *corners, *inside[2:]]

    def probes(self) -> list[Point]:
        """Further points, at which a sign is tried before it is proved."""
        return [p for depth in (1.5, 2.5, 3.5) for p in self.inside(_PROBES, depth)] + self.corners(2, 3, 4)


class TrueValues:
    """Floats of some atoms where the facts hold. An atom that has no formula is any number that they allow."""

    def __init__(
        self,
        atoms: Sequence[Atom],
        facts: Sequence[Condition],
        bounds: Callable[[Atom], Iterable[Condition]],
        effort: Effort,
    ) -> None:
        self.atoms, self.effort = atoms, effort
        self._names = {atom: Atom("real", name=f"%free {n}").poly for n, atom in enumerate(_opaque(*atoms))}
        facts = [*facts, *[bound for atom in self._names for bound in bounds(atom)]]
        known = [part for fact in facts for part in conjuncts(substitute(fact, self._names))]
        divided, ranges = _divisions(atoms)
        self.values = [substitute(substitute(atom.poly, self._names), divided) for atom in atoms]
        known = [*(part for fact in known for part in conjuncts(substitute(fact, divided))), *ranges]
        self.allowed = Allowed([fact for fact in known if not _opaque(fact)], self.values, effort)

    def at(self, shares: Any) -> Any:
        """One row for each atom, and a column for each of the points that the facts allow."""
        shares = np.array(shares).reshape(len(shares), len(self.allowed.bounds)).T
        signs = np.where(np.sin(1e6 * shares) > 0, 1.0, -1.0)
        with np.errstate(all="ignore"):
            floats = self.allowed.place(shares / (1 - shares), signs, _REACH)
            table = np.array([floats.poly(value) + 0 * shares.sum(0) for value in self.values])
            is_tame = ((table == 0) | (np.abs(np.log(np.abs(table))) < np.log(_RANGE))).all(0)
            return table[:, is_tame & (floats.margin(self.allowed.allowed) >= 0)]

    @cached_property
    def trial(self) -> Any:
        """At points of all kinds."""
        shares = np.random.default_rng(0).beta(0.5, 0.7, (400, len(self.allowed.bounds)))
        return self.at(shares.clip(1e-4, 1 - 1e-4))

    def may_hold(self, condition: Condition) -> bool:
        with suppress(Unsupported), np.errstate(all="ignore"):
            floats = Floats(dict(zip(self.atoms, self.trial, strict=True)), self.effort)
            return not (floats.margin(condition) < 0).any()
        return True


def _divisions(atoms: Sequence[Atom]) -> tuple[dict[Atom, Poly], list[Condition]]:
    """An index that is divided by a size, as a quotient and a remainder, so that the last remainder is drawn too."""
    for floor in (atom for atom in subatoms(*atoms) if atom.op == "floor"):
        for monomial, _ in floor.args[0].ordered:
            if [atom.op for atom, _ in monomial] == ["integer", "inverse"] and monomial[1][0].args[
                0
            ].is_whole:
                quotient, rest = (Atom("integer", name=f"%{name}").poly for name in ("quotient", "remainder"))
                size = monomial[1][0].args[0]
                return {monomial[0][0]: size * quotient + rest}, [ge(quotient), ge(rest), ge(size - 1, rest)]
    return {}, []


def _opaque(*terms: Atom) -> list[Atom]:
    """The outermost atoms that floats cannot work out."""
    found: dict[Atom, None] = {}
    for atom in terms:
        is_built = atom.op in (
            "inverse",
            "root",
            "if",
            "exp",
            "log",
            "power",
            "floor",
            "ge",
            "gt",
            "eq",
            "ne",
        )
        if is_built or atom.op in ("and", "or"):
            inner = [own for arg in atom.args for own in ([arg] if isinstance(arg, Atom) else arg.atoms)]
            is_length = atom.op == "root" and any(own.op == "dot" for own in inner)
            found |= dict.fromkeys([atom] if is_length else _opaque(*inner))
        elif not (is_numeric(atom) or (atom.is_entry and is_plain(atom) and not atom.is_opaque)):
            found[atom] = None
    return list(found)


class FreeSamples(Samples):
    """Where the constants are their own coordinates. A long multiplier is then seldom found, or its sign shown."""

    tries, most_facts = 4, 6

    def __init__(self, region: Region, values: TrueValues) -> None:
        self.region, self.values = region, values
        # The point at which the constants are most unlike each other, moved a little off every coincidence.
        columns = sorted(
            values.trial.T, key=lambda x: (-len({0, 1, 2, *x}), np.abs(np.log(np.abs(x) + 1e-3)).sum())
        )
        self.generic = _exact([x * (1 + (n + 1) * 1e-3) for n, x in enumerate(columns[0])])
        self.tests = [_exact(column) for column in columns[:_TESTS]]

    def size(self, moving: Sequence[int]) -> int:
        return len(self.values.allowed.bounds)

    def placed(self, moving: Sequence[int], rows: list[Shares]) -> Iterator[Point]:
        return map(_exact, self.values.at(rows).T if rows else ())

    def factors(self, moving: Sequence[int]) -> list[Any]:
        return [self.region.variables[n].above for n in moving]


def _exact(values: Sequence[float]) -> Point:
    return tuple([fmpq(*Fraction(value).as_integer_ratio()) for value in values])
