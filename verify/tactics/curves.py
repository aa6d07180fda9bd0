"""Curves of allowed parameters along which a/b is unbounded. Floats propose one, and the prover checks it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import both, ge, gt
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly
from verify.errors import Undecided, Unsupported
from verify.language import text
from verify.language.rules import Rule
from verify.language.statement import Formula, Statement, Symbol
from verify.language.tree import Expr, Kind, number, walk
from verify.tactics import Finding
from verify.tactics.context import Context
from verify.tactics.floats import Floats
from verify.tactics.inquiry import Inquiry, needs
from verify.tactics.problem import Fact, Problem
from verify.tactics.refute import Hunt, with_values
from verify.tactics.region import Bound, Region, unknowns
from verify.tactics.simplify import Simplifier
from verify.tactics.tactics import QUICK, Prover
from verify.tactics.trees import as_tree

_CURVES = 3000
_TRIED = 6
# No new curve is tried once this share of the effort is spent.
_SHARE = 0.07
_STATIONS = (8.0, 32.0, 128.0, 512.0)
_ROOM = 2**40


class Curves:
    """For one comparison `link` of the statement's claim, which is claimed where `premises` hold."""

    def __init__(
        self, inquiry: Inquiry, statement: Statement, link: Expr, premises: tuple[Expr, ...]
    ) -> None:
        self.inquiry, self.statement, self.premises = inquiry, statement, premises
        left, rate = link.args[:: -1 if link.op == "ge" else 1]
        self.parts = left, *rate.args

    def _read(self, statement: Statement) -> tuple[list[Condition], list[Poly]]:
        """All that makes a point allowed and defined, with a, b and, for `Otilde`, u."""
        problem = Problem(statement, self.inquiry.allowance(0.1), coordinates="d" in statement.rules)
        conditions = [needs(problem.dimension_notes())]
        for hypothesis in problem.hypotheses:
            if hypothesis.condition is None:
                raise Unsupported("a hypothesis is out of reach")
            conditions += [needs(hypothesis.notes), hypothesis.condition]
        for premise, notes in map(problem.read, self.premises):
            conditions += [needs(notes), premise]
        read = [problem.read(part) for part in self.parts]
        if problem.lowering.run or statement.oracles:
            raise Unsupported("the statement has a run")
        return [*conditions, *[needs(notes) for _, notes in read]], [value for value, _ in read]

    def replayed(self) -> Finding | None:
        """The refutation, if the statement is a curve: it starts with `s >= n`, and only s is free."""
        with suppress(Undecided):
            return self._checked(self.statement)
        return None

    def _checked(self, curve: Statement) -> Finding | None:
        first = next((hypothesis.tree for hypothesis in curve.hypotheses.values()), number(0))
        if first.op != "ge" or [arg.op for arg in first.args] != ["ref", "number"] or first.args[1].value < 1:
            return None
        parameter = Atom("integer", name=first.args[0].name)
        conditions, (a, b, *logged) = self._read(curve)
        s = parameter.poly
        allowed = both(
            *conditions, gt(a), *[both(ge(_ROOM * s**24, u), ge(_ROOM * s**24 * u, 1)) for u in logged]
        )
        if unknowns(allowed, ge(b, a), ge(b)) != [parameter]:
            return None
        context = Context(self.inquiry.session, [Fact(ge(s, mpq(first.args[1].value)))])

        def shown(goal: Condition) -> bool:
            provers = Prover(QUICK, magnitudes=True), Prover(QUICK)
            return self.inquiry.stage(lambda: any(p.prove(context, goal, 1) for p in provers), 0.025)

        # With `Otilde`, u lies between two powers of s, so its logarithms grow more slowly than any root.
        growths = {"^(1/2)": build.root(s, 2), "^(1/12)": build.root(s, 12)} | (
            {} if logged else {"": build.log(s)}
        )
        if all(map(shown, build.conjuncts(allowed))):
            for power, growth in growths.items():
                if shown(ge(_ROOM * a, growth * b)):
                    how = f"{parameter.name}{power}" if power else f"log({parameter.name})"
                    values = [text.binding(r) for name in curve.symbols for r in curve.rules.get(name, ())]
                    moving = ", ".join(value for value in values if parameter.name in _words(value))
                    reason = f"the ratio of the sides grows at least like {how}" + f" along {moving}" * bool(
                        moving
                    )
                    return Finding(
                        "refuted", reason, "a curve along which the ratio is unbounded", witness=curve
                    )
        return None

    def search(self) -> Finding | None:
        statement = self.statement
        if "d" not in statement.rules:
            has_vectors = any(symbol.sort == "vector" for symbol in statement.symbols.values())
            reads = statement.reach(
                *self.parts, *self.premises, *[h.tree for h in statement.hypotheses.values()]
            )
            if has_vectors or "d" not in reads:
                statement = statement.fixed([Rule("d", (), number(1))])
        conditions, values = self._read(statement)
        hunt = Hunt(conditions, both(*map(ge, values)), self.inquiry.allowance())
        if not hunt.is_complete:
            return None
        taken = {*statement.symbols, *statement.rules, *statement.indices}
        taken |= {part.name for formula in statement.hypotheses.values() for part in walk(formula.tree)}
        parameter = Atom(
            "integer", name=next(n for k in range(len(taken) + 1) if (n := "s" + "_" * k) not in taken)
        )
        since = self.inquiry.spent
        seen: set[tuple[Poly, ...]] = set()
        for path in islice(self._proposed(hunt.region, values, parameter), 4 * _TRIED):
            if self.inquiry.left(_SHARE, since) <= 0:
                break
            key = tuple(path.values())
            for start in (1, 8) if key not in seen and len(seen) < _TRIED else ():
                if found := self._checked(_along(statement, path, parameter, start)):
                    return found
            seen.add(key)
        return None

    def _proposed(self, region: Region, values: list[Poly], parameter: Atom) -> Iterator[dict[Atom, Poly]]:
        """Each coordinate of the region goes as c s^k. The simplest curves on which the ratio grows come first."""
        random, shape = np.random.default_rng(self.inquiry.seed), (len(region.bounds), _CURVES)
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
        inside = Context(self.inquiry.session, [Fact(ge(parameter.poly, 1))])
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
                    path[unknown] = Simplifier(inside).poly(build.substitute(value, path))
            yield path


def _words(formula: str) -> list[str]:
    return "".join(letter if letter.isalnum() or letter == "_" else " " for letter in formula).split()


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
