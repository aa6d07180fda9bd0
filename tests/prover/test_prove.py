import pickle
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cvc5
import pytest

from verify.effort import Effort, OutOfTime
from verify.instance.judge import judge
from verify.language import text
from verify.language.load import load, loads
from verify.language.tree import number, walk
from verify.prover import prove, side_conditions, warnings
from verify.prover.session import Session

ROOT = Path(__file__).parents[2]
SHARED = sorted((ROOT / "tests/cases/facts").glob("*.thm"))
SCAFFOLD = [ROOT / f"statements/scaffold/{name}.thm" for name in ("convex", "nonconvex")]


def certify(statement):
    return statement, judge(statement, Effort(10**7))


def finding(statement, claim=None, work=2 * 10**7):
    statement = loads(statement) if isinstance(statement, str) else statement
    return prove(statement.focused(claim or next(iter(statement.claims))), Effort(work), certify)


def bundled(name):
    file, claim = name.split("/")
    return load(ROOT / f"benchmarks/facts/{file}.thm"), claim


@pytest.mark.parametrize("path", SHARED, ids=lambda path: path.stem)
def test_shared_facts(path):
    statement = load(path)
    found = finding(statement)
    assert found.verdict == statement.expected["fact"]
    if found.witness:
        assert certify(loads(text.statement(found.witness)))[1].verdict == found.verdict


@pytest.mark.parametrize(
    "name",
    [
        "steps/with_infinity",
        "steps/no_integer",
        "steps/tuned_step",
        "exponentials/contraction_exp",
        "exponentials/weights_at_one",
        "sums/second_half",
        "sums/odd_half",
        "sequences/unrolled",
        "sequences/unrolled_without_noise",
        "sequences/closed_form",
        "sequences/weighted",
        "sequences/past_the_end",
        "vectors/variance_split",
        "vectors/weighted_jensen",
        "vectors/only_on_a_line",
        "functions/contraction",
        "functions/perturbed",
        "rates/convex_case",
        "rates/by_noise",
    ],
)
def test_one_fact_for_each_method(name):
    statement, claim = bundled(name)
    assert finding(statement, claim).verdict == statement.expected[claim]


def test_a_proof_names_only_the_hypotheses_that_it_needs():
    found = finding("real x, y\nassume a: x > 1\nassume b: y > x\nassume c: x < 9\nclaim c1: y^2 > 1")
    assert (found.verdict, found.used, found.method) == ("proved", ("a", "b"), "polynomial arithmetic")
    assert pickle.loads(pickle.dumps(found)) == found


def test_vacuous_names_a_smallest_conflict():
    found = finding(
        "real x, y\nassume a: x > 1\nassume b: y > 0\nassume c: x*y < 0\nassume e: y < 5\nclaim f: x > y"
    )
    assert (found.verdict, found.used) == ("vacuous", ("a", "b", "c"))


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("claim c: x/x == 1", "undefined"),
        ("claim c: 0*(1/x) == 0", "undefined"),
        ("claim c: sqrt(x)^2 == x", "undefined"),
        ("claim c: x != 0 implies x/x == 1", "proved"),
        ("claim c: x == 0 or x/x == 1", "proved"),
        ("claim c: 1/x > 0", "refuted"),
        ("claim c: 1/x != 7", "refuted"),
        ("claim c: x^0 == 1", "proved"),
        ("claim c: x^2 == 2 implies x < 1", "refuted"),
        ("vector v\nlet X[0] = v\nlet X[t+1] = X[t]/x\nclaim c: norm(X[2]) >= 0", "undefined"),
        ("draw Z ~ coin(1/2)\nassume a: x > 0 and E(Z) <= x\nclaim c: x^3 > 0", "proved"),
        ("claim c: (-1)^x <= 1", "undefined"),
        ("claim c: n > 0 implies 1/n > 0", "proved"),
        ("claim c: sum(1 for r in 5..2) == 0", "proved"),
        ("let h = 1/x\nclaim c: x^2 >= 0", "proved"),
        ("assume a: 1/x > 0\nassume b: x > 0\nclaim c: x > 0", "undefined"),
        ("assume b: x > 0\nassume a: 1/x > 0\nclaim c: x > 0", "proved"),
        ("let a[0] = 1\nlet a[t+1] = a[t]/(t - 50)\nclaim c: n >= 0 implies a[n]^2 >= 0", "not proved"),
        ("function f\nassume a: smooth(f, x) and convex(f, n)\nclaim c: n <= x", "not proved"),
        ("index i < n\nfunction f[i]\nassume a: convex(f[i], x)\nclaim c: x >= 0", "not proved"),
        ("function f\nvector v\nclaim c: norm(grad(f, v)) >= 0", "not proved"),
        ("let d = n - 5\nclaim c: n >= 5", "not proved"),
        ("let d = n - 5\nassume a: n >= 6\nclaim c: d >= 1", "proved"),
        ("claim c: exp(-d)*d^10 <= O(1)", "not refuted"),
        ("index t < 2\ndraw B[t] ~ coin(1/2)\nassume h: B[-1] >= 0\nclaim c: x*x >= 0", "not proved"),
        ("index t < 2\ndraw B[t] ~ coin(1/2)\nassume h: B[1] >= 0\nclaim c: x*x >= 0", "proved"),
        ("draw B ~ uniform(5/2)\nassume h: B >= 0\nclaim c: x*x >= 0", "not proved"),
        ("vector v\nassume g: 0 <= x <= d\nassume h: norm(top(v, x)) >= 0\nclaim c: x >= 0", "not proved"),
        ("let a[0] = inf\nlet a[t+1] = min(a[t], x)\nclaim c: n >= 0 implies a[n] - a[n] == 0", "not proved"),
        ("assume a: n >= 1\nclaim c: x >= n implies x <= O(n)", "refuted"),
        ("assume a: n >= 1\nclaim c: x <= n implies x <= O(n)", "proved"),
    ],
)
def test_nothing_hides_where_a_claim_is_undefined_or_false(body, verdict):
    found = finding(f"real x\ninteger n\n{body}", work=5 * 10**6).verdict
    assert found != verdict.removeprefix("not ") if verdict.startswith("not ") else found == verdict


