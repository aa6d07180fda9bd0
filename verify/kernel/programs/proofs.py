"""The proofs of a program as the plain arguments of a rule, and what they come to."""

from collections.abc import Sequence
from typing import Any

from gmpy2 import mpq

from verify import limits
from verify.algebra.sorts import require
from verify.algebra.sparse import combine
from verify.effort import Effort
from verify.graph.node import ONE
from verify.kernel.codec import rational
from verify.kernel.programs.constants import Coefficient, polynomial, terms
from verify.kernel.programs.gram import GoalProofs, GramProof, are_laws, conclusion
from verify.kernel.programs.problem import read

_WORK = 10**9
_DEGREE = 1000


def written(
    goals: Sequence[GoalProofs], signs: Sequence[GramProof]
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """A goal is (ratio, bound, sign, margin), and a proof (multipliers, null vectors). What is left out is ()."""

    def number(value: Coefficient) -> Any:
        return str(value) if type(value) is mpq else tuple([(m, str(w)) for m, w in terms(value).items()])

    def proof(own: GramProof | None) -> tuple[Any, ...]:
        if own is None:
            return ()
        multipliers = tuple([(int(n), number(weight)) for n, weight in own.multipliers.items()])
        nulls = [
            (int(pivot), tuple([(int(n), str(w)) for n, w in rest.items()]))
            for pivot, rest in own.kernel.items()
        ]
        return multipliers, tuple(nulls)

    rows = [
        (() if g.ratio is None else str(g.ratio), *map(proof, (g.bound, g.sign, g.margin))) for g in goals
    ]
    return tuple(rows), tuple(map(proof, signs))


def what_they_show(
    source: str, goals: tuple[Any, ...], signs: tuple[Any, ...], is_format_1: bool
) -> tuple[bool, bool, mpq | None]:
    """Whether the claim holds where it is defined, whether no variance is negative, and a bound on LHS/RHS."""
    problem = read(source, Effort(_WORK), limits.GRAM_ORDER, is_format_1)
    proofs = [
        GoalProofs(
            None if ratio == () else rational(ratio),
            *[_proof(own) if own else None for own in (bound, sign, margin)],
        )
        for ratio, bound, sign, margin in goals
    ]
    holds, ratio = conclusion(problem, proofs)
    return holds, are_laws(problem, list(map(_proof, signs))), ratio


def _proof(written: Any) -> GramProof:
    multipliers, nulls = written
    return GramProof(
        {_whole(number): _coefficient(weight) for number, weight in multipliers},
        {_whole(pivot): {_whole(row): rational(weight) for row, weight in rest} for pivot, rest in nulls},
    )


def _whole(number: Any) -> int:
    require(type(number) is int and number >= 0, "a fact, a row or a constant has no number")
    return number


def _coefficient(value: Any) -> Coefficient:
    if isinstance(value, str):
        return rational(value)
    require(all(len(monomial) <= _DEGREE for monomial, _ in value), "a monomial is too long")
    return polynomial(combine((rational(w), {tuple(sorted(map(_whole, m))): ONE}) for m, w in value))
