"""Inequalities that are linear in inner products: subtract multiples of facts until a sum of squares is left.

Floats at one value of the parameters propose which facts to subtract. The proof repeats that symbolically.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from math import prod
from typing import Any

import numpy as np
from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import ge, gt, negation
from verify.algebra.factors import divided
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly, add, subatoms
from verify.tactics.context import Context
from verify.tactics.ground import Ground
from verify.tactics.problem import Fact
from verify.tactics.session import Step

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
    ground = Ground.of(context, goal)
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
    if point is None:
        return
    context.session.effort.spend(20 * _NODES, "the proof")
    plans = _plans(target, [row for row, _ in rows], point)
    for plan in islice(plans, _PLANS):
        residual, conditions = target, []
        for position, key in plan:
            row, sources = rows[position]
            side = 1 if _value(row[key], point) > 0 else -1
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
    return float(sum(c * prod(point[atom] ** n for atom, n in m) for m, c in poly.terms.items()))


def _plans(target: Row, rows: Sequence[Row], point: dict[Atom, mpq]) -> Iterator[Plan]:
    """Shortest first. Each step cancels one unknown by one row, and values of functions go first."""
    keys = list(dict.fromkeys(key for row in (target, *rows) for key in row))
    table = np.array(
        [[_value(row[key], point) if key in row else 0.0 for key in keys] for row in (target, *rows)]
    )
    is_value = np.array([bool(key and key.op != "dot") for key in keys])
    vectors = list(dict.fromkeys(v for key in keys if key and key.op == "dot" for v in key.args))
    cells = np.array(
        [[vectors.index(v) for v in key.args] if key and key.op == "dot" else [-1, -1] for key in keys]
    )
    level: list[tuple[Plan, Any]] = [((), table[0])]
    seen: set[bytes] = set()
    for depth in range(_DEPTH + 1):
        following = []
        for plan, residual in level:
            values = np.flatnonzero(is_value & (residual != 0))
            if not values.size and _seems_semidefinite(residual[~is_value], cells[~is_value], len(vectors)):
                yield plan
            elif depth < _DEPTH and len(seen) < _NODES:
                columns = values[:1] if values.size else np.flatnonzero(residual)
                chosen, at = np.nonzero(table[1:, columns] * residual[columns] > 0)
                weights = residual[columns[at]] / table[chosen + 1, columns[at]]
                left = residual - weights[:, None] * table[chosen + 1]
                left[np.abs(left) < 1e-11 * np.abs(residual).max()] = 0
                for row, column, new in zip(chosen, columns[at], left, strict=True):
                    if (mark := new.astype(np.float32).tobytes()) not in seen:
                        seen.add(mark)
                        following.append(((*plan, (int(row), keys[column])), new))
        level = sorted(following, key=lambda node: np.count_nonzero(node[1]))[: _NODES // 10]


def _seems_semidefinite(entries: Any, cells: Any, size: int) -> bool:
    """The last row and column hold the constant term."""
    matrix = np.zeros((size + 1, size + 1))
    matrix[cells[:, 0], cells[:, 1]] = entries
    noise = -1e-9 * np.abs(matrix).max()
    return bool(matrix.diagonal().min() >= noise and np.linalg.eigvalsh(matrix + matrix.T)[0] >= noise)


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
