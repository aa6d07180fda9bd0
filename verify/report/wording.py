"""What is said of one result, in reports and in notebooks."""

from dataclasses import replace

from gmpy2 import mpq

from verify.instance.evidence import Evidence, Interval
from verify.language.statement import Statement
from verify.rationals import decimal
from verify.report import digits
from verify.report.model import Badge, Block, Code, Paragraph, Text, joined, prose, sentence
from verify.report.terminal import setbacks
from verify.results import Checked, Result

_DIGITS = 60
# What each standing does and does not establish, from the worst news to the best.
MEANINGS = {
    "refuted": "False as stated. A witness meets every hypothesis and breaks the claim, both certified. "
    "A nearby claim may still be true.",
    "undefined": "Not refuted, but the hypotheses allow a point where a term has no value, such as a "
    "division by zero. Lean would give that term a junk value, so a formal proof could still pass "
    "without meaning what the formula seems to say.",
    "vacuous": "The hypotheses cannot all hold, so the claim says nothing. Its conclusion was not tested.",
    "open": "Neither proved nor refuted. Only finitely many checks were made; they are no proof, and the "
    "claim may fail elsewhere.",
    "proved": "A proof for all values of every symbol that the statement leaves free. Whether the statement "
    "says what its source says was not checked.",
    "instance": "True at this instance only: every hypothesis and the claim were certified at the values "
    "that the statement fixes. Nothing follows for other values.",
}


def standing(result: Result, statement: Statement) -> str:
    """The verdict, or "instance" for a claim that is proved only because nothing in it is free."""
    is_instance = result.verdict == "proved" and result.evidence and not statement.free_symbols
    return "instance" if is_instance else result.verdict


def account(result: Result) -> Text:
    """Why the verdict is what it is."""
    parts: list[Text] = [sentence(result.reason)]
    if result.verdict == "proved" and result.evidence:
        parts.append(at_instance(result, result.evidence))
    if result.method and result.method not in result.reason:
        parts.append(f"Method: {result.method}.")
    if result.used:
        role = "at fault" if result.verdict in ("vacuous", "undefined") else "used"
        parts.append((f"Hypotheses {role}: ", names(result.used), "."))
    if result.verdict == "open" and result.gap:
        parts.append(sentence(f"no proof: {result.gap}"))
    if result.constant:
        parts.append(("The constant of the rate: ", Code(result.constant), "."))
    if result.verdict in ("proved", "vacuous") and result.certificate:
        parts.append(
            "A second check in sympy, which shares no algebra with the kernel, confirms the proof."
            if result.confirmed
            else "The second check in sympy could not confirm this proof; it rests on its certificate alone."
        )
    parts += [sentence(line) for line in setbacks(result.setbacks)]
    return joined(filter(None, parts), " "), surprise(result)


def surprise(result: Result) -> Text:
    if result.expected in (None, result.verdict):
        return ""
    return " Not as expected: the file expects ", Badge(str(result.expected)), "."


def at_instance(result: Result, found: Evidence) -> str:
    """Both sides there and, for a witness, whether the simulator agrees."""
    said = []
    if values := sides(found):
        indices = ", ".join(f"{name} = {value}" for name, value in found.indices if not found.part)
        quotient = "" if found.ratio is None else f", ratio {ratio(found.ratio)}"
        said.append(f"For {indices}: " * bool(indices) + f"{values}{quotient}.")
    if result.verdict == "refuted":
        said.append(
            "The mpmath simulator, which shares no code with the engines, confirms that the claim fails."
            if result.confirmed
            else "The mpmath simulator could not check this witness; it rests on certified arithmetic alone."
        )
    return " ".join(said)


def warnings(checked: Checked) -> list[Block]:
    return [Paragraph(("Warning: ", prose(warning)), "warning") for warning in checked.warnings]


def names(found: tuple[str, ...]) -> Text:
    return joined(map(Code, found))


def ratio(value: float | None) -> str:
    """Four digits, and more where four would hide on which side of 1 it lies."""
    if value is None:
        return "–"
    return next(short for n in (4, 8, 12, 17) if (float(short := f"{value:.{n}g}") == 1) == (value == 1))


def sides(evidence: Evidence | None) -> str:
    """As "LHS = 1/2, RHS ≈ 0.707106781", or nothing if there are no sides."""
    if not (evidence and evidence.lhs and evidence.rhs) or evidence.far:
        return digits.both_sides(evidence) if evidence else ""
    lhs, rhs = _shortened(evidence.lhs), _shortened(evidence.rhs)
    if lhs[0] <= rhs[1] and rhs[0] <= lhs[1]:
        lhs, rhs = ((mpq(low), mpq(high)) for low, high in (evidence.lhs, evidence.rhs))
    return digits.both_sides(replace(evidence, lhs=lhs, rhs=rhs))


def _shortened(value: Interval) -> tuple[mpq, mpq]:
    """Rounded outward if it is long, since arithmetic on 100,000 digits takes tenths of a second."""
    low, high = value
    if all(end.numerator.bit_length() + end.denominator.bit_length() <= 8 * _DIGITS for end in value):
        return mpq(low), mpq(high)
    return mpq(decimal(low, _DIGITS, up=False)), mpq(decimal(high, _DIGITS, up=True))
