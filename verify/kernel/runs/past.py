"""Which draws a term may depend on: upper bounds on their times, for all values of its indices."""

from collections.abc import Callable, Iterator, Mapping

from verify.algebra.build import FALSE, TRUE, both, either, ge, gt, implies, quantified, substitute
from verify.algebra.terms import BINDERS, Atom, Condition, Poly, Term, as_poly
from verify.errors import Unsupported
from verify.kernel.lower import Note
from verify.kernel.run import Run, Time
from verify.language.rules import Rule
from verify.language.tree import Expr, Kind

# After every draw.
END: Time = (as_poly(10**9),)
_ROUNDS = 8
_OUTCOME = Atom("outcome", name="%past")
# An atom that has an outcome as its own index, with a time before which all that it depends on is drawn.
Read = tuple[Atom, Time]


def is_no_later(one: Time, other: Time, holds: Callable[[Condition], bool] = TRUE.__eq__) -> bool:
    """In lexicographic order."""
    for a, b in zip(one, other, strict=False):
        if a != b and (holds(gt(b, a)) or not holds(ge(b, a))):
            return holds(gt(b, a))
    return len(one) <= len(other)


def _in_order(one: Time, other: Time) -> Condition:
    """`is_no_later`, as a condition."""
    rest = TRUE if len(one) <= len(other) else FALSE
    for a, b in reversed(list(zip(one, other, strict=False))):
        rest = ge(b, a) if rest == TRUE else either(gt(b, a), both(ge(b, a), rest))
    return rest


def after(time: Time) -> Time:
    return (*time[:-1], time[-1] + 1)


def _cut(time: Time, variable: Atom, high: Poly | None = None) -> Time:
    """A bound for all values of the variable, or for all up to `high`."""
    at = next((n for n, part in enumerate(time) if variable in part.free), None)
    if at is None:
        return time
    line = time[at].linear_in(variable)
    if high is not None and line and (line[0].value or 0) > 0:
        return tuple([substitute(part, {variable: high}) for part in time])
    return Past.cut(time, at)


class Past:
    def __init__(self, run: Run) -> None:
        self.run = run
        # For each random iterate, with `_index(n)` for its indices.
        self._bounds: dict[str, list[Time]] = {}
        self._settle()

    @staticmethod
    def cut(time: Time, at: int) -> Time:
        """A bound whatever stands at this place and after it."""
        return after(time[:at]) if at else END

    def own(self, atom: Atom) -> list[Time]:
        """For an atom that has an outcome as an index, with its other arguments taken as fixed."""
        if atom.op == "expect":
            return [atom.args[3:]]
        if entry := self.run.entry(atom):
            return [after(entry.time)]
        if atom.name not in self._bounds or not self.run.is_iterate(atom):
            return [END]
        values = {_index(n): index for n, index in enumerate(self.run.parts(atom)[1])}
        return [tuple([substitute(part, values) for part in time]) for time in self._bounds[atom.name]]

    def reads(self, term: Term, outcome: Atom) -> Iterator[Read]:
        for atom in term.atoms if isinstance(term, Poly) else (term,):
            if outcome not in atom.free:
                continue
            if atom == outcome:
                yield atom, END
            is_own = [
                isinstance(arg, Poly) and arg.atom == outcome and n == (2 if atom.op == "expect" else 0)
                for n, arg in enumerate(atom.args)
            ]
            if any(is_own):
                yield from ((atom, _cut(time, outcome)) for time in self.own(atom))
            for n, arg in enumerate(atom.args):
                if atom.op in BINDERS and n == 1:
                    high = atom.args[3] if atom.op != "expect" and atom.args[2:] else None
                    for read, time in self.reads(arg, outcome):
                        yield read, _cut(_cut(time, atom.args[0], high), outcome)
                elif not is_own[n]:
                    yield from self.reads(arg, outcome)

    def hindsight(self) -> list[Note]:
        """That each law reads only earlier steps, where that is not plain. Without it, there is no run."""
        notes = []
        for name, (rule, _) in self.run.draws.items():
            indices = [_index(n) for n, slot in enumerate(rule.pattern) if slot.variable]
            own, read = self.run.read_by(name, _OUTCOME.poly, [index.poly for index in indices])

            def is_plain(condition: Condition, indices: list[Atom] = indices) -> bool:
                terms = condition.args[0].terms.items() if condition.op == "ge" else ()
                signs = [c > 0 and all(atom in indices for atom, _ in monomial) for monomial, c in terms]
                return condition == TRUE or (bool(signs) and all(signs))

            for time in dict.fromkeys(time for term in read for _, time in self.reads(term, _OUTCOME)):
                if not is_no_later(time, own, is_plain):
                    condition = _in_order(time, own)
                    for index in reversed(indices):
                        condition = quantified("all", index, implies(ge(index.poly), condition))
                    notes.append(Note("form", condition, f"{rule.name} reads only earlier steps"))
        return notes

    def _settle(self) -> None:
        """Raise the bounds until every rule keeps to them. By induction along the run, they then hold."""
        run, statement = self.run, self.run.statement
        atoms = [atom for name in sorted(statement.random) if run.is_iterate(atom := _general(run, name))]
        self._bounds = {atom.name: [] for atom in atoms}
        bodies = [
            (atom, rule, self._body(atom, rule)) for atom in atoms for rule in statement.rules[atom.name]
        ]
        for _ in range(_ROUNDS * len(atoms) + 1):
            before = dict(self._bounds)
            for atom, rule, body in bodies:
                fixed = {
                    _index(n): as_poly(slot.offset)
                    for n, slot in enumerate(rule.pattern)
                    if not slot.variable
                }
                for _, time in list(self.reads(body, _OUTCOME)):
                    for argument in run.parts(atom)[2]:
                        time = _cut(time, argument.atoms[0])
                    self._raise(atom.name, time, fixed)
            if before == self._bounds:
                return
        self._bounds = {}

    def _body(self, atom: Atom, rule: Rule) -> Poly:
        try:
            return self.run.by_rule(atom, rule)[1]
        except Unsupported:
            return _OUTCOME.poly

    def _raise(self, name: str, time: Time, fixed: Mapping[Atom, Poly]) -> None:
        """`fixed` has the indices that the rule's left side gives as numbers."""
        bounds = self._bounds[name]
        if any(is_no_later(time, tuple([substitute(p, fixed) for p in bound])) for bound in bounds):
            return
        # `X[1]` may read step 0. Said from the index, as one step back, that also suits the other entries.
        for index, value in list(fixed.items())[:1]:
            time = tuple(
                [p + index.poly - value if n % 2 and p.value is not None else p for n, p in enumerate(time)]
            )
        self._bounds[name] = [*(bound for bound in bounds if not is_no_later(bound, time)), time]


def _index(position: int) -> Atom:
    return Atom("integer", name=f"%past {position}")


def _general(run: Run, name: str) -> Atom:
    rule = run.statement.rules[name][0] if name in run.statement.rules else None
    if rule is None:
        return _OUTCOME

    def sort(tree: Expr) -> str:
        return "vector" if tree.kind is Kind.VECTOR else "real"

    arguments = [Atom(sort(part), name=f"%past argument {n}") for n, part in enumerate(rule.parameters)]
    indices = map(_index, range(len(rule.pattern)))
    return Atom(sort(rule.body), tuple([atom.poly for atom in (_OUTCOME, *indices, *arguments)]), name)
