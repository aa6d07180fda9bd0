"""The run of one statement: what its iterates unfold to, and the law and the time of each draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any

from verify.algebra import build
from verify.algebra.build import TRUE, between, both, ge, implies, quantified, substitute
from verify.algebra.sorts import require
from verify.algebra.terms import DIMENSION, ZERO, Atom, Condition, Operand, Poly, Term, as_poly
from verify.effort import Effort
from verify.errors import Undecided, Unsupported
from verify.kernel.definitions import Definitions, draw_name, matched
from verify.kernel.lower import INFINITY, Drawn
from verify.kernel.schemas import in_the_space
from verify.language.load import loads
from verify.language.rules import Rule
from verify.language.tree import Expr, Kind, branches
from verify.vocabulary import LAWS
from verify.vocabulary.laws import Law

# A position in the order of the draws, a step of the loop there, a position inside that, and so on.
Time = tuple[Poly, ...]


@dataclass(frozen=True)
class Entry:
    """One entry of a draw, as a law's hooks see it. `exists` says that its law does."""

    run: Run
    law: Law
    drawn: Drawn
    args: list[Poly]
    exists: Condition
    time: Time
    holds: Callable[[Condition], bool] = TRUE.__eq__

    # For the vocabulary, which lies below this package.
    build = build

    @property
    def dimension(self) -> Poly:
        return DIMENSION.poly

    def at(self, term: Poly, reads: Sequence[Poly], values: Sequence[Operand]) -> Poly:
        return substitute(term, {read.atoms[0]: as_poly(v) for read, v in zip(reads, values, strict=True)})

    def items(self, reads: Sequence[Poly], count: Poly) -> list[Poly] | None:
        """The items that these atoms are about, if they are known to be among the first `count`."""
        items = [read.atoms[0].args[-1] for read in reads]
        return items if all(n.is_whole and self.holds(between(0, n, count - 1)) for n in items) else None

    def summed(self, count: Poly, summand: Callable[[Poly], Poly]) -> Poly:
        index = self.run.lowering.variable("integer")
        return build.series("sum", index, summand(index.poly), ZERO, count - 1)

    def for_items(self, count: Poly, condition: Callable[[Poly], Condition]) -> Condition:
        index = self.run.lowering.variable("integer")
        return quantified("all", index, condition(self.drawn.value(index.poly, whole=True)), ZERO, count - 1)

    def expected(self, term: Poly) -> Poly:
        """Given all earlier steps."""
        path, outer = self.run.lowering.variable("outcome"), self.drawn.indices[0]
        return build.expectation(path, substitute(term, {outer.atoms[0]: path.poly}), outer, *self.time)


