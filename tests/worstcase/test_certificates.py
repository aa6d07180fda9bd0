"""The checker accepts what `analyse` writes, and nothing that has been tampered with."""

import json
from fractions import Fraction

import pytest
from flint import fmpq_mat
from gmpy2 import mpq
from hypothesis import given
from hypothesis import strategies as st
from support import CASES

from verify.effort import Effort
from verify.errors import InputError
from verify.kernel.certificate import replay
from verify.kernel.programs.gram import is_positive_definite
from verify.language.load import load, loads
from verify.worstcase import analyse

SIZES = ["N=2", "S=1", "K=1", "T=2", "beta=1", "eta_g=1", "sigma=1", "mu=1/10", "eta_l=1/81"]


@pytest.fixture(scope="module")
def scaffold():
    return analyse(loads('use "scaffold/convex"', settings=SIZES).focused("bound"), Effort(10**8)).certificate


@pytest.fixture(scope="module")
def descent():
    path = CASES / "gradient_descent.thm"
    return analyse(load(path, settings=["T=4", "L=1"]).focused("bound"), Effort(10**8)).certificate


STORED = [
    (CASES / f"stored/certificates/{name}.json").read_text("utf-8")
    for name in ("scaffold_with_noise", "descent_tight")
]


def tampered(certificate, change):
    """Format 1 names the parts of a proof. It is migrated, and then checked by the same rule."""
    document = json.loads(certificate)
    change(document, document["goals"][0])
    return json.dumps(document)


def scale_largest(document, goal, factor):
    multipliers = goal["bound"]["multipliers"]
    largest = max(multipliers, key=lambda number: Fraction(multipliers[number]))
    multipliers[largest] = str(Fraction(multipliers[largest]) * factor)


def lower_ratio(document, goal):
    document["worst"] = goal["ratio"] = str(Fraction(goal["ratio"]) * Fraction(9999, 10000))


def test_the_sentence_gives_the_bound(scaffold, descent):
    assert "`bound` holds" in replay(scaffold).sentence
    assert "at most 0.012206" in replay(scaffold).sentence
    assert "at most 1 " in replay(descent).sentence


@pytest.mark.parametrize(
    "change",
    [
        lower_ratio,
        lambda document, goal: scale_largest(document, goal, -1),
        lambda document, goal: scale_largest(document, goal, 1 + Fraction(1, 10**30)),
        lambda document, goal: document.update(worst="1/1000"),
        lambda document, goal: document.update(proved=False),
        lambda document, goal: document.update(format=2),
        lambda document, goal: document.update(goals=[]),
        lambda document, goal: document.update(goals=[{}]),
        lambda document, goal: document.update(statement=3),
        lambda document, goal: document.update(
            statement=document["statement"].replace(" <= bias", " <= bias/99").replace("4*T", "5*T")
        ),
        lambda document, goal: document.update(
            statement=document["statement"].replace("assume convexity", "#")
        ),
        lambda document, goal: document.update(
            statement=document["statement"].replace("assume optimum", "#")
        ),
        lambda document, goal: goal.pop("bound"),
        lambda document, goal: goal.update(extra="1"),
        lambda document, goal: goal["bound"].update(multipliers={}),
        lambda document, goal: goal["bound"].update(kernel={}),
        lambda document, goal: goal["bound"].update(kernel={row: {} for row in range(7)}),
        lambda document, goal: goal["bound"]["kernel"].update({"-1": {}}),
        lambda document, goal: goal["bound"]["multipliers"].update({"-1": "1"}),
        lambda document, goal: goal["bound"]["multipliers"].update({"99999": "1"}),
        lambda document, goal: goal["bound"]["multipliers"].update({"1": "1/0"}),
        lambda document, goal: goal["bound"]["multipliers"].update({"1": 0.5}),
        lambda document, goal: goal["bound"]["multipliers"].update({"1": [[[7], "1"]]}),
    ],
)
def test_a_tampered_certificate_is_rejected(change):
    for certificate in STORED:
        with pytest.raises(InputError):
            replay(tampered(certificate, change))


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document.update(worst="1/1000"),
        lambda document: document.update(verdict="vacuous"),
        lambda document: document.pop("worst"),
        lambda document: document.update(theorems=[]),
        lambda document: document["steps"][0]["of"][1][0].__setitem__(0, "1/1000"),
        lambda document: document["steps"][0]["of"][1][0][1][0].pop(),
        lambda document: document.update(statement=document["statement"].replace("assume optimum", "#")),
    ],
)
def test_a_fresh_certificate_that_is_tampered_with_is_rejected(scaffold, descent, change):
    for document in map(json.loads, (scaffold, descent)):
        change(document)
        with pytest.raises(InputError):
            replay(json.dumps(document))


def test_a_ratio_below_one_proves_nothing_without_the_sign_of_the_right_side():
    with pytest.raises(InputError):
        replay(tampered(STORED[0], lambda document, goal: goal.pop("sign")))


def test_a_tight_certificate_does_not_prove_the_strict_claim(descent):
    with pytest.raises(InputError):
        replay(descent.replace("<= L*", "< L*"))


@pytest.mark.parametrize("text", ["", "[]", "3", "{}", '{"format": 1}', "[" * 100_000])
def test_malformed_text_is_rejected(text):
    with pytest.raises(InputError):
        replay(text)


@given(
    st.lists(st.lists(st.integers(-3, 3), min_size=4, max_size=4), min_size=1, max_size=5),
    st.sampled_from([-1, 0, 1]),
)
def test_definiteness_agrees_with_the_leading_minors(factor, side):
    shift = mpq(side, 10**20)
    matrix = [[sum(row[i] * row[j] for row in factor) + shift * (i == j) for j in range(4)] for i in range(4)]
    minors = [fmpq_mat([[int(x * 10**20) for x in row[:n]] for row in matrix[:n]]).det() for n in range(1, 5)]
    exact = [[(entry, mpq(0)) for entry in row] for row in matrix]
    assert is_positive_definite(exact) == all(minor > 0 for minor in minors)


def test_definiteness_allows_for_the_radii():
    def with_radius(radius):
        return is_positive_definite([[(mpq(1), 0), (mpq(1, 2), radius)], [(mpq(1, 2), radius), (mpq(1), 0)]])

    assert with_radius(mpq(1, 10))
    assert not with_radius(mpq(1, 2))
