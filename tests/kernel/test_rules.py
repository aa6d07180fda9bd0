"""Whatever a rule accepts is true at random points, and nothing else makes a theorem."""

import copy
import dataclasses
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

import pytest

from verify.algebra import build
from verify.algebra.build import FALSE, TRUE, between, both, compare, either, ge, gt, implies, negation
from verify.algebra.queries import STRATEGIES
from verify.algebra.sorts import Invalid
from verify.algebra.terms import ONE, ZERO, add, multiply
from verify.kernel import rules
from verify.kernel.rules import RULES, Theorem, assume, discharge, propagate

from .draws import ROUNDS, Draw, N, T, W, X, entry, m, n, raw, t, u, w, x, y
from .evaluator import Truth
from .test_lemmas import ARGUMENTS as LEMMA_ARGUMENTS


def weakened(d, condition):
    return propagate(either(condition, d.formula(0)), (assume(condition),))


def discharging(d):
    condition = d.formula()
    return d.one(condition, d.formula), weakened(d, condition)


def propagating(d):
    """Few comparisons, so that they often meet."""
    atoms = [d.formula() for _ in range(3)]

    def clause(depth):
        if not depth:
            return d.one(*atoms, *map(negation, atoms))
        return d.choice([both, either, either, implies])(clause(depth - 1), clause(d.randrange(depth)))

    return clause(d.randint(0, 1)), tuple(assume(clause(d.randint(0, 2))) for _ in range(d.randint(0, 3)))


def generalising(d):
    variable, limits = d.one(T, T, T, X, W, N), d.limits()
    inside = between(limits[0], x if variable == X else t, limits[1])
    condition = d.one(inside, inside, d.formula, ge(entry(t)), gt(x), build.eq(w))
    theorem = weakened(d, condition)
    return variable, d.one((), limits, limits, d.limits), d.one(theorem, discharge(condition, theorem))


def identity(d):
    zero, other = d.one((d.number, d.number), (lambda: d.vector(0),) * 2)
    multiples = tuple((d.number(0), zero()) for _ in range(d.randint(0, 2)))
    return add(a * b for a, b in multiples) + d.one(ZERO, ZERO, other), multiples


def conflict(d):
    """Products, and a last one that usually cancels them."""

    def op():
        return d.one(d.relation, d.relation, "ge", "gt", "square")

    products = [
        (d.one(ONE, ONE, d.constant, y), tuple((op(), d.number(0)) for _ in range(d.randint(0, 2))))
        for _ in range(d.randint(0, 2))
    ]
    total = add(
        weight * multiply(p ** (1 + (op in ("ne", "square"))) for op, p in factors)
        for weight, factors in products
    )
    return ((*products, (ONE, ((d.one("ge", "gt", "eq", op), d.one(0, 0, 0, 1) - total),))),)


def citing(d):
    name = d.choice(sorted(LEMMA_ARGUMENTS.keys() - {"instance", "gram"}))
    return name, d.one(0, 0, 0, 1, 2, -1), LEMMA_ARGUMENTS[name](d)


def asking(d):
    a, b = d.one((x, y), (m, n), (x, n))

    def comparison():
        left, right = d.sample([a, b, a * b, a**2, ONE], 2)
        return compare(d.relation(), left * d.constant() + right * d.constant())

    unsaid = d.one(TRUE, build.ne(u), raw("any", T, gt(t, a), 0, n))
    signs = [ge(a), ge(b)][: d.one(0, 1, 2, 2)]
    conditions = (*signs, *[comparison() for _ in range(3)], either(comparison(), unsaid))
    return conditions, d.choice(sorted(STRATEGIES))


ARGUMENTS = {
    "assume": lambda d: (d.one(d.formula, d.formula, TRUE, FALSE, X),),
    "discharge": discharging,
    "propagate": propagating,
    "generalise": generalising,
    "ring": identity,
    "sign": conflict,
    "lemma": citing,
    "unsatisfiable": asking,
}


