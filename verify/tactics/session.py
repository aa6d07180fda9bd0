"""Asking z3, and keeping the queries that a proof rests on. Each atom is a variable to z3."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from gmpy2 import mpq

from verify.algebra.terms import Atom, Condition, Poly, comparisons
from verify.effort import Effort
from verify.smt import Answer, Solver
from verify.tactics.problem import Fact

Strategy = Literal["nlsat", "linearise", "integers"]
# z3's own choice of tactic switches by the clock, so each query names one.
_TACTICS: dict[Strategy, str] = {"nlsat": "qfnra-nlsat", "linearise": "smt", "integers": "smt"}
_RELATIONS = {"ge": ">=", "gt": ">", "eq": "=", "ne": "distinct"}
_QUERY_COST = 3000
# Past this degree z3's units get slower, and two methods of the `smt` tactic may never look at the limit.
_LOW_DEGREE = 5
# Past this degree, z3 may run on for minutes over integers, whatever its limit.
_INTEGER_DEGREE = 6
# The limit on a query that only asks whether a hypothesis can be spared.
_TRIMMING = 15_000


@dataclass(frozen=True)
class Query:
    declarations: str
    assertions: tuple[tuple[str, frozenset[str]], ...]
    strategy: Strategy
    rlimit: int
    degree: int = 1

    def text(self, without: Iterable[str] = ()) -> str:
        kept = [f"(assert {text})" for text, sources in self.assertions if sources.isdisjoint(without)]
        return "\n".join([self.declarations, *kept])

    @property
    def sources(self) -> frozenset[str]:
        return frozenset().union(*[sources for _, sources in self.assertions])


class Step(NamedTuple):
    """A part of a proof: a method, a query that is unsatisfiable, or hypotheses used as they stand."""

    method: str = ""
    query: Query | None = None
    sources: frozenset[str] = frozenset()


class Result(NamedTuple):
    status: str
    model: dict[Atom, mpq]


class Session:
    def __init__(self, solver: Solver, effort: Effort) -> None:
        self.solver = solver
        self.effort = effort
        self.steps: list[Step] = []
        self._answers: dict[tuple[str, Strategy, int], Answer] = {}

    def check(self, facts: Sequence[Fact], rlimit: int, strategy: Strategy = "nlsat") -> Result:
        """Whether the facts can all hold. Quantified parts count as true."""
        polys = [part.args[0] for fact in facts for part in comparisons(fact.condition)]
        degree = max([sum(n for _, n in monomial) for poly in polys for monomial in poly.terms], default=1)
        if strategy == "integers" and degree > _INTEGER_DEGREE:
            return Result("unknown", {})
        names: dict[Atom, str] = {}
        assertions = tuple([(_condition(fact.condition, names), fact.sources) for fact in facts])
        declarations = [
            f"(declare-const {name}i Int)(define-fun {name} () Real (to_real {name}i))"
            if strategy == "integers" and atom.is_whole
            else f"(declare-const {name} Real)"
            for atom, name in names.items()
        ]
        answer = self.ask(Query("".join(declarations), assertions, strategy, rlimit, degree))
        model = {name.rstrip("i"): mpq(value) for name, value in answer.model.items()}
        return Result(answer.status, {atom: model[name] for atom, name in names.items() if name in model})

    def ask(self, query: Query) -> Answer:
        answer = self._answer(query)
        if answer.status == "unsat":
            self.steps.append(Step(query=query))
        return answer

    def _answer(self, query: Query, without: Iterable[str] = ()) -> Answer:
        query = replace(query, rlimit=min(query.rlimit, _TRIMMING)) if without else query
        key = query.text(without), query.strategy, query.rlimit
        self.effort.spend(len(key[0]), "the proof")
        if key not in self._answers:
            self.effort.spend(_QUERY_COST + len(key[0]), "the proof")
            option = f"(set-option :tactic.default_tactic {_TACTICS[query.strategy]})"
            for method in ("nra", "grobner"):
                option += f"(set-option :smt.arith.nl.{method} {str(query.degree <= _LOW_DEGREE).lower()})"
            self._answers[key] = self.solver.check(option + key[0], query.rlimit)
            if self._answers[key].status == "unknown":
                self.effort.spend(query.rlimit * max(1, query.degree // _LOW_DEGREE), "the proof")
        return self._answers[key]

    @contextmanager
    def charging(self, effort: Effort) -> Iterator[None]:
        outer, self.effort = self.effort, effort
        try:
            yield
        finally:
            self.effort = outer

    def attempt(self, prove: Callable[[], bool], method: str = "") -> bool:
        """Run `prove`, and keep its steps only if it succeeds."""
        start = len(self.steps)
        self.steps.append(Step(method))
        proved = False
        try:
            proved = prove()
        finally:
            if not proved:
                del self.steps[start:]
        return proved

    def methods(self, start: int = 0) -> str:
        return ", ".join(dict.fromkeys(step.method for step in self.steps[start:] if step.method))

    def used(self, names: Iterable[str], start: int = 0) -> tuple[str, ...]:
        """The hypotheses without which some step from `start` on fails, dropping the others one by one."""
        steps = self.steps[start:]
        queries = list(dict.fromkeys(step.query for step in steps if step.query))
        direct = frozenset().union(*[step.sources for step in steps])
        dropped: list[str] = []
        names = list(names)
        for name in reversed(names):
            affected = (query for query in reversed(queries) if name in query.sources)
            if name not in direct and all(
                self._answer(q, [*dropped, name]).status == "unsat" for q in affected
            ):
                dropped.append(name)
        return tuple(name for name in names if name not in dropped)


def numeral(value: mpq) -> str:
    size = abs(value)
    text = f"{size}.0" if size.denominator == 1 else f"(/ {size.numerator}.0 {size.denominator}.0)"
    return f"(- {text})" if value < 0 else text


def joined(op: str, parts: Sequence[str], empty: str) -> str:
    return f"({op} {' '.join(parts)})" if len(parts) > 1 else parts[0] if parts else empty


def _poly(poly: Poly, names: dict[Atom, str]) -> str:
    terms = []
    for monomial, factor in poly.ordered:
        factors = [names.setdefault(atom, f"x{len(names)}") for atom, n in monomial for _ in range(n)]
        terms.append(joined("*", [numeral(factor)] * (factor != 1) + factors, "1.0"))
    return joined("+", terms, "0.0")


def _condition(condition: Condition, names: dict[Atom, str]) -> str:
    op = condition.op
    if op in _RELATIONS:
        return f"({_RELATIONS[op]} {_poly(condition.args[0], names)} 0.0)"
    if op in ("and", "or"):
        return joined(op, [_condition(part, names) for part in condition.args], str(op == "and").lower())
    return "true"
