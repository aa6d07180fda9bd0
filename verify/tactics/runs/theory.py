"""What one search for a proof about a run shares, and what is known at one place in it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

from verify.algebra.build import TRUE, compare, eq, ge, gt
from verify.algebra.terms import RELATIONS, SERIES, Atom, Condition, Poly, subatoms
from verify.errors import TooMuchWork
from verify.kernel.run import Run
from verify.kernel.runs.calculation import Calculation, Steering
from verify.language.tree import Expr
from verify.tactics.context import Context
from verify.tactics.facts import Fact
from verify.tactics.ground import Ground
from verify.tactics.points import is_numeric
from verify.tactics.prover import QUICK, Prover
from verify.tactics.runs.patterns import Pattern, patterns
from verify.tactics.runs.terms import is_plain

_SCALAR_WORK = 500_000
_MANY = 5


class Theory:
    """`lemmas` are the claims that may be cited. Their facts have their names as sources."""

    def __init__(self, run: Run, lemmas: Mapping[str, Expr]) -> None:
        self.run, self.lemmas = run, lemmas
        self.by_squares: Callable[[Context, Condition], Fact | None] = lambda context, condition: None
        # Values of the constants at which some goal had no multipliers.
        self.misses: list[dict[Atom, Any]] = []
        # Why no proof was found, where that is more than a lack of multipliers.
        self.obstacle = ""
        self._patterns: dict[Fact, list[Pattern]] = {}
        self._multipliers: dict[Poly, list[dict[Poly, Poly]]] = {}

    @cached_property
    def iterates(self) -> frozenset[str]:
        return frozenset(filter(self.run.lowering.is_iterate, self.run.statement.rules))

    def steps(self, atom: Atom) -> list[Poly]:
        """The indices of an iterate that its rules step."""
        if not self.run.is_iterate(atom) or is_plain(atom):
            return []
        rules, indices = self.run.statement.rules[atom.name], self.run.parts(atom)[1]
        stepped = [
            n
            for n in range(len(indices))
            if any(r.pattern[n].variable and r.pattern[n].offset for r in rules)
        ]
        return [indices[n] for n in stepped or [0]]

    def is_over_time(self, atom: Atom) -> bool:
        """Whether it is a sum, or a least or greatest term, over the steps of a run."""
        return atom.op in SERIES and any(
            atom.args[0] in n.free for inner in atom.inside for n in self.steps(inner)
        )

    def at(self, context: Context) -> "Knowledge":
        return context.remembered(self, lambda: Knowledge(self, context))

    def patterns(self, fact: Fact) -> list[Pattern]:
        if fact not in self._patterns:
            self._patterns[fact] = list(patterns(fact))
        return self._patterns[fact]

    def remember(self, goal: Poly, multipliers: dict[Poly, Poly]) -> None:
        self._multipliers.setdefault(goal, []).append(multipliers)

    def remembered(self, goal: Poly) -> list[dict[Poly, Poly]]:
        return self._multipliers.get(goal, [])


class Knowledge:
    """Called with a condition, it says whether that is shown."""

    def __init__(self, theory: Theory, context: Context) -> None:
        self.theory, self.context = theory, context
        self._proved: dict[Condition, Fact | None] = {}
        # What has been shown of floors, which z3 would not find again.
        self._remainders: dict[Fact, None] = {}
        self._calculations: dict[Any, Calculation] = {}

    def __call__(self, condition: Condition) -> bool:
        return condition == TRUE or self.fact(condition) is not None

    def fact(self, condition: Condition, context: Context | None = None) -> Fact | None:
        """If it is quickly shown, or is a sum of squares."""
        context = context or self.context
        is_quadratic = any(atom.op == "dot" for atom in condition.inside)
        found = self._proved.get(condition) or context.holds(condition)
        if found or not is_quadratic:
            return found
        return context.remembered(("squares", condition), lambda: self.theory.by_squares(context, condition))

    def proved(self, condition: Condition) -> Fact | None:
        """By the prover of facts about numbers. From then on it counts as quickly shown."""
        if condition not in self._proved:
            self._proved[condition] = self._prove(condition)
        return self._proved[condition]

    def _prove(self, condition: Condition) -> Fact | None:
        context, session = self.context, self.context.session
        facts = [
            fact
            for fact in (*context.facts, *self._remainders)
            if not any(a.is_vector and a.name.startswith("#") for a in fact.condition.inside)
        ]
        plain = context.remembered(
            ("plain", is_plain(condition), len(self._remainders)),
            lambda: Context(
                session, facts if not is_plain(condition) else [f for f in facts if is_plain(f.condition)]
            ),
        )
        found = self.fact(condition)
        for depth in () if found else (1, 4):
            with suppress(TooMuchWork), session.charging(session.effort.allowance(_SCALAR_WORK * depth)):
                found = found or Prover(QUICK).prove(plain, condition, depth) or _eliminated(plain, condition)
        return found

    @cached_property
    def patterns(self) -> list[Pattern]:
        return [pattern for fact in self.context.facts for pattern in self.theory.patterns(fact)]

    @cached_property
    def values(self) -> dict[Atom, Poly]:
        """The atoms that have names, and the whole numbers that an equation gives, for choice the proof's own."""
        found: dict[Atom, Poly] = {}
        for condition in (fact.condition for fact in self.context.facts if fact.condition.op == "eq"):
            poly = condition.args[0]
            if len(poly.terms) == 2 and len(poly.atoms) == 2 and (named := _named(poly)):
                found[named[0]] = named[1]
            for atom in sorted(poly.atoms, key=lambda atom: not atom.name.startswith("%")):
                line = poly.linear_in(atom) if atom.op == "integer" and atom not in found else None
                if (
                    line
                    and line[0].value in (1, -1)
                    and line[1].is_whole
                    and found.keys().isdisjoint(line[1].atoms)
                ):
                    found[atom] = -line[0] * line[1]
                    break
        return found

    def calculation(self, steering: Steering) -> Calculation:
        key = steering.unfolded, steering.telescoped, steering.orthogonal
        if key not in self._calculations:
            steering = replace(steering, values=self.values)
            if first := next(iter(self._calculations.values()), None):
                self._calculations[key] = first.steered(steering)
            else:
                self._calculations[key] = Calculation(self.theory.run, steering, self)
        return self._calculations[key]

    def comparisons(self, atoms: Iterable[Atom]) -> list[Condition]:
        """The plain comparisons that are known, with those about these entries."""
        atoms = list(subatoms(*atoms, bound=False))
        entries = [atom for atom in atoms if atom.is_entry]
        facts = [*self.context.facts, *(self.context.instances(entries, vectors=False) if entries else ())]
        plain = [
            f for f in facts if is_plain(f.condition) and not any(a.is_opaque for a in f.condition.inside)
        ]
        stated = [p for fact in plain for p in self.theory.patterns(fact) if not p.variables]
        # A lemma adds nothing to hypotheses that are all rational, and would only bend their box.
        idle = [p for p in stated if not p.fact.sources.isdisjoint(self.theory.lemmas)]
        is_rational = all(_is_rational(p.relation) for p in stated if p not in idle)
        units = [
            p.relation
            for p in stated
            if all(map(self, p.guards)) and not (is_rational and p in idle and _is_rational(p.relation))
        ]
        floors = [*filter(None, map(self.proved, _about_floors([a for a in atoms if a.op == "floor"])))]
        self._remainders |= dict.fromkeys(floors)
        units += [fact.condition for fact in floors]
        apart = [fact.condition.args[0] for fact in plain if fact.condition.op == "ne"]
        units += filter(self, [gt(poly * side) for poly in apart for side in (1, -1)])
        calculation = self.calculation(Steering())
        found = [compare(unit.op, calculation.normal(unit.args[0])) for unit in units]
        return [condition for condition in found if condition.op in RELATIONS]

    @cached_property
    def alternatives(self) -> list[Condition]:
        """The plain facts that are no bounds."""
        facts = [fact.condition for fact in self.context.facts if fact.condition.op in ("ne", "or")]
        return [fact for fact in facts if is_plain(fact) and is_numeric(fact)]

    def variance(self, error: Atom) -> tuple[Pattern, dict[Atom, Poly]] | None:
        """The bound on the variance of an oracle's error, and the values that make it about this entry."""
        for pattern in self.patterns:
            is_law = not pattern.fact.sources and len(pattern.variables) == len(error.args)
            if is_law and any(atom.name == error.name for atom in pattern.relation.inside):
                return pattern, dict(zip(pattern.variables, error.args, strict=True))
        return None


