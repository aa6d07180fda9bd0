"""The descent lemma, where a hypothesis spells out that a gradient or one of its entries is Lipschitz."""

from collections.abc import Callable, Iterator

from verify.algebra import build
from verify.algebra.build import ge, substitute
from verify.algebra.terms import Atom, Condition, Poly
from verify.kernel import functions
from verify.kernel.runs.calculation import Steering
from verify.tactics.context import Context
from verify.tactics.facts import Fact, cases, follows, for_all, instances_of
from verify.tactics.runs.patterns import Pattern
from verify.tactics.runs.terms import is_plain
from verify.tactics.runs.theory import Knowledge

Prove = Callable[[Context, Condition], Fact | None]


def descent_lemmas(known: Knowledge, prove: Prove) -> Iterator[Fact]:
    for pattern in known.patterns:
        reads = [a for a in pattern.relation.inside if a.is_entry and a.args[-1].is_vector]
        gradients = [a for a in reads if a.name.startswith(functions.GRADIENT)]
        is_alike = len(gradients) == 2 == len(reads) and len({(a.name, a.args[:-1]) for a in reads}) == 1
        if is_alike and pattern.fact.sources and (fact := _integrated(known, pattern, gradients, prove)):
            yield fact


def _integrated(known: Knowledge, pattern: Pattern, gradients: list[Atom], prove: Prove) -> Fact | None:
    constant = _constant(pattern.relation.args[0])
    if constant is None or not pattern.variables or any(v.op == "outcome" for v in pattern.variables):
        return None
    context, own = known.context, dict[Atom, Poly]()
    for variable in pattern.variables:
        own[variable] = context.fresh(variable.op, *own.values()).poly
        if limits := pattern.limits[variable]:
            context = context.given(substitute(build.between(limits[0], variable.poly, limits[1]), own))
    calculation = known.theory.at(context).calculation(Steering())
    start, end = sorted((substitute(atom.args[-1], own) for atom in gradients), key=lambda x: len(x.terms))
    step = calculation.normal(end - start)
    bound = substitute(constant, own) * calculation.normal(build.dot(step, step))
    name, indices = gradients[0].name.removeprefix(functions.GRADIENT), gradients[0].args[:-1]
    (lemma,) = instances_of(
        functions.integrated, name, tuple([substitute(n, own) for n in indices]), start, step, bound
    )
    premises = [build.negation(case) for case in cases(lemma.condition)[:-1]]
    shown, lengths = [], [value for variable, value in own.items() if variable.op == "real"]
    for premise in premises:
        if not (found := context.holds(premise) or _both_ways(context, premise, lengths, prove)):
            return None
        shown.append(found)
    fact = lemma.using(*shown)
    for variable in reversed(pattern.variables):
        limits = tuple([substitute(limit, own) for limit in pattern.limits[variable]])
        fact = for_all(own[variable].atoms[0], limits, fact)
    return Fact(fact.condition, fact, pattern.fact.sources)


def _both_ways(context: Context, goal: Condition, lengths: list[Poly], prove: Prove) -> Fact | None:
    """For a step forwards and a step backwards, if its length is a variable."""
    tests = [ge(lengths[0]), build.gt(-lengths[0])] if lengths else [build.TRUE]
    found = [fact.under(test) for test in tests if (fact := prove(context.given(test), goal))]
    return follows(goal, *found) if len(found) == len(tests) else None


def _constant(poly: Poly) -> Poly | None:
    """L, if this is a multiple of L·size - change for two lengths or absolute values."""

    def is_size(atom: Atom) -> bool:
        return atom.op in ("root", "if") and any(
            v.op != "integer" and v.name.startswith("%") for v in atom.free
        )

    sizes = poly.grouped(is_size)
    changes = [factor for key, factor in sizes.items() if key and any(a.is_entry for a in key[0][0].inside)]
    others = [factor for key, factor in sizes.items() if key and factor not in changes]
    is_lipschitz = len(sizes) == 2 and len(changes) == 1 == len(others) and is_plain(others[0])
    return others[0] / -changes[0].offset if is_lipschitz and changes[0].value else None
