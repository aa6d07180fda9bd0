"""The baseline for the search: plain Hypothesis driving the mpmath simulator.

It reads a statement's declarations, and the bounds on curvature and variance, which must not depend on an index.
It draws an instance, rejects it unless the hypotheses hold, and simulates the claim. The simulator cannot
decide `smooth` or `convex`, so the tool's check of hypotheses is lent to it.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import combinations, product

import hypothesis
from hypothesis import strategies as st

from verify.api import Theorem
from verify.effort import Effort
from verify.engines.choose import Engines
from verify.engines.simulator import Simulator
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.instance.judge import admit
from verify.language.rules import Rule
from verify.language.statement import Statement, Symbol
from verify.language.tree import Expr, Kind, number, walk

# The work allowed for one instance, so that a long run with many paths does not use up the time box.
WORK = 200_000
DIGITS = 15
REDRAWS = 30

DIMENSIONS = st.just(1) | st.integers(1, 3)
SIZES = st.integers(1, 2) | st.integers(1, 4)
# The simulator walks every path, so only a run without draws can be long.
LONG_SIZES = SIZES | st.integers(1, 100)
SMALL = st.just(Fraction(0)) | st.fractions(-4, 4, max_denominator=4)
SCALES = st.builds(lambda m, e: m * Fraction(2) ** e, st.integers(1, 3), st.integers(-10, 4))
CONSTANTS = st.just(Fraction(1)) | SCALES | SMALL
FLOORS = SMALL.map(lambda value: -abs(value))
SHARES = st.just(Fraction(1)) | st.fractions(0, 1, max_denominator=16)


class _Found(BaseException):
    """Not an `Exception`, so that Hypothesis stops at once and spends no time on shrinking."""


class _Expired(BaseException):
    """The time box is spent."""


def refutes(theorem: Theorem, claim: str, seed: int, seconds: float) -> bool:
    """Whether a counterexample to `claim` turns up within `seconds`."""
    deadline = time.monotonic() + seconds

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=10**9, deadline=None, database=None, suppress_health_check=list(hypothesis.HealthCheck)
    )
    @hypothesis.given(st.data())
    def attempt(data: st.DataObject) -> None:
        # A rejection returns: after too many calls of `assume`, Hypothesis would give up before its time.
        with suppress(ArithmeticError, Undecided):
            if _breaks(data, theorem, claim):
                raise _Found
        if time.monotonic() > deadline:
            raise _Expired

    try:
        with suppress(_Expired):
            attempt()
    except _Found:
        return True
    return False


def _breaks(data: st.DataObject, theorem: Theorem, claim: str) -> bool:
    statement = theorem.statement
    free = [symbol for name, symbol in statement.symbols.items() if name not in statement.rules]
    scalars = _scalars(data, statement, [s for s in free if s.sort in ("integer", "real") and not s.indices])
    if scalars is None:
        return False
    lines = [f"let {name} = {value}" for name, value in scalars.items()]
    lines += _the_rest(data, _with(statement, scalars), [s for s in free if s.name not in scalars])
    instance = theorem.extend("\n".join(lines)).statement.focused(claim)
    engines = Engines()
    if admit(engines.tracer(instance, Graph(Effort(WORK))), engines):
        return False
    return not Simulator(instance, DIGITS, Effort(WORK)).value(instance.claims[claim].tree)


def _scalars(data: st.DataObject, statement: Statement, symbols: list[Symbol]) -> dict[str, Fraction] | None:
    """Sizes and constants that meet the hypotheses on them alone. Those in a broken one are drawn again."""
    sizes = SIZES if statement.draws else LONG_SIZES
    strategies = {s.name: sizes if s.sort == "integer" else CONSTANTS for s in symbols}
    special = {"d": DIMENSIONS} | {use.args[0].name: FLOORS for use in _uses(statement, "lower_bound")}
    strategies = {name: special.get(name, strategy) for name, strategy in strategies.items()}
    others = statement.symbols.keys() - strategies.keys() - statement.rules.keys()
    trees = [h.tree for h in statement.hypotheses.values() if others.isdisjoint(statement.reach(h.tree))]
    # No function is more convex than it is smooth.
    for convex, smooth in product(_uses(statement, "convex"), _uses(statement, "smooth")):
        trees.append(Expr("le", (convex.args[1], smooth.args[1]), kind=Kind.TRUTH))

    values: dict[str, Fraction] = {}
    wanted = set(strategies)
    for _ in range(REDRAWS):
        values |= {name: Fraction(data.draw(strategies[name])) for name in sorted(wanted)}
        simulator = Simulator(_with(statement, values), DIGITS)
        broken = next((tree for tree in trees if not simulator.value(tree)), None)
        if broken is None:
            return values
        wanted = statement.reach(broken) & strategies.keys()
    return None


def _the_rest(data: st.DataObject, statement: Statement, symbols: list[Symbol]) -> Iterator[str]:
    """The lines that fix vectors, functions and noise, once the sizes and constants are known."""
    simulator = Simulator(statement, DIGITS)

    def value(tree: Expr) -> Fraction:
        return Fraction(float(simulator.value(tree))).limit_denominator(10**6)

    d = int(value(statement.rules["d"][0].body))
    highest = max((value(use.args[1]) for use in _uses(statement, "smooth")), default=Fraction(1))
    moduli = [value(use.args[1]) for use in _uses(statement, "convex")]
    curvatures = _between(min(moduli, default=-highest), highest) | _between(max(moduli, default=0), highest)
    minimisers = {use.args[0].name for use in _uses(statement, "minimizer")}

    for symbol in symbols:
        if symbol.name in minimisers and not data.draw(st.booleans()):
            continue  # left for the simulator to solve for
        for entry in product(*(range(int(value(statement.indices[index]))) for index in symbol.indices)):
            head = symbol.name + (str(list(entry)) if entry else "")
            if symbol.sort == "function":
                yield f"let {head}(x) = {data.draw(_functions(d, curvatures))}"
            elif symbol.sort == "vector":
                yield f"let {head} = [{', '.join(str(data.draw(SMALL)) for _ in range(d))}]"
            else:
                yield f"let {head} = {data.draw(SIZES if symbol.sort == 'integer' else CONSTANTS)}"
    for oracle in statement.oracles:
        deviation = value(Expr("sqrt", (oracle.body.args[1],)))
        yield f"noise {oracle.name} = {data.draw(_noises(d, deviation))}"


@st.composite
def _functions(draw: st.DrawFn, d: int, curvatures: st.SearchStrategy[Fraction]) -> str:
    """A quadratic, or a sum of Huber functions of the coordinates."""
    shifted = [f"(x[{j}] - ({draw(SMALL)}))" for j in range(d)]
    if draw(st.booleans()):
        kink = draw(SCALES)
        terms = [f"(if abs({u}) <= {kink} then {u}^2/2 else {kink}*abs({u}) - ({kink})^2/2)" for u in shifted]
        return " + ".join(f"({draw(curvatures)})*{term}" for term in terms)
    squares = [f"({draw(curvatures)})*{u}^2/2" for u in shifted]
    pairs = combinations(shifted, 2) if draw(st.booleans()) else ()
    return " + ".join([*squares, *(f"({draw(curvatures) * draw(SMALL) / 4})*{u}*{v}" for u, v in pairs)])


@st.composite
def _noises(draw: st.DrawFn, d: int, deviation: Fraction) -> str:
    """No noise, or two points on the first axis, symmetric or skewed, with mean zero."""
    rest = ", 0" * (d - 1)
    size = deviation * draw(st.sampled_from([Fraction(0), Fraction(1), Fraction(1, 4)]))
    if not size:
        return f"{{[0{rest}]: 1}}"
    skew = draw(st.integers(1, 4))
    chance = Fraction(1, 1 + skew**2)
    return f"{{[{size * skew}{rest}]: {chance}, [{-size / skew}{rest}]: {1 - chance}}}"


def _between(low: Fraction | int, high: Fraction) -> st.SearchStrategy[Fraction]:
    return SHARES.map(lambda share: low + share * (high - low))


def _uses(statement: Statement, predicate: str) -> list[Expr]:
    return [part for h in statement.hypotheses.values() for part in walk(h.tree) if part.op == predicate]


def _with(statement: Statement, values: dict[str, Fraction]) -> Statement:
    return statement.fixed(Rule(name, (), number(value)) for name, value in values.items())
