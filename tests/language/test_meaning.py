"""What `given`, a declared range, a free index and `use` mean."""

import json
import os

import pytest
from support import CASES, judged

import verify
from verify.errors import InputError
from verify.kernel.certificate import replay
from verify.language import text
from verify.language.load import load, loads

WALK = "index t < 2, i < 2\nlet X[0] = 0\ndraw G[t] ~ coin(1/2)\nlet X[t+1] = X[t] + G[t]\n"
LATER = "let W[0] = X[2]\ndraw H[s] ~ coin(1/2)\nlet W[s+1] = W[s] + H[s]\n"
BESIDE = "let W[0] = 0\ndraw H[s] ~ coin(1/2)\nlet W[s+1] = W[s] + H[s]\n"


def verdict(source):
    (result,) = verify.parse(source).check(effort=0.1).results
    return result.verdict


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("script_letter", "refuted"),
        ("given_unrelated_recurrence", "refuted"),
        ("given_binds_other_loop", "proved"),
        ("override_index_name", "refuted"),
        ("override_lifts_range", "undefined"),
        ("free_index", "proved"),
    ],
)
def test_faults(name, expected):
    (result,) = verify.load(CASES / "faults" / f"{name}.thm").check().results
    assert result.verdict == expected


@pytest.mark.parametrize(
    "source",
    [
        WALK + "claim c: E(G[t] given t) == 1/2 and E(G[t] given t+1) == G[t]",
        WALK + "claim c: E(G[0] + G[1] given 1) == G[0] + 1/2",
        WALK + "let A[0] = 0\nlet A[s+1] = A[s] + X[s+1]\nclaim c: E(A[2] given 1) == 2*X[1] + 1/2",
        WALK + BESIDE + "claim c: E(X[t+1] + W[t+1] given t) == X[t] + W[t] + 1",
        WALK + BESIDE.replace("[s", "[t") + "claim c: E(X[2] + W[2] given 1) == X[1] + W[1] + 1",
        WALK + LATER + "index q < 2\nclaim c: E(W[q+1] given q) == W[q] + 1/2",
        WALK + LATER + "index s < 2\nclaim c: E(W[2] given s) == W[s] + (2 - s)/2",
        WALK + LATER + "claim c: E(W[2] - X[t] given t) == 2 - t/2",
        WALK + "draw R ~ coin(1/2)\nclaim c: E(X[t+1] + R given t) == X[t] + 1",
        WALK + "draw H[i] ~ coin(1/2)\nclaim c: E(X[t+1] + sum(H[i] for i) given t) == X[t] + 3/2",
        WALK.replace("X[0] = 0", "X[0] = sum(A[i] for i)")
        + "draw A[i] ~ coin(1/2)\nclaim c: E(X[1] given 0) == X[0] + 1/2",
        "index t < 2, i < 2\nlet w[0] = 1\nlet w[i+1] = w[i]/2\ndraw G[i,t] ~ coin(1/2)\nlet X[0] = 0\n"
        "let X[t+1] = X[t] + sum(w[i]*G[i,t] for i)\nclaim c: E(X[t+1] given t) == X[t] + 3/4",
        "index r < 2, k < 2\ndraw G[k,r] ~ coin(1/2)\n"
        "claim c: E(G[k,r] given r, k) == 1/2 and E(G[k,r] given r, k+1) == G[k,r]",
        "index t < 2\nlet X[0] = 1\nlet X[t+1] = X[t]/2\nclaim c: E(X[t+1] given t) == X[t]/2",
    ],
)
def test_given(source):
    assert judged(source).verdict == judged(text.statement(loads(source))).verdict == "proved"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (WALK + BESIDE + "claim c: E(X[2] + W[2] given 1) > 0", "the steps of `X` or of `W`"),
        (WALK + BESIDE + "claim c: E(X[t] + W[2] given t) > 0", "whether `H` is drawn before, in or after"),
        (WALK + LATER + "claim c: E(W[2] given 1) > 0", "ambiguous"),
        (WALK + LATER.replace("[s", "[t") + "claim c: E(W[t+1] given t) > 0", "whether `G` is drawn"),
        (WALK + "draw H[s] ~ coin(1/2)\nclaim c: E(X[t] + H[0] given t) > 0", "whether `H` is drawn"),
        (
            "index t < 2\ndraw G[a,b] ~ coin(1/2)\nclaim c: E(G[t,t] given t) > 0",
            "more than one index of `G`",
        ),
        (WALK + "draw Z ~ coin(1/2)\nclaim c: E(Z given t) > 0", "names no loop"),
        ('use "scaffold/convex"\nclaim c: E(Y[r,k,i] given k) == x0', "from the outermost in"),
    ],
)
def test_given_is_refused_where_it_is_in_doubt(source, cause):
    with pytest.raises(InputError, match=cause):
        loads(source)