def tried(name):
    """Raises if a theorem is false. Counts the points where one was seen to be true, and not for want of hypotheses."""
    draw, counts = Draw(name), Counter()
    for _ in range((100 if name == "unsatisfiable" else 250) * ROUNDS):
        with suppress(Invalid):
            arguments = ARGUMENTS[name](draw)
            theorem = RULES[name](*arguments)
            for point in draw.points(8):
                if all(point.truth(hypothesis) is Truth.TRUE for hypothesis in theorem.hypotheses):
                    truth = point.truth(theorem.conclusion)
                    assert truth, f"{name}{arguments} gives {theorem.conclusion!r}, false at {point}"
                    counts[truth] += theorem.conclusion != TRUE
    return counts[Truth.TRUE]


def test_every_rule_is_tried():
    # `combination` needs a run, and is tried in test_runs.py.
    assert RULES.keys() - ARGUMENTS.keys() == {"worst_case", "combination"}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_rule_gives_only_what_is_true(name):
    assert tried(name) >= 100


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("propagate", "does not follow"),
        ("generalise", "not arbitrary"),
        ("ring", "identity is false"),
        ("sign", "weight is not positive"),
        ("sign", "no product is positive"),
        ("sign", "do not add up"),
        ("unsatisfiable", "z3 answers"),
    ],
)
def test_a_rule_that_skips_a_check_is_caught(name, complaint, monkeypatch):
    require = rules.require
    monkeypatch.setattr(rules, "require", lambda holds, text: require(holds or complaint in text, text))
    with pytest.raises(AssertionError, match="false at"):
        tried(name)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("assume", (x,)),
        ("assume", (str(FALSE),)),
        ("assume", ()),
        ("discharge", (TRUE, SimpleNamespace(hypotheses=frozenset(), conclusion=FALSE))),
        ("propagate", (gt(x), [assume(gt(x))])),
        # The claim's own symbols are read by the definitions, which are not among the hypotheses.
        ("generalise", (N, (), assume(TRUE))),
        ("generalise", (X, (ZERO, n), assume(TRUE))),
        ("generalise", (T, (ZERO, x), assume(TRUE))),
        ("generalise", (T, (ZERO,), assume(TRUE))),
        ("sign", (((ONE, (("gt", u),)), (ONE, (("ge", -u),))),)),
        ("sign", (((ONE, ()), (ONE, (("lt", -ONE),))),)),
        ("lemma", ("power_sum", 0, (1, ZERO, n))),
        ("lemma", ("reciprocal", 1, (x,))),
        ("lemma", ("reciprocal", True, (x,))),
        ("lemma", ("reciprocal", 0, (u,))),
        ("unsatisfiable", ((FALSE,), "fail")),
    ],
)
def test_wrong_arguments_are_refused(name, arguments):
    with pytest.raises(Invalid):
        RULES[name](*arguments)


def test_an_entry_at_zero_is_not_the_variable_of_that_name():
    # Or the variable could be generalised while a hypothesis speaks of it.
    with pytest.raises(Invalid):
        propagate(gt(x), (assume(gt(raw("real", 0, name=X.name).poly)),))


@pytest.mark.parametrize("seal", [None, object(), True])
def test_a_theorem_cannot_be_built_or_changed_outside_the_rules(seal):
    with pytest.raises(Invalid):
        Theorem(frozenset(), FALSE, "assume", (), seal)
    with pytest.raises(Invalid):
        dataclasses.replace(assume(FALSE), hypotheses=frozenset(), seal=seal)


def test_a_theorem_does_not_pass_on_its_seal():
    theorem = assume(FALSE)
    with pytest.raises(TypeError):
        Theorem(frozenset(), FALSE, "assume", ())
    # Which of the two depends on the version of Python.
    with pytest.raises((TypeError, ValueError), match="seal"):
        dataclasses.replace(theorem, hypotheses=frozenset())
    for target in (theorem, copy.copy(theorem)):
        with pytest.raises(dataclasses.FrozenInstanceError):
            target.hypotheses = frozenset()
    assert not hasattr(theorem, "seal")
    assert not hasattr(theorem, "__dict__")


def test_a_subclass_is_no_theorem():
    class Unsealed(Theorem):
        def __post_init__(self, seal):
            pass

    with pytest.raises(Invalid):
        propagate(FALSE, (Unsealed(frozenset(), FALSE, "assume", (), None),))
