"""Conditions that hold for all families of vectors or of numbers. Each is a flag, since no variable is a family."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from verify.algebra import build
from verify.algebra.build import both, implies, quantified, substitute
from verify.algebra.sorts import Formula, Index, Quantity, require
from verify.algebra.terms import BINDERS, CONDITIONS, ZERO, Atom, Condition, Poly, fresh
from verify.kernel.schemas import in_the_space

MEMBER = "?member"


def member(sort: str, index: Poly) -> Poly:
    return Atom(sort, (index,), MEMBER).poly


def always(body: Condition) -> Condition:
    """That the body holds whatever its members are."""
    digest = blake2b(body.key.encode(), digest_size=20).hexdigest()
    return build.gt(Atom("real", (*[v.poly for v in _variables(body)], ZERO), f"?always {digest}").poly)


def _variables(body: Condition) -> list[Atom]:
    return sorted(variable for variable in body.free if variable.name.startswith(("%", "#")))


def family(body: Formula, index: Index, value: Quantity) -> Iterator[Condition]:
    """The body, for the family whose member at the index is the value."""
    members = [atom for atom in body.inside if atom.name == MEMBER]
    require(not _variables(body), "a condition for all families reads a variable")
    require(
        all(len(a.args) == 1 and a.op == ("vector" if value.is_vector else "real") for a in members),
        "a family has the wrong sort",
    )

    def changed(term: Any) -> Any:
        if isinstance(term, Poly):
            return term.mapped(changed)
        if not any(atom.name == MEMBER for atom in (term, *term.inside)):
            return term if term.op in CONDITIONS else term.poly
        if term.op in BINDERS:
            own = fresh(term.args[0].op, term, value)
            return build.rebuilt(term, [own, changed(build.at(term, own.poly)), *map(changed, term.args[2:])])
        args = list(map(changed, term.args))
        return (
            substitute(value, {index: build.floor(args[0])})
            if term.name == MEMBER
            else build.rebuilt(term, args)
        )

    yield implies(both(always(body), quantified("all", index, in_the_space(value))), changed(body))


LEMMAS = (family,)
