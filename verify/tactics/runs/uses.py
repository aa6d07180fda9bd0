"""A pattern at particular terms, summed and averaged over their opened variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from verify.algebra import build
from verify.algebra.build import TRUE, between, compare, ge, substitute
from verify.algebra.sorts import Invalid
from verify.algebra.terms import ONE, Atom, Condition, Poly
from verify.kernel import rules, schemas, series
from verify.kernel.runs.calculation import Calculation
from verify.kernel.schemas import in_the_space
from verify.tactics.context import Context
from verify.tactics.facts import Fact, assumed, cite, follows, for_all, sum_of_products
from verify.tactics.logic import Proof
from verify.tactics.runs.patterns import Pattern
from verify.tactics.runs.theory import Knowledge

_TERM_WORK = 40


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
    knowledge: Knowledge,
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
    size = sum(
        len(term.terms)
        for term in (poly, *[a for atom in poly.atoms for a in atom.args if isinstance(a, Poly)])
    )
    calculation.run.effort.spend(_TERM_WORK * size * (1 + len(variables)), "applying a fact")
    context = knowledge.context
    weak = "eq" if op == "eq" else "ge"

    def prove() -> rules.Theorem:
        fact, inner = pattern.fact, within(context, calculation, variables)
        known = [shown(inner, guard) for guard in guards if guard != TRUE]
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
        if fact := knowledge.fact(guard, inner):
            return fact
        indices = [variable for variable in calculation.opened_in(guard) if variable.op == "integer"]
        if not indices:
            raise Invalid("a guard is not shown")
        index, (low, high) = indices[-1], calculation.ranges[indices[-1]]
        general = build.quantified("all", index, guard, low, high)
        inside = assumed(between(low, index.poly, high))
        return follows(guard, shown(inner, general), cite(schemas.instance, general, index.poly), inside)

    return averaged(
        calculation, Use(weak, poly * weight, Proof(prove), pattern.fact.sources), context, variables
    )
