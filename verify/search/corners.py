"""Corner cases: exact instances on the boundaries that a statement's own hypotheses draw."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, count, islice
from random import Random

import numpy as np

from verify.effort import Effort
from verify.engines.trace import Tracer
from verify.engines.values import Undefined
from verify.errors import TooMuchWork, Undecided
from verify.graph.floats import Array, Floats
from verify.graph.node import ZERO, Node, Value, is_closed
from verify.graph.rewrite import substitute
from verify.language.statement import Statement
from verify.search.admissible import admissible, lifted, lifts
from verify.search.constraints import Constraint
from verify.search.landscape import Landscape
from verify.search.rounding import CLOSE, exact_point
from verify.search.structure import GREATEST, NEGATIVE, Structure, StructureChoices
from verify.search.template import Role, of_oracle

_ALL = slice(None)
_BATCH = 96
_SETUP = 300_000
# How many structures may fail before the first gives a corner.
_HOPELESS = 60
# Coordinates that give an unbounded variable the values ±1, and values near those.
_SMALL = (0.55, -0.55, 0.55, -0.55, 0.67, -0.67, 0.43)
# The tolerance to which a corner is rounded, which gives very plain numbers.
_COARSE = 0.4


@dataclass(frozen=True)
class Corner:
    instance: Statement
    # The statement with only its sizes and constants fixed, and in every dimension.
    constants: Statement
    structure: Structure
    # The point of the structure's cube, by the names of its variables.
    point: dict[str, float]
    sizes: dict[str, int]
    # What makes it a corner, as "S = N".
    features: tuple[str, ...]
    # Its kind of function and of noise. Its numbers may make these plainer than its structure has them.
    family: str | None
    noise: str


def corners(
    statement: Statement, effort: Effort, seed: str, part: slice = _ALL, each: int = 6
) -> Iterator[Corner]:
    """An endless supply, smallest first, `each` from one structure. It favours features not yet seen together.

    `part` says which of the structures to use.
    """
    random, choices = Random(f"{seed} {part.start}"), StructureChoices(statement)
    seen: set[tuple[str, ...]] = set()
    failures = 0
    floors: dict[str, int] = {}
    for structure in islice(_structures(choices, Random(seed)), part.start, None, part.step):
        setup = effort.allowance(_SETUP)
        found: list[Corner] = []
        try:
            with np.errstate(all="ignore"):
                landscape = admissible(statement, lifted(structure, floors), setup, Floats)
                floors = lifts(structure, landscape.structure) | floors
                for z in _promising(landscape, random, seen, each):
                    with suppress(Undecided):
                        found.append(corner_at(statement, landscape, choices, z))
        except (Undecided, Undefined) as error:
            # Large fixed sizes, or something that no template can fill in, will not go away.
            failures += _HOPELESS // 3 if isinstance(error, TooMuchWork) else 1
            if failures >= _HOPELESS and not seen:
                raise Undecided(str(error)) from None
        effort.spend(min(setup.spent, _SETUP) + 5000, "making corner cases")
        yield from found


def _structures(choices: StructureChoices, random: Random) -> Iterator[Structure]:
    plainest = choices.plainest()
    noisy = replace(plainest, noise=choices.noises[-1 if len(choices.noises) == 1 else 1])
    roomy = replace(noisy, offsets=tuple((name, 1) for name in choices.sizes))
    yield from (plainest, roomy)
    if choices.minimised:
        yield from (replace(roomy, centred=False, settled=settled) for settled in (False, True))
    yield from (roomy.with_offset(name, 0) for name in choices.sizes)
    yield replace(plainest, offsets=tuple((name, 1 if name == "d" else NEGATIVE) for name in choices.sizes))
    yield from (noisy.with_offset(name, 1) for name in choices.sizes if name != "d")
    for turn in count():
        structure = choices.fresh(random, (0, 0, 1, 1, 1, 1, 2, 2, GREATEST if turn % 2 else 0))
        family, noise = (options[turn % len(options)] for options in (choices.families, choices.noises))
        structure = replace(structure, family=family, noise=noise, convex=True)
        if choices.sizes and turn % 3 == 2:
            # Some hypotheses are tight only when one size is well above the others.
            name = choices.sizes[turn // 3 % len(choices.sizes)]
            structure = replace(structure, offsets=plainest.offsets).with_offset(
                name, 0 if name == "d" else 7
            )
        yield structure.with_offset("d", 2) if family == "rotated quadratic" else structure


def _promising(
    landscape: Landscape, random: Random, seen: set[tuple[str, ...]], each: int
) -> Iterator[Array]:
    space = landscape.space
    z = np.array([_coordinates(landscape, random, extreme=not row) for row in range(_BATCH)])
    z = z.reshape(_BATCH, -1)
    floats = space.decode(z)
    labelled = _labelled(landscape)
    gaps = space.largest([space.graph.sub(c.left, c.right) for c in labelled], floats)
    scales = space.largest([c.right for c in labelled], floats)
    common = [*_common_features(landscape), landscape.structure.family, landscape.structure.noise]
    options = {}
    for row in np.flatnonzero(space.violation(floats, lenient=True) == 0):
        tight = {
            c.label
            for c, gap, scale in zip(labelled, gaps, scales, strict=True)
            if abs(gap[row]) <= CLOSE * abs(scale[row])
        }
        values = {node: floats.known[node][row] for node in space.variables}
        features = sorted({*common, *tight, *_starts(landscape, values)})
        options[tuple(z[row])] = {*combinations(features, 1), *combinations(features, 2)}
    for turn in range(min(each, len(options))):
        # Every other point is taken as it comes, since the most degenerate ones say the least.
        point = (
            max(options, key=lambda point: len(options[point] - seen)) if turn % 2 else next(iter(options))
        )
        seen |= options.pop(point)
        yield np.array(point)


def _coordinates(landscape: Landscape, random: Random, extreme: bool) -> list[float]:
    """If `extreme`: every constant on a bound and the start at the origin, with clients that still differ."""
    space, z = landscape.space, []
    zeroed: dict[str, bool] = {}
    for variable, interval, ends in zip(landscape.variables, space.intervals, space.ends, strict=True):
        symbol, indexed, _ = variable.name.split()[0].partition("[")
        if extreme and ends:
            z.append(float(ends[-1]))
        elif interval.low or interval.high:
            z.append(random.choice([*ends, *ends, *ends[1:], 0, 0, random.choice((-0.25, 0.25))]))
        else:
            # A whole vector, or a whole family, is 0 together.
            zero = variable.role is Role.POINT and not indexed if extreme else random.random() < 0.3
            z.append(0 if zeroed.setdefault(symbol, zero) else random.choice(_SMALL))
    return z


def corner_at(statement: Statement, landscape: Landscape, choices: StructureChoices, z: Array) -> Corner:
    graph, values = landscape.graph, exact_point(landscape.space, z, _COARSE)
    labelled = _labelled(landscape)
    gaps = substitute(graph, [graph.sub(c.left, c.right) for c in labelled], values)
    tight = [
        c.label
        for c, gap in zip(labelled, gaps, strict=True)
        if is_closed(gap) and graph.compare("eq", gap, ZERO) == 1
    ]
    features = dict.fromkeys([*_common_features(landscape), *tight, *_starts(landscape, values)])
    point = {variable.name: float(at) for variable, at in zip(landscape.variables, z, strict=True)}
    instance = landscape.template.instance(values)
    names = {v.name.partition("[")[0] for v in landscape.variables if v.role is Role.CONSTANT} | set(
        choices.sizes
    )
    added = [
        rule
        for name in names - {"d"}
        for rule in instance.rules.get(name, ())
        if rule not in statement.rules.get(name, ())
    ]
    return Corner(
        instance,
        statement.fixed(sorted(added, key=lambda rule: list(statement.symbols).index(rule.name))),
        landscape.structure,
        point,
        landscape.sizes,
        tuple(features),
        _family(landscape, values),
        landscape.structure.noise if _is_noisy(landscape, values) else "none",
    )


def _differ(landscape: Landscape, values: dict[Node, Value], pairs: Iterable[tuple[Value, Value]]) -> bool:
    """Whether in some pair the two may differ at this point."""
    graph = landscape.graph
    gaps = substitute(graph, [graph.sub(a, b) for a, b in pairs], values)
    return any(not is_closed(gap) or graph.compare("eq", gap, ZERO) != 1 for gap in gaps)


def _family(landscape: Landscape, values: dict[Node, Value]) -> str | None:
    template, family = landscape.template, landscape.structure.family
    if not template.dimension:
        return None
    shapes = [shape for name in template.functions for shape in template.entries[name].values()]
    pairs = [pair for shape in shapes for pair in zip(shape.flattest, shape.steepest, strict=True)]
    return family if not shapes or _differ(landscape, values, pairs) else "quadratic"


def _is_noisy(landscape: Landscape, values: dict[Node, Value]) -> bool:
    template = landscape.template
    tracer = Tracer(template.statement, landscape.graph)
    for rule, outcomes in template.laws:
        errors = [
            (entry, ZERO)
            for error, _ in outcomes
            for entry in (error if isinstance(error, list) else [error])
        ]
        scope = {slot.variable: ZERO for slot in rule.pattern if slot.variable}
        with suppress(Undecided, Undefined):
            variance = tracer.trace(of_oracle(rule.body, 1), scope)
            if _differ(landscape, values, errors) and _differ(landscape, values, [(variance, ZERO)]):
                return True
    return False


def _labelled(landscape: Landscape) -> list[Constraint]:
    constants = {variable.node for variable in landscape.variables if variable.role is Role.CONSTANT}
    implied = [c for c in landscape.space.implied if {c.left, c.right} <= constants]
    return [c for c in (*landscape.space.constraints, *implied) if c.label and c.op == "le"]


def _common_features(landscape: Landscape) -> list[str]:
    least = [name for name, offset in landscape.structure.offsets if offset == 0 and name in landscape.sizes]
    return [f"d = {landscape.sizes[name]}" if name == "d" else f"{name} at its least" for name in least]


def _starts(landscape: Landscape, values: dict[Node, Value]) -> Iterator[str]:
    """The vectors that lie at the optimum."""
    template = landscape.template
    for name, entries in template.entries.items():
        point = entries.get(())
        if not (template.has_optimum and isinstance(point, list) and point) or name == template.anchor:
            continue
        if [values.get(x, x) for x in point] == [values.get(x, x) for x in template.origin]:
            yield f"{name} at the optimum"
