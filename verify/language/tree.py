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
| range | low, high | a domain, as is any set; both ends are in |
| those in SPACES | the range, for `families` | domains of `all` and `any`; a family's sort is its `name` |
| item | a family's variable, an index | |
| expect | body, steps | `E(body given steps)`; if it is named `Pr`, the body is 1 or 0 |
| defined | as written, then its meaning | the noun called `name`, in one of its `meanings` |
| matrix | two ranges | the name of a matrix, as the argument of a noun |
| O, Otilde | | only as the greater side of a claim's comparison |
| those in PROPERTIES | as written | the function is a `ref` |
| those in LAWS | as written | `table(value, probability, value, probability, ...)`; `weighted(listed)` |
| those in `vocabulary.SETS` | as written | |

`all(P for y in C)` is `all(y in C implies P for vector y)`, with its domain named `in`, and `any` likewise.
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
    "argmin": "argmin",
    "listed": "",
}
SPACES = ("vectors", "reals", "integers", "families")
# Which point is taken where several qualify: an end of their lexicographic order.
CHOICES = {"least": -1, "greatest": 1}
PROPERTIES = tuple(vocabulary.CLASSES)
LAWS = tuple(vocabulary.LAWS)
# Operations that read all of their arguments.
_UNGUARDED = (*COMPARISONS, *vocabulary.FUNCTIONS, "add", "neg", "mul", "div", "pow", "component")


@dataclass(frozen=True, slots=True)
class Expr:
    op: str
    args: tuple[Expr, ...] = ()
    name: str = ""
    value: Fraction = Fraction(0)
    kind: Kind = Kind.NUMBER
    place: Place | None = field(default=None, compare=False, repr=False)

    def __reduce__(self) -> tuple[type[Expr], tuple[object, ...]]:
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
    if domain.op == "families":
        return Kind.VECTORS if domain.name == "vector" else Kind.NUMBERS
    return Kind.VECTOR if domain.op == "vectors" or domain.kind is Kind.REGION else Kind.NUMBER


def noun_of(tree: Expr) -> str:
    """Its op or, for a noun that is written in one of its meanings, that noun."""
    return tree.name if tree.op == "defined" else tree.op


def as_written(reduction: Expr) -> tuple[Expr, Expr]:
    """Its body and its domain, with the convex set that an `all` or an `any` was written over."""
    body, domain = reduction.args
    return (
        (body.args[1], body.args[0].args[1])
        if (domain.op, domain.name) == ("vectors", "in")
        else (body, domain)
    )


def is_declared_range(reduction: Expr) -> bool:
    """Whether it was written `for i`, with the range that `index` gave."""
    return reduction.args[1].op == "range" and reduction.args[1].name == reduction.name


def conjuncts(expr: Expr) -> list[Expr]:
    """The parts of an `and` or a chain, in the order in which they guard each other."""
    if expr.op in ("and", "chain"):
        return [part for arg in expr.args for part in conjuncts(arg)]
    return [expr]


def asserted_gradients(tree: Expr, is_inside: bool = False) -> Iterator[Expr]:
    """Those inside an `all` over vectors that must all be worked out for a hypothesis to hold."""
    if tree.op == "grad" and is_inside:
        yield tree
    elif tree.op in ("all", "sum", "mean") and tree.args[1].op in ("vectors", "reals", "range"):
        if is_inside or (tree.op == "all" and tree.args[1].op != "reals"):
            yield from asserted_gradients(tree.args[0], is_inside or tree.args[1].op == "vectors")
    elif tree.op in ("and", "chain") or (is_inside and tree.op in _UNGUARDED):
        yield from (found for arg in tree.args for found in asserted_gradients(arg, is_inside))


def branches(expr: Expr) -> list[Expr]:
    """What a nest of `if`s can come to."""
    return [leaf for arg in expr.args[1:] for leaf in branches(arg)] if expr.op == "if" else [expr]
