"""The normal form of a term about a run: iterates unfolded, sums put in order, and draws averaged out.

A bound variable is opened as a variable whose name says what it ranges over. Each rewriting is right wherever such
variables are in range and the conditions hold that `known` has agreed to.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from itertools import count, permutations

from verify.algebra import build
from verify.algebra.build import FALSE, TRUE, between, eq, ge, indicator, ne, negation, substitute
from verify.algebra.factors import divided
from verify.algebra.lemmas import DEGREE, power_sum
from verify.algebra.terms import (
    BINDERS,
    DIMENSION,
    ONE,
    ZERO,
    Atom,
    Condition,
    Monomial,
    Poly,
    Term,
    add,
    from_monomial,
    multiply,
    subatoms,
)
from verify.kernel.run import Run
from verify.kernel.runs.averaging import Averaging
from verify.kernel.runs.past import Past, is_no_later
from verify.kernel.schemas import in_the_space

OPENED = "%§"
# Of one range, so many variables are put in the least order.
_ORDERED = 4


@dataclass(frozen=True)
class Steering:
    """What to rewrite. Any choice is sound."""

    # The iterates that are replaced by their rules, where an index is a number or a step ahead.
    unfolded: frozenset[str] = frozenset()
    # Those that are written as the sum of their steps, where the index at this position has this value.
    telescoped: frozenset[tuple[str, int, Poly]] = frozenset()
    # Atoms with what they are known to equal.
    values: Mapping[Atom, Poly] = field(default_factory=dict)
    # Whether the products of an oracle's error with what it is orthogonal to are dropped.
    orthogonal: bool = True


class Calculation:
    def __init__(self, run: Run, steering: Steering, known: Callable[[Condition], bool]) -> None:
        self.run, self.steering, self.known = run, steering, known
        # Of an index its limits; of an outcome, nothing or the outcome and the time that are given.
        self.ranges: dict[Atom, tuple[Poly, ...]] = {}
        self._bindings: dict[tuple[Atom, Monomial], Poly] = {}
        self._cores: dict[Poly, tuple[list[Atom], Poly]] = {}
        self._holds: dict[Condition, bool] = {}
        self._atoms: dict[Atom, Poly] = {}
        self._polys: dict[Poly, Poly] = {}
        self._totals: dict[tuple[Atom, Poly], Poly] = {}

    @cached_property
    def past(self) -> Past:
        return self.run.once(Past)

    @cached_property
    def averaging(self) -> Averaging:
        return Averaging(self.run, self.past, self.holds, self.normal, self.steering.orthogonal)

    def steered(self, steering: Steering) -> Calculation:
        other = Calculation(self.run, steering, self.known)
        other.ranges, other._holds, other.past = self.ranges, self._holds, self.past
        other._bindings, other._cores = self._bindings, self._cores
        return other

    def opened_in(self, *terms: Term) -> list[Atom]:
        """The opened variables that the terms read, directly or through ranges. Each comes after those it needs."""
        found: dict[Atom, None] = {}
        for variable in sorted({variable for term in terms for variable in term.free} & self.ranges.keys()):
            found |= dict.fromkeys([*self.opened_in(*self.ranges[variable]), variable])
        return list(found)

    def variable(self, sort: str, limits: Sequence[Poly], *terms: Term) -> Atom:
        """With this range, and apart from those of the terms."""
        taken = self.opened_in(*terms, *limits)
        stem = OPENED + blake2b(",".join([f"[{p.key}]" for p in limits]).encode(), digest_size=12).hexdigest()
        variable = next(v for n in count() if (v := Atom(sort, name=f"{stem}.{n}")) not in taken)
        self.ranges[variable] = tuple(limits)
        return variable

    def holds(self, condition: Condition) -> bool:
        """For all values of the opened variables."""
        if condition not in self._holds:
            self._holds[condition] = self._decide(condition)
        return self._holds[condition]

    def _decide(self, condition: Condition) -> bool:
        if condition.op == "and" or condition == FALSE:
            return condition != FALSE and all(map(self.holds, condition.args))
        variables = self.opened_in(condition)
        if not variables:
            return self.known(condition)
        last, limits = variables[-1], self.ranges[variables[-1]]
        if last.op == "outcome":
            return self.holds(build.quantified("all", last, condition))
        line = condition.args[0].linear_in(last) if condition.op in ("ge", "gt") else None
        if line and line[0].value and self.holds(substitute(condition, {last: limits[line[0].offset < 0]})):
            return True
        return self.holds(build.quantified("all", last, condition, *limits))

    def normal(self, poly: Poly) -> Poly:
        if poly not in self._polys:
            self.run.effort.spend(10 + 30 * len(poly.terms), "working out expectations")
            self._polys[poly] = self._lowest(poly.mapped(self._atom))
        return self._polys[poly]

    def _lowest(self, poly: Poly) -> Poly:
        for atom in poly.atoms:
            poly = self._reduced(poly, atom)
        return poly

    def _reduced(self, poly: Poly, atom: Atom) -> Poly:
        """Lower the powers of an indicator, a root or an inverse."""
        if self.is_binary(atom) and any(n > 1 and a == atom for m in poly.terms for a, n in m):
            return add(factor * atom.poly ** min(n, 1) for n, factor in poly.by_power(atom).items())
        if atom.op == "root" and max(powers := poly.by_power(atom), default=0) >= (
            degree := build.root_degree(atom)
        ):
            inside = atom.args[0] if self.holds(ge(atom.args[0])) else build.absolute(atom.args[0])
            return self.normal(
                add(c * inside ** (n // degree) * atom.poly ** (n % degree) for n, c in powers.items())
            )
        if atom.op != "inverse" or not any(
            atom in (own := dict(m)) and own.keys() & atom.args[0].atoms for m in poly.terms
        ):
            return poly
        powers, below = poly.by_power(atom), atom.args[0]
        for n in range(max(powers), 0, -1) if self.holds(ne(below)) else ():
            for rest, factor in powers.get(n, ZERO).grouped(lambda a: a not in below.atoms).items():
                quotient = divided(factor, below)[0] * from_monomial(rest)
                powers[n], powers[n - 1] = powers[n] - quotient * below, quotient + powers.get(n - 1, 0)
        return add(factor * atom.poly**n for n, factor in powers.items())

    def is_binary(self, atom: Atom) -> bool:
        if atom.op == "if":
            return atom.args[1:] == (ONE, ZERO)
        return atom.op == "integer" and bool((entry := self.run.entry(atom)) and entry.law.is_binary)

    def _atom(self, atom: Atom) -> Poly:
        if atom not in self._atoms:
            self.run.effort.spend(100, "working out expectations")
            self._atoms[atom] = self._rewritten(atom)
        return self._atoms[atom]

    def _rewritten(self, atom: Atom) -> Poly:
        value = self.steering.values.get(atom)
        if value is not None and self.holds(eq(atom.poly, value)):
            return self.normal(value)
        if atom.op == "vector" and self.holds(ge(-DIMENSION.poly)):
            return ZERO
        if not atom.args:
            return atom.poly
        if atom.op in BINDERS:
            return self._binder(atom)
        if atom.op == "if":
            return self._branch(*atom.args)
        rebuilt = build.rebuilt(atom, [self.normal(arg) for arg in atom.args])
        if rebuilt != atom.poly:
            return self.normal(rebuilt)
        steps = (self._lifted, self._contracted, self._power, self._unfolded, self._anchored)
        return next((self.normal(new) for step in steps if (new := step(atom)) is not None), atom.poly)

    def condition(self, test: Condition) -> Condition:
        if test.op in BINDERS:
            return test
        read = self.condition if test.op in ("and", "or") else self.normal
        test = build.rebuilt(test, [read(arg) for arg in test.args])
        return TRUE if self.holds(test) else FALSE if self.holds(negation(test)) else test

    def _branch(self, written: Condition, then: Poly, otherwise: Poly) -> Poly:
        test = self.condition(written)
        if test in (TRUE, FALSE):
            return self.normal(then if test == TRUE else otherwise)
        for gap in (then - otherwise, otherwise - then):
            if written == ge(gap) and self.holds(ge(-self.normal(gap))):
                # Where the test holds, the two arms are equal.
                return self.normal(otherwise)
        if test.op == "ne":
            test, then, otherwise = negation(test), otherwise, then
        if test.op == "eq" and self.opened_in(test) and (then, otherwise) != (ONE, ZERO):
            return self.normal(otherwise + indicator(test) * (then - otherwise))
        value = build.choice(test, self.normal(then), self.normal(otherwise))
        lifted = self._lifted(value.atom) if value.atom and value.atom.op == "if" else None
        return value if lifted is None else self.normal(lifted)

    def _lifted(self, atom: Atom) -> Poly | None:
        """A function of 0 or 1 is linear."""
        for inner in atom.inside_unbound:
            if self.is_binary(inner) and (
                inner.op != "if" or (inner.args[0].op == "eq" and self.opened_in(inner))
            ):
                one, zero = (substitute(atom.poly, {inner: value}) for value in (ONE, ZERO))
                return zero + inner.poly * (one - zero)
        return None

    def _contracted(self, atom: Atom) -> Poly | None:
        """The inner product of two vectors that are written entry by entry."""
        if atom.op != "dot" or TRUE in map(in_the_space, atom.args):
            return None
        variables, core = self.opened(
            atom.poly, lambda own, _: own.is_vector and in_the_space(own.poly) != TRUE
        )
        return self.totals(variables, self.normal(core)) if variables else None

    def _power(self, atom: Atom) -> Poly | None:
        """Each power gets one atom for its exponent."""
        if (
            atom.op != "power"
            or not atom.args[1].is_whole
            or atom.args[1].atom
            or atom.args[1].value is not None
        ):
            return None
        base, exponent = atom.args
        parts = [(from_monomial(monomial), int(n)) for monomial, n in exponent.ordered]
        if any(abs(n) > build.UNROLLED for _, n in parts):
            return None
        if all(n > 0 and self.holds(ge(part)) for part, n in parts) or self.holds(ne(base)):
            powers = [(build.power(base, part), n) for part, n in parts]
            product = multiply((power if n > 0 else build.inverse(power)) ** abs(n) for power, n in powers)
            return None if product == atom.poly else product
        if exponent.offset > 0 and self.holds(ge(exponent, 1)):
            return base * build.power(base, exponent - 1)
        return None

    def _unfolded(self, atom: Atom) -> Poly | None:
        if atom.name not in self.steering.unfolded or not self.run.is_iterate(atom):
            return None
        path, indices, arguments = self.run.parts(atom)
        for rule in self.run.statement.rules[atom.name]:
            slots = list(zip(rule.pattern, indices, strict=True))
            is_reached = all(
                n.offset >= s.offset or not s.offset if s.variable else n.value == s.offset for s, n in slots
            )
            is_ahead = any(s.offset or not s.variable for s, _ in slots) or any(n.offset > 0 for n in indices)
            if is_reached and (is_ahead or indices[0].value is not None):
                where, value = self.run.by_rule(atom, rule)
                if self.holds(where):
                    return value
        for axis, last in enumerate(indices):
            if (atom.name, axis, last) in self.steering.telescoped and self.holds(ge(last)):
                step = self.run.lowering.variable("integer")
                first, own, following = (
                    Atom(
                        atom.op, (*path, *indices[:axis], n, *indices[axis + 1 :], *arguments), atom.name
                    ).poly
                    for n in (ZERO, step.poly, step.poly + 1)
                )
                return first + build.series("sum", step, following - own, ZERO, last - 1)
        return None

    def _anchored(self, atom: Atom) -> Poly | None:
        """What is drawn before the time that is given has its value on the path that is given."""
        at = 2 if atom.op == "expect" else 0
        given = self.ranges.get(atom.args[at].atom, ()) if atom.args[at:] and atom.args[at].is_outcome else ()
        if not given or not all(is_no_later(time, given[1:], self.holds) for time in self.past.own(atom)):
            return None
        return Atom(atom.op, (*atom.args[:at], given[0], *atom.args[at + 1 :]), atom.name).poly

    def _binder(self, atom: Atom) -> Poly:
        limits = [self.normal(limit) for limit in atom.args[2:]]
        if atom.op == "expect":
            path = self.variable("outcome", limits, atom)
            value = self.total(path, self.normal(build.at(atom, path.poly)))
            return (
                value.mapped(lambda a: self._settled(a) if a.op == "expect" else a.poly) if limits else value
            )
        low, high = limits if all(limit.is_whole for limit in limits) else atom.args[2:]
        if low.value or build.listed(low, high) is not None:
            index, shift = self.run.lowering.variable("integer"), low.offset
            return self.normal(
                build.series(atom.op, index, build.at(atom, index.poly + shift), low - shift, high - shift)
            )
        if (
            atom.op in ("sum", "prod")
            and not (high.value is None and is_size(high))
            and high.offset >= 0
            and self.holds(ge(high, low))
        ):
            rest, last = Atom(atom.op, (*atom.args[:2], low, high - 1)).poly, build.at(atom, high)
            return self.normal(rest + last if atom.op == "sum" else rest * last)
        if atom.op == "sum" and DIMENSION in high.free and self.holds(ge(low, high + 1)):
            return ZERO
        index = self.variable("integer", (low, high), atom)
        body = self.normal(build.at(atom, index.poly))
        if atom.op == "sum":
            return self.total(index, body)
        value = build.series(atom.op, index, body, low, high)
        return value if value.atom and value.atom.op == atom.op else self.normal(value)

    def _settled(self, atom: Atom) -> Poly:
        anchored = self._anchored(atom)
        return atom.poly if anchored is None else self.normal(anchored)

    def total(self, variable: Atom, body: Poly) -> Poly:
        """The sum or the expectation of a normal form over an opened variable."""
        groups = body.grouped(lambda atom: variable in atom.free).items()
        parts = []
        for monomial, factor in groups:
            if (key := (variable, from_monomial(monomial))) not in self._totals:
                self.run.effort.spend(300, "working out expectations")
                self._totals[key] = self._total(*key)
            parts.append(factor * self._totals[key])
        return self._lowest(add(parts))

    def totals(self, variables: Iterable[Atom], body: Poly) -> Poly:
        """Over each of these, from the last."""
        for variable in reversed(list(variables)):
            body = self.total(variable, body)
        return body

    def bind(self, variable: Atom, body: Poly) -> Poly:
        """The sum or the expectation over an opened variable, as it stands."""
        parts, limits = [], self.ranges[variable]
        for monomial, factor in body.grouped(lambda atom: variable in atom.free).items():
            if (key := (variable, monomial)) not in self._bindings:
                term = from_monomial(monomial)
                self._bindings[key] = (
                    build.expectation(variable, term, *limits)
                    if variable.op == "outcome"
                    else build.series("sum", variable, term, *limits)
                )
            parts.append(factor * self._bindings[key])
        return add(parts)

    def opened(
        self, term: Poly, chosen: Callable[[Atom, list[Atom]], bool], *apart: Atom
    ) -> tuple[list[Atom], Poly]:
        """A monomial as the total of another. `chosen(atom, variables)` says which sums and expectations to open."""
        variables: list[Atom] = []

        def inside(atom: Atom) -> Poly:
            if atom.op == "dot":
                return build.dot(*[expanded(side) for side in atom.args])
            if atom.op not in ("sum", "expect") or len(atom.args[1].terms) > 1 or not chosen(atom, variables):
                return atom.poly
            variables.append(own := self.variable(atom.args[0].op, atom.args[2:], term, *variables, *apart))
            return expanded(build.at(atom, own.poly))

        def expanded(poly: Poly) -> Poly:
            return add(multiply(inside(a) for a, n in m for _ in range(n)) * c for m, c in poly.ordered)

        return variables, expanded(term)

    def core(self, term: Poly) -> tuple[list[Atom], Poly]:
        """A monomial with all of its sums and expectations opened."""
        if term not in self._cores:
            self._cores[term] = self.opened(term, lambda *_: True)
        return self._cores[term]

    def _total(self, variable: Atom, term: Poly) -> Poly:
        if variable not in term.free:
            return self.normal(self.bind(variable, term))
        if variable.op == "integer" and (value := self._collapsed(variable, term)) is not None:
            return self.normal(value)

        def commutes(atom: Atom, others: list[Atom]) -> bool:
            moving = {variable, *others}
            is_random = any(v.op == "outcome" and v in moving for v in self.opened_in(*atom.args[2:]))
            is_inner = (variable.op, atom.op) == ("outcome", "expect")
            return not (is_random or is_inner or moving.isdisjoint(atom.free))

        others, core = self.opened(term, commutes, variable)
        if variable.op == "outcome":
            if others:
                return self.totals(others, self.total(variable, core))
            value = self.averaging.averaged(variable, self.ranges[variable][1:], core)
            return self.bind(variable, core) if value is None else self.total(variable, self.normal(value))
        limiting = {v for other in others for v in self.opened_in(*self.ranges[other])}
        for rewritten in (self._parseval, self._weighed) if variable not in limiting else ():
            if (value := rewritten(variable, core)) is not None:
                return self.totals(others, self.normal(value))
        # Expectations go innermost, then sums that others limit, and the rest in the order with the least spelling.
        inner = [
            v for v in others if v.op == "outcome" or {variable, *others} & {*self.opened_in(*self.ranges[v])}
        ]
        core = self._bound(sorted(inner, key=lambda v: v.op == "outcome")[::-1], core)
        indices = sorted(index for index in (variable, *others) if index not in inner)
        orders = permutations(indices) if len(indices) <= _ORDERED else [indices]
        values = [self._bound(order, core) for order in orders if _is_sorted(order)]
        return min(values, key=lambda value: value.key)

    def _bound(self, order: Sequence[Atom], core: Poly) -> Poly:
        for index in order:
            core = self.bind(index, core)
        return core

    def _collapsed(self, index: Atom, term: Poly) -> Poly | None:
        """A sum that has a closed form."""
        low, high = self.ranges[index]
        for atom in term.atoms:
            if atom.op == "if" and self.is_binary(atom) and atom.args[0].op == "eq":
                line = atom.args[0].args[0].linear_in(index)
                if line and line[0].value in (1, -1) and line[1].is_whole:
                    place = -line[0] * line[1]
                    return indicator(between(low, place, high)) * substitute(term, {index: place})
        if (
            term.atoms == [index]
            and (degree := max(term.by_power(index))) <= DEGREE
            and self.holds(ge(high + 1, low))
        ):
            return power_sum(degree, low, high)
        for atom in subatoms(term, bound=False) if not low.terms else ():
            if (
                atom.args[-1:] == (index.poly,)
                and (entry := self.averaging.entry(atom))
                and entry.law.has_items
            ):
                hole = self.run.lowering.variable("integer")
                rest = substitute(term, {atom: hole.poly})
                is_alone = index not in rest.free and all(index not in n.free for n in entry.drawn.indices)
                if is_alone and self.holds(entry.exists):
                    value = entry.law.total(entry, lambda v, r=rest, h=hole: substitute(r, {h: v}), high + 1)  # type: ignore[misc]
                    if value is not None:
                        return value
        return None

    def _weighed(self, index: Atom, core: Poly) -> Poly | None:
        """Where the index is read only by weights that add up to 1."""
        ((monomial, rest), *others) = core.grouped(lambda atom: index in atom.free).items() or [((), ZERO)]
        weight = from_monomial(monomial).atom
        is_weight = (
            weight and weight.op == "real" and weight.is_entry and all(n.is_whole for n in weight.args)
        )
        return (
            rest
            if weight and is_weight and not others and self.holds(eq(self.bind(index, weight.poly), 1))
            else None
        )

    def _parseval(self, index: Atom, core: Poly) -> Poly | None:
        """Over all coordinates c, <u, e_c> e_c adds up to u."""
        unit = Atom("unit", (index.poly,))
        if len(core.terms) != 1 or unit not in (sides := build.sides(core)):
            return None
        low, high = self.ranges[index]
        if [side for side in sides if index in side.free] != [unit, unit]:
            return None
        for atom in core.atoms if not low.terms and self.holds(eq(high + 1, DIMENSION.poly)) else ():
            if atom.op == "dot" and unit.poly in atom.args:
                vector = add(atom.args) - unit.poly
                if self.holds(in_the_space(vector)):
                    ((n, rest),) = core.by_power(atom).items()
                    return substitute(rest * atom.poly ** (n - 1), {unit: vector})
        return None


def is_size(index: Poly) -> bool:
    """Whether it is made of the statement's own symbols, and no variable of a proof."""
    return not any(variable.name.startswith("%") for variable in index.free)


def _is_sorted(order: Sequence[Atom]) -> bool:
    stems = [index.name.rpartition(".")[0] for index in order]
    return stems == sorted(stems)