class Run:
    """`source` has one claim. A theorem that assumes `flag` reads its atoms as those of this statement."""

    def __init__(self, source: str, effort: Effort) -> None:
        statement = loads(source, name="certificate", may_use=False)
        require(len(statement.claims) == 1, "its statement must have exactly one claim")
        self.source, self.effort = source, effort
        self.statement = statement.focused(*statement.claims)
        self.lowering = Definitions(self.statement, effort)
        digest = blake2b(source.encode(errors="replace"), digest_size=20).hexdigest()
        self.flag = build.gt(Atom("real", name=f"?run {digest}").poly)
        self._entries: dict[tuple[str, tuple[Poly, ...]], Entry] = {}
        self._unfolds: dict[str, bool] = {}
        self._made: dict[Any, Any] = {}

    def once[T](self, make: Callable[[Run], T]) -> T:
        if make not in self._made:
            self._made[make] = make(self)
        return self._made[make]

    @cached_property
    def timed(self) -> set[str]:
        """Only the draws that the claim or a hypothesis reads have a place in time."""
        formulas = *self.statement.hypotheses.values(), *self.statement.claims.values()
        return self.statement.reach(*[formula.tree for formula in formulas]) & self.statement.draws

    @cached_property
    def draws(self) -> dict[str, tuple[Rule, Expr]]:
        """Those that are timed, by the name of their atoms."""
        statement = self.statement
        rules = [rule for rule in statement.draw_lines if rule.name in self.timed]
        return {draw_name(statement, rule, law): (rule, law) for rule in rules for law in branches(rule.body)}

    def is_error(self, name: str) -> bool:
        """Whether the atoms of this name are errors, which a law adds to its centre."""
        return name in self.draws and LAWS[self.draws[name][1].op].has_error

    def entry(self, atom: Atom) -> Entry | None:
        """The entry of a draw that the atom is part of, if it is."""
        if atom.name not in self.draws:
            return None
        rule, law = self.draws[atom.name]
        size = 1 + sum(bool(slot.variable) for slot in rule.pattern)
        require(len(atom.args) == size + LAWS[law.op].has_items, "a draw has the wrong indices")
        entry = self._entry(atom.name, atom.args[:size])
        own = entry.drawn.value(*atom.args[size:], whole=atom.op == "integer")
        if not entry.law.has_items:
            value = entry.law.lower(self.lowering, entry.drawn, entry.args)
            own = own if atom in value.atoms else ZERO
        require(
            own == atom.poly and (atom.op == "integer" or not entry.law.has_items),
            "a draw has the wrong sort",
        )
        return entry

    def _entry(self, name: str, indices: tuple[Poly, ...]) -> Entry:
        if (name, indices) not in self._entries:
            (rule, tree), lowering, (outcome, *values) = self.draws[name], self.lowering, indices
            require(outcome.is_outcome and all(n.is_whole for n in values), "a draw has the wrong indices")
            scope = dict(zip([slot.variable for slot in rule.pattern if slot.variable], values, strict=True))
            with lowering.on_path(outcome):
                args = lowering.arguments(tree, scope)
            lowering.notes = []
            LAWS[tree.op].require(lowering, tree, args)
            needed = [note.condition for note in lowering.notes if note.is_needed]
            exists = both(*map(ge, values), *needed, *map(in_the_space, args))
            route = self.statement.timeline.routes[rule.name, rule.pattern]
            time = tuple([scope[part] if isinstance(part, str) else as_poly(part) for part in route])
            self._entries[name, indices] = Entry(
                self, LAWS[tree.op], Drawn(name, indices, tree.kind), args, exists, time
            )
        return self._entries[name, indices]

    def read_by(self, name: str, outcome: Poly, values: list[Poly]) -> tuple[Time, list[Term]]:
        """The time of an entry, and all that its law, the choice of that law and its noise read."""
        rule, lowering = self.draws[name][0], self.lowering
        scope = dict(zip([slot.variable for slot in rule.pattern if slot.variable], values, strict=True))
        waiting = [(rule.body, scope)]
        read: list[Poly | Atom] = []
        with lowering.on_path(outcome):
            for noise in self.statement.noise.get(rule.name, ()) if rule.is_oracle else ():
                test, inner = matched(noise, [lowering.lower(slot.tree, scope) for slot in rule.pattern])
                waiting += [(noise.body, inner)] * (test != build.FALSE)
            for law, own in waiting:
                waiting += [(arm, own) for arm in law.args[1:] if law.op == "if"]
                read += [lowering.lower(law.args[0], own)] if law.op == "if" else self._read(law, own)
        return self._entry(name, (outcome, *values)).time, read

    def _read(self, law: Expr, scope: dict[str, Any]) -> list[Poly]:
        """A list counts with all its items."""
        args, item = self.lowering.arguments(law, scope), self.lowering.ITEM
        if any(item in arg.free for arg in args):
            args[-1] = build.series("least", item, args[-1], *args[:2])
        return args

    @cached_property
    def axioms(self) -> list[Condition]:
        """What holds of each minimiser, subgradient and resolvent."""
        return list(self.lowering.solutions.axioms())

    @cached_property
    def laws(self) -> list[Condition]:
        """What holds of each draw on every path."""
        found = []
        for name, (rule, _) in self.draws.items():
            indices = [self.lowering.variable("integer") for slot in rule.pattern if slot.variable]
            variables = [self.lowering.variable("outcome"), *indices]
            try:
                entry = self._entry(name, tuple([variable.poly for variable in variables]))
            except Undecided, RecursionError:
                continue
            for fact in entry.law.facts(entry):
                fact = implies(entry.exists, fact)
                for variable in reversed(variables):
                    fact = quantified("all", variable, fact)
                found.append(fact)
        return found

    def is_iterate(self, atom: Atom) -> bool:
        """Whether it is an entry of a recurrence that is well founded."""
        name, statement = atom.name, self.statement
        if not atom.is_entry or name not in statement.rules:
            return False
        if name not in self._unfolds:
            self._unfolds[name] = self.lowering.is_iterate(name) and self.lowering.is_well_founded(name)
        rule, (path, indices, arguments) = statement.rules[name][0], self.parts(atom)
        kinds = [rule.body.kind is Kind.VECTOR, *[part.kind is Kind.VECTOR for part in rule.parameters]]
        return (
            self._unfolds[name]
            and atom.op != "integer"
            and (len(indices), len(arguments)) == (len(rule.pattern), len(rule.parameters))
            and all(part.is_outcome for part in path)
            and all(index.is_whole for index in indices)
            and all(
                not v.terms or v.is_vector == is_vector
                for v, is_vector in zip((atom.poly, *arguments), kinds, strict=True)
            )
            and not any(value.is_outcome for value in arguments)
        )

    def parts(self, atom: Atom) -> tuple[tuple[Poly, ...], ...]:
        """Of an iterate: its outcome if it has one, its indices and its arguments."""
        start = int(atom.name in self.statement.random)
        end = start + len(self.statement.rules[atom.name][0].pattern)
        return atom.args[:start], atom.args[start:end], atom.args[end:]

    def by_rule(self, atom: Atom, rule: Rule) -> tuple[Condition, Any]:
        """What an iterate equals, and where."""
        (path, indices, arguments), lowering = self.parts(atom), self.lowering
        test, scope = matched(rule, indices)
        scope.update(zip([part.name for part in rule.parameters], arguments, strict=True))
        lowering.notes = []
        with lowering.on_path(path[0] if path else ZERO):
            value = lowering.value(rule, scope)
        if not isinstance(value, Poly | Atom):
            raise Unsupported(f"the prover cannot follow `{atom.name}` from step to step")
        value = value if isinstance(value, Poly) else build.indicator(value)
        inside = lowering.inside(atom.name, indices) if atom.name in self.statement.symbols else TRUE
        return build.FALSE if INFINITY in value.free else both(test, inside, in_the_space(value)), value
