"""Asking z3 which conditions matter. The answer only guides the search.

With named assertions z3 leaves nlsat for its `smt` core, which decides less and may run on for a minute whatever its
limit. So the core is found by plain queries: it grows by the conditions that z3's models break, and is then trimmed.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from math import prod

from gmpy2 import mpq

from verify.algebra.build import TRUE, compare
from verify.algebra.terms import RELATIONS, Atom, Condition, as_poly, comparisons
from verify.effort import Effort
from verify.smt import Answer, Solver
from verify.tactics.session import _condition

_RLIMIT = 40_000
# The limit on a query that only asks whether a condition can be spared.
_TRIMMING = 20_000
_QUERY_COST = 1200
# How many broken conditions are added at a time.
_GROWTH = 3


def core(solver: Solver, effort: Effort, conditions: Sequence[Condition]) -> list[Condition] | None:
    """Few of the conditions that cannot all hold, or None if z3 finds none."""
    names: dict[Atom, str] = {}
    assertions = {condition: f"(assert {_condition(condition, names)})" for condition in conditions}
    header = "(set-option :tactic.default_tactic qfnra-nlsat)"
    header += "".join(f"(declare-const {name} Real)" for name in names.values())

    def ask(some: Sequence[Condition], rlimit: int) -> Answer:
        text = header + "".join(assertion for c, assertion in assertions.items() if c in some)
        effort.spend(_QUERY_COST + len(text) // 2, "the proof")
        answer = solver.check(text, rlimit)
        effort.spend(rlimit if answer.status == "unknown" else 0, "the proof")
        return answer

    kept, answer = list[Condition](), Answer("sat")
    atoms = {c: {atom for part in comparisons(c) for atom in part.args[0].atoms} for c in assertions}
    # Those that bring the fewest new atoms go first, starting from the first condition.
    seen = set(atoms[conditions[0]]) if conditions else set()
    while answer.status == "sat":
        model = {atom: mpq(answer.model.get(name, 1)) for atom, name in names.items()}
        waiting = sorted(assertions, key=lambda c: (len(atoms[c] - seen), len(assertions[c])))
        broken = list(islice((c for c in waiting if c not in kept and not _holds(c, model)), _GROWTH))
        if not broken:
            return None
        kept += broken
        seen.update(*[atoms[c] for c in broken])
        answer = ask(kept, _RLIMIT)
    is_shown = answer.status == "unsat"
    for condition in sorted(kept, key=lambda c: -len(assertions[c])):
        others = [other for other in kept if other != condition]
        if ask(others, _TRIMMING).status == "unsat":
            kept, is_shown = others, True
    return [condition for condition in assertions if condition in kept] if is_shown else None


def _holds(condition: Condition, model: Mapping[Atom, mpq]) -> bool:
    if condition.op in RELATIONS:
        value = sum(c * prod(model[atom] ** n for atom, n in m) for m, c in condition.args[0].terms.items())
        return compare(condition.op, as_poly(value)) == TRUE
    if condition.op in ("and", "or"):
        return (all if condition.op == "and" else any)(_holds(part, model) for part in condition.args)
    return True
