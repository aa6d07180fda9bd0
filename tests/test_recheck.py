"""sympy's second check of a proof."""

import ast
import json
from dataclasses import replace
from fractions import Fraction

import pytest
from support import ROOT

from verify.algebra import build, terms
from verify.check import claim, methods
from verify.check.tasks import perform
from verify.effort import Effort
from verify.language.load import load, loads
from verify.options import Options
from verify.recheck.opinion import recheck
from verify.report.wording import account
from verify.vocabulary.functions.ceil import Ceil

SYMBOLS = "integer T\nindex t < T, s < T + 1\nreal x, y, a[s]\nvector u, v\n"
STEP = "0 < x <= 1/3 and 0 <= y <= 2 implies 1 - x*y >= 1/3"


def fact(formula, lets=""):
    return loads(f"{SYMBOLS}{lets}\nclaim c: {formula}").focused("c")


def proof(statement):
    found = methods.by_proof(statement, 0, Effort(20_000_000))
    assert found.verdict in ("proved", "vacuous")
    return found.certificate


def answer(certificate, statement):
    text = certificate if isinstance(certificate, str) else json.dumps(certificate)
    return recheck(text, statement, Effort(3_000_000)).answer


def decided(statement):
    """The whole plan, run in this process so that it sees a patched kernel."""
    plan, results = claim.decide(statement, Options()), None
    try:
        while True:
            results = [perform(task, 60, lambda *_: None).value for task in plan.send(results)]
    except StopIteration as stop:
        return stop.value


def test_it_imports_none_of_the_kernels_algebra():
    allowed = ("language", "vocabulary", "recheck", "effort", "errors")
    for path in (ROOT / "verify" / "recheck").glob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        for top, *rest in (module.split(".") for module in modules):
            assert top not in ("flint", "gmpy2", "z3")
            assert top != "verify" or rest[0] in allowed
        names = {getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes}
        assert names.isdisjoint({"sympify", "parse_expr", "eval", "exec", "simplify"})


@pytest.mark.parametrize("name", ["contraction", "weights"])
def test_the_side_facts_of_scaffold_are_confirmed(name):
    result = decided(load(ROOT / "statements/scaffold/convex.thm").focused(name))
    assert (result.verdict, result.confirmed) == ("proved", True)
    assert "confirms the proof" in str(account(result))
    assert "could not confirm" in str(account(replace(result, confirmed=False)))


@pytest.mark.parametrize(
    "formula",
    [
        STEP,
        "x >= 0 and y >= 0 implies sqrt(4*x*y) <= x + y",
        "x > 0 and y > 0 implies min(x, 1/y, 2) <= max(abs(x), 1)",
        "x > 0 implies min(if y > 0 then 1/y else inf, x) <= x",
        "T >= 1 implies ceil(T/2) <= T and mod(T, 3) < 3",
        "x > 0 and y > 0 implies sqrt(7*(x/3 + 2*y)) > 0",
        "exp(x)*exp(y) >= 1 + x + y",
        "0 <= x <= 1 and T >= 0 implies (1 - x)^T <= exp(-x*T)",
        "T >= 0 implies sum(2*j + x for j in 1..T) == T*(T + 1 + x)",
        "T >= 1 implies mean(a[t] - a[t+1] for t) == (a[0] - a[T])/T",
        "x >= 0 implies 3*x <= O(x)",
        "norm(u + v)^2 <= 2*norm(u)^2 + 2*norm(v)^2",
        "x > 1 and x < 0 implies y > 0",
    ],
)
def test_each_kind_of_fact_is_confirmed(formula):
    assert answer(proof(fact(formula)), fact(formula)) == "confirmed"


def test_a_recurrence_is_tied_to_its_rules():
    formula, lets = "T >= 0 implies w[T] == T*x", "let w[0] = 0\nlet w[t+1] = w[t] + {}"
    certificate = proof(fact(formula, lets.format("x")))
    assert answer(certificate, fact(formula, lets.format("x"))) == "confirmed"
    assert answer(certificate, fact(formula, lets.format("2*x"))) != "confirmed"


@pytest.mark.parametrize(
    ("old", "new"),
    [(">= 1/3", ">= 1/2"), (">= 1/3", "> 1/3"), (">= 1/3", "<= 1/3"), ("<= 2", "<= 3"), ("0 < x", "-1 < x")],
)
def test_a_proof_of_another_statement_is_disputed(old, new):
    assert answer(proof(fact(STEP)), fact(STEP.replace(old, new))) == "disagrees"


@pytest.mark.parametrize("factor", [-1, Fraction(3, 2)])
def test_no_changed_coefficient_of_a_sign_step_is_confirmed(factor):
    statement = fact(STEP)
    text = proof(statement)
    steps = [step for step in json.loads(text)["steps"] if step["rule"] == "sign"]
    weights = {weight["term"] for step in steps for weight, _ in step["of"][0]}
    assert weights
    for number in weights:
        document = json.loads(text)
        first = document["terms"][number]["poly"][0]
        first[0] = str(Fraction(first[0]) * factor)
        assert answer(document, statement) == "disagrees"


def test_each_step_must_give_what_it_says():
    statement = fact(STEP)
    text = proof(statement)
    for number, step in enumerate(json.loads(text)["steps"]):
        document = json.loads(text)
        document["terms"].append({"op": "or"})
        document["steps"][number]["gives"] = len(document["terms"]) - 1
        if step["rule"] == "propagate":
            document["steps"][number] = {**step, "of": [step["of"][0], []]}
        assert answer(document, statement) == "disagrees"


def test_z3_a_worst_case_and_too_much_work_are_not_confirmed():
    statement = fact(STEP)
    document = json.loads(proof(statement))
    assert recheck(json.dumps(document), statement, Effort(100)).answer == "cannot confirm"
    assert answer({**document, "worst": "1"}, statement) == "cannot confirm"
    next(step for step in document["steps"] if step["rule"] == "sign")["rule"] = "unsatisfiable"
    assert answer(document, statement) == "cannot confirm"


def test_a_kernel_that_lowers_wrongly_is_caught(monkeypatch):
    monkeypatch.setattr(Ceil, "lower", lambda self, terms, tree, args: build.floor(*args))
    statement = fact("ceil(x) <= x")
    found = methods.by_proof(statement, 0, Effort(20_000_000))
    assert found.verdict == "proved"
    # An instance would show the fault too, so the second check is run alone.
    plan = claim._recheck(statement, Options(), found)
    (task,) = next(plan)
    with pytest.raises(StopIteration) as stop:
        plan.send([perform(task, 60, lambda *_: None).value])
    result = stop.value.value
    assert (result.verdict, result.certificate, result.confirmed) == ("open", None, False)
    assert "what is proved is not the claim" in result.reason


def test_a_kernel_that_multiplies_wrongly_is_caught(monkeypatch):
    monkeypatch.setattr(terms, "_times", lambda left, right: tuple(sorted({*left, *right})))
    statement = fact("x >= 2 implies x*x*y >= x*y + y*y - y")
    assert answer(proof(statement), statement) == "disagrees"


def test_a_false_lemma_is_caught():
    statement = fact("exp(x) >= 1 + x")
    document = json.loads(proof(statement))
    document["terms"].append({"op": "real", "name": "x"})
    count = len(document["terms"])
    document["terms"] += [{"poly": [["-1", [count - 1, 2]]]}, {"op": "ge", "args": [count]}]
    document["steps"].append({"rule": "lemma", "of": ["square", 0, []], "gives": count + 1})
    assert answer(document, statement) == "disagrees"
