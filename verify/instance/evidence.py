"""A judged instance as plain data: what can be stored, sent between processes and reported."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

from flint import arb
from gmpy2 import mpq

from verify.effort import Effort
from verify.engines.choose import Engines
from verify.engines.values import scalars
from verify.errors import InputError
from verify.graph.node import Fault, bit_size
from verify.graph.numbers import Number, ball, quotient
from verify.instance.judge import Judgement, Verdict, judge
from verify.instance.obligations import Obligation
from verify.instance.settle import is_infinity
from verify.language import text
from verify.language.load import loads
from verify.language.statement import Statement
from verify.rationals import as_fraction, dyadic

Interval = tuple[Fraction, Fraction]
# A value whose binary exponent is beyond this is too long to write out.
_EXPONENT = 1 << 22


class Scaled(NamedTuple):
    """An enclosure times 10^power. With no `power` it is `inf`, and the enclosure gives its sign."""

    enclosure: Interval
    power: int | None = 0


@dataclass(frozen=True)
class Evidence:
    # The instance, as a self-contained file.
    source: str
    verdict: Verdict
    reason: str
    lhs: Interval | None = None
    rhs: Interval | None = None
    ratio: float | None = None
    # The comparison whose sides these are, and the indices at which it was read.
    link: str | None = None
    indices: tuple[tuple[str, int], ...] = ()
    hypothesis: str | None = None
    engines: tuple[str, ...] = ()
    # The values of the symbols and the laws of the noise, as "N = 2".
    values: tuple[str, ...] = ()
    # Whether every hypothesis was certified, whatever became of the claim.
    is_admissible: bool = False
    # Both sides of a comparison that fails, where one is infinite or beyond the range of `lhs` and `rhs`.
    far: tuple[Scaled, Scaled] | None = None
    # If `link` lies inside the condition that fails: it and its point, as "`i > 5` at i = 3".
    part: str | None = None
    # A certified lower bound on `ratio`.
    least_ratio: Fraction | None = None


def certify(instance: Statement, effort: Effort, engines: Engines | None = None) -> Evidence:
    """Judge the instance as it reads back from its own text, so that the stored file replays."""
    source = text.statement(instance)
    try:
        replayed = loads(source, name="witness")
    except InputError as error:
        return Evidence(source, "open", f"the instance cannot be stored: {error.cause}")
    (claim,) = replayed.claims
    rules = [rule for name in replayed.symbols for rule in replayed.rules.get(name, ()) if not rule.is_draw]
    values = [
        *map(text.binding, rules),
        *(f"noise {text.binding(law)}" for laws in replayed.noise.values() for law in laws),
        *[f"choose {replayed.choice}"] * bool(replayed.choice),
    ]
    return replace(
        evidence(judge(replayed.focused(claim), effort, engines)), source=source, values=tuple(values)
    )


def evidence(judgement: Judgement) -> Evidence:
    found = Evidence(
        "",
        judgement.verdict,
        judgement.reason,
        ratio=judgement.ratio,
        hypothesis=judgement.hypothesis,
        engines=judgement.engines,
        least_ratio=None if (least := least_ratio(judgement)) is None else as_fraction(least),
        is_admissible=judgement.hypothesis is None,
    )
    reading = judgement.reading
    if reading and reading.cause:
        reading = reading.cause
        found = replace(found, part=_located(reading.obligation))
    if reading is None or not reading.sides:
        return found
    enclosed = all(type(x) is mpq or is_infinity(x) or ball(x).is_finite() for x in reading.sides)
    if reading.holds is False and enclosed and any(map(_is_far, reading.sides)):
        found = replace(found, far=(_scaled(reading.sides[0]), _scaled(reading.sides[1])))
    lhs, rhs = map(interval, reading.sides)
    obligation = reading.obligation
    return replace(found, lhs=lhs, rhs=rhs, link=text.formula(obligation.tree), indices=obligation.indices)


def least_ratio(judgement: Judgement) -> mpq | None:
    """A certified lower bound on LHS/RHS at a judged instance."""
    reading = judgement.reading
    if judgement.verdict not in ("proved", "refuted") or reading is None or reading.ratio is None:
        return None
    op = reading.obligation.tree.op
    if op not in ("le", "lt", "ge", "gt") or any(map(_is_far, reading.sides)):
        return None
    sides: Sequence[Any] = reading.sides
    lesser, greater = sides[:: -1 if op in ("ge", "gt") else 1]
    if type(lesser) is mpq and type(greater) is mpq and bit_size(lesser / greater) <= 128:
        return lesser / greater
    ratio = quotient(lesser, greater)
    return dyadic(ratio.mid()) - dyadic(ratio.rad())


def interval(number: Number) -> Interval | None:
    if isinstance(number, Fault):
        return None
    if type(number) is mpq:
        return as_fraction(number), as_fraction(number)
    middle, radius = number.mid(), number.rad()
    if not number.is_finite() or any(_exponent(part) > _EXPONENT for part in (middle, radius)):
        return None
    tiny = mpq(1, 1 << _EXPONENT) if min(_exponent(middle), _exponent(radius)) < -_EXPONENT else 0
    centre, reach = (dyadic(part) if _exponent(part) >= -_EXPONENT else mpq(0) for part in (middle, radius))
    return as_fraction(centre - reach - 2 * tiny), as_fraction(centre + reach + 2 * tiny)


def _located(obligation: Obligation) -> str:
    values = []
    for name, value in obligation.scope.items():
        if all(type(entry) is mpq for entry in scalars(value)):
            written = ", ".join(map(str, scalars(value)))
            values.append(f"{name} = [{written}]" if type(value) is tuple else f"{name} = {written}")
    return f"`{text.formula(obligation.tree)}`" + f" at {', '.join(values)}" * bool(values)


def _is_far(number: Number) -> bool:
    return is_infinity(number) or (
        isinstance(number, arb) and number.is_finite() and abs(_exponent(number.mid())) > _EXPONENT
    )


def _scaled(number: Any) -> Scaled:
    if type(number) is mpq:
        return Scaled((as_fraction(number), as_fraction(number)))
    if is_infinity(number):
        side = Fraction(1 if number > 0 else -1)
        return Scaled((side, side), None)
    middle, radius, power = map(int, number.mid_rad_10exp(number.bits() // 3 + 40))
    return Scaled((Fraction(middle - radius), Fraction(middle + radius)), power)


def _exponent(x: arb) -> int:
    mantissa, exponent = x.man_exp()
    return int(exponent) + int(mantissa).bit_length()
