"""A statement's sympy encoding in normal form, with its `let`s written in."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import sympy
from sympy import QQ
from sympy.core.function import AppliedUndef

from verify.errors import Unsupported
from verify.language.statement import Statement
from verify.language.symbolic import Predicate, as_sympy
from verify.language.tree import PROPERTIES, Expr, Kind
from verify.recheck.algebra import Node, Poly
from verify.recheck.normal import SHORT, Normal

type Scope = Mapping[str, Poly]
# Each comparison as one with 0, and the sign that lhs - rhs then has.
_RELATIONS = {
    ">=": ("ge", 1),
    ">": ("gt", 1),
    "<=": ("ge", -1),
    "<": ("gt", -1),
    "==": ("eq", 1),
    "!=": ("ne", 1),
}


class Reading:
    """`rate` makes `O(b)` 2^rate[0] b, and gives `Otilde` that many factors, rate[1], of 1 + |log u|."""

    def __init__(self, form: Normal, statement: Statement, rate: tuple[int, int]) -> None:
        self.form, self.statement, self.rate = form, statement, rate
        # The sequences whose entries were left as atoms.
        self.recurrences: list[str] = []
        self._infinity = form.node("real", name="#inf")
        self._entries: dict[tuple[Any, ...], Any] = {}
        self._depth = 0
        # The index of the entry that a recurrence is defining.
        self._step = form.node("integer", name="$step")

    def formula(self, tree: Expr, scope: Scope | None = None) -> Any:
        try:
            expr = as_sympy(tree)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise Unsupported(f"sympy cannot hold a formula: {error}") from None
        return self.read(expr, scope or {})

    def definitions(self) -> Iterator[Node]:
        """What holds without being assumed: of the dimension, and of each recurrence that was met."""
        form, step = self.form, self._step.poly
        d, given = form.node("integer", name="d").poly, self._entry("d", ())
        yield form.compare("eq", d - given) if "d" in self.statement.rules else form.compare("ge", d)
        for name in self.recurrences:
            gap = form.node("real", step, name=name).poly - self._by_rules(name, (step,))
            equation = form.implies(form.compare("ge", step), form.compare("eq", gap))
            yield form.reduction("all", self._step, equation)

    def read(self, expr: Any, scope: Scope) -> Any:
        form, read = self.form, partial(self.read, scope=scope)
        form.spend(5)
        match expr:
            case sympy.Rational():
                return form.ring(QQ(expr.p, expr.q))
            case sympy.Symbol():
                return scope[expr.name] if expr.name in scope else self._entry(expr.name, ())
            case sympy.Indexed():
                return self._entry(expr.base.name, tuple(form.floor(read(n)) for n in expr.indices))
            case sympy.Sum() | sympy.Product():
                return self._series(expr, len(expr.limits), scope)
            case sympy.Mul(args=(sympy.Sum() as total, sympy.Pow(base=sympy.Add() as size, exp=-1))) if (
                size.args[:2] == (total.limits[-1][2], 1)
            ):
                # A mean is defined only where its range is not empty.
                low, high = self._limits(total.limits[-1], scope)
                return form.times(read(total), form.inverse(high + 1 - low))
            case sympy.Pow(base=AppliedUndef(name="norm", args=(vector,)), exp=2):
                return form.dot(*[read(vector)] * 2)
            case sympy.Piecewise():
                value = read(expr.args[-1].expr)
                for arm, test in reversed(expr.args[:-1]):
                    value = form.choice(read(test), read(arm), value)
                return value
            case sympy.Rel():
                op, side = _RELATIONS[expr.rel_op]
                return self._compared(op, *map(read, expr.args[::side]))
            case Predicate(args=(head, *args)):
                if head.name in PROPERTIES:
                    raise Unsupported(f"sympy's check does not read `{head.name}`")
                return self._named(head.name, args, scope)
            case AppliedUndef():
                return self._named(expr.name, list(expr.args), scope)
        return self._operation(type(expr).__name__, [read(arg) for arg in expr.args])

    def _operation(self, op: str, args: list[Any]) -> Any:
        form = self.form
        match op, args:
            case "BooleanTrue" | "And" | "Conjunction", _:
                return form.joined("and", args)
            case "BooleanFalse" | "Or" | "Disjunction", _:
                return form.joined("or", args)
            case "Not", [x]:
                return form.negation(x)
            case "Implies", [x, y]:
                return form.implies(x, y)
            case "ITE", _:
                return form.choice(*args)
            case "Infinity", _:
                return self._infinity.poly
            case "Min" | "Max", _:
                return self._extreme(op.lower(), args)
            case _ if self._infinity in form.free(*args):
                raise Unsupported("`inf` is in a calculation")
            case "Add", _:
                return form.total(args)
            case "Mul", _:
                return form.times(*args)
            case "Pow", [x, y]:
                return form.power(x, y)
            case "exp" | "log" | "floor" | "sin" | "cos" | "dot", _:
                return form.applied(op, *args)
            case "Exp1", _:
                return form.exp(form.one)
            case "Abs", [x]:
                return form.absolute(x)
            case "sign", [x]:
                rest = form.choice(form.compare("eq", x), form.zero, -form.one)
                return form.choice(form.compare("gt", x), form.one, rest)
            case "ceiling", [x]:
                return -form.floor(-x)
            case "Mod", [x, y]:
                return x - form.times(y, form.floor(form.times(x, form.inverse(y))))
            case "cosh" | "sinh", [x]:
                return (form.exp(x) + form.exp(-x) * (1 if op == "cosh" else -1)) / 2
            case "tanh", [x]:
                return 1 - 2 * form.inverse(form.exp(2 * x) + 1)
            case "norm", [x]:
                return form.root(form.dot(x, x), 2)
            case "O" | "Otilde", [bound, *logged]:
                logs = [1 + form.absolute(form.log(u)) for u in logged]
                return form.times(bound * 2 ** self.rate[0], *logs * self.rate[1])
        raise Unsupported(f"sympy's check does not read `{op}`")

    def _arms(self, polys: list[Poly]) -> tuple[Node, list[Poly], list[Poly]] | None:
        """The test of a branch that may come to `inf`, and what the values are on either side of it."""
        for poly in polys:
            if poly != self._infinity.poly and self._infinity in self.form.free(poly):
                if not (branch := self.form.lone(poly, "if")):
                    raise Unsupported("`inf` is in a calculation")
                then, otherwise = ([arm if p == poly else p for p in polys] for arm in branch.args[1:])
                return branch.args[0], then, otherwise
        return None

    def _extreme(self, op: str, polys: list[Poly]) -> Poly:
        if arms := self._arms(polys):
            return self.form.choice(arms[0], self._extreme(op, arms[1]), self._extreme(op, arms[2]))
        finite = [poly for poly in polys if poly != self._infinity.poly]
        return (
            self.form.extreme(op, finite)
            if finite and (op == "min" or finite == polys)
            else self._infinity.poly
        )

    def _compared(self, op: str, x: Poly, y: Poly) -> Node:
        form, gap = self.form, x - y
        if arms := self._arms([x, y]):
            return form.choice(arms[0], self._compared(op, *arms[1]), self._compared(op, *arms[2]))
        if self._infinity in form.free(gap):
            gap = gap.diff(self._infinity.poly)
        return form.compare(op, form.dot(gap, gap) if form.is_vector(gap) else gap)

    def _limits(self, limits: Any, scope: Scope) -> tuple[Poly, Poly]:
        """The encoding keeps the upper one at least low - 1. An empty range needs no such help here."""
        _, low, high = limits
        given = [arg for arg in high.args if arg.args != (low, -1)] if isinstance(high, sympy.Max) else []
        high = given[0] if len(given) == 1 else high
        return self.form.floor(self.read(low, scope)), self.form.floor(self.read(high, scope))

    def _series(self, expr: Any, count: int, scope: Scope) -> Poly:
        """Over its first `count` limits: sympy writes a sum of a sum as one."""
        if not count:
            return self.read(expr.function, scope)
        op, limits = "sum" if isinstance(expr, sympy.Sum) else "prod", expr.limits[count - 1]
        body = partial(self._series, expr, count - 1)
        return self._bound(op, "integer", limits[0].name, body, scope, *self._limits(limits, scope))

    def _bound(self, op: str, sort: str, name: str, body: Any, scope: Scope, *limits: Poly) -> Any:
        size = limits[1] + 1 - limits[0] if limits else None
        if size is not None and size.is_ground and size.LC <= SHORT:
            return self.form.folded(op, [body({**scope, name: limits[0] + n}) for n in range(int(size.LC))])
        self._depth += 1
        variable = self.form.node(sort, name=f"${self._depth}")
        value = body({**scope, name: variable.poly})
        self._depth -= 1
        return self.form.reduction(op, variable, value, *limits)

    def _named(self, name: str, args: list[Any], scope: Scope) -> Any:
        match args:
            case [sympy.Lambda() as function, domain]:
                sort = {"range": "integer", "reals": "real", "vectors": "vector"}.get(
                    getattr(domain, "name", "")
                )
                if not sort or name not in ("all", "any", "least", "greatest"):
                    raise Unsupported(f"sympy's check does not read this `{name}`")
                limits = [self.form.floor(self.read(limit, scope)) for limit in domain.args]
                body = partial(self.read, function.expr)
                return self._bound(name, sort, function.variables[0].name, body, scope, *limits)
        values = [self.read(arg, scope) for arg in args]
        if name not in self.statement.rules and name not in self.statement.symbols:
            return self._operation(name, values)
        rules = self.statement.rules.get(name)
        count = len(rules[0].pattern if rules else self.statement.symbols[name].indices)
        return self._entry(name, (*map(self.form.floor, values[:count]), *values[count:]))

    def _entry(self, name: str, args: tuple[Poly, ...]) -> Any:
        """`args` are the indices, and then a function's arguments."""
        statement, rules = self.statement, self.statement.rules.get(name, ())
        if name in statement.symbols and statement.symbols[name].sort in ("set", "operator"):
            raise Unsupported(f"sympy's check does not read `{name}`")
        if name in statement.random or not (rules or name in statement.symbols):
            raise Unsupported(f"sympy's check does not read `{name}`")
        if any(len(args) != len(rule.pattern) + len(rule.parameters) for rule in rules):
            raise Unsupported(f"`{name}` stands for a whole function")
        steps = any(slot.variable and slot.offset for rule in rules for slot in rule.pattern)
        if steps and name in statement.reach(*[rule.body for rule in rules]):
            if len(args) > 1 or rules[0].body.kind is not Kind.NUMBER:
                if not all(index.is_ground for index in args):
                    raise Unsupported(f"`{name}` is not a sequence of numbers")
            elif args[0] != self._step.poly and not (args[0].is_ground and args[0].LC <= SHORT):
                self.recurrences += [name] * (name not in self.recurrences)
                return self.form.node("real", *args, name=name).poly
        if (name, args) not in self._entries:
            self._entries[name, args] = self._by_rules(name, args)
        return self._entries[name, args]

    def _by_rules(self, name: str, args: tuple[Poly, ...]) -> Any:
        form, symbol, rules = self.form, self.statement.symbols.get(name), self.statement.rules.get(name, ())
        sizes = [self.formula(self.statement.indices[n]) for n in symbol.indices] if symbol and rules else []
        inside = [
            form.between(form.zero, n, form.floor(size) - 1) for n, size in zip(args, sizes, strict=False)
        ]
        cases = []
        for rule in rules:
            slots = [(slot.variable, n - slot.offset) for slot, n in zip(rule.pattern, args, strict=False)]
            test = form.joined("and", [*inside, *[form.compare("ge" if v else "eq", n) for v, n in slots]])
            if test is not form.false:
                scope = {variable: n for variable, n in slots if variable}
                scope.update(zip([part.name for part in rule.parameters], args[len(slots) :], strict=True))
                value = self.formula(rule.body, scope)
                cases.append((test, form.floor(value) if symbol and symbol.sort == "integer" else value))
        if symbol and not any(all(slot.variable and not slot.offset for slot in r.pattern) for r in rules):
            value = form.node("real" if symbol.sort == "function" else symbol.sort, *args, name=name).poly
        elif cases:
            # Where the entry is defined and no other rule gives it, the last one does.
            value = cases.pop()[1]
        else:
            raise Unsupported(f"no rule gives an entry of `{name}`")
        for test, given in cases:
            value = form.choice(test, given, value)
        return value
