"""Inequalities that are linear in inner products: subtract multiples of facts until a sum of squares is left.

Floats at one value of the parameters propose which facts to subtract. The proof repeats that symbolically.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, product
from math import prod
from typing import Any

import numpy as np
from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import FALSE, ge, gt
from verify.algebra.factors import divided
from verify.algebra.terms import ONE, ZERO, Atom, Condition, Poly, add, subatoms
from verify.kernel import rules, schemas
from verify.kernel.rules import Product
from verify.tactics.context import Context
from verify.tactics.facts import Fact, assumed, cite, denial, follows, sum_of_products
from verify.tactics.ground import Ground
from verify.tactics.logic import Proof
from verify.tactics.offers import Offer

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


def _poly(row: Mapping[Any, Poly]) -> Poly:
    return add(factor * key.poly if key else factor for key, factor in row.items())


def sums_of_squares(context: Context, goal: Condition) -> Iterator[Offer]:
    if goal.op not in ("ge", "gt") or not any(map(_is_unknown, goal.args[0].atoms)):
        return
    ground = Ground.of(context, goal)
    denied = ground.denial.condition
    target = _row(-denied.args[0]) if denied.op in ("ge", "gt") else None
    if target is None:
        return
    rows: list[tuple[Row, Fact]] = []
    for fact in ground.facts:
        if fact.condition != denied and any(map(_is_unknown, subatoms(fact.condition, bound=False))):
            unit = context.unit(fact)
            if unit and unit.condition.op != "ne" and (row := _row(unit.condition.args[0])):
                opposite = [{key: -c for key, c in row.items()}] if unit.condition.op == "eq" else []
                rows += [(each, unit) for each in (row, *opposite)]
    point = _parameters(ground, [target, *[row for row, _ in rows]])
    if point is None:
        return
    context.session.effort.spend(20 * _NODES, "the proof")
    for plan in islice(_plans(target, [row for row, _ in rows], point), _PLANS):
        steps = [
            (*rows[position], key, 1 if _value(rows[position][0][key], point) > 0 else -1)
            for position, key in plan
        ]
        yield _subtracting(ground, target, steps)


def _subtracting(ground: Ground, residual: Row, steps: Sequence[tuple[Row, Fact, Atom | None, int]]) -> Offer:
    """The denial says that the residual is below 0. It stays so at each step, and ends as a sum of squares."""
    op, goals, weighted = ground.denial.condition.op, [], []
    for row, fact, key, side in steps:
        own, other = residual.get(key, ZERO) * side, row[key] * side
        products = [
            (ONE, (("gt", other), (op, -_poly(residual)))),
            (ONE, (("ge", own), (fact.condition.op, _poly(row)))),
        ]
        residual = {k: other * residual.get(k, ZERO) - own * row.get(k, ZERO) for k in residual | row}
        goals += [gt(other), ge(own)]
        weighted.append((-_poly(residual), products, fact))
    constant = denial(op, -residual.get(None, ZERO))
    others = {key: c for key, c in residual.items() if key and key.op != "dot"}
    dots = {key: c for key, c in residual.items() if key and key.op == "dot" and c.terms}
    last, semidefinite = _semidefinite(ground.context, dots)
    goals += [build.compare(*constant), *map(build.eq, others.values()), last]

    def conclude(*facts: Fact) -> Fact:
        below = ground.denial
        for n, (poly, products, fact) in enumerate(weighted):
            below = sum_of_products(op, poly, products, below, fact, *facts[2 * n : 2 * n + 2])
        parts: list[Product] = [
            (ONE, ((op, -_poly(residual)),)),
            (ONE, (constant,)),
            (ONE, (("ge", _poly(dots)),)),
        ]
        parts += [(key.poly, (("eq", c),)) for key, c in others.items()]
        known = [below, semidefinite(facts[-1]), *facts[2 * len(weighted) : -1]]
        return ground.proving(follows(FALSE, Proof(rules.sign, tuple(parts)), *known))

    return Offer([(ground.context, goal) for goal in goals], conclude)


def _parameters(ground: Ground, rows: Sequence[Row]) -> dict[Atom, mpq] | None:
    """Allowed values of the atoms in the coefficients, away from coincidences if that is possible."""
    facts = [f for f in ground.query() if not any(map(_is_unknown, subatoms(f.condition, bound=False)))]
    atoms = list(dict.fromkeys(atom for row in rows for factor in row.values() for atom in factor.atoms))
    apart = [gt(f.condition.args[0]) for f in facts if f.condition.op == "ge"]
    apart += [build.ne(atom.poly, n) for atom in atoms for n in (0, 1, 2)]
    for extra in (apart, []):
        result = ground.context.session.check([*facts, *map(assumed, extra)], 50_000)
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


def _semidefinite(context: Context, dots: Mapping[Atom, Poly]) -> tuple[Condition, Callable[[Fact], Proof]]:
    """A condition on the parameters under which these inner products add up to no less than 0, and the step from it.

    Each vector becomes a number, and positive pivots are eliminated without fractions.
    """
    vectors = list(dict.fromkeys(vector for key in dots for vector in key.args))
    line: dict[Poly, Poly] = {}
    for vector in vectors:
        line[vector] = context.fresh("real", *dots, *dots.values(), *line.values()).poly
    matrix = dict.fromkeys(product(vectors, repeat=2), ZERO)
    for key, factor in dots.items():
        matrix[key.args] += factor / 2
        matrix[key.args[::-1]] += factor / 2

    def form() -> Poly:
        return add(entry * line[u] * line[v] for (u, v), entry in matrix.items())

    whole, steps = form(), list[tuple[Proof, ...]]()
    divisor: tuple[Poly, Fact] | None = None
    while len(vectors) > 1:
        simplest = sorted(vectors, key=lambda v: len(matrix[v, v].terms))
        pivot, positive = next(
            ((v, fact) for v in simplest if (fact := context.holds(gt(matrix[v, v])))), (ZERO, None)
        )
        if positive is None:
            break
        top, before, row = matrix[pivot, pivot], form(), add(matrix[pivot, v] * line[v] for v in vectors)
        vectors.remove(pivot)
        matrix = {
            (u, v): top * matrix[u, v] - matrix[u, pivot] * matrix[pivot, v]
            for u, v in product(vectors, repeat=2)
        }
        if (
            divisor
            and divisor[0].value is None
            and all(not divided(e, divisor[0])[1].terms for e in matrix.values())
        ):
            matrix = {key: divided(entry, divisor[0])[0] for key, entry in matrix.items()}
        else:
            divisor = ONE, positive
        # top * before = row² + divisor * after
        products = [
            (ONE, (("square", row),)),
            (ONE, (("gt", divisor[0]), ("ge", form()))),
            (ONE, (("gt", top), ("gt", -before))),
        ]
        steps.append((Proof(rules.sign, tuple(products)), positive, divisor[1]))
        divisor = top, positive
    if len(vectors) == 1:
        last = matrix[vectors[0], vectors[0]]
        steps.append(
            (
                Proof(
                    rules.sign,
                    ((ONE, (("ge", last), ("square", line[vectors[0]]))), (ONE, (("gt", -form()),))),
                ),
            )
        )
    else:
        last = form()

    def conclude(known: Fact) -> Proof:
        always: Proof = follows(ge(whole), known, *[proof for step in steps for proof in step])
        variables = tuple([(variable.atoms[0], vector) for vector, variable in line.items()])
        for variable, _ in variables:
            always = Proof(rules.generalise, variable, (), Proof(context.session.closed, always))
        return follows(ge(_poly(dots)), cite(schemas.gram, whole, variables), always)

    return ge(last), conclude
