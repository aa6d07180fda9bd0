"""Building graphs. Every simplification here keeps both the value and where it is defined."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from gmpy2 import mpq

from verify import limits
from verify.effort import Effort
from verify.errors import Place, TooMuchWork, Undecided, Unsupported
from verify.graph.node import (
    FREE,
    ONE,
    PARTIAL,
    PENDING,
    ZERO,
    Draw,
    Fault,
    Node,
    Sign,
    Value,
    bit_size,
    dependencies,
    has_flag,
    is_closed,
)
from verify.graph.numbers import Number, sign
from verify.graph.valuation import Valuation, ladder
from verify.vocabulary import UNARY

# A longer rational is left as a node, so that only an exact evaluation pays for it.
FOLD_BITS = 1024
_NODE_COST = 12
_POWER_DEPTH = 40
_MINUS = mpq(-1)


class Graph:
    """A sketch is for the search. What is traced into it may leave out the tests of being defined."""

    def __init__(self, effort: Effort, *, is_sketch: bool = False) -> None:
        self.effort, self.is_sketch = effort, is_sketch
        self._nodes: dict[Hashable, Node] = {}
        self._valuations: list[Valuation] = []
        self._infinite: set[Value] = set()
        self.has_chance = False

    def valuations(self) -> Iterator[Valuation]:
        """Ever finer valuations of closed values."""
        yield from self._valuations
        for numbers in islice(ladder(), len(self._valuations), None):
            self._valuations.append(Valuation(numbers, self.effort))
            yield self._valuations[-1]

    def enclosure(self, value: Value) -> Number:
        """A closed value, at the first precision that gives a number or shows that there is none."""
        for valuation in self.valuations():
            number = valuation.value(value)
            if not isinstance(number, Fault) or number.certain:
                break
        return number

    def sign(self, value: Value) -> int:
        """The sign of a closed value: -1, 0 or 1."""
        for valuation in self.valuations() if is_closed(value) else ():
            number = valuation.value(value)
            if isinstance(number, Fault) and number.certain:
                raise Undecided(str(number))
            if not isinstance(number, Fault) and (side := sign(number)) is not None:
                return side
        raise Undecided(
            "two values are too close to tell apart" if is_closed(value) else "a value is not a constant"
        )

    def rational(self, value: mpq) -> Value:
        if bit_size(value) <= FOLD_BITS:
            return value
        return self._node("constant", (), value, Sign.POSITIVE if value > 0 else Sign.UNKNOWN)

    def input(self, label: Hashable) -> Node:
        return self._node("input", (), label, flags=FREE)

    def opaque(self, enclose: Callable[[Valuation], Number], pending: bool = False) -> Node:
        """A constant given by its enclosures. If `pending` it is costly, and may be undefined.

        `enclose.reads`, if there is one, lists values that it will ask for. They are worked out before it.
        """
        return self._node("opaque", (), enclose, flags=(PENDING | PARTIAL) * pending)

    def fault(self, fault: Fault) -> Node:
        return self._node("fault", (), fault, flags=PARTIAL, place=fault.place)

    def inf(self, side: int = 1, place: Place | None = None) -> Node:
        node = self._node("inf", (), side, flags=PARTIAL, place=place)
        self._infinite.add(node)
        return node

    def is_infinite(self, value: Value) -> bool:
        """Whether it is `inf`, or a pick that has `inf` among its options."""
        return value in self._infinite

    def draw(self, draw: Draw, probabilities: Sequence[Value] = ()) -> Node:
        node = self._node("draw", tuple(probabilities), draw)
        node.stamp = draw.stamp
        self.has_chance |= draw.n > (1 if draw.law == "permutation" else draw.size)
        return node

    def entry(self, draw: Node, position: int) -> Value:
        return ZERO if draw.data.n == 1 else self._node("entry", (draw,), position, Sign.NONNEGATIVE)

    def member(self, draw: Node, item: int) -> Value:
        if draw.data.size in (0, draw.data.n):
            return ONE if draw.data.size else ZERO
        return self._node("member", (draw,), item, Sign.NONNEGATIVE)

    def expect(self, value: Value) -> Value:
        if type(value) is not Node or not value.stamp:
            return value
        node = self._node("expect", (value,), None, value.sign, PENDING)
        node.stamp = ()
        return node

    def linear(self, terms: Iterable[tuple[mpq, Value]], constant: mpq = ZERO) -> Value:
        """constant + Σ coefficient·value."""
        weights: dict[Node, mpq] = {}
        for coefficient, value in terms:
            if type(value) is Node:
                weights[value] = weights[value] + coefficient if value in weights else coefficient
                continue
            constant += coefficient * value
            if bit_size(constant) > FOLD_BITS:
                long = self.rational(constant)
                weights[long], constant = weights.get(long, ZERO) + 1, ZERO
        for node in [node for node in weights if node.op == "linear"]:
            # Opening a sum is worth it when it has one term, or a term that can cancel.
            if len(node.args) == 1 or (len(node.args) <= 4 and not weights.keys().isdisjoint(node.args)):
                scale, (offset, inner) = weights[node], node.data
                if bit_size(scale) + max(map(bit_size, (offset, *inner))) <= FOLD_BITS:
                    del weights[node]
                    constant += scale * offset
                    for arg, coefficient in zip(node.args, inner, strict=True):
                        weights[arg] = weights.get(arg, ZERO) + scale * coefficient
        nodes = [node for node, weight in weights.items() if weight or node.flags & PARTIAL]
        if not nodes:
            return self.rational(constant)
        if len(nodes) == 1 and not constant and weights[nodes[0]] == 1:
            return nodes[0]
        nodes.sort(key=lambda node: node.serial)
        coefficients = tuple([weights[node] for node in nodes])
        known = Sign.UNKNOWN
        counted = [node for node in nodes if weights[node]]
        if constant >= 0 and all(node.sign and weights[node] > 0 for node in counted):
            known = Sign.POSITIVE if constant else max([node.sign for node in counted], default=known)
        return self._node("linear", tuple(nodes), (constant, coefficients), known)

    def sum(self, values: Iterable[Value]) -> Value:
        return self.linear([(ONE, value) for value in values])

    def add(self, x: Value, y: Value) -> Value:
        return self.linear(((ONE, x), (ONE, y)))

    def sub(self, x: Value, y: Value) -> Value:
        return self.linear(((ONE, x), (_MINUS, y)))

    def neg(self, x: Value) -> Value:
        if type(x) is not Node:
            return -x
        if x in self._infinite:
            return self.inf(-x.data, x.place) if x.op == "inf" else self._branchwise(x, self.neg)
        return self.linear(((_MINUS, x),))

    def mul(self, x: Value, y: Value) -> Value:
        if type(x) is not Node:
            return self.linear(((x, y),)) if type(y) is Node else self.rational(x * y)
        if type(y) is not Node:
            return self.linear(((y, x),))
        (a, x), (b, y) = _factored(x), _factored(y)
        if x is y:
            return self.mul(a * b, self.pow(x, mpq(2)))
        args = (x, y) if x.serial < y.serial else (y, x)
        return self.mul(a * b, self._node("mul", args, None, min(x.sign, y.sign)))

    def div(self, x: Value, y: Value, place: Place | None = None) -> Value:
        inverse = self.pow(y, _MINUS, place)
        return ONE if x is y and not has_flag(inverse, PARTIAL) else self.mul(x, inverse)

    def dot(self, u: Sequence[Value], v: Sequence[Value]) -> Value:
        return self.sum([self.mul(x, y) for x, y in zip(u, v, strict=True)])

    def pow(self, x: Value, exponent: Value, place: Place | None = None, depth: int = 0) -> Value:
        """`depth` counts the operations through which the power has been moved inward."""
        if type(exponent) is Node:
            positive = self._sign_of(x) is Sign.POSITIVE
            known = Sign.POSITIVE if positive else Sign.UNKNOWN
            return self._node("power", (x, exponent), None, known, PARTIAL * (not positive), place)
        whole = exponent.denominator == 1
        if exponent == 1 or (exponent == 0 and not has_flag(x, PARTIAL)):
            return x if exponent else ONE
        if type(x) is not Node:
            if whole and x and bit_size(x) * abs(exponent) <= FOLD_BITS:
                return x ** int(exponent)
        elif (
            depth < _POWER_DEPTH
            and (simpler := self._simpler_power(x, exponent, place, depth + 1)) is not None
        ):
            return simpler
        base = self._sign_of(x)
        total = base is Sign.POSITIVE or (exponent >= 0 and (whole or base is Sign.NONNEGATIVE))
        even_or_root = not whole or exponent % 2 == 0
        known = base if base or not even_or_root else Sign.NONNEGATIVE
        return self._node("pow", (x,), exponent, known, PARTIAL * (not total), place)

    def _simpler_power(self, x: Node, exponent: mpq, place: Place | None, depth: int) -> Value | None:
        whole = exponent.denominator == 1
        scale, core = _factored(x)
        if whole and core is not x and bit_size(scale) * abs(exponent) <= FOLD_BITS:
            return self.mul(scale ** int(exponent), self.pow(core, exponent, place, depth))
        if x.op == "abs" and whole and exponent % 2 == 0:
            return self.pow(x.args[0], exponent, place, depth)
        if whole and exponent > 0 and _has_power(x):
            powers: dict[Node, Value] = {}
            for node in dependencies([x], _has_power):
                raised = [powers[a] if a in powers else self.pow(a, exponent, None, depth) for a in node.args]
                powers[node] = self.mul(*raised)
            return powers[x]
        if x.op == "pow" and (x.data > 0 or self._sign_of(x.args[0]) is Sign.POSITIVE):
            inner, product = x.args[0], x.data * exponent
            if self._sign_of(inner) or (whole and x.data.denominator == 1):
                return self.pow(inner, product, place, depth)
            if x.data % 2 == 0:
                return self.pow(self.apply("abs", inner), product, place, depth)
        return None

    def apply(self, op: str, x: Value, place: Place | None = None) -> Value:
        """One of `UNARY`."""
        function, known = UNARY[op], self._sign_of(x)
        if not function.domain:
            raise function.lacks("domain")
        if function.is_identity and known:
            return x
        if type(x) is Node and x.op == function.inverse and not x.flags & PARTIAL:
            return x.args[0]
        total = function.domain == "reals" or (function.domain == "positive" and known is Sign.POSITIVE)
        known = (
            Sign.POSITIVE if function.is_positive else Sign.NONNEGATIVE if function.low == 0 else Sign.UNKNOWN
        )
        node = self._node(op, (x,), None, known, PARTIAL * (not total), place)
        return self._settled(node) if function.is_whole else node

    def routine(self, routine: Hashable, entry: int | None, point: Sequence[Value]) -> Value:
        return self._node("routine", tuple(point), (routine, entry))

    def extreme(self, op: str, x: Value, y: Value) -> Value:
        """`min` or `max`."""
        for a, b in ((x, y), (y, x)):
            if a in self._infinite:
                if a.op != "inf":
                    return self._branchwise(a, lambda option, b=b: self.extreme(op, option, b))  # type: ignore[misc]
                if (a.data > 0) == (op == "min"):
                    return b
                if b not in self._infinite or b.op == "inf":
                    return self.given(b, a) if b not in self._infinite else a
        if x is y:
            return x
        if is_closed(x) and is_closed(y) and type(less := self.compare("le", x, y)) is not Node:
            return x if bool(less) == (op == "min") else y
        return self._node(op, (x, y), None, (min if op == "min" else max)(self._sign_of(x), self._sign_of(y)))

    def compare(self, op: str, x: Value, y: Value) -> Value:
        """`lt`, `le`, `eq`, `ne`, `ge` or `gt`."""
        if op in ("ge", "gt", "ne"):
            return self.negation(self.compare("eq", x, y)) if op == "ne" else self.compare(f"l{op[1]}", y, x)
        if type(x) is not Node and type(y) is not Node:
            return ONE if (x < y and op != "eq") or (x == y and op != "lt") else ZERO
        if x in self._infinite and x.op != "inf":
            return self._branchwise(x, lambda option: self.compare(op, option, y))
        if y in self._infinite and y.op != "inf":
            return self._branchwise(y, lambda option: self.compare(op, x, option))
        if x in self._infinite or y in self._infinite:
            result = self.compare(op, *(mpq(v.data) if v in self._infinite else ZERO for v in (x, y)))
            return (
                result
                if x in self._infinite and y in self._infinite
                else self.given(y if x in self._infinite else x, result)
            )
        gap = self.sub(x, y)
        if type(gap) is not Node:
            return self.compare(op, gap, ZERO)
        return self._settled(self._node(op, (gap,), None, Sign.NONNEGATIVE))

    def pick(self, index: Value, options: Sequence[Value]) -> Value:
        """`index` must be one of 0, 1, …, wherever it is defined."""
        if type(index) is not Node:
            return options[int(index)]
        if index.op == "fault":
            return index
        if all(option == options[0] for option in options) and not index.flags & PARTIAL:
            return options[0]
        if tuple(options) == (ZERO, ONE):
            return index
        if any(option in self._infinite and option.op != "inf" for option in options):
            return self._flattened(index, options)
        node = self._node("pick", (index, *options), None, min(map(self._sign_of, options)))
        if not self._infinite.isdisjoint(options):
            self._infinite.add(node)
        return node

    def select(self, condition: Value, then: Value, otherwise: Value) -> Value:
        return self.pick(condition, (otherwise, then))

    def negation(self, condition: Value) -> Value:
        return self.select(condition, ZERO, ONE)

    def every(self, conditions: Iterable[Value]) -> Value:
        """Their `and`, guarding from left to right."""
        result = ONE
        for condition in conditions:
            result = self.select(result, condition, ZERO)
        return result

    def given(self, needed: Value, value: Value) -> Value:
        """`value`, but undefined wherever `needed` is."""
        return (
            self.select(self.compare("eq", needed, ZERO), value, value)
            if has_flag(needed, PARTIAL)
            else value
        )

    def needing(self, values: Sequence[Value], needed: Iterable[Value]) -> tuple[Value, ...]:
        """`values`, but undefined wherever one of `needed` is. Unlike `given`, it keeps a polynomial one."""
        zero = self.linear([(ZERO, x) for x in needed if has_flag(x, PARTIAL)])
        if type(zero) is not Node:
            return tuple(values)
        return tuple([self.given(zero, x) if x in self._infinite else self.add(x, zero) for x in values])

    def rebuild(self, node: Node, args: Sequence[Any]) -> Value:
        """The same operation on other arguments."""
        match node.op:
            case "linear":
                return self.linear(zip(node.data[1], args, strict=True), node.data[0])
            case "mul":
                return self.mul(*args)
            case "pow" | "power":
                return self.pow(args[0], node.data if node.op == "pow" else args[1], node.place)
            case "min" | "max":
                return self.extreme(node.op, *args)
            case "lt" | "le" | "eq":
                return self.compare(node.op, args[0], ZERO)
            case "pick":
                return self.pick(args[0], args[1:])
            case "draw":
                return self.draw(node.data, args)
            case "entry" | "member":
                return getattr(self, node.op)(args[0], node.data)
            case "expect":
                return self.expect(args[0])
            case "routine":
                return self.routine(node.data[0], node.data[1], args)
        if args and node.op not in UNARY:
            raise Unsupported(f"`{node.op}` cannot be given other arguments")
        return self.apply(node.op, args[0], node.place) if args else node

    def _flattened(self, index: Value, options: Sequence[Value]) -> Value:
        """A pick among picks as one pick between a finite value and each `inf`, so that no `inf` lies deep."""
        infinities: dict[Value, mpq] = {}

        def split(value: Value) -> tuple[Value, Value]:
            """The position of the `inf` that it is, or 0, and its value where it is finite."""
            if value not in self._infinite:
                return ZERO, value
            if value.op == "inf":
                return infinities.setdefault(value, mpq(len(infinities) + 1)), ZERO
            return picked(value.args[0], value.args[1:])

        def picked(index: Value, options: Sequence[Value]) -> tuple[Value, Value]:
            positions, values = zip(*map(split, options), strict=True)
            return self.pick(index, positions), self.pick(index, values)

        position, finite = picked(index, options)
        return self.pick(position, [finite, *infinities])

    def _branchwise(self, node: Node, change: Callable[[Value], Value]) -> Value:
        return self.pick(node.args[0], [change(option) for option in node.args[1:]])

    def _sign_of(self, x: Value) -> Sign:
        if type(x) is Node:
            return x.sign
        return Sign.POSITIVE if x > 0 else Sign.UNKNOWN if x else Sign.NONNEGATIVE

    def _settled(self, value: Value) -> Value:
        """The value of a closed node that can only be a whole number, if some precision shows it."""
        for valuation in self.valuations() if type(value) is Node and is_closed(value) else ():
            if type(number := valuation.value(value)) is mpq:
                return self.rational(number)
        return value

    def _node(
        self,
        op: str,
        args: tuple[Value, ...],
        data: Any,
        known: Sign = Sign.UNKNOWN,
        flags: int = 0,
        place: Place | None = None,
    ) -> Node:
        key = (op, args, data)
        if (node := self._nodes.get(key)) is not None:
            return node
        self.effort.spend(_NODE_COST + len(args))
        if len(self._nodes) >= limits.GRAPH_NODES:
            raise TooMuchWork(
                f"the unrolled run has more than the limit of {limits.GRAPH_NODES:,} operations"
            )
        node = Node(op, args, data, len(self._nodes))
        node.flags, node.sign, node.place = flags, known, place
        rational = bool(args)
        for arg in args:
            if type(arg) is Node:
                if arg.op == "fault" and op != "pick" and op != "draw":
                    return arg
                rational = False
                node.flags |= arg.flags
                if arg.stamp > node.stamp:
                    node.stamp = arg.stamp
        self._nodes[key] = node
        if op != "draw" and (rational or (flags & PARTIAL and args and is_closed(node))):
            self._nodes[key] = node = self._evaluated(node)
        return node

    def _evaluated(self, node: Node) -> Any:
        """Fold a closed node that is rational or undefined. Any other is then known to be defined."""
        number = self.enclosure(node)
        if isinstance(number, Fault):
            return self.fault(number) if number.certain else node
        if type(number) is mpq and bit_size(number) <= FOLD_BITS:
            return number
        node.flags &= ~PARTIAL
        if sign(number) == 1:
            node.sign = Sign.POSITIVE
        return node


def _has_power(x: Node) -> bool:
    """Whether it is a product with a factor that a whole power may simplify."""
    return x.op == "mul" and any(arg.op in ("pow", "abs") for arg in x.args)


def _factored(x: Node) -> tuple[mpq, Node]:
    if x.op == "linear" and len(x.args) == 1 and not x.data[0] and x.data[1][0]:
        return x.data[1][0], x.args[0]
    return ONE, x
