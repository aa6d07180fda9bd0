"""A box that covers the constants which the hypotheses allow, with each limited by those before it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import permutations, product
from math import prod
from typing import Any, NamedTuple

from gmpy2 import iroot, mpq

from verify.algebra import build
from verify.algebra.build import between, compare, ge, gt, ne, substitute
from verify.algebra.factors import imported
from verify.algebra.ratios import Ratio, generators, image
from verify.algebra.terms import ONE, SORTS, ZERO, Atom, Condition, Poly, as_poly, subatoms
from verify.effort import Effort
from verify.errors import Unsupported
from verify.kernel.runs.region import coordinate, place
from verify.tactics.runs.samples import TrueValues
from verify.tactics.runs.scaling import variables

_ROOT_DIGITS = 10**6
_WIDER = 4


@dataclass
class Split(Exception):
    """The proof needs the two cases of a condition."""

    condition: Condition


class _Constraint(NamedTuple):
    poly: Any
    is_strict: bool
    # 0 if it was stated, 1 if it follows from those, and 2 if it only says that a whole number is at least 1.
    rank: int


class _Limit(NamedTuple):
    value: Ratio
    is_strict: bool
    rank: int


class _Choice(NamedTuple):
    variable: int
    is_reciprocal: bool
    lows: list[_Limit]
    highs: list[_Limit]
    dropped: list[_Constraint]


@dataclass
class Cell:
    # As the kernel takes it: coordinates and a table, or the constants alone.
    written: tuple[Any, ...]
    constants: Sequence[Atom]
    # The places in the box, in terms of the constants.
    places: dict[Atom, Poly]
    # Where the box is wider than the hypotheses: conditions whose cases would each have a closer one.
    refinements: list[Condition] = field(default_factory=list)
    # Whether a lower limit may pass an upper one, which puts points in the box that the hypotheses exclude.
    is_twisted: bool = False
    # If it is no box: where the constants may be.
    values: TrueValues | None = None

    @property
    def is_box(self) -> bool:
        return not (self.refinements or self.is_twisted)


def as_term(value: Ratio, atoms: Sequence[Atom]) -> Poly:
    padded = [*atoms] or [place(0)]
    return imported(value.above, padded) * build.inverse(imported(value.below, padded))


def fraction(poly: Poly, values: dict[Atom, Ratio], one: Ratio) -> Ratio:
    return image(poly, one, lambda a: values[a] if a in values else fraction(a.args[0], values, one) ** -1)


def simplified(above: Poly, below: Poly = ONE) -> Poly:
    """A quotient in lowest terms. It equals the quotient only where no denominator is 0."""
    atoms = unknowns([*above.atoms, *below.atoms])
    one, variables = generators(len(atoms))
    top, bottom = (fraction(poly, dict(zip(atoms, variables, strict=True)), one) for poly in (above, below))
    return as_term(top / bottom, atoms) if bottom else ZERO


def unknowns(atoms: Iterable[Atom]) -> list[Atom]:
    """The atoms that become variables, inner ones first."""
    found: dict[Atom, None] = {}
    for atom in atoms:
        if atom.op in ("inverse", "root"):
            found |= dict.fromkeys(unknowns(atom.args[0].atoms))
        if atom.op != "inverse":
            found[atom] = None
    return list(found)


def cells(
    wanted: Iterable[Atom], facts: Sequence[Condition], holds: Callable[[Condition], bool]
) -> Iterator[Cell]:
    """`facts` are comparisons of constants. If they make no box, the boxes that they make without one come first."""
    wanted = list(wanted)
    needed = unknowns(wanted)
    for inverse in (a for atom in wanted for a in (atom, *atom.inside_unbound) if a.op == "inverse"):
        if inverse in wanted and not holds(ne(inverse.args[0])):
            raise Split(ne(inverse.args[0]))
    stated = [part for fact in facts for part in _without_branches(fact, needed, holds)]
    stated = _without_idle(stated, needed)
    atoms, used = dict.fromkeys(needed), list[Condition]()
    while new := [c for c in stated if c not in used and _bears_on(c, atoms, holds)]:
        used += new
        atoms |= dict.fromkeys(unknowns(atom for c in new for atom in c.args[0].atoms))
    used += [
        bound for atom in atoms if not atom.is_variable or atom in needed for bound in _bounds(atom, holds)
    ]
    used = list(dict.fromkeys(used))
    whole = _Builder(list(atoms), needed, holds).built(used)
    ties = [
        fact
        for fact in reversed(used)
        if fact.op != "eq" and fact.args[0].atoms[1:] and not fact.args[0].is_whole
    ]
    wider = (
        _Builder(list(atoms), needed, holds).built([c for c in used if c != tie]) for tie in ties[:_WIDER]
    )
    yield from (own for own in (wider if whole.refinements else ()) if own.is_box)
    if whole.is_twisted:
        # Limits may cross where a size is at least 1, and not where it is only above 0.
        relaxed = [
            Atom("gt", (c.args[0] + 1,))
            if c.op == "ge" and c.args[0].is_whole and not c.args[0].atoms[1:]
            else c
            for c in used
        ]
        yield _Builder(list(atoms), needed, holds).built(relaxed, counts=False)
    yield whole


def free_cell(
    wanted: Iterable[Atom], facts: Sequence[Condition], holds: Callable[[Condition], bool], effort: Effort
) -> Cell | None:
    """With the constants at their true values. None if no such values are found."""
    atoms = unknowns(wanted)
    used, reached = list[Condition](), {*subatoms(*atoms)}
    while new := [fact for fact in facts if fact not in used and _is_tied(fact, reached)]:
        used, reached = used + new, reached.union(subatoms(*new))
    values = TrueValues(atoms, used, partial(_bounds, holds=holds), effort)
    with suppress(Unsupported):
        if atoms and values.trial.size:
            return Cell(
                (tuple(atoms),), atoms, {place(n): a.poly for n, a in enumerate(atoms)}, values=values
            )
    return None


def _is_tied(fact: Condition, atoms: set[Atom]) -> bool:
    return any(atom in atoms and (atom.op in SORTS or atom.op == "dot") for atom in fact.inside)


def _without_branches(
    fact: Condition, needed: list[Atom], holds: Callable[[Condition], bool]
) -> Iterator[Condition]:
    """A bound by a minimum is a bound by each of its arms."""
    branch = next((atom for atom in fact.args[0].atoms if atom.op == "if" and atom not in needed), None)
    if branch is None:
        yield fact
    for arm in branch.args[1:] if branch else ():
        own = substitute(fact, {branch: arm})  # type: ignore[dict-item]
        if own.op == fact.op and holds(own):
            yield from _without_branches(own, needed, holds)


def _without_idle(facts: list[Condition], needed: list[Atom]) -> list[Condition]:
    """A symbol that is not needed, and that one fact ties to the others, can be chosen to suit that fact."""
    for atom in [
        atom for fact in facts for atom in fact.args[0].atoms if atom.op == "real" and atom not in needed
    ]:
        own = [fact for fact in facts if atom in fact.inside]
        tied = [fact for fact in own if fact.args[0] != atom.poly]
        if (
            len(tied) == 1
            and (line := tied[0].args[0].linear_in(atom))
            and line[0].ordered[-1][1] < 0 < len(line[1].terms) < 2
        ):
            return _without_idle([fact for fact in facts if fact not in own], needed)
    return facts


def _bears_on(fact: Condition, atoms: dict[Atom, None], holds: Callable[[Condition], bool]) -> bool:
    own = unknowns(fact.args[0].atoms)
    is_simple = all(atom in atoms or atom.op in ("integer", "real", "root") for atom in own)
    inverses = (atom for atom in fact.args[0].atoms if atom.op == "inverse")
    return (
        is_simple and not atoms.keys().isdisjoint(own) and all(holds(ne(atom.args[0])) for atom in inverses)
    )


def _bounds(atom: Atom, holds: Callable[[Condition], bool]) -> Iterator[Condition]:
    """What is known of one atom by itself."""
    value = atom.poly
    if atom.op == "root" and (number := atom.args[0].value) is not None:
        degree = build.root_degree(atom)
        below = mpq(iroot(int(number * _ROOT_DIGITS**degree), degree)[0], _ROOT_DIGITS)
        yield from build.conjuncts(between(below, value, below + mpq(1, _ROOT_DIGITS)))
        return
    tests = (
        [gt(value), ge(value)]
        if atom.is_variable or atom.op == "root"
        else [ge(value, 1), gt(value), ge(value)]
    )
    yield from [*filter(holds, tests)][:1] or filter(holds, [ge(-value)] * (not atom.is_variable))
    yield from filter(holds, [ge(ONE, value)] * (not atom.is_variable and atom.op != "root"))


class _Builder:
    def __init__(self, atoms: list[Atom], needed: list[Atom], holds: Callable[[Condition], bool]) -> None:
        self.needed, self.known = needed, holds
        # One more for each root, in case its equation is a conic.
        spare = [Atom("real", name=f"%slope {n}") for n, atom in enumerate(atoms) if atom.op == "root"]
        self.atoms, self.slopes = [*atoms, *spare], dict[Atom, Poly]()
        self.one, self.variables = generators(len(self.atoms))
        self.values = dict(zip(atoms, self.variables, strict=False))
        # The variables that are at least 0, with whether they are above it.
        self.positive: dict[int, bool] = {}
        # Those that are at least 1.
        self.counts: set[int] = set()
        self.refinements: list[Condition] = []

    def holds(self, condition: Condition) -> bool:
        return self.known(substitute(condition, self.slopes) if self.slopes else condition)

    def _image(self, poly: Poly) -> Ratio:
        return fraction(poly, self.values, self.one)

    def _term(self, value: Ratio) -> Poly:
        return as_term(value, self.atoms)

    def built(self, facts: list[Condition], counts: bool = True) -> Cell:
        for n, atom in enumerate(self.values):
            if self.holds(ge(atom.poly)) and (counts or not atom.is_whole or self.holds(gt(atom.poly))):
                self.positive[n] = self.holds(gt(atom.poly))
                is_count = (
                    atom.is_whole
                    or ge(atom.poly, 1) in facts
                    or (atom.op == "root" and self.holds(ge(atom.poly, 1)))
                )
                self.counts |= {n} if self.positive[n] and is_count and counts else set()
        self._without_roots(facts)
        for fact in (fact for fact in facts if fact.op == "eq"):
            self._solve(self._image(fact.args[0]))
        constraints: list[_Constraint] = []
        for fact in (fact for fact in facts if fact.op in ("ge", "gt")):
            poly = fact.args[0]
            is_count = (
                fact.op == "ge"
                and poly.is_whole
                and poly.offset == -1
                and len(self._image(poly).above) > len(poly.terms)
            )
            constraints += self._factors(self._image(poly), fact.op == "gt", 2 * is_count)
            constraints += self._factors(self._image(poly + 1), True, 0) if is_count else []
        free = sorted(set().union(*map(variables, self.values.values())))
        constraints += [
            _Constraint(self.variables[n].above, s, 0) for n, s in self.positive.items() if n in free
        ]
        return self._cell(self._eliminated(free, constraints))

    def _without_roots(self, facts: list[Condition]) -> None:
        """Each root becomes a variable, or else the ratio of two that the facts have only as a ratio."""
        roots = [atom for atom in self.values if atom.op == "root" and atom.args[0].value is None]
        signs = {r: side for r in roots for side in (-1, 1) if self.holds(ge(r.args[0] * side))}
        polys = [
            own.args[0] for fact in facts for own in (fact, *fact.inside) if own.op != "root" and own.args[:1]
        ]
        monomials = [
            dict(m) for poly in polys if isinstance(poly, Poly) and not poly.atom for m in poly.terms
        ]
        pairs = permutations([root for root in signs if root not in self.needed], 2)
        # Roots of the same symbols go together, as in sqrt((1 - p)/p).
        for top, bottom in sorted(pairs, key=lambda pair: pair[0].free.isdisjoint(pair[1].free)):
            inverse = build.inverse(bottom.poly).atoms[0]
            powers = {(own.get(top, 0) - own.get(inverse, 0), own.get(bottom, 0)) for own in monomials}
            is_ratio = (
                powers == {(0, 0)} and any(top in own for own in monomials) and top.args[1] == bottom.args[1]
            )
            if is_ratio and {top, bottom} <= signs.keys():
                new = len(self.values) + len(self.slopes)
                self.slopes[self.atoms[new]], self.positive[new] = (
                    top.poly * inverse.poly,
                    self.holds(gt(top.poly)),
                )
                self._replace({self.atoms.index(top): self.variables[new] * self.values[bottom]})
                above, below = (self._image(root.args[0]) * signs.pop(root) for root in (top, bottom))
                self._solve(self.variables[new] ** build.root_degree(top) * below - above)
        for root, side in signs.items():
            self._solve(self.values[root] ** build.root_degree(root) - self._image(root.args[0]) * side)

    def _solve(self, equation: Ratio) -> None:
        """Replace a variable that the equation has to the first power."""
        poly = equation.above
        linear = [n for n, degree in enumerate(poly.degrees()) if degree == 1]
        slopes = {n: poly.derivative(n) for n in linear}
        for n in sorted(
            linear, key=lambda n: (self.atoms[n].op == "root", len(slopes[n]), self.atoms[n] in self.needed)
        ):
            if self._sign(slopes[n], strictly=True):
                self._replace({n: Ratio(-poly.subs({n: 0}), slopes[n])})
                return
        self._solve_conic(poly)

    def _solve_conic(self, poly: Any) -> None:
        """Two variables go for the slope of the line from a rational point that the constants never reach."""
        new = len(self.values) + len(self.slopes)
        pairs = [
            (x, y) for x, y in permutations(sorted(variables(Ratio(poly))), 2) if self.atoms[y].op == "root"
        ]
        for x, y in (pair for pair in pairs if new < len(self.atoms) and self.positive.keys() >= set(pair)):
            square = self.atoms[y].args[0].offset
            depth = build.root(ONE * square, 2).value if square > 0 else None
            if not depth or max(powers[x] + powers[y] for powers in poly.monoms()) != 2:
                continue
            shift = self._image(ONE * depth).above / self._image(ONE * depth).below
            slope, run, *_ = (self.variables[n].above for n in (new, y))
            line = [
                slope * (run + shift) if n == x else variable.above
                for n, variable in enumerate(self.variables)
            ]
            rest, remainder = divmod(poly.compose(*line), run + shift)
            if not remainder.is_zero():
                continue
            height = Ratio(-rest.subs({y: 0}), rest.derivative(y))
            self.slopes[self.atoms[new]] = self.atoms[x].poly * build.inverse(self.atoms[y].poly + depth)
            self.positive[new] = self.positive[x]
            self._replace({x: self.variables[new] * (height + Ratio(shift)), y: height})
            return

    def _replace(self, values: dict[int, Ratio]) -> None:
        table = {atom: values.get(n, self.variables[n]) for n, atom in enumerate(self.atoms)}
        self.values = {atom: self._composed(value, table) for atom, value in self.values.items()}

    def _composed(self, value: Ratio, table: dict[Atom, Ratio]) -> Ratio:
        above, below = (
            image(imported(poly, self.atoms), self.one, table.__getitem__)
            for poly in (value.above, value.below)
        )
        return above / below

    def _evident(self, poly: Any, strictly: bool = False) -> int:
        """The sign of a polynomial whose terms all have one."""
        signs = {c > 0 for c in poly.coeffs()}
        monomials = [[(n, power) for n, power in enumerate(powers) if power] for powers in poly.monoms()]
        if len(signs) != 1 or not all(
            n in self.positive or power % 2 == 0 for m in monomials for n, power in m
        ):
            return 0
        is_strict = any(all(self.positive.get(n) for n, _ in monomial) for monomial in monomials)
        return 0 if strictly and not is_strict else 1 if True in signs else -1

    def _sign(self, poly: Any, strictly: bool = False) -> int:
        if sign := self._evident(poly, strictly):
            return sign
        term, op = imported(poly, self.atoms), "gt" if strictly else "ge"
        return next((side for side in (1, -1) if self.holds(compare(op, term * side))), 0)

    def _factors(self, value: Ratio, is_strict: bool, rank: int) -> list[_Constraint]:
        """That a value is not negative, as the signs of its factors. Those that are evident are left out."""
        sign, unknown = 1, []
        for poly in (value.above, value.below) if value else ():
            content, factors = poly.factor()
            sign *= 1 if content > 0 else -1
            for factor in (factor for factor, n in factors if n % 2):
                sign *= self._evident(factor) or 1
                unknown += [] if self._evident(factor) else [factor]
        # The longest factor has the sign that the others leave it.
        *others, last = sorted(unknown, key=lambda factor: len(variables(Ratio(factor)))) or [None]
        signs = [(factor, self._sign(factor)) for factor in others]
        found = [_Constraint(f * s, bool(self._sign(f, strictly=True)), rank) for f, s in signs if s]
        if last is not None and all(s for _, s in signs):
            found.append(_Constraint(last * sign * prod(s for _, s in signs), is_strict, rank))
        return found

    def _choice(self, n: int, is_reciprocal: bool, constraints: list[_Constraint]) -> _Choice:
        choice = _Choice(n, is_reciprocal, [_Limit(self.one * 0, True, 0)] * is_reciprocal, [], [])
        for constraint in (c for c in constraints if c.poly.degrees()[n] > 0):
            slope, rest = constraint.poly.derivative(n), constraint.poly.subs({n: 0})
            slope, rest = (rest, slope) if is_reciprocal else (slope, rest)
            if slope.is_zero():
                continue
            if constraint.poly.degrees()[n] == 1 and (sign := self._sign(slope, strictly=True)):
                limit = _Limit(Ratio(-rest, slope), constraint.is_strict, constraint.rank)
                (choice.lows if sign > 0 else choice.highs).append(limit)
            else:
                choice.dropped.append(constraint)
        return choice._replace(lows=self._binding(choice.lows, 1), highs=self._binding(choice.highs, -1))

    def _binding(self, limits: list[_Limit], side: int, is_asked: bool = False) -> list[_Limit]:
        def covers(one: _Limit, other: _Limit) -> bool:
            gap = (one.value - other.value) * side
            if not gap:
                return one.is_strict >= other.is_strict
            shifted = [u.above + int(n in self.counts) for n, u in enumerate(self.variables)]
            is_evident = self._evident(gap.above.compose(*shifted)) * self._evident(gap.below) > 0
            return is_evident or (is_asked and self.holds(ge(self._term(gap))))

        kept: list[_Limit] = []
        for limit in sorted(limits, key=lambda limit: limit.rank):
            if not any(covers(other, limit) for other in kept):
                kept = [*(other for other in kept if not covers(limit, other)), limit]
        return kept

    def _cost(self, choice: _Choice) -> tuple[Any, ...]:
        atom, sides = self.atoms[choice.variable], (choice.lows, choice.highs)
        stated = sum(max(sum(not limit.rank for limit in side) - 1, 0) for side in sides)
        others = sum(len(side[1:]) for side in sides)
        # A limit other than 0 makes the constant a sum in the box, and so its multipliers less plain.
        shifts = any(limit.value for limit in choice.lows)
        is_wanted = any(choice.variable in variables(self.values[own]) for own in self.needed)
        return (
            sum(not c.rank for c in choice.dropped),
            is_wanted,
            stated,
            any(c.rank == 1 for c in choice.dropped),
            shifts * (1 if atom.is_whole else 2),
            others,
            not choice.highs,
            choice.is_reciprocal,
            -choice.variable,
        )

    def _eliminated(self, free: list[int], constraints: list[_Constraint]) -> list[_Choice]:
        """Fourier–Motzkin. The variable that goes first is limited by all the others."""
        order: list[_Choice] = []
        while free:
            choices = [
                self._choice(n, r, constraints)
                for n in free
                for r in (False, True)[: 1 + bool(self.positive.get(n))]
            ]
            choices.sort(key=self._cost)
            rivals = [
                choice for choice in choices[:3] if self._cost(choice)[:2] == self._cost(choices[0])[:2]
            ]
            asked = (
                c._replace(lows=self._binding(c.lows, 1, True), highs=self._binding(c.highs, -1, True))
                for c in rivals
            )
            tried = [next(asked)]
            while (tried[-1].lows[1:] or tried[-1].highs[1:]) and (following := next(asked, None)):
                tried.append(following)
            choice = min(tried, key=lambda choice: len(choice.lows[1:]) + len(choice.highs[1:]))
            if not self._cost(choice)[1]:
                pairs = list(product(choice.lows, choice.highs))
            else:
                pairs = list(zip(choice.lows[:1], choice.highs[:1], strict=False))
                for first, second, *_ in (side for side in (choice.lows, choice.highs) if side[1:]):
                    self.refinements.append(
                        substitute(ge(self._term(first.value - second.value)), self.slopes)
                    )
            constraints = [c for c in constraints if c.poly.degrees()[choice.variable] <= 0]
            for low, high in pairs:
                rank = max(int(self._cost(choice)[1]), low.rank, high.rank)
                constraints += self._factors(high.value - low.value, low.is_strict or high.is_strict, rank)
            free.remove(choice.variable)
            order.append(choice)
        return order[::-1]

    def _cell(self, order: list[_Choice]) -> Cell:
        reached = set().union(*[variables(self.values[atom]) for atom in self.needed])
        for choice in reversed(order):
            if choice.variable in reached:
                reached = reached.union(
                    *[variables(limit.value) for limit in (*choice.lows[:1], *choice.highs[:1])]
                )
        is_twisted = any(c.rank == 1 for choice in order for c in choice.dropped)
        # Plain variables stand in for the atoms, since a product or an inverse of an `exp` is another atom.
        holes = [Atom("real", name=f"%hole {n}") for n in range(len(self.atoms))]
        names: dict[Atom, Poly] = {}
        rows: list[Any] = []
        places = {}
        for n, choice in enumerate(choice for choice in order if choice.variable in reached):
            # A coordinate with an upper limit alone is turned round.
            side = -1 if choice.highs and not choice.lows else 1
            turned = build.inverse if choice.is_reciprocal else as_poly
            limits = [
                ("gt" if own[0].is_strict else "ge", own[0].value * side) if own else ("", self.one * 0)
                for own in (choice.lows, choice.highs)[::side]
            ]
            term = turned(self.atoms[choice.variable].poly) * side
            low, high = (self._term(value) for _, value in limits)
            share = (term - low) * (build.inverse(high - low) if limits[1][0] else ONE)
            places[place(n)] = substitute(share, self.slopes)
            written = [(op, substitute(as_term(value, holes), names)) for op, value in limits]
            rows.append((substitute(term, self.slopes), *written))
            names[holes[choice.variable]] = turned(coordinate(n).poly * side)
        table = tuple([(a, substitute(as_term(self.values[a], holes), names)) for a in self.needed])
        refinements = [c for c in self.refinements if c.op != "eq"]
        return Cell((tuple(rows), table), self.needed, places, refinements, is_twisted)
