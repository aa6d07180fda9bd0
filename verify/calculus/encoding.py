"""Asking z3 whether a condition holds for all real inputs.

The graph is written in the terms of proofs, with their lemmas, so only `unsat` is believed. A model counts only after
exact replay.
"""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import combinations, count

from flint import ctx
from gmpy2 import mpq

from verify.algebra import build, lemmas
from verify.algebra.build import FALSE, TRUE, between, both, either, eq, ge, gt, implies, ne, negation
from verify.algebra.queries import query
from verify.algebra.terms import Atom, Condition, Poly, add, as_poly, subatoms
from verify.errors import Undecided
from verify.graph.builder import Graph
from verify.graph.node import ONE, PARTIAL, Fault, Node, Value, dependencies, has_flag, is_closed
from verify.graph.numbers import ball
from verify.graph.rewrite import substitute
from verify.rationals import dyadic, to_float
from verify.vocabulary import UNARY
lazy from verify.smt import Solver

_RLIMIT = 500_000
_NODES = 3000
_EXPONENT = 64
_PAIRS = 6
_ENCLOSED_BITS = 53
# A term gets a name rather than grow past so many summands, factors or atoms.
_TERMS = 100


def decide(graph: Graph, condition: Value) -> bool | Fault:
    """False if it fails at some point, else a fault if it is undefined at one, else True."""
    return examine(graph, condition)[0]


def examine(graph: Graph, condition: Value) -> tuple[bool | Fault, dict[Node, Value]]:
    """As `decide`, and with False the point at which it fails."""
    encoding = _Encoding(graph, condition)
    defined = encoding.defined(condition)
    last: dict[Node, Value] = {}
    with Solver(graph.effort) as solver:

        def search(goal: Condition) -> bool | Fault | None:
            graph.effort.spend(20_000, "asking z3")
            asked = query([goal, *encoding.facts(goal)], "nlsat")
            answer = solver.check(asked.text, _RLIMIT)
            if answer.status != "sat":
                return True if answer.status == "unsat" else None
            model = {atom: answer.model.get(f"x{n}", Fraction(0)) for n, atom in enumerate(asked.atoms)}
            for point in encoding.points(model):
                if (found := replay(graph, condition, point)) is not True and found is not None:
                    last.update(point)
                    return found
            return None

        result = search(both(defined, encoding.equals(condition, 0)))
        if result is not False and not isinstance(result, Fault) and has_flag(condition, PARTIAL):
            undefined = search(negation(defined))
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


