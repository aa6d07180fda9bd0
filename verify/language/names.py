"""Looking names up: turns parsed formulas into trees of the ops that `tree` lists."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from verify import limits
from verify.effort import Effort
from verify.errors import InputError
from verify.language.hints import unknown_name
from verify.language.quantify import bind
from verify.language.tree import REDUCTIONS, SPACES, Expr, Kind, free_variables, number, shifted, walk
from verify.vocabulary import NOUNS

# Built-in functions and their numbers of arguments; none is "one or more".
_ARITY: dict[str, list[int]] = {
    name: [] if noun.repeats else sorted(set(map(len, noun.forms)))
    for name, noun in NOUNS.items()
    if noun.is_call
} | {"E": [1], "Pr": [1], "O": [1], "grad": [2], "Otilde": [2], "interpolant": []}
_USAGE = {"grad": "f, x"} | {name: noun.usage for name, noun in NOUNS.items() if noun.usage}
_REDUCTION_OPS = {spelling: op for op, spelling in REDUCTIONS.items() if spelling} | {
    name: "listed" for name, noun in NOUNS.items() if noun.takes == (Kind.NUMBERS,)
}
_CONSTANTS = [name for name, noun in NOUNS.items() if not noun.forms]


@dataclass(frozen=True)
class Arity:
    """How many indices and arguments a name takes."""

    indices: int
    arguments: int


@dataclass(frozen=True)
class Names:
    shapes: Mapping[str, Arity]
    # Each declared index with its bound, as parsed.
    indices: Mapping[str, Expr]
    # The names that a draw or a recurrence gives.
    moving: frozenset[str]
    effort: Effort
    # The letters of each name's indices.
    letters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def closed(self, raw: Expr) -> Expr:
        """A hypothesis or claim, with its free indices bound by `all`."""
        tree = self.resolve(raw, frozenset(self.indices))
        free = free_variables(tree)
        if len(free) > limits.INDICES:
            raise InputError(f"a formula has at most {limits.INDICES} free indices", raw.place)
        self.effort.spend(len(self.indices) // 50)
        return bind(tree, [index for index in self.indices if index in free], self.span)

    def bound(self, index: str) -> Expr:
        bound = self.indices[index]
        for part in walk(bound):
            self.effort.spend(1)
            if part.op in ("name", "binder") and part.name in self.indices:
                raise InputError("an index's bound cannot read an index; use `for … in a..b`", part.place)
        return self.resolve(bound, frozenset())

    def span(self, index: str) -> Expr:
        """The range of a declared index. It carries the index's name, to be printed the short way."""
        bound = self.bound(index)
        return Expr("range", (number(0), shifted(bound, -1)), index, place=bound.place)

    def resolve(self, raw: Expr, scope: frozenset[str]) -> Expr:
        self.effort.spend(1)
        match raw.op:
            case "name" | "subscript":
                return self._value(raw, scope)
            case "call":
                return self._call(raw, scope)
            case "reduce":
                function, body, binder = raw.args
                if function.op != "name" or function.name not in _REDUCTION_OPS:
                    raise InputError(f"`for` goes inside {', '.join(_REDUCTION_OPS)} or `[…]`", binder.place)
                tree = self._reduction(_REDUCTION_OPS[function.name], raw, body, binder, scope)
                return Expr(function.name, (tree,), place=raw.place) if tree.op == "listed" else tree
            case "families":
                if len(raw.args) > 1 or raw.args[0].name not in self.indices or raw.name == "integer":
                    raise InputError(
                        "a family has one declared index: `for vector v[i]`, `for real a[i]`", raw.place
                    )
                return replace(raw, args=(self.span(raw.args[0].name),))
            case "collect":
                return self._reduction("collect", raw, raw.args[0], raw.args[1], scope)
            case "given":
                if raw.args[0].op != "name" or raw.args[0].name not in ("E", "Pr"):
                    raise InputError("`given` goes inside `E(…)` or `Pr(…)`", raw.place)
                return _expectation(raw.args[0].name, raw, [self.resolve(arg, scope) for arg in raw.args[1:]])
            case "abs" | "norm" | "sqrt" | "dot" | "inf":
                # A sign such as `|a|` is written by name in a witness, where it must mean the same.
                own = self.shapes.get(raw.op)
                if (own or raw.op in scope) if raw.op == "inf" else (own and own.arguments):
                    cause = f"this sign means the built-in `{raw.op}`; give your own `{raw.op}` another name"
                    raise InputError(cause, raw.place)
        return replace(raw, args=tuple([self.resolve(arg, scope) for arg in raw.args]))

    def _reduction(self, op: str, raw: Expr, body: Expr, binder: Expr, scope: frozenset[str]) -> Expr:
        if binder.name == "d":
            raise InputError("`d` is the dimension, and cannot be bound", binder.place)
        if binder.args:
            domain = self.resolve(binder.args[0], scope)
        elif binder.name in self.indices:
            domain = self.span(binder.name)
        else:
            raise InputError(
                f"`{binder.name}` is not a declared index; declare it, or write `for {binder.name} in a..b`",
                binder.place,
            )
        if op == "argmin" and domain.op in ("range", "integers", "families"):
            raise InputError("`argmin` is `for vector y`, `for y in C` or `for real s`", binder.place)
        if domain.op in SPACES and op not in ("all", "any", "argmin"):
            raise InputError("only `all`, `any` and `argmin` range over all vectors or numbers", binder.place)
        return Expr(op, (self.resolve(body, scope | {binder.name}), domain), binder.name, place=raw.place)

    def _value(self, raw: Expr, scope: frozenset[str]) -> Expr:
        base, indices = (raw.args[0], raw.args[1:]) if raw.op == "subscript" else (raw, ())
        shape = self._shape(base, scope)
        if shape and shape.arguments:
            raise InputError(f"`{base.name}` is a function; give it an argument", base.place)
        if shape and (shape.indices or not indices):
            return self._ref(raw, scope)
        if base.op == "name" and base.name == "E" and len(indices) == 1 and not shape and "E" not in scope:
            return Expr("expect", (self.resolve(indices[0], scope),), place=raw.place)
        if len(indices) > 1:
            raise InputError("this takes no indices, and a vector's entry takes one", indices[1].place)
        if indices:
            return Expr(
                "component", (self.resolve(base, scope), self.resolve(indices[0], scope)), place=raw.place
            )
        if raw.name in scope:
            return replace(raw, op="var")
        if raw.name in ("inf", *_CONSTANTS):
            return Expr(raw.name, place=raw.place)
        raise self._unknown(raw, scope)

    def _shape(self, raw: Expr, scope: frozenset[str]) -> Arity | None:
        return self.shapes.get(raw.name) if raw.op == "name" and raw.name not in scope else None

    def _ref(self, raw: Expr, scope: frozenset[str]) -> Expr:
        base, indices = (raw.args[0], raw.args[1:]) if raw.op == "subscript" else (raw, ())
        shape = self.shapes[base.name]
        if len(indices) != shape.indices:
            raise InputError(f"`{base.name}` takes {_count(shape.indices, 'index', 'indices')}", base.place)
        kind = Kind.FUNCTION if shape.arguments else Kind.NUMBER
        return replace(
            base, op="ref", args=tuple([self.resolve(index, scope) for index in indices]), kind=kind
        )

    def _function(self, raw: Expr, arguments: int, scope: frozenset[str]) -> Expr | None:
        base = raw.args[0] if raw.op == "subscript" else raw
        shape = self._shape(base, scope)
        if not shape or not shape.arguments:
            return None
        if shape.arguments != arguments:
            raise InputError(
                f"`{base.name}` takes {_count(shape.arguments, 'argument', 'arguments')}", base.place
            )
        return self._ref(raw, scope)

    def _call(self, raw: Expr, scope: frozenset[str]) -> Expr:
        head, arguments = raw.args[0], raw.args[1:]
        if function := self._function(head, len(arguments), scope):
            return replace(raw, args=(function, *[self.resolve(argument, scope) for argument in arguments]))
        if head.op == "name" and head.name in _REDUCTION_OPS and head.name not in _ARITY:
            raise InputError(f"`{head.name}` needs a `for`, as in `{head.name}(a[i] for i)`", head.place)
        if head.op != "name" or head.name not in _ARITY:
            self.resolve(head, scope)
            raise InputError("this is not a function; write `*` before `(` to multiply", head.place)
        arity = _ARITY[head.name]
        if arity and len(arguments) not in arity:
            usage = f", as in `{head.name}({_USAGE[head.name]})`" if head.name in _USAGE else ""
            counts = "".join(f"{n} or " for n in arity[:-1]) + _count(arity[-1], "argument", "arguments")
            raise InputError(f"`{head.name}` takes {counts}{usage}", head.place)
        if head.name == "interpolant" and (len(arguments) < 6 or len(arguments) % 3):
            raise InputError("write `interpolant(x, mu, L, point, gradient, value, …)`", head.place)
        args = []
        for position, argument in enumerate(arguments):
            if _takes(head.name, position, Kind.MATRIX):
                args.append(self._matrix(argument, scope))
            elif not _takes(head.name, position, Kind.FUNCTION, Kind.OPERATOR):
                args.append(self.resolve(argument, scope))
            elif function := self._function(argument, 1, scope):
                args.append(function)
            else:
                self.resolve(argument, scope)
                raise InputError(
                    f"`{head.name}` needs a function's name here, as `F` or `f[i]`", argument.place
                )
        shadowed = head.name in self.shapes or head.name in scope
        if shadowed and head.name == "E" and self.moving.isdisjoint(part.name for part in walk(args[0])):
            raise InputError("`E` is a number here; write `*` before `(` to multiply", head.place)
        if head.name in ("E", "Pr"):
            return _expectation(head.name, raw, args)
        return replace(raw, op=head.name, args=tuple(args))

    def _matrix(self, raw: Expr, scope: frozenset[str]) -> Expr:
        letters = self.letters.get(raw.name, ())
        if self._shape(raw, scope) != Arity(2, 0) or not all(letter in self.indices for letter in letters):
            raise InputError(
                "the bare name of a matrix is needed here, as `W` after `real W[i,j]`", raw.place
            )
        return Expr("matrix", tuple(map(self.span, letters)), raw.name, place=raw.place)

    def _unknown(self, raw: Expr, scope: frozenset[str]) -> InputError:
        if raw.name in self.indices:
            cause = f"nothing binds the index `{raw.name}` here; put it on the left side or in a `for`"
            return InputError(cause, raw.place)
        name, index = raw.name[:-1].rstrip("_"), raw.name[-1]
        if name in self.shapes and self.shapes[name].indices and (index in self.indices or index.isdigit()):
            return InputError(f"unknown name `{raw.name}`; write `{name}[{index}]`", raw.place)
        return InputError(unknown_name(raw.name, sorted({*self.shapes, *scope}), _ARITY), raw.place)


def _takes(name: str, position: int, *kinds: Kind) -> bool:
    forms = NOUNS[name].forms if name in NOUNS else [(Kind.FUNCTION, Kind.VECTOR)] * (name == "grad")
    repeats = name in NOUNS and NOUNS[name].repeats
    return any(form[position % len(form)] in kinds for form in forms if repeats or position < len(form))


def _expectation(name: str, raw: Expr, args: list[Expr]) -> Expr:
    if name == "Pr":
        args[0] = Expr("if", (args[0], number(1), number(0)), place=raw.place)
    return Expr("expect", tuple(args), name * (name == "Pr"), place=raw.place)


def _count(count: int, one: str, many: str) -> str:
    return f"{count or 'no'} {one if count == 1 else many}"
