"""Look-alike letters are different names, and pasted mathematics is the plain form."""

import sys
import unicodedata

import pytest
from support import judged

import verify
from verify.errors import InputError
from verify.language import text
from verify.language.load import loads
from verify.report import latex, mathml

LOOK_ALIKES = [
    ("L", "ℒ"),
    ("ε", "ϵ"),
    ("l", "ℓ"),
    ("φ", "ϕ"),
    ("σ", "ς"),
    ("x", "𝐱"),
    ("𝜀_1", "𝜖_1"),
    ("ℛ", "ℝ"),
]
# One name wherever only one of the two is declared.
PASTED = [("mu", "μ"), ("μ", "µ"), ("x0", "x₀"), ("x", "𝑥"), ("epsilon", "ϵ"), ("Ω", "\u2126")]


def verdicts(source):
    """As written, and as printed and read back."""
    return {judged(source).verdict, judged(text.statement(loads(source))).verdict}


@pytest.mark.parametrize(("a", "b"), LOOK_ALIKES + PASTED)
def test_declared_side_by_side(a, b):
    assert verdicts(f"real {a}, {b}\nlet {a} = 1\nlet {b} = 2\nclaim c: {b} - {a} == 1") == {"proved"}
    assert verdicts(f"index {a} < 2, {b} < 3\nclaim c: sum(1 for {a}, {b}) == 6") == {"proved"}
    theorem = verify.parse(f"real {a}").extend(f"real {b}\nclaim c: {a} <= {b}")
    assert theorem.fix({a: 1, b: 2}).evaluate(f"{b} - {a}") == 1
    assert len(theorem.sympy("c").free_symbols) == 2
    left, right = theorem.statement.claims["c"].tree.args
    assert mathml.mathml(latex.formula(left)) and latex.formula(left) != latex.formula(right)


@pytest.mark.parametrize(("a", "b"), LOOK_ALIKES)
@pytest.mark.parametrize(
    "source",
    [
        "let {a} = 1\nlet {b} = 2\nclaim c: {b} - {a} == 1",
        "real {a}\nlet {a} = 1\nlet {b} = 2*{a}\nclaim c: {b} == 2",
        "let {a} = 5\nclaim c: sum({a} for {b} in 0..1) == 10",
        "let g({a}, {b}) = {a} - {b}\nclaim c: g(2, 1) == 1",
        "let w[{a},{b}] = {a} - {b}\nclaim c: w[2,1] == 1",
        "draw {a} ~ coin(1/2)\ndraw {b} ~ coin(1/2)\nclaim c: E({a}*{b}) == 1/4",
    ],
)
def test_defined_or_bound_side_by_side(source, a, b):
    assert verdicts(source.format(a=a, b=b)) == {"proved"}


@pytest.mark.parametrize(("a", "b"), LOOK_ALIKES)
def test_claims_and_settings(a, b):
    theorem = verify.parse(f"claim {a}: 1 < 2").extend(f"claim {b}: 2 < 1\nexpect {b} refuted")
    assert len(theorem.claims) == 2
    assert theorem.statement.expected == {theorem.claims[1]: "refuted"}
    with pytest.raises(InputError, match="only a declared symbol"):
        loads(f"real {a}", settings=[f"{b}=1"])


@pytest.mark.parametrize(("a", "b"), [*PASTED, *(pair[::-1] for pair in PASTED)])
def test_pasted_spellings_fix_and_read_a_declared_symbol(a, b):
    assert verdicts(f"real {a}\nlet {b} = 2\nclaim c: {a} + {b} == 4") == {"proved"}
    assert verify.parse(f"real {a}").fix({b: 2}).evaluate(a) == 2


@pytest.mark.parametrize(("a", "b"), [*PASTED, *(pair[::-1] for pair in PASTED)])
@pytest.mark.parametrize(
    "source",
    [
        "real {a}\nclaim c: all({b} == {a} for real {b})",
        "let {a} = 3\nclaim c: sum({b}*{a} for {b} in 1..2) == 9",
        "let {a} = 3\nclaim c: norm([{a} for {b} in 1..1]) == 3",
        "let {a} = 3\nlet F({b}) = {b}*{a}\nclaim c: F(2) == 6",
        "index {a} < 2\nclaim c: all({b} <= {a} for {b})",
        "let w[{a}] = sum({a} for {b} in 0..1)\nclaim c: w[3] == 6",
        "claim c: sum({a} for {a} in 3..3 for {b} in 0..1) == 6",
    ],
)
def test_a_bound_name_captures_no_other_spelling(source, a, b):
    with pytest.raises(InputError, match="or the name that it hides"):
        loads(source.format(a=a, b=b))


@pytest.mark.parametrize(("a", "b"), PASTED)
@pytest.mark.parametrize(
    "source",
    [
        "let F({b}) = {a}*{b}\nclaim c: F(2) == 4",
        "let {a} = 3\nclaim c: sum({b} for {b} in 1..{a}) == 2*{a}",
        "index {a} < 2\nlet X[0] = 0\nlet X[{b}+1] = X[{a}] + 1\nclaim c: X[{a}] == {b}",
    ],
)
def test_a_bound_name_that_leaves_no_doubt(source, a, b):
    assert verdicts(source.format(a=a, b=b)) == {"proved"}


def test_a_script_letter_leaves_the_built_in_alone():
    assert verdicts("draw Z ~ coin(1/2)\nlet ℰ = E(Z) + 𝔼[Z]\nclaim c: ℰ == 1") == {"proved"}


def test_python_merges_keywords_so_they_are_refused():
    assert verify.parse("real ℒ").fix(L=2).evaluate("ℒ") == 2
    with pytest.raises(InputError, match="keys of a dict"):
        verify.parse("real L, ℒ").fix(L=2)


def test_no_letter_merges_with_its_normal_form():
    letters = [chr(code) for code in range(128, sys.maxunicode) if chr(code).isalnum()]
    pairs = [
        (letter, plain) for letter in letters if (plain := unicodedata.normalize("NFKC", letter)) != letter
    ]
    for letter, plain in pairs[::7]:
        try:
            statement = loads(f"real q{letter}, q{plain}")
        except InputError:
            continue
        assert len(statement.symbols) == len(loads(text.statement(statement)).symbols) == 3
