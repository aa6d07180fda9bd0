"""Lowering names: symbols, `let`s, recurrences, draws, and functions with their properties."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from verify.algebra import build
from verify.algebra.build import FALSE, TRUE, between, both, either, eq, ge, implies, negation, quantified
from verify.algebra.terms import ZERO, Atom, Condition, Poly, add, as_poly
from verify.effort import Effort
from verify.errors import Unsupported
from verify.kernel import functions
from verify.kernel.descent import is_well_founded
from verify.kernel.lower import INFINITY, Drawn, Lowering, Note, Region, Scope, selected, unit
from verify.kernel.solutions import Solutions
from verify.keys import identity
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind, branches, walk
from verify.vocabulary import CLASSES, LAWS

Indices = tuple[Poly, ...]
# Iterates are written out up to this step.
_EARLY = 2


class Definitions(Lowering):
    """With `coordinates`, a vector symbol is written out entry by entry. That needs a fixed `d`."""

    def __init__(self, statement: Statement, effort: Effort, coordinates: bool = False) -> None:
        super().__init__(statement, effort)
        self.coordinates = coordinates
        # The equations of the recurrences met so far.
        self.equations: list[Condition] = []
        # The free entries that were read, even if they cancel afterwards.
        self.symbols: dict[Atom, None] = {}
        self._known: dict[tuple[Any, ...], tuple[Any, list[Note], bool]] = {}
        self._steps: dict[str, tuple[Atom, list[Note]]] = {}
        # The names of the recurrence that is being read, with the index of the entry that it defines.
        self._reading: dict[str, Poly] = {}
        self._founded: dict[str, bool] = {}
        self._cycles: dict[str, list[str]] = {}

    def reference(self, tree: Expr, scope: Scope) -> Any:
        ref = tree if tree.op == "ref" else tree.args[0]
        indices = self.indices(ref, scope)
        arguments = () if tree is ref else tuple([self.lower(arg, scope) for arg in tree.args[1:]])
        if tree.op == "grad":
            return self.gradient(ref, indices, arguments[0], any(tree is own for own in self.assumed))
        return self.entry(ref, tree.kind, indices, arguments)

    @cached_property
    def solutions(self) -> Solutions:
        return Solutions(self)

    def argmin(self, tree: Expr, scope: Scope, noun: str) -> Poly:
        return self.solutions.argmin(tree, scope, noun)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """What is lowered meanwhile need not be defined."""
        notes, opaque, self.notes = self.notes, self.opaque, []
        try:
            yield
        finally:
            self.notes, self.opaque = notes, opaque

    def entry(self, ref: Expr, kind: Kind, indices: Indices, arguments: tuple[Any, ...] = ()) -> Any:
        key = ref.name, self.path(ref.name), indices, arguments, tuple(self._reading.items())
        if key not in self._known:
            outer, self.notes, opaque, self.opaque = self.notes, [], self.opaque, False
            try:
                value = self._entry(ref, kind, indices, arguments)
                self._known[key] = value, list(dict.fromkeys(self.notes)), self.opaque
            finally:
                self.notes, self.opaque = outer, opaque
        value, notes, opaque = self._known[key]
        self.notes += notes
        self.opaque |= opaque
        return value

    def path(self, name: str) -> Indices:
        """The first index of a name that is random."""
        return (self.outcome,) if name in self.statement.random else ()

    def is_iterate(self, name: str) -> bool:
        """Whether its entries are atoms. Every recurrence has such a name, and the others are written out."""
        cycle, rules = self._cycle(name), self.statement.rules.get(name, ())
        refs = [part for rule in rules if not rule.parameters for part in walk(rule.body) if part.op == "ref"]
        lags = any(
            part.op == "neg" for ref in refs if ref.name in cycle for arg in ref.args for part in walk(arg)
        )
        is_stepped = any(_steps(self.statement.rules[other]) for other in cycle if other != name)
        return bool(cycle) and (
            _steps(rules) or (lags and (not is_stepped or name in [r.name for r in refs]))
        )

    def _entry(self, ref: Expr, kind: Kind, indices: Indices, arguments: tuple[Any, ...]) -> Any:
        name, cycle = ref.name, self._cycle(ref.name)
        if not self.is_iterate(name):
            return self._by_rules(ref, kind, indices, arguments)
        if name in self.statement.symbols:
            self.need("form", self.inside(name, indices), "{} exists", ref)
        if name in self.statement.random or not all(map(self.is_sequence, cycle)):
            is_early = all(index.value is not None and index.value <= _EARLY for index in indices)
            is_early = is_early and name not in self.statement.random
            return (self._by_rules if is_early else self._of_run)(ref, kind, indices, arguments)
        (index,) = indices
        lag = (self._reading[name] - index).value if name in self._reading else None
        if lag == 0 or (index.value is not None and index.value <= build.UNROLLED):
            return self._by_rules(ref, kind, indices, arguments)
        self.need("form", ge(index), "{} exists", ref)
        if name not in self._reading:
            self._recurrence(cycle, index)
        elif lag is None or lag < 0:
            raise Unsupported(f"the rule for `{name}` does not step back by a constant")
        return Atom("real", indices, name).poly

    def is_sequence(self, name: str) -> bool:
        first = self.statement.rules[name][0]
        return len(first.pattern) == 1 and not first.parameters and first.body.kind is Kind.NUMBER

    def _cycle(self, name: str) -> list[str]:
        """The names that read `name` and that it reads."""
        if name not in self._cycles:
            statement = self.statement
            read = statement.reach(*[rule.body for rule in statement.rules.get(name, ())])
            others = sorted(read) if name in read else []
            self._cycles[name] = [n for n in others if name in statement.reach(Expr("ref", name=n))]
        return self._cycles[name]

    def _recurrence(self, cycle: list[str], last: Poly) -> None:
        """Record the equations of a cycle of names, and what its entries up to `last` need."""
        if cycle[0] not in self._steps:
            step, start = self.variable("integer"), len(self.notes)
            outer, self._reading = self._reading, {**self._reading, **dict.fromkeys(cycle, step.poly)}
            try:
                for name in filter(self.is_iterate, cycle):
                    value = self._by_rules(Expr("ref", name=name), Kind.NUMBER, (step.poly,), ())
                    if INFINITY in value.free:
                        raise Unsupported(f"the sequence `{name}` may be infinite")
                    equation = implies(ge(step.poly), eq(Atom("real", (step.poly,), name).poly, value))
                    self.equations.append(quantified("all", step, equation))
            finally:
                self._reading = outer
            self._steps[cycle[0]], self.notes[start:] = (step, self.notes[start:]), []
        step, notes = self._steps[cycle[0]]
        self.notes += [note.for_all(step, ZERO, last) for note in notes]

    def _by_rules(self, ref: Expr, kind: Kind, indices: Indices, arguments: tuple[Any, ...]) -> Any:
        symbol, rules = self.statement.symbols.get(ref.name), self.statement.rules.get(ref.name, ())
        inside = self.inside(ref.name, indices) if symbol else FALSE
        cases = []
        for rule in rules:
            test, scope = matched(rule, indices)
            test = both(test, inside) if symbol else test
            if test != FALSE:
                scope.update(zip([part.name for part in rule.parameters], arguments, strict=True))
                with self.guarded(test):
                    value = self.value(rule, scope)
                cases.append((test, value))
        self.need("form", either(inside, *[test for test, _ in cases]), "{} exists", ref)
        result: Any
        covers = any(all(slot.variable and not slot.offset for slot in rule.pattern) for rule in rules)
        if symbol and not covers and all(test != TRUE for test, _ in cases):
            result = self._free(symbol.sort, ref.name, (*indices, *arguments))
            if inside == TRUE and not arguments and isinstance(result, Poly):
                self.symbols |= dict.fromkeys(atom for atom in result.atoms if atom.op != "unit")
        else:
            missing = {Kind.TRUTH: TRUE, Kind.REGION: Region(lambda x: TRUE, FALSE)}
            result = cases.pop()[1] if cases else missing.get(kind, ZERO)
        for test, value in cases:
            result = selected(test, value, result)
        return result

    def inside(self, name: str, indices: Indices) -> Condition:
        """That an entry of a symbol is within its declared range."""
        sizes = [self.size(index) for index in self.statement.symbols[name].indices]
        return both(*[between(0, n, size - 1) for n, size in zip(indices, sizes, strict=True)])

    def size(self, index: str) -> Poly:
        bound = self.statement.indices[index]
        return self.limit(self.lower(bound, {}), bound)

    def _free(self, sort: str, name: str, indices: Indices) -> Poly | Region:
        if sort == "set":  # its atom is the distance to it
            bounded = functions.flag("bounded", name, *indices)
            return Region(lambda x: ge(-Atom("real", (*indices, x), name).poly), bounded)
        if sort != "vector" or not self.coordinates:
            return Atom({"function": "real", "operator": "vector"}.get(sort, sort), indices, name).poly
        positions = [as_poly(n) for n in range(int(self.dimension().offset))]
        return add(Atom("real", (*indices, n), name).poly * unit(n) for n in positions)

    def _of_run(self, ref: Expr, kind: Kind, indices: Indices, arguments: tuple[Any, ...]) -> Any:
        self.notes.append(Note("run", FALSE, ref.name))
        rules = self.statement.rules[ref.name]
        self.need("form", either(*[self._covers(rule, indices) for rule in rules]), "{} exists", ref)
        if kind in (Kind.SET, Kind.REGION) or any(LAWS[law.op].needs_entries for law in _laws(rules)):
            raise Unsupported(f"the prover cannot follow `{ref.name}` from step to step")
        value = self.unknown(ref.name, kind, (*self.path(ref.name), *indices, *arguments))
        return build.gt(value) if kind is Kind.TRUTH else value

    def _covers(self, rule: Rule, indices: Indices) -> Condition:
        """That a rule gives this entry, within the ranges over which `follow_run` follows it."""
        parts = []
        for slot, n in zip(rule.pattern, indices, strict=True):
            parts.append((ge if slot.variable else eq)(n, slot.offset))
            if slot.variable and slot.variable in self.statement.indices:
                parts.append(ge(self.size(slot.variable) - 1, n - slot.offset))
        return both(*parts)

    def follow_run(self, names: Iterable[str]) -> list[Note]:
        """What these names of a run need, with all that they read, wherever their indices are in range."""
        self.notes, waiting, done = [], list(dict.fromkeys(names)), set[str]()
        while waiting:
            done.update(waiting)
            for rule in (rule for name in waiting for rule in self.statement.rules[name]):
                self._follow(rule)
            waiting = list({n.text: None for n in self.notes if n.role == "run" and n.text not in done})
        return [note for note in dict.fromkeys(self.notes) if note.is_needed]

    def is_well_founded(self, name: str) -> bool:
        """With all that it reads."""
        if name not in self._founded:
            names = sorted(self.statement.reach(Expr("ref", name=name)))
            rules = [
                rule for read in names for rule in self.statement.rules.get(read, ()) if self._cycle(read)
            ]
            self._founded[name] = is_well_founded(rules, self.effort)
        return self._founded[name]

    def _follow(self, rule: Rule) -> None:
        ref = Expr("ref", name=rule.name)
        if not self.is_well_founded(rule.name):
            self.need("form", FALSE, "the rule for {} steps back", ref)
        with self.on_every_path(), ExitStack() as stack:
            value = self.value(rule, dict(self._enter(rule, stack)))
            if isinstance(value, Poly) and INFINITY in value.free:
                self.need("form", FALSE, "{} is finite", ref)

    def _enter(self, rule: Rule, stack: ExitStack) -> Iterator[tuple[str, Poly]]:
        for name in (slot.variable for slot in rule.pattern if slot.variable):
            variable = self.variable("integer")
            limits = (ZERO, self.size(name) - 1) if name in self.statement.indices else ()
            stack.enter_context(self.binding(variable, *limits))
            stack.enter_context(self.guarded(TRUE if limits else ge(variable.poly)))
            yield name, variable.poly
        for parameter in rule.parameters:
            variable = self.variable("vector" if parameter.kind is Kind.VECTOR else "real")
            stack.enter_context(self.binding(variable))
            yield parameter.name, variable.poly

    def value(self, rule: Rule, scope: Scope) -> Any:
        """The right side of a rule."""
        value = self._law(rule, rule.body, scope) if rule.is_draw else self.extended(rule.body, scope)
        symbol = self.statement.symbols.get(rule.name)
        return (
            self.limit(value, Expr("ref", name=rule.name)) if symbol and symbol.sort == "integer" else value
        )

    def _law(self, rule: Rule, law: Expr, scope: Scope) -> Any:
        """Each branch is drawn by itself, whether it is taken or not."""
        if law.op == "if":
            test, arms = self.lower(law.args[0], scope), []
            for guard, arm in zip((test, negation(test)), law.args[1:], strict=True):
                with self.guarded(guard):
                    arms.append(self._law(rule, arm, scope))
            return selected(test, *arms)
        self.opaque, noun = True, LAWS[law.op]
        args = self.arguments(law, scope)
        noun.require(self, law, args)
        if noun.is_oracle and rule.name in self.statement.noise:
            self._noise(rule, scope)
        variables = [scope[slot.variable] for slot in rule.pattern if slot.variable]
        drawn = Drawn(draw_name(self.statement, rule, law), (self.outcome, *variables), law.kind)
        return noun.lower(self, drawn, args)

    def _noise(self, oracle: Rule, scope: Scope) -> None:
        """What the oracle's `noise` lines need. A proof covers every noise, so it does not use them."""
        self.notes.append(Note("run", FALSE, oracle.name))
        indices = [self.lower(slot.tree, scope) for slot in oracle.pattern]
        for rule in self.statement.noise[oracle.name]:
            test, inner = matched(rule, indices)
            with self.guarded(test):
                for law in branches(rule.body):
                    LAWS[law.op].require(self, law, [self.lower(arg, inner) for arg in law.args])
                if rule.body.op == "if":
                    self.need("form", FALSE, "the noise of {} is defined", Expr("ref", name=oracle.name))

    def gradient(self, ref: Expr, indices: Indices, point: Poly, is_assumed: bool) -> Poly:
        function = self.function(ref, indices)
        try:
            gradient, differentiable = function.gradient(point)
        except Unsupported:
            indices = (*self.path(ref.name), *indices)
            gradient = self.unknown(f"?gradient {ref.name}", Kind.VECTOR, (*indices, point))
            differentiable = functions.flag("differentiable", ref.name, *indices)
        # For a sum, the condition is only enough.
        role = "given" if is_assumed and differentiable == function.differentiable() else "form"
        self.need(role, differentiable, "{} is differentiable", ref)
        return gradient

    def function(self, ref: Expr, indices: Indices) -> functions.Function:
        point = self.variable("vector")
        with self.binding(point):
            value = self.entry(ref, Kind.NUMBER, indices, (point.poly,))
        return functions.Function(point, value, self.dimension())

    def property(self, tree: Expr, scope: Scope) -> Condition:
        """Its meaning, or a flag that stands for it. `Problem` says what follows from a flag."""
        ref = next(arg for arg in tree.args if arg.kind is Kind.FUNCTION)
        indices = self.indices(ref, scope)
        function = self.function(ref, indices)
        args = [self.lower(arg, scope) for arg in tree.args if arg is not ref]
        noun = CLASSES[tree.op]
        if noun.names_minimiser or noun.names_floor:
            return function.bounded_below(function.at(args[0]) if noun.names_minimiser else args[0])
        flag = functions.flag(tree.op, ref.name, *self.path(ref.name), *indices, *args)
        return both(flag, function.differentiable()) if noun.facts(args, ZERO).is_smooth else flag


def matched(rule: Rule, indices: Sequence[Poly]) -> tuple[Condition, dict[str, Any]]:
    """That a left side has these indices, and its variables then."""
    slots = list(zip(rule.pattern, indices, strict=True))
    test = both(*[(ge if slot.variable else eq)(n, slot.offset) for slot, n in slots])
    return test, {slot.variable: n - slot.offset for slot, n in slots if slot.variable}


def draw_name(statement: Statement, rule: Rule, law: Expr) -> str:
    """The name of the atoms of one branch of one rule."""
    lines = [other.pattern for other in statement.rules[rule.name]]
    return f"?{rule.name} {lines.index(rule.pattern)}.{[*map(identity, branches(rule.body))].index(identity(law))}"


def _laws(rules: tuple[Rule, ...]) -> list[Expr]:
    return [law for rule in rules if rule.is_draw for law in branches(rule.body)]


def _steps(rules: tuple[Rule, ...]) -> bool:
    return any(rule.stepped for rule in rules)
