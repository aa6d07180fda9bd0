"""A changed certificate is refused with an `InputError`, or establishes just what it did before."""

import json
from random import Random

import pytest

from verify.algebra.sorts import Invalid
from verify.errors import InputError
from verify.kernel import codec
from verify.kernel.certificate import replay

from .certificates import CASES, certificate
from .draws import ROUNDS

each_kind = pytest.mark.parametrize("name", CASES)
JUNK = [None, True, False, -1, 0, 10**30, 1.5, float("nan"), "", "1/0", "x", [], [[]], {}, {"step": 0}]


def outcome(document):
    """What is established, or None."""
    try:
        established = replay(json.dumps(document))
    except InputError:
        return None
    return established.claim, established.verdict, established.used, established.solver_steps


def slots(value):
    """Every container and key in a JSON value."""
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@each_kind
def test_the_unchanged_certificate_holds(name):
    assert outcome(certificate(name))[:2] == ("c", CASES[name].verdict)


@pytest.mark.parametrize(("name", "old", "new"), [(n, *change) for n in CASES for change in CASES[n].wrong])
def test_it_does_not_hold_of_another_statement(name, old, new):
    document = certificate(name)
    assert old in document["statement"]
    document["statement"] = document["statement"].replace(old, new)
    with pytest.raises(InputError, match="is invalid"):
        replay(json.dumps(document))


@pytest.mark.parametrize("name", [name for name in CASES if name != "false_rate"])
def test_a_hypothesis_that_it_uses_cannot_be_dropped(name):
    document = certificate(name)
    used = outcome(document)[2]
    assert used
    for hypothesis in used:
        kept = [line for line in document["statement"].split("\n") if f"assume {hypothesis}:" not in line]
        assert outcome(document | {"statement": "\n".join(kept)}) is None


@each_kind
def test_the_head_cannot_be_changed(name):
    document = certificate(name)
    verdicts = {"proved", "refuted", "vacuous", "undefined", "open"} - {document["verdict"]}
    changes = [
        *[{"verdict": verdict} for verdict in sorted(verdicts)],
        *[{"z3": document["z3"] + n} for n in (-1, 1)],
        *[{"format": n} for n in (0, 1, 3, "2")],
        *[{"theorems": numbers} for numbers in ([], [0], [-1], [len(document["steps"])])],
        {"statement": document["statement"] + "claim other: 1 <= 0\n"},
        {"worst": "1"},
        {"worst": None, "theorems": document["theorems"][-1:]},
    ]
    assert [change for change in changes if outcome(document | change)] == []
    for key in document:
        assert outcome({other: value for other, value in document.items() if other != key}) is None


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *[("rate", {"rate": rate}) for rate in ([0, 0], [-1, 0], [10**9, 0], [3.0, 0], [3], None)],
        *[("false_rate", {"growth": growth}) for growth in ("s^2", "log(s)", None)],
        *[("false_rate", {"link": link}) for link in (1, -1, False)],
    ],
    ids=str,
)
def test_the_details_of_a_rate_cannot_be_changed(name, change):
    assert outcome(certificate(name) | change) is None


def test_steps_that_rest_on_z3_cannot_be_hidden():
    document = certificate("rate")
    assert document["z3"] > 0
    assert outcome(document | {"z3": 0}) is None


@each_kind
def test_assuming_what_was_to_be_shown_is_no_proof(name):
    document = certificate(name)
    steps, goals = document["steps"], [document["steps"][n]["gives"] for n in document["theorems"]]
    document["theorems"] = list(range(len(steps), len(steps) + len(goals)))
    steps += [{"rule": "assume", "of": [{"term": goal}], "gives": goal} for goal in goals]
    with pytest.raises(InputError, match="no theorem shows"):
        replay(json.dumps(document))


def test_the_claim_must_also_be_shown_to_be_defined():
    document = certificate("scalar")
    # It reads as the same condition, so only the division is left to object to.
    document["statement"] = document["statement"].replace("<= y", "<= y + 1/(y - 3) - 1/(y - 3)")
    with pytest.raises(InputError, match="no theorem shows `"):
        replay(json.dumps(document))


