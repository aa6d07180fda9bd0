"""Curves of allowed parameters along which a/b is unbounded. Floats propose one, and the prover checks it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import both, ge
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly
from verify.errors import InputError, Undecided
from verify.kernel.rates import Curve, links
from verify.language import text
from verify.language.load import loads
from verify.language.rules import Rule
from verify.language.statement import Formula, Statement, Symbol
from verify.language.tree import Expr, Kind, number, walk
from verify.tactics.attempt import Attempt, Finding
from verify.tactics.context import Context, each
from verify.tactics.facts import Fact, assumed
from verify.tactics.floats import Floats
from verify.tactics.points import PointSearch, with_values
from verify.tactics.prover import QUICK, Prover
from verify.tactics.region import Bound, Region
from verify.tactics.simplify import Simplifier
from verify.tactics.trees import as_tree

_CURVES = 3000
_TRIED = 6
# No new curve is tried once this share of the effort is spent.
_SHARE = 0.07
_STATIONS = (8.0, 32.0, 128.0, 512.0)


class Curves:
    """For the comparison with a rate at this position in the statement's claim."""

    def __init__(self, attempt: Attempt, statement: Statement, position: int) -> None:
        self.attempt, self.statement, self.position = attempt, statement, position
        (claim,) = statement.claims.values()
        self.link = list(links(claim.tree))[position]

    def replayed(self) -> Finding | None:
        """The refutation, if the statement is itself a curve."""
        return self._checked(self.statement)

    def _checked(self, statement: Statement) -> Finding | None:
        attempt = self.attempt
        try:
            # Terms are written as formulas here, and the proof must be of what they read back as.
            statement = loads(text.statement(statement), name=statement.name)
            curve = Curve(statement, self.link, attempt.allowance(0.1))
        except Undecided, InputError:
            return None
        context = Context(attempt.session, [assumed(curve.start)])

        def shown(goal: Condition) -> Fact | None:
            return attempt.stage(
                lambda: Prover(QUICK, True).prove(context, goal, 1) or Prover(QUICK).prove(context, goal, 1),
                0.025,
            )

        allowed = each(curve.allowed, map(shown, build.conjuncts(curve.allowed)))
        for how, goal in curve.growths.items() if allowed else ():
            if allowed and (grows := shown(goal)):
                rules = [rule for name in statement.symbols for rule in statement.rules.get(name, ())]
                moving = ", ".join(text.binding(rule) for rule in rules if curve.name in rule.reads)
                reason = f"the ratio of the sides grows at least like {how}" + f" along {moving}" * bool(
                    moving
                )
                _, written = attempt.written(
                    statement, "refuted", [grows, allowed], link=self.position, growth=how
                )
                return Finding(
                    "refuted",
                    reason,
                    "a curve along which the ratio is unbounded",
                    written,
                    witness=statement,
                )
        return None

    def search(self) -> Finding | None:
        statement = self.statement
        if "d" not in statement.rules:
            has_vectors = any(symbol.sort == "vector" for symbol in statement.symbols.values())
            reads = statement.reach(
                *self.link.parts, *self.link.premises, *[h.tree for h in statement.hypotheses.values()]
            )
            if has_vectors or "d" not in reads:
                statement = statement.fixed([Rule("d", (), number(1))])
        conditions, values = self.link.read(statement, self.attempt.allowance(0.1))
        with self.attempt.session.charging(self.attempt.allowance()):
            search = PointSearch(conditions, both(*map(ge, values)), self.attempt.session)
        if not search.is_complete:
            return None
        taken = {*statement.symbols, *statement.rules, *statement.indices}
        taken |= {part.name for formula in statement.hypotheses.values() for part in walk(formula.tree)}
        parameter = Atom(
            "integer", name=next(n for k in range(len(taken) + 1) if (n := "s" + "_" * k) not in taken)
        )
        since = self.attempt.spent
        seen: set[tuple[Poly, ...]] = set()
        for path in islice(self._proposed(search.region, values, parameter), 4 * _TRIED):
            if self.attempt.left(_SHARE, since) <= 0:
                break
            key = tuple(path.values())
            for start in (1, 8) if key not in seen and len(seen) < _TRIED else ():
                if found := self._checked(_along(statement, path, parameter, start)):
                    return found
            seen.add(key)
        return None

    def _proposed(self, region: Region, values: list[Poly], parameter: Atom) -> Iterator[dict[Atom, Poly]]:
        """Each coordinate of the region goes as c s^k. The simplest curves on which the ratio grows come first."""
        random, shape = np.random.default_rng(self.attempt.seed), (len(region.bounds), _CURVES)
        moves = random.random(shape) < random.choice([0.15, 0.3, 0.7], size=_CURVES)
        k = moves * random.choice([1, 1, 1, -1, -1, 2, -2, 3, -3, 4], size=shape)
        c = np.where(moves, 1.0, random.choice([1.0, 1.0, 1.0, 0.0, 0.0, np.inf], size=shape))
        signs, ratios = random.choice([1.0, 1.0, -1.0], size=shape), []
        with np.errstate(all="ignore"):
            for s in _STATIONS:
                floats = region.place(c * s**k, signs, reach=np.inf)
                a, b = (floats.poly(value) for value in values[:2])
                ratio = np.where((floats.margin(region.allowed) >= 0) & (a > 0), a / np.maximum(b, 0), np.nan)
                ratios.append(np.broadcast_to(np.minimum(ratio, 1e300), _CURVES))
            rises = np.diff(np.log(ratios) if values[2:] else ratios, axis=0)
            steady = (rises[0] > 1e-3 * (1 if values[2:] else ratios[0])) & np.all(
                rises[1:] > 0.85 * rises[:-1], axis=0
            )
            explosive = (ratios[1] > 1e6 * ratios[0]) | (ratios[2] > 1e9 * ratios[1])
            chosen = np.flatnonzero(steady | explosive)
        plainest = np.array([[x.op == "real"] for x in region.bounds]).reshape(-1, 1)
        cost = (4 * np.abs(k) + (c != plainest) + (signs < 0)).sum(axis=0)
        inside = Context(self.attempt.session, [assumed(ge(parameter.poly, 1))])
        for n in sorted(chosen, key=lambda n: cost[n]):
            path: dict[Atom, Poly] = {}
            with np.errstate(all="ignore"):
                floats = region.place(c[:, n] * _STATIONS[1] ** k[:, n], signs[:, n], reach=np.inf)
                for row, (unknown, bounds) in enumerate(region.bounds.items()):
                    w = build.rational_power(parameter.poly, mpq(int(k[row, n]))) * int(c[row, n] == 1)
                    low, high = _ends(region, unknown, bounds, floats)
                    value = _placed(
                        unknown, low, high, None if c[row, n] == np.inf else w, int(signs[row, n])
                    )
                    path[unknown] = Simplifier(inside).poly(build.substitute(value, path)).new
            yield path


