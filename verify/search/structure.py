"""The discrete choices behind an instance: its sizes, and which families of functions and noise it uses."""

from dataclasses import dataclass, replace
from math import ceil, prod
from random import Random
from typing import Any

from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.timeline import Loop
from verify.language.tree import SPACES, Expr, noun_of, walk
from verify.search.networks import NETWORKS
from verify.search.shapes import CORNERS, COUPLINGS, FAMILIES, NOISES, PIECEWISE, QUADRATIC
from verify.vocabulary import CLASSES, FLOORS, FUNCTIONS, LAWS, MINIMISERS, SETS
from verify.vocabulary.sets import ConvexSet

# Offsets with a meaning of their own: the greatest value allowed; one below the least; and, along a family of
# integers, each value in turn, or the greatest in one part of the pattern and the least in the others.
GREATEST, NEGATIVE, CYCLING, BURST = -1, -2, -3, -4
LARGEST_SIZE, LARGEST_DIMENSION = 30_000, 64
# About the work of one step of one client along one axis.
_UNROLLING = 150
# Some sizes, each with the factor by which one step of a ray multiplies it.
Growth = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Structure:
    # For each size: how far above its least value it is, as far as the hypotheses allow. For `d`, its value.
    offsets: tuple[tuple[str, int], ...] = ()
    family: str = "quadratic"
    noise: str = "none"
    # How many different values a family of symbols takes along one index, and whether the first is used once.
    groups: int = 4
    lone: bool = False
    # After how many members those values repeat, if they do.
    period: int = 0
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
    # One of `COUPLINGS`, and whether far from the origin all functions are `flat`, or have a `shared` curvature.
    coupling: str = ""
    tails: str = ""
    # The room, in per cent, that a hypothesis on all points is given at the points that are tried.
    slack: int = 0
    # Whether expectations are estimated from a sample of the paths.
    is_sampled: bool = False

    @property
    def affine(self) -> bool:
        """Whether its gradients and noise leave a linear method linear, so that long runs are cheap."""
        return self.family in QUADRATIC and self.noise != "state-dependent" and not self.corner

    def with_offset(self, name: str, offset: int) -> Structure:
        return replace(
            self, offsets=tuple((size, offset if size == name else old) for size, old in self.offsets)
        )

    def is_marked(self, position: int, count: int) -> bool:
        """Whether one of `count` members is in the part of the pattern that stands out."""
        if self.period:
            return position % self.period == self.period - 1
        return position == count // 2 if self.lone else position * self.groups < count

    def grown(self, growth: Growth, power: float = 1) -> Structure:
        """With each size in `growth` multiplied by this power of its factor."""
        factors = dict(growth)

        def grown(name: str, offset: int) -> int:
            least = name != "d"
            if name not in factors or offset < 0:
                return offset
            return min(
                ceil((offset + least) * factors[name] ** power) - least,
                LARGEST_SIZE if least else LARGEST_DIMENSION,
            )

        return replace(self, offsets=tuple((name, grown(name, offset)) for name, offset in self.offsets))

    def sampled(self, work: float) -> Structure | None:
        """With its paths sampled, if it suits that and unrolling it takes less than this work."""
        volume = prod(max(offset, 0) + (name != "d") for name, offset in self.offsets)
        # A sample would miss the rare outcome of a skewed law.
        suits = (
            self.affine and self.noise in NOISES[:2] and not self.is_sampled and _UNROLLING * volume < work
        )
        return replace(self, is_sampled=True) if suits else None

    def plainer(self) -> Structure | None:
        """One step towards a run that has fewer paths, or needs only moments."""
        if self.noise != "none":
            return replace(self, noise="none")
        return None if self.affine else replace(self, family="quadratic", corner="", convex=True)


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
        is_several = any(s.sort == "function" and s.indices for s in free)
        # The choices that only some statements have.
        self.extras: dict[str, tuple[Any, ...]] = {
            **({"corner": CORNERS} if rough else {}),
            **({"region": tuple(bounded if is_bounded else regions)} if "set" in sorts else {}),
            **({"is_edge": (True, False)} if "set" in sorts or ops & SETS.keys() else {}),
            **({"network": NETWORKS} if "matrix" in ops else {}),
        }
        self.is_probed = bool(ops & set(SPACES))
        # Operators turn, and so does a family of vectors that is data: neither shows much on a line.
        self.rotates = "operator" in sorts or (
            "function" not in sorts and any(s.sort == "vector" and s.indices for s in free)
        )
        self.couplings = COUPLINGS[: 3 if is_several else 2] if "function" in sorts else ()
        # The sizes that a hypothesis keeps below another, as a cohort below the number of clients, with that other.
        pairs = [p.args[:: -1 if p.op[0] == "g" else 1] for p in parts if p.op in ("lt", "le", "gt", "ge")]
        self.capped = {
            a.name: b.name
            for a, b in pairs
            if a.op == b.op == "ref" and a.name != "d" and {a.name, b.name} <= {*self.sizes}
        }
        self.listed = [name for name in self.sizes if statement.symbols[name].indices]
        noisy = any(rule.name in read for rule in unfixed_oracles(statement))
        self.noises = NOISES if noisy else NOISES[:1]
        self.indexed = any(symbol.indices for symbol in free)
        self.is_timed = any(not statement.timeline.loops.isdisjoint(symbol.indices) for symbol in free)
        self.random = not statement.draws.isdisjoint(read)
        self.minimised = bool(ops & (MINIMISERS | FLOORS))
        # Whether a run may leave an optimum at which it starts.
        self.drifts = self.minimised and (self.random or self.indexed)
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


def differentiated(statement: Statement) -> set[str]:
    """The names behind the functions that must have a gradient."""
    parts = [
        part
        for part in statement.parts()
        if part.op == "grad" or (part.op in CLASSES and CLASSES[part.op].is_smooth)
    ]
    return statement.reach(*[part.args[0] for part in parts])


def chained(statement: Statement) -> set[str]:
    """The families of numbers and vectors in which a hypothesis bounds an entry by another, or by its index."""
    found = set()
    for hypothesis in statement.hypotheses.values():
        for part in (part for part in walk(hypothesis.tree) if part.op in ("lt", "le", "gt", "ge", "eq")):
            if any(inner.op in ("sum", "mean") for inner in walk(part)):
                continue
            refs = {ref for ref in walk(part) if ref.op == "ref" and ref.args}
            bare = [arg for inner in walk(part) if inner.op != "ref" for arg in inner.args if arg.op == "var"]
            for ref in refs:
                symbol = statement.symbols.get(ref.name)
                if symbol and symbol.sort in ("real", "vector") and len(symbol.indices) == 1:
                    is_linked = any(other.name == ref.name and other != ref for other in refs)
                    found |= {ref.name} if is_linked or ref.args[0] in bare else set()
    return found


def unfixed_oracles(statement: Statement) -> list[Rule]:
    """Those with some entry whose noise is not given."""
    return [o for o in statement.oracles if not any(law.covers(o) for law in statement.noise.get(o.name, ()))]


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