class _Encoding:
    """Each node has a term, which is its value where it is defined, and a condition for that."""

    def __init__(self, graph: Graph, root: Value) -> None:
        self.graph = graph
        self._nodes = dependencies([root])
        if len(self._nodes) > _NODES:
            raise Undecided("the condition is too long for z3")
        self._terms: dict[Node, Poly] = {}
        self._defined: dict[Node, Condition] = {}
        # For each node that is 0 or 1, when it is 1.
        self._truths: dict[Node, Condition] = {}
        self._facts: list[Condition] = []
        # For each function that has `bounds`, its arguments with its values.
        self._bounded: dict[str, list[tuple[Poly, Poly]]] = {}
        self._serial = count()
        for node in self._nodes:
            self._terms[node] = self._named(self._term(node, *map(self.term, node.args)))
            self._defined[node] = self._short(self._domain(node)) if node.flags & PARTIAL else TRUE

    def term(self, value: Value) -> Poly:
        return self._terms[value] if type(value) is Node else as_poly(value)

    def defined(self, value: Value) -> Condition:
        return self._defined[value] if type(value) is Node else TRUE

    def equals(self, value: Value, number: int) -> Condition:
        if value in self._truths and number < 2:
            return self._truths[value] if number else negation(self._truths[value])
        return eq(self.term(value), number)

    def facts(self, goal: Condition) -> list[Condition]:
        """What is known of the atoms of a goal."""
        facts = list(self._facts)
        atoms = list(subatoms(goal, *facts))
        facts += [fact for atom in atoms for fact in lemmas.definition(atom)]
        points = [(atom.op, atom.args[0]) for atom in atoms if atom.op in ("exp", "log")][:_PAIRS]
        for a, b in combinations([lemmas.ORIGIN, *points], 2):
            facts += lemmas.convexity(a, b, 0)
        for pair in combinations([atom for atom in atoms if atom.op in ("sin", "cos")][:_PAIRS], 2):
            facts += lemmas.two_waves(*pair)
        return facts

    def points(self, model: Mapping[Atom, Fraction]) -> Iterator[dict[Node, Value]]:
        """The model's inputs. If they look like rounded square roots, then those too."""
        inputs = [node for node in self._nodes if node.op == "input"]
        point = {node: model.get(self.term(node).atoms[0], Fraction(0)) for node in inputs}
        yield {node: self.graph.rational(mpq(x)) for node, x in point.items()}
        if any(x.denominator > 10**20 for x in point.values()):
            roots = {
                n: self.graph.pow(mpq((x * x).limit_denominator(10**12)), ONE / 2) for n, x in point.items()
            }
            yield {node: root if point[node] > 0 else self.graph.neg(root) for node, root in roots.items()}

    def _variable(self) -> Poly:
        return Atom("real", name=f"v{next(self._serial)}").poly

    def _named(self, term: Poly, power: int = 1) -> Poly:
        degree = max([sum(n for _, n in monomial) for monomial in term.terms], default=0)
        if max(len(term.terms) ** power, degree * power, len(subatoms(term))) <= _TERMS:
            return term
        self._facts.append(eq(name := self._variable(), term))
        return name

    def _short(self, condition: Condition) -> Condition:
        """A condition is written out wherever it occurs, so one that nests gets a name."""
        if not any(
            part.op in ("and", "or") and part.args for part in condition.args if isinstance(part, Atom)
        ):
            return condition
        name = gt(self._variable())
        self._facts.append(_same(name, condition))
        return name

    def _truth(self, node: Node, condition: Condition) -> Poly:
        self._truths[node] = self._short(condition)
        return build.indicator(self._truths[node])

    def _term(self, node: Node, *args: Poly) -> Poly:
        self.graph.effort.spend(20 + 5 * sum(len(arg.terms) for arg in args), "asking z3")
        match node.op:
            case "constant":
                return as_poly(node.data)
            case "linear":
                return add(x * c for c, x in zip(node.data[1], args, strict=True)) + node.data[0]
            case "mul":
                return self._named(args[0], 2) * self._named(args[1], 2)
            case "min" | "max":
                return (build.smaller if node.op == "min" else build.larger)(*args)
            case "lt" | "le" | "eq":
                return self._truth(node, {"lt": gt, "le": ge, "eq": eq}[node.op](-args[0]))
            case "pick":
                return self._pick(node, *args[1:])
            case "pow" if max(abs(node.data.numerator), node.data.denominator) <= _EXPONENT:
                return build.rational_power(self._named(args[0], abs(int(node.data.numerator))), node.data)
        term = self._unary(node.op, *args) if node.op in UNARY else self._variable()
        if is_closed(node) and not node.flags & PARTIAL:
            self._facts.append(self._enclosure(node, term))
        return term

    def _pick(self, node: Node, value: Poly, *others: Poly) -> Poly:
        options = node.args[1:]
        if all(option in self._truths or option in (0, 1) for option in options):
            return self._truth(node, self._chosen(node, [self.equals(option, 1) for option in options]))
        for position, option in enumerate(others, 1):
            value = build.choice(self.equals(node.args[0], position), option, value)
        return value

    def _chosen(self, pick: Node, options: list[Condition]) -> Condition:
        return either(*[both(self.equals(pick.args[0], n), option) for n, option in enumerate(options)])

    def _domain(self, node: Node) -> Condition:
        parts = [self.defined(arg) for arg in node.args]
        if node.op == "pick":
            return both(parts[0], self._chosen(node, parts[1:]))
        if node.op == "inf" or (node.op == "fault" and node.data.certain):
            return FALSE
        if node.op == "pow":
            base = self.term(node.args[0])
            parts += [ge(base)] * (node.data.denominator > 1) + [ne(base)] * (node.data < 0)
        elif node.op in UNARY:
            parts += [gt(self.term(node.args[0]))] * (UNARY[node.op].domain == "positive")
        elif node.op not in ("linear", "mul", "min", "max", "lt", "le", "eq"):
            raise Undecided("the condition has a power or a constant that z3 cannot be told about")
        return both(*parts)

    def _enclosure(self, node: Node, term: Poly) -> Condition:
        number = self.graph.enclosure(node)
        if isinstance(number, Fault) or not 1e-300 < abs(to_float(number)) < 1e300:
            return TRUE
        with ctx.workprec(_ENCLOSED_BITS):
            return between(dyadic(ball(number).lower()), term, dyadic(ball(number).upper()))

    def _unary(self, op: str, x: Poly) -> Poly:
        function, y = UNARY[op], self._variable()
        if not (bounds := function.bounds(build, x, y)):
            return function.term(build, x)
        earlier = self._bounded.setdefault(op, [])
        for u, v in earlier if len(earlier) < _PAIRS else ():
            if function.rises and not function.is_even:
                bounds += [_same(test(x, u), test(y, v)) for test in (gt, ge)]
            if function.contracts:
                bounds.append(ge((x - u) ** 2, (y - v) ** 2))
        earlier.append((x, y))
        self._facts += bounds
        return y


def _same(one: Condition, other: Condition) -> Condition:
    return both(implies(one, other), implies(other, one))
