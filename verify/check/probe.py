"""Which hypotheses a claim needs, and how far each of its constants can move."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import log, sqrt

from verify.check.campaign import Campaign
from verify.check.chain import reads_run
from verify.check.claim import decide
from verify.check.methods import by_proof
from verify.check.tasks import Plan, Task
from verify.instance.evidence import Evidence
from verify.language import text
from verify.language.statement import Formula, Statement, Symbol
from verify.language.tree import COMPARISONS, LAWS, PROPERTIES, Expr, Kind, number, walk
from verify.options import Options
from verify.rationals import readable_within
from verify.results import Probe, Result
from verify.search.explore import Lead
from verify.search.shrink import witness

# A constant is moved by at most this factor, and its edge is found to within this share.
REACH = 100
_PRECISION = 0.04
_FLOAT_RANGE = 1e100
_CLEAR = 1e-5
_PROOF_WORK = 5_000_000


@dataclass(frozen=True)
class _Constant:
    # The name of the rule, hypothesis or claim that holds it, that one's formula, and the number in it.
    owner: str
    formula: Expr
    literal: Expr
    value: Fraction


def plans(statement: Statement, options: Options, result: Result) -> Iterator[tuple[str, Probe, Plan[Probe]]]:
    """Each with its name, and its row should it find nothing.

    `statement` is focused on one claim, and `result` is its verdict as it stands.
    """
    options = replace(options, out=None, resume=False)
    for name in statement.hypotheses:
        blank = Probe(result.claim, name, "open")
        yield f"{result.claim}, without {name}", blank, _without(statement, name, options, result)
    for constant in _constants(statement):
        marked = Expr("var", name=f"«{text.fraction(constant.value)}»")
        subject = f"{constant.owner}: {text.assertion(_swapped(constant.formula, constant.literal, marked))}"
        blank = Probe(result.claim, subject, "open", constant.value)
        plan = _moved(statement, constant, options, result, blank)
        yield f"{result.claim}, {constant.value} in {constant.owner}", blank, plan


def _is_algebra(statement: Statement, whole: Result) -> bool:
    """Whether the claim is a proved fact, for which the prover or a short search finds a witness."""
    return whole.verdict == "proved" and not reads_run(statement)


def _without(statement: Statement, name: str, options: Options, whole: Result) -> Plan[Probe]:
    weaker = replace(
        statement, hypotheses={other: h for other, h in statement.hypotheses.items() if other != name}
    )
    effort = options.effort * (0.1 if _is_algebra(statement, whole) else 1)
    result = yield from decide(weaker, replace(options, effort=effort), thorough=False)
    found = result.evidence if result.witness else None
    return Probe(result.claim, name, result.verdict, evidence=found, ratio=result.ratio)


def _moved(
    statement: Statement, constant: _Constant, options: Options, whole: Result, probe: Probe
) -> Plan[Probe]:
    """The value nearest to a constant's own at which the claim is refuted."""
    edge = yield from (_edge_by_proof if _is_algebra(statement, whole) else _edge_by_search)(
        statement, constant, options
    )
    if edge is None:
        return probe
    return replace(probe, verdict="refuted", breaks_at=edge[0], evidence=edge[1], ratio=edge[1].ratio)


def _edge_by_proof(
    statement: Statement, constant: _Constant, options: Options
) -> Plan[tuple[Fraction, Evidence] | None]:
    def attempt(value: Fraction, _: Evidence | None) -> Plan[Evidence | None]:
        changed = _with(statement, constant, number(value))
        (result,) = yield [Task(by_proof, (changed, options.seed), options.work(_PROOF_WORK), "proving")]
        return result.evidence if result and result.verdict == "refuted" else None

    found = yield from _bisect(constant.value, (REACH, Fraction(1, REACH)), attempt)
    return found[-1] if found else None


