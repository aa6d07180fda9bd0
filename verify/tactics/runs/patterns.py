"""A quantified fact as patterns, each with one comparison."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b

from verify.algebra import build, lemmas
from verify.algebra.build import negation
from verify.algebra.terms import ONE, Atom, Condition, Poly
from verify.kernel import schemas
from verify.tactics.facts import Fact, assumed, cases, cite, instances_of, sum_of_products
from verify.tactics.runs.terms import is_plain


@dataclass(frozen=True)
class Pattern:
    """`fact` says that `relation` holds where the guards do, for all values of the free `variables`."""

    fact: Fact
    variables: tuple[Atom, ...]
    limits: Mapping[Atom, tuple[Poly, ...]]
    relation: Condition

    @property
    def guards(self) -> list[Condition]:
        return [negation(case) for case in cases(self.fact.condition) if case != self.relation]

    @property
    def conditions(self) -> list[Condition]:
        """The guards that do more than keep an index in its range."""
        ranges = [build.between(own[0], v.poly, own[1]) for v, own in self.limits.items() if own]
        return [guard for guard in self.guards if not any(guard in build.conjuncts(r) for r in ranges)]


def patterns(
    fact: Fact, variables: tuple[Atom, ...] = (), limits: Mapping[Atom, tuple[Poly, ...]] = {}
) -> Iterator[Pattern]:
    """A disjunction is read as guards and its last case, or the last that is quantified."""
    options = cases(fact.condition)
    if not options:
        return
    # A denied `or` of constants is a guard.
    ends = [case for case in options if not (case.op == "and" and is_plain(case))]
    ends = ends if any(not is_plain(case) for case in ends) else list(options)
    last = next((case for case in reversed(ends) if case.op in ("all", "and")), ends[-1])
    others = [case for case in options if case != last]
    if last.op == "and":
        for part in last.args:
            yield from patterns(fact.giving(build.either(*others, part)), variables, limits)
    elif last.op == "all":
        digest = blake2b(last.key.encode(), digest_size=4).hexdigest()
        variable = Atom(last.args[0].op, name=f"%?{len(variables)} {digest}")
        body = build.implies(schemas.within(last, variable.poly), build.at(last, variable.poly))
        opened = fact.giving(build.either(*others, body), cite(schemas.instance, last, variable.poly))
        yield from patterns(opened, (*variables, variable), {**limits, variable: last.args[2:]})
    elif last.op in ("ge", "gt", "eq"):
        pattern = Pattern(fact, variables, limits, last)
        yield pattern
        # What follows from it may fold to true or false, and is then no comparison.
        yield from (own for own in (*_squared(pattern), *_by_arms(pattern)) if own.relation.args)


def _by_arms(pattern: Pattern) -> Iterator[Pattern]:
    """A bound on a maximum or an absolute value, as a bound on each of its arms."""
    op, poly = pattern.relation.op, pattern.relation.args[0]
    for atom in (atom for atom in poly.atoms if atom.op == "if" and op != "eq" and not is_plain(atom)):
        slope = (poly.linear_in(atom) or [poly])[0].value
        side = -1 if slope and slope > 0 else 1
        if slope and atom.args[0] == build.ge((atom.args[1] - atom.args[2]) * side):
            for gap in ((atom.poly - arm) * side for arm in atom.args[1:]):
                products = [(ONE, ((op, poly),)), (ONE * abs(slope), (("ge", gap),))]
                known = assumed(pattern.relation), *instances_of(lemmas.definition, atom)
                yield _giving(pattern, sum_of_products(op, poly + gap * abs(slope), products, *known))


def _giving(pattern: Pattern, new: Fact) -> Pattern:
    """With a comparison that follows from its own."""
    others = [case for case in cases(pattern.fact.condition) if case != pattern.relation]
    fact = pattern.fact.giving(build.either(*others, new.condition), new.under(pattern.relation))
    return replace(pattern, fact=fact, relation=new.condition)


def _squared(pattern: Pattern) -> Iterator[Pattern]:
    """A bound on a length, as a bound on its square."""
    op, poly = pattern.relation.op, pattern.relation.args[0]
    norms = [
        atom for atom in poly.atoms if atom.op == "root" and any(a.op == "dot" for a in atom.args[0].atoms)
    ]
    for norm in norms if op != "eq" else ():
        line = poly.linear_in(norm)
        if (
            line
            and len(line[0].terms) == 1
            and line[0].ordered[0][1] < 0
            and all(a.op == "root" for a in line[0].atoms)
        ):
            lesser = -line[0] * norm.poly
            roots = [("ge", root.poly) for root, n in lesser.ordered[0][0] for _ in range(n)]
            products = [(ONE, (("square", poly),)), (ONE * 2 * lesser.ordered[0][1], ((op, poly), *roots))]
            known = [cite(lemmas.definition, root) for root in lesser.atoms]
            new = sum_of_products(
                "ge", poly * (poly + 2 * lesser), products, assumed(pattern.relation), *known
            )
            yield _giving(pattern, new)
