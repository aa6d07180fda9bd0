"""Proofs that cite other claims, and the `lemmas` section."""

import json
import subprocess
import sys

import pytest
from support import CASES, ROOT, command, results

import verify
from verify.check.methods import by_derivation
from verify.effort import Effort
from verify.kernel.certificate import replay

WALK = """
integer T
index t < T
assume sizes: T > 0
draw Z[t] ~ coin(1/2)
let X[0] = 0
let X[t+1] = X[t] + Z[t]
"""
STEP = "claim step: E(X[t+1]) <= E(X[t]) + 1/2\n"
BOUND = "claim bound: E(X[T]) <= T/2\n"
# True, but the prover knows too little of a sine to show it.
WAVE = "claim bound: E(sin(X[T])) <= T/2\n"


def checked(lines, claim=None):
    return verify.parse(WALK + lines).check(claim, effort=0.01)


def test_a_proof_names_the_claims_that_it_cites_in_any_order():
    found = checked(BOUND + "claim spare: E(Z[0]^2) <= 1\n" + STEP)
    assert [(r.verdict, r.uses, r.follows_from, r.gap) for r in found.results] == [
        ("proved", ("step",), (), None),
        ("proved", (), (), None),
        ("proved", (), (), None),
    ]
    established = replay(found["bound"].certificate)
    assert (established.claim, established.verdict) == ("bound", "proved")
    assert not found["bound"].confirmed


def test_one_claim_asked_for_still_cites_the_others(tmp_path):
    done = command("check", "-", "--claim", "bound", "--json", cwd=tmp_path, stdin=WALK + STEP + BOUND)
    (row,) = results(done)
    assert (row["verdict"], row["uses"], row["follows_from"], row["gap"]) == ("proved", ["step"], [], None)


def test_claims_that_follow_from_each_other_stay_open():
    found = checked(WAVE + "claim twice: 2*E(sin(X[T])) <= T")
    assert [(r.verdict, r.follows_from, r.uses, r.certificate) for r in found.results] == [
        ("open", ("twice",), (), None),
        ("open", ("bound",), (), None),
    ]
    assert found["bound"].gap == "it follows from `twice`, which is not proved"


def test_a_sum_over_an_empty_range_does_not_stop_the_search():
    statement = verify.load("local_sgd/d_lemma_10d").statement.focused("lemma_10d")
    assert by_derivation(statement, {}, True, Effort(3_000_000)).verdict == "open"


def test_a_constant_under_exp_does_not_stop_the_search():
    source = """real L, mu
vector x
function f
assume a: 0 < mu <= L and smooth(f, L) and convex(f, mu) and convex(f, exp(mu))
claim c: 1 - f(x - grad(f, x)) <= f(x)"""
    assert by_derivation(verify.parse(source).statement, {}, True, Effort(10**6)).verdict == "open"


def test_an_arm_that_meets_its_bound_exactly_does_not_stop_the_search():
    source = """vector y
function f
assume a: smooth(f, 1) and all(max(f(x), norm(x)^2) <= norm(x)^2 for vector x)
claim c: f(y - grad(f, y)) <= -1"""
    assert by_derivation(verify.parse(source).statement, {}, True, Effort(10**6)).verdict == "open"


def test_a_lemma_that_is_cited_twice_has_its_steps_once():
    lines = STEP + "claim twice: E(2*X[t+1]) <= E(2*X[t]) + 1\n"
    steps = json.loads(checked(lines + BOUND)["bound"].certificate)["steps"]
    assert len({json.dumps(step) for step in steps}) == len(steps)


GRADIENTS = "vector v\nfunction f\nassume h: {}\nclaim c: norm(grad(f, v)) <= 1\n"
BOUNDED = "all(norm(grad(f, x)) <= 1 for vector x)"
KINK = "let d = 1\nlet v = [1]\nlet f(x) = abs(x[0])"


def test_a_hypothesis_about_every_gradient_says_that_there_is_one():
    assert verify.parse(GRADIENTS.format(BOUNDED)).check()["c"].verdict == "proved"
    assert verify.parse(GRADIENTS.format(BOUNDED) + KINK).check()["c"].verdict == "vacuous"


@pytest.mark.parametrize(
    "hypothesis",
    [
        f"{BOUNDED} or 1 < 0",
        "norm(grad(f, v)) <= 1",
        "all(any(if i == 0 then norm(x)^2 >= 0 else norm(grad(f, x)) <= 1 for i in 0..1) for vector x)",
    ],
)
def test_no_other_hypothesis_says_so(hypothesis):
    assert (
        verify.parse(GRADIENTS.replace("<= 1\n", ">= 0\n").format(hypothesis)).check(effort=0.01)["c"].verdict
        != "proved"
    )
    assert verify.parse(GRADIENTS.format(hypothesis) + KINK).check()["c"].verdict == "undefined"


def test_a_refuted_lemma_supports_nothing():
    found = checked("claim false: E(sin(X[T])) <= T/4\n" + WAVE)
    assert found["false"].verdict == "refuted"
    bound = found["bound"]
    assert (bound.verdict, bound.follows_from, bound.uses, bound.certificate) == (
        "open",
        ("false",),
        (),
        None,
    )