def _edge_by_search(
    statement: Statement, constant: _Constant, options: Options
) -> Plan[tuple[Fraction, Evidence] | None]:
    """Let the search move the constant too. If that breaks the claim, bisect back towards its own value."""
    loose, name = _with_free_constant(statement, constant)
    campaign = Campaign(loose, options)
    lead = yield from campaign.hunt(campaign.work)
    if lead is None:
        return None
    # A constant that bounds a range was chosen with the sizes.
    offsets = tuple(offset for offset in lead.structure.offsets if offset[0] != name)
    first = replace(lead, structure=replace(lead.structure, offsets=offsets))

    def attempt(value: Fraction, last: Lead | None) -> Plan[Lead | None]:
        """A short search around a point that broke the claim at another value."""
        start = last or first
        leads = [replace(start, score=-0.5, promise=-0.5)]
        near = Campaign(_with(statement, constant, number(value)), options, leads=leads, opens=False)
        found = yield from near.hunt(campaign.work // (10 if last else 6), [start])
        # At the edge itself the sides tie, and a rounding error must not send the bisection past it.
        return found if found and found.score > _CLEAR else None

    factors = (REACH, Fraction(1, REACH))[:: 1 if lead.point.get(name, 0) > -0.7 else -1]
    for value, at in reversed((yield from _bisect(constant.value, factors, attempt))):
        (certified,) = yield [
            Task(witness, (_with(statement, constant, number(value)), at), 0, "certifying", 0.99)
        ]
        if certified and certified.verdict == "refuted":
            return value, certified
    return None


def _bisect[T](
    safe: Fraction,
    factors: Sequence[Fraction | int],
    attempt: Callable[[Fraction, T | None], Plan[T | None]],
) -> Plan[list[tuple[Fraction, T]]]:
    """Values that break the claim, ever nearer to `safe`, from the first of `factors` that does."""
    found: list[tuple[Fraction, T]] = []
    for factor in factors:
        if not found and (at := (yield from attempt(safe * factor, None))):
            found.append((safe * factor, at))
    while found and abs(log(safe / found[-1][0])) > _PRECISION:
        low, high = sorted((safe, found[-1][0]))
        middle = readable_within(sqrt(low * high), float(low) * min(log(high / low) / 8, 0.3))
        if at := (yield from attempt(middle, found[-1][1])):
            found.append((middle, at))
        else:
            safe = middle
    return found


def _with_free_constant(statement: Statement, constant: _Constant) -> tuple[Statement, str]:
    name = "constant"
    while name in statement.symbols or name in statement.rules:
        name += "_"
    ref = Expr("ref", name=name)
    links = [(number(constant.value / REACH), ref), (ref, number(constant.value * REACH))]
    reach = Expr("chain", tuple(Expr("le", link, kind=Kind.TRUTH) for link in links), kind=Kind.TRUTH)
    loose = _with(statement, constant, ref)
    symbols = {name: Symbol(name, "real"), **loose.symbols}
    return replace(loose, symbols=symbols, hypotheses={name: Formula(name, reach), **loose.hypotheses}), name


def _with(statement: Statement, constant: _Constant, value: Expr) -> Statement:
    def swap(tree: Expr) -> Expr:
        return _swapped(tree, constant.literal, value) if tree is constant.formula else tree

    return replace(
        statement,
        rules={
            name: tuple(r if r.body is not constant.formula else replace(r, body=swap(r.body)) for r in rules)
            for name, rules in statement.rules.items()
        },
        hypotheses={name: replace(h, tree=swap(h.tree)) for name, h in statement.hypotheses.items()},
        claims={name: replace(c, tree=swap(c.tree)) for name, c in statement.claims.items()},
    )


def _swapped(tree: Expr, old: Expr, new: Expr) -> Expr:
    if tree.place == old.place and tree == old:
        return new
    return replace(tree, args=tuple([_swapped(arg, old, new) for arg in tree.args]))


def _constants(statement: Statement) -> Iterator[_Constant]:
    """The numbers in the claim, in the caps on real symbols, and in the definitions that only those read."""
    (claim,) = statement.claims.values()
    reals = {name for name, symbol in statement.symbols.items() if symbol.sort == "real"}
    caps = [
        h
        for h in statement.hypotheses.values()
        if reals & statement.reach(h.tree) and any(part.op in COMPARISONS for part in walk(h.tree))
    ]
    steps = [
        rule.head
        for rules in statement.rules.values()
        for rule in rules
        if rule.is_draw or any(slot.variable and slot.offset for slot in rule.pattern)
    ]
    named = (
        statement.reach(claim.tree, *(h.tree for h in caps))
        - statement.reach(*steps)
        - statement.symbols.keys()
    )
    formulas = [(claim.name, claim.tree)]
    formulas += [
        (name, rule.body) for name, rules in statement.rules.items() if name in named for rule in rules
    ]
    for owner, formula in (*formulas, *((h.name, h.tree) for h in caps)):
        for literal in {(part.place, part): part for part in _literals(formula)}.values():
            value = literal.value if literal.op == "number" else literal.args[0].value / literal.args[1].value
            if 1 / _FLOAT_RANGE < value < _FLOAT_RANGE:
                yield _Constant(owner, formula, literal, value)


def _literals(tree: Expr) -> Iterator[Expr]:
    """The positive numbers and fractions in `tree`, but for indices, limits, exponents and the 1 of `1/x`."""
    is_fraction = tree.op == "div" and all(arg.op == "number" and arg.value for arg in tree.args)
    if is_fraction or (tree.op == "number" and tree.value > 0):
        yield tree
    elif tree.op == "div" and tree.args[0] == number(1):
        yield from _literals(tree.args[1])
    elif tree.op not in ("ref", "range", "mod", "defined", *LAWS, *PROPERTIES) and (tree.op, tree.name) != (
        "expect",
        "Pr",
    ):
        for arg in tree.args[: 1 if tree.op in ("pow", "component", "expect", "top") else None]:
            yield from _literals(arg)
