"""What a search went through, and in plain words what it did not."""

from collections.abc import Iterator, Sequence

from verify.results import Search
from verify.search.explore import Lead
from verify.search.shapes import QUADRATIC
from verify.search.structure import StructureChoices


def coverage(choices: StructureChoices, tried: Sequence[Lead]) -> Search | None:
    """A structure counts if the hypotheses held somewhere in it and, unless they tie in all, the sides did not tie."""
    reached = [lead for lead in tried if lead.score > -1] or [lead for lead in tried if lead.score == -1]
    if not reached:
        return None
    sizes = _ranges(reached)
    families = [name for name in choices.families if any(lead.structure.family == name for lead in reached)]
    noises = [name for name in choices.noises if any(lead.structure.noise == name for lead in reached)]
    return Search(
        len(reached),
        sizes,
        tuple(families) * (len(choices.families) > 1),
        tuple(noises) * (len(choices.noises) > 1),
        tuple(_omissions(choices, reached, sizes)),
    )


def _ranges(leads: Sequence[Lead]) -> dict[str, tuple[int, int]]:
    names = dict.fromkeys(name for lead in leads for name in lead.sizes)
    values = {name: [lead.sizes[name] for lead in leads if name in lead.sizes] for name in names}
    return {name: (min(seen), max(seen)) for name, seen in values.items()}


def _omissions(
    choices: StructureChoices, reached: Sequence[Lead], sizes: dict[str, tuple[int, int]]
) -> Iterator[str]:
    yield from (f"{name} other than {low:,}" for name, (low, high) in sizes.items() if low == high)
    varied = [name for name, (low, high) in sizes.items() if low < high and name != "d"]
    if len(varied) > 1:
        # The ranges alone would suggest that their ends were reached together.
        common = max(min(lead.sizes.get(name, 0) for name in varied) for lead in reached)
        if common < min(sizes[name][1] for name in varied):
            yield f"{', '.join(varied[:-1])} and {varied[-1]} {'both' if len(varied) == 2 else 'all'} above {common:,}"
    kinds = {
        "randomness": choices.random and [lead for lead in reached if lead.is_random],
        "functions that are not quadratic": len(choices.families) > len(QUADRATIC)
        and [lead for lead in reached if lead.structure.family not in QUADRATIC],
    }
    for kind, leads in kinds.items():
        if leads == []:
            yield f"any {kind}"
        elif leads:
            limits = [
                f"{name} > {high:,}"
                for name, (_, high) in _ranges(leads).items()
                if name in varied and 2 * high < sizes[name][1]
            ]
            yield from [f"{kind} with {' or '.join(limits)}"] * bool(limits)
