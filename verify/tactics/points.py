"""Looking for a point where a condition fails, and making it simple. Only `certify` can confirm one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
from gmpy2 import mpq

from verify.algebra import build, lemmas
from verify.algebra.build import both, negation
from verify.algebra.terms import Atom, Condition, Poly, as_poly, subatoms
from verify.errors import Undecided, Unsupported
from verify.language.rules import Rule, Slot
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind, number
from verify.rationals import as_fraction, to_float
from verify.tactics.facts import assumed
from verify.tactics.floats import Floats
from verify.tactics.instances import instances, matching
from verify.tactics.region import Region
from verify.tactics.session import Session

Point = dict[Atom, Fraction]

_BATCH = 400
# How far an unknown goes from its only bound: at first, if it may be the length of a sum, and otherwise.
_NEAR, _LONGEST_SUM, _FAR = 200, 20_000, 1e6
_DENOMINATORS = (1, 2, 4, 10, 30, 100, 1000, 10**4, 10**6, 10**9, 10**13)
_RLIMIT = 40_000
# A float that can still be doubled.
_HUGE = 5e307


class PointSearch:
    """For points where the hypotheses hold and `wanted` does not."""

    def __init__(
        self,
        hypotheses: Sequence[Condition],
        wanted: Condition,
        session: Session,
        beside: Iterable[Atom] = (),
    ) -> None:
        """A point also fixes the symbols in `beside`, which may have cancelled."""
        self.session, self.effort = session, session.effort
        self.wanted = wanted
        parts = build.conjuncts(both(*hypotheses))
        self.is_complete = all(map(is_numeric, parts))
        if not is_numeric(wanted):
            raise Unsupported("the condition is not about finitely many numbers")
        self.hypotheses = list(_about_numbers(parts, wanted, session))
        # A premise of the claim bounds the region too, so that points reach its boundary.
        premises = [negation(case) for case in wanted.args[:-1]] if wanted.op == "or" else []
        bounds = build.conjuncts(both(*self.hypotheses, *premises))
        self.region = Region(bounds, [wanted, *filter(is_numeric, beside)], self.effort)
        # Whether some point seemed to meet the hypotheses.
        self.inhabited = False

    def _score(self, floats: Floats) -> Any:
        """Negative at a counterexample. It is above 1 where a hypothesis fails."""
        allowed, margin = floats.margin(self.region.allowed), floats.margin(self.wanted)
        self.inhabited = self.inhabited or bool(np.any(floats.margin(both(*self.hypotheses)) >= 0))
        return np.nan_to_num(np.where(allowed >= 0, margin, 2 - allowed), nan=4.0)

    def sampled(self, seed: int, rounds: int) -> Iterator[Point]:
        """Random points, and then mutations of the best so far."""
        random, region = np.random.default_rng(seed), self.region
        w, signs = region.draw(random, _BATCH)
        reach = _LONGEST_SUM if self.wanted.height else _FAR
        for round_ in range(rounds):
            with np.errstate(all="ignore"):
                floats = region.place(w, signs, reach if round_ else _NEAR)
                scores = np.broadcast_to(self._score(floats), _BATCH)
                order = np.argsort(scores + 1e-14 * (scores == 0), kind="stable")
                sizes = sum(np.abs(np.log(np.abs(floats.values[x]) + 0.1)) for x in region.bounds) + np.zeros(
                    _BATCH
                )
                failing = [n for n in order if scores[n] < 0]
                chosen = dict.fromkeys([*sorted(failing, key=lambda n: sizes[n])[:2], *failing[:1]])
                found = [self._exact({x: float(floats.values[x][n]) for x in region.bounds}) for n in chosen]
            yield from (point for point in found if point is not None)
            # Exact ties are usually harmless, and would crowd out the near misses.
            distinct = order[np.unique(np.round(scores[order], 12), return_index=True)[1]]
            parents = random.choice(distinct[: _BATCH // 20], size=_BATCH)
            new, new_signs = region.draw(random, _BATCH)
            spread = 10 ** random.uniform(-3 + 1 / (1 + round_), 0.3, size=_BATCH)
            nudged = np.clip(w[:, parents], 1e-3 * (random.random(w.shape) < 0.2), np.inf)
            nudged *= np.exp(random.normal(size=w.shape) * spread * (random.random(w.shape) < 0.7))
            redrawn = random.random(w.shape) < random.choice([0.0, 0.0, 0.3, 1.0], size=_BATCH)
            w, signs = np.where(redrawn, new, nudged), np.where(redrawn, new_signs, signs[:, parents])

    def _exact(self, values: Mapping[Atom, float]) -> Point | None:
        """Short rationals near `values` that seem to fail too. An unknown at a bound stays at it."""
        if not all(map(np.isfinite, values.values())):
            return None
        rough = Floats({x: np.float64(value) for x, value in values.items()}, self.effort)
        for denominator in _DENOMINATORS:
            point: Point = {}
            for unknown, bounds in self.region.bounds.items():
                value = values[unknown]
                point[unknown] = _rounded(value, denominator)
                for bound in bounds if unknown.op == "real" else ():
                    edge = bound.edge
                    if rough.poly(bound.slope) and np.isclose(rough.poly(edge), value, rtol=1e-11, atol=0):
                        point[unknown] = self._at_edge(edge, point, denominator, rough.poly(bound.slope) > 0)
            if self.seems_to_fail(point):
                return point
        return None

    def _at_edge(self, edge: Poly, point: Point, denominator: int, is_lower: bool) -> Fraction:
        if (exact := _exactly(edge, point)) is not None:
            return exact
        value = float(np.nan_to_num(self._floats(point).poly(edge)).clip(-_HUGE, _HUGE))
        return _rounded(value + abs(value) / denominator * (1 if is_lower else -1), 2 * denominator)

    def _floats(self, point: Point) -> Floats:
        return Floats({x: np.float64(to_float(mpq(v))) for x, v in point.items()}, self.effort)

    def seems_to_fail(self, point: Point) -> bool:
        with np.errstate(all="ignore"):
            return bool(self._score(self._floats(point)) < 0)

    def solved(self) -> Iterator[Point]:
        """z3's model, with every atom but the polynomial ones nearly free."""
        conditions = [*self.hypotheses, negation(self.wanted)]
        atoms = list(subatoms(*conditions, bound=False))
        facts = [assumed(c) for c in (*conditions, *[c for atom in atoms for c in lemmas.definition(atom)])]
        result = self.session.check(facts, _RLIMIT)
        if result.status == "unknown" or any(result.model.get(a, 0) % 1 for a in atoms if a.is_whole):
            result = self.session.check(facts, _RLIMIT, "integers")
        if result.status == "sat":
            yield from self.near(result.model)

    def near(self, model: Mapping[Atom, mpq]) -> Iterator[Point]:
        point = {x: as_fraction(model.get(x, mpq(0))) for x in self.region.bounds}
        point = {x: Fraction(round(value)) if x.op == "integer" else value for x, value in point.items()}
        with np.errstate(all="ignore"):
            floats = self._floats(point)
            # z3 is exact, so it may see a failure that floats take for a tie.
            if self._score(floats) <= 0 and not (
                self.wanted.height and max(point.values(), default=0) > _NEAR
            ):
                yield point
            elif (
                rounded := self._exact({x: float(v) for x, v in floats.values.items() if x in point})
            ) is not None:
                yield rounded

    def _moved(self, point: Point, unknown: Atom, value: Fraction) -> Iterator[Point]:
        """The point with one value changed, and then also with the later unknowns kept at their bounds."""
        moved = point | {unknown: value}
        yield moved
        for other in list(self.region.bounds)[list(self.region.bounds).index(unknown) + 1 :]:
            for edge in (bound.edge for bound in self.region.bounds[other]):
                if _exactly(edge, point) == point[other] and (new := _exactly(edge, moved)) is not None:
                    moved = moved | {other: new if other.op == "real" else Fraction(round(new))}
        if moved != point | {unknown: value}:
            yield moved

    def simplified(self, point: Point) -> Point:
        """Greedily the simplest values at which the condition still seems to fail."""
        for unknown in [*point, *point]:
            for value in _simpler(point[unknown], unknown.op == "integer"):
                moved = self._moved(point, unknown, value)
                if simpler := next(filter(self.seems_to_fail, moved), None):
                    point = simpler
                    break
        return point


