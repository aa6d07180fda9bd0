"""Values between Python and a statement: what goes into `fix` and `run`, and what comes out."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import mpmath
import sympy
from gmpy2 import mpq
from mpmath.libmp import dps_to_prec, from_man_exp, from_rational, prec_to_dps
from sympy.printing.str import StrPrinter

from verify.effort import Effort
from verify.engines.choose import Engines
from verify.engines.precise import Precise, precise
from verify.engines.trace import Indices, Tracer
from verify.engines.values import Members, Undefined, entrywise, label
from verify.errors import InputError, Undecided
from verify.graph.algebraic import Algebraic
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Fault, Value, is_random
from verify.graph.valuation import Valuation, ladder
from verify.instance.noise import noise_obligations
from verify.language import text
from verify.language.hints import suggestion
from verify.language.spelling import name_among
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind
from verify.rationals import as_fraction
from verify.vocabulary import LAWS, NOUNS, ORACLES
from verify.vocabulary.laws import Arrangement

_WORK = 60_000_000
_DIGITS = 30


def settings(statement: Statement, left: str, value: object) -> Iterator[str]:
    """`left=value` as lines for `--set`. An array for a family of symbols gives one line an entry."""
    symbol = statement.symbols.get(name_among(left, statement.symbols))
    if symbol is None:
        yield f"{left}={_written(value)}"
        return
    argument = "(x)" if symbol.is_map else ""
    if not symbol.indices or _depth(value) < len(symbol.indices) + (symbol.sort == "vector"):
        pattern = f"[{','.join(symbol.indices)}]" if symbol.indices else ""
        yield f"{left}{pattern}{argument}={_written(value)}"
        return
    entries: list[tuple[Indices, Any]] = [((), value)]
    for _ in symbol.indices:
        entries = [((*indices, n), entry) for indices, row in entries for n, entry in enumerate(row)]
    yield from (f"{label(left, indices)}{argument}={_written(entry)}" for indices, entry in entries)


def _is_array(value: object) -> bool:
    return isinstance(value, (sympy.MatrixBase, Iterable)) and not isinstance(value, str)


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if _is_array(value) else 0


def _written(value: Any) -> str:
    if isinstance(value, str):
        return value
    if _is_array(value):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, sympy.Basic):
        return _Printer().doprint(value)
    return text.fraction(_rational(value))


def _rational(value: Any) -> Fraction:
    """A float means the decimal that Python prints for it, so 0.1 is 1/10."""
    if isinstance(value, numbers.Rational):
        return as_fraction(value)
    if isinstance(value, (numbers.Real, Decimal)) and math.isfinite(value):
        return Fraction(Decimal(_printed(value)))
    raise InputError(f"{value!r} is not a finite number, a formula or an array of them")


def _printed(value: Any) -> str:
    """By the number's own precision, and not by mpmath's or numpy's settings."""
    if type(value) is mpmath.mpf:
        return str(mpmath.nstr(value, prec_to_dps(max(value.bc, 53))))
    return repr(float(value)) if isinstance(value, float) else str(value)


class _Printer(StrPrinter):
    """Writes sympy expressions in the statement language."""

    def _print_Exp1(self, expr: Any) -> str:
        return "exp(1)"

    def _print_Function(self, expr: Any) -> str:
        own = expr.func.__name__
        name = next((name for name, noun in NOUNS.items() if noun.sympy == own), own.lower())
        return f"{name}({self.stringify(expr.args, ', ')})"

    _print_LatticeOp = _print_Function

    def _print_Relational(self, expr: Any) -> str:
        return f"({self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)})"

    def _print_And(self, expr: Any) -> str:
        return f"({self.stringify(expr.args, f' {expr.func.__name__.lower()} ')})"

    _print_Or = _print_And

    def _print_Piecewise(self, expr: Any) -> str:
        if expr.args[-1].cond != sympy.true:
            raise InputError("the last piece of a Piecewise must have the condition True")
        branches = "".join(
            f"if {self._print(test)} then {self._print(piece)} else " for piece, test in expr.args[:-1]
        )
        return f"({branches}{self._print(expr.args[-1].expr)})"


def evaluate(statement: Statement, tree: Expr, digits: int | None) -> Any:
    engines = Engines(digits)
    tracer = engines.tracer(statement, Graph(Effort(_WORK)))
    for oracle in statement.oracles:
        if oracle.name in statement.noise and oracle.name in statement.reach(tree):
            noise_obligations(tracer, oracle)  # notes the noise that needs no check along the run
    value = _value(tracer, tree, engines)
    if tracer.degrees.is_pathwise:
        raise InputError("this value is random; put it inside E(…), or choose the draws with `run`")
    return value


