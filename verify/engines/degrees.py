"""The degree of a formula in the normal draws, as its form shows it. A finite law can stand in up to `HIGHEST`."""

from collections.abc import Mapping
from functools import cached_property
from math import inf

from verify.errors import Unsupported
from verify.language.statement import Statement
from verify.language.tree import REDUCTIONS, Expr, branches
from verify.vocabulary import LAWS

HIGHEST = 5
_LINEAR = ("add", "neg", "vector")
_Scope = Mapping[str, float]


class Degrees:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self._names: dict[tuple[str, tuple[float, ...]], float] = {}
        self._seen: set[tuple[str, tuple[float, ...]]] = set()
        # The highest inside an expectation. It is infinite if another law reads a normal draw.
        self._averaged = 0.0

    @cached_property
    def _outside(self) -> tuple[float, float]:
        """Of the hypotheses and of the claims. The degrees of names are raised until all their rules keep to them."""
        statement, groups = self.statement, (self.statement.hypotheses, self.statement.claims)
        laws = [law.op for rule in statement.draw_lines for law in branches(rule.body)]
        while any(LAWS[op].is_normal for op in laws):
            before, self._seen = dict(self._names), set()
            first, second = (max([self._of(f.tree, {}) for f in own.values()], default=0) for own in groups)
            if before == self._names:
                return first, second
        return 0, 0

    @property
    def is_pathwise(self) -> bool:
        """Whether the claim reads a normal draw outside every `E`. It can then fail on an instance, but not pass."""
        return bool(self._outside[1])

    def is_closed(self, condition: Expr) -> bool:
        """Whether, failing at some values of the normal draws, it fails near them too, and so with some probability."""
        op, args = condition.op, condition.args
        if op in ("and", "chain"):
            return all(map(self.is_closed, args))
        if op in ("all", "implies"):
            body, guard = args if op == "all" else args[::-1]
            return self.is_closed(body) and not self._of(guard, {})
        if op in ("le", "ge", "eq"):
            return all(self._of(side, {}) < inf for side in args)
        return not self._of(condition, {})

    def needed(self) -> float:
        """Up to which degree the moments must be right."""
        if self._outside[0]:
            raise Unsupported("a hypothesis reads a normal draw on every path, and those cannot be listed")
        if self._averaged > HIGHEST:
            raise Unsupported(
                "a normal law is evaluated by its moments, and an expectation here is "
                f"no polynomial of degree at most {HIGHEST} in it"
            )
        return self._averaged

    def _name(self, name: str, arguments: tuple[float, ...]) -> float:
        key = name, tuple([inf if degree > HIGHEST else degree for degree in arguments])
        if key not in self._seen:
            self._seen.add(key)
            rules = self.statement.rules.get(name, ())
            scopes = [
                dict(zip([part.name for part in rule.parameters], key[1], strict=True)) for rule in rules
            ]
            found = [self._of(rule.body, scope) for rule, scope in zip(rules, scopes, strict=True)]
            if any(self._of(rule.body, {}) for rule in self.statement.noise.get(name, ())):
                self._averaged = inf
            degree = max([*found, self._names.get(key, 0), inf if any(arguments) and not rules else 0])
            self._names[key] = inf if degree > 2 * HIGHEST else degree
        return self._names.get(key, 0)

    def _of(self, tree: Expr, scope: _Scope) -> float:
        op = tree.op
        if op == "var":
            return scope.get(tree.name, 0)
        if op == "defined":
            return self._of(tree.args[-1], scope)
        if op in REDUCTIONS:
            body, domain = self._of(tree.args[0], {**scope, tree.name: 0}), self._of(tree.args[1], scope)
            return _flat(domain) + (body if op in ("sum", "mean", "collect") else _flat(body))
        if op in ("ref", "call", "grad"):
            return self._reference(tree, scope)
        if (
            op == "pow"
            and tree.args[1].op == "number"
            and (power := tree.args[1].value).denominator == 1
            and power > 0
        ):
            base = tree.args[0].args[0] if tree.args[0].op == "norm" and power % 2 == 0 else tree.args[0]
            return self._of(base, scope) * min(int(power), 100)
        args = [self._of(arg, scope) for arg in tree.args]
        if op in LAWS:
            law = LAWS[op]
            if law.is_normal:
                return max(args[0], args[1] + 1)
            self._averaged = max(self._averaged, _flat(*args[law.is_oracle :]))
            return args[0]
        if op == "expect":
            self._averaged = max(self._averaged, args[0])
            # It does not average over the argument of a function.
            return args[0] + _flat(*args[1:]) if args[1:] or any(scope.values()) else 0
        if op == "if":
            self._averaged = max(self._averaged, _flat(args[0]) if branches(tree)[0].op in LAWS else 0)
            return _flat(args[0]) + max(args[1:])
        if op in ("div", "component"):
            return args[0] + _flat(args[1])
        return sum(args) if op in ("mul", "dot") else max(args, default=0) if op in _LINEAR else _flat(*args)

    def _reference(self, tree: Expr, scope: _Scope) -> float:
        ref, *arguments = (tree,) if tree.op == "ref" else tree.args
        degrees = [self._of(argument, scope) for argument in arguments]
        rules = self.statement.rules.get(ref.name, ())
        # A function that is only named, as in `smooth(f, L)`, is read at a point that is not random.
        degree = self._name(ref.name, tuple(degrees or [0] * len(rules[0].parameters if rules else ())))
        if tree.op == "grad" and degree < inf:
            degree = max(degree - degrees[0], 0) if degrees[0] < inf else 0
        return degree + _flat(
            *[self._of(index, scope) for index in ref.args], *[n for n in degrees if n == inf]
        )


def _flat(*degrees: float) -> float:
    """Of something that is no polynomial in these."""
    return inf if any(degrees) else 0
