"""The tracer that hands expectations to the moment engine, and unrolls only those that it cannot do."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

from gmpy2 import mpq

from verify.engines.moments.clients import Clients
from verify.engines.moments.outputs import Outputs
from verify.engines.moments.roles import Roles
from verify.engines.moments.rounds import RoundTracer
from verify.engines.moments.run import Recurrence
from verify.engines.moments.series import SumOverRounds, geometric_sum
from verify.engines.moments.shapes import is_concrete, scalars
from verify.engines.moments.state import Absolute, Ahead
from verify.engines.trace import Scope, Tracer
from verify.engines.values import Undefined, entrywise, shaped
from verify.errors import InputError, Undecided, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import Value, is_closed, is_random
from verify.graph.numbers import first_fault
from verify.keys import identity
from verify.language.rules import Rule
from verify.language.statement import Statement
from verify.language.tree import Expr

# A sum over fewer rounds than this is traced term by term.
_LONG_SUM = 24
_ATTEMPTS = 9


class _Traced(NamedTuple):
    """A formula in terms of the clock of `outputs`. `origin` is the one round that it was traced for, if any."""

    outputs: Outputs
    value: Any
    origin: int | None


class MomentTracer(Tracer):
    """`digits` are the significant digits wanted, or None for exact values. `used` collects engines' names."""

    def __init__(self, statement: Statement, graph: Graph, digits: int | None, used: set[str]) -> None:
        super().__init__(statement, graph)
        self.digits = digits
        self.used = used
        self._round: RoundTracer | None = None
        self._leads: dict[Hashable, int] = {}
        self._traced: dict[Hashable, _Traced] = {}
        self._constants: dict[Hashable, Any] = {}
        # Formulas that moments cannot do: for any round at once, or for one given round.
        self._refused: set[tuple[Hashable, str | None]] = set()

    @cached_property
    def _roles(self) -> Roles:
        return Roles(self.statement)

    @cached_property
    def _clients(self) -> Clients:
        return Clients(self, self._roles)

    def expectation(self, tree: Expr, scope: Scope) -> Any:
        return self._expectation(tree, scope, partial(super().expectation, tree, scope))

    def reduce(self, tree: Expr, scope: Scope) -> Any:
        unroll = partial(super().reduce, tree, scope)
        if self._roles.index and (merged := self._roles.as_expectation(tree)):
            return self._expectation(merged, scope, unroll)
        rounds = self._long_range(tree, scope)
        traced = self._attempt(tree.args[0], scope, tree.name) if rounds else None
        if not rounds or not traced:
            return unroll()
        traced = self._scaled(traced, len(rounds) if tree.op == "mean" else 1)
        totals = [geometric_sum(traced.outputs.run, term, rounds) for term in scalars(traced.value)]
        if None not in totals:
            return shaped(totals, traced.value)
        if traced.outputs.reads_moments(scalars(traced.value)):
            return self._constant(traced, rounds, unroll)
        nodes, constants = traced.outputs.clock.plan(scalars(traced.value))
        if traced.outputs.clock.sources.keys() & nodes:
            return unroll()
        if not all(map(is_closed, constants)):
            return self._constant(traced, rounds, unroll)
        # A closed sum must stay closed, and so be known to be defined: hypotheses and step sizes may read it.
        sums = scalars(self._constant(traced, rounds, unroll, pending=False))
        numbers = list(map(self.graph.enclosure, sums))
        if first_fault(numbers):
            return unroll()
        folded = [self.graph.rational(x) if type(x) is mpq else s for s, x in zip(sums, numbers, strict=True)]
        return shaped(folded, traced.value)

    def _expectation(self, tree: Expr, scope: Scope, unroll: Callable[[], Any]) -> Any:
        names = self._roles.free(tree)
        if not self._roles.index or len(tree.args) > 1 or not is_concrete(names, scope):
            return unroll()
        key = (identity(tree), *(scope[name] for name in names))
        if key not in self._constants:
            self._constants[key] = self._from_moments(tree, scope, unroll)
        return unroll() if self._constants[key] is None else self._constants[key]

    def _from_moments(self, tree: Expr, scope: Scope, unroll: Callable[[], Any]) -> Any:
        roles = self._roles
        if not roles.reads_rounds(tree):
            return None
        if chosen := roles.chosen_round(tree):
            return self._at_chosen_round(tree, scope, chosen, unroll)
        counters = [name for name in sorted(roles.counters(tree)) if _is_count(scope[name])]
        for counter in (*counters[:1], None):
            if traced := self._attempt(tree, scope, counter):
                now = int(scope[counter]) if counter else traced.origin or 0
                return self._constant(traced, range(now, now + 1), unroll)
        return None

    def _at_chosen_round(self, tree: Expr, scope: Scope, draw: Rule, unroll: Callable[[], Any]) -> Any:
        """An expectation that reads a round drawn uniformly after the run is a mean over rounds."""
        count = self.guarded(lambda: self.trace(draw.body.args[0], {}))
        traced = self._attempt(tree, scope, None, draw.name) if _is_count(count) and count else None
        return traced and self._constant(self._scaled(traced, int(count)), range(int(count)), unroll)

    def _scaled(self, traced: _Traced, count: int) -> _Traced:
        scale = partial(self.graph.mul, mpq(1, count))
        return traced._replace(value=entrywise(scale, (traced.value,), None))

    def _long_range(self, tree: Expr, scope: Scope) -> range | None:
        """The values that a long sum runs over, if they may be rounds and its terms are not random."""
        body, domain = tree.args
        if (
            tree.op not in ("sum", "mean")
            or domain.op != "range"
            or (identity(body), tree.name) in self._refused
        ):
            return None
        low, high = [self.trace(limit, scope) for limit in domain.args]
        roles = self._roles
        if not (_is_count(low) and _is_count(high) and high - low + 1 >= _LONG_SUM):
            return None
        if not is_concrete(roles.free(tree), scope):
            return None
        if roles.is_random(body) or not roles.runs_over_rounds(tree):
            self._refused.add((identity(body), tree.name))
            return None
        return range(int(low), int(high) + 1)

    def _attempt(self, tree: Expr, scope: Scope, counter: str | None, chosen: str = "") -> _Traced | None:
        """`tree` with the variable `counter`, or the draw `chosen`, as the clock, or None if moments cannot do it."""
        others = {name: scope[name] for name in self._roles.free(tree) if name != counter}
        key = (identity(tree), counter, *others.values())
        if key not in self._traced and (identity(tree), counter) not in self._refused:
            # Unrolling meets the same error again, if it is a real one.
            with suppress(Undecided, Undefined, InputError), self.detour():
                self._traced[key] = self._trace_in_run(tree, others, counter, chosen)
            if key not in self._traced:
                self._refused.add((identity(tree), counter))
        return self._traced.get(key)

    def _trace_in_run(self, tree: Expr, scope: Scope, counter: str | None, chosen: str) -> _Traced:
        origin, centre = None, True
        # A run that was traced for every client serves any formula.
        groups = [] if self._round and not self._round.run.groups else self._clients.groups(tree)
        for _ in range(_ATTEMPTS):
            if not self._round or self._round.run.groups != groups:
                outputs = Outputs(Recurrence(self._clients, groups, centre), self.digits)
                self._round = RoundTracer(outputs, dict(self._leads))
            tracer = self._round
            try:
                with tracer.pinned(chosen or origin):
                    inner = {**scope, counter: tracer.clock.now} if counter else scope
                    value = tracer.trace(tree, inner) if counter else tracer.average(tree, inner)
                if any(map(is_random, scalars(value))):
                    raise Unsupported("a term is random")
                tracer.close()
                return _Traced(tracer.outputs, value, origin)
            except Absolute as error:
                if counter or chosen or error.origin < 0 or error.origin == origin:
                    self._leave(tracer)
                    raise
                origin = error.origin
            except Ahead as error:
                self._leads[error.name] = self._leads.get(error.name, 0) + 1
                self._round = None
            except Unsupported:
                self._leave(tracer)
                if groups:
                    groups = []
                elif tracer.run.expansion.centred:
                    self._round, centre = None, False
                else:
                    raise
            except BaseException:
                self._leave(tracer)
                raise
        self._round, self._leads = None, {}
        raise Unsupported("the rounds that a formula reads do not line up")

    def _leave(self, tracer: RoundTracer) -> None:
        """After a failure, later formulas need a run without the state that it asked for."""
        if not tracer.is_closed():
            self._round = None

    def _constant(
        self, traced: _Traced, rounds: range, unroll: Callable[[], Any], pending: bool = True
    ) -> Any:
        outputs, run = traced.outputs, traced.outputs.run
        if outputs.reads_moments(scalars(traced.value)):
            self.used.add("moments")
            run.earliest, run.horizon = min(run.earliest, rounds[0]), max(run.horizon, rounds[-1])

        def unrolled(position: int) -> Value:
            try:
                return scalars(unroll())[position]
            except Undefined as error:
                return self.graph.fault(error.fault)

        nodes = [
            self.graph.opaque(SumOverRounds(outputs, term, rounds, partial(unrolled, position)), pending)
            for position, term in enumerate(scalars(traced.value))
        ]
        return shaped(nodes, traced.value)


def _is_count(value: Any) -> bool:
    return type(value) is mpq and value.denominator == 1 and value >= 0
