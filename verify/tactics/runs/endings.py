"""The end of a proof, where the run has been summed up and powers, exponentials and series are left to compare."""

from collections.abc import Callable, Iterator

from verify.algebra.build import ge, substitute
from verify.algebra.terms import ONE, SERIES, Poly, add, subatoms
from verify.kernel.runs.calculation import Steering
from verify.tactics.context import Context
from verify.tactics.facts import sum_of_products
from verify.tactics.runs.cells import simplified
from verify.tactics.runs.terms import by_moment
from verify.tactics.runs.theory import Knowledge
from verify.tactics.runs.uses import Use

_HARD = ("exp", "log", "power", *SERIES)
_SCALES = 4


def about_constants(
    known: Knowledge, goal: Poly, use: Use, prove: Callable[[Context, Poly], Use | None]
) -> Iterator[list[Use]]:
    """Facts that add up to the part of `goal - scale * use` that does not move, for each likely scale."""
    calculation = known.calculation(Steering(known.theory.iterates))
    wanted, stated = (by_moment(calculation.normal(poly)) for poly in (goal, use.poly))
    shared = sorted(
        (term for term in wanted if term in stated and term != ONE), key=lambda term: not _moves(known, term)
    )
    scales = [simplified(wanted[term], stated[term]) for term in shared]
    scales += [simplified(_tamed(wanted[term]), _tamed(stated[term])) for term in shared]
    for scale in [scale for scale in dict.fromkeys(scales) if known(ge(scale))][:_SCALES]:
        rest = by_moment(calculation.normal(goal - scale * use.poly))
        rest = {term: own for term, weight in rest.items() if (own := simplified(weight)).terms}
        # A term that is about the minimiser alone belongs with those that move, unless it has a hard weight.
        hard = {
            term: weight
            for term, weight in rest.items()
            if not _moves(known, term) and term != ONE and _is_hard(weight)
        }
        facts = [_product(known, weight, bundle, prove) for weight, bundle in _bundles(hard)]
        constant = rest.get(ONE, ONE * 0)
        if all(facts) and (sign := known.proved(ge(constant))):
            yield [*filter(None, facts), Use("ge", constant, sign)]


def _moves(known: Knowledge, term: Poly) -> bool:
    return any(known.theory.steps(atom) for atom in subatoms(term))


def _tamed(weight: Poly) -> Poly:
    return substitute(
        weight, {atom: ONE for atom in subatoms(weight, bound=False) if atom.op in ("exp", "power")}
    )


def _bundles(terms: dict[Poly, Poly]) -> Iterator[tuple[Poly, Poly]]:
    """Each hard weight, with the sum of the terms that have it."""
    groups: dict[Poly, list[Poly]] = {}
    for term, weight in terms.items():
        key = next((key for key in groups if not _is_hard(simplified(weight, key))), weight)
        groups.setdefault(key, []).append(term * simplified(weight, key))
    return ((weight, add(parts)) for weight, parts in groups.items())


def _is_hard(weight: Poly) -> bool:
    return any(atom.op in _HARD for atom in subatoms(weight))


def _product(
    known: Knowledge, weight: Poly, bundle: Poly, prove: Callable[[Context, Poly], Use | None]
) -> Use | None:
    for side in [side for side in (1, -1) if known(ge(bundle * side))] or (1, -1):
        if (square := prove(known.context, bundle * side)) and (sign := known.proved(ge(weight * side))):
            products = [(ONE, (("ge", weight * side), ("ge", bundle * side)))]
            return Use(
                "ge", weight * bundle, sum_of_products("ge", weight * bundle, products, sign, square.proof)
            )
    return None
