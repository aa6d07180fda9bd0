"""What it takes to prove a claim with `O` or `Otilde`, and to refute one along a curve."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from gmpy2 import mpq

from verify.algebra import build
from verify.algebra.build import both, ge, gt
from verify.algebra.terms import Atom, Condition, Poly, subatoms
from verify.effort import Effort
from verify.errors import Unsupported
from verify.kernel.claims import shown
from verify.kernel.problem import Given, Problem, needs
from verify.kernel.rules import Theorem
from verify.language.statement import Statement
from verify.language.tree import Expr, Kind, conjuncts, number, transform, walk

RATES = ("O", "Otilde")
_ROOM = 2**40
_STEEPEST = 24


def is_rate(tree: Expr) -> bool:
    return any(part.op in RATES for part in walk(tree))


def _rewritten(tree: Expr, link: Callable[[Expr, Expr], Expr]) -> Expr:
    """`tree` with each comparison of a and a rate replaced by `link(a, rate)`."""

    def change(part: Expr) -> Expr:
        if any(arg.op in RATES for arg in part.args):
            return replace(link(*part.args[:: -1 if part.op == "ge" else 1]), place=part.place)
        return replace(part, op="and") if part.op == "chain" else part

    return transform(tree, change) if is_rate(tree) else tree


def _truth(op: str, *args: Expr) -> Expr:
    return Expr(op, args, kind=Kind.TRUTH)


def at_one_point(tree: Expr) -> Expr:
    """What a rate says of a single point: its parts are defined, and a <= 0 if b <= 0."""

    def link(a: Expr, rate: Expr) -> Expr:
        logs = [Expr("log", (u,), place=rate.place) for u in rate.args[1:]]
        bound = _truth("le", a, Expr("if", (_truth("gt", rate.args[0], number(0)), a, number(0))))
        return _truth("and", bound, *[_truth("eq", log, log) for log in logs]) if logs else bound

    return _rewritten(tree, link)


def with_constant(tree: Expr, bits: int, logarithms: int) -> Expr:
    """Each rate as 2^bits times its term, times this power of 1 + |log u| for `Otilde`."""

    def link(a: Expr, rate: Expr) -> Expr:
        bound = Expr("mul", (number(2**bits), rate.args[0]))
        for u in rate.args[1:] * logarithms:
            bound = Expr("mul", (bound, Expr("add", (number(1), Expr("abs", (Expr("log", (u,)),))))))
        return _truth("le", a, bound)

    return _rewritten(tree, link)


@dataclass(frozen=True)
class Link:
    """A comparison with a rate, and the premises under which it is claimed."""

    tree: Expr
    premises: tuple[Expr, ...]

    @property
    def parts(self) -> tuple[Expr, ...]:
        """a, b and, for `Otilde`, u."""
        left, rate = self.tree.args[:: -1 if self.tree.op == "ge" else 1]
        return left, *rate.args

    def read(self, statement: Statement, effort: Effort) -> tuple[list[Condition], list[Poly]]:
        """All that makes a point allowed and defined, and the values of the parts."""
        problem = Problem(statement, effort, coordinates="d" in statement.rules)
        conditions = [needs(problem.dimension_notes())]
        for hypothesis in problem.hypotheses:
            if hypothesis.condition is None:
                raise Unsupported("a hypothesis is out of reach")
            conditions += [needs(hypothesis.notes), hypothesis.condition]
        for premise, notes in map(problem.read_claim, self.premises):
            conditions += [needs(notes), premise]
        read = [problem.read_claim(part) for part in self.parts]
        if statement.oracles:
            raise Unsupported("the statement has a run")
        return [*conditions, *[needs(notes) for _, notes in read]], [value for value, _ in read]


def links(tree: Expr, premises: tuple[Expr, ...] = ()) -> Iterator[Link]:
    for part in conjuncts(tree):
        if part.op == "implies" and not is_rate(part.args[0]):
            yield from links(part.args[1], (*premises, part.args[0]))
        elif any(arg.op in RATES for arg in part.args):
            yield Link(part, premises)


class Curve:
    """A statement that starts with `s >= n` and leaves only s free. From `start`, all of `allowed` must follow,
    and one of `growths`: that a/b is at least a constant times that power of s, or its logarithm.
    """

    def __init__(self, statement: Statement, link: Link, effort: Effort) -> None:
        first = next((hypothesis.tree for hypothesis in statement.hypotheses.values()), number(0))
        if first.op != "ge" or [arg.op for arg in first.args] != ["ref", "number"] or first.args[1].value < 1:
            raise Unsupported("the statement is no curve")
        self.name = name = first.args[0].name
        s = Atom("integer", name=name).poly
        conditions, (a, b, *logged) = link.read(statement, effort)
        # With `Otilde`, u lies between two powers of s, so its logarithms grow more slowly than any root.
        tame = [both(ge(_ROOM * s**_STEEPEST, u), ge(_ROOM * s**_STEEPEST * u, 1)) for u in logged]
        self.start, self.allowed = ge(s, mpq(first.args[1].value)), both(*conditions, gt(a), *tame)
        free = [x for x in subatoms(self.allowed, a, b, bound=False) if x.op in ("integer", "real")]
        if free != [s.atom]:
            raise Unsupported("the statement is no curve")
        growths = {f"{name}^(1/{n})": build.root(s, n) for n in (2, 12)}
        growths |= {} if logged else {f"log({name})": build.log(s)}
        self.growths = {how: ge(_ROOM * a, growth * b) for how, growth in growths.items()}

    def unbounded(self, growth: str, theorems: Sequence[Theorem]) -> None:
        for goal in (self.allowed, self.growths[growth]):
            shown(goal, [Given(self.start)], theorems, "that the ratio grows along the curve")
