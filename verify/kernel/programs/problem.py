"""From a statement to the inequalities that its claim asks for, each with its program."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

from gmpy2 import mpq

from verify.algebra.sparse import difference
from verify.effort import Effort
from verify.engines.values import Undefined, label
from verify.errors import TooMuchWork, Undecided, Unsupported
from verify.graph.node import FREE, ONE, PARTIAL, ZERO, Node, Value, dependencies, has_flag, is_random
from verify.instance.obligations import Obligation, obligations
from verify.kernel.programs.constants import Coefficient, Constants
from verify.kernel.programs.forms import (
    ARGUMENT,
    CONSTANT,
    Basis,
    Equations,
    Form,
    Objective,
    Query,
    SymbolEntry,
)
from verify.kernel.programs.paths import Paths, Scenario
from verify.kernel.programs.program import Fact, FunctionClass, Hypotheses, Program, Universal
from verify.kernel.programs.tracing import FreeTracer
from verify.language import text
from verify.language.load import loads
from verify.language.statement import Statement
from verify.vocabulary import CLASSES

GOAL_LIMIT = 64
# All the programs of a claim together may have this many times the vectors allowed to one.
_SPREAD = 4
_WORK_PER_VECTOR = 2000


class Inequality(NamedTuple):
    """lesser ≤ greater. If `squared`, these are the squares of the sides that were written."""

    lesser: Form
    greater: Form
    strict: bool = False
    squared: bool = False
    # False where the ratio of the sides says nothing, as in an equation.
    has_ratio: bool = False


class Goal(NamedTuple):
    inequality: Inequality
    program: Program
    # The smaller program that is enough for the sign of the greater side.
    sign_program: Program


@dataclass(frozen=True)
class Problem:
    source: str
    claim: str
    goals: Sequence[Goal]
    # The hypotheses that the programs leave out.
    unused: Sequence[str]
    # A hypothesis that fails at the fixed values. There are no goals then.
    broken: str | None = None
    # That no oracle's variance is negative. Where one is, the claim is undefined.
    variances: Sequence[Goal] = ()


def pose(statement: Statement, effort: Effort, size_limit: int) -> Problem:
    """The problem is posed from the statement's text, exactly as it is when a certificate is checked."""
    return read(text.statement(statement), effort, size_limit)


def read(source: str, effort: Effort, size_limit: int) -> Problem:
    statement = loads(source, name="certificate", may_use=False)
    if len(statement.claims) != 1:
        raise Unsupported("the statement must have exactly one claim")
    allowance = effort.allowance(_WORK_PER_VECTOR * max(size_limit, 50))
    try:
        return _Reader(statement, allowance, size_limit).problem(source)
    except Undefined as error:
        raise Unsupported(f"a value is undefined: {error.fault.cause}") from None
    except (TooMuchWork, Unsupported):
        raise
    except Undecided as error:
        raise Unsupported(str(error)) from None
    finally:
        effort.spent += allowance.spent


class _Comparison(NamedTuple):
    """`op` is `le`, `lt` or `eq`. A comparison of norms is `squared`; `variables` range over all vectors."""

    op: str
    lesser: Value
    greater: Value
    variables: Sequence[Value]
    squared: bool
    # Whether squaring lost nothing. If not, the comparison only follows from the one written.
    equivalent: bool


