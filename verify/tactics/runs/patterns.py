"""A quantified fact as patterns, each with one comparison, and their use at terms that have opened variables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

from verify.algebra import build
from verify.algebra.build import TRUE, between, both, compare, ge, negation, substitute
from verify.algebra.terms import ONE, Atom, Condition, Poly, add
from verify.kernel import lemmas, rules, schemas, series
from verify.kernel.runs.calculation import Calculation
from verify.kernel.schemas import in_the_space
from verify.kernel.sorts import Invalid
from verify.tactics.context import Context
from verify.tactics.facts import Fact, assumed, cases, cite, follows, for_all, sum_of_products
from verify.tactics.logic import Proof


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


@dataclass(frozen=True)
class Use:
    """A fact that the multipliers may use: `poly` is at least 0, or is 0."""

    op: str
    poly: Poly
    proof: Proof
    sources: frozenset[str] = frozenset()
    # A positive factor that makes a sum a mean.
    scale: Poly = ONE
    # Whether it is what a draw's law says.
    is_law: bool = False


def patterns(
    fact: Fact, variables: tuple[Atom, ...] = (), limits: Mapping[Atom, tuple[Poly, ...]] = {}
) -> Iterator[Pattern]:
    """A disjunction is read as guards and its last case, or the last that is quantified."""
    options = cases(fact.condition)
    if not options:
        return
    last = next((case for case in reversed(options) if case.op in ("all", "and")), options[-1])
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
        yield from _squared(pattern)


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
            others = [case for case in cases(pattern.fact.condition) if case != pattern.relation]
            fact = pattern.fact.giving(build.either(*others, new.condition), new.under(pattern.relation))
            yield replace(pattern, fact=fact, relation=new.condition)


def within(context: Context, calculation: Calculation, variables: Sequence[Atom]) -> Context:
    """Knowing that these opened variables are in their ranges."""
    indices = [variable for variable in variables if variable.op == "integer"]
    return context.given(
        *[between(calculation.ranges[v][0], v.poly, calculation.ranges[v][1]) for v in indices]
    )


def averaged(
    calculation: Calculation, use: Use, context: Context, variables: Sequence[Atom] | None = None
) -> Use:
    """Summed and averaged over its opened variables."""
    for variable in reversed(calculation.opened_in(use.poly) if variables is None else variables):
        limits, is_path = calculation.ranges[variable], variable.op == "outcome"
        always = Proof(
            rules.generalise, variable, () if is_path else limits, Proof(context.session.closed, use.proof)
        )
        if is_path:
            lemma, scale = cite(series.on_every_path, variable, limits, use.op, use.poly), ONE
        else:
            lemma = cite(series.termwise, "sum", (variable, *limits), use.op, use.poly, 1)
            size = limits[1] + 1 - limits[0]
            scale = (
                build.inverse(size)
                if not calculation.opened_in(size) and calculation.holds(ge(size, 1))
                else ONE
            )
        poly = calculation.bind(variable, use.poly)
        use = replace(
            use, poly=poly, proof=follows(compare(use.op, poly), lemma, always), scale=use.scale * scale
        )
    return use


def applied(
    pattern: Pattern,
    values: Mapping[Atom, Poly],
    calculation: Calculation,
    context: Context,
    weight: Poly = ONE,
) -> Use | None:
    """The pattern at these values, times a weight, and averaged. None unless its guards are known to hold."""
    op, poly = (
        pattern.relation.op,
        substitute(pattern.relation.args[0], values) if values else pattern.relation.args[0],
    )
    guards = [*[substitute(guard, values) for guard in pattern.guards], *map(in_the_space, values.values())]
    guards += [ge(weight)] * (op != "eq")
    if not poly.terms or not all(map(calculation.holds, guards)):
        return None
    variables = calculation.opened_in(poly, weight, *guards)
    weak = "eq" if op == "eq" else "ge"

    def prove() -> rules.Theorem:
        fact, inner = pattern.fact, within(context, calculation, variables)
        known = [inner.holds(guard) or shown(inner, guard) for guard in guards if guard != TRUE]
        for variable, value in values.items():
            if variable in fact.condition.free:
                general = for_all(variable, (), fact)
                step = cite(schemas.instance, general.condition, value)
                fact = follows(build.at(general.condition, value), general, step, *known)
        fact = follows(compare(op, poly), fact, *known)
        if op == "eq":
            return follows(
                compare(op, poly * weight), Proof(rules.ring, poly * weight, ((weight, poly),)), fact
            ).theorem
        if op == "ge" and weight == ONE:
            return fact.theorem
        return sum_of_products(
            "ge", poly * weight, [(ONE, ((op, poly), ("ge", weight)))], fact, *known
        ).theorem

    def shown(inner: Context, guard: Condition) -> Fact:
        if fact := calculation.known.fact(both(guard), inner):  # type: ignore[attr-defined]
            return fact
        raise Invalid("a guard is not shown")

    return averaged(
        calculation, Use(weak, poly * weight, Proof(prove), pattern.fact.sources), context, variables
    )


def total(uses: Sequence[tuple[Poly, Fact, Fact]]) -> Fact:
    """A sum of products, each of a term, the fact that it is at least 0, and a fact."""
    products = [(ONE, (("ge", weight), fact.factor)) for weight, _, fact in uses]
    poly = add(weight * fact.condition.args[0] for weight, _, fact in uses)
    return sum_of_products("ge", poly, products, *[proof for _, *proofs in uses for proof in proofs])
