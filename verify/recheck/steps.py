"""The steps of a certificate, checked again."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sympy import QQ

from verify.errors import Unsupported
from verify.recheck.algebra import RELATIONS, Algebra, Disagreement, Node, Poly
from verify.recheck.points import Point


class Sequent(NamedTuple):
    hypotheses: frozenset[Node]
    conclusion: Node


def read_terms(algebra: Algebra, rows: Sequence[Mapping[str, Any]]) -> list[Any]:
    """Atoms stay as they are written."""
    terms: list[Any] = []
    for row in rows:
        args = [terms[n] for n in row.get("args", ())]
        if "poly" in row:
            algebra.spend(sum(map(len, row["poly"])))
            terms.append(algebra.total(_monomial(algebra, terms, *part) for part in row["poly"]))
        elif row["op"] in RELATIONS:
            terms.append(algebra.compare(row["op"], *args))
        elif row["op"] in ("and", "or"):
            terms.append(algebra.joined(row["op"], args))
        else:
            terms.append(algebra.node(row["op"], *args, name=row.get("name", "")))
    return terms


def _monomial(algebra: Algebra, terms: list[Any], coefficient: str, *powers: list[int]) -> Poly:
    exponents = [0] * algebra.ring.ngens
    for atom, n in powers:
        exponents[algebra.generators.index(terms[atom])] += n
    return algebra.ring.term_new(tuple(exponents), QQ(*map(int, coefficient.split("/"))))


def check_steps(algebra: Algebra, rows: Sequence[Mapping[str, Any]], terms: list[Any]) -> list[Sequent]:
    steps: list[Sequent] = []
    points = [Point(algebra, seed) for seed in range(2)]

    def read(value: Any) -> Any:
        if isinstance(value, dict):
            return steps[value["step"]] if "step" in value else terms[value["term"]]
        return list(map(read, value)) if isinstance(value, list) else value

    for row in rows:
        gives = terms[row["gives"]]
        try:
            hypotheses, conclusion = _step(algebra, row["rule"], read(row["of"]), gives)
            _require(conclusion is gives, "it does not give what it says")
            if row["rule"] == "lemma":
                _require(all(p.holds(gives) is not False for p in points), "the lemma is false at a point")
        except Disagreement as error:
            raise Disagreement(f"in step {len(steps)}, {error}") from None
        steps.append(Sequent(hypotheses - {algebra.true}, gives))
    return steps


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise Disagreement(complaint)


def _step(algebra: Algebra, rule: str, arguments: list[Any], gives: Node) -> Sequent:
    match rule, arguments:
        case "assume", [condition]:
            return Sequent(frozenset([condition]), condition)
        case "discharge", [condition, premise]:
            return Sequent(premise.hypotheses - {condition}, algebra.implies(condition, premise.conclusion))
        case "propagate", [goal, premises]:
            facts = [algebra.negation(goal), *[premise.conclusion for premise in premises]]
            _require(_conflict(algebra, facts), "the goal does not follow from the premises")
            return Sequent(frozenset().union(*[premise.hypotheses for premise in premises]), goal)
        case "generalise", [variable, limits, premise]:
            inside = algebra.between(limits[0], variable.poly, limits[1]) if limits else algebra.true
            hypotheses = premise.hypotheses - {inside}
            _require(variable not in algebra.free(*hypotheses, *limits), "the variable is not arbitrary")
            return Sequent(hypotheses, gives)
        case "ring", [poly, multiples]:
            rest = poly - algebra.total(map(algebra.product, multiples))
            _require(not algebra.merged(rest), "the identity is false")
            nonzero = [algebra.compare("ne", zero) for _, zero in multiples]
            return Sequent(frozenset(), algebra.joined("or", [*nonzero, algebra.compare("eq", poly)]))
        case "sign", [products]:
            return Sequent(frozenset(), _sign(algebra, products))
        case "lemma" | "unsatisfiable", _:
            return Sequent(frozenset(), gives)
    raise Unsupported(f"the rule `{rule}` is unknown here")


def _sign(algebra: Algebra, products: list[Any]) -> Node:
    """Terms that are never negative, one of them positive, cannot add up to 0."""
    terms, assumed, is_strict = [], [], False
    for weight, factors in products:
        ops = {op for op, _ in factors}
        _require(ops <= {*RELATIONS, "square"}, "a factor is no comparison")
        _require("eq" in ops or (weight.is_ground and weight.LC > 0), "a weight is not positive")
        is_strict |= ops <= {"gt", "ne"}
        squared = [poly for op, poly in factors if op in ("ne", "square")]
        terms.append(algebra.product([weight, *squared, *[poly for _, poly in factors]]))
        assumed += [algebra.compare(op, poly) for op, poly in factors if op != "square"]
    _require(is_strict, "no product is positive")
    _require(not algebra.merged(algebra.total(terms)), "the products do not add up to 0")
    return algebra.negation(algebra.joined("and", assumed))


def _conflict(algebra: Algebra, facts: list[Node]) -> bool:
    """Whether unit propagation makes one of the facts false."""
    known, size = dict.fromkeys(facts), 0

    def is_false(part: Node) -> bool:
        if algebra.negation(part) in known:
            return True
        return part.op in ("and", "or") and (any if part.op == "and" else all)(map(is_false, part.args))

    while size < len(known):
        algebra.spend(size := len(known))
        for fact in list(known):
            if is_false(fact):
                return True
            if fact.op in ("and", "or"):
                left = [part for part in fact.args if not is_false(part)]
                known |= dict.fromkeys(left if fact.op == "and" or len(left) == 1 else ())
    return False
