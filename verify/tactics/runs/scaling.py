"""Coordinates that only set a scale, such as L: each factor in one of them is absorbed by the facts and the leaves."""

from collections.abc import Callable, Sequence
from typing import Any

from flint import fmpq_mat

from verify.algebra.ratios import Ratio
from verify.kernel.runs.combination import Form


def variables(value: Ratio) -> set[int]:
    return {n for poly in (value.above, value.below) for n, degree in enumerate(poly.degrees()) if degree > 0}


def unscaled(
    forms: Sequence[Form], one: Ratio, may_divide: Callable[[Any], bool]
) -> tuple[list[Form], list[Ratio]]:
    """The forms, the goal last, without such coordinates, and what each fact's multiplier must be multiplied by."""
    ratios = list({value: None for form in forms for value in form.values()})
    powers: dict[Ratio, dict[str, int]] = {ratio: {} for ratio in ratios}
    factors: dict[str, Any] = {}
    for ratio in ratios:
        for poly, side in ((ratio.above, 1), (ratio.below, -1)):
            for factor, n in poly.factor()[1]:
                factors[str(factor)], powers[ratio][str(factor)] = factor, side * int(n)
    reads = {key: variables(Ratio(factor)) for key, factor in factors.items()}
    scales, divisors = [one] * len(forms), dict.fromkeys(ratios, one)
    for variable in sorted(set().union(*reads.values())):
        own = [key for key in factors if variable in reads[key]]
        # Only the variable itself is sure to be positive.
        if len(own) != 1 or len(factor := factors[own[0]]) != 1:
            continue
        exponents = _exponents(forms, lambda value, key=own[0]: powers[value].get(key, 0))  # type: ignore[misc]
        if exponents is not None and (max(exponents) <= 0 or may_divide(factor)):
            scales = [scale * Ratio(factor) ** -n for scale, n in zip(scales, exponents, strict=True)]
            divisors = {
                ratio: d * Ratio(factor) ** powers[ratio].get(own[0], 0) for ratio, d in divisors.items()
            }
    plain = {ratio: ratio / divisor for ratio, divisor in divisors.items()}
    return [{cell: plain[value] for cell, value in form.items()} for form in forms], scales


def _exponents(forms: Sequence[Form], power: Callable[[Ratio], int]) -> list[int] | None:
    """One for each form, 0 for the last, such that a cell's power is its form's plus one for each of its leaves."""
    leaves = {
        leaf: n for n, leaf in enumerate(sorted({leaf for form in forms for cell in form for leaf in cell}))
    }

    def row(cell: tuple[int, int], value: Ratio) -> list[int]:
        found = [0] * len(leaves) + [power(value)]
        for leaf in cell:
            found[leaves[leaf]] += 1
        return found

    rows, firsts = set(), []
    for form in forms:
        own = [row(*item) for item in form.items()]
        firsts.append(first := own[0] if own and form is not forms[-1] else [0] * (len(leaves) + 1))
        rows |= {tuple([a - b for a, b in zip(each, first, strict=True)]) for each in own}
    reduced, rank = fmpq_mat([list(each) for each in rows]).rref()
    solution: dict[int, Any] = {}
    for n in range(rank):
        solution[next(k for k in range(len(leaves) + 1) if reduced[n, k])] = reduced[n, len(leaves)]
    exponents = [first[-1] - sum(first[k] * value for k, value in solution.items()) for first in firsts]
    is_solved = len(leaves) not in solution and all(n == int(n) for n in exponents)
    return [int(n) for n in exponents] if is_solved else None