ROUND = """index r < 2, k < 2
let X[0] = 0
let Y[r,0] = X[r]
let Y[r,k+1] = Y[r,k] + G[r,k]
let X[r+1] = Y[r,2] + B[r]
"""
ROUND_DRAWS = ["draw B[r] ~ coin(1/2)\n", "draw G[r,k] ~ coin(1/2)\n"]


@pytest.mark.parametrize("draws", [ROUND_DRAWS, ROUND_DRAWS[::-1]])
@pytest.mark.parametrize(
    "body",
    [
        "X[1] given 0, 1",
        "X[r+1] given r, k",
        "X[2] given r, k",
        "sum(B[q] for q in 0..r) + G[r,k] given r, k",
    ],
)
def test_the_order_of_lines_settles_no_given(draws, body):
    for line in (f"claim c: E({body}) > 0", f"assume h: E({body}) > 0\nclaim c: 1 > 0"):
        with pytest.raises(InputError, match=r"whether `B` is drawn before.* after the loop of `G`"):
            loads(ROUND + "".join(draws) + line)


@pytest.mark.parametrize("draws", [ROUND_DRAWS, ROUND_DRAWS[::-1]])
@pytest.mark.parametrize(
    ("change", "claim"),
    [
        ("", "E(X[r+1] given r) == X[r] + 3/2"),
        ("", "E(Y[r,k+1] given r, k) == Y[r,k] + 1/2"),
        ("", "E(Y[r+1,2] given r+1, 1) == Y[r+1,1] + 1/2"),
        ("", "E(Y[6,1] - Y[6,0] given 6, 0) == 1/2"),
        ("", "E(sum(B[q] for q in 0..r-1) + G[r,k] given r, k) == sum(B[q] for q in 0..r-1) + 1/2"),
        ("let Y[r,0] = X[r] + 0*B[r]", "E(X[1] given 0, 1) == G[0,0] + 1/2 + B[0]"),
        ("draw B[r] ~ coin(1/2 + 0*Y[r,2])", "E(X[1] given 0, 1) == G[0,0] + 1"),
    ],
)
def test_a_given_inside_a_round_that_data_flow_settles(draws, change, claim):
    statement = verify.parse(ROUND + "".join(draws)).extend(f"{change}\nclaim c: {claim}").statement
    assert judged(text.statement(statement)).verdict == "proved"


def test_noise_that_reads_a_draw_settles_its_side():
    source = f"""{ROUND}draw B[r] ~ coin(1/2)
draw G[r,k] ~ oracle(0, 1)
noise G[r,k] = {{B[r]: 1/2, -B[r]: 1/2}}
claim c: E(X[1] given 0, 1) == G[0,0] + B[0]"""
    assert judged(source).verdict == "proved"


def test_scaffold_may_condition_on_a_local_step():
    claim = "E(Y[r,k+1,i] given r, k) == x0"
    assert loads(f'use "scaffold/nonconvex"\nclaim c: {claim}').timeline.given


@pytest.mark.parametrize(
    ("lines", "idle"),
    [
        ("draw Z ~ coin(1/2)\nlet W[0] = Z\nlet W[t+1] = W[t] + G[t]\n", "W[2] <= 100"),
        (BESIDE + "let Z = W[2]\n", "X[t] + W[t] <= 100"),
    ],
)
@pytest.mark.parametrize(
    "shape", ["assume h: {idle}\nclaim c: {c}", "assume h: {idle}\nassume g: {c}\nclaim c: 1 > 0"]
)
def test_a_hypothesis_moves_no_draw_past_a_given(lines, idle, shape):
    with pytest.raises(InputError, match="ambiguous"):
        loads(WALK + lines + shape.format(idle=idle, c="E(X[t] + Z given t) == X[t] + 1/2"))


@pytest.mark.parametrize("joint", ["and", "implies"])
def test_nor_does_another_part_of_the_claim(joint):
    source = WALK + "draw Z ~ coin(1/2)\nlet W[0] = Z\nlet W[t+1] = W[t] + G[t]\n"
    with pytest.raises(InputError, match="when `Z` is drawn"):
        loads(source + f"claim c: W[2] <= 100 {joint} E(X[t] + Z given t) == X[t] + 1/2")
    assert (
        judged(source + f"claim c: W[2] <= 100 {joint} E(X[t+1] given t) == X[t] + 1/2").verdict == "proved"
    )


