"""Formulas as they were written.

The tree is never simplified, because simplifying loses definedness: `x/x` is not 1 at x = 0.

| op | args | notes |
| --- | --- | --- |
| number, inf, zero | | `value` holds the number; `zero` is the zero vector |
| var | | a bound variable: a rule's index or parameter, or a reduction's variable |
| input | | a real number that the search is still choosing; it has no spelling |
| ref | indices | the symbol, `let` or draw called `name`; `d` is one too |
| call, grad | function, arguments | the function is a `ref` of kind FUNCTION |
| add, neg, mul, div, pow | | `add` has two or more terms; `a - b` is `add(a, neg(b))` |
| the functions of `verify.vocabulary` | as written | |
| component, vector | | `component(v, j)` is `v[j]`; `vector` lists its entries |
| interpolant | x, mu, L, then point, gradient, value, … | see `verify.calculus.interpolant` |
| those in COMPARISONS, chain | | `chain` has two or more comparisons, and means their `and` |
| and, or, not, implies, if, member | | all guard from left to right; `member(i, set)` |
| those in REDUCTIONS | body, domain | binds `name`; `collect` is `[e for j]` |
| range, vectors, reals | low, high for `range` | domains, as is any set; both ends are in |
| expect | body, steps | `E(body given steps)` |
| O, Otilde | | only as the greater side of a claim's comparison |
| those in PROPERTIES | as written | the function is a `ref` |
| those in LAWS | as written | `table(value, probability, value, probability, ...)` |
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

from verify import vocabulary
from verify.errors import Place
from verify.vocabulary.noun import Kind

SCALAR_FUNCTIONS = tuple(
    name
    for name, noun in vocabulary.FUNCTIONS.items()
    if (*noun.takes, noun.gives) == (Kind.NUMBER, Kind.NUMBER) and not noun.repeats
)
COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}
# Each op with its spelling.
REDUCTIONS = {
    "sum": "sum",
    "mean": "mean",
    "prod": "prod",
    "least": "min",
    "greatest": "max",
    "all": "all",
    "any": "any",
    "collect": "",
}
PROPERTIES = tuple(vocabulary.CLASSES)
LAWS = tuple(vocabulary.LAWS)


@dataclass(frozen=True, slots=True)
class Expr:
    op: str
    args: tuple["Expr", ...] = ()
    name: str = ""
    value: Fraction = Fraction(0)
    kind: Kind = Kind.NUMBER
    place: Place | None = field(default=None, compare=False, repr=False)

    def __reduce__(self) -> tuple[type["Expr"], tuple[object, ...]]:
        # Each task is sent its statement, and a dataclass's own way takes several times as long.
        return Expr, (self.op, self.args, self.name, self.value, self.kind, self.place)


def number(value: int | Fraction) -> Expr:
    return Expr("number", value=Fraction(value))


def shifted(expr: Expr, by: int) -> Expr:
    """`expr + by`, written as a person would."""
    if expr.op == "number":
        return number(expr.value + by)
    term = number(by) if by > 0 else Expr("neg", (number(-by),))
    return Expr("add", (expr, term), place=expr.place) if by else expr


def walk(expr: Expr) -> Iterator[Expr]:
    """Every subformula, parents first, from left to right."""
    stack = [expr]
    while stack:
        yield (top := stack.pop())
        stack.extend(reversed(top.args))


def transform(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Apply `change` to every subformula, children first."""
    return change(replace(expr, args=tuple([transform(arg, change) for arg in expr.args])))


def free_variables(expr: Expr) -> set[str]:
    if expr.op == "var":
        return {expr.name}
    inside = [free_variables(arg) for arg in expr.args]
    if expr.op in REDUCTIONS:
        inside[0].discard(expr.name)
    return set().union(*inside)


def substitute(expr: Expr, values: Mapping[str, Expr]) -> Expr:
    """Replace free variables, renaming a reduction's variable where it would capture a name."""
    if expr.op == "var":
        return values.get(expr.name, expr)
    if expr.op not in REDUCTIONS:
        return replace(expr, args=tuple([substitute(arg, values) for arg in expr.args]))
    body, domain = expr.args
    inner = {name: values[name] for name in free_variables(body) - {expr.name} if name in values}
    name = expr.name
    taken = {part.name for value in inner.values() for part in walk(value)}
    if name in taken:
        taken |= {part.name for part in walk(body)}
        while name in taken:
            name += "_"
        inner[expr.name] = Expr("var", name=name, kind=bound_kind(domain))
    return replace(expr, name=name, args=(substitute(body, inner), substitute(domain, values)))


def bound_kind(domain: Expr) -> Kind:
    """The kind of a variable that ranges over `domain`."""
    return Kind.VECTOR if domain.op == "vectors" else Kind.NUMBER


def is_declared_range(reduction: Expr) -> bool:
    """Whether it was written `for i`, with the range that `index` gave."""
    return reduction.args[1].op == "range" and reduction.args[1].name == reduction.name


def conjuncts(expr: Expr) -> list[Expr]:
    """The parts of an `and` or a chain, in the order in which they guard each other."""
    if expr.op in ("and", "chain"):
        return [part for arg in expr.args for part in conjuncts(arg)]
    return [expr]


def branches(expr: Expr) -> list[Expr]:
    """What a nest of `if`s can come to."""
    return [leaf for arg in expr.args[1:] for leaf in branches(arg)] if expr.op == "if" else [expr]
