"""Asking z3 whether a condition holds for all real inputs.

Transcendental functions become fresh variables with true lemmas, so only `unsat` is believed. A model counts
only after exact replay.
"""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import combinations

from flint import ctx
from gmpy2 import mpq

from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, Fault, Node, Value, dependencies, has_flag, is_closed
from verify.graph.numbers import ball
from verify.graph.rewrite import substitute
from verify.rationals import dyadic, to_float
from verify.vocabulary import UNARY

_RLIMIT = 500_000
_NODES = 3000
_EXPONENT = 64
_PAIRS = 6
_ENCLOSED_BITS = 53

_TERMS = {
    "mul": "(* {0} {1})",
    "min": "(ite (< {0} {1}) {0} {1})",
    "max": "(ite (< {0} {1}) {1} {0})",
    **{op: function.term for op, function in UNARY.items() if function.term},
    "lt": "(ite (< {0} 0) 1.0 0.0)",
    "le": "(ite (<= {0} 0) 1.0 0.0)",
    "eq": "(ite (= {0} 0) 1.0 0.0)",
}


def decide(graph: Graph, condition: Value) -> bool | Fault:
    """False if it fails at some point, else a fault if it is undefined at one, else True."""
    return examine(graph, condition)[0]


def examine(graph: Graph, condition: Value) -> tuple[bool | Fault, dict[Node, Value]]:
    """As `decide`, and with False the point at which it fails."""
    from verify.smt import Solver

    query = _Query(graph, condition)
    defined = query.defined(condition)
    last: dict[Node, Value] = {}
    with Solver(graph.effort) as solver:

        def search(goal: str) -> bool | Fault | None:
            graph.effort.spend(20_000, "asking z3")
            answer = solver.check(query.text(goal), _RLIMIT)
            if answer.status != "sat":
                return True if answer.status == "unsat" else None
            for point in query.points(answer.model):
                if (found := replay(graph, condition, point)) is not True and found is not None:
                    last.update(point)
                    return found
            return None

        result = search(f"(and {defined} (= {query.term(condition)} 0))")
        if result is not False and not isinstance(result, Fault) and has_flag(condition, PARTIAL):
            undefined = search(f"(not {defined})")
            result = result if undefined is True else undefined
    if result is None:
        raise Undecided("z3 found neither a proof nor a counterexample")
    return result, last


def replay(graph: Graph, condition: Value, point: Mapping[Node, Value]) -> bool | Fault | None:
    """What the condition comes to at a point, if that is certain."""
    (value,) = substitute(graph, [condition], point)
    number = graph.enclosure(value)
    if isinstance(number, Fault):
        return number if number.certain else None
    return bool(number) if type(number) is mpq else None


def _number(x: mpq) -> str:
    magnitude = f"(/ {abs(x.numerator)}.0 {x.denominator}.0)"
    return magnitude if x >= 0 else f"(- {magnitude})"


def _repeated(x: str, times: int) -> str:
    return f"(* 1.0 {' '.join([x] * times)})" if times else "1.0"


