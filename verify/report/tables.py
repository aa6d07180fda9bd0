"""What was tried on a claim: side facts, corner cases, the search, certified worst cases and probes."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from verify.instance.evidence import Interval
from verify.report import terminal
from verify.report.digits import bounds
from verify.report.entries import file_link
from verify.report.model import (
    Badge,
    Block,
    Code,
    Heading,
    Paragraph,
    Table,
    Text,
    counted,
    joined,
    prose,
)
from verify.report.wording import names, ratio
from verify.results import CornerCase, Probe, Result


def side_facts(result: Result, *, in_full: bool = True) -> Iterator[Block]:
    """If not `in_full`, only those that were not proved are listed."""
    facts = result.side_facts
    if not facts:
        return
    proved = sum(fact.verdict == "proved" for fact in facts)
    yield Heading(4, "Side facts")
    yield Paragraph(
        f"Conditions for every term to be defined: {proved} of {len(facts)} proved for all values."
    )
    rows = [
        (Code(fact.condition), Badge(fact.verdict), fact.method or "–", names(fact.used) or "–")
        for fact in facts
        if in_full or fact.verdict != "proved"
    ]
    if rows:
        yield Table(("Condition", "Verdict", "Method", "Hypotheses used"), rows)


def corners(result: Result, *, in_full: bool = True) -> Iterator[Block]:
    cases = result.corners
    if not cases:
        return
    groups: dict[tuple[int, str], list[CornerCase]] = {}
    for case in cases:
        keys = [(0, feature) for feature in case.features] + [(1, case.family), (2, case.noise)]
        for kind, name in keys:
            if name:
                groups.setdefault((kind, name), []).append(case)
    rows = [
        (prose(("", "Functions: ", "Noise: ")[kind] + name), *_summary(group))
        for (kind, name), group in sorted(groups.items())
    ]
    words = f"{counted(len(cases), 'admissible instance')} on the boundary of the hypotheses, each certified."
    features = sum(kind == 0 for kind, _ in groups)
    if features > 1:
        pairs = {pair for case in cases for pair in combinations(sorted(set(case.features)), 2)}
        words += (
            f" Of the {counted(features * (features - 1) // 2, 'pair')} of features, {len(pairs)} met in"
            " one instance; some pairs may exclude each other."
        )
    yield Heading(4, "Corner cases")
    yield Paragraph(words)
    if in_full:
        yield Table(("Feature", "Instances", "Highest LHS/RHS"), [*rows, ("All", *_summary(cases))], 1)


def _summary(cases: Sequence[CornerCase]) -> tuple[str, str]:
    highest = max((case.ratio for case in cases if case.ratio is not None), default=None)
    failed = sum(case.verdict != "proved" for case in cases)
    return f"{len(cases)}" + (f" ({failed} failed)" if failed else ""), ratio(highest)


def search(result: Result) -> Iterator[Block]:
    region = result.search
    if region is None:
        return
    sizes = [
        f"{name} = {low:,}" if low == high else f"{low:,} ≤ {name} ≤ {high:,}"
        for name, (low, high) in region.sizes.items()
    ]
    parts = {"Sizes": sizes, "Functions": region.families, "Noise": region.noises}
    yield Heading(4, "Region searched")
    yield Paragraph(
        f"The optimiser went through {counted(region.structures, 'structure')}, a sample of this region."
        + "".join(f" {name}: {', '.join(values)}." for name, values in parts.items() if values)
    )
    if region.not_reached and result.verdict == "open":
        yield Paragraph(f"Never tried: {'; '.join(region.not_reached)}.")


def growth(result: Result, out: Path | None) -> Iterator[Block]:
    if not result.growth:
        return
    rows = [
        (
            joined(Code(f"{name} = {size}") for name, size in step.sizes.items()) or "–",
            file_link("file", result.files.get(f"growth {n}"), out) or "–",
            ratio(step.ratio),
        )
        for n, step in enumerate(result.growth)
    ]
    yield Heading(4, "The ratio at growing sizes")
    yield Paragraph(
        "Each instance is certified, with 1 for the rate's constant and no logarithm. "
        "No finite list of them refutes a rate."
    )
    yield Table(("Sizes", "Instance", "LHS/RHS"), rows, 2)


def worst_cases(result: Result) -> Iterator[Block]:
    if result.worst or result.certified:
        yield Heading(4, "Certified worst cases")
    if result.worst:
        yield Paragraph(f"The worst LHS/RHS over all functions and dimensions: {_range(result.worst)}.")
    if result.certified:
        yield Paragraph("Each row covers all functions and dimensions, at these constants only.")
        rows = [
            (
                joined(Code(f"{name} = {value}") for name, value in case.values.items()),
                Badge(case.verdict),
                _range(case.worst),
            )
            for case in result.certified
        ]
        yield Table(("Constants", "Verdict", "Worst LHS/RHS"), rows, 2)


def _range(worst: Interval | None) -> str:
    ends = bounds(worst, None, 2)
    if ends is None:
        return "–"
    return ends[0] if ends[0] == ends[1] else f"[{ends[0]}, {ends[1]}]"


def probes(found: Sequence[Probe], out: Path | None) -> Iterator[Block]:
    if not found:
        return

    def row(probe: Probe) -> tuple[Text, ...]:
        witness = file_link("file", probe.witness_file, out) or "–"
        return Code(probe.subject), terminal.finding(probe), witness, ratio(probe.ratio)

    yield Heading(4, "Probes")
    yield Paragraph(
        "Each hypothesis was dropped in turn, and each constant, marked «thus», was moved. "
        "Where no witness was found, one may still exist."
    )
    for subject, is_constant in (("Hypothesis dropped", False), ("Constant moved", True)):
        if rows := [row(probe) for probe in found if (probe.value is not None) == is_constant]:
            yield Table((subject, "Finding", "Witness", "LHS/RHS"), rows, 3)
