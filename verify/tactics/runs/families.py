"""The hypotheses about all families, at those that a matrix mixes in the goal and at its iterates."""

from collections.abc import Iterator

from verify.algebra.build import substitute
from verify.algebra.terms import ZERO, Atom, Condition, Poly, add
from verify.kernel import families
from verify.kernel.runs.calculation import Calculation
from verify.kernel.solutions import SOLVED
from verify.tactics.facts import instances_of
from verify.tactics.runs.offers import Offers
from verify.tactics.runs.patterns import patterns
from verify.tactics.runs.terms import is_plain, renamed
from verify.tactics.runs.uses import Use

_INDEX = Atom("integer", name="%member")
_MANY = 4


def about_families(offers: Offers) -> Iterator[Use]:
    for flag, body in offers.knowledge.theory.families.items():
        if offers.knowledge(flag) and not any(variable.name.startswith("%") for variable in body.free):
            is_vector = any(atom.name == families.MEMBER and atom.is_vector for atom in body.inside)
            for value in [value for value in _values(offers, body) if value.is_vector == is_vector][:_MANY]:
                for fact in instances_of(families.family, body, _INDEX, value):
                    yield from (use for pattern in patterns(fact) for use in offers.use(pattern, {}))


def _values(offers: Offers, body: Condition) -> list[Poly]:
    calculation, mixed, plain = offers.calculation, [], []
    matrices = {atom.name for atom in body.inside if atom.is_entry and len(atom.args) == 2 and is_plain(atom)}
    iterates = [atom.poly for atom in offers.atoms if calculation.run.is_iterate(atom) and not is_plain(atom)]
    points = [
        arg for atom in offers.atoms if atom.name.startswith(SOLVED) for arg in atom.args if arg.is_vector
    ]
    for term in (*iterates, *points):
        own = renamed(calculation, [term])
        indices = [v for v in calculation.opened_in(*own) if v.op == "integer"] if own else []
        if own and len(indices) == 1:
            value = calculation.normal(own[0])
            mixed.append(add(_mixed(calculation, part, matrices) for part in value.parts()))
            plain += [substitute(value, {indices[0]: _INDEX.poly})] * (not mixed[-1].terms)
    return [
        value for value in dict.fromkeys(mixed if any(own.terms for own in mixed) else plain) if value.terms
    ]


def _mixed(calculation: Calculation, part: Poly, matrices: set[str]) -> Poly:
    """v at `_INDEX`, if the part is Σ W[i,j]·v[j]."""
    variables, core = calculation.opened(part, lambda atom, others: atom.op == "sum" and not others)
    for atom in (atom for atom in core.atoms if atom.name in matrices and variables):
        rest = core.by_power(atom).get(1)
        if rest and atom.args[1] == variables[0].poly and atom.args[0].free.isdisjoint(rest.free):
            return substitute(rest, {variables[0]: _INDEX.poly})
    return ZERO
