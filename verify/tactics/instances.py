"""Using quantified facts at the terms that occur."""

from collections.abc import Iterator, Sequence

from verify.algebra import build
from verify.algebra.build import FALSE, TRUE, between, both, either, implies
from verify.algebra.terms import ZERO, Atom, Condition, Poly, subatoms
from verify.effort import Effort

_VALUES = 8
# Stands for `d`, which a rule may give.
DIMENSION = Atom("integer", name="#d")


def is_quantified(condition: Condition) -> bool:
    if condition.op in ("and", "or"):
        return any(map(is_quantified, condition.args))
    return condition.op in ("all", "any")


def within(binder: Atom, value: Poly) -> Condition:
    return between(binder.args[2], value, binder.args[3]) if binder.args[2:] else TRUE


def witness(binder: Atom) -> Atom:
    """A name for a value at which an `any` holds, or a least or greatest term is reached, if there is one."""
    return Atom(binder.args[0].op, name=f"!{binder.key}")


def instances(condition: Condition, atoms: Sequence[Atom], effort: Effort) -> Iterator[Condition]:
    """Consequences without quantifiers."""
    if not is_quantified(condition):
        yield condition
    elif condition.op == "and":
        for part in condition.args:
            yield from instances(part, atoms, effort)
    elif condition.op == "or":
        last = next(part for part in reversed(condition.args) if is_quantified(part))
        others = [both(*instances(part, atoms, effort)) for part in condition.args if part != last]
        yield from (either(*others, instance) for instance in instances(last, atoms, effort))
    elif condition.op == "any":
        value = witness(condition).poly
        yield from instances(both(within(condition, value), build.at(condition, value)), atoms, effort)
    else:
        effort.spend(40 + len(atoms), "the proof")
        for value in list(dict.fromkeys(_matches(condition, atoms)))[:_VALUES]:
            effort.spend(60 + (1 if value in condition.bodies else 50) * len(condition.inside), "the proof")
            allowed = both(within(condition, value), _in_the_space(value))
            yield from instances(implies(allowed, build.at(condition, value)), atoms, effort)


def _in_the_space(value: Poly) -> Condition:
    """A unit vector may come from a branch that is not taken, and then lie outside the dimension."""
    vectors = [atom for atom in value.atoms if atom.is_vector]
    if any(atom.op == "sum" and _sums_units(atom) for atom in vectors):
        return FALSE
    return both(*[between(0, atom.args[0], DIMENSION.poly - 1) for atom in vectors if atom.op == "unit"])


def _sums_units(total: Atom) -> bool:
    vectors = [atom for atom in total.args[1].atoms if atom.is_vector]
    return any(atom.op == "unit" or (atom.op == "sum" and _sums_units(atom)) for atom in vectors)


def _matches(binder: Atom, atoms: Sequence[Atom]) -> Iterator[Poly]:
    """Values of the variable at which an entry in the body is one of `atoms`."""
    variable, body = binder.args[:2]
    patterns = [atom for atom in subatoms(body) if atom.is_entry and variable in atom.free]
    # Patterns that differ only in how they are used, or in inner indices, would give the same values again.
    tried: set[tuple[Poly, Poly]] = set()
    for atom in (atom for atom in atoms if atom.is_entry):
        for pattern in patterns:
            if atom.name.lstrip("∇") == pattern.name.lstrip("∇") and len(atom.args) == len(pattern.args):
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
                    if rest.free <= binder.free and _fits(variable, found - rest):
                        yield found - rest
    if binder.args[2:] and (not patterns or (not is_quantified(body) and not binder.free.isdisjoint(atoms))):
        yield binder.args[2]
    if not patterns:
        yield from binder.args[3:] or [ZERO]
        yield from (atom.poly for atom in atoms if atom.is_variable and _fits(variable, atom.poly))


def _fits(variable: Atom, value: Poly) -> bool:
    if variable.op == "vector":
        return value.is_vector or not value.terms
    return not value.is_vector and (variable.op == "real" or value.is_whole)