def _eliminated(context: Context, condition: Condition) -> Fact | None:
    """By eliminating one constant after another. Where they are many, that often works and z3 does not."""
    if condition.op not in ("ge", "gt") or len(condition.args[0].atoms) < _MANY:
        return None
    ground = Ground.of(context, condition)
    facts = {f.condition: f for f in ground.query() if f.condition.op in ("ge", "gt", "eq")}
    absurdity = context.session.by_signs(facts, list)
    return absurdity and ground.proving(absurdity)


def _named(poly: Poly) -> tuple[Atom, Poly] | None:
    """If it is the difference of an atom and its name."""
    for atom, name in (poly.atoms, poly.atoms[::-1]):
        is_name = is_plain(name) and not name.is_whole and all(v.name.startswith("%") for v in name.free)
        if is_name and atom.op != "dot" and not is_plain(atom) and eq(poly) == eq(atom.poly, name.poly):
            return atom, name.poly
    return None


def _is_rational(relation: Condition) -> bool:
    return all(atom.is_variable or atom.op == "inverse" for atom in relation.inside)


def _about_floors(floors: Sequence[Atom]) -> Iterator[Condition]:
    """What may hold of remainders, such as the steps since the last exchange."""
    for floor in floors:
        for inverse in [atom for atom in floor.args[0].atoms if atom.op == "inverse"][:1]:
            divisor, line = inverse.args[0], floor.args[0].linear_in(inverse)
            if line and not line[1].terms:
                remainder = line[0] - divisor * floor.poly
                yield from (ge(remainder), ge(divisor - 1, remainder))
    yield from (eq(a.poly - b.poly, n) for a, b in combinations(floors, 2) for n in (0, 1, -1))