@pytest.mark.parametrize(
    "name", ["rates/hidden_log", "rates/extra_epsilon", "rates/constant_in_exp", "rates/log_at_one"]
)
def test_a_refuted_rate_replays(name):
    found = finding(*bundled(name))
    again = finding(text.statement(found.witness))
    assert (found.verdict, again.verdict, again.reason) == ("refuted", "refuted", found.reason)


def test_a_rates_constant_is_enough():
    found = finding("integer T\nassume a: T >= 1\nclaim c: 3/T + 5/T^2 <= O(1/T)")
    assert found.verdict == "proved"
    assert 8 <= found.constant <= 64


def test_a_spent_budget_passes_through():
    with pytest.raises(OutOfTime):
        prove(load(SHARED[0]).focused("fact"), Effort(10**7, deadline=0), certify)


def mutants(statement):
    """Each with a nudged constant, a flipped strictness or a dropped hypothesis."""

    def variants(tree):
        if tree.op == "number":
            yield from (number(tree.value * Fraction(k, 10)) for k in (9, 11) if tree.value > 1)
        if tree.op in ("le", "ge", "lt", "gt"):
            yield replace(tree, op=tree.op[0] + "et"[tree.op[1] == "e"])
        for n, arg in enumerate(tree.args):
            if tree.op == "and":
                yield replace(tree, args=tree.args[:n] + tree.args[n + 1 :])
            for other in variants(arg):
                yield replace(tree, args=(*tree.args[:n], other, *tree.args[n + 1 :]))

    for field in ("claims", "hypotheses"):
        formulas = getattr(statement, field)
        for name, formula in formulas.items():
            for tree in variants(formula.tree):
                yield replace(statement, **{field: {**formulas, name: replace(formula, tree=tree)}})


@pytest.mark.parametrize("name", ["contraction", "integer_gap", "power_above_exp", "drift_factor"])
def test_no_mutant_with_a_counterexample_is_proved(name, monkeypatch):
    """The hunt is switched off for the proof, or it would hide a wrong one."""
    statement, broken = load(ROOT / f"tests/cases/facts/{name}.thm"), 0
    assert any(part.op == "number" for part in walk(statement.claims["fact"].tree))
    for mutant in mutants(statement):
        if finding(mutant, work=200_000).verdict in ("refuted", "undefined"):
            broken += 1
            with monkeypatch.context() as patch:
                patch.setattr("verify.prover.inquiry.Inquiry.hunt", lambda *args, **options: None)
                assert finding(mutant, work=200_000).verdict != "proved", text.statement(mutant)
    assert broken >= 2


def second_opinion(query):
    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("rlimit", "20000")
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, f"(set-logic ALL){query.text()}", "query")
    while not (command := parser.nextCommand()).isNull():
        command.invoke(solver, parser.getSymbolManager())
    return str(solver.checkSat())


@pytest.mark.parametrize("name", ["steps/lag_weight", "exponentials/bernoulli", "rates/lower_order"])
def test_cvc5_confirms_the_queries(name, monkeypatch):
    queries, used = set(), Session.used

    def recording(session, *args):
        queries.update(step.query for step in session.steps if step.query)
        return used(session, *args)

    monkeypatch.setattr(Session, "used", recording)
    assert finding(*bundled(name)).verdict == "proved"
    assert set(map(second_opinion, queries)) == {"unsat"}


@pytest.mark.parametrize("path", SCAFFOLD, ids=lambda path: path.stem)
def test_scaffold_is_defined(path):
    statement = load(path)
    facts = {
        fact.condition: fact.verdict for fact in side_conditions(statement.focused("bound"), Effort(10**7))
    }
    assert set(facts.values()) == {"proved"}
    assert {"K*S != 0", "0 <= S <= N"} <= facts.keys()
    assert {"h*W != 0", "h*T != 0"} & facts.keys()
    assert finding(statement, "bound").verdict == "open"
    assert warnings(statement, Effort(10**7)) == []


@pytest.mark.parametrize("claim", ["contraction", "weights"])
def test_scaffolds_side_facts(claim):
    assert finding(load(SCAFFOLD[0]), claim).verdict == "proved"


def test_a_side_condition_that_fails_comes_with_a_point():
    source = "real mu\nassume a: mu >= 0\ndraw Z ~ coin(1/2)\nclaim c: E(Z/mu) >= 0"
    (fact,) = side_conditions(loads(source).focused("c"), Effort(10**7))
    assert (fact.condition, fact.verdict) == ("mu != 0", "open")
    assert certify(fact.candidates[0])[1].verdict == "undefined"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("integer S, N\nassume a: 0 < S <= N\nassume b: S/N >= 1\nclaim c: S > 0", "every case with S < N"),
        ("real x, y\nassume a: x > 0\nclaim c: x >= 0", "`y` is declared"),
        ("integer T\nclaim c: sum(t for t in 0..T) >= 0", "no hypothesis constrains `T`"),
    ],
)
def test_warnings(source, words):
    (warning,) = warnings(loads(source), Effort(10**7))
    assert words in warning
