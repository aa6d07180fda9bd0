"""What the hypotheses ask of a template's variables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gmpy2 import mpq

from verify.calculus.function import Function
from verify.engines.trace import Scope, Tracer
from verify.engines.values import Undefined, Vector
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Value
from verify.instance.obligations import Obligation, obligations
from verify.language import text
from verify.language.tree import Expr, Kind, conjuncts
from verify.search.template import Template
from verify.vocabulary import CLASSES

# Where a condition on all points is tried, as distances along each axis.
_PROBES = tuple(
    side * mpq(size) for size in (mpq(1, 16), mpq(1, 4), 1, 2, 4, 16, 256, 65536) for side in (1, -1)
)
_FAR = mpq(10**9)


@dataclass(frozen=True)
class Constraint:
    """`left op right`, with op `lt`, `le` or `eq`. `label` names the corner at which a `le` is an equality."""

    left: Value
    op: str
    right: Value
    label: str = ""


def oriented(obligation: Obligation) -> tuple[Value, ...]:
    """The side that should be the lesser, then the other."""
    return obligation.sides[:: -1 if obligation.tree.op in ("ge", "gt") else 1]


def constraints_of(tracer: Tracer, tree: Expr, scope: Scope | None = None) -> Iterator[Constraint]:
    """The constraints of one hypothesis, from left to right."""
    graph = tracer.graph
    for obligation in obligations(tracer, tree, scope):
        part = obligation.tree
        if obligation.holds == ONE and len(set(obligation.sides)) != 1:
            continue
        unconditional = obligation.premise == ONE
        if unconditional and part.op == "eq" and part.args[0].kind is Kind.VECTOR:
            left, right = (tracer.trace(side, obligation.scope) for side in part.args)
            yield from (Constraint(a, "eq", b) for a, b in zip(left, right, strict=False))
        elif (
            unconditional
            and obligation.sides
            and part.op != "ne"
            and not any(map(graph.is_infinite, obligation.sides))
        ):
            left, right = oriented(obligation)
            label = f"{text.formula(part.args[0])} = {text.formula(part.args[1])}"
            yield Constraint(left, part.op.replace("g", "l"), right, label)
        else:
            yield Constraint(ONE, "le", graph.select(obligation.premise, obligation.holds, ONE))


def constraints(template: Template) -> list[Constraint]:
    tracer = _Recorder(template)
    for name, hypothesis in template.statement.hypotheses.items():
        tracer.hypothesis = name
        for part in parts(hypothesis.tree):
            try:
                for constraint in constraints_of(tracer, part):
                    tracer.found.append(constraint)
            except (Undecided, Undefined):
                template.graph.effort.spend(0)  # left to `judge`, unless the effort is used up
    return [*tracer.found, *(Constraint(low, op, high) for low, op, high in template.ranges)]


def parts(tree: Expr) -> list[Expr]:
    """The conjuncts of a hypothesis, each under its `all`s, so that one that cannot be traced hides no other."""
    if tree.op == "all" and tree.args[1].op == "range":
        return [replace(tree, args=(part, tree.args[1])) for part in parts(tree.args[0])]
    return conjuncts(tree)


class _Recorder(Tracer):
    """Takes each property of a function as true, and notes constraints that should make it so."""

    def __init__(self, template: Template) -> None:
        super().__init__(template.statement, template.graph)
        self.template = template
        self.hypothesis = ""
        self.found: list[Constraint] = []
        envelopes = zip(("flattest", "steepest"), template.envelopes, strict=True)
        self.envelopes = {side: Tracer(bound, template.graph) for side, bound in envelopes}

    def require(self, left: Value, op: str, right: Value, tight: bool = False) -> None:
        self.found.append(Constraint(left, op, right, f"`{self.hypothesis}` is tight" if tight else ""))

    def _quantify(self, tree: Expr, scope: Scope) -> Value:
        if tree.op == "all":
            origin = self.template.origin if tree.args[1].op == "vectors" else (ZERO,)
            around = [_moved(self.graph, origin, j, by) for j in range(len(origin)) for by in _PROBES]
            for point in (origin, *around):
                value = point if tree.args[1].op == "vectors" else point[0]
                self.found += [
                    replace(c, label="")
                    for c in constraints_of(self, tree.args[0], {**scope, tree.name: value})
                ]
        return ONE

    def _property(self, tree: Expr, scope: Scope) -> Value:
        ref = next(arg for arg in tree.args if arg.kind is Kind.FUNCTION)
        candidate = Candidate(self, ref, self._constant_indices(ref, scope))
        CLASSES[tree.op].constrain(candidate, [self.trace(arg, scope) for arg in tree.args if arg is not ref])
        return ONE


class Candidate:
    """A function of the template, as a property sees it. If `is_free` it has variables; if not it is `fixed`."""

    def __init__(self, tracer: _Recorder, ref: Expr, indices: tuple[int, ...]) -> None:
        self.tracer, self.ref, self.indices = tracer, ref, indices
        self.graph, self.template, self.require = tracer.graph, tracer.template, tracer.require
        self.origin = self.template.origin
        self.is_free = not self.template.functions.isdisjoint(tracer.statement.reach(ref))

    @property
    def fixed(self) -> Function:
        return self.tracer.function_at(self.ref.name, self.indices, self.ref.place)

    def value(self, point: Vector) -> Value:
        return self.tracer.lookup(self.ref.name, self.indices, (point,))

    def gradient(self, point: Vector) -> Vector:
        return self.tracer.gradient(self.ref.name, self.indices, point, self.ref.place)

    def slopes(self, point: Vector, axis: int) -> Iterator[tuple[Value, Value]]:
        """Steps along an axis to every bend and far out, each with the slope there. The others lie between."""
        for offset in (*self.template.bends(axis), _FAR, -_FAR):
            yield offset, self.gradient(_moved(self.graph, point, axis, offset))[axis]

    def curvatures(self, envelope: str) -> Iterator[Value]:
        """Second differences along each axis. They are exact for the quadratics that bound a free function."""
        tracer, origin = self.tracer.envelopes[envelope], (ZERO,) * self.tracer.dimension
        step = ONE if self.is_free else mpq(1, 1024)
        for axis in range(len(origin)):
            for centre in (ZERO,) if self.is_free else (ZERO, *_PROBES):
                points = [_moved(self.graph, origin, axis, centre + by) for by in (-step, ZERO, step)]
                values = [tracer.lookup(self.ref.name, self.indices, (point,)) for point in points]
                yield self.graph.linear(zip([weight / step**2 for weight in (1, -2, 1)], values, strict=True))

    def tails(self) -> Iterator[Value]:
        """The mean curvature, far out along each axis, of each free function that it reads."""
        for name in sorted(self.template.functions & self.tracer.statement.reach(self.ref)):
            for shape in self.template.entries[name].values():
                yield from (self.graph.linear([(ONE / len(tail), c) for c in tail]) for tail in shape.tails)

    def least_at(self, point: Vector) -> None:
        if not self.is_free:
            for entry, exact in zip(point, self.fixed.some_minimiser(), strict=True):
                self.require(entry, "eq", exact)
            return
        for slope in self.gradient(point):
            self.require(slope, "eq", ZERO)
        if self.template.structure.convex:
            for low in self.curvatures("flattest"):
                self.require(ZERO, "le", low)
            return
        # The slope points away from the minimiser.
        for axis in range(len(point)):
            for offset, slope in self.slopes(point, axis):
                self.require(ONE, "le", self.graph.compare("ge", self.graph.mul(slope, offset), ZERO))


def _moved(graph: Graph, point: Vector, axis: int, by: Value) -> Vector:
    return (*point[:axis], graph.add(point[axis], by), *point[axis + 1 :])
