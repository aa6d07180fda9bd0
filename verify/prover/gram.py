"""Inequalities that are linear in inner products: subtract multiples of facts until a sum of squares is left.

Floats at one value of the parameters propose which facts to subtract. The proof repeats that symbolically.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np
from gmpy2 import mpq

from verify.prover import build
from verify.prover.build import ge, gt, negation
from verify.prover.context import Context
from verify.prover.factors import divided
from verify.prover.ground import Ground
from verify.prover.problem import Fact
from verify.prover.session import Step
from verify.prover.terms import ONE, ZERO, Atom, Condition, Poly, add, subatoms

# The coefficient of each unknown. `None` stands for the constant term.
Row = dict[Atom | None, Poly]
Plan = tuple[tuple[int, Atom | None], ...]

_NODES = 4000
_DEPTH = 5
_PLANS = 4


def _is_unknown(atom: Atom) -> bool:
    is_value = atom.op == "real" and bool(atom.args) and atom.args[-1].is_vector
    return atom.op == "dot" or is_value or (atom.op == "sum" and any(a.is_vector for a in subatoms(atom)))


def _row(poly: Poly) -> Row | None:
    groups = poly.grouped(_is_unknown)
    if not any(groups) or any(sum(n for _, n in monomial) > 1 for monomial in groups):
        return None
    return {monomial[0][0] if monomial else None: factor for monomial, factor in groups.items()}


def sums_of_squares(context: Context, goal: Condition) -> Iterator[list[tuple[Context, Condition]]]:
    if goal.op not in ("ge", "gt") or not any(map(_is_unknown, goal.args[0].atoms)):
        return
    ground = Ground(context, goal)
    wanted = negation(ground.denial)
    target = _row(wanted.args[0]) if wanted.op in ("ge", "gt") else None
    if target is None:
        return
    rows: list[tuple[Row, frozenset[str]]] = []
    for fact in ground.facts:
        if fact.condition != ground.denial and any(map(_is_unknown, subatoms(fact.condition, bound=False))):
            unit = ground.unit(fact)
            if unit and unit.op != "ne" and (row := _row(unit.args[0])):
                opposite = [{key: -c for key, c in row.items()}] if unit.op == "eq" else []
                rows += [(each, fact.sources) for each in (row, *opposite)]
    point = _parameters(ground, [target, *[row for row, _ in rows]])
    plans = (
        _plans(_numeric(target, point), [_numeric(row, point) for row, _ in rows])
        if point is not None
        else ()
    )
    for plan in islice(plans, _PLANS):
        residual, conditions = target, []
        for position, key in plan:
            row, sources = rows[position]
            side = 1 if _value(row[key], point or {}) > 0 else -1
            own, other = residual.get(key, ZERO) * side, row[key] * side
            conditions += [gt(other), ge(own)]
            residual = {k: other * residual.get(k, ZERO) - own * row.get(k, ZERO) for k in residual | row}
            context.session.steps.append(Step(sources=sources))
        conditions.append(build.compare(wanted.op, residual.get(None, ZERO)))
        conditions += [build.eq(c) for key, c in residual.items() if key and key.op != "dot"]
        conditions.append(_semidefinite(context, residual))
        yield [(context, condition) for condition in conditions]


def _parameters(ground: Ground, rows: Sequence[Row]) -> dict[Atom, mpq] | None:
    """Allowed values of the atoms in the coefficients, away from coincidences if that is possible."""
    facts = [f for f in ground.query() if not any(map(_is_unknown, subatoms(f.condition, bound=False)))]
    atoms = list(dict.fromkeys(atom for row in rows for factor in row.values() for atom in factor.atoms))
    apart = [gt(f.condition.args[0]) for f in facts if f.condition.op == "ge"]
    apart += [build.ne(atom.poly, n) for atom in atoms for n in (0, 1, 2)]
    for extra in (apart, []):
        result = ground.context.session.check([*facts, *map(Fact, extra)], 50_000)
        if result.status == "sat":
            return {atom: result.model.get(atom, mpq(3, 7)) for atom in atoms}
    return None


def _value(poly: Poly, point: dict[Atom, mpq]) -> float:
    return float(poly.mapped(lambda atom: ONE * point[atom]).offset)


def _numeric(row: Row, point: dict[Atom, mpq]) -> dict[Atom | None, float]:
    return {key: value for key, factor in row.items() if (value := _value(factor, point))}


def _plans(target: dict[Atom | None, float], rows: list[dict[Atom | None, float]]) -> Iterator[Plan]:
    """Shortest first. Each step cancels one unknown by one row, and values of functions go first."""
    level: list[tuple[Plan, dict[Atom | None, float]]] = [((), target)]
    seen = set()
    for _ in range(_DEPTH + 1):
        following = []
        for plan, residual in level:
            values = [key for key in residual if key and key.op != "dot"]
            if not values and _seems_semidefinite(residual):
                yield plan
                continue
            for (position, row), key in product(enumerate(rows), values[:1] or residual):
                if residual[key] * row.get(key, 0) > 0 and len(seen) < _NODES:
                    weight, scale = residual[key] / row[key], max(map(abs, residual.values()))
                    left = {k: residual.get(k, 0) - weight * row.get(k, 0) for k in residual | row}
                    left = {k: value for k, value in left.items() if abs(value) > 1e-11 * scale}
                    if (mark := frozenset((k, f"{value:.9g}") for k, value in left.items())) not in seen:
                        seen.add(mark)
                        following.append(((*plan, (position, key)), left))
        level = sorted(following, key=lambda node: len(node[1]))[: _NODES // 20]


def _seems_semidefinite(residual: dict[Atom | None, float]) -> bool:
    vectors = list(dict.fromkeys(vector for key in residual if key for vector in key.args))
    matrix = np.zeros((len(vectors) + 1,) * 2)
    for key, value in residual.items():
        i, j = map(vectors.index, key.args) if key else (-1, -1)
        matrix[i, j] += value
        matrix[j, i] += value
    return bool(np.linalg.eigvalsh(matrix)[0] >= -1e-9 * np.abs(matrix).max())


def _semidefinite(context: Context, residual: Row) -> Condition:
    """A condition on the parameters under which the inner products in `residual` add up to no less than 0.

    Positive pivots are eliminated without fractions. What is left is a quadratic form in one dimension.
    """
    dots = {key: factor for key, factor in residual.items() if key and key.op == "dot" and factor.terms}
    vectors = list(dict.fromkeys(vector for key in dots for vector in key.args))
    matrix = dict.fromkeys(product(vectors, repeat=2), ZERO)
    for key, factor in dots.items():
        matrix[key.args] += factor
        matrix[key.args[::-1]] += factor
    previous = ONE
    while len(vectors) > 1:
        simplest = sorted(vectors, key=lambda v: len(matrix[v, v].terms))
        pivot = next((v for v in simplest if context.holds(gt(matrix[v, v]))), None)
        if pivot is None:
            break
        vectors.remove(pivot)
        top = matrix[pivot, pivot]
        matrix = {
            (u, v): top * matrix[u, v] - matrix[u, pivot] * matrix[pivot, v]
            for u, v in product(vectors, repeat=2)
        }
        if previous.value is None and all(not divided(e, previous)[1].terms for e in matrix.values()):
            matrix = {key: divided(entry, previous)[0] for key, entry in matrix.items()}
        previous = top
    line = {v: Atom("real", name=f"!{v.key}").poly if len(vectors) > 1 else ONE for v in vectors}
    return ge(add(matrix[u, v] * line[u] * line[v] for u, v in product(vectors, repeat=2)))
