"""Looking into terms about a run."""

from collections.abc import Iterable, Sequence

from verify.algebra import build
from verify.algebra.build import substitute
from verify.algebra.terms import BINDERS, Atom, Poly, Term, from_monomial
from verify.kernel.functions import GRADIENT
from verify.kernel.run import Run
from verify.kernel.runs.calculation import Calculation


def is_plain(term: Term) -> bool:
    """Whether it reads no vector and no draw."""
    atoms = term.atoms if isinstance(term, Poly) else [term]
    return not any(a.is_vector or a.op == "outcome" for atom in atoms for a in (atom, *atom.inside))


def by_moment(poly: Poly) -> dict[Poly, Poly]:
    """The plain coefficient of each product of the other atoms."""
    return {from_monomial(m): factor for m, factor in poly.grouped(lambda atom: not is_plain(atom)).items()}


def occurrences(calculation: Calculation, terms: Iterable[Term]) -> list[Atom]:
    """The atoms in the terms, at any depth, with the variables of sums and expectations opened."""
    found: dict[Atom, None] = {}

    def visit(term: Term, around: tuple[Atom, ...]) -> None:
        for atom in term.atoms if isinstance(term, Poly) else (term,):
            if atom not in found and atom.op not in ("all", "any"):
                found[atom] = None
                if atom.op in BINDERS:
                    variable = calculation.variable(atom.args[0].op, atom.args[2:], atom, *around)
                    visit(build.at(atom, variable.poly), (*around, variable))
                for arg in atom.args[2 * (atom.op in BINDERS) :]:
                    visit(arg, around)

    for term in terms:
        visit(term, ())
    return list(found)


def renamed(calculation: Calculation, polys: Sequence[Poly]) -> tuple[Poly, ...] | None:
    """With the first variables of their ranges, in the order in which they occur. None if one limits another."""
    names: dict[Atom, Poly] = {}
    for variable in dict.fromkeys(v for poly in polys for v in calculation.opened_in(poly)):
        if calculation.opened_in(*(limits := calculation.ranges[variable])):
            return None
        names[variable] = calculation.variable(variable.op, limits, *names.values()).poly
    return tuple([substitute(poly, names) for poly in polys])


def function_name(run: Run, atom: Atom) -> str | None:
    """If the atom is the value or the gradient of a function, an operator or a set that is a symbol."""
    name = atom.name.removeprefix(GRADIENT)
    symbol = run.statement.symbols.get(name)
    return name if symbol and (symbol.is_map or symbol.sort == "set") and atom.args else None


def is_noise(calculation: Calculation, term: Poly) -> bool:
    """Whether a monomial is a multiple of an oracle's error, or of a sum of them."""
    core = calculation.opened(term, lambda atom, _: atom.op == "sum")[1]
    moving = [atom for atom in core.atoms if not is_plain(atom)]
    return len(moving) == 1 and calculation.run.is_error(moving[0].name)
