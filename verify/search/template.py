"""A statement whose free symbols are filled in with formulas in real variables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from itertools import pairwise, product
from typing import Any, NamedTuple

from verify.engines.trace import Tracer
from verify.engines.values import Undefined, label
from verify.errors import InputError, TooMuchWork, Unsupported
from verify.graph.builder import Graph
from verify.graph.node import ONE, ZERO, Node, Value
from verify.graph.rewrite import substitute
from verify.graph.trees import as_tree
from verify.language.rules import Rule, Slot, without
from verify.language.statement import Statement, Symbol
from verify.language.tree import Expr, Kind, branches, conjuncts, noun_of, number, walk
from verify.search import shapes
from verify.search.networks import Network
from verify.search.structure import Structure, chained, differentiated, is_free, unfixed_oracles
from verify.vocabulary import CLASSES, FLOORS, LAWS, MINIMISERS, ORACLES, SETS

_VARIABLES = 400
_POINT = Expr("var", name="x", kind=Kind.VECTOR)


class Role(IntEnum):
    """Variables are chosen in this order, each within the bounds that the earlier ones leave."""

    CONSTANT = 0
    SHAPE = 1
    ORIGIN = 2
    SLOPE = 3
    POINT = 4
    NOISE = 5
    # A constant that a hypothesis ties to points or functions, such as a bound on a distance.
    MEASURE = 6


@dataclass(frozen=True)
class Variable:
    name: str
    role: Role
    node: Node


class _Set(NamedTuple):
    noun: str
    args: list[Any]


# A class of entries that share a value: a range of each index.
_Block = tuple[range, ...]
_Writer = Callable[[Value], Expr]


class Template:
    """`sized` has its sizes fixed. `statement` has everything fixed, in terms of `variables`."""

    def __init__(self, sized: Statement, structure: Structure, graph: Graph) -> None:
        self.sized = sized
        self.structure = structure
        self.graph = graph
        self.tracer = Tracer(sized, graph)
        self._variables: dict[str, Variable] = {}
        # The families' own constraints: left side, `lt` or `le`, right side.
        self.ranges: list[tuple[Value, str, Value]] = []
        self.dimension = self.tracer.dimension if "d" in sized.rules else 0
        self._x = [graph.input(("x", j)) for j in range(self.dimension)]
        # The axes share their numbers in groups, as the members of a family do.
        self._twins = list(range(self.dimension))
        if self.dimension > shapes.FEW_AXES:
            groups = self._groups(self.dimension, max(structure.groups, 2))
            self._twins = [
                next(n for n, group in enumerate(groups) if self.place(j) in group) for j in self._twins
            ]
        self._leaves = {x: Expr("component", (_POINT, number(j))) for j, x in enumerate(self._x)}
        self._parts = [
            part for hypothesis in sized.hypotheses.values() for part in _conjuncts(hypothesis.tree)
        ]
        self._properties = [
            (CLASSES[noun_of(part)], part) for part in self._parts if noun_of(part) in CLASSES
        ]
        self._minimisers = [part for part in self._parts if noun_of(part) in MINIMISERS]
        self._matrices = {arg.name for _, part in self._properties for arg in part.args if arg.op == "matrix"}
        self._chained = chained(sized)
        # Variables of a chained family that keep the same place between their own bounds.
        self.groups: dict[str, str] = {}
        self.networks: dict[str, Network] = {}
        free = [s for name, s in sized.symbols.items() if s.sort != "integer" and is_free(sized, name)]
        self.functions = {symbol.name for symbol in free if symbol.sort == "function"}
        self.has_optimum = any(noun_of(part) in MINIMISERS | FLOORS for part in self._parts)
        self.origin = self._origin()
        self.entries = {symbol.name: self._entries(symbol) for symbol in free}
        self.laws = [(rule, self._law(rule)) for rule in unfixed_oracles(sized)]
        self._has_choices = sized.has_choices
        self.statement = self.instance({})

    @property
    def variables(self) -> list[Variable]:
        return sorted(self._variables.values(), key=lambda variable: variable.role)

    def variable(self, name: str, role: Role, span: str = "real") -> Node:
        if name not in self._variables:
            if len(self._variables) >= _VARIABLES:
                raise TooMuchWork(f"the search handles at most {_VARIABLES} numbers at once")
            node = self.graph.input(name)
            self._variables[name] = Variable(name, role, node)
            self.ranges += [(ZERO, "lt" if span == "positive" else "le", node)] * (
                span not in ("real", "tail")
            )
            self.ranges += [(node, "le", ONE)] if span == "fraction" else []
        return self._variables[name].node

    def instance(self, values: Mapping[Node, Value]) -> Statement:
        """The statement with these values of the variables."""

        def write(value: Value) -> Expr:
            return as_tree(substitute(self.graph, [value], values)[0], self._leaves)

        laws = []
        for oracle, outcomes in self.laws:
            table = Expr(
                "table",
                tuple(_written(part, write) for outcome in outcomes for part in outcome),
                kind=oracle.body.kind,
            )
            law = [Rule(oracle.name, oracle.pattern, table)]
            for given in self.sized.noise.get(oracle.name, ()):
                try:
                    law = [piece for rule in law for piece in without(rule, given)]
                except InputError:
                    raise Unsupported(
                        f"the `noise` line at {given.place} leaves too many entries before it"
                    ) from None
            laws += law
        instance = self.sized.fixed(self._rules(partial(_written, write=write)), laws)
        return replace(instance, choice=instance.choice or "greatest" * self._has_choices)

    @property
    def envelopes(self) -> list[Statement]:
        """The statement with each free function as the quadratic of its least curvature, then of its greatest."""
        graph, write = self.graph, partial(as_tree, leaves=self._leaves)

        def body(side: str, entry: Any) -> Expr:
            if not isinstance(entry, shapes.Shape):
                return _written(entry, write)
            return write(
                graph.div(graph.dot(getattr(entry, side), [graph.mul(x, x) for x in self._x]), ONE + ONE)
            )

        return [self.sized.fixed(self._rules(partial(body, side))) for side in ("flattest", "steepest")]

    def bends(self, axis: int) -> list[Value]:
        """How far from the origin the free functions change their curvature."""
        every = [
            entry for name in self.entries if name in self.functions for entry in self.entries[name].values()
        ]
        return list(dict.fromkeys(bend for shape in every for bend in shape.bends[axis]))

    def _origin(self) -> tuple[Value, ...]:
        """The point around which functions are shaped: the first minimiser that the hypotheses name, if any."""
        points = [part.args[0] for part in self._minimisers if not part.args[1].args]
        # A zero or a fixed point of an operator serves as well.
        equations = [side for part in self._parts if part.op == "eq" for side in walk(part)]
        zeros = [part.args[1] for part in equations if part.op == "call" and part.kind is Kind.VECTOR]
        points = points or [
            point for point in zeros if point.op == "ref" and point.name in self.sized.symbols
        ]
        self.anchor = points[0].name if points and points[0].op == "ref" and not points[0].args else ""
        if (
            points
            and points[0].op == "ref"
            and self._minimisers
            and self.functions.isdisjoint(self.sized.reach(*self._minimised(points[0])))
        ):
            self.anchor = ""
        if self.anchor and not is_free(self.sized, self.anchor):
            return tuple(self.tracer.trace(points[0], {}))
        if self.structure.centred:
            return (ZERO,) * self.dimension
        return tuple([self.variable(f"origin {j}", Role.ORIGIN) for j in self._twins])

    def _minimised(self, point: Expr) -> list[Expr]:
        return [part.args[1] for part in self._minimisers if part.args[0] == point]

    def _is_listed(self, symbol: Symbol) -> bool:
        """Whether each of its entries is filled in by itself."""
        is_turning = symbol.sort == "function" and self.structure.coupling == "rotating"
        return symbol.name in (*self.sized.rules, *self._matrices, *self._chained) or is_turning

    def _blocks(self, symbol: Symbol) -> list[_Block]:
        try:
            sizes = [self.tracer.size(index) for index in symbol.indices]
        except Undefined:
            sizes = [0] * len(symbol.indices)
        if self._is_listed(symbol):
            rules = self.sized.rules.get(symbol.name, ())
            missing = (n for n in product(*map(range, sizes)) if all(rule.match(n) is None for rule in rules))
            return [tuple(range(n, n + 1) for n in indices) for indices in missing]
        return list(product(*[self._groups(size, self.structure.groups) for size in sizes]))

    def place(self, index: int) -> int:
        """Where an index falls in the pattern that repeats."""
        return index % self.structure.period if self.structure.period else index

    def _groups(self, size: int, groups: int) -> list[range]:
        size = min(size, self.structure.period or size)
        if size <= groups:
            return [range(n, n + 1) for n in range(size)]
        cuts = (
            [*range(groups), size] if self.structure.lone else [size * n // groups for n in range(groups + 1)]
        )
        return [range(low, high) for low, high in pairwise(cuts)]

    def _entries(self, symbol: Symbol) -> dict[_Block, Any]:
        """A group is named by its rank, so that its variables keep their names as it grows."""
        blocks = self._blocks(symbol)
        ranks = [
            {span: n for n, span in enumerate(dict.fromkeys(spans))} for spans in zip(*blocks, strict=True)
        ]
        names = [
            label(symbol.name, [rank[span] for rank, span in zip(ranks, own, strict=True)]) for own in blocks
        ]
        if symbol.name in self._chained:
            groups = [self._groups(len(rank) - 1, self.structure.groups) for rank in ranks]
            for block, name in zip(blocks, names, strict=True):
                # The first entry is a start, and so stands alone.
                places = [
                    self.place(rank[span] - 1) if rank[span] else -1
                    for rank, span in zip(ranks, block, strict=True)
                ]
                group = label(
                    symbol.name,
                    [sum(own.start <= at for own in spans) for at, spans in zip(places, groups, strict=True)],
                )
                self.groups |= {
                    f"{name}{part}": f"{group}{part} together"
                    for part in ("", *(f" {j}" for j in self._twins))
                }
        self.graph.effort.spend(50 * len(blocks), "the search")
        return {block: self._entry(symbol, block, name) for block, name in zip(blocks, names, strict=True)}

    def _entry(self, symbol: Symbol, block: _Block, name: str) -> Any:
        graph = self.graph
        owner = symbol.name if self.structure.alike or self.structure.coupling == "rotating" else name
        offset = [graph.sub(x, centre) for x, centre in zip(self._x, self.origin, strict=True)]

        def parameter(part: str, span: str) -> Value:
            if span == "tail" and symbol.sort == "function" and self.structure.tails:
                return (
                    ZERO
                    if self.structure.tails == "flat"
                    else self.variable(f"{symbol.name} {part}", Role.SHAPE)
                )
            return self.variable(f"{owner} {part}", Role.SHAPE, span)

        if symbol.name in self._matrices:
            if symbol.name not in self.networks:
                share, size = (
                    self.variable(f"{symbol.name} share", Role.SHAPE, "fraction"),
                    self.tracer.size(symbol.indices[0]),
                )
                self.networks[symbol.name] = Network(
                    graph, self.structure.network, max(size, self.tracer.size(symbol.indices[1])), share
                )
            return self.networks[symbol.name].entry(block[0].start, block[1].start)
        if symbol.sort == "set":
            noun = self.structure.region
            if (args := SETS[noun].around(graph, self.origin, parameter, self.structure.is_edge)) is None:
                raise Unsupported(f"no `{noun}` suits this dimension")
            return _Set(noun, args)
        if symbol.sort == "operator":
            own = shapes.operator(graph, self.structure.family, offset, parameter)
            shifts = [self.variable(f"{name} value {j}", Role.SLOPE) for j in range(self.dimension)]
            return own._replace(value=list(map(graph.add, own.value, shifts, strict=True)))
        if symbol.sort == "real":
            return self.variable(name, Role.MEASURE if self._is_measure(symbol.name) else Role.CONSTANT)
        minimiser = any(part.args[0].name == symbol.name for part in self._minimisers)
        settled = self.structure.settled and symbol.sort == "vector" and not symbol.indices and not minimiser
        if symbol.name == self.anchor or settled:
            return list(self.origin)
        if symbol.sort == "vector":
            return [
                self.variable(f"{name} {j}", Role.ORIGIN if minimiser else Role.POINT) for j in self._twins
            ]
        family = self.structure.family
        quadratics = self.sized.reach(*(part for noun, part in self._properties if noun.is_quadratic))
        if symbol.name in quadratics and family not in shapes.QUADRATIC:
            family = "quadratic"
        if family == "quadratic" and self.structure.coupling and self.dimension > 1:
            turns = sum(span.start for span in block)
            shape = shapes.coupled(graph, self.structure.coupling, offset, parameter, turns)
        else:
            shape = shapes.shape(graph, family, offset, parameter, self._twins)
        if self.structure.corner and symbol.name not in differentiated(self.sized):
            shape = shapes.cornered(graph, shape, self.structure.corner, offset, parameter, self._twins)
        slope = [self.variable(f"{name} slope {j}", Role.SLOPE) for j in self._twins]
        level = (
            ZERO
            if self.structure.centred and not self._has_level()
            else self.variable(f"{name} level", Role.POINT)
        )
        return replace(shape, value=graph.sum([shape.value, graph.dot(slope, offset), level]))

    def _has_level(self) -> bool:
        """Whether a hypothesis may need a function to be shifted up or down."""
        return any(
            part.op in FLOORS and not (part.args[0].op == "ref" and is_free(self.sized, part.args[0].name))
            for part in self._parts
        )

    def _is_measure(self, name: str) -> bool:
        spatial = {s.name for s in self.sized.symbols.values() if s.is_spatial} | self.sized.draws
        args = [arg for noun, part in self._properties if noun.bounds_shape for arg in part.args]
        if name in self.sized.reach(*(arg for arg in args if arg.kind is Kind.NUMBER)):
            return False
        for part in self._parts:
            # Only what the hypothesis names itself: a run reads every constant.
            own = {leaf.name for leaf in walk(part.args[0] if part.op in FLOORS else part)}
            if (
                name in own
                and (part.op in FLOORS or noun_of(part) not in CLASSES)
                and spatial & self.sized.reach(part)
            ):
                return True
        return False

    def _law(self, oracle: Rule) -> list[tuple[Any, Value]]:
        vector = oracle.body.kind is Kind.VECTOR
        if vector and "d" not in self.sized.rules:
            raise Unsupported(f"the noise of `{oracle.name}` needs a dimension; write `let d = …`")
        mean, variance = (of_oracle(oracle.body, position) for position in (0, 1))
        deviation, side = (
            self.graph.input((part, oracle.name, oracle.pattern)) for part in ("deviation", "side")
        )
        squared = variance.op == "pow" and variance.args[1] == number(2)
        self._leaves[deviation] = variance.args[0] if squared else Expr("sqrt", (variance,))
        self._leaves[side] = Expr("sign", (Expr("component", (mean, number(0))) if vector else mean,))
        outcomes = shapes.noise(
            self.graph,
            self.structure.noise,
            self.dimension if vector else 1,
            deviation,
            side,
            lambda part, span: self.variable(f"{oracle.name} {part}", Role.NOISE, span),
            all(LAWS[law.op].is_biased for law in branches(oracle.body) if law.op in ORACLES),
        )
        return [(value if vector else value[0], chance) for value, chance in outcomes]

    def _rules(self, body: Callable[[Any], Expr]) -> Iterator[Rule]:
        for name, entries in self.entries.items():
            if not entries:
                continue
            symbol = self.sized.symbols[name]
            point = _POINT if "x" not in symbol.indices else replace(_POINT, name="x_")
            parameters = (point,) if symbol.is_map else ()
            bodies = {
                block: Rule(name, (), body(entry), (_POINT,)).body_at((), (point,))
                for block, entry in entries.items()
            }
            alike = len(set(bodies.values())) == 1 and name not in self.sized.rules
            period = 0 if self._is_listed(symbol) else self.structure.period
            if not alike and not period and all(len(span) == 1 for block in bodies for span in block):
                for block, tree in bodies.items():
                    yield Rule(name, tuple(Slot(None, span.start) for span in block), tree, parameters)
            else:
                variables = [
                    index + "_" * symbol.indices[:n].count(index) for n, index in enumerate(symbol.indices)
                ]
                tree = next(iter(bodies.values())) if alike else _by_index(variables, bodies, period)
                yield Rule(name, tuple(map(Slot, variables)), tree, parameters)


def _conjuncts(tree: Expr) -> list[Expr]:
    if tree.op == "all" and tree.args[1].op == "range":
        return _conjuncts(tree.args[0])
    parts = conjuncts(tree)
    return parts if len(parts) == 1 else [leaf for part in parts for leaf in _conjuncts(part)]


def _written(value: Any, write: _Writer) -> Expr:
    if isinstance(value, _Set):
        return Expr(value.noun, tuple([_written(arg, write) for arg in value.args]), kind=Kind.REGION)
    value = value.value if isinstance(value, (shapes.Shape, shapes.Operator)) else value
    return (
        Expr("vector", tuple(map(write, value)), kind=Kind.VECTOR)
        if isinstance(value, list)
        else write(value)
    )


def of_oracle(law: Expr, position: int) -> Expr:
    """The mean (0) or the variance (1) of a draw, as a formula."""
    if law.op == "if":
        cases = [of_oracle(branch, position) for branch in law.args[1:]]
        return replace(law, args=(law.args[0], *cases), kind=cases[0].kind)
    if law.op in ORACLES:
        return law.args[position]
    return Expr("zero", kind=Kind.VECTOR) if position == 0 and law.kind is Kind.VECTOR else number(0)


def _by_index(variables: Sequence[str], bodies: Mapping[_Block, Expr], period: int) -> Expr:
    """One formula that branches to the body of each block."""
    if not variables:
        return bodies[()]
    result = None
    for span in reversed(dict.fromkeys(block[0] for block in bodies)):
        inner = _by_index(
            variables[1:], {block[1:]: body for block, body in bodies.items() if block[0] == span}, period
        )
        index = Expr("var", name=variables[0])
        index = Expr("mod", (index, number(period))) if period else index
        test = Expr("lt", (index, number(span.stop)), kind=Kind.TRUTH)
        result = inner if result in (None, inner) else Expr("if", (test, inner, result), kind=inner.kind)
    assert result is not None
    return result
