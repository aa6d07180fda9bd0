"""Telling numbers, vectors, conditions and sets apart, and refusing formulas that mix them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

from verify.effort import Effort
from verify.errors import InputError
from verify.language.flow import closure
from verify.language.rules import Rule
from verify.language.tree import COMPARISONS, Expr, Kind, bound_kind, walk
from verify.vocabulary import NOUNS
from verify.vocabulary.noun import Noun

N, V, T, S, F = Kind.NUMBER, Kind.VECTOR, Kind.TRUTH, Kind.SET, Kind.FUNCTION
# The kinds of the arguments (the last one repeats) and of the result.
_SIGNATURES: dict[str, tuple[tuple[Kind, ...], Kind]] = {
    **dict.fromkeys(("pow", "O", "Otilde", "inf"), ((N,), N)),
    **dict.fromkeys(("lt", "le", "ge", "gt"), ((N,), T)),
    **dict.fromkeys(("and", "or", "not", "implies", "chain"), ((T,), T)),
    **dict.fromkeys(("range", "vectors", "reals"), ((N,), S)),
    "vector": ((N,), V),
    "component": ((V, N), N),
    "member": ((N, S), T),
    "grad": ((F, V), V),
}
_REDUCED = {
    "prod": (N, N),
    "least": (N, N),
    "greatest": (N, N),
    "all": (T, T),
    "any": (T, T),
    "collect": (N, V),
}

Scope = Mapping[str, Kind | None]


class Kinds:
    """Infers the kind of every name, then checks formulas and marks each part with its kind.

    None is the kind of a bare 0, and of what is not known yet: either may turn out a number or a vector.
    """

    def __init__(
        self, declared: Mapping[str, Kind], rules: Sequence[Rule], formulas: Sequence[Expr], effort: Effort
    ) -> None:
        self.effort = effort
        self.values = {name: N if kind is F else kind for name, kind in declared.items()}
        self.parameters: dict[tuple[str, int], Kind] = {
            (name, 0): V for name in declared if declared[name] is F
        }
        self.rules = rules
        self.strict = False
        unsettled = [(rule.name, n) for rule in rules for n in range(len(rule.parameters))]
        self._settle(rules, formulas)
        # What no use has settled: a parameter is a number unless the body needs a vector.
        for key in unsettled:
            if key not in self.parameters:
                self.parameters[key] = N
                self._settle(rules, formulas)
        self.strict = True

    def _settle(self, rules: Sequence[Rule], formulas: Sequence[Expr]) -> None:
        known = -1
        while known < len(self.values) + len(self.parameters):
            known = len(self.values) + len(self.parameters)
            for rule in rules:
                self.current = rule
                if kind := self._infer(rule.body, self._scope(rule))[1]:
                    self.values.setdefault(rule.name, kind)
            for formula in formulas:
                self._infer(formula, {})

    def rule(self, rule: Rule) -> Rule:
        scope = self._scope(rule)
        kind = self.values.get(rule.name, N)
        body, found = self._infer(rule.body, scope)
        hint = self._bare_zero(rule.head) if (kind, found) == (N, V) else ""
        body = self._fit(body, found, kind, f"`{rule.name}` is {kind.value}, but this is {{}}{hint}")
        parameters = tuple(replace(part, kind=scope[part.name] or N) for part in rule.parameters)
        return replace(rule, body=body, parameters=parameters)

    def formula(self, tree: Expr, kind: Kind) -> Expr:
        return self._want(tree, {}, kind)

    def _scope(self, rule: Rule) -> Scope:
        return {part.name: self.parameters.get((rule.name, n)) for n, part in enumerate(rule.parameters)}

    def _want(self, tree: Expr, scope: Scope, kind: Kind, complaint: str = "") -> Expr:
        if not self.strict and tree.op == "var" and scope.get(tree.name, N) is None:
            position = [part.name for part in self.current.parameters].index(tree.name)
            self.parameters.setdefault((self.current.name, position), kind)
        return self._fit(*self._infer(tree, scope), kind, complaint)

    def _fit(self, tree: Expr, found: Kind | None, kind: Kind, complaint: str = "") -> Expr:
        if found is None and kind in (N, V):
            return _as_vector(tree) if kind is V and self.strict else tree
        if found is not kind and self.strict:
            if kind is T and found is N and tree.op == "ref":
                complaint = (
                    complaint or "a condition is needed here, but this is {}; for a coin write `… == 1`"
                )
            complaint = complaint or f"{kind.value} is needed here, but this is {{}}"
            hint = self._bare_zero(tree) if {found, kind} == {N, V} else ""
            raise InputError(complaint.replace("{}", (found or N).value) + hint, tree.place)
        return tree

    def _alike(
        self, tree: Expr, parts: Sequence[Expr], scope: Scope, verb: str, allowed: tuple[Kind, ...] = (N, V)
    ) -> tuple[list[Expr], Kind | None]:
        inferred = [self._infer(part, scope) for part in parts]
        kinds = [kind for _, kind in inferred if kind]
        for kind in kinds:
            if self.strict and kind not in allowed:
                raise InputError(f"cannot {verb} {kind.value}", tree.place)
            if self.strict and kind is not kinds[0]:
                hint = self._bare_zero(*(part for part, own in inferred if own is N)) if V in kinds else ""
                raise InputError(f"cannot {verb} {kinds[0].value} and {kind.value}{hint}", tree.place)
        if not kinds:
            return [part for part, _ in inferred], None
        return [self._fit(part, kind, kinds[0]) for part, kind in inferred], kinds[0]

    def _infer(self, tree: Expr, scope: Scope) -> tuple[Expr, Kind | None]:
        self.effort.spend(1)
        args, kind = self._parts(tree, scope)
        if self.strict:
            tree = Expr(tree.op, tuple(args), tree.name, tree.value, kind or N, tree.place)
        return tree, kind

    def _parts(self, tree: Expr, scope: Scope) -> tuple[list[Expr], Kind | None]:
        op, args = tree.op, tree.args
        if op in NOUNS:
            return self._noun(NOUNS[op], tree, scope)
        if op in _SIGNATURES:
            wanted, result = _SIGNATURES[op]
            if op == "grad":
                self._objective(args[0])
            hint = ""
            if op in ("pow", *COMPARISONS):
                hint = "a number is needed here, but this is {}; for a vector's length write `norm(…)`"
            return [
                self._want(arg, scope, wanted[min(n, len(wanted) - 1)], hint) for n, arg in enumerate(args)
            ], result
        match op:
            case "number":
                return [], N if tree.value else None
            case "var":
                return [], scope.get(tree.name, N)
            case "ref":
                kind = F if tree.kind is F else self._value(tree.name)
                return [self._want(arg, scope, N) for arg in args], kind
            case "call":
                return self._call(tree, scope)
            case "interpolant":
                wanted = (V, N, N, *(V, V, N) * (len(args) // 3 - 1))
                return [self._want(arg, scope, own) for arg, own in zip(args, wanted, strict=True)], N
            case "add" | "neg":
                return self._alike(tree, args, scope, "add" if op == "add" else "negate")
            case "mul":
                return self._product(tree, scope)
            case "div" | "expect":
                verb = "divide" if op == "div" else "take the expectation of"
                first, kind = self._alike(tree, args[:1], scope, verb)
                rest = [self._want(arg, scope, N) for arg in args[1:]]
                return first + rest, kind
            case "eq" | "ne":
                return self._alike(tree, args, scope, "compare")[0], T
            case "if":
                cases, kind = self._alike(tree, args[1:], scope, "choose between", (N, V, T, S))
                return [self._want(args[0], scope, T), *cases], kind
        domain = self._want(args[1], scope, S)
        inner = {**scope, tree.name: bound_kind(domain)}
        if op in _REDUCED:
            return [self._want(args[0], inner, _REDUCED[op][0]), domain], _REDUCED[op][1]
        body, kind = self._alike(tree, args[:1], inner, "sum")
        return [*body, domain], kind

    def _noun(self, noun: Noun, tree: Expr, scope: Scope) -> tuple[list[Expr], Kind | None]:
        wanted = list(zip(tree.args, cycle(noun.takes)))
        if F in noun.takes:
            for function in [arg for arg, kind in wanted if kind is F]:
                self._objective(function)
        free = [arg for arg, kind in wanted if kind is None] if None in noun.takes else []
        alike, shared = self._alike(tree, free, scope, noun.verb) if free else ([], None)
        hint = noun.advice and f"{(noun.takes[0] or N).value} is needed here, but this is {{}}; {noun.advice}"
        rest = iter(alike)
        args = [self._want(arg, scope, kind, hint) if kind else next(rest) for arg, kind in wanted]
        return args, noun.gives or shared

    def _bare_zero(self, *trees: Expr) -> str:
        """A hint, if `trees` read a name that is a number only because its rule has nothing but a bare 0.

        Its uses do not make it a vector: its meaning would then depend on the lines that read it.
        """
        unsettled = [rule for rule in self.rules if rule.name not in self.values]
        names = [part.name for tree in trees for part in walk(tree) if part.op == "ref"]
        read = closure(names, {rule.name: rule.reads for rule in unsettled})
        found = [rule for rule in unsettled if rule.name in read and rule.name not in rule.reads]
        if not found:
            return ""
        rule = max(found, key=lambda rule: (rule.is_draw, not rule.reads))
        return (
            f"; `{rule.name}` is a number, since its rule at {rule.place} has only a bare 0: "
            "for the zero vector there, write `[0 for j in 0..d-1]`"
        )

    def _value(self, name: str) -> Kind | None:
        return self.values.get(name, N if self.strict else None)

    def _objective(self, function: Expr) -> None:
        takes = self.parameters.setdefault((function.name, 0), V)
        if self.strict and (takes is not V or self._value(function.name) is not N):
            raise InputError(f"`{function.name}` must take a vector to a number here", function.place)

    def _call(self, tree: Expr, scope: Scope) -> tuple[list[Expr], Kind | None]:
        name = tree.args[0].name
        args = [self._infer(tree.args[0], scope)[0]]
        for position, argument in enumerate(tree.args[1:]):
            if wanted := self.parameters.get((name, position)):
                args.append(
                    self._want(argument, scope, wanted, f"`{name}` takes {wanted.value}, but this is {{}}")
                )
                continue
            part, kind = self._infer(argument, scope)
            if kind:
                self.parameters[name, position] = kind
            args.append(part)
        return args, self._value(name)

    def _product(self, tree: Expr, scope: Scope) -> tuple[list[Expr], Kind | None]:
        (left,), a = self._alike(tree, tree.args[:1], scope, "multiply")
        (right,), b = self._alike(tree, tree.args[1:], scope, "multiply")
        if self.strict and a is b is V:
            raise InputError(
                "cannot multiply two vectors; for their inner product write `dot(u, v)`", tree.place
            )
        if V in (a, b):
            return [left, right], V
        settled = all(kind or part.op == "number" for part, kind in ((left, a), (right, b)))
        return [left, right], N if settled or self.strict else None


def _as_vector(tree: Expr) -> Expr:
    """A formula made of bare zeros, read as a vector."""
    if tree.op == "number":
        return replace(tree, op="zero", kind=V)
    positions = set(range(1, 3) if tree.op == "if" else range(len(tree.args) if tree.op == "add" else 1))
    if tree.op in NOUNS:
        positions = {n for n in range(len(tree.args)) if not NOUNS[tree.op].kind_at(n)}
    args = tuple(_as_vector(arg) if n in positions else arg for n, arg in enumerate(tree.args))
    return replace(tree, args=args, kind=V)
