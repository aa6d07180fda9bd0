"""The discrete choices behind an instance: its sizes, and which families of functions and noise it uses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from random import Random
from typing import Any

from verify.language.statement import Statement
from verify.language.timeline import Loop
from verify.language.tree import Expr, noun_of, walk
from verify.search.networks import NETWORKS
from verify.search.shapes import CORNERS, FAMILIES, NOISES, PIECEWISE, QUADRATIC
from verify.vocabulary import CLASSES, FLOORS, FUNCTIONS, LAWS, MINIMISERS, SETS
from verify.vocabulary.sets import ConvexSet

# Offsets with a meaning of their own: the greatest value allowed, and one below the least.
GREATEST, NEGATIVE = -1, -2
LARGEST_SIZE = 30_000


@dataclass(frozen=True)
class Structure:
    # For each size: how far above its least value it is, as far as the hypotheses allow. For `d`, its value.
    offsets: tuple[tuple[str, int], ...] = ()
    family: str = "quadratic"
    noise: str = "none"
    # How many different values a family of symbols takes along one index, and whether the first is used once.
    groups: int = 4
    lone: bool = False
    # Whether the members of a family of functions differ only by a linear term.
    alike: bool = False
    # Whether the minimiser is the origin.
    centred: bool = True
    # Whether a function that needs a global minimum gets it by being convex.
    convex: bool = True
    # Whether the run starts at the optimum, so that the rest of a bound is not hidden by its first term.
    settled: bool = False
    # Where functions that need no gradient have corners; the kind of set, and whether the minimiser is on its edge;
    # and the graph behind a mixing matrix.
    corner: str = ""
    region: str = "box"
    is_edge: bool = False
    network: str = NETWORKS[0]

    @property
    def affine(self) -> bool:
        """Whether its gradients and noise leave a linear method linear, so that long runs are cheap."""
        return self.family in QUADRATIC and self.noise != "state-dependent" and not self.corner

    def with_offset(self, name: str, offset: int) -> "Structure":
        return replace(
            self, offsets=tuple((size, offset if size == name else old) for size, old in self.offsets)
        )

    def outweighs(self, other: "Structure") -> bool:
        """Whether it is sure to take at least the work of `other`."""
        larger = all(
            own >= max(offset, 0) for (_, own), (_, offset) in zip(self.offsets, other.offsets, strict=True)
        )
        noisier = self.noise != "none" or other.noise == "none"
        return larger and noisier and (other.affine or not self.affine)


class StructureChoices:
    """Which choices a statement leaves to the search, and ways to make them."""

    def __init__(self, statement: Statement) -> None:
        trees = [formula.tree for formula in (*statement.hypotheses.values(), *statement.claims.values())]
        read = statement.reach(*trees)
        bodies = [rule.body for name in read for rule in statement.rules.get(name, ())]
        parts = [part for tree in (*trees, *bodies, *statement.indices.values()) for part in walk(tree)]
        ops = set(map(noun_of, parts))
        free = [symbol for name, symbol in statement.symbols.items() if is_free(statement, name)]
        spatial = "d" in read or bool(ops & {"zero", "vectors", "grad", *CLASSES})
        spatial |= statement.is_spatial
        # A real that says how long something is must be chosen with the sizes.
        counted = statement.reach(
            *statement.indices.values(), *(part for part in parts if part.op == "range")
        )
        self.sizes = [
            symbol.name
            for symbol in free
            if (symbol.sort == "integer" or (symbol.sort == "real" and symbol.name in counted))
            and (symbol.name != "d" or spatial)
        ]
        sorts = {symbol.sort for symbol in free if symbol.name in read}
        self.families = FAMILIES if sorts & {"function", "operator"} else FAMILIES[:1]
        if "argmin" in ops or "function" not in sorts:
            self.families = self.families[: len(PIECEWISE)]
        if any(LAWS[op].is_normal for op in ops & LAWS.keys()):
            self.families = self.families[: len(QUADRATIC)]
        rough = {s.name for s in free if s.sort == "function" and s.name in read} - differentiated(statement)
        regions = [name for name, noun in SETS.items() if type(noun).around is not ConvexSet.around]
        bounded = [name for name in regions if SETS[name].is_bounded]
        is_bounded = any("bounded" in CLASSES[op].shows for op in ops & CLASSES.keys())
        # The choices that only some statements have.
        self.extras: dict[str, tuple[Any, ...]] = {
            **({"corner": CORNERS} if rough else {}),
            **({"region": tuple(bounded if is_bounded else regions)} if "set" in sorts else {}),
            **({"is_edge": (True, False)} if "set" in sorts or ops & SETS.keys() else {}),
            **({"network": NETWORKS} if "matrix" in ops else {}),
        }
        self.rotates = "operator" in sorts
        noisy = any(rule.name in read and rule.name not in statement.noise for rule in statement.oracles)
        self.noises = NOISES if noisy else NOISES[:1]
        self.indexed = any(symbol.indices for symbol in free)
        self.random = not statement.draws.isdisjoint(read)
        self.minimised = bool(ops & (MINIMISERS | FLOORS))
        self.convex = any(CLASSES[op].is_convex for op in ops & CLASSES.keys())
        # Where entries of vectors matter, one dimension shows little.
        by_entry = {"collect", *(name for name, noun in FUNCTIONS.items() if noun.needs_entries)}
        self.entrywise = bool(ops & by_entry) or "d" in statement.reach(*statement.indices.values())
        # The sizes that say how long a loop runs, the outermost first.
        outermost = [
            item.index for item in statement.timeline.run.items if isinstance(item, Loop) and item.steps
        ]
        loops = [
            index for index in (*outermost, *sorted(statement.timeline.loops)) if index in statement.indices
        ]
        steps = [arg for part in parts if _is_stepped(statement, part) for arg in part.args]
        lengths = [statement.reach(tree) for tree in (*(statement.indices[index] for index in loops), *steps)]
        self.horizons = list(
            dict.fromkeys(n for names in lengths for n in self.sizes if n in names and steps)
        )

    def plainest(self) -> Structure:
        return Structure(tuple((name, int(name == "d")) for name in self.sizes))

    def dressed(self, structure: Structure, random: Random) -> Structure:
        """With its extra choices drawn."""
        structure = replace(structure, **{name: random.choice(own) for name, own in self.extras.items()})
        return structure.with_offset("d", 2) if self.rotates and random.random() < 0.7 else structure

    def fresh(self, random: Random, offsets: tuple[int, ...]) -> Structure:
        """A structure whose sizes are drawn from `offsets`."""
        family = random.choice((*self.families, *self.families[:2], "quadratic"))
        several = family == "rotated quadratic" or (self.entrywise and random.random() < 0.8)
        dimensions = (2, 2, 3) if several else (1, 1, 1, 1, 1, 2)
        structure = Structure(
            tuple((name, random.choice(dimensions if name == "d" else offsets)) for name in self.sizes),
            family,
            random.choice(self.noises),
            alike=self.indexed and random.random() < 0.2,
            centred=not self.minimised or random.random() < 0.9,
            convex=not self.minimised
            or family in QUADRATIC
            or random.random() < (0.9 if self.convex else 0.6),
        )
        return self.dressed(structure, random)

    def opening(self) -> Iterator[Structure]:
        """What is tried first: short runs on each kind of function, and long ones on quadratics."""
        others = [name for name in self.sizes if name != "d" and name not in self.horizons]
        noise, shaped, random = self.noises[:2][-1], len(self.families) > 2, Random(0)

        def structure(steps: int, first: int, rest: int, **choices: object) -> Structure:
            offsets = dict.fromkeys(self.sizes, rest) | dict.fromkeys(others[:1], first)
            offsets |= dict.fromkeys(self.horizons[:1], steps)
            if "d" in offsets:
                offsets["d"] = (
                    2 if (self.entrywise and first) or choices.get("family") == "rotated quadratic" else 1
                )
            return replace(self.dressed(Structure(tuple(offsets.items()), noise=noise), random), **choices)  # type: ignore[arg-type]

        settled = self.minimised and self.random
        kinked, lopsided = ("two kinks", "two kinks on one side") if shaped else ("quadratic", "quadratic")
        yield structure(1, 2, 1)
        yield structure(30, 1, 0)
        yield structure(3, 1, 0, family=kinked, noise=self.noises[-2:][0])
        yield structure(400, 1, 1)
        yield structure(0, 1, 0, family=kinked, centred=not self.minimised)
        yield structure(1, 1, 1, family=self.families[:2][-1])
        yield structure(1000, 3, 1, settled=settled)
        yield structure(8, 0, 0, family=lopsided, noise="none", convex=self.convex or not shaped)
        yield structure(8, 1, 0, settled=settled)
        yield structure(2000, 2, 0)
        for name in (*others, *self.horizons[1:]):
            yield replace(structure(1, 1, 1), groups=2, settled=settled and name in others).with_offset(
                name, 30
            )
        yield structure(20, 15, 1, groups=2)
        # Crowds: all taking part, and then only one.
        crowd = structure(1000, 120, 0, groups=1, settled=settled)
        yield reduce(lambda grown, name: grown.with_offset(name, GREATEST), others[1:], crowd)
        yield structure(10_000, 400, 0, groups=2, settled=settled)

    def varied(self, random: Random) -> Structure:
        """A fresh structure of small or middling size."""
        structure = self.fresh(random, (0, 0, 1, 1, 1, 2, 3))
        if self.horizons and random.random() < 0.3:
            structure = replace(structure, offsets=self.plainest().offsets)
        structure = replace(structure, settled=self.minimised and self.random and random.random() < 0.25)
        if not self.horizons:
            return structure
        name = random.choice([*self.horizons, self.horizons[0]])
        if structure.affine:
            return structure.with_offset(
                name, random.choice((1, 2, 4, 8, 16, *(64, 256) * (name == self.horizons[0])))
            )
        steps = random.choice((0, 1, 2, 3, 5, 8, 12, 20))
        if steps > 3 and self.random:
            # Without moments, a long run needs few paths.
            structure = replace(structure, offsets=self.plainest().offsets) if steps > 5 else structure
            structure = replace(structure, noise="none") if random.random() < 0.7 else structure
        return structure.with_offset(name, steps)

    def near(self, random: Random, structure: Structure) -> Structure:
        """`structure` with one choice changed. Most often a size grows, since short runs leave bounds slack."""
        roll = random.random()
        if self.sizes and roll < 0.75:
            name, offset = random.choice(
                [w for w in structure.offsets for _ in range(1 + (w[0] in self.horizons[:1]))]
            )
            offset = max(offset, 0)
            if name == "d":
                return structure.with_offset(name, random.choice((1, 2, 3, 4) if self.entrywise else (1, 2)))
            grown = (
                offset + 1,
                2 * offset + 2,
                *(4 * offset + 4, 10 * offset + 10) * (structure.affine or not self.random),
            )
            offset = min(random.choice((*grown, *grown, offset // 2, GREATEST)), LARGEST_SIZE)
            if self.indexed and offset > 4 and name not in self.horizons and structure.groups > 2:
                structure = replace(structure, groups=2, lone=random.random() < 0.5)
            return structure.with_offset(name, offset)
        other = self.fresh(random, (0,))
        if roll < 0.88:
            rotated = other.family == "rotated quadratic" and dict(structure.offsets).get("d") == 1
            return replace(structure.with_offset("d", 2) if rotated else structure, family=other.family)
        structure = replace(structure, **{name: getattr(other, name) for name in self.extras})
        return replace(
            structure, noise=other.noise, alike=other.alike, convex=other.convex, lone=not structure.lone
        )


def differentiated(statement: Statement) -> set[str]:
    """The names behind the functions that must have a gradient."""
    parts = [
        part
        for part in statement.parts()
        if part.op == "grad" or (part.op in CLASSES and CLASSES[part.op].is_smooth)
    ]
    return statement.reach(*[part.args[0] for part in parts])


def is_free(statement: Statement, name: str) -> bool:
    """Whether some entry of a symbol may be without a rule."""
    rules = statement.rules.get(name, ())
    return not any(all(slot.variable and not slot.offset for slot in rule.pattern) for rule in rules)


def _is_stepped(statement: Statement, part: Expr) -> bool:
    if part.op != "ref" or not part.args:
        return False
    loops = statement.timeline.loops
    return any(
        slot.variable in loops and (slot.offset or part.name in rule.reads)
        for rule in statement.rules.get(part.name, ())
        for slot in rule.pattern
    )
