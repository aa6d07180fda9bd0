"""From a statement to the inequalities that its claim asks for, each with its program."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

from gmpy2 import mpq

from verify.algebra.sparse import combine, difference
from verify.effort import Effort
from verify.engines.entries import Scope
from verify.engines.values import Undefined, label
from verify.errors import TooMuchWork, Undecided, Unsupported
from verify.graph.node import FREE, ONE, PARTIAL, ZERO, Node, Value, dependencies, has_flag, is_random
from verify.instance.obligations import Obligation, obligations
from verify.kernel.programs.constants import Coefficient, Constants
from verify.kernel.programs.forms import (
    ARGUMENT,
    CONSTANT,
    Basis,
    Form,
    Named,
    Objective,
    Query,
    SymbolEntry,
)
from verify.kernel.programs.hypotheses import Fact, FunctionClass, Hypotheses, Universal
from verify.kernel.programs.paths import Paths, Scenario
from verify.kernel.programs.program import Program
from verify.kernel.programs.solutions import Solutions
from verify.kernel.programs.tracing import FreeTracer
from verify.keys import identity
from verify.language import text
from verify.language.load import loads
from verify.language.statement import Statement
from verify.language.tree import Expr, as_written, asserted_gradients, conjuncts
from verify.vocabulary import CLASSES

GOAL_LIMIT = 64
# All the programs of a claim together may have this many times the vectors allowed to one.
_SPREAD = 4
_WORK_PER_VECTOR = 2000
_CALLS = ("value", "image", "gradient", "subgradient", "argmin", "resolvent")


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


def read(source: str, effort: Effort, size_limit: int, is_format_1: bool = False) -> Problem:
    """Certificates of format 1 number their facts without the hypotheses that it left out."""
    statement = loads(source, name="certificate", may_use=False)
    if len(statement.claims) != 1:
        raise Unsupported("the statement must have exactly one claim")
    allowance = effort.allowance(_WORK_PER_VECTOR * max(size_limit, 50))
    try:
        return _Reader(statement, allowance, size_limit, is_format_1).problem(source)
    except Undefined as error:
        raise Unsupported(f"a value is undefined: {error.fault.cause}") from None
    except TooMuchWork, Unsupported:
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


class _Assumed(NamedTuple):
    """A hypothesis with what it is the first to take, and the functions that it says have gradients."""

    name: str
    obligations: list[Obligation]
    gradients: list[Value]
    solved: list[Value]
    differentiable: list[SymbolEntry]


class _Reader:
    def __init__(self, statement: Statement, effort: Effort, size_limit: int, is_format_1: bool) -> None:
        self.size_limit, self.is_format_1 = size_limit, is_format_1
        self.tracer = tracer = FreeTracer(statement, effort, _SPREAD * size_limit)
        ((self.claim, formula),) = statement.claims.items()
        self.graph = tracer.graph
        self.assumed: list[_Assumed] = []
        # Each variance with the number of hypotheses that come before its first use.
        self.variances: dict[Value, int] = {}
        # The parts of the meanings of nouns.
        self.of_nouns: set[Hashable] = set()
        for position, (name, hypothesis) in enumerate(statement.hypotheses.items()):
            lists: tuple[Any, ...] = tracer.gradients, tracer.solved, tracer.differentiable
            before, tracer.asserted = list(map(len, lists)), list(asserted_gradients(hypothesis.tree))
            found = list(self._obligations(hypothesis.tree, {}, ONE, True))
            first = [list(own)[n:] for own, n in zip(lists, before, strict=True)]
            self.assumed.append(_Assumed(name, found, *first))
            self.variances = dict.fromkeys(tracer.variances, position) | self.variances
        tracer.asserted = ()
        self.claimed = list(self._obligations(formula.tree, {}, ONE, False))
        self.variances = dict.fromkeys(tracer.variances, len(self.assumed)) | self.variances
        every = [*(o for assumed in self.assumed for o in assumed.obligations), *self.claimed]
        self.comparisons = {identity(o): own for o in every if (own := self._comparison(o))}
        self.roots = [value for o in every for value in (o.guard, o.holds, *o.sides)]
        self.roots += [side for found in self.comparisons.values() for side in (found.lesser, found.greater)]
        self.differentiated = list(
            dict.fromkeys(node.args[0] for node in tracer.gradients if type(node) is Node)
        )
        self.roots += [*self.differentiated, *self.variances, *tracer.solved]
        self.constants = Constants(self.graph)
        self.space = Basis(
            _SPREAD * size_limit, {name: symbol.sort for name, symbol in statement.symbols.items()}
        )
        self.given = Hypotheses(self.constants)
        self.space.is_rough = self.given.is_rough
        self.paths = Paths(Solutions(self.space, self.given), self.roots, not is_format_1)
        self.slopes: list[tuple[str, Objective, Coefficient]] = []
        self.unused: dict[str, None] = {}

    def _obligations(
        self, tree: Expr, scope: Scope, guard: Value, is_hypothesis: bool
    ) -> Iterator[Obligation]:
        """A noun comes after the parts of its meaning, and an `all` of an `and` after its own parts."""
        for found in obligations(self.tracer, tree, scope, is_hypothesis=is_hypothesis):
            found, own = replace(found, guard=self.graph.every([guard, found.guard])), found.tree
            parts = [own.args[-1]] if own.op == "defined" else [] if self.is_format_1 else _distributed(own)
            if not has_flag(found.holds, FREE) or not parts:
                yield found
                continue
            for part in (
                o for tree in parts for o in self._obligations(tree, found.scope, found.guard, is_hypothesis)
            ):
                self.of_nouns.update([identity(part)] * (own.op == "defined"))
                yield part
            yield replace(found, tree=replace(own, op="and"))

    def problem(self, source: str) -> Problem:
        earlier = []
        for name, found, gradients, solved, differentiable in self.assumed:
            earlier.append(self.given.copy())
            self.given.differentiable += differentiable
            self._require_gradients([node.args[0] for node in gradients if type(node) is Node])
            self._work_out(solved)
            for obligation in found:
                if not all(self._assume(name, obligation, path) for path in self._paths(obligation)):
                    return Problem(source, self.claim, (), (), name)
        self._require_gradients(self.differentiated)
        for name, objective, slope in self.slopes:
            if self.given.is_regular(objective):
                self.given.slopes.append((objective, slope))
            else:
                self.unused[name] = None
        for formula in self.differentiated:
            # A gradient must exist even if it cancels, or if its hypothesis is left out.
            for _, path in self.paths.branches([formula], Scenario({})):
                Objective(self.space, self.paths.form(formula, path))
        self._work_out(self.tracer.solved)
        wanted: list[Inequality] = []
        for obligation in self.claimed:
            for path in self._paths(obligation):
                for new in (
                    case for own in self._inequalities(obligation, path) for case in self._cases(own)
                ):
                    wanted += [new] * (new not in wanted)
                    if len(wanted) > GOAL_LIMIT:
                        raise TooMuchWork(f"the claim comes to more than {GOAL_LIMIT} inequalities")
        goals = [
            Goal(new, self._program(new.lesser, new.greater), self._program(new.greater)) for new in wanted
        ]
        earlier.append(self.given)
        variances = [goal for value, n in self.variances.items() for goal in self._signs(value, earlier[n])]
        for function in filter(self.given.is_rough, self._symbols(self.roots, "function")):
            self._require_subgradients(function)
        self._require_integrable()
        return Problem(source, self.claim, goals, list(self.unused), variances=variances)

    def _work_out(self, solved: Iterable[Value]) -> None:
        for node in solved:
            for _, path in self.paths.branches([node], Scenario({})):
                self.paths.form(node, path)

    def _cases(self, inequality: Inequality) -> Iterator[Inequality]:
        """One for each option of a `max` on the lesser side or a `min` on the greater. Its facts do not bound it."""
        space, sides = self.space, inequality[:2]
        for key, weight in difference(*sides).items():
            extreme = space.extremes.get(key[0]) if len(key) == 1 else None
            # Under an expectation, the option may differ from one outcome of the noise to another.
            if extreme and extreme.side == self.constants.sign(weight) and not space.behind({key: weight}):
                is_shared = all(key in side for side in sides)
                for option in extreme.options:
                    change = difference(option, {key: ONE})
                    lesser, greater = [
                        combine([(ONE, side), (side.get(key, ZERO), change)]) for side in sides
                    ]
                    has_ratio = inequality.has_ratio and not is_shared
                    yield from self._cases(
                        inequality._replace(lesser=lesser, greater=greater, has_ratio=has_ratio)
                    )
                return
        yield inequality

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
        if op == "and":
            return None
        variables: Sequence[Value] = ()
        if type(holds) is Node and holds.op == "every":
            op, sides, variables = holds.data[0], holds.args[:2], holds.args[2:]
        elif type(holds) is Node and holds.op == "eq" and not sides:  # between vectors
            op, sides = "eq", (holds.args[0], ZERO)
        if op in ("ge", "gt"):
            op, sides = f"l{op[1]}", sides[::-1]
        if not sides or op not in ("le", "lt", "eq"):
            return None
        outer = dependencies(
            sides, lambda node: node.op in ("linear", "mul", "pow", "min", "max") and node.flags & FREE
        )
        has_norm = any(node.op == "pow" and node.data == mpq(1, 2) for node in outer)
        signs = list(map(_is_signed, sides))
        if not has_norm or not signs[0] or any(has_flag(side, PARTIAL) for side in sides):
            return _Comparison(op, sides[0], sides[1], variables, False, True)
        lesser, greater = map(self._squared, sides)
        return _Comparison(op, lesser, greater, variables, True, signs[1])

    def _squared(self, side: Value) -> Value:
        if type(side) is Node and side.op in ("min", "max") and all(map(_is_signed, side.args)):
            return self.graph.extreme(side.op, *map(self._squared, side.args))
        return self.graph.pow(side, mpq(2))

    def _symbols(self, values: Sequence[Value], *sorts: str) -> list[SymbolEntry]:
        """The free ones of these sorts that `values` read."""
        nodes = dependencies(values, lambda node: node.flags & FREE)
        return [node.data[1:] for node in nodes if node.op == "input" and node.data[0] in sorts]

    def _require_gradients(self, values: Sequence[Value]) -> None:
        for function in filter(self.given.is_rough, self._symbols(values, "function")):
            raise Unsupported(f"`{label(*function)}` is not assumed smooth before it is used")

    def _require_subgradients(self, function: SymbolEntry) -> None:
        """Decline unless one subgradient at each point can stand for the gradient in every fact."""
        given, space, name = self.given, self.space, label(*function)
        if (frozenset([(function, ONE)]), ZERO) not in given.classes:
            raise Unsupported(f"`{name}` is assumed neither smooth nor convex")
        sums = [known.function for known in given.classes.values()]
        sums += [own[0] for own in (*given.minimisers, *given.floors)] + [own[0] for own in given.optima]
        if any(self.constants.sign(objective.parts.get(function, ZERO)) < 0 for objective in sums):
            raise Unsupported(f"`{name}` is subtracted, but is not assumed smooth")
        # Each minimiser chooses the subgradient at its point.
        chosen = [space.number(point) for objective, point in given.minimisers if function in objective.parts]
        if len(set(chosen)) < len(chosen):
            raise Unsupported(f"one point minimises two sums with `{name}`, which is not assumed smooth")

    def _require_integrable(self) -> None:
        """At a noisy point, a gradient must grow no faster than the point, so that every expectation is finite."""
        space, given = self.space, self.given
        for atom, query in enumerate(space.atoms):
            is_noisy = space.sources[atom] and ARGUMENT not in space.sources[atom]
            if not isinstance(query, Query) or not is_noisy or atom in self.paths.solutions.tame:
                continue
            if not (given.is_smooth(query.function) or given.is_lipschitz(query.function)):
                name = label(*query.function)
                raise Unsupported(
                    f"`{name}` is taken at a noisy point, but is not assumed smooth or Lipschitz"
                )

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
        if obligation.tree.op == "and":
            if holds.op == "noun" and not is_random(holds):
                self._assume_noun(holds, path)
            return True
        try:
            if holds.op == "inside" and not is_random(holds):
                self.given.members.append((_entry(holds.args[0]), self.paths.form(holds.args[1], path)))
                return True
            if identity(obligation) not in self.comparisons:
                raise Unsupported(f"the hypothesis `{name}` may be undefined")
            self._assume_comparison(
                self.comparisons[identity(obligation)], holds, path, identity(obligation) in self.of_nouns
            )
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
            given.smooth.add(function.parts)
        if facts.lowers or facts.uppers or facts.is_quadratic:
            known = given.classes.setdefault(function.shape, FunctionClass(function))
            known.lower = reduce(partial(self.constants.extreme, 1), facts.lowers, known.lower)
            known.upper = reduce(partial(self.constants.extreme, -1), facts.uppers, known.upper)
            known.quadratic |= facts.is_quadratic

    def _assume_noun(self, node: Node, path: Scenario) -> None:
        """What it adds to its meaning, which has been assumed."""
        (name, subject), (_, formula, *args), given = node.data, node.args, self.given
        noun = CLASSES[name]
        if noun.names_minimiser:
            function = Objective(self.space, self.paths.form(formula, path))
            given.require_regular(function)
            given.optima.append((function, self.paths.form(args[0], path), _entry(args[1])))
        elif noun.shows:
            subject = _entry(args[0]) if self._symbols(args[:1], "set") else subject
            constant = self.paths.form(args[-1], path) if args else {}
            side = self.constants.sign(constant.get(CONSTANT, ZERO)) if constant.keys() <= {CONSTANT} else -1
            given.shown += [
                (subject, own) for own, op in noun.shows.items() if side >= {"": -1, "ge": 0, "gt": 1}[op]
            ]
            given.nouns += [(subject, name, constant.get(CONSTANT, ZERO))] * (
                bool(args) and constant.keys() <= {CONSTANT}
            )

    def _constant(self, form: Form, noun: str) -> Coefficient:
        value = form.get(CONSTANT, ZERO)
        if form.keys() - {CONSTANT} or self.constants.sign(value) < 0:
            raise Unsupported(f"the constant in `{noun}` is not a fixed number, 0 or more")
        return value

    def _assume_comparison(self, comparison: _Comparison, holds: Node, path: Scenario, is_noun: bool) -> None:
        op, lesser, greater, variables, *_ = comparison
        if variables:
            if any(node.stamp for node in dependencies([holds])):
                raise Unsupported("a quantifier ranges over a random value")
            margin = self.graph.sub(greater, lesser)
            self.paths.form_at(margin, path, {})  # raises here, where the hypothesis can still be left out
            sets = [region and _entry(region) for region in holds.data[1]]
            is_local = is_noun or any(sets) or self._symbols([margin], "operator")
            anchors = [self.space.atom(Named("vector", entry)) for entry in self._symbols([margin], "vector")]
            # What is read only at other points, as in a variational inequality, does not choose the points.
            calls = [node for node in dependencies([margin]) if node.op in _CALLS]
            moving = [node for node in calls if not {*variables}.isdisjoint(dependencies([node]))]
            reads = self._symbols(moving, "function", "operator") if is_local else None
            self.given.universals.append(
                Universal(margin, variables, op == "eq", sets, reads, is_noun, anchors)
            )
            return
        # What holds for every outcome of the noise holds on average too.
        for view in (path, path._replace(cut=())) if holds in self.paths.noisy and holds.stamp else (path,):
            if type(lesser) is Node and lesser.op == "dot" and lesser.sign and greater == ZERO:
                self.given.equations.append(self.paths.form(lesser.args[0], view))
            else:
                margin = difference(self.paths.form(greater, view), self.paths.form(lesser, view))
                (self.given.path_facts if holds.stamp else self.given.facts).append(Fact(margin, op == "eq"))

    def _inequalities(self, obligation: Obligation, path: Scenario) -> Iterator[Inequality]:
        holds = obligation.holds
        if obligation.tree.op == "and":
            return
        if type(holds) is Node and holds.op == "inside":
            region, point = _entry(holds.args[0]), self.paths.form(holds.args[1], path)
            members = [own for name, own in self.given.members if name == region]
            members += [self.space.vectors[number] for number in self.paths.solutions.members.get(region, ())]
            if not self.given.is_mixture(point, members):
                raise Unsupported("a point is no convex combination of those that are known to be in its set")
            return
        if identity(obligation) not in self.comparisons:
            if not self._is_true(obligation.holds, path):
                yield Inequality({CONSTANT: ONE}, {})
            return
        op, *sides, variables, squared, equivalent = self.comparisons[identity(obligation)]
        if not equivalent:
            raise Unsupported("a norm is compared with a value that may be negative")
        lesser, greater = [self.paths.form(side, path) for side in sides]
        has_ratio = op != "eq" and not variables
        yield Inequality(lesser, greater, op == "lt", squared, has_ratio)
        if op == "eq":
            yield Inequality(greater, lesser)


def _is_signed(value: Value) -> bool:
    return bool(value.sign) if type(value) is Node else value >= 0


def _entry(region: Value) -> SymbolEntry:
    if type(region) is not Node or region.op != "input":
        raise Unsupported("a set is picked at random")
    return region.data[1:]


def _distributed(tree: Expr) -> list[Expr]:
    """An `all` over vectors of an `and` or a chain, as one for each part."""
    if tree.op != "all" or tree.args[1].op != "vectors":
        return []
    body, domain = as_written(tree)
    parts = _distributed(body) or conjuncts(body)
    if domain is not tree.args[1]:
        parts = [replace(tree.args[0], args=(tree.args[0].args[0], part)) for part in parts]
    return [replace(tree, args=(part, tree.args[1])) for part in parts] if parts[1:] else []
