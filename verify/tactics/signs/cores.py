"""Asking z3 which conditions matter. The answer only guides the search.

With named assertions z3 leaves nlsat for its `smt` core, which decides less and may run on for a minute whatever its
limit. So the core is found by plain queries: it grows by the conditions that z3's models break, and is then trimmed.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from math import prod

from gmpy2 import mpq

from verify.algebra.build import TRUE, compare
from verify.algebra.terms import RELATIONS, Atom, Condition, as_poly, comparisons

_RLIMIT = 40_000
# The limit on a query that only asks whether a condition can be spared.
_TRIMMING = 20_000
# How many broken conditions are added at a time.
_GROWTH = 3
# What z3 answers, and its model.
Reply = tuple[str, dict[Atom, mpq]]


def core(
    ask: Callable[[list[Condition], int], Reply], conditions: Sequence[Condition]
) -> list[Condition] | None:
    """Few of the conditions that cannot all hold, or None if z3 finds none. `ask` takes a limit on its work."""
    sizes = {c: sum(len(m) + 1 for part in comparisons(c) for m in part.args[0].terms) for c in conditions}
    atoms = {c: {atom for part in comparisons(c) for atom in part.args[0].atoms} for c in conditions}
    kept, status, values = list[Condition](), "sat", dict[Atom, mpq]()
    # Those that bring the fewest new atoms go first, starting from the first condition.
    seen = set(atoms[conditions[0]]) if conditions else set()
    while status == "sat":
        model = defaultdict(lambda: mpq(1), values)
        waiting = sorted(sizes, key=lambda c: (len(atoms[c] - seen), sizes[c]))
        broken = list(islice((c for c in waiting if c not in kept and not _holds(c, model)), _GROWTH))
        if not broken:
            return None
        kept = [c for c in sizes if c in kept or c in broken]
        seen.update(*[atoms[c] for c in broken])
        status, values = ask(kept, _RLIMIT)
    for condition in sorted(kept, key=lambda c: -sizes[c]):
        others = [other for other in kept if other != condition]
        if ask(others, _TRIMMING)[0] == "unsat":
            kept, status = others, "unsat"
    return kept if status == "unsat" else None


def _holds(condition: Condition, model: Mapping[Atom, mpq]) -> bool:
    if condition.op in RELATIONS and not condition.args[0].is_vector:
        value = sum(c * prod(model[atom] ** n for atom, n in m) for m, c in condition.args[0].terms.items())
        return compare(condition.op, as_poly(value)) == TRUE
    if condition.op in ("and", "or"):
        return (all if condition.op == "and" else any)(_holds(part, model) for part in condition.args)
    return True
