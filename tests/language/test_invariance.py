"""Letters, the order of lines, unread lines, `use` and hypotheses that always hold change no value and no verdict."""

from typing import NamedTuple

from hypothesis import given, settings
from hypothesis import strategies as st

from verify.api import Theorem
from verify.effort import Effort
from verify.errors import InputError
from verify.instance.judge import judge
from verify.language import text
from verify.language.load import loads
from verify.language.source import Source

# Lines are templates: {t}, {k}, {i} and {s} are a line's own variables. Each row offers alternatives.
INDICES = "index t < 2, k < 2, i < 2, j < 2, s < 2"
WALK = [
    ["let X[0] = 0", "let X[0] = Z", "let X[0] = sum(A[i] for i)", "let X[0] = A[1]"],
    [
        "draw G[{t},{i}] ~ coin(1/2)",
        "draw G[{t},{i}] ~ coin(1/(2 + X[{t}]^2))",
        "draw G[{t},{i}] ~ coin(if {t} == 0 then 1/2 else 1/(2 + G[{t}-1,{i}]))",
    ],
    [
        "let X[{t}+1] = X[{t}] + G[{t},0]",
        "let X[{t}+1] = X[{t}]*w[{t}] + sum(w[j]*G[{t},j] for j)",
        "let X[{t}+1] = X[{t}]/2 + D[{t}] + A[{t}]",
        "let X[{t}+1] = X[{t}] + Y[{t},2]*B[{t}]",
        "let X[{t}+1] = X[{t}] + sum(G[q,0] for q in 0..{t})",
        "let X[{t}+1] = G[{t},0] + Z",
    ],
    ["let D[{t}] = G[{t},0] - G[{t},1]", "let D[{t}] = B[{t}]*X[{t}]"],
    ["let Y[{t},0] = X[{t}]", "let Y[{t},0] = B[{t}]"],
    ["let Y[{t},{k}+1] = Y[{t},{k}] + U[{k},{t}]", "let Y[{t},{k}+1] = Y[{t},{k}]*U[{k},{t}] + 1"],
    ["draw U[{k},{t}] ~ coin(1/3)", "draw U[{k},{t}] ~ coin(1/(2 + Y[{t},{k}]^2))"],
    ["draw B[{t}] ~ coin(1/4)"],
    ["draw A[{i}] ~ coin(1/5)"],
    ["draw Z ~ coin(2/3)"],
    ["let w[0] = 1"],
    ["let w[{i}+1] = w[{i}]/2"],
    ["let W[0] = 0", "let W[0] = X[2]"],
    ["draw H[{s}] ~ coin(1/7)", "draw H[{t}] ~ coin(1/7)"],
    [
        "let W[{s}+1] = W[{s}] + H[{s}]",
        "let W[{t}+1] = W[{t}] + H[{t}]",
        "let W[{s}+1] = W[{s}]*H[{s}] + X[{s}]",
    ],
]
OVERRIDES = [
    "let X[{t}] = if {t} == 0 then 0 else X[{t}-1] + G[{t}-1,1]",
    "let X[{t}+1] = X[{t}] - G[{t},1]*B[{t}]",
    "let X[1] = B[0]",
    "draw G[{t},0] ~ coin(1/9)",
    "draw B[{t}] ~ coin(1/(3 + X[{t}]^2))",
]
UNREAD = [
    "let p[0] = 1\nlet p[{i}+1] = p[{i}]/2",
    "let P[0] = Z + A[0]\nlet P[{t}+1] = P[{t}] + X[{t}]*W[{t}] + H[{t}]",
    "let Q[0] = 0\nlet Q[{i}+1] = Q[{i}] + G[0,{i}] + A[{i}]",
    "draw V[{k}] ~ coin(1/(2 + X[2]^2))",
    "draw V1 ~ coin(X[2]/9)\ndraw V2[{t}] ~ coin(V1*X[{t}]/9)",
    "let R[{t}] = E(W[{t}] + X[2] given {t})",
]
TERMS = [
    "X[t+1]",
    "X[2]",
    "W[t+1]",
    "W[2]",
    "G[t,0]",
    "G[0,1]",
    "B[t]",
    "Y[t,k+1]",
    "U[k,t]",
    "H[t]",
    "H[0]",
    "Z",
]
LETTERS = st.permutations("tkisab").map(lambda letters: dict(zip("tkis", letters, strict=False)))
PLAIN = {letter: letter for letter in "tkis"}


class Case(NamedTuple):
    lines: list[str]
    overrides: list[str]
    formula: str


@st.composite
def cases(draw):
    lines = draw(st.permutations([draw(st.sampled_from(row)) for row in WALK]))
    terms = draw(st.lists(st.sampled_from(TERMS), max_size=2))
    body = " + ".join(
        [draw(st.sampled_from(TERMS[:4])), *terms] if draw(st.booleans()) else terms or TERMS[:1]
    )
    steps = draw(st.sampled_from(["t", "t", "t", "t+1", "1", "t, k"]))
    overrides = draw(st.lists(st.sampled_from(OVERRIDES), max_size=1))
    return Case(lines, overrides, f"E({body} given {steps})")


def written(lines, letters=None):
    return [line.format(**(letters() if letters else PLAIN)) for line in lines]


