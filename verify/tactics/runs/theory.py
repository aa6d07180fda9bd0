"""What one search for a proof about a run shares, and what is known at one place in it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from verify.algebra import build, lemmas
from verify.algebra.build import TRUE, compare, eq, gt
from verify.algebra.terms import RELATIONS, SERIES, Atom, Condition, Poly, subatoms
from verify.errors import TooMuchWork
from verify.kernel.run import Run
from verify.kernel.runs.calculation import Calculation, Steering
from verify.language.tree import Expr, Kind, walk
from verify.tactics.context import Context, each
from verify.tactics.facts import Fact, assumed, instances_of, replaced
from verify.tactics.ground import Ground
from verify.tactics.instances import is_quantified
from verify.tactics.points import is_numeric
from verify.tactics.prover import QUICK, Prover
from verify.tactics.runs.patterns import Pattern, patterns
from verify.tactics.runs.terms import is_plain

# The source of an induction's hypothesis.
BEFORE = "the step before"
_SCALAR_WORK = 500_000
_MANY = 5


class Theory:
    """`lemmas` are the claims that may be cited. Their facts have their names as sources."""

    def __init__(self, run: Run, lemmas: Mapping[str, Expr], families: Mapping[Condition, Condition]) -> None:
        self.run, self.lemmas, self.families = run, lemmas, families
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

    @cached_property
    def axioms(self) -> list[Pattern]:
        return [pattern for axiom in self.run.axioms for pattern in patterns(assumed(axiom))]

    @cached_property
    def has_sets(self) -> bool:
        return any(part.kind is Kind.REGION for tree in self.run.statement.trees for part in walk(tree))

    def is_membership(self, condition: Condition) -> bool:
        """Whether it reads the distance to a set."""
        symbols = self.run.statement.symbols
        return self.has_sets and any(
            a.name in symbols and symbols[a.name].sort == "set" for a in condition.inside
        )

    @cached_property
    def _gauges(self) -> frozenset[str]:
        """The recurrences of numbers that read vectors, such as a sum of squared gradients."""
        statement = self.run.statement
        bodies = {name: [rule.body for rule in statement.rules[name]] for name in self.iterates}
        return frozenset(
            name
            for name, own in bodies.items()
            for rules in (own, *[[r.body for r in statement.rules.get(n, ())] for n in statement.reach(*own)])
            if any(part.kind is Kind.VECTOR for body in rules for part in walk(body))
        )

    def moves(self, atom: Atom) -> bool:
        """Whether it is a state of the run, and not a term of a sequence of constants."""
        return self.run.is_iterate(atom) and (not is_plain(atom) or atom.name in self._gauges)

    def steps(self, atom: Atom) -> list[Poly]:
        """The indices of an iterate that its rules step."""
        if not self.moves(atom):
            return []
        rules, indices = self.run.statement.rules[atom.name], self.run.parts(atom)[1]
        return [indices[n] for n in sorted({n for rule in rules for n in rule.stepped}) or [0]]

    def times(self, atom: Atom) -> list[Poly]:
        """Those, and before them its indices of outer loops."""
        steps, rules = self.steps(atom), self.run.statement.rules
        names = {rule.pattern[n].variable for own in rules.values() for rule in own for n in rule.stepped}
        slots = zip(rules[atom.name][0].pattern, self.run.parts(atom)[1], strict=True) if steps else ()
        return list(dict.fromkeys([*[index for slot, index in slots if slot.variable in names], *steps]))

    def is_over_time(self, atom: Atom) -> bool:
        """Whether it is a sum, or a least or greatest term, over the steps of a run."""
        return atom.op in SERIES and any(
            atom.args[0] in n.free for inner in atom.inside for n in self.times(inner)
        )

    def at(self, context: Context) -> Knowledge:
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
        # What has been shown of floors and of entries, which z3 would be slow to find again.
        self._derived: dict[Fact, None] = {}
        self._calculations: dict[Any, Calculation] = {}

    def __call__(self, condition: Condition) -> bool:
        return condition == TRUE or self.fact(condition) is not None

    def fact(self, condition: Condition, context: Context | None = None) -> Fact | None:
        """If it is quickly shown, or is a sum of squares."""
        context = context or self.context
        is_quadratic = any(atom.op == "dot" for atom in condition.inside) or self.theory.is_membership(
            condition
        )
        found = self._proved.get(condition) or context.holds(condition) or self._total(condition, context)
        if found or not is_quadratic:
            return found
        return context.remembered(("squares", condition), lambda: self.theory.by_squares(context, condition))

    def _total(self, condition: Condition, context: Context) -> Fact | None:
        """An equation for a sum, such as that weights add up to 1, from the facts about that sum."""
        sums = (
            {atom for atom in condition.args[0].atoms if atom.op == "sum"} if condition.op == "eq" else set()
        )
        ground = [fact for fact in context.facts if sums and not is_quantified(fact.condition)]
        equations = [f for f in ground if f.condition.op == "eq" and sums <= {*f.condition.args[0].atoms}]
        if not equations:
            return None
        facts = [*equations, *[fact for fact in ground if is_plain(fact.condition)]]
        return context.remembered(
            ("total", condition), lambda: Prover(QUICK).prove(Context(context.session, facts), condition, 1)
        )

    def proved(self, condition: Condition) -> Fact | None:
        """By the prover of facts about numbers. From then on it counts as quickly shown."""
        if condition not in self._proved:
            self._proved[condition] = self._prove(condition)
        return self._proved[condition]

    def sign_sums(self, poly: Poly) -> None:
        """Find the sign of each denominator that has several sums. Their terms may have one, though each has none."""
        for below in (atom.args[0] for atom in poly.atoms if atom.op == "inverse"):
            if (
                below.height
                and below.parts()[1:]
                and (fact := self.proved(gt(-below)) or self.proved(gt(below)))
            ):
                self._kept(fact)

    def beside(self, facts: Sequence[Fact]) -> Knowledge:
        """These facts in place of those that are quantified and about vectors."""
        kept = [f for f in self.context.facts if is_plain(f.condition) or not is_quantified(f.condition)]
        return Knowledge(self.theory, Context(self.context.session, [*kept, *facts]))

    def _prove(self, condition: Condition) -> Fact | None:
        context, session = self.context, self.context.session
        facts = [
            fact
            for fact in (*context.facts, *self._derived)
            if not any(a.is_vector and a.name.startswith("#") for a in fact.condition.inside)
        ]
        plain = context.remembered(
            ("plain", is_plain(condition), len(self._derived)),
            lambda: Context(
                session, facts if not is_plain(condition) else [f for f in facts if is_plain(f.condition)]
            ),
        )
        found = self.fact(condition)
        for depth in () if found else (1, 4):
            effort = session.effort.allowance(_SCALAR_WORK * depth)
            with suppress(TooMuchWork), session.charging(effort):
                found = found or Prover(QUICK).prove(plain, condition, depth) or _eliminated(plain, condition)
            session.effort.spend(0 if found else effort.spent, "facts about the constants")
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
        return found | dict(self._quotients())

    def _quotients(self) -> Iterator[tuple[Atom, Poly]]:
        """Where it is known whether a size divides a step: its quotient, from that of the step before."""
        for case in (fact for fact in self.context.facts if fact.condition.op in ("eq", "ne")):
            for floor in (
                a for a in case.condition.args[0].atoms if a.op == "floor" and a.args[0].parts()[1:]
            ):
                for fact in self._division(floor):
                    if fact.condition.op == "eq" and (line := fact.condition.args[0].linear_in(floor)):
                        self._kept(replaced(case.condition, {floor: -line[0] * line[1]}, fact).forward(case))
                        yield floor, -line[0] * line[1]

    def _division(self, floor: Atom) -> list[Fact]:
        """What holds of a quotient of whole numbers, such as the rounds so far."""
        found = []
        for inverse in [atom for atom in floor.args[0].atoms if atom.op == "inverse"][:1]:
            size, line = inverse.args[0], floor.args[0].linear_in(inverse)
            if line and not line[1].terms and line[0].is_whole and size.is_whole:
                found = [*filter(None, map(self.context.unit, instances_of(lemmas.division, line[0], size)))]
        return list(map(self._kept, found))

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
        divided = [fact.condition for floor in atoms if floor.op == "floor" for fact in self._division(floor)]
        entries = [atom for atom in atoms if atom.is_entry]
        entries += [atom for atom in subatoms(*entries) if atom.is_variable and atom.name.startswith("%")]
        facts = [*self.context.facts, *(self.context.instances(entries, vectors=False) if entries else ())]
        plain = [
            f for f in facts if is_plain(f.condition) and not any(a.is_opaque for a in f.condition.inside)
        ]
        plain = [f for f in plain if f.sources.isdisjoint(self.theory.lemmas) or {*_entries(f)} <= {*entries}]
        stated = [p for fact in plain for p in self.theory.patterns(fact) if not p.variables]
        # A lemma adds nothing to hypotheses that are all rational, and would only bend their box.
        idle = [p for p in stated if not p.fact.sources.isdisjoint(self.theory.lemmas)]
        is_rational = all(_is_rational(p.relation) for p in stated if p not in idle)
        kept = [p for p in stated if not (is_rational and p in idle and _is_rational(p.relation))]
        units = [fact.condition for fact in map(self._unit, kept) if fact]
        units += [
            *divided,
            *[f.condition for f in self._derived if f.condition.height and f.condition.op == "gt"],
        ]
        apart = [fact.condition.args[0] for fact in plain if fact.condition.op == "ne"]
        units += filter(self, [gt(poly * side) for poly in apart for side in (1, -1)])
        calculation = self.calculation(Steering())
        found = [compare(unit.op, calculation.normal(unit.args[0])) for unit in units]
        return [condition for condition in found if condition.op in RELATIONS]

    def _unit(self, pattern: Pattern) -> Fact | None:
        """Its comparison, if its guards hold."""
        context = self.context
        wider = context.remembered(
            len(self._derived), lambda: Context(context.session, [*context.facts, *self._derived], context)
        )
        guards = each(build.both(*pattern.guards), (self.fact(g) or wider.holds(g) for g in pattern.guards))
        fact = guards and pattern.fact.giving(pattern.relation, guards)
        return fact and (self._kept(fact) if any(_entries(fact)) else fact)

    def _kept(self, fact: Fact) -> Fact:
        """From now on it is quickly shown, and the prover of facts starts from it."""
        self._proved[fact.condition], self._derived[fact] = fact, None
        return fact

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


def _entries(fact: Fact) -> Iterator[Atom]:
    return (atom for atom in fact.condition.inside_unbound if atom.is_entry)


def _named(poly: Poly) -> tuple[Atom, Poly] | None:
    """If it is the difference of an atom and its name."""
    for atom, name in (poly.atoms, poly.atoms[::-1]):
        is_name = is_plain(name) and not name.is_whole and all(v.name.startswith("%") for v in name.free)
        if is_name and atom.op != "dot" and not is_plain(atom) and eq(poly) == eq(atom.poly, name.poly):
            return atom, name.poly
    return None


def _is_rational(relation: Condition) -> bool:
    return all(atom.is_variable or atom.op == "inverse" for atom in relation.inside)