def test_an_override_never_shifts_a_draw_in_time():
    base = verify.parse("index t < 2, i < 2\ndraw G[0,i] ~ coin(1/3)")
    top = "draw G[t,0] ~ coin(1/2)\nlet X[0] = 0\nlet X[t+1] = X[t] + G[t,0]\nclaim c: "
    assert judged(text.statement(base.extend(top + "E(X[2]) == 1").statement)).verdict == "proved"
    with pytest.raises(InputError, match="replace the whole of the older rule"):
        base.extend(top + "E(X[t+1] given t) == X[t] + 1/2").check()
    whole = base.extend("draw G[t,i] ~ coin(1/3)").extend(top + "E(X[t+1] given t) == X[t] + 1/2")
    assert judged(text.statement(whole.statement)).verdict == "proved"


@pytest.mark.parametrize("letter", ["t", "none", "short", "long", "undeclared"])
@pytest.mark.parametrize("claim", ["E(X[3]^2) <= 3", "E(X[3]^2) > 3", "E(X[t+1]^2 given t) <= X[t]^2 + 1"])
@pytest.mark.parametrize(
    "noise",
    [
        "noise G[a] = {a: 1/2, -a: 1/2}",
        "noise G[0] = {0: 1}\nnoise G[1] = {0: 1}\nnoise G[a+2] = {2: 1/2, -2: 1/2}",
        "noise G[a] = if a < 2 then {0: 1} else {1: 1}",
    ],
)
def test_inadmissible_noise_that_is_read_supports_no_verdict(letter, claim, noise):
    source = f"index t < 3, none < 0, short < 2, long < 9\ndraw G[{letter}] ~ oracle(0, 1)\n{noise}\n"
    source += f"let X[0] = 0\nlet X[t+1] = X[t] + G[t]\nclaim c: {claim}"
    assert judged(source).verdict in ("vacuous", "open")


@pytest.mark.parametrize(
    ("law", "words"),
    [
        ("coin(1/2)", "C is 0"),
        ("{1: 1/2, -3: 1/2}", "C is -3"),
        ("{7: 0, 1: 1/2, 5: 1/2}", "C takes the 2nd of its 2 possible values"),
        ("oracle(0, 1)\nnoise C = {1: 1/2, -1: 1/2}", "C has the error -1"),
    ],
)
def test_a_path_names_values(law, words):
    assert judged(f"draw C ~ {law}\nclaim c: C == 1").reason.endswith(f"on the path where {words}")


def test_another_claim_has_no_say():
    source = WALK + "draw Z ~ coin(1/2)\nlet W[0] = Z\nlet W[t+1] = W[t] + G[t]\n"
    source += "claim c: E(X[t+1] + Z given t) == X[t] + 1\nclaim other: E(W[t+1] given t) == W[t] + 1/2"
    assert judged(source, "c").verdict == judged(source, "other").verdict == "proved"
    assert verify.parse(source).evaluate("E(E(X[1] + Z given 0)^2)") == 1


@pytest.mark.parametrize("unread", ["", "let w[0] = 1\nlet w[i+1] = w[i]/2"])
def test_what_noise_may_read_follows_data_flow(unread):
    source = f"""index t < 2, i < 2
{unread}
draw G[a,b] ~ oracle(0, 1)
let X[0] = 0
let X[t+1] = X[t] + sum(G[i,t] for i)
claim c: E(X[2]) == 0
noise G[i,t] = if %s > 0 then {{1: 1/2, -1: 1/2}} else {{0: 1}}"""
    assert judged(source % "X[t] + 1").verdict == "proved"
    with pytest.raises(InputError, match="in the same step"):
        loads(source % "G[0,t]")


def test_only_draws_that_are_read_need_an_order():
    assert text.order(load(CASES / "faults" / "no_draws.thm").timeline.run) == ""
    tangled = "draw Z ~ coin(X[2]/2)\ndraw H[t] ~ coin(Z/2 + X[t]/4)\n"
    assert judged(WALK + tangled + "claim c: E(X[2]) == 1").verdict == "proved"
    with pytest.raises(InputError, match="cannot be ordered"):
        loads(WALK + tangled + "claim c: E(H[1]) == 1")


def test_a_long_run_is_carried_whatever_its_letters():
    source = "index t < 10^9\nlet X[0] = 0\ndraw G[a] ~ coin(1/2)\nlet X[b+1] = X[b] + G[b]\n"
    assert judged(source + "claim c: E(X[10^9]) == 10^9/2").verdict == "proved"