def outcome(files, formula):
    """A value and a verdict, or None if the statement is refused. Each file takes in the one before."""
    source = Source()
    for n, lines in enumerate([[INDICES], *files, [f"claim c: {formula} <= 3/2"]]):
        source.add("\n".join(lines), f"<{n}>")
    theorem = Theorem(source, "case")
    try:
        value = theorem.evaluate(f"sum((1 + t + 2*k)*E({formula}^2) for t, k)")
        focused = theorem.statement.focused("c")
        verdict = judge(focused, Effort(10**7)).verdict
    except InputError:
        return None
    assert judge(loads(text.statement(focused)), Effort(10**7)).verdict == verdict
    return value, verdict


def plain_outcome(case):
    return outcome([written(case.lines), written(case.overrides)], case.formula)


@given(cases(), st.data())
def test_renaming_indices(case, data):
    """Where only letters tie a draw to a loop, other letters are refused. They never give another value."""
    files = [written(lines, lambda: data.draw(LETTERS)) for lines in (case.lines, case.overrides)]
    assert len({plain_outcome(case), outcome(files, case.formula)} - {None}) <= 1


@given(st.data())
def test_letters_do_not_matter_where_data_flow_ties_the_draws(data):
    lines = [WALK[0][1], WALK[1][1], data.draw(st.sampled_from(WALK[2][:4])), *(row[0] for row in WALK[3:])]
    formula = data.draw(st.sampled_from(["E(X[t+1] given t)", "E(X[2] given 1)", "E(X[2] + Z given t)"]))
    renamed = outcome([written(lines, lambda: data.draw(LETTERS))], formula)
    assert renamed and renamed == outcome([written(lines)], formula)


# The rounds of a method with local steps, where the order of two draws in one round can be told.
ROUNDS = [
    ["let X[0] = 0"],
    ["let X[t+1] = Y[t,2] + B[t]", "let X[t+1] = Y[t,2]*B[t] + V[t,2]"],
    ["let Y[t,0] = X[t]", "let Y[t,0] = X[t] + B[t]", "let Y[t,0] = V[t,2]"],
    ["let Y[t,k+1] = Y[t,k] + U[k,t]", "let Y[t,k+1] = Y[t,k] + U[k,t]*B[t]"],
    ["let V[t,0] = 0", "let V[t,0] = B[t]"],
    ["let V[t,j+1] = V[t,j] + H[t,j]"],
    ["draw U[k,t] ~ coin(1/3)", "draw U[k,t] ~ coin(1/(2 + Y[t,k]^2))"],
    ["draw B[t] ~ coin(1/4)", "draw B[t] ~ coin(1/(2 + X[t]^2))", "draw B[t] ~ coin(1/(2 + U[1,t]))"],
    ["draw H[t,j] ~ coin(1/5)"],
    ["draw Z ~ coin(2/3)"],
    ["let W[0] = Z", "let W[0] = 0"],
    ["let W[t+1] = W[t] + B[t]"],
]
IDLE = ["W[2]^2 >= 0", "X[t]^2 + W[t]^2 >= 0", "(Z*X[2])^2 >= 0", "(Y[t,k] + B[t])^2 >= 0"]


@st.composite
def rounds(draw):
    lines = draw(st.permutations([draw(st.sampled_from(row)) for row in ROUNDS]))
    inner = ["X[t+1] given t, k", "Y[t,k+1] given t, k", "U[k,t] + B[t] given t, k", "X[1] given 0, 1"]
    return Case(lines, [], f"E({draw(st.sampled_from(inner) | st.just('X[t+1] + Z given t'))})")


@given(cases() | rounds(), st.data())
def test_reordering_all_lines(case, data):
    for lines in (data.draw(st.permutations(case.lines)), case.lines[::-1]):
        assert plain_outcome(case._replace(lines=lines)) == plain_outcome(case)


@settings(max_examples=80)
@given(cases() | rounds(), st.sampled_from(IDLE))
def test_adding_a_hypothesis_that_always_holds(case, idle):
    """It may bring a doubt to light. It never gives a value where there was none, or another value."""
    assert plain_outcome(case._replace(lines=[*case.lines, f"assume idle: {idle}"])) in (
        plain_outcome(case),
        None,
    )


@given(st.permutations(["mu", "μ", "µ", "𝜇", "L", "𝐿", "ℒ"]), st.data())
def test_respelling_a_bound_name(letters, data):
    outer, inner = letters[:2]
    formula = data.draw(
        st.sampled_from(["sum({1}*{0} for {1} in 1..2)", "F(3)", "norm([{1}*{0} for {1} in 3..3])"])
    )
    lines = [f"let {outer} = 2", f"let F({inner}) = {inner}*{outer}"]
    assert outcome([lines], formula.format(outer, inner)) in (None, outcome([[]], "6"))


@given(cases(), st.data())
def test_adding_unread_lines(case, data):
    lines = written(case.lines)
    for line in data.draw(st.lists(st.sampled_from(UNREAD), min_size=1, unique=True)):
        lines.insert(data.draw(st.integers(0, len(lines))), line.format(**data.draw(LETTERS)))
    assert outcome([lines, written(case.overrides)], case.formula) == plain_outcome(case)


@given(cases() | rounds(), st.data())
def test_splitting_a_file(tmp_path_factory, case, data):
    folder, lines = tmp_path_factory.mktemp("split"), written(case.lines)
    cut = data.draw(st.integers(0, len(lines)))
    # The file that is used comes first, so this also moves lines.
    files = [[INDICES, *lines[cut:]], [*lines[:cut], 'use "0"']]
    for n, own in enumerate(files):
        (folder / f"{n}.thm").write_text("\n".join(own))
    top = [f'use "{(folder / "1").as_posix()}"', *written(case.overrides)]
    assert outcome([top], case.formula) == plain_outcome(case)
