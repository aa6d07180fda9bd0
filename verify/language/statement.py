"""A statement: symbols, rules, hypotheses and claims, with names resolved and kinds checked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, cast

from verify import limits
from verify.effort import Effort
from verify.errors import Place
from verify.language.flow import Flow, closure
from verify.language.quantify import is_implicit
from verify.language.rules import Rule
from verify.language.timeline import Timeline
from verify.language.tree import Expr, Kind, free_variables, substitute, transform, walk
from verify.vocabulary import FUNCTIONS, MINIMISERS
lazy from verify.language.planner import Planner  # a fact about numbers need not load it
lazy from verify.language.symbolic import as_sympy  # sympy is slow to import, and instances need none

if TYPE_CHECKING:
    import sympy

Sort = Literal["integer", "real", "vector", "set", "function", "operator"]


@dataclass(frozen=True)
class Symbol:
    """Something the claims are quantified over. `indices` are declared indices: they give its range."""

    name: str
    sort: Sort
    indices: tuple[str, ...] = ()
    place: Place | None = None

    @property
    def is_map(self) -> bool:
        """Whether it takes a point."""
        return self.sort in ("function", "operator")

    @property
    def is_spatial(self) -> bool:
        return self.sort not in ("integer", "real")


@dataclass(frozen=True)
class Formula:
    """A hypothesis or a claim. Its free indices are already bound, by `all`s around each part of an `and`."""

    name: str
    tree: Expr
    place: Place | None = None

    @property
    def expr(self) -> sympy.Basic:
        return as_sympy(self.tree)


@dataclass(frozen=True)
class Statement:
    """The rules of one name never overlap. An entry of a symbol that no rule gives is free.

    `symbols` includes `d`. `indices` maps each declared index to its exclusive upper bound.
    `noise` holds the laws of the oracles' errors, under the oracles' names.
    """

    name: str
    title: str
    symbols: Mapping[str, Symbol]
    indices: Mapping[str, Expr]
    rules: Mapping[str, tuple[Rule, ...]]
    noise: Mapping[str, tuple[Rule, ...]]
    hypotheses: Mapping[str, Formula]
    claims: Mapping[str, Formula]
    expected: Mapping[str, str]
    # Multiplies the work that the search may do.
    effort: float
    # For each claim, what its `note` lines say by topic.
    notes: Mapping[str, Mapping[str, str]]
    # The places of the rules in reading order, a replacement standing where the original did.
    order: tuple[Place, ...]
    # Each claim has its own, which `focused` gives. This one is for all of them together.
    timeline: Timeline
    # One of `CHOICES`. Without it, the claims are for every choice among the points that qualify.
    choice: str = ""
    # Gives this statement with the lines after each `lemmas` too, if there are any.
    lemmas: Callable[[], Statement | None] | None = field(default=None, compare=False, repr=False)

    def fixed(self, rules: Iterable[Rule] = (), noise: Iterable[Rule] = ()) -> Statement:
        """This statement with free entries of symbols, and laws of oracles, filled in."""

        def joined(old: Mapping[str, tuple[Rule, ...]], new: Iterable[Rule]) -> dict[str, tuple[Rule, ...]]:
            table = dict(old)
            for rule in new:
                table[rule.name] = (*table.get(rule.name, ()), rule)
            return table

        return replace(self, rules=joined(self.rules, rules), noise=joined(self.noise, noise), lemmas=None)

    def focused(self, claim: str) -> Statement:
        """This statement with one claim, whose own hypotheses (`H implies C`) join the others.

        A premise that reads an index or a draw stays in the claim, as a guard.
        """
        formula = self.claims[claim]
        if opened := self._with_family(formula):
            return opened.focused(claim)
        hypotheses = dict(self.hypotheses)
        binders, tree = [], formula.tree
        while is_implicit(tree):
            binders.append(tree)
            tree = tree.args[0]
        premises = []
        while tree.op == "implies" and not (free_variables(tree.args[0]) or self.is_random(tree.args[0])):
            premises.append(tree.args[0])
            tree = tree.args[1]
        if premises:
            premise = premises[0] if len(premises) == 1 else Expr("and", (*premises,), kind=Kind.TRUTH)
            name = f"premise_of_{claim}"
            while name in hypotheses:
                name += "_"
            hypotheses[name] = Formula(name, premise, formula.place)
        for binder in reversed(binders):
            tree = replace(binder, args=(tree, binder.args[1]))
        timed = self.reading(formula.tree) if len(self.claims) > 1 and self.draws else self
        return replace(timed, hypotheses=hypotheses, claims={claim: replace(formula, tree=tree)}, lemmas=None)

    def _with_family(self, claim: Formula) -> Statement | None:
        """A claim for all families is a claim about one more symbol."""
        tree, name = claim.tree, claim.tree.name
        if tree.op != "all" or (domain := tree.args[1]).op != "families":
            return None
        taken = {
            part.name for own in self.trees for part in walk(own) if part.op != "var" and part is not tree
        }
        while name in (*taken, *self.symbols, *self.rules, *self.indices):
            name += "_"

        def entry(part: Expr) -> Expr:
            is_own = part.op == "item" and part.args[0].op == "ref"
            return replace(part, op="ref", args=part.args[1:], name=name) if is_own else part

        body = transform(substitute(tree.args[0], {tree.name: Expr("ref", name=name)}), entry)
        symbol = Symbol(name, cast(Sort, domain.name), (domain.args[0].name,), tree.place)
        claims = {**self.claims, claim.name: replace(claim, tree=body)}
        return replace(self, symbols={**self.symbols, name: symbol}, claims=claims)

    def reading(self, tree: Expr) -> Statement:
        """This statement with the timeline of what `tree` and the hypotheses read."""
        planner = Planner(self, Flow(self.rules, Effort(2 * limits.READING)))
        return replace(self, timeline=planner.timeline([*(h.tree for h in self.hypotheses.values()), tree]))

    def claiming(self, tree: Expr) -> Statement:
        """This focused statement with another formula for its claim."""
        return replace(self, claims={name: replace(c, tree=tree) for name, c in self.claims.items()})

    def reach(self, *trees: Expr) -> set[str]:
        """The names that `trees` read: directly, through rules and noise, or as a symbol's range."""
        return closure([part.name for tree in trees for part in walk(tree) if part.op == "ref"], self._reads)

    def is_random(self, tree: Expr) -> bool:
        """Whether `tree` reads a draw, inside `E` or not."""
        return bool(self.draws) and not self.draws.isdisjoint(self.reach(tree))

    @property
    def trees(self) -> list[Expr]:
        """Every formula that was written."""
        bodies = [
            rule.body for table in (self.rules, self.noise) for rules in table.values() for rule in rules
        ]
        stated = [formula.tree for formula in (*self.hypotheses.values(), *self.claims.values())]
        return [*stated, *bodies, *self.indices.values()]

    def parts(self, *trees: Expr) -> list[Expr]:
        """The subformulas of `trees`, or else of the hypotheses and the claims, and of all the rules that they read."""
        roots = trees or [formula.tree for formula in (*self.hypotheses.values(), *self.claims.values())]
        bodies = [rule.body for name in sorted(self.reach(*roots)) for rule in self.rules.get(name, ())]
        return [part for tree in (*roots, *bodies) for part in walk(tree)]

    @property
    def has_worst_case(self) -> bool:
        """Whether a function, an operator, a set, the law of an oracle or the vectors of a run are left free."""
        is_noisy = any(oracle.name not in self.noise for oracle in self.oracles)
        is_run = any(rule.stepped for rules in self.rules.values() for rule in rules)
        sorts = ("set", "function", "operator", *["vector"] * is_run)
        read = self.reach(*[formula.tree for formula in (*self.hypotheses.values(), *self.claims.values())])
        return is_noisy or any(self.symbols[name].sort in sorts for name in self.unset if name in read)

    @property
    def has_choices(self) -> bool:
        """Whether it reads a term at which several points may qualify."""
        return any(
            p.op == "argmin" or (p.op in FUNCTIONS and FUNCTIONS[p.op].is_choice) for p in self.parts()
        )

    @property
    def is_spatial(self) -> bool:
        return any(symbol.is_spatial for symbol in self.symbols.values())

    @property
    def unset(self) -> list[str]:
        """The symbols with no rule, but for `d`."""
        return [name for name in self.symbols if name not in self.rules and name != "d"]

    @property
    def free_symbols(self) -> list[str]:
        """The unset symbols but for minimisers, which an instance may leave unset."""
        parts = [part for hypothesis in self.hypotheses.values() for part in walk(hypothesis.tree)]
        minimisers = {part.args[0].name for part in parts if part.op in MINIMISERS}
        return [name for name in self.unset if name not in minimisers]

    @cached_property
    def draws(self) -> frozenset[str]:
        return frozenset(name for name, rules in self.rules.items() if any(rule.is_draw for rule in rules))

    @cached_property
    def draw_lines(self) -> list[Rule]:
        """The rules of the draws, in the order of their lines."""
        rank: dict[Place | None, int] = {place: n for n, place in enumerate(self.order)}
        draws = [rule for rules in self.rules.values() for rule in rules if rule.is_draw]
        return sorted(draws, key=lambda rule: rank[rule.place])

    @cached_property
    def random(self) -> frozenset[str]:
        """The draws, and the names that read them."""
        readers: dict[str, set[str]] = {}
        for name, reads in self._reads.items():
            for read in reads:
                readers.setdefault(read, set()).add(name)
        return frozenset(closure(self.draws, readers))

    @cached_property
    def oracles(self) -> tuple[Rule, ...]:
        return tuple(rule for rules in self.rules.values() for rule in rules if rule.is_oracle)

    @cached_property
    def _reads(self) -> dict[str, frozenset[str]]:
        reads: dict[str, frozenset[str]] = {}
        for name in {*self.symbols, *self.rules}:
            rules = (*self.rules.get(name, ()), *self.noise.get(name, ()))
            ranges = (
                [self.indices[index] for index in self.symbols[name].indices] if name in self.symbols else []
            )
            sizes = {part.name for bound in ranges for part in walk(bound) if part.op == "ref"}
            reads[name] = frozenset(sizes).union(*(rule.reads for rule in rules))
        return reads