@pytest.mark.parametrize(
    ("base", "top"),
    [
        ("let a[0,j] = 1", "let a[i,0] = 2"),
        ("let a[0,j] = 1", "let a[i+1,j] = 2"),
        ("let a[0,j] = 1", "let a[i+1,j] = 2*a[i,j]"),
        ("let a[i,0] = 1", "let a[i,j+1] = a[i,j]"),
        ("", "let a[7,0] = 2"),
    ],
)
@pytest.mark.parametrize("free", ["", " + x^2"])
def test_no_rule_lifts_a_declared_range(base, top, free):
    theorem = verify.parse(f"index i < 2, j < 2\nreal a[i,j], x\n{base}")
    (result,) = theorem.extend(f"{top}\nclaim c: a[7,0]{free} >= 0").check(effort=0.02).results
    assert result.verdict == "undefined"


@pytest.mark.parametrize(("last", "expected"), [("T", "undefined"), ("T-1", "proved")])
def test_a_declared_sequence_ends_with_its_range(last, expected):
    source = "integer T\nindex t < T\nreal a[t]\nassume h: T > 0\nlet a[0] = 1\nlet a[t+1] = a[t]/2\n"
    assert verdict(source + f"claim c: a[{last}] > 0") == expected


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("n > 0 and a[i] >= 0", "refuted"),
        ("a[i] >= 0 and n > 0", "refuted"),
        ("(a[i] >= 0 and n > 0) and 1 > 0", "refuted"),
        ("0 < n <= a[i]", "refuted"),
        ("a[i] >= 0 and j < 1", "refuted"),
        ("n > 0 and 1/n > a[i]", "refuted"),
        ("1/n > 0 and a[i] > 0", "undefined"),
        ("n == 0 and a[i] > 0", "proved"),
        ("all(n > 0 and a[i] >= 0 for i)", "proved"),
        ("all(0 < n <= a[i] for i)", "proved"),
        ("n == 0 implies n > 0 and a[i] >= 0", "proved"),
        ("n > 0 implies a[i] >= 0", "vacuous"),
        ("all(n > 0 implies a[i] >= 0 for i)", "proved"),
    ],
)
def test_a_free_index_quantifies_each_part(formula, expected):
    source = f"integer n\nindex i < n, j < 2\nreal a[i]\nlet n = 0\nclaim c: {formula}"
    printed = [text.statement(loads(source)), text.statement(loads(source).focused("c"))]
    assert {judged(own).verdict for own in (source, *printed)} == {expected}


def test_use_takes_in_only_thm_files(tmp_path):
    (tmp_path / "notes.txt").write_text("hidden words")
    (tmp_path / "notes").write_text("hidden words")
    (tmp_path / "folder.thm").mkdir()
    names = ["notes.txt", "notes", "folder", os.devnull, "a\0b"]
    if os.name == "posix":
        (tmp_path / "link.thm").symlink_to(tmp_path / "notes.txt")
        (tmp_path / "device.thm").symlink_to(os.devnull)
        (tmp_path / "circle.thm").symlink_to(tmp_path / "circle.thm")
        os.mkfifo(tmp_path / "pipe.thm")
        names += ["link", "link.thm", "device", "circle", "pipe"]
    for name in names:
        (tmp_path / "top.thm").write_text(f'use "{name}"')
        with pytest.raises(InputError, match=r"only `\.thm` files"):
            load(tmp_path / "top.thm")
    (tmp_path / "notes.thm").write_text("real a")
    (tmp_path / "top.thm").write_text('use "notes"')
    assert "a" in load(tmp_path / "top.thm").symbols


def test_a_certificate_uses_nothing():
    document = {"format": 1, "statement": 'use "scaffold/convex"', "goals": [], "proved": True, "worst": None}
    with pytest.raises(InputError, match="must stand alone"):
        replay(json.dumps(document))


def test_titles_and_notes_lose_their_control_characters():
    words = "a\x1b[2J\x07\x9b\u202e\x00\tb\x0c\u2028μ"
    statement = loads(f'title "{words}"\nclaim c: 1 > 0\nnote c "{words}"')
    assert text.statement(statement).replace("\n", "").isprintable()
    assert statement.notes["c"]["remark"] == statement.title == loads(text.statement(statement)).title


def test_the_zero_vector_that_a_message_suggests():
    source = (
        "vector x\nlet x = [1]\ndraw Z ~ oracle([0 for j in 0..d-1], 1)\nnoise Z = {[1]: 1/2, [-1]: 1/2}\n"
    )
    assert judged(source + "claim c: E(x + Z) == x").verdict == "proved"
