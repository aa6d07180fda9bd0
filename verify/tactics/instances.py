"""Using quantified facts at the terms that occur."""

from collections.abc import Callable, Iterator, Sequence

from verify.algebra import build
from verify.algebra.build import both, either, implies
from verify.algebra.terms import ZERO, Atom, Condition, Poly, subatoms
from verify.kernel import schemas
from verify.kernel.functions import GRADIENT
from verify.kernel.schemas import in_the_space, suits, within
from verify.tactics.facts import Fact, cite
from verify.tactics.logic import Proof
from verify.tactics.session import Session

_VALUES = 8
# The values at which to use an `all`.
Values = Callable[[Condition], Sequence[Poly]]


def is_quantified(condition: Condition) -> bool:
    if condition.op in ("and", "or"):
        return any(map(is_quantified, condition.args))
    return condition.op in ("all", "any")


def instances(fact: Fact, values: Values, session: Session) -> Iterator[Fact]:
    """Consequences without quantifiers."""
    return (fact.giving(found, *steps) for found, steps in _instances(fact.condition, values, session))


def _instances(
    condition: Condition, values: Values, session: Session
) -> Iterator[tuple[Condition, list[Proof]]]:
    """Each with the steps from which it follows."""
    if not is_quantified(condition):
        yield condition, []
    elif condition.op == "and":
        for part in condition.args:
            yield from _instances(part, values, session)
    elif condition.op == "or":
        last = next(part for part in reversed(condition.args) if is_quantified(part))
        others = [list(_instances(part, values, session)) for part in condition.args if part != last]
        weaker = [both(*[found for found, _ in own]) for own in others]
        shared = [step for own in others for _, steps in own for step in steps]
        for found, steps in _instances(last, values, session):
            yield either(*weaker, found), shared + steps
    elif condition.op == "any":
        choice, body = session.witness(condition)
        yield from ((found, [choice, *steps]) for found, steps in _instances(body, values, session))
    else:
        for value in values(condition):
            session.effort.spend(
                60 + (1 if value in condition.bodies else 50) * len(condition.inside), "the proof"
            )
            body = implies(both(within(condition, value), in_the_space(value)), build.at(condition, value))
            step = cite(schemas.instance, condition, value)
            yield from ((found, [step, *steps]) for found, steps in _instances(body, values, session))


def matching(atoms: Sequence[Atom], session: Session) -> Values:
    """The values at which an entry in a quantifier's body is one of `atoms`."""

    def values(binder: Condition) -> list[Poly]:
        session.effort.spend(40 + len(atoms), "the proof")
        return list(dict.fromkeys(_matches(binder, atoms)))[:_VALUES]

    return values


def _matches(binder: Atom, atoms: Sequence[Atom]) -> Iterator[Poly]:
    variable, body = binder.args[:2]
    patterns = [atom for atom in subatoms(body) if atom.is_entry and variable in atom.free]
    # Patterns that differ only in how they are used, or in inner indices, would give the same values again.
    tried: set[tuple[Poly, Poly]] = set()
    for atom in (atom for atom in atoms if atom.is_entry):
        for pattern in patterns:
            if atom.name.lstrip(GRADIENT) == pattern.name.lstrip(GRADIENT) and len(atom.args) == len(
                pattern.args
            ):
                pairs = list(zip(pattern.args, atom.args, strict=True))
                # A function's point is of use only with the same function.
                if variable.is_vector and any(
                    wanted != found for wanted, found in pairs[:-1] if wanted.free <= binder.free
                ):
                    continue
                for wanted, found in pairs:
                    if variable not in wanted.free or (wanted, found) in tried:
                        continue
                    tried.add((wanted, found))
                    rest = wanted - variable.poly
                    if rest.free <= binder.free and suits(variable, found - rest):
                        yield found - rest
    if binder.args[2:] and (not patterns or (not is_quantified(body) and not binder.free.isdisjoint(atoms))):
        yield binder.args[2]
    if not patterns:
        yield from binder.args[3:] or [ZERO]
    if not any(variable in arg.free - (arg - variable.poly).free for atom in patterns for arg in atom.args):
        yield from (atom.poly for atom in atoms if atom.is_variable and suits(variable, atom.poly))
