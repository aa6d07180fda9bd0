import pickle
from pathlib import Path

import pytest

from verify.effort import Effort, OutOfTime
from verify.instance.judge import judge
from verify.kernel.certificate import replay
from verify.language import text
from verify.language.load import load, loads
from verify.tactics.decide import decide
from verify.tactics.definedness import side_conditions
from verify.tactics.warnings import warnings

ROOT = Path(__file__).parents[2]
SHARED = sorted((ROOT / "tests/cases/facts").glob("*.thm"))
SCAFFOLD = [ROOT / f"statements/scaffold/{name}.thm" for name in ("convex", "nonconvex")]


def certify(statement):
    return statement, judge(statement, Effort(10**7))


def finding(statement, claim=None, work=2 * 10**7):
    statement = loads(statement) if isinstance(statement, str) else statement
    return decide(statement.focused(claim or next(iter(statement.claims))), Effort(work), certify)


def bundled(name):
    file, claim = name.split("/")
    return load(ROOT / f"benchmarks/facts/{file}.thm"), claim


@pytest.mark.parametrize("path", SHARED, ids=lambda path: path.stem)
def test_shared_facts(path):
    statement = load(path)
    found = finding(statement)
    assert found.verdict == statement.expected["fact"]
    if found.verdict in ("proved", "vacuous"):
        assert replay(found.certificate).verdict == found.verdict
    if found.witness:
        assert certify(loads(text.statement(found.witness)))[1].verdict == found.verdict


@pytest.mark.parametrize(
    "name",
    [
        "steps/with_infinity",
        "steps/no_integer",
        "exponentials/weights_at_one",
        "sums/odd_half",
        "sequences/unrolled_without_noise",
        "sequences/past_the_end",
        "vectors/only_on_a_line",
        "rates/by_noise",
    ],
)
def test_one_fact_for_each_method(name):
    """Those that are proved are in `test_soundness`."""
    statement, claim = bundled(name)
    assert finding(statement, claim).verdict == statement.expected[claim]


def test_a_proof_names_only_the_hypotheses_that_it_needs():
    found = finding("real x, y\nassume a: x > 1\nassume b: y > x\nassume c: x < 9\nclaim c1: y^2 > 1")
    assert (found.verdict, found.method) == ("proved", "polynomial arithmetic")
    assert replay(found.certificate).used == ("a", "b")
    assert pickle.loads(pickle.dumps(found)) == found


def test_vacuous_names_a_smallest_conflict():
    found = finding(
        "real x, y\nassume a: x > 1\nassume b: y > 0\nassume c: x*y < 0\nassume e: y < 5\nclaim f: x > y"
    )
    assert (found.verdict, replay(found.certificate).used) == ("vacuous", ("a", "b", "c"))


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


@pytest.mark.parametrize("name", ["rates/hidden_log", "rates/constant_in_exp", "rates/log_at_one"])
def test_a_refuted_rate_replays(name):
    found = finding(*bundled(name))
    again = finding(text.statement(found.witness))
    assert (found.verdict, again.verdict, again.reason) == ("refuted", "refuted", found.reason)


@pytest.mark.parametrize(
    ("claim", "verdict", "method"),
    [
        ("a[0] <= x*a[1] + a[2] implies a[0]/x <= a[1] + a[2]/x", "proved", "scaling a fact"),
        ("a[0] <= x*a[1] + a[2] implies -a[0]/x <= -a[1] - a[2]/x", "refuted", "replay"),
        ("x^3*a[0] + 1 > 0", "proved", ""),
    ],
)
def test_steps_on_a_family(claim, verdict, method):
    source = "real x\ninteger n\nindex t < n\nreal a[t]\nassume h: x > 0 and n >= 3\nassume g: a[t] >= 0"
    found = finding(f"{source}\nclaim c: {claim}")
    assert found.verdict == verdict
    assert method in found.method


TUNED = """real D, L, sigma, M, T
assume signs: D > 0 and L > 0 and sigma > 0 and M >= 1 and T >= 1
let gamma = min(1/L, (D^2/(sigma^2*T))^(1/3), D*sqrt(M)/(sigma*sqrt(T)))
let Y = sigma*D/sqrt(M*T)
let X = (sigma^2*D^4/T^2)^(1/3)
"""


@pytest.mark.parametrize("bound", ["Y + X + L*D^2", "L*D^2 + X + Y"])
def test_summands_are_matched_in_any_order(bound):
    found = finding(f"{TUNED}claim c: gamma^2*sigma^2 + gamma*sigma^2/M + D^2*gamma*L^2 <= {bound}")
    assert found.verdict == "proved"


def test_summands_are_not_paired_in_a_premise():
    assert finding("real x, y\nclaim c: x + y <= 2*x + 3 implies x <= 2*x").verdict == "refuted"


def test_a_hunt_reaches_the_edge_of_a_premise():
    statement = load(ROOT / "statements/local_sgd/g_coefficients.thm")
    assert finding(statement, "g_sign").verdict == "refuted"


def test_a_rates_constant_is_enough():
    found = finding("integer T\nassume a: T >= 1\nclaim c: 3/T + 5/T^2 <= O(1/T)")
    assert found.verdict == "proved"
    assert 8 <= found.constant <= 64


def test_a_spent_budget_passes_through():
    with pytest.raises(OutOfTime):
        decide(load(SHARED[0]).focused("fact"), Effort(10**7, deadline=0), certify)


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


@pytest.mark.parametrize("bound", ["y >= 17*10^307 and x = 0", "y >= exp(x) and x >= 709.5"])
def test_a_point_near_the_largest_float(bound):
    assert finding(f"real x, y\nassume h: {bound}\nclaim c: y < 0").verdict in ("refuted", "open")