def _value(tracer: Tracer, tree: Expr, engines: Engines) -> Any:
    if tree.kind is Kind.REGION:
        raise InputError("a convex set has no value to give; ask `x in C`, or `project(C, x)`")
    try:
        traced = tracer.trace(tree, {})
    except Undefined as error:
        raise ArithmeticError(f"undefined: {error.fault}") from None
    entries = (
        list(traced.items.values())
        if isinstance(traced, Members)
        else traced
        if type(traced) is tuple
        else [traced]
    )
    if any(map(is_random, entries)):
        raise InputError("this value is random; put it inside E(…), or choose the draws with `run`")
    values = _numbers(tracer.graph, entries, engines)
    if isinstance(traced, Members):
        return {item for item, inside in zip(traced.items, values, strict=True) if inside}
    return (
        tuple(values)
        if tree.kind is Kind.VECTOR
        else bool(values[0])
        if tree.kind is Kind.TRUTH
        else values[0]
    )


def _numbers(graph: Graph, entries: Any, engines: Engines) -> list[Any]:
    digits = engines.digits or _DIGITS
    for system in ladder(4 * digits + 64, exact=engines.digits is None):
        values: list[Any] = Valuation(system, graph.effort, engines.expectations).values(entries)
        for fault in (value for value in values if isinstance(value, Fault) and value.certain):
            raise ArithmeticError(f"undefined: {fault}")
        if isinstance(system, Algebraic):
            with system.precision():
                values = [system.as_rational(value) for value in values]
        balls: list[Any] = [value for value in values if type(value) is not mpq]
        if any(isinstance(ball, Fault) or ball.rel_accuracy_bits() < 3.33 * digits + 1 for ball in balls):
            continue
        if balls and engines.digits is None and not isinstance(system, Algebraic):
            continue  # they may yet turn out rational
        return [
            as_fraction(value) if type(value) is mpq and engines.digits is None else _rounded(value, digits)
            for value in values
        ]
    raise Undecided(
        next((str(ball) for ball in balls if isinstance(ball, Fault)), f"{digits} digits were not reached")
    )


def _rounded(value: Any, digits: int) -> Precise:
    bits = dps_to_prec(digits)
    if type(value) is mpq:
        return precise(from_rational(int(value.numerator), int(value.denominator), bits, "n"), digits)
    # Not by way of a fraction, which for 10^10^10 would fill the memory.
    return precise(from_man_exp(*map(int, value.mid().man_exp()), bits, "n"), digits)


class Run:
    """One path of a statement. Call it with a formula, as `run("X[2]")`."""

    def __init__(
        self, read: Callable[[str], tuple[Statement, Expr]], statement: Statement, draws: Mapping[str, Any]
    ) -> None:
        self._read = read
        self._draws = {name_among(name, statement.draws): outcomes for name, outcomes in draws.items()}
        for name in self._draws.keys() - statement.draws:
            raise InputError(f"`{name}` is not a draw{suggestion(name, sorted(statement.draws))}")

    def __call__(self, formula: str, *, digits: int | None = None) -> Any:
        statement, tree = self._read(formula)
        return _value(_OnePath(statement, self._draws), tree, Engines(digits))


class _OnePath(Tracer):
    def __init__(self, statement: Statement, draws: Mapping[str, Any]) -> None:
        super().__init__(statement, Graph(Effort(_WORK)))
        self.draws = draws

    def expectation(self, tree: Expr, scope: Mapping[str, Any]) -> Any:
        raise InputError("a run is one path; for an expectation use `evaluate`", tree.place)

    def evaluate(
        self, rule: Any, variables: Mapping[str, int], name: str, indices: Indices, arguments: Any
    ) -> Any:
        if not rule.is_draw:
            return super().evaluate(rule, variables, name, indices, arguments)
        scope, law = {variable: mpq(n) for variable, n in variables.items()}, rule.body
        while law.op == "if":
            law = law.args[1 if self.trace(law.args[0], scope) == ONE else 2]
        outcome = self._outcome(name, indices)
        if law.op in ORACLES and outcome is None:
            return self.trace(law.args[0], scope)
        if law.kind is Kind.SET:
            if not isinstance(noun := LAWS[law.op], Arrangement):
                raise noun.lacks("outcomes on an instance")
            _, n, size = noun.selection(tuple([self.whole(self.trace(a, scope), a.place) for a in law.args]))
            items = {int(item) for item in outcome}
            if len(items) != size or not items <= set(range(n)):
                raise InputError(f"{label(name, indices)} must be {size} different numbers from 0 to {n - 1}")
            return Members({item: ONE if item in items else ZERO for item in range(n)}, mpq(size))
        entries: list[Value] = [
            self.graph.rational(mpq(_rational(x))) for x in (outcome if _is_array(outcome) else [outcome])
        ]
        value = tuple(entries) if law.kind is Kind.VECTOR else entries[0]
        return (
            entrywise(self.graph.add, (self.trace(law.args[0], scope), value), law.place)
            if law.op in ORACLES
            else value
        )

    def _outcome(self, name: str, indices: Indices) -> Any:
        try:
            outcome = self.draws[name]
            for index in indices:
                outcome = None if outcome is None else outcome[index]
        except LookupError, TypeError:
            raise InputError(f"no outcome is given for {label(name, indices)}") from None
        return outcome