def _ends(region: Region, unknown: Atom, bounds: list[Bound], floats: Floats) -> list[Poly | None]:
    """The lower and the upper bound that bind at this point."""
    ends: list[Poly | None] = []
    for position, side in enumerate((1, -1)):
        reached: list[tuple[Any, Bound]] = [
            (region.ends(unknown, [b], floats)[position] * side, b) for b in bounds
        ]
        value, bound = max(reached, key=lambda pair: pair[0], default=(-np.inf, None))
        if bound is None or not np.isfinite(value):
            ends.append(None)
            continue
        edge = bound.edge
        if unknown.op == "integer":
            edge = side * (build.floor(side * edge) + 1 if bound.op == "gt" else -build.floor(-side * edge))
        ends.append(edge)
    return ends


def _placed(unknown: Atom, low: Poly | None, high: Poly | None, w: Poly | None, sign: int) -> Poly:
    """As `Region.place`, with None for what is infinite."""
    if low is not None and high is not None:
        value = high if w is None else low + (high - low) * w * build.inverse(w + 1)
    else:
        start, side = (low, 1) if low is not None else (high, -1) if high is not None else (ZERO, sign)
        value = start + side * (ONE if w is None else w)
    return build.floor(value) if unknown.op == "integer" else value


def _along(statement: Statement, path: dict[Atom, Poly], parameter: Atom, start: int) -> Statement:
    """The statement on a curve. A number that nothing reads is set to 1."""
    values = {unknown: as_tree(value) for unknown, value in path.items()}
    for name, symbol in statement.symbols.items():
        if symbol.sort in ("integer", "real") and not symbol.indices and name not in statement.rules:
            values.setdefault(Atom(symbol.sort, name=name), number(1))
    curve, name = with_values(statement, values), "curve"
    while name in statement.hypotheses or name in statement.claims:
        name += "_"
    first = Formula(name, Expr("ge", (Expr("ref", name=parameter.name), number(start)), kind=Kind.TRUTH))
    symbols = {**curve.symbols, parameter.name: Symbol(parameter.name, "integer")}
    return replace(curve, symbols=symbols, hypotheses={name: first, **curve.hypotheses})
