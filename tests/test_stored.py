"""The stored reports still stand: each witness replays, and each proof is found again. No search is run."""

import json
from fractions import Fraction

import pytest
from support import ROOT

import verify
from verify import api, targets
from verify.check import methods
from verify.effort import Effort
from verify.worstcase import check_certificate

REPORTS = [json.loads(path.read_text("utf-8")) for path in sorted((ROOT / "reports").glob("*.json"))]
RESULTS = {(row["statement"], row["claim"]): row for report in REPORTS for row in report["results"]}
WITNESSES = {
    row["witness"]: row
    for report in REPORTS
    for row in (*report["results"], *report["probes"])
    if row["witness"]
}


def test_every_bundled_claim_is_reported_with_the_verdict_that_it_expects():
    bundled = [
        theorem.statement for target in targets.everything_bundled() for theorem in api.theorems(target)
    ]
    expected = {
        (statement.name, claim): statement.expected.get(claim)
        for statement in bundled
        for claim in statement.claims
    }
    assert {key: row["verdict"] for key, row in RESULTS.items()} == expected


@pytest.mark.parametrize("path", WITNESSES)
def test_witness(path):
    stored = WITNESSES[path]
    (result,) = verify.load(ROOT / path).check().results
    assert (result.verdict, result.search, result.corners) == (stored["verdict"], None, ())
    for side in ("lhs", "rhs"):
        if stored.get(side):
            (low, high), (stored_low, stored_high) = getattr(result, side), map(Fraction, stored[side])
            assert low <= stored_high
            assert stored_low <= high


@pytest.mark.parametrize(
    "key", [key for key, row in RESULTS.items() if row["verdict"] == "proved"], ids=" ".join
)
def test_proof(key):
    if certificate := RESULTS[key]["certificate"]:
        assert "holds" in check_certificate((ROOT / certificate).read_text("utf-8"))
    else:
        statement = verify.load(key[0]).statement.focused(key[1])
        assert methods.by_proof(statement, 0, Effort(20_000_000)).verdict == "proved"
