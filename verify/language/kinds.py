"""Telling numbers, vectors, conditions and sets apart, and refusing formulas that mix them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import cycle, product

from verify import limits
from verify.effort import Effort
from verify.errors import InputError
from verify.language.flow import closure
from verify.language.meanings import MARK, filled, template
from verify.language.rules import Rule
from verify.language.tree import (
    COMPARISONS,
    SPACES,
    Expr,
    Kind,
    bound_kind,
    free_variables,
    number,
    shifted,
    walk,
)
from verify.vocabulary import FUNCTIONS, NOUNS
from verify.vocabulary.noun import Noun, parameters

N, V, T, S, F = Kind.NUMBER, Kind.VECTOR, Kind.TRUTH, Kind.SET, Kind.FUNCTION
# The kinds of the arguments (the last one repeats) and of the result.
_SIGNATURES: dict[str, tuple[tuple[Kind, ...], Kind]] = {
    **dict.fromkeys(("pow", "O", "Otilde", "inf"), ((N,), N)),
    **dict.fromkeys(("lt", "le", "ge", "gt"), ((N,), T)),
    **dict.fromkeys(("and", "or", "not", "implies", "chain"), ((T,), T)),
    "range": ((N,), S),
    **dict.fromkeys(SPACES, ((S,), S)),
    "matrix": ((S,), Kind.MATRIX),
    "vector": ((N,), V),
    "component": ((V, N), N),
    "grad": ((F, V), V),
}
_REDUCED = {
    "prod": (N, N),
    "least": (N, N),
    "greatest": (N, N),
    "all": (T, T),
    "any": (T, T),
    "collect": (N, V),
    "listed": (N, Kind.NUMBERS),
}
_ITEMS = {Kind.NUMBERS: N, Kind.VECTORS: V}
# What `entrywise` looks inside, beside the functions of numbers.
_ARITHMETIC = ("add", "neg", "mul", "div", "pow", "if", "and", "or", "not", "chain", *COMPARISONS)
_AVERAGES = ("sum", "mean", "prod", "least", "greatest", "expect")
_ENTRYWISE = "to work entry by entry write `entrywise(…)`"

Scope = Mapping[str, Kind | None]


class Kinds:
    """Infers the kind of every name, then checks formulas and marks each part with its kind.

    None is the kind of a bare 0, and of what is not known yet: either may turn out a number or a vector.
    """

    def __init__(
        self, declared: Mapping[str, Kind], rules: Sequence[Rule], formulas: Sequence[Expr], effort: Effort
    ) -> None:
        self.effort = effort
        results = {F: N, Kind.OPERATOR: V, Kind.MATRIX: N}
        self.values = {name: results.get(kind, kind) for name, kind in declared.items()}
        self.parameters: dict[tuple[str, int], Kind] = {
            (name, 0): V for name in declared if declared[name] in (F, Kind.OPERATOR)
        }
        self.rules = rules
        self.strict = False
        self._settle(rules, formulas)
        # What no use has settled: a parameter is a number unless the body needs a vector.
        for rule in rules:
            for n in range(len(rule.parameters)):
                if (rule.name, n) not in self.parameters:
                    self.parameters[rule.name, n] = self._suited(rule, n)
                    self._settle(rules, formulas)
        self.strict = True

    def _suited(self, rule: Rule, position: int) -> Kind:
        """The kind of a parameter with which the body is well formed. Those not settled yet may be either."""
        scope, name, self.strict = self._scope(rule), rule.parameters[position].name, True
        settled = self.parameters
        try:
            for kind, rest in product((N, V), repeat=2):
                self.parameters = dict(settled)
                with suppress(InputError):
                    self._infer(rule.body, {key: own or rest for key, own in scope.items()} | {name: kind})
                    return kind
            return N
        finally:
            self.parameters, self.strict = settled, False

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
        if tree.op in NOUNS and (form := self._form(NOUNS[tree.op], tree)):
            return self._defined(NOUNS[tree.op], form, tree, scope)
        if tree.op == "entrywise":
            return self._entrywise(tree, scope), V
        if tree.op == "component" and tree.args[0].op == "var" and scope.get(tree.args[0].name) in _ITEMS:
            tree = replace(tree, op="item")
        args, kind = self._parts(tree, scope)
        if self.strict and tree.op in ("all", "any") and args[1].kind is Kind.REGION:
            args = _over_a_set(tree, *args)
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
                hint += f", and {_ENTRYWISE}" * (op == "pow")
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
            case "item":
                family, kind = self._infer(args[0], scope)
                return [family, self._want(args[1], scope, N)], _ITEMS[kind or N]
            case "member":
                among = self._domain(args[1], scope)
                return [self._member(args[0], scope, among), among[0]], T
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
                cases, kind = self._alike(tree, args[1:], scope, "choose between", (N, V, T, S, Kind.REGION))
                return [self._want(args[0], scope, T), *cases], kind
        domain, kind = self._domain(args[1], scope)
        inner = {**scope, tree.name: V if kind is Kind.REGION else bound_kind(domain)}
        if (
            self.strict
            and (kind is Kind.REGION) != (op == "argmin" and domain.op not in SPACES)
            and op not in ("all", "any")
        ):
            raise InputError(
                "`argmin` needs a convex set here"
                if kind is S
                else "only `all`, `any` and `argmin` range over a convex set",
                domain.place,
            )
        if op == "argmin":
            return [self._want(args[0], inner, N), domain], inner[tree.name] if kind else V
        if op in _REDUCED:
            return [self._want(args[0], inner, _REDUCED[op][0]), domain], _REDUCED[op][1]
        body, kind = self._alike(tree, args[:1], inner, "sum")
        return [*body, domain], kind

    def _domain(self, tree: Expr, scope: Scope) -> tuple[Expr, Kind | None]:
        """A set of whole numbers, or a convex set."""
        domain, kind = self._infer(tree, scope)
        return domain if kind is Kind.REGION else self._fit(domain, kind, S), kind

    def _member(self, tree: Expr, scope: Scope, domain: tuple[Expr, Kind | None]) -> Expr:
        if domain[1] is None:
            return self._infer(tree, scope)[0]
        return self._want(tree, scope, V if domain[1] is Kind.REGION else N)

    def _form(self, noun: Noun, tree: Expr) -> str | None:
        """The parameters of the meaning that it is written in, if it is in one."""
        for form in (form for form in noun.meanings if form.count(",") + 1 == len(tree.args)):
            if len(tree.args) != len(noun.takes) or self.values.get(tree.args[0].name) is V:
                return form
        return None

    def _defined(self, noun: Noun, form: str, tree: Expr, scope: Scope) -> tuple[Expr, Kind | None]:
        args = {}
        for arg, (name, kind) in zip(tree.args, parameters(form).items(), strict=True):
            if kind in (F, Kind.OPERATOR):
                self._objective(arg, N if kind is F else V)
            args[name] = self._want(arg, scope, F if kind is Kind.OPERATOR else kind)
            if self.strict and kind is Kind.MATRIX and self._value(arg.name) is not N:
                raise InputError(f"the entries of `{arg.name}` must be numbers", arg.place)
        if self.strict:
            meaning = filled(_meaning(form, noun.meanings[form]), args, tree.place)
            self.effort.spend(sum(1 for _ in walk(meaning)))
            tree = Expr("defined", (*args.values(), meaning), noun.name, kind=meaning.kind, place=tree.place)
        return tree, noun.gives

    def _entrywise(self, tree: Expr, scope: Scope) -> Expr:
        """The vector whose entries are the formula, with each vector in it read as its entry."""
        position = Expr("var", name=f"j{MARK * 2}")

        def entry(part: Expr, scope: Scope) -> tuple[Expr, Expr]:
            """As written, and for one entry."""
            noun = FUNCTIONS.get(part.op)
            if part.op in _AVERAGES:
                around = self._infer(replace(part, args=(number(1), *part.args[1:])), scope)[0]
                inner = scope if part.op == "expect" else {**scope, part.name: bound_kind(around.args[1])}
                whole, one = entry(part.args[0], inner)
                whole, one = (
                    replace(around, args=(own, *around.args[1:]))
                    for own in (whole, self._fit(one, one.kind, N))
                )
                return whole, one
            if part.op not in _ARITHMETIC and not (noun and {*noun.takes, noun.gives} == {N} and noun.takes):
                typed, kind = self._infer(part, scope)
                if self.strict and kind not in (N, V, T, None):
                    self._fit(typed, kind, V)
                return typed, Expr("component", (typed, position), place=part.place) if kind is V else typed
            written, entries = zip(*[entry(arg, scope) for arg in part.args], strict=True)
            holes = {f"{MARK}{n}": own for n, own in enumerate(entries)}
            shape = replace(
                part, args=tuple([Expr("var", name=name, place=e.place) for name, e in holes.items()])
            )
            kinds = {name: T if own.kind is T else N for name, own in holes.items()}
            kind = self._infer(shape, kinds)[1] if self.strict else N
            return replace(part, args=written, kind=kind or N), replace(part, args=entries, kind=kind or N)

        written, body = entry(tree.args[0], scope)
        span = Expr("range", (number(0), shifted(Expr("ref", name="d"), -1)), kind=S, place=tree.place)
        meaning = Expr(
            "collect", (self._fit(body, body.kind, N), span), position.name, kind=V, place=tree.place
        )
        return Expr("defined", (written, meaning), tree.op, kind=V, place=tree.place) if self.strict else tree

    def _noun(self, noun: Noun, tree: Expr, scope: Scope) -> tuple[list[Expr], Kind | None]:
        wanted = list(zip(tree.args, cycle(noun.takes)))
        for function, kind in (pair for pair in wanted if pair[1] in (F, Kind.OPERATOR)):
            self._objective(function, N if kind is F else V)
        wanted = [(arg, F if kind is Kind.OPERATOR else kind) for arg, kind in wanted]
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

    def _objective(self, function: Expr, result: Kind = N) -> None:
        takes = self.parameters.setdefault((function.name, 0), V)
        if self.strict and (takes is not V or self._value(function.name) is not result):
            raise InputError(f"`{function.name}` must take a vector to {result.value} here", function.place)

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
                f"cannot multiply two vectors; for their inner product write `dot(u, v)`, and {_ENTRYWISE}",
                tree.place,
            )
        if V in (a, b):
            return [left, right], V
        settled = all(kind or part.op == "number" for part, kind in ((left, a), (right, b)))
        return [left, right], N if settled or self.strict else None


@cache
def _meaning(form: str, formula: str) -> Expr:
    declared = parameters(form)
    return Kinds(declared, [], [], Effort(limits.READING))._infer(template(declared, formula), {})[0]


def _over_a_set(tree: Expr, body: Expr, region: Expr) -> list[Expr]:
    if tree.name in free_variables(region):
        raise InputError(f"this set reads another `{tree.name}`; give one of them another name", region.place)
    point = Expr("var", name=tree.name, kind=V, place=region.place)
    inside = Expr("member", (point, region), kind=T, place=region.place)
    guarded = Expr("implies" if tree.op == "all" else "and", (inside, body), kind=T, place=region.place)
    return [guarded, Expr("vectors", name="in", kind=S, place=region.place)]


def _as_vector(tree: Expr) -> Expr:
    """A formula made of bare zeros, read as a vector."""
    if tree.op == "number":
        return replace(tree, op="zero", kind=V)
    positions = set(range(1, 3) if tree.op == "if" else range(len(tree.args) if tree.op == "add" else 1))
    if tree.op in NOUNS:
        positions = {n for n in range(len(tree.args)) if not NOUNS[tree.op].kind_at(n)}
    args = tuple(_as_vector(arg) if n in positions else arg for n, arg in enumerate(tree.args))
    return replace(tree, args=args, kind=V)
