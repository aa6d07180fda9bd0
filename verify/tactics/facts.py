"""Conditions and equations whose proofs are put off until they are needed, and the derived rules that make them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from verify.algebra.build import compare, either, eq, gt, implies, ne, negation, quantified, substitute
from verify.algebra.sorts import require
from verify.algebra.terms import ONE, Atom, Condition, Poly, multiply
from verify.kernel import rules, schemas
from verify.kernel.rules import Factor, Product, Theorem
from verify.tactics.logic import Proof, logic

Lemma = Callable[..., Iterator[Condition]]
_DENIED = {"ge": "gt", "gt": "ge", "eq": "ne", "ne": "eq"}


class Fact(Proof):
    """`sources` are the hypotheses that it came from. They only steer the search, and a lemma has none."""

    def __init__(self, condition: Condition, proof: Proof, sources: frozenset[str] = frozenset()) -> None:
        super().__init__(_concluding, condition, proof)
        self.condition, self.sources = condition, sources

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fact) and (self.condition, self.sources) == (other.condition, other.sources)

    def __hash__(self) -> int:
        return hash(self.condition)

    @property
    def factor(self) -> Factor:
        return self.condition.op, self.condition.args[0]

    def giving(self, condition: Condition, *others: Proof) -> Fact:
        """What follows by logic from this and the others."""
        return (
            self if condition == self.condition else follows(condition, self, *others, sources=self.sources)
        )

    def using(self, *premises: Fact) -> Fact:
        """This implication without the premises that are known."""
        denied = {case for premise in premises for case in cases(negation(premise.condition))}
        return self.giving(either(*[case for case in cases(self.condition) if case not in denied]), *premises)


def _concluding(condition: Condition, theorem: Theorem) -> Theorem:
    require(theorem.conclusion == condition, "a tactic proved something other than its goal")
    return theorem


def cases(condition: Condition) -> tuple[Condition, ...]:
    return condition.args if condition.op == "or" else (condition,)


def assumed(condition: Condition, sources: frozenset[str] = frozenset()) -> Fact:
    return Fact(condition, Proof(rules.assume, condition), sources)


def follows(condition: Condition, *premises: Proof, sources: frozenset[str] = frozenset()) -> Fact:
    return Fact(condition, Proof(logic, condition, *premises), sources)


def cite(lemma: Lemma, *arguments: Any, position: int = 0) -> Proof:
    return Proof(rules.lemma, lemma.__name__, position, arguments)


def instances_of(lemma: Lemma, *arguments: Any) -> list[Fact]:
    """All that a lemma says at these arguments."""
    return [Fact(c, cite(lemma, *arguments, position=n)) for n, c in enumerate(lemma(*arguments))]


def for_all(variable: Atom, limits: tuple[Poly, ...], fact: Fact) -> Fact:
    condition = quantified("all", variable, fact.condition, *limits)
    return Fact(condition, Proof(rules.generalise, variable, limits, fact))


def split(facts: Iterable[Fact]) -> list[Fact]:
    """One fact for each conjunct, without repeats, and without the cases that an earlier fact plainly excludes."""
    parts: dict[Condition, Fact] = {}
    waiting = list(facts)[::-1]
    while waiting:
        fact = waiting.pop()
        condition = fact.condition
        options = condition.args if condition.op == "or" else ()
        excluded = {case: parts[denial] for case in options if (denial := negation(case)) in parts}
        if condition.op == "and":
            waiting += [fact.giving(part) for part in reversed(condition.args)]
        elif excluded:
            rest = either(*[case for case in options if case not in excluded])
            sources = fact.sources.union(*[other.sources for other in excluded.values()])
            waiting.append(follows(rest, fact, *excluded.values(), sources=sources))
        else:
            parts.setdefault(condition, fact)
    return list(parts.values())


def denial(op: str, poly: Poly) -> Factor:
    return _DENIED[op], -poly


def sum_of_products(op: str, poly: Poly, products: Iterable[Product], *premises: Proof) -> Fact:
    """The sign of a polynomial that is the sum of these products. The premises give their factors."""
    return follows(compare(op, poly), Proof(rules.sign, (*products, (ONE, (denial(op, poly),)))), *premises)


def nonzero(poly: Poly, side: int, strict: Proof) -> Fact:
    """From `poly * side > 0`."""
    products = ((ONE, (("gt", poly * side),)), (ONE * -side, (("eq", poly),)))
    return follows(ne(poly), Proof(rules.sign, products), strict)


def antisymmetry(poly: Poly) -> Fact:
    products = ((ONE, (("ge", poly), ("ge", -poly))), (ONE, (("ne", poly),)))
    return follows(either(gt(poly), gt(-poly), eq(poly)), Proof(rules.sign, products))


class Equal(Proof):
    """That `old` equals `new`, which follows by logic from the premises."""

    def __init__(self, old: Poly, new: Poly, *premises: Proof) -> None:
        super().__init__(lambda *theorems: logic(eq(old, new), *theorems), *premises * (old != new))
        self.old, self.new = old, new

    def then(self, following: Equal) -> Equal:
        if self.old == self.new or following.old == following.new:
            return following if self.old == self.new else self
        return combination(self.old, following.new, lambda: [(ONE, self), (ONE, following)])

    def term(self, weight: Poly) -> Product:
        """`weight * (old - new)`, as a term of `sum_of_products`."""
        return weight, (("eq", self.old - self.new),)


def combination(old: Poly, new: Poly, multiples: Callable[[], Iterable[tuple[Poly, Equal]]]) -> Equal:
    """`old - new` is a sum of multiples of equations."""

    def prove() -> Theorem:
        used = [(weight, equal) for weight, equal in multiples() if equal.old != equal.new and weight.terms]
        identity = rules.ring(old - new, tuple([(weight, equal.old - equal.new) for weight, equal in used]))
        return logic(eq(old, new), identity, *[equal.theorem for _, equal in used])

    return Equal(old, new, Proof(prove))


class Iff:
    """That `old` holds just where `new` does. `steps(forward)` are enough for logic to get from one to the other."""

    def __init__(self, old: Condition, new: Condition, steps: Callable[[bool], Iterable[Proof]]) -> None:
        self.old, self.new = old, new

        def prove(forward: bool) -> Theorem:
            goal = implies(old, new) if forward else implies(new, old)
            return logic(goal, *[step.theorem for step in (steps(forward) if old != new else ())])

        self._ways = Proof(prove, False), Proof(prove, True)

    def way(self, forward: bool) -> Proof:
        return self._ways[forward]

    def then(self, following: Iff) -> Iff:
        if self.old == self.new or following.old == following.new:
            return following if self.old == self.new else self
        return Iff(self.old, following.new, lambda forward: (self.way(forward), following.way(forward)))

    def reversed(self) -> Iff:
        return Iff(self.new, self.old, lambda forward: [self.way(not forward)])

    def forward(self, old: Fact) -> Fact:
        return old.giving(self.new, self.way(True))

    def backward(self, new: Fact) -> Fact:
        return new.giving(self.old, self.way(False))


def unchanged(condition: Condition) -> Iff:
    return Iff(condition, condition, lambda _: ())


def scaled(op: str, poly: Poly, equal: Equal, factors: Sequence[Factor] = (), *positive: Proof) -> Iff:
    """`equal` takes `poly` times positive factors to another polynomial, which therefore has the same sign."""

    def steps(forward: bool) -> list[Proof]:
        new, gap = equal.new, equal.old - equal.new
        if op in ("ge", "gt"):
            side, own = (1, op) if forward else (-1, _DENIED[op])
            products = [
                (ONE, (*factors, (own, poly * side))),
                (ONE, (denial(own, new * side),)),
                equal.term(ONE * -side),
            ]
        elif forward == (op == "eq"):
            multiplier = multiply(factor**2 if kind == "ne" else factor for kind, factor in factors)
            return [Proof(rules.ring, new, ((multiplier, poly), (-ONE, gap))), equal]
        elif not factors:
            return [Proof(rules.ring, poly, ((ONE, new), (ONE, gap))), equal]
        else:
            products = [(ONE, (*factors, ("ne", poly))), (-poly, (("eq", new),)), equal.term(-poly)]
        return [Proof(rules.sign, tuple(products)), equal, *positive]

    return Iff(compare(op, poly), compare(op, equal.new), steps)


def replaced(condition: Condition, values: Mapping[Atom, Poly], *equations: Proof) -> Iff:
    """With atoms replaced by values that the equations say they have."""
    changes = tuple(values.items())
    return Iff(
        condition,
        substitute(condition, values),
        lambda forward: (
            cite(schemas.equal_conditions, condition, changes, position=int(not forward)),
            *equations,
        ),
    )