class _Query:
    """Each node has a term, which is free where the node is undefined, and a formula for where it is defined."""

    def __init__(self, graph: Graph, root: Value) -> None:
        self.graph = graph
        nodes = dependencies([root])
        if len(nodes) > _NODES:
            raise Undecided("the condition is too long for z3")
        self._names = {node: f"v{n}" for n, node in enumerate(nodes)}
        self._lines: list[str] = []
        for node in nodes:
            self._encode(node)
        self._relate(nodes)

    def text(self, goal: str) -> str:
        return "\n".join([*self._lines, f"(assert {goal})"])

    def term(self, value: Value) -> str:
        return self._names[value] if type(value) is Node else _number(value)

    def defined(self, value: Value) -> str:
        return f"d{self.term(value)}" if has_flag(value, PARTIAL) else "true"

    def points(self, model: Mapping[str, Fraction]) -> Iterator[dict[Node, Value]]:
        """The model's inputs. If they look like rounded square roots, then those too."""
        point = {
            node: model.get(name, Fraction(0)) for node, name in self._names.items() if node.op == "input"
        }
        yield {node: self.graph.rational(mpq(x)) for node, x in point.items()}
        if any(x.denominator > 10**20 for x in point.values()):
            roots = {
                n: self.graph.pow(mpq((x * x).limit_denominator(10**12)), ONE / 2) for n, x in point.items()
            }
            yield {node: root if point[node] > 0 else self.graph.neg(root) for node, root in roots.items()}

    def _encode(self, node: Node) -> None:
        y, args = self.term(node), [self.term(arg) for arg in node.args]
        domain = [self.defined(arg) for arg in node.args]
        if node.op in UNARY and UNARY[node.op].domain == "positive":
            domain.append(f"(> {args[0]} 0)")
        term, facts = None, ""
        if node.op in _TERMS:
            term = _TERMS[node.op].format(*args)
        elif node.op == "linear":
            parts = [f"(* {_number(c)} {x})" for c, x in zip(node.data[1], args, strict=True)]
            term = f"(+ {_number(node.data[0])} {' '.join(parts)})"
        elif node.op == "constant":
            term = _number(node.data)
        elif node.op == "pick":
            term, domain = _chosen(args[0], args[1:]), [domain[0], _chosen(args[0], domain[1:])]
        elif node.op == "pow" and max(abs(node.data.numerator), node.data.denominator) <= _EXPONENT:
            top, root = int(node.data.numerator), int(node.data.denominator)
            base, raised = _repeated(args[0], abs(top)), _repeated(y, root)
            if top >= 0 and root == 1:
                term = base
            facts = f"(= {raised} {base})" if top > 0 else f"(= (* {raised} {base}) 1)"
            if root > 1:
                domain.append(f"(>= {args[0]} 0)")
                facts += f" (>= {y} 0)"
            if top < 0:
                domain.append(f"(distinct {args[0]} 0)")
        elif node.op in UNARY:
            facts = UNARY[node.op].lemmas.format(x=args[0], y=y)
        elif node.op == "inf" or (node.op == "fault" and node.data.certain):
            domain.append("false")
        elif node.op != "input" and node.flags & PARTIAL:
            raise Undecided("the condition has a power or a constant that z3 cannot be told about")
        if node.flags & PARTIAL:
            self._lines.append(f"(define-fun d{y} () Bool (and true {' '.join(domain)}))")
        if term is not None:
            self._lines.append(f"(define-fun {y} () Real {term})")
            return
        self._lines.append(f"(declare-const {y} Real)")
        if is_closed(node) and node.op != "pow" and not node.flags & PARTIAL:
            facts += self._enclosure(node)
        self._lines.append(f"(assert (=> {self.defined(node)} (and true {facts})))")

    def _enclosure(self, node: Node) -> str:
        number = self.graph.enclosure(node)
        if isinstance(number, Fault) or not 1e-300 < abs(to_float(number)) < 1e300:
            return ""
        with ctx.workprec(_ENCLOSED_BITS):
            low, high = dyadic(ball(number).lower()), dyadic(ball(number).upper())
        return f" (<= {_number(low)} {self.term(node)} {_number(high)})"

    def _relate(self, nodes: list[Node]) -> None:
        for op, function in UNARY.items():
            # Outside its domain a function's term is free, and must stay so.
            lemma = function.pair_lemmas if function.domain == "reals" else ""
            for a, b in combinations([node for node in nodes if lemma and node.op == op][:_PAIRS], 2):
                x, y, u, v = map(self.term, (a.args[0], a, b.args[0], b))
                self._lines.append(f"(assert (and {lemma.format(x=x, y=y, u=u, v=v)}))")
        cosines = {node.args: self.term(node) for node in nodes if node.op == "cos"}
        for node in nodes:
            if node.op == "sin" and node.args in cosines:
                s, c = self.term(node), cosines[node.args]
                self._lines.append(f"(assert (= (+ (* {s} {s}) (* {c} {c})) 1))")


def _chosen(index: str, options: list[str]) -> str:
    result = options[0]
    for position, option in enumerate(options[1:], 1):
        result = f"(ite (= {index} {position}) {option} {result})"
    return result
