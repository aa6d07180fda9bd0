"""Rewriting that is right under what a context knows: cancelling, clearing denominators, choosing branches.

Each step gives an `Equal` or an `Iff`, whose proof is made only if it is needed.
"""

from collections.abc import Callable
from math import lcm

from verify.algebra import build, lemmas
from verify.algebra.build import both, compare, either, eq, ge, gt, ne, negation
from verify.algebra.factors import divided
from verify.algebra.terms import ONE, RELATIONS, SERIES, ZERO, Atom, Condition, Poly, add, from_monomial
from verify.kernel import schemas, series
from verify.kernel.rules import Factor
from verify.tactics.context import Context, Test
from verify.tactics.facts import (
    Equal,
    Fact,
    Iff,
    assumed,
    cite,
    combination,
    nonzero,
    scaled,
    sum_of_products,
    unchanged,
)
from verify.tactics.logic import Proof

_SQUARED_TERMS = 12


class Simplifier:
    """A series that ends after `index + last` has its final terms taken out, if `peel` is (index, last)."""

    def __init__(self, context: Context, peel: tuple[Atom, int] | None = None) -> None:
        self.context = context
        self.peel = peel
        # What the rewriting relied on. A fact may simplify to nothing by its own use, so these are kept.
        self.relied: dict[Fact, None] = {}
        self._known: dict[Atom, Equal] = {}

    def holds(self, condition: Condition) -> Fact | None:
        if fact := self.context.holds(condition):
            self.relied[Fact(condition, fact)] = None
        return fact

    def sign(self, poly: Poly, test: Test = gt) -> tuple[int, Fact] | None:
        return next(((side, fact) for side in (1, -1) if (fact := self.holds(test(poly * side)))), None)

    def fact(self, fact: Fact) -> Fact:
        return self.condition(fact.condition).forward(fact)

    def condition(self, condition: Condition) -> Iff:
        op = condition.op
        if op in RELATIONS:
            poly, first = self._compared(op, condition.args[0])
            return first.then(self._rationalised(op, poly))
        if op == "and":
            return _joined(condition, [self.condition(part) for part in condition.args])
        if op != "or":
            return unchanged(condition)
        denied = [negation(part) for part in condition.args if _is_plain(part)]
        inner = self._under(*denied)
        return _joined(
            condition, [unchanged(p) if _is_plain(p) else inner.condition(p) for p in condition.args], *denied
        )

    def without_denominators(self, condition: Condition) -> Iff:
        if condition.op in ("and", "or"):
            return _joined(condition, [self.without_denominators(part) for part in condition.args])
        return self.cleared(condition.op, condition.args[0])[1]

    def _under(self, *conditions: Condition) -> Simplifier:
        return Simplifier(self.context.given(*conditions), self.peel) if conditions else self

    def _compared(self, op: str, poly: Poly) -> tuple[Poly, Iff]:
        equal = self.poly(poly)
        cleared, rest = self.cleared(op, equal.new)
        return cleared, scaled(op, poly, equal).then(rest)

    def poly(self, poly: Poly) -> Equal:
        self._charge(poly)
        equal = _mapped(poly, self._atom)
        for atom in equal.new.atoms:
            if atom.op == "root" and max(equal.new.by_power(atom), default=0) >= build.root_degree(atom):
                equal = equal.then(self._unrooted(equal.new, atom))
        for atom in equal.new.atoms:
            if atom.op == "inverse":
                equal = equal.then(self._cancelled(equal.new, atom))
        return equal

    def _further(self, equal: Equal) -> Equal:
        return equal.then(self.poly(equal.new))

    def _charge(self, poly: Poly) -> None:
        self.context.session.effort.spend(10 + 5 * sum(map(len, poly.terms)), "the proof")

    def _unrooted(self, poly: Poly, root: Atom) -> Equal:
        degree, inside, powers = build.root_degree(root), root.args[0], poly.by_power(root).items()
        raised = root.poly**degree
        if found := self.sign(inside, ge):
            law = Equal(
                raised,
                inside * found[0],
                cite(lemmas.raised_root, root, position=1 + (found[0] < 0)),
                found[1],
            )
        else:
            law = Equal(raised, build.absolute(inside), cite(lemmas.raised_root, root))
        new = add(c * law.new ** (n // degree) * root.poly ** (n % degree) for n, c in powers)
        return combination(
            poly,
            new,
            lambda: [
                (add(c * root.poly ** (n % degree) * _quotient(law, n // degree) for n, c in powers), law)
            ],
        )

    def _cancelled(self, poly: Poly, inverse: Atom) -> Equal:
        self._charge(poly)
        powers, below, known, taken = poly.by_power(inverse), inverse.args[0], None, []
        for n in range(max(powers, default=0), 0, -1):
            if n in powers and not {*below.atoms}.isdisjoint(powers[n].atoms):
                quotient, remainder = divided(powers[n], below)
                if (
                    quotient.terms
                    and (not remainder.terms or len(below.terms) == 1)
                    and (fact := self.holds(ne(below)))
                ):
                    powers[n], powers[n - 1], known = remainder, quotient + powers.get(n - 1, 0), fact
                    taken.append((n, quotient))
        if known is None:
            return Equal(poly, poly)
        new, law = add(factor * inverse.poly**n for n, factor in powers.items()), _reciprocal(inverse, known)
        return combination(poly, new, lambda: [(add(q * inverse.poly ** (n - 1) for n, q in taken), law)])

    def cleared(self, op: str, poly: Poly) -> tuple[Poly, Iff]:
        """A positive multiple without the denominators that are known not to be 0."""
        tried: set[Atom] = set()
        same = unchanged(compare(op, poly))
        while atom := next((a for a in poly.atoms if a.op == "inverse" and a not in tried), None):
            self._charge(poly)
            if step := self._without(op, poly, atom):
                poly, same = step[0], same.then(step[1])
            else:
                tried.add(atom)
        shared = [atom for atom in poly.atoms if all(atom in dict(monomial) for monomial in poly.terms)]
        for atom in shared if len(poly.terms) > 1 else ():
            powers = poly.by_power(atom)
            if (least := min(powers)) and (positive := self.holds(gt(atom.poly))):
                rest = add(factor * atom.poly ** (n - least) for n, factor in powers.items())
                step_back = scaled(op, rest, Equal(poly, poly), [("gt", atom.poly)] * least, positive)
                poly, same = rest, same.then(step_back.reversed())
        return poly, same

    def _without(self, op: str, poly: Poly, inverse: Atom) -> tuple[Poly, Iff] | None:
        below, powers = inverse.args[0], poly.by_power(inverse)
        top, factors = max(powers), list[Factor]()
        if found := self.sign(below):
            side, positive = found
            factors, known = [("gt", below * side)] * top, nonzero(below, side, positive)
        elif fact := self.holds(ne(below)):
            side, positive, known, top = 1, fact, fact, top + top % 2
            factors = [("ne", below)] * (top // 2)
        else:
            return None
        parts = {n: factor * below ** (top - n) * side**top for n, factor in powers.items()}
        new, law = add(parts.values()), _reciprocal(inverse, known)
        equal = combination(
            poly * (below * side) ** top,
            new,
            lambda: [(add(part * _quotient(law, n) for n, part in parts.items()), law)],
        )
        return new, scaled(op, poly, equal, factors, positive)

    def _rationalised(self, op: str, poly: Poly) -> Iff:
        """A difference of two terms with roots has the sign of the difference of their powers."""
        same = unchanged(compare(op, poly))
        groups = poly.grouped(lambda atom: atom.op == "root")
        degree = lcm(*[build.root_degree(atom) for monomial in groups for atom, _ in monomial])
        if len(groups) != 2 or len(poly.terms) * degree > 2 * _SQUARED_TERMS:
            return same
        if op == "eq" and any(atom.is_entry for factor in groups.values() for atom in factor.atoms):
            # The rule of a sequence would lose the sign that it gives.
            return same
        signs = [self.sign(factor, ge) for factor in groups.values()]
        sides, known = {}, []
        for (monomial, factor), found in zip(groups.items(), signs, strict=True):
            if found:
                sides[found[0]] = from_monomial(monomial) * factor * found[0]
                factors = (
                    ("ge", factor * found[0]),
                    *[("ge", root.poly) for root, n in monomial for _ in range(n)],
                )
                roots = [cite(lemmas.definition, root) for root, _ in monomial]
                known.append(sum_of_products("ge", sides[found[0]], [(ONE, factors)], found[1], *roots))
        if len(sides) < 2:
            return same
        raised, arguments = sides[1] ** degree - sides[-1] ** degree, (op, sides[1], sides[-1], degree)
        step = Iff(
            same.old,
            compare(op, raised),
            lambda forward: (cite(lemmas.rising_powers, *arguments, position=int(not forward)), *known),
        )
        return step.then(self._compared(op, raised)[1])

    def _atom(self, atom: Atom) -> Equal:
        if atom not in self._known:
            self.context.session.effort.spend(50, "the proof")
            self._known[atom] = self._rewritten(atom) if atom.args else Equal(atom.poly, atom.poly)
        return self._known[atom]

    def _rewritten(self, atom: Atom) -> Equal:
        if atom.op == "if":
            return self._choice(*atom.args)
        if atom.op in SERIES:
            return self._series(atom)
        if atom.op == "expect":
            return Equal(atom.poly, atom.poly)
        equals = [self.poly(arg) for arg in atom.args]
        args = [equal.new for equal in equals]
        equal = Equal(
            atom.poly, build.rebuilt(atom, args), cite(schemas.congruence, atom, tuple(args)), *equals
        )
        special: dict[str, Callable[..., Equal]] = {"power": self._power, "exp": self._exp, "log": self._log}
        if atom.op in special:
            return equal.then(special[atom.op](*args))
        return equal if equal.new == atom.poly else self._further(equal)

    def _choice(self, written: Condition, then: Poly, otherwise: Poly) -> Equal:
        test, gap, value = self.condition(written), then - otherwise, build.choice(written, then, otherwise)
        taken, passed = (cite(schemas.branch, written, then, otherwise, position=n) for n in (0, 1))
        if known := self.context.evident(written) or (
            (found := self.holds(test.new)) and test.backward(found)
        ):
            return self._further(Equal(value, then, taken, known))
        # Where the arms meet at the seam, as those of a max do, the seam may go to either.
        meets = written.op == "ge" and written in (ge(gap), ge(-gap)) and _is_multiple(gap, written.args[0])
        other = ge(-written.args[0]) if meets else negation(written)
        known = self.context.evident(other)
        if not known and (found := self.context.evident(negation(test.new))):
            known = found.giving(negation(written), test.way(True))
        if not known and (found := self.holds((simpler := self.condition(other)).new)):
            known = simpler.backward(found)
        if known:
            settled = self.context.session.arithmetic(eq(value, otherwise), known, taken, passed)
            return self._further(Equal(value, otherwise, settled))
        guards = test.new, negation(test.new)
        arms = [self._under(guard).poly(arm) for guard, arm in zip(guards, (then, otherwise), strict=True)]
        new, steps = build.choice(test.new, arms[0].new, arms[1].new), []
        for n, (guard, arm) in enumerate(zip(guards, arms, strict=True)):
            before = Equal(value, arm.old, (taken, passed)[n], assumed(guard), test.way(bool(n)))
            lemma = cite(schemas.branch, test.new, arms[0].new, arms[1].new, position=n)
            steps.append(before.then(arm).then(Equal(arm.new, new, lemma, assumed(guard))).under(guard))
        return Equal(value, new, *steps)

    def _power(self, base: Poly, exponent: Poly) -> Equal:
        value = build.signed_power(base, exponent)
        if positive := self.holds(gt(base)):
            product = _times(exponent, self._log(base))
            start = Equal(
                value, build.exp(product.old), cite(lemmas.power_of_positive, base, exponent), positive
            )
            simpler = self._further(product)
            return start.then(_exp_of(simpler)).then(self._exp(simpler.new))
        if zero := self.holds(eq(base)):
            rest = self._choice(eq(exponent), ONE, ZERO)
            return Equal(value, rest.old, cite(lemmas.power_of_zero, base, exponent), zero).then(rest)
        if exponent.value is None and -1 < exponent.offset < 4 and (large := self.holds(ge(exponent, 1))):
            lower = self._power(base, exponent - 1)
            start = Equal(value, base * lower.old, cite(lemmas.one_more_factor, base, exponent), large)
            return start.then(_times(base, lower))
        return Equal(value, value)

    def _exp(self, exponent: Poly) -> Equal:
        """exp(c log b) is b^c for a number c."""
        equal, taken = Equal(build.exp(exponent), build.exp(exponent)), ONE
        for monomial, factor in exponent.ordered:
            atom = from_monomial(monomial).atom
            is_short = abs(factor.numerator) + factor.denominator <= 8
            if atom and atom.op == "log" and is_short and (positive := self.holds(gt(base := atom.args[0]))):
                lemma = cite(lemmas.rational_power, base, ONE * factor)
                power = Equal(
                    build.exp(atom.poly * factor), build.rational_power(base, factor), lemma, positive
                )
                power, exponent = self._further(power), exponent - atom.poly * factor
                equal, taken = equal.then(_times(taken * build.exp(exponent), power)), taken * power.new
        return equal

    def _log(self, poly: Poly) -> Equal:
        value = build.log(poly)
        if len(poly.terms) == len(poly.atoms) == 1 and poly.ordered[0][1] == 1:
            ((atom, n),) = poly.ordered[0][0]
            if atom.op in ("inverse", "root") and (inside := self.holds(gt(atom.args[0]))):
                exponent = -ONE if atom.op == "inverse" else ONE / build.root_degree(atom)
                positive = inside.giving(gt(atom.poly), cite(lemmas.keeps_sign, atom, position=1))
                inner = _log_of_power(atom.args[0], exponent, inside).then(
                    _times(exponent, self._log(atom.args[0]))
                )
                return _log_of_power(atom.poly, ONE * n, positive).then(_times(ONE * n, inner))
            if n > 1 and (known := self.holds(gt(atom.poly))):
                return _log_of_power(atom.poly, ONE * n, known)
        return Equal(value, value)

    def _series(self, atom: Atom) -> Equal:
        kind, (low, high) = atom.op, [self._limit(limit) for limit in atom.args[2:]]
        inner = self.context.inside(low.new, high.new, atom)
        body = build.at(atom, inner.index.poly)

        def with_terms(terms: Equal) -> Equal:
            lemma = cite(
                series.same_series, kind, (inner.index, *atom.args[2:]), body, terms.new, low.new, high.new
            )
            value = build.series(kind, inner.index, terms.new, low.new, high.new)
            return Equal(atom.poly, value, lemma, inner.always(terms), low, high)

        past = self.peel and kind in ("sum", "prod") and (high.new - self.peel[0].poly - self.peel[1]).value
        if past and 0 < past <= 3 and (inhabited := self.holds(ge(high.new, low.new))):
            whole = with_terms(Equal(body, body))
            rest, last = (
                build.series(kind, inner.index, body, low.new, high.new - 1),
                build.at(atom, high.new),
            )
            lemma = cite(series.split, kind, inner.span, body, high.new - 1)
            return self._further(
                whole.then(Equal(whole.new, rest + last if kind == "sum" else rest * last, lemma, inhabited))
            )
        equal = with_terms(Simplifier(inner.context, self.peel).poly(body))
        if equal.new.height < atom.height:
            return self._further(equal)
        # Simplify what the series has just given up, such as the number of its terms.
        return equal.then(_mapped(equal.new, lambda a: Equal(a.poly, a.poly) if a.height else self._atom(a)))

    def _limit(self, limit: Poly) -> Equal:
        equal = self.poly(limit)
        return equal if equal.new.is_whole else Equal(limit, limit)


def _joined(condition: Condition, parts: list[Iff], *assumptions: Condition) -> Iff:
    new = (both if condition.op == "and" else either)(*[part.new for part in parts])
    changed = [part for part in parts if part.old != part.new]
    return Iff(condition, new, lambda forward: [part.way(forward).under(*assumptions) for part in changed])


def _mapped(poly: Poly, change: Callable[[Atom], Equal]) -> Equal:
    equals = {atom: change(atom) for atom in poly.atoms}
    changed = [equal for equal in equals.values() if equal.old != equal.new]
    if not changed:
        return Equal(poly, poly)
    lemma = cite(schemas.equal_values, poly, tuple([(atom, equal.new) for atom, equal in equals.items()]))
    return Equal(poly, poly.mapped(lambda atom: equals[atom].new), lemma, *changed)


def _exp_of(exponent: Equal) -> Equal:
    lemma = cite(schemas.congruence, Atom("exp", (exponent.old,)), (exponent.new,))
    return Equal(build.exp(exponent.old), build.exp(exponent.new), lemma, exponent)


def _times(weight: Poly, equal: Equal) -> Equal:
    return combination(weight * equal.old, weight * equal.new, lambda: [(weight, equal)])


def _log_of_power(base: Poly, exponent: Poly, positive: Proof) -> Equal:
    lemma = cite(lemmas.rational_power, base, exponent, position=1)
    return Equal(
        build.log(build.rational_power(base, exponent.offset)), exponent * build.log(base), lemma, positive
    )


def _reciprocal(inverse: Atom, is_nonzero: Proof) -> Equal:
    return Equal(inverse.args[0] * inverse.poly, ONE, cite(lemmas.definition, inverse), is_nonzero)


def _quotient(equal: Equal, n: int) -> Poly:
    """(old^n - new^n)/(old - new)."""
    return add(equal.old**k * equal.new ** (n - 1 - k) for k in range(n))


def _is_multiple(a: Poly, b: Poly) -> bool:
    return a * b.ordered[-1][1] == b * a.ordered[-1][1]


def _is_plain(condition: Condition) -> bool:
    return condition.op in RELATIONS and all(
        atom.op in ("integer", "real") for atom in condition.args[0].atoms
    )