def _about_numbers(
    hypotheses: Sequence[Condition], wanted: Condition, session: Session
) -> Iterator[Condition]:
    """Of a hypothesis on a whole family, what it says of the entries that `wanted` reads."""
    entries = [atom for atom in subatoms(wanted, bound=False) if atom.is_entry]
    for hypothesis in hypotheses:
        if is_numeric(hypothesis):
            yield hypothesis
        elif entries and hypothesis.op == "all":
            found = instances(assumed(hypothesis), matching(entries, session), session)
            yield from (fact.condition for fact in found if is_numeric(fact.condition))


def _exactly(poly: Poly, point: Point) -> Fraction | None:
    """Its value, if that is plainly rational."""
    with suppress(Undecided):
        values = {x: as_poly(mpq(point[x])) for x in subatoms(poly) if x in point}
        exact = build.substitute(poly, values).value
        return None if exact is None else as_fraction(exact)
    return None


def _rounded(value: float, denominator: int) -> Fraction:
    """With a relative error of about 1/denominator at most."""
    if value and abs(value) < 1 / denominator:
        return 1 / _rounded(1 / value, denominator) if abs(value) > 1e-300 else Fraction(0)
    return Fraction(value).limit_denominator(denominator)


def _simpler(value: Fraction, is_integer: bool) -> list[Fraction]:
    def size(x: Fraction) -> tuple[int, bool]:
        return abs(x.numerator) + x.denominator, x < 0

    options = [Fraction(n) for n in (0, 1, -1, 2, 3, 4, 5, 10, 100, 1000)]
    options += [Fraction(int(value * k / 16)) for k in (1, 2, 4, 8, 12, 15)]
    if not is_integer:
        options += [Fraction(1, n) for n in (2, 3, 4, 10, 100)]
        options += [value.limit_denominator(n) for n in _DENOMINATORS]
    return sorted({option for option in options if size(option) < size(value)}, key=lambda x: (size(x), x))