def coefficient(document, random):
    part = random.choice([part for row in document["terms"] for part in row.get("poly", ())])
    part[0] = str(codec.rational(part[0]) * random.choice([-1, 2, 0]))


def reference(document, random):
    rows = document[random.choice(["terms", "steps"])]
    holder, key = random.choice([(holder, key) for holder, key in slots(rows) if type(holder[key]) is int])
    holder[key] += random.choice([-2, -1, 1])


def word(document, random):
    key = random.choice(["op", "name", "rule"])
    rows = [row for row in document["terms"] + document["steps"] if key in row]
    row = random.choice(rows)
    row[key] = random.choice([*[other[key] for other in rows if other[key] != row[key]], "%0"])


def order(document, random):
    items = random.choice([document["steps"], document["terms"], random.choice(document["steps"])["of"]])
    items.insert(random.randrange(len(items)), items.pop())


def removal(document, random):
    holder, key = random.choice(list(slots(document)))
    del holder[key]


def json_type(document, random):
    holder, key = random.choice(list(slots(document)))
    holder[key] = random.choice([*JUNK, [holder[key]], str(holder[key])])


@pytest.mark.parametrize("mutate", [coefficient, reference, word, order, removal, json_type])
def test_a_mutation_is_refused_or_harmless(mutate):
    random, outcomes = Random(0), []
    for name in CASES:
        before = outcome(certificate(name))
        for _ in range(15 * ROUNDS):
            document = certificate(name)
            mutate(document, random)
            outcomes.append(outcome(document))
            assert outcomes[-1] in (None, before)
    assert outcomes.count(None) > len(outcomes) * 0.7


@pytest.mark.parametrize("name", ["vacuous", "rate"])
def test_any_field_may_be_of_any_type(name):
    document = certificate(name)
    before = outcome(document)
    for key in document:
        assert {outcome(document | {key: junk}) for junk in JUNK} <= {None, before}


@pytest.mark.parametrize(
    "text", ["", "{", "null", "[]", "2", '"format"', "{}", "[" * 10**5], ids=lambda s: s[:9]
)
def test_what_is_no_certificate_is_refused(text):
    with pytest.raises(InputError):
        replay(text)


# Rows 0 to 6 are n, x and u, the same three as polynomials, and 0.
SYMBOLS = [{"op": op, "name": name} for op, name in (("integer", "n"), ("real", "x"), ("vector", "u"))]
TABLE = [*SYMBOLS, *[{"poly": [["1", [n, 1]]]} for n in range(3)], {"poly": []}]


@pytest.mark.parametrize(
    "row",
    [
        {"poly": [["1", [2, 2]]]},
        {"poly": [["1", [2, 1]], ["1"]]},
        {"poly": [["1", [1, 1], [1, 1]]]},
        {"poly": [["1", [1, -1]]]},
        {"poly": [["1", [1, 1]], ["2", [1, 1]]]},
        {"poly": [["1", [3, 1]]]},
        {"poly": [["0.5"]]},
        {"op": "real", "name": "a:real()^1+1*b"},
        {"op": "real", "name": ["a"]},
        {"op": "exp", "name": "other", "args": [4]},
        {"op": "exp", "args": [7]},
        {"op": "ge", "args": [5]},
        {"op": "root", "args": [4, 3]},
        {"op": "root", "args": [4, 6]},
        {"op": "dot", "args": [5, 6]},
        {"op": "sum", "args": [1, 4, 6, 3]},
        {"op": "sum", "args": [0, 4, 6, 3]},
        {"op": "sum", "args": [0, 4, 6, 4]},
        {"op": "prod", "args": [0, 5, 6, 6]},
    ],
    ids=str,
)
def test_a_term_with_no_meaning_is_not_let_in(row):
    assert len(codec.terms(TABLE)) == 7
    with pytest.raises(Invalid):
        codec.terms([*TABLE, row])
