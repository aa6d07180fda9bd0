"""Numbers that depend on the state, such as a normalised step, as constants of one step.

Each gets a new variable. What ties it to the vectors becomes a fact, and the goal is then quadratic again.
"""

from collections.abc import Callable, Iterator
from itertools import permutations

from verify.algebra import build, lemmas
from verify.algebra.build import eq, ge, implies, substitute
from verify.algebra.terms import ONE, Atom, Poly, subatoms
from verify.kernel import rules, schemas
from verify.kernel.runs.calculation import Steering
from verify.kernel.solutions import SOLVED
from verify.tactics.context import Context
from verify.tactics.facts import Fact, assumed, cite, follows, replaced
from verify.tactics.logic import Proof
from verify.tactics.runs.terms import by_moment, is_plain, occurrences
from verify.tactics.runs.theory import Knowledge

_MOST = 5


def _unwieldy(known: Knowledge, poly: Poly) -> list[Atom]:
    """Lengths, inverses, searched steps, and values of functions that multiply something. Inner ones come first."""
    calculation = known.calculation(Steering(known.theory.iterates))
    normal = calculation.normal(poly)
    atoms = [a for a in occurrences(calculation, [normal]) if not (is_plain(a) or calculation.opened_in(a))]
    found = [
        a for a in atoms if a.op in ("root", "inverse") or (a.op == "real" and a.name.startswith(SOLVED))
    ]
    points = [atom.args[-1] for atom in atoms if atom.is_entry and atom.args[-1].is_vector]
    for term in (term for own in (normal, *points) for term in by_moment(own) if found):
        factors = [atom for atom, n in term.ordered[0][0] for _ in range(n) if atom not in found]
        found += [atom for atom in factors if factors[1:] and atom.op == "real" and atom in atoms]
    branches = [atom for atom in atoms if atom.op == "if" and found]
    found += [a for a in subatoms(*branches) if a.op == "real" and a in atoms and a not in subatoms(*found)]
    # An inverse of lengths is plain once they have names.
    needed = [a for a in dict.fromkeys(found) if a.op != "inverse" or _reads_others(a, found)]
    return sorted(needed, key=lambda atom: len(atom.inside))


def _reads_others(inverse: Atom, named: list[Atom]) -> bool:
    return not is_plain(substitute(inverse.args[0], {a: ONE for a in named if a in inverse.inside}))


def with_names(known: Knowledge, poly: Poly, prove: Callable[[Context, Poly], Fact | None]) -> Fact | None:
    """That `poly` is at least 0, by `prove` in a context where its unwieldy atoms have names."""
    atoms, context = _unwieldy(known, poly), known.context
    if not 0 < len(atoms) <= _MOST:
        return None
    names: dict[Atom, Poly] = {}
    for atom in atoms:
        value = atom.args[0] if atom.op == "inverse" else atom.poly
        names[context.fresh("real", poly, *names, *atoms)] = value
    facts = [
        fact for atom, name in zip(atoms, names, strict=True) for fact in _links(atom, name, names[name])
    ]
    facts += _signs(context, names, prove)
    for root, name in zip(atoms, names, strict=True):
        for square in (other for other in names if root.op == "root" and names[other] == root.args[0]):
            raised, sign = (
                eq(name.poly ** build.root_degree(root), square.poly),
                context.holds(ge(root.args[0])),
            )
            facts += [context.session.arithmetic(raised, sign, *facts)] if sign else []
    found = prove(Context(context.session, [*context.facts, *facts], context), poly)
    for name, value in names.items() if found else ():
        assert found
        body = follows(implies(eq(name.poly, value), found.condition), found.under(eq(name.poly, value)))
        general = build.quantified("all", name, body.condition)
        always = Proof(rules.generalise, name, (), Proof(context.session.closed, body))
        found = follows(found.condition, always, cite(schemas.instance, general, value))
    return found


def _links(atom: Atom, name: Atom, value: Poly) -> Iterator[Fact]:
    """The equation that gives the atom its name, and those that tie the name to the vectors."""
    same = assumed(eq(name.poly, value))
    yield same
    if atom.op == "inverse":
        yield follows(
            eq(atom.poly, build.inverse(name.poly)), cite(schemas.congruence, atom, (name.poly,)), same
        )
    if atom.op == "root":
        inside, sign = atom.args[0], cite(lemmas.raised_root, atom, position=1)
        raised = Fact(implies(ge(inside), eq(atom.poly ** build.root_degree(atom), inside)), sign)
        yield replaced(raised.condition, {atom: name.poly}, same).forward(raised)


def _signs(
    context: Context, names: dict[Atom, Poly], prove: Callable[[Context, Poly], Fact | None]
) -> Iterator[Fact]:
    """What is known of the values, as facts about their names."""
    session = context.session
    values = [name for name, value in names.items() if value.atom and value.atom.op == "real"]
    gaps = [name.poly for name in names if name not in values]
    for gap in (*gaps, *[a.poly - b.poly for a, b in permutations(values, 2)]):
        true = substitute(gap, names)
        links = [assumed(eq(name.poly, names[name])) for name in gap.atoms]
        for test in (build.gt, ge):
            if fact := context.holds(test(true)) or (test is ge and prove(context, true)):
                yield session.arithmetic(test(gap), fact, *links)
                break