def test_a_false_claim_after_lemmas_is_only_named(tmp_path):
    source = WALK + WAVE + "lemmas\nclaim false: E(sin(X[T])) <= T/4"
    done = command("check", "-", "--effort", "0.01", cwd=tmp_path, stdin=source)
    assert done.returncode == 0
    assert "no proof: it follows from `false`, which is not proved" in done.stdout
    assert "\n1 open." in done.stdout


def test_a_variant_keeps_its_claims_and_may_reuse_the_names_of_lemmas(tmp_path):
    source = 'use "catalogue/gradient_descent"\nlet V = 2\nlet delta = 1\nclaim decrease: delta < V'
    done = command("check", "-", "--json", cwd=tmp_path, stdin=source)
    rows = {row["claim"]: row for row in results(done)}
    assert done.returncode == 0
    assert {name: row["verdict"] for name, row in rows.items()} == {"bound": "proved", "decrease": "proved"}
    assert "decrease_" in rows["bound"]["uses"]


def test_extend_keeps_the_lemmas_as_use_does():
    theorem = verify.parse(WALK + "lemmas\n" + STEP).extend(BOUND)
    assert theorem.check()["bound"].uses == ("step",)


def test_a_variant_that_breaks_a_lemma_keeps_its_exit_status(tmp_path):
    (tmp_path / "walk.thm").write_text(WALK + BOUND + "lemmas\n" + STEP)
    (tmp_path / "biased.thm").write_text('use "walk"\ndraw Z[t] ~ coin(3/4)\nclaim bound: E(X[T]) <= T')
    done = command("check", "biased.thm", "--effort", "0.01", "--json", cwd=tmp_path)
    (row,) = results(done)
    assert (done.returncode, row["claim"], row["uses"]) == (0, "bound", [])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        *(
            (line, "only `let` and `claim` lines may follow `lemmas`")
            for line in ("assume h: T > 5", "real a", "draw Y ~ coin(1/2)", "expect bound proved", "lemmas")
        ),
        ("claim step: Y[t] >= 0", "unknown name `Y`"),
    ],
)
def test_errors_after_lemmas(line, message):
    source = WALK + BOUND + "lemmas\n" + line
    with pytest.raises(verify.InputError, match=rf"(?s):{len(source.splitlines())}:\d+: {message}"):
        verify.parse(source)


def test_the_other_lines_cannot_read_a_lemmas_names():
    with pytest.raises(verify.InputError, match="unknown name `V`"):
        verify.parse(WALK + "claim c: V >= 0\nlemmas\nlet V = 1")


@pytest.mark.parametrize(
    ("name", "lemma"),
    [
        ("gradient_descent", "decrease"),
        ("nesterov", "decrease"),
        ("sgd", "one_step"),
        ("sgd_relative_noise", "descent"),
        ("sgd_momentum_tracking", "one_step"),
        ("sgd_after_each_step", "one_step"),
        ("page_minibatch", "one_step"),
        ("importance_sampling", "lemma"),
        ("scaffold_sharper", "one_round"),
    ],
)
def test_a_theorem_is_proved_with_a_certificate_that_the_kernel_replays(tmp_path, name, lemma):
    result = verify.load(CASES / "proofs" / f"{name}.thm").check("bound")["bound"]
    assert result.verdict == "proved"
    assert lemma in result.uses
    (path := tmp_path / "bound.json").write_text(result.certificate, "utf-8")
    done = subprocess.run([sys.executable, "-m", "verify.kernel", path], capture_output=True, text=True)
    assert done.returncode == 0
    assert "The claim `bound` holds" in done.stdout


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("gd_long_step_convex", id="a recursion that is not linear"),
        pytest.param("accelerated_gradient_norm", id="the best iterate, with a lemma's weights"),
        pytest.param("sgd_abc_nonconvex", id="constants that no box fits"),
        pytest.param("triple_momentum", id="a power that is spelled otherwise"),
        pytest.param("accelerated_coordinate", id="a hypothesis along a coordinate"),
        pytest.param("random_reshuffling_2", id="two loops and a permutation"),
        pytest.param("sgd_switching_steps", id="two phases"),
    ],
)
def test_each_kind_of_argument_is_found(name):
    result = verify.load(ROOT / "benchmarks" / "theorems" / "true" / f"{name}.thm").check("bound")["bound"]
    assert result.verdict == "proved"


@pytest.mark.parametrize(("name", "claim"), [("clipped_gd", "descent"), ("coordinate_descent", "descent")])
def test_a_step_is_proved_and_not_with_twice_the_gain(name, claim):
    source = (ROOT / "benchmarks" / "theorems" / "true" / f"{name}.thm").read_text("utf-8")
    greedy = source.replace("gamma/2*min", "gamma*min").replace("for j)/(2*d)", "for j)/d")
    statements = [verify.parse(text).statement.focused(claim) for text in (source, greedy)]
    assert [by_derivation(s, {}, True, Effort(3_000_000)).verdict for s in statements] == ["proved", "open"]


@pytest.mark.parametrize(
    "lines",
    [
        "let a[0] = 1\nlet a[t+1] = (1 + sqrt(1 + 4*a[t]^2))/2\nclaim c: a[t] >= (t + 2)/2",
        "assume h: T >= 2 and mod(T, 2) == 0\nclaim c: sum(1/(t - T/2 + 1) for t in T/2..T - 1) <= 1 + log(T/2)",
    ],
)
def test_facts_that_theorems_need(lines):
    assert verify.parse("integer T\nindex t < T\n" + lines).check()["c"].verdict == "proved"
