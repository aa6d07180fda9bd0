"""The tracer that hands expectations to the moment engine, and unrolls only those that it cannot do."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from gmpy2 import mpq

from verify.engines.moments.roles import Roles
from verify.engines.moments.rounds import Absolute, is_concrete, scalars
from verify.engines.moments.run import Ahead, Run
from verify.engines.moments.series import Series, geometric_sum
from verify.engines.trace import Scope, Tracer
from verify.engines.values import Undefined
from verify.errors import InputError, Undecided, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import FREE, Node, Value, has_flag, is_random
from verify.language.statement import Statement
from verify.language.tree import Expr

# A sum over fewer rounds than this is traced term by term.
_LONG_SUM = 24
_ATTEMPTS = 8


class _Traced(NamedTuple):
    """A formula in terms of the clock of `run`. `origin` is the one round that it was traced for, if any."""

    run: Run
    value: Any
    origin: int | None


class MomentTracer(Tracer):
    """`digits` are the significant digits wanted, or None for exact values. `used` collects engines' names."""

    def __init__(self, statement: Statement, graph: Graph, digits: int | None, used: set[str]) -> None:
        super().__init__(statement, graph)
        self.digits = digits
        self.used = used
        self._run: Run | None = None
        self._leads: dict[Hashable, int] = {}
        self._traced: dict[Hashable, _Traced] = {}
        self._constants: dict[Hashable, Any] = {}
        # Formulas that moments cannot do: for any round at once, or for one given round.
        self._refused: set[tuple[int, str | None]] = set()

    @cached_property
    def _roles(self) -> Roles:
        return Roles(self.statement)

    def expectation(self, tree: Expr, scope: Scope) -> Any:
        roles, unroll = self._roles, partial(super().expectation, tree, scope)
        names = roles.free(tree)
        if (
            not roles.index
            or len(tree.args) > 1
            or not is_concrete(names, scope)
            or not roles.reads_rounds(tree)
        ):
            return unroll()
        key = (id(tree), *(scope[name] for name in names))
        if key in self._constants:
            return self._constants[key]
        counters = [
            name for name in sorted(roles.counters(tree)) if scope[name] >= 0 and scope[name].denominator == 1
        ]
        for counter in (*counters[:1], None):
            if traced := self._attempt(tree, scope, counter):
                now = int(scope[counter]) if counter else traced.origin or 0
                self._constants[key] = self._constant(traced, range(now, now + 1), unroll)
                return self._constants[key]
        return unroll()

    def reduce(self, tree: Expr, scope: Scope) -> Any:
        unroll = partial(super().reduce, tree, scope)
        rounds = self._long_range(tree, scope)
        traced = self._attempt(tree.args[0], scope, tree.name) if rounds else None
        if not rounds or not traced:
            return unroll()
        graph, clock = self.graph, traced.run.clock
        scale = mpq(1, len(rounds) if tree.op == "mean" else 1)
        terms = [graph.mul(scale, term) for term in scalars(traced.value)]
        nodes, constants = clock.plan(terms)
        sums = [] if clock.sources.keys() & nodes else [clock.geometric(term) for term in terms]
        if sums and all(sums):
            totals = [
                graph.sum(
                    [graph.mul(c, geometric_sum(graph, ratio, rounds)) for (ratio, _), c in parts.items()]
                )
                for parts in sums
                if parts
            ]
            return tuple(totals) if type(traced.value) is tuple else totals[0]
        # A closed sum must stay closed: hypotheses and step sizes may read it.
        if not self._roles.reads_rounds(tree) and not any(has_flag(node, FREE) for node in constants):
            return unroll()
        value = tuple(terms) if type(traced.value) is tuple else terms[0]
        return self._constant(traced._replace(value=value), rounds, unroll)

    def _long_range(self, tree: Expr, scope: Scope) -> range | None:
        """The values that a long sum runs over, if they may be rounds and its terms are not random."""
        body, domain = tree.args
        if tree.op not in ("sum", "mean") or domain.op != "range" or (id(body), tree.name) in self._refused:
            return None
        low, high = [self.trace(limit, scope) for limit in domain.args]
        if Node in (type(low), type(high)) or not 0 <= low <= high - _LONG_SUM + 1:
            return None
        roles = self._roles
        if low.denominator != 1 or high.denominator != 1 or not is_concrete(roles.free(tree), scope):
            return None
        if roles.is_random(body) or not roles.runs_over_rounds(tree):
            self._refused.add((id(body), tree.name))
            return None
        return range(int(low), int(high) + 1)

    def _attempt(self, tree: Expr, scope: Scope, counter: str | None) -> _Traced | None:
        """`tree` with the variable `counter` as the clock, or None if moments cannot do it."""
        others = {name: scope[name] for name in self._roles.free(tree) if name != counter}
        key = (id(tree), counter, *others.values())
        if key not in self._traced and (id(tree), counter) not in self._refused:
            # Unrolling meets the same error again, if it is a real one.
            with suppress(Undecided, Undefined, InputError), self._from_the_top():
                self._traced[key] = self._trace_in_run(tree, others, counter)
            if key not in self._traced:
                self._refused.add((id(tree), counter))
        return self._traced.get(key)

    def _trace_in_run(self, tree: Expr, scope: Scope, counter: str | None) -> _Traced:
        origin = None
        for _ in range(_ATTEMPTS):
            run = self._run = self._run or Run(self, self._roles, dict(self._leads), self.digits)
            before = run.mark()
            try:
                with run.tracer.pinned(origin):
                    inner = {**scope, counter: run.clock.now} if counter else scope
                    value = run.tracer.trace(tree, inner) if counter else run.tracer.average(tree, inner)
                if any(map(is_random, scalars(value))):
                    raise Unsupported("a term is random")
                run.close()
                return _Traced(run, value, origin)
            except Absolute as error:
                if counter or error.origin < 0 or error.origin == origin:
                    self._leave(run, before)
                    raise
                origin = error.origin
            except Ahead as error:
                self._leads[error.name] = self._leads.get(error.name, 0) + 1
                self._run = None
            except BaseException:
                self._leave(run, before)
                raise
        self._run, self._leads = None, {}
        raise Unsupported("the rounds that a formula reads do not line up")

    def _leave(self, run: Run, before: Hashable) -> None:
        """After a failure, later formulas need a run without the state that it asked for."""
        if run.mark() != before:
            self._run = None

    @contextmanager
    def _from_the_top(self) -> Iterator[None]:
        """A long recurrence that is set aside must not unwind through the tracer of the round."""
        depth, self._depth = self._depth, 0
        try:
            yield
        finally:
            self._depth = depth

    def _constant(self, traced: _Traced, rounds: range, unroll: Callable[[], Any]) -> Any:
        run, unroll = traced.run, cache(unroll)
        if run.reads_moments(scalars(traced.value)):
            self.used.add("moments")
            run.horizon = max(run.horizon, rounds[-1])

        def unrolled(position: int) -> Value:
            try:
                return scalars(unroll())[position]
            except Undefined as error:
                return self.graph.fault(error.fault)

        nodes = [
            self.graph.opaque(Series(run.clock, term, rounds, partial(unrolled, position)), pending=True)
            for position, term in enumerate(scalars(traced.value))
        ]
        return tuple(nodes) if type(traced.value) is tuple else nodes[0]