def is_numeric(condition: Condition) -> bool:
    """Whether it reads only numbers that can be fixed one by one."""
    for atom in subatoms(condition):
        unlisted = atom.is_entry and any(arg.value is None for arg in atom.args)
        if atom.is_vector or unlisted or atom.is_opaque or (atom.op in ("all", "any") and not atom.args[2:]):
            return False
    return True


def with_values(statement: Statement, values: Mapping[Atom, Expr]) -> Statement:
    """The statement with these unknowns fixed. An entry of a vector that is not among them is 0."""
    entries: dict[str, dict[tuple[int, ...], Expr]] = {}
    for atom, value in values.items():
        # In dimension 0 a function's value is a plain number too, but functions are left to the search.
        if atom.name in statement.symbols and statement.symbols[atom.name].sort in (
            "integer",
            "real",
            "vector",
        ):
            entries.setdefault(atom.name, {})[tuple([int(arg.offset) for arg in atom.args])] = value
    if "d" in statement.rules:
        entries.pop("d", None)
    rules = []
    for name, table in entries.items():
        if statement.symbols[name].sort == "vector":
            size = int(statement.rules["d"][0].body.value)
            table = {
                key[:-1]: Expr(
                    "vector",
                    tuple(table.get((*key[:-1], n), number(0)) for n in range(size)),
                    kind=Kind.VECTOR,
                )
                for key in table
            }
        rules += [Rule(name, tuple(Slot(None, n) for n in key), value) for key, value in table.items()]
    return statement.fixed(rules)


def at_point(statement: Statement, point: Point) -> Statement:
    return with_values(statement, {atom: _written(value) for atom, value in point.items()})


def _written(value: Fraction) -> Expr:
    """z3 rounds an algebraic number. If it was the root of a short rational, write that."""
    for degree in (2, 3) if value.denominator > 10**20 else ():
        raised = (abs(value) ** degree).limit_denominator(10**6)
        if raised and abs(raised - abs(value) ** degree) < Fraction(1, 10**30):
            root = Expr("pow", (number(raised), number(Fraction(1, degree))))
            return root if value > 0 else Expr("neg", (root,))
    return number(value)