class _Reader:
    def __init__(self, statement: Statement, effort: Effort, size_limit: int) -> None:
        self.size_limit = size_limit
        tracer = FreeTracer(statement, effort, _SPREAD * size_limit)
        ((self.claim, formula),) = statement.claims.items()
        self.graph = tracer.graph
        # Each hypothesis with its obligations, and the gradients that it is the first to take.
        self.assumed: list[tuple[str, list[Obligation], list[Value]]] = []
        # Each variance with the number of hypotheses that come before its first use.
        self.variances: dict[Value, int] = {}
        for position, (name, hypothesis) in enumerate(statement.hypotheses.items()):
            before = len(tracer.gradients)
            found = list(obligations(tracer, hypothesis.tree, is_hypothesis=True))
            self.assumed.append((name, found, list(tracer.gradients)[before:]))
            self.variances = dict.fromkeys(tracer.variances, position) | self.variances
        self.claimed = list(obligations(tracer, formula.tree))
        self.variances = dict.fromkeys(tracer.variances, len(self.assumed)) | self.variances
        every = [*(o for _, found, _ in self.assumed for o in found), *self.claimed]
        self.comparisons = {id(o): own for o in every if (own := self._comparison(o))}
        self.roots = [value for o in every for value in (o.guard, o.holds, *o.sides)]
        self.roots += [side for found in self.comparisons.values() for side in (found.lesser, found.greater)]
        self.differentiated = list(
            dict.fromkeys(node.args[0] for node in tracer.gradients if type(node) is Node)
        )
        self.roots += [*self.differentiated, *self.variances]
        self.constants = Constants(self.graph)
        self.space = Basis(_SPREAD * size_limit)
        self.paths = Paths(self.space, self.constants, self.roots)
        self.given = Hypotheses()
        # Sums of free functions that are known to have a Lipschitz gradient.
        self.smooth = Equations()
        self.slopes: list[tuple[str, Objective, Coefficient]] = []
        self.unused: dict[str, None] = {}

    def problem(self, source: str) -> Problem:
        earlier = []
        for name, found, gradients in self.assumed:
            earlier.append(self.given.copy())
            self._require_smooth([node.args[0] for node in gradients if type(node) is Node])
            for obligation in found:
                if not all(self._assume(name, obligation, path) for path in self._paths(obligation)):
                    return Problem(source, self.claim, (), (), name)
        self._require_smooth(self.differentiated)
        self.given.rough = self._not_smooth(self.roots)
        for name, objective, slope in self.slopes:
            if objective.parts.keys().isdisjoint(self.given.rough):
                self.given.slopes.append((objective, slope))
            else:
                self.unused[name] = None
        for formula in self.differentiated:
            # A gradient must exist even if it cancels, or if its hypothesis is left out.
            for _, path in self.paths.branches([formula], Scenario({})):
                Objective(self.space, self.paths.form(formula, path))
        wanted: list[Inequality] = []
        for obligation in self.claimed:
            for path in self._paths(obligation):
                wanted += [new for new in self._inequalities(obligation, path) if new not in wanted]
                if len(wanted) > GOAL_LIMIT:
                    raise TooMuchWork(f"the claim comes to more than {GOAL_LIMIT} inequalities")
        goals = [
            Goal(new, self._program(new.lesser, new.greater), self._program(new.greater)) for new in wanted
        ]
        earlier.append(self.given)
        variances = [goal for value, n in self.variances.items() for goal in self._signs(value, earlier[n])]
        for function in self.given.rough:
            self._require_subgradients(function)
        return Problem(source, self.claim, goals, list(self.unused), variances=variances)

    def _signs(self, variance: Value, given: Hypotheses) -> Iterator[Goal]:
        """That a variance is at least 0 on every path, and at every value of the earlier noise."""
        forms = [self.paths.form(variance, path) for _, path in self.paths.branches([variance], Scenario({}))]
        for position, form in enumerate(forms):
            is_plain = form.keys() <= {CONSTANT} and self.constants.sign(form.get(CONSTANT, ZERO)) >= 0
            if not is_plain and form not in forms[:position]:
                self.paths.graph.effort.spend(_WORK_PER_VECTOR)
                program = Program(self.paths, given, [form], self.size_limit)
                yield Goal(Inequality({}, form), program, program)

    def _program(self, *forms: Form) -> Program:
        return Program(self.paths, self.given, forms, self.size_limit)

    def _comparison(self, obligation: Obligation) -> _Comparison | None:
        holds, op, sides = obligation.holds, obligation.tree.op, obligation.sides
        variables: Sequence[Value] = ()
        if type(holds) is Node and holds.op == "every":
            op, sides, variables = holds.data, holds.args[:2], holds.args[2:]
        elif type(holds) is Node and holds.op == "eq" and not sides:  # between vectors
            op, sides = "eq", (holds.args[0], ZERO)
        if op in ("ge", "gt"):
            op, sides = f"l{op[1]}", sides[::-1]
        if not sides or op not in ("le", "lt", "eq"):
            return None
        outer = dependencies(sides, lambda node: node.op in ("linear", "mul", "pow") and node.flags & FREE)
        has_norm = any(node.op == "pow" and node.data == mpq(1, 2) for node in outer)
        signs = [bool(side.sign) if type(side) is Node else side >= 0 for side in sides]
        if not has_norm or not signs[0] or any(has_flag(side, PARTIAL) for side in sides):
            return _Comparison(op, sides[0], sides[1], variables, False, True)
        lesser, greater = [self.graph.pow(side, mpq(2)) for side in sides]
        return _Comparison(op, lesser, greater, variables, True, signs[1])

    def _not_smooth(self, values: Sequence[Value]) -> list[SymbolEntry]:
        """The free functions that `values` read and that are not known to be smooth."""
        inputs = [
            node.data for node in dependencies(values, lambda node: node.flags & FREE) if node.op == "input"
        ]
        functions = [data[1:] for data in inputs if data[0] == "function"]
        return [function for function in functions if self.smooth.reduced({function: ONE})]

    def _require_smooth(self, values: Sequence[Value]) -> None:
        """Smoothness makes the gradients exist, and every expectation finite."""
        if functions := self._not_smooth(values):
            raise Unsupported(f"`{label(*functions[0])}` is not assumed smooth before it is used")

    def _require_subgradients(self, function: SymbolEntry) -> None:
        """Decline unless one subgradient at each point can stand for the gradient in every fact."""
        given, space, name = self.given, self.space, label(*function)
        if (frozenset([(function, ONE)]), ZERO) not in given.classes:
            raise Unsupported(f"`{name}` is assumed neither smooth nor convex")
        sums = [known.function for known in given.classes.values()]
        sums += [objective for objective, _ in (*given.minimisers, *given.floors)]
        if any(self.constants.sign(objective.parts.get(function, ZERO)) < 0 for objective in sums):
            raise Unsupported(f"`{name}` is subtracted, but is not assumed smooth")
        # Each minimiser chooses the subgradient at its point.
        chosen = [space.number(point) for objective, point in given.minimisers if function in objective.parts]
        if len(set(chosen)) < len(chosen):
            raise Unsupported(f"one point minimises two sums with `{name}`, which is not assumed smooth")
        points = [own.point for own in space.variables if isinstance(own, Query) and own.function == function]
        if any(space.reads(space.vectors[point]) - {ARGUMENT} for point in points):
            raise Unsupported(f"`{name}` is taken at a noisy point, but is not assumed smooth")

    def _paths(self, obligation: Obligation) -> Iterator[Scenario]:
        """The paths on which an obligation applies. Once it is dealt with, it no longer guards the next."""
        for _, path in self.paths.branches(
            [obligation.guard, obligation.holds, *obligation.sides], Scenario({})
        ):
            if self._is_true(obligation.guard, path):
                yield path
                if has_flag(obligation.holds, FREE):
                    self.paths.grant(obligation.holds, path)

    def _is_true(self, condition: Value, path: Scenario) -> bool:
        return bool(self.constants.sign(self.constants.coefficient(self.paths.constant(condition, path))))

    def _assume(self, name: str, obligation: Obligation, path: Scenario) -> bool:
        """Note a hypothesis on one path. False if it fails there."""
        holds = obligation.holds
        if type(holds) is not Node or not holds.flags & FREE:
            return self._is_true(holds, path)
        if holds.op == "property" and not is_random(holds):
            self._assume_property(name, holds, path)
            return True
        try:
            if id(obligation) not in self.comparisons:
                raise Unsupported(f"the hypothesis `{name}` may be undefined")
            self._assume_comparison(self.comparisons[id(obligation)], holds, path)
        except Unsupported:
            # Leaving a hypothesis out is sound, but it may not hide an undefined value.
            if holds.flags & PARTIAL:
                raise
            self.unused[name] = None
        return True

    def _assume_property(self, name: str, node: Node, path: Scenario) -> None:
        formula, *parameters = [self.paths.form(arg, path) for arg in node.args]
        function = Objective(self.space, formula)
        if not function.parts:
            raise Unsupported("a function is fixed")
        noun = CLASSES[node.data]
        values = [self._constant(form, noun.name) if noun.bounds_shape else form for form in parameters]
        facts, given = noun.facts(values, ZERO), self.given
        given.minimisers += [(function, point) for point in facts.minimisers]
        given.floors += [(function, floor) for floor in facts.floors]
        self.slopes += [(name, function, slope) for slope in facts.slopes]
        if facts.is_smooth:
            self.smooth.add(function.parts)
        if facts.lowers or facts.uppers or facts.is_quadratic:
            known = given.classes.setdefault(function.shape, FunctionClass(function))
            known.lower = reduce(partial(self.constants.extreme, 1), facts.lowers, known.lower)
            known.upper = reduce(partial(self.constants.extreme, -1), facts.uppers, known.upper)
            known.quadratic |= facts.is_quadratic

    def _constant(self, form: Form, noun: str) -> Coefficient:
        value = form.get(CONSTANT, ZERO)
        if form.keys() - {CONSTANT} or self.constants.sign(value) < 0:
            raise Unsupported(f"the constant in `{noun}` is not a fixed number, 0 or more")
        return value

    def _assume_comparison(self, comparison: _Comparison, holds: Node, path: Scenario) -> None:
        op, lesser, greater, variables, *_ = comparison
        if variables:
            if any(node.stamp for node in dependencies([holds])):
                raise Unsupported("a quantifier ranges over a random value")
            margin = self.graph.sub(greater, lesser)
            self.paths.form_at(margin, path, {})  # raises here, where the hypothesis can still be left out
            self.given.universals.append(Universal(margin, variables, op == "eq"))
            return
        # What holds for every outcome of the noise holds on average too.
        for view in (path, path._replace(cut=())) if holds in self.paths.noisy and holds.stamp else (path,):
            if type(lesser) is Node and lesser.op == "dot" and lesser.sign and greater == ZERO:
                self.given.equations.append(self.paths.form(lesser.args[0], view))
            else:
                margin = difference(self.paths.form(greater, view), self.paths.form(lesser, view))
                (self.given.path_facts if holds.stamp else self.given.facts).append(Fact(margin, op == "eq"))

    def _inequalities(self, obligation: Obligation, path: Scenario) -> Iterator[Inequality]:
        if id(obligation) not in self.comparisons:
            if not self._is_true(obligation.holds, path):
                yield Inequality({CONSTANT: ONE}, {})
            return
        op, *sides, variables, squared, equivalent = self.comparisons[id(obligation)]
        if not equivalent:
            raise Unsupported("a norm is compared with a value that may be negative")
        lesser, greater = [self.paths.form(side, path) for side in sides]
        has_ratio = op != "eq" and not variables
        yield Inequality(lesser, greater, op == "lt", squared, has_ratio)
        if op == "eq":
            yield Inequality(greater, lesser)
