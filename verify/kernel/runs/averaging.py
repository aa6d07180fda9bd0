"""Averaging a draw out of a monomial: what it is independent of, and the tower rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from verify.algebra import build
from verify.algebra.build import both, eq, indicator, negation, substitute
from verify.algebra.terms import Atom, Condition, Poly, Term, add, multiply, subatoms
from verify.kernel.run import Entry, Run, Time
from verify.kernel.runs.past import Past, is_no_later
from verify.language.tree import Expr


@dataclass(frozen=True)
class Averaging:
    """`holds` and `normal` are those of a calculation."""

    run: Run
    past: Past
    holds: Callable[[Condition], bool]
    normal: Callable[[Poly], Poly]
    orthogonal: bool

    def is_no_later(self, one: Time, other: Time) -> bool:
        return is_no_later(one, other, self.holds)

    def entry(self, atom: Atom) -> Entry | None:
        entry = self.run.entry(atom)
        return entry and replace(entry, holds=self.holds, args=[self.normal(arg) for arg in entry.args])

    def averaged(self, path: Atom, start: Time, term: Poly) -> Poly | None:
        """Another term with the same expectation over `path`, given the draws before `start`, and one
        draw or inner expectation fewer.
        """
        if len(term.terms) != 1:
            return None
        entries: dict[tuple[str, tuple[Poly, ...]], tuple[Entry, list[Poly]]] = {}
        for atom in subatoms(term, bound=False):
            is_plain = atom.args[:1] == (path.poly,) and all(path not in arg.free for arg in atom.args[1:])
            if is_plain and (entry := self.entry(atom)):
                entries.setdefault((atom.name, entry.drawn.indices), (entry, []))[1].append(atom.poly)
        is_alone = len([side for side in build.sides(term) if path in side.free]) == 1
        for own in entries.values():
            if own[0].law.has_error and not (self.orthogonal or is_alone):
                continue
            twins = [o for o in entries.values() if o is not own and not self._are_apart(own[0], o[0])]
            group = [own, *twins]
            if len(twins) < 2 and all(self._is_fresh(entry, start, path, term, group) for entry, _ in group):
                value = self._pair(term, *group) if twins else own[0].law.average(own[0], term, own[1])
                if value is not None:
                    return value
        return self._towered(path, term, start)

    def _are_apart(self, one: Entry, other: Entry) -> bool:
        return one.drawn.name != other.drawn.name or self.holds(negation(_are_same(one, other)))

    def _pair(
        self, term: Poly, first: tuple[Entry, list[Poly]], second: tuple[Entry, list[Poly]]
    ) -> Poly | None:
        """Two entries of one draw are independent, or else they are the same."""
        (one, reads), (other, other_reads) = first, second
        apart = one.law.average(one, term, reads)
        if apart is None or other.law.average(other, term, other_reads) is None:
            return None
        parts = [other.law.average(other, part, other_reads) for part in apart.parts()]
        if any(part is None for part in parts):
            return None
        apart, size = add(part for part in parts if part), len(one.drawn.indices)
        atoms = [read.atoms[0] for read in other_reads]
        moved = [Atom(a.op, (*one.drawn.indices, *a.args[size:]), a.name).poly for a in atoms]
        same = one.at(term, other_reads, moved)
        return apart + multiply(map(indicator, build.conjuncts(_are_same(one, other)))) * (same - apart)

    def _is_fresh(
        self, entry: Entry, start: Time, path: Atom, term: Poly, group: list[tuple[Entry, list[Poly]]]
    ) -> bool:
        """Whether it is drawn after `start`, and only the group hangs on it, in the term and in the group's laws."""
        if not (self.is_no_later(start, entry.time) and self.holds(entry.exists)):
            return False
        # An oracle's mean is no part of its error.
        laws = [] if entry.law.has_error else [arg for own, _ in group for arg in own.args]
        if not all(
            self.is_no_later(time, entry.time)
            for arg in entry.args
            if laws
            for _, time in self.past.reads(arg, path)
        ):
            return False
        reads = [read for _, own in group for read in own]
        holes = [self.run.lowering.variable(read.atoms[0].op).poly for read in reads]
        hidden = [entry.at(term, reads, holes), *laws]
        return all(
            self._is_independent(entry, *read) for part in hidden for read in self._reads(part, path, holes)
        )

    def _reads(self, term: Poly, path: Atom, holes: list[Poly]) -> Iterator[tuple[Atom, Time]]:
        """A time that hangs on a hole is not known."""
        for atom, time in self.past.reads(term, path):
            at = next(
                (n for n, part in enumerate(time) if any(hole.free <= part.free for hole in holes)), None
            )
            yield atom, time if at is None else self.past.cut(time, at)

    def _is_independent(self, entry: Entry, atom: Atom, time: Time) -> bool:
        statement, rule = self.run.statement, self.run.draws[entry.drawn.name][0]
        if self.is_no_later(time, entry.time):
            return True
        if atom.name == entry.drawn.name:
            other = self.run.entry(atom)
            is_open = not any(variable.name.startswith(("#", "%@")) for variable in atom.free)
            return bool(
                other
                and is_open
                and self._are_apart(entry, other)
                and self.is_no_later(other.time, entry.time)
            )
        if atom.name not in self.run.draws and not self.run.is_iterate(atom):
            return False
        # An oracle's error may depend on every earlier draw, read or not.
        reach = statement.reach(
            Expr("ref", name=self.run.draws[atom.name][0].name if atom.name in self.run.draws else atom.name)
        )
        routes = statement.timeline.routes
        oracles = [routes[o.name, o.pattern][0] for o in statement.oracles if o.name in reach]
        is_timed = all(name in self.run.timed for name in reach & statement.draws)
        return is_timed and rule.name not in reach and all(int(at) < entry.time[0].offset for at in oracles)

    def _towered(self, path: Atom, term: Poly, start: Time) -> Poly | None:
        sides = build.sides(term)
        inner = [side for side in sides if side.op == "expect" and side.args[2:3] == (path.poly,)]
        if len(inner) != 1 or not build.is_linear(term, inner[0]):
            return None
        (atom,), time = inner, inner[0].args[3:]
        if any(path in part.free for part in time) or not self.is_no_later(start, time):
            return None

        def is_known(part: Term) -> bool:
            return all(self.is_no_later(own, time) for _, own in self.past.reads(part, path))

        others = [side for side in sides if side != atom]
        if is_known(atom.args[1]) and all(map(is_known, others)):
            return substitute(term, {atom: build.at(atom, path.poly)})
        if len(others) == 1 and is_known(atom.args[1]) and others[0].is_vector and atom.is_vector:
            again = self.run.lowering.variable("outcome")
            projected = build.expectation(
                again, substitute(others[0].poly, {path: again.poly}), path.poly, *time
            )
            return build.dot(atom.poly, projected) * term.ordered[0][1]
        return None


def _are_same(one: Entry, other: Entry) -> Condition:
    return both(*map(eq, one.drawn.indices[1:], other.drawn.indices[1:], strict=False))
