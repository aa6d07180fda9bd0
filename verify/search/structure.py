"""The discrete choices behind an instance: its sizes, and which families of functions and noise it uses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from verify.language.statement import Statement
from verify.language.timeline import Loop
from verify.language.tree import Expr, walk
from verify.search.shapes import FAMILIES, NOISES, QUADRATIC

# Wishes for a size, besides a number of steps above its least value.
GREATEST, NEGATIVE = -1, -2
LARGEST_SIZE = 30_000


@dataclass(frozen=True)
class Structure:
    # For each size: how far above its least value it is, as far as the hypotheses allow.
    wishes: tuple[tuple[str, int], ...] = ()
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

    def wishing(self, name: str, wish: int) -> "Structure":
        return replace(self, wishes=tuple((size, wish if size == name else old) for size, old in self.wishes))


class Choices:
    """Which choices a statement leaves to the search."""

    def __init__(self, statement: Statement) -> None:
        trees = [formula.tree for formula in (*statement.hypotheses.values(), *statement.claims.values())]
        read = statement.reach(*trees)
        free = [symbol for name, symbol in statement.symbols.items() if is_free(statement, name)]
        spatial = any(symbol.sort in ("vector", "function") for symbol in statement.symbols.values())
        bodies = [rule.body for name in read for rule in statement.rules.get(name, ())]
        parts = [part for tree in (*trees, *bodies, *statement.indices.values()) for part in walk(tree)]
        spatial |= "d" in read or any(
            part.op in ("zero", "vectors", "grad", "smooth", "convex") for part in parts
        )
        counted = statement.reach(
            *statement.indices.values(), *(part for part in parts if part.op == "range")
        )
        # A real that says how long something is must be chosen with the sizes.
        self.sizes = [
            s.name
            for s in free
            if (s.sort == "integer" or (s.sort == "real" and s.name in counted))
            and (s.name != "d" or spatial)
        ]
        self.families = (
            FAMILIES if any(s.sort == "function" and s.name in read for s in free) else FAMILIES[:1]
        )
        noisy = any(rule.name in read and rule.name not in statement.noise for rule in statement.oracles)
        self.noises = NOISES if noisy else NOISES[:1]
        self.indexed = any(symbol.indices for symbol in free)
        self.minimised = any(part.op in ("minimizer", "lower_bound") for part in parts)
        self.convex = any(part.op == "convex" for part in parts)
        # The sizes that say how long a loop runs, the outermost first.
        outermost = [
            item.index for item in statement.timeline.run.items if isinstance(item, Loop) and item.steps
        ]
        loops = [*outermost, *sorted(statement.timeline.loops)]
        lengths = [statement.indices[index] for index in loops if index in statement.indices]
        steps = [arg for part in parts if _is_stepped(statement, part) for arg in part.args]
        lengths = [*lengths, *steps] if steps else []
        self.horizons = list(
            dict.fromkeys(name for n in lengths for name in self.sizes if name in statement.reach(n))
        )

    def plainest(self) -> Structure:
        return Structure(tuple((name, int(name == "d")) for name in self.sizes))

    def fresh(self, random: Random, wishes: tuple[int, ...]) -> Structure:
        """A structure whose sizes are drawn from `wishes`."""
        family = random.choice((*self.families, "quadratic"))
        dimensions = (2, 2, 3) if family == "rotated quadratic" else (1, 1, 1, 1, 2)
        return Structure(
            tuple((name, random.choice(dimensions if name == "d" else wishes)) for name in self.sizes),
            family,
            random.choice(self.noises),
            alike=self.indexed and random.random() < 0.25,
            centred=not self.minimised or random.random() < 0.85,
            convex=not self.minimised
            or family in QUADRATIC
            or random.random() < (0.9 if self.convex else 0.6),
        )

    def opening(self) -> Iterator[Structure]:
        """What is tried first: short runs on each kind of function, and long ones on quadratics."""
        small = replace(
            self.plainest(), wishes=tuple((name, 1) for name in self.sizes), noise=self.noises[:2][-1]
        )

        def lasting(structure: Structure, steps: int, rest: int = 1) -> Structure:
            wishes = (
                (name, steps if name in self.horizons[:1] else rest or int(name == "d"))
                for name in self.sizes
            )
            return replace(structure, wishes=tuple(wishes))

        shaped = len(self.families) > 1
        options = [
            small,
            lasting(small, 40),
            replace(lasting(small, 3), family="two kinks", noise=self.noises[-2:][0]) if shaped else small,
            lasting(small, 200, 0),
            replace(small, family="rotated quadratic").wishing("d", 2) if shaped else small,
            replace(lasting(small, 10), family="one kink", noise="none") if shaped else small,
            lasting(small, 2000),
        ]
        yield from dict.fromkeys(options)

    def varied(self, random: Random) -> Structure:
        """A fresh structure of small or middling size."""
        structure = self.fresh(random, (0, 0, 1, 1, 1, 2, 3))
        if self.horizons:
            steps = (1, 2, 4, 8, 16, 64, 256) if structure.family in QUADRATIC else (0, 1, 2, 3, 5, 8, 12, 20)
            structure = structure.wishing(
                random.choice([*self.horizons, self.horizons[0]]), random.choice(steps)
            )
            if structure.family not in QUADRATIC and dict(structure.wishes)[self.horizons[0]] > 3:
                structure = replace(structure, noise="none")
        return structure

    def near(self, random: Random, structure: Structure) -> Structure:
        """`structure` with one choice changed. Most often a size grows, since short runs leave bounds slack."""
        roll = random.random()
        if self.sizes and roll < 0.7:
            name, wish = random.choice(
                [w for w in structure.wishes for _ in range(1 + (w[0] in self.horizons))]
            )
            wish = max(wish, 0)
            if name == "d":
                return structure.wishing(name, random.choice((1, 2, 3, 4)))
            grown = (wish + 1, 2 * wish + 2, 4 * wish + 4, 10 * wish + 10)
            structure = structure.wishing(
                name, min(random.choice((*grown, *grown, wish // 2, GREATEST)), LARGEST_SIZE)
            )
            if self.indexed and wish > 2 and name not in self.horizons:
                structure = replace(structure, groups=2, lone=random.random() < 0.5)
            return structure
        if roll < 0.85:
            return replace(structure, family=random.choice(self.families))
        other = self.fresh(random, (0,))
        return replace(structure, noise=other.noise, alike=other.alike, convex=other.convex)


def is_free(statement: Statement, name: str) -> bool:
    """Whether some entry of a symbol may be without a rule."""
    rules = statement.rules.get(name, ())
    return not any(all(slot.variable and not slot.offset for slot in rule.pattern) for rule in rules)


def _is_stepped(statement: Statement, part: Expr) -> bool:
    rules = statement.rules.get(part.name, ()) if part.op == "ref" else ()
    return any(slot.variable and slot.offset for rule in rules for slot in rule.pattern)
