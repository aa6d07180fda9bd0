"""What is stored still stands: each witness and certificate replays, and each proof is found again.

`reports/published` is written again from time to time. `tests/cases/stored` keeps files of format 1 as they were.
"""

import json
import re
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest
from support import CASES, ROOT, command

import verify
from verify import api, targets
from verify.check import methods
from verify.effort import Effort
from verify.kernel.certificate import replay

PUBLISHED = ROOT / "reports" / "published"
STORED = CASES / "stored"
REPORTS = {
    path: json.loads(path.read_text("utf-8"))
    for folder in (PUBLISHED, STORED)
    for path in sorted(folder.glob("*.json"))
}
RESULTS = {(row["statement"], row["claim"]): row for report in REPORTS.values() for row in report["results"]}
WITNESSES = {
    path.parent / "witnesses" / Path(row["witness"]).name: row
    for path, report in REPORTS.items()
    for row in (*report["results"], *report["probes"])
    if row["witness"]
}


def test_every_claim_on_scaffold_and_local_sgd_is_reported_with_the_verdict_that_it_expects():
    statements = [
        theorem.statement
        for target in targets.everything_bundled()
        if target.name.startswith(("scaffold", "local_sgd"))
        for theorem in api.theorems(target)
    ]
    expected = {(s.name, claim): s.expected.get(claim) for s in statements for claim in s.claims}
    rows = [row for path in PUBLISHED.glob("*.json") for row in REPORTS[path]["results"]]
    assert {(row["statement"], row["claim"]): row["verdict"] for row in rows} == expected


def test_the_reports_link_to_every_published_file_and_to_no_other():
    pages = "".join(path.read_text("utf-8") for path in PUBLISHED.glob("*.*"))
    linked = set(re.findall(r"(?:witnesses|instances|certificates)/[\w.-]+\.(?:thm|json)", pages))
    assert linked == {path.relative_to(PUBLISHED).as_posix() for path in PUBLISHED.glob("*/*")}


@pytest.mark.parametrize("path", WITNESSES, ids=lambda path: path.name)
def test_witness(path):
    stored = WITNESSES[path]
    (result,) = verify.load(path).check().results
    assert (result.verdict, result.search, result.corners) == (stored["verdict"], None, ())
    assert result.complete
    assert result.confirmed or not stored.get("confirmed")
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
        assert "holds" in replay((ROOT / certificate).read_text("utf-8")).sentence
    else:
        statement = verify.load(key[0]).statement.focused(key[1])
        assert methods.by_proof(statement, 0, Effort(20_000_000)).verdict == "proved"


@pytest.mark.parametrize(
    ("name", "holds"),
    [
        ("descent_tight", True),
        ("scaffold_with_noise", True),
        ("sgd_irrational_step", True),
        ("descent_ratio_only", False),
    ],
)
def test_a_certificate_of_format_1(name, holds):
    text = (STORED / "certificates" / f"{name}.json").read_text("utf-8")
    assert json.loads(text)["format"] == 1
    finding = replay(text).sentence
    assert ("`bound` holds" in finding) == holds
    assert "at most" in finding


def test_a_proof_that_the_search_seldom_finds_still_replays():
    text = (CASES / "proofs" / "scaffold_control_lag.json").read_text("utf-8")
    assert "`control_lag` holds" in replay(text).sentence


def test_a_result_keeps_the_fields_of_format_1(tmp_path):
    stored = REPORTS[STORED / "catalogue.json"]
    witness = next(path for path in WITNESSES if path.is_relative_to(STORED))
    fresh = json.loads(command("check", witness, "--json", cwd=tmp_path).stdout)
    assert stored.keys() - {"generator"} <= fresh.keys()
    assert WITNESSES[witness].keys() <= fresh["results"][0].keys()


@pytest.mark.skipif(shutil.which("git") is None, reason="needs git")
def test_checking_scaffold_leaves_a_clone_clean(tmp_path):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=tmp_path, capture_output=True, check=True).stdout

    shutil.copy(ROOT / ".gitignore", tmp_path)
    shutil.copytree(PUBLISHED, tmp_path / "reports" / "published")
    git("init")
    git("add", ".")
    before = git("status", "--porcelain")
    assert b"reports/published/scaffold.html" in before
    assert command("check", "scaffold", "--claim", "weights", "--jobs", "1", cwd=tmp_path).returncode == 0
    assert (tmp_path / "reports" / "scaffold.html").exists()
    assert git("status", "--porcelain") == before
